//! The one channel between a guest and its host: messages, and numbered streams of bytes.
//!
//! A stream's sender waits for credit, so a reader that stalls holds up no other stream and no signal. The host takes
//! the guest to be hostile: every frame, queue and count is bounded.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::mpsc::{SyncSender, TryRecvError, TrySendError, sync_channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::platform::protocol::{Order, Report};

pub(super) const INPUT: u32 = 0;
pub(super) const OUTPUT: u32 = 1;
pub(super) const ERRORS: u32 = 2;
pub(super) const CHANGES: u32 = 3;
pub(super) const FIRST_CONNECTION: u32 = 4;

const CHUNK_BYTES: usize = 32 << 10;
/// Chunks that a stream may have under way.
const WINDOW: usize = 8;
const MOST_MESSAGE_BYTES: usize = 16 << 20;
/// Each direction of a connection is a thread.
const MOST_THREADS: usize = 800;

const MESSAGE: u8 = 0;
const DATA: u8 = 1;
const END: u8 = 2;
const CREDIT: u8 = 3;
/// The stream's reader has gone.
const STOP: u8 = 4;

#[derive(Serialize, Deserialize)]
pub(super) struct Start {
    pub(super) order: Order,
    pub(super) user: u32,
    pub(super) now: jiff::Timestamp,
    /// Output and errors go to one place, and stay in their order.
    pub(super) is_merged: bool,
    pub(super) window: [u16; 2],
}

#[derive(Serialize, Deserialize)]
pub(super) enum ToGuest {
    /// With a seed, since guests that resume from one file would draw the same random numbers.
    Wake([u8; 32]),
    Start(Box<Start>),
    Signal(i32),
    Resize([u16; 2]),
    Answer(SocketAddr, Vec<u8>),
}

#[derive(Serialize, Deserialize)]
pub(super) enum ToHost {
    /// It has touched nothing of the run, and can be saved.
    Booted,
    Awake,
    Connect(u32, SocketAddr),
    /// For the name server, with who asked.
    Query(SocketAddr, Vec<u8>),
    Ended(Report),
}

pub(super) struct Channel {
    line: Mutex<File>,
    chunks: Mutex<HashMap<u32, SyncSender<Vec<u8>>>>,
    credits: Mutex<HashMap<u32, SyncSender<()>>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Channel {
    pub(super) fn new(line: File) -> Arc<Self> {
        Arc::new(Self { line: line.into(), chunks: Mutex::default(), credits: Mutex::default() })
    }

    fn put(&self, kind: u8, stream: u32, body: &[u8]) -> io::Result<()> {
        lock(&self.line)
            .write_all(&[&[kind], &stream.to_le_bytes()[..], &(body.len() as u32).to_le_bytes(), body].concat())
    }

    pub(super) fn say(&self, message: &impl Serialize) -> io::Result<()> {
        self.put(MESSAGE, 0, &serde_json::to_vec(message)?)
    }

    /// The next message. The streams move only while someone waits here.
    pub(super) fn hear<T: DeserializeOwned>(&self, line: &mut impl Read) -> io::Result<T> {
        let broken = || io::Error::other("the other end broke the channel's rules");
        loop {
            let mut head = [0; 9];
            line.read_exact(&mut head)?;
            let [kind, a, b, c, d, length @ ..] = head;
            let (stream, length) = (u32::from_le_bytes([a, b, c, d]), u32::from_le_bytes(length) as usize);
            if length > if kind == MESSAGE { MOST_MESSAGE_BYTES } else { CHUNK_BYTES } {
                return Err(broken());
            }
            let mut body = vec![0; length];
            line.read_exact(&mut body)?;
            match kind {
                MESSAGE => return Ok(serde_json::from_slice(&body)?),
                DATA => {
                    let queued = lock(&self.chunks).get(&stream).map(|chunks| chunks.try_send(body));
                    if matches!(queued, Some(Err(TrySendError::Full(_)))) {
                        return Err(broken());
                    }
                }
                END => drop(lock(&self.chunks).remove(&stream)),
                CREDIT => drop(lock(&self.credits).get(&stream).map(|credits| credits.try_send(()))),
                STOP => drop(lock(&self.credits).remove(&stream)),
                _ => return Err(broken()),
            }
        }
    }

    pub(super) fn is_crowded(self: &Arc<Self>) -> bool {
        Arc::strong_count(self) > MOST_THREADS
    }

    /// Tells the other end that a stream is closed both ways.
    pub(super) fn refuse(&self, stream: u32) -> io::Result<()> {
        self.put(END, stream, &[]).and_then(|()| self.put(STOP, stream, &[]))
    }

    /// Ends every stream that comes in, after what has arrived of it.
    pub(super) fn close(&self) {
        lock(&self.chunks).clear();
    }

    pub(super) fn send(self: &Arc<Self>, stream: u32, source: impl Into<OwnedFd>) -> JoinHandle<io::Result<()>> {
        let (channel, mut source, (giver, credits)) = (self.clone(), File::from(source.into()), sync_channel(WINDOW));
        lock(&self.credits).insert(stream, giver);
        thread::spawn(move || {
            let (mut chunk, mut under_way) = (vec![0; CHUNK_BYTES], 0_usize);
            loop {
                let count = match source.read(&mut chunk) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                    Ok(count @ 1..) => count,
                    _ => break,
                };
                let credit = if under_way < WINDOW { credits.try_recv() } else { credits.recv().map_err(Into::into) };
                match credit {
                    Ok(()) => {}
                    Err(TryRecvError::Empty) => under_way += 1,
                    Err(TryRecvError::Disconnected) => break,
                }
                channel.put(DATA, stream, &chunk[..count])?;
            }
            lock(&channel.credits).remove(&stream);
            channel.put(END, stream, &[])
        })
    }

