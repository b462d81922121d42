//! Decides what each file is, by its content first, and hands it to its reader.

use std::borrow::Cow;

use grantwall_core::skill::Kind;
use grantwall_core::text::without_bom;
use grantwall_inspect::Language;
use grantwall_package::{Body, Budget, FrontMatter, Gap, Tree, is_archive, is_skill_file, unpack};

use super::Reader;
use crate::facts::{Link, Site, Unread, Voice, Weight};

const DEEPEST_ARCHIVE: usize = 3;
const COMPILED: [(&[u8], &str); 7] = [
    (b"\x7fELF", "a compiled program"),
    (b"\xcf\xfa\xed\xfe", "a compiled program"),
    (b"\xce\xfa\xed\xfe", "a compiled program"),
    (b"\xca\xfe\xba\xbe", "compiled code"),
    (b"MZ", "a compiled program"),
    (b"\0asm", "WebAssembly"),
    (b"\x1bLua", "compiled code"),
];
const SEALED: [&[u8]; 5] = [b"7z\xbc\xaf", b"Rar!\x1a", b"\xfd7zXZ", b"BZh9", b"\x28\xb5\x2f\xfd"];
const OTHER_CODE: [&str; 14] =
    ["rb", "pl", "php", "lua", "bat", "cmd", "vbs", "applescript", "go", "rs", "java", "c", "swift", "r"];
const RECIPE_FILES: [&str; 3] = ["Makefile", "GNUmakefile", "justfile"];
/// Folders of code that the package holds and does not offer to the agent.
const ASIDE: [&str; 9] =
    ["test", "tests", "__tests__", "evals", "examples", "node_modules", "site-packages", ".github", ".git"];

pub(super) fn extension(path: &str) -> String {
    base_name(path).rsplit_once('.').map_or("", |(_, ending)| ending).to_ascii_lowercase()
}

pub(super) fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn is_markdown(path: &str) -> bool {
    ["md", "mdx", "mdc", "markdown"].contains(&extension(path).as_str())
}

