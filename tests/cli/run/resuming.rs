//! An emulated guest is saved once it has booted, and later runs resume it.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant, SystemTime};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::images::processes_of;
use super::{Desk, eventually, tier};

/// With a prepared folder of its own, in which nothing is saved yet.
fn desk() -> Desk {
    let (desk, shared) = (Desk::new(), format!("{}/prepared", tier::folder()));
    let own = desk.write("~/prepared/prepared.json", fs::read(format!("{shared}/prepared.json")).unwrap());
    // A link that leads from the top would not be followed while the jail is laid.
    let up = "../".repeat(own.components().count() - 2);
    for name in ["root", "kernel", "modules"] {
        symlink(format!("{up}{shared}/{name}"), own.with_file_name(name)).unwrap();
    }
    desk.lab.policy("[sandbox]\nisolation = 'microvm'\nemulate = true\nprepared = '~/prepared'");
    desk
}

fn saved(desk: &Desk) -> Vec<(PathBuf, SystemTime)> {
    let guests = fs::read_dir(desk.path("~/prepared/saved")).into_iter().flatten().map(Result::unwrap);
    guests.map(|guest| (guest.path(), guest.metadata().unwrap().modified().unwrap())).collect()
}

fn wait_for_qemu(desk: &Desk) -> Pid {
    let is_qemu = |pid: &i32| fs::read_to_string(format!("/proc/{pid}/comm")).is_ok_and(|it| it.starts_with("qemu"));
    Pid::from_raw(eventually("QEMU starts", || processes_of(desk).into_iter().find(is_qemu)))
}

#[test]
#[ignore = "needs QEMU: tests/tiers/run"]
fn runs_that_resume_one_guest_share_no_file_no_random_number_and_no_clock() {
    let (desk, mut draws, mut guests) = (desk(), Vec::new(), Vec::new());
    for round in 0..3 {
        desk.write("input", format!("only-in-round-{round}\n"));
        let script = "cat input; ls -A /tmp/left ~/left 2> /dev/null || true; touch /tmp/left ~/left
            od -An -N16 -tx8 /dev/urandom; date +%s";
        let (before, ran) = (jiff::Timestamp::now().as_second(), desk.unreviewed(&[], script).exits(0));
        let [input, draw, time] = ran.stdout.lines().collect::<Vec<_>>()[..] else { panic!("{}", ran.stdout) };
        assert_eq!(input, format!("only-in-round-{round}"));
        let during = before..=jiff::Timestamp::now().as_second();
        assert!(during.contains(&time.parse().unwrap()), "round {round}: {time} is not in {during:?}");
        assert!(!draws.iter().any(|earlier| earlier == draw), "{draw}");
        draws.push(draw.to_owned());
        guests.push(saved(&desk));
    }
    assert!(guests[0].len() == 1 && guests.iter().all(|later| *later == guests[0]), "{guests:?}");
    let count = |text: &str| desk.outside(&format!("grep -acF '{text}' ~/prepared/saved/* || true"));
    assert_ne!(count("rdinit="), "0\n");
    assert_eq!([count("only-in-round"), count(desk.root.to_str().unwrap())], ["0\n", "0\n"]);
}

#[test]
#[ignore = "needs QEMU: tests/tiers/run"]
fn a_guests_clock_keeps_pace_with_a_host_that_starves_it() {
    let (desk, pause) = (desk(), Duration::from_millis(700));
    for start in ["booted", "resumed"] {
        let mut command = desk.jailed(&[], "while read; do echo $EPOCHREALTIME; done");
        let mut run = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (mut input, mut lines) = (run.stdin.take().unwrap(), BufReader::new(run.stdout.take().unwrap()).lines());
        let mut guests_time = move || {
            writeln!(input).unwrap();
            lines.next().unwrap().unwrap().parse::<f64>().unwrap()
        };
        // Once the guest answers, the last run's QEMU is gone.
        guests_time();
        let qemu = wait_for_qemu(&desk);
        for _ in 0..4 {
            let (asked, first) = (Instant::now(), guests_time());
            kill(qemu, Signal::SIGSTOP).unwrap();
            std::thread::sleep(pause);
            kill(qemu, Signal::SIGCONT).unwrap();
            let passed = guests_time() - first;
            let possible = pause.as_secs_f64() * 0.99..asked.elapsed().as_secs_f64() * 1.01;
            assert!(possible.contains(&passed), "{start}: {passed} is not in {possible:?}");
        }
        drop(guests_time);
        assert!(run.wait().unwrap().success());
    }
}

#[test]
#[ignore = "needs QEMU: tests/tiers/run"]
fn a_damaged_guest_is_replaced_and_the_run_goes_on() {
    let desk = desk();
    desk.jail(&[], "true").exits(0);
    // QEMU itself notices only the first.
    for damage in ["truncate -s 50M $guest", "printf X | dd of=$guest bs=1 seek=$at conv=notrunc"] {
        let find = "guest=$(echo ~/prepared/saved/*); at=$(grep -abom1 rdinit= $guest | head -1 | cut -d: -f1)";
        desk.outside(&format!("{find}; {damage}"));
        let damaged = saved(&desk);
        assert_eq!(desk.jail(&[], "echo ran").exits(0).stdout, "ran\n");
        assert!(saved(&desk).len() == 1 && saved(&desk) != damaged, "{damage}");
    }
}

#[test]
#[ignore = "needs QEMU: tests/tiers/run"]
fn a_guest_that_cannot_be_saved_runs_all_the_same() {
    let desk = desk();
    // A limit on the size of files stops the writing half way, as a full disk does.
    let binary_kibibytes = desk.binary.metadata().unwrap().len() >> 10;
    let limited = format!("ulimit -f {}; {} run -- echo ran", binary_kibibytes + 20_000, desk.binary.display());
    assert_eq!(desk.outside(&limited), "ran\n");
    assert_eq!(saved(&desk), []);

    let folder = desk.path("~/prepared/saved");
    fs::remove_dir(&folder).and_then(|()| fs::write(&folder, "in the way")).unwrap();
    assert_eq!(desk.jail(&[], "echo ran").exits(0).stdout, "ran\n");
}

#[test]
#[ignore = "needs QEMU: tests/tiers/run"]
fn a_kill_while_the_guest_boots_or_resumes_leaves_no_machine() {
    let desk = desk();
    for guests in [0, 1] {
        let mut run = desk.jailed(&[], "sleep 600").stdin(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        wait_for_qemu(&desk);
        run.kill().and_then(|()| run.wait()).unwrap();
        eventually("all is gone", || processes_of(&desk).is_empty().then_some(()));
        assert_eq!(saved(&desk).len(), guests);
        desk.jail(&[], "true").exits(0);
    }
}

#[test]
#[ignore = "needs QEMU: tests/tiers/run"]
fn a_resize_while_the_guest_boots_is_not_lost() {
    let (desk, pair) = (desk(), nix::pty::openpty(None, None).unwrap());
    let end = || pair.slave.try_clone().unwrap();
    let mut command = desk.command("setsid");
    command.args(["--ctty", "--wait"]).arg(&desk.binary).args(["run", "--", "sh", "-c", "stty size > size"]);
    let mut run = command.stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
    wait_for_qemu(&desk);
    assert!(desk.program("stty").args(["rows", "50", "cols", "130"]).stdin(end()).status().unwrap().success());
    assert!(run.wait().unwrap().success());
    assert_eq!(desk.read("size"), "50 130\n");
}
