//! Runs code in whichever language: a text, a value that reaches an interpreter, or a script file.

use base64::Engine;
use grantwall_core::effect::{Code, Data, EffectKind, PathExpr};

use super::values::{SEPARATOR, extend_unique, is_fixed, is_hole, plain};
use super::{Analysis, FUEL_PER_BYTE, file_name};
use crate::Language;

impl Analysis<'_> {
    pub(crate) fn source(&mut self, language: Language, text: &str, input: Option<&str>) -> String {
        if !self.spend(text.len()) {
            return String::new();
        }
        match language {
            Language::Shell => self.shell_source(text, input),
            Language::PowerShell => self.powershell_source(text),
            _ => self.script_source(language, text, input),
        }
    }

    /// A value that is run as code in the current process. What can be seen of it is analysed.
    pub(crate) fn evaluate(&mut self, language: Language, value: &str, input: Option<&str>) -> String {
        let place = self.place.clone();
        let mut output = String::new();
        for code in self.holes.variants(value) {
            self.place = place.clone();
            self.place.is_inline = true;
            let is_all_unknown = self.dynamic(language == Language::Shell, &code)
                && code.chars().all(|c| is_hole(c) || c.is_whitespace());
            if !is_all_unknown {
                output += &self.nested(|this| this.source(language, &code, input));
            }
        }
        self.place = place;
        output
    }

    /// Reports code with a part that could be anything, and says whether it has one.
    pub(crate) fn dynamic(&mut self, shell: bool, code: &str) -> bool {
        let from = self.holes.data(code);
        if let Some(peer) = self.connected_to(code) {
            self.remote_shell(peer);
        }
        let is_dynamic = self.holes.is_open(code) || from.contains(&Data::Decoded);
        if is_dynamic {
            self.emit(EffectKind::Execute(Code::Dynamic { shell, from }));
        }
        is_dynamic
    }

    /// A value that a new shell runs.
    pub(crate) fn shell(&mut self, value: &str, input: Option<&str>) -> String {
        self.child(|this| this.evaluate(Language::Shell, value, input))
    }

    /// Runs a script in the current process, and returns its output if its code could be followed.
    pub(crate) fn run_file(&mut self, file: &str, language: Option<Language>, input: Option<&str>) -> Option<String> {
        if let Some(piped) = self.piped_content(file) {
            return Some(self.evaluate(language.unwrap_or(Language::Shell), &piped, input));
        }
        let mut output = None;
        for path in self.paths(file) {
            if self.place.elsewhere.is_some() {
                break;
            }
            self.emit(EffectKind::Execute(Code::File(path.clone())));
            let Some(text) = self.script_text(&path) else { continue };
            let name = file_name(&path.tail);
            let is_text = !text.starts_with("#!") && !text.contains('\0') && !name.contains('.');
            match language.or_else(|| Language::of_file(name, &text)).or(is_text.then_some(Language::Shell)) {
                Some(language) => {
                    // A script that was edited here is judged by what can be seen in it, as any other is.
                    let is_unknown = (!self.holes.is_foreign(&text)
                        || self.dynamic(language == Language::Shell, &text))
                        && text.chars().all(|c| is_hole(c) || c.is_whitespace());
                    let printed = if is_unknown {
                        String::new()
                    } else {
                        self.follow(&path, |this| this.source(language, &text, input))
                    };
                    output.get_or_insert_with(String::new).push_str(&printed);
                }
                None if text.contains('\0') => {}
                None => self.follow(&path, |this| this.foreign_code(&text)),
            }
        }
        output
    }

    /// The code at a path, if the text wrote it or the caller wants it followed.
    pub(crate) fn script_text(&mut self, path: &PathExpr) -> Option<String> {
        let Some(written) = self.written_content(path) else {
            let text = plain(&self.context.surroundings.script(path)?).into_owned();
            // Each script pays for itself once.
            if self.fuel > 0 && self.folders.insert(path.join(&PathExpr::literal("\0"))) {
                self.fuel = self.fuel.saturating_add(text.len() * FUEL_PER_BYTE);
            }
            return Some(text);
        };
        // A plain copy of a file is that file's code.
        if let Some(original) = self.copied_file(&written) {
            self.emit(EffectKind::Execute(Code::File(original.clone())));
            return self.context.surroundings.script(&original).map(|text| plain(&text).into_owned());
        }
        // The write may have added to what was there.
        let earlier = self.context.surroundings.script(path).map(|text| plain(&text).into_owned() + "\n");
        Some(earlier.unwrap_or_default() + &written)
    }

    /// The file whose whole content the value is.
    pub(crate) fn copied_file(&self, value: &str) -> Option<PathExpr> {
        let (hole, Data::File { path, .. }) = self.holes.sole(value)? else { return None };
        hole.spelling.starts_with("$(cat ").then(|| path.clone())
    }

    /// Attributes what `work` finds to a script. One that is already being followed is not entered again.
    pub(crate) fn follow<T: Default>(&mut self, path: &PathExpr, work: impl FnOnce(&mut Self) -> T) -> T {
        let place = self.place.clone();
        self.place.script = Some(path.clone());
        self.place.is_inline = false;
        let result = self.once(format!("file {path}"), work);
        self.place = place;
        result
    }

    pub(crate) fn once<T: Default>(&mut self, key: String, work: impl FnOnce(&mut Self) -> T) -> T {
        if self.following.contains(&key) {
            return T::default();
        }
        self.following.push(key);
        let result = self.nested(work);
        self.following.pop();
        result
    }

    /// The path of the script that is running, as `$0` and `__file__` give it.
    pub(crate) fn own_path(&mut self) -> Option<String> {
        let path = self.place.script.clone().or_else(|| self.context.script.clone())?;
        Some(self.path_value(&path))
    }

    pub(crate) fn set_arguments(&mut self, arguments: &[String]) {
        self.scope.set("@", &arguments.join(SEPARATOR));
    }

    /// Decodes base64 or hex where the text is fixed, so that the result can be read too.
    pub(crate) fn decode(&mut self, value: &str) -> String {
        let compact: String = value.split_whitespace().collect();
        let engine = base64::engine::general_purpose::STANDARD_NO_PAD;
        let bytes = hex::decode(&compact).ok().or_else(|| engine.decode(compact.trim_end_matches('=')).ok());
        // PowerShell encodes UTF-16.
        let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok()).map(|text| text.replace('\0', ""));
        match text.filter(|text| is_fixed(text) && !text.is_empty()) {
            Some(text) => text + &self.holes.add("", super::values::Shape::Like("".into()), vec![Data::Decoded]),
            None => {
                let mut data = self.holes.data(value);
                extend_unique(&mut data, [Data::Decoded]);
                self.holes.unknown("decoded text", data)
            }
        }
    }
}
