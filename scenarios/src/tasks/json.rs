//! Reads rows from JSON, as one list or one after another, with only a piece of the file in memory.

use super::{
    MAX_TASK_BYTES, Marks,
    formats::{Sink, fields},
    row_problem, task_too_large,
};
use crate::{
    Problem,
    recipe::{open_text, too_large, unreadable},
};
use regex::{Captures, Regex};
use serde_json::{Deserializer, Value as Json, value::RawValue};
use std::{
    borrow::Cow,
    fmt::Display,
    io::{ErrorKind, Read},
    path::Path,
    sync::LazyLock,
};
use troupe_sparks::{json_cause, strict_json};

const PIECE: usize = 1 << 20;

pub fn read(path: &Path, limit: u64, sink: &mut Sink) -> Result<(), Problem> {
    let (name, source) = (&path.file_name().unwrap_or_default().to_string_lossy(), open_text(path, limit)?);
    let mut file = Window { path, name, limit, source, bytes: Vec::new(), at: 0, place: (1, 0), read: 0 };
    let is_list = file.skip(b'[')?;
    let mut is_over = if is_list { file.skip(b']')? } else { file.peek()?.is_none() };
    while !is_over {
        let (line, row) = file.row()?;
        if sink(fields(row).map_err(|problem| row_problem(name, line, problem))?, Marks::new())?.is_break() {
            return Ok(());
        }
        is_over = if is_list { file.skip(b']')? } else { file.peek()?.is_none() };
        if is_list && !is_over && !file.skip(b',')? {
            return Err(file.malformed("expected `,` or `]`", (1, 1)));
        }
    }
    file.peek()?.map_or(Ok(()), |_| Err(file.malformed("there is more after the list", (1, 1))))
}

/// A float would round them, so they stay text.
fn with_long_integers_quoted(row: &str) -> Cow<'_, str> {
    static SCALAR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|-?[0-9][-+.0-9eE]*"#).expect("the pattern is fixed"));
    if row.as_bytes().split(|byte| !byte.is_ascii_digit()).all(|digits| digits.len() < 19) {
        return row.into();
    }
    SCALAR.replace_all(row, |found: &Captures| {
        let is_rounded = !found[0].contains(['"', '.', 'e', 'E'])
            && found[0].parse::<i64>().is_err()
            && found[0].parse::<u64>().is_err();
        if is_rounded { format!("\"{}\"", &found[0]) } else { found[0].to_owned() }
    })
}

struct Window<'a, R> {
    path: &'a Path,
    name: &'a str,
    limit: u64,
    source: R,
    bytes: Vec<u8>,
    /// Where the unread bytes start.
    at: usize,
    /// The line of `at`, and how many bytes of that line are before it.
    place: (u64, usize),
    read: u64,
}

impl<R: Read> Window<'_, R> {
    fn unread(&self) -> &[u8] {
        &self.bytes[self.at..]
    }

    /// Doubles what is unread, so that a long row is not parsed again and again. False at the file's end.
    fn widen(&mut self) -> Result<bool, Problem> {
        self.bytes.drain(..std::mem::take(&mut self.at));
        let wanted = self.bytes.len().clamp(PIECE, MAX_TASK_BYTES / 4) as u64;
        let count = self.source.by_ref().take(wanted).read_to_end(&mut self.bytes);
        let count = count.map_err(|error| unreadable(self.path, error))?;
        self.read += count as u64;
        if self.read > 2 * self.limit { Err(too_large(self.path, self.limit)) } else { Ok(count > 0) }
    }

    fn pass(&mut self, count: usize) {
        let passed = &self.bytes[self.at..][..count];
        self.place = match passed.iter().rposition(|byte| *byte == b'\n') {
            Some(last) => {
                (self.place.0 + passed.iter().filter(|byte| **byte == b'\n').count() as u64, count - last - 1)
            }
            None => (self.place.0, self.place.1 + count),
        };
        self.at += count;
    }

    /// The next byte that is not blank.
    fn peek(&mut self) -> Result<Option<u8>, Problem> {
        loop {
            self.pass(self.unread().len() - self.unread().trim_ascii_start().len());
            // Files that were joined end to end each bring their byte order mark.
            if self.unread().starts_with("\u{feff}".as_bytes()) {
                self.pass(3);
            } else if self.unread().len() >= 3 || !self.widen()? {
                return Ok(self.unread().first().copied());
            }
        }
    }

    fn skip(&mut self, wanted: u8) -> Result<bool, Problem> {
        let is_next = self.peek()? == Some(wanted);
        self.pass(is_next.into());
        Ok(is_next)
    }

    /// With its line.
    fn row(&mut self) -> Result<(u64, Json), Problem> {
        self.peek()?;
        let mut is_last = false;
        loop {
            let is_full = self.unread().len() > MAX_TASK_BYTES;
            match Deserializer::from_slice(self.unread()).into_iter::<&RawValue>().next() {
                // A number may go on in the next piece.
                Some(Ok(row)) if is_last || row.get().len() < self.unread().len() => {
                    let (line, length) = (self.place.0, row.get().len());
                    if length > MAX_TASK_BYTES {
                        return Err(task_too_large(self.name, line));
                    }
                    let row =
                        strict_json(&with_long_integers_quoted(row.get())).map_err(|error| self.refused(&error))?;
                    self.pass(length);
                    return Ok((line, row));
                }
                Some(Err(error)) if is_last || (is_full && !error.is_eof()) => return Err(self.refused(&error)),
                None if is_last => return Err(self.malformed("the list is never closed", (1, 0))),
                _ if is_full => return Err(task_too_large(self.name, self.place.0)),
                _ => is_last = !self.widen()?,
            }
        }
    }

    fn refused(&self, error: &serde_json::Error) -> Problem {
        let cause = json_cause(error);
        match error.is_data() {
            true => row_problem(self.name, self.place.0 + error.line() as u64 - 1, cause),
            false => self.malformed(cause, (error.line(), error.column())),
        }
    }

    /// `line` and `column` count from the first unread byte.
    fn malformed(&self, cause: impl Display, (line, column): (usize, usize)) -> Problem {
        let is_text = str::from_utf8(self.unread()).err().is_none_or(|error| error.error_len().is_none());
        if !is_text || self.unread().contains(&0) {
            return unreadable(self.path, ErrorKind::InvalidData.into());
        }
        let (name, column) = (self.name, if line == 1 { self.place.1 + column } else { column });
        let line = self.place.0 + line as u64 - 1;
        Problem::new(format_args!("{name} is not valid JSON: {cause} at line {line} column {column}")).help(
            "give a list of objects, or one object on each line; JSON has no comments, ``` lines, NaN, single quotes \
             or comma after the last item",
        )
    }
}
