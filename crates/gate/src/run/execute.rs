//! A cleared plan, carried out: the sandbox, its proxy and credentials, and then its writes.

use std::sync::Arc;

use grantwall_core::call::Outcome;
use grantwall_core::decide::Cleared;
use grantwall_core::plan::{Plan, Writes};
use grantwall_core::policy::NetworkMode;
use grantwall_core::review::Disk;
use grantwall_credentials::{Scrubber, Secret};
use grantwall_egress::{NAME_SERVER, Proxy};
use grantwall_sandbox::changes::{self, ChangeSet};
use grantwall_sandbox::{End, Provisions, Sandbox};
use grantwall_store::{Execution, Fact};
use jiff::Timestamp;

use super::network::Doorkeeper;
use super::{Reviewed, hints, verify};
use crate::machine::Machine;
use crate::operations::PATIENT_TIME;
use crate::operations::attempts::{self, Ending};
use crate::{Error, Gate, redact};

#[derive(Debug, Clone)]
pub struct RunReport {
    pub end: End,
    pub landing: Landing,
    pub hints: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Landing {
    /// There was nothing to land: no writes, or direct or discarded ones.
    Nothing,
    Landed(usize),
    /// The checks that failed, and whether there is a change set to look at.
    Rejected {
        faults: Vec<String>,
        is_kept: bool,
    },
}

/// A plan's credentials, and its way to the network.
pub(super) struct Provided {
    pub(super) secrets: Vec<Secret>,
    pub(super) provisions: Provisions,
    pub(super) door: Option<Arc<Doorkeeper>>,
    pub(super) proxy: Option<Proxy>,
}

impl Gate {
    /// `announce` tells the person of a connection that waits for them.
    pub fn execute(&mut self, reviewed: &Reviewed, announce: fn(&str)) -> Result<RunReport, Error> {
        let plan = reviewed.cleared.as_ref().ok_or_else(|| Error::Blocked("the run was not cleared".into()))?;
        let mut result = self.contain(reviewed, plan, announce);
        let (end, writes) = match &result {
            Err(error) => (format!("failed: {error}"), "none".to_owned()),
            Ok(RunReport { end, landing, .. }) => (
                end.to_string(),
                match landing {
                    Landing::Nothing if plan.writes == Writes::Staged => "none".to_owned(),
                    Landing::Nothing => plan.writes.to_string(),
                    Landing::Landed(count) => format!("{count} landed"),
                    Landing::Rejected { faults, .. } => format!("rejected: {}", faults.join("; ")),
                },
            ),
        };
        let execution = Execution {
            isolation: plan.isolation,
            image: plan.runtime.as_ref().map(|runtime| runtime.digest),
            network: plan.network,
            credentials: plan.credentials.iter().map(|credential| credential.name.clone()).collect(),
            gaps: plan.gaps.clone(),
            end: redact::text(&end),
            writes: redact::text(&writes),
        };
        self.store
            .write(|tx| tx.append(&reviewed.ruling.operation_id, Timestamp::now(), Fact::Execution(execution)))?;
        let identities = attempts::identities(&reviewed.gathered.action);
        if !identities.is_empty() {
            let outcome = self.outcome(reviewed, result.as_ref().ok())?;
            let ending = Ending { id: &reviewed.ruling.operation_id, outcome, missed: None, is_sender: true };
            let ended = self.end_sent(&identities, ending)?;
            let notice = self.verify(ended, true, PATIENT_TIME)?;
            result.iter_mut().for_each(|report| report.hints.extend(notice.clone()));
        }
        result
    }

    /// What the end of a run says about its external writes.
    fn outcome(&mut self, reviewed: &Reviewed, report: Option<&RunReport>) -> Result<Outcome, Error> {
        /// Above this, a status stands for a signal.
        const SIGNALS: u8 = 128;
        let (plan, entries) = (&reviewed.plan, self.store.read(|tx| tx.entries_of(&reviewed.ruling.operation_id))?);
        let has_connected = entries.iter().any(|entry| matches!(entry.fact, Fact::Connection { refusal: None, .. }));
        let has_written = plan.writes == Writes::Direct || report.is_some_and(|it| it.landing != Landing::Nothing);
        Ok(match report.map(|report| report.end) {
            Some(End::Exited(0)) => Outcome::Finished,
            Some(End::NoSuchProgram | End::NotExecutable) => Outcome::NeverLeft,
            _ if plan.network != NetworkMode::Unrestricted && !has_connected && !has_written => Outcome::NeverLeft,
            Some(End::Exited(..=SIGNALS)) => Outcome::Failed,
            _ => Outcome::Ambiguous,
        })
    }

