//! The container tier. The helper stays outside, stages the writes and starts an engine. The container's first process
//! is the helper again, which gets its order and the standard streams over a socket.

mod copy;
mod engines;
mod layout;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::thread;

pub(super) use engines::removal;
use grantwall_core::plan::{Engine, Runtime, Starter};
use layout::Layout;
use nix::mount::{MntFlags, umount2};
use nix::sched::{CloneFlags, unshare};
use nix::sys::socket::{self, getsockopt, sockopt::PeerCredentials};
use nix::unistd::{getegid, geteuid};

use super::helper::{self, Step};
use super::protocol::{self, Order, Report};
use super::{mounts, overlay, system};
use crate::HELPER_ARGUMENT;
use crate::runs::REMOVAL;

/// The helper's roles: the container's first process, and the helper again inside rootless podman's namespaces.
pub(super) const INSIDE: &str = "container";
pub(super) const UNSHARED: &str = "unshared";
const SOCKET_INSIDE: &str = "/run/grantwall/control";
const SOCKET: &str = "control";
const LOG: &str = "log";
/// In the scratch folder. What need not outlive a kill is in memory, since a disk takes milliseconds over a folder.
const MEMORY: &str = "memory";
const RUNC_STATE: &str = "runc";

/// An engine needs these to find its own settings, images and daemon.
pub(super) fn is_for_engine(variable: &str) -> bool {
    ["PATH", "HOME", "USER", "TMPDIR", "DBUS_SESSION_BUS_ADDRESS"].contains(&variable)
        || ["XDG_", "DOCKER_", "CONTAINERS_"].iter().any(|start| variable.starts_with(start))
}

fn standard_streams() -> io::Result<Vec<OwnedFd>> {
    [io::stdin().as_fd(), io::stdout().as_fd(), io::stderr().as_fd()].iter().map(|fd| fd.try_clone_to_owned()).collect()
}

fn logged(command: &mut Command) -> io::Result<&mut Command> {
    let log = File::options().create(true).append(true).open(LOG)?;
    Ok(command.stdout(log.try_clone()?).stderr(log))
}

fn last_words(engine: Engine) -> String {
    let log = String::from_utf8_lossy(&fs::read(LOG).unwrap_or_default()).into_owned();
    let lines: Vec<&str> = log.lines().collect();
    format!("{engine} could not start the container: {}", lines[lines.len().saturating_sub(4)..].join("\n"))
}

