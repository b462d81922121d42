//! The host's Unix sockets that a run's mounts would show. Landlock closes them from its ninth version on. Before
//! that, each that can be found gets a mount over it.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use grantwall_core::plan::{Exposure, Isolation, Plan, Writes};

use super::system;

pub(super) const CLOSED_BY_LANDLOCK: i64 = 9;
/// Of this network namespace, by the names that they were bound to. A walk of the folders would grow with the project.
const TABLE: &str = "/proc/self/net/unix";
const FIELDS_BEFORE_NAME: usize = 7;

pub(super) fn hide(plan: &mut Plan) -> io::Result<()> {
    if plan.isolation == Isolation::Process || system::landlock_version() >= CLOSED_BY_LANDLOCK {
        return Ok(());
    }
    let table = fs::read(TABLE).map_err(|error| io::Error::other(format!("cannot read {TABLE}: {error}")))?;
    let is_shown = |path: &Path| match plan.exposure(path) {
        None | Some(Exposure::Hidden) => false,
        // A socket that is seen through an overlay leads nowhere.
        Some(Exposure::Write) => plan.writes == Writes::Direct,
        Some(Exposure::Read | Exposure::Cache) => true,
    };
    let starts: Vec<&Path> = plan.places.keys().chain([&plan.cwd]).map(PathBuf::as_path).collect();
    let sockets = find(&table, &starts, is_shown);
    plan.places.extend(sockets.into_iter().map(|socket| (socket, Exposure::Hidden)));
    Ok(())
}

/// The table does not say where a relative name starts, so each of `starts` is tried.
fn find(table: &[u8], starts: &[&Path], is_shown: impl Fn(&Path) -> bool) -> BTreeSet<PathBuf> {
    let (mut found, mut vacated) = (Vec::new(), BTreeSet::new());
    for name in table.split(|byte| *byte == b'\n').skip(1).filter_map(name_in).collect::<BTreeSet<_>>() {
        if name.is_relative() {
            found.extend(starts.iter().map(|start| start.join(name)));
        } else if is_socket(name) {
            found.push(name.to_owned());
        } else {
            // Some servers, as ssh does, bind a passing name and then move it.
            vacated.extend(name.parent());
        }
    }
    let folders = vacated.into_iter().flat_map(Path::canonicalize).filter(|folder| is_shown(folder));
    found.extend(folders.flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path()));
    found.into_iter().filter(|path| is_socket(path)).flat_map(fs::canonicalize).filter(|path| is_shown(path)).collect()
}

/// An abstract name starts with `@`, and is no file.
fn name_in(mut row: &[u8]) -> Option<&Path> {
    for _ in 0..FIELDS_BEFORE_NAME {
        row = row.trim_ascii_start().splitn(2, |byte| *byte == b' ').nth(1)?;
    }
    (!row.starts_with(b"@")).then(|| Path::new(OsStr::from_bytes(row)))
}

fn is_socket(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.file_type().is_socket())
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::{UnixDatagram, UnixListener};

    use super::*;

    #[test]
    fn live_sockets_are_found_under_their_real_names_and_stale_ones_are_left() {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        let shown = top.join("shown");
        fs::create_dir_all(shown.join("ssh")).unwrap();
        std::os::unix::fs::symlink(&shown, top.join("link")).unwrap();
        let bind = |name: &str| UnixListener::bind(top.join(name)).unwrap();
        let _live = ["shown/two  words ", "link/linked", "shown/ssh/passing", "elsewhere"].map(bind);
        let _log = UnixDatagram::bind(shown.join("log")).unwrap();
        fs::rename(shown.join("ssh/passing"), shown.join("ssh/moved")).unwrap();
        for name in ["stale", "relative"] {
            nix::sys::stat::mknod(&shown.join(name), nix::sys::stat::SFlag::S_IFSOCK, nix::sys::stat::Mode::S_IRWXU, 0)
                .unwrap();
        }
        let row = b"0000000000000000: 00000002 00000000 00010000 0001 01    42 ./relative\n";
        let table = [&fs::read(TABLE).unwrap(), &row[..]].concat();

        let found = find(&table, &[&top, &shown], |path| path.starts_with(&shown));
        assert_eq!(
            found,
            ["two  words ", "linked", "ssh/moved", "log", "relative"].map(|name| shown.join(name)).into()
        );
    }
}
