//! What QEMU gets: a kernel, a first file system that holds only this program, and one read-only tree.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use grantwall_core::plan::{Plan, Runtime, Starter};

use super::{GUEST, options};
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
pub(super) struct Machine {
    first_files: Vec<(PathBuf, File)>,
    /// The guest keeps the archive of its first files beside them.
    archive_bytes: u64,
    init: Vec<String>,
    counter: system::CycleCounter,
}

impl Machine {
    pub(super) fn gather(runtime: &Runtime) -> io::Result<Self> {
        let (counter, code) = (system::CycleCounter::start(), own_code(GUEST)?);
        let modules = fs::read_dir(runtime.prepared.join(prepared::MODULES))?.flatten();
        let modules = modules.map(|module| (module.path(), Path::new(MODULES).join(module.file_name())));
        let opened = code.files.into_iter().chain(modules).map(|(here, there)| Ok((there, File::open(here)?)));
        Ok(Self { first_files: opened.collect::<io::Result<_>>()?, archive_bytes: 0, init: code.argv, counter })
    }

    /// Adds to a jail that is laid and not yet entered. The tree is the prepared root with the jail's places in it.
    pub(super) fn lay(&mut self, plan: &Plan, runtime: &Runtime) -> io::Result<()> {
        mounts::expose(&old(&runtime.prepared.join(prepared::KERNEL)), &new(KERNEL), true)?;
        write_archive(File::create(new(FIRST_FILES))?, std::mem::take(&mut self.first_files))?;
        self.archive_bytes = fs::metadata(new(FIRST_FILES))?.len();
        if runtime.starter == (Starter::Qemu { has_kvm: true }) {
            mounts::lay_device("kvm")?;
        }
        let is_outermost = |path: &&PathBuf| !path.ancestors().skip(1).any(|above| plan.places.contains_key(above));
        let places: Vec<&Path> = plan.places.keys().filter(is_outermost).map(PathBuf::as_path).collect();
        let own = ["/proc", "/sys", "/dev", "/tmp"].map(|folder| (Path::new(folder), true));
        let files = plan.files.keys().filter(|path| path.starts_with("/etc")).map(|path| (path.as_path(), false));
        let points = places.iter().map(|path| (*path, new(path).is_dir())).chain(own).chain(files);
        let overlay = Overlay { layer: "/tree".to_owned(), processes: "/new/proc", marks: Marks::User };
        overlay.mount_root(&old(&runtime.prepared.join(prepared::ROOT)), &new(TREE), points)?;
        for path in places {
            mounts::expose(&new(path), &new(TREE).join(path.strip_prefix("/").unwrap_or(path)), true)?;
        }
        system::restrict_mount(&new(TREE), true, true)
    }

    /// Its standard input is the channel, and its errors carry the guest's console.
    pub(super) fn command(&self, plan: &Plan, runtime: &Runtime) -> Command {
        let has_kvm = runtime.starter == Starter::Qemu { has_kvm: true };
        // With several emulated processors, a guest now and then locks up while it boots.
        let available = if has_kvm { std::thread::available_parallelism().map_or(1, usize::from) } else { 1 };
        let cpus = plan.limits.cpus.map_or(available, |most| available.min(most.get().into())).min(MOST_CPUS);
        let memory = (plan.limits.memory_bytes.unwrap_or(0) >> 20) + OWN_MIB + (self.archive_bytes >> 20);
        let options = format!(
            "{} -kernel {KERNEL} -initrd {FIRST_FILES} -serial file:/dev/stderr \
             -fsdev local,id=tree,path={TREE},security_model=none,readonly=on,multidevs=remap \
             -device virtio-9p-device,fsdev=tree,mount_tag={TREE_TAG} -chardev socket,id=channel,fd=0 \
             -device virtio-serial-device,max_ports=2 -device virtserialport,chardev=channel,nr=1",
            options::machine(has_kvm, cpus, memory)
        );
        let (program, arguments) = (self.init[..1].concat(), self.init[1..].join(" "));
        let kernel = options::kernel((!has_kvm).then(|| self.counter.kilohertz()));
        let line = format!("{kernel} rdinit={program} -- {arguments}");
        let mut command = Command::new(&runtime.program);
        command.args(options.split_whitespace()).arg("-append").arg(line);
        command
    }
}

/// In the kernel's `newc` format (Documentation/driver-api/early-userspace/buffer-format.rst).
fn write_archive(mut archive: File, files: Vec<(PathBuf, File)>) -> io::Result<()> {
    let mut put = |path: &Path, mode: u32, content: Option<&mut File>| {
        let (name, size) = (path.to_string_lossy(), content.as_ref().map(|file| file.metadata()).transpose()?);
        let size = size.map_or(0, |metadata| metadata.len() as usize);
        let fields = [0, mode as usize, 0, 0, 1, 0, size, 0, 0, 0, 0, name.len() + 1, 0];
        let head = format!("070701{}{name}\0", fields.map(|field| format!("{field:08x}")).concat());
        let padding = |length: usize| &[0; 3][..length.next_multiple_of(4) - length];
        archive.write_all(&[head.as_bytes(), padding(head.len())].concat())?;
        content.map(|file| io::copy(file, &mut archive)).transpose()?;
        archive.write_all(padding(size))
    };
    let folders: BTreeSet<&Path> = files.iter().flat_map(|(path, _)| path.ancestors().skip(1)).collect();
    folders.into_iter().try_for_each(|folder| put(folder, libc::S_IFDIR | 0o755, None))?;
    files.into_iter().try_for_each(|(path, mut file)| put(&path, libc::S_IFREG | 0o755, Some(&mut file)))?;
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
            write_archive(archive.try_clone().unwrap(), vec![("/init".into(), content)]).unwrap();
            let length = archive.metadata().unwrap().len();
            assert!(length > size && length.is_multiple_of(PAGE_BYTES), "{size} gave {length}");
        }
    }
}
