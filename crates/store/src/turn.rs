//! One transaction that many calls share, so that they pay for one commit and few round trips.
//!
//! A turn holds its workspace's lock, so what it has read stays true. It stays true for the next turn too, unless
//! someone else has written between the two.

use std::any::Any;
use std::cell::RefCell;

use foldhash::HashMap;

use crate::chain::Unsent;
use crate::store::Database;
use crate::value::{Params, Value};
use crate::{Error, Mark, Store, Tx, documents};

/// Over all workspaces. Past it, everything is read afresh.
const MOST_BYTES: usize = 32 << 20;
/// What a map spends on an answer, beside its text.
const BYTES_BESIDE: usize = 128;

/// A list of rows, as JSON or already read.
struct Answer {
    rows: Box<dyn Any + Send>,
    bytes: usize,
}

#[derive(Default)]
pub(crate) struct Memory {
    /// What the database's count of writes will be at the next turn, if nobody else writes.
    expected_count: i64,
    /// By statement, then by its values.
    answers: HashMap<String, HashMap<Vec<u8>, Answer>>,
    bytes: usize,
    head: Option<Mark>,
}

#[derive(Default)]
pub(crate) struct Turn {
    memory: Memory,
    pub(crate) must_sync: bool,
    pub(crate) changes: u64,
    /// A use case failed half way, or a statement did, so none of the turn can be kept.
    pub(crate) is_spoilt: bool,
    pub(crate) head: Option<Mark>,
    /// What has not been sent to the database yet: rows of `entries`, and documents by kind and name.
    pub(crate) entries: Vec<Unsent>,
    pub(crate) documents: documents::Unsent,
}

fn key(params: Params) -> Vec<u8> {
    let mut key = Vec::with_capacity(80);
    for param in params {
        match param.value() {
            Value::Text(Some(text)) => [b"'", text.as_bytes(), b"\0"].iter().for_each(|part| key.extend(*part)),
            Value::Integer(Some(number)) => key.extend([b'#'].into_iter().chain(number.to_le_bytes())),
            Value::Flag(Some(flag)) => key.push(if flag { b't' } else { b'f' }),
            Value::Text(None) | Value::Integer(None) | Value::Flag(None) => key.push(0),
        }
    }
    key
}

impl Turn {
    pub(crate) fn recall<T: 'static>(&self, sql: &str, params: Params) -> Option<&Vec<T>> {
        self.memory.answers.get(sql)?.get(&key(params))?.rows.downcast_ref()
    }

    /// `bytes` is the length of the rows' JSON.
    pub(crate) fn remember<T: Send + 'static>(&mut self, sql: &str, params: Params, rows: Vec<T>, bytes: usize) {
        let (key, Memory { answers, bytes: total, .. }) = (key(params), &mut self.memory);
        let answer = Answer { rows: Box::new(rows), bytes: bytes + key.len() + BYTES_BESIDE };
        *total += answer.bytes;
        let known = match answers.get_mut(sql) {
            Some(known) => known,
            None => answers.entry(sql.to_owned()).or_default(),
        };
        *total -= known.insert(key, answer).map_or(0, |replaced| replaced.bytes);
    }

    /// Forgets what was read from the table that `sql` changes.
    pub(crate) fn note_change(&mut self, sql: &str) {
        let table = sql.split_whitespace().find(|word| word.starts_with(char::is_lowercase)).unwrap_or_default();
        self.forget(|read| read.contains(table));
        self.head.take_if(|_| table == "streams");
    }

    pub(crate) fn forget(&mut self, is_stale: impl Fn(&str) -> bool) {
        self.changes += 1;
        self.memory.answers.retain(|read, _| !is_stale(read));
    }
}

impl Tx<'_> {
    /// Sends what the turn has kept back, if `sql` could see it. With no `sql`, all of it.
    pub(crate) fn catch_up(&self, sql: Option<&str>) -> Result<(), Error> {
        let Some(turn) = self.turn else { return Ok(()) };
        let sees = |table| sql.is_none_or(|sql| sql.contains(table));
        if !turn.borrow().entries.is_empty() && (sees("entries") || sees("streams")) {
            let entries = std::mem::take(&mut turn.borrow_mut().entries);
            let head = turn.borrow().head.clone();
            self.send_entries(entries, &head.unwrap_or_default())?;
        }
        if !turn.borrow().documents.is_empty() && sees("documents") {
            let documents = std::mem::take(&mut turn.borrow_mut().documents);
            self.send_documents(documents)?;
        }
        Ok(())
    }
}

