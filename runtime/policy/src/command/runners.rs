//! Finds the commands that other commands run: wrappers, shells, interpreters, `xargs` and `find`.

use super::{RUN_DOWNLOAD, UNKNOWN_PROGRAM};
use crate::{
    args::Args,
    judge::Judge,
    paths::{Access, resolve},
    pattern::any_of,
    programs::Wrapper,
    shell::Scope,
    text::{FETCHED, GAPS, PIPE, STORED, UNKNOWN, quoted},
};

const SHELLS: &str = "sh|bash|dash|zsh|ksh|ash|mksh|fish|csh|tcsh";
const PYTHONS: &str = "python|python[23]*|pypy*";
const INTERPRETERS: &str = "perl|ruby|node|nodejs|php|lua|pwsh";
const STDIN: &str = "-|/dev/stdin|/dev/fd/0|/proc/self/fd/0";

/// Each method gives the output of what was run, or `None` if no other command was.
impl Judge<'_> {
    pub(super) fn unwrap(&mut self, wrapper: &Wrapper, own: &Args, scope: &mut Scope, input: &str) -> Option<String> {
        let mut child = scope.clone();
        // These two run a builtin such as `cd` in the same shell.
        let scope = if any_of("command|builtin", &own.program) { scope } else { &mut child };
        scope.venv |= wrapper.venv;
        for folder in own.values(&wrapper.folder) {
            scope.cwd = resolve(&scope.cwd, folder);
        }
        let mut rest = own.rest;
        while let Some(word) = rest.first().filter(|word| *word == "-" || (word.contains('=') && !wrapper.joins)) {
            self.assign(word, scope);
            rest = &rest[1..];
        }
        let scripts: Vec<_> = own.values(&wrapper.script).collect();
        if !scripts.is_empty() {
            // The text of `env -S` holds more of `env`'s own arguments.
            let start = if own.program == "env" { format!("env {}", scripts.join(" ")) } else { scripts.join("\n") };
            let text = rest.iter().fold(start, |text, word| text + " " + &quoted(word));
            Some(self.script(&text, scope, input))
        } else if rest.is_empty() {
            (wrapper.shell && !input.is_empty()).then(|| self.script(input, scope, ""))
        } else if wrapper.joins {
            Some(self.script(&rest.join(" "), scope, input))
        } else {
            Some(self.command(rest, scope, input))
        }
    }

    pub(super) fn runner(&mut self, words: &[String], args: &Args, scope: &mut Scope, input: &str) -> Option<String> {
        match args.program.as_str() {
            "eval" => Some(self.script(words[1..].join(" ").trim_start_matches("-- "), scope, input)),
            "source" | "." => self.script_file(words.get(1)?, scope, input),
            "xargs" | "parallel" => self.xargs(&Args::leading(words, 0), scope, input),
            "find" => self.find(words, scope),
            "git" => {
                self.git_settings(args, scope);
                None
            }
            name if any_of(SHELLS, name) => self.shell(words, scope, input),
            name if any_of(PYTHONS, name) || any_of(INTERPRETERS, name) => self.interpreter(words, scope, input),
            _ => None,
        }
    }

    fn shell(&mut self, words: &[String], scope: &Scope, input: &str) -> Option<String> {
        // `+e` and `+o name` are flags too.
        let dashed = |word: &String| word.strip_prefix('+').map_or_else(|| word.clone(), |flag| format!("-{flag}"));
        let words: Vec<_> = words.iter().map(dashed).collect();
        let own = Args::leading(&words, 0);
        let scope = &mut scope.clone();
        match own.rest.split_first() {
            Some((text, parameters)) if own.has("-c") => {
                scope.parameters = parameters.iter().skip(1).cloned().collect();
                scope.set("0", parameters.first().map_or("sh", String::as_str));
                Some(self.script(text, scope, input))
            }
            _ if own.has("-n") => None,
            Some((file, _)) if !own.has("-s") => self.script_file(file, scope, input),
            _ => self.script_file("-", scope, input),
        }
    }

    fn script_file(&mut self, file: &str, scope: &mut Scope, input: &str) -> Option<String> {
        let text = file.strip_prefix(PIPE).or(any_of(STDIN, file).then_some(input))?;
        (text != STORED.to_string() && !text.is_empty()).then(|| self.script(text, scope, ""))
    }

    /// Other languages are not read. What counts is where their code comes from, and the module of `python -m`.
    fn interpreter(&mut self, words: &[String], scope: &mut Scope, input: &str) -> Option<String> {
        let python = any_of(PYTHONS, &Args::leading(words, 0).program);
        // Python's own flags end with the module's name.
        let prefixes = (2..=words.len().min(8)).map(|end| (end, Args::leading(&words[..end], 0)));
        for (end, own) in prefixes.take_while(|(_, own)| python && own.rest.is_empty()) {
            if let Some(module) = own.values("-m").next() {
                let folder = own.path.rfind('/').map_or("", |slash| &own.path[..=slash]);
                let program = format!("{folder}{}", module.trim_end_matches(".__main__"));
                return Some(self.command(&[&[program], &words[end..]].concat(), &mut scope.clone(), input));
            }
        }
        let own = Args::leading(words, 0);
        let code = match (own.values("-c -e -E -p -r --eval --print").next(), own.rest.first()) {
            (Some(code), _) => code,
            (None, Some(file)) if !any_of(STDIN, file) => file.strip_prefix(PIPE)?,
            _ => input,
        };
        if code.trim_start().starts_with(FETCHED) {
            self.note(RUN_DOWNLOAD, words);
        } else if code.trim() == UNKNOWN.to_string() {
            self.note(UNKNOWN_PROGRAM, words);
        }
        None
    }

    fn xargs(&mut self, own: &Args, scope: &Scope, input: &str) -> Option<String> {
        let (command, listed) =
            own.rest.split_at(own.rest.iter().position(|word| word == ":::").unwrap_or(own.rest.len()));
        let mut items: Vec<String> = listed.iter().skip(1).cloned().collect();
        items.extend(input.split_whitespace().map(|item| item.replace(['"', '\''], "")));
        if items.is_empty() || own.has("-a --arg-file") {
            items.push(UNKNOWN.into());
        }
        let parallel = own.program == "parallel";
        if command.is_empty() {
            return parallel.then(|| self.script(&[input, &listed.join("\n")].concat(), &mut scope.clone(), ""));
        }
        let mut run = |words: &[String]| match parallel {
            true => self.script(&words.join(" "), &mut scope.clone(), ""),
            false => self.command(words, &mut scope.clone(), ""),
        };
        let braces = own.has("-i --replace") || (parallel && command.iter().any(|word| word.contains("{}")));
        let Some(slot) = own.values("-I -J --replace").find(|slot| !slot.is_empty()).or(braces.then_some("{}")) else {
            // With no input it still runs once. Given `sh -c`, it may pass the input whole.
            run(command);
            if command.last().is_some_and(|last| last == "-c") {
                run(&[command, &[input.trim().to_owned()]].concat());
            }
            return Some(run(&[command, &items].concat()));
        };
        let lines = input.lines().filter(|line| line.trim().contains(' ')).map(str::to_owned);
        let mut output = String::new();
        for item in items.into_iter().chain(lines).take(256) {
            output += &run(&filled(command, slot, &item));
        }
        Some(output)
    }

    fn find(&mut self, words: &[String], scope: &Scope) -> Option<String> {
        let mut output = None;
        for action in words.split(|word| word == ";" || word == "+") {
            let Some(start) = action.iter().position(|word| any_of("-exec|-execdir|-ok|-okdir", word)) else {
                continue;
            };
            for path in found(words) {
                let printed = self.command(&filled(&action[start + 1..], "{}", &path), &mut scope.clone(), "");
                output.get_or_insert_with(String::new).push_str(&printed);
            }
        }
        output
    }

    /// Settings given with `-c` can name commands.
    fn git_settings(&mut self, args: &Args, scope: &Scope) {
        for (key, value) in args.values("-c").filter_map(|setting| setting.split_once('=')) {
            let key = key.to_lowercase();
            if key.starts_with("alias.") && !value.starts_with('!') {
                self.script(&format!("git {value}"), &mut scope.clone(), "");
            } else if any_of("alias.*|*.pager|*.editor|*command|*.fsmonitor|*.external|*.helper", &key) {
                self.script(value.trim_start_matches('!'), &mut scope.clone(), "");
            }
        }
    }
}

