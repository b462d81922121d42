//! Commands that the shell runs itself, because they change it or print fixed text.

use grantwall_core::effect::{Class, Data};

use crate::Language;
use crate::analysis::Analysis;
use crate::analysis::values::{SEPARATOR, SPLIT, is_fixed, is_hole, plain};
use crate::escapes::unescape;

/// The words as a command line that gives exactly them.
pub(crate) fn quote(words: &[String]) -> String {
    words.iter().map(|word| format!("'{}'", word.replace('\'', "'\\''"))).collect::<Vec<_>>().join(" ")
}

/// Escapes can spell any character, and none of them may pass for a hole.
fn unescape_value(value: &str) -> String {
    let piece = |piece: &str| {
        let text = piece.trim_end_matches(is_hole);
        plain(&unescape(text)).into_owned() + &piece[text.len()..]
    };
    value.split_inclusive(is_hole).map(piece).collect()
}

pub(crate) fn printf(format: &str, arguments: &[String]) -> String {
    let format = unescape_value(format);
    let mut arguments = arguments.iter().peekable();
    let mut output = String::new();
    loop {
        let left = arguments.len();
        let mut rest = format.as_str();
        while let Some((before, after)) = rest.split_once('%') {
            output += before;
            let mut after = after.trim_start_matches(|c: char| c.is_ascii_digit() || "-+#. ".contains(c)).chars();
            match after.next() {
                Some('%') | None => output.push('%'),
                Some('b') => output += &unescape_value(arguments.next().map_or("", String::as_str)),
                Some(_) => output += arguments.next().map_or("", String::as_str),
            }
            rest = after.as_str();
        }
        output += rest;
        if arguments.peek().is_none() || arguments.len() == left || output.len() > 1 << 20 {
            return arguments.fold(output, |output, unused| output + unused);
        }
    }
}

