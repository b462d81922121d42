//! Walks a script. Every branch is taken, and a function is walked again for each new set of arguments.

use foldhash::HashMap;
use std::rc::Rc;

use grantwall_core::effect::PathExpr;

use super::syntax::{Expr, Function, Str, Target};
use super::value::{Arguments, Value};
use crate::Language;
use crate::analysis::values::{SEPARATOR, SPLIT};
use crate::analysis::{Analysis, with_stack};

/// After this many calls, a function's arguments are told apart only by where they came from.
const EXACT_CALLS: usize = 12;
const DEEPEST_CALL: usize = 24;

pub(super) struct Machine<'m, 'a> {
    pub analysis: &'m mut Analysis<'a>,
    pub language: Language,
    pub input: Option<&'m str>,
    pub output: String,
    /// Nothing captures what this script prints.
    pub is_outermost: bool,
    pub frames: Vec<Frame>,
    pub frame: usize,
    pub modules: HashMap<PathExpr, Option<usize>>,
    pub fields: HashMap<Str, Value>,
    pub methods: HashMap<Str, Vec<usize>>,
    closures: Vec<Closure>,
    results: HashMap<(usize, Arguments), Value>,
    calls: Vec<*const Function>,
    returned: Value,
    in_branch: bool,
}

#[derive(Default)]
pub(super) struct Frame {
    pub variables: HashMap<Str, Value>,
    pub parent: Option<usize>,
    /// For a module, the file that it came from.
    pub file: Option<PathExpr>,
}

struct Closure {
    function: Rc<Function>,
    frame: usize,
    script: Option<PathExpr>,
    calls: usize,
}

impl<'m, 'a> Machine<'m, 'a> {
    pub(super) fn new(analysis: &'m mut Analysis<'a>, language: Language, input: Option<&'m str>) -> Self {
        Self {
            is_outermost: analysis.nesting_left() == analysis.context.nesting,
            analysis,
            language,
            input,
            output: String::new(),
            frames: vec![Frame::default()],
            frame: 0,
            modules: HashMap::default(),
            fields: HashMap::default(),
            methods: HashMap::default(),
            closures: Vec::new(),
            results: HashMap::default(),
            calls: Vec::new(),
            returned: Value::default(),
            in_branch: false,
        }
    }

    pub(super) fn run(mut self, text: &str) -> String {
        self.load(text);
        // A function that nothing here calls can be called from elsewhere. Callers tend to come last.
        let script = self.analysis.place.script.clone();
        let mut walked: foldhash::HashSet<*const Function> = self
            .closures
            .iter()
            .filter(|closure| closure.calls > 0)
            .map(|closure| Rc::as_ptr(&closure.function))
            .collect();
        let mut uncalled = Vec::new();
        let mut done = 0;
        while done < self.closures.len() {
            let batch = done..self.closures.len();
            done = batch.end;
            for id in batch.rev() {
                let closure = &self.closures[id];
                if closure.calls == 0 && closure.script == script && walked.insert(Rc::as_ptr(&closure.function)) {
                    self.call_function(id, Arguments::default());
                    uncalled.push(id);
                }
            }
        }
        // Methods can be called in any order, so each is walked again once the others have set their fields.
        uncalled.retain(|id| self.methods.values().flatten().take(256).any(|method| method == id));
        self.results.clear();
        uncalled.into_iter().for_each(|id| drop(self.call_function(id, Arguments::default())));
        self.output
    }