/// `None` where the report has been sent already.
pub(super) fn serve(control: &UnixStream, mut order: Order) -> Result<Option<Report>, String> {
    let variables = std::mem::take(&mut order.engine_env);
    let Some((runtime @ Runtime { starter: Starter::Container { engine, has_cgroups }, .. }, folder)) =
        order.plan.runtime.clone().zip(order.folder.clone())
    else {
        return Err("the plan names no container".to_owned());
    };
    std::env::set_current_dir(&folder).step("enter its scratch folder")?;
    match (engine, geteuid().is_root()) {
        (Engine::Docker, _) => {}
        (Engine::Podman, false) => return enter_podman(control, &order, &runtime, variables).map(|()| None),
        (_, true) => unshare(CloneFlags::CLONE_NEWNS).and_then(|()| mounts::make_private()).step("stage its mounts")?,
        (Engine::Runc, false) => helper::enter_as((0, 0), CloneFlags::CLONE_NEWNS)?,
    }
    if engine == Engine::Runc {
        thread::spawn(stay_in_own_cgroup);
    }
    let work = if engine == Engine::Docker { folder.clone() } else { folder.join(MEMORY) };
    if engine != Engine::Docker {
        overlay::memory(&work, None).and_then(|()| std::env::set_current_dir(&work)).step("make its scratch folder")?;
    }
    let listener = UnixListener::bind(SOCKET).step("listen for the container")?;
    // The folder around it is closed to others, and under Docker root's run has another user.
    fs::set_permissions(SOCKET, fs::Permissions::from_mode(0o666)).step("listen for the container")?;
    let layout = Layout::of(&order, &runtime, engine, &work)?;
    let launch =
        engines::Launch { plan: &order.plan, runtime: &runtime, layout: &layout, folder: &folder, has_cgroups };
    let mut command = launch.command(engine).step(format_args!("describe the container to {engine}"))?;
    let mut started = logged(command.envs(variables).stdin(Stdio::null()))
        .and_then(Command::spawn)
        .step(format_args!("start {engine}"))?;
    let waited = listener.try_clone().step("listen for the container")?;
    let ended = thread::spawn(move || {
        let _ = started.wait();
        socket::shutdown(std::os::fd::AsRawFd::as_raw_fd(&waited), socket::Shutdown::Both)
    });
    let Layout { stages, descriptors, copies, .. } = layout;
    let report = match listener.accept() {
        Ok((inside, _)) => {
            let mapped = if engine == Engine::Docker { Ok(()) } else { map_user(&inside, runtime.user) };
            let report = mapped.and_then(|()| relay(control, &inside, &order, (stages, descriptors)));
            let _ = inside.shutdown(Shutdown::Both);
            report
        }
        Err(_) => Ok(None),
    };
    // The container is empty by now, so its changes can be reviewed while runc takes it down.
    let is_reported = match (engine, &report) {
        (Engine::Runc, Ok(Some(exited @ Report::Exited(_)))) => protocol::send(control, exited, &[]).is_ok(),
        _ => false,
    };
    let _ = ended.join();
    if engine == Engine::Runc {
        let _ = remove_scratch(&folder);
    }
    let reduced = copies.iter().try_for_each(copy::Copy::reduce).step("compare the copy with what it was");
    report
        .step("speak to the container")?
        .ok_or_else(|| last_words(engine))
        .and_then(|report| reduced.map(|()| (!is_reported).then_some(report)))
}

/// The first move between cgroups in a while waits some 10 ms for the kernel's `cgroup_threadgroup_rwsem`. After this
/// one, which changes nothing, that wait passes while runc loads, and not when runc comes to move the container.
fn stay_in_own_cgroup() -> Option<()> {
    let groups = fs::read_to_string("/proc/self/cgroup").ok()?;
    let own = groups.lines().find_map(|line| line.strip_prefix("0::"))?;
    // In a cgroup namespace the path may lead to another group.
    let this = std::process::id().to_string();
    let is_own = |members: &String| fs::read_to_string(members).is_ok_and(|all| all.lines().any(|it| it == this));
    let places = ["/sys/fs/cgroup", "/sys/fs/cgroup/unified"].map(|top| format!("{top}{own}/cgroup.procs"));
    fs::write(places.into_iter().find(is_own)?, &this).ok()
}

/// By name, and never as a tree: the stages are mounted in it. What fails here is left to the next command.
fn remove_scratch(folder: &Path) -> io::Result<()> {
    umount2(&folder.join(MEMORY), MntFlags::MNT_DETACH)?;
    [RUNC_STATE, MEMORY].into_iter().try_for_each(|name| fs::remove_dir(folder.join(name)))?;
    fs::remove_file(folder.join(REMOVAL)).and_then(|()| fs::remove_dir(folder))
}

/// Rootless podman sees only mounts that are made inside its own user namespace.
fn enter_podman(
    control: &UnixStream,
    order: &Order,
    runtime: &Runtime,
    variables: Vec<(OsString, OsString)>,
) -> Result<(), String> {
    let hand_over = || {
        let (ours, theirs) = UnixStream::pair()?;
        let mut command = Command::new(&runtime.program);
        command.envs(variables).arg("unshare").arg(std::env::current_exe()?).args([HELPER_ARGUMENT, UNSHARED]);
        let mut podman = logged(command.stdin(OwnedFd::from(theirs)))?.spawn()?;
        drop(command);
        let descriptors = standard_streams()?.into_iter().chain([control.try_clone()?.into()]).collect::<Vec<_>>();
        let sent = protocol::send(&ours, order, &descriptors);
        Ok::<_, io::Error>(podman.wait()?.success() && sent.is_ok())
    };
    hand_over().step("start podman")?.then_some(()).ok_or_else(|| last_words(Engine::Podman))
}

