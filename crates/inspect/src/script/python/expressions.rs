//! Python's expressions.

use std::rc::Rc;

use super::lexer::Kind;
use super::{INVALID, Parsed, Parser};
use crate::script::syntax::{Expr, Function, Parameter, Str, Target, XOR, assign, nothing, unescaped};

type Entries = Vec<(Option<Str>, Expr)>;

/// How tightly the operators bind. An expression of one level holds none of a lower one.
const ANY: u8 = 0;
const OR: u8 = 1;
const COMPARISON: u8 = 3;
const BITWISE: u8 = 4;
const UNARY: u8 = 8;

fn level_of(operator: &str) -> Option<u8> {
    Some(match operator {
        "or" => OR,
        "and" => 2,
        "<" | ">" | "==" | "!=" | "<=" | ">=" | "in" | "not" | "is" => COMPARISON,
        "|" | "^" | "&" | "<<" | ">>" => BITWISE,
        "+" | "-" => 5,
        "*" | "/" | "//" | "%" | "@" => 6,
        "**" => 7,
        _ => return None,
    })
}

pub(super) fn target_of(place: Expr) -> Target {
    match place {
        Expr::Name(name) => Target::Name(name),
        Expr::Member(object, field) => Target::Field(object, field),
        Expr::Index(object, index) if matches!(*index, Expr::Name(_) | Expr::Text(_)) => {
            Target::Field(object, Str::default())
        }
        Expr::Index(object, index) => Target::Field(
            if matches!(*object, Expr::Name(_)) && !has_call(&index) {
                object
            } else {
                Box::new(Expr::Block(vec![*index, *object]))
            },
            Str::default(),
        ),
        Expr::List(parts) => Target::Parts(parts.into_iter().map(|part| (None, target_of(part))).collect()),
        _ => Target::Parts(Vec::new()),
    }
}

fn has_call(index: &Expr) -> bool {
    match index {
        Expr::Name(_) | Expr::Text(_) => false,
        Expr::Member(object, _) => has_call(object),
        Expr::Index(object, index) => has_call(object) || has_call(index),
        Expr::Chain(_, parts) | Expr::Number(parts) | Expr::List(parts) => parts.iter().any(has_call),
        _ => true,
    }
}

