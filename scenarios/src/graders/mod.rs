//! What judges a trial.

mod any;
mod judge;
mod number;
mod run;
mod text;

use crate::{Agent, Digest, Node, Origin, Problem, Scope, Template};
use serde::Serialize;
use std::sync::Arc;
use text::TextRule;

pub use judge::Judge;
pub(crate) use number::Number;
pub use run::RunRule;
pub(crate) use text::{Pattern, fold};

#[derive(Debug, Serialize)]
pub struct Grader {
    pub name: Arc<str>,
    /// Changes when the grader would judge differently.
    #[serde(skip)]
    pub digest: Digest,
    pub rule: Rule,
    /// Picks the part of the output to judge.
    extract: Option<Pattern>,
}

#[derive(Debug, Serialize)]
pub enum Rule {
    Text(TextRule),
    Run(Box<RunRule>),
    Judge(Box<Judge>),
    Custom(CustomRule),
}

/// A grader that the Rust program which runs the scenario gives.
#[derive(Debug, Serialize)]
pub struct CustomRule {
    pub name: String,
    #[serde(skip)]
    pub origin: Origin,
}

/// A score, and why. A trial that could not be judged has a reason and no score.
#[derive(Debug, Clone, PartialEq)]
pub struct Grade {
    pub score: Option<f64>,
    pub reason: String,
}

impl Grader {
    /// `cast` makes a judge of a map of settings.
    pub(crate) fn resolve(
        name: &str,
        node: &Node,
        cast: &mut dyn FnMut(&Node) -> Result<Agent, Problem>,
    ) -> Result<Self, Problem> {
        let kinds = || TextRule::KINDS.into_iter().chain(["run", "judge", "custom"]);
        let options = RunRule::OPTIONS.into_iter().filter(|_| node.get("run").is_some()).chain(["extract"]);
        let options = options.chain(Judge::OPTIONS.into_iter().filter(|_| node.get("judge").is_some()));
        let keys: Vec<&str> = kinds().chain(options).collect();
        if let Some((key, node)) = node.entries().find(|(key, _)| !keys.contains(&key.as_str())) {
            return Err(Problem::unknown("key", key, keys).at(&node.key_origin));
        }
        let rule = match Vec::from_iter(node.entries().filter(|(key, _)| kinds().any(|kind| kind == *key)))[..] {
            [(kind, command)] if kind == "run" => Rule::Run(RunRule::new(node, command)?.into()),
            [(kind, rubric)] if kind == "judge" => Rule::Judge(Judge::new(node, rubric, cast)?.into()),
            [(kind, name)] if kind == "custom" => {
                Rule::Custom(CustomRule { name: name.typed()?, origin: name.place().clone() })
            }
            [(kind, target)] => Rule::Text(TextRule::new(kind, target)?),
            _ => {
                let problem = node.problem(format_args!("the grader `{name}` needs exactly one kind"));
                return Err(problem.help(format_args!("give it one of: {}", Vec::from_iter(kinds()).join(", "))));
            }
        };
        let extract = node.get("extract").map(Pattern::new).transpose()?;
        let grader = Self { name: name.into(), digest: Digest::default(), rule, extract };
        Ok(Self { digest: Digest::of_json(serde_json::json!(grader)), ..grader })
    }

    pub fn as_run(&self) -> Option<&RunRule> {
        if let Rule::Run(rule) = &self.rule { Some(rule) } else { None }
    }

    pub fn as_judge(&self) -> Option<&Judge> {
        if let Rule::Judge(judge) = &self.rule { Some(judge) } else { None }
    }

    pub fn as_custom(&self) -> Option<&CustomRule> {
        if let Rule::Custom(rule) = &self.rule { Some(rule) } else { None }
    }

    pub(crate) fn targets(&self) -> &[Template] {
        if let Rule::Text(rule) = &self.rule { rule.targets() } else { &[] }
    }

    pub(crate) fn templates(&self) -> impl Iterator<Item = &Template> {
        let of_run = self.as_run().into_iter().flat_map(RunRule::templates);
        self.targets()
            .iter()
            .chain(of_run)
            .chain(self.as_judge().into_iter().flat_map(Judge::templates))
            .chain(self.extract.as_ref().map(Pattern::template))
    }

    /// Finds an undefined name, an empty target or a malformed pattern before the run.
    pub(crate) fn rehearse(&self, scope: &Scope) -> Result<(), Problem> {
        match &self.rule {
            Rule::Text(rule) if !self.templates().any(Template::reads_results) => {
                self.extract.iter().try_for_each(|pattern| pattern.regex(scope).map(drop))?;
                rule.refuse_list(scope)?;
                rule.passes("", scope).map(drop)
            }
            _ => self.templates().try_for_each(|template| template.rehearse(scope)),
        }
    }

