//! Small things of a workspace that are only ever found by kind and name.

use std::cell::RefCell;
use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::transaction::{Keepable, json};
use crate::value::Value;
use crate::{Error, Tx};

const ONE: &str = "SELECT body FROM documents WHERE workspace = ?1 AND kind = ?2 AND name = ?3";

/// Bodies by kind and name.
pub(crate) type Unsent = BTreeMap<&'static str, BTreeMap<String, String>>;

pub trait Document: Serialize + DeserializeOwned {
    /// It is stored, and must never change.
    const KIND: &str;
}

impl Tx<'_> {
    pub fn document<T: Document>(&self, name: &str) -> Result<Option<T>, Error> {
        match self.unsent::<T>(name)? {
            None => Ok(self.recalled(ONE, &[&T::KIND, &name])?.pop()),
            unsent => Ok(unsent),
        }
    }

    fn unsent<T: Document>(&self, name: &str) -> Result<Option<T>, Error> {
        let Some(turn) = self.turn.map(RefCell::borrow) else { return Ok(None) };
        let body = turn.documents.get(T::KIND).and_then(|of_kind| of_kind.get(name));
        Ok(body.map(|body| grantwall_core::nesting::parse_checked(body)).transpose()?)
    }

    /// Changes a document, or its default. It suits one that each call changes, since a turn does not read it anew.
    pub fn amend_document<T: Document + Keepable + Default, R, E: From<Error>>(
        &self,
        name: &str,
        change: impl FnOnce(&mut T) -> Result<R, E>,
    ) -> Result<R, E> {
        let kept = self.turn.and_then(|turn| turn.borrow().recall::<T>(ONE, &[&T::KIND, &name])?.last().cloned());
        let mut document = kept.map_or_else(|| self.document(name).map(Option::unwrap_or_default), Ok)?;
        let result = change(&mut document)?;
        self.save_body::<T, T>(name, json(&document)?, |_| document)?;
        Ok(result)
    }

    /// By name, from the first after `after`.
    pub fn documents<T: Document>(&self, after: &str, limit: u32) -> Result<Vec<T>, Error> {
        let sql = "SELECT body FROM documents WHERE workspace = ?1 AND kind = ?2 AND name > ?3 ORDER BY name LIMIT ?4";
        self.bodies(sql, &[&T::KIND, &after, &limit])
    }

    pub fn save_document<T: Document>(&self, name: &str, document: &T) -> Result<(), Error> {
        self.save_body::<T, String>(name, json(document)?, str::to_owned)
    }

    fn save_body<T: Document, Kept: Send + 'static>(
        &self,
        name: &str,
        body: String,
        kept: impl FnOnce(&str) -> Kept,
    ) -> Result<(), Error> {
        let Some(mut turn) = self.turn.map(|turn| turn.borrow_mut()) else {
            return self.send_documents([(T::KIND, [(name.to_owned(), body)].into())].into());
        };
        turn.forget(|read| read != ONE && read.contains("documents"));
        turn.remember(ONE, &[&T::KIND, &name], vec![kept(&body)], body.len());
        turn.documents.entry(T::KIND).or_default().insert(name.to_owned(), body);
        Ok(())
    }

    pub(crate) fn send_documents(&self, documents: Unsent) -> Result<(), Error> {
        let rows = documents.into_iter().flat_map(|(kind, of_kind)| {
            of_kind.into_iter().map(|(name, body)| [kind.to_owned(), name, body].map(Value::from).into())
        });
        let replace = " ON CONFLICT (workspace, kind, name) DO UPDATE SET body = excluded.body";
        self.send_rows("documents (workspace, kind, name, body)", &rows.collect::<Vec<_>>(), replace)
    }

    /// One, or all of the kind. Says whether there was any.
    pub fn delete_documents<T: Document>(&self, name: Option<&str>) -> Result<bool, Error> {
        let sql = "DELETE FROM documents WHERE workspace = ?1 AND kind = ?2 AND (?3 IS NULL OR name = ?3)";
        Ok(self.execute(sql, &[&T::KIND, &name])? > 0)
    }
}
