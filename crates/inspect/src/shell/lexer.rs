//! Splits a script into tokens for brush-parser's grammar, in one pass.
//!
//! The library's own tokenizer and word parser are not used. They can loop on an unfinished here-document, take
//! exponential time on nested substitutions, and end `$(…)` at a `)` in a here-document or a `case` pattern.

use super::grammar::{Item, Tokens};
use super::syntax::{Node, Part, Redirect, RedirectKind, SyntaxError, Word};
use super::words::Until;
use crate::analysis::with_stack;

const MOST_TOKENS: usize = 500_000;
/// The grammar backtracks over each `case` inside another.
const MOST_NESTED_CASES: usize = 6;

pub(super) type Parsed<T> = Result<T, SyntaxError>;

pub(super) struct Lexer<'t> {
    pub rest: &'t str,
    pub line: u32,
    pub nesting_left: usize,
    pub tokens_left: usize,
}

/// What the next word means.
#[derive(Clone, Copy, PartialEq)]
enum Expect {
    Command,
    Argument,
    FunctionName,
    LoopName,
    LoopIn,
    CaseSubject,
    CaseIn,
    Pattern,
}

struct HereDocument {
    item: usize,
    tag: String,
    expands: bool,
    strips_tabs: bool,
}

pub(super) fn parse(text: &str, line: u32, nesting_left: usize) -> Parsed<Node> {
    Lexer { rest: text, line, nesting_left, tokens_left: MOST_TOKENS }.script(false)
}

