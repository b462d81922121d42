//! Guests that were saved as soon as they had booted, before they knew of any run. They are a cache in the prepared
//! folder: one that is missing, stale or damaged costs a boot and no more.

use std::cmp::Reverse;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use grantwall_core::Digest;
use nix::fcntl::{AT_FDCWD, AtFlags};

use crate::prepared;

/// Each limit on memory needs its own guest.
const MOST_GUESTS: usize = 3;
/// After a restart, the processor may count its cycles at another rate, and a file may have lost its end.
const HOSTS_BOOT: &str = "/proc/sys/kernel/random/boot_id";

pub(super) struct Saved {
    /// Open, since the host's files go out of reach.
    folder: File,
    /// What the guest was made of.
    origin: String,
    mebibytes: u64,
}

fn path_of(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

impl Saved {
    /// The place of a guest that boots from those files.
    pub(super) fn find(prepared: &Path, files: &[Metadata], mebibytes: u64) -> io::Result<Self> {
        let folder = prepared.join(prepared::SAVED);
        let identities = files
            .iter()
            .map(|file| format!("{} {} {} {}.{}", file.dev(), file.ino(), file.len(), file.ctime(), file.ctime_nsec()));
        let origin = Digest::of_parts(identities.chain([fs::read_to_string(HOSTS_BOOT)?])).short();
        fs::create_dir_all(&folder).and_then(|()| Ok(Self { folder: File::open(folder)?, origin, mebibytes }))
    }

    fn path(&self) -> PathBuf {
        path_of(&self.folder).join(format!("{}-{}", self.origin, self.mebibytes))
    }

    pub(super) fn open(&self) -> io::Result<File> {
        File::open(self.path())
    }

    pub(super) fn remove(&self) {
        let _ = fs::remove_file(self.path());
    }

    /// The file has no name until it is whole, so a kill leaves nothing.
    pub(super) fn keep(&self, write: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
        let mut file =
            File::options().write(true).custom_flags(libc::O_TMPFILE).mode(0o644).open(path_of(&self.folder))?;
        write(&mut file)?;
        self.make_room()?;
        Ok(nix::unistd::linkat(AT_FDCWD, &path_of(&file), AT_FDCWD, &self.path(), AtFlags::AT_SYMLINK_FOLLOW)?)
    }

    fn make_room(&self) -> io::Result<()> {
        let (mut current, stale): (Vec<_>, Vec<_>) = fs::read_dir(path_of(&self.folder))?
            .flatten()
            .partition(|guest| guest.file_name().as_encoded_bytes().starts_with(self.origin.as_bytes()));
        current.sort_by_cached_key(|guest| Reverse(guest.metadata().and_then(|it| it.modified()).ok()));
        current.iter().skip(MOST_GUESTS - 1).chain(&stale).for_each(|guest| drop(fs::remove_file(guest.path())));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    #[test]
    fn only_whole_guests_of_the_present_files_are_kept_and_only_the_newest() {
        let folder = tempfile::tempdir().unwrap();
        let kernel = folder.path().join("kernel");
        let saved = |mebibytes| Saved::find(folder.path(), &[kernel.metadata().unwrap()], mebibytes).unwrap();
        let keep = |age| saved(age).keep(|file| file.set_modified(UNIX_EPOCH + Duration::from_secs(age))).unwrap();
        let count = || fs::read_dir(folder.path().join(prepared::SAVED)).unwrap().count();
        fs::write(&kernel, "old").unwrap();
        (1..=4).for_each(keep);
        assert_eq!([1, 2, 3, 4].map(|mebibytes| saved(mebibytes).open().is_ok()), [false, true, true, true]);

        saved(5).keep(|file| file.write_all(b"half").and(Err(io::ErrorKind::StorageFull.into()))).unwrap_err();
        assert!(saved(5).open().is_err() && count() == 3);

        fs::write(&kernel, "newer").unwrap();
        assert!(saved(4).open().is_err());
        keep(4);
        assert_eq!(count(), 1);
    }
}
