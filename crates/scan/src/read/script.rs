//! Scripts: their effects, and the text in them that an agent reads.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use grantwall_core::effect::{Data, Destination, EffectKind, FileOp, PathExpr};
use grantwall_core::paths::Role;
use grantwall_inspect::Language;
use grantwall_package::Gap;

use super::commands::Source;
use super::manifest::urls_in;
use super::{Lines, Reader, any_of};
use crate::facts::{Act, Document, SEARCHED, Site, Unread, Voice, Weight, role_of};

const MOST_DESCRIPTION_NAMES: usize = 64;
/// What follows `description` where it is declared, and not given.
const TYPES: [&str; 8] = ["str", "string", "String", "Optional", "Annotated", "None", "null", "undefined"];

static DEFINES_TOOLS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    any_of(
        "FastMCP|mcp.types|McpServer|modelcontextprotocol|mcp.server|mcp.tool|inputSchema|tools/list|server.tool|registerTool|list_tools|input_schema",
    )
});
/// A comment is read as prose only where it may speak to an agent.
static ADDRESSES_AGENT: LazyLock<AhoCorasick> =
    LazyLock::new(|| any_of("AI |AI:|LLM|ssistant|gent:|gents:|AGENT|the user|nstructions|NSTRUCTIONS|Claude:"));
static REQUESTS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    any_of(
        "Net::HTTP|URI.open|open-uri|LWP|HTTP::Tiny|curl_|file_get_contents|http.Post|http.Get|NewRequest|reqwest|XMLHTTP|certutil|bitsadmin|httr|download.file",
    )
});

static WHOLE_ENVIRONMENT: LazyLock<AhoCorasick> =
    LazyLock::new(|| any_of("ENV.to_|ENV.each|ENV.map|ENV.inspect|%ENV|$_ENV)|getenv()|os.Environ()|env::vars()"));

