//! Names from outside a function: imports, the package's own modules, globals and members.

use grantwall_core::effect::Data;

use super::eval::{Frame, Machine};
use super::lower::lower;
use super::syntax::Str;
use super::value::{Value, is_environment};
use crate::Language;
use crate::analysis::values::{SPLIT, is_fixed};
use crate::programs::is_one_of;

/// Modules that the library describes. A file of the same name does not hide them.
const BUILT_IN: &str =
    "os|os.*|sys|re|json|time|pathlib|subprocess|shutil|typing|argparse|datetime|collections|urllib*|base64|__future__";

fn is_variable_name(name: &str) -> bool {
    name.contains('_') && name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
}

impl Machine<'_, '_> {
    pub(super) fn load(&mut self, text: &str) {
        // A script that others lead to is likely to be met again.
        let lowered = lower(self.language, text, self.analysis.context.nesting, self.analysis.place.script.is_some());
        self.frames[self.frame].file =
            self.analysis.place.script.clone().or_else(|| self.analysis.context.script.clone());
        if let Some((line, why)) = lowered.fault {
            self.analysis.move_to(line);
            self.analysis.opaque(format!("not all of the {:?} code was read: {why}", self.language));
        }
        self.eval(&lowered.program);
    }

    /// The folder of the module that is running.
    fn own_folder(&mut self) -> String {
        self.analysis
            .own_path()
            .and_then(|path| Some(path.rsplit_once('/')?.0.to_owned()))
            .unwrap_or_else(|| ".".to_owned())
    }

    pub(super) fn import(&mut self, name: &str) -> Value {
        if self.language == Language::Python && is_one_of(BUILT_IN, name) {
            return Value::Symbol(name.into());
        }
        let folder = self.own_folder();
        let candidates = if self.language == Language::Python {
            let dots = name.len() - name.trim_start_matches('.').len();
            let tail = name[dots..].replace('.', "/");
            let above = folder.rsplit_once('/').map_or(".", |(above, _)| above);
            let bases = if dots > 0 { vec![if dots > 1 { above } else { &folder }] } else { vec![&folder, above, "."] };
            let files = |base| [".py", "/__init__.py"].map(|ending| [base, "/", &tail, ending].concat());
            bases.into_iter().flat_map(files).collect()
        } else {
            let stem = if name.starts_with('/') { name.to_owned() } else { format!("{folder}/{name}") };
            let endings =
                ["", ".js", ".ts", ".mjs", ".cjs", "/index.js", "/index.ts"].map(|ending| format!("{stem}{ending}"));
            endings
                .into_iter()
                .chain([stem.replace(".js", ".ts")])
                .filter(|_| name.starts_with(['.', '/']) && !name.ends_with(".json"))
                .collect::<Vec<_>>()
        };
        if let Some(frame) = candidates.iter().find_map(|file| self.module_at(file)) {
            return Value::Module(frame);
        }
        if name.ends_with(".json") {
            return Value::text(
                self.analysis
                    .read(&if name.starts_with('/') { name.to_owned() } else { format!("{folder}/{name}") }, false),
            );
        }
        Value::Symbol(
            match name.trim_start_matches("node:").trim_end_matches("/promises") {
                "fs-extra" | "graceful-fs" => "fs",
                "node-fetch" | "cross-fetch" => "fetch",
                other => other,
            }
            .into(),
        )
    }

    fn module_at(&mut self, file: &str) -> Option<usize> {
        let mut path = self.analysis.path(file)?;
        if path.tail.contains("..") && !path.tail.starts_with("..") {
            path.tail = grantwall_core::paths::normalize(path.tail.as_ref()).to_string_lossy().into_owned();
        }
        if let Some(known) = self.modules.get(&path) {
            return *known;
        }
        let text = self.analysis.script_text(&path).filter(|_| self.modules.values().flatten().count() < 256);
        self.modules.insert(path.clone(), text.is_some().then_some(self.frames.len()));
        let text = text?;
        let outer = (self.frame, self.language, self.analysis.place.clone());
        let frame = self.frames.len();
        self.frames.push(Frame::default());
        (self.frame, self.language) = (frame, Language::of_file(&path.tail, "").unwrap_or(self.language));
        (self.analysis.place.script, self.analysis.place.is_inline) = (Some(path), false);
        if self.analysis.holes.is_foreign(&text) {
            self.analysis.dynamic(false, &text);
        }
        self.load(&text);
        (self.frame, self.language, self.analysis.place) = outer;
        Some(frame)
    }

