//! Means with intervals, and paired comparisons. The task is the unit of evidence: repeats only sharpen its mean.

mod power;
mod sample;
#[cfg(test)]
mod simulations;
#[cfg(test)]
mod tests;

pub use power::{POWER, detectable_difference, tasks_needed};
use sample::{Differences, ROUNDING, Sample, is_share};

pub const ALPHA: f64 = 0.05;
/// With more groups than this, each is compared with the first only.
const MAX_GROUPS_IN_PAIRS: usize = 50;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Estimate {
    pub value: f64,
    /// The 95% interval, if there is enough to make one.
    pub interval: Option<(f64, f64)>,
}

/// The mean of each task's mean score. Scores from 0 to 1 get Clopper and Pearson's interval, narrowed as far as
/// their spread allows, and any others Student's.
pub fn mean(tasks: &[f64]) -> Option<Estimate> {
    let sample = Sample::of(tasks)?;
    let is_bounded = tasks.iter().copied().all(is_share);
    let interval = if is_bounded { Some(sample.interval_within(0.0, 1.0)) } else { sample.student_interval() };
    Some(Estimate { value: sample.mean, interval })
}

/// The mean of `b - a` over the tasks that both finished, and its two-sided p. The interval excludes 0 exactly when
/// p is below [`ALPHA`].
pub fn paired(pairs: &[(f64, f64)]) -> Option<(Estimate, f64)> {
    let differences = Differences::of(pairs)?;
    let (sample, p) = (&differences.sample, differences.p());
    let student = sample.student_interval();
    let interval = if differences.is_coarse { Some(sample.interval_within(-1.0, 1.0)) } else { student };
    let agreeing = |(low, high): (f64, f64)| match student.filter(|_| p < ALPHA) {
        None => (low.min(0.0), high.max(0.0)),
        Some((end, _)) if sample.mean > 0.0 && low <= 0.0 => (end, high),
        Some((_, end)) if sample.mean < 0.0 && high >= 0.0 => (low, end),
        Some(_) => (low, high),
    };
    let limit = if differences.is_bounded { 1.0 } else { f64::INFINITY };
    let interval = interval.map(agreeing).map(|(low, high)| (low.max(-limit), high.min(limit)));
    Some((Estimate { value: sample.mean, interval }, p))
}

/// Holm's correction for testing all of `p` at once.
pub fn holm(p: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..p.len()).collect();
    order.sort_by(|a, b| p[*a].total_cmp(&p[*b]));
    let (mut adjusted, mut highest) = (vec![0.0; p.len()], 0.0_f64);
    for (rank, index) in order.into_iter().enumerate() {
        highest = highest.max(p[index] * (p.len() - rank) as f64).min(1.0);
        adjusted[index] = highest;
    }
    adjusted
}

/// Which of `groups` to compare, by position.
pub fn contrasts(groups: usize, baseline: Option<usize>) -> Vec<(usize, usize)> {
    match baseline.or((groups > MAX_GROUPS_IN_PAIRS).then_some(0)) {
        Some(a) => (0..groups).filter(|b| *b != a).map(|b| (a, b)).collect(),
        None => (0..groups).flat_map(|a| (a + 1..groups).map(move |b| (a, b))).collect(),
    }
}

/// For each list of pairs, whether `b` fell short of `a` by more than `margin` and by more than noise.
///
/// A gate asks for less proof than a winner needs, or no drop on five tasks could ever fail it.
pub fn regressions(lists: &[Vec<(f64, f64)>], margin: f64) -> Vec<bool> {
    let all: Vec<_> = lists.iter().map(|pairs| Differences::of(pairs)).collect();
    let one_sided = |of: &Differences| if of.sample.mean < 0.0 { of.t_test(0.0) / 2.0 } else { 1.0 };
    let adjusted = holm(&Vec::from_iter(all.iter().map(|of| of.as_ref().map_or(1.0, one_sided))));
    let regressed = |of: &Differences, p: f64| {
        let drop = -of.sample.mean - ROUNDING;
        drop > margin && (p < ALPHA || (of.is_bounded && drop > 0.5))
    };
    all.iter().zip(adjusted).map(|(of, p)| of.as_ref().is_some_and(|of| regressed(of, p))).collect()
}

/// The unbiased estimates of the chances that any of `k` trials passes, and that all do. Each task is its passes and
/// its trials; one with fewer than `k` trials is left out.
pub fn pass_rates(tasks: &[(u64, u64)], k: u64) -> Option<(f64, f64)> {
    let all_among = |some: u64, trials: u64| -> f64 {
        (0..k).map(|drawn| some.saturating_sub(drawn) as f64 / (trials - drawn) as f64).product()
    };
    let (mut any, mut all, mut count) = (0.0, 0.0, 0.0);
    for &(passes, trials) in tasks.iter().filter(|(_, trials)| *trials >= k) {
        any += 1.0 - all_among(trials.saturating_sub(passes), trials);
        all += all_among(passes, trials);
        count += 1.0;
    }
    (count > 0.0).then(|| (any / count, all / count))
}

/// For each cost and score, whether no other is as good in both and better in one.
pub fn pareto(points: &[(f64, f64)]) -> Vec<bool> {
    let mut order: Vec<usize> = (0..points.len()).collect();
    order.sort_by(|a, b| points[*a].0.total_cmp(&points[*b].0));
    let (mut front, mut best) = (vec![false; points.len()], f64::NEG_INFINITY);
    for alike in order.chunk_by(|a, b| points[*b].0 <= points[*a].0 * (1.0 + ROUNDING)) {
        let top = alike.iter().map(|at| points[*at].1).fold(f64::NEG_INFINITY, f64::max);
        alike.iter().for_each(|at| front[*at] = top > best + ROUNDING && points[*at].1 >= top - ROUNDING);
        best = best.max(top);
    }
    front
}
