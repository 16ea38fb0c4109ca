//! One trial as every export gives it.

use super::Fields;
use crate::{Run, status_word};
use indexmap::IndexMap;
use serde::Serialize;
use troupe_journal::Error;
use troupe_session::{Event, Row, Text};

#[derive(Default, Serialize)]
pub struct TrialLine {
    pub trial: String,
    pub variant: Text,
    pub task: Text,
    pub repeat: u32,
    pub status: &'static str,
    pub stage: Option<String>,
    pub outcome: Option<String>,
    pub output: Option<Text>,
    pub error: Option<Text>,
    /// A grader that gave no score is left out.
    pub scores: IndexMap<Text, serde_json::Number>,
    /// What each grader said, with or without a score.
    pub reasons: IndexMap<Text, Text>,
    pub model_calls: u32,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cached_tokens: u64,
    pub reasoning_tokens: u64,
    pub cost_usd: Option<f64>,
    /// The part of the cost that stands for calls whose bill never came.
    pub reserved_usd: f64,
    pub judge_cost_usd: Option<f64>,
    pub duration_ms: u64,
    pub agent_mode: Option<Text>,
    pub toolbox_path: Option<Text>,
    pub clis: Vec<Text>,
    pub models: Vec<Text>,
    pub cost_estimated: bool,
    pub tools_available_count: usize,
    pub tools_used: Vec<Text>,
    pub denials: u32,
    /// What `resume --set` had changed when the trial last ran.
    pub amended: Vec<Text>,
    /// The task's.
    pub fields: Fields,
}

impl TrialLine {
    pub(super) fn new(run: &Run, row: &Row, fields: Fields) -> Result<Self, Error> {
        let concluded = row.conclusion.map(|offset| run.reader.record(offset)).transpose()?;
        let output = concluded
            .and_then(|record| if let Event::Concluded { output, .. } = record.event { Some(output) } else { None });
        // A whole score is written `1`, not `1.0`.
        let number = |score: f64| {
            if score == score as i64 as f64 { Some((score as i64).into()) } else { serde_json::Number::from_f64(score) }
        };
        let variant = run.variants.get(&row.cell.variant);
        Ok(Self {
            trial: row.trial.to_string(),
            status: status_word(row.status),
            stage: row.stage.map(|stage| stage.to_string()),
            outcome: row.outcome.map(|outcome| outcome.to_string()),
            output,
            scores: row.scores.iter().filter_map(|score| Some((score.grader.clone(), number(score.value?)?))).collect(),
            reasons: reasons(run, row)?,
            model_calls: row.model_calls,
            input_tokens: row.usage.input,
            output_tokens: row.usage.output,
            cached_tokens: row.usage.cache_read,
            reasoning_tokens: row.usage.reasoning,
            cost_usd: row.cost(),
            reserved_usd: row.reserved(),
            judge_cost_usd: row.judge_cost(),
            duration_ms: row.worked_ms,
            agent_mode: variant.and_then(|variant| variant.agent_mode.clone()),
            toolbox_path: variant.and_then(|variant| variant.toolbox_path.clone()),
            clis: row.clis.clone(),
            models: row.models.clone(),
            cost_estimated: row.has_estimates,
            tools_available_count: row.tools_available.len(),
            tools_used: row.tools_used.clone(),
            denials: row.denials,
            amended: row.amendment.and_then(|number| run.amendments.get(&number)).cloned().unwrap_or_default(),
            error: row.error.clone(),
            variant: row.cell.variant.clone(),
            task: row.cell.task.clone(),
            repeat: row.cell.repeat,
            fields,
        })
    }
}

/// Grading follows the conclusion, so only the trial's last few records are read.
fn reasons(run: &Run, row: &Row) -> Result<IndexMap<Text, Text>, Error> {
    let (mut reasons, mut offset) = (IndexMap::new(), row.last);
    while reasons.len() < row.scores.len() && offset > row.conclusion.unwrap_or_default() {
        let record = run.reader.record(offset)?;
        if let Event::Scored { grader, reason, .. } = record.event {
            reasons.entry(grader).or_insert(reason);
        }
        offset = record.previous.min(offset - 1);
    }
    Ok(reasons.into_iter().rev().filter(|(_, reason)| !reason.is_empty()).collect())
}
