//! One container in the words of each engine.

use std::io;
use std::path::Path;
use std::process::Command;

use grantwall_core::plan::{Engine, HOST_NAME, Plan, Runtime};
use nix::sys::resource::{Resource, getrlimit};
use serde_json::{Value, json};

use super::layout::{Layout, Mount, ROOT};
use super::{MEMORY, RUNC_STATE};

/// The helper listens for the proxy on ports 53, 80 and 443, with no capability.
const LOW_PORTS: (&str, &str) = ("net.ipv4.ip_unprivileged_port_start", "0");
const CPU_PERIOD_MICROSECONDS: u64 = 100_000;
/// For the helper, which shares the container's limits.
const OWN_PROCESSES: u64 = 8;
const OWN_BYTES: u64 = 32 << 20;

/// For root, podman would ask for more than some machines give, even with `--ulimit=host`.
fn own_limits() -> String {
    let flag = |(name, resource, most): (&str, Resource, Option<u64>)| {
        let (soft, hard) = getrlimit(resource).ok()?;
        // No limit is -1.
        let [soft, hard] = [soft, hard].map(|limit| limit.min(most.unwrap_or(limit)).cast_signed());
        Some(format!(" --ulimit={name}={soft}:{hard}"))
    };
    // Podman lowers its own limit to this as it starts, and may lack the capability to raise it again.
    let pid_max = std::fs::read_to_string("/proc/sys/kernel/pid_max").ok().and_then(|text| text.trim().parse().ok());
    let limits = [("nofile", Resource::RLIMIT_NOFILE, None), ("nproc", Resource::RLIMIT_NPROC, pid_max)];
    limits.into_iter().filter_map(flag).collect()
}

pub(super) struct Launch<'a> {
    pub(super) plan: &'a Plan,
    pub(super) runtime: &'a Runtime,
    pub(super) layout: &'a Layout,
    pub(super) folder: &'a Path,
    pub(super) has_cgroups: bool,
}

