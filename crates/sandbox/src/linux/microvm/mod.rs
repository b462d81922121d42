//! The microVM tier, on the host. QEMU runs in a jail of the same plan, where it can write nothing. The helper stands
//! beside it: it joins the guest's connections to the proxy, and repeats the guest's writes on the jail's overlays.

mod channel;
mod drivers;
mod guest;
mod machine;
mod monitor;
mod options;
mod qemu;
mod saved;
mod transfer;

use std::collections::BTreeSet;
use std::io::{self, BufReader, Read};
use std::net::{SocketAddr, TcpStream, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use channel::{CHANGES, Channel, ERRORS, FIRST_CONNECTION, INPUT, OUTPUT, Start, ToGuest, ToHost};
use grantwall_core::plan::{Exposure, Isolation, Plan, Runtime, Writes};
use grantwall_core::policy::RunLimits;
pub(super) use guest::guest;
use machine::Machine;
use nix::sys::termios::{self, SetArg};
use signal_hook::consts::SIGWINCH;

use super::helper::{self, Step};
use super::overlay::Marks;
use super::protocol::{self, Order, Report, START};
use super::{mounts, system};
use crate::Provisions;

/// The helper's role as a guest's first process.
pub(super) const GUEST: &str = "guest";
const NAME_TIME: Duration = Duration::from_secs(2);

/// The plan's places, on this machine's system, with QEMU's own folder.
fn around_qemu(plan: &Plan, runtime: &Runtime) -> Order {
    let mut plan = Plan { isolation: Isolation::Jail, files: Default::default(), ..plan.clone() };
    let prefix = runtime.program.ancestors().nth(2).filter(|prefix| plan.exposure(prefix).is_none());
    let folders = prefix.into_iter().flat_map(|prefix| ["bin", "lib", "share"].map(|name| prefix.join(name)));
    plan.places
        .extend(folders.filter(|folder| folder.exists()).map(|folder| (folder, Exposure::Read)).collect::<Vec<_>>());
    Order { plan, provisions: Provisions::default(), terminal: None, folder: None, engine_env: Vec::new() }
}

pub(super) fn serve(control: &UnixStream, order: Order, sockets: BTreeSet<PathBuf>) -> Result<Report, String> {
    let runtime = order.plan.runtime.clone().ok_or("the plan names no microVM")?;
    let machine = Machine::gather(&order.plan, &runtime).step("read the prepared kernel and its modules")?;
    let mut jail = around_qemu(&order.plan, &runtime);
    let (stages, mut descriptors) = mounts::lay(&jail, Marks::User, sockets)?;
    let archive = machine.lay(&order.plan).step("lay out the microVM")?;
    mounts::enter()?;
    descriptors.extend(helper::open_sockets(&order)?);

    (jail.plan.places, jail.plan.limits) = (Default::default(), RunLimits::default());
    let mut qemu = qemu::bring_up(machine, archive, &jail, control)?;
    let channel = qemu.channel.clone();
    let (input, is_staged) = (Input::take(&order).step("take its terminal")?, order.plan.writes == Writes::Staged);
    let (provisions, most_file_bytes) = (order.provisions.clone(), order.plan.limits.file_bytes.unwrap_or(u64::MAX));
    follow(control.try_clone().step("listen for signals")?, channel.clone(), order, runtime.user, input);

    let ((changes, sink), views) = (io::pipe().step("open its channel")?, stages.clone());
    let unpacked = thread::spawn(move || transfer::unpack(BufReader::new(changes), &views, most_file_bytes));
    channel.receive(CHANGES, sink);
    let printing = [(OUTPUT, io::stdout().as_fd()), (ERRORS, io::stderr().as_fd())]
        .map(|(stream, sink)| sink.try_clone_to_owned().map(|sink| channel.receive(stream, sink)));
    protocol::send(control, &Report::Ready { stages }, &descriptors).step("hand out its sockets")?;
    drop(descriptors);

    let report = attend(&channel, &mut qemu.heard, &provisions);
    if report.is_ok() {
        let _ = qemu.process.kill();
    }
    channel.close();
    printing.into_iter().flatten().for_each(|copy| drop(copy.join()));
    let unpacked = unpacked.join().unwrap_or_else(|_| Err(io::ErrorKind::Other.into()));
    match report.map_err(|error| format!("the microVM broke off ({error}): {}", qemu.last_words()))? {
        Report::Exited(status) if is_staged => match unpacked {
            Ok(()) => Ok(Report::Exited(status)),
            Err(error) => Err(format!("nothing landed, since the microVM's change set is refused: {error}")),
        },
        report => Ok(report),
    }
}

/// The run's standard input, and where that is a terminal, the changes of its size.
struct Input {
    stream: OwnedFd,
    resized: Option<signal_hook::iterator::Signals>,
}

impl Input {
    fn take(order: &Order) -> io::Result<Self> {
        let resized = order.terminal.map(|terminal| {
            // The guest has a terminal of its own, which does the echoing and turns Ctrl-C into a signal.
            let mut raw = termios::tcgetattr(io::stdin())?;
            termios::cfmakeraw(&mut raw);
            termios::tcsetattr(io::stdin(), SetArg::TCSANOW, &raw)?;
            nix::unistd::setsid()?;
            system::take_terminal(terminal)?;
            signal_hook::iterator::Signals::new([SIGWINCH])
        });
        Ok(Self { stream: io::stdin().as_fd().try_clone_to_owned()?, resized: resized.transpose()? })
    }
}

/// Passes the start and the signals on. When the control socket closes, the helper ends, and QEMU with it.
fn follow(control: UnixStream, channel: Arc<Channel>, order: Order, user: u32, input: Input) {
    let identity = |stream: &dyn AsFd| nix::sys::stat::fstat(stream).map(|stat| (stat.st_dev, stat.st_ino)).ok();
    let is_merged = identity(&io::stdout()) == identity(&io::stderr());
    let window = || system::window_size(0).unwrap_or_default();
    thread::spawn(move || {
        if let Ok(Some((START, _))) = protocol::receive(&control) {
            let start = Start { order, user, now: jiff::Timestamp::now(), is_merged, window: window() };
            let _ = channel.say(&ToGuest::Start(start.into()));
            channel.send(INPUT, input.stream);
            if let Some((mut resized, channel)) = input.resized.zip(Some(channel.clone())) {
                thread::spawn(move || resized.forever().try_for_each(|_| channel.say(&ToGuest::Resize(window()))));
            }
            // A guest that reads nothing must not keep the helper from seeing the socket close.
            let (signals, waiting) = std::sync::mpsc::sync_channel(64);
            thread::spawn(move || waiting.iter().try_for_each(|signal| channel.say(&ToGuest::Signal(signal))));
            while let Ok(Some((signal, _))) = protocol::receive(&control) {
                let _ = signals.try_send(signal);
            }
        }
        std::process::exit(0)
    });
}

/// Serves the guest until it reports its end. It reaches only the addresses that the proxy listens on.
fn attend(channel: &Arc<Channel>, line: &mut impl Read, provisions: &Provisions) -> io::Result<Report> {
    loop {
        match channel.hear(line)? {
            ToHost::Connect(stream @ FIRST_CONNECTION.., address) => {
                let is_open = provisions.listen.contains(&address) && !channel.is_crowded();
                match is_open.then(|| TcpStream::connect(address).ok()).flatten() {
                    Some(connection) => join(channel, stream, connection, || Ok(()))?,
                    None => channel.refuse(stream)?,
                }
            }
            ToHost::Query(asker, query) => {
                let answer = provisions.name_server.and_then(|server| look_up(server, &query).ok());
                answer.map(|answer| channel.say(&ToGuest::Answer(asker, answer))).transpose()?;
            }
            ToHost::Ended(report) => return Ok(report),
            ToHost::Booted | ToHost::Awake | ToHost::Connect(..) => return Err(io::ErrorKind::InvalidData.into()),
        }
    }
}

/// `announce` runs when an answer can be taken, and before anything is sent.
fn join(
    channel: &Arc<Channel>,
    stream: u32,
    connection: TcpStream,
    announce: impl Fn() -> io::Result<()>,
) -> io::Result<()> {
    connection.set_nodelay(true)?;
    channel.receive(stream, connection.try_clone()?);
    announce()?;
    channel.send(stream, connection);
    Ok(())
}

fn look_up(server: SocketAddr, query: &[u8]) -> io::Result<Vec<u8>> {
    let (socket, mut answer) = (UdpSocket::bind((server.ip(), 0))?, [0; 1024]);
    socket.set_read_timeout(Some(NAME_TIME)).and_then(|()| socket.send_to(query, server))?;
    socket.recv(&mut answer).map(|length| answer[..length].to_vec())
}
