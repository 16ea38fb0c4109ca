//! Follows the builtins and assignments that change what later commands mean.

use crate::{
    args::Args,
    judge::Judge,
    paths::{NOT_PRIVATE, resolve},
    pattern::any_of,
    rules::Verdict,
    shell::Scope,
    text::{UNKNOWN, blurred},
};

const PRELOAD: Verdict = Verdict::confirm("preload", "it loads code into other programs");
const PRELOADS: &str = "LD_PRELOAD|LD_AUDIT|DYLD_INSERT_LIBRARIES|BASH_ENV";
/// Variables that hold a command for some program to run.
const HOOKS: &str = "PAGER|EDITOR|VISUAL|PROMPT_COMMAND|GIT_PAGER|GIT_EDITOR|GIT_SEQUENCE_EDITOR|GIT_EXTERNAL_DIFF";
/// Variables that change which program a name finds, or what it runs.
const STEERING: &str = "*PATH|*_COMMAND|*_OPTIONS|*_WRAPPER|GIT_*|ENV|HOME";

impl Judge<'_> {
    /// Takes in `NAME=value`.
    pub fn assign(&mut self, word: &str, scope: &mut Scope) {
        let Some((target, value)) = word.split_once('=') else { return };
        let name = target.split(['+', '[']).next().unwrap_or(target);
        if any_of(PRELOADS, name) && !value.is_empty() {
            self.note(PRELOAD, &[word.into()]);
        } else if any_of(HOOKS, name) && !value.starts_with(UNKNOWN) {
            self.script(value, &mut scope.clone(), "");
        } else if any_of(STEERING, name) && !self.places.private {
            self.note(NOT_PRIVATE, &[word.into()]);
        }
        if name == "PATH" {
            let first = value.split(':').next().unwrap_or(value);
            scope.venv = first.ends_with("env/bin") && self.places.hold(&resolve(&scope.cwd, first));
        }
        let earlier = if name == target { String::new() } else { scope.get(name).unwrap_or_default() };
        scope.set(name, &(earlier + value));
    }

    pub(super) fn builtin(&mut self, words: &[String], args: &Args, scope: &mut Scope, input: &str) {
        let first = args.texts().next();
        match args.program.as_str() {
            "cd" | "pushd" | "popd" => {
                let target = match (args.program.as_str(), first) {
                    ("popd", _) => scope.folders.pop(),
                    ("cd", None) => scope.get("HOME"),
                    (_, Some("-")) => scope.get("OLDPWD"),
                    _ => first.map(str::to_owned),
                };
                let target = resolve(&scope.cwd, &target.unwrap_or(UNKNOWN.into()));
                let left = std::mem::replace(&mut scope.cwd, target);
                scope.set("OLDPWD", &left);
                scope.folders.extend((args.program == "pushd").then_some(left));
            }
            "export" | "declare" | "typeset" | "local" | "readonly" => {
                args.texts().for_each(|word| self.assign(word, scope));
            }
            "unset" => args.texts().for_each(|name| scope.set(name, "")),
            "read" | "mapfile" | "readarray" => {
                let whole = args.operands.len() == 1 && !input.is_empty();
                let line = if whole { input.trim().to_owned() } else { blurred(input) };
                args.texts().for_each(|name| scope.set(name, &line));
            }
            "printf" if args.has("-v") => scope.set(first.unwrap_or_default(), &blurred(&words.concat())),
            "set" if words.get(1).is_some_and(|word| word == "--" || !word.starts_with(['-', '+'])) => {
                scope.parameters = args.texts().map(str::to_owned).collect();
            }
            "shift" => {
                let count = first.and_then(|count| count.parse().ok()).unwrap_or(1);
                scope.parameters.drain(..scope.parameters.len().min(count));
            }
            "source" | "." => {
                let script = resolve(&scope.cwd, first.unwrap_or_default());
                scope.venv |= script.ends_with("/bin/activate") && self.places.hold(&script);
            }
            "deactivate" => scope.venv = false,
            "trap" if args.operands.len() > 1 => self.functions.later.extend(first.map(str::to_owned)),
            "alias" => {
                for (name, text) in args.texts().filter_map(|word| word.split_once('=')) {
                    self.script(&format!("{name}() {{ {text} \"$@\"\n}}"), &mut scope.clone(), "");
                }
            }
            _ => {}
        }
    }
}
