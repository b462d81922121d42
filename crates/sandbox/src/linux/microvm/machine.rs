//! What QEMU gets: a kernel, a first file system that holds only this program, and one read-only tree.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use grantwall_core::plan::{Plan, Runtime, Starter};

use super::saved::Saved;
use super::{GUEST, monitor, options};
use crate::platform::mounts::{self, new, old};
use crate::platform::overlay::{Marks, Overlay};
use crate::platform::own_code::own_code;
use crate::platform::system;
use crate::prepared;

/// Inside QEMU's jail.
const KERNEL: &str = "/run/microvm/kernel";
const FIRST_FILES: &str = "/run/microvm/initrd";
const TREE: &str = "/run/microvm/tree";
/// In the guest.
pub(super) const MODULES: &str = "/modules";
pub(super) const TREE_TAG: &str = "tree";
/// For the guest's kernel and helper, beside what the program may take.
const OWN_MIB: u64 = 512;
/// The firmware keeps the guest's ACPI tables in the last page of its memory. QEMU loads the first file system over
/// them, unless that fills whole pages and so ends a page earlier.
const PAGE_BYTES: u64 = 4096;
/// The tables of many more would not fit in that page.
const MOST_CPUS: usize = 32;

/// Read before the host's files go out of reach.
pub(super) struct Machine<'a> {
    runtime: &'a Runtime,
    has_kvm: bool,
    cpus: usize,
    mebibytes: u64,
    first_files: Vec<(PathBuf, File)>,
    init: Vec<String>,
    counter: system::CycleCounter,
    /// Only for an emulated guest, and where the prepared folder has or can get one.
    pub(super) saved: Option<Saved>,
}

impl<'a> Machine<'a> {
    pub(super) fn gather(plan: &Plan, runtime: &'a Runtime) -> io::Result<Self> {
        let (counter, code) = (system::CycleCounter::start(), own_code(GUEST)?);
        let modules = fs::read_dir(runtime.prepared.join(prepared::MODULES))?.flatten();
        let modules = modules.map(|module| (module.path(), Path::new(MODULES).join(module.file_name())));
        let opened = code.files.into_iter().chain(modules).map(|(here, there)| Ok((there, File::open(here)?)));
        let first_files: Vec<(PathBuf, File)> = opened.collect::<io::Result<_>>()?;
        let mut sources: Vec<_> = first_files.iter().map(|(_, file)| file.metadata()).collect::<io::Result<_>>()?;

        let has_kvm = runtime.starter == Starter::Qemu { has_kvm: true };
        // With several emulated processors, a guest now and then locks up while it boots.
        let available = if has_kvm { std::thread::available_parallelism().map_or(1, usize::from) } else { 1 };
        let cpus = plan.limits.cpus.map_or(available, |most| available.min(most.get().into())).min(MOST_CPUS);
        // The guest keeps the archive of its first files beside them.
        let archive_bytes: u64 = sources.iter().map(fs::Metadata::len).sum();
        let mebibytes = (plan.limits.memory_bytes.unwrap_or(0) >> 20) + OWN_MIB + (archive_bytes >> 20);

        sources.extend([runtime.program.metadata()?, runtime.prepared.join(prepared::KERNEL).metadata()?]);
        let saved = (!has_kvm).then(|| Saved::find(&runtime.prepared, &sources, mebibytes).ok()).flatten();
        Ok(Self { runtime, has_kvm, cpus, mebibytes, first_files, init: code.argv, counter, saved })
    }

