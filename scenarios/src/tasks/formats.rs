//! Reads rows from JSONL, JSON, YAML and tables.

use super::{Fields, Marks, json, table};
use crate::{Node, Problem, document::Value, read_text};
use serde_json::Value as Json;
use std::{ops::ControlFlow, path::Path};

const MAX_FILE_BYTES: u64 = 1 << 30;
const MAX_YAML_BYTES: u64 = 64 << 20;

/// Takes one row, and says whether it wants more.
pub type Sink<'a> = dyn FnMut(Fields, Marks) -> Result<ControlFlow<()>, Problem> + 'a;

pub fn read_file(path: &Path, columns: &[String], sink: &mut Sink) -> Result<(), Problem> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "jsonl" | "ndjson" | "json" => json::read(path, MAX_FILE_BYTES, sink),
        "csv" | "tsv" => table::read(&name, &read_text(path, MAX_FILE_BYTES)?, columns, sink),
        "yaml" | "yml" => read_nodes(&Node::parse(&name, &read_text(path, MAX_YAML_BYTES)?)?, sink),
        _ => Err(Problem::new(format_args!("the format of {name} is not known"))
            .help("save it as .jsonl, .json, .csv, .tsv or .yaml, and end its name with that")),
    }
}

pub fn read_nodes(list: &Node, sink: &mut Sink) -> Result<(), Problem> {
    let items = match &list.value {
        Value::List(items) => items.as_slice(),
        Value::Null => &[],
        _ => return Err(list.problem("expected a list of tasks").help("start each task with `- `")),
    };
    for item in items {
        refuse_cut_values(item)?;
        let fields = fields(item.to_data()).map_err(|problem| problem.at(item.place()))?;
        if sink(fields, Marks::new()).map_err(|problem| problem.at(item.nearest(&["id"]).place()))?.is_break() {
            break;
        }
    }
    Ok(())
}

/// In `{input: Hello, world}` the comma ends the input, and YAML takes the rest for a key.
fn refuse_cut_values(task: &Node) -> Result<(), Problem> {
    let has_no_colon = |after: &str| after.trim_start().starts_with([',', '}']);
    let is_cut =
        |node: &Node| matches!(node.value, Value::Null) && node.key_origin.following().is_some_and(has_no_colon);
    match task.entries().find(|(_, node)| is_cut(node)) {
        Some((rest, node)) => Err(node
            .key_origin
            .problem(format_args!("a comma cuts `{rest}` off from the value before it"))
            .help("between braces, put quotes around a value that holds a comma")),
        None => Ok(()),
    }
}

/// A bare value is a task's input.
pub fn fields(row: Json) -> Result<Fields, Problem> {
    match row {
        Json::Object(fields) => Ok(fields),
        Json::Array(_) | Json::Null => Err(Problem::new("a task is a map of fields, or the text of its input")),
        input => Ok(Fields::from_iter([("input".to_owned(), input)])),
    }
}
