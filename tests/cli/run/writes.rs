//! Staged writes: what lands, what is kept for a person, and what a kill leaves.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use super::{Desk, eventually};

/// Every path with its kind, mode, link target and content.
const TREE: &str = r"find . -mindepth 1 -printf '%p %y %m %l\n' -type f -exec cat {} \; | sort";
const START: &str = "mkdir -p keep gone/deep swap redo; for f in keep/a keep/b gone/deep/c swap/d redo/e file; do echo $f > $f; done; ln -s file link";
const WORK: &str = "echo new > keep/a; chmod 700 keep/b; rm -r gone swap redo link file; echo plain > swap; mkdir -p redo file made/deep
    echo again > redo/f; echo in > file/in; ln -s keep link; echo x > 'made/deep/a b,c:d'; mv keep/b keep/moved; mkdir locked; touch locked/x; chmod 555 locked";

#[test]
fn staged_writes_land_as_direct_ones_would_and_can_be_undone() {
    for desk in Desk::of_each_user() {
        let direct = Desk::new();
        direct.outside(&format!("{START}; {WORK}"));
        desk.outside(START);
        let before = desk.outside(TREE);

        desk.jail(&["--writes", "discard"], WORK).exits(0);
        assert_eq!(desk.outside(TREE), before);
        let said = desk.jail(&[], WORK).exits(0).stderr;
        assert!(said.lines().all(|line| line.contains("emulated")), "{said}");
        assert_eq!(desk.outside(TREE), direct.outside(TREE));
        desk.run(&["changes", "undo"]).exits(0);
        assert_eq!(desk.outside(TREE), before);
        desk.run(&["changes", "apply", &desk.last_set()]).exits(0);
        assert_eq!(desk.outside(TREE), direct.outside(TREE));
        [&desk, &direct].iter().for_each(|desk| drop(desk.outside("chmod 755 locked")));
    }
}

#[test]
fn names_that_are_not_utf8_land_and_are_checked_like_any_other() {
    let desk = Desk::new();
    desk.unreviewed(&[], r"mkdir $'caf\xe9'; echo old > $'caf\xe9/\xff'; ln -s $'caf\xe9/\xff' link").exits(0);
    assert_eq!(desk.read("link"), "old\n");
    assert!(desk.json(&["changes", "diff"]).to_string().contains("caf\u{fffd}/\u{fffd}"));
    desk.unreviewed(&[], r"echo {} > $'caf\xe9/.mcp.json'").exits(126).says(".mcp.json");
    desk.run(&["changes", "undo"]).exits(0);
    assert_eq!(desk.outside("ls"), "");
}

#[test]
fn a_set_that_fails_a_check_lands_not_at_all() {
    let token = format!("ghp_{}", "k3Jq8Zx1Vb7Nm2Lp9Rt4Yw6Hs5Df0GcUa8Ei");
    for (policy, script, fault) in [
        ("", "mkdir -p .git/hooks; echo 'echo hi' > .git/hooks/pre-commit", "pre-commit"),
        ("", "printf '[core]\\nhooksPath = x\\n' >> .git/config", "core.hookspath"),
        ("", "mkdir -p x; echo 'echo hi' > x/pre-commit; ln -s ../x .git/hooks", "hooks"),
        ("", "echo '{}' > .mcp.json", ".mcp.json"),
        ("", "cp template grantwall.toml", "grantwall.toml"),
        ("", "rev < reversed > settings.py", "looks like a secret"),
        ("[verification]\nmax_changes = 3", "touch a b c d", "max_changes"),
        ("[verification]\nmax_bytes = 100", "head -c 200 /dev/zero > a", "max_bytes"),
        ("[[rule]]\noperation = 'file.delete'\nverdict = 'deny'", "rm template", "does not grant"),
        ("[verification]\ncommand = ['sh', '-c', 'test ! -e broken']", "touch broken", "on the changed tree"),
    ] {
        let desk = Desk::new();
        desk.policy(policy);
        desk.write("template", "shadow = true\n");
        desk.write("reversed", token.chars().rev().collect::<String>());
        let before = desk.outside(TREE);
        let ran =
            desk.unreviewed(&[], &format!("echo fine > fine; {script}")).exits(126).says("nothing landed").says(fault);
        assert_eq!(desk.outside(TREE), before, "{script}");
        let diff = desk.run(&["changes", "diff"]).exits(0).says("+fine");
        assert!(!ran.stderr.contains(&token) && !diff.stdout.contains(&token));
    }
}

#[test]
fn a_kept_set_is_a_persons_to_apply_or_discard() {
    let desk = Desk::new();
    desk.policy("[verification]\nmax_changes = 1");
    desk.jail(&[], "touch a b").exits(126);
    desk.run(&["changes", "discard", &desk.last_set()]).exits(0);
    desk.run(&["changes"]).says("No run has left");

    desk.jail(&[], "touch c d").exits(126);
    let id = desk.last_set();
    desk.bash(&format!("grantwall changes apply {id} --yes")).is("deny");
    assert_ne!(desk.run(&["changes", "apply", &id]).status, 0);
    desk.run(&["changes", "apply", &id, "--yes"]).exits(0);
    assert!(desk.path("d").exists() && !desk.path("a").exists());
    desk.run(&["why", &id]).says("applied by");
    desk.run(&["changes", "apply", "../x"]).exits(2);
}

