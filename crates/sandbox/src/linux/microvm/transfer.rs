//! A guest's writes on their way back: a line of JSON for each entry, then a file's bytes, and `null` at the end.
//!
//! The host reads them as it would a stranger's archive, into views whose own writes are staged and bounded.

use std::fs::{self, File};
use std::io::{self, BufRead, BufWriter, Read, Write};
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use nix::sys::stat::futimens;
use nix::sys::time::TimeSpec;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::changes::{COPIED, Node, any_path};
use crate::platform::system::{has_attribute, set_attribute};

const MOST_LINE_BYTES: u64 = 64 << 10;

/// They come depth first, each after its folder.
#[derive(Serialize, Deserialize)]
struct Entry {
    stage: usize,
    #[serde(with = "any_path")]
    path: PathBuf,
    /// `None` removes what is there.
    node: Option<Node>,
    #[serde(default)]
    is_copy: bool,
}

pub(super) fn pack(uppers: &[PathBuf], to: impl Write) -> io::Result<()> {
    let mut to = BufWriter::new(to);
    for (stage, upper) in uppers.iter().enumerate() {
        for found in WalkDir::new(upper).min_depth(1) {
            let found = found?;
            let (node, path) = (Node::at(found.path())?, found.path().strip_prefix(upper).map_err(io::Error::other)?);
            let is_whiteout = fs::symlink_metadata(found.path())?.file_type().is_char_device();
            let removes = is_whiteout || has_attribute(found.path(), c"trusted.overlay.opaque");
            let is_copy = has_attribute(found.path(), c"trusted.overlay.origin");
            for node in removes.then_some(None).into_iter().chain(node.map(Some)) {
                serde_json::to_writer(&mut to, &Entry { stage, path: path.to_owned(), node, is_copy })?;
                to.write_all(b"\n")?;
            }
            if found.file_type().is_file() {
                io::copy(&mut File::open(found.path())?, &mut to)?;
            }
        }
    }
    to.write_all(b"null\n").and_then(|()| to.flush())
}

pub(super) fn unpack(mut from: impl BufRead, views: &[PathBuf], most_file_bytes: u64) -> io::Result<()> {
    // The real folders that the last entry is in. Nothing is written anywhere else, so no link is ever followed.
    let mut open: Vec<PathBuf> = Vec::new();
    loop {
        let mut line = Vec::new();
        from.by_ref().take(MOST_LINE_BYTES).read_until(b'\n', &mut line)?;
        let Some(Entry { stage, path, node, is_copy }) = serde_json::from_slice(&line)? else { return Ok(()) };
        let refusal = |why: &str| io::Error::other(format!("`{}` {why}", path.display()));
        let is_plain = path.file_name().is_some() && path.components().all(|part| matches!(part, Component::Normal(_)));
        let view = views.get(stage).filter(|_| is_plain).ok_or_else(|| refusal("is outside the writable folders"))?;
        let target = view.join(path.components().collect::<PathBuf>());
        while open.pop_if(|folder| Some(folder.as_path()) != target.parent()).is_some() {}
        if open.is_empty() && target.parent() != Some(view) {
            return Err(refusal("does not follow its folder"));
        }
        let is_folder = node.as_ref().is_some_and(Node::is_folder);
        match fs::symlink_metadata(&target).map(|there| there.is_dir()) {
            Ok(true) if !is_folder => fs::remove_dir_all(&target)?,
            Ok(false) => fs::remove_file(&target)?,
            _ => {}
        }
        match node {
            None => {}
            Some(Node::Link { target: to }) => symlink(to, &target)?,
            Some(Node::Folder { mode }) => {
                fs::create_dir_all(&target).and_then(|()| set_mode(&target, mode))?;
                open.push(target);
            }
            Some(Node::File { size, .. }) if size > most_file_bytes => return Err(refusal("is past `file_bytes`")),
            Some(Node::File { mode, size, modified: (seconds, nanoseconds) }) => {
                let mut file = File::create_new(&target)?;
                if io::copy(&mut from.by_ref().take(size), &mut file)? < size {
                    return Err(refusal("is cut short"));
                }
                if is_copy {
                    set_attribute(&target, COPIED);
                }
                futimens(&file, &TimeSpec::UTIME_OMIT, &TimeSpec::new(seconds, nanoseconds))?;
                set_mode(&target, mode)?;
            }
        }
    }
}

fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(mode & 0o777))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn entry(path: &str, node: Value) -> String {
        format!("{}\n", json!({"stage": 0, "path": path, "node": node}))
    }

    fn file(path: &str, size: u64) -> String {
        entry(path, json!({"file": {"mode": 0o4755, "size": size, "modified": [5, 0]}})) + "x"
    }

    #[test]
    fn a_hostile_change_set_writes_nothing_outside_its_view() {
        let (folder, link) = (
            |path| entry(path, json!({"folder": {"mode": 0o755}})),
            |path| entry(path, json!({"link": {"target": ".."}})),
        );
        for (sent, why) in [
            (file("../planted", 1), "outside"),
            (file("a/../../planted", 1), "outside"),
            (file("/planted", 1), "outside"),
            (entry("", Value::Null), "outside"),
            (file("a", 1).replace("\"stage\":0", "\"stage\":1"), "outside"),
            (file("up/planted", 1), "its folder"),
            (link("a") + &file("a/planted", 1), "its folder"),
            (folder("a") + &link("a") + &file("a/planted", 1), "its folder"),
            (file("a", 101), "file_bytes"),
            (file("a", 50), "cut short"),
            (entry("a", json!({"device": {}})), "unknown variant"),
            (entry(&"a".repeat(100_000), Value::Null), "EOF"),
        ] {
            let root = tempfile::tempdir().unwrap();
            let view = root.path().join("view");
            fs::create_dir(&view).and_then(|()| symlink("..", view.join("up"))).unwrap();
            let error = unpack((sent + "null\n").as_bytes(), &[view], 100).unwrap_err().to_string();
            assert!(error.contains(why), "{error}");
            assert_eq!(fs::read_dir(&root).unwrap().count(), 1);
        }
    }

    #[test]
    fn a_set_counts_only_with_its_end_and_carries_no_special_bits() {
        let view = tempfile::tempdir().unwrap();
        let views = [view.path().to_owned()];
        assert!(unpack(file("a", 1).as_bytes(), &views, 9).is_err());
        unpack((file("a", 1) + "null\n").as_bytes(), &views, 9).unwrap();
        assert_eq!(fs::metadata(view.path().join("a")).unwrap().permissions().mode() & 0o7777, 0o755);
    }
}