pub(super) fn unshared() -> ExitCode {
    let taken = protocol::socket_on_input().and_then(|socket| protocol::adopt(&socket));
    let Ok((order, Some(control))) = taken.map(|(order, mut rest)| (order, rest.pop().map(UnixStream::from))) else {
        return ExitCode::FAILURE;
    };
    if !geteuid().is_root() {
        return ExitCode::FAILURE;
    }
    helper::report(&control, serve(&control, order))
}

/// The engine's root is whoever owns the files. The program gets a namespace in which that owner is another user.
fn map_user(inside: &UnixStream, user: u32) -> io::Result<()> {
    let process = getsockopt(inside, PeerCredentials)?.pid();
    helper::write_maps(&process.to_string(), (user, user), (geteuid(), getegid()))
}

fn relay(
    control: &UnixStream,
    inside: &UnixStream,
    order: &Order,
    (stages, mut descriptors): (Vec<std::path::PathBuf>, Vec<OwnedFd>),
) -> io::Result<Option<Report>> {
    protocol::send(inside, order, &standard_streams()?).and_then(|()| helper::release_streams())?;
    match protocol::receive(inside)? {
        Some((Report::Ready { .. }, sockets)) => descriptors.extend(sockets),
        other => return Ok(other.map(|(report, _)| report)),
    }
    protocol::send(control, &Report::Ready { stages }, &descriptors)?;
    drop(descriptors);
    let (from, to) = (control.try_clone()?, inside.try_clone()?);
    thread::spawn(move || {
        while let Ok(Some((number, _))) = protocol::receive::<i32>(&from) {
            let _ = protocol::send(&to, &number, &[]);
        }
        to.shutdown(Shutdown::Write)
    });
    let killed = || Report::Failed("the container was killed during the run".to_owned());
    Ok(Some(protocol::receive(inside)?.map_or_else(killed, |(report, _)| report)))
}

pub(super) fn inside() -> ExitCode {
    let connect = || {
        if geteuid().is_root() {
            unshare(CloneFlags::CLONE_NEWUSER).step("leave root for another user")?;
        }
        let control = UnixStream::connect(SOCKET_INSIDE).step("reach Grantwall from the container")?;
        let (order, _) = protocol::adopt(&control).step("take its order")?;
        system::keep_descriptors_in().and_then(|()| Ok(nix::sys::prctl::set_dumpable(false)?)).step("close itself")?;
        Ok::<_, String>((control, order))
    };
    match connect() {
        Ok((control, mut order)) => {
            let ready = furnish(&mut order).step("furnish the home folder");
            // Podman and Docker can be set to put a first process of their own before this one.
            let starter = order.plan.runtime.as_ref().map(|runtime| runtime.starter);
            let supervise = match starter {
                Some(Starter::Container { engine: Engine::Runc, .. }) => helper::supervise_to_the_last,
                _ => helper::supervise,
            };
            let report = ready.and_then(|()| supervise(&control, order, Default::default()));
            helper::report(&control, report.map(Some))
        }
        Err(why) => writeln!(io::stderr(), "{why}").map_or(ExitCode::FAILURE, |()| ExitCode::FAILURE),
    }
}

fn furnish(Order { plan, .. }: &mut Order) -> io::Result<()> {
    if plan.exposure(&plan.cwd).is_none() && fs::create_dir_all(&plan.cwd).is_err() {
        plan.cwd = Path::new("/").to_owned();
    }
    let mut files = plan.files.iter().filter(|(path, _)| layout::is_in_home(plan, path));
    files.try_for_each(|(path, text)| fs::create_dir_all(path.with_file_name("")).and_then(|()| fs::write(path, text)))
}