    /// The part of `output` to judge, or else the grade.
    pub fn judged_part<'a>(&self, output: &'a str, scope: &Scope) -> Result<&'a str, Grade> {
        let Some(pattern) = &self.extract else { return Ok(output) };
        let nothing = || Grade::new(0.0, "`extract` matches nothing in the output");
        pattern.last_match(output, scope)?.ok_or_else(nothing)
    }

    /// `None` if it takes more than the output to tell.
    pub fn grade(&self, output: &str, scope: &Scope) -> Option<Grade> {
        let Rule::Text(rule) = &self.rule else { return None };
        let judge = || {
            let (passed, reason) = rule.passes(self.judged_part(output, scope)?, scope)?;
            Ok(Grade::new(f64::from(u8::from(passed)), reason))
        };
        Some(judge().unwrap_or_else(|grade| grade))
    }
}

impl Grade {
    pub fn new(score: f64, reason: impl Into<String>) -> Self {
        Self { score: Some(score), reason: reason.into() }
    }

    /// For a trial that could not be judged. It is left out of the means, and judged again at the next resume.
    pub fn none(reason: impl Into<String>) -> Self {
        Self { score: None, reason: reason.into() }
    }
}

impl From<Problem> for Grade {
    fn from(problem: Problem) -> Self {
        Self::none(problem.message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(spec: &str, output: &str) -> Option<f64> {
        let scope = Scope::default()
            .with("task", minijinja::context! { word => "C++ (1.5)", pattern => "^a.c$", blank => " ", all => vec!["C++", "", "<b>"], cell => "[1, \"x\", 'y', 2.50]" });
        Grader::resolve("g", &Node::parse("test", spec).unwrap(), &mut |_| unreachable!())
            .unwrap()
            .grade(output, &scope)
            .unwrap()
            .score
    }

    #[test]
    fn text_rules() {
        for (spec, output, score) in [
            ("contains: ' ÉTÉ '", "un été chaud", Some(1.0)),
            ("contains: winter", "un été chaud", Some(0.0)),
            ("equals: 1.50", " 1.50\n", Some(1.0)),
            ("equals: no", "No", Some(1.0)),
            ("equals: un été", "un\u{a0}e\u{301}te\u{301}", Some(1.0)),
            ("equals: no", "not", Some(0.0)),
            ("equals: \"a\\r\\nb\"", "a\nb", Some(1.0)),
            ("{equals: b, extract: 'answer: (\\w)'}", "answer: a. No, answer: B", Some(1.0)),
            ("{equals: b, extract: 'answer: (\\w)'}", "b", Some(0.0)),
            ("regex: 'DEAL\\D*\\d'", "DEAL at 5", Some(1.0)),
            ("regex: 'is {{ task.word }}$'", "it is C++ (1.5)", Some(1.0)),
            ("regex: 'is {{ task.word }}$'", "it is CC 125", Some(0.0)),
            ("regex: '{{ task.pattern }}'", "abc", Some(1.0)),
            ("contains: '{{ task.blank }}'", "anything", None),
            ("contains: {any: task.all}", "it is c++.", Some(1.0)),
            ("contains: {any: '{{ task.all }}'}", "it is C", Some(0.0)),
            ("equals: {any: task.all}", " <B> ", Some(1.0)),
            ("equals: {any: task.all}", "it is C++", Some(0.0)),
            ("equals: {any: task.cell}", "1", Some(1.0)),
            ("equals: {any: task.word}", "c++ (1.5)", Some(1.0)),
            ("equals: {any: [yes, 2]}", "2", Some(1.0)),
            ("equals: {any: ['{{ task.blank }}', '{{ task.word }}']}", "c++ (1.5)", Some(1.0)),
            ("equals: {any: task.cell}", "2.50", Some(1.0)),
            ("contains: {any: ['{{ task.blank }}']}", "anything", None),
            ("contains: {any: '[task.word, task.wrod]'}", "C++ (1.5)", None),
            ("contains: {any: '[task.all]'}", "anything", None),
            ("number: none", "4", None),
            ("number: '3,5'", "5", None),
            ("number: 4", "no idea", Some(0.0)),
            ("number: 1200000", "about **1.2** million.", Some(1.0)),
            ("number: 1.2", "1.2 million", Some(1.0)),
            ("number: 1.2 million", "1,200,000", Some(1.0)),
            ("number: 1.2 million", "1.2 billion", Some(0.0)),
            ("number: 1.2 million", "1.2", Some(0.0)),
        ] {
            assert_eq!(check(spec, output), score, "{spec} on {output:?}");
        }
    }
}
