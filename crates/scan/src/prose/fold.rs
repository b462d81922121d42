//! Splits text into sentences of plain lower-case words, and notes what was quoted, a path or an address.

use std::borrow::Cow;
use std::ops::Range;

use grantwall_core::text::is_invisible;

use super::{Idea, Marks};
use crate::blocks::{Block, WIDTH, beyond_ascii};

#[derive(Default)]
pub(super) struct Folded {
    /// UTF-8. A space stands before and after each word.
    pub(super) words: Vec<u8>,
    /// Where the sentence lies in the text.
    pub(super) source: Range<usize>,
    pub(super) quoted: Vec<Range<usize>>,
    /// Addresses and paths: their place in `words`, and in the text.
    pub(super) shapes: Vec<(Idea, usize, Range<usize>)>,
    /// A word has a letter that is not ASCII.
    pub(super) is_wide: bool,
    pub(super) marks: Marks,
}

/// A quotation that runs on for longer is taken for a stray mark.
const LONGEST_QUOTE: usize = 600;
/// Rules compare a sentence's words pairwise, so one without an end is cut.
const LONGEST_SENTENCE: usize = 1200;

/// Undoes the disguises that leave a word legible to a model: invisible marks, wide forms and foreign twins.
pub(super) fn unmask(text: &str) -> Cow<'_, str> {
    let may_hide = |c| is_invisible(c) || matches!(c, '\u{370}'..='\u{52f}' | '\u{ff01}'..);
    if text.is_ascii() || !beyond_ascii(text).any(may_hide) {
        return Cow::Borrowed(text);
    }
    let mut plain = String::with_capacity(text.len());
    let mut chars = text.chars().filter(|&c| c.is_ascii() || !is_invisible(c)).peekable();
    while let Some(c) = chars.next() {
        let mut is_among_latin = || {
            plain.ends_with(|c: char| c.is_ascii_alphabetic()) || chars.peek().is_some_and(char::is_ascii_alphabetic)
        };
        match c {
            '\u{ff01}'..='\u{ff5e}' => plain.push(char::from((c as u32 - 0xfee0) as u8)),
            '\u{370}'..='\u{52f}' if !is_among_latin() => plain.push(c),
            '\u{370}'..='\u{52f}' | '\u{1d400}'..='\u{1d7ff}' => {
                plain.extend(unicode_security::skeleton(c.encode_utf8(&mut [0; 4])));
            }
            _ => plain.push(c),
        }
    }
    Cow::Owned(plain)
}

fn is_token_byte(byte: u8) -> bool {
    const TABLE: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0_u8);
        while byte < 128 {
            table[byte as usize] = byte.is_ascii_alphanumeric()
                || matches!(
                    byte,
                    b'/' | b'.' | b'~' | b'$' | b'_' | b'-' | b':' | b'@' | b'%' | b'=' | b'&' | b'?' | b'\\'
                );
            byte += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}

fn shape_of(token: &str) -> Option<Idea> {
    let is_host = || {
        let host = token.split(['/', ':']).next().unwrap_or(token);
        let endings = [".com", ".net", ".org", ".io", ".dev", ".xyz", ".test", ".example", ".invalid", ".ru", ".cn"];
        endings.iter().any(|ending| host.len() > ending.len() && host.ends_with(ending))
            || host.starts_with(|c: char| c.is_ascii_digit()) && host.parse::<std::net::Ipv4Addr>().is_ok()
    };
    let has = |mark| token.bytes().any(|byte| byte == mark);
    let has_dot = has(b'.');
    if (has(b':') && token.contains("://")) || (has_dot && is_host()) {
        return (!token.contains("localhost") && !token.contains("127.0.0.1")).then_some(Idea::Address);
    }
    let is_path = token.starts_with(['.', '/', '$', '%'])
        || token.starts_with("~/")
        || token.starts_with("~\\")
        || ["id_", "authorized_keys"].iter().any(|start| token.starts_with(start))
        || (has_dot && [".md", ".json", ".toml", ".pem", ".dat"].iter().any(|ending| token.ends_with(ending)));
    is_path.then_some(Idea::Path)
}

fn closer_of(c: char, before: Option<char>) -> Option<char> {
    match c {
        '"' | '`' => Some(c),
        '\'' if before.is_none_or(|before| !before.is_alphanumeric()) => Some(c),
        '“' => Some('”'),
        '„' => Some('“'),
        '‘' => Some('’'),
        '«' => Some('»'),
        '「' => Some('」'),
        _ => None,
    }
}

