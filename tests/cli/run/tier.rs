//! The tier that the suite runs in: the jail, unless `tests/tiers/run` names another.

use std::env::var;

use super::Desk;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Tier {
    Jail,
    Runc,
    Podman,
    /// Docker's arguments and its copy of the project, carried out by root's podman, from an image.
    Docker,
    MicroVm,
}

pub(crate) const IMAGE: &str = "localhost/prepared";

impl Tier {
    pub(super) fn tested() -> Self {
        var("GRANTWALL_TEST_TIER").map_or(Self::Jail, |name| name.parse().unwrap())
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Jail => "jail",
            Self::MicroVm => "microvm",
            _ => "container",
        }
    }

    /// A microVM cannot write directly, and under Docker root's run is another user, who cannot.
    pub(super) fn modes(self) -> Vec<[&'static str; 2]> {
        let is_direct = !matches!(self, Self::MicroVm | Self::Docker);
        [["--writes", "staged"]].into_iter().chain(is_direct.then_some(["--writes", "direct"])).collect()
    }
}

/// What `tests/tiers/run` has set up.
pub(super) fn folder() -> String {
    var("GRANTWALL_TEST_TIERS").unwrap()
}

/// The lines under `[sandbox]` that set the tested tier up, and the variables that it needs.
pub(crate) fn setup() -> (String, Vec<(&'static str, String)>) {
    let own = match Tier::tested() {
        Tier::Jail => return Default::default(),
        Tier::Runc => "engine = 'runc'".to_owned(),
        Tier::Podman => "engine = 'podman'".to_owned(),
        Tier::Docker => format!("engine = 'docker'\nimage = '{IMAGE}'"),
        Tier::MicroVm => "emulate = true".to_owned(),
    };
    let folder = folder();
    let env = vec![
        ("PATH", format!("{folder}/usr/bin:/usr/bin:/usr/sbin:/bin")),
        ("XDG_RUNTIME_DIR", format!("{folder}/user")),
        ("XDG_DATA_HOME", format!("{folder}/user")),
    ];
    (format!("isolation = '{}'\nprepared = '{folder}/prepared'\n{own}\n", Tier::tested().name()), env)
}

impl Desk {
    /// With the settings of the tested tier.
    pub(super) fn policy(&self, text: &str) {
        let table = format!("[sandbox]\n{}", setup().0);
        let has_table = text.contains("[sandbox]\n");
        self.lab.policy(&if has_table { text.replace("[sandbox]\n", &table) } else { format!("{text}\n{table}") });
    }
}
