//! `apply_patch`: changes to several files, as one transaction.

use crate::{
    patch::{self, FilePatch, Hunk},
    tool::{Access, Arguments, Request},
    transaction::Transaction,
};
use serde::Deserialize;
use serde_json::{Value as Json, json};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ApplyPatch {
    #[serde(alias = "input", alias = "diff")]
    patch: String,
}

impl Arguments for ApplyPatch {
    const NAME: &str = "apply_patch";
    const DESCRIPTION: &str = "Apply a unified diff, or a `*** Begin Patch` patch, that adds, changes, moves or deletes \
        files. If any part fails, nothing changes.";
    const REQUIRED: &[&str] = &["patch"];

    fn properties() -> Json {
        json!({"patch": {"type": "string"}})
    }

    fn request(self) -> Result<Request, String> {
        let patches = patch::parse(&self.patch)?;
        let mut paths: Vec<String> =
            patches.iter().flat_map(|file| file.from.iter().chain(&file.to)).cloned().collect();
        paths.dedup();
        Ok(Request::files(Access::Write, paths.clone(), move |files| {
            let mut transaction = Transaction::new(files);
            let applied =
                patches.iter().try_for_each(|file| apply(file, &mut transaction)).and_then(|()| transaction.commit());
            applied
                .map(|()| format!("patched {}", paths.join(", ")))
                .map_err(|error| format!("{error}. Nothing was changed."))
        }))
    }
}

fn apply(file: &FilePatch, transaction: &mut Transaction) -> Result<(), String> {
    let (path, text) = match (&file.from, &file.to) {
        (Some(from), None) if transaction.exists(from)? => return transaction.set(from, None),
        (Some(from), None) => return Err(format!("{from} does not exist")),
        (None, Some(to)) if transaction.exists(to)? => return Err(format!("{to} exists already")),
        (None, Some(to)) => (to, String::new()),
        (Some(from), Some(to)) => {
            if from != to {
                transaction.rename(from, to)?;
            }
            if file.hunks.is_empty() {
                return Ok(());
            }
            (to, transaction.text(to)?)
        }
        (None, None) => return Ok(()),
    };
    transaction.set(path, Some(patched(&text, &file.hunks, path)?))
}

fn patched(text: &str, hunks: &[Hunk], path: &str) -> Result<String, String> {
    let ending = if text.split('\n').next().is_some_and(|line| line.ends_with('\r')) { "\r\n" } else { "\n" };
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let (mut result, mut next) = (String::new(), 0);
    let mut ends_open = !text.is_empty() && !text.ends_with('\n');
    let mut push = |line: &str| result.extend([line, if line.ends_with('\n') { "" } else { ending }]);
    for (number, hunk) in (1..).zip(hunks) {
        let start = locate(hunk, &lines, next).map_err(|fault| format!("hunk {number} of {path} {fault}"))?;
        lines[next..start].iter().for_each(|line| push(line));
        next = start;
        for (mark, line) in &hunk.lines {
            match mark {
                '+' => push(line),
                ' ' => push(lines[next]),
                _ => {}
            }
            next += usize::from(*mark != '+');
        }
        ends_open = hunk.ends_open.unwrap_or(ends_open);
    }
    lines[next..].iter().for_each(|line| push(line));
    result.truncate(result.strip_suffix(ending).filter(|_| ends_open).map_or(result.len(), str::len));
    Ok(result)
}

/// Models miscount lines, so a hunk is found by its text, and its number only chooses between equal places.
fn locate(hunk: &Hunk, lines: &[&str], from: usize) -> Result<usize, String> {
    let anchored = (from..lines.len()).find(|at| !hunk.anchor.is_empty() && lines[*at].trim() == hunk.anchor);
    let old: Vec<&str> = hunk.lines.iter().filter(|(mark, _)| *mark != '+').map(|(_, line)| line.trim_end()).collect();
    if old.is_empty() {
        return Ok(hunk.line.or(anchored.map(|at| at + 1)).unwrap_or(lines.len()).clamp(from, lines.len()));
    }
    let fits = |at: &usize| {
        lines[*at..].len() >= old.len() && old.iter().zip(&lines[*at..]).all(|(old, line)| *old == line.trim_end())
    };
    let places: Vec<usize> = (anchored.unwrap_or(from)..lines.len()).filter(fits).collect();
    match (&places[..], hunk.line) {
        ([], _) => Err(format!("does not match the file; it expects these lines:\n{}\n", old.join("\n"))),
        ([_, _, ..], None) if anchored.is_none() => {
            Err(format!("matches in {} places; give more context", places.len()))
        }
        (_, line) => Ok(places.iter().copied().min_by_key(|at| (at + 1).abs_diff(line.unwrap_or(0))).unwrap_or(from)),
    }
}
