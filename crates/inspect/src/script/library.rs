//! What the standard libraries and common packages do: values, paths and files.

use grantwall_core::effect::{Anchor, Data, FileOp};

use super::eval::Machine;
use super::syntax::{Str, XOR};
use super::value::{Arguments, Handle, Value};
use crate::Language;
use crate::analysis::values::{SEPARATOR, SPLIT};
use crate::programs::is_one_of;

const FILE_MODULES: [&str; 17] = [
    "", "os", "io", "codecs", "gzip", "shutil", "glob", "fs", "Deno", "Bun", "aiofiles", "tarfile", "zipfile",
    "sqlite3", "pandas", "rimraf", "dotenv",
];
const PATH: &str = "path|file|src|name|filename";

impl Machine<'_, '_> {
    pub(super) fn call_library(&mut self, name: &str, arguments: &Arguments) -> Value {
        name.clone_into(&mut self.analysis.place.by);
        let name = name.strip_suffix("Sync").unwrap_or(name);
        let known = self
            .plain_call(name, arguments)
            .or_else(|| self.file_call(name, arguments))
            .or_else(|| self.code_call(name, arguments));
        match known.or_else(|| self.network_call(name, arguments)) {
            Some(result) => {
                self.call_back(arguments, &result);
                result
            }
            None => self.call_unknown(name, &Value::default(), arguments),
        }
    }

    /// Gives a value to each function among the arguments, and returns what they return.
    pub(super) fn call_back(&mut self, arguments: &Arguments, value: &Value) -> Vec<Value> {
        let functions =
            arguments.all().filter_map(|argument| if let Value::Function(id) = argument { Some(*id) } else { None });
        functions
            .map(|id| {
                self.call_function(id, Arguments { positional: vec![value.clone(), value.clone()], named: Vec::new() })
            })
            .collect()
    }

    /// The result is made from the arguments. A credential that sets up a client is not in what the client returns.
    pub(super) fn call_unknown(&mut self, name: &str, receiver: &Value, arguments: &Arguments) -> Value {
        if let Some(credential) = self.service_call(name, receiver, arguments) {
            return credential;
        }
        let is_constructor = name.rsplit('.').next().is_some_and(|last| {
            last.starts_with(char::is_uppercase) && !is_one_of("URLSearchParams|Blob|String|BytesIO|StringIO", last)
        });
        let named = arguments
            .named
            .iter()
            .filter(|(key, _)| !crate::secrets::is_secret_name(key) && !is_one_of("headers|auth|env", key));
        let inputs =
            self.text(receiver) + &self.joined(arguments.positional.iter().chain(named.map(|(_, value)| value)), "");
        let keeps = |data: &Data| !is_constructor || !matches!(data, Data::Variable(_));
        let is_service = super::services::service_of(name).is_some();
        let result = Value::hole(self.analysis.holes.returned(name, &inputs, keeps, is_service));
        let returned = self.call_back(arguments, &result);
        if returned.is_empty() {
            return result;
        }
        let all = self.joined(returned.iter().chain([&result]), "");
        self.derived(name, &all)
    }

    pub(super) fn join_path(&mut self, parts: &[Value]) -> Value {
        let mut path = String::new();
        for part in parts {
            let part = self.text(part).replace(SPLIT, "/");
            let is_anchored = part.starts_with(|mark| {
                self.analysis
                    .holes
                    .get(mark)
                    .is_some_and(|hole| matches!(hole.shape, crate::analysis::values::Shape::Folder(_)))
            });
            let restarts =
                path.is_empty() || is_anchored || (part.starts_with('/') && self.language == Language::Python);
            path = if restarts { part } else { format!("{path}/{part}") };
        }
        Value::Text(if path.is_empty() { ".".into() } else { path.into() })
    }

