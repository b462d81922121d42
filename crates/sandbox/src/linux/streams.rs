//! The program's standard streams. Its output passes through here, to be counted and cleared of secrets.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::{self, JoinHandle};

use grantwall_credentials::Scrubber;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::termios::{self, LocalFlags, SetArg, SpecialCharacterIndices, Termios};

use super::system;

const TAIL_BYTES: usize = 8 << 10;
/// What a terminal holds of unread input.
const TYPED_BYTES: usize = 4096;

pub(super) struct Streams {
    /// Where the program's output arrives, and where it goes on to. The errors come last.
    outputs: Vec<(File, Option<File>)>,
    /// Our end of the program's terminal.
    terminal: Option<File>,
}

pub(super) struct Relay {
    copies: Vec<JoinHandle<Vec<u8>>>,
    terminal: Option<(File, Termios)>,
    /// Closing it stops the copy of the keyboard.
    _keyboard: Option<io::PipeWriter>,
    printed: Arc<AtomicU64>,
    most: u64,
}

fn own(stream: impl AsFd) -> io::Result<File> {
    Ok(stream.as_fd().try_clone_to_owned()?.into())
}

impl Streams {
    /// Also gives the program's ends.
    pub(super) fn attach(is_attached: bool) -> io::Result<(Self, [OwnedFd; 3])> {
        let identity = |stream: &File| nix::sys::stat::fstat(stream).map(|stat| (stat.st_dev, stat.st_ino)).ok();
        let (output, errors) = (own(io::stdout())?, own(io::stderr())?);
        // One destination gets one stream, which keeps the order of the two.
        let is_merged = !is_attached || identity(&output) == identity(&errors);
        let is_foreground = nix::unistd::tcgetpgrp(io::stdin()) == Ok(nix::unistd::getpgrp());
        let has_terminal = is_attached && is_foreground && output.is_terminal();
        let (input, ours, theirs): (File, OwnedFd, OwnedFd) = if has_terminal {
            let pair = nix::pty::openpty(None, &termios::tcgetattr(io::stdin())?)?;
            [&pair.master, &pair.slave]
                .into_iter()
                .try_for_each(|end| fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC)).map(drop))?;
            system::copy_window_size(output.as_raw_fd(), pair.master.as_raw_fd())?;
            (own(&pair.slave)?, pair.master, pair.slave)
        } else {
            let input = if is_attached { own(io::stdin()) } else { File::open("/dev/null") }?;
            io::pipe().map(|(reader, writer)| (input, reader.into(), writer.into()))?
        };
        let terminal = has_terminal.then(|| own(&ours)).transpose()?;
        let mut outputs = vec![(File::from(ours), is_attached.then_some(output))];
        let their_errors = if is_merged {
            theirs.try_clone()?
        } else {
            let (reader, writer) = io::pipe()?;
            outputs.push((OwnedFd::from(reader).into(), Some(errors)));
            writer.into()
        };
        Ok((Self { outputs, terminal }, [input.into(), theirs, their_errors]))
    }

    pub(super) fn terminal_descriptor(&self) -> Option<RawFd> {
        self.terminal.as_ref().map(|_| 0)
    }

    pub(super) fn relay(
        self,
        scrubber: &Scrubber,
        most: u64,
        on_limit: impl Fn() + Clone + Send + 'static,
    ) -> io::Result<Relay> {
        let printed = Arc::new(AtomicU64::new(0));
        let mut relay = Relay { copies: Vec::new(), terminal: None, _keyboard: None, printed: printed.clone(), most };
        if let Some(terminal) = self.terminal {
            // The program's own terminal does the echoing and the line editing, and turns Ctrl-C into a signal.
            let (usual, keyboard, (stop, keep)) = (termios::tcgetattr(io::stdin())?, own(io::stdin())?, io::pipe()?);
            let mut raw = usual.clone();
            termios::cfmakeraw(&mut raw);
            let (mut program, typed) = (terminal.try_clone()?, typed_ahead(&keyboard, &usual)?);
            (relay.terminal, relay._keyboard) = (Some((terminal, usual)), Some(keep));
            termios::tcsetattr(io::stdin(), SetArg::TCSANOW, &raw)?;
            thread::spawn(move || program.write_all(&typed).and_then(|()| copy_keys(keyboard, program, &stop)));
        }
        for (source, sink) in self.outputs {
            let (scrubber, printed, on_limit) = (scrubber.clone(), printed.clone(), on_limit.clone());
            relay.copies.push(thread::spawn(move || copy_output(source, sink, scrubber, (&printed, most), on_limit)));
        }
        Ok(relay)
    }
}

