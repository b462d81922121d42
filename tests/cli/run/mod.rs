//! `grantwall run`. Whatever runs here touches only its own scratch folder and its own loopback servers.

mod choice;
mod containment;
mod egress;
mod handoff;
mod images;
mod limits;
mod resuming;
mod review;
mod server;
mod terminal;
pub(crate) mod tier;
mod work;
mod writes;

use std::fs;
use std::ops::Deref;
use std::os::unix::fs::{PermissionsExt, lchown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tier::Tier;

use crate::lab::{BINARY, Lab, Ran, eventually, finish};

const NOBODY: u32 = 65_534;

/// A lab that belongs to one user.
struct Desk {
    lab: Lab,
    user: Option<u32>,
    binary: PathBuf,
    env: Vec<(&'static str, String)>,
}

impl Deref for Desk {
    type Target = Lab;

    fn deref(&self) -> &Lab {
        &self.lab
    }
}

fn hand_over(path: &Path, user: u32) {
    let handed = lchown(path, Some(user), Some(user)).and_then(|()| {
        if path.is_dir() && !path.is_symlink() {
            fs::read_dir(path)?.try_for_each(|entry| entry.map(|entry| hand_over(&entry.path(), user)))?;
        }
        Ok(())
    });
    // The last run's helper may still be removing its scratch folder.
    if let Err(error) = handed {
        assert_eq!(error.kind(), std::io::ErrorKind::NotFound, "{}: {error}", path.display());
    }
}

impl Desk {
    /// Only Docker is tested as root alone.
    fn new() -> Self {
        if matches!(Tier::tested(), Tier::Jail | Tier::Docker) { Self::own() } else { Self::unprivileged() }
    }

    fn own() -> Self {
        let lab = Lab::new();
        lab.write("~/.gitconfig", "[user]\nname = Test\nemail = test@example.test\n[init]\ndefaultBranch = main\n");
        let desk = Self { lab, user: None, binary: BINARY.into(), env: Vec::new() };
        if Tier::tested() != Tier::Jail {
            desk.policy("");
        }
        desk
    }

    fn unprivileged() -> Self {
        let desk = Self::own();
        if !nix::unistd::geteuid().is_root() || Tier::tested() == Tier::Docker {
            return desk;
        }
        // The build folder may be closed to others. Another process copies, so that no fork here holds the file open.
        let mut binary = desk.root.join("grantwall");
        if Tier::tested() == Tier::MicroVm {
            // With one copy, the tests resume one guest, as a user's runs do.
            binary = format!("{}/grantwall", tier::folder()).into();
        } else {
            assert!(Command::new("cp").arg(BINARY).arg(&binary).status().unwrap().success());
        }
        fs::set_permissions(&desk.root, fs::Permissions::from_mode(0o755)).unwrap();
        Self { user: Some(NOBODY), binary, ..desk }
    }

    /// Whoever runs the tests, and under root an unprivileged user too.
    fn of_each_user() -> Vec<Self> {
        let has_root = nix::unistd::geteuid().is_root() && matches!(Tier::tested(), Tier::Jail | Tier::Runc);
        [Self::unprivileged()].into_iter().chain(has_root.then(Self::own)).collect()
    }

    fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = self.program(program);
        command.envs(tier::setup().1).envs(self.env.clone());
        if let Some(user) = self.user {
            hand_over(&self.home, user);
            command.uid(user).gid(user);
        }
        command
    }

    fn grantwall(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(&self.binary);
        command.args(arguments);
        command
    }

    fn run(&self, arguments: &[&str]) -> Ran {
        finish(self.grantwall(arguments), b"")
    }

    fn jailed(&self, flags: &[&str], script: &str) -> Command {
        self.grantwall(&[&["run"], flags, &["--", "bash", "-ec", script]].concat())
    }

    fn jail(&self, flags: &[&str], script: &str) -> Ran {
        finish(self.jailed(flags, script), b"")
    }

    /// The script comes on standard input, where no review sees it, so that only the jail stands in its way.
    fn unreviewed(&self, flags: &[&str], script: &str) -> Ran {
        finish(
            self.grantwall(&[&["run", "--yes"], flags, &["--", "bash", "-c", r#"eval "$(cat)""#]].concat()),
            script.as_bytes(),
        )
    }

    #[track_caller]
    fn outside(&self, script: &str) -> String {
        let mut command = self.command("bash");
        command.args(["-ec", script]);
        finish(command, b"").exits(0).stdout
    }

    #[track_caller]
    fn json(&self, arguments: &[&str]) -> Value {
        self.run(&[arguments, &["--format", "json"]].concat()).exits(0).json()
    }

    fn last_set(&self) -> String {
        self.json(&["changes"])["changes"][0]["id"].as_str().unwrap().to_owned()
    }
}