#[test]
fn the_verifying_command_sees_the_changes_and_leaves_none_of_its_own() {
    let desk = Desk::new();
    desk.write("old", "");
    desk.policy("[verification]\ncommand = ['sh', '-c', 'grep -q new d/file && test ! -e old && touch litter']");
    desk.jail(&[], "rm old; mkdir d; echo new > d/file").exits(0);
    assert!(desk.path("d/file").exists() && !desk.path("litter").exists());
}

#[test]
fn an_artefact_must_have_its_digest() {
    let desk = Desk::new();
    let expect = ["--expect", "out=sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"];
    desk.jail(&expect, "true").exits(126).says("is not there");
    desk.jail(&expect, "printf abd > out").exits(126).says("was expected");
    assert!(!desk.path("out").exists());
    desk.jail(&expect, "printf abc > out").exits(0);
    assert_eq!(desk.read("out"), "abc");
}

#[test]
fn a_file_that_changed_meanwhile_is_never_overwritten() {
    for (script, meanwhile) in [
        ("echo theirs >> shared", "echo mine > shared"),
        ("rm shared", "echo mine > shared"),
        ("echo theirs > fresh", "echo mine > fresh"),
        ("echo theirs >> shared", "mv shared renamed"),
    ] {
        let desk = Desk::new();
        desk.write("shared", "old\n");
        let mut command = desk.jailed(&[], &format!("{script}; touch other; echo ready; read"));
        let mut run = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        BufReader::new(run.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        desk.outside(meanwhile);
        let mine = desk.outside(TREE);
        run.stdin.take().unwrap().write_all(b"\n").unwrap();
        assert_eq!(run.wait().unwrap().code(), Some(126), "{script}, {meanwhile}");
        assert_eq!(desk.outside(TREE), mine);
    }
}

#[test]
fn a_file_that_was_edited_just_before_the_run_is_no_conflict() {
    let desk = Desk::new();
    for round in 0..10 {
        desk.write("file", round.to_string());
        desk.run(&["run", "--", "sh", "-c", "echo x >> file"]).exits(0);
    }
}

#[test]
fn undoing_keeps_a_later_edit() {
    let desk = Desk::new();
    desk.jail(&[], "echo run > a; echo run > b").exits(0);
    desk.write("a", "mine");
    assert_ne!(desk.run(&["changes", "undo"]).says("changed meanwhile").status, 0);
    assert!(desk.read("a") == "mine" && desk.path("b").exists());
}

#[test]
fn a_kill_during_landing_leaves_a_tree_that_the_next_command_completes() {
    let mut cut_short = 0;
    for marker in ["a/1", "b/1", "b/150", "b/299", "b/90"] {
        let desk = Desk::new();
        desk.outside("mkdir a; for n in $(seq 300); do echo old > a/$n; done");
        let script = "mkdir b; for n in $(seq 300); do echo new > a/$n; echo new > b/$n; done; rm a/2*";
        desk.write("work.sh", script);
        let mut run = desk.grantwall(&["run", "--", "bash", "work.sh"]).stdin(Stdio::null()).spawn().unwrap();
        while fs::read(desk.path(marker)).ok().as_deref() != Some(b"new\n") {
            assert!(run.try_wait().unwrap().is_none_or(|status| status.success()));
        }
        run.kill().and_then(|()| run.wait()).unwrap();
        cut_short += usize::from(!desk.path("b/99").exists());

        eventually("the landing is complete", || {
            (desk.json(&["changes"])["changes"][0]["state"] == "landed").then_some(())
        });
        assert_eq!(desk.outside("cat a/* b/* | uniq -c; ls -A a b | grep -c grantwall || true").trim(), "489 new\n0");
        desk.run(&["changes", "undo"]).exits(0);
        assert_eq!(desk.outside("cat a/* | uniq -c; ls").trim(), "300 old\na\nwork.sh");
    }
    assert!(cut_short > 0, "no kill came in time");
}

#[test]
fn direct_writes_cannot_change_hooks_or_policies_that_exist() {
    let desk = Desk::new();
    desk.write(".git/hooks/README", "");
    desk.write("grantwall.toml", "");
    desk.write(".claude/settings.json", "{}");
    let script =
        "for f in .git/hooks/pre-commit grant*.toml .claude/*; do echo x > $f; done; mv .claude old; mv .git old.git";
    desk.unreviewed(&["--writes", "direct"], script).says("Read-only").says("busy");
    assert!(!desk.path(".git/hooks/pre-commit").exists());
    assert_eq!(
        [desk.read("grantwall.toml"), desk.read(".claude/settings.json"), desk.read(".git/hooks/README")],
        ["", "{}", ""]
    );
}
