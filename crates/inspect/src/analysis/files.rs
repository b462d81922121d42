//! Values as paths, and what is remembered of the files that the text itself makes.

use std::borrow::Cow;

use grantwall_core::effect::{Anchor, Class, Data, EffectKind, FileOp, PathExpr};
use grantwall_core::paths::{Role, normalize, special};
use smallvec::SmallVec;

use super::Analysis;
use super::values::{Shape, is_fixed, is_hole, plain};

const LONGEST_PATH: usize = 4096;
const STREAMS: &[&str] = &["null", "zero", "stdin", "stdout", "stderr", "tty", "random", "urandom", "fd", "full"];
const DISKS: &[&str] = &["sd", "hd", "vd", "xvd", "nvme", "mmcblk", "disk", "rdisk", "mapper/", "md", "dm-", "mem"];

pub(crate) fn file_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or(path)
}

fn device(path: &PathExpr) -> Option<&str> {
    path.tail.strip_prefix("dev/").filter(|_| path.anchor == Anchor::Root && !path.tail.contains(".."))
}

fn is_stream(path: &PathExpr) -> bool {
    device(path).and_then(|name| name.split('/').next()).is_some_and(|name| STREAMS.contains(&name))
}

impl Analysis<'_> {
    /// The value as a path that no longer depends on the working folder.
    pub(crate) fn absolute(&mut self, value: &str) -> String {
        let value = self.holes.as_glob(value);
        match value.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => self.holes.folder(Anchor::Home) + rest,
            _ if value.starts_with('/') || value.starts_with(is_hole) => value,
            _ => [&self.scope.folder, "/", &value].concat(),
        }
    }

    /// Every path that the value may name.
    pub(crate) fn paths(&mut self, value: &str) -> Vec<PathExpr> {
        let mut paths = Vec::new();
        for value in self.holes.each_variant(value).filter(|value| !value.is_empty()) {
            let absolute = self.absolute(&value);
            if self.spend(absolute.len()) {
                paths.extend(self.holes.each_variant(&absolute).map(|text| self.parse_path(&text)));
            }
        }
        paths
    }

    pub(crate) fn path(&mut self, value: &str) -> Option<PathExpr> {
        self.paths(value).into_iter().next()
    }

    fn parse_path(&self, text: &str) -> PathExpr {
        let mut chars = text.chars();
        let anchor = match chars.next().and_then(|first| self.holes.get(first)) {
            None => Anchor::Root,
            Some(hole) => match &hole.shape {
                Shape::Folder(anchor) if chars.as_str().is_empty() || chars.as_str().starts_with('/') => anchor.clone(),
                _ => Anchor::Unknown(hole.spelling.to_string()),
            },
        };
        let tail = chars.as_str();
        let tail = if is_fixed(tail) { Cow::Borrowed(tail) } else { Cow::Owned(tail.replace(is_hole, "*")) };
        let parts: SmallVec<[&str; 8]> = tail.split(['/']).filter(|part| !part.is_empty() && *part != ".").collect();
        let mut tail = parts.join("/");
        if tail.len() > LONGEST_PATH {
            return PathExpr {
                anchor: Anchor::Unknown("a very long path".into()),
                tail: String::new(),
                is_pattern: false,
            };
        }
        // A glob reads `**` as any depth, which is only valid as a whole component.
        if parts.iter().any(|part| *part != "**" && part.contains("**")) {
            let squeeze = |part: &&str| match *part {
                "**" => "**".to_owned(),
                _ => part.char_indices().filter(|&(at, _)| !part[at..].starts_with("**")).map(|(_, c)| c).collect(),
            };
            tail = parts.iter().map(squeeze).collect::<Vec<_>>().join("/");
        }
        PathExpr { anchor, is_pattern: tail.contains(['*', '?', '[']), tail }
    }

    pub(crate) fn path_value(&mut self, path: &PathExpr) -> String {
        let head = self.holes.folder(path.anchor.clone());
        [head.trim_end_matches('/'), "/", &plain(&path.tail)].concat()
    }

    /// The path as it leads through links that the text made earlier.
    fn through_links(&self, mut path: PathExpr, follows_last: bool) -> PathExpr {
        for _ in 0..self.links.len().min(16) {
            let ends = path.tail.match_indices('/').map(|(at, _)| at).chain(follows_last.then_some(path.tail.len()));
            let linked = ends.take(64).find_map(|end| {
                let link =
                    PathExpr { anchor: path.anchor.clone(), tail: path.tail[..end].to_owned(), is_pattern: false };
                let tail = path.tail[end..].trim_start_matches('/').to_owned();
                Some(self.links.get(&link)?.join(&PathExpr {
                    anchor: Anchor::WorkingDir,
                    tail,
                    is_pattern: path.is_pattern,
                }))
            });
            match linked {
                Some(target) => path = target,
                None => break,
            }
        }
        path
    }

    /// The file that a program's path is a link to or a copy of, if the text made it one.
    pub(crate) fn original_of(&mut self, program: &str) -> Option<String> {
        let path = self.path(program).filter(|_| program.contains('/'))?;
        let linked = self.through_links(path.clone(), true);
        let original = self.written.get(&linked).and_then(|content| self.copied_file(content)).unwrap_or(linked);
        (original != path).then_some(original.tail)
    }

    /// Records an operation on a file, and returns the paths that it reaches.
    pub(crate) fn touch(&mut self, op: FileOp, value: &str, recursive: bool) -> Vec<PathExpr> {
        let mut reached = Vec::new();
        for path in self.paths(value) {
            let path = self.through_links(path, op != FileOp::Delete || value.ends_with('/'));
            if is_stream(&path) && op != FileOp::Delete {
                continue;
            }
            if op == FileOp::Write && device(&path).is_some_and(|name| DISKS.iter().any(|disk| name.starts_with(disk)))
            {
                self.cause(Class::Catastrophe, "disk.overwrite", &path.to_string(), "overwrite the disk {}");
            }
            self.emit(EffectKind::File { op, path: path.clone(), recursive });
            reached.push(path);
        }
        reached
    }

    /// Records a read, and returns the content as far as it is known.
    pub(crate) fn read(&mut self, value: &str, recursive: bool) -> String {
        if let Some(piped) = self.piped_content(value) {
            return piped;
        }
        let mut content = String::new();
        for path in self.touch(FileOp::Read, value, recursive) {
            let known = self.written.get(&path).cloned();
            if recursive {
                content += &self.gathered_in(&path);
            }
            // Adding a line to a file of secrets does not make it any less of one.
            if known.is_none() || !special(path.tail.as_ref()).is_empty() {
                content += &self.holes.unknown(&format!("$(cat {path})"), vec![Data::File { path, recursive }]);
            }
            content += &known.unwrap_or_default();
        }
        if self.spend(content.len()) { content } else { String::new() }
    }

    /// The secrets that the text has copied into a folder, which leave with it.
    fn gathered_in(&mut self, folder: &PathExpr) -> String {
        if !self.spend(self.written.len()) {
            return String::new();
        }
        let top = normalize(folder.tail.as_ref());
        let is_below = |path: &PathExpr| {
            path.anchor == folder.anchor && path != folder && normalize(path.tail.as_ref()).starts_with(&top)
        };
        let mut contents: Vec<(&String, &String)> =
            self.written.iter().filter(|(path, _)| is_below(path)).map(|(path, text)| (&path.tail, text)).collect();
        contents.sort();
        let is_secret = |data: &Data| match data {
            Data::File { path, .. } => {
                special(path.tail.as_ref()).iter().any(|found| found.role == Role::CredentialStore)
            }
            other => *other == Data::Environment,
        };
        let data: Vec<Data> = contents.iter().flat_map(|(_, text)| self.holes.data(text)).filter(is_secret).collect();
        if data.is_empty() { String::new() } else { self.holes.unknown("gathered files", data) }
    }

    pub(crate) fn write(&mut self, value: &str, content: &str, appends: bool) {
        for path in self.touch(FileOp::Write, value, false) {
            if self.holes.data(content).contains(&Data::Environment) {
                self.emit(EffectKind::Reveal(Data::Environment));
            }
            self.remember(path, content, appends);
        }
    }

    pub(crate) fn remember(&mut self, path: PathExpr, content: &str, appends: bool) {
        if self.place.elsewhere.is_some() || !self.spend(content.len()) {
            return;
        }
        // What was written before stays too, since this write may lie in a branch not taken.
        let known = self.written.entry(path).or_default();
        if !appends && !known.is_empty() && !known.ends_with('\n') {
            known.push('\n');
        }
        known.push_str(content);
    }

    /// What the text put at this path, or in a folder above it by unpacking a download there.
    pub(crate) fn written_content(&mut self, path: &PathExpr) -> Option<String> {
        if self.written.is_empty() {
            return None;
        }
        let mut path = self.through_links(path.clone(), true);
        if let Some(known) = self.written.get(&path) {
            return Some(known.clone());
        }
        while let Some(end) = path.tail.rfind('/') {
            path.tail.truncate(end);
            if let Some(known) = self.written.get(&path) {
                return Some(known.clone());
            }
        }
        None
    }

    /// A file that names things, as the text wrote it or else as the caller has it.
    pub(crate) fn config(&mut self, value: &str) -> Option<String> {
        if let Some(piped) = self.piped_content(value) {
            return Some(piped);
        }
        let path = self.path(value)?;
        let text = match self.written.get(&path) {
            Some(known) => known.clone(),
            None => plain(&self.context.surroundings.config(&path)?).into_owned(),
        };
        self.spend(text.len() / 16).then_some(text)
    }

    /// A name from which `content` can be read, as `<(…)` gives one.
    pub(crate) fn pipe_name(&mut self, content: String) -> String {
        self.temporaries += 1;
        let name = format!("/dev/fd/{}", 100 + self.temporaries);
        self.written.insert(PathExpr::literal(&name), content);
        name
    }

    pub(crate) fn piped_content(&self, value: &str) -> Option<String> {
        value.starts_with("/dev/fd/").then(|| self.written.get(&PathExpr::literal(value)).cloned())?
    }

    pub(crate) fn temporary(&mut self) -> String {
        self.temporaries += 1;
        format!("{}/tmp.{}", self.holes.folder(Anchor::Temp), self.temporaries)
    }

    pub(crate) fn link(&mut self, name: &str, target: &str) {
        for (name, target) in self.paths(name).into_iter().zip(self.paths(target)) {
            self.links.insert(name, target);
        }
    }

    pub(crate) fn make_folder(&mut self, value: &str) {
        for mut path in self.touch(FileOp::Create, value, false) {
            while self.folders.insert(path.clone()) {
                path.tail.truncate(path.tail.rfind('/').unwrap_or(0));
            }
        }
    }

    pub(crate) fn is_folder(&mut self, value: &str) -> bool {
        self.paths(value).into_iter().all(|path| {
            let path = self.through_links(path, true);
            (path.tail.split('/').all(|part| matches!(part, "" | "..")) && !matches!(path.anchor, Anchor::Unknown(_)))
                || (path.anchor == Anchor::Root && path.tail == "tmp")
                || self.folders.contains(&path)
                || self.context.surroundings.is_folder(&path)
        })
    }

    /// Changes the working folder. As in a shell, `..` undoes the last name, wherever a link led.
    pub(crate) fn enter(&mut self, value: &str) {
        let mut folders = Vec::new();
        for value in self.holes.variants(value) {
            let absolute = self.absolute(&value);
            for folder in self.holes.variants(&absolute) {
                let mut parts: Vec<&str> = Vec::new();
                for part in folder.split('/') {
                    match part {
                        "" | "." if !parts.is_empty() => {}
                        ".." if parts.len() > 1 && !matches!(parts.last(), Some(&(".." | "**"))) => drop(parts.pop()),
                        _ => parts.push(part),
                    }
                }
                folders.push(if parts == [""] { "/".to_owned() } else { parts.join("/") });
            }
        }
        self.scope.folder = self.holes.choice(folders);
    }
}