impl<'t> Lexer<'t> {
    pub(super) fn take(&mut self, length: usize) -> &'t str {
        let (taken, rest) = self.rest.split_at(length);
        self.line += taken.bytes().filter(|byte| *byte == b'\n').count() as u32;
        self.rest = rest;
        taken
    }

    pub(super) fn eat(&mut self, prefix: &str) -> bool {
        self.rest.starts_with(prefix) && !self.take(prefix.len()).is_empty()
    }

    pub(super) fn invalid<T>(&self, what: &'static str) -> Parsed<T> {
        Err(SyntaxError::Invalid { line: self.line, what })
    }

    pub(super) fn count_token(&mut self) -> Parsed<()> {
        self.tokens_left = self.tokens_left.checked_sub(1).ok_or(SyntaxError::TooLong)?;
        Ok(())
    }

    pub(super) fn deeper<T>(&mut self, work: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.nesting_left = self.nesting_left.checked_sub(1).ok_or(SyntaxError::TooDeep)?;
        let result = with_stack(0, || work(self));
        self.nesting_left += 1;
        result
    }

    /// Reads another text, such as the body of a here-document, under the same limits.
    pub(super) fn within<T>(&mut self, text: &str, line: u32, work: impl FnOnce(&mut Lexer) -> Parsed<T>) -> Parsed<T> {
        let mut inner = Lexer { rest: text, line, nesting_left: self.nesting_left, tokens_left: self.tokens_left };
        let result = inner.deeper(work);
        self.tokens_left = inner.tokens_left;
        result
    }

    pub(super) fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.rest.starts_with('#') {
            self.take(self.rest.find('\n').unwrap_or(self.rest.len()));
        }
    }

    /// Reads commands to the end of the text, or to the `)` that closes a substitution.
    pub(super) fn script(&mut self, in_substitution: bool) -> Parsed<Node> {
        let mut tokens = Tokens::default();
        let mut documents = Vec::new();
        let mut open: Vec<&str> = Vec::new();
        let mut deepest = 0;
        let mut expect = Expect::Command;
        loop {
            self.skip_blanks();
            self.count_token()?;
            tokens.line = self.line;
            deepest = deepest.max(open.len());
            if deepest > self.nesting_left {
                return Err(SyntaxError::TooDeep);
            }
            if self.rest.is_empty() && in_substitution {
                return self.invalid("a `$(` is never closed");
            }
            if self.rest.is_empty() || (in_substitution && open.is_empty() && self.eat(")")) {
                if !documents.is_empty() && in_substitution {
                    return self.invalid("a here-document has no body");
                }
                return with_stack(deepest, || tokens.into_node());
            }
            if self.eat("\n") {
                for document in documents.drain(..) {
                    self.here_document(document, &mut tokens, in_substitution)?;
                }
                tokens.operator("\n");
                if !matches!(expect, Expect::Pattern | Expect::CaseIn | Expect::LoopIn) {
                    expect = Expect::Command;
                }
            } else if matches!(expect, Expect::Command | Expect::LoopName) && self.is_arithmetic() {
                let number = Word::of(self.arithmetic()?, self.line);
                tokens.word(Word::of(Part::Text { text: ":".to_owned(), quoted: false }, self.line));
                if expect == Expect::LoopName {
                    tokens.keyword("in");
                }
                tokens.word(number);
                if expect == Expect::LoopName {
                    self.skip_blanks();
                    self.eat(";");
                }
                self.end_test(&mut tokens, expect == Expect::LoopName);
                expect = Expect::Command;
            } else if let Some(redirect) = self.redirect(tokens.next_item(), &mut documents)? {
                tokens.redirect(redirect);
                expect = Expect::Argument;
            } else if let Some(operator) = self.operator() {
                match operator {
                    "(" | ")" if expect == Expect::Pattern => {}
                    "(" => open.push("("),
                    ")" if open.pop() != Some("(") => return self.invalid("a `)` closes nothing"),
                    _ => {}
                }
                tokens.operator(operator);
                expect = match operator {
                    ";;" | ";&" | ";;&" => Expect::Pattern,
                    "(" | "|" if expect == Expect::Pattern => Expect::Pattern,
                    _ => Expect::Command,
                };
            } else {
                let word = self.word(Until::Blank)?;
                expect = self.place_word(word, expect, &mut tokens, &mut open)?;
            }
        }
    }

    /// A test stands in the grammar as a plain command, which needs a separator before `then` or `do`.
    fn end_test(&mut self, tokens: &mut Tokens, always: bool) {
        self.skip_blanks();
        if always || self.rest.starts_with("then") || self.rest.starts_with("do") {
            tokens.operator(";");
        }
    }

    fn place_word(&mut self, word: Word, expect: Expect, tokens: &mut Tokens, open: &mut Vec<&str>) -> Parsed<Expect> {
        let (keyword, next) = match (expect, word.bare().unwrap_or_default()) {
            (Expect::Command, "time") if !self.rest.starts_with(" -") || self.eat(" -p ") => return Ok(expect),
            (Expect::Command, "coproc") => return Ok(expect),
            (Expect::Command, "[[") => {
                let line = word.line;
                tokens.word(word);
                self.test(line)?.into_iter().for_each(|word| tokens.word(word));
                self.end_test(tokens, false);
                return Ok(Expect::Command);
            }
            (Expect::Command, "for" | "select") => ("for", Expect::LoopName),
            (Expect::Command, "case") => ("case", Expect::CaseSubject),
            (Expect::Command, "function") => ("function", Expect::FunctionName),
            (
                Expect::Command,
                bare @ ("if" | "then" | "elif" | "else" | "fi" | "while" | "until" | "done" | "{" | "}" | "!"),
            )
            | (Expect::Command | Expect::LoopIn, bare @ "do")
            | (Expect::Command | Expect::Pattern, bare @ "esac") => (bare, Expect::Command),
            (Expect::LoopIn, "in") => ("in", Expect::Argument),
            (Expect::CaseIn, "in") => ("in", Expect::Pattern),
            _ => {
                tokens.word(word);
                return Ok(match expect {
                    Expect::FunctionName => Expect::Command,
                    Expect::LoopName => Expect::LoopIn,
                    Expect::CaseSubject => Expect::CaseIn,
                    Expect::Pattern => Expect::Pattern,
                    _ => Expect::Argument,
                });
            }
        };
        match keyword {
            "case" if open.iter().filter(|kind| **kind == "case").count() >= MOST_NESTED_CASES => {
                return self.invalid("too many `case` commands lie inside each other");
            }
            "case" => open.push("case"),
            "if" | "for" | "while" | "until" | "{" => open.push("block"),
            "fi" | "done" | "}" | "esac" if open.pop().is_none_or(|kind| (kind == "case") != (keyword == "esac")) => {
                return self.invalid("a closing word has no opening one");
            }
            _ => {}
        }
        tokens.keyword(keyword);
        Ok(next)
    }

    fn operator(&mut self) -> Option<&'static str> {
        if !self.rest.starts_with([';', '&', '|', '(', ')']) {
            return None;
        }
        let operator =
            [";;&", ";;", ";&", "&&", "||", "|&", ";", "&", "|", "(", ")"].into_iter().find(|known| self.eat(known))?;
        Some(if operator == "|&" { "|" } else { operator })
    }

    fn redirect(&mut self, item: usize, documents: &mut Vec<HereDocument>) -> Parsed<Option<Redirect>> {
        use RedirectKind::{Append, CopyInput, CopyOutput, Read, ReadWrite, Text, Write};
        const OPERATORS: [(&str, RedirectKind); 12] = [
            ("<<<", Text),
            ("<<-", Text),
            ("<<", Text),
            ("<&", CopyInput),
            ("<>", ReadWrite),
            ("<", Read),
            ("&>>", Append),
            ("&>", Write),
            (">>", Append),
            (">&", CopyOutput),
            (">|", Write),
            (">", Write),
        ];
        let digits = self.rest.bytes().take(9).take_while(u8::is_ascii_digit).count();
        let after = &self.rest[digits..];
        if !after.starts_with(['<', '>', '&'])
            || after.starts_with("<(")
            || after.starts_with(">(")
            || (digits > 0 && after.starts_with('&'))
        {
            return Ok(None);
        }
        let Some((operator, kind)) = OPERATORS.into_iter().find(|(operator, _)| after.starts_with(operator)) else {
            return Ok(None);
        };
        let descriptor = self.take(digits).parse().ok();
        self.take(operator.len());
        self.skip_blanks();
        let start = self.rest;
        let mut target = self.word(Until::Blank)?;
        if matches!(operator, "<<" | "<<-") {
            let spelling = start[..start.len() - self.rest.len()].replace("\\\n", "");
            let text = |part: &Part| if let Part::Text { text, .. } = part { Some(text.clone()) } else { None };
            let Some(tag) = target.parts.iter().map(text).collect() else {
                return self.invalid("a here-document's end mark holds an expansion");
            };
            documents.push(HereDocument {
                item,
                tag,
                expands: !spelling.contains(['\'', '"', '\\']),
                strips_tabs: operator == "<<-",
            });
            target = Word::default();
        }
        Ok(Some(Redirect { descriptor, kind, target }))
    }

    fn here_document(&mut self, document: HereDocument, tokens: &mut Tokens, in_substitution: bool) -> Parsed<()> {
        let first_line = self.line;
        let mut body = String::new();
        while !self.rest.is_empty() {
            while document.strips_tabs && self.eat("\t") {}
            if in_substitution && self.rest.strip_prefix(&document.tag).is_some_and(|rest| rest.starts_with(')')) {
                self.take(document.tag.len());
                break;
            }
            let start = body.len();
            loop {
                let line = self.take(self.rest.find('\n').unwrap_or(self.rest.len()));
                body += line;
                // A joined line can spell the end mark, or hide it.
                let is_joined = document.expands && line.bytes().rev().take_while(|b| *b == b'\\').count() % 2 == 1;
                if !self.eat("\n") || !is_joined {
                    break;
                }
                body.pop();
            }
            if body[start..] == document.tag {
                body.truncate(start);
                break;
            }
            body.push('\n');
        }
        let text = match document.expands {
            true => self.within(&body, first_line, |inner| inner.word(Until::End))?,
            false => Word::of(Part::Text { text: body, quoted: true }, first_line),
        };
        if let Some(Item::Redirect(redirect)) = tokens.item_mut(document.item) {
            redirect.target = text;
        }
        Ok(())
    }
}
