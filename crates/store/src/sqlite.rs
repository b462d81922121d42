//! A SQLite file.

use std::fs::{self, File, OpenOptions};
use std::io::ErrorKind;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, Statement, TransactionBehavior};

use crate::value::{Cells, Value};
use crate::witness::Witness;
use crate::{Error, MIGRATIONS};

const MOST_STATEMENTS: usize = 128;
/// Under a hook's deadline, so that the answer can name the lock.
const LOCK_WAIT: Duration = Duration::from_millis(3_500);
/// A process that opens the database alone first reads the whole log, so the log is kept short.
const CHECKPOINT_BYTES: u64 = 384 << 10;
/// While a process that lasts has it open nobody reads the log whole, and each checkpoint waits for the disk.
const LASTING_CHECKPOINT_BYTES: u64 = 16 << 20;
const LASTING_COMMITS: u32 = 64;

/// The database, its log, the log's index, and its [`Witness`].
pub(crate) const ENDINGS: [&str; 4] = ["", "-wal", "-shm", "-synced"];

pub(crate) fn beside(database: &Path, ending: &str) -> PathBuf {
    let mut path = database.as_os_str().to_owned();
    path.push(ending);
    path.into()
}

pub(crate) struct Local {
    connection: Connection,
    path: PathBuf,
    log: PathBuf,
    witness: Witness,
    commits: u32,
    copier: Option<JoinHandle<()>>,
}

impl Local {
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        let [_, log, _, witness] = ENDINGS.map(|ending| beside(path, ending));
        let witness = Witness(witness);
        // Read first, since it is written last.
        let mut synced = witness.count();
        match fs::metadata(path) {
            Ok(file) if file.len() == 0 && synced.is_some() => return Err(Error::Damaged("it is empty".to_owned())),
            Ok(_) => {}
            Err(_) => {
                witness.forget();
                synced = None;
                match OpenOptions::new().write(true).create_new(true).mode(0o600).open(path) {
                    Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error.into()),
                    _ => {}
                }
            }
        }
        let mut connection = Connection::open(path)?;
        connection.busy_handler(Some(wait_for_lock))?;
        connection.set_prepared_statement_cache_capacity(MOST_STATEMENTS);
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        // Else a statement is compiled again for each new value that it is given.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 0")?;
        let mut store = Self { connection, path: path.to_owned(), log, witness, commits: 0, copier: None };
        // A backup that `VACUUM INTO` made has the current tables, and keeps no log.
        let journal = |connection: &Connection| {
            connection.pragma_query_value(None, "journal_mode", |row| row.get::<_, String>(0))
        };
        let version = version(&store.connection)?;
        if version == 0 && synced.is_some() {
            return Err(Error::Damaged("it has lost its tables".to_owned()));
        }
        if version < MIGRATIONS.len() || journal(&store.connection)? != "wal" {
            store.witness.forget();
            store.migrate()?;
            store.witness.note(store.synced_commits()?);
        } else if synced > Some(0) && synced > Some(store.synced_commits()?) {
            return Err(Error::Damaged(format!(
                "it has lost approvals or writes that were on disk; if you restored a backup, delete {}",
                store.witness.0.display()
            )));
        }
        Ok(store)
    }

    /// The column counts each workspace's writes on PostgreSQL, and has no other use here.
    fn synced_commits(&self) -> Result<i64, Error> {
        Ok(self.connection.query_row("SELECT writes FROM workspaces WHERE id = 1", [], |row| row.get(0))?)
    }

    fn migrate(&mut self) -> Result<(), Error> {
        // This pragma fails at once, without the busy handler, while another process is making the same change.
        let started = Instant::now();
        while let Err(error) = self.connection.pragma_update(None, "journal_mode", "WAL").map_err(Error::from) {
            if !matches!(error, Error::Locked) || started.elapsed() > LOCK_WAIT {
                return Err(error);
            }
            thread::sleep(Duration::from_millis(2));
        }
        let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for (from, migration) in MIGRATIONS.iter().enumerate().skip(version(&transaction)?) {
            transaction.execute_batch(migration)?;
            transaction.pragma_update(None, "user_version", from as i64 + 1)?;
        }
        transaction.commit()?;
        self.checkpoint("TRUNCATE")
    }

    pub(crate) fn run(&self, sql: &str) -> Result<(), Error> {
        self.query(sql, &[], |_| Ok(())).map(drop)
    }

    /// Begins to write, and gives a number that changes when another connection has written.
    pub(crate) fn begin_counted(&self) -> Result<i64, Error> {
        self.run("BEGIN IMMEDIATE")?;
        Ok(self.connection.prepare_cached("PRAGMA data_version")?.query_row([], |row| row.get(0))?)
    }

    /// Gives how many rows it changed.
    pub(crate) fn query(
        &self,
        sql: &str,
        values: &[Value],
        mut visit: impl FnMut(&Cells) -> Result<(), Error>,
    ) -> Result<usize, Error> {
        let mut statement = self.connection.prepare_cached(sql)?;
        bind(&mut statement, 1, values)?;
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next()? {
            visit(&Cells::Sqlite(row))?;
        }
        Ok(self.connection.changes() as usize)
    }

    /// Runs a statement for each row, whose values follow the workspace.
    pub(crate) fn repeat(&self, sql: &str, workspace: i64, rows: &[Vec<Value>]) -> Result<(), Error> {
        let mut statement = self.connection.prepare_cached(sql)?;
        statement.raw_bind_parameter(1, workspace)?;
        for row in rows {
            bind(&mut statement, 2, row)?;
            statement.raw_execute()?;
        }
        Ok(())
    }

    pub(crate) fn commit(&self, must_sync: bool) -> Result<(), Error> {
        if !must_sync {
            return self.run("COMMIT");
        }
        let sql = "UPDATE workspaces SET writes = writes + 1 WHERE id = 1 RETURNING writes";
        let count = self.connection.prepare_cached(sql)?.query_row([], |row| row.get(0))?;
        self.run("COMMIT")?;
        File::open(&self.log).and_then(|log| log.sync_data())?;
        self.witness.note(count);
        Ok(())
    }

    pub(crate) fn keep_log_short(&mut self) -> Result<(), Error> {
        self.commits = self.commits.saturating_add(1);
        if self.commits == LASTING_COMMITS {
            self.connection.pragma_update(None, "journal_size_limit", LASTING_CHECKPOINT_BYTES as i64)?;
        }
        let length = fs::metadata(&self.log).map_or(0, |log| log.len());
        match &self.copier {
            _ if self.commits < LASTING_COMMITS && length > CHECKPOINT_BYTES => return self.checkpoint("TRUNCATE"),
            _ if length <= LASTING_CHECKPOINT_BYTES => self.copier = None,
            Some(copier) if !copier.is_finished() && length < 4 * LASTING_CHECKPOINT_BYTES => {}
            None if let Ok(copier) = self.start_copier() => self.copier = Some(copier),
            // Writing over a log costs half of what growing one does. The next commit cuts it to the limit.
            _ => return self.checkpoint("RESTART"),
        }
        Ok(())
    }

    /// No call waits for the bulk of a checkpoint. What the copier fails to do is left to the one that follows it.
    fn start_copier(&self) -> std::io::Result<JoinHandle<()>> {
        let path = self.path.clone();
        thread::Builder::new().spawn(move || drop(copy_log(&path)))
    }

    /// Gives way to other processes, and to a full disk: what is committed is safe in the log either way.
    fn checkpoint(&mut self, mode: &str) -> Result<(), Error> {
        self.connection.busy_handler(None::<fn(i32) -> bool>)?;
        let _ = self.connection.execute_batch(&format!("PRAGMA wal_checkpoint({mode})"));
        Ok(self.connection.busy_handler(Some(wait_for_lock))?)
    }

    /// Reads every page.
    pub(crate) fn check(&self) -> Result<(), Error> {
        let report: String = self.connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
        if report == "ok" { Ok(()) } else { Err(Error::Damaged(report)) }
    }
}

