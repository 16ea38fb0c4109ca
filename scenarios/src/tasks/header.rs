//! Finds a table's separator and its header, below any title.

use super::{
    normal_name,
    table::{filled, records},
};
use csv::StringRecord;
use std::cmp::Reverse;

/// How far down the header may be.
const TITLE_ROWS: usize = 20;
const SEARCHED_BYTES: usize = 4 << 20;

/// The separator, and the number of rows above the header. The header is the first row that names the most of `columns`
/// or, if none names any, the first of the widest rows under the separator that splits the most rows.
pub fn find(text: &str, columns: &[String]) -> Option<(u8, usize)> {
    let text = &text[..text.floor_char_boundary(SEARCHED_BYTES)];
    // Excel's way to name the separator.
    let stated = text.trim_start_matches('"').strip_prefix("sep=").and_then(|rest| rest.as_bytes().first_chunk::<1>());
    let stated = stated.filter(|[separator]| separator.is_ascii_punctuation() || b"\t ".contains(separator));
    let candidates = stated.map_or(&b",;\t|"[..], |stated| stated).iter().flat_map(|separator| {
        let rows: Vec<StringRecord> = records(text, *separator, true).take(TITLE_ROWS).flatten().collect();
        let split = rows.iter().filter(|row| row.len() > 1).count();
        let rows = rows.into_iter().enumerate().skip(stated.is_some().into());
        rows.map(move |(skipped, row)| (*separator, split, skipped, row))
    });
    let best = candidates.filter(|(.., row)| filled(row) > 0).min_by_key(|(_, split, skipped, row)| {
        let names = Vec::from_iter(row.iter().map(normal_name));
        // A title has one cell, and may be a column's name.
        let is_single = filled(row) == 1;
        match columns.iter().filter(|column| names.contains(column)).count() {
            0 => (Reverse(0), Reverse(*split), is_single, *skipped, Reverse(0)),
            named => (Reverse(named), Reverse(0), is_single, *skipped, Reverse(row.len())),
        }
    });
    best.map(|(separator, _, skipped, _)| (separator, skipped))
}