    pub(super) fn global(&mut self, name: &str, starred: Option<Value>) -> Value {
        match (name, starred) {
            ("self" | "cls" | "this", _) => Value::Object(None),
            ("__file__" | "__filename", _) => {
                Value::text(self.analysis.own_path().unwrap_or_else(|| "./script".to_owned()))
            }
            ("__dirname", _) => Value::text(self.own_folder()),
            (_, Some(Value::Module(frame))) if self.frames[frame].variables.contains_key(name) => {
                self.frames[frame].variables[name].clone()
            }
            (_, Some(Value::Symbol(module))) if !is_one_of("open|print|eval|exec|str|len|range", name) => {
                Value::Symbol(format!("{module}.{name}").into())
            }
            _ if !is_fixed(name) => Value::text(name),
            _ => Value::Symbol(name.into()),
        }
    }

    pub(super) fn is_whole_environment(&self, text: &str) -> bool {
        self.analysis
            .holes
            .sole(text)
            .is_some_and(|(hole, data)| hole.spelling == "the environment" && *data == Data::Environment)
    }

    pub(super) fn variable(&mut self, name: &str) -> Value {
        let names = self.analysis.holes.variants(name);
        let values: Vec<String> = names
            .iter()
            .map(|name| match self.analysis.scope.get(name) {
                Some(value) => value.to_owned(),
                None if is_fixed(name) => self.analysis.environment(name),
                // A name that comes from the environment's own keys reads all of it.
                None => self.analysis.holes.computed("a variable", name),
            })
            .collect();
        Value::text(self.analysis.holes.choice(values))
    }

