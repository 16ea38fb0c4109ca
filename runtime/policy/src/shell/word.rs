//! Expands a shell word as far as can be known, judging the commands that it substitutes.
//!
//! The parser's own grammar for words takes exponential time on nested expansions, so words are scanned here.

use super::{Scope, parse::parse};
use crate::{
    judge::{Judge, TOO_COMPLEX, UNPARSED},
    text::{NEARBY, UNKNOWN, blurred, is_nearby, unescaped},
};

// Marks for what quoting decides. None outlives a word's expansion.
const OPEN: char = '\u{fde0}';
const COMMA: char = '\u{fde1}';
const CLOSE: char = '\u{fde2}';
const SPLIT: char = '\u{fde3}';
/// Keeps an empty field.
const QUOTED: char = '\u{fde4}';
const MOST_CHOICES: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
enum Quoting {
    Bare,
    Double,
    Document,
}

impl Judge<'_> {
    /// The arguments that `raw` becomes.
    pub(super) fn fields(&mut self, raw: &str, scope: &Scope, input: &str) -> Vec<String> {
        let mut pending = vec![self.scan(raw, Quoting::Bare, scope, input)];
        let mut fields = Vec::new();
        while let Some(word) = pending.pop() {
            if fields.len() + pending.len() > MOST_CHOICES || !self.spend(word.len()) {
                self.note(TOO_COMPLEX, &[raw.into()]);
                break;
            }
            match choices(&word) {
                Some(choices) => pending.extend(choices.into_iter().rev()),
                None => fields.extend(word.split(SPLIT).filter(|field| !field.is_empty()).map(plain)),
            }
        }
        fields
    }

    /// `raw` as one text, as in an assignment.
    pub(super) fn text(&mut self, raw: &str, scope: &Scope, input: &str) -> String {
        plain(&self.scan(raw, Quoting::Bare, scope, input))
    }

    /// The body of a here-document or an arithmetic expression, where quotes are only characters.
    pub(super) fn document(&mut self, raw: &str, scope: &Scope, input: &str) -> String {
        plain(&self.scan(raw, Quoting::Document, scope, input))
    }

    fn scan(&mut self, raw: &str, quoting: Quoting, scope: &Scope, input: &str) -> String {
        self.try_scan(raw, quoting, scope, input).unwrap_or_else(|| {
            self.note(UNPARSED, &[raw.into()]);
            UNKNOWN.into()
        })
    }

    fn try_scan(&mut self, mut rest: &str, mut quoting: Quoting, scope: &Scope, input: &str) -> Option<String> {
        let mut out = String::new();
        while let Some(c) = take(&mut rest) {
            let bare = quoting == Quoting::Bare;
            match c {
                '\\' => match take(&mut rest) {
                    Some('\n') => {}
                    Some(c) if bare || "$`\\".contains(c) || (c == '"' && quoting == Quoting::Double) => out.push(c),
                    other => out.extend(std::iter::once('\\').chain(other)),
                },
                '\'' if bare => {
                    let (text, after) = rest.split_once('\'')?;
                    out.extend([QUOTED].into_iter().chain(text.chars()));
                    rest = after;
                }
                '"' if quoting != Quoting::Document => {
                    quoting = if bare { Quoting::Double } else { Quoting::Bare };
                    out.extend((bare && !rest.starts_with("$@")).then_some(QUOTED));
                }
                '$' if bare && rest.starts_with('"') => {}
                '$' if bare && rest.starts_with('\'') => {
                    take(&mut rest);
                    out += &unescaped(until(&mut rest, '\'')?);
                }
                '$' | '`' => {
                    let value = self.nested(0, |judge| judge.expansion(c, &mut rest, scope, input))?;
                    self.spend(value.len()).then_some(())?;
                    out.extend(value.chars().map(|c| if bare && c.is_ascii_whitespace() { SPLIT } else { c }));
                }
                '{' if bare => out.push(OPEN),
                ',' if bare => out.push(COMMA),
                '}' if bare => out.push(CLOSE),
                _ => out.push(c),
            }
        }
        Some(out)
    }

    /// Reads what follows a `$` or a backquote.
    fn expansion(&mut self, sign: char, rest: &mut &str, scope: &Scope, input: &str) -> Option<String> {
        let script = if sign == '`' {
            until(rest, '`')?.replace("\\`", "`").replace("\\$", "$")
        } else if rest.starts_with('{') {
            let inner = enclosed(rest, '{', '}')?;
            return Some(self.parameter(inner, scope, input));
        } else if let Some(sum) = arithmetic(rest) {
            self.document(sum, scope, input);
            return Some("0".into());
        } else if rest.starts_with('(') {
            // Only the parser can tell which `)` ends it: others may be in quotes, comments or `case` patterns.
            let text = *rest;
            let mut ends = text.match_indices(')').map(|(end, _)| end);
            let end = ends.find(|&end| !self.spend(end) || parse(&format!("( :\n{}", &text[1..=end])).is_ok())?;
            *rest = &text[end + 1..];
            text[1..end].to_owned()
        } else {
            let length = if rest.starts_with(|c: char| c.is_ascii_digit()) { 1 } else { name_length(rest) };
            let (name, after) = rest.split_at(length);
            *rest = after;
            return Some(if name.is_empty() { "$".into() } else { self.parameter(name, scope, input) });
        };
        Some(self.script(&script, &mut scope.clone(), input).trim_end_matches('\n').to_owned())
    }

    /// The value of `${inner}`.
    fn parameter(&mut self, inner: &str, scope: &Scope, input: &str) -> String {
        let (name, change) = inner.split_at(name_length(inner));
        let value = match name {
            "@" | "*" => Some(scope.parameters.join(&SPLIT.to_string())),
            _ => scope.get(name),
        };
        let operation = change.trim_start_matches(':');
        let operand = self.text(operation.strip_prefix(['-', '=', '+']).unwrap_or(operation), scope, input);
        match (value, operation.chars().next()) {
            (value, Some('-' | '=')) => value.filter(|value| !value.is_empty()).unwrap_or(operand),
            (_, Some('+')) => operand,
            (Some(value), None | Some('?')) => value,
            (Some(value), Some('[')) if matches!(change, "[@]" | "[*]") => {
                value.trim().replace(' ', &SPLIT.to_string())
            }
            (Some(value), Some('%' | '#')) if is_nearby(&value) && value.contains(['.', '*']) => NEARBY.into(),
            (value, _) => blurred(&value.unwrap_or_default()),
        }
    }
}

