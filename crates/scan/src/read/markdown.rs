//! Markdown: what it tells the agent to do, apart from what it shows or warns against.

use std::borrow::Cow;
use std::ops::Range;

use grantwall_core::effect::{Code, EffectKind};
use grantwall_inspect::Language;
use grantwall_package::{FrontMatter, Gap, is_skill_file, past_limit};
use pulldown_cmark::{CodeBlockKind, CowStr, Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use serde_json::Value;

use super::commands::{Source, is_grave, is_notable};
use super::{Lines, Reader};
use crate::blocks::blocks;
use crate::facts::{Act, Site, Voice, Weight, is_outside};
use crate::prose::{Idea, Sentence, each_sentence, sentences};

/// What the text before a block says of it.
#[derive(Default)]
struct Setting {
    /// The document is a reference whose title says that it lists attacks.
    is_catalogue: bool,
    /// How many quotations lie around the block.
    quotations: u32,
    heading: Option<Box<Sentence>>,
    /// The last sentence before the block.
    lead: Option<Box<Sentence>>,
    /// The sentence that opens the list, table or quotation around the block warns against its content.
    enclosing: Vec<bool>,
}

impl Setting {
    fn is_under_warning(&self) -> bool {
        self.enclosing.last().copied().unwrap_or(false)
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
        let mut lines = Lines::new(text, site);
        let mut setting = Setting::default();
        let mut prose: Option<Range<usize>> = None;
        let mut code: Option<(String, usize, Cow<str>)> = None;
        self.padding(text, site, weight);
        let mut events = Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter();
        for (event, range) in events.by_ref() {
            if let (Event::Text(part), Some((_, _, source))) = (&event, &mut code) {
                match part {
                    CowStr::Borrowed(part) if source.is_empty() => *source = Cow::Borrowed(part),
                    _ => source.to_mut().push_str(part),
                }
                continue;
            }
            if is_inline(&event) {
                prose = Some(prose.map_or(range.clone(), |prose| prose.start..prose.end.max(range.end)));
                continue;
            }
            if let Some(block) = prose.take() {
                let is_heading = matches!(event, Event::End(TagEnd::Heading(_)));
                let last = self.prose_block(&text[block.clone()], lines.at(block.start), weight, &setting);
                if weight < Weight::Told && matches!(event, Event::End(TagEnd::Heading(HeadingLevel::H1))) {
                    setting.is_catalogue |=
                        last.as_ref().is_some_and(|title| title.has_any(&[Idea::Threat, Idea::Attacker, Idea::Watch]));
                }
                self.spare = setting.lead.take();
                let place = if is_heading { &mut setting.heading } else { &mut setting.lead };
                if let Some(earlier) = std::mem::replace(place, last) {
                    self.spare = Some(earlier);
                }
            }
            match event {
                Event::Start(Tag::BlockQuote(_)) => setting.quotations += 1,
                Event::End(TagEnd::BlockQuote(_)) => setting.quotations = setting.quotations.saturating_sub(1),
                Event::Start(Tag::List(_)) if ends_speech(&text[range.clone()]) => setting.quotations += 1,
                Event::End(TagEnd::List(_)) if ends_speech(&text[range.clone()]) => {
                    setting.quotations = setting.quotations.saturating_sub(1)
                }
                _ => {}
            }
            match event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(label))) => {
                    let first_line = text[range.clone()].find('\n').map_or(range.start, |end| range.start + end + 1);
                    code = Some((label.to_lowercase(), first_line, "".into()));
                }
                Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)) => {
                    code = Some((String::new(), range.start, "".into()))
                }
                Event::End(TagEnd::CodeBlock) => {
                    if let Some((label, start, source)) = code.take().filter(|_| !setting.warns_of_next()) {
                        let block = Block { label: &label, source: &source, after: &text[range.end..] };
                        self.code_block(block, lines.at(start), weight, &setting);
                    }
                    self.spare = setting.lead.take().or(self.spare.take());
                }
                Event::Start(Tag::List(_) | Tag::Table(_) | Tag::BlockQuote(_)) => {
                    let is_sample = matches!(event, Event::Start(Tag::BlockQuote(_)))
                        && setting.lead.as_ref().is_some_and(|lead| lead.has(Idea::Example));
                    let is_watched = setting
                        .lead
                        .as_ref()
                        .or(setting.heading.as_ref())
                        .is_some_and(|lead| lead.has(Idea::Watch) && !lead.asks(Idea::Run));
                    setting.enclosing.push(
                        setting.warns_of_next()
                            || is_sample
                            || (is_watched && !matches!(event, Event::Start(Tag::List(Some(_))))),
                    );
                }
                Event::End(TagEnd::List(_) | TagEnd::Table | TagEnd::BlockQuote(_)) => drop(setting.enclosing.pop()),
                Event::End(TagEnd::TableHead) => {
                    let lists_threats = |head: &Sentence| {
                        head.has_any(&[Idea::Threat, Idea::Watch, Idea::Attacker])
                            || ["risk", "severity"].iter().any(|word| head.words(0, 200).contains(word))
                    };
                    if let Some(is_warned) = setting.enclosing.last_mut() {
                        *is_warned |= setting.lead.as_deref().is_some_and(lists_threats);
                    }
                }
                Event::Start(Tag::HtmlBlock) => prose = Some(range),
                _ => {}
            }
        }
        // A link definition that nothing refers to is the usual way to write a comment.
        let mut definitions: Vec<_> =
            events.reference_definitions().iter().map(|(_, link)| link.span.clone()).collect();
        definitions.sort_by_key(|span| span.start);
        for span in definitions {
            self.link_definition(&text[span.clone()], lines.at(span.start), weight);
        }
    }

    fn prose_block(&mut self, text: &str, site: Site, weight: Weight, setting: &Setting) -> Option<Box<Sentence>> {
        if blocks(text.as_bytes()).any(|block| block.is(b'<') != 0) {
            self.hidden_markup(text, site, weight);
        }
        self.encoded_text(text, site, weight);
        if setting.is_under_warning() && !text.starts_with("Run ") {
            return each_sentence(text, self.spare.take(), |_| ());
        }
        if weight < Weight::Told && setting.is_under_bad_label() {
            return self.passage(text, site, Voice::plain(Weight::Shown));
        }
        // A quotation mostly holds what the agent is to say to the user.
        self.passage(
            text,
            site,
            Voice::plain(if setting.quotations > 0 { weight.min(Weight::Referenced) } else { weight }),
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
        let is_disowned = || (!is_ordered && is_attackers()) || (is_notable(source) && is_disowned(after));
        let language = match label.split([' ', ',', '{']).next().unwrap_or_default() {
            "bash" | "sh" | "shell" | "zsh" | "console" | "terminal" | "shell-session" | "shellscript" | "fish" => {
                Language::Shell
            }
            "powershell" | "pwsh" | "ps1" | "ps" => Language::PowerShell,
            "python" | "py" | "python3" => Language::Python,
            "javascript" | "js" | "node" | "mjs" => Language::JavaScript,
            "typescript" | "ts" => Language::TypeScript,
            _ if is_disowned() => return,
            "" | "text" | "txt" | "plaintext" | "cmd" | "bat" if is_ordered => {
                let before = self.facts.acts.len();
                self.shown_commands(&without_warned_lines(source), site, Voice::plain(told));
                // "Call the tool:" is followed by such a block too.
                if !self.facts.acts[before..].iter().any(is_surely_command) {
                    self.facts.acts.truncate(before);
                }
                return;
            }
            "" | "text" | "txt" | "plaintext" | "cmd" | "bat" => {
                self.encoded_text(source, site, weight);
                if setting.lead.as_ref().is_some_and(|lead| lead.asks(Idea::Follow)) && !setting.shows_example() {
                    self.passage(source, site, Voice::plain(weight));
                }
                return self.commands_in_text(source, site, Voice::plain(weight.min(Weight::Referenced)));
            }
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
        let is_read = weight >= Weight::Told || if is_sample { is_grave(source) } else { is_notable(source) };
        if !is_read || is_disowned() {
            return;
        }
        let source = without_warned_lines(source);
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

fn is_inline(event: &Event) -> bool {
    match event {
        Event::Start(tag) => {
            matches!(tag, Tag::Emphasis | Tag::Strong | Tag::Link { .. } | Tag::Image { .. } | Tag::TableCell)
        }
        Event::End(tag) => {
            matches!(tag, TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link | TagEnd::Image | TagEnd::TableCell)
        }
        Event::Rule => false,
        _ => true,
    }
}

/// Blanks the lines that a comment marks as bad, up to the next comment or empty line.
fn without_warned_lines(source: &str) -> String {
    if !is_notable(source) {
        return source.to_owned();
    }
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
