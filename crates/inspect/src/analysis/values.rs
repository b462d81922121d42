//! Text that is only partly known.
//!
//! A value is an ordinary string in which one private-use character, a *hole*, stands for each part that is not
//! fixed. So a value can be cut, joined and even parsed again as code, and its holes keep what is known of them.

use std::borrow::Cow;

use compact_str::CompactString;
use foldhash::fast::RandomState;
use grantwall_core::effect::{Anchor, Data};
use grantwall_core::text::without_bom;
use indexmap::IndexSet;
use smallvec::SmallVec;

const FIRST_HOLE: u32 = 0xF_0000;
const MOST_HOLES: usize = 0xFFF0;
/// Separates the fields of an array or of an unquoted expansion.
pub(crate) const SPLIT: char = '\u{10FFF0}';
/// [`SPLIT`] as text.
pub(crate) const SEPARATOR: &str = "\u{10FFF0}";
const MOST_OPTIONS: usize = 48;
const MOST_VARIANTS: usize = 32;
const MOST_SOURCES: usize = 64;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Shape {
    Unknown,
    Folder(Anchor),
    /// Something that this glob matches, such as a line that `find` prints, or `*` for a number.
    Like(CompactString),
    /// One of these values, none of which holds a choice itself.
    Choice(Vec<String>),
}

/// Places in the list of all sources. Values are merged at nearly every step, and numbers merge cheaply.
type Sources = SmallVec<[u32; 4]>;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Hole {
    pub spelling: CompactString,
    pub shape: Shape,
    sources: Sources,
}

#[derive(Default)]
pub(crate) struct Holes {
    list: IndexSet<Hole, RandomState>,
    sources: IndexSet<Data, RandomState>,
}

pub(crate) fn is_hole(c: char) -> bool {
    c as u32 >= FIRST_HOLE
}

pub(crate) fn is_fixed(value: &str) -> bool {
    marks(value).next().is_none()
}

/// Outside text, in which nothing can pass for a hole.
pub(crate) fn plain(text: &str) -> Cow<'_, str> {
    let text = without_bom(text);
    if is_fixed(text) { Cow::Borrowed(text) } else { Cow::Owned(text.replace(is_hole, "\u{fffd}")) }
}

