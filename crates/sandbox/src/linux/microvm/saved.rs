//! Guests that were saved as soon as they had booted, before they knew of any run. They are a cache in the prepared
//! folder: one that is missing, stale or damaged costs a boot and no more.

use std::cmp::Reverse;
use std::fs::{self, File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use flate2::{CrcReader, CrcWriter};
use grantwall_core::Digest;
use nix::fcntl::{AT_FDCWD, AtFlags};

use crate::platform::system::path_of;

const FOLDER: &str = "saved";
/// Each limit on memory needs its own guest.
const MOST_GUESTS: usize = 3;
/// The folder may be a link to one that holds other files.
const ENDING: &str = ".grantwall-guest";
/// After a restart, the processor may count its cycles at another rate, and a file may have lost its end.
const HOSTS_BOOT: &str = "/proc/sys/kernel/random/boot_id";

pub(super) struct Saved {
    /// Open, since the host's files go out of reach.
    folder: File,
    /// What the guest was made of.
    origin: String,
    mebibytes: u64,
}

/// A checksum, and then QEMU's stream, which has none of its own.
pub(super) struct State(File);

impl State {
    /// Fails if what `take` read is not what was saved.
    pub(super) fn read(mut self, take: impl FnOnce(&mut dyn Read) -> io::Result<()>) -> io::Result<()> {
        let mut checksum = [0; 4];
        self.0.read_exact(&mut checksum)?;
        let mut stream = CrcReader::new(self.0);
        take(&mut stream)?;
        (stream.crc().sum().to_le_bytes() == checksum).then_some(()).ok_or_else(|| io::ErrorKind::InvalidData.into())
    }
}

impl Saved {
    /// The place of a guest that boots from those files.
    pub(super) fn find(prepared: &Path, files: &[Metadata], mebibytes: u64) -> io::Result<Self> {
        let folder = prepared.join(FOLDER);
        let identities = files
            .iter()
            .map(|file| format!("{} {} {} {}.{}", file.dev(), file.ino(), file.len(), file.ctime(), file.ctime_nsec()));
        let origin = Digest::of_parts(identities.chain([fs::read_to_string(HOSTS_BOOT)?])).short();
        let _ = fs::create_dir(&folder);
        let folder = File::options().read(true).custom_flags(libc::O_DIRECTORY).open(folder)?;
        Ok(Self { folder, origin, mebibytes })
    }

    fn path(&self) -> PathBuf {
        path_of(&self.folder).join(format!("{}-{}{ENDING}", self.origin, self.mebibytes))
    }

    pub(super) fn open(&self) -> io::Result<State> {
        // A pipe in its place would hold the run up.
        File::options().read(true).custom_flags(libc::O_NONBLOCK).open(self.path()).map(State)
    }

    pub(super) fn remove(&self) {
        let _ = fs::remove_file(self.path());
    }

    /// The file has no name until it is whole, so a kill leaves nothing.
    pub(super) fn keep(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        let mut file =
            File::options().write(true).custom_flags(libc::O_TMPFILE).mode(0o644).open(path_of(&self.folder))?;
        self.make_room().and_then(|()| file.write_all(&[0; 4]))?;
        let mut stream = CrcWriter::new(&file);
        write(&mut stream)?;
        file.write_all_at(&stream.crc().sum().to_le_bytes(), 0)?;
        Ok(nix::unistd::linkat(AT_FDCWD, &path_of(&file), AT_FDCWD, &self.path(), AtFlags::AT_SYMLINK_FOLLOW)?)
    }

    fn make_room(&self) -> io::Result<()> {
        let (mut current, stale): (Vec<_>, Vec<_>) = fs::read_dir(path_of(&self.folder))?
            .flatten()
            .filter(|file| file.file_name().as_encoded_bytes().ends_with(ENDING.as_bytes()))
            .partition(|guest| guest.file_name().as_encoded_bytes().starts_with(self.origin.as_bytes()));
        current.sort_by_cached_key(|guest| Reverse(guest.metadata().and_then(|it| it.modified()).ok()));
        current.iter().skip(MOST_GUESTS - 1).chain(&stale).for_each(|guest| drop(fs::remove_file(guest.path())));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use super::*;

    #[test]
    fn only_whole_guests_of_the_present_files_are_kept_and_only_the_newest() {
        let folder = tempfile::tempdir().unwrap();
        let (kernel, guests) = (folder.path().join("kernel"), folder.path().join(FOLDER));
        let saved = |mebibytes| Saved::find(folder.path(), &[kernel.metadata().unwrap()], mebibytes).unwrap();
        fs::write(&kernel, "old").unwrap();
        for age in 1..=4 {
            saved(age).keep(|_| Ok(())).unwrap();
            saved(age).open().unwrap().0.set_modified(UNIX_EPOCH + Duration::from_secs(age)).unwrap();
            fs::write(guests.join("notes"), "somebody's own").unwrap();
        }
        assert_eq!([1, 2, 3, 4].map(|mebibytes| saved(mebibytes).open().is_ok()), [false, true, true, true]);

        fs::write(&kernel, "newer").unwrap();
        assert!(saved(4).open().is_err());
        saved(4).keep(|stream| stream.write_all(b"half").and(Err(io::ErrorKind::StorageFull.into()))).unwrap_err();
        let left: Vec<_> = fs::read_dir(guests).unwrap().map(|file| file.unwrap().file_name()).collect();
        assert_eq!(left, ["notes"]);
    }

    #[test]
    fn a_changed_bit_or_a_pipe_is_no_guest() {
        let folder = tempfile::tempdir().unwrap();
        let saved = Saved::find(folder.path(), &[], 1).unwrap();
        let read = || saved.open().unwrap().read(|stream| io::copy(stream, &mut io::sink()).map(drop));
        saved.keep(|stream| stream.write_all(b"memory")).unwrap();
        read().unwrap();
        let whole = fs::read(saved.path()).unwrap();
        for at in 0..whole.len() {
            let mut damaged = whole.clone();
            damaged[at] ^= 1;
            fs::write(saved.path(), damaged).unwrap();
            read().unwrap_err();
        }
        saved.remove();
        nix::unistd::mkfifo(&saved.path(), nix::sys::stat::Mode::S_IRWXU).unwrap();
        read().unwrap_err();
    }
}
