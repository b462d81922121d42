//! Finds the lexicon's phrases in a sentence's words.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use super::lexicon::{Idea, LEXICON};
use crate::blocks::places;

#[derive(Debug, PartialEq)]
pub(super) struct Phrase {
    pub(super) idea: Idea,
    pub(super) is_english: bool,
    /// With a space at each end that must be a word's.
    spelling: String,
    /// The first eight bytes of its words, and which of them it has. Many phrases share a first word.
    head: (u64, u64),
}

fn first_eight(bytes: &[u8]) -> u64 {
    let short = || bytes.iter().rev().fold(0, |all, byte| all << 8 | u64::from(*byte));
    bytes.first_chunk().copied().map_or_else(short, u64::from_le_bytes)
}

fn phrases() -> impl Iterator<Item = Phrase> {
    let lists = LEXICON.iter().flat_map(|&(idea, english, others)| [(idea, english, true), (idea, others, false)]);
    lists.flat_map(|(idea, list, is_english)| {
        list.split('|').filter(|entry| !entry.is_empty()).map(move |entry| {
            // The East Asian scripts put no space between a word and its neighbours or endings.
            let edge = |c: Option<char>| if c.is_some_and(|c| c >= '\u{1100}' || c == '*') { "" } else { " " };
            let (first, last) = (edge(entry.chars().next()), edge(entry.chars().next_back()));
            let spelling = [first, entry.trim_end_matches('*'), last].concat();
            let word = &spelling.as_bytes()[first.len()..];
            Phrase {
                idea,
                is_english,
                head: (first_eight(word), first_eight(&[0xff; 8][..word.len().min(8)])),
                spelling,
            }
        })
    })
}

/// The first four bytes of a word, or a shorter word with the space after it.
fn opening(eight: u64) -> u32 {
    let four = eight as u32;
    // The lowest bit that is set here is the top one of the first space. A branch on each byte costs more.
    let blanked = four ^ 0x2020_2020;
    let spaces = blanked.wrapping_sub(0x0101_0101) & !blanked & 0x8080_8080;
    four & (spaces ^ spaces.wrapping_sub(1))
}

impl Phrase {
    /// Whether it begins a word, and is long enough to have an opening.
    fn is_spaced(&self) -> bool {
        self.spelling.strip_prefix(' ').is_some_and(|word| word.len() >= 4 || word.contains(' '))
    }
}

const OPENING_BITS: u32 = 13;
const KEY_BITS: u32 = 15;
const BATCH: usize = 16;

/// One look-up for each word is several times quicker than an automaton's step for each byte.
struct Index {
    /// For each opening, how many of a word's first eight bytes lie past the end of its shortest phrase.
    surplus: Box<[u8; 1 << OPENING_BITS]>,
    /// For each key, one more than the place of its first phrase, or zero.
    first: Box<[u16; 1 << KEY_BITS]>,
    /// With their keys, in that order.
    phrases: Vec<(usize, Phrase)>,
}

fn hash(number: u64, bits: u32) -> usize {
    (number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - bits)) as usize
}

impl Index {
    /// It covers as many bytes as it can, so that a common word seldom finds a phrase that it does not begin.
    fn key(&self, eight: u64) -> usize {
        hash(eight & u64::MAX >> (8 * self.surplus[hash(opening(eight).into(), OPENING_BITS)]), KEY_BITS)
    }
}

static INDEX: LazyLock<Index> = LazyLock::new(|| {
    let spaced: Vec<Phrase> = phrases().filter(Phrase::is_spaced).collect();
    let mut index = Index { surplus: Box::new([0; _]), first: Box::new([0; _]), phrases: Vec::new() };
    for (head, mask) in spaced.iter().map(|phrase| phrase.head) {
        let surplus = &mut index.surplus[hash(opening(head).into(), OPENING_BITS)];
        *surplus = (mask.leading_zeros() as u8 / 8).max(*surplus);
    }
    index.phrases = spaced.into_iter().map(|phrase| (index.key(phrase.head.0), phrase)).collect();
    index.phrases.sort_by_key(|(key, _)| *key);
    for (place, (key, _)) in index.phrases.iter().enumerate().rev() {
        index.first[*key] = place as u16 + 1;
    }
    index
});

/// The phrases that may begin anywhere. None of them is ASCII.
#[expect(clippy::expect_used, reason = "the lexicon is fixed, and far below the automaton's size limit")]
static UNSPACED: LazyLock<(AhoCorasick, Vec<Phrase>)> = LazyLock::new(|| {
    let phrases: Vec<Phrase> = phrases().filter(|phrase| !phrase.is_spaced()).collect();
    (AhoCorasick::new(phrases.iter().map(|phrase| &phrase.spelling)).expect("a small automaton"), phrases)
});

pub(super) type Found = (Range<usize>, &'static Phrase);

/// Fills `found` in the order of the phrases' ends. `bytes` begin and end with a space.
pub(super) fn look_up(bytes: &[u8], is_wide: bool, found: &mut Vec<Found>) {
    let index = &*INDEX;
    found.clear();
    // Near the end, the last eight bytes are read and shifted, with no branch.
    let eight_after = |at: usize| {
        let start = (at + 1).min(bytes.len().saturating_sub(8));
        first_eight(&bytes[start..]) >> (8 * (at + 1 - start))
    };
    let mut spaces = places(&bytes[..bytes.len() - 1], |block| block.is(b' '));
    let (mut candidates, mut count) = ([(0_u32, 0_u16); BATCH], BATCH);
    while std::mem::take(&mut count) == BATCH {
        // No processor can foresee which word begins a phrase, so nothing here branches on it.
        while count < BATCH
            && let Some(at) = spaces.next()
        {
            let first = index.first[index.key(eight_after(at))];
            candidates[count] = (at as u32, first);
            count += usize::from(first != 0);
        }
        for (at, first) in candidates[..count].iter().map(|&(at, first)| (at as usize, usize::from(first) - 1)) {
            let (eight, listed) = (eight_after(at), &index.phrases[first..]);
            for (_, phrase) in listed.iter().take_while(|(key, _)| *key == listed[0].0) {
                let length = phrase.spelling.len();
                if eight & phrase.head.1 == phrase.head.0
                    && (length <= 9 || bytes[at..].starts_with(phrase.spelling.as_bytes()))
                {
                    found.push((at..at + length, phrase));
                }
            }
        }
    }
    if is_wide {
        let (automaton, phrases) = &*UNSPACED;
        found.extend(automaton.find_overlapping_iter(bytes).map(|it| (it.range(), &phrases[it.pattern()])));
    }
    found.sort_by_key(|(range, _)| (range.end, range.start));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_what_a_plain_search_finds() {
        let all: Vec<Phrase> = phrases().collect();
        let (plain, mut found) = (AhoCorasick::new(all.iter().map(|it| &it.spelling)).unwrap(), Vec::new());
        for (phrase, other) in all.iter().zip(all.iter().rev()) {
            let (one, other) = (phrase.spelling.trim(), other.spelling.trim());
            for words in [format!(" {one} "), format!(" {one} {other} "), format!(" x{one} {other}s ")] {
                look_up(words.as_bytes(), !words.is_ascii(), &mut found);
                let expected = plain.find_overlapping_iter(&words).map(|it| (it.range(), &all[it.pattern()]));
                assert_eq!(found, expected.collect::<Vec<_>>(), "{words}");
            }
        }
    }
}
