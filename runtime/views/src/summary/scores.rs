//! One grader's scores by task, and their mean.

use crate::Run;
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use std::collections::{BTreeMap, HashMap};
use troupe_journal::Error;
use troupe_scenarios::{Digest, statistics};
use troupe_session::{Row, Status, Text};

#[derive(Default, Serialize)]
pub struct Mean {
    /// Trials with a score.
    pub n: u64,
    /// Tasks with a score.
    pub tasks: usize,
    pub mean: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    /// By k, the chance that any of k trials of a task passes. Only for repeated scores of 0 or 1.
    pub pass_at_k: BTreeMap<u64, f64>,
    /// By k, the chance that all of them pass.
    pub pass_hat_k: BTreeMap<u64, f64>,
    /// By `group_by` category, in the tasks' order.
    pub groups: IndexMap<Text, Mean>,
    /// Whether no other variant is as good in both score and cost, and better in one.
    pub pareto: Option<bool>,
    /// The mean on the cheapest variant's budget, where the tasks that it cannot pay for score 0.
    pub at_equal_cost: Option<f64>,
}

/// Has every task on which a trial has ended, with a score or without. Call [`Self::settle`] before reading it.
#[derive(Default)]
pub struct Scores(Vec<(Digest, Tally)>);

#[derive(Default, Clone, Copy)]
struct Tally {
    trials: u32,
    sum: f64,
    passes: u32,
    failures: u32,
}

/// The `group_by` category of each task.
#[derive(Default)]
pub struct Categories {
    names: IndexSet<Text>,
    positions: HashMap<Digest, usize>,
}

impl Categories {
    pub fn new(run: &Run) -> Result<Self, Error> {
        let mut categories = Self::default();
        let Some(field) = &run.group_by else { return Ok(categories) };
        for task in run.tasks()? {
            let (position, _) = categories.names.insert_full(task.text_of(field).unwrap_or_else(|| "(none)".into()));
            categories.positions.insert(task.key, position);
        }
        Ok(categories)
    }
}

impl Tally {
    fn add(&mut self, other: Self) {
        self.trials += other.trials;
        self.sum += other.sum;
        self.passes += other.passes;
        self.failures += other.failures;
    }

    fn mean(&self) -> Option<f64> {
        (self.trials > 0).then(|| self.sum / self.trials as f64)
    }
}

impl Scores {
    pub fn add(&mut self, row: &Row, grader: &str) {
        let score = match row.status {
            Status::Completed => row.score(grader),
            Status::Failed => None,
            Status::Running | Status::Paused | Status::Cancelled => return,
        };
        let tally = |sum| Tally { trials: 1, sum, passes: (sum == 1.0).into(), failures: (sum == 0.0).into() };
        match (self.0.last_mut(), score.map(tally).unwrap_or_default()) {
            (Some((task, last)), tally) if *task == row.cell.task_key => last.add(tally),
            (_, tally) => self.0.push((row.cell.task_key, tally)),
        }
    }

    /// Leaves one tally for each task, in order. A map would take twice the memory.
    pub fn settle(&mut self) {
        self.0.sort_unstable_by_key(|(task, _)| *task);
        self.0.dedup_by(|(task, tally), (first, sum)| (task == first).then(|| sum.add(*tally)).is_some());
    }

    pub fn pool(&mut self, mut other: Self) {
        other.0.append(&mut self.0);
        other.settle();
        *self = other;
    }

    /// Those with a score.
    pub fn trials(&self) -> u64 {
        self.0.iter().map(|(_, tally)| u64::from(tally.trials)).sum()
    }

    /// Both means of each task that both have scored, and the number of tasks that either ended without any score.
    pub fn paired_with(&self, other: &Self) -> (Vec<(f64, f64)>, usize) {
        let (mut pairs, mut lost) = (Vec::new(), other.0.iter().filter(|(_, tally)| tally.trials == 0).count());
        let mut others = other.0.iter().peekable();
        for (task, tally) in &self.0 {
            while others.next_if(|(key, _)| key < task).is_some() {}
            match (tally.mean(), others.next_if(|(key, _)| key == task).map(|(_, tally)| tally.mean())) {
                (Some(a), Some(Some(b))) => pairs.push((a, b)),
                (None, None | Some(Some(_))) => lost += 1,
                _ => {}
            }
        }
        (pairs, lost)
    }

    pub fn mean(&self, categories: &Categories) -> Mean {
        let mut groups: BTreeMap<usize, Vec<Tally>> = BTreeMap::new();
        for (task, tally) in &self.0 {
            if let Some(position) = categories.positions.get(task) {
                groups.entry(*position).or_default().push(*tally);
            }
        }
        let groups =
            groups.into_iter().map(|(position, tallies)| (categories.names[position].clone(), mean(tallies.iter())));
        Mean { groups: groups.collect(), ..mean(self.0.iter().map(|(_, tally)| tally)) }
    }
}

fn mean<'a>(tallies: impl Iterator<Item = &'a Tally> + Clone) -> Mean {
    let tallies = tallies.filter(|tally| tally.trials > 0);
    let estimate = statistics::mean(&Vec::from_iter(tallies.clone().filter_map(Tally::mean)));
    let (low, high) = estimate.and_then(|estimate| estimate.interval).unzip();
    let (n, tasks) = (tallies.clone().map(|tally| u64::from(tally.trials)).sum(), tallies.clone().count());
    let (pass_at_k, pass_hat_k) = pass_rates(tallies).into_iter().map(|(k, (any, all))| ((k, any), (k, all))).unzip();
    Mean {
        n,
        tasks,
        mean: estimate.map(|estimate| estimate.value),
        low,
        high,
        pass_at_k,
        pass_hat_k,
        ..Mean::default()
    }
}

fn pass_rates<'a>(tallies: impl Iterator<Item = &'a Tally> + Clone) -> Vec<(u64, (f64, f64))> {
    if tallies.clone().all(|tally| tally.trials < 2)
        || tallies.clone().any(|tally| tally.passes + tally.failures < tally.trials)
    {
        return Vec::new();
    }
    let mut tasks: Vec<(u64, u64)> = tallies.map(|tally| (tally.passes.into(), tally.trials.into())).collect();
    let middle = tasks.len() / 2;
    // The median, so that no estimate rests on the few tasks that have more trials than the rest.
    let (_, &mut (_, most), _) = tasks.select_nth_unstable_by_key(middle, |(_, trials)| *trials);
    // Every k would take time quadratic in the repeats.
    let ks = (1..=most).filter(|k| most > 1 && (*k <= 10 || *k == most || 10_u64.pow(k.ilog10()) == *k));
    ks.filter_map(|k| Some((k, statistics::pass_rates(&tasks, k)?))).collect()
}