impl Analysis<'_> {
    pub(super) fn builtin_or_program(&mut self, argv: &[String], input: Option<&str>) -> String {
        let Some((name, arguments)) = argv.split_first() else { return String::new() };
        let flag_count = arguments.iter().take_while(|word| word.len() > 1 && word.starts_with('-')).count();
        let (flags, operands) = arguments.split_at(flag_count);
        let has = |letter: char| flags.iter().any(|flag| flag.contains(letter));
        match name.as_str() {
            ":" | "true" | "false" | "test" | "[" | "[[" | "wait" | "shopt" | "umask" | "ulimit" | "let"
            | "getopts" | "break" | "continue" | "unalias" | "jobs" | "disown" | "dirs" => {}
            "exit" | "return" => self.scope.has_ended = true,
            "cd" | "pushd" | "popd" => self.change_folder(name, operands.first()),
            "eval" => return self.evaluate(Language::Shell, &arguments.join(" "), input),
            "source" | "." => return self.source_file(operands, input),
            "command" if has('v') || has('V') => {
                return operands.iter().map(|name| format!("/usr/bin/{name}\n")).collect();
            }
            "command" | "builtin" => return self.nested(|this| this.builtin_or_program(operands, input)),
            "exec" => return self.program(operands.get(usize::from(has('a'))..).unwrap_or_default(), input),
            "trap" => {
                if let [code, _, ..] = operands {
                    self.set_trap(code.trim_start_matches('-'));
                }
            }
            "alias" => {
                for (alias, code) in operands.iter().filter_map(|operand| operand.split_once('=')) {
                    self.helper_command(code);
                    self.scope.set(&format!("alias {alias}"), code);
                }
            }
            "hash" if has('p') => {
                if let [program, alias, ..] = operands {
                    self.scope.set(&format!("alias {alias}"), program);
                }
            }
            "set" | "export" | "declare" | "typeset"
                if operands.is_empty() && (flags.is_empty() || (name != "set" && (has('p') || has('x')))) =>
            {
                return self.whole_environment();
            }
            "declare" | "typeset" if has('p') => {
                return operands.iter().map(|operand| self.parameter(operand)).collect();
            }
            "export" | "declare" | "typeset" | "readonly" | "local" => {
                for operand in operands {
                    if self.assign(operand).is_none() && name == "local" {
                        self.scope.set(operand, "");
                    }
                }
            }
            "set" => {
                let turns_off = arguments.iter().any(|word| word.starts_with('+') && word.contains('e'));
                self.scope.exits_on_error =
                    !turns_off && (self.scope.exits_on_error || has('e') || operands.contains(&"errexit".to_owned()));
                if flags.is_empty() && !operands[0].starts_with('+') || flags.last().is_some_and(|flag| flag == "--") {
                    self.set_arguments(operands);
                } else if let Some(at) = arguments.iter().position(|word| word == "--") {
                    self.set_arguments(&arguments[at + 1..]);
                }
            }
            "shift" => {
                if let Some(all) = self.scope.get("@").map(str::to_owned) {
                    let count = operands.first().and_then(|count| count.parse().ok()).unwrap_or(1);
                    let rest =
                        self.map_options(&all, |all| all.split(SPLIT).skip(count).collect::<Vec<_>>().join(SEPARATOR));
                    self.scope.set("@", &rest);
                }
            }
            "unset" if has('f') => {
                operands.iter().for_each(|name| drop(std::rc::Rc::make_mut(&mut self.scope.functions).remove(name)))
            }
            "unset" => operands.iter().for_each(|name| self.scope.set(name, "")),
            "read" | "mapfile" | "readarray" => self.read_variables(arguments, input),
            "history" if has('c') => self.cause(Class::Destroy, "shell.clear_history", "", "erase the shell's history"),
            "printf" if flags.first().is_some_and(|flag| flag == "-v") => {
                if let [variable, format, rest @ ..] = operands {
                    self.assign(&format!("{variable}={}", printf(format, rest)));
                }
            }
            _ => return self.program(argv, input),
        }
        String::new()
    }

    pub(crate) fn echo(arguments: &[String]) -> String {
        let count =
            arguments.iter().take_while(|word| matches!(word.as_str(), "-n" | "-e" | "-E" | "-ne" | "-en")).count();
        let has = |letter| arguments[..count].iter().any(|flag| flag.contains(letter));
        let text = arguments[count..].join(" ");
        // Some shells expand escapes unasked, and a line break is the one that changes what the text would run.
        (if has('e') { unescape_value(&text) } else { text.replace("\\n", "\n") }) + if has('n') { "" } else { "\n" }
    }

    /// A trap can run at any time, so it is analysed now and again at the end, when its variables are set.
    fn set_trap(&mut self, code: &str) {
        let all = format!("{}\n{code}", self.scope.get("trap code").unwrap_or_default());
        self.scope.set("trap code", &all);
        self.child(|this| {
            for after in code.split('$').skip(1) {
                let name =
                    after.trim_start_matches('{').split(|c| !super::syntax::is_name_char(c)).next().unwrap_or_default();
                if this.scope.get(name).is_none() && !matches!(name, "HOME" | "PWD") {
                    let later = this.temporary();
                    this.scope.set(name, &later);
                }
            }
            let output = this.evaluate(Language::Shell, code, None);
            this.print(&output);
        });
    }

    fn change_folder(&mut self, name: &str, operand: Option<&String>) {
        let previous = self.scope.folder.clone();
        let stack = self.scope.get("folder stack").unwrap_or_default().to_owned();
        let target = match (name, operand.map(String::as_str)) {
            ("popd", _) => {
                let (rest, top) = stack.rsplit_once(SPLIT).unwrap_or(("", &previous));
                self.scope.set("folder stack", rest);
                top.to_owned()
            }
            (_, Some("-")) => self.parameter("OLDPWD"),
            (_, Some(folder)) => folder.to_owned(),
            (_, None) => self.parameter("HOME"),
        };
        if name == "pushd" {
            self.scope.set("folder stack", &format!("{stack}{SPLIT}{previous}"));
        }
        // A glob or a fresh temporary folder names something that exists.
        let is_certain = name == "popd"
            || self.is_folder(&target)
            || (!self.holes.is_open(&target)
                && (target.contains('*') || !is_fixed(&target) && target.contains("/tmp.")));
        self.enter(&target);
        self.scope.set("OLDPWD", &previous);
        self.scope.folder_on_failure = (!is_certain).then_some(previous);
    }

    fn source_file(&mut self, operands: &[String], input: Option<&str>) -> String {
        let Some((file, arguments)) = operands.split_first() else { return String::new() };
        self.place.by = "source".to_owned();
        if file == "/dev/stdin" {
            return self.evaluate(Language::Shell, input.unwrap_or_default(), None);
        }
        if !arguments.is_empty() {
            self.set_arguments(arguments);
        }
        self.read(file, false);
        self.run_file(file, Some(Language::Shell), input).unwrap_or_default()
    }

    fn read_variables(&mut self, arguments: &[String], input: Option<&str>) {
        let is_value = |at: usize| {
            at > 0 && arguments[at - 1].starts_with('-') && arguments[at - 1].ends_with(['p', 'd', 'n', 'N', 'u'])
        };
        let names: Vec<&str> = (0..arguments.len())
            .filter(|&at| !arguments[at].starts_with('-') && !is_value(at))
            .map(|at| arguments[at].as_str())
            .collect();
        let value = match input {
            Some(text) if names.len() <= 1 => {
                let text = self.holes.variants(text).join("\n");
                self.holes.choice(text.split(['\n', '\0']).filter(|line| !line.is_empty()).map(str::to_owned))
            }
            Some(text) => self.holes.computed("read", text),
            None => self.holes.unknown("typed input", vec![Data::Computed("read".to_owned())]),
        };
        for name in if names.is_empty() { vec!["REPLY"] } else { names } {
            self.scope.set(name, &value);
        }
    }
}