    pub(super) fn eval(&mut self, expr: &Expr) -> Value {
        if !self.analysis.spend(6) {
            return Value::default();
        }
        with_stack(0, || match expr {
            Expr::Text(text) => Value::Text(text.clone()),
            Expr::Name(name) => self.lookup(name),
            Expr::Line(line) => {
                self.analysis.move_to(*line);
                Value::default()
            }
            Expr::Member(object, name) => {
                let object = self.eval(object);
                self.member(&object, name)
            }
            Expr::Index(object, index) => {
                let (object, index) = (self.eval(object), self.eval(index));
                self.index(&object, &index)
            }
            Expr::Call { callee, arguments, line } => self.call_expr(callee, arguments, *line),
            Expr::Chain(operator, operands) => {
                let values = self.eval_all(operands);
                self.chain(*operator, &values)
            }
            Expr::Either(options) => {
                self.eval_all(options).into_iter().fold(Value::default(), |all, next| self.either(all, next))
            }
            Expr::List(items) => {
                let values = self.eval_all(items);
                self.list(&values)
            }
            Expr::Map(entries) => {
                let mut fields = Vec::new();
                for (key, value) in entries {
                    match (key, self.eval(value)) {
                        (None, Value::Map(spread)) => fields.extend(spread.iter().cloned()),
                        (key, value) => fields.push((key.clone().unwrap_or_default(), value)),
                    }
                }
                self.map(fields)
            }
            Expr::Item(collection) => {
                let collection = self.eval(collection);
                self.any_item(&collection)
            }
            Expr::Function(function) => Value::Function(self.close(function)),
            Expr::Class(methods) => self.class(methods),
            Expr::Import(name) => self.import(name),
            Expr::Assign { target, value, declares } => {
                let value = self.eval(value);
                self.bind(target, value.clone(), *declares);
                value
            }
            Expr::Return(value) => {
                let (value, earlier) = (self.eval(value), std::mem::take(&mut self.returned));
                self.returned = self.either(earlier, value);
                Value::default()
            }
            Expr::Block(parts) => parts.iter().fold(Value::default(), |_, part| self.eval(part)),
            Expr::Branch(parts) => {
                let outer = std::mem::replace(&mut self.in_branch, true);
                parts.iter().for_each(|part| drop(self.eval(part)));
                self.in_branch = outer;
                Value::default()
            }
            Expr::Number(parts) => {
                parts.iter().for_each(|part| drop(self.eval(part)));
                Value::hole(self.analysis.holes.word_mark("a number"))
            }
        })
    }

    fn eval_all(&mut self, parts: &[Expr]) -> smallvec::SmallVec<[Value; 4]> {
        parts.iter().map(|part| self.eval(part)).collect()
    }

    fn chain(&mut self, operator: char, values: &[Value]) -> Value {
        match (operator, values) {
            ('/', _) => self.join_path(values),
            ('%', [format, rest @ ..]) => {
                let items: Vec<String> = self.joined(rest, SEPARATOR).split(SPLIT).map(str::to_owned).collect();
                Value::text(crate::shell::printf(&self.text(format), &items))
            }
            _ if !matches!(values.first(), Some(Value::Text(text)) if crate::analysis::values::is_fixed(text))
                && values.iter().any(|value| matches!(value, Value::List(_))) =>
            {
                self.list(values)
            }
            _ => {
                let text = self.joined(values, "");
                if text.contains(SPLIT) { Value::text(text.replace(SPLIT, " ")) } else { Value::Text(text) }
            }
        }
    }

    fn close(&mut self, function: &Rc<Function>) -> usize {
        self.closures.push(Closure {
            function: function.clone(),
            frame: self.frame,
            script: self.analysis.place.script.clone(),
            calls: 0,
        });
        self.closures.len() - 1
    }

    fn class(&mut self, methods: &[(Str, Rc<Function>)]) -> Value {
        let mut constructor = None;
        for (name, function) in methods {
            let id = self.close(function);
            if name == "__init__" || name == "constructor" {
                constructor = Some(id)
            } else {
                self.methods.entry(name.clone()).or_default().push(id)
            }
        }
        Value::Object(constructor)
    }

    fn owner(&self, name: &str) -> Option<usize> {
        std::iter::successors(Some(self.frame), |frame| self.frames[*frame].parent)
            .find(|frame| self.frames[*frame].variables.contains_key(name))
    }

