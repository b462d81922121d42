//! Which tier a run takes, and what that tier needs of the machine.

use std::path::{Path, PathBuf};

use grantwall_core::decide::{Action, Tie};
use grantwall_core::plan::Plan;
use grantwall_core::policy::{Running, Sandbox};
use grantwall_core::review::Nature;
use grantwall_sandbox::Setup;

use super::toolchains;
use crate::authorize::Gathered;
use crate::machine::real_path;
use crate::{Error, Gate, Site};

impl Gate {
    /// Gives `look` the packages whose code an action runs, with `skill`, and its commands.
    pub(super) fn running<T>(
        &mut self,
        action: &Action,
        skill: Option<&str>,
        look: impl FnOnce(&Running) -> T,
    ) -> Result<T, Error> {
        let commands = action.deeds.iter().filter_map(|deed| match &deed.nature {
            Nature::Program { argv } => Some(argv.as_slice()),
            Nature::ProjectCode | Nature::PackageCode => Some(std::slice::from_ref(&deed.target)),
            _ => None,
        });
        let mut running = Running { packages: Vec::new(), commands: commands.collect() };
        for owner in action.owners.iter().filter(|owner| owner.tie == Tie::Runs || Some(owner.name.as_str()) == skill) {
            let report =
                self.store.read(|tx| tx.record_named(&owner.name)?.map(|record| tx.report(record.id)).transpose())?;
            running.packages.extend(report.map(|report| (owner.name.as_str(), owner.source, report.score.risk_band)));
        }
        Ok(look(&running))
    }

    /// Finds the runtime of a container or a microVM, and takes out of any plan the limits that the machine cannot give.
    pub(super) fn equip(&self, plan: &mut Plan, gathered: &Gathered) -> Result<(), Error> {
        let (settings, project) = (&gathered.policy.settings().sandbox, &gathered.run.project);
        if plan.isolation.has_image() {
            // What the run can write must not be what contains it.
            let writable: Vec<PathBuf> = plan.writable().cloned().collect();
            let is_fixed = |path: &Path| !writable.iter().any(|place| real_path(path).starts_with(place));
            let find =
                |name: &str| toolchains::find_program(name).map(|path| real_path(&path)).filter(|path| is_fixed(path));
            let prepared = self.site.prepared(settings, project);
            if !is_fixed(&prepared) {
                return Err(Error::System(format!("the run could change its own root; move {}", prepared.display())));
            }
            grantwall_sandbox::equip(plan, &Setup { settings, prepared, runs: self.site.containers(), find: &find })?;
        }
        Ok(grantwall_sandbox::fit(plan, &settings.limits)?)
    }
}

impl Site {
    pub fn prepared(&self, settings: &Sandbox, project: &Path) -> PathBuf {
        settings.prepared.as_ref().map_or_else(|| self.state.join("prepared"), |root| root.path(&self.home, project))
    }

    pub(crate) fn containers(&self) -> PathBuf {
        self.state.join("containers")
    }
}
