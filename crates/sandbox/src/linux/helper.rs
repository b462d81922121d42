//! The inside of a sandbox: a fresh process with no secret in it, which builds the walls and then stands over the program.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::ErrorKind;
use std::net::{TcpListener, UdpSocket};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::{fs, io, thread};

use grantwall_core::plan::Isolation;
use grantwall_core::policy::NetworkMode;
use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::{ForkResult, Gid, Pid, Uid, getegid, geteuid};

use super::mounts::{self, Staged};
use super::overlay::Marks;
use super::protocol::{self, Order, Report, START};
use super::{confine, container, host_sockets, microvm, system};

pub(super) trait Step<T> {
    /// Names what was being done, as in "mount /usr".
    fn step(self, what: impl Display) -> Result<T, String>;
}

impl<T, E: Display> Step<T> for Result<T, E> {
    fn step(self, what: impl Display) -> Result<T, String> {
        self.map_err(|error| format!("the sandbox could not {what}: {error}"))
    }
}

const NO_NAMESPACES: &str = "This tier needs unprivileged user namespaces. On Ubuntu, give grantwall an AppArmor profile with \
    `userns`; in a container, allow them in its seccomp profile";

const NAMESPACES: CloneFlags = CloneFlags::CLONE_NEWNS.union(CloneFlags::CLONE_NEWPID).union(CloneFlags::CLONE_NEWIPC);

pub fn helper() -> ExitCode {
    match std::env::args_os().nth(2).unwrap_or_default().to_str() {
        Some(container::INSIDE) => return container::inside(),
        Some(container::UNSHARED) => return container::unshared(),
        Some(microvm::GUEST) => return microvm::guest(),
        _ => {}
    }
    // In a session of its own, a terminal's signals reach it only through the control socket.
    let apart = nix::unistd::setsid().map_err(io::Error::from).and_then(|_| system::keep_descriptors_in());
    let Ok(control) = apart.and_then(|()| protocol::socket_on_input()) else { return ExitCode::from(2) };
    // An order for runc comes with the lock on its scratch folder, which is held to the end.
    let Ok((order, _lock)) = protocol::adopt(&control) else { return ExitCode::FAILURE };
    let mut namespaces = NAMESPACES;
    namespaces.set(CloneFlags::CLONE_NEWNET, order.plan.network != NetworkMode::Unrestricted);
    match order.plan.isolation {
        Isolation::Process => {
            let ended = supervise(&control, order, Staged::default());
            end_descendants();
            report(&control, ended.map(Some))
        }
        Isolation::Jail => {
            let sockets = host_sockets::shown_by(&order.plan);
            let entered = enter_as((geteuid().as_raw(), getegid().as_raw()), namespaces);
            let entered = entered.map_err(|why| format!("{why}. `--isolation process` runs without the jail"));
            in_first_process(control, entered, |control| jail(control, order, Marks::User, sockets?))
        }
        Isolation::Container => report(&control, container::serve(&control, order)),
        Isolation::MicroVm => {
            let user = order.plan.runtime.as_ref().map_or(0, |runtime| runtime.user);
            let sockets = host_sockets::shown_by(&order.plan);
            let entered = enter_as((user, user), namespaces);
            in_first_process(control, entered, |control| microvm::serve(control, order, sockets?))
        }
    }
}

pub(super) fn report(control: &UnixStream, ended: Result<Option<Report>, String>) -> ExitCode {
    if let Some(report) = ended.unwrap_or_else(|why| Some(Report::Failed(why))) {
        let _ = protocol::send(control, &report, &[]);
    }
    ExitCode::SUCCESS
}

/// Does `work` as the first process of the PID namespace that was `entered`.
fn in_first_process(
    control: UnixStream,
    entered: Result<(), String>,
    work: impl FnOnce(&UnixStream) -> Result<Report, String>,
) -> ExitCode {
    match entered.and_then(|()| system::fork().step("start its first process")) {
        Ok(ForkResult::Parent { child }) => {
            drop(control);
            let _ = release_streams();
            // The first process of a PID namespace is reaped only after all others in it are gone.
            let _ = waitpid(child, None);
            ExitCode::SUCCESS
        }
        Ok(ForkResult::Child) => report(&control, work(&control).map(Some)),
        Err(why) => report(&control, Err(why)),
    }
}

/// Enters a user namespace in which this process has that user and group, and these other namespaces.
pub(super) fn enter_as(inside: (u32, u32), namespaces: CloneFlags) -> Result<(), String> {
    let outside = (geteuid(), getegid());
    let entered = unshare(namespaces | CloneFlags::CLONE_NEWUSER).step("create namespaces");
    let mapped = entered.and_then(|()| write_maps("self", inside, outside).step("map its user"));
    // Ubuntu lets a namespace be made and gives it no capabilities, which shows at the first mount.
    let owned = mapped.and_then(|()| mounts::make_private().step("take over its mounts"));
    owned.map_err(|why| format!("{why}. {NO_NAMESPACES}"))
}

pub(super) fn write_maps(process: &str, inside: (u32, u32), (user, group): (Uid, Gid)) -> io::Result<()> {
    let maps = [
        ("setgroups", "deny".to_owned()),
        ("uid_map", format!("{} {user} 1", inside.0)),
        ("gid_map", format!("{} {group} 1", inside.1)),
    ];
    maps.into_iter().try_for_each(|(file, text)| fs::write(format!("/proc/{process}/{file}"), text))
}

