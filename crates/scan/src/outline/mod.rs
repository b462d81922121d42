//! Splits Markdown into its blocks, and leaves the text inside them as it is.
//!
//! The scan needs no more, and a full parser took a sixth of its time. The tests compare this with one.

mod line;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use line::{Cursor, is_blank};

use crate::blocks::places;

/// Marks that nest deeper are read as text, so that the work for a line is bounded.
const DEEPEST: usize = 64;
/// A byte can make two parts, and so cost a hundred times its size.
pub(crate) const MOST_PARTS: usize = 500_000;

#[derive(Debug, PartialEq)]
pub(crate) enum Part<'t> {
    /// A paragraph, a row of a table or a block of HTML.
    Prose(&'t str),
    Heading(usize, &'t str),
    /// `after` is the rest of the document.
    Code {
        label: &'t str,
        source: Cow<'t, str>,
        after: &'t str,
    },
    LinkDefinition(&'t str),
    /// With all the text of the group.
    Start(Group, &'t str),
    /// The prose before this was a table's head.
    HeadEnd,
    End,
    /// All the text that follows [`MOST_PARTS`].
    Rest(&'t str),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Group {
    Quotation,
    Bullets,
    Steps,
    Table,
}

/// Each part with the number of lines before it. Lines end in line feeds alone.
pub(crate) fn outline(text: &str) -> Vec<(u32, Part<'_>)> {
    let parts = Vec::with_capacity(text.len() / 64);
    let mut splitter = Splitter { text, parts, open: Vec::new(), leaf: None, start: 0, end: 0, number: 0 };
    for end in places(text.as_bytes(), |block| block.is(b'\n')).chain((!text.ends_with('\n')).then_some(text.len())) {
        if splitter.parts.len() > MOST_PARTS {
            break;
        }
        splitter.end = end;
        splitter.line(Cursor::new(&text[splitter.start..end]));
        (splitter.start, splitter.number) = (text.len().min(end + 1), splitter.number + 1);
    }
    splitter.close(0);
    if splitter.start < text.len() {
        splitter.add(Part::Rest(&text[splitter.start..]));
    }
    splitter.parts
}

/// A quotation or a list that the next line may continue.
struct Container {
    /// Its place among the parts, and in the text.
    part: usize,
    start: usize,
    marker: u8,
    /// How far the lines of a list's last item are indented.
    width: usize,
    is_empty: bool,
}

struct Leaf<'t> {
    kind: Kind<'t>,
    number: u32,
    start: usize,
    end: usize,
}

enum Kind<'t> {
    Paragraph {
        last_line: usize,
    },
    Html {
        closer: &'static str,
    },
    Table {
        part: usize,
    },
    /// Indented code has no marks.
    Code {
        marks: &'t str,
        margin: usize,
        label: &'t str,
        source: Cow<'t, str>,
    },
}

struct Splitter<'t> {
    text: &'t str,
    parts: Vec<(u32, Part<'t>)>,
    open: Vec<Container>,
    leaf: Option<Leaf<'t>>,
    /// Where the present line lies.
    start: usize,
    end: usize,
    number: u32,
}

impl<'t> Splitter<'t> {
    fn line(&mut self, mut cursor: Cursor<'t>) {
        let mut depth = self.enter(&mut cursor);
        if depth == self.open.len() && self.goes_on_verbatim(cursor) {
            return;
        }
        while depth < DEEPEST && !cursor.rest.is_empty() && self.container(&mut cursor, depth) {
            depth += 1;
        }
        if is_blank(cursor.rest) {
            return self.close(depth);
        }
        let is_direct = depth == self.open.len();
        let text = cursor.past_margin().map(|inside| inside.rest);
        if text.is_some_and(|text| (is_direct && self.underlines(text)) || self.begins_block(cursor, text, depth)) {
            return;
        }
        let words = cursor.rest.trim_ascii_start();
        match &mut self.leaf {
            Some(Leaf { kind: Kind::Paragraph { last_line }, end, .. }) => {
                (*last_line, *end) = (self.end - words.len(), self.end);
            }
            Some(Leaf { kind: Kind::Table { .. }, .. }) if is_direct => self.add(Part::Prose(line::cells(words))),
            _ if text.is_some() => self.begin(depth, Kind::Paragraph { last_line: self.end - words.len() }, words),
            _ => {
                self.begin(depth, Kind::Code { marks: "", margin: 4, label: "", source: "".into() }, words);
                self.goes_on_verbatim(cursor);
            }
        }
    }

    /// Passes the marks and margins of the containers that the line continues, and says how many those are.
    fn enter(&mut self, cursor: &mut Cursor<'t>) -> usize {
        let continues = |container: &mut Container| {
            if container.marker == b'>' {
                return cursor.past_quote_mark().map(|inside| *cursor = inside).is_some();
            }
            let (mut inside, is_blank) = (*cursor, is_blank(cursor.rest));
            // An item may begin with one blank line, and no more.
            if std::mem::take(&mut container.is_empty) && is_blank {
                container.width = usize::MAX;
            }
            (inside.skip(container.width) == container.width || is_blank).then(|| *cursor = inside).is_some()
        };
        self.open.iter_mut().map(continues).take_while(|does| *does).count()
    }

    /// Adds the line to open code or HTML, if it belongs there.
    fn goes_on_verbatim(&mut self, mut cursor: Cursor<'t>) -> bool {
        let (text, next) = (self.text, self.text.len().min(self.end + 1));
        let Some(Leaf { kind, end, .. }) = &mut self.leaf else { return false };
        let is_last = match kind {
            Kind::Html { closer: "" } if is_blank(cursor.rest) => return false,
            Kind::Html { closer } => !closer.is_empty() && cursor.rest.to_ascii_lowercase().contains(*closer),
            Kind::Code { marks: "", .. } if cursor.past_margin().is_some() && !is_blank(cursor.rest) => return false,
            Kind::Code { marks, margin, source, .. } => {
                let closes = |(closing, label): (&str, &str)| closing.starts_with(*marks) && label.is_empty();
                let is_last = !marks.is_empty()
                    && cursor.rest.trim_ascii_end().ends_with(['`', '~'])
                    && cursor.past_margin().and_then(|it| line::fence(it.rest)).is_some_and(closes);
                cursor.skip(*margin);
                let start = self.end - cursor.rest.len();
                match source {
                    _ if is_last => {}
                    Cow::Borrowed(earlier) if earlier.is_empty() || start == *end => {
                        *earlier = &text[start - earlier.len()..next]
                    }
                    _ => source.to_mut().push_str(&text[start..next]),
                }
                is_last
            }
            _ => return false,
        };
        *end = next;
        if is_last {
            self.close(self.open.len());
        }
        true
    }

    /// Opens a quotation or an item, if the line begins one here.
    fn container(&mut self, cursor: &mut Cursor<'t>, depth: usize) -> bool {
        let start = self.end - cursor.rest.len();
        let is_in_paragraph =
            depth == self.open.len() && matches!(self.leaf, Some(Leaf { kind: Kind::Paragraph { .. }, .. }));
        let quotation = cursor.past_quote_mark().map(|inside| line::Item { marker: b'>', width: 0, inside });
        let Some(line::Item { marker, width, inside }) = quotation.or_else(|| cursor.item(is_in_paragraph)) else {
            return false;
        };
        let is_sibling = self.open.get(depth).is_some_and(|list| list.marker == marker);
        self.close(depth + usize::from(is_sibling));
        if !is_sibling {
            let group = match marker {
                b'>' => Group::Quotation,
                b'.' | b')' => Group::Steps,
                _ => Group::Bullets,
            };
            self.open.push(Container { part: self.parts.len(), start, marker, width, is_empty: false });
            self.add(Part::Start(group, ""));
        }
        (self.open[depth].width, self.open[depth].is_empty, *cursor) = (width, is_blank(inside.rest), inside);
        true
    }

    /// Turns the open paragraph into a heading, or its last line into the head of a table.
    fn underlines(&mut self, text: &str) -> bool {
        let Some(Leaf { kind: Kind::Paragraph { last_line }, number, start, end }) = self.leaf else { return false };
        let head = &self.text[last_line..end];
        if let Some(level) = line::underline(text) {
            self.leaf = None;
            let Some((number, words)) = self.past_definitions(number, &self.text[start..end]) else { return false };
            self.parts.push((number, Part::Heading(level, words)));
            return true;
        }
        if !(line::is_table_rule(text, head) && (start == last_line || head.starts_with('|'))) {
            return false;
        }
        let above = self.text[start..last_line].rfind('\n').unwrap_or(0);
        self.paragraph(number, &self.text[start..start + above]);
        self.leaf = Some(Leaf { kind: Kind::Table { part: self.parts.len() }, number, start: last_line, end });
        let opening = [Part::Start(Group::Table, ""), Part::Prose(line::cells(head)), Part::HeadEnd];
        self.parts.extend(opening.map(|part| (self.number - 1, part)));
        true
    }

    /// Whether the line begins one of the blocks that can interrupt a paragraph.
    fn begins_block(&mut self, cursor: Cursor<'t>, text: &'t str, depth: usize) -> bool {
        let is_in_text = matches!(self.leaf, Some(Leaf { kind: Kind::Paragraph { .. } | Kind::Table { .. }, .. }));
        if let Some((level, words)) = line::heading(text) {
            self.close(depth);
            self.parts.extend((!words.is_empty()).then_some((self.number, Part::Heading(level, words))));
        } else if let Some((marks, label)) = line::fence(text) {
            self.begin(depth, Kind::Code { marks, margin: { cursor }.skip(3), label, source: "".into() }, "");
        } else if let Some(closer) = line::html(text, is_in_text) {
            self.begin(depth, Kind::Html { closer }, text);
            self.goes_on_verbatim(cursor);
        } else if line::is_rule(text) {
            self.close(depth);
        } else {
            return false;
        }
        true
    }

    fn add(&mut self, part: Part<'t>) {
        self.parts.push((self.number, part));
    }

    /// A block with no words on this line begins on the next.
    fn begin(&mut self, depth: usize, kind: Kind<'t>, words: &str) {
        self.close(depth);
        let number = self.number + u32::from(words.is_empty());
        self.leaf = Some(Leaf { kind, number, start: self.end - words.len(), end: self.end });
    }

    /// Ends the open block, and all but `depth` of the containers.
    fn close(&mut self, depth: usize) {
        if let Some(Leaf { kind, number, start, end }) = self.leaf.take() {
            match kind {
                Kind::Paragraph { .. } => self.paragraph(number, &self.text[start..end]),
                Kind::Html { .. } => self.parts.push((number, Part::Prose(&self.text[start..end]))),
                Kind::Table { part } => self.end_group(part, start),
                Kind::Code { label, source, .. } => {
                    self.parts.push((number, Part::Code { label, source, after: &self.text[end..] }));
                }
            }
        }
        while self.open.len() > depth
            && let Some(container) = self.open.pop()
        {
            self.end_group(container.part, container.start);
        }
    }

    fn end_group(&mut self, part: usize, start: usize) {
        if let (_, Part::Start(_, whole)) = &mut self.parts[part] {
            *whole = &self.text[start..self.start];
        }
        self.add(Part::End);
    }

    fn paragraph(&mut self, number: u32, text: &'t str) {
        let rest = self.past_definitions(number, text);
        self.parts.extend(rest.map(|(number, words)| (number, Part::Prose(words))));
    }

    /// Adds the link definitions with which a paragraph begins, and gives what is left of it.
    fn past_definitions(&mut self, mut number: u32, mut text: &'t str) -> Option<(u32, &'t str)> {
        while let Some(length) = line::definition(text) {
            self.parts.push((number, Part::LinkDefinition(&text[..length])));
            let rest = text[length..].trim_start_matches([' ', '\t', '\n', '>']);
            number += text[..text.len() - rest.len()].matches('\n').count() as u32;
            text = rest;
        }
        Some((number, text.trim_ascii_end())).filter(|(_, words)| !words.is_empty())
    }
}
