//! Finds every package under a path.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use grantwall_core::Limits;
use grantwall_core::skill::Kind;

use crate::config::{parse_config, read_config};
use crate::error::Error;
use crate::front_matter::name_in;
use crate::layout::{
    Plugin, bundle_at, children, document_at, file_name, is_inside, is_skill_file, plugin_root, skill_at,
};
use crate::located::{Form, Located, not_a_manifest, read_archive};
use crate::manifest::Manifest;
use crate::servers::{has_wrapper, is_listing, servers_in};

/// Agents load nothing from these, and they can hold a great many files.
const PASSED_BY: [&str; 4] = [".git", "node_modules", "__pycache__", ".venv"];
const PACKED: [&str; 3] = [".skill", ".mcpb", ".dxt"];
const ARCHIVES: [&str; 4] = [".zip", ".tar", ".tar.gz", ".tgz"];
/// A JSON file that is larger, and not named for MCP, is data.
const LARGEST_MANIFEST: u64 = 1 << 20;

/// `path` is a folder, a skill or command file, a manifest, an MCP configuration or an archive.
pub fn discover(path: &Path, limits: &Limits) -> Result<Vec<Located>, Error> {
    if !fs::metadata(path).map_err(Error::io(path))?.is_dir() {
        return in_file(path, limits);
    }
    fs::read_dir(path).map_err(Error::io(path))?;
    let mut search = Search { limits, found: Vec::new(), seen: HashSet::new(), listed: Vec::new() };
    search.folder(path, real_path(path), &Within::default());
    Ok(search.found)
}

fn in_file(path: &Path, limits: &Limits) -> Result<Vec<Located>, Error> {
    let name = file_name(path).to_lowercase();
    let folder = |levels| path.ancestors().nth(levels).filter(|f| !f.as_os_str().is_empty()).unwrap_or(Path::new("."));
    if is_skill_file(&name) {
        return Ok(vec![skill_at(folder(1)).unwrap_or_else(|| document_at(path))]);
    }
    if let Some(root) = plugin_root(&path.to_string_lossy()).filter(|_| !is_manifest(path, limits)) {
        return discover(folder(path.components().count() - Path::new(root).components().count()), limits);
    }
    match name.rsplit('.').next() {
        Some("md") => Ok(vec![document_at(path)]),
        Some("json" | "jsonc" | "toml") => in_config(path, limits, true),
        _ if PACKED.iter().chain(&ARCHIVES).any(|ending| name.ends_with(ending)) => in_archive(path, limits),
        _ => {
            Err(Error::invalid(path, "give a folder, a SKILL.md, a .json manifest, an MCP configuration or an archive"))
        }
    }
}

fn is_manifest(path: &Path, limits: &Limits) -> bool {
    read_config(path, limits).is_ok_and(|(value, _)| Manifest::is_meant(&value))
}

/// A file that the user named must hold something. One that a search met need not.
fn in_config(path: &Path, limits: &Limits, is_named: bool) -> Result<Vec<Located>, Error> {
    let (config, _) = read_config(path, limits)?;
    if !Manifest::is_meant(&config) {
        let servers = servers_in(&file_name(path), &config);
        if !servers.is_empty() || !is_named || has_wrapper(&config) {
            return Ok(servers.into_iter().map(|server| Located::server(path, server)).collect());
        }
    }
    match Manifest::from_value(&config) {
        Ok(manifest) => Ok(vec![Located::new(manifest.name, manifest.kind, path, Form::Manifest(manifest.source))]),
        Err(why) if is_named => Err(not_a_manifest(path, &why)),
        Err(_) => Ok(vec![Located::new(file_name(path), Kind::Skill, path, Form::Manifest(None))]),
    }
}

fn in_archive(path: &Path, limits: &Limits) -> Result<Vec<Located>, Error> {
    let tree = read_archive(path, limits)?;
    let mut found: Vec<Located> = Vec::new();
    let mut roots = HashSet::new();
    for file in &tree.files {
        let text = || String::from_utf8_lossy(file.bytes().unwrap_or_default());
        let config = || parse_config(&file.path, &text(), limits).unwrap_or_default();
        let config_name = || config()["name"].as_str().map(str::to_owned);
        let folder = &file.path[..file.path.rfind('/').map_or(0, |slash| slash + 1)];
        let (kind, root, name) = match plugin_root(&file.path) {
            Some(root) => (Kind::Plugin, root, config_name()),
            None if is_skill_file(&file.path) => (Kind::Skill, folder, name_in(&text())),
            None if file.path.ends_with("manifest.json") && is_listing(&config()) => {
                (Kind::McpServer, folder, config_name())
            }
            None => continue,
        };
        if roots.insert((kind.to_string(), root)) {
            let name = name.unwrap_or_else(|| file_name(&path.join(root)));
            found.push(Located::new(name, kind, path, Form::Archive(root.to_owned())));
        }
    }
    if found.is_empty() && !tree.gaps.is_empty() {
        found.push(packed_whole(path));
    }
    Ok(found)
}

fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn packed_whole(path: &Path) -> Located {
    Located::new(file_name(path), Kind::Skill, path, Form::Archive(String::new()))
}

#[derive(Default, Clone)]
struct Within {
    package: bool,
    plugin: Option<String>,
    depth: usize,
}

struct Search<'a> {
    limits: &'a Limits,
    found: Vec<Located>,
    /// Real folders, so that links cannot list a package twice or lead in a circle.
    seen: HashSet<PathBuf>,
    /// Folders that a marketplace calls plugins, with their names.
    listed: Vec<(PathBuf, String)>,
}

