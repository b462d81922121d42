//! The jail's file system. It is put together under `/new`, with the host's under `/old`, and then entered.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use grantwall_core::plan::{Exposure, Plan, SYSTEM_FOLDERS, Writes};
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::unistd::{chdir, pivot_root};

use super::helper::Step;
use super::overlay::{Marks, Overlay, STAGING_NEEDS, memory, mount_new};
use super::protocol::Order;
use super::{host_sockets, system};

const DEVICES: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];
/// Runtimes size their thread pools by these.
const HARDWARE: &str = "/sys/devices/system/cpu";
const NOTHING: Option<&str> = None;

pub(super) fn old(path: &Path) -> PathBuf {
    Path::new("/old").join(path.strip_prefix("/").unwrap_or(path))
}

pub(super) fn new(path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    Path::new("/new").join(path.strip_prefix("/").unwrap_or(path))
}

pub(super) fn make_private() -> nix::Result<()> {
    mount(NOTHING, "/", NOTHING, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NOTHING)
}

fn bind(source: &Path, target: &Path) -> io::Result<()> {
    match (target.exists(), source.is_dir()) {
        (true, _) => {}
        (false, true) => fs::create_dir_all(target)?,
        (false, false) => {
            fs::create_dir_all(target.with_file_name("")).and_then(|()| File::create(target)).map(drop)?
        }
    }
    Ok(mount(Some(source), target, NOTHING, MsFlags::MS_BIND | MsFlags::MS_REC, NOTHING)?)
}

pub(super) fn expose(source: &Path, target: &Path, read_only: bool) -> io::Result<()> {
    bind(source, target).and_then(|()| system::restrict_mount(target, read_only, true))
}

/// The staged folders, and for each a descriptor of its view and one of its upper folder.
pub(super) type Staged = (Vec<PathBuf>, Vec<OwnedFd>);

pub(super) fn lay(order: &Order, marks: Marks, sockets: BTreeSet<PathBuf>) -> Result<Staged, String> {
    let plan = &order.plan;
    // A file of the system may be a link that leads out of it, as /etc/resolv.conf often is.
    let files = plan.files.iter().chain(&order.provisions.files);
    let files: Vec<(PathBuf, &String)> = files
        .map(|(path, text)| {
            (path.canonicalize().ok().filter(|_| path.starts_with("/etc")).unwrap_or_else(|| path.clone()), text)
        })
        .collect();
    step_aside().step("make its root")?;
    lay_system().step("mount the system")?;
    lay_devices().step("mount /dev and /proc")?;
    lay_scratch(plan).step("mount its temporary folders")?;
    let (mut stages, mut descriptors) = (Vec::new(), Vec::new());
    for (number, (path, exposure)) in plan.places.iter().enumerate() {
        let (source, target) = (old(path), new(path));
        let overlay = Overlay { layer: format!("/stage/{number}"), processes: "/new/proc", marks };
        match (exposure, plan.writes) {
            (Exposure::Read, _) => expose(&source, &target, true),
            (Exposure::Hidden, _) if !target.exists() => Ok(()),
            (Exposure::Hidden, _) => {
                expose(Path::new(if target.is_dir() { "/empty" } else { "/blank" }), &target, true)
            }
            (Exposure::Cache, _) => {
                overlay.mount(&source, &target).map(drop).or_else(|_| expose(&source, &target, true))
            }
            (Exposure::Write, Writes::Direct) => expose(&source, &target, false),
            (Exposure::Write, Writes::Staged | Writes::Discard) => {
                let staged = overlay.mount(&source, &target).step(format_args!("stage writes to {}", path.display()));
                let pair = staged.map_err(|why| format!("{why}. {STAGING_NEEDS}"))?;
                descriptors.extend(pair);
                stages.push(path.clone());
                Ok(())
            }
        }
        .step(format_args!("mount {}", path.display()))?;
    }
    host_sockets::cover(sockets.into_iter().map(new))?;
    for (number, (path, text)) in files.into_iter().enumerate() {
        lay_file(plan, &path, text, number).step(format_args!("provide {}", path.display()))?;
    }
    if plan.exposure(&plan.cwd).is_none() {
        fs::create_dir_all(new(&plan.cwd)).step("make its working folder")?;
    }
    Ok((stages, descriptors))
}

