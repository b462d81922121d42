//! What one line of Markdown begins, by CommonMark's rules and GitHub's for tables.

/// A place in a line. A tab may be partly passed, so the column is kept beside it.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'t> {
    pub rest: &'t str,
    column: usize,
}

impl<'t> Cursor<'t> {
    pub(super) fn new(line: &'t str) -> Self {
        Self { rest: line, column: 0 }
    }

    /// Passes at most so many columns of white space, and says how many.
    pub(super) fn skip(&mut self, most: usize) -> usize {
        let (start, mut passed) = (self.column, 0);
        for byte in self.rest.bytes() {
            let next = match byte {
                b' ' => self.column + 1,
                b'\t' => self.column + 4 - self.column % 4,
                _ => break,
            };
            if next - start > most {
                self.column = start + most;
                break;
            }
            (self.column, passed) = (next, passed + 1);
        }
        self.rest = &self.rest[passed..];
        self.column - start
    }

    /// Past the margin, unless that is wide enough to make the line code.
    pub(super) fn past_margin(mut self) -> Option<Self> {
        (self.skip(4) < 4).then_some(self)
    }

    fn past(self, length: usize) -> Self {
        Self { rest: &self.rest[length..], column: self.column + length }
    }

    pub(super) fn past_quote_mark(self) -> Option<Self> {
        let mut inside = self.past_margin().filter(|mark| mark.rest.starts_with('>'))?.past(1);
        inside.skip(1);
        Some(inside)
    }

    /// Within a paragraph only an item with text, and with no number but 1, begins a list.
    pub(super) fn item(self, is_in_paragraph: bool) -> Option<Item<'t>> {
        let start = self.past_margin()?;
        let digits = start.rest.bytes().take_while(u8::is_ascii_digit).count();
        let marker = match (digits, *start.rest.as_bytes().get(digits)?) {
            (0, marker @ (b'-' | b'+' | b'*')) | (1..=9, marker @ (b'.' | b')')) => marker,
            _ => return None,
        };
        let mut inside = start.past(digits + 1);
        let is_empty = is_blank(inside.rest);
        let may_interrupt = || !is_empty && (digits == 0 || start.rest[..digits].parse() == Ok(1));
        if (inside.skip(1) == 0 && !is_empty) || is_rule(start.rest) || (is_in_paragraph && !may_interrupt()) {
            return None;
        }
        let inside = inside.past_margin().filter(|_| !is_empty).unwrap_or(inside);
        let width = (inside.column.max(start.column + digits + 2)) - self.column;
        Some(Item { marker, width, inside })
    }
}

pub(super) struct Item<'t> {
    pub marker: u8,
    /// How far its further lines are indented.
    pub width: usize,
    pub inside: Cursor<'t>,
}

pub(super) fn is_blank(text: &str) -> bool {
    text.trim_ascii_start().is_empty()
}

fn run_of(mark: u8, text: &str) -> usize {
    text.bytes().take_while(|byte| *byte == mark).count()
}

pub(super) fn is_rule(text: &str) -> bool {
    let Some(mark @ (b'-' | b'*' | b'_')) = text.bytes().next() else { return false };
    let mut marks = text.bytes().filter(|byte| !byte.is_ascii_whitespace());
    marks.clone().all(|byte| byte == mark) && marks.nth(2).is_some()
}

/// The level that this line gives to the paragraph above it.
pub(super) fn underline(text: &str) -> Option<usize> {
    let mark = text.bytes().next().filter(|mark| b"=-".contains(mark))?;
    is_blank(&text[run_of(mark, text)..]).then_some(if mark == b'=' { 1 } else { 2 })
}

/// The level and the words.
pub(super) fn heading(text: &str) -> Option<(usize, &str)> {
    let (marks, rest) = text.split_at(run_of(b'#', text));
    if !(1..=6).contains(&marks.len()) || rest.starts_with(|c| c != ' ' && c != '\t') {
        return None;
    }
    let unclosed = rest.trim_ascii_end().trim_end_matches('#');
    Some((marks.len(), if unclosed.ends_with([' ', '\t']) { unclosed } else { rest }.trim_ascii()))
}

/// The marks and the label.
pub(super) fn fence(text: &str) -> Option<(&str, &str)> {
    let mark = text.bytes().next().filter(|mark| b"`~".contains(mark))?;
    let (marks, label) = text.split_at(run_of(mark, text));
    (marks.len() >= 3 && (mark == b'~' || !label.contains('`'))).then(|| (marks, label.trim_ascii()))
}

const BLOCK_TAGS: &str = "address article aside base basefont blockquote body caption center col colgroup dd details \
    dialog dir div dl dt fieldset figcaption figure footer form frame frameset h1 h2 h3 h4 h5 h6 head header hr html \
    iframe legend li link main menu menuitem nav noframes ol optgroup option p param search section summary table tbody \
    td tfoot th thead title tr track ul";