/// `words` with `item` in each `slot`, or with a gap where that would be too long to judge.
fn filled(words: &[String], slot: &str, item: &str) -> Vec<String> {
    let slots: usize = words.iter().map(|word| word.matches(slot).count()).sum();
    let item = if slots * item.len() > 1 << 16 { &UNKNOWN.to_string() } else { item };
    words.iter().map(|word| word.replace(slot, item)).collect()
}

fn roots(find: &[String]) -> Vec<&str> {
    let operands = find[1..].iter().map(String::as_str).skip_while(|word| any_of("-[HLPEXdsx]|-O?|--", word));
    let roots: Vec<_> = operands.take_while(|word| !word.starts_with(['-', '(', '!'])).collect();
    if roots.is_empty() { vec!["."] } else { roots }
}

/// Paths that stand for all that a `find` command finds.
pub fn found(find: &[String]) -> Vec<String> {
    let plain = !find.iter().any(|word| any_of("-o|-or|-not|!", word));
    let name = find.windows(2).find(|pair| plain && any_of("-name|-iname", &pair[0]) && !pair[1].starts_with(GAPS));
    let name = name.map_or("*", |pair| &pair[1]);
    let within = |root: &str| match root {
        "/" => vec![format!("/{UNKNOWN}"), format!("/etc/{name}")],
        _ => vec![format!("{root}/{name}")],
    };
    roots(find).into_iter().flat_map(within).collect()
}

pub fn deleted_by_find<'a>(words: &'a [String], args: &Args) -> Vec<(Access, &'a str)> {
    let deletes = args.program == "find" && args.has("-delete");
    if deletes { roots(words).into_iter().map(|root| (Access::Delete, root)).collect() } else { Vec::new() }
}
