//! Each variant's scores, cost and time, and which differences are more than chance.

use crate::Run;
use indexmap::IndexMap;
use serde::Serialize;
use std::collections::BTreeMap;
use troupe_journal::Error;
use troupe_scenarios::{Digest, statistics};
use troupe_session::{Row, Status, Text};

/// With more groups than this, each is compared with the first only.
const MAX_GROUPS_IN_PAIRS: usize = 50;
const MAX_ERRORS: usize = 20;

#[derive(Serialize)]
pub struct Summary {
    pub run: Text,
    pub name: Text,
    pub folder: String,
    pub trials: Counts,
    pub cost_usd: Option<f64>,
    pub variants: Vec<VariantSummary>,
    pub comparisons: Vec<Comparison>,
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
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cost_usd: Option<f64>,
    /// The working time of all its trials.
    pub duration_ms: u64,
}

#[derive(Serialize)]
pub struct Mean {
    /// Trials with a score.
    pub n: u64,
    pub mean: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
}

#[derive(Serialize)]
pub struct Comparison {
    pub grader: Text,
    pub a: Text,
    pub b: Text,
    /// Those that both finished.
    pub tasks: usize,
    /// `b` minus `a`.
    pub difference: f64,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub p: f64,
    pub p_adjusted: f64,
    pub winner: Option<Text>,
}

/// One grader's scores, each with its task.
#[derive(Default, Clone)]
struct Scores(Vec<(Digest, f64)>);

impl Scores {
    /// In order of the tasks' keys.
    fn task_means(mut self) -> Vec<(Digest, f64)> {
        self.0.sort_by_key(|(task, _)| *task);
        let mean = |scores: &[(Digest, f64)]| scores.iter().map(|(_, score)| score).sum::<f64>() / scores.len() as f64;
        self.0.chunk_by(|a, b| a.0 == b.0).map(|scores| (scores[0].0, mean(scores))).collect()
    }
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
        self.duration_ms += row.worked_ms;
        self.denials += u64::from(row.denials);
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
            variants: Vec::new(),
            comparisons: Vec::new(),
            unmet: Vec::new(),
            without_required_score: 0,
            waiting: 0,
            not_applied: run.not_applied.clone(),
            errors: IndexMap::new(),
        };
        let mut scores: Vec<Vec<Scores>> = Vec::new();
        for variant in run.variants.values() {
            let (name, trials) = (variant.name.clone(), Counts::new(variant.trials));
            summary.variants.push(VariantSummary { name, trials, cost_usd: Some(0.0), ..VariantSummary::default() });
            scores.push(vec![Scores::default(); variant.graders.len()]);
        }
        for row in run.reader.rows() {
            let row = row?;
            let Some((position, _, variant)) = run.variants.get_full(&row.cell.variant) else { continue };
            summary.add(&row, &run.require);
            summary.variants[position].add(&row);
            for (grader, scores) in
                variant.graders.iter().zip(&mut scores[position]).filter(|_| row.status == Status::Completed)
            {
                scores.0.extend(row.score(grader).map(|score| (row.cell.task_key, score)));
            }
        }
        let counts = summary.variants.iter_mut().map(|variant| &mut variant.trials).chain([&mut summary.trials]);
        counts
            .filter(|_| run.is_cancelled)
            .for_each(|counts| counts.cancelled += std::mem::take(&mut counts.unfinished));
        summary.cost_usd = summary.variants.iter().map(|variant| variant.cost_usd).sum();

        let mut pooled: IndexMap<&Text, IndexMap<&Text, Scores>> = IndexMap::new();
        for ((variant, planned), scores) in summary.variants.iter_mut().zip(run.variants.values()).zip(scores) {
            for (grader, scores) in planned.graders.iter().zip(scores) {
                pooled.entry(grader).or_default().entry(&planned.group).or_default().0.extend(&scores.0);
                variant.scores.insert(grader.clone(), mean(scores));
            }
        }
        summary.comparisons = pooled.into_iter().flat_map(|(grader, groups)| compare(grader, groups)).collect();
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

fn mean(scores: Scores) -> Mean {
    let n = scores.0.len() as u64;
    let estimate = statistics::mean(&Vec::from_iter(scores.task_means().into_iter().map(|(_, mean)| mean)));
    let (low, high) = estimate.and_then(|estimate| estimate.interval).unzip();
    Mean { n, mean: estimate.map(|estimate| estimate.value), low, high }
}

fn compare(grader: &Text, groups: IndexMap<&Text, Scores>) -> Vec<Comparison> {
    let groups: Vec<_> = groups.into_iter().map(|(name, scores)| (name, scores.task_means())).collect();
    let firsts = if groups.len() > MAX_GROUPS_IN_PAIRS { 1 } else { groups.len() };
    let mut comparisons = Vec::new();
    for (index, (a, of_a)) in groups.iter().enumerate().take(firsts) {
        for (b, of_b) in &groups[index + 1..] {
            let in_b = |task: &Digest| of_b.binary_search_by_key(task, |(task, _)| *task).ok().map(|at| of_b[at].1);
            let pairs: Vec<(f64, f64)> = of_a.iter().filter_map(|(task, score)| Some((*score, in_b(task)?))).collect();
            let Some((estimate, p)) = statistics::paired(&pairs) else { continue };
            let (low, high) = estimate.interval.unzip();
            let (grader, a, b) = (grader.clone(), Text::clone(a), Text::clone(b));
            comparisons.push(Comparison {
                grader,
                a,
                b,
                tasks: pairs.len(),
                difference: estimate.value,
                low,
                high,
                p,
                p_adjusted: p,
                winner: None,
            });
        }
    }
    let adjusted = statistics::holm(&Vec::from_iter(comparisons.iter().map(|comparison| comparison.p)));
    for (comparison, p) in comparisons.iter_mut().zip(adjusted) {
        let better = if comparison.difference > 0.0 { &comparison.b } else { &comparison.a };
        (comparison.winner, comparison.p_adjusted) = ((p < statistics::ALPHA).then(|| better.clone()), p);
    }
    comparisons
}
