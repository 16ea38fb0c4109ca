//! Tells from a table's column whether its numbers have a decimal point or a decimal comma.

use regex::Regex;
use serde::{Deserialize, Serialize};
use std::sync::LazyLock;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DecimalMark {
    #[default]
    Point,
    Comma,
    Unclear,
}

/// The marks that some cell of a column can only be read with.
#[derive(Debug, Clone, Copy, Default)]
pub struct Evidence {
    point: bool,
    comma: bool,
}

impl Evidence {
    pub fn note(&mut self, cell: &str) {
        let Some(digits) = marked_digits(cell) else { return };
        let (point, comma) = (fits(digits, '.', ','), fits(digits, ',', '.'));
        self.point |= point && !comma;
        self.comma |= comma && !point;
    }

    /// `None` where the usual reading, with a point, holds. Spreadsheets separate by semicolons where they have decimal
    /// commas, so there `1,234` and `1.234` need evidence.
    pub fn mark_of(self, cell: &str, separator: u8) -> Option<DecimalMark> {
        marked_digits(cell).filter(|digits| fits(digits, ',', '.'))?;
        match (self.point, self.comma) {
            (false, true) => Some(DecimalMark::Comma),
            (true, true) => Some(DecimalMark::Unclear),
            (false, false) if separator == b';' => Some(DecimalMark::Unclear),
            _ => None,
        }
    }
}

/// The digits of a cell that is one number with a point or a comma, and perhaps a sign and a short unit.
fn marked_digits(cell: &str) -> Option<&str> {
    static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"^[^0-9.,]{0,6}([0-9](?:[0-9.,'’\p{Zs}]*[0-9])?)(?:[eE][-+]?[0-9]+)?[^0-9.,]{0,6}$";
        Regex::new(pattern).expect("the pattern is fixed")
    });
    Some(NUMBER.captures(Some(cell.trim()).filter(|cell| cell.contains(['.', ',']))?)?.get(1)?.as_str())
}

fn fits(digits: &str, decimal: char, grouping: char) -> bool {
    let (whole, fraction) = digits.split_once(decimal).unwrap_or((digits, ""));
    let mut groups = whole.split(grouping);
    let first = groups.next().unwrap_or_default();
    let is_grouped = first.len() <= 3 && !first.starts_with('0') && groups.all(|group| group.len() == 3);
    (first == whole || is_grouped) && fraction.bytes().all(|byte| byte.is_ascii_digit())
}
