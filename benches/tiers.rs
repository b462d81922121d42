//! The start of `/bin/true` in each tier with an image, beside its bare runtime's on the same root and kernel.
//! Run it as `tests/tiers/run cargo bench --bench tiers`.
#![allow(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::print_stdout,
    reason = "a benchmark fails by panicking, and prints its figures"
)]

#[path = "../crates/sandbox/src/linux/microvm/options.rs"]
mod options;

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

/// Before each start, so that what the last one left to clear up falls on neither.
const PAUSE: Duration = Duration::from_millis(100);

struct Bench<'a> {
    home: &'a Path,
    tools: &'a str,
}

impl Bench<'_> {
    /// Gives the milliseconds that it took.
    fn time(&self, line: &str) -> f64 {
        let mut words = line.split_whitespace();
        let mut command = Command::new(words.next().unwrap());
        command.args(words).env_clear().env("HOME", self.home).current_dir(self.home.join("project"));
        command.env("PATH", format!("{}/usr/bin:/usr/bin:/usr/sbin:/bin", self.tools)).stdin(Stdio::null());
        command.env("CONTAINERS_STORAGE_CONF", self.home.join("storage.conf"));
        std::thread::sleep(PAUSE);
        let start = Instant::now();
        let output = command.output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        start.elapsed().as_secs_f64() * 1000.0
    }

    /// `before` each round is not timed.
    fn compare(&self, name: &str, rounds: usize, settings: &str, bare: &str, before: impl Fn()) {
        let policy = format!("[sandbox]\nprepared = '{}/prepared'\n{settings}", self.tools);
        fs::write(self.home.join(".config/grantwall/policy.toml"), policy).unwrap();
        let ours = format!("{} run -- /bin/true", env!("CARGO_BIN_EXE_grantwall"));
        // They take turns, so that a change in the machine's load falls on both.
        let times: (Vec<f64>, Vec<f64>) =
            (0..rounds).map(|_| before()).map(|()| (self.time(bare), self.time(&ours))).unzip();
        let [bare, ours] =
            [times.0, times.1].map(|mut times| *times.select_nth_unstable_by(rounds / 2, f64::total_cmp).1);
        println!("| {name} | {bare:.0} ms | {ours:.0} ms | {:.2} |", ours / bare);
    }
}

fn main() {
    let tools = std::env::var("GRANTWALL_TEST_TIERS").expect("run it under tests/tiers/run");
    let folder = tempfile::tempdir().unwrap();
    let (bench, home) = (Bench { home: folder.path(), tools: &tools }, folder.path().display());
    for name in ["project/.git", ".config/grantwall"] {
        fs::create_dir_all(folder.path().join(name)).unwrap();
    }
    let storage = format!("[storage]\ndriver = 'vfs'\ngraphroot = '{home}/graph'\nrunroot = '{home}/run'");
    fs::write(folder.path().join("storage.conf"), storage).unwrap();
    // The engines make their mount points in a root that they are given.
    bench.time(&format!("cp -a {tools}/prepared/root {home}/rootfs"));
    println!("| Runtime | Bare | With Grantwall | Ratio |\n|---|---|---|---|");

    bench.time(&format!("runc spec --rootless --bundle {home}"));
    let specification = folder.path().join("config.json");
    let mut bundle: Value = serde_json::from_slice(&fs::read(&specification).unwrap()).unwrap();
    (bundle["process"]["args"], bundle["process"]["terminal"]) = (json!(["/bin/true"]), json!(false));
    bundle["linux"]["namespaces"].as_array_mut().unwrap().push(json!({"type": "network"}));
    fs::write(specification, bundle.to_string()).unwrap();
    let runc = format!("runc --root {home}/runc run --bundle {home} bare");
    bench.compare("runc", 100, "isolation = 'container'\nengine = 'runc'", &runc, || ());

    let podman = format!(
        "podman run --rm --read-only --cap-drop=ALL --network=none --ulimit=nofile=1024 --ulimit=nproc=4096 \
         --rootfs {home}/rootfs /bin/true"
    );
    bench.compare("podman", 30, "isolation = 'container'\nengine = 'podman'", &podman, || ());

    // The least that a guest can do: `true` is its first process, and its end stops the machine.
    let script = "cd \"$1\"/rootfs && { find bin lib lib64 usr usr/* usr/lib/*-gnu -maxdepth 0; \
        find {.,usr}/bin/true {.,usr}/lib64/ld-* {.,usr}/lib/*-gnu{,/ld-*,/libc.so*} -maxdepth 0; } 2> /dev/null | cpio -o -H newc > ../initrd \
        && truncate -s %4096 ../initrd";
    fs::write(folder.path().join("pack"), script).unwrap();
    bench.time(&format!("bash {home}/pack {home}"));
    let processor = fs::read_to_string("/proc/cpuinfo").unwrap();
    let megahertz = processor.lines().find(|line| line.contains("MHz")).unwrap().rsplit(' ').next().unwrap();
    let qemu = format!(
        "exec qemu-system-x86_64 {} -kernel {tools}/prepared/kernel -initrd {home}/initrd -serial file:{home}/console \
         -append '{} rdinit=/bin/true'",
        options::machine(false, 1, 2560),
        options::kernel(Some((megahertz.parse::<f64>().unwrap() * 1000.0) as u128))
    );
    fs::write(folder.path().join("boot"), qemu).unwrap();
    let (settings, boot) = ("isolation = 'microvm'\nemulate = true", format!("sh {home}/boot"));
    let forget = || drop(fs::remove_dir_all(format!("{tools}/prepared/saved")));
    bench.compare("QEMU, emulated: the first run, which saves the guest", 11, settings, &boot, forget);
    bench.compare("QEMU, emulated: a later run, which resumes it", 21, settings, &boot, || ());
    assert_eq!(fs::read_dir(format!("{tools}/prepared/saved")).unwrap().count(), 1, "no guest was saved");
    let console = fs::read_to_string(folder.path().join("console")).unwrap();
    assert!(console.contains("exitcode=0x00000000"), "the bare guest did not run `true`: {console}");
}