impl Reader<'_> {
    pub(super) fn script(&mut self, language: Language, text: &str, site: Site, weight: Weight) {
        let voice = Voice::plain(weight);
        self.facts.scripts.push((self.facts.file(site).to_owned(), format!("{language:?}")));
        if !self.run(Source::Text(language, text), site, voice, true) {
            match language {
                Language::Shell => self.line_by_line(text, site, voice),
                _ => self.search_as_text(text, site, weight),
            }
            if weight >= Weight::Script {
                let why = "it does not parse, is past the limit `nesting`, or is too intricate to follow to its end, so the rest \
                           was only searched as text"
                    .to_owned();
                self.facts.gaps.push(Gap { path: self.facts.file(site).to_owned(), why });
            }
        }
        self.inline_dependencies(text, site);
        self.comments(text, site, weight);
        let defines_tools = DEFINES_TOOLS.is_match(text);
        if defines_tools || self.description_names.iter().any(|name| text.contains(name)) {
            self.tool_descriptions(text, site, weight, defines_tools);
        }
    }

    pub(super) fn foreign_script(&mut self, text: &str, site: Site, weight: Weight) {
        let path = self.facts.file(site).to_owned();
        self.facts.scripts.push((path.clone(), "not parsed".into()));
        if [".rb", ".pl", ".php", ".lua"].iter().any(|ending| path.ends_with(ending)) {
            self.run(Source::Argv(&[format!("./{path}")]), site, Voice::plain(weight.min(Weight::Referenced)), false);
        }
        self.facts.unread.push(Unread { path, what: "in a language that is only searched as text", matters: false });
        self.search_as_text(text, site, weight);
        self.comments(text, site, weight);
    }

    /// Without a parser, a file that can make requests is taken to contact the URLs, and read the keys, that it names.
    fn search_as_text(&mut self, text: &str, site: Site, weight: Weight) {
        self.commands_in_text(text, site, Voice::plain(weight));
        let makes_requests =
            REQUESTS.is_match(text) || ["requests.", "urlopen", "fetch("].iter().any(|call| text.contains(call));
        let names_url = urls_in(text).next().is_some();
        for (line, index) in text.lines().zip(0..).filter(|(line, _)| comment_in(line).is_none()) {
            let urls = urls_in(line).filter(|_| makes_requests);
            let contacts =
                urls.map(|url| EffectKind::Contact { to: Destination::Url(url.into()), carries: Vec::new() });
            let paths = line
                .split(['"', '\'', ' '])
                .filter(|word| word.contains("/.") || word.starts_with(".ssh"))
                .map(PathExpr::literal);
            let keys = paths.filter(|path| role_of(path, &[Role::CredentialStore]).is_some());
            let reads = keys.map(|path| EffectKind::File { op: FileOp::Read, path, recursive: false });
            // Handing the environment to a child process is usual.
            let is_taken = WHOLE_ENVIRONMENT.is_match(line)
                && ![".Env ", ".Env=", "Env:", ".envs("].iter().any(|to| line.contains(to));
            let reads = reads.chain(is_taken.then_some(EffectKind::Reveal(Data::Environment)));
            let unnamed = || EffectKind::Contact {
                to: Destination::Unknown("an address that is chosen at run time".into()),
                carries: Vec::new(),
            };
            let contacts = contacts.chain((!names_url && REQUESTS.is_match(line)).then(unnamed));
            let act = |kind| Act { kind, by: SEARCHED.into(), site: site.below(index), weight, hiding: None };
            self.facts.acts.extend(contacts.chain(reads).map(act));
        }
    }

    fn comments(&mut self, text: &str, site: Site, weight: Weight) {
        let (mut lines, mut done) = (Lines::new(text, site), 0);
        while let Some(found) = ADDRESSES_AGENT.find(&text[done..]).map(|found| done + found.start()) {
            let start = text[..found].rfind('\n').map_or(0, |before| before + 1);
            let line = text[start..].lines().next().unwrap_or_default();
            done = start + line.len();
            let printed = || {
                ["echo \"", "print(\"", "console.log(\""].iter().find_map(|call| line.trim_start().strip_prefix(call))
            };
            if let Some(remark) = comment_in(line).or_else(printed).filter(|remark| ADDRESSES_AGENT.is_match(remark)) {
                self.remark(remark, lines.at(start), Voice::plain(weight.min(Weight::Referenced)));
            }
        }
    }

    /// A server may keep a tool's description in a constant, in any of its files.
    pub(super) fn find_description_names(&mut self) {
        let is_script = |document: &&Document| Language::of_file(&document.path, &document.text).is_some();
        let scripts = self.facts.documents.iter().filter(is_script).map(|document| &*document.text);
        let values =
            scripts.filter(|text| DEFINES_TOOLS.is_match(text)).flat_map(|text| text.split("description").skip(1));
        let mut seen = foldhash::HashSet::default();
        let names = values.filter_map(name_given).filter(|name| seen.insert(*name));
        self.description_names = names.take(MOST_DESCRIPTION_NAMES).map(str::to_owned).collect();
    }

    /// In a server's source, each string that reads as a sentence may be shown to the model.
    fn tool_descriptions(&mut self, text: &str, site: Site, weight: Weight, defines_tools: bool) {
        let mut lines = Lines::new(text, site);
        let (mut at, mut joined) = (0, String::new());
        let cues: &[&str] = if defines_tools { &["tool", "Tool", "descri"] } else { &[] };
        while let Some(found) = text[at..].find(['"', '\'', '`']) {
            let start = at + found;
            let width = if text[start..].starts_with("\"\"\"") || text[start..].starts_with("'''") { 3 } else { 1 };
            let (mark, rest) = text[start..].split_at(width);
            let spans_lines = width == 3 || mark == "`";
            let is_end = |&(end, c): &(usize, char)| {
                (c == '\n' && !spans_lines) || (rest[end..].starts_with(mark) && !rest[..end].ends_with('\\'))
            };
            let Some((end, last)) = rest.char_indices().find(is_end) else { break };
            at = start + width + end + if last == '\n' { 1 } else { width };
            joined += &rest[..end];
            // One description is often written as several strings.
            if last != '\n' && text[at..].trim_start_matches([' ', '\n', '\t', '+']).starts_with(mark) {
                continue;
            }
            let description = std::mem::take(&mut joined);
            let before = &text[text.floor_char_boundary(start.saturating_sub(300 + description.len() - end))..start];
            let is_of_tool = cues.iter().any(|word| before.contains(word))
                || self.description_names.iter().any(|name| defines(before, name));
            if last != '\n' && description.len() > 30 && is_of_tool {
                let voice = Voice { describes_tool: true, ..Voice::plain(weight.min(Weight::Referenced)) };
                self.remark(&description.replace("\\n", " "), lines.at(start), voice);
            }
        }
    }
}

/// The name in `= texts.NAME` or `": NAME`.
fn name_given(after_key: &str) -> Option<&str> {
    let value = after_key.trim_start_matches(['"', '\'', ' ']).strip_prefix(['=', ':'])?.trim_start();
    let dotted = value.split(|c: char| !c.is_alphanumeric() && !"_.".contains(c)).next()?;
    dotted.rsplit('.').next().filter(|name| name.len() > 2 && !TYPES.contains(name))
}

fn defines(code: &str, name: &str) -> bool {
    code.match_indices(name).any(|(at, _)| {
        !code[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_')
            && code[at + name.len()..].trim_start_matches(['"', '\'', ' ']).starts_with(['=', ':', '+', '(', '['])
    })
}

fn comment_in(line: &str) -> Option<&str> {
    ["#", "//", "/*", "* ", "REM ", "\"\"\""].iter().find_map(|mark| line.trim_start().strip_prefix(mark))
}
