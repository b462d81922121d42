//! Bringing a guest up to where it waits for its run. An emulated one takes seconds to boot, so it is saved the first
//! time, and resumed after that.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::channel::{Channel, ToGuest, ToHost};
use super::machine::Machine;
use super::monitor::{self, Monitor};
use super::saved::{Saved, State};
use crate::platform::helper::Step;
use crate::platform::protocol::Order;
use crate::platform::{confine, system};

const BOOT_TIME: Duration = Duration::from_secs(180);
const CONSOLE_LINES: usize = 6;

pub(super) struct Qemu {
    pub(super) process: Child,
    /// Keeps the end of what QEMU and the guest's kernel print.
    console: JoinHandle<String>,
    pub(super) channel: Arc<Channel>,
    pub(super) heard: BufReader<UnixStream>,
}

/// Only while the helper has one thread.
pub(super) fn bring_up(machine: Machine, archive: File, jail: &Order, control: &UnixStream) -> Result<Qemu, String> {
    if let Some(saved) = &machine.saved
        && let Ok(state) = saved.open()
    {
        let (mut qemu, monitor) = Qemu::start(machine.resuming(), jail)?;
        if qemu.resume(monitor, state).is_ok() {
            return Ok(qemu);
        }
        qemu.last_words();
        saved.remove();
    }
    let (mut qemu, monitor) = Qemu::start(machine.booting(archive).step("write the guest's first files")?, jail)?;
    end_with(control.try_clone().step("listen for signals")?);
    match qemu.boot(monitor, machine.saved) {
        Ok(()) => Ok(qemu),
        Err(error) => {
            let why = match error.kind() {
                ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => String::new(),
                ErrorKind::WouldBlock => " in time".to_owned(),
                _ => format!(" ({error})"),
            };
            Err(format!("the microVM did not start{why}: {}", qemu.last_words()))
        }
    }
}

/// When the control socket closes, the helper ends, and QEMU with it.
fn end_with(control: UnixStream) {
    thread::spawn(move || {
        while poll(&mut [PollFd::new(control.as_fd(), PollFlags::empty())], PollTimeout::NONE).is_err() {}
        std::process::exit(0)
    });
}

impl Qemu {
    /// The socket is the monitor's.
    fn start(mut command: Command, jail: &Order) -> Result<(Self, UnixStream), String> {
        let (line, guests) = UnixStream::pair().step("open its channel")?;
        let (monitor, qemus) = UnixStream::pair().step("open QEMU's monitor")?;
        let (console, printed) = io::pipe().step("open its console")?;
        let channel = Channel::new(line.try_clone().map(OwnedFd::from).step("open its channel")?.into());
        command.stdin(OwnedFd::from(guests)).stdout(OwnedFd::from(qemus)).stderr(printed);
        let process = system::spawn_prepared(command, confine::preparation(jail)?).step("start QEMU")?;
        let console = thread::spawn(move || last_lines(BufReader::new(console)));
        Ok((Self { process, console, channel, heard: BufReader::new(line) }, monitor))
    }

    fn boot(&mut self, monitor: UnixStream, saved: Option<Saved>) -> io::Result<()> {
        self.heard.get_ref().set_read_timeout(Some(BOOT_TIME))?;
        let ToHost::Booted = self.channel.hear(&mut self.heard)? else { return Err(ErrorKind::InvalidData.into()) };
        if let Some(saved) = saved {
            let mut monitor = Monitor::greet(monitor)?;
            // Where it cannot be kept, the next run boots too.
            let _ = saved.keep(|stream| monitor.save(stream));
            monitor.let_guest_run()?;
        }
        self.wake()
    }

    fn resume(&mut self, monitor: UnixStream, state: State) -> io::Result<()> {
        self.heard.get_ref().set_read_timeout(Some(monitor::PATIENCE))?;
        let mut monitor = Monitor::greet(monitor)?;
        state.read(|stream| monitor.load(stream))?;
        monitor.let_guest_run().and_then(|()| self.wake())
    }

    fn wake(&mut self) -> io::Result<()> {
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).map_err(io::Error::other)?;
        self.channel.say(&ToGuest::Wake(seed))?;
        let ToHost::Awake = self.channel.hear(&mut self.heard)? else { return Err(ErrorKind::InvalidData.into()) };
        self.heard.get_ref().set_read_timeout(None)
    }

    pub(super) fn last_words(mut self) -> String {
        let _ = self.process.kill().and_then(|()| self.process.wait());
        self.console.join().unwrap_or_default()
    }
}

fn last_lines(mut console: impl BufRead) -> String {
    let mut lines = Vec::new();
    loop {
        let mut line = Vec::new();
        if !matches!(console.by_ref().take(400).read_until(b'\n', &mut line), Ok(1..)) {
            return lines.join("\n");
        }
        // The trace of a panic would push its cause out.
        if !lines.last().is_some_and(|last: &String| last.contains("Kernel panic")) {
            lines.push(String::from_utf8_lossy(line.trim_ascii()).into_owned());
            lines.drain(..lines.len().saturating_sub(CONSOLE_LINES));
        }
    }
}
