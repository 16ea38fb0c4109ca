//! Says what is known of a command's output, which a pipe or a substitution may turn into paths or commands.

use super::{CALLERS, FETCHERS, runners::found};
use crate::{
    args::Args,
    paths::Places,
    pattern::any_of,
    shell::Scope,
    text::{FETCHED, NEARBY, PIPE, STORED, blurred, is_nearby, unescaped},
};

pub fn of(words: &[String], args: &Args, scope: &Scope, places: &Places, input: &str) -> String {
    let operands: Vec<&str> = args.texts().collect();
    let nearby = operands.iter().all(|operand| is_nearby(operand));
    let line = match (args.program.as_str(), operands.as_slice()) {
        (name, _) if any_of(FETCHERS, name) || any_of(CALLERS, name) || any_of("http|https|xh|fetch|socat", name) => {
            FETCHED.into()
        }
        ("cd" | "pushd" | "popd" | "set" | "export" | "true" | "false" | ":" | "test" | "[" | "exit" | "read", _) => {
            return String::new();
        }
        ("echo", _) => {
            let text = words[1..].iter().skip_while(|word| any_of("-[neE]|-[neE][neE]", word));
            unescaped(&text.cloned().collect::<Vec<_>>().join(" "))
        }
        ("printf", [format, values @ ..]) => return printf(format, values),
        ("cat", [] | ["-"]) | ("tee", _) => return input.into(),
        ("cat", [pipe]) if pipe.starts_with(PIPE) => return pipe.replacen(PIPE, "", 1),
        ("cat", _) if nearby => return STORED.into(),
        ("sort" | "uniq" | "head" | "tail" | "grep", [] | [_]) if !input.is_empty() && !args.has("-o -c -r") => {
            return input.into();
        }
        ("pwd", _) => scope.cwd.clone(),
        ("git", ["rev-parse"]) if args.has("--show-toplevel") && places.hold(&scope.cwd) => places.workspace.clone(),
        ("mktemp", _) => match (args.values("-p --tmpdir").next(), operands.first()) {
            (None, Some(template)) if !args.has("-t --tmpdir") => (*template).into(),
            (folder, _) => format!("{}/tmp.XXXXXX", folder.unwrap_or(&places.temporary)),
        },
        ("which" | "command" | "realpath" | "readlink", [path]) => (*path).into(),
        ("dirname", [path]) => {
            path.rsplit_once('/').map_or(".", |(folder, _)| if folder.is_empty() { "/" } else { folder }).into()
        }
        ("nproc" | "seq" | "wc", _) => "0".into(),
        ("find", _) => found(words).join("\n"),
        ("ls" | "fd" | "basename", _) | ("git", ["ls-files" | "diff", ..]) if nearby => NEARBY.into(),
        ("grep" | "rg" | "git", _) if nearby && args.has("-l -L --files --files-with-matches") => NEARBY.into(),
        _ => blurred(&(words.concat() + input)),
    };
    line + "\n"
}

fn printf(format: &str, values: &[&str]) -> String {
    let format = unescaped(format);
    let pieces: Vec<&str> = format.split("%s").collect();
    if pieces.iter().any(|piece| piece.contains('%')) || format.len() * values.len() > 1 << 16 {
        return blurred(&values.concat());
    }
    let once = |values: &[&str]| {
        let values = values.iter().copied().take(pieces.len() - 1).chain(std::iter::repeat(""));
        pieces.iter().zip(values).flat_map(|(piece, value)| [*piece, value]).collect::<String>()
    };
    if values.is_empty() { once(&[]) } else { values.chunks((pieces.len() - 1).max(1)).map(once).collect() }
}