    pub(super) fn lookup(&mut self, name: &str) -> Value {
        let mut frames =
            std::iter::successors(Some(&self.frames[self.frame]), |frame| Some(&self.frames[frame.parent?]));
        match frames.find_map(|frame| frame.variables.get(name)).cloned() {
            Some(value) => {
                if let Value::Text(text) | Value::List(text) = &value {
                    self.analysis.spend(text.len() / 16);
                }
                value
            }
            None => {
                let starred = self.owner("*").map(|frame| self.frames[frame].variables["*"].clone());
                self.global(name, starred)
            }
        }
    }

    fn bind(&mut self, target: &Target, value: Value, declares: bool) {
        match target {
            Target::Name(name) | Target::Rest(name) => {
                let frame = if declares { self.frame } else { self.owner(name).unwrap_or(self.frame) };
                let is_certain = !self.in_branch || (declares && self.language != Language::Python);
                let old = (!is_certain).then(|| self.frames[frame].variables.get_mut(name).map(std::mem::take));
                let value = match old.flatten() {
                    Some(old) => self.either(old, value),
                    None => value,
                };
                self.frames[frame].variables.insert(name.clone(), value);
            }
            Target::Field(object, field) => self.store(object, field, value),
            Target::Parts(parts) => {
                for (position, (key, part)) in parts.iter().enumerate() {
                    let item = match (key, &value) {
                        (Some(key), _) => self.member(&value, key),
                        (None, Value::List(items)) if items.split(SPLIT).count() == parts.len() => {
                            self.index(&value, &Value::text(position.to_string()))
                        }
                        (None, Value::Pairs(pair)) => pair[position.min(1)].clone(),
                        (None, _) => self.any_item(&value),
                    };
                    with_stack(0, || self.bind(part, item, declares));
                }
            }
        }
    }

    /// Adds a value to the object that an expression names.
    fn store(&mut self, object: &Expr, field: &str, value: Value) {
        let changed = match self.eval(object) {
            Value::Symbol(name) if name == "module" || name.ends_with("exports") => {
                return drop(
                    self.frames[self.frame]
                        .variables
                        .insert(if name == "module" { "default" } else { field }.into(), value),
                );
            }
            Value::Object(_) => {
                let old = self.fields.remove(field).unwrap_or_default();
                let joined = self.either(old, value);
                return drop(self.fields.insert(field.into(), joined));
            }
            Value::Map(fields) => {
                self.map(std::iter::once((field.into(), value)).chain(fields.iter().cloned()).collect())
            }
            old @ Value::List(_) => self.list(&[old, value]),
            Value::Text(old) if !self.is_whole_environment(&old) => {
                let both = old + &self.text(&value);
                self.derived("a value", &both)
            }
            _ => return,
        };
        self.replace(object, changed);
    }

    pub(super) fn replace(&mut self, place: &Expr, value: Value) {
        match place {
            Expr::Name(name) => {
                let frame = self.owner(name).unwrap_or(self.frame);
                self.frames[frame].variables.insert(name.clone(), value);
            }
            Expr::Member(object, field) if !matches!(**object, Expr::Call { .. }) => self.store(object, field, value),
            Expr::Index(object, _) if matches!(**object, Expr::Name(_)) => self.store(object, "", value),
            _ => {}
        }
    }

    fn call_expr(&mut self, callee: &Expr, listed: &[(Option<Str>, Expr)], line: u32) -> Value {
        let (receiver, method) =
            if let Expr::Member(object, name) = callee { (&**object, Some(name)) } else { (callee, None) };
        let value = self.eval(receiver);
        let mut arguments = Arguments::default();
        for (name, argument) in listed {
            let argument = self.eval(argument);
            match name {
                Some(name) => arguments.named.push((name.clone(), argument)),
                None => arguments.positional.push(argument),
            }
        }
        self.analysis.move_to(line);
        match method {
            Some(name) => self.call_method(receiver, value, name, arguments),
            None => self.call(&value, arguments),
        }
    }