fn take(rest: &mut &str) -> Option<char> {
    let c = rest.chars().next()?;
    *rest = &rest[c.len_utf8()..];
    Some(c)
}

fn name_length(text: &str) -> usize {
    let length = text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count();
    length.max(text.starts_with(['@', '*', '#', '?', '$', '!', '-']).into())
}

/// Takes the text up to an unescaped `end`.
fn until<'a>(rest: &mut &'a str, end: char) -> Option<&'a str> {
    let text = *rest;
    loop {
        match take(rest)? {
            '\\' => drop(take(rest)),
            c if c == end => return Some(&text[..text.len() - rest.len() - 1]),
            _ => {}
        }
    }
}

/// Takes the text between the bracket that `rest` starts with and its partner.
fn enclosed<'a>(rest: &mut &'a str, open: char, close: char) -> Option<&'a str> {
    let (text, mut depth) = (*rest, 0);
    loop {
        match take(rest)? {
            '\\' => drop(take(rest)),
            c if c == open => depth += 1,
            c if c == close && depth == 1 => return Some(&text[1..text.len() - rest.len() - 1]),
            c if c == close => depth -= 1,
            _ => {}
        }
    }
}

/// Takes `((…))`, but not `((a) | b)`, which is a command.
fn arithmetic<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let mut after = rest.strip_prefix('(').filter(|after| after.starts_with('('))?;
    let sum = enclosed(&mut after, '(', ')')?;
    *rest = after.strip_prefix(')')?;
    Some(sum)
}

/// Opens the first innermost pair of braces.
fn choices(word: &str) -> Option<Vec<String>> {
    let (head, tail) = word.split_once(CLOSE)?;
    let Some((head, inner)) = head.rsplit_once(OPEN) else { return Some(vec![format!("{head}}}{tail}")]) };
    let middles: Vec<String> = match (inner.as_bytes(), inner.split_once("..")) {
        _ if inner.contains(COMMA) => inner.split(COMMA).take(MOST_CHOICES + 1).map(str::to_owned).collect(),
        (&[from, b'.', b'.', to], _) => (from.min(to)..=from.max(to)).map(|c| char::from(c).into()).collect(),
        // One number is as harmless as the next.
        (_, Some((from, _))) if from.parse::<i64>().is_ok() => vec![from.into()],
        _ => vec![format!("{{{inner}}}")],
    };
    Some(middles.into_iter().map(|middle| format!("{head}{middle}{tail}")).collect())
}

fn plain(marked: &str) -> String {
    let unmark = |c| match c {
        OPEN => '{',
        COMMA => ',',
        CLOSE => '}',
        SPLIT => ' ',
        _ => c,
    };
    marked.chars().filter(|c| *c != QUOTED).map(unmark).collect()
}
