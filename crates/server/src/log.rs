//! A JSON line on standard error for each request and each fault.

use std::io::{BufWriter, Write};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

const MOST_WAITING: usize = 8_192;
/// Under load the lines gather meanwhile, and no request has to wake the writer.
const PAUSE: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub(crate) struct Log(SyncSender<Vec<u8>>);

#[derive(Serialize)]
struct Line<'a, T> {
    level: &'a str,
    time: Timestamp,
    #[serde(flatten)]
    fields: T,
}

impl Log {
    pub(crate) fn start() -> Self {
        let (lines, waiting) = sync_channel::<Vec<u8>>(MOST_WAITING);
        std::thread::spawn(move || {
            for first in &waiting {
                let mut out = BufWriter::with_capacity(1 << 16, std::io::stderr());
                let mut lines = [first].into_iter().chain(waiting.try_iter());
                let _ = lines.try_for_each(|line| out.write_all(&line).and_then(|()| out.write_all(b"\n")));
                drop(out);
                std::thread::sleep(PAUSE);
            }
        });
        Self(lines)
    }

    /// A reader that has stopped reading must not stop the server, so a line may be lost.
    pub(crate) fn write(&self, level: &str, fields: impl Serialize) {
        if let Ok(line) = serde_json::to_vec(&Line { level, time: Timestamp::now(), fields }) {
            let _ = self.0.try_send(line);
        }
    }
}
