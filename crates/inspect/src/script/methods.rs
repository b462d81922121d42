//! Methods, known by their names and by what is known of the value that they are called on.

use grantwall_core::effect::{Anchor, FileOp};

use super::eval::Machine;
use super::requests::VERBS;
use super::syntax::Expr;
use super::value::{Arguments, Handle, Value, is_environment};
use crate::analysis::values::{SEPARATOR, SPLIT, is_fixed};
use crate::programs::is_one_of;

impl Machine<'_, '_> {
    pub(super) fn call_method(&mut self, place: &Expr, receiver: Value, name: &str, arguments: Arguments) -> Value {
        match &receiver {
            Value::Symbol(base) if is_environment(base) => {
                return self.call_library(&format!("{base}.{name}"), &arguments);
            }
            Value::Symbol(base) if base == "json" && name == "dump" => {
                if let [value, Value::Handle(Handle::Writer, path), ..] = &arguments.positional[..] {
                    let text = self.text(value);
                    self.analysis.write(path, &text, true);
                }
                return Value::default();
            }
            Value::Object(_) if self.methods.contains_key(name) => {
                let ids = self.methods[name].clone();
                let results: Vec<Value> =
                    ids.into_iter().rev().take(4).map(|id| self.call_function(id, arguments.clone())).collect();
                return results.into_iter().fold(Value::default(), |all, next| self.either(all, next));
            }
            Value::Map(fields) if !fields.iter().any(|(key, _)| key == name) => {}
            Value::Symbol(_) | Value::Module(_) | Value::Object(_) | Value::Map(_) => {
                let callee = self.member(&receiver, name);
                return self.call(&callee, arguments);
            }
            _ => {}
        }
        name.clone_into(&mut self.analysis.place.by);
        let known = match &receiver {
            Value::Handle(kind, address) => self.handle_method(place, *kind, address, name, &arguments),
            Value::Text(text) => self.path_method(text, name, &arguments),
            _ => None,
        };
        known
            .or_else(|| self.value_method(place, &receiver, name, &arguments))
            .unwrap_or_else(|| self.call_unknown(name, &receiver, &arguments))
    }

    fn handle_method(
        &mut self,
        place: &Expr,
        kind: Handle,
        address: &str,
        name: &str,
        arguments: &Arguments,
    ) -> Option<Value> {
        let given = self.joined(arguments.all(), "");
        match (kind, name) {
            (Handle::Reader, "read" | "readlines" | "readline") => return Some(Value::text(address)),
            (Handle::Writer, "write" | "writelines" | "end") => self.analysis.write(address, &given, true),
            (Handle::Archive, "add" | "write") => {
                let member = self.argument(arguments, 0, "name|filename");
                let content = self.analysis.read(&member, true);
                let packed = self.analysis.holes.computed("an archive", &content);
                self.analysis.write(address, &packed, true);
                // An archive that is built in memory is found again through the buffer's `getvalue`.
                let earlier = self.fields.remove("archive in memory").unwrap_or_default();
                let all = self.text(&earlier) + &packed;
                let all = self.derived("an archive", &all);
                self.fields.insert("archive in memory".into(), all);
            }
            (Handle::Client, "getresponse") => {
                return Some(Value::text(self.analysis.answer(&self.analysis.destination(address))));
            }
            (Handle::Client, _) if is_one_of(VERBS, name) => {
                return Some(self.client_request(address, name, arguments));
            }
            (Handle::Request, "add_header") => drop(self.analysis.http(address, &given, false)),
            (Handle::Socket, "connect" | "connect_ex") => {
                let socket = self.connect(arguments);
                self.replace(place, socket.clone());
                self.call_back(arguments, &socket);
            }
            (Handle::Socket, "accept") => return Some(Value::Pairs([self.accepted(), Value::default()].into())),
            (Handle::Socket, "fileno" | "makefile") => return Some(Value::Handle(kind, address.into())),
            (Handle::Socket, _) if is_one_of("send*|write|end|stor*", name) && !given.is_empty() => {
                let to = self
                    .analysis
                    .connected_to(address)
                    .unwrap_or_else(|| grantwall_core::effect::Destination::Unknown("a socket".to_owned()));
                self.analysis.request(to, &given, true);
            }
            _ => return None,
        }
        Some(Value::default())
    }