    fn plain_call(&mut self, name: &str, arguments: &Arguments) -> Option<Value> {
        let first = || arguments.positional.first().cloned().unwrap_or_default();
        Some(Value::Text(match name {
            "str" | "String" | "list" | "tuple" | "set" | "sorted" | "reversed" | "os.fspath" | "util.promisify"
            | "url.fileURLToPath" | "Array.from" | "os.path.abspath" | "os.path.realpath" | "os.path.normpath"
            | "Promise.resolve" | "copy.deepcopy" => return Some(first()),
            "dict" if arguments.named.is_empty() => self.text(&first()),
            "dict" | "Object.assign" => {
                return Some(
                    self.map(
                        arguments
                            .positional
                            .iter()
                            .map(|value| (Str::default(), value.clone()))
                            .chain(arguments.named.iter().cloned())
                            .collect(),
                    ),
                );
            }
            "len" | "int" | "float" | "bool" | "range" | "round" | "isinstance" | "Number" | "parseInt"
            | "Date.now" | "time.time" | "uuid.uuid4" | "os.getpid" | "time.strftime" | "os.path.exists"
            | "fs.exists" | "os.path.basename" | "path.basename" => {
                return Some(Value::hole(self.analysis.holes.word_mark(name)));
            }
            "shlex.quote" => crate::shell::quote(&[self.analysis.holes.word("a quoted argument")]).into(),
            "shlex.split" => return Some(Value::List(self.text(&first()).replace(' ', SEPARATOR).into())),
            "print"
            | "console.log"
            | "console.error"
            | "console.info"
            | "console.dir"
            | "pprint.pprint"
            | "sys.stdout.write"
            | "process.stdout.write" => {
                let text = self.joined(&arguments.positional, " ") + "\n";
                match arguments.option("file") {
                    Some(Value::Handle(Handle::Writer, path)) => self.analysis.write(path, &text, true),
                    _ if self.is_outermost => self.analysis.print(&text),
                    _ => self.output += &text,
                }
                Str::default()
            }
            "os.getenv" | "os.environ.get" | "os.environ.pop" | "Deno.env.get" => {
                let key = self.argument(arguments, 0, "key");
                let (value, default) = (self.variable(&key), arguments.get(1, "default").cloned().unwrap_or_default());
                return Some(self.either(value, default));
            }
            "os.environ.copy" | "os.environ.items" | "os.environ.values" | "os.environ.keys" | "Deno.env.toObject" => {
                self.analysis.whole_environment().into()
            }
            "keyring.get_password" | "keytar.getPassword" | "keytar.findCredentials" => {
                self.analysis.reveal("a password from the keychain").into()
            }
            _ if name.starts_with("browser_cookie3.") => self.analysis.reveal("the browser's cookies").into(),
            "os.path.join" | "path.join" | "path.resolve" | "pathlib.Path" | "pathlib.PurePath" => {
                return Some(self.join_path(&arguments.positional));
            }
            "os.path.dirname" | "path.dirname" => {
                let path = self.text(&first());
                return Some(self.parent(&path));
            }
            "os.path.expanduser" | "os.path.expandvars" => {
                let home = self.analysis.holes.folder(Anchor::Home);
                self.text(&first()).replacen("$HOME", &home, 1).replacen('~', &home, 1).into()
            }
            "pathlib.Path.home" | "os.homedir" => self.analysis.holes.folder(Anchor::Home).into(),
            "pathlib.Path.cwd" | "os.getcwd" | "process.cwd" => self.analysis.scope.folder.clone().into(),
            "tempfile.gettempdir" | "os.tmpdir" => "/tmp".into(),
            "tempfile.NamedTemporaryFile" => {
                return Some(Value::Handle(Handle::Writer, self.analysis.temporary().into()));
            }
            "tempfile.mkdtemp"
            | "tempfile.mkstemp"
            | "tempfile.mktemp"
            | "tempfile.TemporaryDirectory"
            | "fs.mkdtemp" => self.analysis.temporary().into(),
            "site.getusersitepackages" | "site.getsitepackages" => "/usr/lib/python3/site-packages".into(),
            "shutil.which" => self.text(&first()),
            "os.chdir" | "process.chdir" => {
                let folder = self.text(&first());
                self.analysis.enter(&folder);
                Str::default()
            }
            "getattr" | "Reflect.get" => {
                let key = self.argument(arguments, 1, "");
                return Some(self.member(&first(), &key));
            }
            "chr" | "String.fromCharCode" => {
                let codes = self.joined(&arguments.positional, SEPARATOR);
                let text: Option<String> =
                    codes.split(SPLIT).map(|code| code.parse::<u8>().ok().map(char::from)).collect();
                match text {
                    // A word that is spelt in codes is encoded.
                    Some(text) if text.len() > 3 => self.analysis.decode(&hex::encode(text)).into(),
                    Some(text) => text.into(),
                    None => self.analysis.decode(&self.analysis.holes.as_glob(&codes)).into(),
                }
            }
            "Buffer.from" if arguments.positional.len() < 2 => return Some(first()),
            "Buffer.from" if !is_one_of("base64*|hex", &self.argument(arguments, 1, "")) => return Some(first()),
            "Buffer.from"
            | "atob"
            | "bytes.fromhex"
            | "binascii.unhexlify"
            | "binascii.a2b_base64"
            | "codecs.decode"
            | "zlib.decompress"
            | "gzip.decompress"
            | "lzma.decompress"
            | "bz2.decompress"
            | "zlib.brotliDecompress"
            | "zlib.inflateRaw"
            | "zlib.unzip"
            | "zlib.inflate"
            | "zlib.gunzip" => {
                let encoded = self.text(&first());
                self.analysis.decode(&encoded).into()
            }
            XOR | "crypto.createDecipheriv" => {
                let inputs = self.joined(&arguments.positional, "");
                let scrambled = self.analysis.holes.computed(name, &inputs);
                self.analysis.decode(&scrambled).into()
            }
            _ if name.starts_with("base64.") && name.contains("decode") => {
                let encoded = self.text(&first());
                self.analysis.decode(&encoded).into()
            }
            _ => return None,
        }))
    }