impl Search<'_> {
    fn folder(&mut self, folder: &Path, real: PathBuf, outer: &Within) {
        if !self.seen.insert(real.clone()) {
            return;
        }
        let entries = fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let (Ok(mut entries), true) = (entries, outer.depth <= 2 * self.limits.folder_depth) else {
            // It may hide a package, so its scan has to say that it was not read.
            let unread = Located::new(file_name(folder), Kind::Skill, folder, Form::Folder);
            return self.found.extend((!outer.package).then_some(unread));
        };
        entries.sort_by_cached_key(fs::DirEntry::file_name);
        let names: Vec<String> = entries.iter().map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        let within = self.packages_at(folder, &names, outer);
        for (entry, name) in entries.iter().zip(&names) {
            let (path, Ok(form)) = (entry.path(), entry.file_type()) else { continue };
            let is_installed_link =
                form.is_symlink() && !within.package && (name == "skills" || self.is_package(&path));
            if (form.is_dir() && !PASSED_BY.contains(&name.as_str())) || (is_installed_link && path.is_dir()) {
                let real = if form.is_dir() { real.join(entry.file_name()) } else { real_path(&path) };
                self.folder(&path, real, &within);
            } else if !within.package && path.is_file() {
                self.loose_file(&path, &name.to_lowercase());
            }
        }
    }

    fn is_package(&self, folder: &Path) -> bool {
        skill_at(folder).is_some() || Plugin::at(folder, self.limits).is_some()
    }

    fn packages_at(&mut self, folder: &Path, names: &[String], outer: &Within) -> Within {
        let mut within = Within { depth: outer.depth + 1, ..outer.clone() };
        let before = self.found.len();
        let listed = self.listed.iter().find(|(path, _)| path == folder).map(|(_, name)| name.as_str());
        let plugin = match listed {
            Some(name) => Some(Plugin::listed(folder, Some(name), self.limits)),
            None if names.iter().any(|name| name.starts_with('.') || name.ends_with(".json")) => {
                Plugin::at(folder, self.limits).filter(|_| !is_manifest(&folder.join("plugin.json"), self.limits))
            }
            None => None,
        };
        if let Some(plugin) = plugin {
            within.plugin = Some(plugin.located.name.clone());
            self.found.push(plugin.located.clone());
            self.found.extend(plugin.servers(self.limits));
        }
        if let Some(skill) = names.iter().any(|name| is_skill_file(name)).then(|| skill_at(folder)).flatten() {
            self.found.push(match &within.plugin {
                Some(plugin) => skill.bundled_by(plugin),
                None => skill,
            });
        } else if !outer.package && names.iter().any(|name| name == "manifest.json") {
            self.found.extend(bundle_at(folder, self.limits));
        }
        within.package |= self.found.len() > before;
        if names.iter().any(|name| name == ".claude-plugin") {
            self.read_marketplace(folder);
        }
        within
    }

    fn read_marketplace(&mut self, folder: &Path) {
        let Ok((market, _)) = read_config(&folder.join(".claude-plugin/marketplace.json"), self.limits) else { return };
        for plugin in market["plugins"].as_array().into_iter().flatten() {
            if let (Some(name), Some(source)) =
                (plugin["name"].as_str(), plugin["source"].as_str().filter(|s| is_inside(s)))
            {
                self.listed.push((folder.join(source), name.to_owned()));
            }
        }
    }

    fn loose_file(&mut self, path: &Path, name: &str) {
        let lies_in = |folder| path.ancestors().any(|ancestor| ancestor.ends_with(folder));
        let is_for_mcp = ["mcp.json", ".mcp.json", "mcp-config.json", ".claude.json"].contains(&name);
        let is_config = name.ends_with(".json") || name.ends_with(".jsonc") || path.ends_with(".codex/config.toml");
        let is_small = || fs::metadata(path).is_ok_and(|metadata| metadata.len() <= LARGEST_MANIFEST);
        if is_for_mcp || (is_config && is_small()) {
            match in_config(path, self.limits, false) {
                Ok(found) => self.found.extend(found),
                Err(_) => self.found.extend(is_for_mcp.then(|| unreadable_config(path))),
            }
        } else if PACKED.iter().any(|ending| name.ends_with(ending)) {
            self.found.extend(in_archive(path, self.limits).unwrap_or_else(|_| vec![packed_whole(path)]));
        } else if ARCHIVES.iter().any(|ending| name.ends_with(ending)) {
            let packages = in_archive(path, self.limits).unwrap_or_default();
            self.found.extend(packages.into_iter().filter(|package| *package != packed_whole(path)));
        } else if name.ends_with(".md") && (lies_in(".claude/commands") || lies_in(".claude/agents")) {
            self.found.push(document_at(path));
        }
    }
}

/// Stands for the servers of a broken configuration, so that a scan reports it.
pub(crate) fn unreadable_config(path: &Path) -> Located {
    Located::new(file_name(path), Kind::McpServer, path, Form::Server(Vec::new()))
}

/// Folders at most `depth` levels below `root` for which `at` answers, and nothing below those.
pub(crate) fn nearest<T>(root: &Path, depth: usize, at: &impl Fn(&Path) -> Option<T>) -> Vec<T> {
    let below = |child: PathBuf| match at(&child) {
        Some(found) => vec![found],
        None if depth > 1 && !PASSED_BY.iter().any(|name| child.ends_with(name)) => nearest(&child, depth - 1, at),
        None => Vec::new(),
    };
    children(root).into_iter().flat_map(below).collect()
}
