//! Which variants beat which on one grader, and which are worth their cost.

use super::{Scores, VariantSummary};
use indexmap::IndexMap;
use serde::Serialize;
use troupe_scenarios::statistics;
use troupe_session::{Row, Status, Text};

#[derive(Serialize)]
pub struct Comparison {
    pub grader: Text,
    pub a: Text,
    pub b: Text,
    /// Those that both finished.
    pub tasks: usize,
    /// Those left out because every trial of `a` or of `b` errored or got no score.
    pub tasks_lost: usize,
    /// `b` minus `a`.
    pub difference: f64,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub p: f64,
    pub p_adjusted: f64,
    pub winner: Option<Text>,
    /// With no winner, about how many tasks in all would decide a difference of this size.
    pub tasks_needed: Option<u64>,
}

pub fn compare(grader: &Text, groups: &IndexMap<&Text, Scores>, baseline: Option<&Text>) -> Vec<Comparison> {
    let contrasts = statistics::contrasts(groups.len(), baseline.and_then(|baseline| groups.get_index_of(baseline)));
    let comparison = |&(a, b): &(usize, usize)| {
        let ((a, of_a), (b, of_b)) = groups.get_index(a).zip(groups.get_index(b))?;
        let (pairs, tasks_lost) = of_a.paired_with(of_b);
        let (estimate, p) = statistics::paired(&pairs)?;
        let (low, high) = estimate.interval.unzip();
        Some(Comparison {
            grader: grader.clone(),
            a: Text::clone(a),
            b: Text::clone(b),
            tasks: pairs.len(),
            tasks_lost,
            difference: estimate.value,
            low,
            high,
            p,
            p_adjusted: p,
            winner: None,
            tasks_needed: statistics::tasks_needed(&pairs, contrasts.len()),
        })
    };
    let mut comparisons: Vec<Comparison> = contrasts.iter().filter_map(comparison).collect();
    let adjusted = statistics::holm(&Vec::from_iter(comparisons.iter().map(|comparison| comparison.p)));
    for (comparison, p) in comparisons.iter_mut().zip(adjusted) {
        comparison.p_adjusted = p;
        if p < statistics::ALPHA {
            let better = if comparison.difference > 0.0 { &comparison.b } else { &comparison.a };
            (comparison.winner, comparison.tasks_needed) = (Some(better.clone()), None);
        }
    }
    comparisons
}

/// The group that won all its comparisons, if only one did: several can beat a baseline.
pub fn overall_winner(comparisons: &[Comparison]) -> Option<Text> {
    let mut won_all: IndexMap<&Text, bool> = IndexMap::new();
    for Comparison { a, b, winner, .. } in comparisons {
        for group in [a, b] {
            *won_all.entry(group).or_insert(true) &= winner.as_ref() == Some(group);
        }
    }
    won_all.retain(|_, won| *won);
    won_all.first().filter(|_| won_all.len() == 1).map(|(group, _)| Text::clone(group))
}

/// What a variant's completed trials used. Trials that errored early would make it look cheap.
#[derive(Default, Clone)]
pub struct Spending {
    dollars: f64,
    is_unpriced: bool,
    tokens: f64,
}

impl Spending {
    pub fn add(&mut self, row: &Row) {
        if row.status == Status::Completed {
            self.dollars += row.cost().unwrap_or(0.0);
            self.is_unpriced |= row.cost().is_none();
            self.tokens += row.usage.input as f64 + row.usage.output as f64;
        }
    }
}

/// Sets each variant's `pareto` and `at_equal_cost`.
pub fn weigh(grader: &Text, variants: &mut [VariantSummary], spending: &[Spending]) {
    let in_dollars = spending.iter().all(|of| !of.is_unpriced) && spending.iter().any(|of| of.dollars > 0.0);
    let scored = variants.iter_mut().zip(spending).filter_map(|(variant, spent)| {
        let cost = if in_dollars { spent.dollars } else { spent.tokens } / variant.trials.completed as f64;
        let mean = variant.scores.get_mut(grader)?;
        Some(((cost, mean.mean?), mean))
    });
    let (points, means): (Vec<(f64, f64)>, Vec<_>) = scored.unzip();
    if points.len() < 2 || points.iter().all(|(cost, _)| *cost == 0.0) {
        return;
    }
    let cheapest = points.iter().map(|(cost, _)| *cost).fold(f64::INFINITY, f64::min);
    // An undone task is worth 0 only on a scale that starts there.
    let can_scale = cheapest > 0.0 && points.iter().all(|(_, score)| (0.0..=1.0).contains(score));
    for ((mean, (cost, score)), is_on_front) in means.into_iter().zip(&points).zip(statistics::pareto(&points)) {
        (mean.pareto, mean.at_equal_cost) = (Some(is_on_front), can_scale.then(|| score * (cheapest / cost)));
    }
}