impl Parser<'_> {
    pub(super) fn starts_expression(&self) -> bool {
        match self.peek().kind {
            Kind::Mark => matches!(self.word(), "(" | "[" | "{" | "-" | "+" | "~" | "*" | "**" | "..."),
            Kind::Name => !matches!(self.word(), "in" | "for" | "if" | "else" | "as" | "from" | "and" | "or" | "is"),
            kind => matches!(kind, Kind::Number | Kind::Text | Kind::RawText),
        }
    }

    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        self.binary(ANY)
    }

    /// One expression, or a tuple with no brackets.
    pub(super) fn expressions(&mut self) -> Parsed<Expr> {
        let first = self.expression()?;
        self.tuple_after(first, ANY)
    }

    fn tuple_after(&mut self, first: Expr, level: u8) -> Parsed<Expr> {
        if self.word() != "," {
            return Ok(first);
        }
        let mut items = vec![first];
        while self.eat(",") && self.starts_expression() {
            items.push(self.binary(level)?);
        }
        Ok(Expr::List(items))
    }

    /// What follows `for`, up to the end of the collection.
    pub(super) fn loop_head(&mut self, is_clause: bool) -> Parsed<Expr> {
        let first = self.binary(BITWISE)?;
        let target = target_of(self.tuple_after(first, BITWISE)?);
        self.need("in")?;
        let collection = if is_clause { self.binary(OR)? } else { self.expressions()? };
        Ok(assign(target, Expr::Item(Box::new(collection))))
    }

    fn binary(&mut self, least: u8) -> Parsed<Expr> {
        self.deeper(|this| {
            let mut left = this.unary(least)?;
            while let Some(level) = level_of(this.word()).filter(|level| *level >= least) {
                left = this.chain(left, level)?;
            }
            if least == ANY && this.eat(":=") {
                return Ok(assign(target_of(left), this.expression()?));
            }
            if least == ANY && this.eat("if") {
                let test = this.binary(OR)?;
                this.need("else")?;
                return Ok(Expr::Block(vec![test, Expr::Either(vec![left, this.expression()?])]));
            }
            Ok(left)
        })
    }

    /// A long chain of one operator is read in a loop, so that it does not count as nesting.
    fn chain(&mut self, first: Expr, level: u8) -> Parsed<Expr> {
        let (operator, line) = (self.word(), self.peek().line);
        let mut operands = Vec::with_capacity(2);
        operands.push(first);
        while self.eat(operator) {
            match operator {
                "not" => self.need("in")?,
                "is" => drop(self.eat("not")),
                _ => {}
            }
            operands.push(self.binary(level + 1)?);
        }
        self.grow()?;
        Ok(match operator {
            "+" => Expr::Chain('+', operands),
            "/" => Expr::Chain('/', operands),
            "%" => Expr::Chain('%', operands),
            "or" | "|" => Expr::Either(operands),
            "^" => Expr::call(XOR, operands, line),
            "and" => Expr::Block(operands),
            _ => Expr::Number(operands),
        })
    }

    fn unary(&mut self, least: u8) -> Parsed<Expr> {
        let word = self.word();
        if !matches!(word, "not" | "-" | "+" | "~" | "*" | "**" | "await" | "yield" | "lambda") {
            return self.postfix();
        }
        self.at += 1;
        Ok(match word {
            "not" => Expr::Number(vec![self.binary(COMPARISON)?]),
            "-" | "+" | "~" => Expr::Number(vec![self.binary(UNARY)?]),
            "*" | "**" => self.binary(least.max(OR))?,
            "await" => self.binary(UNARY)?,
            "yield" => {
                self.eat("from");
                self.returned()?
            }
            _ => {
                let (parameters, _) = self.parameters(":")?;
                Expr::Function(Rc::new(Function { parameters, body: Expr::Return(Box::new(self.expression()?)) }))
            }
        })
    }

    pub(super) fn returned(&mut self) -> Parsed<Expr> {
        Ok(Expr::Return(Box::new(if self.starts_expression() { self.expressions()? } else { nothing() })))
    }

    /// Python evaluates an annotation, so one that calls something is kept.
    pub(super) fn annotation(&mut self) -> Parsed<Option<Expr>> {
        let calls = self.calls;
        let annotation = self.expression()?;
        Ok((self.calls > calls).then_some(annotation))
    }

    /// The parameters up to `closer`, and the annotations that are kept.
    pub(super) fn parameters(&mut self, closer: &str) -> Parsed<(Vec<Parameter>, Vec<Expr>)> {
        let (mut parameters, mut annotations) = (Vec::new(), Vec::new());
        while !self.eat(closer) {
            if self.eat(",") || self.eat("/") {
                continue;
            }
            let is_rest = self.eat("*") || self.eat("**");
            if is_rest && self.word() == "," {
                continue;
            }
            let name = self.name()?;
            if closer != ":" && self.eat(":") {
                annotations.extend(self.annotation()?);
            }
            let default = self.eat("=").then(|| self.expression()).transpose()?;
            if !matches!(name, "self" | "cls") || default.is_some() {
                parameters.push((if is_rest { Target::Rest } else { Target::Name }(name.into()), default));
            }
        }
        Ok((parameters, annotations))
    }

    fn postfix(&mut self) -> Parsed<Expr> {
        let line = self.peek().line;
        let mut value = self.atom()?;
        loop {
            value = if self.eat(".") {
                Expr::Member(Box::new(value), self.name()?.into())
            } else if self.eat("(") {
                self.calls += 1;
                Expr::Call { callee: Box::new(value), arguments: self.arguments()?, line }
            } else if self.eat("[") {
                Expr::Index(Box::new(value), Box::new(self.subscript()?))
            } else {
                return Ok(value);
            };
            self.grow()?;
        }
    }

    pub(super) fn arguments(&mut self) -> Parsed<Entries> {
        // Most calls have one argument, and a smaller tree stays in the processor's cache.
        let mut arguments = Vec::with_capacity(usize::from(self.word() != ")"));
        while !self.eat(")") {
            let next = self.ahead(1);
            let name = (next.kind == Kind::Mark && next.text == "=").then(|| self.name()).transpose()?;
            self.eat("=");
            let value = self.expression()?;
            arguments.push((name.map(Str::from), self.comprehension(value)?.unwrap_or_else(|plain| plain)));
            if self.word() != ")" {
                self.need(",")?;
            }
        }
        Ok(arguments)
    }

    fn subscript(&mut self) -> Parsed<Expr> {
        let (mut parts, mut is_slice) = (Vec::new(), false);
        while !self.eat("]") {
            if self.eat(":") || self.eat(",") {
                is_slice = true;
            } else {
                parts.push(self.expression()?);
            }
        }
        Ok(if is_slice || parts.len() != 1 { Expr::Number(parts) } else { parts.remove(0) })
    }

    /// The comprehension that makes `item`, or else `item` itself.
    fn comprehension(&mut self, item: Expr) -> Parsed<Result<Expr, Expr>> {
        if !matches!(self.word(), "for" | "async") {
            return Ok(Err(item));
        }
        let mut parts = Vec::new();
        loop {
            self.eat("async");
            if self.eat("for") {
                parts.push(self.loop_head(true)?);
            } else if self.eat("if") {
                parts.push(self.binary(OR)?);
            } else {
                parts.push(Expr::List(vec![item]));
                return Ok(Ok(Expr::Block(parts)));
            }
        }
    }

    fn atom(&mut self) -> Parsed<Expr> {
        let token = self.peek();
        if matches!(token.kind, Kind::Text | Kind::RawText) {
            return self.string();
        }
        if !self.starts_expression() {
            return Err(INVALID);
        }
        self.at += 1;
        Ok(match (token.kind, token.text) {
            (Kind::Number, number) if number.contains('.') => Expr::Number(Vec::new()),
            (Kind::Number, _) | (_, "True" | "False") => Expr::Text(Str::from_str_to_lowercase(token.text)),
            (_, "None") => Expr::Text(Str::default()),
            (Kind::Name, name) => Expr::Name(name.into()),
            (_, "(") => self.sequence(")")?,
            (_, "[") => self.sequence("]")?,
            (_, "{") => self.braces()?,
            _ => nothing(),
        })
    }

    fn sequence(&mut self, closer: &str) -> Parsed<Expr> {
        if self.eat(closer) {
            return Ok(Expr::List(Vec::new()));
        }
        let first = self.item()?;
        self.sequence_after(first, closer)
    }

    fn sequence_after(&mut self, first: Expr, closer: &str) -> Parsed<Expr> {
        let whole = match self.comprehension(first)? {
            Ok(made) => made,
            Err(only) if closer == ")" && self.word() == ")" => only,
            Err(first) => {
                let mut items = vec![first];
                while self.eat(",") && self.word() != closer {
                    items.push(self.item()?);
                }
                Expr::List(items)
            }
        };
        self.need(closer).map(|()| whole)
    }

    /// An expression that may be given a name, as in `with` and `except`.
    pub(super) fn item(&mut self) -> Parsed<Expr> {
        let value = self.expression()?;
        Ok(if self.eat("as") { assign(target_of(self.binary(BITWISE)?), value) } else { value })
    }

    fn braces(&mut self) -> Parsed<Expr> {
        let mut entries = Vec::new();
        while !self.eat("}") {
            let is_spread = self.word() == "**";
            let key = self.expression()?;
            if is_spread {
                entries.push((None, key));
            } else if !self.eat(":") {
                return if entries.is_empty() { self.sequence_after(key, "}") } else { Err(INVALID) };
            } else {
                let value = self.expression()?;
                if entries.is_empty() && matches!(self.word(), "for" | "async") {
                    return self.sequence_after(Expr::List(vec![key, value]), "}");
                }
                entries.push(match key {
                    Expr::Text(name) | Expr::Name(name) => (Some(name), value),
                    computed => (Some("[computed]".into()), Expr::Block(vec![computed, value])),
                });
            }
            if self.word() != "}" {
                self.need(",")?;
            }
        }
        Ok(Expr::Map(entries))
    }

    fn string(&mut self) -> Parsed<Expr> {
        let (token, next) = (self.peek(), self.ahead(1));
        if token.kind == Kind::Text && !matches!(next.kind, Kind::Text | Kind::RawText | Kind::FieldStart) {
            self.at += 1;
            return Ok(Expr::Text(unescaped(token.text)));
        }
        let mut parts = Vec::new();
        loop {
            let text = self.peek().text;
            if self.eat_kind(Kind::Text) {
                parts.push(Expr::Text(unescaped(text)));
            } else if self.eat_kind(Kind::RawText) {
                parts.push(Expr::Text(text.into()));
            } else if self.eat_kind(Kind::FieldStart) {
                parts.push(self.expressions()?);
                self.eat("=");
                self.eat_kind(Kind::FieldEnd).then_some(()).ok_or(INVALID)?;
            } else if parts.len() == 1 {
                return Ok(parts.remove(0));
            } else {
                parts.insert(0, Expr::Text(Str::default()));
                return Ok(Expr::Chain('+', parts));
            }
        }
    }
}
