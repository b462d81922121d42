//! One transaction in one workspace. In every statement `?1` is the workspace, and the SQL is what both databases take.

use std::cell::{Cell, RefCell};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::store::Database;
use crate::turn::Turn;
use crate::value::{Cells, Params, Value};
use crate::{Error, Scope};

/// What a turn can keep as it was read.
pub trait Keepable: DeserializeOwned + Clone + Send + 'static {}

impl<T: DeserializeOwned + Clone + Send + 'static> Keepable for T {}

/// It is rolled back when it is dropped.
pub struct Tx<'a> {
    database: &'a Database,
    scope: &'a Scope,
    must_sync: Cell<bool>,
    is_open: bool,
    pub(crate) turn: Option<&'a RefCell<Turn>>,
}

impl<'a> Tx<'a> {
    pub(crate) fn begin(database: &'a Database, scope: &'a Scope, writes: bool) -> Result<Self, Error> {
        let tx = Self { database, scope, must_sync: Cell::new(false), is_open: true, turn: None };
        match database {
            Database::Sqlite(local) => local.run(if writes { "BEGIN IMMEDIATE" } else { "BEGIN" }),
            Database::Postgres(remote) => remote.begin(writes.then_some(scope.workspace)).map(drop),
        }
        .map(|()| tx)
    }

    pub(crate) fn within(database: &'a Database, scope: &'a Scope, turn: &'a RefCell<Turn>) -> Self {
        Self { database, scope, must_sync: Cell::new(false), is_open: false, turn: Some(turn) }
    }

    pub(crate) fn is_on_postgres(&self) -> bool {
        matches!(self.database, Database::Postgres(_))
    }

    pub fn scope(&self) -> &Scope {
        self.scope
    }

    /// Has the commit reach the disk before the caller goes on. On PostgreSQL every commit does.
    pub fn sync(&self) {
        self.must_sync.set(true);
        self.turn.inspect(|turn| turn.borrow_mut().must_sync = true);
    }

    pub(crate) fn commit(mut self) -> Result<(), Error> {
        self.database.commit(self.must_sync.get())?;
        self.is_open = false;
        Ok(())
    }

    /// It goes straight to the database, past what a turn remembers or has kept back.
    pub(crate) fn send(
        &self,
        sql: &str,
        params: Params,
        visit: impl FnMut(&Cells) -> Result<(), Error>,
    ) -> Result<usize, Error> {
        let given = params.iter().map(|param| param.value());
        let values: Vec<Value> = [Value::Integer(Some(self.scope.workspace))].into_iter().chain(given).collect();
        match self.database {
            Database::Sqlite(local) => local.query(sql, &values, visit),
            Database::Postgres(remote) => remote.query(sql, &values, visit),
        }
        .inspect_err(|_| self.spoil_turn())
    }

    /// Adds rows to `table`, which may list its columns. Each row follows the workspace.
    pub(crate) fn send_rows(&self, table: &str, rows: &[Vec<Value>], tail: &str) -> Result<(), Error> {
        let Some(width) = rows.first().map(Vec::len) else { return Ok(()) };
        let places: String = (2..width + 2).map(|place| format!(", ?{place}")).collect();
        let workspace = self.scope.workspace;
        match self.database {
            // A statement with many rows would keep a journal of its own.
            Database::Sqlite(local) => {
                local.repeat(&format!("INSERT INTO {table} VALUES (?1{places}){tail}"), workspace, rows)
            }
            Database::Postgres(remote) => remote.with_columns(
                &format!("INSERT INTO {table} SELECT ?1, * FROM unnest({}){tail}", &places[2..]),
                workspace,
                rows,
            ),
        }
        .inspect_err(|_| self.spoil_turn())
    }

    fn spoil_turn(&self) {
        self.turn.inspect(|turn| turn.borrow_mut().is_spoilt = true);
    }

    /// Gives how many rows it changed.
    pub(crate) fn execute(&self, sql: &str, params: Params) -> Result<usize, Error> {
        self.catch_up(Some(sql))?;
        self.turn.inspect(|turn| turn.borrow_mut().note_change(sql));
        self.send(sql, params, |_| Ok(()))
    }

