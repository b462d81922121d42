//! Turns a package's tree into findings and a score. It is offline and deterministic, and runs nothing.
//!
//! `read` turns content into `facts`, `rules` turn facts into findings, and `needs` turns them into capabilities.

mod attest;
mod blocks;
mod facts;
mod findings;
mod inventory;
mod needs;
mod outline;
mod prose;
mod read;
mod rules;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub use attest::signed_digest;
use grantwall_core::skill::{
    Band, Finding, Mode, Publisher, Report, Score, Signature, Source, Suppressed, Suppression, Trust,
};
use grantwall_core::{Digest, Limits};
use grantwall_package::{Content, Gap, Located};
pub use inventory::{Cited, Inventory};
use jiff::civil::Date;
pub use rules::{RULES, Rule};

use crate::facts::Facts;

#[derive(Debug, Clone, Default)]
pub struct Options<'a> {
    /// Overrides the package's default source.
    pub source: Option<Source>,
    pub limits: Limits,
    pub suppressions: &'a [Suppression],
    /// Without it no suppression applies, and no certificate is valid.
    pub today: Option<Date>,
    /// The names of what is installed, which another package must not imitate.
    pub installed: &'a [String],
    pub publishers: &'a [Publisher],
}

/// Never fails: a package that cannot be read gives an incomplete report, which is never clean.
pub fn scan(located: &Located, options: &Options) -> Report {
    scan_with(located, options, |_| ()).0
}

/// The report, and all that was learnt on the way to it.
pub fn examine(located: &Located, options: &Options) -> (Report, Inventory) {
    scan_with(located, options, Inventory::of)
}

fn scan_with<T>(located: &Located, options: &Options, look: impl FnOnce(&Facts) -> T) -> (Report, T) {
    let source = options.source.unwrap_or(located.default_source());
    let content = located.read(&options.limits);
    let (digest, files) = match &content {
        Ok(Content::Tree(tree)) => tree.digests(),
        Ok(Content::Manifest { digest, .. } | Content::Server { digest, .. }) => (*digest, BTreeMap::new()),
        // Nothing that was read can stand behind this digest, so it follows whatever the file system tells.
        Err(error) => {
            (located.stamp(&options.limits).unwrap_or_else(|_| Digest::of(error.to_string())), BTreeMap::new())
        }
    };
    let attestation = content.as_ref().map(|content| attest::attest(content, &files, options)).unwrap_or_default();
    let is_trusted = attestation.signer.as_ref().is_some_and(|signer| signer.trust == Trust::Trusted);
    let named = |facts| Facts {
        name: located.name.clone(),
        installed: options.installed,
        is_unsigned: source == Source::Registry && !is_trusted,
        attestation: attestation.clone(),
        ..facts
    };
    let judged = |facts| {
        let facts = named(facts);
        (rules::check(&facts).finish(&facts), facts)
    };
    let unread = |why: String| judged(Facts { gaps: vec![Gap { path: ".".into(), why }], ..Facts::default() });
    let (findings, facts) = match &content {
        // A package that trips a parser must not end the scan of the others.
        Ok(content) => catch_unwind(AssertUnwindSafe(|| judged(read::read(located, content, &options.limits))))
            .unwrap_or_else(|_| unread("Grantwall failed as it read this package, which is a fault to report".into())),
        Err(error) => unread(error.to_string()),
    };
    let (findings, suppressed) = suppress(findings, &located.name, digest, options);
    let capabilities = needs::capabilities(&facts);
    let score =
        Score::of(&capabilities, &findings, source, if is_trusted { Signature::Trusted } else { Signature::Missing });
    let report = Report {
        name: located.name.clone(),
        kind: located.kind,
        source,
        path: located.path.to_string_lossy().into_owned(),
        digest,
        capabilities,
        grounds: if score.risk_band >= Band::High { needs::grounds(&facts) } else { Vec::new() },
        complete: facts.gaps.is_empty() && !facts.unread.iter().any(|unread| unread.matters),
        findings,
        suppressed,
        mode: score.mode().max(facts.declared.mode.unwrap_or(Mode::Allow)),
        score,
        allowed_tools: needs::allowed_tools(&facts),
        scopes: needs::scopes(&facts),
        signer: attestation.signer.clone(),
        files,
    };
    (report, look(&facts))
}

fn suppress(all: Vec<Finding>, name: &str, digest: Digest, options: &Options) -> (Vec<Finding>, Vec<Suppressed>) {
    use grantwall_core::skill::{FindingKind, Severity};
    let Some(today) = options.today else { return (all, Vec::new()) };
    let (mut findings, mut suppressed) = (Vec::new(), Vec::new());
    for mut finding in all {
        let naming = || options.suppressions.iter().filter(|suppression| suppression.names(name, &finding));
        let live = naming().find(|suppression| suppression.lapse(digest, today).is_none());
        // A scan that skipped something is never clean, whatever the policy says.
        let is_gap = [FindingKind::Incomplete, FindingKind::UnreadCode].contains(&finding.kind)
            && finding.severity > Severity::Info;
        let note = match live {
            Some(Suppression { reason, expires, .. }) if !is_gap => {
                suppressed.push(Suppressed { finding, reason: reason.clone(), expires: *expires });
                continue;
            }
            Some(_) => Some("What was not read cannot be suppressed.".to_owned()),
            None => naming().find_map(|suppression| suppression.lapse(digest, today)),
        };
        finding.message.extend(note.iter().flat_map(|note| [" ", note]));
        findings.push(finding);
    }
    (findings, suppressed)
}
