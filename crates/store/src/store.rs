//! A database of either kind, and transactions on it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;

use crate::remote::Remote;
use crate::sqlite::Local;
use crate::turn::{Memory, Turn};
use crate::{Error, Tx};

/// The one workspace of a laptop, and a server's first.
pub const LOCAL_WORKSPACE: i64 = 1;

pub(crate) enum Database {
    Sqlite(Box<Local>),
    Postgres(Box<Remote>),
}

impl Database {
    pub(crate) fn commit(&self, must_sync: bool) -> Result<(), Error> {
        match self {
            Self::Sqlite(local) => local.commit(must_sync),
            Self::Postgres(remote) => remote.run("COMMIT"),
        }
    }

    /// A connection that cannot roll back is gone, and its transaction with it.
    pub(crate) fn roll_back(&self) {
        let _ = match self {
            Self::Sqlite(local) => local.run("ROLLBACK"),
            Self::Postgres(remote) => remote.run("ROLLBACK"),
        };
    }

    /// It follows a commit, which stands whether or not this works.
    pub(crate) fn tidy(&mut self) {
        if let Self::Sqlite(local) = self {
            let _ = local.keep_log_short();
        }
    }

    /// Whether it has connected again since this was last asked, perhaps to a database that was restored.
    pub(crate) fn is_new(&self) -> bool {
        matches!(self, Self::Postgres(remote) if remote.is_new.take())
    }
}

/// In which workspace, and in whose name, transactions run.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Scope {
    pub workspace: i64,
    pub actor: String,
    pub is_admin: bool,
    /// `actor` names a key or a session, and not the user of this machine.
    pub is_remote: bool,
}

impl Scope {
    pub fn caller(&self) -> Option<String> {
        self.is_remote.then(|| self.actor.clone())
    }
}

pub struct Store {
    pub(crate) database: Database,
    pub scope: Scope,
    pub(crate) turn: Option<RefCell<Turn>>,
    /// What each workspace's last turn had read.
    pub(crate) memories: HashMap<i64, Memory>,
}

impl Store {
    fn new(database: Database) -> Self {
        let scope =
            Scope { workspace: LOCAL_WORKSPACE, actor: "the user".to_owned(), is_admin: true, is_remote: false };
        Self { database, scope, turn: None, memories: HashMap::new() }
    }

    /// Creates the file if need be, readable by its owner alone. Its folder must exist.
    pub fn open(path: &Path) -> Result<Self, Error> {
        Ok(Self::new(Database::Sqlite(Box::new(Local::open(path)?))))
    }

    /// A `postgres://` URL, or a SQLite file as `sqlite:PATH` or a bare path.
    pub fn connect(address: &str) -> Result<Self, Error> {
        match address.split_once("://") {
            Some(("postgres" | "postgresql", _)) => Ok(Self::new(Database::Postgres(Remote::open(address)?.into()))),
            Some(("sqlite", path)) => Self::open(Path::new(path)),
            Some(_) => Err(Error::Address("it starts with neither postgres:// nor sqlite:".to_owned())),
            None => Self::open(Path::new(address.strip_prefix("sqlite:").unwrap_or(address))),
        }
    }

    pub fn is_postgres(&self) -> bool {
        matches!(self.database, Database::Postgres(_))
    }

    pub fn read<T, E: From<Error>>(&mut self, work: impl FnOnce(&Tx) -> Result<T, E>) -> Result<T, E> {
        match &self.turn {
            Some(turn) => work(&Tx::within(&self.database, &self.scope, turn)),
            None => work(&Tx::begin(&self.database, &self.scope, false)?),
        }
    }

    /// All of `work` is stored, or none. It survives a killed process, and after [`Tx::sync`] a loss of power too.
    pub fn write<T, E: From<Error>>(&mut self, work: impl FnOnce(&Tx) -> Result<T, E>) -> Result<T, E> {
        if let Some(turn) = &self.turn {
            let before = turn.borrow().changes;
            let result = work(&Tx::within(&self.database, &self.scope, turn));
            let mut turn = turn.borrow_mut();
            turn.is_spoilt |= result.is_err() && turn.changes != before;
            return result;
        }
        self.memories.clear();
        let tx = Tx::begin(&self.database, &self.scope, true)?;
        let result = work(&tx)?;
        tx.commit()?;
        self.database.tidy();
        Ok(result)
    }

    /// Reads every page of a SQLite file.
    pub fn check(&self) -> Result<(), Error> {
        match &self.database {
            Database::Sqlite(local) => local.check(),
            Database::Postgres(_) => Ok(()),
        }
    }
}
