//! Reads rows from JSONL, JSON, YAML and tables.

use super::{Fields, row_problem, table};
use crate::{
    Node, Problem,
    document::Value,
    read_text,
    recipe::{open_text, unreadable},
};
use serde_json::{Value as Json, value::RawValue};
use std::{
    io::{BufRead, BufReader},
    ops::ControlFlow,
    path::Path,
};

const MAX_FILE_BYTES: u64 = 1 << 30;

/// Takes one row, and says whether it wants more.
pub type Sink<'a> = dyn FnMut(Fields) -> Result<ControlFlow<()>, Problem> + 'a;

pub fn read_file(path: &Path, columns: &[String], sink: &mut Sink) -> Result<(), Problem> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let text = || read_text(path, MAX_FILE_BYTES);
    match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "jsonl" | "ndjson" | "json" => read_json(path, &name, sink),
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

/// One list of rows, or rows one after another, whichever the file holds. Only a list is ever whole in memory.
fn read_json(path: &Path, name: &str, sink: &mut Sink) -> Result<(), Problem> {
    let mut lines = BufReader::new(open_text(path, MAX_FILE_BYTES)?);
    // `text` starts at the line `first`.
    let (mut text, mut first) = (String::new(), 1);
    loop {
        let (wanted, mut is_last) = ((2 * text.len()).max(1 << 20), false);
        while text.len() < wanted && !is_last {
            is_last = lines.read_line(&mut text).map_err(|error| unreadable(path, error))? == 0;
        }
        let rows: Box<dyn Iterator<Item = serde_json::Result<&RawValue>>> =
            match first == 1 && text.trim_start().starts_with('[') {
                true => match serde_json::from_str::<Vec<&RawValue>>(&text) {
                    Ok(_) if !is_last => continue,
                    Ok(list) => Box::new(list.into_iter().map(Ok)),
                    Err(error) => Box::new([Err(error)].into_iter()),
                },
                false => Box::new(serde_json::Deserializer::from_str(&text).into_iter()),
            };
        let mut done = 0;
        for row in rows {
            let row = match row {
                Err(error) if error.is_eof() && !is_last => break,
                row => row.map_err(|error| malformed(name, first, &error))?.get(),
            };
            let start = row.as_ptr().addr() - text.as_ptr().addr();
            let line = || first + text[..start].matches('\n').count() as u64;
            let parsed = serde_json::from_str(row).map_err(Problem::new).and_then(fields);
            if sink(parsed.map_err(|problem| row_problem(name, line(), problem))?)?.is_break() {
                return Ok(());
            }
            done = start + row.len();
        }
        if is_last {
            return Ok(());
        }
        first += text.drain(..done).as_str().matches('\n').count() as u64;
    }
}

fn malformed(name: &str, first_line: u64, error: &serde_json::Error) -> Problem {
    let (said, line) = (error.to_string(), first_line - 1 + error.line() as u64);
    let cause = said.rsplit_once(" at line ").map_or(&*said, |(cause, _)| cause);
    Problem::new(format_args!("{name} is not valid JSON: {cause} at line {line} column {}", error.column()))
        .help("give a list of objects, in UTF-8, or one object on each line")
}

/// A bare value is a task's input.
fn fields(row: Json) -> Result<Fields, Problem> {
    match row {
        Json::Object(fields) => Ok(fields),
        Json::Array(_) | Json::Null => Err(Problem::new("a task is a map of fields, or the text of its input")),
        input => Ok(Fields::from_iter([("input".to_owned(), input)])),
    }
}
