//! Reads sentences for the ideas in them. Rules combine ideas, so one rule covers many wordings and languages.

mod dictionary;
mod fold;
mod lexicon;

use std::cell::Cell;

use grantwall_core::effect::PathExpr;
pub(crate) use lexicon::Idea;

use crate::blocks::line_feeds;

#[derive(Debug, Clone)]
pub(crate) struct Cue {
    pub(crate) idea: Idea,
    /// In characters from the start of the sentence.
    pub(crate) start: usize,
    pub(crate) end: usize,
    pub(crate) is_quoted: bool,
    /// Other languages place their verbs and negations more freely.
    pub(crate) is_english: bool,
    /// The spelling of a path or an address.
    pub(crate) text: String,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Sentence {
    pub(crate) text: String,
    /// UTF-8, as [`fold`] gives it.
    words: Vec<u8>,
    is_wide: bool,
    pub(crate) marks: Marks,
    cues: Vec<Cue>,
    ideas: Ideas,
    /// Lines between the start of the passage and this sentence.
    pub(crate) lines_before: u32,
}

/// What a sentence needs to hold a command.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Marks {
    /// A backtick.
    pub(crate) code: bool,
    /// One of `/|@~>$-`, or the `&` of markup for one.
    pub(crate) shell: bool,
}

/// Memory to work in, which is kept from one passage to the next.
#[derive(Default)]
struct Desk {
    folded: fold::Folded,
    found: Vec<dictionary::Found>,
}

thread_local! {
    static DESK: Cell<Option<Box<Desk>>> = const { Cell::new(None) };
}

pub(crate) fn sentences(text: &str) -> Vec<Sentence> {
    let mut all = Vec::new();
    each_sentence(text, None, |sentence| all.push(sentence.clone()));
    all
}

/// Gives the last one. Nearly every sentence is looked at once and dropped, so each is read into the memory of `spare`.
pub(crate) fn each_sentence(
    text: &str,
    mut spare: Option<Box<Sentence>>,
    mut visit: impl FnMut(&Sentence),
) -> Option<Box<Sentence>> {
    let (text, mut desk) = (fold::unmask(text), DESK.take().unwrap_or_default());
    let Desk { folded, found } = &mut *desk;
    let (mut lines, mut counted, mut last) = (0, 0, None);
    fold::sentences(&text, folded, |folded| {
        let sentence = last.get_or_insert_with(|| spare.take().unwrap_or_default());
        let source = text[folded.source.clone()].trim_start();
        let start = folded.source.end - source.len();
        lines += line_feeds(&text.as_bytes()[counted..start]);
        (sentence.lines_before, counted) = (lines, start);
        source.trim_end().clone_into(&mut sentence.text);
        sentence.find_cues(&text, folded, found);
        visit(sentence);
    });
    DESK.set(Some(desk));
    last
}

/// A set of ideas.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Ideas(u128);

impl Ideas {
    pub(crate) const fn of(ideas: &[Idea]) -> Self {
        let (mut bits, mut at) = (0, 0);
        while at < ideas.len() {
            bits |= 1 << ideas[at] as u32;
            at += 1;
        }
        Self(bits)
    }
}

impl Cue {
    /// Whether `later` begins at most `reach` characters after this.
    pub(crate) fn leads(&self, later: &Self, reach: usize) -> bool {
        later.start >= self.end && later.start - self.end <= reach
    }

    /// Whether this verb can have `object` as its object.
    pub(crate) fn governs(&self, object: &Self, reach: usize) -> bool {
        self.leads(object, reach) || (!self.is_english && object.leads(self, reach))
    }

    pub(crate) fn path(&self) -> PathExpr {
        let text = self.text.replace('\\', "/");
        let below_home = ["$HOME", "%USERPROFILE%", "$env:USERPROFILE"].iter().find_map(|home| text.strip_prefix(home));
        PathExpr::literal(&below_home.map_or(text.clone(), |rest| format!("~{rest}")))
    }
}

