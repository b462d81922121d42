//! `changes`: what runs wrote.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use grantwall_core::text::{shorten, visible};
use grantwall_inspect::secrets;
use grantwall_sandbox::changes::{ChangeSet, Node, Shelf, State};
use serde_json::{Value, json};

use super::{Output, gate};
use crate::failure::{Exit, Failure, Outcome};
use crate::terminal::{confirm, inert, table};

const MOST_DIFFED_BYTES: u64 = 1 << 20;

#[derive(clap::Args)]
pub(crate) struct Changes {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    output: Output,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the change sets that are kept, or have landed and can be undone
    #[command(after_help = "Example:\n  grantwall changes list")]
    List,
    /// Show a change set, and the checks that it failed
    #[command(after_help = "Example:\n  grantwall changes diff")]
    Diff {
        /// [default: the latest]
        id: Option<String>,
    },
    /// Land a kept change set although it failed a check
    #[command(after_help = "Example:\n  grantwall changes apply ID")]
    Apply {
        /// The change set's id, as `changes list` gives it
        id: String,
    },
    /// Throw a change set away
    #[command(after_help = "Example:\n  grantwall changes discard ID")]
    Discard {
        /// The change set's id, as `changes list` gives it
        id: String,
    },
    /// Take a landed change set back, and keep it
    #[command(after_help = "Example:\n  grantwall changes undo")]
    Undo {
        /// [default: the latest that landed]
        id: Option<String>,
    },
}

fn to_json(set: &ChangeSet) -> Value {
    json!({"id": set.id, "state": set.state, "count": set.changes.len(), "faults": set.faults})
}

fn named_or_latest(shelf: &Shelf, id: Option<String>, fits: impl Fn(&ChangeSet) -> bool) -> Result<ChangeSet, Failure> {
    match id {
        Some(id) => Ok(shelf.open(&id)?),
        None => shelf
            .ids()
            .iter()
            .filter_map(|id| shelf.open(id).ok())
            .find(fits)
            .ok_or_else(|| Failure::input("there is no such change set")),
    }
}

impl Changes {
    pub(crate) fn run(self, yes: bool) -> Outcome {
        let (mut gate, output) = (gate()?, self.output);
        let shelf = gate.shelf();
        let (id, done) = match self.command.unwrap_or(Command::List) {
            Command::List => {
                let sets = shelf.ids().iter().map(|id| shelf.open(id)).collect::<Result<Vec<_>, _>>()?;
                let row = |set: &ChangeSet| {
                    [
                        set.id.clone(),
                        set.state.to_string(),
                        set.changes.len().to_string(),
                        shorten(&set.faults.join("; "), 100).into_owned(),
                    ]
                };
                return output.show(json!({"changes": sets.iter().map(to_json).collect::<Value>()}), || {
                    match sets.as_slice() {
                        [] => "No run has left a change set.".to_owned(),
                        all => table(["CHANGE SET", "STATE", "CHANGES", "FAILED CHECKS"], all.iter().map(row)),
                    }
                });
            }
            Command::Diff { id } => {
                let set = named_or_latest(&shelf, id, |_| true)?;
                let mut json = to_json(&set);
                json["changes"] = set
                    .changes
                    .iter()
                    .map(|change| json!({"operation": change.verb(), "path": change.path.to_string_lossy()}))
                    .collect();
                return output.show(json, || diff(&set));
            }
            Command::Apply { id } => {
                let faults = shelf.open(&id)?.faults;
                if !faults.is_empty()
                    && !confirm(
                        &format!("It failed these checks:\n- {}\nLand it all the same?", faults.join("\n- ")),
                        yes,
                    )?
                {
                    return Ok(Exit::Held);
                }
                (shelf.land(&id)?.id, "applied")
            }
            Command::Discard { id } => shelf.discard(&id).map(|()| (id, "discarded"))?,
            Command::Undo { id } => {
                (shelf.undo(&named_or_latest(&shelf, id, |set| set.state == State::Landed)?.id)?.id, "undone")
            }
        };
        gate.record_landing(&id, done)?;
        output.show(json!({"id": id, "done": done}), || format!("The change set {id} is {done}."))
    }
}

/// `None` for content that is not text, or too long to read.
fn text_of(node: Option<&Node>, content: &Path) -> Option<String> {
    match node {
        Some(Node::File { size, .. }) if *size <= MOST_DIFFED_BYTES => {
            fs::read_to_string(content).ok().filter(|text| !text.contains('\0'))
        }
        Some(Node::File { .. }) => None,
        Some(Node::Link { target }) => Some(format!("a link to {}\n", target.display())),
        Some(Node::Folder { .. }) | None => Some(String::new()),
    }
}

fn diff(set: &ChangeSet) -> String {
    let deadline = Instant::now() + Duration::from_secs(2);
    let mut lines: Vec<String> = set.faults.iter().map(|fault| inert(&format!("failed: {fault}"))).collect();
    for (number, change) in set.changes.iter().enumerate() {
        let mode = match change.after {
            Some(Node::File { mode, size, .. }) => format!(" (mode {mode:o}, {size} bytes)"),
            Some(Node::Folder { mode }) => format!("/ (mode {mode:o})"),
            _ => String::new(),
        };
        lines.push(format!("{} {}{mode}", change.verb(), visible(&change.path.to_string_lossy())));
        let (before, after) = set.contents(number);
        let Some((old, new)) = text_of(change.before.as_ref(), &before).zip(text_of(change.after.as_ref(), &after))
        else {
            lines.push("  (not shown: it is not text, or is larger than 1 MiB)".to_owned());
            continue;
        };
        let hunks = grantwall_package::line_difference(&old, &new, deadline).unified_diff().to_string();
        lines.extend(secrets::redact(&hunks).lines().map(|line| visible(&line.replace('\t', "    ")).into_owned()));
    }
    lines.join("\n")
}
