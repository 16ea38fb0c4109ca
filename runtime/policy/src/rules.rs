//! The format of a policy file, and the verdicts that rules give.

use crate::{
    Level,
    args::Args,
    pattern::{Pattern, Reading},
};
use serde::Deserialize;
use std::sync::LazyLock;
use troupe_scenarios::{Node, Problem};

pub static BUILT_IN: LazyLock<Sheet> =
    LazyLock::new(|| Sheet::parse("rules.yaml", include_str!("rules.yaml")).expect("the built-in rules are valid"));

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sheet {
    #[serde(default)]
    pub rules: Vec<Rule>,
}

impl Sheet {
    pub fn parse(name: &str, yaml: &str) -> Result<Self, Problem> {
        let node = Node::parse(name, yaml)?;
        let sheet: Self = node.typed()?;
        match sheet.rules.iter().position(|rule| rule.patterns.is_empty()) {
            None => Ok(sheet),
            Some(index) => {
                let problem =
                    node.nearest(&["rules", &index.to_string(), "match"]).problem("this rule matches nothing");
                Err(problem.help("name a command, as in `match: git push`"))
            }
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    name: String,
    level: Level,
    why: Option<String>,
    #[serde(rename = "match")]
    patterns: Vec<Pattern>,
    #[serde(default)]
    except: Vec<Pattern>,
    #[serde(default)]
    destructive: bool,
    /// The rule passes over a program of the workspace's own, or of its active virtual environment.
    #[serde(default)]
    pub unless_local: bool,
}

impl Rule {
    pub fn verdict(&self, args: &Args) -> Option<Verdict<'_>> {
        let matches = |patterns: &[Pattern], reading| patterns.iter().any(|pattern| pattern.matches(args, reading));
        let level = if self.level == Level::Allow {
            // Allowing `cargo` does not allow whatever has been saved as `./cargo`.
            let allows = |pattern: &Pattern| {
                pattern.matches(args, Reading::Strict) && (args.is_installed() || pattern.names_path(args))
            };
            (self.patterns.iter().any(allows) && !matches(&self.except, Reading::Guessing)).then_some(Level::Allow)?
        } else if !matches(&self.patterns, Reading::Guessing) || matches(&self.except, Reading::Strict) {
            return None;
        } else if matches(&self.patterns, Reading::Wary) {
            self.level
        } else {
            Level::Confirm
        };
        let why = self.why.as_deref().unwrap_or("a rule in the policy says so");
        Some(Verdict { level, rule: &self.name, why, destructive: self.destructive })
    }

    /// Whether the program's name is all that the rule has against it.
    pub fn goes_by_name(&self, args: &Args) -> bool {
        self.patterns.iter().filter(|pattern| pattern.matches(args, Reading::Wary)).all(Pattern::is_only_a_name)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Verdict<'a> {
    pub level: Level,
    pub rule: &'a str,
    pub why: &'a str,
    pub destructive: bool,
}

impl<'a> Verdict<'a> {
    pub const fn confirm(rule: &'a str, why: &'a str) -> Self {
        Self { level: Level::Confirm, rule, why, destructive: false }
    }

    pub const fn block(rule: &'a str, why: &'a str) -> Self {
        Self { level: Level::Block, rule, why, destructive: false }
    }

    pub const fn destructive(self) -> Self {
        Self { destructive: true, ..self }
    }
}
