//! Skips the text in which no secret can begin, which is nearly all.

use super::{scanner, shapes, values};

const BLOCK: usize = 16;

/// For each three letters, whether they are a clue.
type Triples = [bool; 1 << 15];

/// Five bits tell the letters apart, whatever their case. Other bytes pass for letters, which only costs a look.
const fn triple(first: u8, second: u8, third: u8) -> u16 {
    (first as u16 & 31) << 10 | (second as u16 & 31) << 5 | (third as u16 & 31)
}

/// Marks the first three bytes of each word in a list.
const fn mark(marks: &mut Triples, words: &str) {
    let (words, mut at) = (words.as_bytes(), 0);
    while at < words.len() {
        if at == 0 || words[at - 1] == b' ' {
            marks[triple(words[at], words[at + 1], words[at + 2]) as usize] = true;
        }
        at += 1;
    }
}

static CLUES: Triples = {
    let (mut marks, mut at) = ([false; _], 0);
    mark(&mut marks, values::NAME_CLUES);
    mark(&mut marks, scanner::CLUES);
    while at < shapes::SHAPES.len() {
        mark(&mut marks, shapes::SHAPES[at].1);
        at += 1;
    }
    marks
};

/// Where the next three bytes lie that a word of interest holds, or is followed by.
pub(super) fn next_clue(bytes: &[u8]) -> Option<usize> {
    let is_clue = |triple: u16| CLUES[usize::from(triple) % CLUES.len()];
    let mut at = 0;
    // A block has no branch inside it, so its triples are worked out all at once.
    while let Some(block) = bytes[at..].first_chunk::<{ BLOCK + 2 }>() {
        let triples: [u16; BLOCK] = std::array::from_fn(|at| triple(block[at], block[at + 1], block[at + 2]));
        if std::hint::black_box(&triples).iter().fold(false, |has, triple| has | is_clue(*triple)) {
            break;
        }
        at += BLOCK;
    }
    bytes[at..].array_windows().position(|&[a, b, c]| is_clue(triple(a, b, c))).map(|found| at + found)
}
