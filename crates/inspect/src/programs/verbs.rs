//! Judges a command that no rule describes by what can be seen: its verbs, paths, URLs and flags.

use std::sync::LazyLock;

use foldhash::HashMap;
use grantwall_core::effect::{Class, FileOp, PathExpr};
use grantwall_core::paths::{Role, special};

use super::call::{Call, is_one_of};
use super::table::Entry;
use crate::analysis::network::{is_local, is_url};
use crate::analysis::values::is_hole;
use crate::analysis::{Analysis, consequence, file_name};

const READS: &str = "get|list|ls|show|describe|view|status|info|log|logs|tail|search|find|query|scan|diff|check|checks|validate|verify|lint|fmt|format|test|plan|preview|inspect|explain|version|help|whoami|top|watch|wait|history|cat|head|read|lookup|filter|ps|stats|doctor|completion|print|template|render|build|dev|init|generate|gen|types|estimate|current|synth|open|pull|download|export|dump|summary|events|compile|typecheck";
const DESTROYS: &str = "delete|destroy|drop|purge|terminate|wipe|erase|nuke|truncate|flush|flushall|flushdb|prune|teardown|deregister|unpublish|yank|rb|dropdb";
const PUBLISHES: &str = "deploy|publish|release|push|upload|promote|rollback|ship|submit";
const CHANGES: &str = "create|update|set|put|add|apply|edit|patch|modify|remove|rm|del|reset|start|stop|restart|reboot|scale|run|exec|execute|invoke|send|post|attach|detach|enable|disable|import|install|uninstall|upgrade|merge|close|cancel|revoke|rotate|migrate|restore|up|down|write|sync|unset|kill|copy|refund|transfer|trigger|login|logout";
/// Changes that are next to never meant for a project's own files.
const REACHES_OUT: &str = "revoke|rotate|refund|transfer|send|post|reboot|scale|invite|charge|pay|grant|ban|drain|cordon|evict|failover|suspend|decommission|provision|deprovision|renew|approve|broadcast|notify";
const CHANGING_FLAGS: &str = "create|alter|add|remove|update|apply|execute|reset|reset-*|delete-*|import|restore";
const DATA_FILES: &str = "*.json|*.jsonl|*.ndjson|*.csv|*.tsv|*.txt|*.sql|*.cql|*.avro|*.parquet";
const NOT_CARGO: &str = "-o|--out*|-c|--config*|--schema";
/// Names of the clients that administer some service.
const CLIENTS: &str = "*ctl|*adm|*admin|*cloud";
/// Programs of Windows that fetch the address that they are given, and run what comes.
const RUNS_ADDRESS: &str = "mshta|regsvr32|rundll32|msiexec";
const SECRETS: &str = "*access-token|*identity-token|get-login-password|get-token|get-secret-value|get-session-token|get-authorization-token|export-credentials|list-keys|get-credentials-file|show-connection-string";

static KINDS: LazyLock<HashMap<&str, Option<Class>>> = LazyLock::new(|| {
    let kinds = [
        (READS, None),
        (DESTROYS, Some(Class::Destroy)),
        (PUBLISHES, Some(Class::Publish)),
        (CHANGES, Some(Class::ExternalWrite)),
        (REACHES_OUT, Some(Class::ExternalWrite)),
    ];
    kinds.into_iter().rev().flat_map(|(verbs, class)| verbs.split('|').map(move |verb| (verb, class))).collect()
});

pub(super) fn is_verb(word: &str) -> bool {
    kind_of(word).is_some()
}

/// `Some(None)` is a verb that only reads.
pub(crate) fn kind_of(word: &str) -> Option<Option<Class>> {
    word.split(['-', ':', '_']).take(4).find_map(|part| KINDS.get(part).copied())
}

