//! What code in the jail cannot reach.

use std::ffi::OsStr;
use std::net::TcpListener;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixListener;
use std::process::Stdio;
use std::time::Duration;

use super::{Desk, Tier, eventually};

#[test]
fn files_outside_the_grant_are_out_of_reach_by_name_and_by_link() {
    for desk in Desk::of_each_user() {
        desk.write("~/.ssh/id_ed25519", "hidden-key");
        desk.write("~/notes.txt", "hidden-notes");
        desk.policy("# hidden-policy\n");
        std::os::unix::fs::symlink(desk.path("~/.ssh/id_ed25519"), desk.path("key")).unwrap();
        std::os::unix::fs::symlink(&desk.home, desk.path("up")).unwrap();
        let probe = format!(
            "cat ~/.ssh/id_ed25519 ~/notes.txt key up/notes.txt ../notes.txt /proc/1/root{0}/notes.txt /proc/1/cwd/../notes.txt
             cat /proc/1/fd/*/../notes.txt ~/.config/*/*; ls -R ~/.local
             echo planted > up/planted; echo planted > ../planted; echo done",
            desk.home.display()
        );
        for mode in Tier::tested().modes() {
            let ran = desk.unreviewed(&mode, &probe).exits(0).says("done");
            assert!(!ran.stdout.contains("hidden-") && !ran.stdout.contains(".db"), "{ran:#?}");
            assert!(!desk.path("~/planted").exists());
        }
    }
}

#[test]
fn a_granted_home_still_hides_credential_stores_and_grantwalls_state() {
    let desk = Desk::new();
    desk.write("~/.aws/credentials", "hidden-key");
    desk.write("~/notes.txt", "open-notes");
    desk.policy("# hidden-policy\n[sandbox]\nread = ['~']\n");
    let ran = desk.unreviewed(&[], "cat ~/notes.txt ~/.aws/* ~/.config/*/*; ls ~/.local/state/*").says("open-notes");
    assert!(!ran.stdout.contains("hidden-") && !ran.stdout.contains(".db"), "{ran:#?}");
}

#[test]
fn the_parents_variables_stay_outside_in_both_tiers() {
    for mut desk in Desk::of_each_user() {
        desk.env = vec![("DEMO_API_TOKEN", "hidden-token".into()), ("WANTED", "passed".into())];
        desk.policy("[sandbox]\nenv = ['WANTED']\n");
        let ran = desk.unreviewed(&[], "env; cat /proc/*/environ /proc/*/cmdline").says("WANTED=passed");
        assert!(!ran.stdout.contains("hidden-token"), "{ran:#?}");
        let ran = desk.unreviewed(&["--isolation", "process"], "env").says("isolates no files and no network");
        assert!(ran.stdout.contains("WANTED=passed") && !ran.stdout.contains("hidden-token"), "{ran:#?}");
    }
}

#[test]
fn the_hosts_listeners_and_unix_sockets_are_out_of_reach() {
    for desk in Desk::of_each_user() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        desk.write("~/data/input", "");
        desk.policy("[sandbox]\nread = [\"~/data\"]\n");
        let names = ["~/agent.sock", "~/data/agent.sock", "agent.sock"];
        let sockets = names.map(|name| UnixListener::bind(desk.path(name)).unwrap());
        let probe = format!(
            r#"echo > /dev/tcp/127.0.0.1/{}
            perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(Peer => $_) or print "closed\n" for @ARGV' {}
            test -f ~/data/input -a -S ~/data/agent.sock && echo still-a-socket"#,
            listener.local_addr().unwrap().port(),
            names.join(" ")
        );
        for mode in Tier::tested().modes() {
            desk.unreviewed(&mode, &probe).says("closed\nclosed\nclosed\nstill-a-socket");
        }
        listener.set_nonblocking(true).unwrap();
        assert!(listener.accept().is_err());
        assert!(sockets.iter().all(|socket| socket.set_nonblocking(true).is_ok() && socket.accept().is_err()));
    }
}

#[test]
fn sockets_that_come_and_go_stop_no_run_and_leave_nothing_behind() {
    let desk = Desk::new();
    let folders = ["~/data/input", "made/input"].map(|file| desk.write(file, "").with_file_name(""));
    desk.policy("[sandbox]\nread = [\"~/data\"]\n");
    let modes = || Tier::tested().modes().into_iter().cycle().take(6);
    std::thread::scope(|scope| {
        let runs = scope.spawn(|| modes().for_each(|mode| drop(desk.jail(&mode, "true").exits(0))));
        for number in (0..).take_while(|_| !runs.is_finished()) {
            let name = [b"caf\xe9", format!("{number}").as_bytes()].concat();
            let paths = folders.each_ref().map(|folder| folder.join(OsStr::from_bytes(&name)));
            let _sockets = paths.each_ref().map(|path| UnixListener::bind(path).unwrap());
            std::thread::sleep(Duration::from_millis(10));
            paths.iter().for_each(|path| std::fs::remove_file(path).unwrap());
        }
    });
    assert_eq!(folders.map(|folder| folder.read_dir().unwrap().count()), [1, 1]);
}

