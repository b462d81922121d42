//! The scratch folders of containers. Each is locked while its run lasts, so one that is not was left by a kill.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Holds the command that removes the folder's container.
pub(crate) const REMOVAL: &str = "removal.json";

#[cfg(target_os = "linux")]
pub(crate) struct Scratch {
    pub(crate) folder: PathBuf,
    pub(crate) lock: File,
    /// The helper shares the lock, and removes the folder when it is through.
    pub(crate) is_left_to_helper: bool,
}

#[cfg(target_os = "linux")]
impl Scratch {
    pub(crate) fn new(runs: &Path, program: &Path, removal: impl Fn(&Path) -> Vec<String>) -> io::Result<Self> {
        fs::create_dir_all(runs)?;
        let all = File::open(runs)?;
        all.lock_shared()?;
        let mut builder = tempfile::Builder::new();
        let folder = builder
            .prefix("grantwall-")
            .rand_bytes(12)
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir_in(runs)?
            .keep();
        let lock = File::open(&folder).and_then(|lock| lock.lock().map(|()| lock))?;
        let scratch = Self { folder, lock, is_left_to_helper: false };
        fs::write(scratch.folder.join(REMOVAL), serde_json::to_vec(&(program, removal(&scratch.folder)))?)?;
        Ok(scratch)
    }
}

#[cfg(target_os = "linux")]
impl Drop for Scratch {
    fn drop(&mut self) {
        if !self.is_left_to_helper {
            let _ = remove_tree(&self.folder);
        }
    }
}

/// A run may have closed folders to their own owner.
pub(crate) fn remove_tree(folder: &Path) -> io::Result<()> {
    fn open_up(folder: &Path) -> io::Result<()> {
        fs::set_permissions(folder, fs::Permissions::from_mode(0o700))?;
        let mut entries = fs::read_dir(folder)?.flatten();
        entries.try_for_each(|entry| if entry.file_type()?.is_dir() { open_up(&entry.path()) } else { Ok(()) })
    }
    fs::remove_dir_all(folder).or_else(|_| open_up(folder).and_then(|()| fs::remove_dir_all(folder)))
}

/// Removes the containers and the folders that killed runs have left.
pub fn clear_leftovers(runs: &Path) -> io::Result<()> {
    let all = File::open(runs)?;
    all.try_lock()?;
    let unlocked = |folder: PathBuf| Some((File::open(&folder).ok().filter(|lock| lock.try_lock().is_ok())?, folder));
    let left: Vec<_> = fs::read_dir(runs)?.flatten().map(|entry| entry.path()).filter_map(unlocked).collect();
    drop(all);
    for (_lock, folder) in left {
        let removal = serde_json::from_slice(&fs::read(folder.join(REMOVAL)).unwrap_or_default());
        if let Ok::<(PathBuf, Vec<String>), _>((program, arguments)) = removal {
            // Podman needs a second try where its monitor was killed too. Both fail where the container is gone.
            let remove = || Command::new(&program).args(&arguments).stdin(Stdio::null()).output();
            let _ = (0..2).any(|_| remove().is_ok_and(|output| output.status.success()));
        }
        remove_tree(&folder)?;
    }
    Ok(())
}