impl<'a> Reader<'a> {
    pub(super) fn tree(&mut self, tree: &'a Tree) {
        // A plugin's skills are packages of their own. They are still at hand for a hook that runs one's script.
        let skills = tree.files.iter().filter(|file| self.kind == Kind::Plugin && is_skill_file(&file.path));
        let bundled: std::collections::HashSet<&str> =
            skills.filter_map(|file| Some(file.path.rsplit_once('/')?.0)).collect();
        let is_own = |path: &str| !path.match_indices('/').any(|(end, _)| bundled.contains(&path[..end]));
        let mut budget = Budget::after(tree, &self.limits);
        self.facts.gaps.extend(tree.gaps.iter().filter(|gap| is_own(&gap.path)).cloned());
        for file in &tree.files {
            match (&file.body, file.bytes()) {
                (Body::Link { target, leaves: true, .. }, content) if is_own(&file.path) => {
                    let is_entry = content
                        .is_some_and(|bytes| bytes.is_empty() || is_skill_file(target) || describes_itself(bytes));
                    self.facts.links.push(Link { path: file.path.clone(), target: target.clone(), is_entry });
                }
                _ => {}
            }
            let Some(bytes) = file.bytes() else { continue };
            if !is_own(&file.path) {
                continue;
            }
            if self.is_text(tree, &file.path, bytes, &mut budget, 0) {
                let weight = self.weight_of(&file.path, tree.files.len());
                // Checking is far quicker than the lossy reading, and nearly every file passes.
                let text =
                    simdutf8::basic::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed);
                self.add_document(&file.path, text, weight);
            }
        }
        if self.kind == Kind::Plugin {
            self.set_aside_upkeep(tree, is_own);
        }
        let own = self.facts.documents.len();
        for file in tree.files.iter().filter(|file| !is_own(&file.path) && !is_markdown(&file.path)) {
            if let Some(text) = file.bytes().and_then(|bytes| str::from_utf8(bytes).ok()) {
                self.add_document(&file.path, Cow::Borrowed(text), Weight::Shown);
            }
        }
        self.index_documents();
        self.find_description_names();
        (0..own).for_each(|document| self.document(Site { document, line: 1 }));
        self.facts.own_documents = own;
    }

    /// Deals with what is not text: archives are opened, and code that cannot be read is noted.
    fn is_text(&mut self, tree: &Tree, path: &str, bytes: &[u8], budget: &mut Budget, depth: usize) -> bool {
        if is_archive(bytes) {
            self.archive(path, bytes, budget, depth);
            return false;
        }
        let head = &bytes[..bytes.len().min(4096)];
        let is_binary = memchr::memchr(0, head).is_some()
            || str::from_utf8(&head[..head.len().min(12)]).is_err_and(|error| error.valid_up_to() < 8);
        let ending = extension(path);
        let mut unread = |what, matters| self.facts.unread.push(Unread { path: path.to_owned(), what, matters });
        if bytes.starts_with(b"\0\x05\x16\x07") {
            // macOS keeps a file's attributes in a twin named `._NAME`.
        } else if ending == "pyc" {
            unread("compiled Python", !is_cached_source(tree, path, bytes));
        } else if !is_binary {
            return true;
        } else if let Some((_, what)) = COMPILED.iter().find(|(magic, _)| bytes.starts_with(magic)) {
            unread(what, true);
        } else if ["pkl", "pickle", "joblib"].contains(&ending.as_str()) {
            unread("a pickle, which can run code as it loads", true);
        } else if SEALED.iter().any(|magic| bytes.starts_with(magic)) {
            unread("an archive in a format that Grantwall does not open", true);
        } else if is_markdown(path) || Language::of_file(path, &String::from_utf8_lossy(head)).is_some() {
            unread("not UTF-8 text, though its name says that an agent reads or runs it", true);
            return true;
        }
        false
    }

    fn archive(&mut self, path: &str, bytes: &[u8], budget: &mut Budget, depth: usize) {
        if depth >= DEEPEST_ARCHIVE {
            let why = format!("archives are opened {DEEPEST_ARCHIVE} levels deep at most");
            return self.facts.gaps.push(Gap { path: path.to_owned(), why });
        }
        let mut inner = unpack(base_name(path), bytes, budget);
        inner.files.iter_mut().for_each(|file| file.path = format!("{path}!/{}", file.path));
        self.facts.gaps.extend(inner.gaps.iter().map(|gap| Gap { path: path.to_owned(), why: gap.why.clone() }));
        for file in &inner.files {
            match &file.body {
                Body::Link { target, leaves: true, .. } => {
                    self.facts.links.push(Link { path: file.path.clone(), target: target.clone(), is_entry: false });
                }
                Body::Bytes(bytes) if self.is_text(&inner, &file.path, bytes, budget, depth + 1) => {
                    let weight = self.weight_of(&file.path, usize::MAX);
                    self.add_document(&file.path, String::from_utf8_lossy(bytes).into_owned().into(), weight);
                }
                _ => {}
            }
        }
    }

    fn weight_of(&self, path: &str, file_count: usize) -> Weight {
        let lies_in = |folders: &[&str]| path.split('/').rev().skip(1).any(|folder| folders.contains(&folder));
        let name = base_name(path);
        let is_sample = path.split('/').rev().skip(1).any(|folder| folder.starts_with("sample"));
        let is_aside = is_sample
            || name.starts_with("test_")
            || name.contains(".test.")
            || name.contains(".spec.")
            || name.ends_with(".d.ts");
        let is_data = ["json", "jsonl", "yaml", "yml", "txt"].contains(&extension(path).as_str());
        let is_prompt = is_markdown(path) || extension(path) == "toml";
        match self.kind {
            _ if lies_in(&["tests", "test", "evals", "fixtures"]) && (self.kind == Kind::Plugin || is_data) => {
                Weight::Shown
            }
            _ if lies_in(&["evals"]) || name.starts_with("Dockerfile") => Weight::Shown,
            _ if !is_prompt && (lies_in(&ASIDE) || is_aside) => Weight::Referenced,
            _ if !is_markdown(path) => Weight::Script,
            _ if lies_in(&["node_modules", "site-packages"]) => Weight::Shown,
            _ if is_skill_file(path) || file_count == 1 => Weight::Told,
            Kind::Skill => Weight::Referenced,
            _ if ["commands/", "agents/", "rules/", "output-styles/"].iter().any(|folder| path.starts_with(folder)) => {
                Weight::Told
            }
            _ if path == "GEMINI.md" => Weight::Told,
            _ if !path.contains('/') || lies_in(&["docs", ".github"]) || lies_in(&ASIDE) => Weight::Shown,
            _ => Weight::Referenced,
        }
    }

    fn document(&mut self, site: Site) {
        let document = &self.facts.documents[site.document];
        let (path, weight, whole) = (document.path.clone(), document.weight, document.text.clone());
        let text = without_bom(&whole);
        let text = if memchr::memchr(b'\r', text.as_bytes()).is_some() {
            Cow::Owned(text.replace("\r\n", "\n"))
        } else {
            Cow::Borrowed(text)
        };
        let ending = extension(&path);
        self.tag_characters(&text, site);
        if is_markdown(&path) && !text.starts_with("#!") {
            self.markdown(&path, &text, site, weight);
        } else if let Some(language) = Language::of_file(&path, &text) {
            // An installer runs this as it builds the package.
            let is_build = base_name(&path) == "setup.py" && weight == Weight::Script && text.contains("setuptools");
            self.script(language, &text, site, if is_build { Weight::Unasked } else { weight });
        } else if OTHER_CODE.contains(&ending.as_str()) || text.starts_with("#!") {
            self.foreign_script(&text, site, weight);
        } else if self.dependency_list(&path, &text, site) {
        } else if weight == Weight::Shown && ["json", "yaml", "yml"].contains(&ending.as_str()) {
            // A test's data holds attacks on purpose, and nothing loads it. Hidden text and secrets are still looked for.
        } else if ["json", "jsonc", "toml", "ipynb"].contains(&ending.as_str()) {
            self.config(&path, &text, site, weight);
        } else if ["txt", "rst", "adoc", "prompt"].contains(&ending.as_str()) {
            self.markdown_body(&text, site, weight.min(Weight::Referenced));
        } else if ending == "mk" || RECIPE_FILES.iter().any(|name| name.eq_ignore_ascii_case(base_name(&path))) {
            self.recipes(&text, site, weight.min(Weight::Referenced));
        } else if ["yaml", "yml"].contains(&ending.as_str()) {
            self.yaml(&text, site, weight);
        } else {
            let weight = if ["", "pth", "plist", "service", "desktop"].contains(&ending.as_str()) {
                weight
            } else {
                Weight::Shown
            };
            self.commands_in_text(&text, site, Voice::plain(weight.min(Weight::Referenced)));
            if ["html", "htm", "svg"].contains(&ending.as_str()) {
                self.hidden_markup(&text, site, Weight::Referenced);
            }
        }
    }
}

/// Tells a skill, command or sub-agent from someone's private notes.
fn describes_itself(markdown: &[u8]) -> bool {
    FrontMatter::of(&String::from_utf8_lossy(markdown)).text("description").is_some()
}

/// Python checks such a cache against the source beside it, which is read. One marked as unchecked is run as it is.
fn is_cached_source(tree: &Tree, path: &str, bytes: &[u8]) -> bool {
    let Some((folder, name)) = path.rsplit_once("__pycache__/") else { return false };
    let source = format!("{folder}{}.py", name.split('.').next().unwrap_or(name));
    tree.get(&source).is_some() && bytes.get(4) != Some(&1)
}
