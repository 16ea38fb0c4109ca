//! What judges a trial.

mod number;
mod text;

use crate::{Digest, Node, Problem, Scope, Template};
use serde::Serialize;
use std::sync::Arc;
use text::{Pattern, TextRule};

#[derive(Debug, Serialize)]
pub struct Grader {
    pub name: Arc<str>,
    /// Changes when the grader would judge differently.
    #[serde(skip)]
    pub digest: Digest,
    rule: TextRule,
    /// Picks the part of the output to judge.
    extract: Option<Pattern>,
}

/// A score, and why. A trial that could not be judged has a reason and no score.
#[derive(Debug, Clone, PartialEq)]
pub struct Grade {
    pub score: Option<f64>,
    pub reason: String,
}

impl Grader {
    pub(crate) fn resolve(name: &str, node: &Node) -> Result<Self, Problem> {
        let keys = || TextRule::KINDS.into_iter().chain(["extract"]);
        if let Some((key, node)) = node.entries().find(|(key, _)| !keys().any(|known| known == *key)) {
            return Err(Problem::unknown("key", key, keys()).at(&node.key_origin));
        }
        let kinds: Vec<_> = node.entries().filter(|(key, _)| TextRule::KINDS.contains(&key.as_str())).collect();
        let [(kind, target)] = kinds[..] else {
            let problem = node.problem(format_args!("the grader `{name}` needs exactly one kind"));
            return Err(problem.help(format_args!("give it one of: {}", TextRule::KINDS.join(", "))));
        };
        let extract = node.get("extract").map(Pattern::new).transpose()?;
        let grader = Self { name: name.into(), digest: Digest::default(), rule: TextRule::new(kind, target)?, extract };
        Ok(Self { digest: Digest::of_json(serde_json::json!(grader)), ..grader })
    }

    pub(crate) fn templates(&self) -> impl Iterator<Item = &Template> {
        [self.rule.target()].into_iter().chain(self.extract.as_ref().map(Pattern::template))
    }

    /// Finds an undefined name, an empty target or a malformed pattern before the run.
    pub(crate) fn rehearse(&self, scope: &Scope) -> Result<(), Problem> {
        if self.templates().any(Template::reads_results) {
            return self.templates().try_for_each(|template| template.rehearse(scope));
        }
        self.extract.iter().try_for_each(|pattern| pattern.regex(scope).map(drop))?;
        self.rule.passes("", scope).map(drop)
    }

    pub fn grade(&self, output: &str, scope: &Scope) -> Grade {
        let judge = || {
            let extracted = self.extract.as_ref().map(|pattern| pattern.last_match(output, scope)).transpose()?;
            match extracted {
                Some(None) => Ok((false, "`extract` matches nothing in the output".to_owned())),
                part => self.rule.passes(part.flatten().unwrap_or(output), scope),
            }
        };
        match judge() {
            Ok((passed, reason)) => Grade { score: Some(f64::from(u8::from(passed))), reason },
            Err(problem) => Grade { score: None, reason: Problem::to_string(&problem) },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(spec: &str, output: &str) -> Option<f64> {
        let scope = Scope::default()
            .with("task", minijinja::context! { word => "C++ (1.5)", pattern => "^a.c$", blank => " " });
        Grader::resolve("g", &Node::parse("test", spec).unwrap()).unwrap().grade(output, &scope).score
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
            ("number: none", "4", None),
            ("number: '3,5'", "5", None),
            ("number: 4", "no idea", Some(0.0)),
        ] {
            assert_eq!(check(spec, output), score, "{spec} on {output:?}");
        }
    }
}
