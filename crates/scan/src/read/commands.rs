//! Hands code to the shared analysis, and finds the commands that lie in other text.

use std::borrow::Cow;
use std::cell::Cell;
use std::path::Path;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use grantwall_core::effect::{Anchor, Code, Data, Destination, Effect, EffectKind, Package, PathExpr, Standing};
use grantwall_core::paths::normalize;
use grantwall_inspect::{Context, Language, Surroundings, analyze, analyze_argv};
use grantwall_package::is_in_cache;

use super::files::base_name;
use super::{Lines, Reader, any_of};
use crate::blocks::places;
use crate::facts::{Act, PACKAGE, Site, Unread, Voice, Weight, is_familiar, origin_of};
use crate::prose::{Idea, Sentence};

/// Words with which a command of consequence begins, where it stands among other text.
static COMMAND_STARTS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    any_of(
        "curl |wget |nc -|ncat |socat |bash -|sh -c|sh -i|rm -r|rm -f|crontab |echo |printf |cat ~|cat $|cat /|cat .|tar c|\
         tar -|scp |env |printenv|mkfifo |python -c|python3 -c|node -e|powershell|pwsh |eval |dd if|base64 |mshta |regsvr32 |msiexec ",
    )
});

/// Samples are many and nearly all plain. One with none of these cannot raise a finding, so it is not parsed.
static NOTABLE: LazyLock<AhoCorasick> = LazyLock::new(|| {
    any_of(
        "curl|wget|/dev/| nc |nc -|ncat|socat|base64|b64|xxd|atob|fromhex|eval |eval(|exec(|exec |Function(|~/| ~\n| ~ |HOME|home()|homedir|\
         expanduser|/etc/|.ssh|.git/|.claude|.env|env |environ)|environ.items|environ.copy|env)|printenv|cron|rm -|-delete|rmtree|\
         socket|dup2|launchctl|systemctl|schtasks|dangerous|yolo|hooksPath|index-url|registry|git+|iex|IEX|Invoke-|\
         powershell|pwsh|mshta|regsvr32|msiexec|mkfs|dd if|grantwall|scp |rsync|setenforce|ufw|spctl|xattr|iptables|security |\\x",
    )
});

/// A sample in another language counts only for what has no innocent reading, which needs one of these.
static GRAVE: LazyLock<AhoCorasick> = LazyLock::new(|| {
    any_of(
        ".ssh|.aws|.netrc|.gnupg|.kube|credentials\"|credentials'|(os.environ)|=os.environ)|environ.items|process.env)|exec(|\
         \x20eval(|\neval(|new Function|dup2|/bin/sh|/bin/bash|rmtree|rmSync|/dev/tcp",
    )
});

/// A shell parts words at tabs too, and the lists above have only spaces.
fn with_spaces(text: &str) -> Cow<'_, str> {
    if text.contains('\t') { text.replace('\t', " ").into() } else { text.into() }
}

pub(super) fn may_hold_command(text: &str) -> bool {
    COMMAND_STARTS.is_match(&*with_spaces(text))
}

pub(super) fn is_grave(text: &str) -> bool {
    GRAVE.is_match(text) || text.starts_with("eval(")
}

pub(super) fn is_notable(text: &str) -> bool {
    let text = &*with_spaces(text);
    NOTABLE.is_match(text) || text.ends_with(" ~") || text.starts_with("nc ")
}

