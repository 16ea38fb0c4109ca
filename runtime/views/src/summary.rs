//! Each variant's scores, cost and time, and which differences are more than chance.

mod scores;
mod verdicts;

pub use scores::{Mean, Scores};
pub use verdicts::Comparison;

use crate::Run;
use indexmap::IndexMap;
use scores::Categories;
use serde::Serialize;
use std::collections::BTreeMap;
use troupe_journal::Error;
use troupe_session::{Row, Status, Text};
use verdicts::Spending;

const MAX_ERRORS: usize = 20;

#[derive(Serialize)]
pub struct Summary {
    pub run: Text,
    pub name: Text,
    pub folder: String,
    pub trials: Counts,
    pub cost_usd: Option<f64>,
    /// No part of `cost_usd`.
    pub judge_cost_usd: Option<f64>,
    pub variants: Vec<VariantSummary>,
    /// The group of variants that all others are compared with.
    pub baseline: Option<Text>,
    pub comparisons: Vec<Comparison>,
    /// By grader, the one group that beat all that it was compared with.
    pub winners: IndexMap<Text, Text>,
    /// Each `require` that does not hold, in words.
    pub unmet: Vec<String>,
    /// Completed trials that lack a score that `require` names.
    pub without_required_score: u64,
    /// By model, the settings that it cannot take and did not get.
    pub not_applied: IndexMap<Text, Vec<Text>>,
    /// Questions that wait for `troupe approve`.
    pub waiting: u64,
    /// The first few distinct errors, each with the number of trials that it stopped.
    pub errors: IndexMap<Text, u64>,
}

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Counts {
    pub total: u64,
    pub completed: u64,
    pub errored: u64,
    pub paused: u64,
    pub cancelled: u64,
    /// Not started, or under way when the run stopped.
    pub unfinished: u64,
    /// Those that ran under a change made by `resume --set`.
    pub amended: u64,
}

#[derive(Default, Serialize)]
pub struct VariantSummary {
    pub name: Text,
    pub trials: Counts,
    pub scores: IndexMap<Text, Mean>,
    /// How many trials finished in each way.
    pub outcomes: BTreeMap<String, u64>,
    /// Tool calls that the gate refused.
    pub denials: u64,
    /// Whether any of its cost is worked out from a CLI's tokens.
    pub cost_estimated: bool,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cost_usd: Option<f64>,
    /// The part of `cost_usd` that is for calls whose bill never came.
    pub reserved_usd: f64,
    /// No part of `cost_usd`.
    pub judge_cost_usd: Option<f64>,
    /// The working time of all its trials.
    pub duration_ms: u64,
}

impl Counts {
    pub fn new(total: u64) -> Self {
        Self { total, unfinished: total, ..Self::default() }
    }

    pub fn add(&mut self, row: &Row) {
        self.amended += u64::from(row.amendment.is_some());
        *match row.status {
            Status::Running => return,
            Status::Paused => &mut self.paused,
            Status::Completed => &mut self.completed,
            Status::Failed => &mut self.errored,
            Status::Cancelled => &mut self.cancelled,
        } += 1;
        self.unfinished = self.unfinished.saturating_sub(1);
    }
}

impl VariantSummary {
    fn add(&mut self, row: &Row) {
        self.trials.add(row);
        if let Some(outcome) = row.outcome {
            *self.outcomes.entry(outcome.to_string()).or_default() += 1;
        }
        self.input_tokens = self.input_tokens.saturating_add(row.usage.input);
        self.output_tokens = self.output_tokens.saturating_add(row.usage.output);
        self.cost_usd = self.cost_usd.zip(row.cost()).map(|(sum, cost)| sum + cost);
        self.judge_cost_usd = self.judge_cost_usd.zip(row.judge_cost()).map(|(sum, cost)| sum + cost);
        self.reserved_usd += row.reserved();
        self.duration_ms += row.worked_ms;
        self.denials += u64::from(row.denials);
        self.cost_estimated |= row.has_estimates;
    }
}

