//! From what was granted to a plan.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use grantwall_core::decide::{Owner, Tie};
use grantwall_core::effect::Undo;
use grantwall_core::paths::{Role, is_system_folder, special};
use grantwall_core::plan::{Exposure, Isolation, Plan, Writes};
use grantwall_core::policy::{
    Credential, CredentialSource, Floor, NetworkGrant, NetworkMode, Root, RunLimits, Settings,
};
use grantwall_core::review::{Deed, Nature};
use grantwall_core::skill::Access;
use grantwall_package::Located;

use super::{RunRequest, closed, git, toolchains};
use crate::authorize::Gathered;
use crate::machine::real_path;
use crate::{Error, Gate, Site};

struct Planner<'a> {
    site: &'a Site,
    request: &'a RunRequest,
    settings: &'a Settings,
    project: &'a Path,
    skill: Option<&'a Owner>,
}

impl Gate {
    /// Also tells the action what the plan contains, and adds a deed for each way in which the request widens it.
    pub(crate) fn plan(
        &mut self,
        request: &RunRequest,
        gathered: &mut Gathered,
        floor: Option<Floor>,
    ) -> Result<Plan, Error> {
        let (settings, action) = (gathered.policy.settings(), &mut gathered.action);
        let skill = action.owners.iter().find(|owner| Some(&owner.name) == request.skill.as_ref());
        let planner = Planner { site: &self.site, request, settings, project: &gathered.run.project, skill };
        let running = action.owners.iter().filter(|owner| owner.tie == Tie::Runs || owner.tie == Tie::Bundles);
        let folders =
            self.store.read(|tx| running.map(|owner| folder_of(tx, &owner.name)).collect::<Result<Vec<_>, Error>>())?;
        let plan = planner.plan(folders.into_iter().flatten().chain(request.code.clone()), floor)?;
        let widenings = planner.widenings(&plan);
        action.deeds.iter_mut().for_each(|deed| deed.is_contained = plan.contains(deed));
        action.deeds.extend(widenings);
        action.is_jailed = plan.isolation > Isolation::Process;
        Ok(plan)
    }
}

fn folder_of(tx: &grantwall_store::Tx, name: &str) -> Result<Option<PathBuf>, Error> {
    let place = tx.record_named(name)?.and_then(|record| record.place);
    let location = place.map(|place| tx.location(&place)).transpose()?.flatten();
    let package = location.and_then(|location| serde_json::from_value::<Located>(location.package).ok());
    Ok(package.filter(Located::is_folder).map(|package| package.path))
}

pub(super) fn widening(target: String, what: &str) -> Deed {
    let deed = Deed::new(
        "sandbox.widen",
        target,
        format!("widen the sandbox, so that the run can {what}"),
        Nature::Consequence,
    );
    Deed { undo: Some(Undo::Unknown), ..deed }
}

