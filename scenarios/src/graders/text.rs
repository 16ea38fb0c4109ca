//! The graders that compare the output with a target.

use super::{any::Any, number::Number};
use crate::{Node, Problem, Scope, Template, document::Value, tasks::INVISIBLE};
use regex::Regex;
use serde::Serialize;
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
    ContainsAny(Any),
    EqualsAny(Any),
}

impl TextRule {
    pub const KINDS: [&str; 4] = ["contains", "equals", "regex", "number"];

    pub fn new(kind: &str, target: &Node) -> Result<Self, Problem> {
        let any = target.get("any").filter(|_| target.entries().count() == 1);
        let is_list = matches!(target.value, Value::List(_));
        Ok(match kind {
            "contains" if let Some(list) = any => Self::ContainsAny(Any::new(list)?),
            "equals" if let Some(list) = any => Self::EqualsAny(Any::new(list)?),
            _ if any.is_some() || (is_list && kind != "regex") => {
                return Err(target.problem(format_args!("`{kind}` takes one target here")).help(
                    "`contains` and `equals` take several right answers as `{any: [a, b]}`; put a text in quotes",
                ));
            }
            "contains" => Self::Contains(Template::of(target)?),
            "equals" => Self::Equals(Template::of(target)?),
            "number" => Self::Number(Template::of(target)?),
            _ => Self::Regex(Pattern::new(target)?),
        })
    }

    pub fn targets(&self) -> &[Template] {
        match self {
            Self::Contains(target) | Self::Equals(target) | Self::Number(target) => std::slice::from_ref(target),
            Self::ContainsAny(any) | Self::EqualsAny(any) => any.templates(),
            Self::Regex(pattern) => std::slice::from_ref(pattern.template()),
        }
    }

    /// A list may be several right answers or one, and the wrong guess would give wrong scores.
    pub fn refuse_list(&self, scope: &Scope) -> Result<(), Problem> {
        let mut lists = self.targets().iter().filter_map(|target| Some((target, target.sole_list(scope)?)));
        let is_meant = |first: &minijinja::Value| matches!(self, Self::Equals(_)) && first.as_str().is_none();
        let Some((target, (name, _))) = lists.find(|(_, (_, first))| !is_meant(first)) else { return Ok(()) };
        Err(target.origin().problem(format_args!("`{name}` is a list, and the grader takes one text")).help(format_args!(
            "if each item is a right answer, give `contains` or `equals` `{{any: {name}}}`; to compare its JSON, write \
             \"{{{{ {name} | tojson }}}}\""
        )))
    }

    /// Whether `output` passes, and what was looked for.
    pub fn passes(&self, output: &str, scope: &Scope) -> Result<(bool, String), Problem> {
        let quoted = |target: &str| format!("{:?}", target.trim().chars().take(80).collect::<String>());
        Ok(match self {
            Self::Contains(target) => {
                let target = rendered(target, scope)?;
                (fold(output).contains(&fold(&target)), format!("looked for {}", quoted(&target)))
            }
            Self::Equals(target) => {
                let target = rendered(target, scope)?;
                (fold(output) == fold(&target), format!("expected {}", quoted(&target)))
            }
            Self::ContainsAny(any) | Self::EqualsAny(any) => {
                let (targets, output, is_whole) =
                    (any.targets(scope)?, fold(output), matches!(self, Self::EqualsAny(_)));
                let is_met = |target: &String| if is_whole { output == *target } else { output.contains(target) };
                (targets.iter().any(is_met), format!("looked for any of {}", quoted(&targets.join(" | "))))
            }
            Self::Regex(pattern) => {
                let target = quoted(&rendered(pattern.template(), scope)?);
                (pattern.regex(scope)?.is_match(output), format!("looked for the pattern {target}"))
            }
            Self::Number(template) => {
                let target = rendered(template, scope)?;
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
