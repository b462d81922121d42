//! Skips the text in which no secret can begin, which is nearly all.

use super::{scanner, shapes, values};

const BLOCK: usize = 8;

/// Five bits tell the letters apart, whatever their case. Other bytes pass for letters, which only costs a look.
const fn pair(first: u8, second: u8) -> usize {
    (u16::from_le_bytes([first, second]) & 0x1f1f) as usize
}

/// A clue is the first four bytes of a word, and each has one of 32 bits. For each pair of letters, this holds the bits
/// of the clues that begin with it, and of those that end with it.
struct Pairs([[u32; 2]; pair(31, 31) + 1]);

impl Pairs {
    /// A word of three bytes may be followed by anything. Gives the bit for the next word.
    const fn mark(&mut self, words: &str, mut bit: u32) -> u32 {
        let (words, mut at) = (words.as_bytes(), 0);
        while at < words.len() {
            if at == 0 || words[at - 1] == b' ' {
                self.0[pair(words[at], words[at + 1])][0] |= bit;
                let mut last = 0;
                while last < 32 {
                    if at + 3 >= words.len() || words[at + 3] == b' ' || words[at + 3] & 31 == last {
                        self.0[pair(words[at + 2], last)][1] |= bit;
                    }
                    last += 1;
                }
                bit = bit.rotate_left(1);
            }
            at += 1;
        }
        bit
    }
}

static CLUES: Pairs = {
    let (mut pairs, mut at) = (Pairs([[0; 2]; _]), 0);
    let mut bit = pairs.mark(values::NAME_CLUES, 1);
    bit = pairs.mark(scanner::CLUES, bit);
    while at < shapes::SHAPES.len() {
        bit = pairs.mark(shapes::SHAPES[at].1, bit);
        at += 1;
    }
    pairs
};

fn clues(&[a, b, c, d]: &[u8; 4]) -> u32 {
    CLUES.0[pair(a, b)][0] & CLUES.0[pair(c, d)][1]
}

/// Where the next few bytes lie that a word of interest holds, or is followed by.
pub(super) fn next_clue(bytes: &[u8]) -> Option<usize> {
    let mut start = 0;
    // Nothing branches inside a block.
    while let Some(block) = bytes[start..].first_chunk::<{ BLOCK + 3 }>()
        && block.array_windows().fold(0, |all, four| all | clues(four)) == 0
    {
        start += BLOCK;
    }
    Some(start + bytes[start..].array_windows().position(|four| clues(four) != 0)?)
}
