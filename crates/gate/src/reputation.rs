//! Keeps each package's reputation up with its own calls, and holds one that drifts.

use grantwall_core::Digest;
use grantwall_core::decide::{Action, Concern, Decision, Owner, Tie};
use grantwall_core::policy::Verdict;
use grantwall_core::review::{Deed, Nature};
use grantwall_core::skill::Mode;
use grantwall_core::skill::reputation::{Conduct, Observed, Reputation};
use grantwall_store::{Document, EventKind, Fact, Record, RecordId, Tx};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::registry::{emit, save};

#[derive(Clone, Default, Serialize, Deserialize)]
struct Kept(Reputation);

impl Document for Kept {
    const KIND: &str = "reputation";
}

pub(crate) fn of(tx: &Tx, id: RecordId) -> Result<Reputation, Error> {
    Ok(tx.document::<Kept>(&id.to_string())?.unwrap_or_default().0)
}

pub(crate) fn reset(tx: &Tx, id: RecordId) -> Result<(), Error> {
    let Some(Kept(mut reputation)) = tx.document(&id.to_string())? else { return Ok(()) };
    reputation.reset();
    Ok(tx.save_document(&id.to_string(), &Kept(reputation))?)
}

/// `change` gives the anomalies that it found.
fn amend(
    tx: &Tx,
    action: &Action,
    now: Timestamp,
    change: impl Fn(&mut Reputation, &Owner) -> Vec<String>,
) -> Result<(), Error> {
    for owner in action.owners.iter().filter(|owner| owner.tie == Tie::Runs) {
        let Some(record) = tx.record_named(&owner.name)? else { continue };
        let record = Record { updated_at: now, ..record };
        tx.amend_document(&record.id.to_string(), |Kept(reputation)| {
            for anomaly in change(reputation, owner) {
                emit(tx, &record, EventKind::Anomaly, anomaly)?;
            }
            let may_drift = record.standing.mode != Mode::Block && reputation.may_drift();
            if may_drift { hold_if_drifted(tx, record, reputation) } else { Ok(()) }
        })?;
    }
    Ok(())
}

fn hold_if_drifted(tx: &Tx, mut record: Record, reputation: &Reputation) -> Result<(), Error> {
    // A served server with a changed tool is in quarantine, and goes on under its earlier approval.
    let goes_on = crate::servers::stands(&record);
    let Some(report) = goes_on.then(|| tx.report(record.id)).transpose()? else { return Ok(()) };
    if reputation.has_drifted(report.score.risk_score.into()) {
        let cause =
            format!("its calls have added {} to its risk of {}", reputation.adjustment, report.score.risk_score);
        emit(tx, &record, EventKind::Drift, format!("to quarantine, because {cause}"))?;
        let digest = record.digest;
        record.standing.choice.take_if(|choice| choice.digest != digest);
        (record.standing.mode, record.standing.cause) = (Mode::Quarantine, cause);
        save(tx, &record, &report)?;
    }
    Ok(())
}

/// A denial that its mode forced, a ledger's stop and what shadow kept back are none of the package's doing.
fn conduct(decision: &Decision) -> (Conduct, &str) {
    let denials = || decision.concerns().iter().filter(|concern| concern.verdict == Verdict::Deny);
    let is_own =
        |concern: &&Concern| ![Concern::CHECK, Concern::REPEAT, "tool.unowned"].contains(&concern.operation.as_str());
    match denials().find(is_own).filter(|_| denials().all(|concern| concern.operation != "skill.use")) {
        Some(denial) => (Conduct::Denied, &denial.rule),
        None if decision.verdict() == Verdict::Allow && decision.shadowed.is_empty() => (Conduct::Clean, ""),
        None => (Conduct::Neither, ""),
    }
}

fn ungranted(action: &Action, owner: &Owner) -> Vec<String> {
    let origin = |deed: &Deed| match &deed.nature {
        Nature::Network { origin: Some(origin), local: false } if !owner.granted.network.contains(origin) => {
            Some(origin.to_string())
        }
        _ => None,
    };
    action.deeds.iter().filter_map(origin).chain(owner.lacks_tool.then(|| action.tool.clone())).collect()
}

pub(crate) fn note_call(
    tx: &Tx,
    action: &Action,
    decision: &Decision,
    operation_id: &str,
    input: impl Fn() -> Digest,
    now: Timestamp,
) -> Result<(), Error> {
    let (conduct, rule) = conduct(decision);
    amend(tx, action, now, |reputation, owner| {
        reputation.note_call(
            &Observed { operation_id, input: input(), conduct, rule, ungranted: &ungranted(action, owner) },
            now,
        )
    })
}

pub(crate) fn note_failure(tx: &Tx, operation_id: &str, now: Timestamp) -> Result<(), Error> {
    let row = tx.entries_of(operation_id)?.into_iter().next().map(|entry| entry.fact);
    let Some(action) = row.and_then(|fact| if let Fact::Call(row) = fact { row.action } else { None }) else {
        return Ok(());
    };
    amend(tx, &action, now, |reputation, _| reputation.note_failure(operation_id, now).into_iter().collect())
}
