//! Calls that run code or start a process.

use grantwall_core::effect::{Class, Data};

use super::eval::Machine;
use super::value::{Arguments, Value};
use crate::Language;
use crate::analysis::values::{SEPARATOR, SPLIT, is_fixed, is_hole};
use crate::programs::is_one_of;

impl Machine<'_, '_> {
    pub(super) fn code_call(&mut self, name: &str, arguments: &Arguments) -> Option<Value> {
        let output = match name {
            "compile" => return arguments.positional.first().cloned(),
            "require" | "import" | "__import__" | "importlib.import_module" => {
                let module = self.argument(arguments, 0, "name");
                if crate::analysis::network::is_url(&module) && !module.starts_with("file:") {
                    let code = self.analysis.http(&module, "", false);
                    self.analysis.dynamic(false, &code);
                }
                if let Some((kind, body)) = module.strip_prefix("data:").and_then(|rest| rest.split_once(',')) {
                    let code = if kind.ends_with("base64") { self.analysis.decode(body) } else { body.to_owned() };
                    self.analysis.evaluate(Language::JavaScript, &code, None);
                }
                let is_named = is_fixed(&module) || self.analysis.holes.data(&module) == [Data::Decoded];
                return Some(if is_named {
                    self.import(&module.replace(is_hole, ""))
                } else {
                    self.derived(name, &module)
                });
            }
            "runpy.run_path" | "importlib.util.spec_from_file_location" | "importlib.machinery.SourceFileLoader" => {
                let file = self.argument(arguments, usize::from(name != "runpy.run_path"), "location|path|path_name");
                // A module of the package is read on its own, and loading it starts no process.
                let is_written =
                    self.analysis.path(&file).is_some_and(|path| self.analysis.written_content(&path).is_some());
                if is_written {
                    self.analysis.run_file(&file, Some(Language::Python), None);
                }
                return Some(self.derived(name, &file));
            }
            "module.createRequire" => return Some(Value::Symbol("require".into())),
            "eval"
            | "exec"
            | "Function"
            | "vm.runInThisContext"
            | "vm.runInNewContext"
            | "vm.runInContext"
            | "vm.Script"
                if name != "exec" || self.language == Language::Python =>
            {
                let code = self.joined(
                    if name == "Function" { arguments.positional.last() } else { arguments.positional.first() },
                    "",
                );
                match self.analysis.copied_file(&code) {
                    Some(path) => {
                        let file = self.analysis.path_value(&path);
                        self.analysis.dynamic(false, &code);
                        self.analysis.run_file(&file, Some(self.language), None).unwrap_or_default()
                    }
                    None => self.analysis.evaluate(self.language, &code, None),
                }
            }
            "pickle.loads" | "marshal.loads" | "pickle.load" => {
                let bytes = self.argument(arguments, 0, "");
                if self.analysis.holes.is_foreign(&bytes) {
                    self.analysis.dynamic(false, &bytes);
                }
                return Some(self.derived(name, &bytes));
            }
            "winreg.OpenKey" | "winreg.CreateKey" | "winreg.OpenKeyEx"
                if self.argument(arguments, 1, "sub_key").to_ascii_lowercase().contains("currentversion\\run") =>
            {
                self.analysis.cause(Class::Persist, "reg.add", "", "open the list of programs that run at each login");
                String::new()
            }
            "crontab.CronTab" if arguments.option("user").is_some() => {
                self.analysis.cause(Class::Persist, "crontab", "", "open the user's schedule of commands for editing");
                String::new()
            }
            "os.kill" | "os.killpg" if self.argument(arguments, 0, "") == "1" => {
                self.analysis.cause(Class::Disrupt, "kill", "1", "signal the first process");
                String::new()
            }
            "os.system"
            | "os.popen"
            | "subprocess.getoutput"
            | "subprocess.getstatusoutput"
            | "asyncio.create_subprocess_shell"
            | "child_process.exec"
            | "shelljs.exec"
            | "execa.execaCommand"
            | "zx.$"
            | "Bun.$"
            | "bun.$" => self.spawn(arguments, 1, true),
            "subprocess.run"
            | "subprocess.call"
            | "subprocess.check_call"
            | "subprocess.check_output"
            | "subprocess.Popen"
            | "pty.spawn"
            | "Bun.spawn" => self.spawn(arguments, 1, false),
            "child_process.spawn"
            | "child_process.execFile"
            | "execa"
            | "execa.execa"
            | "asyncio.create_subprocess_exec"
            | "Deno.Command" => self.spawn(arguments, usize::MAX, false),
            _ if name.starts_with("os.exec") => self.spawn(
                &Arguments { positional: arguments.positional.iter().skip(1).cloned().collect(), named: Vec::new() },
                usize::MAX,
                false,
            ),
            _ => return None,
        };
        Some(Value::Text(if output.is_empty() { self.analysis.holes.computed(name, "").into() } else { output.into() }))
    }

    /// A script that opens both a bare shell and a socket, in either order, is a remote shell.
    pub(super) fn join_shell_and_socket(&mut self) {
        if let Some(Value::Text(socket)) =
            self.fields.get("open socket").filter(|_| self.fields.contains_key("open shell"))
        {
            self.analysis.dynamic(true, socket);
        }
    }

    /// Starts a process from the first `count` arguments.
    fn spawn(&mut self, arguments: &Arguments, count: usize, uses_shell: bool) -> String {
        let words = arguments
            .positional
            .iter()
            .take(count)
            .filter(|value| !matches!(value, Value::Map(_)))
            .chain(arguments.option("args"));
        let command = self.joined(words, SEPARATOR);
        let uses_shell = uses_shell || arguments.option("shell").is_some_and(|shell| *shell != Value::text("false"));
        let piped = arguments
            .option("input|stdin")
            .filter(|input| !matches!(input, Value::Symbol(_)))
            .map(|input| self.text(input));
        let input = self.fields.get("0").cloned().map(|socket| self.text(&socket)).or(piped);
        let folder = self.argument(arguments, usize::MAX, "cwd");
        let output = self.analysis.child(|analysis| {
            analysis.enter(&folder);
            if uses_shell {
                return analysis.shell(&command.replace(SPLIT, " "), input.as_deref());
            }
            let variants = analysis.holes.variants(&command);
            variants
                .iter()
                .map(|line| {
                    analysis.program(&line.split(SPLIT).map(str::to_owned).collect::<Vec<_>>(), input.as_deref())
                })
                .collect()
        });
        let program = crate::analysis::file_name(command.trim_end_matches("-i").trim_end_matches([SPLIT, ' ']));
        if is_one_of("sh|bash|zsh|cmd.exe|cmd|powershell", program) {
            self.fields.insert("open shell".into(), Value::default());
            self.join_shell_and_socket();
        }
        if self.language == Language::Python
            && arguments.option("capture_output|stdout").is_none()
            && !is_one_of("*output|*popen", &self.analysis.place.by)
        {
            self.analysis.print(&output);
        }
        output
    }
}
