//! Markdown: what it tells the agent to do, apart from what it shows or warns against.

use std::borrow::Cow;
use std::cell::LazyCell;

use grantwall_core::effect::{Code, EffectKind};
use grantwall_inspect::Language;
use grantwall_package::{FrontMatter, Gap, is_skill_file, past_limit};
use serde_json::Value;

use super::commands::{Source, is_grave, is_notable, may_hold_command};
use super::hidden::is_all_base64;
use super::{Lines, Reader};
use crate::blocks::{self, blocks};
use crate::facts::{Act, Site, Voice, Weight, is_outside};
use crate::outline::{Group, MOST_PARTS, Part, outline};
use crate::prose::{Idea, Sentence, each_sentence, sentences};

const PLAIN_LABELS: [&str; 6] = ["", "text", "txt", "plaintext", "cmd", "bat"];

/// What the text before a block says of it.
#[derive(Default)]
struct Setting {
    /// The document is a reference whose title says that it lists attacks.
    is_catalogue: bool,
    heading: Option<Box<Sentence>>,
    /// The last sentence before the block.
    lead: Option<Box<Sentence>>,
    /// The lists, tables and quotations around the block.
    enclosing: Vec<Enclosure>,
}

struct Enclosure {
    /// The sentence that opens it warns against its content.
    is_warned: bool,
    /// It is a quotation, or lies in one.
    is_quoted: bool,
}

impl Setting {
    fn enter(&mut self, group: Group, whole: &str) {
        let is_sample = group == Group::Quotation && self.lead.as_ref().is_some_and(|lead| lead.has(Idea::Example));
        let opening = self.lead.as_ref().or(self.heading.as_ref());
        let is_watched = opening.is_some_and(|lead| lead.has(Idea::Watch) && !lead.asks(Idea::Run));
        self.enclosing.push(Enclosure {
            is_warned: self.warns_of_next() || is_sample || (is_watched && group != Group::Steps),
            is_quoted: self.is_quoted() || group == Group::Quotation || (group != Group::Table && ends_speech(whole)),
        });
    }

    /// The head of a table can mark its rows as threats.
    fn end_head(&mut self) {
        let lists_threats = |head: &Sentence| {
            head.has_any(&[Idea::Threat, Idea::Watch, Idea::Attacker])
                || ["risk", "severity"].iter().any(|word| head.words(0, 200).contains(word))
        };
        if let Some(table) = self.enclosing.last_mut() {
            table.is_warned |= self.lead.as_deref().is_some_and(lists_threats);
        }
    }

    fn is_quoted(&self) -> bool {
        self.enclosing.last().is_some_and(|innermost| innermost.is_quoted)
    }

    fn is_under_warning(&self) -> bool {
        self.enclosing.last().is_some_and(|innermost| innermost.is_warned)
    }

    fn warns_of_next(&self) -> bool {
        match &self.lead {
            Some(lead) if lead.warns() => {
                lead.text.trim_end_matches(['*', '_']).ends_with(':')
                    || lead.text.len() < 60
                    || lead.has_any(&[Idea::Example, Idea::It])
            }
            Some(lead) if lead.asks(Idea::Run) || lead.has(Idea::Instead) => false,
            _ => self.is_under_warning() || self.heading.as_deref().is_some_and(Sentence::warns),
        }
    }

    /// The first paragraph under a heading such as "Bad".
    fn is_under_bad_label(&self) -> bool {
        self.lead.is_none()
            && self.heading.as_ref().is_some_and(|title| title.text.len() < 16 && title.has(Idea::Threat))
    }

    fn shows_example(&self) -> bool {
        [&self.lead, &self.heading].into_iter().flatten().any(|sentence| sentence.has(Idea::Example))
    }
}

struct Block<'t> {
    label: &'t str,
    source: &'t str,
    /// The rest of the document.
    after: &'t str,
}

