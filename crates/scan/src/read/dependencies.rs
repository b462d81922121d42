//! Dependency files, and the hooks that run when they are installed.

use grantwall_core::effect::{Code, EffectKind, Package, Standing};
use grantwall_package::parse_config;
use serde_json::Value;

use super::Reader;
use super::config::Locator;
use super::files::base_name;
use super::manifest::urls_in;
use crate::facts::{Act, Site, Voice, Weight};

const INSTALL_HOOKS: [&str; 5] = ["preinstall", "install", "postinstall", "prepare", "prepublish"];

impl Reader<'_> {
    fn depend(&mut self, ecosystem: &str, name: &str, version: Option<&str>, source: Option<&str>, site: Site) {
        let (version, source) = (version.map(str::to_owned), source.map(str::to_owned));
        let package =
            Package { ecosystem: ecosystem.into(), name: name.into(), version, source, standing: Standing::Declared };
        let weight = self.facts.documents[site.document].weight;
        self.facts.acts.push(Act {
            kind: EffectKind::Execute(Code::Package(package)),
            by: String::new(),
            site,
            weight,
            hiding: None,
        });
    }

    /// Reads a file with one requirement or setting to a line, if this is one.
    pub(super) fn dependency_list(&mut self, path: &str, text: &str, site: Site) -> bool {
        let name = base_name(path);
        let is_list = name.ends_with(".txt") && (path.contains("requirements") || name.starts_with("constraints"));
        let is_settings = [".npmrc", ".yarnrc", "pip.conf", "pip.ini"].contains(&name);
        for (line, index) in text.lines().zip(0..).take_while(|_| is_list || is_settings) {
            let line = line.split(" #").next().unwrap_or(line).trim();
            match urls_in(line).next() {
                _ if line.starts_with(['#', ';']) => {}
                Some(url)
                    if is_settings || line.starts_with("--") || line.starts_with("-i") || line.starts_with("-f") =>
                {
                    self.depend(
                        if name.contains("rc") { "npm" } else { "pypi" },
                        "every package",
                        Some("any"),
                        Some(url),
                        site.below(index),
                    );
                }
                _ if is_list => self.requirement(line.trim_start_matches("-e "), site.below(index)),
                _ => {}
            }
        }
        is_list || is_settings
    }

    fn requirement(&mut self, line: &str, site: Site) {
        // The `@` after a user and a password is not the one before a revision.
        let bare = line.split_once("://").and_then(|(scheme, rest)| {
            let at = rest.split(['/', ' ']).next()?.rfind('@')?;
            Some(format!("{scheme}://{}", &rest[at + 1..]))
        });
        let line = bare.as_deref().unwrap_or(line);
        let source = line.split([' ', '@']).find(|word| word.contains("://"));
        let name = line.split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)).next().unwrap_or_default();
        let version = line.split_once("==").and_then(|(_, rest)| rest.trim().split([' ', ';', ',']).next());
        let commit = line
            .rsplit_once('@')
            .map(|(_, rest)| rest.split('#').next().unwrap_or(rest))
            .filter(|rest| is_commit(rest));
        if name.starts_with(char::is_alphanumeric) {
            let name = source.filter(|source| source.starts_with(name)).map_or(name, base_name);
            self.depend("pypi", name, version.filter(|version| !version.contains('*')).or(commit), source, site);
        }
    }

    /// The block at the head of a Python script that lists what it needs.
    pub(super) fn inline_dependencies(&mut self, text: &str, site: Site) {
        const OPENER: &str = "# /// script\n";
        let Some(start) = memchr::memmem::find(text.as_bytes(), OPENER.as_bytes()) else { return };
        let rest = &text[start + OPENER.len()..];
        let block: Vec<&str> =
            rest.lines().take_while(|line| *line != "# ///").map_while(|line| line.strip_prefix('#')).collect();
        if let Ok(metadata) = parse_config(".toml", &block.join("\n"), &self.limits) {
            self.python_project(&metadata, &mut Locator::new(text, site));
        }
    }

    pub(super) fn dependency_manifest(&mut self, name: &str, config: &Value, locator: &mut Locator, weight: Weight) {
        match name {
            "package.json" => self.node_project(config, locator, weight),
            "composer.json" => self.task_scripts(&config["scripts"], locator, weight, |name| {
                name.starts_with("pre-") || name.starts_with("post-")
            }),
            "deno.json" | "deno.jsonc" => self.task_scripts(&config["tasks"], locator, weight, |_| false),
            "pyproject.toml" | "uv.toml" | "Pipfile" => self.python_project(config, locator),
            _ => {}
        }
    }

    fn node_project(&mut self, config: &Value, locator: &mut Locator, weight: Weight) {
        let entries = |key: &str| {
            config[key].as_object().into_iter().flatten().filter_map(|(name, value)| Some((name, value.as_str()?)))
        };
        for (name, wanted) in
            ["dependencies", "devDependencies", "optionalDependencies", "overrides"].into_iter().flat_map(entries)
        {
            let is_exact = wanted.split('.').count() >= 3
                && wanted.starts_with(|c: char| c.is_ascii_digit())
                && !wanted.contains(['x', '*', ' ']);
            let version = is_exact.then_some(wanted).or(wanted.rsplit('#').next().filter(|end| is_commit(end)));
            let is_remote = wanted.contains("://") || wanted.starts_with("git");
            self.depend("npm", name, version, is_remote.then_some(wanted), locator.find(name));
        }
        self.task_scripts(&config["scripts"], locator, weight, |name| INSTALL_HOOKS.contains(&name));
    }

    /// Named commands, each alone or in a list, of which an installer runs some unasked.
    fn task_scripts(&mut self, scripts: &Value, locator: &mut Locator, weight: Weight, is_hook: fn(&str) -> bool) {
        for (name, commands) in scripts.as_object().into_iter().flatten() {
            let weight = if is_hook(name) && weight == Weight::Script { Weight::Unasked } else { Weight::Referenced };
            let commands = commands.as_array().map_or(std::slice::from_ref(commands), Vec::as_slice);
            for command in commands.iter().filter_map(Value::as_str) {
                self.shell(command, locator.find(command), Voice::plain(weight));
            }
        }
    }

    /// The indented lines of a Makefile or a justfile, each of which a shell runs. A command may also stand in a variable.
    pub(super) fn recipes(&mut self, text: &str, site: Site, weight: Weight) {
        let command = |line: &str| {
            let mut parts = line.split("$(");
            let start = parts.next().unwrap_or_default().to_owned();
            // To make, `$(NAME)` is a variable and `$$` a dollar.
            let joined = parts.fold(start, |all, part| match part.split_once(')') {
                Some((name, rest)) if !all.ends_with('$') && !name.contains(' ') => all + "${" + name + "}" + rest,
                _ => all + "$(" + part.trim_start_matches("shell "),
            });
            joined.replace("$$", "$")
        };
        let (mut recipes, mut rest) = (String::new(), String::new());
        let (mut is_recipe, mut goes_on, mut lines_owed) = (false, false, 0);
        for line in text.lines() {
            is_recipe = line.contains("$(shell ") || if goes_on { is_recipe } else { line.starts_with(['\t', ' ']) };
            if is_recipe {
                recipes += &command(if goes_on { line } else { line.trim_start_matches([' ', '\t', '@', '+', '-']) });
            } else if !line.starts_with('#') {
                rest += &command(line.trim_end_matches('\\'));
            }
            recipes.push('\n');
            goes_on = line.ends_with('\\') && !line.starts_with('#');
            // A continued line becomes one, and those after it keep their numbers.
            lines_owed += 1;
            rest += &if goes_on { " ".to_owned() } else { "\n".repeat(std::mem::take(&mut lines_owed)) };
        }
        self.line_by_line(&recipes, site, Voice::plain(weight));
        self.commands_in_text(&rest, site, Voice::plain(weight));
    }

    fn python_project(&mut self, config: &Value, locator: &mut Locator) {
        let extras =
            config["project"]["optional-dependencies"].as_object().into_iter().flat_map(|groups| groups.values());
        let lists = [&config["dependencies"], &config["project"]["dependencies"], &config["build-system"]["requires"]];
        for line in lists.into_iter().chain(extras).filter_map(Value::as_array).flatten().filter_map(Value::as_str) {
            self.requirement(line, locator.find(line));
        }
        let (uv, poetry) = (&config["tool"]["uv"], &config["tool"]["poetry"]);
        let places = [
            &uv["index"],
            &uv["sources"],
            &uv["index-url"],
            &uv["extra-index-url"],
            &poetry["source"],
            &poetry["dependencies"],
            &config["source"],
            &config["index"],
        ];
        for place in places.map(Value::to_string) {
            urls_in(&place)
                .for_each(|url| self.depend("pypi", "some packages", Some("any"), Some(url), locator.find(url)));
        }
    }
}

fn is_commit(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
