//! What Python and JavaScript have in common, as far as it decides effects.

use std::rc::Rc;

use crate::analysis::values::{is_hole, plain};
use crate::escapes::unescape;

/// Most names and values are short enough to need no memory of their own.
pub(super) type Str = compact_str::CompactString;

/// Stands for the operator `^`, with which text is unscrambled.
pub(super) const XOR: &str = "an exclusive or";

pub(super) struct Lowered {
    pub program: Expr,
    /// The line of the first part that could not be read, and why.
    pub fault: Option<(u32, &'static str)>,
}

pub(super) enum Expr {
    Text(Str),
    Name(Str),
    Member(Box<Expr>, Str),
    Index(Box<Expr>, Box<Expr>),
    Call {
        callee: Box<Expr>,
        arguments: Vec<(Option<Str>, Expr)>,
        line: u32,
    },
    /// Operands with `+`, `/` or `%` between them.
    Chain(char, Vec<Expr>),
    Either(Vec<Expr>),
    List(Vec<Expr>),
    /// An entry with no key is spread.
    Map(Vec<(Option<Str>, Expr)>),
    /// Any one item of a collection.
    Item(Box<Expr>),
    Function(Rc<Function>),
    Class(Vec<(Str, Rc<Function>)>),
    Import(Str),
    Assign {
        target: Target,
        value: Box<Expr>,
        declares: bool,
    },
    Return(Box<Expr>),
    /// Has the value of its last part.
    Block(Vec<Expr>),
    /// A block that may not run.
    Branch(Vec<Expr>),
    /// A number or a truth value, which keeps nothing of its parts.
    Number(Vec<Expr>),
    Line(u32),
}

pub(super) enum Target {
    Name(Str),
    /// `object.field`, or `object[…]` if the field is empty.
    Field(Box<Expr>, Str),
    /// Unpacks by key, or else by position.
    Parts(Vec<(Option<Str>, Target)>),
    /// `*rest` and `...rest`.
    Rest(Str),
}

/// With its default value.
pub(super) type Parameter = (Target, Option<Expr>);

pub(super) struct Function {
    pub parameters: Vec<Parameter>,
    pub body: Expr,
}

impl Expr {
    pub(super) fn call(function: &str, arguments: Vec<Self>, line: u32) -> Self {
        let arguments = arguments.into_iter().map(|value| (None, value)).collect();
        Self::Call { callee: Box::new(Self::Name(function.into())), arguments, line }
    }
}

pub(super) fn nothing() -> Expr {
    Expr::Block(Vec::new())
}

pub(super) fn assign(target: Target, value: Expr) -> Expr {
    Expr::Assign { target, value: Box::new(value), declares: true }
}

/// The text of a string literal. No escape can spell a hole.
pub(super) fn unescaped(literal: &str) -> Str {
    if !literal.contains('\\') {
        return literal.into();
    }
    let piece = |piece: &str| {
        let fixed = piece.trim_end_matches(is_hole);
        plain(&unescape(&fixed.replace("\\\n", ""))).into_owned() + &piece[fixed.len()..]
    };
    literal.split_inclusive(is_hole).map(piece).collect()
}