fn name(folder: &Path) -> String {
    folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The arguments that end and remove the container of a scratch folder.
pub(in crate::platform) fn removal(engine: Engine, folder: &Path) -> Vec<String> {
    let state = format!("--root={}", folder.join(RUNC_STATE).display());
    let words: &[&str] = match engine {
        Engine::Podman => &["rm", "--force", "--time=0"],
        Engine::Docker => &["rm", "--force", "--volumes"],
        Engine::Runc => &[&state, "delete", "--force"],
    };
    words.iter().map(|word| (*word).to_owned()).chain([name(folder)]).collect()
}

/// `--mount` takes a line of CSV.
fn field(key: &str, path: &Path) -> String {
    format!("\"{key}={}\"", path.to_string_lossy().replace('"', "\"\""))
}

impl Launch<'_> {
    pub(super) fn command(&self, engine: Engine) -> io::Result<Command> {
        let mut command = Command::new(&self.runtime.program);
        if engine == Engine::Runc {
            std::fs::write("config.json", self.configuration().to_string())?;
            command.arg("--root").arg(self.folder.join(RUNC_STATE)).args([
                "run",
                "--no-new-keyring",
                &name(self.folder),
            ]);
        } else {
            command.args(self.arguments(engine));
        }
        Ok(command)
    }

    /// Processes, bytes and processors for the container as a whole. Each process has its own limits besides.
    fn shared_limits(&self) -> [Option<u64>; 3] {
        let limits = if self.has_cgroups { self.plan.limits } else { return [None; 3] };
        // Files in memory count against whoever wrote them.
        let in_files = limits.temp_bytes.unwrap_or(0).saturating_add(limits.staged_bytes.unwrap_or(0));
        let available = std::thread::available_parallelism().map_or(1, |count| count.get() as u64);
        [
            limits.processes.map(|most| most.saturating_add(OWN_PROCESSES)),
            limits.memory_bytes.map(|most| most.saturating_add(in_files).saturating_add(OWN_BYTES)),
            limits.cpus.map(|most| u64::from(most.get()).min(available)),
        ]
    }

    fn arguments(&self, engine: Engine) -> Vec<String> {
        let (user, is_podman) = (self.runtime.user, engine == Engine::Podman);
        let own = match is_podman {
            // Its root is the user who started it, whom the helper leaves for `user` before anything else runs.
            true => {
                "--user=0:0 --userns=host --pid=private --uts=private --read-only-tmpfs=false --image-volume=ignore \
                --http-proxy=false --no-hosts --systemd=false --sdnotify=ignore"
                    .to_owned()
                    + &own_limits()
            }
            false => format!("--user={user}:{user}"),
        };
        let common = format!(
            "run --rm --name={} --hostname={HOST_NAME} --pull=never --read-only --cap-drop=ALL \
             --security-opt=no-new-privileges --security-opt=label=disable --network=none --ipc=private --sysctl={}={} \
             --log-driver=none --no-healthcheck --workdir=/ {own}",
            name(self.folder),
            LOW_PORTS.0,
            LOW_PORTS.1
        );
        let mut words: Vec<String> = common.split_whitespace().map(str::to_owned).collect();
        let [processes, bytes, cpus] = self.shared_limits();
        let limits = [("pids-limit", processes), ("memory", bytes), ("memory-swap", bytes), ("cpus", cpus)];
        words.extend(limits.iter().filter_map(|(flag, most)| Some(format!("--{flag}={}", (*most)?))));
        words.extend(self.layout.mounts.iter().map(|(path, mount)| match mount {
            Mount::Memory { bytes } if path == Path::new("/dev/shm") => format!("--shm-size={bytes}"),
            Mount::Memory { bytes } => {
                let empty = if is_podman { ",notmpcopyup" } else { "" };
                format!("--tmpfs={}:rw,exec,nosuid,nodev,mode=1777,size={bytes}{empty}", path.display())
            }
            Mount::Bind { source, is_writable } => {
                let access = if *is_writable { "" } else { ",readonly=true" };
                format!("--mount=type=bind,{},{}{access}", field("source", source), field("target", path))
            }
        }));
        let mut argv = self.layout.argv.iter().cloned();
        words.extend(argv.next().map(|program| format!("--entrypoint={program}")));
        // By digest, so that what runs is what the row records, whatever becomes of its name.
        words.extend(match self.runtime.image {
            Some(_) => vec![self.runtime.digest.to_string()],
            None => vec!["--rootfs".to_owned(), self.folder.join(MEMORY).join(ROOT).to_string_lossy().into_owned()],
        });
        words.extend(argv);
        words
    }

    /// After the OCI runtime specification, 1.0.2.
    fn configuration(&self) -> Value {
        let new = |path: &str, kind: &str, options: &str| json!({"destination": path, "type": kind, "source": kind, "options": options.split(',').collect::<Vec<_>>()});
        let own = [
            new("/proc", "proc", "nosuid,nodev,noexec"),
            new("/dev", "tmpfs", "nosuid,ro,mode=755,size=64k"),
            new("/dev/pts", "devpts", "nosuid,noexec,newinstance,ptmxmode=0666,mode=0620"),
        ];
        let planned = self.layout.mounts.iter().map(|(path, mount)| match mount {
            Mount::Memory { bytes } => {
                new(&path.to_string_lossy(), "tmpfs", &format!("nosuid,nodev,mode=1777,size={bytes}"))
            }
            Mount::Bind { source, is_writable } => {
                let options = ["rbind", "rnosuid", "rnodev", if *is_writable { "rw" } else { "rro" }];
                json!({"destination": path.to_string_lossy(), "type": "bind", "source": source.to_string_lossy(), "options": options})
            }
        });
        let [processes, bytes, cpus] = self.shared_limits();
        let resources = self.has_cgroups.then(|| {
            json!({
                "pids": processes.map(|limit| json!({"limit": limit})),
                "memory": {"limit": bytes, "swap": bytes},
                "cpu": {"period": CPU_PERIOD_MICROSECONDS, "quota": cpus.map(|cpus| cpus * CPU_PERIOD_MICROSECONDS)},
            })
        });
        json!({
            "ociVersion": "1.0.2",
            "root": {"path": ROOT, "readonly": true},
            "hostname": HOST_NAME,
            "process": {
                "args": self.layout.argv, "cwd": "/", "user": {"uid": 0, "gid": 0}, "noNewPrivileges": true, "capabilities": {},
            },
            "mounts": own.into_iter().chain(planned).collect::<Vec<_>>(),
            "linux": {
                "namespaces": (["pid", "network", "ipc", "uts", "mount"].map(|kind| json!({"type": kind}))),
                "sysctl": {LOW_PORTS.0: LOW_PORTS.1},
                "resources": resources,
                "maskedPaths": ["/proc/acpi", "/proc/kcore", "/proc/keys", "/proc/timer_list", "/proc/scsi"],
                "readonlyPaths": ["/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"],
            },
        })
    }
}
