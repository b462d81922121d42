//! Turns words into values: parameters, substitutions, braces and field splitting.

use grantwall_core::effect::Data;

use super::syntax::{Part, Word};
use crate::analysis::Analysis;
use crate::analysis::values::{SEPARATOR, SPLIT, Shape, is_fixed};

/// Marks that live only between expanding a command and splitting it into fields.
const KEEP_EMPTY: char = '\u{10FFF1}';
const OPEN: char = '\u{10FFF2}';
const COMMA: char = '\u{10FFF3}';
const CLOSE: char = '\u{10FFF4}';
const MOST_BRACE_FIELDS: usize = 4096;

impl Analysis<'_> {
    /// The argument lists that the words may give.
    pub(super) fn expand_all(&mut self, words: &[Word]) -> Vec<Vec<String>> {
        self.expand_up_to(words, usize::MAX)
    }

    /// Where there would be more than `most` lists, gives one that still holds its choices.
    pub(super) fn expand_up_to(&mut self, words: &[Word], most: usize) -> Vec<Vec<String>> {
        let mut line = String::new();
        for word in words {
            let text = self.expand(word, true);
            line += &self.expand_braces(text);
            line.push(SPLIT);
        }
        let mut variants = if self.holes.width(&line) > most { vec![line] } else { self.holes.variants(&line) };
        variants.retain(|variant| self.spend(variant.len() + 64));
        let fields = |line: &String| {
            line.split(SPLIT).filter(|field| !field.is_empty()).map(|field| field.replace(KEEP_EMPTY, "")).collect()
        };
        variants.iter().map(fields).collect()
    }

    /// One value, as an assignment or a redirection takes it.
    pub(super) fn expand_text(&mut self, word: &Word) -> String {
        self.expand(word, false)
    }

    fn expand(&mut self, word: &Word, splits: bool) -> String {
        let mut text = String::new();
        for part in &word.parts {
            let (value, quoted) = match part {
                Part::Text { text: literal, quoted } => {
                    let has_braces = splits && !quoted && literal.contains(['{', ',', '}']);
                    let mark = |c| match c {
                        '{' => OPEN,
                        ',' => COMMA,
                        '}' => CLOSE,
                        other => other,
                    };
                    if has_braces {
                        text.extend(literal.chars().map(mark))
                    } else {
                        text += literal
                    }
                    if splits && literal.is_empty() {
                        text.push(KEEP_EMPTY);
                    }
                    self.spend(literal.len());
                    continue;
                }
                Part::Home(user) => (self.home_of(user), true),
                Part::Parameter { name, operator, operand, quoted } => {
                    let value = self.nested(|this| this.operate(name, operator, operand));
                    (
                        if splits && !name.ends_with("[*]") && name != "*" { value } else { value.replace(SPLIT, " ") },
                        *quoted,
                    )
                }
                Part::Command { body, quoted } => {
                    let output = self.child(|this| this.node(body, None));
                    (self.map_options(&output, |option| option.trim_end_matches('\n').to_owned()), *quoted)
                }
                Part::Process { body, consumes } => {
                    let input = consumes.then(|| self.holes.computed("a pipe", ""));
                    let output = self.child(|this| this.node(body, input.as_deref()));
                    (self.pipe_name(output), true)
                }
                Part::Number(inner) => {
                    self.nested(|this| this.expand(inner, false));
                    (self.holes.word("a number"), true)
                }
                Part::Array(items) => {
                    let arrays = self.expand_all(items).into_iter().map(|items| items.join(SEPARATOR));
                    (self.holes.choice(arrays), true)
                }
            };
            if !self.spend(value.len()) {
                break;
            }
            if splits && !quoted {
                let separators = self.scope.get("IFS").unwrap_or_default().to_owned();
                let is_separator = |c: char| c.is_ascii_whitespace() || separators.contains(c);
                text += &self.map_options(&value, |option| option.replace(is_separator, SEPARATOR));
            } else {
                text += &value;
                if splits && value.is_empty() && !matches!(part, Part::Parameter { name, .. } if name.contains('@')) {
                    text.push(KEEP_EMPTY);
                }
            }
        }
        text
    }

    pub(crate) fn map_options(&mut self, value: &str, change: impl Fn(&str) -> String) -> String {
        let options = self.holes.variants(value);
        let changed: Vec<String> = options.iter().map(|option| change(option)).collect();
        self.spend(changed.iter().map(String::len).sum());
        if changed == options { value.to_owned() } else { self.holes.choice(changed) }
    }

    fn home_of(&mut self, user: &str) -> String {
        match user {
            "" => self.parameter("HOME"),
            "+" => self.parameter("PWD"),
            "-" => self.parameter("OLDPWD"),
            "root" => "/root".to_owned(),
            _ => format!("/home/{user}"),
        }
    }

    pub(crate) fn parameter(&mut self, name: &str) -> String {
        let (name, index) = match name.split_once('[') {
            Some((name, index)) => (name, index.trim_end_matches(']').parse::<usize>().ok()),
            None if name == "*" => ("@", None),
            None => name
                .parse::<usize>()
                .ok()
                .filter(|number| *number > 0)
                .map_or((name, None), |number| ("@", Some(number - 1))),
        };
        match (self.scope.get(name).map(str::to_owned), index) {
            (Some(all), Some(index)) => {
                // One unknown field may be any number of them.
                let last = all.rsplit(SPLIT).next().filter(|last| last.chars().count() == 1 && !is_fixed(last));
                let beyond = last.filter(|last| self.holes.variants(last).len() == 1).unwrap_or_default().to_owned();
                self.map_options(&all, |all| all.split(SPLIT).nth(index).unwrap_or(&beyond).to_owned())
            }
            (Some(value), None) => value,
            (None, Some(index)) if name == "@" => self.unset_value(&(index + 1).to_string()),
            (None, _) => match name {
                "0" | "BASH_SOURCE" => self.own_path().unwrap_or_else(|| "sh".to_owned()),
                "#" | "?" | "$" | "!" | "-" => self.holes.word(&format!("${name}")),
                "IFS" => " ".to_owned(),
                _ if name.starts_with(|c: char| c.is_ascii_uppercase()) => self.environment(name),
                _ => self.unset_value(name),
            },
        }
    }

    /// What a variable holds on a way through the script that never set it.
    pub(super) fn unset_value(&mut self, name: &str) -> String {
        match name {
            "HOME" | "TMPDIR" => self.environment(name),
            _ if name.starts_with('&') || name.contains(' ') || name == "IFS" => String::new(),
            _ if name.starts_with(|c: char| c.is_ascii_uppercase()) => {
                self.holes.unknown(&format!("${name}"), vec![Data::Variable(name.to_owned())])
            }
            _ => self.holes.unknown(&format!("${name}"), vec![Data::Computed(format!("${name}"))]),
        }
    }

    fn operate(&mut self, name: &str, operator: &str, operand: &Word) -> String {
        let value = self.parameter(name);
        let argument = self.expand(operand, false);
        match operator {
            "" if operand.parts.is_empty() => value,
            "" if argument.starts_with('[') => {
                let items = self.holes.variants(&value).join(SEPARATOR);
                self.holes.choice(items.split(SPLIT).map(str::to_owned))
            }
            ":?" | "?" => value,
            ":-" | "-" | ":=" | "=" => {
                let mut options = self.holes.variants(&value);
                let may_be_empty = options
                    .iter()
                    .any(|option| option.is_empty() || (option.chars().count() == 1 && self.holes.is_open(option)));
                // `${1:-}` only spares an error under `set -u`, and is as unknown as `$1`.
                let adds = may_be_empty && !argument.is_empty();
                options.retain(|option| !option.is_empty() || argument.is_empty());
                let result = self.holes.choice(options.into_iter().chain(adds.then_some(argument)));
                if operator.ends_with('=') {
                    self.scope.set(name, &result);
                }
                result
            }
            ":+" | "+" => self.holes.choice([argument, String::new()]),
            "!" if is_fixed(&value) && operand.parts.is_empty() && !name.contains('[') => self.parameter(&value),
            "@P" => self.evaluate(crate::Language::Shell, &format!(": \"{value}\""), None),
            "#" | "##" | "%" | "%%" | "/" | "//"
                if is_fixed(&argument) && value.len() <= 512 && argument.len() <= 64 =>
            {
                let options: Vec<String> =
                    self.holes.variants(&value).iter().map(|option| self.holes.as_glob(option)).collect();
                self.spend(options.len() * 256);
                self.holes.choice(options.iter().map(|option| edit(option, operator, &argument)))
            }
            _ => self.holes.add(&format!("${{{name}…}}"), Shape::Unknown, self.holes.data(&(value + &argument))),
        }
    }

    fn expand_braces(&mut self, text: String) -> String {
        if text.is_ascii() {
            return text;
        }
        let mut fields = Vec::new();
        let mut pending = vec![text];
        while let Some(text) = pending.pop() {
            if fields.len() + pending.len() > MOST_BRACE_FIELDS || !self.spend(text.len()) {
                self.opaque("its braces expand to more words than the limit allows");
                break;
            }
            let Some(close) = text.find(CLOSE) else {
                fields.push(text.replace(OPEN, "{").replace(COMMA, ","));
                continue;
            };
            let after = &text[close + CLOSE.len_utf8()..];
            let Some((before, inner)) = text[..close].rsplit_once(OPEN) else {
                pending.push(format!("{}}}{after}", &text[..close]));
                continue;
            };
            let options = match inner.contains(COMMA) {
                true => inner.split(COMMA).map(str::to_owned).collect(),
                false => self.range(inner).unwrap_or_else(|| vec![format!("{{{inner}}}")]),
            };
            if self.spend(options.len().saturating_mul(text.len())) {
                pending.extend(options.iter().rev().map(|option| format!("{before}{option}{after}")));
            }
        }
        fields.join(SEPARATOR)
    }

    fn range(&mut self, inner: &str) -> Option<Vec<String>> {
        let mut ends = inner.split("..");
        match (ends.next()?.as_bytes(), ends.next()?.as_bytes()) {
            (&[from], &[to]) if from.is_ascii_alphanumeric() && to.is_ascii_alphanumeric() => {
                Some((from.min(to)..=from.max(to)).map(|letter| char::from(letter).to_string()).collect())
            }
            _ => inner
                .bytes()
                .all(|b| b.is_ascii_digit() || b".-".contains(&b))
                .then(|| vec![self.holes.word(&format!("{{{inner}}}"))]),
        }
    }
}

