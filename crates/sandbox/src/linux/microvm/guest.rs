//! A guest's first process. It builds the same jail as on a host, and carries that jail's streams, sockets and writes
//! over the channel.

use std::fs::{self, File};
use std::io::{self, BufReader, Write};
use std::net::{TcpListener, UdpSocket};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;
use std::time::Duration;

use grantwall_core::plan::{HOST_NAME, Isolation, Writes};
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, setns, unshare};
use nix::unistd::{ForkResult, chdir, chroot};

use super::channel::{CHANGES, Channel, ERRORS, FIRST_CONNECTION, INPUT, OUTPUT, Start, ToGuest, ToHost};
use super::machine::{MODULES, TREE_TAG};
use super::{drivers, transfer};
use crate::platform::helper::{self, Step};
use crate::platform::overlay::{Marks, mount_new};
use crate::platform::protocol::{self, Report, START};
use crate::platform::system;

const TREE: &str = "/tree";
/// Nothing changes under the guest, so it may keep all that it has read.
const TREE_OPTIONS: &str = "trans=virtio,version=9p2000.L,cache=loose,noxattr,access=any,msize=512000";

/// Its end stops the machine, and the host then shows what it printed.
pub(in crate::platform) fn guest() -> ExitCode {
    if std::process::id() == 1
        && let Err(why) = live()
    {
        let _ = writeln!(io::stderr(), "{why}").map(|()| nix::sys::termios::tcdrain(io::stderr()));
    }
    ExitCode::FAILURE
}

fn live() -> Result<(), String> {
    let line = boot()?;
    let channel = Channel::new(line.try_clone().step("open its channel")?);
    let mut heard = BufReader::with_capacity(64 << 10, line);
    // The host may save the guest here, and resume it for any number of runs. QEMU saves none that has mounted a tree.
    let woken = channel.say(&ToHost::Booted).and_then(|()| channel.hear(&mut heard)).step("wait for its host")?;
    let ToGuest::Wake(seed) = woken else { return Err("the host did not wake the guest".to_owned()) };
    system::reseed(seed).step("seed its random numbers")?;
    enter_tree()?;
    serve(channel, heard).step("serve its host")
}

/// Gives the channel's port.
fn boot() -> Result<File, String> {
    let mut modules: Vec<PathBuf> = fs::read_dir(MODULES).into_iter().flatten().flatten().map(|it| it.path()).collect();
    modules.sort();
    let mut buffer = Vec::with_capacity(1 << 20);
    for module in modules {
        drivers::load(&module, &mut buffer).step(format_args!("load {}", module.display()))?;
    }
    mount_new("devtmpfs", Path::new("/dev"), MsFlags::empty(), "").step("mount /dev")?;
    // The driver learns of its port a moment after it is loaded.
    loop {
        let ports = fs::read_dir("/dev").step("find its channel")?.flatten();
        let mut ports = ports.filter(|device| device.file_name().as_encoded_bytes().starts_with(b"vport"));
        match ports.find_map(|port| File::options().read(true).write(true).open(port.path()).ok()) {
            Some(line) => return Ok(line),
            None => thread::sleep(Duration::from_millis(2)),
        }
    }
}

fn enter_tree() -> Result<(), String> {
    fs::create_dir(TREE).step("mount the host's tree")?;
    mount(Some(TREE_TAG), TREE, Some("9p"), MsFlags::MS_RDONLY, Some(TREE_OPTIONS)).step("mount the host's tree")?;
    // The kernel's first file system cannot be pivoted away from, as the jail will want to.
    let moved = chdir(TREE).and_then(|()| mount(Some("."), "/", None::<&str>, MsFlags::MS_MOVE, None::<&str>));
    moved.and_then(|()| chroot(".")).step("enter the host's tree")?;
    for (kind, at) in [("devtmpfs", "/dev"), ("devpts", "/dev/pts"), ("proc", "/proc"), ("sysfs", "/sys")] {
        mount_new(kind, Path::new(at), MsFlags::empty(), "").step(format_args!("mount {at}"))?;
    }
    nix::unistd::sethostname(HOST_NAME).step("name the guest")
}

/// Of the program's input, its output and, unless merged, its errors.
type OtherEnds = (OwnedFd, OwnedFd, Option<OwnedFd>);

fn streams(start: &Start) -> io::Result<([OwnedFd; 3], OtherEnds)> {
    let ((input, typed), (printed, output)): ((OwnedFd, OwnedFd), (OwnedFd, OwnedFd)) = match start.order.terminal {
        Some(_) => {
            let pair = nix::pty::openpty(None, None)?;
            system::set_window_size(pair.master.as_raw_fd(), start.window)?;
            ((pair.slave.try_clone()?, pair.master.try_clone()?), (pair.master, pair.slave))
        }
        None => (pipe()?, pipe()?),
    };
    let (complained, errors) = if start.is_merged {
        (None, output.try_clone()?)
    } else {
        pipe().map(|(ours, theirs)| (Some(ours), theirs))?
    };
    // Only its owner can open a stream again, as `/dev/stdout` does.
    let theirs = [input, output, errors];
    theirs.iter().try_for_each(|stream| std::os::unix::fs::fchown(stream, Some(start.user), None))?;
    Ok((theirs, (typed, printed, complained)))
}