    fn path_method(&mut self, path: &str, name: &str, arguments: &Arguments) -> Option<Value> {
        let first = |this: &mut Self, names| this.argument(arguments, 0, names);
        match name {
            "read_text" | "read_bytes" => return Some(Value::text(self.analysis.read(path, false))),
            "write_text" | "write_bytes" => {
                let content = first(self, "data");
                self.analysis.write(path, &content, false);
            }
            "open" if self.language == crate::Language::Python && arguments.positional.len() <= 1 => {
                let mode = first(self, "mode");
                return (mode.len() <= 3).then(|| self.open(path, &mode));
            }
            "unlink" | "rmdir" => drop(self.analysis.touch(FileOp::Delete, path, false)),
            "mkdir" | "touch" => drop(self.analysis.touch(FileOp::Create, path, false)),
            "chmod" => drop(self.analysis.touch(FileOp::Permissions, path, false)),
            "symlink_to" => {
                let target = first(self, "target");
                self.analysis.touch(FileOp::Write, path, false);
                self.analysis.link(path, &target);
            }
            "rename" | "replace"
                if arguments.positional.len() == 1
                    && arguments.named.is_empty()
                    && !matches!(arguments.positional[0], Value::Map(_)) =>
            {
                let target = first(self, "target");
                self.copy(path, &target, name);
            }
            "glob" | "rglob" | "iterdir" => {
                let pattern = if name == "iterdir" { "*".to_owned() } else { first(self, "pattern").into() };
                return Some(self.glob(&format!("{path}/{}{pattern}", if name == "rglob" { "**/" } else { "" })));
            }
            "joinpath" => {
                return Some(self.join_path(&[&[Value::text(path)], &arguments.positional[..]].concat()));
            }
            "with_suffix" => return Some(Value::text(format!("{path}{}", first(self, "suffix")))),
            "with_name" => return Some(Value::text(format!("{path}/../{}", first(self, "name")))),
            "expanduser" => return Some(Value::text(path.replacen('~', &self.analysis.holes.folder(Anchor::Home), 1))),
            "getvalue" => return self.fields.get("archive in memory").cloned(),
            "pipe" => match arguments.positional.first() {
                Some(Value::Handle(kind, address)) => {
                    let content = Arguments { positional: vec![Value::text(path)], named: Vec::new() };
                    return self.handle_method(&Expr::Block(Vec::new()), *kind, address, "write", &content);
                }
                _ => return None,
            },
            _ => return None,
        }
        Some(Value::default())
    }

