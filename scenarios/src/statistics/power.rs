//! How many tasks a difference needs, and what difference a number of tasks can show.

use super::{
    ALPHA,
    sample::{Differences, normal_quantile},
};

pub const POWER: f64 = 0.8;

/// A difference between two variants, as it shows on one task.
struct Effect {
    size: f64,
    variance: f64,
    /// The share of tasks on which the scores differ.
    differing: f64,
    /// What each of those differs by, if the sign test decides.
    step: Option<f64>,
    /// The t-test's correction for continuity.
    grain: f64,
}

impl Effect {
    /// At Holm's strictest level, which is the one that the first winner must meet.
    fn tasks(&self, comparisons: usize) -> f64 {
        let level = ALPHA / comparisons.max(1) as f64;
        let z = normal_quantile(1.0 - level / 2.0);
        let luck = normal_quantile(POWER) * self.variance.sqrt();
        // Each test needs a few more tasks than the normal law says, which the last terms add.
        let tested = match self.step {
            Some(step) => ((z * step * self.differing.sqrt() + luck) / self.size).powi(2) + 2.0 * step / self.size,
            None => {
                ((z * self.variance.sqrt() + luck) / self.size).powi(2) + z * z / 2.0 + 2.0 * self.grain / self.size
            }
        };
        tested.max((1.0 - level.log2()) / self.differing).ceil()
    }
}

/// The tasks, in all, that would give a winner with [`POWER`] if the difference and its spread are as in `pairs`.
pub fn tasks_needed(pairs: &[(f64, f64)], comparisons: usize) -> Option<u64> {
    let Differences { sample, differing, step, grain, .. } =
        Differences::of(pairs).filter(|of| of.sample.mean != 0.0)?;
    let effect = Effect {
        size: sample.mean.abs(),
        variance: sample.variance(),
        differing: differing as f64 / sample.count,
        step,
        grain,
    };
    Some(effect.tasks(comparisons).max(sample.count + 1.0) as u64)
}

/// The smallest difference in pass rate, to a thousandth, that gives a winner with [`POWER`]. It takes the rates to
/// lie either side of a half on every task, where trials are noisiest, and the trials to be independent.
pub fn detectable_difference(tasks: u64, repeats: u64, comparisons: usize) -> Option<f64> {
    let effect = |size: f64| Effect {
        size,
        variance: (1.0 - size * size) / 2.0 / repeats as f64,
        differing: if repeats > 1 { 1.0 } else { (1.0 + size * size) / 2.0 },
        step: (repeats == 1).then_some(1.0),
        grain: 1.0 / repeats as f64,
    };
    let mut sizes = (1..=1000).map(|thousandths| f64::from(thousandths) / 1000.0);
    sizes.find(|size| effect(*size).tasks(comparisons) <= tasks as f64)
}
