//! The outside of a sandbox. It starts the binary again as a helper, which builds the inside.

mod confine;
mod container;
mod helper;
mod host_sockets;
mod launch;
mod microvm;
mod mounts;
mod overlay;
mod own_code;
mod protocol;
mod seccomp;
mod streams;
mod system;

use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Child;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fs, thread};

use grantwall_core::decide::Cleared;
use grantwall_core::plan::{Engine, Isolation, Plan, Runtime, Starter};
use grantwall_credentials::Scrubber;
pub use helper::helper;
pub use launch::start_helper_early;
use protocol::{Order, Report, START};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH};
use streams::Streams;
pub(crate) use system::has_attribute;

use crate::runs::Scratch;
use crate::{End, Error, Finished, Provisions, Service, Sockets, Stage};

/// How long a program has to end by itself once it is told to.
const GRACE: Duration = Duration::from_secs(2);

/// Built and waiting. When it is dropped, all that runs in it ends.
pub struct Sandbox {
    helper: Option<Child>,
    control: UnixStream,
    streams: Option<Streams>,
    stages: Vec<Stage>,
    /// They keep the stages' mounts alive after the run.
    _mounts: Vec<OwnedFd>,
    time: Duration,
    output_bytes: u64,
    isolation: Isolation,
    /// Its helper reports an exit once nothing of the run can write, and then takes milliseconds to clear up.
    reports_early: bool,
    scratch: Option<Scratch>,
}

enum Event {
    Reported(Option<Report>),
    Signal(i32),
    OutputLimit,
}

impl Sandbox {
    /// A sandbox that `is_attached` has the caller's standard streams. Otherwise only the tail of its output is kept.
    pub fn build(plan: &Cleared<Plan>, provisions: Provisions, is_attached: bool) -> Result<(Self, Sockets), Error> {
        let (streams, theirs) = Streams::attach(is_attached)?;
        Self::prepare(theirs, plan, provisions, Some(streams))
    }

    /// Starts the program at once, with no limit on its time or its output.
    pub fn serve(plan: &Cleared<Plan>, provisions: Provisions) -> Result<(Service, Sockets), Error> {
        let ((input, output, errors), theirs) = crate::piped_streams()?;
        let (sandbox, sockets) = Self::prepare(theirs, plan, provisions, None)?;
        protocol::send(&sandbox.control, &START, &[])?;
        Ok((Service { sandbox, input, output, errors }, sockets))
    }

    /// Tells a service to end, and ends it if it does not.
    pub fn end(self) {
        let _ = protocol::send(&self.control, &SIGTERM, &[]);
        if self.control.set_read_timeout(Some(GRACE)).is_ok() {
            let _ = protocol::receive::<Report>(&self.control);
        }
    }