/// The lines that were typed while the sandbox was built. On a raw terminal, a Ctrl-D among them would read as a NUL.
fn typed_ahead(mut keyboard: &File, usual: &Termios) -> io::Result<Vec<u8>> {
    let (mut typed, mut line) = (Vec::new(), [0; TYPED_BYTES]);
    while usual.local_flags.contains(LocalFlags::ICANON) && typed.len() < TYPED_BYTES {
        let mut waited = [PollFd::new(keyboard.as_fd(), PollFlags::POLLIN)];
        if poll(&mut waited, PollTimeout::ZERO).is_err() || waited[0].revents() != Some(PollFlags::POLLIN) {
            break;
        }
        let count = keyboard.read(&mut line)?;
        typed.extend_from_slice(&line[..count]);
        // Only Ctrl-D hands over less than a whole line.
        if !line[..count].ends_with(b"\n") {
            typed.push(usual.control_chars[SpecialCharacterIndices::VEOF as usize]);
        }
    }
    Ok(typed)
}

fn copy_keys(mut keyboard: File, mut program: File, stop: &io::PipeReader) -> io::Result<()> {
    let mut keys = [0; 1024];
    loop {
        let mut waited =
            [PollFd::new(keyboard.as_fd(), PollFlags::POLLIN), PollFd::new(stop.as_fd(), PollFlags::POLLIN)];
        match poll(&mut waited, PollTimeout::NONE) {
            Err(nix::Error::EINTR) => continue,
            polled if polled.is_err() || waited[1].any() != Some(false) => return Ok(()),
            _ => {}
        }
        match keyboard.read(&mut keys)? {
            0 => return Ok(()),
            count => program.write_all(&keys[..count])?,
        }
    }
}

/// Gives the last of it. When the reader has gone, the source is closed, and the program meets a broken pipe as usual.
fn copy_output(
    mut source: File,
    mut sink: Option<File>,
    mut scrubber: Scrubber,
    (printed, most): (&AtomicU64, u64),
    on_limit: impl Fn(),
) -> Vec<u8> {
    let (mut buffer, mut tail) = (vec![0; 64 << 10], Vec::new());
    loop {
        let count = match source.read(&mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            // A terminal whose other side is closed gives an error in place of an end.
            read => read.unwrap_or(0),
        };
        let room = most.saturating_sub(printed.fetch_add(count as u64, Ordering::Relaxed));
        let is_cut = count as u64 > room;
        let text = if count == 0 { scrubber.finish() } else { scrubber.push(&buffer[..count.min(room as usize)]) };
        tail.extend_from_slice(&text[text.len().saturating_sub(TAIL_BYTES)..]);
        tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
        let is_unread = sink.as_mut().is_some_and(|sink| sink.write_all(&text).is_err());
        if is_cut {
            on_limit();
        }
        if count == 0 || is_cut || is_unread {
            return tail;
        }
    }
}

impl Relay {
    /// Says whether the program has a terminal of its own, which then tells it of the new size.
    pub(super) fn resize(&self) -> bool {
        self.terminal.as_ref().is_some_and(|(terminal, _)| system::copy_window_size(0, terminal.as_raw_fd()).is_ok())
    }

    /// The tail of the errors, and whether output was cut at its limit.
    pub(super) fn finish(mut self) -> (String, bool) {
        let tail = self
            .copies
            .drain(..)
            .map(|copy| copy.join().unwrap_or_default())
            .collect::<Vec<_>>()
            .pop()
            .unwrap_or_default();
        (String::from_utf8_lossy(&tail).into_owned(), self.printed.load(Ordering::Relaxed) > self.most)
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        if let Some((_, usual)) = &self.terminal {
            let _ = termios::tcsetattr(io::stdin(), SetArg::TCSADRAIN, usual);
        }
    }
}
