//! Workspaces, and the keys that open them. A key is found by its digest, and never stored.

use grantwall_core::Digest;
use grantwall_core::team::Role;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::transaction::json;
use crate::{Error, Tx};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Key {
    pub id: String,
    pub name: Option<String>,
    pub role: Role,
    pub created_at: Timestamp,
    pub created_by: String,
    pub expires_at: Option<Timestamp>,
    pub revoked_at: Option<Timestamp>,
}

impl Tx<'_> {
    pub fn workspace_named(&self, name: &str) -> Result<Option<i64>, Error> {
        Ok(self.rows("SELECT id FROM workspaces WHERE ?1 > 0 AND name = ?2", &[&name], |row| row.get(0))?.pop())
    }

    pub fn workspace_name(&self) -> Result<String, Error> {
        Ok(self.rows("SELECT name FROM workspaces WHERE id = ?1", &[], |row| row.get(0))?.pop().unwrap_or_default())
    }

    /// Only in the first workspace, whose writers take turns.
    pub fn add_workspace(&self, name: &str) -> Result<i64, Error> {
        let id = self.number("SELECT max(id) FROM workspaces WHERE ?1 > 0", &[])? + 1;
        self.execute("INSERT INTO workspaces (id, name) VALUES (?2, ?3)", &[&id, &name]).map(|_| id)
    }

    /// Those that have any document of this kind.
    pub fn workspaces_with<T: crate::Document>(&self) -> Result<Vec<i64>, Error> {
        let sql = "SELECT id FROM workspaces WHERE ?1 > 0
                   AND EXISTS (SELECT 1 FROM documents WHERE workspace = workspaces.id AND kind = ?2)";
        self.rows(sql, &[&T::KIND], |row| row.get(0))
    }

    pub fn add_key(&self, digest: Digest, key: &Key) -> Result<(), Error> {
        let sql = "INSERT INTO keys (workspace, id, digest, body) VALUES (?1, ?2, ?3, ?4)";
        self.execute(sql, &[&key.id, &digest.to_string(), &json(key)?]).map(drop)
    }

    pub fn change_key(&self, key: &Key) -> Result<(), Error> {
        self.execute("UPDATE keys SET body = ?3 WHERE workspace = ?1 AND id = ?2", &[&key.id, &json(key)?]).map(drop)
    }

    /// In any workspace, which it gives too.
    pub fn key_with(&self, digest: Digest) -> Result<Option<(i64, Key)>, Error> {
        let sql = "SELECT '[' || workspace || ',' || body || ']' FROM keys WHERE ?1 > 0 AND digest = ?2";
        Ok(self.kept(sql, &[&digest.to_string()])?.pop())
    }

    pub fn key(&self, id: &str) -> Result<Option<Key>, Error> {
        self.body("SELECT body FROM keys WHERE workspace = ?1 AND id = ?2", &[&id])
    }

    pub fn keys(&self, after: &str, limit: u32) -> Result<Vec<Key>, Error> {
        self.bodies("SELECT body FROM keys WHERE workspace = ?1 AND id > ?2 ORDER BY id LIMIT ?3", &[&after, &limit])
    }
}
