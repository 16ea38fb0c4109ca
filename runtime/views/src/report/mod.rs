//! The report: a run's data, and the scripts that draw it, in one HTML file.

mod axes;
mod page;

use crate::{
    Export, ExportError, Summary,
    export::{text_of_value, turns::turns},
    status_word,
};
use axes::Scores;
use indexmap::IndexMap;
use serde_json::{Value, json};
use std::io::Write;
use troupe_journal::Error;
use troupe_session::{Row, Status, Text};

/// Browsers read this much of a page well within a second.
const MAX_TRANSCRIPT_BYTES: usize = 20_000_000;
/// Enough to know a task or an error by. The transcript has the whole.
const MAX_EXCERPT_CHARS: usize = 160;

impl Export<'_> {
    /// The results are the whole run's, and the transcripts those of the chosen trials. Returns how many of these did
    /// not fit.
    pub fn html(&self, out: &mut dyn Write) -> Result<usize, ExportError> {
        let mut summary = json!(Summary::new(self.run)?);
        // A report is passed around, and the path says who made it and where.
        summary["folder"] = Value::Null;
        page::open(out)?;
        let scores = self.write_trials(out)?;
        let transcripts = self.write_transcripts(out)?;
        let run = json!({
            "summary": summary,
            "started_ms": self.run.started_ms,
            "version": env!("CARGO_PKG_VERSION"),
            "require": IndexMap::<_, _>::from_iter(self.run.require.iter().cloned()),
            "group_by": self.run.group_by,
            "axes": scores.along_axes(self.run),
            "transcripts": {"held": transcripts, "chosen": self.trials.len(), "max_bytes": MAX_TRANSCRIPT_BYTES},
        });
        out.write_all(page::data("run", &run).as_bytes())?;
        page::close(out)?;
        Ok(self.trials.len() - transcripts)
    }

    /// Writes what the grid needs of every trial and task.
    fn write_trials(&self, out: &mut dyn Write) -> Result<Scores, ExportError> {
        let (mut scores, mut tasks) = (Scores::default(), IndexMap::new());
        page::list(
            "trials",
            out,
            self.run.reader.rows().map(|row| {
                let row = row?;
                scores.add(&row);
                let task = tasks.entry(row.cell.task_key);
                let position = task.index();
                task.or_insert_with(|| json!({"id": row.cell.task, "excerpt": self.task_excerpt(&row)}));
                Ok(json!({
                    "id": row.trial.to_string(),
                    "variant": self.run.variants.get_index_of(&row.cell.variant),
                    "task": position,
                    "repeat": row.cell.repeat,
                    "status": status_word(row.status),
                    "scores": IndexMap::<_, _>::from_iter(graded(&row)),
                    "spent": {"dollars": row.cost(), "tokens": row.usage.total(), "ms": row.worked_ms},
                    "error": row.error.as_deref().map(excerpt),
                }))
            }),
        )?;
        page::list("tasks", out, tasks.into_values().map(Ok))?;
        Ok(scores)
    }

    fn task_excerpt(&self, row: &Row) -> String {
        let fields = self.fields(row);
        let usual = || ["question", "prompt", "problem", "title"].iter().find_map(|name| fields.get(*name));
        let longest = || fields.values().map(text_of_value).max_by_key(String::len);
        excerpt(&fields.get("input").or_else(usual).map(text_of_value).or_else(longest).unwrap_or_default())
    }

    /// Writes as many as fit, first those that a reader is likeliest to open, and returns their number.
    fn write_transcripts(&self, out: &mut dyn Write) -> Result<usize, ExportError> {
        let rank = |row: Row| (row.status != Status::Failed, graded(&row).all(|(_, score)| score >= 1.0), row.trial);
        let mut ranked = self.rows().map(|row| row.map(rank)).collect::<Result<Vec<_>, _>>()?;
        ranked.sort_by_key(|(is_sound, has_passed, _)| (*is_sound, *has_passed));
        let (mut room, mut written) = (MAX_TRANSCRIPT_BYTES, 0);
        for row in self.rows_of(&Vec::from_iter(ranked.into_iter().map(|(.., trial)| trial))) {
            let row = row?;
            let block = page::data(&format!("trial-{}", row.trial), &self.transcript(&row)?);
            if let Some(left) = room.checked_sub(block.len()) {
                out.write_all(block.as_bytes())?;
                (room, written) = (left, written + 1);
            } else if room < MAX_TRANSCRIPT_BYTES / 10 {
                // With more room than this, it is one huge transcript that does not fit, and others still may.
                break;
            }
        }
        Ok(written)
    }

    fn transcript(&self, row: &Row) -> Result<Value, Error> {
        let turns = turns(&self.run.reader.records(row.trial)?);
        Ok(json!({"line": self.line(row)?, "turns": turns, "diff": self.run.diff(row)?}))
    }
}

/// The scores that count: as in the summary, those of completed trials.
fn graded(row: &Row) -> impl Iterator<Item = (&Text, f64)> {
    let scores = row.scores.iter().filter(|_| row.status == Status::Completed);
    scores.filter_map(|score| Some((&score.grader, score.value?)))
}

fn excerpt(text: &str) -> String {
    text.char_indices().nth(MAX_EXCERPT_CHARS).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}