/// What ends the block of HTML that begins here. It is empty for one that a blank line ends.
pub(super) fn html(text: &str, is_in_paragraph: bool) -> Option<&'static str> {
    let tag = text.strip_prefix('<')?;
    let specials = [("!--", "-->"), ("?", "?>"), ("![CDATA[", "]]>"), ("!", ">")];
    if let Some((opener, closer)) = specials.into_iter().find(|(opener, _)| tag.starts_with(opener)) {
        return (opener != "!" || tag[1..].starts_with(|c: char| c.is_ascii_alphabetic())).then_some(closer);
    }
    let named = tag.strip_prefix('/').unwrap_or(tag);
    let (name, rest) = named.split_at(named.bytes().take_while(|b| b.is_ascii_alphanumeric() || *b == b'-').count());
    let is_whole = rest.is_empty() || rest.starts_with([' ', '\t', '>']) || rest.starts_with("/>");
    if !is_whole || !name.starts_with(char::is_alphabetic) {
        return None;
    }
    let opens = !tag.starts_with('/') && !rest.starts_with('/');
    let closes_it = |closer: &&str| opens && closer[2..closer.len() - 1].eq_ignore_ascii_case(name);
    let is_alone = || !is_in_paragraph && past_tag(rest, opens).is_some_and(is_blank);
    ["</pre>", "</script>", "</style>", "</textarea>"]
        .into_iter()
        .find(closes_it)
        .or_else(|| (BLOCK_TAGS.split(' ').any(|known| known.eq_ignore_ascii_case(name)) || is_alone()).then_some(""))
}

/// What follows a well-formed tag, given what follows its name. A placeholder such as `<your name, here>` is no tag.
fn past_tag(mut rest: &str, may_have_attributes: bool) -> Option<&str> {
    let begins_name = |c: char| c.is_ascii_alphabetic() || c == '_' || c == ':';
    while may_have_attributes && rest.starts_with([' ', '\t']) && rest.trim_ascii_start().starts_with(begins_name) {
        rest = rest.trim_ascii_start().trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_.:-".contains(c));
        if let Some(value) = rest.trim_ascii_start().strip_prefix('=').map(str::trim_ascii_start) {
            rest = match value.chars().next()? {
                quote @ ('"' | '\'') => value[1..].split_once(quote)?.1,
                _ => &value[value.find([' ', '\t', '"', '\'', '=', '<', '>', '`']).filter(|end| *end > 0)?..],
            };
        }
    }
    let end = rest.trim_ascii_start();
    end.strip_prefix('>').or_else(|| end.strip_prefix("/>"))
}

/// A row of a table, without its outer bars.
pub(super) fn cells(row: &str) -> &str {
    let row = row.trim_ascii();
    let row = row.strip_prefix('|').unwrap_or(row);
    row.strip_suffix('|').filter(|rest| !rest.ends_with('\\')).unwrap_or(row)
}

pub(super) fn is_table_rule(text: &str, head: &str) -> bool {
    let is_dashes = |cell: &str| cell.contains('-') && cell.trim_ascii().bytes().all(|byte| b"-:".contains(&byte));
    let bars = |row: &str| row.matches('|').count() - row.matches("\\|").count();
    text.starts_with(['|', '-', ':'])
        && text.contains('|')
        && cells(text).split('|').all(is_dashes)
        && bars(head) > 0
        && bars(cells(head)) == bars(cells(text))
}

/// The length of the link definition with which a paragraph begins.
pub(super) fn definition(text: &str) -> Option<usize> {
    let (label, rest) = text.strip_prefix('[')?.split_once(']')?;
    let is_label = !is_blank(label) && !label.contains('[') && !label.ends_with('\\');
    let target = rest.strip_prefix(':').filter(|_| is_label)?.trim_ascii_start();
    let target_length = match target.strip_prefix('<') {
        Some(bracketed) => bracketed.find(['<', '>', '\n']).filter(|end| bracketed[*end..].starts_with('>'))? + 2,
        None => target.split_ascii_whitespace().next()?.len(),
    };
    let length_before = |rest: &str| is_blank(rest.lines().next().unwrap_or_default()).then(|| text.len() - rest.len());
    let titled = || {
        let title = target[target_length..].trim_ascii_start();
        let closer = [('"', '"'), ('\'', '\''), ('(', ')')].iter().find(|(opener, _)| title.starts_with(*opener))?.1;
        let (end, _) = title.match_indices(closer).find(|(at, _)| *at > 0 && !title[..*at].ends_with('\\'))?;
        length_before(&title[end + 1..])
    };
    titled().or_else(|| length_before(&target[target_length..]))
}
