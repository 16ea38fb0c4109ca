//! What a step leaves for those after it.

use minijinja::value::{Object, ObjectRepr, Value};
use serde::{Deserialize, Serialize};
use std::{fmt, sync::Arc};

#[derive(Debug, Clone, PartialEq)]
pub enum Output {
    Text(Arc<str>),
    Command(Arc<Ran>),
}

/// How a command ended, and what it printed, redacted and bounded. Journals store it, so it never changes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ran {
    pub ending: Ending,
    pub stdout: Arc<str>,
    pub stderr: Arc<str>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Code(i32),
    Signal(i32),
    TimedOut,
    /// troupe stopped while it ran, and it is not run again.
    Unknown,
}

impl Output {
    pub fn text(&self) -> Arc<str> {
        match self {
            Self::Text(text) => text.clone(),
            Self::Command(ran) => ran.to_string().into(),
        }
    }

    pub(crate) fn value(self) -> Value {
        match self {
            Self::Text(text) => text.into(),
            Self::Command(ran) => Value::from_dyn_object(ran),
        }
    }
}

impl Ran {
    pub fn silent(ending: Ending) -> Self {
        Self { ending, stdout: Arc::default(), stderr: Arc::default() }
    }

    pub fn succeeded(&self) -> bool {
        self.ending == Ending::Code(0)
    }
}

impl fmt::Display for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ending {
            Ending::Code(code) => write!(f, "exit code {code}")?,
            Ending::Signal(signal) => write!(f, "killed by signal {signal}")?,
            Ending::TimedOut => f.write_str("timed out, and was killed")?,
            Ending::Unknown => f.write_str("outcome unknown: the run was interrupted while this command ran")?,
        }
        let streams = [("stdout", &self.stdout), ("stderr", &self.stderr)];
        let mut printed = streams.into_iter().filter(|(_, text)| !text.is_empty());
        printed.try_for_each(|(name, text)| write!(f, "\n--- {name}\n{}", text.trim_end_matches('\n')))
    }
}

impl Object for Ran {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        Some(match (key.as_str()?, self.ending) {
            ("exit_code", Ending::Code(code)) => code.into(),
            ("exit_code", _) => ().into(),
            ("stdout", _) => self.stdout.clone().into(),
            ("stderr", _) => self.stderr.clone().into(),
            _ => return None,
        })
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
