//! Skill records, the places where their packages lie, and the digests that a person blocked.

use std::collections::BTreeSet;

use grantwall_core::Digest;
use grantwall_core::skill::{Kind, Mode, Report, Source, Standing};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::transaction::json;
use crate::{Error, Tx};

pub type RecordId = i64;

/// What a call needs to know of a package. Its full report is kept beside it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub id: RecordId,
    pub name: String,
    pub kind: Kind,
    pub source: Source,
    pub digest: Digest,
    pub allowed_tools: Option<Vec<String>>,
    /// The place that its content is read from. Other places hold copies.
    pub place: Option<String>,
    /// It is a description, such as a JSON manifest, and stands for whatever goes by its name.
    pub claims_name: bool,
    pub standing: Standing,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

impl Record {
    /// It is in quarantine, and no person put this version there.
    pub fn awaits_review(&self) -> bool {
        let choice = self.standing.choice.as_ref().filter(|choice| choice.digest == self.digest);
        self.standing.mode == Mode::Quarantine && choice.is_none_or(|choice| choice.mode != Mode::Quarantine)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Location {
    pub place: String,
    pub skill: RecordId,
    /// How to find the package again.
    pub package: serde_json::Value,
    /// Its metadata when it was last read in full.
    pub stamp: Option<Digest>,
}

impl Tx<'_> {
    pub fn records_with(&self, digest: Digest) -> Result<Vec<Record>, Error> {
        let sql = "SELECT body FROM skills WHERE workspace = ?1 AND digest = ?2 AND deleted_at IS NULL";
        self.bodies(sql, &[&digest.to_string()])
    }

    pub fn next_record_id(&self) -> Result<RecordId, Error> {
        Ok(self.number("SELECT max(id) FROM skills WHERE workspace = ?1", &[])? + 1)
    }

    /// `servers` are those whose tools it declares.
    pub fn save_record(&self, record: &Record, report: &Report, servers: &BTreeSet<String>) -> Result<(), Error> {
        let Record { id, name, kind, source, standing, digest, .. } = record;
        let [kind, source, mode, digest] =
            [kind.to_string(), source.to_string(), standing.mode.to_string(), digest.to_string()];
        let (risk, changed_at) = (i64::from(report.score.risk_score), record.updated_at.as_millisecond());
        let (waits, body, report) = (record.awaits_review(), json(record)?, json(report)?);
        let columns = "name, kind, source, mode, digest, risk, changed_at, awaits_review, body, report";
        self.put(
            "skills",
            "id",
            columns,
            &[id, name, &kind, &source, &mode, &digest, &risk, &changed_at, &waits, &body, &report],
        )?;
        self.execute("DELETE FROM declared_servers WHERE workspace = ?1 AND skill = ?2", &[&record.id])?;
        for server in servers {
            self.execute("INSERT INTO declared_servers VALUES (?1, ?2, ?3)", &[server, &record.id])?;
        }
        Ok(())
    }

    /// Keeps the present report, and a server's present definitions, as those that a person accepted.
    pub fn keep_report_as_approved(&self, id: RecordId) -> Result<(), Error> {
        self.pin_definitions(id, None)?;
        self.execute("UPDATE skills SET approved_report = report WHERE workspace = ?1 AND id = ?2", &[&id]).map(drop)
    }

    /// The row stays, and its name and places are free again.
    pub fn remove_record(&self, id: RecordId, now: Timestamp) -> Result<(), Error> {
        self.execute(
            "UPDATE skills SET deleted_at = ?3 WHERE workspace = ?1 AND id = ?2",
            &[&id, &now.as_millisecond()],
        )?;
        self.execute("DELETE FROM locations WHERE workspace = ?1 AND skill = ?2", &[&id])?;
        self.execute("DELETE FROM declared_servers WHERE workspace = ?1 AND skill = ?2", &[&id]).map(drop)
    }

    pub fn record(&self, id: RecordId) -> Result<Option<Record>, Error> {
        Ok(self.kept("SELECT body FROM skills WHERE workspace = ?1 AND id = ?2 AND deleted_at IS NULL", &[&id])?.pop())
    }

    pub fn record_named(&self, name: &str) -> Result<Option<Record>, Error> {
        Ok(self
            .kept("SELECT body FROM skills WHERE workspace = ?1 AND name = ?2 AND deleted_at IS NULL", &[&name])?
            .pop())
    }

    pub fn records(&self) -> Result<Vec<Record>, Error> {
        self.bodies("SELECT body FROM skills WHERE workspace = ?1 AND deleted_at IS NULL ORDER BY name", &[])
    }

    pub fn records_declaring(&self, server: &str) -> Result<Vec<Record>, Error> {
        self.kept(
            "SELECT body FROM skills WHERE workspace = ?1 AND id IN
             (SELECT skill FROM declared_servers WHERE workspace = ?1 AND server = ?2)",
            &[&server],
        )
    }

    pub fn strictest_mode(&self) -> Result<Mode, Error> {
        let sql = "SELECT DISTINCT mode FROM skills WHERE workspace = ?1 AND deleted_at IS NULL";
        let modes = self.rows(sql, &[], |row| Ok(row.get::<String>(0)?.parse().unwrap_or(Mode::Block)))?;
        Ok(modes.into_iter().max().unwrap_or(Mode::Allow))
    }

    pub fn report(&self, id: RecordId) -> Result<Report, Error> {
        self.body("SELECT report FROM skills WHERE workspace = ?1 AND id = ?2", &[&id])?
            .ok_or_else(|| Error::Damaged(format!("record {id} is missing")))
    }

    pub fn approved_report(&self, id: RecordId) -> Result<Option<Report>, Error> {
        self.body(
            "SELECT approved_report FROM skills WHERE workspace = ?1 AND id = ?2 AND approved_report IS NOT NULL",
            &[&id],
        )
    }

    pub fn location(&self, place: &str) -> Result<Option<Location>, Error> {
        self.body("SELECT body FROM locations WHERE workspace = ?1 AND place = ?2", &[&place])
    }

    pub fn save_location(&self, location: &Location) -> Result<(), Error> {
        self.put("locations", "place", "skill, body", &[&location.place, &location.skill, &json(location)?])
    }

    pub fn is_blocked(&self, digest: Digest) -> Result<bool, Error> {
        let sql = "SELECT 1 FROM blocked_digests WHERE workspace = ?1 AND digest = ?2";
        Ok(!self.rows(sql, &[&digest.to_string()], |_| Ok(()))?.is_empty())
    }

    /// Remembers a person's choice for this content, whatever record it later comes under.
    pub fn note_choice(&self, digest: Digest, mode: Mode) -> Result<(), Error> {
        let sql = match mode {
            Mode::Block => "INSERT INTO blocked_digests VALUES (?1, ?2) ON CONFLICT DO NOTHING",
            Mode::Allow | Mode::Quarantine => "DELETE FROM blocked_digests WHERE workspace = ?1 AND digest = ?2",
        };
        self.execute(sql, &[&digest.to_string()]).map(drop)
    }
}