    pub(super) fn call(&mut self, callee: &Value, arguments: Arguments) -> Value {
        match callee {
            Value::Function(id) => self.call_function(*id, arguments),
            Value::Symbol(name) => self.call_library(name, &arguments),
            Value::Object(constructor) => {
                match constructor {
                    Some(id) => drop(self.call_function(*id, arguments)),
                    None => self.fields.extend(arguments.named),
                }
                Value::Object(None)
            }
            Value::Module(_) => match self.member(callee, "default") {
                Value::Module(_) => Value::default(),
                exported => self.call(&exported, arguments),
            },
            Value::Handle(super::value::Handle::Client, base) => {
                self.client_request(&base.clone(), "fetch", &arguments)
            }
            _ => self.call_unknown("a function", callee, &arguments),
        }
    }

    pub(super) fn call_function(&mut self, id: usize, mut arguments: Arguments) -> Value {
        let Closure { function, frame, script, calls } = &self.closures[id];
        let (function, parent, script) = (function.clone(), *frame, script.clone());
        if *calls >= EXACT_CALLS {
            for value in arguments.positional.iter_mut().chain(arguments.named.iter_mut().map(|(_, value)| value)) {
                if matches!(value, Value::Text(_) | Value::List(_) | Value::Map(_)) {
                    let text = self.text(value);
                    *value = Value::text(self.analysis.holes.generalized(&text));
                }
            }
        }
        let key = (id, arguments);
        if let Some(result) = self.results.get(&key) {
            return result.clone();
        }
        if self.calls.len() >= DEEPEST_CALL || self.calls.contains(&Rc::as_ptr(&function)) || !self.analysis.spend(64) {
            return self.call_unknown(
                "a function",
                &Value::default(),
                &Arguments {
                    positional: key.1.all().filter(|value| !matches!(value, Value::Function(_))).cloned().collect(),
                    named: Vec::new(),
                },
            );
        }
        self.closures[id].calls += 1;
        self.calls.push(Rc::as_ptr(&function));
        let variables = HashMap::with_capacity_and_hasher(12, Default::default());
        self.frames.push(Frame { variables, parent: Some(parent), file: None });
        let kept = (self.closures.len(), self.modules.len());
        let outer = (self.frame, std::mem::take(&mut self.returned), self.in_branch, self.analysis.place.clone());
        (self.frame, self.in_branch) = (self.frames.len() - 1, false);
        self.analysis.place.script = script;
        self.bind_parameters(&function, &key.1);
        self.eval(&function.body);
        let result = std::mem::take(&mut self.returned);
        (self.frame, self.returned, self.in_branch, self.analysis.place) = outer;
        self.calls.pop();
        // Nothing can refer to the frame unless the call made a function or loaded a module.
        if kept == (self.closures.len(), self.modules.len()) {
            self.frames.pop();
        }
        self.results.insert(key, result.clone());
        result
    }

    fn bind_parameters(&mut self, function: &Function, arguments: &Arguments) {
        for (position, (target, default)) in function.parameters.iter().enumerate() {
            let name = if let Target::Name(name) | Target::Rest(name) = target { name.as_str() } else { "an argument" };
            let named = arguments.named.iter().find(|(key, _)| key == name).map(|(_, value)| value);
            let value = match (target, named.or(arguments.positional.get(position)), default) {
                (Target::Rest(_), None, _) if !arguments.named.is_empty() => self.map(arguments.named.clone()),
                (Target::Rest(_), Some(_), _) => self.list(arguments.positional.get(position..).unwrap_or_default()),
                (_, Some(value), _) => value.clone(),
                (_, None, Some(default)) => self.eval(default),
                (_, None, None) => self.derived(name, ""),
            };
            self.bind(target, value, true);
        }
    }
}
