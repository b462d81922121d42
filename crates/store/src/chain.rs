//! The ledger's chain: entries are only appended, each hashed with the one before it in its stream.

use std::collections::{BTreeMap, BTreeSet};

use grantwall_core::Digest;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::transaction::{json, random_hex};
use crate::value::{Cells, Value};
use crate::{Entry, Error, Fact, Tally, Tx, search};

const MOST_FAULTS: usize = 20;

/// An entry as it is stored, and as an archive holds it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Link {
    pub stream: String,
    pub position: i64,
    pub operation: String,
    pub kind: String,
    pub hash: String,
    pub body: String,
}

/// The last position of each stream, and its hash.
type Ends = BTreeMap<String, (i64, String)>;

/// Where the archived entries end. It is an entry itself, so cutting off old entries cannot pass for archiving.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Anchor {
    pub file: String,
    pub ends: Ends,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Integrity {
    pub entries: i64,
    /// How many entries are in archives that were not checked.
    pub archived: i64,
    pub faults: Vec<String>,
    ends: Ends,
    unseen_heads: BTreeSet<String>,
}

/// An entry on its way to the database: its row of `entries`, and for a call how it is found and counted.
pub(crate) struct Unsent {
    row: Vec<Value<'static>>,
    tags: Vec<Vec<Value<'static>>>,
    tallies: Vec<(Timestamp, Tally)>,
}

impl Link {
    /// Also gives the end that it gives its stream.
    fn stored(self, entry: &Entry) -> (Unsent, Mark) {
        let Self { stream, position, operation, kind, hash, body } = self;
        let end = Mark { stream: stream.clone(), position, hash: hash.clone() };
        let call = if let Fact::Call(row) = &entry.fact { Some(&**row) } else { None };
        let tags =
            call.into_iter().flat_map(search::tags).map(|tag| vec![tag.into(), operation.clone().into()]).collect();
        let tallies = call.into_iter().flat_map(Tally::of).map(|tally| (entry.at, tally)).collect();
        let verdict = Value::Text(call.map(|row| row.verdict.to_string().into()));
        let [position, at] = [position, entry.at.as_millisecond()].map(|number| Value::Integer(Some(number)));
        let row = vec![stream.into(), position, operation.into(), kind.into(), at, verdict, hash.into(), body.into()];
        (Unsent { row, tags, tallies }, end)
    }

    fn hashed(&self, previous: &str) -> String {
        let position = self.position.to_string();
        Digest::of_parts([previous, &self.stream, &position, &self.operation, &self.kind, &self.body]).to_string()
    }
}

impl Integrity {
    /// The last hash of each stream.
    pub fn heads(&self) -> BTreeMap<&str, &str> {
        self.ends.iter().map(|(stream, (_, hash))| (stream.as_str(), hash.as_str())).collect()
    }

    fn fault(&mut self, fault: String) {
        self.faults.extend((self.faults.len() < MOST_FAULTS).then_some(fault));
    }

    pub fn follow(&mut self, link: Link) {
        let (last, previous) = self.ends.get(&link.stream).cloned().unwrap_or_default();
        let named = format!("entry {} ({})", link.position, link.operation);
        if link.position != last + 1 {
            self.fault(format!("{named} follows entry {last}: entries were removed or reordered"));
        } else if link.hashed(&previous) != link.hash {
            self.fault(format!("{named} does not match its hash: it was edited"));
        }
        self.unseen_heads.remove(&link.hash);
        self.ends.insert(link.stream, (link.position, link.hash));
        self.entries += 1;
    }
}

/// A place in a stream.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Mark {
    pub stream: String,
    pub position: i64,
    pub hash: String,
}

fn mark(row: &Cells) -> Result<Mark, Error> {
    Ok(Mark { stream: row.get(0)?, position: row.get(1)?, hash: row.get(2)? })
}

fn ends(marks: Vec<Mark>) -> Ends {
    marks.into_iter().map(|mark| (mark.stream, (mark.position, mark.hash))).collect()
}

fn link(row: &Cells) -> Result<Link, Error> {
    let text = |column| row.get::<String>(column);
    Ok(Link {
        stream: text(0)?,
        position: row.get(1)?,
        operation: text(2)?,
        kind: text(3)?,
        hash: text(4)?,
        body: text(5)?,
    })
}

const LINKS: &str = "SELECT stream, position, operation, kind, hash, body, id FROM entries WHERE +workspace = ?1";

