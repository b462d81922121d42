//! What a container mounts. Relative paths are in the helper's working folder.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use grantwall_core::plan::{Engine, Exposure, Plan, Runtime, Writes};

use super::copy::Copy;
use super::{INSIDE, SOCKET, SOCKET_INSIDE};
use crate::platform::confine::scratch_folders;
use crate::platform::helper::Step;
use crate::platform::host_sockets;
use crate::platform::mounts::expose;
use crate::platform::overlay::{Marks, Overlay, STAGING_NEEDS, memory};
use crate::platform::own_code::own_code;
use crate::platform::protocol::Order;

pub(super) const ROOT: &str = "root";
const ENGINES_OWN: [&str; 3] = ["/proc", "/sys", "/dev"];

pub(super) enum Mount {
    Memory { bytes: u64 },
    Bind { source: PathBuf, is_writable: bool },
}

#[derive(Default)]
pub(super) struct Layout {
    /// By their place inside, so that parents come first.
    pub(super) mounts: BTreeMap<PathBuf, Mount>,
    pub(super) argv: Vec<String>,
    pub(super) stages: Vec<PathBuf>,
    /// For each stage, its view and its upper folder.
    pub(super) descriptors: Vec<OwnedFd>,
    pub(super) copies: Vec<Copy>,
}

pub(super) fn is_in_home(plan: &Plan, path: &Path) -> bool {
    path.starts_with(&plan.home) && plan.home.parent().is_some() && plan.exposure(path).is_none()
}

fn overlay(layer: String) -> Overlay<'static> {
    Overlay { layer, processes: "/proc", marks: Marks::User }
}

impl Layout {
    pub(super) fn of(order: &Order, runtime: &Runtime, engine: Engine, folder: &Path) -> Result<Self, String> {
        let (plan, code) = (&order.plan, own_code(INSIDE).step("find its own code")?);
        let mut layout = Self { argv: code.argv, ..Self::default() };
        let bind = |source: &Path, is_writable| Mount::Bind { source: folder.join(source), is_writable };
        for path in scratch_folders(plan) {
            let eighths = if path == plan.home || path == Path::new("/tmp") { 3 } else { 1 };
            let bytes = (plan.limits.temp_bytes.unwrap_or(u64::MAX) / 8 * eighths).max(1);
            layout.mounts.insert(path.to_owned(), Mount::Memory { bytes });
        }
        layout.mounts.extend(code.files.into_iter().map(|(here, there)| (there, bind(&here, false))));
        layout.mounts.insert(SOCKET_INSIDE.into(), bind(Path::new(SOCKET), false));
        let files = plan.files.iter().chain(&order.provisions.files);
        for (number, (path, text)) in files.filter(|(path, _)| !is_in_home(plan, path)).enumerate() {
            let source = PathBuf::from(format!("file{number}"));
            write_for_all(&source, text).step(format_args!("provide {}", path.display()))?;
            layout.mounts.extend(plan.exposure(path).is_none().then(|| (path.clone(), bind(&source, false))));
        }
        fs::create_dir("empty").and_then(|()| write_for_all(Path::new("blank"), "")).step("hide a place")?;
        let sockets = host_sockets::shown_by(plan)?;
        if engine == Engine::Docker {
            // Its daemon sees none of the helper's mounts.
            host_sockets::make_dead_one()?;
            layout.mounts.extend(sockets.into_iter().map(|path| (path, bind(Path::new(host_sockets::DEAD), false))));
        } else {
            host_sockets::cover(sockets)?;
            memory("stage", plan.limits.staged_bytes).step("mount its staged writes")?;
        }
        for (number, (path, exposure)) in plan.places.iter().enumerate() {
            let mount = match exposure {
                Exposure::Read | Exposure::Cache => bind(path, false),
                Exposure::Hidden => bind(Path::new(if path.is_dir() { "empty" } else { "blank" }), false),
                Exposure::Write if plan.writes == Writes::Direct => bind(path, true),
                Exposure::Write => {
                    let view = folder.join(format!("view{number}"));
                    let staging = format_args!("stage writes to {}", path.display()).to_string();
                    let pair = match engine {
                        Engine::Docker => layout.copy(plan, path, &view, runtime.user).step(staging)?,
                        _ => (overlay(format!("stage/{number}")).mount(path, &view).step(staging))
                            .map_err(|why| format!("{why}. {STAGING_NEEDS}"))?,
                    };
                    layout.descriptors.extend(pair);
                    layout.stages.push(path.clone());
                    bind(&view, true)
                }
            };
            layout.mounts.insert(path.clone(), mount);
        }
        if runtime.image.is_none() {
            layout.lay_root(runtime).step("mount the prepared root")?;
        }
        if engine == Engine::Runc {
            layout.bind_into_root()?;
        }
        Ok(layout)
    }

    /// Docker's daemon sees none of the helper's mounts, so it gets a copy, which becomes the upper folder afterwards.
    fn copy(&mut self, plan: &Plan, source: &Path, view: &Path, user: u32) -> io::Result<[OwnedFd; 2]> {
        self.copies.push(Copy::make(plan, source, view, user)?);
        Ok([File::open(view)?.into(), File::open(view)?.into()])
    }

    fn is_outermost(&self, path: &Path) -> bool {
        !path.ancestors().skip(1).any(|above| self.mounts.contains_key(above))
    }

    /// runc takes a root with the mounts in it, and would need several times as long to make them.
    fn bind_into_root(&mut self) -> Result<(), String> {
        let is_in_root =
            |path: &&PathBuf| self.is_outermost(path) && !ENGINES_OWN.iter().any(|own| path.starts_with(own));
        for path in self.mounts.keys().filter(is_in_root).cloned().collect::<Vec<_>>() {
            if let (Some(Mount::Bind { source, is_writable }), Ok(inside)) =
                (self.mounts.get(&path), path.strip_prefix("/"))
            {
                expose(source, &Path::new(ROOT).join(inside), !is_writable)
                    .step(format_args!("mount {}", path.display()))?;
                self.mounts.remove(&path);
            }
        }
        Ok(())
    }

    fn lay_root(&self, runtime: &Runtime) -> io::Result<()> {
        let points =
            self.mounts.iter().filter(|(path, _)| self.is_outermost(path)).map(|(path, mount)| {
                (path.as_path(), !matches!(mount, Mount::Bind { source, .. } if !source.is_dir()))
            });
        let own = ENGINES_OWN.map(|folder| (Path::new(folder), true));
        overlay("layer".to_owned()).mount_root(
            &runtime.prepared.join(crate::prepared::ROOT),
            Path::new(ROOT),
            points.chain(own),
        )
    }
}

/// Whatever the umask, since the program may be another user.
fn write_for_all(path: &Path, text: &str) -> io::Result<()> {
    fs::write(path, text)?;
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o644))
}