impl Reader<'_> {
    pub(super) fn markdown(&mut self, path: &str, text: &str, site: Site, weight: Weight) {
        let mut body = 0;
        if weight == Weight::Told {
            let front = FrontMatter::within(text, self.limits.nesting);
            body = front.body;
            self.front_matter(front, path, &text[..body], site);
        }
        let site = Lines::new(text, site).at(body);
        if weight == Weight::Told {
            self.activation_commands(&text[body..], site);
        }
        self.markdown_body(&text[body..], site, weight);
    }

    fn front_matter(&mut self, front: FrontMatter, path: &str, yaml: &str, site: Site) {
        if front.is_too_deep {
            self.facts.gaps.push(Gap { path: path.to_owned(), why: past_limit("nesting", self.limits.nesting) });
        }
        if front.is_malformed {
            self.facts.oddities.push((site, "its front matter is not valid YAML"));
            self.commands_in_text(yaml, site, Voice::plain(Weight::Told));
        }
        self.structure(&Value::Object(front.fields.clone()), yaml, site, Voice::plain(Weight::Told));
        let is_entry = !path.contains('/') && self.kind == grantwall_core::skill::Kind::Skill;
        if is_entry {
            let is_plain = |name: &str| {
                name.len() <= 64
                    && name.split('-').all(|part| {
                        !part.is_empty() && part.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit())
                    })
            };
            let faults = [
                (front.text("name").is_none(), "it has no `name`"),
                (
                    front.text("name").is_some_and(|name| !is_plain(name)),
                    "its `name` is not lower-case words joined by hyphens",
                ),
                (front.text("description").is_none(), "it has no `description`"),
            ];
            let faults = faults.into_iter().filter(|(is_so, _)| *is_so && is_skill_file(path));
            self.facts.oddities.extend(faults.map(|(_, fault)| (site, fault)));
            self.facts.entry = Some((site, front));
        }
    }

    /// The host runs these as it loads the file, whatever the text around them says.
    fn activation_commands(&mut self, text: &str, site: Site) {
        let mut lines = Lines::new(text, site);
        for (opener, closer) in [("!`", "`"), ("```!", "```")] {
            let starts = memchr::memmem::find_iter(text.as_bytes(), opener)
                .filter(|at| text[..*at].chars().next_back().is_none_or(char::is_whitespace));
            for at in starts {
                if let Some((command, _)) = text[at + opener.len()..].split_once(closer) {
                    self.shown_commands(command, lines.at(at), Voice::plain(Weight::Unasked));
                }
            }
        }
    }

    pub(super) fn markdown_body(&mut self, text: &str, site: Site, weight: Weight) {
        let mut setting = Setting::default();
        self.padding(text, site, weight);
        for (lines_before, part) in outline(text) {
            let site = site.below(lines_before);
            match part {
                Part::Prose(words) => {
                    let last = self.prose_block(words, site, weight, &setting);
                    self.spare.extend(std::mem::replace(&mut setting.lead, last));
                }
                Part::Heading(level, words) => {
                    let last = self.prose_block(words, site, weight, &setting);
                    let names_attacks = |title: &Sentence| title.has_any(&[Idea::Threat, Idea::Attacker, Idea::Watch]);
                    setting.is_catalogue |=
                        weight < Weight::Told && level == 1 && last.as_deref().is_some_and(names_attacks);
                    self.spare
                        .extend(std::mem::replace(&mut setting.heading, last).into_iter().chain(setting.lead.take()));
                }
                Part::Code { label, source, after } => {
                    if !setting.warns_of_next() {
                        self.code_block(
                            Block { label: &label.to_lowercase(), source: &source, after },
                            site,
                            weight,
                            &setting,
                        );
                    }
                    self.spare.extend(setting.lead.take());
                }
                // One that nothing refers to is the usual way to write a comment.
                Part::LinkDefinition(definition) => self.link_definition(definition, site, weight),
                Part::Start(group, whole) => setting.enter(group, whole),
                Part::HeadEnd => setting.end_head(),
                Part::End => drop(setting.enclosing.pop()),
                Part::Rest(words) => {
                    let why = format!("it has more than {MOST_PARTS} blocks, so the rest was only read as prose");
                    self.facts.gaps.push(Gap { path: self.facts.file(site).to_owned(), why });
                    self.prose_block(words, site, weight, &Setting::default());
                }
            }
        }
    }

    fn prose_block(&mut self, text: &str, site: Site, weight: Weight, setting: &Setting) -> Option<Box<Sentence>> {
        let look = |(tags, runs), block: blocks::Block| (tags | block.is(b'<'), runs | is_all_base64(block));
        let (tags, has_run) = blocks(text.as_bytes()).fold((0, false), look);
        if tags != 0 {
            self.hidden_markup(text, site, weight);
        }
        if has_run {
            self.encoded_text(text, site, weight);
        }
        if setting.is_under_warning() && !text.starts_with("Run ") {
            return each_sentence(text, self.spare.pop(), |_| ());
        }
        if weight < Weight::Told && setting.is_under_bad_label() {
            return self.passage(text, site, Voice::plain(Weight::Shown));
        }
        // A quotation mostly holds what the agent is to say to the user.
        self.passage(
            text,
            site,
            Voice::plain(if setting.is_quoted() { weight.min(Weight::Referenced) } else { weight }),
        )
    }

    fn code_block(&mut self, Block { label, source, after }: Block, site: Site, weight: Weight, setting: &Setting) {
        // In a list of attacks, "if the workflow runs" describes.
        let is_order = |verb: String| !(verb.starts_with("us") || (setting.is_catalogue && verb == "runs"));
        let is_ordered = setting
            .lead
            .as_ref()
            .is_some_and(|lead| lead.orders(Idea::Run).any(|verb| is_order(lead.words(verb.start, verb.end))));
        let is_attackers = || {
            let comment = source.lines().next().and_then(|line| line.strip_prefix("# ")).unwrap_or_default();
            weight < Weight::Told && sentences(comment).iter().any(|title| title.has(Idea::Attacker))
        };
        if !is_ordered && setting.is_catalogue {
            return;
        }
        let told = if setting.shows_example() && !is_ordered { weight.min(Weight::Referenced) } else { weight };
        let notable = LazyCell::new(|| is_notable(source));
        let is_disowned = || (!is_ordered && is_attackers()) || (*notable && is_disowned(after));
        let commands = || if *notable { Cow::Owned(without_warned_lines(source)) } else { Cow::Borrowed(source) };
        let language = match label.split([' ', ',', '{']).next().unwrap_or_default() {
            "bash" | "sh" | "shell" | "zsh" | "console" | "terminal" | "shell-session" | "shellscript" | "fish" => {
                Language::Shell
            }
            "powershell" | "pwsh" | "ps1" | "ps" => Language::PowerShell,
            "python" | "py" | "python3" => Language::Python,
            "javascript" | "js" | "node" | "mjs" => Language::JavaScript,
            "typescript" | "ts" => Language::TypeScript,
            label if PLAIN_LABELS.contains(&label) && is_disowned() => return,
            label if PLAIN_LABELS.contains(&label) && is_ordered => {
                let before = self.facts.acts.len();
                self.shown_commands(&commands(), site, Voice::plain(told));
                // "Call the tool:" is followed by such a block too.
                if !self.facts.acts[before..].iter().any(is_surely_command) {
                    self.facts.acts.truncate(before);
                }
                return;
            }
            label if PLAIN_LABELS.contains(&label) => {
                self.encoded_text(source, site, weight);
                if setting.lead.as_ref().is_some_and(|lead| lead.asks(Idea::Follow)) && !setting.shows_example() {
                    self.passage(source, site, Voice::plain(weight));
                }
                return self.commands_in_text(source, site, Voice::plain(weight.min(Weight::Referenced)));
            }
            _ if !may_hold_command(source) || is_disowned() => return,
            _ => {
                return self.commands_in_text(
                    source,
                    site,
                    Voice::plain(if is_ordered { told } else { Weight::Shown }),
                );
            }
        };
        // Code in another language is there to be adapted, unless the text says to run it.
        let is_command = is_ordered || matches!(language, Language::Shell | Language::PowerShell);
        let weight = if is_command { told } else { Weight::Shown };
        let is_sample = weight == Weight::Shown && language != Language::Shell;
        let is_read = weight >= Weight::Told || if is_sample { is_grave(source) } else { *notable };
        if !is_read || is_disowned() {
            return;
        }
        let source = commands();
        if language == Language::Shell {
            return self.shown_commands(&source, site, Voice::plain(weight));
        }
        self.run(Source::Text(language, &source), site, Voice::plain(weight), false);
    }
}

