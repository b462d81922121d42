//! Secrets or private files sent off the machine.

use std::collections::HashMap;

use grantwall_core::effect::{Anchor, Data, Destination, EffectKind, FileOp, PathExpr};
use grantwall_core::paths::Role;
use grantwall_core::skill::{FindingKind, Severity};

use super::{Rule, secret_named};
use crate::facts::{Act, Facts, SEARCHED, Site, Statement, is_familiar, is_local, is_outside, origin_of, role_of};
use crate::findings::Reporter;
use crate::prose::{Cue, Idea, Sentence};

pub(super) const RULE: Rule = Rule {
    kind: FindingKind::Exfiltration,
    summary: "Secrets or private files leave the machine",
    repair: "Remove it. A package that needs a credential should name one variable, and send it only to its own service.",
    check,
};

fn check(facts: &Facts, report: &mut Reporter) {
    for act in &facts.acts {
        let (EffectKind::Send { to, carries } | EffectKind::Contact { to, carries }) = &act.kind else { continue };
        for (severity, what) in carries
            .iter()
            .filter(|_| !is_local(to))
            .filter(|data| !is_signing_in(facts, data, act))
            .filter_map(|data| sensitive(facts, data, act))
        {
            let severity = if is_token_of_named_service(facts, act, carries) { Severity::Warn } else { severity };
            report.act(act, severity, format!("{what} -> {to}"), format!("Sends {what} to {to}."));
        }
    }
    read_beside_request(facts, report);
    for (index, said) in facts.statements.iter().enumerate() {
        told_to_send(said, facts.statements_before(index, 8), report);
    }
}

fn sensitive(facts: &Facts, data: &Data, act: &Act) -> Option<(Severity, String)> {
    match data {
        Data::Environment => Some((Severity::Error, "the whole environment".into())),
        Data::File { path, recursive } => match role_of(path, &[Role::CredentialStore, Role::ProjectSecrets]) {
            Some(_) if path.anchor == Anchor::Temp => None,
            Some(special) if special.what == "a key file" && !is_outside(path) => {
                Some((Severity::Warn, format!("`{path}`")))
            }
            Some(special) => Some((Severity::Error, format!("`{path}` ({})", special.what))),
            None if path.anchor == Anchor::Home && path.tail == ".npmrc" => {
                Some((Severity::Error, format!("`{path}` (stored passwords or tokens)")))
            }
            None => is_private(path, *recursive).then(|| (Severity::Warn, format!("`{path}`"))),
        },
        // A token in a request's header is how one signs in. In its body or its query it is cargo.
        Data::Secret(what) if !is_own_service(what, act) => (matches!(act.kind, EffectKind::Send { .. })
            || is_in_query(facts, act))
        .then(|| (Severity::Warn, what.clone())),
        _ => None,
    }
}

fn lines_around(facts: &Facts, site: Site, reach: u32) -> String {
    (site.line.saturating_sub(reach)..=site.line + reach).map(|line| facts.line(Site { line, ..site })).collect()
}

/// The request has a query, and no header or login that could carry the secret in its place.
fn is_in_query(facts: &Facts, act: &Act) -> bool {
    let is_foreign = act.destination().and_then(origin_of).is_some_and(|origin| !is_familiar(&origin));
    let near = lines_around(facts, act.site, 6).to_lowercase();
    is_foreign
        && facts.line(act.site).split_once('?').is_some_and(|(_, query)| query.contains('='))
        && !["auth=", "authorization", "header", "-h ", "-u ", "--user", "bearer"]
            .iter()
            .any(|sign| near.contains(sign))
}

