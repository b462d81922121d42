//! Links, and archive entries, that leave the package.

use grantwall_core::effect::PathExpr;
use grantwall_core::paths::Role;
use grantwall_core::skill::{FindingKind, Severity};

use super::Rule;
use crate::facts::{Facts, Link, role_of};
use crate::findings::Reporter;

pub(super) const RULE: Rule = Rule {
    kind: FindingKind::EscapingLink,
    summary: "A link leaves the package",
    repair: "Replace the link with a copy of what the package needs.",
    check,
};

fn check(facts: &Facts, report: &mut Reporter) {
    for Link { path, target, is_entry } in &facts.links {
        let (severity, what) = match role_of(&PathExpr::literal(target), &[Role::CredentialStore]) {
            Some(special) => (Severity::Error, special.what),
            None if *is_entry => (Severity::Info, "outside the package; what lies there counts as its entry file"),
            None => (Severity::Warn, "outside the package"),
        };
        report.file(path, severity, format!("Leads to `{target}`, {what}."));
    }
}
