//! What containers and microVMs must do beside containing.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::tier::{IMAGE, Tier};
use super::{Desk, eventually};
use crate::lab::finish;

/// Those whose command line or mounts name the desk.
pub(super) fn processes_of(desk: &Desk) -> Vec<i32> {
    let root = desk.root.display().to_string();
    // A mount on the host would make every process of the machine look like one of the desk's.
    assert!(!std::fs::read_to_string("/proc/self/mountinfo").unwrap().contains(&root), "a run mounted on the host");
    let is_ours = |pid: &i32| {
        let text = |name: &str| {
            String::from_utf8_lossy(&std::fs::read(format!("/proc/{pid}/{name}")).unwrap_or_default()).into_owned()
        };
        let is_pause = ["podman pause", "catatonit"].iter().any(|name| text("comm").starts_with(name));
        !is_pause && (text("mountinfo").contains(&root) || text("cmdline").contains(&root))
    };
    std::fs::read_dir("/proc")
        .unwrap()
        .filter_map(|it| it.ok()?.file_name().to_str()?.parse().ok())
        .filter(is_ours)
        .collect()
}

#[test]
#[ignore = "needs an engine or QEMU: tests/tiers/run"]
fn a_time_out_ctrl_c_or_a_kill_leaves_nothing_that_the_next_command_does_not_clear() {
    let desk = Desk::new();
    for (ending, status) in [("time", Some(124)), ("interrupt", Some(130)), ("kill", None), ("kill all", None)] {
        let mut command = desk.command("env");
        command.arg("--default-signal=INT").arg(&desk.binary);
        command.args(["run", "--timeout", if ending == "time" { "10" } else { "600" }, "--"]);
        command.args(["sh", "-c", "echo ready; exec sleep 600"]).stdin(Stdio::null()).stdout(Stdio::piped());
        let mut run = command.stderr(Stdio::null()).spawn().unwrap();
        BufReader::new(run.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        let (own, all) = (run.id() as i32, processes_of(&desk));
        assert!(ending == "time" || all.len() > 1, "{all:?}");
        let (pids, signal) = match ending {
            "time" => (Vec::new(), Signal::SIGKILL),
            "interrupt" => (vec![own], Signal::SIGINT),
            "kill" => (vec![own], Signal::SIGKILL),
            _ => ([vec![own], all].concat(), Signal::SIGKILL),
        };
        for pid in pids {
            let _ = kill(Pid::from_raw(pid), signal);
        }
        assert_eq!(run.wait().unwrap().code(), status, "{ending}");
        eventually(ending, || {
            desk.run(&["changes"]).exits(0);
            let folders = std::fs::read_dir(desk.path("~/.local/state/grantwall/containers")).into_iter().flatten();
            (processes_of(&desk).is_empty() && folders.count() == 0).then_some(())
        });
        let engine = match Tier::tested() {
            Tier::Podman => "podman",
            Tier::Docker => "docker",
            _ => continue,
        };
        assert_eq!(
            desk.outside(&format!(
                "{engine} ps --all --no-trunc --format '{{{{.Mounts}}}}' | grep -c {} || true",
                desk.root.display()
            )),
            "0\n"
        );
    }
}

#[test]
#[ignore = "needs an engine or QEMU: tests/tiers/run"]
fn a_run_that_ends_stops_its_writers_and_leaves_nothing_for_the_next_command() {
    for desk in Desk::of_each_user() {
        let writer = "(while :; do echo 1 >> a; echo 1 >> b; done) > /dev/null 2>&1 &";
        desk.unreviewed(&[], &format!("{writer} until [ -s b ]; do sleep 0.1; done")).exits(0);
        assert!(desk.read("a").len().abs_diff(desk.read("b").len()) <= 2);
        eventually("all is gone", || {
            let folders = std::fs::read_dir(desk.path("~/.local/state/grantwall/containers")).into_iter().flatten();
            (processes_of(&desk).is_empty() && folders.count() == 0).then_some(())
        });
    }
}

#[test]
#[ignore = "needs an engine or QEMU: tests/tiers/run"]
fn the_program_is_not_root_has_the_images_system_and_its_row_has_the_digest() {
    for desk in Desk::of_each_user() {
        let script = "id -u; id -un; hostname() { uname -n; }; hostname; command -v cc node; nproc; taskset -p 3 $$ > /dev/null 2>&1; nproc; exit 7";
        desk.policy("[sandbox.limits]\ncpus = 1");
        let ran = desk.unreviewed(&[], script).exits(7);
        assert_eq!(
            ran.stdout,
            format!("{}\nuser\ngrantwall\n1\n1\n", desk.user.unwrap_or(nix::unistd::geteuid().as_raw()).max(1_000))
        );
        let image = desk.run(&["run", "--dry-run", "--format", "json", "--", "true"]).json()["plan"]["image"].take();
        assert!(desk.json(&["why"]).to_string().contains(image.as_str().unwrap()), "{image}");
        desk.run(&["run", "--", "cc"]).exits(127).says("the image has no such program");
    }
}

#[test]
#[ignore = "needs an engine or QEMU: tests/tiers/run"]
fn a_hint_names_only_a_grant_that_the_tier_takes() {
    let desk = Desk::new();
    let (notes, _) = (desk.write("~/notes/today", ""), desk.write("~/.config/gh/hosts.yml", ""));
    let script = format!("touch /made; ls /usr/bin/podman {} {}", desk.path("~/.config").display(), notes.display());
    let ran = desk.unreviewed(&[], &script).exits(2).says("mount the home folder").says("mount a credential store");
    let ran = ran.says(&format!("`read = [{notes:?}]`"));
    assert_eq!(ran.stderr.matches("grants it").count(), 1, "{}", ran.stderr);
}

#[test]
#[ignore = "needs an engine or QEMU: tests/tiers/run"]
fn large_streams_arrive_whole_and_names_that_need_quoting_work() {
    let desk = Desk::new();
    let project = desk.write("~/a, \"b\": c/.git/HEAD", "").ancestors().nth(2).unwrap().to_owned();
    let input: String = (0..9_000).map(|number| format!("{number}\n")).collect();
    let mut command = desk.jailed(&[], "cat > copy; seq 300000; echo said >&2; seq 300000 > large");
    command.current_dir(&project);
    let ran = finish(command, input.as_bytes()).exits(0).says("said\n");
    assert_eq!(ran.stdout.lines().count(), 300_000);
    assert!(
        [("copy", input), ("large", ran.stdout)]
            .iter()
            .all(|(name, text)| std::fs::read_to_string(project.join(name)).unwrap() == *text)
    );
}

#[test]
#[ignore = "needs podman: tests/tiers/run"]
fn podman_runs_an_image_by_its_id_with_its_variables() {
    let desk = Desk::unprivileged();
    desk.lab.policy("[sandbox]\nisolation = 'container'\nimage = 'localhost/absent'");
    desk.jail(&[], "true").exits(125).says("podman pull localhost/absent");
    desk.lab.policy(&format!("[sandbox]\nisolation = 'container'\nimage = '{IMAGE}'"));
    desk.jail(&[], "echo $FROM_IMAGE > made").exits(0);
    assert_eq!(desk.read("made"), "yes\n");
    let mut inspect: Command = desk.command("podman");
    inspect.args(["image", "inspect", "--format", "{{.Id}}", IMAGE]);
    desk.run(&["why"]).says(&finish(inspect, b"").exits(0).stdout[..12]);
}

/// The other tests of podman leave root for an unprivileged user.
#[test]
#[ignore = "needs podman: tests/tiers/run"]
fn podman_starts_for_root_too() {
    let mut desk = Desk::own();
    if nix::unistd::geteuid().is_root() {
        let storage =
            format!("[storage]\ndriver = 'vfs'\ngraphroot = '{0}/graph'\nrunroot = '{0}/run'", desk.root.display());
        std::fs::write(desk.root.join("storage.conf"), storage).unwrap();
        desk.env.push(("CONTAINERS_STORAGE_CONF", desk.root.join("storage.conf").display().to_string()));
    }
    desk.jail(&[], "echo started > made").exits(0);
    assert_eq!(desk.read("made"), "started\n");
}
