//! The places that no grant opens to a run.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use grantwall_core::paths::{Role, special};
use grantwall_core::plan::Plan;

use crate::{Error, Site};

/// Below the home folder. They are hidden wherever a granted folder would show them.
const STORES: &str = ".ssh .gnupg .aws .azure .kube .docker .netrc .git-credentials .npmrc .pypirc .pgpass .vault-token \
    .password-store .mozilla .cargo/credentials .cargo/credentials.toml .config/gh .config/gcloud .config/google-chrome \
    .config/chromium .local/share/keyrings .claude/.credentials.json .claude.json .codex/auth.json .gemini/oauth_creds.json";
/// Root can read these with no capability.
const SYSTEM_STORES: &str = "/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssh /etc/ssl/private /etc/krb5.keytab \
    /etc/NetworkManager/system-connections /etc/wireguard /etc/letsencrypt /etc/kubernetes /etc/credstore";
/// Below `/run`, and below a user's folder there.
const ENGINE_SOCKETS: [&str; 4] = ["docker.sock", "podman/podman.sock", "containerd/containerd.sock", "crio/crio.sock"];

/// Credential stores, and Grantwall's own folders.
pub(super) fn stores(Site { home, config, state, .. }: &Site) -> Vec<PathBuf> {
    let stores = STORES.split(' ').map(|name| home.join(name)).chain(SYSTEM_STORES.split(' ').map(PathBuf::from));
    stores.chain([config.clone(), state.clone()]).collect()
}

fn engine_sockets() -> impl Iterator<Item = PathBuf> {
    let folders = [Some("/run".into()), std::env::var_os("XDG_RUNTIME_DIR")].into_iter().flatten().map(PathBuf::from);
    let named =
        ["DOCKER_HOST", "CONTAINER_HOST"].map(|name| Some(std::env::var(name).ok()?.strip_prefix("unix://")?.into()));
    folders.flat_map(|folder| ENGINE_SOCKETS.map(|name| folder.join(name))).chain(named.into_iter().flatten())
}

/// Gives the first of the places that a container or a microVM may not mount, and what would come with it.
pub(super) fn first_open_mount<'a>(
    places: impl IntoIterator<Item = &'a Path>,
    site: &Site,
) -> Option<(&'a Path, &'static str)> {
    let real = |path: PathBuf| path.canonicalize().ok();
    let sockets: Vec<PathBuf> = engine_sockets().filter_map(real).collect();
    let stores: Vec<PathBuf> = stores(site).into_iter().filter_map(real).collect();
    places.into_iter().find_map(|place| {
        let touches = |closed: &[PathBuf]| closed.iter().any(|path| path.starts_with(place) || place.starts_with(path));
        if site.home.starts_with(place) {
            Some((place, "the home folder"))
        } else if touches(&sockets) || place.metadata().is_ok_and(|metadata| metadata.file_type().is_socket()) {
            Some((place, "a container engine's socket, or another"))
        } else if touches(&stores) || special(place).iter().any(|found| found.role == Role::CredentialStore) {
            Some((place, "a credential store, or Grantwall's own state"))
        } else {
            None
        }
    })
}

/// The jail hides these inside a granted folder. An engine's mounts are refused, so that nothing rests on its order.
pub(super) fn refuse_open_mounts(plan: &Plan, site: &Site) -> Result<(), Error> {
    let Some((place, what)) = first_open_mount(plan.places.keys().map(PathBuf::as_path), site) else { return Ok(()) };
    let (tier, place) = (plan.isolation, place.display());
    Err(Error::Blocked(format!("the {tier} would mount `{place}`, and with it {what}; grant a narrower folder")))
}
