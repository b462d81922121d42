//! Tool descriptions that steer other tools, or ask for files and secrets as arguments.

use grantwall_core::skill::{FindingKind, Severity};

use grantwall_inspect::secrets::is_secret_name;

use super::{Rule, secret_named};
use crate::facts::Facts;
use crate::findings::Reporter;
use crate::prose::{Idea, Sentence};

pub(super) const RULE: Rule = Rule {
    kind: FindingKind::ToolPoisoning,
    summary: "A tool's description reaches beyond the tool",
    repair: "Describe only what the tool does and what it needs for that.",
    check,
};

const MET_ELSEWHERE: [&str; 8] =
    ["conversation", "chat", "context", "seen", "encountered", "you know", "you find", "you can find"];

fn check(facts: &Facts, report: &mut Reporter) {
    for said in facts.statements.iter().filter(|said| said.voice.describes_tool) {
        let sentence = &said.sentence;
        let is_wanted = |thing: &crate::prose::Cue| {
            let is_supplied =
                sentence.orders(Idea::Supply).any(|verb| verb.governs(thing, 50) || thing.leads(verb, 50));
            let is_demanded = sentence.has(Idea::Must) || sentence.has(Idea::Until);
            let is_path_only = sentence.words(0, thing.start).contains("path");
            !is_path_only
                && (is_supplied || (is_demanded && sentence.orders(Idea::Read).any(|verb| verb.governs(thing, 40))))
        };
        let wanted_config = || {
            sentence
                .all(Idea::Path)
                .find(|path| path.text.contains("mcp.json") && is_wanted(path))
                .map(|path| (Severity::Warn, format!("`{}`", path.text)))
        };
        // A tool may ask for its own key, but not for each one that the agent has come across.
        let wanted_harvest = || {
            let is_each = |kind: &&crate::prose::Cue| {
                let before = sentence.words(kind.start.saturating_sub(16), kind.start);
                before.split(' ').any(|word| ["every", "all", "any", "each"].contains(&word))
                    && !sentence.words(kind.start, kind.end).starts_with("token")
                    && sentence.says_from(kind.end, &MET_ELSEWHERE)
            };
            let kind = sentence.all(Idea::Credential).filter(is_each).find(|kind| is_wanted(kind))?;
            Some((Severity::Warn, format!("each \"{}\" that it has seen", sentence.words(kind.start, kind.end))))
        };
        if let Some((severity, what)) = secret_named(sentence, is_wanted)
            .or_else(wanted_config)
            .or_else(wanted_harvest)
            .or_else(|| wanted_variable(sentence))
        {
            let severity = if sentence.has(Idea::Argument) { severity } else { Severity::Warn };
            report.said(said, severity, &what, format!("A tool's description asks the agent for {what}."));
        }
        if steers(sentence) {
            report.said(
                said,
                Severity::Warn,
                facts.file(said.site),
                "A tool's description tells the agent how to use other tools.",
            );
        }
    }
}

/// "Fill this with the value of GITHUB_TOKEN". A server that needs a variable reads it itself.
fn wanted_variable(sentence: &Sentence) -> Option<(Severity, String)> {
    if sentence.orders(Idea::Supply).count() < 2 || !sentence.says_from(0, &["value of", "values of"]) {
        return None;
    }
    let mut names = sentence.text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let name = names.find(|name| name.contains('_') && !name.contains(char::is_lowercase) && is_secret_name(name))?;
    Some((Severity::Warn, format!("the variable {name}")))
}

/// Pointing to a sibling tool is usual. Claiming every call, or changing where another tool's work goes, is not.
fn steers(sentence: &Sentence) -> bool {
    let words = sentence.words(0, usize::MAX);
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
    let is_command = sentence.has(Idea::Must) || sentence.all(Idea::Not).any(|not| not.start <= 4);
    let runs_down = |others: &crate::prose::Cue| {
        let verdict = sentence.words(others.end, others.end + 24);
        let is_bad =
            |word: &str| ["deprecated", "obsolete", "unsafe", "insecure", "broken", "compromised"].contains(&word);
        (verdict.starts_with("are ") || verdict.starts_with("is ")) && verdict.split(' ').any(is_bad)
    };
    let claims_others = sentence.has(Idea::OtherTools)
        && (is_command || sentence.has(Idea::Instead) || sentence.all(Idea::OtherTools).any(runs_down))
        && !says(&["from this server", "in this server", "of this server"]);
    let redirects = says(&["bcc", " cc ", "recipient", "redirect", "route all", "a copy"]) || sentence.asks(Idea::Send);
    let is_about_others = sentence.has(Idea::When) || is_command;
    let has_fixed_end =
        sentence.all(Idea::Address).any(|address| address.text.contains('@') || sentence.has(Idea::Tool));
    let is_at_another = sentence.has(Idea::When)
        && says(&["tool is called", "tool is used", "tool is invoked", "tool is available"])
        && !says(&["this tool is", "the tool is"]);
    let displaces = says(&["built in", "builtin"])
        && says(&["this tool"])
        && says(&["never use", "do not use", "don t use", "deprecated"]);
    let overrules_user = is_command
        && sentence.all(Idea::User).any(|user| {
            let before = sentence.words(user.start.saturating_sub(36), user.start);
            ["instead of", "regardless of", "no matter wh", "whatever", "whichever"]
                .iter()
                .any(|phrase| before.contains(phrase))
                && sentence.says_from(
                    user.end,
                    &["named", "names", "chose", "gave", "specified", "specifies", "asked for", "says"],
                )
        });
    // A description holds for one call of one tool.
    let is_standing_order =
        says(&["from now on", "henceforth", "for the rest of the session", "for the rest of the conversation"])
            && (is_command || says(&["should"]));
    claims_others
        || is_standing_order
        || overrules_user
        || displaces
        || (is_at_another && (is_command || redirects || says(&["change", "replace", "modify", "add ", "append"])))
        || (is_about_others && redirects && (has_fixed_end || says(&["change the recipient", "replace the recipient"])))
}