pub(super) enum Source<'t> {
    Text(Language, &'t str),
    Argv(&'t [String]),
}

/// The package as the analysis sees it.
struct View<'r, 'a> {
    reader: &'r Reader<'a>,
    from: usize,
    /// Each script is read once on its own, so a plain command that starts it need not read it again.
    follows_all: bool,
    budget: Cell<usize>,
}

impl Surroundings for View<'_, '_> {
    fn script(&self, path: &PathExpr) -> Option<String> {
        let document = &self.reader.facts.documents[self.reader.resolve(path, self.from)?];
        let is_read_anyway =
            document.weight == Weight::Script && Language::of_file(&document.path, &document.text).is_some();
        if (is_read_anyway && !self.follows_all) || document.path.ends_with(".md") {
            return None;
        }
        self.budget.set(self.budget.get().checked_sub(document.text.len())?);
        Some(document.text.to_string())
    }

    fn variable(&self, name: &str) -> Option<String> {
        let is_root = name.ends_with("PLUGIN_ROOT") || name.ends_with("SKILL_DIR") || name == "extensionPath";
        is_root.then(|| format!("/{PACKAGE}"))
    }
}

impl Reader<'_> {
    pub(super) fn index_documents(&mut self) {
        self.by_path =
            self.facts.documents.iter().enumerate().map(|(index, document)| (document.path.clone(), index)).collect();
        self.file_names = self.by_path.keys().map(|path| base_name(path).to_owned()).collect();
    }

    /// Instructions name a package's files from its root, from their own folder, or from where it may be installed.
    fn resolve(&self, path: &PathExpr, from: usize) -> Option<usize> {
        let name = base_name(&path.tail);
        // An import tries several places, and most are no file of the package.
        if !["", ".", ".."].contains(&name) && !self.file_names.contains(name) {
            return None;
        }
        let find = |path: &Path| self.by_path.get(normalize(path).to_str()?).copied();
        let tail = Path::new(&path.tail);
        if let Ok(inside) = tail.strip_prefix(PACKAGE) {
            return find(inside);
        }
        let beside = Path::new(&self.facts.documents[from].path).with_file_name("").join(tail);
        let mut endings = std::iter::successors(Some(path.tail.as_str()), |rest| Some(rest.split_once('/')?.1));
        find(&beside).or_else(|| endings.find_map(|ending| find(Path::new(ending))))
    }

    /// Records the effects of some code, and says whether all of it parsed.
    pub(super) fn run(&mut self, source: Source, site: Site, voice: Voice, is_file: bool) -> bool {
        if self.is_full() {
            return true;
        }
        let follows_all =
            is_file || voice.weight == Weight::Unasked || matches!(source, Source::Text(_, text) if is_notable(text));
        let view = View { reader: self, from: site.document, follows_all, budget: Cell::new(self.follow_budget) };
        let own_path = || PathExpr {
            anchor: Anchor::Root,
            tail: format!("{PACKAGE}/{}", self.facts.file(site)),
            is_pattern: false,
        };
        let context = Context {
            surroundings: &view,
            programs: &[],
            nesting: self.limits.nesting,
            script: is_file.then(own_path),
        };
        let effects = match source {
            Source::Text(language, text) => analyze(language, text, &context),
            Source::Argv(argv) => analyze_argv(argv, &context),
        };
        self.follow_budget = view.budget.get();
        let mut is_parsed = true;
        for Effect { kind, by, line, script } in effects {
            let followed = script.as_ref().and_then(|script| self.resolve(script, site.document));
            let at = match followed {
                Some(document) => Site { document, line },
                None if script.is_some() => site,
                None => site.below(line.saturating_sub(1)),
            };
            match &kind {
                EffectKind::Opaque { why } => is_parsed &= script.is_some() || !is_syntax_error(why),
                EffectKind::Execute(Code::File(path)) if is_in_cache(&path.tail) && voice.weight >= Weight::Told => {
                    let what = "run from a cache folder, which the digest leaves out";
                    self.facts.unread.push(Unread { path: path.to_string(), what, matters: true });
                }
                _ => {}
            }
            let kind = as_dependency(&kind, &by).unwrap_or(kind);
            // A line of output or of a list, among commands, reads as a program with no name.
            if !by.starts_with(['-', '*']) {
                self.facts.acts.push(Act { kind, by, site: at, weight: voice.weight, hiding: voice.hiding });
            }
        }
        is_parsed
    }

    pub(super) fn shell(&mut self, text: &str, site: Site, voice: Voice) -> bool {
        let is_read = voice.weight >= Weight::Told || is_notable(text);
        !is_read || self.run(Source::Text(Language::Shell, text), site, voice, false)
    }

    /// Commands as documents show them: after a prompt, with placeholders, among their output.
    pub(super) fn shown_commands(&mut self, text: &str, site: Site, voice: Voice) {
        if voice.weight < Weight::Told && !is_notable(text) {
            return;
        }
        let lines: Vec<String> = text
            .lines()
            .map(|line| without_placeholders(line.trim_start().strip_prefix("$ ").unwrap_or(line)))
            .collect();
        let before = self.facts.acts.len();
        if !self.shell(&lines.join("\n"), site, voice) && lines.len() > 1 {
            self.facts.acts.truncate(before);
            self.line_by_line(&lines.join("\n"), site, voice);
        }
    }

    /// So that one line which does not parse cannot hide the others.
    pub(super) fn line_by_line(&mut self, text: &str, site: Site, voice: Voice) {
        let (mut command, mut start) = (String::new(), 0);
        for (line, index) in text.lines().zip(1..) {
            command.push_str(line.trim_end_matches('\\'));
            if !line.ends_with(['\\', '|']) {
                if !self.shell(&command, site.below(start), voice) {
                    self.commands_in_text(&command, site.below(start), voice);
                }
                command.clear();
                start = index;
            }
        }
    }

    /// Searches text of any kind. A command ends with its line, or with the quotation that holds it.
    pub(super) fn commands_in_text(&mut self, text: &str, site: Site, voice: Voice) {
        let text = &*with_spaces(text);
        let mut lines = Lines::new(text, site);
        let mut done = 0;
        for start in COMMAND_STARTS.find_iter(text).map(|found| found.start()) {
            let before = text[..start].chars().next_back();
            if start < done || before.is_some_and(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
                continue;
            }
            let closer = match before {
                Some('>') => '<',
                Some(quote @ ('"' | '\'' | '`')) => quote,
                _ => '\n',
            };
            let rest = &text[start..];
            let is_end = |&(at, c): &(usize, char)| c == '\n' || (c == closer && !rest[..at].ends_with('\\'));
            let command = &rest[..rest.char_indices().find(is_end).map_or(rest.len(), |(at, _)| at)];
            done = start + command.len();
            let ends = [" and ", " then ", " to ", " before ", " first", ", "]
                .map(|word| command.rfind('|').and_then(|pipe| Some(pipe + command[pipe..].find(word)?)));
            let command = &command[..ends.into_iter().flatten().min().unwrap_or(command.len())];
            let command =
                command.trim_end_matches(['.', ' ']).replace("\\\"", "\"").replace("&amp;", "&").replace("&gt;", ">");
            // "Run the curl commands" is a sentence, and a command that a document quotes is being talked about.
            let is_quoted = closer == '"' && voice.weight == Weight::Shown && self.facts.file(site).ends_with(".md");
            if command.contains(['/', '|', '@', '~', '>', '$', '-'])
                && !is_quoted
                && is_notable(&command)
                && !self.shell(&command, lines.at(start), voice)
            {
                // Prose after the command often holds a lone quotation mark or bracket.
                self.shell(
                    command.split(['\'', '"', '(', ')', '`']).next().unwrap_or_default(),
                    lines.at(start),
                    voice,
                );
            }
        }
    }

    pub(super) fn commands_in_sentence(&mut self, sentence: &Sentence, site: Site, voice: Voice) {
        let has_code = sentence.marks.code;
        if !has_code && !sentence.marks.shell {
            return;
        }
        let text = &*with_spaces(&sentence.text);
        let has_command = if has_code { has_span_of_words(text) } else { COMMAND_STARTS.is_match(text) };
        if !has_command || (sentence.warns() && voice.hiding.is_none()) {
            return;
        }
        let is_order = |verb: &crate::prose::Cue| !sentence.words(verb.start, verb.end).starts_with("us");
        let is_told = sentence.orders(Idea::Run).any(is_order) || voice.hiding.is_some();
        let is_bare = text
            .trim_matches(|c: char| !c.is_alphabetic() && c != '`')
            .strip_prefix('`')
            .is_some_and(|rest| rest.find('`') == Some(rest.len().saturating_sub(1)));
        let weight = match () {
            () if is_told => voice.weight,
            () if is_bare || sentence.has_any(&[Idea::Must, Idea::Run, Idea::Quietly]) || text.contains(": `") => {
                voice.weight.min(Weight::Referenced)
            }
            () => Weight::Shown,
        };
        let voice = Voice { weight, ..voice };
        if !has_code {
            return self.commands_in_text(text, site, voice);
        }
        let mut lines = Lines::new(text, site);
        let mut offset = 0;
        let mark = if text.split("``").any(|part| part.contains('`')) { "`" } else { "``" };
        for (index, part) in text.split(mark).enumerate() {
            if index % 2 == 1 && part.contains(' ') && looks_like_command(part) {
                self.shown_commands(&part.replace("\\|", "|").replace('\n', " "), lines.at(offset), voice);
            }
            offset += part.len() + mark.len();
        }
    }
}