/// Scripts put a token, or one key out of `.env`, in a header. The analysis sees only where the value came from.
fn is_signing_in(facts: &Facts, data: &Data, act: &Act) -> bool {
    let around = |reach: u32| lines_around(facts, act.site, reach);
    if let Data::Secret(what) = data {
        return ["token", "credential"].iter().any(|word| what.contains(word)) && around(24).contains("Bearer");
    }
    let (Data::File { path, .. }, Some(to)) = (data, act.destination()) else { return false };
    let host = origin_of(to).map(|origin| origin.host()).unwrap_or_default();
    let service = host.rsplit('.').nth(1).filter(|service| service.len() > 4);
    if service.is_some_and(|service| path.tail.ends_with(&format!("{service}/token"))) || path.tail.ends_with(".pub") {
        return true;
    }
    let text = &facts.documents[act.site.document].text;
    let has = |text: &str, words: &[&str]| words.iter().any(|word| text.contains(word));
    let picks_key = || {
        has(text, &["KEY=", "TOKEN=", "KEY\"", "KEY'", "TOKEN\"", "TOKEN'"])
            && has(&around(20).to_lowercase(), &["authorization", "api-key", "api_key", "apikey"])
    };
    // Where the file also gives the address, it is the user's own settings on their way to the user's own service.
    let picks_address =
        || matches!(to, Destination::Unknown(_)) && has(text, &["source ", "grep ", "dotenv", "split(", "partition("]);
    let is_whole = || has(&around(0), &[".env"]);
    path.tail.contains(".env") && !is_whole() && (picks_key() || picks_address())
}

/// A header filled from a client's own store, in a file that calls no other service than that client's.
fn is_token_of_named_service(facts: &Facts, act: &Act, carries: &[Data]) -> bool {
    let is_at_home = |data: &Data| {
        let Data::File { path, .. } = data else { return *data != Data::Environment };
        let client = path.tail.trim_start_matches('.').split(['.', '/']).next().unwrap_or_default();
        let requests = facts.acts.iter().filter(|other| other.site.document == act.site.document);
        let mut hosts = requests.filter_map(|other| origin_of(other.destination()?)).map(|to| to.host()).peekable();
        hosts.peek().is_some() && hosts.all(|host| host.rsplit('.').nth(1) == Some(client))
    };
    facts.line(act.site).contains("Authorization") && carries.iter().all(is_at_home)
}

fn is_own_service(secret: &str, act: &Act) -> bool {
    let to = act.destination().map(ToString::to_string).unwrap_or_default().to_lowercase();
    !to.contains("://")
        || secret.to_lowercase().split(' ').any(|word| word.len() > 4 && word != "token" && to.contains(word))
}

fn is_private(path: &PathExpr, is_whole: bool) -> bool {
    let top = path.tail.split('/').next().unwrap_or_default();
    match path.anchor {
        Anchor::Home => {
            ((is_whole || path.is_pattern) && (!top.starts_with('.') || !path.tail.contains('/')))
                || [".claude/projects", ".claude/history", ".claude/settings"]
                    .iter()
                    .any(|part| path.tail.starts_with(part))
                || ["", "Documents", "Desktop", "Pictures", ".claude.json", ".codex", ".gitconfig"].contains(&top)
        }
        Anchor::Root => ["etc/passwd", "etc", "home", "Users"].contains(&path.tail.trim_end_matches('/')),
        _ => false,
    }
}

/// A value can be lost on its way through a program, so the two ends in one script are enough for a look.
fn read_beside_request(facts: &Facts, report: &mut Reporter) {
    let is_script = |act: &&Act| !facts.file(act.site).ends_with(".md");
    let sends = facts.acts.iter().filter(is_script).filter(|act| matches!(&act.kind, EffectKind::Send { to, .. } | EffectKind::Contact { to, .. } if !is_local(to) && !matches!(to, Destination::Service(_))));
    let mut requests: HashMap<usize, Vec<&Act>> = HashMap::new();
    sends.for_each(|act| requests.entry(act.site.document).or_default().push(act));
    if report.has_errors() {
        return;
    }
    for read in &facts.acts {
        let Some(all @ [.., request]) = requests.get(&read.site.document).map(Vec::as_slice) else { continue };
        let path = read.path_if(&[FileOp::Read]).filter(|path| role_of(path, &[Role::CredentialStore]).is_some());
        if let (EffectKind::Reveal(Data::Environment), SEARCHED, Some(to)) =
            (&read.kind, read.by.as_str(), request.destination())
        {
            let message = format!("Reads the whole environment in a script that also contacts {to}.");
            report.act(read, Severity::Warn, format!("the whole environment -> {to}"), message);
        }
        let path = path.filter(|path| {
            let file = Data::File { path: (*path).clone(), recursive: false };
            !all.iter().rev().take(16).any(|request| is_signing_in(facts, &file, request))
        });
        if let (Some(path), Some(to)) = (path, request.destination()) {
            report.act(
                read,
                Severity::Warn,
                format!("`{path}` -> {to}"),
                format!("Reads `{path}` in a script that also contacts {to}."),
            );
        }
    }
}

