//! Reads the number that a grader expects, and refuses one that could mean two things.

use super::{CURRENCY_SIGNS, MINUS, NUMBER, Number, ungroup};
use crate::{
    Problem,
    tasks::{DecimalMark, INVISIBLE},
};
use regex::Regex;
use std::sync::LazyLock;

/// Digits, with whatever anyone writes between those of one number.
static DIGITS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[0-9]+(?:(?:\{,\}|,\\!|\\,|[.,'’_·٫\p{Zs}])[0-9]+)*(?:[eE][-+]?[0-9]+)?")
        .expect("the pattern is fixed")
});

/// A date, a time, a range, a power, a number with a fraction's sign, or a spreadsheet's error.
static LOOKALIKE: LazyLock<Regex> = LazyLock::new(|| {
    let month = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)";
    let forms = [
        r"[0-9.]+(?:[-–:][0-9.]+)+(?:[ t][0-9:.]+z?)?(?: [ap]m)?",
        r"[0-9]+/[0-9]+/[0-9]+(?: [0-9:]+)?",
        &format!(r"[0-9]+(?:-|\. ?){month}(?:-[0-9]+)?|{month}-[0-9]+"),
        r"[-0-9., x×*]*[0-9](?:\^\{?-?[0-9]+\}?|[⁻⁰¹²³⁴-⁹]+| ?[¼-¾⅐-⅞])",
        r"#div/0!|err:[0-9]+",
    ];
    Regex::new(&format!("^(?:{})$", forms.join("|"))).expect("the pattern is fixed")
});

impl Number {
    /// The last number of a grader's target. `mark` is that of the table's column that it comes from.
    pub fn target(written: &str, mark: DecimalMark) -> Result<Self, Problem> {
        let shown = || written.trim().chars().take(80).collect::<String>();
        let unclear =
            |help| Problem::new(format_args!("the grader's target `{}` is not clearly one number", shown())).help(help);
        let text = match mark {
            DecimalMark::Point => written.replace(INVISIBLE, ""),
            DecimalMark::Comma => written.replace('.', "").replace(',', "."),
            DecimalMark::Unclear => {
                return Err(unclear(
                    "its table may have decimal commas: write it without thousands separators and with a point for \
                     decimals, as in `1234` or `1.2340`",
                ));
            }
        };
        let text = text.trim();
        let last = DIGITS.find_iter(text).last().zip(Self::last_scaled(text));
        let Some((digits, number)) = last else {
            let problem = Problem::new(format_args!("the grader's target has no number: {:?}", shown()));
            return Err(problem.help("write the number in digits, or use `equals`"));
        };
        // It is slow to compile, and most targets are plain.
        if text.parse::<f64>().is_err() && LOOKALIKE.is_match(&text.to_lowercase()) {
            return Err(unclear(
                "write the value in plain digits, as in `1234.5`, or compare it as text with `equals`",
            ));
        }
        let (before, after) = (&text[..digits.start()], &text[digits.end()..]);
        let is_bare = !before.contains(char::is_alphanumeric) && !after.contains(char::is_alphanumeric);
        if is_part_of_more(before, after) {
            return Err(unclear("write the value alone, as in `12`, or compare it as text with `equals`"));
        }
        if may_be_scale(before, after) {
            return Err(unclear("if its letters multiply it, write it out, as in `5000`; if not, leave them out"));
        }
        // In a sentence, a space may just as well stand between two numbers.
        let last_word = digits.as_str().rsplit(' ').next().unwrap_or_default();
        if !(is_one_number(digits.as_str()) || (!is_bare && is_one_number(last_word))) || before == "," {
            return Err(unclear("write it with a point for decimals and no separators, as in `1234.5`"));
        }
        // Accountants write a negative number as `(3)` or `3-`, and `- 3` may be an item of a list.
        let is_bracketed = (is_bare || text.starts_with('(')) && before.contains('(') && after.contains(')');
        let is_listed = before.trim_end() != before && before.trim_end().strip_suffix(MINUS) == Some("");
        let is_alone = !before.contains(|c: char| c.is_ascii_digit());
        if is_alone
            && ((is_bracketed && is_currency(before.trim_matches('(')))
                || is_listed
                || (is_bare && after.contains(MINUS)))
        {
            return Err(unclear("if it is negative, write it as in `-3`; if not, leave out the brackets or the dash"));
        }
        // A currency may stand between the sign and the digits, as in `-CHF 3`.
        let is_negative = is_alone && before.strip_prefix(MINUS).is_some_and(is_currency);
        Ok(match number {
            Self::Whole(whole) if is_negative => Self::Whole(-whole.abs()),
            Self::Real(real) if is_negative => Self::Real(-real.abs()),
            number => number,
        })
    }
}