    /// Adds to a jail that is laid and not yet entered. The tree is the prepared root with the jail's places in it.
    /// Gives the archive of the first files, which stays empty unless the guest boots.
    pub(super) fn lay(&self, plan: &Plan) -> io::Result<File> {
        let prepared = old(&self.runtime.prepared);
        mounts::expose(&prepared.join(prepared::KERNEL), &new(KERNEL), true)?;
        let archive = File::create("/archive")?;
        mounts::expose(Path::new("/archive"), &new(FIRST_FILES), true)?;
        if self.has_kvm {
            mounts::lay_device("kvm")?;
        }
        let is_outermost = |path: &&PathBuf| !path.ancestors().skip(1).any(|above| plan.places.contains_key(above));
        let places: Vec<&Path> = plan.places.keys().filter(is_outermost).map(PathBuf::as_path).collect();
        let own = ["/proc", "/sys", "/dev", "/tmp"].map(|folder| (Path::new(folder), true));
        let files = plan.files.keys().filter(|path| path.starts_with("/etc")).map(|path| (path.as_path(), false));
        let points = places.iter().map(|path| (*path, new(path).is_dir())).chain(own).chain(files);
        let overlay = Overlay { layer: "/tree".to_owned(), processes: "/new/proc", marks: Marks::User };
        overlay.mount_root(&prepared.join(prepared::ROOT), &new(TREE), points)?;
        for path in places {
            mounts::expose(&new(path), &new(TREE).join(path.strip_prefix("/").unwrap_or(path)), true)?;
        }
        system::restrict_mount(&new(TREE), true, true).map(|()| archive)
    }

    /// Its standard input is the channel, its output the monitor, and its errors carry the guest's console.
    fn command(&self, further: &str) -> Command {
        let options = format!(
            "{} -kernel {KERNEL} -serial file:/dev/stderr \
             -fsdev local,id=tree,path={TREE},security_model=none,readonly=on,multidevs=remap \
             -device virtio-9p-device,fsdev=tree,mount_tag={TREE_TAG} -chardev socket,id=channel,fd=0 \
             -device virtio-serial-device,max_ports=2 -device virtserialport,chardev=channel,nr=1 {} {further}",
            options::machine(self.has_kvm, self.cpus, self.mebibytes),
            monitor::OPTIONS
        );
        let mut command = Command::new(&self.runtime.program);
        command.args(options.split_whitespace());
        command
    }

    pub(super) fn resuming(&self) -> Command {
        self.command(monitor::TO_RESUME)
    }

    pub(super) fn booting(&self, archive: File) -> io::Result<Command> {
        write_archive(archive, &self.first_files)?;
        let (program, arguments) = (self.init[..1].concat(), self.init[1..].join(" "));
        let kernel = options::kernel((!self.has_kvm).then(|| self.counter.kilohertz()));
        let mut command = self.command(&format!("-initrd {FIRST_FILES}"));
        command.arg("-append").arg(format!("{kernel} rdinit={program} -- {arguments}"));
        Ok(command)
    }
}

/// In the kernel's `newc` format (Documentation/driver-api/early-userspace/buffer-format.rst).
fn write_archive(mut archive: File, files: &[(PathBuf, File)]) -> io::Result<()> {
    let mut put = |path: &Path, mode: u32, content: Option<&File>| {
        let (name, size) = (path.to_string_lossy(), content.map(File::metadata).transpose()?);
        let size = size.map_or(0, |metadata| metadata.len() as usize);
        let fields = [0, mode as usize, 0, 0, 1, 0, size, 0, 0, 0, 0, name.len() + 1, 0];
        let head = format!("070701{}{name}\0", fields.map(|field| format!("{field:08x}")).concat());
        let padding = |length: usize| &[0; 3][..length.next_multiple_of(4) - length];
        archive.write_all(&[head.as_bytes(), padding(head.len())].concat())?;
        content.map(|mut file| io::copy(&mut file, &mut archive)).transpose()?;
        archive.write_all(padding(size))
    };
    let folders: BTreeSet<&Path> = files.iter().flat_map(|(path, _)| path.ancestors().skip(1)).collect();
    folders.into_iter().try_for_each(|folder| put(folder, libc::S_IFDIR | 0o755, None))?;
    files.iter().try_for_each(|(path, file)| put(path, libc::S_IFREG | 0o755, Some(file)))?;
    put(Path::new("TRAILER!!!"), 0, None)?;
    archive.set_len(archive.metadata()?.len().next_multiple_of(PAGE_BYTES))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_file_system_fills_whole_pages_whatever_it_holds() {
        for size in (0..5_000).step_by(333) {
            let [archive, content] = [0, 1].map(|_| tempfile::tempfile().unwrap());
            content.set_len(size).unwrap();
            write_archive(archive.try_clone().unwrap(), &[("/init".into(), content)]).unwrap();
            let length = archive.metadata().unwrap().len();
            assert!(length > size && length.is_multiple_of(PAGE_BYTES), "{size} gave {length}");
        }
    }
}