    fn prepare(
        theirs: [OwnedFd; 3],
        plan: &Cleared<Plan>,
        provisions: Provisions,
        streams: Option<Streams>,
    ) -> Result<(Self, Sockets), Error> {
        let (mut scratch, mut engine_env) = (None, Vec::new());
        if let Some(Runtime { starter: Starter::Container { engine, .. }, program, runs, .. }) = &plan.runtime {
            engine_env
                .extend(std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(container::is_for_engine)));
            scratch = Some(Scratch::new(runs, program, |folder| container::removal(*engine, folder))?);
        }
        let folder = scratch.as_ref().map(|scratch| scratch.folder.clone());
        let starter = plan.runtime.as_ref().map(|runtime| runtime.starter);
        let is_runc = matches!(starter, Some(Starter::Container { engine: Engine::Runc, .. }));
        let lock = scratch.as_ref().filter(|_| is_runc).map(|scratch| scratch.lock.try_clone()).transpose()?;
        let theirs: Vec<OwnedFd> = theirs.into_iter().chain(lock.map(Into::into)).collect();
        let (helper, control) = launch::next_helper()?;
        let mut sandbox = Self {
            helper: Some(helper),
            control,
            stages: Vec::new(),
            _mounts: Vec::new(),
            time: Duration::from_secs(plan.limits.seconds.unwrap_or(u64::MAX).min(u32::MAX.into())),
            output_bytes: plan.limits.output_bytes.unwrap_or(u64::MAX),
            streams: None,
            isolation: plan.isolation,
            reports_early: is_runc || matches!(plan.isolation, Isolation::Jail | Isolation::MicroVm),
            scratch,
        };
        let has_name_server = provisions.name_server.is_some();
        protocol::send(
            &sandbox.control,
            &Order {
                plan: (**plan).clone(),
                provisions,
                terminal: streams.as_ref().and_then(Streams::terminal_descriptor),
                folder,
                engine_env,
            },
            &theirs,
        )?;
        drop(theirs);
        sandbox.streams = streams;
        let (roots, mut descriptors) = match protocol::receive(&sandbox.control)? {
            Some((Report::Ready { stages }, descriptors)) => (stages, descriptors),
            Some((Report::Failed(why), _)) => return Err(Error::Unavailable(why)),
            _ => {
                return Err(Error::Unavailable(
                    "the sandbox's helper ended early; `grantwall doctor` tries each tier".into(),
                ));
            }
        };
        sandbox._mounts = descriptors.drain(..2 * roots.len()).collect();
        let path = |descriptor: &OwnedFd| system::path_of(descriptor).join("");
        let pairs = roots.into_iter().zip(sandbox._mounts.chunks(2));
        sandbox.stages =
            pairs.map(|(root, pair)| Stage { root, view: path(&pair[0]), upper: path(&pair[1]) }).collect();
        let name_server = descriptors.pop_if(|_| has_name_server).map(Into::into);
        Ok((sandbox, Sockets { listeners: descriptors.into_iter().map(Into::into).collect(), name_server }))
    }

    pub fn stages(&self) -> &[Stage] {
        &self.stages
    }

    /// Starts the program, and returns once it and all that it started have ended.
    pub fn run(&mut self, scrubber: &Scrubber) -> Result<Finished, Error> {
        let streams = self.streams.take().ok_or_else(|| Error::Unavailable("a sandbox runs once".into()))?;
        let (events, received) = mpsc::channel();
        let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH])?;
        let (listening, on_signal, on_report, reports) =
            (signals.handle(), events.clone(), events.clone(), self.control.try_clone()?);
        thread::spawn(move || signals.forever().try_for_each(|signal| on_signal.send(Event::Signal(signal))));
        thread::spawn(move || {
            on_report.send(Event::Reported(protocol::receive(&reports).ok().flatten().map(|(report, _)| report)))
        });
        let relay = streams.relay(scrubber, self.output_bytes, move || drop(events.send(Event::OutputLimit)))?;
        // The window may have changed while the sandbox was built.
        relay.resize();
        protocol::send(&self.control, &START, &[])?;

        let (mut deadline, mut forced) = (Instant::now() + self.time, None);
        let report = loop {
            let cause = match received.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(Event::Reported(report)) => break report,
                Ok(Event::Signal(SIGWINCH)) if relay.resize() => continue,
                Ok(Event::Signal(signal)) => {
                    // It may have ended this moment, which the next event says.
                    let _ = protocol::send(&self.control, &signal, &[]);
                    if signal != SIGTERM && signal != SIGHUP {
                        continue;
                    }
                    forced = forced.or(Some(End::Exited(128 + signal as u8)));
                    deadline = deadline.min(Instant::now() + GRACE);
                    continue;
                }
                Ok(Event::OutputLimit) => End::OutputLimit,
                Err(RecvTimeoutError::Timeout) if forced.is_none() => End::TimedOut,
                Err(_) => break None,
            };
            forced = forced.or(Some(cause));
            let _ = protocol::send(&self.control, &SIGTERM, &[]);
            deadline = Instant::now() + GRACE;
        };
        if self.reports_early && matches!(report, Some(Report::Exited(_))) && launch::may_leave_helper() {
            self.helper.take().map(|mut helper| thread::spawn(move || helper.wait()));
            self.scratch.iter_mut().for_each(|scratch| scratch.is_left_to_helper = true);
        }
        self.stop();
        listening.close();
        // An image's writes are whole only once its helper has reported.
        if self.isolation.has_image() && !matches!(report, Some(Report::Exited(_))) {
            self.stages.clear();
        }
        let (tail, is_cut) = relay.finish();
        match (forced.or(is_cut.then_some(End::OutputLimit)), report) {
            (Some(End::Exited(_)) | None, Some(Report::Exited(status))) => {
                Ok(Finished { end: End::Exited(status), tail })
            }
            (Some(end), _) => Ok(Finished { end, tail }),
            (_, Some(Report::NoSuchProgram)) => Ok(Finished { end: End::NoSuchProgram, tail }),
            (_, Some(Report::NotExecutable)) => Ok(Finished { end: End::NotExecutable, tail }),
            (_, Some(Report::Failed(why))) => Err(Error::Unavailable(why)),
            _ => Err(Error::Unavailable("the sandbox's helper was killed during the run".into())),
        }
    }

    /// The helper ends everything inside when its control socket closes, as it also does if this process is killed.
    fn stop(&mut self) {
        let _ = self.control.shutdown(Shutdown::Both);
        let _ = self.helper.take().map(|mut helper| helper.wait());
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.stop();
    }
}

pub(crate) fn user() -> Result<u32, Error> {
    Ok(nix::unistd::geteuid().as_raw())
}

/// Root in somebody's user namespace is an ordinary user to the kernel's accounting.
pub(crate) fn is_real_root() -> bool {
    let maps_root = |map: String| map.lines().any(|line| line.split_whitespace().take(2).eq(["0", "0"]));
    nix::unistd::geteuid().is_root() && fs::read_to_string("/proc/self/uid_map").map_or(true, maps_root)
}

pub(crate) fn kernel_gap() -> Option<String> {
    let gap = match system::landlock_version() {
        ..=0 => "this kernel has no Landlock, so only mounts and seccomp confine the run",
        1..host_sockets::CLOSED_BY_LANDLOCK => {
            "this kernel's Landlock does not cover Unix sockets, so in a granted folder only those found at the start are closed"
        }
        _ => return None,
    };
    Some(gap.to_owned())
}