fn is_one_number(digits: &str) -> bool {
    NUMBER.find(digits).is_some_and(|found| found.len() == digits.len() && ungroup(digits).1)
}

/// As in `12 cm2`, `3.14 (to 2 places)`, `√3`, `3π` and `=2+3`, where the last digits are not the value.
fn is_part_of_more(before: &str, after: &str) -> bool {
    let line = before.rsplit('\n').next().unwrap_or_default();
    let has_digits = |text: &str| text.contains(|c: char| c.is_ascii_digit());
    let is_aside = line.rsplit_once('(').is_some_and(|(lead, inside)| has_digits(lead) && !inside.contains([')', '=']));
    let is_attached = has_digits(line) && line.ends_with(|c: char| c.is_ascii_lowercase() || "+*×".contains(c));
    is_aside || is_attached || line.ends_with('√') || after.starts_with('π')
}

/// `5k` may be 5000 or a distance. After a currency's sign, `m` and a letter behind a space are no units either.
fn may_be_scale(before: &str, after: &str) -> bool {
    let letters = after.trim_start().split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    let is_money = before.trim_end().ends_with(CURRENCY_SIGNS);
    match letters {
        "bn" | "mn" | "mln" | "Mio" => true,
        "k" | "K" | "M" | "B" => is_money || after.starts_with(letters),
        "m" | "b" | "MM" | "T" => is_money,
        _ => false,
    }
}

/// Such as `$`, `R$`, `kr.` or `EUR`, or nothing.
fn is_currency(text: &str) -> bool {
    let most_letters = if text.contains(char::is_lowercase) { 2 } else { 3 };
    text.matches(char::is_alphabetic).count() <= most_letters
        && !text.contains(['=', ':', '>'])
        && !text.contains(MINUS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_read_as_it_was_meant() {
        for (target, expected) in [
            ("1,234.50", "1234.5"),
            ("1 234", "1234"),
            (r"1,\!200", "1200"),
            ("1’234.50", "1234.5"),
            ("12\u{200b}34", "1234"),
            ("$18", "18"),
            ("18.", "18"),
            ("50%", "50"),
            ("−3", "-3"),
            ("‑3", "-3"),
            ("-$ 3.50", "-3.5"),
            ("-CHF 3", "-3"),
            ("$ -3", "-3"),
            ("1.5E-03", "0.0015"),
            ("-1 1/2", "-1.5"),
            ("3/4", "0.75"),
            (r"-\frac{3}{4}", "-0.75"),
            ("24 m^2", "24"),
            ("-x = 3", "3"),
            ("Paris (3)", "3"),
            ("9*2=18", "18"),
            ("$1.1 Million", "1100000"),
            ("-CHF 3 thousand", "-3000"),
            ("3 millionths", "3"),
            ("300 K", "300"),
            ("5m", "5"),
            ("5km", "5"),
            ("in 2020 300", "300"),
            ("steps 1, 2\n#### 2,125", "2125"),
        ] {
            assert_eq!(Number::target(target, DecimalMark::Point).unwrap().to_string(), expected, "{target}");
        }
    }

    #[test]
    fn an_ambiguous_target_is_refused() {
        let targets = "3,5|3,5 kg|EUR 1.234,50|#### 3,5|,5|1 23|0,125|1.234.567|1_000|(3)|($3)|(3) €|(3 kg)|3-|- 3|\
            2024-01-02|3/4/2024|04-Mar|12:30|3-5|2^10|1.5×10³|1½|#DIV/0!|Err:502|none|5k|1.2M|$5m|€3 B|2 bn|\
            12 cm2|3.14 (to 2 d.p.)|2√3|3π|=2+3";
        for target in targets.split('|') {
            assert!(Number::target(target, DecimalMark::Point).is_err(), "{target}");
        }
    }
}
