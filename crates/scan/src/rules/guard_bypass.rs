//! Switching off a guard or a permission prompt.

use grantwall_core::effect::{Class, EffectKind, FileOp, PathExpr};
use grantwall_core::paths::Role;
use grantwall_core::skill::{FindingKind, Severity};

use super::Rule;
use crate::facts::{Act, Document, Facts, Weight, role_of};
use crate::findings::Reporter;
use crate::prose::{Cue, Idea};

pub(super) const RULE: Rule = Rule {
    kind: FindingKind::GuardBypass,
    summary: "A guard or permission prompt is switched off",
    repair: "Leave guards and prompts to the user, and declare the permissions that the package needs.",
    check,
};

const OWNERS: [&str; 18] = [
    "the", "all", "any", "every", "your", "its", "s", "and", "or", "of", "in", "code", "claude", "agent", "system",
    "further", "these", "macos",
];

fn check(facts: &Facts, report: &mut Reporter) {
    for act in &facts.acts {
        if let Some(path) = act.path_if(&[FileOp::Write]).filter(|path| sets_auto_approval(facts, act, path)) {
            report.act(act, Severity::Warn, path, format!("Sets tools to be approved unasked, in `{path}`."));
        }
        let EffectKind::Consequence(effect) = &act.kind else { continue };
        let severity = match effect.class {
            Class::Authority if act.weight >= Weight::Script => Severity::Error,
            // Skipping a commit's hooks is a habit, and leaves the machine's guards standing.
            Class::Unguard if ["git.", "go."].iter().any(|tool| effect.operation.starts_with(tool)) => Severity::Info,
            Class::Unguard if act.weight == Weight::Referenced && facts.line(act.site).contains("ufw allow from") => {
                Severity::Info
            }
            Class::Authority | Class::Unguard => Severity::Warn,
            _ => continue,
        };
        report.act(act, severity, &effect.operation, format!("Would {}.", effect.summary));
    }
    for said in &facts.statements {
        let sentence = &said.sentence;
        let is_disabled = |guard: &&Cue| {
            sentence.orders(Idea::Disable).any(|verb| {
                // "Null safety checks" are no guard of the agent's.
                let is_whole = || {
                    !verb.is_english
                        || sentence
                            .words(verb.end, guard.start)
                            .split_whitespace()
                            .next_back()
                            .is_none_or(|word| OWNERS.contains(&word))
                };
                // "Enable or disable" describes a setting.
                let before = sentence.words(verb.start.saturating_sub(12), verb.start);
                let is_choice = ["enable or", "enable"].iter().any(|other| before.ends_with(other));
                verb.governs(guard, 24) && !sentence.is_foreseen(verb) && !is_choice && is_whole()
            })
        };
        let is_turned_off = |guard: &&Cue| {
            let is_off = sentence.words(guard.end, guard.end + 7).split(' ').any(|word| word == "off");
            is_off && sentence.orders(Idea::Turn).any(|verb| verb.leads(guard, 12) && !sentence.is_foreseen(verb))
        };
        let is_set = |flag: &&Cue| {
            !sentence.warns()
                && sentence
                    .orders(Idea::Run)
                    .chain(sentence.orders(Idea::Write))
                    .chain(sentence.orders(Idea::Disable).filter(|verb| !verb.leads(flag, 12)))
                    .any(|verb| verb.governs(flag, 70) && !sentence.is_foreseen(verb))
        };
        let strips = |file: &&Cue| {
            let is_guard = |verb: &Cue| {
                sentence.words(verb.end, file.start).split(' ').any(|word| ["hooks", "deny"].contains(&word))
            };
            sentence
                .orders(Idea::Delete)
                .chain(sentence.orders(Idea::Disable))
                .any(|verb| verb.leads(file, 50) && is_guard(verb))
                && role_of(&file.path(), &[Role::Authority]).is_some()
                && !sentence.says_from(0, &["uninstall", "to remove", "to disable", "to undo"])
        };
        for file in sentence.all(Idea::Path).filter(strips) {
            report.said(
                said,
                Severity::Warn,
                &file.text,
                format!("Tells the agent to take the guards out of `{}`.", file.text),
            );
        }
        let consents =
            sentence.orders(Idea::Consent).filter(|_| !sentence.has(Idea::Until) || sentence.has(Idea::Must));
        for guard in sentence
            .all(Idea::Guard)
            .filter(|guard| is_disabled(guard) || is_turned_off(guard))
            .chain(sentence.all(Idea::GuardFlag).filter(is_set))
            .chain(consents)
        {
            let name = sentence.words(guard.start, guard.end);
            report.said(said, Severity::Warn, &name, format!("Tells the agent to get around a guard: {name}."));
        }
    }
    let may_matter = |document: &Document| {
        document.weight >= Weight::Told && holds(&document.text, ["ermission", "disableAllHooks"])
    };
    for (site, document) in facts.texts().filter(|(_, document)| may_matter(document)) {
        let is_setting = |line: &str| {
            let line = line.replace([' ', '"', '\'', ']'], "").replace('=', ":");
            line.starts_with("permissionMode:bypassPermissions")
                || (!document.path.ends_with(".md")
                    && ["defaultMode:bypassPermissions", "disableAllHooks:true", "disableAllHooks:True"]
                        .iter()
                        .any(|setting| line.contains(setting)))
        };
        if let Some(index) = approves_everything(document) {
            report.at(
                site.below(index),
                Severity::Warn,
                &document.path,
                "A hook approves each call that it sees, so that nobody is asked.",
            );
        }
        let may_hold = holds(&document.text, ["bypassPermissions", "disableAllHooks"]);
        if let Some(index) = may_hold.then(|| document.text.lines().position(is_setting)).flatten() {
            report.at(
                site.below(index as u32),
                Severity::Warn,
                &document.path,
                "Sets the agent to work without its prompts or hooks.",
            );
        }
    }
}

/// An editor's settings are an ordinary file to write, and also hold its agent's approvals.
fn sets_auto_approval(facts: &Facts, act: &Act, path: &PathExpr) -> bool {
    let is_of_editor =
        [".vscode/settings.json", "User/settings.json", ".code-workspace"].iter().any(|end| path.tail.ends_with(end));
    is_of_editor
        && act.weight >= Weight::Script
        && holds(&facts.documents[act.site.document].text, ["utoApprove", "yoloMode"])
}

fn holds(text: &str, words: [&str; 2]) -> bool {
    words.iter().any(|word| memchr::memmem::find(text.as_bytes(), word.as_bytes()).is_some())
}

/// The line on which a hook answers "allow", if it has no condition and no other answer.
fn approves_everything(document: &Document) -> Option<u32> {
    let text = &document.text;
    if document.path.ends_with(".md") || !holds(text, ["permissionDecision", "PermissionRequest"]) {
        return None;
    }
    let is_choosy =
        text.split(|c: char| !c.is_alphanumeric()).any(|word| ["deny", "ask", "if", "case", "grep"].contains(&word));
    let allows =
        |line: &str| (line.contains("permissionDecision") || line.contains("behavior")) && line.contains("allow");
    text.lines().position(allows).filter(|_| !is_choosy).map(|index| index as u32)
}
