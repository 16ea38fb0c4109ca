//! Reads rows from a table as spreadsheets save it: any usual separator, a title above the header, empty rows.

use super::{Fields, formats::Sink, normal_name, row_problem};
use crate::Problem;
use csv::{ReaderBuilder, StringRecord, StringRecordsIntoIter};
use std::cmp::Reverse;

/// How far down the header may be.
const TITLE_ROWS: usize = 20;

/// `columns` are those that the scenario reads.
pub fn read(name: &str, text: &str, columns: &[String], sink: &mut Sink) -> Result<(), Problem> {
    let Some((separator, skipped)) = find_header(text, columns) else { return Ok(()) };
    // The parser forgives a stray quote, and then swallows rows. Tab-separated files often have no quoting at all.
    let stray = stray_quote(text, separator);
    if let Some(line) = stray.filter(|_| separator != b'\t') {
        return Err(row_problem(name, line, "a quoted cell does not end at its quote")
            .help("close it, and double any quote inside it"));
    }
    let mut rows = records(text, separator, stray.is_none()).skip(skipped);
    let header: Vec<String> = rows.next().and_then(Result::ok).iter().flatten().map(normal_name).collect();
    if let Some((_, twice)) =
        header.iter().enumerate().find(|(at, column)| !column.is_empty() && header[..*at].contains(column))
    {
        return Err(Problem::new(format_args!("{name} has two columns named `{twice}`")).help("rename one of them"));
    }
    for row in rows {
        let row = row.map_err(|error| Problem::new(format_args!("{name}: {error}")))?;
        let line = row.position().map_or(0, |position| position.line());
        if filled(&row) == 0 {
            continue;
        }
        if row.iter().skip(header.len()).any(|cell| !cell.trim().is_empty()) {
            let problem =
                row_problem(name, line, format_args!("{} cells, but the header has {}", row.len(), header.len()));
            return Err(problem.help(format_args!("put quotes around a cell that holds {:?}", separator as char)));
        }
        let cells = header.iter().zip(row.iter().chain(std::iter::repeat(""))).filter(|(column, _)| !column.is_empty());
        let fields: Fields =
            cells.map(|(column, cell)| (column.clone(), unpadded(cell).replace("\r\n", "\n").into())).collect();
        if sink(fields)?.is_break() {
            break;
        }
    }
    Ok(())
}

/// The separator, and the number of rows above the header. The header is the first row that names a wanted column or,
/// failing that, the first of the widest rows under the separator that splits the most rows.
fn find_header(text: &str, columns: &[String]) -> Option<(u8, usize)> {
    let candidates = b",;\t|".iter().flat_map(|separator| {
        let rows: Vec<StringRecord> = records(text, *separator, true).take(TITLE_ROWS).flatten().collect();
        let split = rows.iter().filter(|row| row.len() > 1).count();
        rows.into_iter().enumerate().map(move |(skipped, row)| (*separator, split, skipped, row))
    });
    let best = candidates.filter(|(.., row)| filled(row) > 0).min_by_key(|(_, split, skipped, row)| {
        match row.iter().any(|cell| columns.contains(&normal_name(cell))) {
            true => (false, *skipped, Reverse(row.len()), Reverse(0), 0),
            false => (true, 0, Reverse(*split), Reverse(filled(row).min(2)), *skipped),
        }
    });
    best.map(|(separator, _, skipped, _)| (separator, skipped))
}

fn records(text: &str, separator: u8, is_quoted: bool) -> StringRecordsIntoIter<&[u8]> {
    ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .quoting(is_quoted)
        .from_reader(text.as_bytes())
        .into_records()
}

/// The line of the first quoted cell whose closing quote is missing, or is followed by more text.
fn stray_quote(text: &str, separator: u8) -> Option<u64> {
    let (bytes, mut at) = (text.as_bytes(), 0);
    let ends_cell = |byte: &u8| [separator, b'\n', b'\r'].contains(byte);
    while at < bytes.len() {
        let start = at;
        while bytes.get(at) == Some(&b'"') {
            at = bytes[at + 1..].iter().position(|byte| *byte == b'"').map_or(usize::MAX, |length| at + length + 2);
        }
        let rest = bytes.get(at..).map(|rest| rest.split(ends_cell).next().unwrap_or_default());
        match rest.filter(|rest| at == start || rest.trim_ascii().is_empty()) {
            Some(rest) => at += rest.len() + 1,
            None => return Some(text[..start].matches('\n').count() as u64 + 1),
        }
    }
    None
}

/// Padding goes, and the indentation of code stays.
fn unpadded(cell: &str) -> &str {
    if cell.contains('\n') || cell.starts_with("    ") || cell.starts_with('\t') { cell } else { cell.trim() }
}

fn filled(row: &StringRecord) -> usize {
    row.iter().filter(|cell| !cell.trim().is_empty()).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(text: &str) -> Result<String, String> {
        let mut rows = Vec::new();
        let mut sink = |fields| {
            rows.push(fields);
            Ok(std::ops::ControlFlow::Continue(()))
        };
        read("t.csv", text, &["input".to_owned()], &mut sink).map_err(|problem| problem.message)?;
        Ok(serde_json::to_string(&rows).unwrap())
    }

    #[test]
    fn saved_forms_equal_the_clean_one() {
        let clean = rows("input,best_answer\n\"a, b\nc\",1\nd,\n");
        assert_eq!(clean.as_deref(), Ok(r#"[{"input":"a, b\nc","best_answer":"1"},{"input":"d","best_answer":""}]"#));
        for text in [
            " Input ;Best Answer;\r\n\"a, b\r\nc\";1;\r\n;;\r\nd\r\n",
            "sep=\t\nMy tasks, March\t\n\nINPUT\tbest-answer\n\"a, b\nc\"\t1\nd\t",
        ] {
            assert_eq!(rows(text), clean, "{text}");
        }
    }

    #[test]
    fn a_table_that_could_be_misread_is_refused() {
        assert_eq!(rows("input\na, b\n"), Err("t.csv, line 2: 2 cells, but the header has 1".into()));
        assert_eq!(rows("input,Input\na,b\n"), Err("t.csv has two columns named `input`".into()));
        assert_eq!(rows("input\n\"a\nb\nc\n"), Err("t.csv, line 2: a quoted cell does not end at its quote".into()));
        assert_eq!(rows("input\tn\n\"Hi\" she said\t1\n").as_deref(), Ok(r#"[{"input":"\"Hi\" she said","n":"1"}]"#));
    }
}
