//! QEMU's control socket (QMP), by which a guest is saved and resumed. The guest's state crosses another socket, so
//! QEMU never holds the file.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use serde_json::{Value, json};

use crate::platform::protocol;

/// They put the socket on QEMU's standard output.
pub(super) const OPTIONS: &str = "-chardev socket,id=monitor,fd=1 -mon monitor,mode=control";
/// QEMU then waits for a guest, and boots none.
pub(super) const TO_RESUME: &str = "-incoming defer";
pub(super) const PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct Monitor(BufReader<UnixStream>);

impl Monitor {
    pub(super) fn greet(socket: UnixStream) -> io::Result<Self> {
        socket.set_read_timeout(Some(PATIENCE))?;
        let mut monitor = Self(BufReader::new(socket));
        monitor.ask("qmp_capabilities", json!({}), &[]).map(|_| monitor)
    }

    fn ask(&mut self, command: &str, arguments: Value, descriptors: &[OwnedFd]) -> io::Result<Value> {
        let request = json!({"execute": command, "arguments": arguments}).to_string();
        protocol::send_bytes(self.0.get_ref(), request.as_bytes(), descriptors)?;
        // The greeting and events come between the answers.
        for line in self.0.by_ref().lines() {
            let mut answer: Value = serde_json::from_str(&line?)?;
            if let Some(error) = answer.get("error") {
                return Err(io::Error::other(format!("QEMU refused `{command}`: {}", error["desc"])));
            }
            if let Some(result) = answer.get_mut("return") {
                return Ok(result.take());
            }
        }
        Err(io::ErrorKind::UnexpectedEof.into())
    }

    /// Gives this end of the socket that the guest's state crosses.
    fn migrate(&mut self, command: &str) -> io::Result<UnixStream> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(PATIENCE)).and_then(|()| ours.set_write_timeout(Some(PATIENCE)))?;
        self.ask("getfd", json!({"fdname": "state"}), &[theirs.into()])?;
        self.ask(command, json!({"uri": "fd:state"}), &[]).map(|_| ours)
    }

    /// Leaves the guest paused, whether it is saved or not.
    pub(super) fn save(&mut self, sink: &mut dyn Write) -> io::Result<()> {
        self.ask("stop", json!({}), &[])?;
        // The usual rate is meant to spare a network.
        self.ask("migrate-set-parameters", json!({"max-bandwidth": 1_u64 << 40}), &[])?;
        let mut state = self.migrate("migrate")?;
        let written = io::copy(&mut BufReader::with_capacity(1 << 20, &state), sink);
        // On a full disk too, the guest can go on only once QEMU has closed its end.
        io::copy(&mut state, &mut io::sink()).and(written)?;
        let is_whole = self.ask("query-migrate", json!({}), &[])?["status"] == "completed";
        is_whole.then_some(()).ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
    }

    /// Leaves the guest paused. QEMU ends if it cannot take the state.
    pub(super) fn load(&mut self, source: &mut dyn Read) -> io::Result<()> {
        io::copy(&mut BufReader::with_capacity(1 << 20, source), &mut self.migrate("migrate-incoming")?)?;
        while self.ask("query-status", json!({}), &[])?["status"] == "inmigrate" {
            std::thread::sleep(Duration::from_millis(1));
        }
        Ok(())
    }

    /// Nothing controls QEMU after this.
    pub(super) fn let_guest_run(mut self) -> io::Result<()> {
        self.ask("cont", json!({}), &[]).map(drop)
    }
}