impl Planner<'_> {
    fn plan(&self, packages: impl Iterator<Item = PathBuf>, floor: Option<Floor>) -> Result<Plan, Error> {
        let (request, sandbox) = (self.request, &self.settings.sandbox);
        let (isolation, why) = sandbox.tier(request.isolation, floor);
        let writes = match (isolation, request.writes.or(sandbox.writes)) {
            (Isolation::Process, Some(Writes::Staged | Writes::Discard)) if request.writes != Some(Writes::Direct) => {
                return Err(Error::System(
                    "the process tier cannot hold writes back; use `--isolation jail`, or `--writes direct`".into(),
                ));
            }
            (Isolation::Process, _) => Writes::Direct,
            (Isolation::MicroVm, Some(Writes::Direct)) => {
                let way_out = "use `--writes staged`";
                return Err(Error::System(format!("a microVM cannot write to the project itself; {way_out}")));
            }
            (_, writes) => writes.unwrap_or_default(),
        };
        let (network, origins) = if isolation == Isolation::Process {
            (NetworkMode::Unrestricted, Vec::new())
        } else {
            self.network(isolation)
        };
        let mut plan = Plan {
            argv: request.argv.clone(),
            cwd: real_path(&request.cwd),
            home: self.site.home.clone(),
            isolation,
            why,
            runtime: None,
            writes,
            places: BTreeMap::new(),
            env: toolchains::environment(&self.site.home, self.settings, isolation),
            files: BTreeMap::new(),
            credentials: self.credentials(network, &origins),
            network,
            origins,
            limits: RunLimits { seconds: request.seconds, ..RunLimits::default() }
                .or(sandbox.limits)
                .or(isolation.default_limits()),
            gaps: Vec::new(),
        };
        if isolation > Isolation::Process {
            self.add_places(&mut plan, packages);
            if isolation.has_image() {
                closed::refuse_open_mounts(&plan, self.site)?;
            }
            self.hide_and_protect(&mut plan);
            plan.files = toolchains::files(&plan);
        }
        Ok(plan)
    }

    fn network(&self, isolation: Isolation) -> (NetworkMode, Vec<NetworkGrant>) {
        let network = &self.settings.network;
        let listed = || network.allow.iter().chain(network.grants.iter().map(|grant| &grant.origin));
        let mut origins: Vec<_> = match self.skill {
            Some(skill) => {
                let is_bounded = network.mode == Some(NetworkMode::Allowlist);
                let is_sound = |origin: &&grantwall_core::Origin| {
                    network.lists(origin) || (!is_bounded && origin.require_tls().is_ok())
                };
                skill.granted.network.iter().filter(is_sound).collect()
            }
            None => listed().collect(),
        };
        origins.extend(&self.request.origins);
        origins.sort();
        origins.dedup();
        let mode = match (network.mode, self.skill) {
            (Some(NetworkMode::None), _) => NetworkMode::None,
            (Some(NetworkMode::Proxy), _) => NetworkMode::Proxy,
            (Some(NetworkMode::Unrestricted), None) if self.request.origins.is_empty() && !isolation.has_image() => {
                NetworkMode::Unrestricted
            }
            _ if origins.is_empty() => NetworkMode::None,
            _ => NetworkMode::Allowlist,
        };
        let terms = |origin: &grantwall_core::Origin| {
            network
                .grants
                .iter()
                .find(|grant| grant.origin == *origin)
                .cloned()
                .unwrap_or_else(|| NetworkGrant::whole(origin.clone()))
        };
        (
            mode,
            origins
                .into_iter()
                .filter(|_| matches!(mode, NetworkMode::Allowlist | NetworkMode::Proxy))
                .map(terms)
                .collect(),
        )
    }

    fn credentials(&self, network: NetworkMode, origins: &[NetworkGrant]) -> Vec<Credential> {
        // A program of the project could take any name, so only one that is installed elsewhere counts.
        let program = self.request.argv.first().filter(|name| {
            !name.contains('/')
                && toolchains::find_program(name)
                    .is_some_and(|path| !real_path(&path).starts_with(self.project) && !path.starts_with(self.project))
        });
        let holder = self.skill.map(|skill| format!("skill:{}", skill.name)).or(program.cloned());
        let planned = |credential: &Credential| {
            let held_by: Vec<String> =
                holder.iter().filter(|holder| credential.held_by.contains(holder)).cloned().collect();
            let is_granted = self.skill.is_none_or(|skill| skill.granted.secrets.contains(&credential.name));
            let is_reached = network != NetworkMode::Unrestricted
                && origins.iter().any(|grant| credential.audience.as_ref() == Some(&grant.origin));
            (is_granted && (is_reached || !held_by.is_empty())).then(|| Credential { held_by, ..credential.clone() })
        };
        self.settings.credentials.iter().filter_map(planned).collect()
    }

    fn root(&self, root: &Root) -> PathBuf {
        root.path(&self.site.home, self.project)
    }

    fn add_places(&self, plan: &mut Plan, packages: impl Iterator<Item = PathBuf>) {
        let (home, sandbox) = (&self.site.home, &self.settings.sandbox);
        // The folder that a command happens to start in must not hand it all that a person has.
        let has_project = !home.starts_with(self.project) && !is_system_folder(self.project);
        plan.gaps.extend(
            (!has_project).then(|| format!("{} is no project, so the run does not see it", self.project.display())),
        );
        let project = has_project.then(|| self.project.to_owned()).into_iter().chain(git::shared_folder(self.project));
        let mut read: Vec<PathBuf> =
            sandbox.read.iter().map(|root| self.root(root)).chain(packages).chain(project.clone()).collect();
        let write: Vec<PathBuf> = match self.skill {
            Some(skill) => {
                let scopes = skill
                    .granted
                    .filesystem
                    .iter()
                    .filter_map(|scope| Some((self.root(&Root::try_from(scope.path.clone()).ok()?), scope.mode)));
                let (write, granted): (Vec<_>, Vec<_>) = scopes
                    .filter(|(path, _)| has_project || path != self.project)
                    .partition(|(_, mode)| *mode == Access::Write);
                read.extend(granted.into_iter().map(|(path, _)| path));
                let shared =
                    git::shared_folder(self.project).filter(|_| write.iter().any(|(path, _)| path == self.project));
                write.into_iter().map(|(path, _)| path).chain(shared).collect()
            }
            None => {
                // What the agent may read is often broad, and an image gets only what is granted to runs.
                let readable = self.settings.files.read.iter().filter(|_| !plan.isolation.has_image());
                read.extend(readable.map(|root| self.root(root)));
                project.chain(sandbox.write.iter().map(|root| self.root(root))).collect()
            }
        };
        let granted = write
            .into_iter()
            .map(|path| (path, Exposure::Write))
            .chain(read.into_iter().map(|path| (path, Exposure::Read)));
        let mut places: Vec<(PathBuf, Exposure)> = granted
            .chain(if plan.isolation.has_image() { Vec::new() } else { toolchains::places(home, &plan.argv) })
            .filter_map(|(path, exposure)| self.settle(path, exposure))
            .collect();
        places.sort_by_key(|(path, exposure)| (path.clone(), *exposure != Exposure::Write));
        for (path, exposure) in places {
            // A place inside another needs a mount only to be more open than it.
            if matches!(
                (plan.exposure(&path), exposure),
                (None, _) | (Some(Exposure::Read | Exposure::Cache), Exposure::Write)
            ) {
                plan.places.insert(path, exposure);
            }
        }
    }

    /// The real place. A link in the project is the agent's to make, so a grant does not follow one out of it.
    fn settle(&self, path: PathBuf, exposure: Exposure) -> Option<(PathBuf, Exposure)> {
        let is_private = ["/", "/tmp", "/var/tmp"].iter().any(|own| path == Path::new(own))
            || ["/proc", "/dev", "/sys", "/run"].iter().any(|own| path.starts_with(own) && path.iter().count() <= 2);
        let real = path
            .canonicalize()
            .ok()
            .filter(|real| !is_private && (!path.starts_with(self.project) || real.starts_with(self.project)))?;
        Some((real, exposure))
    }

    fn hide_and_protect(&self, plan: &mut Plan) {
        let (site, home) = (self.site, &self.site.home);
        let sources = self.settings.credentials.iter().filter_map(|credential| match &credential.from {
            CredentialSource::File(root) => Some(root),
            _ => None,
        });
        let closed = self.settings.files.deny.iter().chain(sources).map(|root| self.root(root));
        for path in closed::stores(site).into_iter().chain(closed) {
            let Some(real) = Some(&path).filter(|path| path.exists()).map(|path| real_path(path)) else { continue };
            plan.places.retain(|place, _| !place.starts_with(&real));
            if plan.exposure(&real).is_some_and(|exposure| exposure != Exposure::Hidden) {
                plan.places.insert(real, Exposure::Hidden);
            }
        }
        // Direct writes meet no check, so at least what is there already stays as it is.
        let guarded = (site.settings_files)(home, self.project)
            .into_iter()
            .chain([self.project.join(grantwall_policy::PROJECT_FILE), self.project.join(".git/hooks")]);
        for path in guarded
            .filter(|_| plan.writes == Writes::Direct)
            .filter_map(|path| path.canonicalize().ok())
            .collect::<Vec<_>>()
        {
            if plan.exposure(&path) == Some(Exposure::Write) {
                // A mount cannot be renamed, so the folders above cannot be swapped for others.
                let above =
                    path.ancestors().skip(1).take_while(|folder| plan.exposure(folder) == Some(Exposure::Write));
                let pinned: Vec<_> = above.map(|folder| (folder.to_owned(), Exposure::Write)).collect();
                plan.places.extend(pinned);
                plan.places.insert(path, Exposure::Read);
            }
        }
        plan.places.retain(|path, exposure| {
            *exposure == Exposure::Hidden || special(path).iter().all(|found| found.role != Role::CredentialStore)
        });
    }

    /// A flag is a person's grant. It is a question only where it goes past a skill's scopes or what the policy sets.
    fn widenings(&self, plan: &Plan) -> Vec<Deed> {
        let (request, sandbox) = (self.request, &self.settings.sandbox);
        let mut deeds = Vec::new();
        for origin in &request.origins {
            let nature = Nature::Network { origin: Some(origin.clone()), local: origin.is_loopback() };
            deeds.push(Deed::new(
                "network.contact",
                origin.to_string(),
                format!("let the run contact `{origin}`"),
                nature,
            ));
            let is_beyond = self.skill.is_some_and(|skill| !skill.granted.network.contains(origin));
            deeds.extend(is_beyond.then(|| widening(origin.to_string(), &format!("contact `{origin}`"))));
        }
        let least = sandbox.isolation.or(self.skill.map(|_| Isolation::Jail));
        let looser_writes = matches!(
            (sandbox.writes, plan.writes),
            (Some(Writes::Staged), Writes::Direct) | (Some(Writes::Discard), Writes::Staged | Writes::Direct)
        );
        for (is_wider, target, what) in [
            (
                least.is_some_and(|least| plan.isolation < least),
                &*format!("isolation {}", plan.isolation),
                match plan.isolation {
                    Isolation::Process => "reach all your files and the network",
                    _ => "take a weaker tier than the policy sets",
                },
            ),
            (looser_writes, "writes", "write in a way that the policy does not set"),
            (
                sandbox.limits.seconds.is_some_and(|most| request.seconds > Some(most)),
                "time",
                "take longer than the policy's limit",
            ),
        ] {
            deeds.extend(is_wider.then(|| widening(target.to_owned(), what)));
        }
        deeds
    }
}
