//! Python's statements.

use std::rc::Rc;

use super::expressions::target_of;
use super::lexer::Kind;
use super::{INVALID, Parsed, Parser};
use crate::script::syntax::{Expr, Function, Str, Target, assign, nothing};

impl Parser<'_> {
    /// Reads to the end of the block.
    pub(super) fn statements(&mut self) -> Vec<Expr> {
        let mut block = Vec::new();
        while self.peek().kind != Kind::End && !self.eat_kind(Kind::Dedent) {
            let start = self.at;
            if let Err(why) = self.deeper(|this| this.statement(&mut block)) {
                self.fault.get_or_insert((self.peek().line, why));

                while self.peek().kind != Kind::End
                    && (self.at == start || !matches!(self.tokens[self.at - 1].kind, Kind::Newline | Kind::Indent))
                {
                    self.at += 1;
                }
            }
        }
        block
    }

    /// The colon, and the block after it.
    fn suite(&mut self) -> Parsed<Vec<Expr>> {
        self.need(":")?;
        if self.eat_kind(Kind::Newline) {
            return self.eat_kind(Kind::Indent).then(|| self.statements()).ok_or(INVALID);
        }
        let mut block = Vec::new();
        self.simple_statements(&mut block).map(|()| block)
    }

    /// Each clause is a statement of its own, since every branch is taken anyway.
    fn statement(&mut self, block: &mut Vec<Expr>) -> Parsed<()> {
        if self.eat_kind(Kind::Indent) {
            block.push(Expr::Branch(self.statements()));
            return Ok(());
        }
        self.eat("async");
        let (word, line) = (self.word(), self.peek().line);
        let is_compound = match word {
            "if" | "elif" | "else" | "while" | "for" | "try" | "except" | "finally" | "with" | "def" | "class"
            | "@" => true,
            "match" | "case" => self.is_soft_header(),
            _ => false,
        };
        if !is_compound {
            return self.simple_statements(block);
        }
        self.at += 1;
        block.push(Expr::Line(line));
        match word {
            "@" => return self.simple_statements(block),
            "def" => return self.function(block),
            "class" => return self.class(block),
            "for" => block.push(self.loop_head(false)?),
            "case" => self.at += self.pattern_length(),
            _ => {}
        }
        while self.word() != ":" {
            let _ = self.eat(",") || self.eat("if");
            if self.word() != ":" {
                block.push(self.item()?);
            }
        }
        let outer = std::mem::replace(&mut self.cases_at, (word == "match").then_some(self.depth + 1));
        let body = self.suite();
        self.cases_at = outer;
        let body = body?;
        block.push(if matches!(word, "try" | "with" | "finally") { Expr::Block(body) } else { Expr::Branch(body) });
        Ok(())
    }

    /// The tokens up to a colon or `if` that lies outside brackets.
    fn pattern_length(&self) -> usize {
        let mut brackets = 0;
        let ends = self.tokens[self.at..].iter().position(|token| {
            match (token.kind, token.text) {
                (Kind::Mark, "(" | "[" | "{") => brackets += 1,
                (Kind::Mark, ")" | "]" | "}") => brackets -= 1,
                (Kind::Mark, ":") | (Kind::Name, "if") => return brackets == 0,
                (kind, _) => return kind == Kind::Newline,
            }
            false
        });
        ends.unwrap_or(0)
    }

    /// `match` and `case` are also ordinary names. A pattern is skipped unread, so `case` must lie in a `match`.
    fn is_soft_header(&self) -> bool {
        let ends_in_colon = || {
            let line = self.tokens[self.at..].iter().take_while(|token| token.kind != Kind::Newline);
            line.last().is_some_and(|last| last.kind == Kind::Mark && last.text == ":")
        };
        if self.word() == "case" {
            return self.cases_at == Some(self.depth);
        }
        ends_in_colon()
    }

    fn function(&mut self, block: &mut Vec<Expr>) -> Parsed<()> {
        let name = self.name()?;
        if self.eat("[") {
            self.parameters("]")?;
        }
        self.need("(")?;
        let (parameters, annotations) = self.parameters(")")?;
        block.extend(annotations);
        if self.eat("->") {
            block.extend(self.annotation()?);
        }
        let function = Function { parameters, body: Expr::Block(self.suite()?) };
        block.push(assign(Target::Name(name.into()), Expr::Function(Rc::new(function))));
        Ok(())
    }

    fn class(&mut self, block: &mut Vec<Expr>) -> Parsed<()> {
        let name = self.name()?;
        if self.eat("[") {
            self.parameters("]")?;
        }
        if self.eat("(") {
            block.extend(self.arguments()?.into_iter().map(|(_, base)| base));
        }
        let mut methods = Vec::new();
        for member in self.suite()? {
            match member {
                Expr::Assign { target: Target::Name(name), value, .. } => match *value {
                    Expr::Function(function) => methods.push((name, function)),
                    value => block.push(assign(Target::Name(name), value)),
                },
                other => block.push(other),
            }
        }
        block.push(assign(Target::Name(name.into()), Expr::Class(methods)));
        Ok(())
    }

    fn simple_statements(&mut self, block: &mut Vec<Expr>) -> Parsed<()> {
        loop {
            block.push(Expr::Line(self.peek().line));
            self.simple_statement(block)?;
            let goes_on = self.eat(";");
            if self.eat_kind(Kind::Newline) {
                return Ok(());
            }
            goes_on.then_some(()).ok_or(INVALID)?;
        }
    }

    fn simple_statement(&mut self, block: &mut Vec<Expr>) -> Parsed<()> {
        let (word, line) = (self.word(), self.peek().line);
        let next = self.ahead(1);
        let takes_operand = matches!(next.kind, Kind::Text | Kind::RawText)
            || (next.kind == Kind::Name && !matches!(next.text, "if" | "or" | "and" | "is" | "in" | "not"));
        match word {
            "import" | "from" => return self.import(block),
            "return" | "raise" | "assert" | "del" | "global" | "nonlocal" => self.at += 1,
            "print" | "exec" | "type" if takes_operand => self.at += 1,
            _ => return self.assignment(block),
        }
        match word {
            "return" => block.push(self.returned()?),
            "type" => return self.assignment(block),
            // The statements of Python 2.
            "print" | "exec" => block.push(Expr::call(word, vec![self.expressions()?], line)),
            _ => {
                while self.starts_expression() || self.eat("from") {
                    block.push(self.expressions()?);
                }
            }
        }
        Ok(())
    }

    fn assignment(&mut self, block: &mut Vec<Expr>) -> Parsed<()> {
        let start = self.at;
        let mut value = self.expressions()?;
        if self.eat(":") {
            block.extend(self.annotation()?);
        }
        if self.word().len() > 1 && self.word().ends_with('=') {
            self.at = start;
            let target = target_of(self.expressions()?);
            self.at += 1;
            let sum = Expr::Chain('+', vec![value, self.expressions()?]);
            block.push(Expr::Assign { target, value: Box::new(sum), declares: false });
            return Ok(());
        }
        let mut places = Vec::new();
        while self.eat("=") {
            places.push(std::mem::replace(&mut value, self.expressions()?));
            self.grow()?;
        }
        let is_docstring = places.is_empty() && matches!(value, Expr::Text(_));
        let is_single = places.len() == 1;
        let store = |value, place| match (place, value) {
            (Expr::List(places), Expr::List(values)) if is_single && places.len() == values.len() => {
                pairwise(places, values)
            }
            (place, value) => assign(target_of(place), value),
        };
        block.push(if is_docstring { nothing() } else { places.into_iter().fold(value, store) });
        Ok(())
    }

    fn dotted_name(&mut self) -> Parsed<Str> {
        let mut name = Str::default();
        loop {
            let is_part = self.peek().kind == Kind::Name && self.word() != "import" && name.ends_with('.');
            if !(is_part || matches!(self.word(), "." | "...") || (name.is_empty() && self.peek().kind == Kind::Name)) {
                return (!name.is_empty()).then_some(name).ok_or(INVALID);
            }
            name += self.word();
            self.at += 1;
        }
    }

    fn import(&mut self, block: &mut Vec<Expr>) -> Parsed<()> {
        let from = self.eat("from").then(|| self.dotted_name()).transpose()?;
        self.need("import")?;
        let is_bracketed = self.eat("(");
        loop {
            let name = if self.eat("*") { "*".into() } else { self.dotted_name()? };
            let alias = self.eat("as").then(|| self.name()).transpose()?;
            let first = name.split('.').next().unwrap_or(&name);
            let value = match &from {
                Some(module) if name == "*" => Expr::Import(module.clone()),
                Some(module) => Expr::Member(Box::new(Expr::Import(module.clone())), name.clone()),
                None if alias.is_some() || first == name => Expr::Import(name.clone()),
                None => Expr::Block(vec![Expr::Import(name.clone()), Expr::Import(first.into())]),
            };
            block.push(assign(Target::Name(alias.unwrap_or(first).into()), value));
            if !self.eat(",") || self.word() == ")" {
                return if is_bracketed { self.need(")") } else { Ok(()) };
            }
        }
    }
}

/// `a, b = x, y` keeps what is known of each value, which a list would flatten to text.
fn pairwise(places: Vec<Expr>, values: Vec<Expr>) -> Expr {
    let held = |index: usize| compact_str::format_compact!("item {index}");
    let holds = values.into_iter().enumerate().map(|(index, value)| assign(Target::Name(held(index)), value));
    let stores = places.into_iter().enumerate().map(|(index, place)| assign(target_of(place), Expr::Name(held(index))));
    Expr::Block(holds.chain(stores).collect())
}
