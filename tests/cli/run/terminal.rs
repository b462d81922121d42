//! A run at a terminal.

use std::fs::File;
use std::io::{Read, Write};

use nix::pty::openpty;

use super::{Desk, Tier};

struct Screen {
    terminal: File,
    shown: String,
}

impl Screen {
    #[track_caller]
    fn wait_for(&mut self, words: &str) {
        let mut buffer = [0; 256];
        while !self.shown.contains(words) {
            let count = self.terminal.read(&mut buffer).unwrap_or(0);
            assert!(count > 0, "no `{words}` in {:?}", self.shown);
            self.shown.push_str(&String::from_utf8_lossy(&buffer[..count]));
        }
    }
}

#[test]
fn a_program_gets_typing_a_resize_and_ctrl_c() {
    let script = r#"test -t 0 -a -t 1 && echo "size $(stty size)"; read -r name; echo "hello $name" > /dev/tty
        trap 'echo "size $(stty size)"' WINCH; trap 'echo interrupted; exit 9' INT
        echo waiting; while true; do sleep 0.05; done"#;
    for desk in Desk::of_each_user() {
        for [_, writes] in Tier::tested().modes() {
            desk.write("ask.sh", script);
            let pair = openpty(None, None).unwrap();
            let stty = |arguments: &[&str]| {
                let output = desk.program("stty").args(arguments).stdin(pair.master.try_clone().unwrap()).output();
                output.unwrap().stdout
            };
            stty(&["rows", "24", "cols", "80"]);
            let usual = stty(&["-g"]);
            let mut command = desk.command("setsid");
            // A background job of a script inherits an ignored SIGINT, which no shell may then trap.
            command.args(["--ctty", "--wait", "env", "--default-signal=INT"]).arg(&desk.binary);
            command.args(["run", "--timeout", "60", "--writes", writes, "--", "bash", "ask.sh"]);
            let end = || pair.slave.try_clone().unwrap();
            let mut run = command.stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
            drop((command, pair.slave));

            let mut screen = Screen { terminal: pair.master.try_clone().unwrap().into(), shown: String::new() };
            screen.wait_for("size 24 80");
            screen.terminal.write_all(b"world\r").unwrap();
            screen.wait_for("hello world");
            screen.wait_for("waiting");
            stty(&["cols", "100"]);
            screen.wait_for("size 24 100");
            screen.terminal.write_all(b"\x03").unwrap();
            screen.wait_for("interrupted");
            assert_eq!(run.wait().unwrap().code(), Some(9));
            assert_eq!(stty(&["-g"]), usual, "the terminal is as it was");
        }
    }
}

#[test]
fn what_is_typed_before_the_program_starts_arrives_with_its_ctrl_d() {
    let (desk, pair) = (Desk::new(), openpty(None, None).unwrap());
    let mut keyboard = File::from(pair.master);
    keyboard.write_all(b"one\rtwo\x04\x04three\r\x04").unwrap();
    let mut command = desk.command("setsid");
    command.args(["--ctty", "--wait"]).arg(&desk.binary);
    command.args(["run", "--timeout", "30", "--", "sh", "-c", "cat > first; cat > second"]);
    let end = || pair.slave.try_clone().unwrap();
    assert!(command.stdin(end()).stdout(end()).stderr(end()).status().unwrap().success());
    assert_eq!([desk.read("first"), desk.read("second")], ["one\ntwo", "three\n"]);
}