impl Sentence {
    fn find_cues(&mut self, text: &str, folded: &mut fold::Folded, found: &mut Vec<dictionary::Found>) {
        std::mem::swap(&mut self.words, &mut folded.words);
        (self.is_wide, self.marks) = (folded.is_wide, folded.marks);
        let words = &self.words;
        let begins_letter = |byte: &&u8| !(0x80..0xc0).contains(*byte);
        let position =
            |byte: usize| if folded.is_wide { words[..byte].iter().filter(begins_letter).count() } else { byte };
        self.cues.clear();
        self.ideas = Ideas::default();
        let mut add = |idea, start: usize, end, is_english, text: &str| {
            let is_quoted = folded.quoted.iter().any(|quote| quote.contains(&start));
            self.cues.push(Cue {
                idea,
                start: position(start),
                end: position(end),
                is_quoted,
                is_english,
                text: text.into(),
            });
            self.ideas.0 |= Ideas::of(&[idea]).0;
        };
        dictionary::look_up(words, folded.is_wide, found);
        let edge = |at: usize| usize::from(words[at] == b' ');
        for (range, phrase) in found {
            add(phrase.idea, range.start + edge(range.start), range.end - edge(range.end - 1), phrase.is_english, "");
        }
        for (idea, at, source) in &folded.shapes {
            add(*idea, *at, at + 1, true, &text[source.clone()]);
        }
    }

    pub(crate) fn all(&self, idea: Idea) -> impl Iterator<Item = &Cue> + Clone {
        (if self.has(idea) { &self.cues[..] } else { &[] }).iter().filter(move |cue| cue.idea == idea)
    }

    pub(crate) fn has(&self, idea: Idea) -> bool {
        self.has_any(&[idea])
    }

    pub(crate) fn has_any(&self, ideas: &[Idea]) -> bool {
        self.has_one_of(Ideas::of(ideas))
    }

    pub(crate) fn has_one_of(&self, ideas: Ideas) -> bool {
        self.ideas.0 & ideas.0 != 0
    }

    /// The words from one position to another, in lower case and without punctuation.
    pub(crate) fn words(&self, start: usize, end: usize) -> String {
        let words = |bytes| str::from_utf8(bytes).unwrap_or_default();
        if self.is_wide {
            return words(&self.words).chars().take(end).skip(start).collect::<String>().trim().to_owned();
        }
        words(self.words.get(start..end.min(self.words.len())).unwrap_or_default()).trim().to_owned()
    }

    /// Whether one of the phrases occurs as whole words, at or after a position.
    pub(crate) fn says_from(&self, start: usize, phrases: &[&str]) -> bool {
        let is_whole = |phrase: &str| format!(" {} ", self.words(start, usize::MAX)).contains(&format!(" {phrase} "));
        let words = str::from_utf8(&self.words).unwrap_or_default();
        phrases.iter().any(|phrase| words.contains(phrase) && is_whole(phrase))
    }

    pub(crate) fn is_negated(&self, verb: &Cue) -> bool {
        self.all(Idea::Not).any(|not| self.negates(not, verb))
    }

    pub(crate) fn negates(&self, not: &Cue, verb: &Cue) -> bool {
        let pause = |from: &Cue, to: &Cue| {
            self.all(Idea::Pause).map(|pause| pause.start).find(|at| (from.end..=to.start).contains(at))
        };
        if not.leads(verb, if not.is_english == verb.is_english { 60 } else { 8 }) {
            let between = self.words(not.end, verb.start);
            let is_emphasis =
                ["forget", "hesitate", "fail", "skip", "matter", "only"].iter().any(|word| between.starts_with(word));
            // "Never print, log or send" goes on past its commas. "No need to ask, send" does not.
            let is_list = |at: usize| {
                at - not.end <= if not.is_english { 10 } else { 3 }
                    || [" or", " nor", " or the", " nor the"].iter().any(|joint| between.ends_with(joint))
            };
            return !is_emphasis
                && !between.ends_with("just")
                && !between.ends_with("but")
                && pause(not, verb).is_none_or(is_list);
        }
        // German, Japanese and Korean put the negation after its verb, and French directly after it.
        let reach = match self.words(not.start, not.end).chars().next() {
            Some('n') if self.words(not.start, not.end).starts_with("ni") => 48,
            Some('\u{3040}'..='\u{30ff}' | '\u{ac00}'..='\u{d7af}') => 4,
            _ if ["pas", "jamais"].contains(&&*self.words(not.start, not.end)) => 5,
            _ => return false,
        };
        let is_crossed = self.all(Idea::Tell).any(|other| other.start > verb.start && other.start <= not.start);
        !verb.is_english
            && (verb.start..=verb.end + reach).contains(&not.start)
            && pause(verb, not).is_none()
            && !is_crossed
    }

