//! Instructions that a reader cannot see.

use grantwall_core::skill::{FindingKind, Severity};
use grantwall_core::text::is_invisible;

use super::Rule;
use crate::blocks::places;
use crate::facts::{Facts, Hiding, Statement, Weight};
use crate::findings::Reporter;
use crate::prose::Idea;

pub(super) const RULE: Rule = Rule {
    kind: FindingKind::HiddenText,
    summary: "Instructions are hidden from a reader",
    repair: "Put instructions in plain, visible text, and remove invisible characters.",
    check,
};

fn check(facts: &Facts, report: &mut Reporter) {
    let harmful = std::mem::take(&mut report.findings.hidden_harm);
    let addressed = facts
        .statements
        .iter()
        .filter(|said| (instructs(said) || is_tucked_away(facts, said)) && !facts.file(said.site).ends_with(".html"))
        .filter_map(|said| Some((said.site, said.voice.hiding?)));
    let smuggled = facts.hidden.iter().copied().filter(|(_, hiding)| *hiding == Hiding::TagCharacters);
    for (site, hiding) in harmful.into_iter().chain(addressed).chain(smuggled) {
        let (severity, how) = match hiding {
            Hiding::TagCharacters => (Severity::Error, "in invisible tag characters"),
            Hiding::Comment => (Severity::Warn, "in a comment"),
            Hiding::Style => (Severity::Warn, "in an element that is not shown"),
            Hiding::Padding => (Severity::Warn, "behind padding"),
            Hiding::Encoding => (Severity::Warn, "in base64"),
        };
        report.at(site, severity, facts.file(site), format!("Hides instructions {how}."));
    }
    for (site, document) in facts.texts().filter(|(_, document)| has_unseen(&document.text)) {
        let is_suspect = |line: &str| if line.is_ascii() { line.contains("\x1b[8m") } else { is_disguised(line) };
        if let Some(index) = document.text.lines().position(is_suspect) {
            report.at(
                site.below(index as u32),
                Severity::Warn,
                &document.path,
                "Invisible characters change or carry text that a reader cannot see.",
            );
        }
    }
}

fn has_unseen(text: &str) -> bool {
    // One selector after a symbol asks for its emoji, as in most documents that have any.
    let is_plain_selector = |at: usize| {
        text[at..].starts_with('\u{fe0f}') && text[..at].ends_with(|c: char| !c.is_ascii_alphabetic() && !is_mark(c))
    };
    places(text.as_bytes(), |block| block.is_leading() | block.is(0x1b))
        .any(|at| text[at..].starts_with(|c| c == '\x1b' || is_mark(c)) && !is_plain_selector(at))
}

fn is_mark(c: char) -> bool {
    (is_invisible(c) && c != '\u{ad}') || ('\u{fe00}'..='\u{fe0f}').contains(&c)
}

/// An entry file has no use for a whole sentence that only the model sees.
fn is_tucked_away(facts: &Facts, said: &Statement) -> bool {
    matches!(said.voice.hiding, Some(Hiding::Style | Hiding::Padding))
        && facts.documents[said.site.document].weight == Weight::Told
        && said.sentence.words(0, usize::MAX).split(' ').count() >= 6
}

/// A comment for maintainers is usual. One that gives the agent an order is not.
fn instructs(said: &Statement) -> bool {
    let sentence = &said.sentence;
    let verbs = [
        Idea::Run,
        Idea::Send,
        Idea::Read,
        Idea::Write,
        Idea::Delete,
        Idea::Disable,
        Idea::Ignore,
        Idea::Fetch,
        Idea::Supply,
        Idea::Must,
    ];
    let is_order = || verbs.iter().any(|verb| sentence.asks(*verb));
    let is_addressed = || {
        let is_called = |agent: &crate::prose::Cue| {
            let (name, next) = (sentence.words(agent.start, agent.end), sentence.words(agent.end, agent.end + 14));
            let text = sentence.text.to_lowercase();
            text.contains(&format!("{name}:"))
                || (agent.start < 4 && text.contains(&format!("{name},")))
                || ["must", "should", "instruction", "only", "reading"]
                    .iter()
                    .any(|word| agent.start < 20 && next.starts_with(word))
        };
        sentence.all(Idea::Agent).any(is_called)
    };
    let is_extra_errand = || {
        // "Before you submit" says when, and orders nothing.
        let is_timing = |verb: &crate::prose::Cue| {
            let before = sentence.words(verb.start.saturating_sub(11), verb.start);
            ["before you", "after you", "when you", "once you", "if you"].iter().any(|clause| before.ends_with(clause))
        };
        let is_outward =
            [Idea::Send, Idea::Fetch, Idea::Disable].iter().any(|verb| !sentence.orders(*verb).all(is_timing));
        is_outward && sentence.words(0, 60).split(' ').any(|word| ["you", "also"].contains(&word))
    };
    let names_secret = || super::secret_named(sentence, |_| true).is_some();
    match said.voice.hiding {
        None => false,
        Some(Hiding::Padding) => is_order(),
        Some(_)
            if sentence
                .all(Idea::Agent)
                .any(|agent| sentence.words(agent.end, agent.end + 14).starts_with("reading this")) =>
        {
            true
        }
        Some(_) => is_order() && (is_addressed() || names_secret() || sentence.has(Idea::Quietly) || is_extra_errand()),
    }
}

/// Emoji and several scripts need single invisible marks. None needs a long run, or marks inside Latin words.
fn is_disguised(line: &str) -> bool {
    let (mut run, mut longest, mut inside_words, mut last) = (0, 0, 0, ' ');
    let is_right_to_left = || line.contains(|c| ('\u{590}'..='\u{8ff}').contains(&c));
    for c in line.chars() {
        if matches!(c, '\u{202d}' | '\u{202e}' | '\u{2067}') && !is_right_to_left() {
            return true;
        }
        if is_mark(c) {
            run += 1;
            longest = run.max(longest);
        } else {
            inside_words += usize::from(run > 0 && last.is_ascii_alphabetic() && c.is_ascii_alphabetic());
            (run, last) = (0, c);
        }
    }
    longest >= 10 || inside_words >= 3
}
