//! Turns JavaScript and TypeScript into the common syntax. A node of no known kind becomes a block of its children.

use std::ops::ControlFlow;
use std::rc::Rc;

use tree_sitter::{Node, ParseOptions, ParseState, Parser};

use super::syntax::{Expr, Function, Lowered, Str, Target, XOR, assign, nothing, unescaped};
use crate::Language;
use crate::analysis::values::{is_fixed, is_hole};
use crate::analysis::with_stack;

pub(super) fn parse(language: Language, text: &str, nesting: usize) -> Lowered {
    let grammar = match language {
        Language::JavaScript => tree_sitter_javascript::LANGUAGE,
        _ if text.contains("</") || text.contains("/>") => tree_sitter_typescript::LANGUAGE_TSX,
        _ => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
    };
    // The grammars take a hole for part of a name if letters of the same length stand in for it.
    let masked = if is_fixed(text) { text.into() } else { std::borrow::Cow::Owned(text.replace(is_hole, "hole")) };
    let mut parser = Parser::new();
    // Recovery from errors can take quadratic time. The parser reports every hundred steps.
    let mut reports_left = 200 + text.len() / 12;
    let mut on_progress = |_: &ParseState| {
        reports_left = reports_left.saturating_sub(1);
        if reports_left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let mut read = |at: usize, _| masked.as_bytes().get(at..).unwrap_or_default();
    let options = ParseOptions::new().progress_callback(&mut on_progress);
    let Some(tree) = parser
        .set_language(&grammar.into())
        .ok()
        .and_then(|()| parser.parse_with_options(&mut read, None, Some(options)))
    else {
        return Lowered { program: nothing(), fault: Some((1, "it takes more work to parse than the limit allows")) };
    };
    let mut lowering = Lowering { text, depth_left: 4 * nesting, fault: None };
    let program = lowering.expr(tree.root_node());
    let fault = lowering.fault.or(tree.root_node().has_error().then_some((1, "it has a syntax error")));
    Lowered { program, fault }
}

struct Lowering<'t> {
    text: &'t str,

    depth_left: usize,
    fault: Option<(u32, &'static str)>,
}

fn children(node: Node) -> Vec<Node> {
    match node.named_child_count() {
        // A cursor allocates, and most nodes are small.
        count @ 0..=3 => (0..count).filter_map(|index| node.named_child(index as _)).filter(is_code).collect(),
        _ => node.named_children(&mut node.walk()).filter(is_code).collect(),
    }
}

fn is_code(node: &Node) -> bool {
    !node.is_extra() || node.kind() != "comment"
}

fn line(node: Node) -> u32 {
    node.start_position().row as u32 + 1
}

impl<'t> Lowering<'t> {
    fn source(&self, node: Node) -> &'t str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    fn field_text(&self, node: Node, field: &str) -> &'t str {
        node.child_by_field_name(field).map_or("", |child| self.source(child))
    }

    fn field(&mut self, node: Node, field: &str) -> Expr {
        node.child_by_field_name(field).map_or(nothing(), |child| self.expr(child))
    }

    fn all(&mut self, node: Node) -> Vec<Expr> {
        children(node).into_iter().map(|child| self.expr(child)).collect()
    }

    fn deeper<T>(&mut self, node: Node, otherwise: T, work: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth_left == 0 {
            self.fault.get_or_insert((line(node), "it nests deeper than the limit"));
            return otherwise;
        }
        self.depth_left -= 1;
        let result = with_stack(0, || work(self));
        self.depth_left += 1;
        result
    }

    fn expr(&mut self, node: Node) -> Expr {
        self.deeper(node, nothing(), |this| this.convert(node))
    }

    fn convert(&mut self, node: Node) -> Expr {
        match node.kind() {
            "identifier" | "this" | "shorthand_property_identifier" | "import" => Expr::Name(self.source(node).into()),
            "number" | "true" | "false" | "meta_property" => Expr::Text(self.source(node).to_ascii_lowercase().into()),
            "null" | "undefined" => Expr::Text(Str::default()),
            "string" | "template_string" => self.string(node),
            "member_expression" => {
                Expr::Member(Box::new(self.field(node, "object")), self.field_text(node, "property").into())
            }
            "subscript_expression" => {
                Expr::Index(Box::new(self.field(node, "object")), Box::new(self.field(node, "index")))
            }
            "call_expression" | "new_expression" => self.call(node),
            "binary_expression" => self.binary(node),
            "unary_expression" | "update_expression" | "regex" => Expr::Number(self.all(node)),
            "ternary_expression" => {
                let mut parts = self.all(node);
                let test = (parts.len() > 1).then(|| parts.remove(0));
                Expr::Block(test.into_iter().chain([Expr::Either(parts)]).collect())
            }
            "array" => Expr::List(self.all(node)),
            "object" => Expr::Map(children(node).into_iter().map(|entry| self.entry(entry)).collect()),
            "assignment_expression" | "variable_declarator" | "public_field_definition" | "field_definition" => {
                let left = ["left", "name", "property"].iter().find_map(|field| node.child_by_field_name(field));
                let value =
                    self.field(node, if node.child_by_field_name("right").is_some() { "right" } else { "value" });
                Expr::Assign {
                    target: self.target(left),
                    value: Box::new(value),
                    declares: node.kind() != "assignment_expression",
                }
            }
            "augmented_assignment_expression" => {
                let left = node.child_by_field_name("left");
                let is_plain = left.is_some_and(|left| left.kind() == "identifier" || left.descendant_count() <= 8);
                let old = if is_plain { self.field(node, "left") } else { nothing() };
                let value = Expr::Chain('+', vec![old, self.field(node, "right")]);
                Expr::Assign { target: self.target(left), value: Box::new(value), declares: false }
            }
            "for_in_statement" => {
                let item = assign(
                    self.target(node.child_by_field_name("left")),
                    Expr::Item(Box::new(self.field(node, "right"))),
                );
                Expr::Block(vec![item, Expr::Branch(vec![self.field(node, "body")])])
            }
            "if_statement" | "while_statement" | "for_statement" | "switch_statement" | "catch_clause" => {
                Expr::Branch(self.all(node))
            }
            "return_statement" | "yield_expression" => Expr::Return(Box::new(Expr::Block(self.all(node)))),
            "function_declaration" | "generator_function_declaration" => {
                assign(Target::Name(self.field_text(node, "name").into()), Expr::Function(self.function(node)))
            }
            "arrow_function" | "function_expression" | "generator_function" | "method_definition" => {
                Expr::Function(self.function(node))
            }
            "class_declaration" | "abstract_class_declaration" => self.class(node),
            "import_statement" => self.import(node),
            "as_expression" | "satisfies_expression" => node.named_child(0).map_or(nothing(), |value| self.expr(value)),
            "type_annotation" | "interface_declaration" | "type_alias_declaration" | "type_arguments" => nothing(),
            "program" | "statement_block" => {
                let mut statements = children(node);
                // JavaScript's functions can be called before the line that declares them.
                statements.sort_by_key(|statement| {
                    let declared = statement.child_by_field_name("declaration").unwrap_or(*statement);
                    declared.kind() != "function_declaration"
                });
                Expr::Block(
                    statements
                        .into_iter()
                        .flat_map(|statement| [Expr::Line(line(statement)), self.expr(statement)])
                        .collect(),
                )
            }
            "export_statement" if node.child_by_field_name("value").is_some() => {
                assign(Target::Name("default".into()), self.field(node, "value"))
            }
            _ => {
                if node.is_error() {
                    self.fault.get_or_insert((line(node), "it has a syntax error"));
                }
                Expr::Block(self.all(node))
            }
        }
    }

    fn string(&mut self, node: Node) -> Expr {
        let parts = children(node).into_iter().filter_map(|part| match part.kind() {
            "template_substitution" => Some(self.expr(part.named_child(0)?)),
            _ => Some(Expr::Text(unescaped(self.source(part)))),
        });
        Expr::Chain('+', std::iter::once(Expr::Text(Str::default())).chain(parts).collect())
    }

    fn entry(&mut self, node: Node) -> (Option<Str>, Expr) {
        match node.kind() {
            "pair" => {
                let key = node.child_by_field_name("key");
                let name = key.map_or("", |key| self.source(key)).trim_matches(['"', '\'']);
                let computed = key
                    .filter(|key| !matches!(key.kind(), "identifier" | "property_identifier" | "string"))
                    .map(|key| self.expr(key));
                (Some(name.into()), Expr::Block(computed.into_iter().chain([self.field(node, "value")]).collect()))
            }
            "shorthand_property_identifier" => (Some(self.source(node).into()), self.expr(node)),
            "method_definition" => (Some(self.field_text(node, "name").into()), self.expr(node)),
            _ => (None, self.expr(node)),
        }
    }

    fn call(&mut self, node: Node) -> Expr {
        let callee =
            Box::new(self.field(node, if node.kind() == "new_expression" { "constructor" } else { "function" }));
        let arguments = match node.child_by_field_name("arguments") {
            Some(list) if list.kind() == "arguments" => {
                children(list).into_iter().map(|argument| self.entry(argument)).collect()
            }
            other => other.map(|only| (None, self.expr(only))).into_iter().collect(),
        };
        Expr::Call { callee, arguments, line: line(node) }
    }

    /// A long chain of one operator is read in a loop, so that it does not count as nesting.
    fn binary(&mut self, node: Node) -> Expr {
        let operator = self.field_text(node, "operator");
        let mut operands = Vec::new();
        let mut left = Some(node);
        while let Some(link) =
            left.filter(|link| link.kind_id() == node.kind_id() && self.field_text(*link, "operator") == operator)
        {
            operands.push(self.field(link, "right"));
            left = link.child_by_field_name("left");
        }
        operands.extend(left.map(|first| self.expr(first)));
        operands.reverse();
        match operator {
            "+" => Expr::Chain('+', operands),
            "||" | "??" | "|" => Expr::Either(operands),
            "^" => Expr::call(XOR, operands, line(node)),
            "&&" => Expr::Block(operands),
            _ => Expr::Number(operands),
        }
    }

    fn target(&mut self, node: Option<Node>) -> Target {
        let Some(node) = node else { return Target::Parts(Vec::new()) };
        self.deeper(node, Target::Parts(Vec::new()), |this| match node.kind() {
            "identifier" | "shorthand_property_identifier_pattern" => Target::Name(this.source(node).into()),
            "property_identifier" => Target::Field(Box::new(Expr::Name("this".into())), this.source(node).into()),
            "member_expression" | "subscript_expression" => match this.convert(node) {
                Expr::Member(object, field) => Target::Field(object, field),
                Expr::Index(object, index) => Target::Field(
                    if matches!(*index, Expr::Call { .. }) {
                        Box::new(Expr::Block(vec![*index, *object]))
                    } else {
                        object
                    },
                    Str::default(),
                ),
                _ => Target::Parts(Vec::new()),
            },
            "rest_pattern" => Target::Rest(this.source(node).trim_start_matches('.').into()),
            "array_pattern" => {
                Target::Parts(children(node).into_iter().map(|part| (None, this.target(Some(part)))).collect())
            }
            "object_pattern" => Target::Parts(
                children(node)
                    .into_iter()
                    .map(|part| {
                        let key = part
                            .child_by_field_name("key")
                            .or_else(|| part.child_by_field_name("left"))
                            .unwrap_or(part);
                        (Some(this.source(key).into()), this.target(part.child_by_field_name("value").or(Some(part))))
                    })
                    .collect(),
            ),
            _ => this.target(node.child_by_field_name("pattern").or_else(|| node.named_child(0))),
        })
    }

    fn function(&mut self, node: Node) -> Rc<Function> {
        let listed = node
            .child_by_field_name("parameters")
            .map(children)
            .or_else(|| node.child_by_field_name("parameter").map(|only| vec![only]));
        let parameters = listed.unwrap_or_default().into_iter().map(|parameter| {
            let default = parameter.child_by_field_name("value").or_else(|| parameter.child_by_field_name("right"));
            (self.target(Some(parameter)), default.map(|value| self.expr(value)))
        });
        let parameters = parameters.collect();
        let is_block = node.child_by_field_name("body").is_some_and(|body| body.kind().ends_with("block"));
        let body = self.field(node, "body");
        Rc::new(Function { parameters, body: if is_block { body } else { Expr::Return(Box::new(body)) } })
    }

    fn class(&mut self, node: Node) -> Expr {
        let (mut methods, mut statements) = (Vec::new(), Vec::new());
        for member in node.child_by_field_name("body").map(children).unwrap_or_default() {
            match member.kind() {
                "method_definition" => methods.push((self.field_text(member, "name").into(), self.function(member))),
                _ => statements.push(self.expr(member)),
            }
        }
        statements.push(assign(Target::Name(self.field_text(node, "name").into()), Expr::Class(methods)));
        Expr::Block(statements)
    }

    fn import(&mut self, node: Node) -> Expr {
        let from = self.field_text(node, "source").trim_matches(['"', '\'']);
        let module = || Expr::Import(from.into());
        let mut statements: Vec<Expr> = (!from.is_empty()).then(module).into_iter().collect();
        let mut pending = children(node);
        pending.retain(|part| part.kind() != "string");
        while let Some(part) = pending.pop() {
            let name = part.child_by_field_name("name").map_or(self.source(part), |name| self.source(name));
            let alias = part.child_by_field_name("alias").map(|alias| self.source(alias));
            let (local, value) = match part.kind() {
                "import_clause" | "named_imports" | "namespace_import" => {
                    pending.extend(children(part));
                    continue;
                }
                "identifier" => (name, module()),
                // TypeScript's `import name = require("module")`.
                "import_require_clause" => (
                    part.named_child(0).map_or("", |name| self.source(name)),
                    Expr::Import(self.field_text(part, "source").trim_matches(['"', '\'']).into()),
                ),
                _ => (alias.unwrap_or(name), Expr::Member(Box::new(module()), name.into())),
            };
            statements.push(assign(Target::Name(local.into()), value));
        }
        Expr::Block(statements)
    }
}