/// `${name%pattern}` and its relatives.
fn edit(value: &str, operator: &str, argument: &str) -> String {
    if operator.starts_with('/') {
        let (from, to) = argument.split_once('/').unwrap_or((argument, ""));
        return value.replacen(
            from,
            to,
            if from.is_empty() {
                0
            } else if operator == "/" {
                1
            } else {
                usize::MAX
            },
        );
    }
    let Some(pattern) = glob::Pattern::new(argument).ok().filter(|_| argument.matches('*').count() <= 2) else {
        return value.to_owned();
    };
    let mut cuts: Vec<usize> = (0..=value.len()).filter(|at| value.is_char_boundary(*at)).collect();
    if matches!(operator, "##" | "%") {
        cuts.reverse();
    }
    // A cut is worth trying only beside the letter that the pattern has on that side.
    let is_front = operator.starts_with('#');
    let edge = if is_front { argument.chars().next_back() } else { argument.chars().next() };
    if let Some(edge) = edge.filter(|edge| !"*?[]".contains(*edge)) {
        cuts.retain(|at| if is_front { value[..*at].ends_with(edge) } else { value[*at..].starts_with(edge) });
    }
    let kept = cuts.into_iter().map(|at| value.split_at(at)).find_map(|(head, tail)| match operator {
        "#" | "##" => pattern.matches(head).then_some(tail),
        _ => pattern.matches(tail).then_some(head),
    });
    kept.unwrap_or(value).to_owned()
}
