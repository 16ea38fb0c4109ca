//! The gate's rules: which commands may run, and which text may not leave.

mod args;
mod command;
mod judge;
mod paths;
mod pattern;
mod programs;
mod redact;
mod rules;
mod shell;
#[cfg(test)]
mod tests;
mod text;

pub use redact::{MARKER, Redactor};

use rules::{Rule, Sheet};
use serde::{Deserialize, Serialize};
use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};
use troupe_scenarios::Problem;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Allow,
    Confirm,
    Block,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Allow => "allow",
            Self::Confirm => "confirm",
            Self::Block => "block",
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Judgement {
    pub level: Level,
    pub rule: String,
    pub why: String,
    /// The effective command that decided it.
    pub command: String,
    /// Asked every time, and never remembered for the session.
    pub destructive: bool,
}

/// Where a command would run.
#[derive(Debug, Clone, Copy)]
pub struct Setting<'a> {
    /// The workspace's absolute path.
    pub cwd: &'a Path,
    /// Other folders that are private to the trial. The first stands for `$TMPDIR`.
    pub own: &'a [PathBuf],
    /// False on a remote host or with no sandbox, where only a user's rule can allow a command.
    pub private: bool,
}

/// The built-in rules, which are read on first use, and any that users have added.
#[derive(Debug, Clone, Default)]
pub struct Policy {
    added: Vec<Arc<Rule>>,
}

impl Policy {
    /// Adds the rules of the file called `name`.
    pub fn extended(mut self, name: &str, yaml: &str) -> Result<Self, Problem> {
        self.added.extend(Sheet::parse(name, yaml)?.rules.into_iter().map(Arc::new));
        Ok(self)
    }

    /// The strictest verdict on anything that `argv` would do. Looks at no file and runs nothing.
    pub fn judge(&self, argv: &[String], setting: &Setting) -> Judgement {
        judge::judge(&self.added, argv, setting)
    }
}
