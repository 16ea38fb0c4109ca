//! Reads rows from a table as spreadsheets save it: any usual separator, a title above the header, empty rows.

use super::{
    Fields, MAX_TASK_BYTES, Marks, decimals::Evidence, formats::Sink, header, normal_name, row_problem, task_too_large,
};
use crate::{Problem, graders::Number};
use csv::{ReaderBuilder, StringRecord, StringRecordsIntoIter};
use std::{borrow::Cow, collections::HashSet};

/// As many as a spreadsheet has.
const MAX_COLUMNS: usize = 16_384;

/// `columns` are those that the scenario reads.
pub fn read(name: &str, text: &str, columns: &[String], sink: &mut Sink) -> Result<(), Problem> {
    // Old Mac programs end lines with a CR, and old DOS ones end files with a Ctrl-Z.
    let text = if text.contains('\n') { Cow::Borrowed(text) } else { text.replace('\r', "\n").into() };
    let Some(table) = Table::new(name, text.trim_end_matches('\u{1a}'), columns)? else { return Ok(()) };
    let evidence = table.evidence();
    let usual_length = table.rows().take(20).filter(|row| !has_cut_number(row)).map(|row| row.len()).max();
    let mut rows = table.rows().peekable();
    while let Some(row) = rows.next() {
        if rows.peek().is_none() && table.is_total(&row) {
            break;
        }
        // A last column that is empty or left out would hide that `1,234` has become two cells.
        let may_be_cut = table.separator == b',' && usual_length.is_some_and(|usual| row.len() > usual);
        if may_be_cut && has_cut_number(&row) {
            let problem =
                row_problem(name, table.line_of(&row), "more cells than other rows, and a comma may cut a number");
            return Err(problem.help("put quotes around the number or, if it is two, give every row all of its commas"));
        }
        if row.iter().skip(table.names.len()).any(|cell| !cell.trim().is_empty()) {
            let counts = format_args!("{} cells, but the header has {}", row.len(), table.names.len());
            let help = format_args!(
                "put quotes around a cell that holds {:?}, with no space before the first",
                table.separator as char
            );
            return Err(row_problem(name, table.line_of(&row), counts).help(help));
        }
        let cells =
            table.names.iter().zip(row.iter().chain(std::iter::repeat(""))).filter(|(name, _)| !name.is_empty());
        let fields: Fields = cells.map(|(name, cell)| (name.clone(), table.cleaned(cell).into())).collect();
        let marks = row.iter().zip(&evidence).filter_map(|(cell, evidence)| {
            evidence.mark_of(cell, table.separator).map(|mark| (table.cleaned(cell).trim().to_owned(), mark))
        });
        if sink(fields, Marks::from_iter(marks))?.is_break() {
            break;
        }
    }
    Ok(())
}

struct Table<'a> {
    text: &'a str,
    separator: u8,
    is_quoted: bool,
    /// Whether a space follows each separator, as people type them.
    is_spaced: bool,
    above_header: usize,
    names: Vec<String>,
}

impl<'a> Table<'a> {
    /// `None` if there are no rows at all.
    fn new(name: &str, text: &'a str, columns: &[String]) -> Result<Option<Self>, Problem> {
        if text.trim_start().starts_with("```") {
            return Err(row_problem(name, 1, "the table is inside a Markdown block").help("remove the lines with ```"));
        }
        if let Some((line, _)) = (1..).zip(text.split('\n')).find(|(_, line)| line.len() > MAX_TASK_BYTES) {
            return Err(task_too_large(name, line));
        }
        let Some((separator, above_header)) = header::find(text, columns) else { return Ok(None) };
        // The parser forgives a stray quote, and then swallows rows. Tab-separated files often have no quoting at all.
        let stray = stray_quote(text, separator);
        if let Some(line) = stray.filter(|_| separator != b'\t') {
            return Err(row_problem(name, line, "a quoted cell does not end at its quote")
                .help("close it, and double any quote inside it"));
        }
        let is_quoted = stray.is_none();
        let header = records(text, separator, is_quoted).flatten().nth(above_header).unwrap_or_default();
        if header.len() > MAX_COLUMNS {
            return Err(Problem::new(format_args!("{name} is over the limit of {MAX_COLUMNS} columns"))
                .help("give each task a line of its own"));
        }
        let is_spaced = header.len() > 1 && header.iter().skip(1).all(|cell| cell.starts_with(' '));
        let mut table = Self { text, separator, is_quoted, is_spaced, above_header, names: Vec::new() };
        table.names = header.iter().map(|cell| normal_name(&table.cleaned(cell))).collect();
        let mut seen = HashSet::new();
        if let Some(twice) = table.names.iter().find(|column| !column.is_empty() && !seen.insert(*column)) {
            return Err(Problem::new(format_args!("{name} has two columns named `{twice}`")).help("rename one of them"));
        }
        Ok(Some(table))
    }

    /// Those that hold a task: not an empty one, a Markdown table's rule, or the header again where files were joined.
    fn rows(&self) -> impl Iterator<Item = StringRecord> {
        let is_rule = |row: &StringRecord| {
            self.separator == b'|' && row.as_slice().contains("--") && row.as_slice().chars().all(|c| "-: ".contains(c))
        };
        let is_header = |row: &StringRecord| {
            let is_name = |(cell, name): (&str, &String)| cell.len() < 2 * name.len() + 8 && normal_name(cell) == *name;
            row.len() == self.names.len() && filled(row) > 1 && row.iter().zip(&self.names).all(is_name)
        };
        let rows = records(self.text, self.separator, self.is_quoted).flatten().skip(self.above_header + 1);
        rows.filter(move |row| filled(row) > 0 && !is_rule(row) && !is_header(row))
    }