    pub(super) fn receive(self: &Arc<Self>, stream: u32, sink: impl Into<OwnedFd>) -> JoinHandle<()> {
        let (channel, mut sink, (giver, chunks)) =
            (self.clone(), File::from(sink.into()), sync_channel::<Vec<u8>>(WINDOW));
        lock(&self.chunks).insert(stream, giver);
        thread::spawn(move || {
            for chunk in chunks {
                if sink.write_all(&chunk).is_err() {
                    let _ = channel.put(STOP, stream, &[]);
                    break;
                }
                let _ = channel.put(CREDIT, stream, &[]);
            }
            // A socket has another descriptor for its other direction, so closing this one would say nothing.
            let _ = nix::sys::socket::shutdown(sink.as_raw_fd(), nix::sys::socket::Shutdown::Write);
        })
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixStream;

    use super::*;

    fn frame(kind: u8, length: u32, body: &[u8]) -> Vec<u8> {
        [&[kind], &OUTPUT.to_le_bytes()[..], &length.to_le_bytes(), body].concat()
    }

    #[test]
    fn a_stalled_stream_holds_up_no_message_and_arrives_whole() {
        let (here, there) = UnixStream::pair().unwrap();
        let [sender, receiver] =
            [&here, &there].map(|end| Channel::new(OwnedFd::from(end.try_clone().unwrap()).into()));
        let ((source, mut feed), (mut drain, sink)) = (io::pipe().unwrap(), io::pipe().unwrap());
        let bytes: Vec<u8> = (0..3_000_000_u32).map(|number| (number % 251) as u8).collect();
        let (fed, listener, (heard, messages)) = (bytes.clone(), sender.clone(), std::sync::mpsc::channel());
        receiver.receive(OUTPUT, sink);
        sender.send(OUTPUT, source);
        feed.write_all(&fed[..WINDOW * CHUNK_BYTES / 2]).unwrap_or_default();
        thread::spawn(move || listener.hear::<u8>(&mut &here));
        thread::spawn(move || while receiver.hear::<u8>(&mut &there).is_ok_and(|it| heard.send(it).is_ok()) {});
        thread::spawn(move || feed.write_all(&fed[WINDOW * CHUNK_BYTES / 2..]));
        sender.say(&7).unwrap();
        assert_eq!(messages.recv().unwrap(), 7);
        let mut arrived = Vec::new();
        drain.read_to_end(&mut arrived).unwrap();
        assert!(arrived == bytes);
    }

    #[test]
    fn a_guest_that_breaks_the_rules_is_cut_off() {
        let flood = frame(DATA, CHUNK_BYTES as u32, &[0; CHUNK_BYTES]).repeat(4 * WINDOW);
        for sent in [frame(MESSAGE, u32::MAX, &[]), frame(DATA, 1 << 20, &[]), frame(9, 0, &[]), flood] {
            let (channel, (_unread, sink)) = (Channel::new(tempfile::tempfile().unwrap()), io::pipe().unwrap());
            channel.receive(OUTPUT, sink);
            assert!(channel.hear::<u8>(&mut sent.as_slice()).unwrap_err().to_string().contains("rules"));
        }
    }
}