fn pipe() -> io::Result<(OwnedFd, OwnedFd)> {
    io::pipe().map(|(reader, writer)| (reader.into(), writer.into()))
}

/// In the first process of a new PID namespace.
fn build_jail(
    control: &UnixStream,
    Start { mut order, user, .. }: Start,
    streams: [OwnedFd; 3],
) -> Result<Report, String> {
    (order.plan.isolation, order.plan.limits.cpus) = (Isolation::Jail, None);
    let entered =
        protocol::set_streams(streams).and_then(|()| Ok(unshare(CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWIPC)?));
    let entered =
        entered.and_then(|()| system::keep_descriptors_in()).and_then(|()| system::become_keeping_capabilities(user));
    entered
        .step("become the run's user")
        .and_then(|()| helper::jail(control, order, Marks::Trusted, Default::default()))
}

fn serve(channel: Arc<Channel>, mut heard: BufReader<File>) -> io::Result<()> {
    channel.say(&ToHost::Awake)?;
    let ToGuest::Start(start) = channel.hear(&mut heard)? else { return Err(io::ErrorKind::InvalidData.into()) };
    system::set_clock(start.now)?;
    let (is_staged, has_names) =
        (start.order.plan.writes == Writes::Staged, start.order.provisions.name_server.is_some());
    let ((control, jails), (theirs, (typed, printed, complained))) = (UnixStream::pair()?, streams(&start)?);
    let own_namespace = File::open("/proc/self/ns/pid")?;
    unshare(CloneFlags::CLONE_NEWPID)?;
    if let ForkResult::Child = system::fork()? {
        drop((control, typed, printed, complained, channel, heard, own_namespace));
        let ended = build_jail(&jails, *start, theirs);
        let is_empty = ended.is_ok();
        helper::report(&jails, ended.map(Some));
        // Its end would only take the guest's one processor from the changes' way back.
        if is_empty {
            rest()
        }
        std::process::exit(0)
    }
    // No thread can start while children go to another namespace.
    setns(own_namespace, CloneFlags::CLONE_NEWPID)?;
    drop((jails, theirs));
    let terminal = start.order.terminal.map(|_| typed.try_clone()).transpose()?;
    channel.receive(INPUT, typed);
    let printing: Vec<_> = [(OUTPUT, Some(printed)), (ERRORS, complained)]
        .into_iter()
        .filter_map(|(stream, source)| Some(channel.send(stream, source?)))
        .collect();

    let next = || protocol::receive(&control)?.ok_or_else(|| io::Error::other("its jail was killed"));
    let (stages, mut descriptors) = match next()? {
        (Report::Ready { stages }, descriptors) => (stages.len(), descriptors),
        (report, _) => return end(&channel, report),
    };
    let mounts: Vec<OwnedFd> = descriptors.drain(..2 * stages).collect();
    let names = descriptors.pop_if(|_| has_names).map(|socket| Arc::new(UdpSocket::from(socket)));
    carry_sockets(&channel, descriptors, names.clone());
    protocol::send(&control, &START, &[])?;
    let (signals, listener) = (control.try_clone()?, channel.clone());
    thread::spawn(move || {
        while let Ok(message) = listener.hear(&mut heard) {
            let _ = match (message, &terminal, &names) {
                (ToGuest::Signal(signal), ..) => protocol::send(&signals, &signal, &[]),
                (ToGuest::Resize(window), Some(terminal), _) => system::set_window_size(terminal.as_raw_fd(), window),
                (ToGuest::Answer(asker, answer), _, Some(names)) => names.send_to(&answer, asker).map(drop),
                _ => Ok(()),
            };
        }
    });

    let (report, _) = next()?;
    printing.into_iter().for_each(|copy| drop(copy.join()));
    if is_staged {
        let uppers = mounts.chunks(2).map(|pair| system::path_of(&pair[1]).join(""));
        let (source, sink) = io::pipe()?;
        let sending = channel.send(CHANGES, source);
        match transfer::pack(&uppers.collect::<Vec<_>>(), sink) {
            // The host has refused the set, and says why.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
            packed => packed?,
        }
        let _ = sending.join();
    }
    end(&channel, report)
}

/// The host stops the machine once it has read everything.
fn end(channel: &Channel, report: Report) -> io::Result<()> {
    channel.say(&ToHost::Ended(report))?;
    rest()
}

fn rest() -> ! {
    loop {
        thread::park();
    }
}

fn carry_sockets(channel: &Arc<Channel>, listeners: Vec<OwnedFd>, names: Option<Arc<UdpSocket>>) {
    static NEXT_STREAM: AtomicU32 = AtomicU32::new(FIRST_CONNECTION);
    for (listener, channel) in listeners.into_iter().map(|listener| (TcpListener::from(listener), channel.clone())) {
        thread::spawn(move || {
            for connection in listener.incoming().flatten() {
                let stream = NEXT_STREAM.fetch_add(1, Ordering::Relaxed);
                let _ = connection.local_addr().and_then(|address| {
                    super::join(&channel, stream, connection, || channel.say(&ToHost::Connect(stream, address)))
                });
            }
        });
    }
    if let Some((names, channel)) = names.zip(Some(channel.clone())) {
        thread::spawn(move || {
            let mut query = [0; 512];
            while let Ok((length, asker)) = names.recv_from(&mut query) {
                let _ = channel.say(&ToHost::Query(asker, query[..length].to_vec()));
            }
        });
    }
}
