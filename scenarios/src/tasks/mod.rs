//! Tasks, held as lines of JSON until a trial needs one.

mod formats;
mod source;
mod table;

pub(crate) use source::Source;

use crate::{Digest, Problem};
use minijinja::value::{Enumerator, Object, Serde, Value};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use std::sync::Arc;

pub(crate) type Fields = serde_json::Map<String, Json>;

#[derive(Debug, Serialize, Deserialize)]
pub struct Task {
    pub id: Arc<str>,
    /// Of its fields, so it survives a reordering of the file.
    pub key: Digest,
    pub fields: Arc<Fields>,
    /// Paths of files and folders that come with its input.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct Tasks {
    lines: Arc<String>,
    count: u64,
}

impl Tasks {
    /// Takes back what [`Self::lines`] gave.
    pub fn checked(lines: String) -> serde_json::Result<Self> {
        lines.lines().try_for_each(|line| serde_json::from_str(line).map(|serde::de::IgnoredAny| ()))?;
        Ok(Self::from_lines(lines))
    }

    fn from_lines(lines: String) -> Self {
        Self { count: lines.lines().count() as u64, lines: Arc::new(lines) }
    }

    pub fn lines(&self) -> &str {
        &self.lines
    }

    pub(crate) fn only(&self, key: Digest) -> Self {
        let lines = self.lines.split_inclusive('\n').zip(self.iter());
        Self::from_lines(lines.filter(|(_, task)| task.key == key).map(|(line, _)| line).collect())
    }

    /// Quicker than reading every task.
    pub(crate) fn may_have_attachments(&self) -> bool {
        self.lines.contains("\"attachments\":[")
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn iter(&self) -> impl Iterator<Item = Task> + Send + use<> {
        let (lines, mut offset) = (self.lines.clone(), 0);
        std::iter::from_fn(move || {
            let line = lines[offset..].split_inclusive('\n').next()?;
            offset += line.len();
            serde_json::from_str(line).ok()
        })
    }
}

impl Task {
    pub(crate) fn input(&self) -> Option<Arc<str>> {
        self.text_of("input")
    }

    /// A field as text, unless it is missing or null.
    pub fn text_of(&self, name: &str) -> Option<Arc<str>> {
        field(&self.fields, name).and_then(|input| match input {
            Json::Null => None,
            Json::String(text) => Some(text.as_str().into()),
            other => Some(other.to_string().into()),
        })
    }

    pub(crate) fn field_names(&self) -> Vec<&str> {
        self.fields.keys().map(String::as_str).collect()
    }

    /// The task as templates see it. `input` is what `tasks.input` made of it.
    pub(crate) fn value(&self, input: Option<Arc<str>>) -> Value {
        Value::from_object(TaskValue { id: Some(self.id.clone()), input, fields: self.fields.clone() })
    }
}

/// `Expected Answer` and `expected_answer` name the same field.
fn normal_name(name: &str) -> String {
    name.split(|c: char| c.is_whitespace() || c == '-')
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("_")
        .to_lowercase()
}

fn field<'a>(fields: &'a Fields, name: &str) -> Option<&'a Json> {
    fields.get(name).or_else(|| {
        let name = normal_name(name);
        fields.iter().find(|(key, _)| normal_name(key) == name).map(|(_, value)| value)
    })
}

#[derive(Debug)]
struct TaskValue {
    id: Option<Arc<str>>,
    input: Option<Arc<str>>,
    fields: Arc<Fields>,
}

impl Object for TaskValue {
    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        match (key.as_str()?, &self.id, &self.input) {
            ("id", Some(id), _) if !self.fields.get("id").is_some_and(Json::is_number) => Some(id.clone().into()),
            ("input", _, Some(input)) => Some(input.clone().into()),
            (name, ..) => field(&self.fields, name).map(|value| Serde(value).into()),
        }
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.fields.keys().map(Value::from).collect())
    }
}

fn row_problem(file: &str, line: u64, message: impl std::fmt::Display) -> Problem {
    Problem::new(format_args!("{file}, line {line}: {message}"))
}