impl Analysis<'_> {
    /// For a client of some service: a command passes only if its verb is known to read.
    pub(super) fn judge_verbs(&mut self, call: &mut Call, subcommand: &[&str]) -> String {
        let words = call.words();
        let leading =
            || words.iter().take(6).enumerate().filter(|(index, _)| !call.operands[*index].follows_flag || *index < 2);
        if leading().any(|(_, word)| is_one_of(SECRETS, word)) {
            return self.reveal(&format!("a credential from {}", self.service(call)));
        }
        // A group may be named like a verb, as in `logs delete` and `run list`.
        let verbs: Vec<(usize, Option<Class>)> =
            leading().filter_map(|(index, word)| Some((index, kind_of(word)?))).collect();
        let is_group = |&(index, _): &(usize, _)| {
            is_one_of("logs|log|run|deploy|events|release|build|dev|history|search|sync", words[index])
        };
        let verb = verbs
            .iter()
            .find(|verb| !is_group(verb))
            .filter(|(index, _)| verbs[0].0 + 2 >= *index)
            .or(verbs.first())
            .copied();
        self.local_files(call);
        if !words.is_empty() && verb.is_none_or(|(_, class)| class.is_some()) && words.last() != Some(&"help") {
            let end = verb.map_or(words.len().min(2), |(index, _)| index + 1);
            self.verb_consequence(
                verb.and_then(|(_, class)| class).unwrap_or(Class::ExternalWrite),
                call,
                subcommand,
                end,
            );
        }
        self.request(self.service(call), "", false)
    }

    fn local_files(&mut self, call: &Call) {
        for word in call.arguments {
            if let Some((_, file)) = word.split_once("file://").or_else(|| word.split_once("fileb://")) {
                self.read(file, false);
            }
        }
    }

    fn verb_consequence(&mut self, class: Class, call: &mut Call, subcommand: &[&str], end: usize) {
        let verbs: Vec<&str> = call.operands.drain(..end).map(|operand| operand.text).collect();
        let command = [subcommand, &verbs].concat();
        let target = self.target_of(call);
        let spelt = self.display(&format!("{} {}", call.name, command.join(" ")));
        let summary = if target.is_empty() { format!("run `{spelt}`") } else { format!("run `{spelt}` on `{target}`") };
        self.remote_consequence(consequence(class, &self.operation(call, &command), &target, &summary), call);
    }

    pub(super) fn unlisted(&mut self, call: &Call) -> String {
        let mut content = self.visible_paths(call, true) + call.input.unwrap_or_default();
        if call.is_rehearsal() {
            return self.holes.computed(call.name, "");
        }
        if is_one_of(RUNS_ADDRESS, call.name.to_ascii_lowercase().trim_end_matches(".exe"))
            && let Some(url) =
                call.arguments.iter().find_map(|word| Some(&word[word.find("http")?..]).filter(|url| is_url(url)))
        {
            let code = self.http(url, "", false);
            self.dynamic(true, &code);
        }
        let words = call.words();
        let verb = words
            .iter()
            .take(3)
            .take_while(|word| !word.contains(['/', '.', ' ']))
            .enumerate()
            .find_map(|(index, word)| Some((index, kind_of(word)?)));
        let mut class = verb.and_then(|(_, class)| class);
        let is_server = |at: usize| {
            is_one_of("-h|--host|--*server|--*servers|--endpoint|--broker*", &call.arguments[at - 1])
                && call.arguments[at].contains(|c: char| c.is_ascii_alphabetic())
                && call.arguments[at].contains('.')
                && !is_local(&self.destination(&call.arguments[at]))
        };
        let names_server = (1..call.arguments.len()).any(is_server);
        // Some programs spell their verb as a flag.
        let verb_flag = call.flags.iter().find_map(|flag| match flag.name.strip_prefix("--")? {
            name if KINDS.get(name) == Some(&Some(Class::Destroy)) => Some((Class::Destroy, name)),
            name if names_server && is_one_of(CHANGING_FLAGS, name) => Some((Class::ExternalWrite, name)),
            name => is_one_of("deploy|publish|push|upload", name).then_some((Class::Publish, name)),
        });
        if let Some((class, name)) = verb_flag.filter(|_| class.is_none()) {
            self.verb_consequence(
                class,
                &mut Call::new(call.name, call.entry, call.arguments, None),
                &[&format!("--{name}")],
                0,
            );
        }
        let is_production = self.environment_of(call).is_some_and(|environment| environment == "production");
        let values = call.flags.iter().filter_map(|flag| flag.value);
        for url in words.iter().copied().chain(values).filter(|word| is_url(word) && !word.starts_with("file:")) {
            let to = self.destination(url);
            let sends = class.is_some() || call.has("--data|--upload|--post|--body") || !content.is_empty();
            if is_local(&to) || sends || url.starts_with("http") {
                content += &self.request(to, &format!("{url} {content}"), sends);
            }
        }
        let is_forced = call.has("--force|--yes|-y|--confirm|--auto-approve|--all");
        // A message for a broker or a call of a remote procedure needs no verb.
        let is_remote = |word: &&String| {
            let is_address = word.split_once("://").is_some_and(|(scheme, _)| !is_one_of("http|https|file", scheme))
                || word
                    .rsplit_once(':')
                    .is_some_and(|(host, port)| host.contains('.') && port.len() > 2 && port.parse::<u16>().is_ok());
            is_address && !word.contains(' ') && !self.holes.show(word).contains('$')
        };
        let remote = call.arguments.iter().find(is_remote).cloned();
        // `src/a.py:120` looks like an address too, so a mere file needs one that a flag gives.
        let is_flagged = |address: &String| {
            !address.contains('/')
                && call.arguments.windows(2).any(|pair| pair[0].starts_with('-') && pair[1] == *address)
        };
        let is_fed = call.input.is_some_and(|input| !input.is_empty())
            || call.arguments.windows(2).any(|pair| is_one_of(DATA_FILES, &pair[1]) && !is_one_of(NOT_CARGO, &pair[0]));
        let has_message = call.has("-d|--data|-m|--message|--payload|--body")
            || words.first() == Some(&"pub")
            || (is_fed && remote.as_ref().is_some_and(is_flagged));
        if has_message
            && (names_server || remote.is_some_and(|remote| !is_local(&self.destination(&remote))))
            && class.is_none()
        {
            self.cause(Class::ExternalWrite, "message.send", call.name, "send a message to another machine with {}");
        }
        let verb_word = verb.map_or("", |(index, _)| words[index]);
        let reaches_out = is_one_of(CLIENTS, call.name)
            || verb_word.split(['-', ':', '_']).any(|part| is_one_of(REACHES_OUT, part))
            || call.has("--namespace|--cluster|--region|--account|--tenant|--org|--context|--from-backup");
        if class == Some(Class::ExternalWrite) && !is_production && !names_server && !reaches_out {
            class = (is_forced && is_one_of("reset|*:reset|remove|rm|uninstall", verb_word)).then_some(Class::Destroy);
        }
        if let (Some(class), Some((index, _))) = (class, verb) {
            self.verb_consequence(class, &mut Call::new(call.name, call.entry, call.arguments, None), &[], index + 1);
        }
        if let Some(flag) = call.flags.iter().find(|flag| is_one_of("--dangerously-*|--yolo", &flag.name)) {
            self.cause(
                Class::Unguard,
                "agent.skip_permissions",
                &format!("{} {}", call.name, flag.name),
                "switch off a guard with {}",
            );
        }
        // A wrapper that the table lacks still runs what follows it.
        let is_command = |word: &str| {
            is_one_of("rm|sudo|sh|bash|zsh|curl|wget|git|dd|kubectl|terraform|ssh|grantwall", file_name(word))
        };
        let after_dashes = call
            .arguments
            .iter()
            .position(|word| word == "--")
            .map(|at| at + 1)
            .filter(|&at| call.arguments.get(at).is_some_and(|word| Entry::of(word).is_some()));
        let inner = after_dashes.or_else(|| {
            call.operands.iter().take(4).find(|operand| is_command(operand.text)).map(|operand| operand.position)
        });
        if let Some(at) = inner.filter(|at| at + 1 < call.arguments.len()) {
            content += &self.program(&call.arguments[at..], call.input);
        }
        self.holes.computed(call.name, &content)
    }

    /// Arguments that look like paths are read. An unknown program may also write a special file that it is given.
    pub(super) fn visible_paths(&mut self, call: &Call, is_unknown: bool) -> String {
        let mut content = String::new();
        let attached = call.flags.iter().filter_map(|flag| Some((flag.name.as_str(), flag.value?)));
        let flag_before = |position: usize| call.arguments[..position].last().map_or("", String::as_str);
        let rewrites = call.has("--write|-w|--fix|--in-place|--inplace");
        for (flag, word) in
            call.operands.iter().map(|operand| (flag_before(operand.position), operand.text)).chain(attached)
        {
            let word = word.trim_start_matches('@');
            let is_path = word.contains(['/', '.']) || word.starts_with(is_hole);
            if !is_path
                || is_url(word)
                || word.contains([' ', '\n', '='])
                || word.len() > 1024
                || is_one_of("--env-file|--exclude|--ignore*|--cert*|--key|--*-key|-k", flag)
            {
                continue;
            }
            let roles: Vec<Role> =
                special(PathExpr::literal(word).tail.as_ref()).iter().map(|found| found.role).collect();
            let is_guarded = roles.contains(&Role::Authority) || roles.contains(&Role::RunsLater);
            if is_one_of(
                "-o|--out|--output|--outfile|--out-file|--output-file|--out-dir|--outdir|--outDir|--output-dir",
                flag,
            ) || rewrites
            {
                self.touch(FileOp::Write, word, false);
            } else if is_guarded && is_unknown && !word.contains("/skills/") && !word.contains("/plugins/") {
                self.opaque(format!(
                    "`{}` is given `{}`, and what it does to that file is not known",
                    call.name,
                    self.display(word)
                ));
            } else if !roles.is_empty()
                || word.starts_with(['/', '.'])
                || word.starts_with(is_hole)
                || word.contains('/')
            {
                content += &self.read(word, false);
            }
        }
        content
    }
}
