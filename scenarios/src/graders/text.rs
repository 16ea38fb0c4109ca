//! The graders that compare the output with a target.

use super::number::Number;
use crate::{Node, Problem, Scope, Template, tasks::INVISIBLE};
use regex::Regex;
use serde::Serialize;
use serde_json::Value as Json;
use std::{borrow::Cow, sync::Arc};
use unicode_normalization::UnicodeNormalization;

/// A pattern takes thousands of times its own size while it is compiled.
const MAX_PATTERN_BYTES: usize = 64 << 10;

#[derive(Debug, Serialize)]
pub enum TextRule {
    Contains(Template),
    Equals(Template),
    Regex(Pattern),
    Number(Template),
    /// Each renders a list of targets, of which one is enough.
    ContainsAny(Template),
    EqualsAny(Template),
}

impl TextRule {
    pub const KINDS: [&str; 4] = ["contains", "equals", "regex", "number"];

    pub fn new(kind: &str, target: &Node) -> Result<Self, Problem> {
        let any = target.get("any").filter(|_| target.entries().count() == 1);
        Ok(match kind {
            "contains" if let Some(list) = any => Self::ContainsAny(Template::list(list)?),
            "equals" if let Some(list) = any => Self::EqualsAny(Template::list(list)?),
            "contains" => Self::Contains(Template::of(target)?),
            "equals" => Self::Equals(Template::of(target)?),
            "number" => Self::Number(Template::of(target)?),
            _ => Self::Regex(Pattern::new(target)?),
        })
    }

    pub fn target(&self) -> &Template {
        match self {
            Self::Contains(target) | Self::Equals(target) | Self::Number(target) => target,
            Self::ContainsAny(list) | Self::EqualsAny(list) => list,
            Self::Regex(pattern) => pattern.template(),
        }
    }

    /// A list of texts may be several right answers or one, and the wrong guess would score every output 0.
    pub fn refuse_list(&self, scope: &Scope) -> Result<(), Problem> {
        let (Self::Contains(target) | Self::Equals(target)) = self else { return Ok(()) };
        let Some(name) = target.sole_list_of_texts(scope) else { return Ok(()) };
        Err(target.origin().problem(format_args!("`{name}` is a list, and the grader takes one text")).help(format_args!(
            "if each item is a right answer, write `{{any: {name}}}`; to compare its JSON, write \"{{{{ {name} | tojson }}}}\""
        )))
    }

    /// Whether `output` passes, and what was looked for.
    pub fn passes(&self, output: &str, scope: &Scope) -> Result<(bool, String), Problem> {
        let target = rendered(self.target(), scope)?;
        let quoted = || format!("{:?}", target.trim().chars().take(80).collect::<String>());
        Ok(match self {
            Self::Contains(_) => (fold(output).contains(&fold(&target)), format!("looked for {}", quoted())),
            Self::Equals(_) => (fold(output) == fold(&target), format!("expected {}", quoted())),
            Self::ContainsAny(list) | Self::EqualsAny(list) => {
                let (targets, output) = (alternatives(list, &target)?, fold(output));
                let is_whole = matches!(self, Self::EqualsAny(_));
                let is_met = |target: &String| if is_whole { output == *target } else { output.contains(target) };
                let shown = String::from_iter(target.chars().take(80));
                (targets.iter().any(is_met), format!("looked for any of {shown}"))
            }
            Self::Regex(pattern) => {
                (pattern.regex(scope)?.is_match(output), format!("looked for the pattern {}", quoted()))
            }
            Self::Number(template) => {
                let mark = scope.decimal_mark_of(&target);
                let expected = Number::target(&target, mark).map_err(|problem| problem.at(template.origin()))?;
                // `5 million` also answers a question that asks for millions with 5.
                let meant =
                    |(plain, scaled): (Number, Option<Number>)| scaled.filter(|_| plain != expected).unwrap_or(plain);
                match Number::last_with_scale(output).map(meant) {
                    Some(found) => (found == expected, format!("expected {expected}, found {found}")),
                    None => (false, format!("expected {expected}, found no number")),
                }
            }
        })
    }
}

/// The same for texts that differ only in case, or in ways that no reader can see.
pub fn fold(text: &str) -> String {
    let text = text.trim().replace("\r\n", "\n").to_lowercase();
    if text.is_ascii() {
        return text;
    }
    text.replace(INVISIBLE, "").replace(['\u{a0}', '\u{202f}'], " ").trim().nfc().collect()
}

/// The folded targets in `json`, which `list` has rendered. A lone value is a list of one.
fn alternatives(list: &Template, json: &str) -> Result<Vec<String>, Problem> {
    let items = match serde_json::from_str(json).unwrap_or_default() {
        Json::Array(items) => items,
        // A table's cell can hold a list only as text.
        Json::String(cell) if cell.trim_start().starts_with('[') => serde_json::from_str(&cell).map_err(|_| {
            list.origin().problem(format_args!("`{cell}` is not a JSON list")).help(r#"write it as ["a", "b"]"#)
        })?,
        lone => vec![lone],
    };
    let folded = |item: &Json| fold(&item.as_str().map_or_else(|| item.to_string(), str::to_owned));
    let targets = items.iter().filter(|item| !item.is_null()).map(folded).filter(|target| !target.is_empty());
    let none =
        || list.origin().problem("the grader has no target: its list is empty").help("fill it in, or drop the task");
    Some(Vec::from_iter(targets)).filter(|targets| !targets.is_empty()).ok_or_else(none)
}

fn rendered(target: &Template, scope: &Scope) -> Result<Arc<str>, Problem> {
    target.render_filled(scope).map_err(|problem| problem.about("the grader has no target"))
}

#[derive(Debug, Serialize)]
pub struct Pattern {
    template: Template,
    /// Compiled once if it is the same for every task.
    #[serde(skip)]
    fixed: Option<Regex>,
}

impl Pattern {
    pub fn new(node: &Node) -> Result<Self, Problem> {
        let mut pattern = Self { template: Template::pattern(node)?, fixed: None };
        if pattern.template.is_plain() {
            pattern.fixed = Some(pattern.regex(&Scope::default())?.into_owned());
        }
        Ok(pattern)
    }

    pub fn template(&self) -> &Template {
        &self.template
    }

    pub fn regex(&self, scope: &Scope) -> Result<Cow<'_, Regex>, Problem> {
        if let Some(fixed) = &self.fixed {
            return Ok(Cow::Borrowed(fixed));
        }
        let pattern = rendered(&self.template, scope)?;
        if pattern.len() > MAX_PATTERN_BYTES {
            let limit = MAX_PATTERN_BYTES >> 10;
            let problem = self.template.origin().problem(format_args!("the pattern is over the limit of {limit} KiB"));
            return Err(problem.help("to look for a long text, use `contains`"));
        }
        Regex::new(&pattern).map(Cow::Owned).map_err(|error| {
            let cause = error.to_string();
            let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
            let problem = self.template.origin().problem(format_args!("the pattern is malformed: {cause}"));
            problem.help("patterns are those of Rust's regex crate; in YAML, put them in single quotes")
        })
    }

    /// The last match's first group that took part, or all of the match.
    pub fn last_match<'a>(&self, text: &'a str, scope: &Scope) -> Result<Option<&'a str>, Problem> {
        let last = self.regex(scope)?.captures_iter(text).filter(|found| !found[0].is_empty()).last();
        Ok(last.and_then(|found| found.iter().skip(1).flatten().next().or(found.get(0))).map(|found| found.as_str()))
    }
}