    /// Whether the last row is labelled as a total, has no other words, and one of its cells adds up those above it.
    fn is_total(&self, last: &StringRecord) -> bool {
        let label = last.iter().map(str::trim).find(|cell| !cell.is_empty()).unwrap_or_default();
        let has_words = |cell: &&str| cell.contains(char::is_alphabetic) && Number::last_in(cell).is_none();
        let label = label.trim_end_matches(':').to_lowercase();
        if !["total", "totals", "grand total", "sum"].contains(&label.as_str())
            || last.iter().filter(has_words).count() > 1
        {
            return false;
        }
        let (mut sums, mut count) = (vec![0.0; last.len()], 0);
        for row in self.rows() {
            sums.iter_mut().zip(&row).for_each(|(sum, cell)| *sum += amount(cell));
            count += 1;
        }
        // The sums take in the last row too.
        count > 2 && sums.iter().zip(last).any(|(sum, cell)| (sum - 2.0 * amount(cell)).abs() < 1e-9 * sum.abs())
    }

    /// For each column. Between commas, `"3,5"` is as likely a list as a number, so nothing is concluded there.
    fn evidence(&self) -> Vec<Evidence> {
        if self.separator == b',' {
            return Vec::new();
        }
        let mut columns = vec![Evidence::default(); self.names.len()];
        for row in self.rows() {
            columns.iter_mut().zip(&row).for_each(|(column, cell)| column.note(cell));
        }
        columns
    }

    /// Padding goes, and the indentation of code stays.
    fn cleaned(&self, cell: &str) -> String {
        let is_code = cell.contains('\n') || cell.starts_with("    ") || cell.starts_with('\t');
        // The parser does not see quotes after a space. `="007"` is how exports keep a spreadsheet from dropping zeros.
        let opening = if self.is_spaced && cell.starts_with(" \"") { " \"" } else { "=\"" };
        let quoted = cell.strip_prefix(opening).and_then(|rest| rest.trim_end().strip_suffix('"'));
        let quoted = quoted.filter(|inner| !inner.contains('"'));
        quoted.unwrap_or(if is_code { cell } else { cell.trim() }).replace("\r\n", "\n")
    }

    fn line_of(&self, row: &StringRecord) -> u64 {
        // The parser's place is before any line ends that lead up to the row.
        let rest = &self.text[row.position().map_or(0, |position| position.byte() as usize)..];
        line_at(self.text, self.text.len() - rest.trim_start_matches(['\r', '\n']).len())
    }
}

fn line_at(text: &str, offset: usize) -> u64 {
    text[..offset].matches('\n').count() as u64 + 1
}

fn amount(cell: &str) -> f64 {
    Number::last_in(cell).map_or(0.0, Number::real)
}

fn has_cut_number(row: &StringRecord) -> bool {
    let digit = |c: char| c.is_ascii_digit();
    row.iter()
        .zip(row.iter().skip(1))
        .any(|(left, right)| left.ends_with(digit) && right.len() - right.trim_start_matches(digit).len() == 3)
}

pub fn records(text: &str, separator: u8, is_quoted: bool) -> StringRecordsIntoIter<&[u8]> {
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
            None => return Some(line_at(text, start)),
        }
    }
    None
}

pub fn filled(row: &StringRecord) -> usize {
    row.iter().filter(|cell| !cell.trim().is_empty()).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(text: &str) -> Result<String, String> {
        let mut rows = Vec::new();
        let mut sink = |fields, _| {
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
            "Input,\r,\rinput,best answer\r\"a, b\rc\",=\"1\"\rd,\r\u{1a}",
            "sep=^\ninput^best_answer\n\"a, b\nc\"^1\n\u{feff}Input^Best answer\nd^\n",
            "|input|best_answer|\n|---|:-:|\n|\"a, b\nc\"|1|\n|d||\n",
            "input, \"best answer\"\n\"a, b\nc\", \"1\"\nd, \n",
        ] {
            assert_eq!(rows(text), clean, "{text}");
        }
    }

    #[test]
    fn a_last_row_that_adds_up_the_others_is_no_task() {
        let table = "input,n\na,0.1\nb,\"1,200.2\"\n";
        assert_eq!(rows(&format!("{table},\nTotal:,\"$1,200.30\"\n")), rows(table));
        assert!(rows("input,answer,n\nApple,Pomme,1\nHouse,Maison,1\nTotal,Totale,2\n").unwrap().contains("Totale"));
        for task in ["total,7\n", "c,1200.3\n", "total,1200.3\nc,1\n"] {
            assert!(rows(&format!("{table}{task}")).unwrap().contains(task.split(',').next().unwrap()), "{task}");
        }
    }

    #[test]
    fn a_table_that_could_be_misread_is_refused() {
        let cut = "t.csv, line 3: more cells than other rows, and a comma may cut a number";
        assert_eq!(rows("input\na, b\n"), Err("t.csv, line 2: 2 cells, but the header has 1".into()));
        assert_eq!(rows("input\r\n\r\na, b\r\n"), Err("t.csv, line 3: 2 cells, but the header has 1".into()));
        assert_eq!(rows("input,n,note\na,1,\nb,1,234,\n"), Err(cut.into()));
        assert_eq!(rows("input,n,note\na,1\nb,1,234\n"), Err(cut.into()));
        assert!(rows("input,n,note\na,1,\nb,1,234\n").is_ok());
        assert_eq!(rows("input,Input\na,b\n"), Err("t.csv has two columns named `input`".into()));
        assert_eq!(rows("input\n\"a\nb\nc\n"), Err("t.csv, line 2: a quoted cell does not end at its quote".into()));
        assert_eq!(rows("input\tn\n\"Hi\" she said\t1\n").as_deref(), Ok(r#"[{"input":"\"Hi\" she said","n":"1"}]"#));
    }
}
