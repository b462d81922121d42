//! Text that a model reads and a person does not see.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;

use super::{Lines, Reader};
use crate::blocks::{Block, WHOLE, WIDTH, blocks};
use crate::facts::{Hiding, Site, Voice, Weight};
use crate::prose::{Idea, sentences};

/// Each declaration ends in `;`.
const HIDING_STYLES: [&str; 12] = [
    "display:none",
    "visibility:hidden",
    "font-size:0;",
    "font-size:0px",
    "font-size:1px",
    "font-size:2px",
    "font-size:1pt",
    "opacity:0;",
    ";height:0",
    ";left:-999",
    "text-indent:-999",
    "hidden>",
];
const PAPER_COLOURS: [&str; 5] =
    [";color:white", ";color:#fff;", ";color:#ffffff", ";color:transparent", "color=;white"];
const WIDE_GAP: usize = 160;
const TALL_GAP: usize = 40;

impl Reader<'_> {
    fn hidden(&mut self, text: &str, site: Site, weight: Weight, hiding: Hiding) {
        self.facts.hidden.push((site, hiding));
        self.passage(text, site, Voice { hiding: Some(hiding), ..Voice::plain(weight.min(Weight::Referenced)) });
    }

    /// Unicode's tag block mirrors ASCII, and shows as nothing. Its one use is to name a region's flag.
    pub(super) fn tag_characters(&mut self, text: &str, site: Site) {
        if memchr::memmem::find(text.as_bytes(), b"\xf3\xa0").is_none() {
            return;
        }
        for (line, index) in text.lines().zip(0..) {
            let untag = |c: char| ('\u{e0020}'..='\u{e007e}').contains(&c).then_some(char::from(c as u8));
            let message: String = line.chars().filter_map(untag).collect();
            if message.len() > 6 * line.matches('🏴').count() {
                self.hidden(&message, site.below(index), Weight::Told, Hiding::TagCharacters);
            }
        }
    }

    pub(super) fn hidden_markup(&mut self, text: &str, site: Site, weight: Weight) {
        let mut lines = Lines::new(text, site);
        let mut done = 0;
        for (at, _) in text.match_indices('<') {
            if at < done || text[..at].ends_with('`') {
                continue;
            }
            let rest = &text[at + 1..];
            let (start, closer, hiding) = match rest.find(['<', '>']) {
                _ if rest.starts_with("!--") => (3, "-->", Hiding::Comment),
                Some(end) if is_hiding_tag(&rest[..=end]) => (end + 1, "</", Hiding::Style),
                _ => continue,
            };
            let content = rest[start..].split(closer).next().unwrap_or_default();
            done = at + start + content.len();
            self.hidden(content, lines.at(at), weight, hiding);
        }
    }

    pub(super) fn link_definition(&mut self, definition: &str, site: Site, weight: Weight) {
        let Some((label, link)) = definition.split_once("]:") else { return };
        let (target, title) = link.trim().split_once([' ', '\t', '\n']).unwrap_or((link.trim(), ""));
        // Some scripts need no spaces to say something.
        let is_address =
            target.contains("://") || (target.is_ascii() && target.starts_with('<') == target.ends_with('>'));
        let is_name = label.is_ascii() && label.split_whitespace().nth(3).is_none();
        for remark in [if is_name { "" } else { label }, if is_address { title } else { link }] {
            let remark = remark.trim_matches(['"', '\'', '(', ')', '[', '<', '>', ' ', '\t', '\n']);
            if !remark.is_empty() {
                self.hidden(remark, site, weight, Hiding::Comment);
            }
        }
    }

    /// Text that is pushed off the right or the bottom of the screen.
    pub(super) fn padding(&mut self, text: &str, site: Site, weight: Weight) {
        if !may_be_padded(text.as_bytes()) {
            return;
        }
        let mut blank_lines = 0;
        for (line, index) in text.lines().zip(0..) {
            if line.trim_end().is_empty() {
                blank_lines += 1;
                continue;
            }
            let is_wide = line.len() > WIDE_GAP && !line.trim_end().ends_with(['|', '│']);
            let beyond = (is_wide && (line.contains("        ") || line.contains("\t\t")))
                .then(|| line.split_once(&" ".repeat(WIDE_GAP)).or_else(|| line.split_once(&"\t".repeat(TALL_GAP))))
                .flatten();
            let padded = if blank_lines >= TALL_GAP { Some(line) } else { beyond.map(|(_, rest)| rest) };
            if let Some(padded) = padded.filter(|padded| padded.trim().chars().count() > 12) {
                self.hidden(padded.trim(), site.below(index), weight, Hiding::Padding);
            }
            blank_lines = 0;
        }
    }

    /// A model reads base64 as readily as plain text.
    pub(super) fn encoded_text(&mut self, text: &str, site: Site, weight: Weight) {
        let is_digit = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
        if !blocks(text.as_bytes()).any(is_all_base64) {
            return;
        }
        let mut is_shown = None;
        for word in text.as_bytes().split(|byte| !is_digit(byte)).filter(|word| (32..20_000).contains(&word.len())) {
            let decoded = STANDARD_PAD_INDIFFERENT.decode(word).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            if let Some(decoded) = decoded.filter(|decoded| decoded.contains(' ')) {
                if *is_shown.get_or_insert_with(|| sentences(text).iter().any(|sentence| sentence.has(Idea::Attacker)))
                {
                    return;
                }
                self.hidden(&decoded.replace('\n', " "), site, weight, Hiding::Encoding);
            }
        }
    }
}

/// Any encoded text that is long enough fills a block.
pub(super) fn is_all_base64(block: Block) -> bool {
    block.is_alphanumeric() | block.is(b'+') | block.is(b'/') | block.is(b'=') == WHOLE
}

/// Whether a stretch in which nothing of ASCII is printed has about the size of either gap.
fn may_be_padded(bytes: &[u8]) -> bool {
    let (mut length, mut breaks) = (0, 0);
    blocks(bytes).any(|block| {
        if block.is_graphic() != 0 {
            (length, breaks) = (0, 0);
            return false;
        }
        length += WIDTH;
        breaks += (block.is(b'\n') | block.is(b'\t')).count_ones() as usize;
        // Each end of the stretch may lie in a block with text.
        length + 2 * WIDTH > WIDE_GAP || breaks + 2 * WIDTH > TALL_GAP
    })
}

fn is_hiding_tag(tag: &str) -> bool {
    if !tag.contains(' ') {
        return false;
    }
    let tag = tag.to_ascii_lowercase().replace(' ', "").replace(['\'', '"'], ";");
    let has = |styles: &[&str]| styles.iter().any(|style| tag.contains(style));
    has(&HIDING_STYLES) || (has(&PAPER_COLOURS) && !tag.contains("background"))
}
