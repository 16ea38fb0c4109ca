//! The JSON lines as a table that is safe to open in a spreadsheet.

use super::{Export, ExportError, TrialLine, text_of_value};
use indexmap::IndexSet;
use serde_json::{Value, json};
use std::io::{self, Write};

/// A field of the line and, if that is a map, one of its keys.
type Column = (String, Option<String>);

impl Export<'_> {
    pub fn csv(&self, out: &mut dyn Write) -> Result<(), ExportError> {
        let columns = self.columns()?;
        // Quoting all text keeps a cell whole in spreadsheets that also split at semicolons or tabs.
        let mut table = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(out);
        let title = |(field, key): &Column| key.as_ref().map_or_else(|| field.clone(), |key| format!("{field}.{key}"));
        table.write_record(columns.iter().map(title)).map_err(cause)?;
        for row in self.rows() {
            let line = json!(self.line(&row?)?);
            let values = columns.iter().map(|(field, key)| key.as_ref().map_or(&line[field], |key| &line[field][key]));
            table.write_record(values.map(cell)).map_err(cause)?;
        }
        Ok(table.flush()?)
    }

    fn columns(&self) -> Result<Vec<Column>, ExportError> {
        let graders = self.run.variants.values().flat_map(|variant| &variant.graders);
        let graders = IndexSet::<String>::from_iter(graders.map(ToString::to_string));
        let mut fields = IndexSet::new();
        self.run.tasks()?.for_each(|task| fields.extend(task.fields.keys().cloned()));
        let mut columns = Vec::new();
        for (field, value) in json!(TrialLine::default()).as_object().into_iter().flatten() {
            let keys = if field == "fields" { &fields } else { &graders };
            match value {
                Value::Object(_) => columns.extend(keys.iter().map(|key| (field.clone(), Some(key.clone())))),
                _ => columns.push((field.clone(), None)),
            }
        }
        Ok(columns)
    }
}

/// Text that a spreadsheet might run gets a leading apostrophe. A number such as `-5` is harmless, and stays one.
fn cell(value: &Value) -> String {
    let text = text_of_value(value);
    let visible = text.trim_start_matches(|c: char| c.is_whitespace() || c.is_control() || c == '\u{feff}');
    let may_run =
        text.starts_with(['\t', '\r', '\n']) || visible.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if may_run && !text.parse().is_ok_and(f64::is_finite) { format!("'{text}") } else { text }
}

/// Keeps the kind of an I/O error, so that a closed pipe is still known as one.
fn cause(error: csv::Error) -> io::Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => error.into(),
    }
}