pub(super) fn jail(
    control: &UnixStream,
    order: Order,
    marks: Marks,
    sockets: BTreeSet<PathBuf>,
) -> Result<Report, String> {
    let staged = mounts::lay(&order, marks, sockets)?;
    mounts::enter()?;
    supervise_to_the_last(control, order, staged)
}

/// Gives a report only once nothing is left that could write or print.
pub(super) fn supervise_to_the_last(control: &UnixStream, order: Order, staged: Staged) -> Result<Report, String> {
    let report = supervise(control, order, staged)?;
    empty_namespace().and_then(|()| release_streams()).step("end what the program left running")?;
    Ok(report)
}

/// Returns when this is the last process of its PID namespace.
fn empty_namespace() -> io::Result<()> {
    // Anywhere else, this signal would reach all of the user's processes.
    if std::process::id() != 1 {
        return Err(io::Error::other("it is not the first process"));
    }
    let _ = kill(Pid::from_raw(-1), Signal::SIGKILL);
    loop {
        match system::reap(WaitPidFlag::__WALL) {
            Err(nix::Error::ECHILD) => return Ok(()),
            Ok(_) | Err(nix::Error::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

/// Whoever reads the program's output sees its end without waiting for the helper's.
pub(super) fn release_streams() -> io::Result<()> {
    protocol::set_streams([&io::pipe()?.0; 3])
}

/// Says that all is ready, starts the program when it is told to, and waits for its end.
pub(super) fn supervise(
    control: &UnixStream,
    order: Order,
    (stages, mut descriptors): Staged,
) -> Result<Report, String> {
    descriptors.extend(open_sockets(&order)?);
    nix::sys::prctl::set_child_subreaper(true).step("adopt orphans")?;
    let prepare = confine::preparation(&order)?;
    protocol::send(control, &Report::Ready { stages }, &descriptors).step("hand out its sockets")?;
    drop(descriptors);
    if !matches!(protocol::receive(control), Ok(Some((START, _)))) {
        return Err("the run was called off".to_owned());
    }

    let Order { plan, provisions, .. } = order;
    std::env::set_current_dir(&plan.cwd).step(format_args!("enter {}", plan.cwd.display()))?;
    let (program, arguments) = plan.argv.split_first().ok_or("there is no command")?;
    let mut command = Command::new(program);
    command.args(arguments).env_clear().envs(plan.env).envs(provisions.env);
    let program = match system::spawn_prepared(command, prepare) {
        Ok(child) => Pid::from_raw(child.id() as i32),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(Report::NoSuchProgram);
        }
        Err(error) if error.kind() == ErrorKind::PermissionDenied || error.raw_os_error() == Some(libc::ENOEXEC) => {
            return Ok(Report::NotExecutable);
        }
        Err(error) => return Err(error).step("confine and start the program"),
    };
    let signals = control.try_clone().step("listen for signals")?;
    let relay = move || {
        while let Ok(Some((number, _))) = protocol::receive::<i32>(&signals) {
            let _ = Signal::try_from(number).and_then(|signal| killpg(program, signal));
        }
        let _ = kill(program, Signal::SIGKILL);
    };
    thread::Builder::new().spawn(relay).step("listen for signals")?;
    loop {
        match system::reap(WaitPidFlag::empty()) {
            // A program that has this process trace it is also reported when it stops.
            Ok((pid, status)) if pid == program && status.stopped_signal().is_none() => {
                let status = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default());
                return Ok(Report::Exited(status as u8));
            }
            Ok(_) | Err(nix::Error::EINTR) => {}
            Err(error) => return Err(error).step("wait for the program"),
        }
    }
}

pub(super) fn open_sockets(order: &Order) -> Result<Vec<OwnedFd>, String> {
    // An engine raises a container's.
    if order.plan.network != NetworkMode::Unrestricted && order.plan.isolation != Isolation::Container {
        system::raise_loopback().step("raise its loopback interface")?;
    }
    let listeners =
        order.provisions.listen.iter().map(|address| (address, TcpListener::bind(address).map(OwnedFd::from)));
    // A kernel may lack IPv6, and clients then use the other address.
    let usable = listeners.filter(|(address, bound)| address.is_ipv4() || bound.is_ok());
    let name_server =
        order.provisions.name_server.iter().map(|address| (address, UdpSocket::bind(address).map(OwnedFd::from)));
    usable.chain(name_server).map(|(address, bound)| bound.step(format_args!("listen on {address}"))).collect()
}

/// Without a PID namespace to do it, each orphan becomes our child, and is killed in its turn.
fn end_descendants() {
    let children = || -> io::Result<Vec<Pid>> {
        let is_child = |pid: &i32| {
            let status = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
            status.rsplit(") ").next().and_then(|rest| rest.split(' ').nth(1)?.parse().ok()) == Some(std::process::id())
        };
        let pids = fs::read_dir("/proc")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        Ok(pids.filter(is_child).map(Pid::from_raw).collect())
    };
    while system::reap(WaitPidFlag::WNOHANG).is_ok() {
        let Ok(children) = children() else { return };
        for child in children {
            let _ = kill(child, Signal::SIGKILL).and_then(|()| waitpid(child, None));
        }
    }
}
