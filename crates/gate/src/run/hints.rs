//! What the jail stopped, and the narrowest grant that would allow it. A program sees only an error, so the hints
//! come from its command and from what it printed.

use std::collections::BTreeSet;
use std::path::Path;

use grantwall_core::Origin;
use grantwall_core::paths::{Role, special};
use grantwall_core::plan::{Exposure, Isolation, SYSTEM_FOLDERS, Writes};
use grantwall_core::policy::NetworkMode;
use grantwall_core::review::{FileAccess, Nature};

use super::{Reviewed, closed};
use crate::Site;
use crate::machine::real_path;

const OFFLINE: [&str; 7] = [
    "Could not resolve",
    "Temporary failure in name resolution",
    "EAI_AGAIN",
    "Network is unreachable",
    "Connection refused",
    "Couldn't connect",
    "ECONNREFUSED",
];

/// `tail` is the end of what a failed run printed, and is empty after a success.
pub(super) fn hints(reviewed: &Reviewed, site: &Site, tail: &str) -> Vec<String> {
    let (plan, deeds) = (&reviewed.plan, &reviewed.gathered.action.deeds);
    if plan.isolation == Isolation::Process {
        return Vec::new();
    }
    let mut hints = BTreeSet::new();
    for deed in deeds.iter().filter(|deed| plan.stops(deed)) {
        match deed.nature {
            Nature::File { access: FileAccess::Read, .. } | Nature::SecretRead
                if !tail.is_empty() && Path::new(&deed.target).exists() && !deed.target.starts_with("/proc/") =>
            {
                hints.insert(place(reviewed, site, Path::new(&deed.target), "read"))
            }
            Nature::File { access: FileAccess::Read, .. }
            | Nature::File { zone: grantwall_core::review::Zone::Scratch, .. } => false,
            Nature::File { .. } => hints.insert(place(reviewed, site, Path::new(&deed.target), "write")),
            _ => false,
        };
    }
    for line in tail.lines() {
        let words =
            || line.split([' ', '\'', '"', '`', '‘', '’', '(', ')']).map(|word| word.trim_end_matches([':', ',', '.']));
        if line.contains("Read-only file system") {
            let named =
                words().find(|word| word.contains('/') && !word.starts_with("/bin/") && !word.starts_with("/usr/bin/"));
            hints.insert(place(reviewed, site, &plan.cwd.join(named.unwrap_or_default()), "write"));
        } else if line.contains("No such file") || line.contains("ENOENT") || line.contains("not found") {
            let unseen = words()
                .map(Path::new)
                .filter(|path| path.is_absolute() && plan.exposure(path).is_none() && path.exists());
            let is_images = |path: &Path| SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder));
            hints.extend(unseen.filter(|path| !is_images(path)).map(|path| place(reviewed, site, path, "read")));
        }
    }
    let says = |words: &str| tail.contains(words);
    if OFFLINE.iter().any(|words| says(words)) && plan.network != NetworkMode::Unrestricted {
        let named = deeds
            .iter()
            .filter_map(|deed| if let Nature::Network { origin, .. } = &deed.nature { origin.clone() } else { None });
        let printed = tail.split([' ', '\n', '\'', '"', '`', '(', ')']).filter_map(|word| Origin::of_url(word).ok());
        let origin = named.chain(printed).find(|origin| plan.origins.iter().all(|grant| grant.origin != *origin));
        let grant = |origin: &str| match &reviewed.request.skill {
            Some(skill) => format!("`grantwall skills grant {skill} --network {origin}`"),
            None => format!("`--allow-origin {origin}`, or `allow` under [network] in the policy,"),
        };
        hints.extend(
            origin
                .map(|origin| format!("The jail cannot reach {origin}; {} grants it.", grant(&origin.to_string())))
                .or_else(|| {
                    (plan.network == NetworkMode::None)
                        .then(|| format!("The jail has no network; {} grants one origin.", grant("ORIGIN")))
                }),
        );
    }
    for (is_shown, hint) in [
        (
            says("ross-device link") && plan.writes != Writes::Direct,
            "An overlay cannot rename a folder that was there before; `--writes direct` can.",
        ),
        (
            says("not found") && plan.isolation.has_image(),
            "The run has its image's programs, and not this machine's; `grantwall sandbox prepare --package NAME` or another `image` adds one.",
        ),
        (
            says("No space left on device"),
            "The jail's folders are bounded by `temp_bytes` and `staged_bytes` under [sandbox.limits].",
        ),
        (
            says("File too large") || says("File size limit"),
            "A file's size is bounded by `file_bytes` under [sandbox.limits].",
        ),
        (
            says("MemoryError")
                || says("annot allocate memory")
                || says("ut of memory")
                || says("memory allocation of")
                || says("bad_alloc"),
            "Memory is bounded by `memory_bytes` under [sandbox.limits].",
        ),
        (
            (says("fork") && says("temporarily unavailable")) && plan.limits.processes.is_some(),
            "Processes are bounded by `processes` under [sandbox.limits].",
        ),
    ] {
        hints.extend(is_shown.then(|| hint.to_owned()));
    }
    hints.into_iter().take(6).collect()
}

fn place(reviewed: &Reviewed, site: &Site, path: &Path, access: &str) -> String {
    let is_closed = reviewed.plan.exposure(path) == Some(Exposure::Hidden)
        || special(path).iter().any(|found| found.role == Role::CredentialStore);
    if is_closed {
        return format!(
            "The jail keeps `{}` closed. A [[credential]] in the policy lets a run use a secret without reading it.",
            path.display()
        );
    }
    // Only a folder that exists can be staged.
    let narrowest =
        path.ancestors().find(|place| if access == "read" { place.exists() } else { place.is_dir() }).unwrap_or(path);
    let refusal = format!("The jail did not let the run {access} the real `{}`", path.display());
    if reviewed.plan.isolation.has_image()
        && let Some((_, what)) = closed::first_open_mount([real_path(narrowest).as_path()], site)
    {
        return format!("{refusal}, and this tier refuses the grant, which would mount {what}.");
    }
    let spelt = match narrowest.strip_prefix(&reviewed.gathered.run.project) {
        Ok(below) => Path::new("workspace").join(below).components().collect(),
        Err(_) => narrowest.to_owned(),
    };
    let grant = match &reviewed.request.skill {
        Some(skill) => format!("`grantwall skills grant {skill} --{access} {}`", spelt.display()),
        None => format!("`{access} = [{spelt:?}]` under [sandbox] in the policy"),
    };
    format!("{refusal}; {grant} grants it.")
}