impl Tx<'_> {
    /// The end of the stream that this workspace's own entries go to.
    pub fn head(&self) -> Result<Mark, Error> {
        if let Some(head) = self.turn.and_then(|turn| turn.borrow().head.clone()) {
            return Ok(head);
        }
        let sql =
            "SELECT id, length, head FROM streams WHERE workspace = ?1 AND is_own ORDER BY base_position DESC LIMIT 1";
        if let Some(head) = self.rows(sql, &[], mark)?.pop() {
            return Ok(head);
        }
        let start = Mark { stream: random_hex::<8>()?, ..Mark::default() };
        self.begin_stream(&start, true).map(|()| start)
    }

    /// Own entries go to a new stream from here on. It begins past the end of the last, by which `head` finds it.
    pub fn begin_own_stream(&self) -> Result<(), Error> {
        let Mark { position, hash, .. } = self.head()?;
        self.begin_stream(&Mark { stream: random_hex::<8>()?, position: position + 1, hash }, true)
    }

    fn begin_stream(&self, Mark { stream, position, hash }: &Mark, is_own: bool) -> Result<(), Error> {
        self.execute("INSERT INTO streams VALUES (?1, ?2, ?3, ?4, ?5, ?3, ?4)", &[stream, position, hash, &is_own])
            .map(drop)
    }

    /// `end` is that of their stream, after them.
    pub(crate) fn send_entries(&self, entries: Vec<Unsent>, end: &Mark) -> Result<(), Error> {
        let (mut rows, mut tags, mut tallies) = (Vec::new(), Vec::new(), Vec::new());
        for entry in entries {
            rows.push(entry.row);
            tags.extend(entry.tags);
            tallies.extend(entry.tallies);
        }
        let columns = "workspace, stream, position, operation, kind, at, verdict, hash, body";
        self.send_rows(&format!("entries ({columns})"), &rows, "")?;
        self.send_rows("call_tags", &tags, " ON CONFLICT DO NOTHING")?;
        self.send_tallies(tallies)?;
        let sql = "UPDATE streams SET length = ?3, head = ?4 WHERE workspace = ?1 AND id = ?2";
        self.send(sql, &[&end.stream, &end.position, &end.hash], |_| Ok(())).map(drop)
    }

    pub fn append(&self, operation_id: &str, at: Timestamp, fact: Fact) -> Result<(), Error> {
        let (head, kind) = (self.head()?, <&str>::from(&fact).to_owned());
        let entry = Entry { operation_id: operation_id.to_owned(), at, fact };
        let (position, operation, body) = (head.position + 1, operation_id.to_owned(), json(&entry)?);
        let link = Link { stream: head.stream, position, operation, kind, hash: String::new(), body };
        let (row, end) = Link { hash: link.hashed(&head.hash), ..link }.stored(&entry);
        let Some(mut turn) = self.turn.map(|turn| turn.borrow_mut()) else { return self.send_entries(vec![row], &end) };
        turn.forget(|read| read.contains("entries"));
        turn.entries.push(row);
        turn.head = Some(end);
        Ok(())
    }

    /// Enters a laptop's entries that carry its stream on, and gives the stream's end. A stream that is new here begins
    /// at `base`, which the caller may own only if `is_known` or nobody else does. The inner error is the laptop's fault.
    pub fn take_in(&self, base: &Mark, is_known: bool, links: &[Link]) -> Result<Result<Mark, String>, Error> {
        let sql = "SELECT id, length, head FROM streams WHERE workspace = ?1 AND id = ?2";
        let mut end = match self.rows(sql, &[&base.stream], mark)?.pop() {
            Some(_) if !is_known => return Ok(Err("that stream is not this laptop's".to_owned())),
            Some(end) => end,
            None => self.begin_stream(base, false).map(|()| base.clone())?,
        };
        for link in links {
            if end.position.checked_add(1) != Some(link.position) {
                continue;
            }
            let entry = serde_json::from_str::<Entry>(&link.body).ok();
            let entry =
                entry.filter(|entry| entry.operation_id == link.operation && <&str>::from(&entry.fact) == link.kind);
            let sql = "SELECT count(*) FROM entries WHERE workspace = ?1 AND operation = ?2 AND stream <> ?3";
            let fault = match &entry {
                None => "cannot be read; if the laptop's Grantwall is the newer, upgrade the server",
                _ if link.stream != end.stream || link.hashed(&end.hash) != link.hash => {
                    "does not follow from those before it"
                }
                Some(Entry { fact: Fact::Call(_), .. }) if self.number(sql, &[&link.operation, &link.stream])? > 0 => {
                    "has another's id"
                }
                Some(entry) => {
                    let row;
                    (row, end) = link.clone().stored(entry);
                    self.send_entries(vec![row], &end)?;
                    continue;
                }
            };
            return Ok(Err(format!("entry {} {fault}", link.position)));
        }
        Ok(Ok(end))
    }

    /// The stream that holds an operation's row.
    pub fn stream_of(&self, operation_id: &str) -> Result<Option<String>, Error> {
        let sql = "SELECT stream FROM entries WHERE workspace = ?1 AND operation = ?2 AND kind = 'call'";
        Ok(self.rows(sql, &[&operation_id], |row| row.get(0))?.pop())
    }

    /// The entries of a stream after a position, found from the newest back, so that the cost is that of what is new.
    pub fn links_after(&self, Mark { stream, position, .. }: &Mark, limit: u32) -> Result<Vec<Link>, Error> {
        let start = self.place_of(stream, *position)?;
        self.rows(&format!("{LINKS} AND id > ?2 AND stream = ?3 ORDER BY id LIMIT ?4"), &[&start, stream, &limit], link)
    }

    pub fn place_of(&self, stream: &str, position: i64) -> Result<i64, Error> {
        let sql =
            "SELECT id FROM entries WHERE +workspace = ?1 AND stream = ?2 AND position <= ?3 ORDER BY id DESC LIMIT 1";
        self.number(sql, &[&stream, &position])
    }

    /// In the order in which they were entered, and only those before the place `before`.
    pub fn each_link(&self, before: Option<i64>, mut take: impl FnMut(Link)) -> Result<(), Error> {
        self.each(&format!("{LINKS} AND id < ?2 ORDER BY id"), &[&before.unwrap_or(i64::MAX)], |row| {
            link(row).map(&mut take)
        })
    }

    /// Where each stream begins here, with or without what was archived.
    fn starts(&self, after_archives: bool) -> Result<Ends, Error> {
        let mut starts =
            ends(self.rows("SELECT id, base_position, base_hash FROM streams WHERE workspace = ?1", &[], mark)?);
        let sql = "SELECT body FROM entries WHERE +workspace = ?1 AND kind = 'archive'
                   AND stream IN (SELECT id FROM streams WHERE workspace = ?1 AND is_own) ORDER BY id DESC LIMIT 1";
        if let Some(Entry { fact: Fact::Archive(anchor), .. }) = self.body(sql, &[])?.filter(|_| after_archives) {
            starts.extend(anchor.ends);
        }
        Ok(starts)
    }

    /// For a check of the whole chain, in which each of `heads`, saved earlier, must still be.
    pub fn begin_check(&self, heads: impl IntoIterator<Item = String>) -> Result<Integrity, Error> {
        Ok(Integrity { unseen_heads: heads.into_iter().collect(), ends: self.starts(false)?, ..Integrity::default() })
    }

    /// `integrity` has followed every archive, or none.
    pub fn verify_ledger(&self, mut integrity: Integrity) -> Result<Integrity, Error> {
        let archived = self.starts(true)?;
        if integrity.entries == 0 {
            let length = |ends: &Ends| ends.values().map(|(position, _)| position).sum::<i64>();
            integrity.archived = length(&archived) - length(&self.starts(false)?);
            integrity.unseen_heads.retain(|head| archived.values().all(|(_, hash)| hash != head));
        } else if integrity.ends != archived {
            integrity.fault("the archives do not end where the ledger begins: one is missing, cut or another's".into());
        }
        integrity.ends = archived;
        self.each_link(None, |link| integrity.follow(link))?;
        if ends(self.rows("SELECT id, length, head FROM streams WHERE workspace = ?1", &[], mark)?) != integrity.ends {
            integrity
                .fault("the entries do not end at the recorded head: the last ones were removed or replaced".into());
        }
        let elsewhere =
            if integrity.archived > 0 { ", unless it is in an archive, which `--archive` checks" } else { "" };
        for head in std::mem::take(&mut integrity.unseen_heads) {
            integrity.fault(format!("no entry has the saved head {head}: the ledger was cut or rewritten{elsewhere}"));
        }
        Ok(integrity)
    }

    /// The place of the first entry that is from `time` on, or is about one of `kept`.
    pub fn first_kept(&self, time: Timestamp, kept: &[String]) -> Result<i64, Error> {
        let past_all = self.number("SELECT max(id) FROM entries WHERE ?1 > 0", &[])? + 1;
        let sql = "SELECT id FROM entries WHERE +workspace = ?1 AND at >= ?2 ORDER BY id LIMIT 1";
        let mut places = vec![self.number(sql, &[&time.as_millisecond()])?];
        for id in kept {
            places.push(self.number("SELECT min(id) FROM entries WHERE workspace = ?1 AND operation = ?2", &[id])?);
        }
        Ok(places.into_iter().filter(|place| *place > 0).min().unwrap_or(past_all))
    }

    /// Removes the entries before the place `before`, which `file` now holds.
    pub fn forget_archived(&self, before: i64, file: String, now: Timestamp) -> Result<(), Error> {
        let mut ends = self.starts(true)?;
        self.each_link(Some(before), |link| drop(ends.insert(link.stream, (link.position, link.hash))))?;
        self.append(&self.new_operation_id(now)?, now, Fact::Archive(Anchor { file, ends }))?;
        self.sync();
        let calls = "SELECT operation FROM entries WHERE +workspace = ?1 AND id < ?2 AND kind = 'call'";
        self.execute(&format!("DELETE FROM call_tags WHERE workspace = ?1 AND operation IN ({calls})"), &[&before])?;
        self.execute("DELETE FROM entries WHERE workspace = ?1 AND id < ?2", &[&before]).map(drop)
    }
}
