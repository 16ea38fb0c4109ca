//! What each axis of the matrix changes, with the other axes held equal.

use super::graded;
use crate::Run;
use indexmap::IndexMap;
use serde::Serialize;
use std::collections::BTreeMap;
use troupe_scenarios::{Digest, statistics};
use troupe_session::{PlannedVariant, Row, Text};

type ByTask = BTreeMap<Digest, Average>;
/// The scores at one value of an axis, by the values of the other axes.
type Slice<'a> = IndexMap<Vec<&'a (String, String)>, &'a ByTask>;

/// By grader, then by variant.
#[derive(Default)]
pub struct Scores(IndexMap<Text, IndexMap<Text, ByTask>>);

#[derive(Serialize)]
pub struct Axis<'a> {
    axis: &'a str,
    grader: &'a str,
    values: Vec<Level<'a>>,
    comparisons: Vec<Contrast<'a>>,
}

#[derive(Serialize)]
struct Level<'a> {
    name: &'a str,
    tasks: usize,
    mean: Option<f64>,
    low: Option<f64>,
    high: Option<f64>,
}

/// Serialised as the summary's comparisons are, so that one plot draws both.
#[derive(Serialize)]
struct Contrast<'a> {
    a: &'a str,
    b: &'a str,
    tasks: usize,
    difference: f64,
    low: Option<f64>,
    high: Option<f64>,
    p_adjusted: f64,
    winner: Option<&'a str>,
}

#[derive(Default)]
struct Average {
    sum: f64,
    count: f64,
}

impl Average {
    fn add(&mut self, score: f64) {
        (self.sum, self.count) = (self.sum + score, self.count + 1.0);
    }

    fn value(&self) -> f64 {
        self.sum / self.count
    }
}

impl Scores {
    pub fn add(&mut self, row: &Row) {
        for (grader, score) in graded(row) {
            let by_task = self.0.entry(grader.clone()).or_default().entry(row.cell.variant.clone()).or_default();
            by_task.entry(row.cell.task_key).or_default().add(score);
        }
    }

    /// Nothing for a matrix of one axis, where this would repeat the comparison of the variants.
    pub fn along_axes<'a>(&'a self, run: &'a Run) -> Vec<Axis<'a>> {
        let mut slices = IndexMap::<(&str, &str), IndexMap<&str, Slice>>::new();
        for (grader, by_variant) in &self.0 {
            for variant in run.variants.values().filter(|variant| variant.axes.len() > 1) {
                let Some(scores) = by_variant.get(&variant.name) else { continue };
                for (axis, value) in variant.axes.iter().filter(|(axis, _)| !is_pooled(variant, axis)) {
                    let others = variant.axes.iter().filter(|(other, _)| other != axis).collect();
                    slices.entry((axis, grader)).or_default().entry(value).or_default().insert(others, scores);
                }
            }
        }
        let varied = slices.into_iter().filter(|(_, slices)| slices.len() > 1);
        let along = varied.map(|((axis, grader), slices)| {
            let values = slices.iter().map(|(name, slice)| level(name, slice)).collect();
            Axis { axis, grader, values, comparisons: contrasts(&slices) }
        });
        along.collect()
    }
}

/// A seed is left out of its variant's group: its values are repeats, not rivals.
fn is_pooled(variant: &PlannedVariant, axis: &str) -> bool {
    !format!(",{}", variant.group).contains(&format!(",{axis}="))
}

fn level<'a>(name: &'a str, slice: &Slice) -> Level<'a> {
    let mut tasks = ByTask::new();
    slice.values().copied().flatten().for_each(|(task, score)| tasks.entry(*task).or_default().add(score.value()));
    let estimate = statistics::mean(&Vec::from_iter(tasks.values().map(Average::value)));
    let (low, high) = estimate.and_then(|estimate| estimate.interval).unzip();
    Level { name, tasks: tasks.len(), mean: estimate.map(|estimate| estimate.value), low, high }
}

fn contrasts<'a>(slices: &IndexMap<&'a str, Slice>) -> Vec<Contrast<'a>> {
    let mut contrasts = Vec::new();
    let values = Vec::from_iter(slices);
    for (a, b) in statistics::contrasts(values.len(), None) {
        let ((&a, of_a), (&b, of_b)) = (values[a], values[b]);
        let pairs = pairs(of_a, of_b);
        let Some((estimate, p_adjusted)) = statistics::paired(&pairs) else { continue };
        let ((low, high), difference) = (estimate.interval.unzip(), estimate.value);
        contrasts.push(Contrast { a, b, tasks: pairs.len(), difference, low, high, p_adjusted, winner: None });
    }
    let adjusted = statistics::holm(&Vec::from_iter(contrasts.iter().map(|contrast| contrast.p_adjusted)));
    for (contrast, p) in contrasts.iter_mut().zip(adjusted) {
        let better = if contrast.difference > 0.0 { contrast.b } else { contrast.a };
        (contrast.winner, contrast.p_adjusted) = ((p < statistics::ALPHA).then_some(better), p);
    }
    contrasts
}

/// One pair for each task. A score counts only beside its twin from the variant that differs in this axis alone, so
/// that trials lost to errors cannot pass another axis's effect off as this one's.
fn pairs(of_a: &Slice, of_b: &Slice) -> Vec<(f64, f64)> {
    let mut tasks = BTreeMap::<Digest, (Average, Average)>::new();
    for (others, scores) in of_a {
        for (task, score) in *scores {
            let Some(twin) = of_b.get(others).and_then(|twins| twins.get(task)) else { continue };
            let (a, b) = tasks.entry(*task).or_default();
            a.add(score.value());
            b.add(twin.value());
        }
    }
    tasks.values().map(|(a, b)| (a.value(), b.value())).collect()
}
