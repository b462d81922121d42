//! Looks at text sixteen bytes at a time. Most of a scan's input is prose in short lines, where a step for each byte,
//! or a library's search for each line, costs more than all else that is done with it.

use wide::u8x16;

pub(crate) const WIDTH: usize = 16;
/// A bit for every byte of a block.
pub(crate) const WHOLE: u32 = (1 << WIDTH) - 1;

#[derive(Clone, Copy)]
pub(crate) struct Block(u8x16);

impl Block {
    /// Zeros follow the end of the text.
    pub(crate) fn at(bytes: &[u8], start: usize) -> Self {
        let rest = bytes.get(start..).unwrap_or_default();
        Self(u8x16::from_array(match (rest.first_chunk(), bytes.last_chunk()) {
            (Some(whole), _) => *whole,
            (None, Some(last)) => {
                let surplus = 8 * (WIDTH - rest.len()) as u32;
                u128::from_le_bytes(*last).unbounded_shr(surplus).to_le_bytes()
            }
            (None, None) => rest.iter().rev().fold(0, |all, byte| all << 8 | u128::from(*byte)).to_le_bytes(),
        }))
    }

    /// A bit for each byte that is this one, the lowest for the first.
    pub(crate) fn is(self, byte: u8) -> u32 {
        self.0.simd_eq(u8x16::splat(byte)).to_bitmask()
    }

    pub(crate) fn is_alphanumeric(self) -> u32 {
        (within(self.0 | u8x16::splat(0x20), b'a', b'z') | within(self.0, b'0', b'9')).to_bitmask()
    }

    pub(crate) fn is_graphic(self) -> u32 {
        within(self.0, b'!', b'~').to_bitmask()
    }

    /// Where a character begins that is not ASCII.
    pub(crate) fn is_leading(self) -> u32 {
        within(self.0, 0xc0, 0xff).to_bitmask()
    }

    /// Right for letters, digits and spaces alone.
    pub(crate) fn lower_case(self) -> [u8; WIDTH] {
        (self.0 | u8x16::splat(0x20)).to_array()
    }
}

fn within(bytes: u8x16, first: u8, last: u8) -> u8x16 {
    let place = bytes - u8x16::splat(first);
    place.min(u8x16::splat(last - first)).simd_eq(place)
}

pub(crate) fn blocks(bytes: &[u8]) -> impl Iterator<Item = Block> {
    let (whole, rest) = bytes.as_chunks();
    let last = (!rest.is_empty()).then(|| Block::at(bytes, bytes.len() - rest.len()));
    whole.iter().map(|chunk| Block(u8x16::from_array(*chunk))).chain(last)
}

pub(crate) fn line_feeds(bytes: &[u8]) -> u32 {
    blocks(bytes).map(|block| block.is(b'\n').count_ones()).sum()
}

/// The places of the bytes that `test` marks, which must not mark zeros.
pub(crate) fn places(bytes: &[u8], test: impl Fn(Block) -> u32) -> impl Iterator<Item = usize> {
    let (mut end, mut marked) = (0, 0_u64);
    std::iter::from_fn(move || {
        while marked == 0 {
            if end >= bytes.len() {
                return None;
            }
            let join = |all: u64, (block, shift): (Block, usize)| all | u64::from(test(block)) << shift;
            let shifts = [0, WIDTH, 2 * WIDTH, 3 * WIDTH].into_iter();
            marked = match bytes[end..].first_chunk::<{ 4 * WIDTH }>() {
                Some(four) => shifts.map(|shift| (Block::at(four, shift), shift)).fold(0, join),
                None => shifts
                    .take_while(|shift| end + shift < bytes.len())
                    .map(|shift| (Block::at(bytes, end + shift), shift))
                    .fold(0, join),
            };
            end += 4 * WIDTH;
        }
        let place = end - 4 * WIDTH + marked.trailing_zeros() as usize;
        marked &= marked - 1;
        Some(place)
    })
}

pub(crate) fn beyond_ascii(text: &str) -> impl Iterator<Item = char> {
    places(text.as_bytes(), Block::is_leading).filter_map(|at| text[at..].chars().next())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_agree_with_single_bytes_at_every_length() {
        let all: Vec<u8> = (0..=255).chain(b"a b\n".repeat(40)).collect();
        for bytes in (0..all.len()).flat_map(|start| [&all[start..], &all[start..all.len().min(start + 9)]]) {
            assert!(places(bytes, |block| block.is(b' ')).eq(memchr::memchr_iter(b' ', bytes)));
            assert_eq!(line_feeds(bytes) as usize, memchr::memchr_iter(b'\n', bytes).count());
            let is_alphanumeric = |at| bytes.get(at).is_some_and(u8::is_ascii_alphanumeric);
            assert_eq!(
                Block::at(bytes, 0).is_alphanumeric(),
                (0..WIDTH).map(|at| u32::from(is_alphanumeric(at)) << at).sum::<u32>()
            );
        }
    }
}