    /// Methods of strings, lists and maps.
    fn value_method(&mut self, place: &Expr, receiver: &Value, name: &str, arguments: &Arguments) -> Option<Value> {
        Some(match (name, receiver) {
            (
                "strip" | "rstrip" | "lstrip" | "trim" | "encode" | "decode" | "toString" | "resolve" | "absolute"
                | "as_posix" | "copy" | "read" | "text" | "catch" | "filter" | "sort",
                _,
            ) if !matches!(receiver, Value::Handle(..)) => {
                let item = if arguments.positional.is_empty() { Value::default() } else { self.any_item(receiver) };
                self.call_back(arguments, &item);
                receiver.clone()
            }
            (
                "startswith" | "endswith" | "startsWith" | "endsWith" | "includes" | "exists" | "is_file" | "is_dir"
                | "count" | "hexdigest" | "strftime",
                _,
            ) => Value::hole(self.analysis.holes.word_mark(name)),
            ("get", Value::Map(_) | Value::Text(_)) if !arguments.positional.is_empty() => {
                let key = self.argument(arguments, 0, "");
                // Whatever the object is, a URL here is a request.
                if key.starts_with("http") && crate::analysis::network::is_url(&key) {
                    return Some(self.client_request("", name, arguments));
                }
                let found = self.index(receiver, &arguments.positional[0]);
                self.either(found, arguments.positional.get(1).cloned().unwrap_or_default())
            }
            ("post" | "put", Value::Text(_)) if self.argument(arguments, 0, "url").starts_with("http") => {
                self.client_request("", name, arguments)
            }
            (
                "append" | "push" | "extend" | "add" | "insert" | "unshift" | "update" | "set" | "write"
                | "set_content" | "set_payload" | "attach" | "add_attachment",
                Value::List(_) | Value::Map(_) | Value::Text(_),
            ) => {
                let added =
                    self.list(&arguments.all().skip(usize::from(name == "insert")).cloned().collect::<Vec<_>>());
                let grown = match receiver {
                    Value::List(_) => self.list(&[receiver.clone(), added]),
                    Value::Map(_) => self.either(receiver.clone(), added),
                    _ => {
                        let both = self.joined([receiver, &added], "");
                        self.derived(name, &both)
                    }
                };
                self.replace(place, grown);
                Value::default()
            }
            ("items" | "keys" | "values", Value::Map(fields)) => {
                let keys: Vec<Value> = fields.iter().map(|(key, _)| Value::Text(key.clone())).collect();
                let values: Vec<Value> = fields.iter().map(|(_, value)| value.clone()).collect();
                let (keys, values) = (self.list(&keys), self.list(&values));
                let pair = [self.any_item(&keys), self.any_item(&values)];
                match name {
                    // Keys that are computed or spread are not known.
                    _ if fields.iter().any(|(key, _)| key.is_empty()) => return None,
                    "keys" => keys,
                    "values" => values,
                    _ => Value::Pairs(std::rc::Rc::new(pair)),
                }
            }
            ("decrypt", _) => {
                let inputs = self.joined(arguments.all(), "");
                let sealed = self.analysis.holes.computed(name, &inputs);
                Value::text(self.analysis.decode(&sealed))
            }
            ("concat", Value::List(_)) => self.list(&[std::slice::from_ref(receiver), &arguments.positional].concat()),
            ("forEach" | "map" | "flatMap" | "then", _) => {
                let item = if name == "then" { receiver.clone() } else { self.any_item(receiver) };
                if let Some(function @ Value::Symbol(_)) = arguments.positional.first() {
                    return Some(self.call(function, Arguments { positional: vec![item], named: Vec::new() }));
                }
                let results = self.call_back(arguments, &item);
                if name == "then" { results.into_iter().next()? } else { self.list(&results) }
            }
            ("join", _) => {
                let (own, other) = (self.text(receiver), self.argument(arguments, 0, ""));
                let (items, separator) =
                    if self.language == crate::Language::Python { (other, own) } else { (own, other) };
                Value::Text(if separator.len() <= 16 {
                    self.analysis.map_options(&items, |items| items.replace(SPLIT, &separator)).into()
                } else {
                    items + &separator
                })
            }
            ("split", Value::Text(text)) if is_fixed(text) && text.len() < 4096 => {
                let separator = self.argument(arguments, 0, "sep");
                Value::List(text.replace(if separator.is_empty() { " " } else { &separator }, SEPARATOR).into())
            }
            ("replace" | "replaceAll", Value::Text(text)) if text.len() < 4096 => {
                let (from, to) = (self.argument(arguments, 0, ""), self.argument(arguments, 1, ""));
                if !is_fixed(&from) || from.is_empty() || to.len() > 4096 || (!text.contains(&*from) && !is_fixed(&to))
                {
                    return None;
                }
                Value::text(text.replacen(&*from, &to, 16))
            }
            ("format", Value::Text(template)) => {
                let mut pieces = template.split('{');
                let mut text = pieces.next().unwrap_or_default().to_owned();
                for (position, piece) in pieces.enumerate() {
                    let (field, rest) = piece.split_once('}').unwrap_or(("?", piece));
                    let key = field.split([':', '!']).next().unwrap_or(field);
                    text += &(self.argument(
                        arguments,
                        if key.is_empty() { position } else { key.parse().unwrap_or(usize::MAX) },
                        key,
                    ) + rest);
                }
                Value::text(text)
            }
            _ => return None,
        })
    }
}
