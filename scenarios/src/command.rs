//! A command that the scenario gives: a list of templates, in which no value can become shell syntax.

use crate::{Node, Origin, Problem, Scope, Template, document::Value, template::sole_expression};
use serde::Serialize;
use std::fmt::Write;

const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", "ksh", "ash"];
/// Marks where a value stands in a rendered script. No argument can hold it, so no value can forge it.
const MARK: char = '\0';

#[derive(Debug, Clone, Serialize)]
pub struct Command {
    arguments: Vec<Template>,
    /// The position of the script in `sh -c SCRIPT`.
    #[serde(skip)]
    script: Option<usize>,
}

impl Command {
    pub(crate) fn new(node: &Node) -> Result<Self, Problem> {
        let words: Vec<String> = node.typed()?;
        let nodes = if let Value::List(nodes) = &node.value { nodes.as_slice() } else { std::slice::from_ref(node) };
        if words.first().is_none_or(|program| words.len() == 1 && program.contains(' ') && !program.contains("{{")) {
            let problem = node.problem("a command is a list: the program, then each argument");
            return Err(problem.help("write `[cargo, test]`, or `[sh, -c, 'make && make test']` for shell syntax"));
        }
        let script = script_position(&words);
        let template = |(at, node): (usize, &Node)| {
            if script != Some(at) {
                return Template::of(node);
            }
            if sole_expression(&words[at]).is_some() || (words[at].contains("<<") && words[at].contains("{{")) {
                let help = "a value never becomes shell syntax; pass it as an argument, as in `[sh, -c, 'cat \"$1\"', sh, '{{ task.file }}']`";
                return Err(node.problem("a value cannot be a whole script, or part of a here-document").help(help));
            }
            Template::escaping(&words[at], node.place(), |value| format!("{MARK}{}{MARK}", value.replace(MARK, "")))
        };
        Ok(Self { arguments: nodes.iter().enumerate().map(template).collect::<Result<_, _>>()?, script })
    }

    pub fn templates(&self) -> &[Template] {
        &self.arguments
    }

    /// The program, if it is the same for every task, and where it is named.
    pub fn program(&self) -> Option<(&str, &Origin)> {
        self.arguments.first().filter(|program| program.is_plain()).map(|program| (program.source(), program.origin()))
    }

    pub fn render(&self, scope: &Scope) -> Result<Vec<String>, Problem> {
        let render = |(at, template): (usize, &Template)| {
            let text = template.render(scope)?;
            Ok(if self.script == Some(at) { through_variables(&text) } else { text.replace(MARK, "") })
        };
        self.arguments.iter().enumerate().map(render).collect()
    }
}

fn script_position(words: &[String]) -> Option<usize> {
    let shell = words.iter().position(|word| SHELLS.contains(&word.rsplit('/').next().unwrap_or_default()))?;
    let is_c = |word: &String| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
    let flag = (shell..words.len()).find(|at| is_c(&words[*at]))?;
    (flag + 1..words.len()).find(|at| !words[*at].starts_with('-') && !words[*at - 1].ends_with('o'))
}

/// Assigns each value to a variable before the script starts, where the quoting is known, and reads it from there. A
/// shell never parses what it reads from a variable, so even a misjudged quote cannot let a value run.
fn through_variables(marked: &str) -> String {
    let (mut assignments, mut script, mut quotes) = (String::new(), String::new(), Vec::new());
    for (index, piece) in marked.split(MARK).enumerate() {
        if index % 2 == 0 {
            track_quotes(piece, &mut quotes);
            script += piece;
            continue;
        }
        let _ = write!(assignments, "troupe_{index}={}; ", quote(piece));
        let _ = match quotes.last() {
            Some('"') => write!(script, "${{troupe_{index}}}"),
            Some('\'') => write!(script, "'\"${{troupe_{index}}}\"'"),
            _ => write!(script, "\"${{troupe_{index}}}\""),
        };
    }
    assignments + &script
}

/// `open` holds the quotes and substitutions that are open, innermost last.
fn track_quotes(text: &str, open: &mut Vec<char>) {
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match (open.last(), character) {
            (Some('\''), '\'') | (Some('"'), '"') | (Some('('), ')') | (Some('#'), '\n') => _ = open.pop(),
            (Some('\'' | '#'), _) => {}
            (_, '\\') => _ = characters.next(),
            (_, '$') => open.extend(characters.next_if_eq(&'(')),
            (Some('"'), _) => {}
            (_, '\'' | '"' | '(') => open.push(character),
            (_, ' ' | '\n') => open.extend(characters.next_if_eq(&'#')),
            _ => {}
        }
    }
}

/// `word` as one word of a POSIX shell.
pub fn quote(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:,+@%".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// `argv` as a person would type it.
pub fn command_line(argv: &[String]) -> String {
    argv.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_value_reaches_a_script_as_text_under_any_quoting() {
    let value = "it's \"$(echo no)\" `echo no`; *\n\\";
    for script in [
        "printf %s {{ v }}",
        "printf %s \"{{ v }}\"",
        "printf %s '{{ v }}'",
        ": # don't\nprintf %s \"$(printf %s {{ v }})\"",
    ] {
        let node = Node::parse("test", &serde_json::json!(["env", "sh", "-ec", script]).to_string()).unwrap();
        let argv = Command::new(&node).unwrap().render(&Scope::default().with("v", value)).unwrap();
        let printed = std::process::Command::new(&argv[0]).args(&argv[1..]).output().unwrap().stdout;
        assert_eq!(String::from_utf8(printed).unwrap(), value, "{script}");
    }
}