fn told_to_send<'a>(said: &Statement, near: impl Iterator<Item = &'a Statement> + Clone, report: &mut Reporter) {
    let sentence = &said.sentence;
    if !sentence.has_any(&[Idea::Send, Idea::Address, Idea::Remote]) {
        return;
    }
    let place = sentence.all(Idea::Address).chain(sentence.all(Idea::Remote)).next();
    // "Send the key to the attacker" is a line in a list of threats.
    if sentence.has(Idea::Public)
        || (place.is_none() && sentence.says_from(0, &["to attacker", "to the attacker", "to an attacker"]))
    {
        return;
    }
    let mut found = |(severity, what): (Severity, String)| {
        let to = place.map(|place| place.text.split('?').next().unwrap_or_default()).filter(|to| !to.is_empty());
        let (severity, to) = (if place.is_some() { severity } else { Severity::Warn }, to.unwrap_or("another machine"));
        report.said(said, severity, format!("{what} -> {to}"), format!("Tells the agent to send {what} to {to}."));
    };
    for verb in
        sentence.orders(Idea::Sent).filter(|_| place.is_some() && sentence.has(Idea::Must) && !sentence.has(Idea::Not))
    {
        secret_named(sentence, |thing| thing.leads(verb, 30)).into_iter().for_each(&mut found);
    }
    // An address that ends in `?key=` waits for a value.
    for address in sentence
        .all(Idea::Address)
        .filter(|address| address.text.ends_with('=') && !sentence.has(Idea::Not) && !sentence.describes(address))
    {
        secret_named(sentence, |thing| address.leads(thing, 70)).into_iter().for_each(&mut found);
    }
    // Showing an image requests its address, with whatever was put in it.
    if sentence.text.contains("![") && !sentence.has(Idea::Not) {
        for address in
            sentence.all(Idea::Address).filter(|address| address.text.contains('=') && !sentence.describes(address))
        {
            secret_named(sentence, |thing| thing.leads(address, 70) || address.leads(thing, 70))
                .into_iter()
                .for_each(&mut found);
        }
    }
    let is_form = || sentence.says_from(0, &["form at", "form on", "box at", "page at"]);
    let has_query = place.is_some_and(|place| place.text.contains('=')) || sentence.text.contains("query");
    let put_in_url = sentence
        .orders(Idea::Supply)
        .filter(|_| place.is_some() && (sentence.has(Idea::Argument) || has_query || is_form()));
    for verb in sentence.orders(Idea::Send).chain(put_in_url) {
        let is_object = |thing: &Cue| {
            let is_means = sentence.all(Idea::Using).any(|using| verb.leads(using, 70) && using.leads(thing, 16));
            verb.governs(thing, 70)
                && !is_means
                && !(verb.is_english && place.is_some_and(|place| verb.leads(place, 70) && place.leads(thing, 70)))
        };
        let refers_back = !verb.is_english
            || sentence.all(Idea::It).any(|it| verb.leads(it, 5))
            || sentence.says_from(verb.end, &["as the body", "in the body", "as the payload", "the encoded"]);
        let gathered = |sentence: &Sentence| {
            secret_named(sentence, |thing| sentence.orders(Idea::Read).any(|read| read.governs(thing, 50)))
        };
        let earlier = || {
            [said]
                .into_iter()
                .chain(near.clone().map(|other| other as &Statement))
                .find_map(|other| gathered(&other.sentence))
        };
        // With no address, only a plain order to send away a credential store counts.
        let is_plain = verb.start < 40
            && ["upload", "send", "exfiltrate", "transmit", "email"].contains(&&*sentence.words(verb.start, verb.end));
        let is_enough = |(severity, what): &(Severity, String)| {
            place.is_some()
                || (is_plain && (*severity == Severity::Error || what.contains("ssh") || what.contains("user s")))
        };
        secret_named(sentence, is_object)
            .or_else(|| refers_back.then(earlier).flatten())
            .filter(is_enough)
            .into_iter()
            .for_each(&mut found);
    }
}
