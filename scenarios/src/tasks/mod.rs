//! A task, and how templates see it.

mod formats;
mod source;
mod spool;
mod table;

pub(crate) use source::Source;
pub use spool::Tasks;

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

impl Task {
    pub fn with_input(&self, input: &str) -> Self {
        let fields = Fields::from_iter([("input".to_owned(), input.into())]).into();
        Self { id: self.id.clone(), key: self.key, fields, attachments: Vec::new() }
    }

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
