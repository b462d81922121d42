//! What is mounted over a hidden place. It is of the same kind, so that git and the like treat it as they would the real one.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::Path;

use nix::sys::stat::{Mode, SFlag, mknod};

const FOLDER: &str = "empty";
const FILE: &str = "blank";
const SOCKET: &str = "unheard";

/// In the working folder.
pub(super) fn make() -> io::Result<()> {
    fs::create_dir(FOLDER)?;
    // Whatever the umask, since the program may be another user.
    File::create(FILE)?.set_permissions(Permissions::from_mode(0o644))?;
    Ok(mknod(SOCKET, SFlag::S_IFSOCK, Mode::S_IRUSR | Mode::S_IWUSR, 0)?)
}

/// Relative to the folder that they were made in. `None` where the place is gone.
pub(super) fn for_place(place: &Path) -> Option<&'static Path> {
    let name = match place.metadata().ok()?.file_type() {
        kind if kind.is_dir() => FOLDER,
        kind if kind.is_socket() => SOCKET,
        _ => FILE,
    };
    Some(Path::new(name))
}
