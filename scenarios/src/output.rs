//! What a step leaves for those after it.

use minijinja::value::{Enumerator, Object, ObjectRepr, Serde, Value};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use std::{fmt, sync::Arc};

#[derive(Debug, Clone, PartialEq)]
pub enum Output {
    Text(Arc<str>),
    Command(Arc<Ran>),
    /// What a schema has checked.
    Data(Arc<Json>),
    /// The last of each seat, or of each item.
    Replies(Arc<[Said]>),
    /// All that was said, in order.
    Dialogue(Arc<[Said]>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Said {
    pub speaker: Arc<str>,
    pub text: Arc<str>,
}

/// To a template, a list of texts that prints with a heading for each.
#[derive(Debug)]
pub(crate) struct Replies(Arc<[Said]>);

impl fmt::Display for Replies {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            &Vec::from_iter(self.0.iter().map(|said| format!("### {}\n\n{}", said.speaker, said.text))).join("\n\n"),
        )
    }
}

impl Object for Replies {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        Some(self.0.get(key.as_usize()?)?.text.clone().into())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.0.len())
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn text_of(json: &Json) -> Arc<str> {
    json.as_str().map_or_else(|| json.to_string().into(), Arc::from)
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
    /// It was still open in its terminal when its script was over.
    Closed,
}

impl Output {
    pub fn text(&self) -> Arc<str> {
        match self {
            Self::Text(text) => text.clone(),
            Self::Command(ran) => ran.to_string().into(),
            Self::Data(json) => text_of(json),
            Self::Replies(replies) => Replies(replies.clone()).to_string().into(),
            Self::Dialogue(said) => said.last().map(|last| last.text.clone()).unwrap_or_default(),
        }
    }

    /// As a later step gets it by default: a dialogue comes whole.
    pub fn in_full(self) -> Self {
        if let Self::Dialogue(said) = self { Self::Replies(said) } else { self }
    }

    /// What it gives to a vote: each speaker's last word, or each item of a list.
    pub fn ballots(&self) -> Vec<Arc<str>> {
        match self {
            Self::Replies(said) | Self::Dialogue(said) => {
                indexmap::IndexMap::<_, _>::from_iter(said.iter().map(|said| (&said.speaker, said.text.clone())))
                    .into_values()
                    .collect()
            }
            Self::Data(json) if let Json::Array(items) = &**json => {
                items.iter().filter(|item| !item.is_null()).map(text_of).collect()
            }
            _ => vec![self.text()],
        }
    }

    pub(crate) fn value(self) -> Value {
        match self {
            Self::Text(text) => text.into(),
            Self::Command(ran) => Value::from_dyn_object(ran),
            Self::Data(json) => Serde(&*json).into(),
            Self::Replies(replies) => Value::from_object(Replies(replies)),
            Self::Dialogue(_) => self.text().into(),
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
            Ending::Closed => f.write_str("still open after its script, and was closed")?,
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
