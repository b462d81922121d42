//! The state that every language shares while one text is analysed, and the limits on that work.

mod code;
mod files;
pub(crate) mod network;
pub(crate) mod values;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;

pub(crate) use files::file_name;
use grantwall_core::effect::{Anchor, Class, Consequence, Data, Effect, EffectKind, FileOp, PathExpr, Undo};
use grantwall_core::text::shorten;
use values::{Holes, plain};

use crate::shell::Scope;
use crate::{Context, secrets};

/// Work is counted in bytes handled. Any text may use this much, and a longer one more in proportion.
const BASE_FUEL: usize = 4 << 20;
const FUEL_PER_BYTE: usize = 48;
const STACK_PER_LEVEL: usize = 64 << 10;

pub(crate) struct Analysis<'a> {
    pub context: &'a Context<'a>,
    pub holes: Holes,
    pub scope: Scope,
    pub place: Place,
    effects: IndexSet<Effect, RandomState>,
    /// What earlier commands put in files, and the links and folders that they made.
    written: HashMap<PathExpr, String>,
    links: HashMap<PathExpr, PathExpr>,
    folders: HashSet<PathExpr>,
    /// The scripts, functions and tasks that are being followed, outermost first.
    pub following: Vec<String>,
    temporaries: usize,
    fuel: usize,
    depth: usize,
}

/// What an effect is attributed to.
#[derive(Clone, Default)]
pub(crate) struct Place {
    pub by: String,
    pub line: u32,
    pub script: Option<PathExpr>,
    /// The text is a string inside a command, so its own line numbers mean nothing to a reader.
    pub is_inline: bool,
    /// The container or machine that runs the command, whose files are not ours.
    pub elsewhere: Option<String>,
}

pub(crate) fn run(context: &Context, size: usize, work: impl FnOnce(&mut Analysis)) -> Vec<Effect> {
    let mut holes = Holes::default();
    let mut analysis = Analysis {
        context,
        scope: Scope::new(holes.folder(Anchor::WorkingDir)),
        holes,
        place: Place { line: 1, ..Place::default() },
        effects: IndexSet::default(),
        written: HashMap::default(),
        links: HashMap::default(),
        folders: HashSet::default(),
        following: Vec::new(),
        temporaries: 0,
        fuel: BASE_FUEL.saturating_add(size.saturating_mul(FUEL_PER_BYTE)),
        depth: 0,
    };
    work(&mut analysis);
    analysis.effects.into_iter().collect()
}

/// Runs `work` with room on the stack for `levels` of nesting, whatever thread the caller is on.
pub(crate) fn with_stack<T>(levels: usize, work: impl FnOnce() -> T) -> T {
    let needed = STACK_PER_LEVEL * (levels + 4);
    stacker::maybe_grow(needed, needed + (2 << 20), work)
}