    /// Inserts or replaces a row. `params` are the values of `key`, then of `rest`; the workspace leads the key.
    pub(crate) fn put(&self, table: &str, key: &str, rest: &str, params: Params) -> Result<(), Error> {
        let places: String = (2..params.len() + 2).map(|place| format!(", ?{place}")).collect();
        let changes: Vec<String> = rest.split(", ").map(|column| format!("{column} = excluded.{column}")).collect();
        let insert = format!("INSERT INTO {table} (workspace, {key}, {rest}) VALUES (?1{places})");
        self.execute(&format!("{insert} ON CONFLICT (workspace, {key}) DO UPDATE SET {}", changes.join(", ")), params)
            .map(drop)
    }

    /// `visit` must not use the transaction.
    pub(crate) fn each(
        &self,
        sql: &str,
        params: Params,
        visit: impl FnMut(&Cells) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.catch_up(Some(sql))?;
        self.send(sql, params, visit).map(drop)
    }

    pub(crate) fn rows<T>(
        &self,
        sql: &str,
        params: Params,
        read: impl Fn(&Cells) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let mut rows = Vec::new();
        self.each(sql, params, |row| read(row).map(|value| rows.push(value)))?;
        Ok(rows)
    }

    /// The rows' first column, read as JSON.
    pub(crate) fn bodies<T: DeserializeOwned>(&self, sql: &str, params: Params) -> Result<Vec<T>, Error> {
        self.catch_up(Some(sql))?;
        self.recalled(sql, params)
    }

    /// As [`Self::recalled`], for what each call asks for: a turn keeps the rows themselves, and not their JSON.
    pub(crate) fn kept<T: Keepable>(&self, sql: &str, params: Params) -> Result<Vec<T>, Error> {
        let Some(turn) = self.turn else { return self.recalled(sql, params) };
        if let Some(known) = turn.borrow().recall(sql, params) {
            return Ok(known.clone());
        }
        let (mut rows, mut bytes) = (Vec::new(), 0);
        self.send(sql, params, |row| {
            let text: String = row.get(0)?;
            bytes += text.len();
            rows.push(grantwall_core::nesting::parse_checked(&text)?);
            Ok(())
        })?;
        turn.borrow_mut().remember(sql, params, rows.clone(), bytes);
        Ok(rows)
    }

    /// As [`Self::bodies`], for a statement whose remembered answer is kept up with what the turn has kept back.
    pub(crate) fn recalled<T: DeserializeOwned>(&self, sql: &str, params: Params) -> Result<Vec<T>, Error> {
        self.recalled_as(sql, params, |row| row.get(0))
    }

    /// `as_json` writes each row as the JSON of a `T`.
    pub(crate) fn recalled_as<T: DeserializeOwned>(
        &self,
        sql: &str,
        params: Params,
        as_json: impl Fn(&Cells) -> Result<String, Error>,
    ) -> Result<Vec<T>, Error> {
        let read = |text: &String| Ok(grantwall_core::nesting::parse_checked(text)?);
        if let Some(known) = self.turn.map(RefCell::borrow).as_ref().and_then(|turn| turn.recall(sql, params)) {
            return known.iter().map(read).collect();
        }
        let (mut texts, mut bodies) = (Vec::new(), Vec::new());
        self.send(sql, params, |row| {
            let text = as_json(row)?;
            bodies.push(read(&text)?);
            texts.extend(self.turn.map(|_| text));
            Ok(())
        })?;
        if let Some(turn) = self.turn {
            let bytes = texts.iter().map(String::len).sum();
            turn.borrow_mut().remember(sql, params, texts, bytes);
        }
        Ok(bodies)
    }

    pub(crate) fn body<T: DeserializeOwned>(&self, sql: &str, params: Params) -> Result<Option<T>, Error> {
        Ok(self.bodies(sql, params)?.pop())
    }

    /// The first column of the one row, or 0 for none.
    pub(crate) fn number(&self, sql: &str, params: Params) -> Result<i64, Error> {
        Ok(self.rows(sql, params, |row| row.get::<Option<i64>>(0))?.pop().flatten().unwrap_or_default())
    }
}

impl Drop for Tx<'_> {
    fn drop(&mut self) {
        if self.is_open {
            self.database.roll_back();
        }
    }
}

pub(crate) fn json(value: &impl Serialize) -> Result<String, Error> {
    serde_json::to_string(value).map_err(|error| Error::Other(error.to_string()))
}

pub fn random_hex<const BYTES: usize>() -> Result<String, Error> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map_err(|error| Error::Other(error.to_string()))?;
    Ok(hex::encode(bytes))
}