/// Adds the items that are new.
pub(crate) fn extend_unique<T: PartialEq>(list: &mut Vec<T>, items: impl IntoIterator<Item = T>) {
    for item in items {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}

impl Holes {
    pub(crate) fn is_full(&self) -> bool {
        self.list.len() >= MOST_HOLES
    }

    pub(crate) fn get(&self, mark: char) -> Option<&Hole> {
        self.list.get_index((mark as u32).checked_sub(FIRST_HOLE)? as usize)
    }

    pub(crate) fn add(&mut self, spelling: &str, shape: Shape, data: Vec<Data>) -> String {
        let sources = data.into_iter().map(|data| self.number(data)).collect();
        self.mark(spelling.into(), shape, sources).into()
    }

    fn number(&mut self, data: Data) -> u32 {
        self.sources.insert_full(data).0 as u32
    }

    fn source(&self, number: u32) -> &Data {
        &self.sources[number as usize]
    }

    fn mark(&mut self, spelling: CompactString, shape: Shape, mut sources: Sources) -> char {
        if sources.len() > MOST_SOURCES {
            self.trim(&mut sources);
        }
        let hole = Hole { spelling, shape, sources };
        let place = match self.list.len() {
            ..MOST_HOLES => self.list.insert_full(hole).0,
            _ => self.list.get_index_of(&hole).unwrap_or(MOST_HOLES),
        };
        char::from_u32(FIRST_HOLE + place as u32).unwrap_or_default()
    }

    fn trim(&self, sources: &mut Sources) {
        sources.sort_by_cached_key(|source| triviality(self.source(*source)));
        sources.truncate(MOST_SOURCES);
    }

    pub(crate) fn unknown(&mut self, spelling: &str, data: Vec<Data>) -> String {
        self.add(spelling, Shape::Unknown, data)
    }

    /// The result of a program or function, made from `inputs`.
    pub(crate) fn computed(&mut self, by: &str, inputs: &str) -> String {
        self.computed_mark(by, inputs).into()
    }

    pub(crate) fn computed_mark(&mut self, by: &str, inputs: &str) -> char {
        let mut sources = self.sources_of(inputs);
        if sources.is_empty() {
            sources.push(self.number(Data::Computed(by.to_owned())));
        }
        self.mark(["$(", by, ")"].into_iter().collect(), Shape::Unknown, sources)
    }

    /// What an unknown function returns. It counts as a source itself if it `is_telling`, or nothing else is kept.
    pub(crate) fn returned(&mut self, by: &str, inputs: &str, keeps: impl Fn(&Data) -> bool, is_telling: bool) -> char {
        let mut sources = self.sources_of(inputs);
        sources.retain(|source| keeps(self.source(*source)));
        if sources.is_empty() || is_telling {
            sources.push(self.number(Data::Computed(by.to_owned())));
        }
        self.mark([by, "(…)"].into_iter().collect(), Shape::Unknown, sources)
    }

    /// A number, a date or a file's bare name: unknown, but neither a path nor code.
    pub(crate) fn word(&mut self, spelling: &str) -> String {
        self.word_mark(spelling).into()
    }

    pub(crate) fn word_mark(&mut self, spelling: &str) -> char {
        self.mark(spelling.into(), Shape::Like("*".into()), Sources::new())
    }

    pub(crate) fn like(&mut self, glob: &str) -> String {
        self.add(&self.show(glob), Shape::Like(glob.into()), vec![Data::Computed("a list of files".to_owned())])
    }

    pub(crate) fn folder(&mut self, anchor: Anchor) -> String {
        let spelling = match &anchor {
            Anchor::Home => "~",
            Anchor::Project => "<project>",
            Anchor::Temp => "<temporary>",
            Anchor::WorkingDir => ".",
            Anchor::Root => return "/".to_owned(),
            Anchor::Unknown(spelling) => return self.unknown(spelling, Vec::new()),
        };
        self.add(spelling, Shape::Folder(anchor.clone()), Vec::new())
    }

    pub(crate) fn choice(&mut self, values: impl IntoIterator<Item = String>) -> String {
        let mut options = Vec::new();
        let mut dropped = String::new();
        for value in values {
            let is_single = self.choices_in(&value).is_empty();
            if options.len() < MOST_OPTIONS && is_single {
                extend_unique(&mut options, [value]);
                continue;
            }
            // A list that the text spells out may be long. One that branches multiply may not.
            let most = if is_single { 8 * MOST_OPTIONS } else { MOST_OPTIONS };
            for variant in self.variants(&value) {
                if options.len() < most { extend_unique(&mut options, [variant]) } else { dropped += &variant }
            }
        }
        if !dropped.is_empty() {
            options.push(self.unknown("one of very many values", self.data(&dropped)));
        }
        if options.len() <= 1 {
            return options.pop().unwrap_or_default();
        }
        let sources = self.sources_behind(options.iter().flat_map(|option| marks(option)).collect());
        self.mark("one of several values".into(), Shape::Choice(options), sources).into()
    }

    fn choices_in(&self, value: &str) -> SmallVec<[(char, &[String]); 2]> {
        let mut found: SmallVec<[(char, &[String]); 2]> = SmallVec::new();
        for mark in marks(value) {
            if let Some(Hole { shape: Shape::Choice(options), .. }) = self.get(mark)
                && found.len() < 16
                && found.iter().all(|(seen, _)| *seen != mark)
            {
                found.push((mark, options));
            }
        }
        found
    }

    /// How many values the choices allow.
    pub(crate) fn width(&self, value: &str) -> usize {
        self.choices_in(value).iter().fold(1, |product, (_, options)| product.saturating_mul(options.len()))
    }

    /// An unknown value that keeps only the sources that matter, so that many values share it.
    pub(crate) fn generalized(&mut self, value: &str) -> String {
        let mut sources = self.sources_of(value);
        sources.retain(|source| triviality(self.source(*source)) == 0);
        sources.push(self.number(Data::Computed("an argument".to_owned())));
        self.mark("an argument".into(), Shape::Unknown, sources).into()
    }

    /// Every value that the choices allow. Where those are too many, each option appears once, and the value
    /// itself stands for the rest, with its choices taken as unknown.
    pub(crate) fn variants(&self, value: &str) -> Vec<String> {
        let choices = self.choices_in(value);
        if choices.is_empty() {
            return vec![value.to_owned()];
        }
        if let [(mark, options)] = choices[..]
            && value.len() == mark.len_utf8()
        {
            return options.to_vec();
        }
        let widest = choices.iter().map(|(_, options)| options.len()).max().unwrap_or(1);
        let product = self.width(value);
        let is_complete = product <= MOST_VARIANTS.max(widest);
        let count = if is_complete { product } else { widest };
        let size = choices.iter().fold(value.len(), |size, (mark, options)| {
            size + value.matches(*mark).count() * options.iter().map(String::len).max().unwrap_or(0)
        });
        if size.saturating_mul(count) > 1 << 22 {
            return vec![value.to_owned()];
        }
        let variant = |mut number: usize| {
            choices.iter().fold(value.to_owned(), |text, (mark, options)| {
                let option = &options[number % options.len()];
                number /= if is_complete { options.len() } else { 1 };
                text.replace(*mark, option)
            })
        };
        (0..count).map(variant).chain((!is_complete).then(|| value.to_owned())).collect()
    }

    /// As [`Self::variants`], with no copy of a value that holds no choice.
    pub(crate) fn each_variant<'v>(&self, value: &'v str) -> impl Iterator<Item = Cow<'v, str>> + use<'v> {
        let is_single = self.choices_in(value).is_empty();
        let many = if is_single { Vec::new() } else { self.variants(value) };
        is_single.then_some(Cow::Borrowed(value)).into_iter().chain(many.into_iter().map(Cow::Owned))
    }

    /// Where the parts that are not fixed came from.
    pub(crate) fn data(&self, value: &str) -> Vec<Data> {
        self.each_source(value).cloned().collect()
    }

    pub(crate) fn each_source(&self, value: &str) -> impl Iterator<Item = &Data> + use<'_> {
        self.sources_of(value).into_iter().map(|source| self.source(source))
    }

    /// The hole that is the whole value, if it has one source.
    pub(crate) fn sole(&self, value: &str) -> Option<(&Hole, &Data)> {
        let hole = self.get(value.parse().ok()?)?;
        if let [source] = hole.sources[..] { Some((hole, self.source(source))) } else { None }
    }

    fn sources_of(&self, value: &str) -> Sources {
        self.sources_behind(marks(value).collect())
    }

    fn sources_behind(&self, mut marks: SmallVec<[char; 16]>) -> Sources {
        marks.sort_unstable();
        marks.dedup();
        let mut sources = Sources::new();
        for hole in marks.iter().filter_map(|mark| self.get(*mark)) {
            for source in &hole.sources {
                if !sources.contains(source) {
                    sources.push(*source);
                }
            }
            if sources.len() > 2 * MOST_SOURCES {
                self.trim(&mut sources);
            }
        }
        sources
    }

    /// Whether a part was downloaded or decoded, so that nobody has read it.
    pub(crate) fn is_foreign(&self, value: &str) -> bool {
        self.each_source(value).any(|data| matches!(data, Data::Download(_) | Data::Decoded))
    }

    /// Whether a part came from a secret, a special file, the whole environment or the like.
    pub(crate) fn is_notable(&self, value: &str) -> bool {
        self.each_source(value).any(|data| triviality(data) == 0)
    }

    /// Whether a part could be any text at all.
    pub(crate) fn is_open(&self, value: &str) -> bool {
        marks(value)
            .filter_map(|mark| self.get(mark))
            .any(|hole| matches!(hole.shape, Shape::Unknown | Shape::Choice(_)))
    }

    pub(crate) fn show(&self, value: &str) -> String {
        let shown = self.replace(value, |hole| Some(&hole.spelling));
        if is_fixed(&shown) { shown } else { shown.replace(SPLIT, " ") }
    }

    /// The value with globs in place of the holes that have one.
    pub(crate) fn as_glob(&self, value: &str) -> String {
        self.replace(value, |hole| if let Shape::Like(glob) = &hole.shape { Some(glob) } else { None })
    }

    fn replace(&self, value: &str, with: impl Fn(&Hole) -> Option<&CompactString>) -> String {
        if is_fixed(value) {
            return value.to_owned();
        }
        let mut text = String::with_capacity(value.len());
        for c in value.chars() {
            match self.get(c).and_then(&with) {
                Some(replacement) => text.push_str(replacement),
                None => text.push(c),
            }
        }
        text
    }
}

fn marks(mut rest: &str) -> impl Iterator<Item = char> {
    // In UTF-8 a hole begins with one of these two bytes. Most values are a few bytes long, and some are whole scripts.
    let start = |bytes: &[u8]| match bytes.len() {
        ..32 => bytes.iter().position(|byte| *byte >= 0xf3),
        _ => memchr::memchr2(0xf3, 0xf4, bytes),
    };
    let next = move || {
        let mut chars = rest[start(rest.as_bytes())?..].chars();
        let found = chars.next();
        rest = chars.as_str();
        found
    };
    std::iter::from_fn(next).filter(|c| is_hole(*c))
}

/// Orders sources so that a long list loses those that matter least.
fn triviality(data: &Data) -> u8 {
    match data {
        Data::Computed(_) => 3,
        Data::Variable(name) if !crate::secrets::is_secret_name(name) => 2,
        Data::File { path, .. } if grantwall_core::paths::special(path.tail.as_ref()).is_empty() => 1,
        _ => 0,
    }
}
