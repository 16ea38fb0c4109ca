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
        (Some(from), None) if transaction.exists(from)? => {
            if !file.hunks.is_empty() && !patched(&transaction.text(from)?, &file.hunks, from)?.is_empty() {
                return Err(format!("{from} holds more than the patch removes"));
            }
            return transaction.set(from, None);
        }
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
    let (mark, text) = text.split_at(if text.starts_with('\u{feff}') { 3 } else { 0 });
    transaction.set(path, Some(mark.to_owned() + &patched(text, &file.hunks, path)?))?;
    if file.is_executable { transaction.make_executable(path) } else { Ok(()) }
}

fn patched(text: &str, hunks: &[Hunk], path: &str) -> Result<String, String> {
    let ending = if text.split('\n').next().is_some_and(|line| line.ends_with('\r')) { "\r\n" } else { "\n" };
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let (mut result, mut next) = (String::new(), 0);
    let mut ends_open = !text.is_empty() && !text.ends_with('\n');
    let mut push = |line: &str| result.extend([line, if line.ends_with('\n') { "" } else { ending }]);
    let (mut placed, mut from) = (Vec::new(), 0);
    for (number, hunk) in (1..).zip(hunks) {
        // Blank lines at a hunk's end may be context, or only the space before the next file.
        let bare = hunk.lines.len()
            - hunk.lines.iter().rev().take_while(|(mark, line)| *mark == ' ' && line.is_empty()).count();
        let mut tries = [(hunk.lines.len(), from), (bare, from), (bare, 0)].into_iter().map(|(length, from)| {
            locate(hunk, &hunk.lines[..length], &lines, from).map(|start| (start, &hunk.lines[..length], hunk))
        });
        let first = tries.next().unwrap_or(Err(String::new()));
        let place = first
            .or_else(|fault| tries.flatten().next().ok_or(fault))
            .map_err(|fault| format!("hunk {number} of {path} {fault}"))?;
        from = place.0 + place.1.iter().filter(|(mark, _)| *mark != '+').count();
        placed.push(place);
    }
    placed.sort_by_key(|(start, ..)| *start);
    for (start, changes, hunk) in placed {
        if start < next {
            return Err(format!("two hunks of {path} overlap"));
        }
        lines[next..start].iter().for_each(|line| push(line));
        next = start;
        for (mark, line) in changes {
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
fn locate(hunk: &Hunk, changes: &[(char, String)], lines: &[&str], from: usize) -> Result<usize, String> {
    let anchored =
        (from..lines.len()).find(|at| !hunk.anchor.is_empty() && lines[*at].trim().starts_with(&hunk.anchor));
    let old: Vec<&str> = changes.iter().filter(|(mark, _)| *mark != '+').map(|(_, line)| line.trim_end()).collect();
    if old.is_empty() {
        let end = hunk.anchor.is_empty().then_some(lines.len());
        let start = hunk
            .line
            .or(anchored.map(|at| at + 1))
            .or(end)
            .ok_or_else(|| format!("follows `{}`, which is not there", hunk.anchor))?;
        return Ok(start.clamp(from, lines.len()));
    }
    let fits = |at: &usize| {
        let rest = &lines[*at..];
        (rest.len() == old.len() || (rest.len() > old.len() && !hunk.is_at_end))
            && old.iter().zip(rest).all(|(old, line)| *old == line.trim_end())
    };
    let mut places: Vec<usize> = (from..lines.len()).filter(fits).collect();
    if let Some(anchor) = anchored.filter(|anchor| places.last() >= Some(anchor)) {
        places.retain(|at| *at >= anchor);
    }
    match (&places[..], hunk.line) {
        ([], _) => Err(format!("does not match the file; it expects these lines:\n{}\n", old.join("\n"))),
        ([_, _, ..], None) if anchored.is_none() => {
            Err(format!("matches in {} places; give more context", places.len()))
        }
        (_, line) => Ok(places.iter().copied().min_by_key(|at| (at + 1).abs_diff(line.unwrap_or(0))).unwrap_or(from)),
    }
}