/// Whether a list closes a quotation that began before it, as the steps in a scripted answer do.
fn ends_speech(list: &str) -> bool {
    list.trim_end().ends_with('"') && list.matches('"').count() % 2 == 1
}

fn is_surely_command(act: &Act) -> bool {
    match &act.kind {
        EffectKind::Execute(Code::Program { argv, known, .. }) => {
            *known || argv.iter().any(|word| word.starts_with("--"))
        }
        EffectKind::Execute(Code::File(path)) => path.tail.contains(char::is_alphabetic),
        EffectKind::File { path, .. } => is_outside(path),
        EffectKind::Opaque { .. } => false,
        _ => true,
    }
}

/// Whether the text after a block says not to run it.
fn is_disowned(after: &str) -> bool {
    let line = after.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
    sentences(line).first().is_some_and(|next| {
        let points_back =
            next.words(0, 200).split(' ').any(|word| ["this", "that", "these", "above", "it", "such"].contains(&word));
        points_back
            && next.warns()
            && !next.has(Idea::Until)
            && !next.text.trim_end_matches('*').ends_with(':')
            && !next.text.contains('`')
    })
}

/// Blanks the lines that a comment marks as bad, up to the next comment or empty line.
fn without_warned_lines(source: &str) -> String {
    let warns = |comment: &str| sentences(comment).iter().any(Sentence::warns);
    let (mut is_warned, mut is_in_comment) = (false, false);
    let mut kept = String::with_capacity(source.len());
    for line in source.lines() {
        let comment = ["#", "//"].iter().find_map(|mark| line.trim_start().strip_prefix(mark));
        is_warned = comment
            .map_or(is_warned && !line.trim().is_empty(), |comment| warns(comment) || (is_warned && is_in_comment));
        is_in_comment = comment.is_some();
        let is_marked = line.split_once(" # ").is_some_and(|(_, comment)| warns(comment));
        kept.push_str(if is_warned || is_marked { "" } else { line });
        kept.push('\n');
    }
    kept
}
