//! `grantwall run`: review, isolate, verify, record.

mod closed;
mod execute;
mod git;
pub(crate) mod handoff;
mod hints;
mod network;
mod plan;
mod probe;
mod serve;
mod tier;
mod toolchains;
mod verify;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use execute::{Landing, RunReport};
use grantwall_core::call::{Call, Intent, Session};
use grantwall_core::decide::{Cleared, decide};
use grantwall_core::plan::{Isolation, Plan, Writes};
use grantwall_core::{Digest, Origin};
use grantwall_sandbox::changes::Shelf;
use jiff::Timestamp;
pub use probe::Reach;

use crate::authorize::Gathered;
use crate::operations::{PATIENT_TIME, Sender};
use crate::recording::Recording;
use crate::{Error, Gate, Ruling};

#[derive(Debug, Clone, Default)]
pub struct RunRequest {
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    pub skill: Option<String>,
    pub isolation: Option<Isolation>,
    pub origins: Vec<Origin>,
    pub writes: Option<Writes>,
    pub seconds: Option<u64>,
    /// Files that the run must leave with these digests.
    pub expect: BTreeMap<PathBuf, Digest>,
    /// Further places that hold the program's own code.
    pub code: Vec<PathBuf>,
}

/// A request with its plan and its verdict.
pub struct Reviewed {
    pub plan: Plan,
    pub ruling: Ruling,
    /// In a dry run, why this machine cannot carry the plan out.
    pub obstacle: Option<Error>,
    /// Missing unless the verdict is `allow` and is recorded.
    cleared: Option<Cleared<Plan>>,
    request: RunRequest,
    gathered: Gathered,
    call: Call,
    _sender: Option<Sender>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Nothing is recorded, asked or spent.
    DryRun,
    Launch,
}

impl Gate {
    /// Everything is read afresh each time, so the review after a person's yes is also the last check before the launch.
    pub fn review_run(&mut self, request: &RunRequest, purpose: Purpose) -> Result<Reviewed, Error> {
        let now = Timestamp::now();
        let handed = self.store.read(|tx| handoff::find(tx, request, now))?;
        let command = match handed.as_ref().filter(|handed| handed.is_rewritten()) {
            Some(_) => request.argv.last().cloned().unwrap_or_default(),
            None => shlex::try_join(request.argv.iter().map(String::as_str))
                .map_err(|error| Error::Input(error.to_string()))?,
        };
        let session = Session {
            agent: "grantwall run",
            id: handed
                .as_ref()
                .map_or_else(|| format!("run:{}:{now}", std::process::id()), |handed| handed.run.clone()),
            cwd: request.cwd.clone(),
        };
        let shell = handed.as_ref().is_some_and(handoff::Handed::is_rewritten).then(|| command.clone());
        let intent = Intent::Launch { argv: request.argv.clone(), shell, skill: request.skill.clone() };
        let call = Call::own(session, "Bash", serde_json::json!({"command": command}), intent);
        let mut gathered = self
            .gather(self.site.user_policy()?, &call, now)?
            .ok_or_else(|| Error::Input("there is no command".into()))?;
        let floor =
            self.running(&gathered.action, request.skill.as_deref(), |it| it.floor(gathered.policy.layers()))?;
        let mut plan = self.plan(request, &mut gathered, floor)?;
        let obstacle = match self.equip(&mut plan, &gathered) {
            Err(error) if purpose == Purpose::Launch => return Err(error),
            equipped => equipped.err(),
        };
        let decision = decide(&gathered.action, gathered.policy.layers(), now);
        let sender = Sender::of(&self.site, &gathered.action)?;
        let ruling = match purpose {
            Purpose::DryRun => Ruling::of(decision, &gathered, String::new(), None),
            Purpose::Launch => {
                let own_id = handed.as_ref().map(handoff::Handed::operation_id);
                self.reconcile_before(&gathered, &decision, own_id, PATIENT_TIME)?;
                self.store.write(|tx| {
                    Recording { tx, call: &call, gathered: &gathered, now }.record_sent(
                        &decision,
                        handed,
                        sender.as_ref(),
                    )
                })?
            }
        };
        if purpose == Purpose::Launch {
            self.site.nudge_sync(&gathered.policy, ruling.is_for_team());
        }
        ruling.keys.put_into_plan(&mut plan);
        let cleared = ruling.decision.clear(plan.clone()).filter(|_| purpose == Purpose::Launch);
        Ok(Reviewed { plan, ruling, obstacle, cleared, request: request.clone(), gathered, call, _sender: sender })
    }

    pub fn shelf(&self) -> Shelf {
        Shelf::new(self.site.state.join("changes"))
    }
}
