//! Means with intervals, and paired comparisons. The task is the unit of evidence: repeats only sharpen its mean.

use statrs::distribution::{ContinuousCDF, StudentsT};

const Z_95: f64 = 1.959_963_984_540_054;
pub const ALPHA: f64 = 0.05;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Estimate {
    pub value: f64,
    /// The 95% interval, if there is enough to make one.
    pub interval: Option<(f64, f64)>,
}

/// The mean of each task's mean score. Scores from 0 to 1 get Wilson's interval, and any others Student's.
pub fn mean(tasks: &[f64]) -> Option<Estimate> {
    let sample = Sample::of(tasks)?;
    let interval = if tasks.iter().all(|score| (0.0..=1.0).contains(score)) {
        let (n, p, z2) = (sample.count, sample.mean, Z_95 * Z_95);
        let (centre, half) = (
            (p + z2 / (2.0 * n)) / (1.0 + z2 / n),
            Z_95 * (p * (1.0 - p) / n + z2 / (4.0 * n * n)).sqrt() / (1.0 + z2 / n),
        );
        Some(((centre - half).clamp(0.0, p), (centre + half).clamp(p, 1.0)))
    } else {
        sample.interval()
    };
    Some(Estimate { value: sample.mean, interval })
}

/// The mean of `b - a` over the tasks that both finished, and the two-sided p of the paired t-test.
pub fn paired(pairs: &[(f64, f64)]) -> Option<(Estimate, f64)> {
    let differences: Vec<f64> = pairs.iter().map(|(a, b)| b - a).collect();
    let sample = Sample::of(&differences)?;
    let t_test = match sample.student() {
        Some(student) if sample.mean != 0.0 && sample.squares > 0.0 => {
            2.0 * student.sf(sample.mean.abs() / sample.standard_error())
        }
        Some(_) if sample.mean != 0.0 => 0.0,
        _ => 1.0,
    };
    // With k tasks that differ, chance alone points them all one way once in 2^(k-1), however small their spread.
    let differing = differences.iter().filter(|difference| **difference != 0.0).count();
    let p = t_test.max(0.5_f64.powf(differing as f64 - 1.0)).min(1.0);
    let bounded = pairs.iter().all(|(a, b)| (0.0..=1.0).contains(a) && (0.0..=1.0).contains(b));
    let interval = match sample.interval() {
        None if bounded => Some((-1.0, 1.0)),
        Some((low, high)) if bounded => {
            // Agreement on n tasks leaves room for a difference on about 3 in n, where Student's interval has no width.
            let unseen = if sample.squares > 0.0 { 0.0 } else { 3.0 / sample.count };
            Some(((low - unseen).max(-1.0), (high + unseen).min(1.0)))
        }
        interval => interval,
    };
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

struct Sample {
    count: f64,
    mean: f64,
    /// The sum of squared distances from the mean.
    squares: f64,
}

impl Sample {
    fn of(values: &[f64]) -> Option<Self> {
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        (!values.is_empty()).then(|| Self {
            count,
            mean,
            squares: values.iter().map(|value| (value - mean).powi(2)).sum(),
        })
    }

    fn standard_error(&self) -> f64 {
        (self.squares / (self.count - 1.0) / self.count).sqrt()
    }

    fn student(&self) -> Option<StudentsT> {
        StudentsT::new(0.0, 1.0, self.count - 1.0).ok()
    }

    fn interval(&self) -> Option<(f64, f64)> {
        let half = self.student()?.inverse_cdf(1.0 - ALPHA / 2.0) * self.standard_error();
        Some((self.mean - half, self.mean + half))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_pass_in_two_has_wilsons_interval() {
        let (low, high) = mean(&[0.0, 1.0]).unwrap().interval.unwrap();
        assert!((low - 0.094_531).abs() < 1e-6 && (high - 0.905_469).abs() < 1e-6, "{low} {high}");
    }

    #[test]
    fn a_few_tasks_that_all_agree_are_not_proof() {
        assert_eq!(paired(&[(0.0, 1.0); 3]).unwrap().1, 0.25);
        assert!(paired(&[(0.0, 1.0); 6]).unwrap().1 < ALPHA);
        assert_eq!(paired(&[(1.0, 1.0); 30]).unwrap(), (Estimate { value: 0.0, interval: Some((-0.1, 0.1)) }, 1.0));
    }

    #[test]
    fn holm_steps_down_and_never_reorders() {
        assert_eq!(holm(&[0.04, 0.01, 0.03]), [0.06, 0.03, 0.06]);
    }
}
