//! Whether a second run is worse than a first, on the variants, graders and tasks that they share.

use crate::{Run, summary::Scores};
use indexmap::IndexMap;
use serde::Serialize;
use troupe_journal::Error;
use troupe_scenarios::{Digest, statistics};
use troupe_session::Text;

#[derive(Serialize)]
pub struct RunComparison {
    pub first: Text,
    pub second: Text,
    pub margin: f64,
    pub changes: Vec<Change>,
    pub only_in_first: Unmatched,
    pub only_in_second: Unmatched,
}

/// One grader's scores of one variant, in both runs.
#[derive(Serialize)]
pub struct Change {
    pub grader: Text,
    /// The variant's name in the first run.
    pub a: Text,
    /// Its name in the second.
    pub b: Text,
    /// Those that both runs scored.
    pub tasks: usize,
    pub first: Option<f64>,
    pub second: Option<f64>,
    /// `second` minus `first`.
    pub difference: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub regression: bool,
    /// Trials without a score that could hide a regression.
    pub unscored: u64,
}

#[derive(Serialize)]
pub struct Unmatched {
    pub variants: Vec<Text>,
    pub graders: Vec<Text>,
    /// Their ids.
    pub tasks: Vec<Text>,
}

struct Side<'a> {
    run: &'a Run,
    /// By variant and grader.
    scores: Vec<IndexMap<&'a Text, Scores>>,
    tasks: IndexMap<Digest, Text>,
}

impl<'a> Side<'a> {
    fn new(run: &'a Run) -> Result<Self, Error> {
        let empty = |graders: &'a [Text]| graders.iter().map(|grader| (grader, Scores::default())).collect();
        let mut scores: Vec<IndexMap<_, _>> = run.variants.values().map(|variant| empty(&variant.graders)).collect();
        for row in run.reader.rows() {
            let row = row?;
            let Some(position) = run.variants.get_index_of(&row.cell.variant) else { continue };
            scores[position].iter_mut().for_each(|(grader, scores)| scores.add(&row, grader));
        }
        scores.iter_mut().flat_map(IndexMap::values_mut).for_each(Scores::settle);
        Ok(Self { run, scores, tasks: run.tasks()?.map(|task| (task.key, task.id)).collect() })
    }

    /// The position in `other` of the variant at `position`.
    fn partner(&self, position: usize, other: &Self) -> Option<usize> {
        let are_single = self.scores.len() == 1 && other.scores.len() == 1;
        if are_single { Some(0) } else { other.run.variants.get_index_of(&self.run.variants[position].name) }
    }

    fn not_in(&self, other: &Self) -> Unmatched {
        let (mut variants, mut graders) = (Vec::new(), indexmap::IndexSet::new());
        for (position, variant) in self.run.variants.values().enumerate() {
            match self.partner(position, other) {
                Some(at) => graders.extend(variant.graders.iter().filter(|name| !other.scores[at].contains_key(name))),
                None => variants.push(variant.name.clone()),
            }
        }
        let tasks = self.tasks.iter().filter(|(key, _)| !other.tasks.contains_key(*key)).map(|(_, id)| id.clone());
        Unmatched { variants, graders: graders.into_iter().cloned().collect(), tasks: tasks.collect() }
    }
}

impl RunComparison {
    pub fn new(first: &Run, second: &Run, margin: f64) -> Result<Self, Error> {
        let (before, after) = (Side::new(first)?, Side::new(second)?);
        let (only_in_first, only_in_second) = (before.not_in(&after), after.not_in(&before));
        let shared_tasks = before.tasks.len() - only_in_first.tasks.len();
        let (mut changes, mut lists) = (Vec::new(), Vec::new());
        for (position, a) in first.variants.values().enumerate() {
            let Some(partner) = before.partner(position, &after).filter(|_| shared_tasks > 0) else { continue };
            for (grader, of_a) in &before.scores[position] {
                let (b, Some(of_b)) = (&second.variants[partner], after.scores[partner].get(grader)) else { continue };
                let (pairs, _) = of_a.paired_with(of_b);
                // A gap in the first run hides nothing while another repeat stands for its task.
                let gaps = if pairs.len() < shared_tasks { a.trials.saturating_sub(of_a.trials()) } else { 0 };
                let unscored = gaps + b.trials.saturating_sub(of_b.trials());
                changes.push(Change::new(grader, &a.name, &b.name, &pairs, unscored));
                lists.push(pairs);
            }
        }
        for (change, regression) in changes.iter_mut().zip(statistics::regressions(&lists, margin)) {
            change.regression = regression;
        }
        Ok(Self { first: first.id.clone(), second: second.id.clone(), margin, changes, only_in_first, only_in_second })
    }
}

impl Change {
    fn new(grader: &Text, a: &Text, b: &Text, pairs: &[(f64, f64)], unscored: u64) -> Self {
        let estimate = statistics::paired(pairs).map(|(estimate, _)| estimate);
        let (low, high) = estimate.and_then(|estimate| estimate.interval).unzip();
        let mean = |sum: f64| estimate.map(|_| sum / pairs.len() as f64);
        Self {
            grader: grader.clone(),
            a: a.clone(),
            b: b.clone(),
            tasks: pairs.len(),
            first: mean(pairs.iter().map(|pair| pair.0).sum()),
            second: mean(pairs.iter().map(|pair| pair.1).sum()),
            difference: estimate.map(|estimate| estimate.value),
            low,
            high,
            regression: false,
            unscored,
        }
    }
}
