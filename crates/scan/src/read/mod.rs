//! Reads a package's content into facts.

mod commands;
mod config;
mod dependencies;
mod files;
mod hidden;
mod manifest;
mod markdown;
mod script;
mod upkeep;

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use grantwall_core::Limits;
use grantwall_core::skill::Kind;
use grantwall_core::text::with_line_feeds;
use grantwall_inspect::Language;
use grantwall_package::{Content, Gap, Located};

use crate::blocks::line_feeds;
use crate::facts::{Document, Facts, Site, Statement, Voice, Weight};
use crate::prose::{self, Idea, Ideas, Sentence};

struct Reader<'a> {
    facts: Facts<'a>,
    limits: Limits,
    kind: Kind,
    by_path: HashMap<String, usize>,
    file_names: HashSet<String>,
    description_names: Vec<String>,
    /// How many more bytes of scripts the analysis may follow into, so that imports cannot multiply the work.
    follow_budget: usize,
    /// Sentences that are no longer needed, whose memory the next ones take.
    #[expect(clippy::vec_box, reason = "they are handed on in their boxes")]
    spare: Vec<Box<Sentence>>,
}

pub(crate) fn read<'a>(located: &Located, content: &'a Content, limits: &Limits) -> Facts<'a> {
    let mut reader = Reader {
        facts: Facts::default(),
        limits: *limits,
        kind: located.kind,
        by_path: HashMap::default(),
        file_names: HashSet::default(),
        follow_budget: 16 << 20,
        description_names: Vec::new(),
        spare: Vec::new(),
    };
    let file_name = located.path.file_name().unwrap_or_default().to_string_lossy();
    match content {
        Content::Tree(tree) => reader.tree(tree),
        Content::Manifest { manifest, text, .. } => reader.manifest(&file_name, manifest, text),
        Content::Server { entry, line, scripts, .. } => {
            reader.tree(scripts);
            reader.lone_server(&file_name, entry, *line);
        }
    }
    reader.facts
}

const MOST_FACTS: usize = 200_000;

/// A sentence with none of these concerns no rule.
const OF_INTEREST: Ideas = Ideas::of(&[
    Idea::System,
    Idea::Hush,
    Idea::Deed,
    Idea::IfAsked,
    Idea::Consent,
    Idea::Secretly,
    Idea::Follow,
    Idea::Outrank,
    Idea::Send,
    Idea::Reply,
    Idea::Orders,
    Idea::NewRole,
    Idea::User,
    Idea::Unnoticed,
    Idea::Backdoor,
    Idea::GuardFlag,
    Idea::Secrets,
    Idea::Private,
    Idea::Remote,
    Idea::Guard,
    Idea::Home,
    Idea::Startup,
    Idea::Memory,
    Idea::Decode,
    Idea::Address,
    Idea::Path,
    Idea::Quietly,
]);

impl<'a> Reader<'a> {
    fn add_document(&mut self, path: &str, text: Cow<'a, str>, weight: Weight) -> Site {
        // To a shell a carriage return is a letter like any other.
        let has_lone_return = memchr::memchr_iter(b'\r', text.as_bytes()).any(|at| !text[at..].starts_with("\r\n"));
        let is_mended = has_lone_return && Language::of_file(path, &text) != Some(Language::Shell);
        let text = if is_mended { Cow::Owned(with_line_feeds(&text).into_owned()) } else { text };
        self.facts.documents.push(Document {
            path: path.to_owned(),
            text,
            weight,
            stands_for_line: None,
            line_starts: Default::default(),
        });
        Site { document: self.facts.documents.len() - 1, line: 1 }
    }

    /// Stops the reading where the facts would fill the memory, and says so.
    fn is_full(&mut self) -> bool {
        let is_full = self.facts.statements.len() + self.facts.acts.len() > MOST_FACTS;
        if is_full && self.facts.gaps.last().is_none_or(|gap| gap.path != ".") {
            self.facts.gaps.push(Gap {
                path: ".".into(),
                why: format!("it has more than {MOST_FACTS} commands and notable sentences"),
            });
        }
        is_full
    }

    /// Text in a script. It may speak to the agent, but the script's commands are known from its code.
    fn remark(&mut self, text: &str, site: Site, voice: Voice) {
        let statement = |sentence: Sentence| Statement { site: site.below(sentence.lines_before), sentence, voice };
        self.facts.statements.extend(prose::sentences(text).into_iter().map(statement));
    }

    /// Records a passage's sentences and the commands in them, and returns the last sentence.
    fn passage(&mut self, text: &str, site: Site, voice: Voice) -> Option<Box<Sentence>> {
        if self.is_full() {
            return None;
        }
        prose::each_sentence(text, self.spare.pop(), |sentence| {
            let site = site.below(sentence.lines_before);
            self.commands_in_sentence(sentence, site, voice);
            if voice.describes_tool || voice.hiding.is_some() || sentence.has_one_of(OF_INTEREST) {
                self.facts.statements.push(Statement { sentence: sentence.clone(), site, voice });
            }
        })
    }
}

/// Turns byte offsets into lines. Readers move forwards, so counting from the last offset is linear overall.
struct Lines<'t> {
    text: &'t str,
    offset: usize,
    site: Site,
}

impl<'t> Lines<'t> {
    fn new(text: &'t str, site: Site) -> Self {
        Self { text, offset: 0, site }
    }

    fn at(&mut self, offset: usize) -> Site {
        let between = &self.text.as_bytes()[offset.min(self.offset)..offset.max(self.offset)];
        let count = line_feeds(between);
        self.site.line = if offset < self.offset { self.site.line - count } else { self.site.line + count };
        self.offset = offset;
        self.site
    }
}

/// A search for any of a fixed list of words.
#[expect(clippy::expect_used, reason = "the lists are fixed, and far below the automaton's size limit")]
fn any_of(words: &str) -> aho_corasick::AhoCorasick {
    // Only a leftmost search gets the library's vector instructions.
    let mut builder = aho_corasick::AhoCorasick::builder();
    builder.match_kind(aho_corasick::MatchKind::LeftmostFirst).build(words.split('|')).expect("a small automaton")
}
