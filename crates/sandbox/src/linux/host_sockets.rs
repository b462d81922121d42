//! The host's Unix sockets that a run's mounts would show. Landlock closes them from its ninth version on. Before
//! that, each that can be found gets a dead one mounted over it, which git and the like still take for a socket.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};

use grantwall_core::plan::{Exposure, Plan, Writes};
use nix::errno::Errno;
use nix::mount::{MsFlags, mount};
use nix::sys::stat::{Mode, SFlag, mknod};

use super::helper::Step;
use super::system;

pub(super) const CLOSED_BY_LANDLOCK: i64 = 9;
/// In the helper's working folder.
pub(super) const DEAD: &str = "dead-socket";
/// Of this network namespace, by the names that they were bound to. A walk of the folders would grow with the project.
const TABLE: &str = "/proc/self/net/unix";
const FIELDS_BEFORE_NAME: usize = 7;

/// Only before the helper leaves the host's network namespace.
pub(super) fn shown_by(plan: &Plan) -> Result<BTreeSet<PathBuf>, String> {
    if system::landlock_version() >= CLOSED_BY_LANDLOCK {
        return Ok(BTreeSet::new());
    }
    let is_shown = |path: &Path| match plan.exposure(path) {
        None | Some(Exposure::Hidden) => false,
        // A socket that is seen through an overlay leads nowhere.
        Some(Exposure::Write) => plan.writes == Writes::Direct,
        Some(Exposure::Read | Exposure::Cache) => true,
    };
    let starts: Vec<&Path> = plan.places.keys().chain([&plan.cwd]).map(PathBuf::as_path).collect();
    Ok(find(&table()?, &starts, is_shown))
}

/// It is read twice, since a reading can skip a row when another socket closes meanwhile.
fn table() -> Result<Vec<u8>, String> {
    let read = || fs::read(TABLE).step(format_args!("read {TABLE}"));
    Ok([read()?, read()?].concat())
}

pub(super) fn make_dead_one() -> Result<(), String> {
    mknod(DEAD, SFlag::S_IFSOCK, Mode::S_IRUSR | Mode::S_IWUSR, 0).step("cover the host's sockets")
}

/// No mount point is made, so a socket that has closed meanwhile leaves nothing in its folder.
pub(super) fn cover(sockets: impl IntoIterator<Item = PathBuf>) -> Result<(), String> {
    make_dead_one()?;
    sockets.into_iter().try_for_each(|path| {
        match mount(Some(DEAD), &path, None::<&str>, MsFlags::MS_BIND, None::<&str>) {
            // What the helper cannot reach, the run cannot.
            Err(Errno::ENOENT | Errno::EACCES) => Ok(()),
            mounted => mounted.step(format_args!("cover the socket {}", path.display())),
        }
    })
}

/// The table does not say where a relative name starts, so each of `starts` is tried.
fn find(table: &[u8], starts: &[&Path], is_shown: impl Fn(&Path) -> bool) -> BTreeSet<PathBuf> {
    let (mut found, mut vacated) = (Vec::new(), BTreeSet::new());
    for name in table.split(|byte| *byte == b'\n').filter_map(name_in).collect::<BTreeSet<_>>() {
        if name.is_relative() {
            found.extend(starts.iter().map(|start| start.join(name)).filter(|path| is_socket(path)));
        } else if is_socket(name) {
            found.push(name.to_owned());
        } else {
            // Some servers, as ssh does, bind a passing name and then move it.
            vacated.extend(name.parent());
        }
    }
    let folders = vacated.into_iter().flat_map(Path::canonicalize).filter(|folder| is_shown(folder));
    let entries = folders.flat_map(fs::read_dir).flatten().flatten();
    found
        .extend(entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_socket())).map(|entry| entry.path()));
    found.into_iter().flat_map(fs::canonicalize).filter(|path| is_shown(path) && !is_stale(path)).collect()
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

/// A run may want to replace such a one. No server learns of a datagram socket that connects and sends nothing.
fn is_stale(socket: &Path) -> bool {
    let connected = UnixDatagram::unbound().and_then(|probe| probe.connect(socket));
    connected.is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused)
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixListener;

    use super::*;

    #[test]
    fn live_sockets_are_found_under_their_real_names_and_stale_ones_are_left() {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        let shown = top.join("shown");
        fs::create_dir_all(shown.join("ssh")).unwrap();
        std::os::unix::fs::symlink(&shown, top.join("link")).unwrap();
        let bind = |name: &str| UnixListener::bind(top.join(name)).unwrap();
        let live = ["shown/two  words ", "link/linked", "shown/ssh/passing", "elsewhere", "away"].map(bind);
        let _log = UnixDatagram::bind(shown.join("log")).unwrap();
        fs::rename(shown.join("ssh/passing"), shown.join("ssh/moved")).unwrap();
        fs::rename(top.join("away"), shown.join("relative")).unwrap();
        for name in ["stale", "ssh/stale"] {
            mknod(&shown.join(name), SFlag::S_IFSOCK, Mode::S_IRWXU, 0).unwrap();
        }
        let row = |name| format!("0000000000000000: 00000002 00000000 00010000 0001 01    42 {name}\n").into_bytes();
        let table = [table().unwrap(), row("./relative"), row("stale")].concat();

        let found = find(&table, &[&top, &shown], |path| path.starts_with(&shown));
        let expected = ["two  words ", "linked", "ssh/moved", "log", "relative"];
        assert_eq!(found, expected.map(|name| shown.join(name)).into());
        assert!(live.iter().all(|server| server.set_nonblocking(true).is_ok() && server.accept().is_err()));
    }
}