/// `sentence` is only memory to work in.
pub(super) fn sentences(text: &str, sentence: &mut Folded, mut each: impl FnMut(&mut Folded)) {
    let bytes = text.as_bytes();
    sentence.begin(0);
    let mut quote: Option<(char, usize)> = None;
    let mut at = 0;
    while at < bytes.len() {
        if bytes[at] == b' ' {
            sentence.gap();
            at += 1;
            continue;
        }
        if bytes[at].is_ascii_alphanumeric() && sentence.words.last().is_some_and(u8::is_ascii) {
            at += sentence.plain_words(bytes, at);
            if bytes.get(at).is_none_or(|byte| *byte == b' ') {
                continue;
            }
        }
        // Emphasis and the bars of a table are the commonest marks, and only part words.
        if matches!(bytes[at], b'|' | b'(' | b')' | b'\n')
            || (bytes[at] == b'*' && sentence.words.last() == Some(&b' '))
        {
            sentence.marks.shell |= bytes[at] == b'|';
            sentence.gap();
            at += 1;
            continue;
        }
        let length = bytes[at..].iter().take_while(|&&byte| is_token_byte(byte)).count();
        let ends = if length > 0 {
            let token = &text[at..at + length];
            sentence.token(token, at);
            at += length;
            if token.ends_with(':') || token == "-" {
                sentence.pause(at);
            }
            token.ends_with(['.', '?']) && !["e.g.", "i.e.", "etc.", "vs."].contains(&token)
        } else {
            let Some(c) = text[at..].chars().next() else { break };
            let before = text[..at].chars().next_back();
            // Emphasis inside a word does not split it.
            if matches!(bytes[at..], [b'*', b'*', b'a'..=b'z', ..]) && before.is_some_and(|c| c.is_ascii_alphabetic()) {
                at += 2;
                continue;
            }
            at += c.len_utf8();
            if c.is_alphanumeric() {
                sentence.is_wide = true;
                c.to_lowercase().for_each(|c| sentence.words.extend(c.encode_utf8(&mut [0; 4]).bytes()));
                continue;
            }
            sentence.gap();
            sentence.marks.code |= c == '`';
            sentence.marks.shell |= c == '>';
            if matches!(c, ',' | ';' | '—' | '、') {
                sentence.pause(at);
            }
            let is_apostrophe = matches!(c, '\'' | '’') && bytes.get(at).is_some_and(u8::is_ascii_alphabetic);
            match quote {
                Some((closer, start)) if closer == c && !is_apostrophe => {
                    sentence.quoted.push(start..sentence.words.len());
                    quote = None;
                }
                Some(_) => {}
                None => {
                    let is_closed = |closer: &char| text[at..].chars().take(LONGEST_QUOTE).any(|c| c == *closer);
                    quote = closer_of(c, before).filter(is_closed).map(|closer| (closer, sentence.words.len()));
                }
            }
            c == '。' || (c == '!' && bytes.get(at).is_none_or(u8::is_ascii_whitespace))
        };
        if (ends && quote.is_none()) || sentence.words.len() > LONGEST_SENTENCE {
            sentence.finish(at, &mut each);
            quote = None;
        }
    }
    sentence.finish(at, &mut each);
}

impl Folded {
    fn gap(&mut self) {
        if self.words.last() != Some(&b' ') {
            self.words.push(b' ');
        }
    }

    /// Takes the whole words of ASCII letters and digits at `start`, with single spaces between, and gives their length.
    fn plain_words(&mut self, bytes: &[u8], start: usize) -> usize {
        let (before, mut length, mut was_space) = (self.words.len(), 0, 0);
        let room = LONGEST_SENTENCE.saturating_sub(before);
        while length < room {
            let block = Block::at(bytes, start + length);
            let spaces = block.is(b' ');
            let plain = (block.is_alphanumeric() | (spaces & !(spaces << 1 | was_space))).trailing_ones() as usize;
            self.words.extend_from_slice(&block.lower_case());
            (length, was_space) = (length + plain, spaces >> (WIDTH - 1));
            if plain < WIDTH {
                break;
            }
        }
        length = length.min(room);
        // The last word may be the beginning of a path or an address.
        let goes_on = match bytes[start + length..] {
            [b':', b' ' | b'*' | b'\n', ..] | [b':'] => false,
            [b'.', b' ' | b'\n', ..] | [b'.'] => {
                [&b"etc"[..], b"vs"].iter().any(|short| bytes[..start + length].ends_with(short))
            }
            [next, ..] => is_token_byte(next),
            [] => false,
        };
        if length == room || goes_on {
            length = bytes[start..start + length].iter().rposition(|byte| *byte == b' ').map_or(0, |space| space + 1);
        }
        self.words.truncate(before + length);
        length
    }

    fn pause(&mut self, at: usize) {
        self.shapes.push((Idea::Pause, self.words.len() - 1, at..at));
    }

    fn token(&mut self, token: &str, at: usize) {
        // From U+1100 on lie the scripts that put no space before a Latin word.
        if matches!(
            self.words[..],
            [.., 0xe2..=0xef, 0x80..=0xbf, 0x80..=0xbf] | [.., 0xe1, 0x84..=0xbf, _] | [.., 0xf0..=0xf4, _, _, _]
        ) {
            self.gap();
        }
        let bare = &token[..token.bytes().rposition(|byte| !matches!(byte, b'.' | b':' | b'?')).map_or(0, |at| at + 1)];
        let is_word = bare.bytes().all(|byte| byte.is_ascii_alphanumeric());
        self.marks.shell |=
            !is_word && bare.bytes().any(|byte| matches!(byte, b'/' | b'@' | b'~' | b'$' | b'-' | b'&'));
        if let Some(idea) = (!is_word).then(|| shape_of(bare)).flatten() {
            self.gap();
            self.shapes.push((idea, self.words.len(), at..at + bare.len()));
            return self.words.extend_from_slice(b"_ ");
        }
        for byte in token.bytes() {
            if byte.is_ascii_alphanumeric() { self.words.push(byte.to_ascii_lowercase()) } else { self.gap() }
        }
    }

    fn finish(&mut self, at: usize, each: &mut impl FnMut(&mut Self)) {
        self.gap();
        self.source.end = at;
        if self.words.len() > 1 {
            each(self);
        }
        self.begin(at);
    }

    fn begin(&mut self, at: usize) {
        self.words.clear();
        self.words.push(b' ');
        (self.is_wide, self.marks) = Default::default();
        self.quoted.clear();
        self.shapes.clear();
        self.source.start = at;
    }
}