/// Moving the host's root to `/old` uncovers its `/tmp` again, where a project may lie.
fn step_aside() -> io::Result<()> {
    memory("/tmp", None)?;
    fs::create_dir("/tmp/old")?;
    pivot_root("/tmp", "/tmp/old")?;
    chdir("/")?;
    fs::create_dir("/empty")?;
    File::create("/blank")?;
    memory("/new", None)
}

fn lay_system() -> io::Result<()> {
    for folder in SYSTEM_FOLDERS.into_iter().chain([HARDWARE]).map(Path::new) {
        match fs::symlink_metadata(old(folder)) {
            Ok(metadata) if metadata.is_symlink() => symlink(fs::read_link(old(folder))?, new(folder))?,
            Ok(_) => expose(&old(folder), &new(folder), true)?,
            Err(_) => {}
        }
    }
    Ok(())
}

fn lay_devices() -> io::Result<()> {
    // Read-only, since root may write the kernel's settings with no capability at all.
    mount_new("proc", &new("proc"), MsFlags::MS_NODEV | MsFlags::MS_NOEXEC | MsFlags::MS_RDONLY, "")?;
    mount_new("devpts", &new("dev/pts"), MsFlags::MS_NOEXEC, "newinstance,ptmxmode=0666,mode=620")?;
    DEVICES.into_iter().try_for_each(lay_device)?;
    let links =
        [("fd", "/proc/self/fd"), ("stdin", "fd/0"), ("stdout", "fd/1"), ("stderr", "fd/2"), ("ptmx", "pts/ptmx")];
    links.into_iter().try_for_each(|(name, target)| symlink(target, new("dev").join(name)))
}

pub(super) fn lay_device(name: &str) -> io::Result<()> {
    let device = Path::new("/dev").join(name);
    bind(&old(&device), &new(&device))?;
    // The node is the host's own, and its owner could change its mode through a writable mount.
    let flags = MsFlags::MS_BIND | MsFlags::MS_REMOUNT | MsFlags::MS_RDONLY | MsFlags::MS_NOSUID | MsFlags::MS_NOEXEC;
    Ok(mount(NOTHING, &new(&device), NOTHING, flags, NOTHING)?)
}

/// The temporary folders and the empty home share one quota.
fn lay_scratch(plan: &Plan) -> io::Result<()> {
    memory("/scratch", plan.limits.temp_bytes)?;
    memory("/stage", plan.limits.staged_bytes)?;
    for (number, folder) in super::confine::scratch_folders(plan).into_iter().enumerate() {
        let source = PathBuf::from(format!("/scratch/{number}"));
        fs::create_dir(&source)?;
        fs::set_permissions(&source, fs::Permissions::from_mode(if folder == plan.home { 0o700 } else { 0o1777 }))?;
        bind(&source, &new(folder))?;
    }
    Ok(())
}

/// A file in a place that comes from the host is laid over the one there, and is left out if there is none.
fn lay_file(plan: &Plan, path: &Path, text: &str, number: usize) -> io::Result<()> {
    let target = new(path);
    match plan.exposure(path) {
        None => fs::create_dir_all(target.with_file_name("")).and_then(|()| fs::write(target, text)),
        Some(Exposure::Read) if target.is_file() => {
            let source = PathBuf::from(format!("/file{number}"));
            fs::write(&source, text).and_then(|()| expose(&source, &target, true))
        }
        Some(_) => Ok(()),
    }
}

pub(super) fn enter() -> Result<(), String> {
    system::restrict_mount(Path::new("/new"), true, false).step("close its root")?;
    let entered = chdir("/new").and_then(|()| pivot_root(".", ".")).and_then(|()| umount2(".", MntFlags::MNT_DETACH));
    entered.and_then(|()| chdir("/")).step("enter its root")
}
