//! What is remembered of an agent's run between one hook and the next.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use grantwall_core::Digest;
use grantwall_core::policy::Verdict;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::transaction::json;
use crate::{Error, RecordId, Tx};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub id: String,
    pub project: PathBuf,
    pub started_at: Timestamp,
    /// Its skills are idle, until it is resumed.
    pub has_ended: bool,
    /// Each active skill, with the place that it was loaded from.
    pub active: BTreeMap<RecordId, Option<String>>,
    /// Quarantined content that a person accepted for this run.
    pub accepted: BTreeSet<Digest>,
    pub untrusted: BTreeSet<Taint>,
    /// The files that its calls wrote last.
    pub written: Vec<PathBuf>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Taint {
    pub source: String,
    /// It is only a server's answer to a write, which does not hold back further writes to that server.
    pub receipt_of: Option<String>,
}

/// What changes in a run once a call has really been made.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Aftermath {
    pub activates: BTreeMap<RecordId, Option<String>>,
    pub accepts: BTreeSet<Digest>,
    pub untrusted: BTreeSet<Taint>,
    pub written: Vec<PathBuf>,
}

/// A call that was decided, and whose end has not been reported.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OpenCall {
    pub operation_id: String,
    pub call_id: Option<String>,
    /// The digest of its tool and arguments.
    pub input: Digest,
    pub at: Timestamp,
    /// The hooks that have delivered it.
    pub channels: Vec<String>,
    pub verdict: Verdict,
    /// A digest of each concern that a person was asked about.
    pub asked: BTreeSet<Digest>,
    pub approval_id: Option<String>,
    /// What the ledger said of it, which a further hook must not work out again from the attempt that it began.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub repeats: Vec<grantwall_core::decide::Concern>,
    pub aftermath: Aftermath,
}

/// An agent's memory file that a run with untrusted data wrote.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MarkedFile {
    pub path: PathBuf,
    /// `None` where runs of every project load it.
    pub project: Option<PathBuf>,
    pub source: String,
    pub at: Timestamp,
}

impl Tx<'_> {
    pub fn run(&self, id: &str) -> Result<Option<Run>, Error> {
        Ok(self.kept("SELECT body FROM runs WHERE workspace = ?1 AND id = ?2", &[&id])?.pop())
    }

    pub fn latest_run_in(&self, project: &Path) -> Result<Option<Run>, Error> {
        let sql = "SELECT body FROM runs WHERE workspace = ?1 AND project = ?2 ORDER BY changed_at DESC LIMIT 1";
        self.body(sql, &[&project.to_string_lossy()])
    }

    pub fn save_run(&self, run: &Run, now: Timestamp) -> Result<(), Error> {
        self.put(
            "runs",
            "id",
            "project, changed_at, body",
            &[&run.id, &run.project.to_string_lossy(), &now.as_millisecond(), &json(run)?],
        )
    }

    pub fn save_open_call(&self, run: &str, call: &OpenCall) -> Result<(), Error> {
        self.put(
            "open_calls",
            "run, input, operation",
            "call_id, at, body",
            &[
                &run,
                &call.input.to_string(),
                &call.operation_id,
                &call.call_id,
                &call.at.as_millisecond(),
                &json(call)?,
            ],
        )
    }

    /// The latest few with this input, the newest first.
    pub fn open_calls_like(&self, run: &str, input: Digest) -> Result<Vec<OpenCall>, Error> {
        let sql = "SELECT body FROM open_calls WHERE workspace = ?1 AND run = ?2 AND input = ?3 ORDER BY operation DESC LIMIT 8";
        self.bodies(sql, &[&run, &input.to_string()])
    }

    /// The latest of every run.
    pub fn open_calls_since(&self, time: Timestamp) -> Result<Vec<OpenCall>, Error> {
        let sql = "SELECT body FROM open_calls WHERE workspace = ?1 AND at >= ?2 ORDER BY at DESC LIMIT 1000";
        self.bodies(sql, &[&time.as_millisecond()])
    }

    pub fn open_call(&self, run: &str, call_id: &str) -> Result<Option<OpenCall>, Error> {
        self.body(
            "SELECT body FROM open_calls WHERE workspace = ?1 AND run = ?2 AND call_id = ?3
             ORDER BY operation DESC LIMIT 1",
            &[&run, &call_id],
        )
    }

    pub fn close_call(&self, run: &str, call: &OpenCall) -> Result<(), Error> {
        let sql = "DELETE FROM open_calls WHERE workspace = ?1 AND run = ?2 AND input = ?3 AND operation = ?4";
        self.execute(sql, &[&run, &call.input.to_string(), &call.operation_id]).map(drop)
    }

    pub fn forget_calls_before(&self, time: Timestamp) -> Result<(), Error> {
        self.execute("DELETE FROM handoffs WHERE workspace = ?1 AND expires_at < ?2", &[&time.as_millisecond()])?;
        self.execute("DELETE FROM open_calls WHERE workspace = ?1 AND at < ?2", &[&time.as_millisecond()]).map(drop)
    }

    pub fn marked_files(&self) -> Result<Vec<MarkedFile>, Error> {
        self.bodies("SELECT body FROM marked_files WHERE workspace = ?1", &[])
    }

    pub fn mark_file(&self, file: &MarkedFile) -> Result<(), Error> {
        let sql = "INSERT INTO marked_files VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING";
        self.execute(sql, &[&file.path.to_string_lossy(), &json(file)?]).map(drop)
    }

    pub fn clear_mark(&self, path: &Path) -> Result<(), Error> {
        self.execute("DELETE FROM marked_files WHERE workspace = ?1 AND path = ?2", &[&path.to_string_lossy()])
            .map(drop)
    }
}