impl Summary {
    pub fn new(run: &Run) -> Result<Self, Error> {
        let mut summary = Self {
            run: run.id.clone(),
            name: run.name.clone(),
            folder: run.folder.path().display().to_string(),
            trials: Counts::new(run.variants.values().map(|variant| variant.trials).sum()),
            cost_usd: None,
            judge_cost_usd: None,
            variants: Vec::new(),
            baseline: run.baseline.clone(),
            comparisons: Vec::new(),
            winners: IndexMap::new(),
            unmet: Vec::new(),
            without_required_score: 0,
            waiting: 0,
            not_applied: run.not_applied.clone(),
            errors: IndexMap::new(),
        };
        let mut scores: Vec<Vec<Scores>> = Vec::new();
        let mut spending = vec![Spending::default(); run.variants.len()];
        for variant in run.variants.values() {
            let (name, trials) = (variant.name.clone(), Counts::new(variant.trials));
            summary.variants.push(VariantSummary {
                name,
                trials,
                cost_usd: Some(0.0),
                judge_cost_usd: Some(0.0),
                ..VariantSummary::default()
            });
            scores.push(variant.graders.iter().map(|_| Scores::default()).collect());
        }
        for row in run.reader.rows() {
            let row = row?;
            let Some((position, _, variant)) = run.variants.get_full(&row.cell.variant) else { continue };
            summary.add(&row, &run.require);
            summary.variants[position].add(&row);
            spending[position].add(&row);
            variant.graders.iter().zip(&mut scores[position]).for_each(|(grader, scores)| scores.add(&row, grader));
        }
        let counts = summary.variants.iter_mut().map(|variant| &mut variant.trials).chain([&mut summary.trials]);
        counts
            .filter(|_| run.is_cancelled)
            .for_each(|counts| counts.cancelled += std::mem::take(&mut counts.unfinished));
        summary.cost_usd = summary.variants.iter().map(|variant| variant.cost_usd).sum();
        summary.judge_cost_usd = summary.variants.iter().map(|variant| variant.judge_cost_usd).sum();

        let categories = Categories::new(run)?;
        let mut pooled: IndexMap<&Text, IndexMap<&Text, Scores>> = IndexMap::new();
        for ((variant, planned), scores) in summary.variants.iter_mut().zip(run.variants.values()).zip(scores) {
            for (grader, mut scores) in planned.graders.iter().zip(scores) {
                scores.settle();
                variant.scores.insert(grader.clone(), scores.mean(&categories));
                pooled.entry(grader).or_default().entry(&planned.group).or_default().pool(scores);
            }
        }
        for (grader, groups) in pooled {
            let comparisons = verdicts::compare(grader, &groups, run.baseline.as_ref());
            summary.winners.extend(verdicts::overall_winner(&comparisons).map(|winner| (grader.clone(), winner)));
            summary.comparisons.extend(comparisons);
            verdicts::weigh(grader, &mut summary.variants, &spending);
        }
        summary.unmet = run.require.iter().flat_map(|(grader, lowest)| summary.short_of(grader, *lowest)).collect();
        Ok(summary)
    }

    fn add(&mut self, row: &Row, require: &[(Text, f64)]) {
        self.trials.add(row);
        self.waiting += row.waiting.len() as u64;
        if row.status == Status::Completed && require.iter().any(|(grader, _)| row.score(grader).is_none()) {
            self.without_required_score += 1;
        }
        if let Some(error) =
            row.error.as_ref().filter(|error| self.errors.len() < MAX_ERRORS || self.errors.contains_key(*error))
        {
            *self.errors.entry(error.clone()).or_default() += 1;
        }
    }

    fn short_of(&self, grader: &str, lowest: f64) -> Vec<String> {
        let means = self.variants.iter().filter_map(|variant| Some((&variant.name, variant.scores.get(grader)?.mean?)));
        // The margin is for rounding: nine passes in ten meet 0.9.
        let short = means.filter(|(_, mean)| *mean < lowest - 1e-9);
        short.map(|(variant, mean)| format!("`{grader}` is {mean:.3} in {variant}, and {lowest} is required")).collect()
    }

    /// Whether any trial is errored, unfinished, or without a required score.
    pub fn is_incomplete(&self) -> bool {
        self.trials.completed < self.trials.total || self.without_required_score > 0
    }
}
