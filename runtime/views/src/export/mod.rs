//! A run's trials in the forms that other programs read, written one trial at a time.

mod atif;
mod csv;
mod junit;
mod line;
mod swebench;
pub(crate) mod turns;

use crate::Run;
pub use line::TrialLine;
use serde::Serialize;
use std::{
    collections::HashMap,
    io::{self, Write},
    sync::Arc,
};
use troupe_journal::Error;
use troupe_scenarios::{Digest, Tasks};
use troupe_session::{Row, TrialId};

type Fields = Arc<serde_json::Map<String, serde_json::Value>>;

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error(transparent)]
    Read(#[from] Error),
    #[error(transparent)]
    Write(#[from] io::Error),
    /// `choose` is the option that tells the trials apart.
    #[error("SWE-bench takes one team's one prediction for each instance, and these trials have {what}")]
    SeveralPredictions { what: String, choose: &'static str },
}

/// The trials to write. Only their ids are held, and where each task is.
pub struct Export<'a> {
    pub(crate) run: &'a Run,
    pub(crate) trials: Vec<TrialId>,
    tasks: Vec<(Tasks, HashMap<Digest, u64>)>,
}

impl<'a> Export<'a> {
    /// Every trial that has started.
    pub fn all(run: &'a Run) -> Result<Self, Error> {
        Ok(Self {
            run,
            trials: run.reader.trials(),
            tasks: run.task_files()?.into_iter().map(|tasks| (tasks.clone(), tasks.offsets().collect())).collect(),
        })
    }

    /// `None` if no trial is admitted.
    pub fn only(self, admits: impl Fn(&Row) -> bool) -> Result<Option<Self>, Error> {
        let admitted = self.rows().filter(|row| row.as_ref().map_or(true, &admits));
        let trials = admitted.map(|row| Ok(row?.trial)).collect::<Result<Vec<_>, Error>>()?;
        Ok((!trials.is_empty()).then_some(Self { trials, ..self }))
    }

    pub fn jsonl(&self, out: &mut dyn Write) -> Result<(), ExportError> {
        self.rows().try_for_each(|row| json_line(out, &self.line(&row?)?))
    }

    pub fn into_lines(mut self) -> impl Iterator<Item = Result<TrialLine, Error>> {
        let (reader, trials) = (&self.run.reader, std::mem::take(&mut self.trials));
        trials.into_iter().filter_map(|trial| reader.row(trial).transpose()).map(move |row| self.line(&row?))
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = Result<Row, Error>> {
        self.rows_of(&self.trials)
    }

    pub(crate) fn rows_of(&self, trials: &[TrialId]) -> impl Iterator<Item = Result<Row, Error>> {
        trials.iter().filter_map(|trial| self.run.reader.row(*trial).transpose())
    }

    pub fn line(&self, row: &Row) -> Result<TrialLine, Error> {
        TrialLine::new(self.run, row, self.fields(row))
    }

    pub(crate) fn fields(&self, row: &Row) -> Fields {
        let task = self.tasks.iter().rev().find_map(|(tasks, offsets)| tasks.at(*offsets.get(&row.cell.task_key)?));
        task.map(|task| task.fields).unwrap_or_default()
    }
}

fn json_line(out: &mut dyn Write, value: &impl Serialize) -> Result<(), ExportError> {
    serde_json::to_writer(&mut *out, value).map_err(io::Error::from)?;
    Ok(writeln!(out)?)
}

/// Text as it is, nothing for null, and anything else as JSON.
pub(crate) fn text_of_value(value: &serde_json::Value) -> String {
    match value {
        serde_json::Value::Null => String::new(),
        serde_json::Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
