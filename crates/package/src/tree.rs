//! A package's files in memory, and the digest that pins them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use grantwall_core::paths::normalize;
use grantwall_core::{Digest, Limits};

use crate::config::{read_file, read_known};
use crate::error::{Error, past_limit};
use crate::layout::is_skill_file;
use crate::walk::{self, Entry, is_cache_file, stamp_of};

#[derive(Debug, Default)]
pub struct Tree {
    /// Sorted by path.
    pub files: Vec<File>,
    pub gaps: Vec<Gap>,
}

#[derive(Debug)]
pub struct File {
    /// Relative to the package, with `/` between components.
    pub path: String,
    pub body: Body,
}

#[derive(Debug)]
pub enum Body {
    Bytes(Vec<u8>),
    /// `content` is what an agent would load through it, where the link is a skill's entry file.
    Link {
        target: String,
        leaves: bool,
        content: Option<Vec<u8>>,
    },
    /// Known by its metadata alone. A gap says why.
    Unread(Digest),
}

/// Something that was skipped.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Gap {
    pub path: String,
    pub why: String,
}

impl Gap {
    pub(crate) fn new(path: &str, why: impl ToString) -> Self {
        Self { path: path.to_owned(), why: why.to_string() }
    }
}

/// What is left of the limits. A package and the archives inside it draw on one budget.
#[derive(Debug)]
pub struct Budget {
    pub(crate) limits: Limits,
    files: u64,
    bytes: u64,
}

impl Budget {
    pub fn new(limits: &Limits) -> Self {
        Self { limits: *limits, files: 0, bytes: 0 }
    }

    pub fn after(tree: &Tree, limits: &Limits) -> Self {
        let bytes = tree.files.iter().filter_map(File::bytes).map(|bytes| bytes.len() as u64).sum();
        Self { limits: *limits, files: tree.files.len() as u64, bytes }
    }

    /// After one bomb, the next archive is refused without unpacking it.
    pub(crate) fn exhaust(&mut self) {
        self.bytes = self.limits.package_bytes;
    }

    /// The most that the next file can hold.
    pub fn room(&self) -> u64 {
        self.limits.file_bytes.min(self.limits.package_bytes.saturating_sub(self.bytes))
    }

    /// Long names are read inside the tar library, so a stream as a whole needs a bound too.
    pub fn most_tar_bytes(&self) -> u64 {
        /// What tar may spend on one entry's header, long name and padding.
        const OVERHEAD: u64 = 8 << 10;
        self.limits.package_bytes.saturating_add(self.limits.package_files.saturating_mul(OVERHEAD))
    }

    pub fn spend(&mut self, size: u64) -> Result<(), String> {
        let Limits { package_files, file_bytes, package_bytes, .. } = self.limits;
        if size > file_bytes {
            return Err(past_limit("file_bytes", file_bytes));
        }
        if self.files >= package_files {
            return Err(past_limit("package_files", package_files));
        }
        if self.bytes.saturating_add(size) > package_bytes {
            return Err(past_limit("package_bytes", package_bytes));
        }
        self.files += 1;
        self.bytes += size;
        Ok(())
    }
}

impl File {
    pub fn bytes(&self) -> Option<&[u8]> {
        match &self.body {
            Body::Bytes(bytes) | Body::Link { content: Some(bytes), .. } => Some(bytes),
            _ => None,
        }
    }

    fn digest(&self) -> Digest {
        match &self.body {
            Body::Bytes(bytes) => Digest::of(bytes),
            Body::Link { target, content, .. } => {
                Digest::of_parts([target.as_bytes(), content.as_deref().unwrap_or_default()])
            }
            Body::Unread(stamp) => *stamp,
        }
    }
}

impl Tree {
    pub fn read(root: &Path, limits: &Limits) -> Result<Self, Error> {
        let listing = walk::list(root, limits)?;
        let mut tree = Self { files: Vec::new(), gaps: listing.gaps };
        let mut budget = Budget::new(limits);
        for entry in listing.entries {
            let body = read_entry(root, &entry, &mut budget).unwrap_or_else(|why| {
                tree.gaps.push(Gap::new(&entry.name, why));
                Body::Unread(stamp_of(&entry.metadata))
            });
            tree.files.push(File { path: entry.name, body });
        }
        Ok(tree.sorted())
    }

    pub(crate) fn sorted(mut self) -> Self {
        self.files.sort_by(|a, b| a.path.cmp(&b.path));
        self
    }

    pub fn get(&self, path: &str) -> Option<&File> {
        self.files.binary_search_by(|file| file.path.as_str().cmp(path)).ok().map(|index| &self.files[index])
    }

    /// The digest of the whole, and of each file. Caches are left out.
    pub fn digests(&self) -> (Digest, BTreeMap<String, Digest>) {
        self.digests_of(|_| true)
    }

    pub fn digests_of(&self, is_covered: impl Fn(&str) -> bool) -> (Digest, BTreeMap<String, Digest>) {
        let pinned = self.files.iter().filter(|file| !is_cache_file(&file.path) && is_covered(&file.path));
        let pinned: Vec<(&File, Digest)> = pinned.map(|file| (file, file.digest())).collect();
        let parts = pinned.iter().flat_map(|(file, digest)| {
            let form: &[u8] = if matches!(file.body, Body::Bytes(_)) { b"file" } else { b"other" };
            [file.path.as_bytes(), form, digest.as_ref()]
        });
        (Digest::of_parts(parts), pinned.iter().map(|(file, digest)| (file.path.clone(), *digest)).collect())
    }
}

fn read_entry(root: &Path, entry: &Entry, budget: &mut Budget) -> Result<Body, String> {
    let cause = |error| match error {
        Error::Io { source, .. } => source.to_string(),
        Error::Invalid { why, .. } => why,
    };
    budget.spend(entry.metadata.len())?;
    if !entry.metadata.is_symlink() {
        return read_known(&entry.path, &entry.metadata, &budget.limits).map(Body::Bytes).map_err(cause);
    }
    let target = fs::read_link(&entry.path).map_err(|error| error.to_string())?.to_string_lossy().into_owned();
    let leaves = match (entry.path.canonicalize(), root.canonicalize()) {
        (Ok(real), Ok(root)) => !real.starts_with(root),
        _ => leads_out(&entry.name, &target),
    };
    let content = linked_entry_file(entry).map(|real| read_file(&real, &budget.limits)).transpose().map_err(cause)?;
    // A link to Markdown that has been moved gives an agent nothing to load.
    let is_stale = is_skill_file(&entry.name) && target.ends_with(".md") && entry.path.try_exists().is_ok_and(|is| !is);
    Ok(Body::Link { target, leaves, content: content.or(is_stale.then(Vec::new)) })
}

/// Dotfile managers link a skill's entry file. Only Markdown is read that way, so a link cannot put a key in a report.
pub(crate) fn linked_entry_file(entry: &Entry) -> Option<PathBuf> {
    let real =
        (entry.metadata.is_symlink() && is_skill_file(&entry.name)).then(|| entry.path.canonicalize().ok())??;
    real.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md")).then_some(real)
}

/// By the text alone, for a link that is dangling or packed.
pub(crate) fn leads_out(name: &str, target: &str) -> bool {
    let end = normalize(&Path::new(name).with_file_name("").join(target));
    end.has_root() || end.starts_with("..") || target.starts_with('~')
}
