//! A task, and how templates see it.

mod decimals;
mod formats;
mod header;
mod json;
mod source;
mod spool;
mod table;

pub(crate) use decimals::DecimalMark;
pub(crate) use source::Source;
pub use spool::Tasks;

use crate::{Digest, Problem};
use minijinja::value::{Enumerator, Object, Serde, Value};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use std::{collections::BTreeMap, sync::Arc};

pub(crate) type Fields = serde_json::Map<String, Json>;
/// By a cell's text, for the cells whose numbers may not have a decimal point.
type Marks = BTreeMap<String, DecimalMark>;

/// What comes along unseen when text is pasted, or files are joined.
pub(crate) const INVISIBLE: [char; 6] = ['\u{feff}', '\u{200b}', '\u{200e}', '\u{200f}', '\u{2060}', '\u{ad}'];
const MAX_TASK_BYTES: usize = 64 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub struct Task {
    pub id: Arc<str>,
    /// Of its fields, so it survives a reordering of the file.
    pub key: Digest,
    pub fields: Arc<Fields>,
    /// Paths of files and folders that come with its input.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<String>,
    #[serde(default, skip_serializing_if = "Marks::is_empty")]
    decimal_marks: Arc<Marks>,
}

impl Task {
    pub fn with_input(&self, input: &str) -> Self {
        let fields = Fields::from_iter([("input".to_owned(), input.into())]).into();
        Self { id: self.id.clone(), key: self.key, fields, attachments: Vec::new(), decimal_marks: Arc::default() }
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
        let (fields, decimal_marks) = (self.fields.clone(), self.decimal_marks.clone());
        Value::from_object(TaskValue { id: Some(self.id.clone()), input, fields, decimal_marks })
    }
}

/// `Expected Answer` and `expected_answer` name the same field.
fn normal_name(name: &str) -> String {
    name.split(|c: char| c.is_whitespace() || c == '-')
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("_")
        .replace(INVISIBLE, "")
        .to_lowercase()
}

fn field<'a>(fields: &'a Fields, name: &str) -> Option<&'a Json> {
    fields.get(name).or_else(|| {
        let name = normal_name(name);
        fields.iter().find(|(key, _)| normal_name(key) == name).map(|(_, value)| value)
    })
}

#[derive(Debug, Default)]
struct TaskValue {
    id: Option<Arc<str>>,
    input: Option<Arc<str>>,
    fields: Arc<Fields>,
    decimal_marks: Arc<Marks>,
}

pub(crate) fn decimal_mark_in(task: &Value, cell: &str) -> Option<DecimalMark> {
    task.downcast_object_ref::<TaskValue>()?.decimal_marks.get(cell.trim()).copied()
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

fn task_too_large(file: &str, line: u64) -> Problem {
    row_problem(file, line, format_args!("the task is over the limit of {} MiB", MAX_TASK_BYTES >> 20))
        .help("look for a quote or a bracket that is never closed, or give large inputs as `attachments`")
}
