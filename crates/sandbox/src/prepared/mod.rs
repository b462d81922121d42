//! A prepared folder: the root that containers and microVMs run on, and a microVM's kernel with its modules.

mod debian;
mod kernel;

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use grantwall_core::Digest;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::Error;
use crate::runs::remove_tree;

const VERSION: u32 = 1;
const MANIFEST: &str = "prepared.json";
pub(crate) const ROOT: &str = "root";
pub(crate) const KERNEL: &str = "kernel";
/// Their names begin with the order in which they load.
pub(crate) const MODULES: &str = "modules";

pub enum RootSource {
    /// These and those named before, beside a shell, the usual utilities, git, curl and Python.
    Packages(Vec<String>),
    Folder(PathBuf),
}

pub enum KernelSource {
    Package(String),
    Files { kernel: PathBuf, modules: PathBuf },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Manifest {
    version: u32,
    /// Of the root's names, modes and contents, when it was prepared.
    pub root: Digest,
    /// Of the kernel and its modules.
    pub kernel: Option<Digest>,
    /// Those that a person named.
    #[serde(default)]
    packages: BTreeSet<String>,
}

impl Manifest {
    /// `None` where nothing was prepared.
    pub(crate) fn read(folder: &Path) -> Result<Option<Self>, Error> {
        let path = folder.join(MANIFEST);
        let faulty =
            |why: String| Error::Unavailable(format!("{} cannot be read ({why}); prepare it again", path.display()));
        let manifest: Self = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            bytes => bytes
                .and_then(|bytes| Ok(serde_json::from_slice(&bytes)?))
                .map_err(|error| faulty(error.to_string()))?,
        };
        (manifest.version == VERSION)
            .then_some(Some(manifest))
            .ok_or_else(|| faulty("a newer Grantwall wrote it".into()))
    }
}

/// What was there stays until the new one is whole. `say` hears of each step once it is done.
pub fn prepare(
    into: &Path,
    root: &RootSource,
    kernel: Option<&KernelSource>,
    say: &dyn Fn(String),
) -> io::Result<Manifest> {
    if fs::read_dir(into).is_ok_and(|mut entries| entries.next().is_some()) && !into.join(MANIFEST).exists() {
        return Err(io::Error::other(format!("{} holds other files; name a new folder", into.display())));
    }
    let mut packages = BTreeSet::new();
    if let RootSource::Packages(named) = root {
        // Preparing again is the repair for a manifest that cannot be read.
        packages = Manifest::read(into).ok().flatten().map(|earlier| earlier.packages).unwrap_or_default();
        packages.extend(named.iter().cloned());
    }
    let parent = into.parent().unwrap_or(into);
    let work = fs::create_dir_all(parent)
        .and_then(|()| tempfile::Builder::new().prefix(".preparing-").tempdir_in(parent))?
        .keep();
    let prepared = build(&work, root, packages, kernel, say).and_then(|manifest| {
        into.exists().then(|| fs::rename(into, work.join("old"))).transpose()?;
        fs::rename(work.join("new"), into).map(|()| manifest)
    });
    remove_tree(&work).and(prepared)
}

fn build(
    work: &Path,
    root: &RootSource,
    packages: BTreeSet<String>,
    kernel: Option<&KernelSource>,
    say: &dyn Fn(String),
) -> io::Result<Manifest> {
    let new = work.join("new");
    fs::create_dir_all(new.join(ROOT))?;
    match kernel {
        None => {}
        Some(KernelSource::Files { kernel, modules }) => say(kernel::prepare(kernel, modules, &new)?),
        Some(KernelSource::Package(name)) => {
            let (kernel, modules) = debian::unpack_kernel(name, &work.join(KERNEL), say)?;
            say(kernel::prepare(&kernel, &modules, &new)?);
        }
    }
    match root {
        RootSource::Packages(_) => say(debian::unpack_root(&packages, &work.join("packages"), &new.join(ROOT))?),
        RootSource::Folder(folder) => {
            let folder = folder.canonicalize().map_err(naming(folder))?;
            if work.canonicalize()?.starts_with(&folder)
                || !["bin", "usr/bin"].iter().any(|bin| folder.join(bin).is_dir())
            {
                let why = "a root has `bin` or `usr/bin`, and does not hold the prepared folder";
                return Err(io::Error::other(format!("{} cannot be the root: {why}", folder.display())));
            }
            output_of(Command::new("cp").arg("-a").arg(folder.join(".")).arg(new.join(ROOT)))?;
            say(format!("Copied the root from {}.", folder.display()));
        }
    }
    let kernel = kernel.map(|_| digest_of(&[new.join(KERNEL), new.join(MODULES)])).transpose()?;
    let manifest = Manifest { version: VERSION, root: digest_of(&[new.join(ROOT)])?, kernel, packages };
    fs::write(new.join(MANIFEST), serde_json::to_vec_pretty(&manifest)?).map(|()| manifest)
}

fn digest_of(trees: &[PathBuf]) -> io::Result<Digest> {
    let mut entries = Vec::new();
    for (tree, entry) in
        trees.iter().flat_map(|tree| WalkDir::new(tree).sort_by_file_name().into_iter().map(move |it| (tree, it)))
    {
        let entry = entry?;
        let content = match entry.file_type() {
            kind if kind.is_file() => fs::read(entry.path()).map_err(naming(entry.path()))?,
            kind if kind.is_symlink() => fs::read_link(entry.path())?.as_os_str().as_bytes().to_vec(),
            _ => Vec::new(),
        };
        let name = entry.path().strip_prefix(tree).unwrap_or(entry.path()).as_os_str().as_bytes();
        entries.push(Digest::of_parts([name, &fs::symlink_metadata(entry.path())?.mode().to_be_bytes(), &content]));
    }
    Ok(Digest::of_parts(entries))
}

fn naming(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::other(format!("{}: {error}", path.display()))
}

pub(crate) fn output_of(command: &mut Command) -> io::Result<Vec<u8>> {
    let program = PathBuf::from(command.get_program());
    let output = command.env("LC_ALL", "C").stderr(Stdio::piped()).output().map_err(naming(&program))?;
    let errors = String::from_utf8_lossy(&output.stderr);
    let failure = || io::Error::other(format!("{} failed: {}", program.display(), errors.trim()));
    if output.status.success() { Ok(output.stdout) } else { Err(failure()) }
}