    pub(super) fn provide(
        &self,
        reviewed: &Reviewed,
        plan: &Cleared<Plan>,
        announce: fn(&str),
    ) -> Result<Provided, Error> {
        let project = &reviewed.gathered.run.project;
        let resolve = |credential| grantwall_credentials::resolve(credential, &plan.home, project);
        let secrets: Vec<Secret> = plan
            .credentials
            .iter()
            .map(resolve)
            .collect::<Result<_, _>>()
            .map_err(|error| Error::System(error.to_string()))?;
        let mut provisions = Provisions::default();
        for (secret, credential) in secrets.iter().zip(&plan.credentials) {
            let value = if credential.held_by.is_empty() { &secret.placeholder } else { secret.expose() };
            provisions.env.insert(secret.name.clone(), value.to_owned());
        }
        let door = plan
            .has_proxy()
            .then(|| Gate::open(self.site.clone()))
            .transpose()?
            .map(|gate| Arc::new(Doorkeeper::new(gate, reviewed, announce)));
        let proxy = door
            .clone()
            .map(|door| Proxy::new(plan.origins.clone(), secrets.clone(), door))
            .transpose()
            .map_err(proxy_failure)?;
        if let Some(proxy) = &proxy {
            provisions.env.extend(proxy.environment());
            (provisions.files, provisions.listen, provisions.name_server) =
                (proxy.files(), proxy.addresses(), Some(NAME_SERVER));
        }
        Ok(Provided { secrets, provisions, door, proxy })
    }

    fn contain(&self, reviewed: &Reviewed, plan: &Cleared<Plan>, announce: fn(&str)) -> Result<RunReport, Error> {
        let project = &reviewed.gathered.run.project;
        let Provided { secrets, provisions, door, proxy } = self.provide(reviewed, plan, announce)?;
        let scrubber = Scrubber::naming(secrets.iter().chain(&reviewed.gathered.known));
        let started = Timestamp::now();
        let (mut sandbox, sockets) = Sandbox::build(plan, provisions, true)?;
        let serving = proxy
            .map(|proxy| proxy.serve(sockets.listeners, sockets.name_server))
            .transpose()
            .map_err(proxy_failure)?;
        let finished = sandbox.run(&scrubber);
        drop(serving);
        let (mut hints, finished) = (door.map(|door| door.end()).unwrap_or_default(), finished?);
        hints.extend(hints::hints(
            reviewed,
            &self.site,
            if finished.end == End::Exited(0) { "" } else { &finished.tail },
        ));

        let shelf = self.shelf();
        let set = if plan.writes == Writes::Staged {
            shelf.take(&reviewed.ruling.operation_id, sandbox.stages(), started, &Scrubber::naming(&secrets))?
        } else {
            None
        };
        drop(sandbox);
        let Some(mut set) = set else {
            let faults = verify::unexpected(None, reviewed);
            let landing =
                if faults.is_empty() { Landing::Nothing } else { Landing::Rejected { faults, is_kept: false } };
            return Ok(RunReport { end: finished.end, landing, hints });
        };
        set.faults = match finished.end {
            End::Exited(_) => verify::faults(&set, reviewed, Machine::new(&self.site, project, &plan.cwd).guarded()),
            cut => vec![format!("the run {cut}, so its writes may be half done")],
        };
        if set.faults.is_empty() {
            set.faults.extend(rehearse(&set, reviewed, &scrubber)?);
        }
        set.faults = set.faults.iter().map(|fault| redact::text(&scrubber.text(fault))).collect();
        set.save().map_err(changes::Error::from)?;
        if set.faults.is_empty() {
            match shelf.land(&set.id) {
                Ok(set) => {
                    return Ok(RunReport { end: finished.end, landing: Landing::Landed(set.changes.len()), hints });
                }
                Err(conflict @ changes::Error::Conflict(_)) => set.faults.push(conflict.to_string()),
                Err(error) => return Err(error.into()),
            }
            set.save().map_err(changes::Error::from)?;
        }
        Ok(RunReport { end: finished.end, landing: Landing::Rejected { faults: set.faults, is_kept: true }, hints })
    }

    /// Enters what a person did with a change set under the run that made it.
    pub fn record_landing(&mut self, id: &str, what: &str) -> Result<(), Error> {
        let fact = Fact::Changes(format!("{what} by {}", crate::site::person()));
        Ok(self.store.write(|tx| tx.append(id, Timestamp::now(), fact))?)
    }
}

pub(super) fn proxy_failure(error: std::io::Error) -> Error {
    Error::System(format!("the run's proxy could not start: {error}"))
}

/// Runs the policy's command on the changed tree, in a jail with no network or credential, whose writes go nowhere.
fn rehearse(set: &ChangeSet, reviewed: &Reviewed, scrubber: &Scrubber) -> Result<Option<String>, Error> {
    let Some(argv) = reviewed.gathered.policy.settings().verification.command.clone() else { return Ok(None) };
    let (line, cwd) = (argv.join(" "), reviewed.gathered.run.project.clone());
    let plan = Plan {
        argv,
        cwd,
        writes: Writes::Discard,
        network: NetworkMode::None,
        origins: Vec::new(),
        credentials: Vec::new(),
        ..reviewed.plan.clone()
    };
    let plan = reviewed.ruling.decision.clear(plan).ok_or_else(|| Error::Blocked("the run was not cleared".into()))?;
    let (mut sandbox, _) = Sandbox::build(&plan, Provisions::default(), false)?;
    set.rehearse(sandbox.stages()).map_err(changes::Error::from)?;
    let finished = sandbox.run(scrubber)?;
    let lines: Vec<&str> = finished.tail.lines().collect();
    Ok((finished.end != End::Exited(0)).then(|| {
        format!("`{line}` {} on the changed tree\n{}", finished.end, lines[lines.len().saturating_sub(20)..].join("\n"))
    }))
}