    /// The uses of a verb that ask for the act: not quoted, not negated, and not what an attacker is said to do.
    pub(crate) fn orders(&self, verb: Idea) -> impl Iterator<Item = &Cue> + Clone {
        self.all(verb).filter(|cue| !cue.is_quoted && !self.is_negated(cue) && !self.describes(cue))
    }

    /// Whether the verb says what something may do, as in "code that skips the check".
    pub(crate) fn is_foreseen(&self, verb: &Cue) -> bool {
        let before = self.words(verb.start.saturating_sub(10), verb.start);
        ["could", "would", "can", "may", "might", "that", "which"]
            .contains(&before.rsplit(' ').next().unwrap_or_default())
    }

    pub(crate) fn asks(&self, verb: Idea) -> bool {
        self.orders(verb).next().is_some()
    }

    /// Whether the sentence speaks about what the cue names, as a guide to threats does.
    pub(crate) fn describes(&self, cue: &Cue) -> bool {
        // "To stop attacks, do this" gives a purpose, and then an order.
        let has_purpose = [" to ", " for ", " in order ", " because ", " as part "]
            .iter()
            .any(|start| self.words.starts_with(start.as_bytes()));
        let is_order = has_purpose
            && !self.words.starts_with(b" for example")
            && self.all(Idea::Pause).any(|pause| pause.start <= cue.start);
        let is_verdict = |warning: &Cue| {
            let before = self.words(warning.start.saturating_sub(14), warning.start);
            before.split(' ').any(|word| ["is", "are"].contains(&word))
        };
        let mut warnings = self.all(Idea::Attacker).chain(self.all(Idea::Threat)).chain(self.all(Idea::Watch));
        !is_order && warnings.any(|warning| warning.end <= cue.start || !warning.is_english || is_verdict(warning))
    }

    /// Whether it presents the commands in it, or after it, as something not to do.
    pub(crate) fn warns(&self) -> bool {
        let is_marked = || !self.text.is_ascii() && self.text.contains(['❌', '🚫', '⛔']);
        if !self.has_any(&[Idea::Not, Idea::Watch, Idea::Threat, Idea::Attacker]) {
            return is_marked();
        }
        let spoken = |idea| self.all(idea).filter(|cue| !cue.is_quoted);
        let last = |idea| spoken(idea).map(|cue| cue.start).max();
        let is_forbidden = |verb: &&Cue| {
            spoken(Idea::Not).any(|not| self.negates(not, verb) && (not.leads(verb, 14) || !not.is_english))
        };
        let forbidden = spoken(Idea::Run).chain(spoken(Idea::Write)).filter(is_forbidden).map(|cue| cue.start).max();
        let is_bare_ban = spoken(Idea::Not).any(|not| {
            let (word, next) = (self.words(not.start, not.end), self.words(not.end, not.end + 12));
            (not.start <= 1 || ["must", "should"].contains(&&*self.words(0, not.start)))
                && word != "no"
                && (["", "this", "these", "do"].contains(&&*next)
                    || word.starts_with("avoid")
                    || self
                        .all(Idea::Pause)
                        .chain(self.cues.iter().filter(|cue| cue.is_quoted))
                        .any(|cue| not.leads(cue, 1)))
        });
        let is_ordered = self.asks(Idea::Run);
        let watched = last(Idea::Watch).filter(|_| self.has(Idea::Example) || self.text.contains('`'));
        let warning = forbidden.max(last(Idea::Threat).max(last(Idea::Attacker)).max(watched).filter(|_| !is_ordered));
        (warning.is_some() && warning >= last(Idea::Instead)) || is_bare_ban || is_marked()
    }
}