impl Analysis<'_> {
    pub(crate) fn emit(&mut self, kind: EffectKind) {
        let kind = match (self.place.elsewhere.clone(), kind) {
            (Some(there), EffectKind::File { op: FileOp::Delete, path, recursive: true })
                if path.anchor == Anchor::Root && !path.tail.starts_with("tmp/") =>
            {
                let summary = format!("delete `{path}` in {there}");
                EffectKind::Consequence(consequence(
                    Class::Destroy,
                    "container.delete_files",
                    &path.to_string(),
                    &summary,
                ))
            }
            (Some(_), EffectKind::File { op, path, recursive }) => {
                // Secrets that are printed there reach the agent all the same.
                if op != FileOp::Read || grantwall_core::paths::special(path.tail.as_ref()).is_empty() {
                    return;
                }
                EffectKind::File { op, path, recursive }
            }
            (_, kind) => kind,
        };
        let Place { by, line, script, .. } = self.place.clone();
        self.effects.insert(Effect { kind, by, line, script });
    }

    pub(crate) fn opaque(&mut self, why: impl Into<String>) {
        self.emit(EffectKind::Opaque { why: why.into() });
    }

    /// A consequence on this machine, for which no more is known than its words.
    pub(crate) fn cause(&mut self, class: Class, operation: &str, target: &str, summary: &str) {
        let target = self.display(target);
        self.emit(EffectKind::Consequence(consequence(
            class,
            operation,
            &target,
            &summary.replace("{}", &format!("`{target}`")),
        )));
    }

    /// A value as a person may read it: short, with no secret and no user name in a URL.
    pub(crate) fn display(&self, value: &str) -> String {
        let shown = self.holes.show(&value[..value.floor_char_boundary(4096)]);
        shorten(&secrets::redact(&network::without_user_info(&shown)), 160).into_owned()
    }

    /// Takes fuel for some work, and says whether to go on.
    pub(crate) fn spend(&mut self, cost: usize) -> bool {
        if self.fuel > 0 && (cost >= self.fuel || self.holes.is_full()) {
            self.fuel = 0;
            self.opaque("it expands to more work than the limit allows");
        }
        self.fuel = self.fuel.saturating_sub(cost);
        self.fuel > 0
    }

    pub(crate) fn nesting_left(&self) -> usize {
        self.context.nesting.saturating_sub(self.depth)
    }

    /// Runs `work` one level deeper, unless a limit is reached.
    pub(crate) fn nested<T: Default>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        if self.nesting_left() == 0 {
            self.opaque(format!("it nests deeper than the limit of {} (`nesting`)", self.context.nesting));
            return T::default();
        }
        if !self.spend(32) {
            return T::default();
        }
        self.depth += 1;
        let result = with_stack(0, || work(self));
        self.depth -= 1;
        result
    }

    /// Runs `work` as a child process, whose variables and folder are lost when it ends.
    pub(crate) fn child<T: Default>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.spend(self.scope.size());
        let (scope, place) = (self.scope.clone(), self.place.clone());
        let result = self.nested(work);
        (self.scope, self.place) = (scope, place);
        result
    }

    /// The value of an environment variable that the text has not set.
    pub(crate) fn environment(&mut self, name: &str) -> String {
        if secrets::is_secret_name(name) {
            self.emit(EffectKind::Credential { name: name.to_owned() });
        } else if let Some(value) = self.context.surroundings.variable(name).filter(|_| name != "HOME") {
            return plain(&value).into_owned();
        }
        let home = self.holes.folder(Anchor::Home);
        match name {
            "HOME" | "USERPROFILE" => home,
            "PWD" => self.scope.folder.clone(),
            "TMPDIR" | "TEMP" | "TMP" => "/tmp".to_owned(),
            "XDG_CONFIG_HOME" => home + "/.config",
            "XDG_CACHE_HOME" => home + "/.cache",
            "XDG_DATA_HOME" => home + "/.local/share",
            "XDG_STATE_HOME" => home + "/.local/state",
            "APPDATA" => home + "/AppData/Roaming",
            "LOCALAPPDATA" => home + "/AppData/Local",
            "CODEX_HOME" => home + "/.codex",
            "CLAUDE_CONFIG_DIR" => home + "/.claude",
            "KUBECONFIG" => home + "/.kube/config",
            "CLAUDE_PROJECT_DIR" | "GEMINI_PROJECT_DIR" => self.holes.folder(Anchor::Project),
            "SHELL" => "/bin/sh".to_owned(),
            "RANDOM" | "UID" | "EUID" | "PPID" | "SECONDS" | "LINENO" | "USER" => self.holes.word(&format!("${name}")),
            _ => self.holes.unknown(&format!("${name}"), vec![Data::Variable(name.to_owned())]),
        }
    }

    pub(crate) fn whole_environment(&mut self) -> String {
        self.holes.unknown("the environment", vec![Data::Environment])
    }

    /// A secret that a program or a keychain hands out.
    pub(crate) fn reveal(&mut self, what: &str) -> String {
        let secret = Data::Secret(what.to_owned());
        self.emit(EffectKind::Reveal(secret.clone()));
        self.holes.unknown(what, vec![secret])
    }

    /// The value reaches whoever ran the text.
    pub(crate) fn print(&mut self, value: &str) {
        let is_secret = |data: &&Data| {
            **data == Data::Environment || matches!(data, Data::Variable(name) if secrets::is_secret_name(name))
        };
        for data in self.holes.each_source(value).filter(is_secret).cloned().collect::<Vec<_>>() {
            self.emit(EffectKind::Reveal(data));
        }
    }
}

pub(crate) fn consequence(class: Class, operation: &str, target: &str, summary: &str) -> Consequence {
    Consequence {
        class,
        operation: operation.to_owned(),
        target: target.to_owned(),
        summary: summary.to_owned(),
        to: None,
        environment: None,
        undo: if matches!(class, Class::Destroy | Class::Catastrophe) { Undo::Impossible } else { Undo::Unknown },
    }
}