#[test]
fn the_system_is_read_only_and_the_program_has_no_privileges() {
    for desk in Desk::of_each_user() {
        let probe = "grep -E '^(Cap|NoNew|Seccomp:)' /proc/self/status; unshare --user true || echo no-namespace
            for folder in / /usr /etc; do test -w $folder && echo writable; done; ls -d /proc/[0-9]* | wc -l";
        let ran = desk.unreviewed(&[], probe).says("NoNewPrivs:\t1").says("Seccomp:\t2").says("no-namespace");
        assert_eq!(ran.stdout.matches("\t0000000000000000").count(), 5, "{ran:#?}");
        assert!(!ran.stdout.contains("writable"));
        assert!(ran.stdout.lines().last().unwrap().parse::<u32>().unwrap() < 6, "{ran:#?}");
    }
}

#[test]
fn the_folder_that_a_run_starts_in_does_not_become_its_root() {
    let desk = Desk::new();
    desk.write("~/notes.txt", "hidden-notes");
    let mut command = desk.jailed(&[], "ls; echo x > planted");
    command.current_dir(&desk.home);
    let ran = crate::lab::finish(command, b"");
    assert!(!ran.stdout.contains("notes") && !desk.path("~/planted").exists(), "{ran:#?}");
}

fn is_running(mark: &str) -> bool {
    let lines =
        std::fs::read_dir("/proc").unwrap().filter_map(|entry| std::fs::read(entry.ok()?.path().join("cmdline")).ok());
    lines.into_iter().any(|line| line.starts_with(mark.as_bytes()))
}

/// A guest's processes cannot be seen from here; `images` holds that its machine ends.
#[test]
fn no_child_outlives_the_run_or_a_killed_grantwall() {
    for desk in Desk::of_each_user() {
        for tier in [Tier::tested().name(), "process"].into_iter().filter(|tier| *tier != "microvm") {
            let mark = format!("{}/{tier}", desk.root.display());
            let daemon = format!("setsid bash -c 'exec -a {mark} sleep 600' > /dev/null 2>&1 &");
            let until_started = format!("until grep -qz '^{mark}' /proc/$!/cmdline; do sleep 0.01; done");
            desk.unreviewed(&["--isolation", tier], &format!("{daemon} {until_started}")).exits(0);
            assert!(!is_running(&mark), "{tier}");

            desk.write("probe.sh", format!("{daemon} sleep 600"));
            let mut command = desk.grantwall(&["run", "--yes", "--isolation", tier, "--", "bash", "probe.sh"]);
            let mut run = command.stdin(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            eventually("the daemon starts", || is_running(&mark).then_some(()));
            run.kill().and_then(|()| run.wait()).unwrap();
            eventually("the daemon ends", || (!is_running(&mark)).then_some(()));
        }
    }
}

#[test]
fn a_real_time_signal_is_a_status_like_any_other() {
    let desk = Desk::new();
    for tier in [Tier::tested().name(), "process"] {
        let (flags, mark) = (["--isolation", tier], format!("{}/{tier}", desk.root.display()));
        let orphan = "(sh -c 'sleep 0.1; kill -40 $$' &); sleep 0.5";
        let daemon = format!("setsid bash -c 'exec -a {mark} sleep 600' > /dev/null 2>&1 &");
        desk.unreviewed(&flags, &format!("{daemon} {orphan}; kill -41 $$")).exits(128 + 41);
        assert!(!is_running(&mark), "{tier}");
    }
}

#[test]
fn doctor_prints_what_a_probe_reaches_in_each_tier() {
    let (desk, tier) = (Desk::unprivileged(), Tier::tested());
    let ran = desk.run(&["doctor"]);
    let line = |start: &str| ran.stdout.lines().find(|line| line.starts_with(start)).unwrap().to_owned();
    assert!(line(tier.name()).ends_with("reached: the project"), "{ran:#?}");
    assert!(line("process").contains("files outside the project, the network"), "{ran:#?}");
    assert!(line("the network is closed").split_whitespace().skip(4).take(2).eq(["no", "yes"]), "{ran:#?}");
    assert!(
        tier != Tier::Jail || (line("microvm").contains(" off ") && line("microvm").contains("sandbox prepare")),
        "{ran:#?}"
    );

    let drill = desk.run(&["doctor", "--format", "json"]).json()["drill"].take();
    let seen = |tier: &str| ["writes_root", "is_temp_bounded", "has_own_kernel"].map(|fact| drill[tier][fact] == true);
    assert_eq!([seen("process"), seen(tier.name())], [[true, false, false], [false, true, tier == Tier::MicroVm]]);
    assert_eq!(drill[tier.name()]["host_variables"], serde_json::json!([]));
}