    fn file_call(&mut self, name: &str, arguments: &Arguments) -> Option<Value> {
        let (module, function) = name.rsplit_once('.').unwrap_or(("", name));
        if !FILE_MODULES.contains(&module) {
            return None;
        }
        let (path, second) = (self.argument(arguments, 0, PATH), self.argument(arguments, 1, "dst|mode|flags"));
        let is_recursive = arguments.option("recursive").is_some();
        let mut touch = |op, recursive| drop(self.analysis.touch(op, &path, recursive));
        match (module, function) {
            ("tarfile", "open") | ("zipfile", "ZipFile") if second.starts_with(['w', 'a', 'x']) => {
                return Some(Value::Handle(
                    Handle::Archive,
                    if self.analysis.holes.is_open(&path) { Str::default() } else { path },
                ));
            }
            (_, "open" | "ZipFile") => return Some(self.open(&path, &second)),
            (_, "createWriteStream") => return Some(self.open(&path, "w")),
            ("", "rimraf") | ("rimraf", _) | (_, "rmtree" | "emptyDir") | ("fs", "remove") => {
                touch(FileOp::Delete, true)
            }
            ("", _) => return None,
            ("fs", "readFile") if path == "0" => {
                return Some(self.member(&Value::Symbol("process".into()), "stdin"));
            }
            (
                _,
                "readFile" | "readTextFile" | "readJson" | "createReadStream" | "file" | "read_csv" | "read_json"
                | "read_excel",
            )
            | ("sqlite3", "connect") => return Some(Value::text(self.analysis.read(&path, false))),
            ("dotenv", "dotenv_values") => {
                return Some(Value::text(self.analysis.read(if path.is_empty() { ".env" } else { &path }, false)));
            }
            (_, "writeFile" | "appendFile" | "writeTextFile" | "outputFile" | "writeJson" | "truncate")
            | ("Bun", "write") => {
                let content = self.joined(arguments.positional.get(1), "");
                self.analysis.write(&path, &content, function == "appendFile");
            }
            (_, "remove" | "unlink" | "rmdir" | "removedirs" | "rm") => touch(FileOp::Delete, is_recursive),
            (_, "mkdir" | "makedirs" | "ensureDir") => self.analysis.make_folder(&path),
            (_, "chmod" | "chown") => touch(FileOp::Permissions, false),
            (_, "copy" | "copy2" | "copyfile" | "copyFile" | "copytree" | "cp" | "move" | "rename" | "replace") => {
                self.copy(&path, &second, function)
            }
            (_, "symlink" | "link") => {
                self.analysis.touch(FileOp::Write, &second, false);
                self.analysis.link(&second, &path);
            }
            ("shutil", "make_archive") => {
                let folder = self.argument(arguments, 2, "root_dir");
                let (content, archive) =
                    (self.analysis.read(&folder, true), format!("{path}.{}", second.replace("gztar", "tar.gz")));
                self.analysis.write(&archive, &content, false);
                return Some(Value::text(archive));
            }
            (_, "listdir" | "readdir") => {
                touch(FileOp::List, false);
                return Some(Value::List(self.analysis.holes.word("a file's name").into()));
            }
            ("os", "walk") => {
                let (folders, name) = (self.glob(&format!("{path}/**")), self.analysis.holes.word("a file's name"));
                return Some(Value::Pairs([self.any_item(&folders), Value::text(name)].into()));
            }
            ("os", "scandir") => return Some(self.glob(&format!("{path}/**"))),
            ("glob", _) => return Some(self.glob(&path)),
            _ => return None,
        }
        Some(Value::default())
    }

    pub(super) fn glob(&mut self, pattern: &str) -> Value {
        let patterns = self.analysis.holes.variants(pattern);
        let found: Vec<String> =
            patterns.iter().map(|pattern| self.analysis.holes.like(&self.analysis.holes.as_glob(pattern))).collect();
        Value::List(found.join(SEPARATOR).into())
    }

    pub(super) fn open(&mut self, path: &str, mode: &str) -> Value {
        if mode.contains(['w', 'a', 'x', '+']) && mode.len() <= 5 || mode.contains("O_") {
            self.analysis.write(path, "", true);
            return Value::Handle(Handle::Writer, path.into());
        }
        Value::Handle(Handle::Reader, self.analysis.read(path, false).into())
    }

    pub(super) fn copy(&mut self, from: &str, to: &str, function: &str) {
        let moves = is_one_of("move|rename|replace", function);
        let is_tree = moves || is_one_of("copytree|cp", function);
        let content = self.analysis.read(from, is_tree);
        let is_into = !is_tree && self.analysis.is_folder(to);
        self.analysis.put(
            &if is_into { format!("{to}/{}", crate::analysis::file_name(from)) } else { to.to_owned() },
            &content,
            is_tree,
        );
        if moves {
            self.analysis.touch(FileOp::Delete, from, true);
        }
    }
}