impl Store {
    /// Until [`Self::end_turn`], every transaction is a part of this one, in the present workspace.
    pub fn begin_turn(&mut self) -> Result<(), Error> {
        let workspace = self.scope.workspace;
        let (count, expected_count) = match &self.database {
            Database::Sqlite(local) => local.begin_counted().map(|count| (count, count)),
            Database::Postgres(remote) => remote.begin(Some(workspace)).map(|count| (count, count + 1)),
        }
        .inspect_err(|_| self.database.roll_back())?;
        if self.memories.values().map(|memory| memory.bytes).sum::<usize>() > MOST_BYTES || self.database.is_new() {
            self.memories.clear();
        }
        let memory = self.memories.remove(&workspace).filter(|memory| memory.expected_count == count);
        let mut memory = Memory { expected_count, ..memory.unwrap_or_default() };
        self.turn = Some(RefCell::new(Turn { head: memory.head.take(), memory, ..Turn::default() }));
        Ok(())
    }

    pub fn is_in_turn(&self) -> bool {
        self.turn.is_some()
    }

    /// Stores all of the turn, or none. [`Error::Apart`] says that each call may be tried again on its own.
    pub fn end_turn(&mut self, is_whole: bool) -> Result<(), Error> {
        let Some(turn) = self.turn.take() else { return Ok(()) };
        let is_whole = is_whole && !turn.borrow().is_spoilt;
        let sent = is_whole.then(|| Tx::within(&self.database, &self.scope, &turn).catch_up(None).ok()).flatten();
        let Turn { memory, must_sync, head, .. } = turn.into_inner();
        sent.ok_or(Error::Apart)
            .and_then(|()| self.database.commit(must_sync))
            .inspect_err(|_| self.database.roll_back())?;
        self.memories.insert(self.scope.workspace, Memory { head, ..memory });
        self.database.tidy();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use grantwall_core::call::Outcome;
    use jiff::Timestamp;

    use crate::{Document, Error, Fact, Store, Tx};

    impl Document for u32 {
        const KIND: &str = "count";
    }

    fn count_one(tx: &Tx) -> Result<u32, Error> {
        let count = tx.document::<u32>("")?.unwrap_or(0) + 1;
        tx.append("op", Timestamp::UNIX_EPOCH, Fact::Outcome(Outcome::Finished))?;
        tx.save_document("", &count).map(|()| count)
    }

    fn counts(store: &mut Store) -> (Vec<u32>, usize, Vec<String>) {
        let read = |tx: &Tx| {
            Ok::<_, Error>((
                tx.documents("", 9)?.into_iter().chain(tx.document("")?).collect(),
                tx.entries_of("op")?.len(),
                tx.verify_ledger(tx.begin_check([])?)?.faults,
            ))
        };
        store.read(read).unwrap()
    }

    #[test]
    fn a_turn_sees_its_own_writes_and_those_of_others_and_is_stored_whole_or_not_at_all() {
        let folder = tempfile::tempdir().unwrap();
        let [mut store, mut other] = [0, 1].map(|_| Store::open(&folder.path().join("db")).unwrap());
        for turn in 0..3 {
            store.begin_turn().unwrap();
            (1..=70).for_each(|call| assert_eq!(store.write(count_one).unwrap(), turn * 71 + call));
            assert_eq!(counts(&mut other).1, turn as usize * 71);
            assert_eq!(counts(&mut store).1, turn as usize * 71 + 70);
            store.end_turn(true).unwrap();
            other.write(count_one).unwrap();
        }
        store.begin_turn().unwrap();
        store.write(count_one).unwrap();
        store.write(|tx| count_one(tx).and(Err::<(), _>(Error::Locked))).unwrap_err();
        assert!(matches!(store.end_turn(true), Err(Error::Apart)));
        store.begin_turn().unwrap();
        assert_eq!(counts(&mut store), (vec![213], 213, Vec::new()));
    }
}
