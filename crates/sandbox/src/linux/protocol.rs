//! Messages between the outside of a sandbox and its helper: a length, then JSON, with descriptors attached.

use std::ffi::OsString;
use std::io::{self, IoSlice, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use grantwall_core::plan::Plan;
use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};
use nix::unistd::{dup2_stderr, dup2_stdin, dup2_stdout};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::system;
use crate::Provisions;

/// After the order come numbers: this one first, then signals to pass on.
pub(super) const START: i32 = 0;

/// It comes with the three standard streams.
#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub(super) plan: Plan,
    pub(super) provisions: Provisions,
    /// The standard stream that is the run's own terminal.
    pub(super) terminal: Option<RawFd>,
    /// A container's scratch folder.
    pub(super) folder: Option<PathBuf>,
    /// For a container's engine alone.
    pub(super) engine_env: Vec<(OsString, OsString)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Report {
    /// With each stage's view and upper folder, then the listeners, then the name server's socket.
    Ready {
        stages: Vec<PathBuf>,
    },
    Failed(String),
    NoSuchProgram,
    NotExecutable,
    Exited(u8),
}

pub(super) fn send(mut socket: &UnixStream, message: &impl Serialize, descriptors: &[OwnedFd]) -> io::Result<()> {
    let body = serde_json::to_vec(message)?;
    send_bytes(socket, &body.len().to_ne_bytes(), descriptors).and_then(|()| socket.write_all(&body))
}

/// Only for so few bytes that the socket takes them at once.
pub(super) fn send_bytes(socket: &UnixStream, bytes: &[u8], descriptors: &[OwnedFd]) -> io::Result<()> {
    let raw: Vec<RawFd> = descriptors.iter().map(AsRawFd::as_raw_fd).collect();
    let rights: Vec<ControlMessage> =
        (!raw.is_empty()).then_some(ControlMessage::ScmRights(&raw)).into_iter().collect();
    sendmsg::<()>(socket.as_raw_fd(), &[IoSlice::new(bytes)], &rights, MsgFlags::MSG_NOSIGNAL, None)?;
    Ok(())
}

/// `None` once the other side has closed the socket.
pub(super) fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<Option<(T, Vec<OwnedFd>)>> {
    let mut length = [0; size_of::<usize>()];
    let (received, descriptors) = system::receive_with_descriptors(socket, &mut length)?;
    if received < length.len() {
        return Ok(None);
    }
    let mut body = vec![0; usize::from_ne_bytes(length)];
    socket.read_exact(&mut body)?;
    Ok(Some((serde_json::from_slice(&body)?, descriptors)))
}

pub(super) fn socket_on_input() -> io::Result<UnixStream> {
    io::stdin().as_fd().try_clone_to_owned().map(UnixStream::from)
}

pub(super) fn set_streams([input, output, errors]: [impl AsFd; 3]) -> io::Result<()> {
    Ok(dup2_stdin(input).and_then(|()| dup2_stdout(output)).and_then(|()| dup2_stderr(errors))?)
}

/// Takes an order with the standard streams, and gives the descriptors that came after those.
pub(super) fn adopt(socket: &UnixStream) -> io::Result<(Order, Vec<OwnedFd>)> {
    let (order, mut descriptors) = receive(socket)?.ok_or(io::ErrorKind::UnexpectedEof)?;
    set_streams(descriptors.first_chunk().ok_or(io::ErrorKind::InvalidData)?.each_ref())?;
    Ok((order, descriptors.split_off(3)))
}