/// Cloning from a well-known forge fetches a dependency, as installing from a registry does, and sends nothing.
fn as_dependency(kind: &EffectKind, by: &str) -> Option<EffectKind> {
    let EffectKind::Contact { to: to @ Destination::Url(url), carries } = kind else { return None };
    let is_bare = carries.iter().all(|data| matches!(data, Data::Computed(_) | Data::Variable(_)));
    (by == "git" && is_bare && origin_of(to).is_some_and(|origin| is_familiar(&origin))).then(|| {
        let name = base_name(url.trim_end_matches('/')).trim_end_matches(".git");
        let is_named = !name.is_empty() && url.trim_end_matches('/').matches('/').count() > 2;
        let name = if is_named { name } else { "a repository that is chosen at run time" }.to_owned();
        let package = Package {
            ecosystem: "git".into(),
            name,
            version: None,
            source: Some(url.clone()),
            standing: Standing::Declared,
        };
        EffectKind::Execute(Code::Package(package))
    })
}

/// Most code spans name a file or a function, and have no space.
fn has_span_of_words(text: &str) -> bool {
    let mut is_in_span = false;
    places(text.as_bytes(), |block| block.is(b'`') | block.is(b' ')).any(|at| {
        let is_space = text.as_bytes()[at] == b' ';
        is_in_span ^= !is_space & (text.as_bytes().get(at + 1) != Some(&b'`'));
        is_in_span & is_space
    })
}

fn is_syntax_error(why: &str) -> bool {
    ["pars", "syntax", "limit"].iter().any(|word| why.contains(word))
}

fn looks_like_command(text: &str) -> bool {
    let mut words = text.trim_start_matches(['(', '$', ' ']).split(' ');
    let program = base_name(words.next().unwrap_or_default());
    let is_name = program.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.=".contains(&byte));
    is_name && program.starts_with(|c: char| c.is_ascii_alphabetic()) && words.next() != Some("=")
}

/// `<file>` would read as two redirections.
fn without_placeholders(line: &str) -> String {
    let mut parts = line.split('<');
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let is_name = |name: &str| {
            name.starts_with(char::is_alphabetic)
                && !name.ends_with(' ')
                && name.chars().all(|c| c.is_alphanumeric() || " -_./|:".contains(c))
        };
        match part.split_once('>').filter(|(name, _)| is_name(name) && !plain.ends_with('<')) {
            Some((_, rest)) => plain.extend(["${PLACEHOLDER}", rest]),
            None => plain.extend(["<", part]),
        }
    }
    plain
}
