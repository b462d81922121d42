//! Skills per CPU second and peak memory, beside a peer on the same skills, and the cost of ten times the skills.
//!
//! `cargo bench --bench scan -- SKILLS [PEER ARGUMENT...]`. In the peer's arguments `{}` stands for the folder.

use std::error::Error;
use std::io::Write;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, fs, io, thread};

use grantwall_core::Limits;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::{Signal, kill};
use nix::sys::time::TimeValLike;
use nix::unistd::Pid;

type Outcome<T> = Result<T, Box<dyn Error>>;

fn cpu_seconds_of_children() -> Outcome<f64> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}

/// The peak over all children so far, so the smaller programs are measured first.
fn peak_megabytes() -> Outcome<f64> {
    let unit = if cfg!(target_os = "macos") { 1.0 } else { 1024.0 };
    Ok(getrusage(UsageWho::RUSAGE_CHILDREN)?.max_rss() as f64 * unit / 1e6)
}

fn start(command: &mut Command, home: &Path) -> io::Result<Child> {
    let command = command.env_clear().env("HOME", home).env("PATH", "/usr/bin:/bin").current_dir(home);
    command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()
}

fn grantwall(folders: &[impl AsRef<Path>], home: &Path) -> Outcome<f64> {
    let mut command = Command::new(env::var_os("GRANTWALL").unwrap_or(env!("CARGO_BIN_EXE_grantwall").into()));
    command.args(["scan", "--format", "json"]).args(folders.iter().map(AsRef::as_ref));
    let before = cpu_seconds_of_children()?;
    match start(&mut command, home)?.wait()? {
        status if matches!(status.code(), Some(0 | 3 | 4)) => Ok(cpu_seconds_of_children()? - before),
        status => Err(format!("grantwall ended with {status}").into()),
    }
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// A shared machine's speed drifts by half within a minute, so the peer is paused now and then for a scan of ours.
/// Gives our median time and the peer's.
fn in_turns(peer: &mut Command, folder: &Path, home: &Path) -> Outcome<(f64, f64)> {
    let (before, mut ours) = (cpu_seconds_of_children()?, Vec::new());
    let mut peer = start(peer, home)?;
    let process = Pid::from_raw(peer.id().try_into()?);
    loop {
        kill(process, Signal::SIGSTOP)?;
        let time = grantwall(&[folder], home);
        kill(process, Signal::SIGCONT)?;
        ours.push(time?);
        thread::sleep(Duration::from_secs(3));
        match peer.try_wait()? {
            Some(status) if status.success() => break,
            Some(status) => return Err(format!("the peer ended with {status}").into()),
            None => {}
        }
    }
    let theirs = cpu_seconds_of_children()? - before - ours.iter().sum::<f64>();
    Ok((median(ours), theirs))
}

fn main() -> Outcome<()> {
    let arguments: Vec<String> = env::args().skip(1).filter(|word| word != "--bench").collect();
    let folder = fs::canonicalize(arguments.first().map_or("examples/packages", String::as_str))?;
    let skills = grantwall_package::discover(&folder, &Limits::default())?.len() as f64;
    let (home, mut out) = (tempfile::tempdir()?, io::stdout());

    let once = median((0..5).map(|_| grantwall(&[&folder], home.path())).collect::<Outcome<_>>()?);
    writeln!(
        out,
        "grantwall: {skills} skills, {once:.3} CPU s, {:.0} a CPU second, {:.0} MB",
        skills / once,
        peak_megabytes()?
    )?;

    // Each link is a path of its own, so every copy is read and scanned afresh.
    let copies: Vec<_> = (0..10).map(|copy| home.path().join(format!("copy-{copy}"))).collect();
    copies.iter().try_for_each(|copy| std::os::unix::fs::symlink(&folder, copy))?;
    let tenfold = grantwall(&copies, home.path())?;
    writeln!(out, "ten times the skills: {:.1} times the CPU, {:.0} MB", tenfold / once, peak_megabytes()?)?;

    if let [_, peer, words @ ..] = arguments.as_slice() {
        let words = words.iter().map(|word| word.replace("{}", &folder.to_string_lossy()));
        let (ours, theirs) = in_turns(Command::new(peer).args(words), &folder, home.path())?;
        writeln!(out, "peer: {theirs:.1} CPU s, {:.2} a CPU second, {:.0} MB", skills / theirs, peak_megabytes()?)?;
        writeln!(out, "grantwall in turns with it: {ours:.3} CPU s, {:.0} times its rate", theirs / ours)?;
    }
    Ok(())
}