fn bind(statement: &mut Statement, first_place: usize, values: &[Value]) -> Result<(), Error> {
    for (value, place) in values.iter().zip(first_place..=statement.parameter_count()) {
        match value {
            Value::Integer(number) => statement.raw_bind_parameter(place, number),
            Value::Text(text) => statement.raw_bind_parameter(place, text.as_deref()),
            Value::Flag(flag) => statement.raw_bind_parameter(place, flag),
        }?;
    }
    Ok(())
}

/// Copies the log into the database while writers go on. Each pass takes what they added during the last.
fn copy_log(database: &Path) -> rusqlite::Result<()> {
    let connection = Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.execute_batch(&"PRAGMA wal_checkpoint(PASSIVE);".repeat(3))
}

/// SQLite's own handler backs off to 100 ms, which starves a waiter when many hooks run at once.
fn wait_for_lock(attempts: i32) -> bool {
    const PAUSE: Duration = Duration::from_millis(4);
    thread::sleep(if attempts < 8 { PAUSE / 8 } else { PAUSE });
    PAUSE * attempts.unsigned_abs() < LOCK_WAIT
}

fn version(connection: &Connection) -> Result<usize, Error> {
    let version: i64 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    usize::try_from(version).ok().filter(|version| *version <= MIGRATIONS.len()).ok_or(Error::Newer(version))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lasting_writer_moves_its_log_into_the_database_and_loses_no_row() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("db");
        let (mut local, body) = (Local::open(&path).unwrap(), [Value::from("x".repeat(1 << 19))]);
        for _ in 0..300 {
            local.query("INSERT INTO events (workspace, body) VALUES (1, ?1)", &body, |_| Ok(())).unwrap();
            local.keep_log_short().unwrap();
        }
        // A checkpoint gives way to a copier that is still at work, which is all that can leave the log long.
        for _ in 0..2 {
            local.copier.take().into_iter().for_each(|copier| copier.join().unwrap());
            local.keep_log_short().unwrap();
        }
        assert!(fs::metadata(&path).unwrap().len() > 300 * (1 << 19) - 2 * LASTING_CHECKPOINT_BYTES);
        let other = Local::open(&path).unwrap();
        other.check().unwrap();
        assert_eq!(other.connection.query_row("SELECT count(*) FROM events", [], |row| row.get(0)), Ok(300));
    }
}
