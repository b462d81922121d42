//! The values of a script.

use std::rc::Rc;

use super::eval::Machine;
use super::syntax::Str;
use crate::analysis::values::{SEPARATOR, SPLIT};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Value {
    Text(Str),
    /// Its items as text, with `SPLIT` between them.
    List(Str),
    Map(Rc<Vec<(Str, Value)>>),
    /// The entries of a map: any of its keys, and any of its values.
    Pairs(Rc<[Value; 2]>),
    /// Something from outside the script, by its dotted name, such as `os.path.join`.
    Symbol(Str),
    Function(usize),
    /// A class of the script, or an instance of one. All of them share their fields and methods by name.
    Object(Option<usize>),
    /// One of the package's own modules, by its frame.
    Module(usize),
    /// Something that is open, and its path or address.
    Handle(Handle, Str),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Handle {
    Reader,
    Writer,
    Archive,
    Socket,
    Client,
    Request,
}

impl Value {
    pub(super) fn text(text: impl Into<Str>) -> Self {
        Self::Text(text.into())
    }

    pub(super) fn hole(mark: char) -> Self {
        Self::text(&*mark.encode_utf8(&mut [0; 4]))
    }
}

impl Default for Value {
    fn default() -> Self {
        Self::Text(Str::default())
    }
}

#[derive(Default, Clone, PartialEq, Eq, Hash)]
pub(super) struct Arguments {
    pub positional: Vec<Value>,
    pub named: Vec<(Str, Value)>,
}

impl Arguments {
    /// A keyword argument, or a field of an options object.
    pub(super) fn option(&self, names: &str) -> Option<&Value> {
        let fields = self
            .positional
            .iter()
            .filter_map(|value| if let Value::Map(fields) = value { Some(fields.iter()) } else { None });
        self.named
            .iter()
            .chain(fields.flatten())
            .find(|(name, _)| names.split('|').any(|wanted| wanted == name))
            .map(|(_, value)| value)
    }

    pub(super) fn get(&self, index: usize, names: &str) -> Option<&Value> {
        self.positional
            .get(index)
            .filter(|value| !matches!(value, Value::Map(_) | Value::Function(_)))
            .or_else(|| self.option(names))
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Value> {
        self.positional.iter().chain(self.named.iter().map(|(_, value)| value))
    }
}

impl Machine<'_, '_> {
    pub(super) fn text(&mut self, value: &Value) -> Str {
        let text = match value {
            Value::Text(text)
            | Value::List(text)
            | Value::Handle(Handle::Reader | Handle::Socket | Handle::Request, text) => text.clone(),
            Value::Map(fields) => fields.iter().take(256).fold(Str::default(), |all, (key, value)| {
                all + key + ": " + &crate::analysis::with_stack(0, || self.text(value)) + "\n"
            }),
            Value::Pairs(pair) => self.joined(pair.iter(), SEPARATOR),
            Value::Symbol(name) if is_environment(name) => self.analysis.whole_environment().into(),
            Value::Symbol(name) => Str::from_iter([self.analysis.holes.computed_mark(name, "")]),
            _ => Str::from_iter([self.analysis.holes.computed_mark("a value", "")]),
        };
        if self.analysis.spend(text.len() / 4) { text } else { Str::default() }
    }

    pub(super) fn argument(&mut self, arguments: &Arguments, index: usize, names: &str) -> Str {
        arguments.get(index, names).map(|value| self.text(value)).unwrap_or_default()
    }

    pub(super) fn joined<'v>(&mut self, values: impl IntoIterator<Item = &'v Value>, separator: &str) -> Str {
        let values = values.into_iter().filter(|value| !matches!(value, Value::Function(_)));
        let mut texts = values.map(|value| self.text(value));
        let first = texts.next().unwrap_or_default();
        texts.fold(first, |all, text| all + separator + &text)
    }

    /// An unknown value that is made from these.
    pub(super) fn derived(&mut self, by: &str, inputs: &str) -> Value {
        Value::hole(self.analysis.holes.computed_mark(by, inputs))
    }

    pub(super) fn either(&mut self, first: Value, second: Value) -> Value {
        match (first, second) {
            (first, second) if first == second => first,
            (Value::Text(empty), other) | (other, Value::Text(empty)) if empty.is_empty() => other,
            (Value::Text(a), Value::Text(b)) => Value::Text(self.choice(a, b)),
            (Value::List(a) | Value::Text(a), Value::List(b) | Value::Text(b)) => Value::List(self.choice(a, b)),
            (Value::Map(a), Value::Map(b)) => self.map(b.iter().chain(a.iter()).cloned().collect()),
            (Value::Map(map), other @ (Value::Text(_) | Value::List(_)))
            | (other @ (Value::Text(_) | Value::List(_)), Value::Map(map)) => {
                self.map(map.iter().cloned().chain([(Str::default(), other)]).collect())
            }
            (Value::Text(_), other) | (_, other) => other,
        }
    }

    /// Long texts are seldom paths or commands, and choices among them are costly.
    fn choice(&mut self, a: Str, b: Str) -> Str {
        let is_wide = |this: &Self, text: &str| text.len() > 512 || this.analysis.holes.width(text) > 8;
        if is_wide(self, &a) || is_wide(self, &b) {
            self.analysis.holes.computed("a value", &(a + &b)).into()
        } else {
            self.analysis.holes.choice([a.into(), b.into()]).into()
        }
    }

    /// Keeps maps shallow and small, so that copying and flattening them stays cheap.
    pub(super) fn map(&mut self, mut fields: Vec<(Str, Value)>) -> Value {
        for (_, value) in &mut fields {
            if matches!(value, Value::Map(inner) if inner.iter().any(|(_, value)| matches!(value, Value::Map(_)))) {
                let text = self.text(value);
                *value = if text.len() > 2048 { self.derived("a value", &text) } else { Value::Text(text) };
            }
        }
        if fields.len() > 64 {
            let rest = self.joined(fields.split_off(48).iter().map(|(_, value)| value), "");
            fields.push((Str::default(), self.derived("a value", &rest)));
        }
        Value::Map(Rc::new(fields))
    }

    pub(super) fn list(&mut self, items: &[Value]) -> Value {
        let items = items.iter().filter(|item| **item != Value::List(Str::default()));
        Value::List(self.joined(items, SEPARATOR))
    }

    pub(super) fn any_item(&mut self, collection: &Value) -> Value {
        let text = self.text(collection);
        match collection {
            Value::List(_) if text.len() < 8192 => {
                let all = self.analysis.holes.variants(&text).join(SEPARATOR);
                Value::text(self.analysis.holes.choice(all.split(SPLIT).map(str::to_owned)))
            }
            Value::Pairs(_) => collection.clone(),
            Value::Text(_) if text.chars().count() == 1 => collection.clone(),
            _ => self.derived("a value", &text),
        }
    }
}

pub(super) fn is_environment(name: &str) -> bool {
    matches!(name, "os.environ" | "os.environb" | "process.env" | "Deno.env" | "Bun.env")
}
