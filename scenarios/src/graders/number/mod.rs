//! Finds numbers as people and models write them: `1,234.50`, `$18`, `−3`, `3/4`.

mod target;

use regex::{Captures, Regex};
use std::{fmt, sync::LazyLock};

/// What may stand between groups of three digits: a comma, LaTeX's three spellings, an apostrophe or a space.
const GROUPING: [&str; 10] = [" ", "{,}", ",\\!", "\\,", ",", "'", "’", "\u{a0}", "\u{2009}", "\u{202f}"];

const CURRENCY_SIGNS: [char; 5] = ['$', '€', '£', '¥', '₹'];

const MINUS: [char; 7] = ['-', '−', '–', '‐', '‑', '‒', '－'];

/// Words that multiply the number before them, with their powers of ten.
const SCALES: [(&str, u8); 6] =
    [("thousand", 3), ("lakh", 5), ("million", 6), ("crore", 7), ("billion", 9), ("trillion", 12)];

static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    let grouping = GROUPING.map(regex::escape).join("|");
    let decimal = format!(r"[0-9]+(?:(?:{grouping})[0-9]+)*(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?");
    let pattern = format!(
        r"\\[dt]?frac\{{(?<minus>-)?(?<top>[0-9]+)\}}\{{(?<bottom>[0-9]+)\}}|(?<value>{decimal})(?:/(?<over>{decimal}))?"
    );
    Regex::new(&pattern).expect("the pattern is fixed")
});

#[derive(Debug, Clone, Copy)]
pub enum Number {
    /// Kept exact, because long integers that differ can round to one float.
    Whole(i128),
    Real(f64),
}

impl Number {
    pub fn last_in(text: &str) -> Option<Self> {
        Self::read(text, &last_match(text)?)
    }

    /// The last number, with `1.2 million` as 1200000.
    pub fn last_scaled(text: &str) -> Option<Self> {
        Self::last_with_scale(text).map(|(plain, scaled)| scaled.unwrap_or(plain))
    }

    /// The last number and, if a word follows it as in `1.2 million`, also the number times that.
    pub fn last_with_scale(text: &str) -> Option<(Self, Option<Self>)> {
        let last = last_match(text)?;
        let (number, after) = (Self::read(text, &last)?, &text[last.get(0)?.end()..]);
        let word = after.trim_start_matches([' ', '\u{a0}', '*']).split(|c: char| !c.is_alphabetic()).next()?;
        let scale = SCALES.iter().find(|(name, _)| word.eq_ignore_ascii_case(name));
        // By way of text, since 1.1 times a million is not 1100000 in floats.
        Some((number, scale.and_then(|(_, power)| format!("{number}e{power}").parse().map(Self::Real).ok())))
    }

    fn read(text: &str, last: &Captures) -> Option<Self> {
        let mut before = &text[..last.get(0)?.start()];
        let (mut digits, is_whole_match) = ungroup(last.name("value").or(last.name("top"))?.as_str());
        let ends_a_word = |text: &str| text.ends_with(|c: char| c.is_alphanumeric() || matches!(c, '.' | ')'));
        if let Some(rest) =
            before.strip_suffix('.').filter(|rest| is_whole_match && !ends_a_word(rest) && !digits.contains('.'))
        {
            (digits, before) = (format!("0.{digits}"), rest);
        }
        // A dash straight after a word or a number joins or subtracts: `3-5`, `COVID-19`.
        let sign = before.trim_end_matches(|c| CURRENCY_SIGNS.contains(&c) || c == '\\').strip_suffix(MINUS);
        // The whole part of a mixed number, such as `1 1/2`.
        let whole = last
            .name("over")
            .and(last.name("value"))
            .and_then(|value| value.as_str().split_once(' ')?.0.parse::<f64>().ok())
            .filter(|_| !is_whole_match);
        let is_signed =
            (is_whole_match || whole.is_some()) && sign.is_some_and(|rest| !ends_a_word(rest) && !rest.ends_with('-'));
        if is_signed != last.name("minus").is_some() {
            digits.insert(0, '-');
        }
        match last.name("over").or(last.name("bottom")) {
            Some(divisor) => {
                let fraction = digits.parse::<f64>().ok()? / ungroup(divisor.as_str()).0.parse::<f64>().ok()?;
                Some(Self::Real(fraction + whole.unwrap_or(0.0).copysign(fraction)))
            }
            None => digits.parse().map(Self::Whole).or_else(|_| digits.parse().map(Self::Real)).ok(),
        }
    }

    pub(crate) fn real(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Real(real) => real,
        }
    }
}

fn last_match(text: &str) -> Option<Captures<'_>> {
    // An exponent, as in `24 m^2`, is not the answer.
    let starts = NUMBER
        .find_iter(text)
        .map(|found| found.start())
        .filter(|start| !text[..*start].trim_end_matches(['{', '-']).ends_with('^'));
    NUMBER.captures_at(text, starts.last()?)
}

/// The digits without their grouping, and `true`. If the groups are not threes, it is a list: its last item, and `false`.
fn ungroup(text: &str) -> (String, bool) {
    let uniform = GROUPING.iter().fold(text.to_owned(), |text, mark| text.replace(mark, ","));
    let lengths: Vec<usize> =
        uniform.split(['.', 'e', 'E']).next().unwrap_or_default().split(',').map(str::len).collect();
    match lengths[..] {
        [_] => (uniform, true),
        [1..=3, ref rest @ ..] if rest.iter().all(|length| *length == 3) && !uniform.starts_with('0') => {
            (uniform.replace(',', ""), true)
        }
        _ => (uniform.rsplit(',').next().unwrap_or_default().to_owned(), false),
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Whole(a), Self::Whole(b)) => a == b,
            _ => {
                self.real().is_finite() && (self.real() - other.real()).abs() <= 4.0 * f64::EPSILON * self.real().abs()
            }
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole(whole) => whole.fmt(f),
            Self::Real(real) => real.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_number_is_read_as_written() {
        for (text, expected) in [
            ("9 * 2 = $<<9*2=18>>18\n#### 18", "18"),
            ("It costs $1,234.50.", "1234.5"),
            ("#### -10", "-10"),
            ("So x = −3", "-3"),
            ("a loss of -$1,000", "-1000"),
            ("pages 3-5", "5"),
            ("- 7", "7"),
            ("the answer--7", "7"),
            ("-1,2,3", "3"),
            ("about .5 of it", "0.5"),
            ("Well...5", "5"),
            (r"\boxed{12{,}000}", "12000"),
            (r"-\frac{3}{4}", "-0.75"),
            ("3/4", "0.75"),
            (r"\frac{-3}{4}", "-0.75"),
            ("-1 1/2", "-1.5"),
            ("24 m^2", "24"),
            ("1 000 000", "1000000"),
            ("in 2020 300", "300"),
            ("$18/day", "18"),
            ("**18.00**", "18"),
            ("1.5e3", "1500"),
        ] {
            assert_eq!(Number::last_in(text).unwrap().to_string(), expected, "{text}");
        }
        assert_ne!(Number::last_in("12345678901234567890"), Number::last_in("12345678901234567891"));
        assert_eq!(Number::last_in("18.0"), Number::last_in("18"));
    }
}
