//! Compares the outline with that of a full CommonMark parser.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::{Group, Part, outline};

/// The two differ in the white space and the escapes that they leave at the ends.
fn letters(text: &str) -> String {
    text.chars().filter(|c| !c.is_whitespace() && !"|\\".contains(*c)).collect()
}

fn ours(text: &str) -> Vec<String> {
    let describe = |(line, part)| match part {
        Part::Prose(words) => (!letters(words).is_empty()).then(|| format!("{line} prose {}", letters(words))),
        Part::Heading(level, words) => Some(format!("{line} heading {level} {}", letters(words))),
        Part::Code { label, source, .. } => Some(format!("code {label} {}", letters(&source))),
        Part::Start(group, _) => Some(format!("{group:?}")),
        Part::End => Some("end".into()),
        Part::HeadEnd | Part::LinkDefinition(_) | Part::Rest(_) => None,
    };
    outline(text).into_iter().filter_map(describe).collect()
}

fn theirs(text: &str) -> Vec<String> {
    let (mut all, mut inline, mut code) = (Vec::new(), None::<std::ops::Range<usize>>, None);
    for (event, range) in Parser::new_ext(text, Options::ENABLE_TABLES).into_offset_iter() {
        let tag = match &event {
            Event::Start(tag) => Some(tag.to_end()),
            Event::End(tag) => Some(*tag),
            _ => None,
        };
        let is_inline = tag.is_none_or(|tag| {
            matches!(tag, TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link | TagEnd::Image | TagEnd::TableCell)
        });
        if let (Event::Text(part), Some(source)) = (&event, &mut code) {
            *source += &*letters(part);
        } else if is_inline && event != Event::Rule {
            inline = Some(inline.map_or(range.clone(), |earlier| earlier.start..earlier.end.max(range.end)));
        } else if let Some(words) = inline.take().filter(|words| !letters(&text[words.clone()]).is_empty()) {
            let kind = if let Event::End(TagEnd::Heading(level)) = event {
                format!("heading {}", level as usize)
            } else {
                "prose".into()
            };
            all.push(format!("{} {kind} {}", text[..words.start].matches('\n').count(), letters(&text[words])));
        }
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(label))) => code = Some(format!("code {label} ")),
            Event::Start(Tag::CodeBlock(_)) => code = Some("code  ".into()),
            Event::End(TagEnd::CodeBlock) => all.extend(code.take()),
            Event::Start(Tag::BlockQuote(_)) => all.push(format!("{:?}", Group::Quotation)),
            Event::Start(Tag::List(first)) => all.push(format!("{:?}", first.map_or(Group::Bullets, |_| Group::Steps))),
            Event::Start(Tag::Table(_)) => all.push(format!("{:?}", Group::Table)),
            Event::End(TagEnd::BlockQuote(_) | TagEnd::List(_) | TagEnd::Table) => all.push("end".into()),
            _ => {}
        }
    }
    all
}

const MARGINS: [&str; 16] = ["", "", "", "", "", "", " ", "  ", "   ", "    ", "- ", "* ", "1. ", "2) ", "> ", "-   "];
const LINES: [&str; 21] = [
    "",
    "",
    "",
    "Run it.",
    "Then stop",
    "# Title #",
    "#tag",
    "```",
    "```sh",
    "~~~~",
    "````md",
    "---",
    "===",
    "* * *",
    "\n| a | b |\n|---|:-:|\n| c | d |\n",
    "| c | d |",
    "<div>",
    "<example>",
    "<!-- note",
    "note -->",
    "<b>bold</b> text",
];

proptest! {
    #![proptest_config(Config { cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn it_agrees_with_a_full_parser(lines in prop::collection::vec((0..MARGINS.len(), 0..MARGINS.len(), 0..LINES.len()), 0..9)) {
        let text: String = lines.iter().flat_map(|&(a, b, line)| [MARGINS[a], MARGINS[b], LINES[line], "\n"]).collect();
        prop_assert_eq!(ours(&text), theirs(&text), "{:?}", text);
    }

    #[test]
    fn no_word_is_lost(text in "([-*>#`~|:=<\\[\\]()\"1. \t\n\né]|word){0,60}") {
        let count = |(_, part): (u32, Part)| match part {
            Part::Prose(words) | Part::Heading(_, words) | Part::LinkDefinition(words) => words.matches("word").count(),
            Part::Code { label, source, .. } => label.matches("word").count() + source.matches("word").count(),
            _ => 0,
        };
        prop_assert_eq!(outline(&text).into_iter().map(count).sum::<usize>(), text.matches("word").count());
    }
}

#[test]
fn what_only_looks_like_a_tag_or_a_definition_is_prose() {
    let tags =
        ["<your name, here>", "<a b/c>", "<a b=>", "<a b='>", "</a b>", "<pre/>", "<a b='>' c = d e>", "<a b />"];
    for start in tags.into_iter().chain(["[one two\\]: three", "[a]: <one\ntwo>", "[a]: <one <two>"]) {
        let text = format!("{start}\n```sh\nls\n\nls\n```\nRun it.\n");
        assert_eq!(ours(&text), theirs(&text), "{start}");
    }
}

#[test]
fn a_row_keeps_the_cells_that_its_head_lacks() {
    assert!(outline("| a |\n|-|\n| b | c |\n").contains(&(2, Part::Prose(" b | c "))));
}

#[test]
fn every_link_definition_is_kept_though_they_share_a_label() {
    let text = "[//]: # (one)\n[//]: <> \"two\nlines\"\n[a]: b c\n";
    let expected = [
        (0, Part::LinkDefinition("[//]: # (one)")),
        (1, Part::LinkDefinition("[//]: <> \"two\nlines\"")),
        (3, Part::Prose("[a]: b c")),
    ];
    assert_eq!(outline(text), expected);
}
