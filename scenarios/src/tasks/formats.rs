//! Reads rows from JSONL, JSON, YAML and tables.

use super::{Fields, row_problem, table};
use crate::{Node, Problem, document::Value, read_text};
use serde_json::{Value as Json, value::RawValue};
use std::{ops::ControlFlow, path::Path};

const MAX_FILE_BYTES: u64 = 1 << 30;

/// Takes one row, and says whether it wants more.
pub type Sink<'a> = dyn FnMut(Fields) -> Result<ControlFlow<()>, Problem> + 'a;

pub fn read_file(path: &Path, columns: &[String], sink: &mut Sink) -> Result<(), Problem> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let text = || read_text(path, MAX_FILE_BYTES);
    match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "jsonl" | "ndjson" | "json" => read_json(&name, &text()?, sink),
        "csv" | "tsv" => table::read(&name, &text()?, columns, sink),
        "yaml" | "yml" => read_nodes(&Node::parse(&name, &text()?)?, sink),
        _ => Err(Problem::new(format_args!("the format of {name} is not known"))
            .help("end the file's name with .jsonl, .json, .csv, .tsv or .yaml")),
    }
}

pub fn read_nodes(list: &Node, sink: &mut Sink) -> Result<(), Problem> {
    let items = match &list.value {
        Value::List(items) => items.as_slice(),
        Value::Null => &[],
        _ => return Err(list.problem("expected a list of tasks").help("start each task with `- `")),
    };
    for item in items {
        let fields = fields(item.to_data()).map_err(|problem| problem.at(item.place()))?;
        if sink(fields).map_err(|problem| problem.at(item.nearest(&["id"]).place()))?.is_break() {
            break;
        }
    }
    Ok(())
}

/// One list of rows, or rows one after another, whichever the file holds.
fn read_json(name: &str, text: &str, sink: &mut Sink) -> Result<(), Problem> {
    let malformed = |error: serde_json::Error| {
        Problem::new(format_args!("{name} is not valid JSON: {error}"))
            .help("give a list of objects, or one object on each line")
    };
    let rows: Box<dyn Iterator<Item = serde_json::Result<&RawValue>>> = if text.trim_start().starts_with('[') {
        Box::new(serde_json::from_str::<Vec<&RawValue>>(text).map_err(malformed)?.into_iter().map(Ok))
    } else {
        Box::new(serde_json::Deserializer::from_str(text).into_iter())
    };
    for row in rows {
        let row = row.map_err(malformed)?.get();
        let line = || text[..row.as_ptr().addr() - text.as_ptr().addr()].matches('\n').count() as u64 + 1;
        let parsed = serde_json::from_str(row).map_err(Problem::new).and_then(fields);
        if sink(parsed.map_err(|problem| row_problem(name, line(), problem))?)?.is_break() {
            break;
        }
    }
    Ok(())
}

/// A bare value is a task's input.
fn fields(row: Json) -> Result<Fields, Problem> {
    match row {
        Json::Object(fields) => Ok(fields),
        Json::Array(_) | Json::Null => Err(Problem::new("a task is a map of fields, or the text of its input")),
        input => Ok(Fields::from_iter([("input".to_owned(), input)])),
    }
}