    pub(super) fn member(&mut self, object: &Value, name: &str) -> Value {
        match object {
            Value::Symbol(base) if is_environment(base) => self.variable(name),
            Value::Symbol(_) if matches!(name, "promises" | "default" | "posix" | "__dict__") => object.clone(),
            Value::Symbol(base)
                if matches!(&**base, "globalThis" | "global" | "window" | "builtins" | "__builtins__") =>
            {
                Value::Symbol(name.into())
            }
            Value::Symbol(base) if base.starts_with('.') => {
                self.import(&format!("{base}{}{name}", if base.ends_with('.') { "" } else { "." }))
            }
            Value::Symbol(base) => match (base.clone() + "." + name).as_str() {
                "sys.argv" | "process.argv" => {
                    let given = self.analysis.scope.get("@").map(str::to_owned);
                    let skipped = if base == "sys" || self.analysis.place.is_inline {
                        format!("script{SPLIT}")
                    } else {
                        format!("node{SPLIT}script{SPLIT}")
                    };
                    given.map_or_else(
                        || self.derived("an argument", ""),
                        |given| Value::List(Str::from(skipped + &given)),
                    )
                }
                "sys.stdin" | "process.stdin" => {
                    Value::text(self.input.map_or_else(|| self.analysis.holes.computed("its input", ""), str::to_owned))
                }
                "sys.executable" => Value::text("python3"),
                "process.execPath" => Value::text("node"),
                "os.sep" | "os.path.sep" | "path.sep" => Value::text("/"),
                "os.devnull" => Value::text("/dev/null"),
                full if full.len() < 256 => Value::Symbol(full.into()),
                _ => self.derived("a value", ""),
            },
            Value::Module(frame) => {
                let module = &self.frames[*frame];
                let exported = if let Some(Value::Map(fields)) = module.variables.get("default") {
                    fields.iter().find(|(key, _)| key == name).map(|(_, value)| value)
                } else {
                    None
                };
                let package = module.file.clone().filter(|file| file.tail.ends_with("__init__.py"));
                exported
                    .or(module.variables.get(name))
                    .cloned()
                    .or_else(|| {
                        let file = self.analysis.path_value(&package?).replace("__init__", name);
                        self.module_at(&file).map(Value::Module)
                    })
                    .unwrap_or_else(|| self.derived(name, ""))
            }
            Value::Object(_) => match (self.fields.get(name), self.methods.get(name).and_then(|ids| ids.last())) {
                (Some(value), _) => value.clone(),
                (None, Some(id)) => Value::Function(*id),
                (None, None) if name.starts_with(char::is_uppercase) => self.lookup(name),
                (None, None) => self.derived(name, ""),
            },
            Value::Map(fields) => match fields.iter().find(|(key, _)| key == name) {
                Some((_, value)) => value.clone(),
                None if is_fixed(name) => {
                    let unnamed =
                        self.joined(fields.iter().filter(|(key, _)| key.is_empty()).map(|(_, value)| value), "");
                    if self.is_whole_environment(&unnamed) {
                        self.variable(name)
                    } else {
                        self.field_of(name, &unnamed)
                    }
                }
                None => self.any_item(object),
            },
            Value::Handle(..) if name != "name" => object.clone(),
            Value::Handle(super::value::Handle::Writer, path) => Value::Text(path.clone()),
            _ => {
                let text = self.text(object);
                match name {
                    _ if self.is_whole_environment(&text) => self.variable(name),
                    "url" | "dirname" if text == "import.meta" => {
                        self.global(if name == "url" { "__filename" } else { "__dirname" }, None)
                    }
                    "parent" => self.parent(&text),
                    "parents" => {
                        let parents = std::iter::successors(Some(Value::Text(text)), |path| {
                            if let Value::Text(path) = path { Some(self.parent(path)) } else { None }
                        });
                        let parents: Vec<Value> = parents.skip(1).take(5).collect();
                        self.list(&parents)
                    }
                    "stem" | "suffix" | "length" | "returncode" | "status_code" => {
                        Value::hole(self.analysis.holes.word_mark(name))
                    }
                    "stdout" | "text" | "content" | "body" | "pathname" | "href" => object.clone(),
                    _ => self.field_of(name, &text),
                }
            }
        }
    }

    /// One named setting out of a `.env` file is that variable, and not the file.
    fn field_of(&mut self, name: &str, whole: &str) -> Value {
        if !is_variable_name(name) {
            return self.derived(name, whole);
        }
        let mut data = self.analysis.holes.data(whole);
        let count = data.len();
        data.retain(|data| !matches!(data, Data::File { path, .. } if path.tail.ends_with(".env") || path.tail.contains(".env.")));
        if data.len() == count {
            return self.derived(name, whole);
        }
        data.push(Data::Variable(name.to_owned()));
        Value::text(self.analysis.holes.unknown(&format!("${name}"), data))
    }

    pub(super) fn parent(&mut self, path: &str) -> Value {
        Value::text(self.analysis.map_options(path, |path| match path.trim_end_matches('/').rsplit_once('/') {
            Some((folder, name)) if name != ".." => if folder.is_empty() { "/" } else { folder }.to_owned(),
            None if is_fixed(path) && path != "." => ".".to_owned(),
            _ => format!("{path}/.."),
        }))
    }

    pub(super) fn index(&mut self, object: &Value, index: &Value) -> Value {
        let key = self.text(index);
        match (object, key.parse::<usize>()) {
            (Value::List(items), Ok(position)) => match items.split(SPLIT).nth(position) {
                Some(item)
                    if !items.starts_with(crate::analysis::values::is_hole)
                        || self.analysis.holes.width(items) == 1 =>
                {
                    Value::text(item)
                }
                _ => self.any_item(object),
            },
            (Value::List(_), _) | (Value::Text(_), Ok(_)) => self.any_item(object),
            (Value::Text(text), _) if !self.is_whole_environment(text) => {
                self.field_of(if is_variable_name(&key) { &key } else { "a value" }, text)
            }
            _ => self.member(object, &key),
        }
    }
}
