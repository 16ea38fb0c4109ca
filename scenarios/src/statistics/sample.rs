//! What the intervals and tests need to know of a list of scores, or of paired differences.

use super::ALPHA;
use statrs::distribution::{Beta, Binomial, Continuous, ContinuousCDF, DiscreteCDF, Normal, StudentsT};

/// Sums of the same scores in another order differ by less than this share.
pub const ROUNDING: f64 = 1e-12;
/// Past this many observations a distribution is as good as normal, and its own quantile loses precision.
const MANY: f64 = 10_000.0;

pub struct Sample {
    pub count: f64,
    pub mean: f64,
    /// The sum of squared distances from the mean.
    squares: f64,
}

pub struct Differences {
    pub sample: Sample,
    /// Tasks on which the two scores differ.
    pub differing: u64,
    gains: u64,
    /// The size of every difference but 0, if they have only one, as those of passes and failures do.
    pub step: Option<f64>,
    /// The smallest of several sizes, if ties show that scores come in steps, or 0.
    pub grain: f64,
    /// Every score is from 0 to 1.
    pub is_bounded: bool,
    /// Bounded, with so many ties or scores at the ends that the spread seen says little of the true one.
    pub is_coarse: bool,
}

pub fn is_share(score: f64) -> bool {
    (0.0..=1.0).contains(&score)
}

pub fn normal_quantile(level: f64) -> f64 {
    Normal::standard().inverse_cdf(level)
}

impl Sample {
    pub fn of(values: &[f64]) -> Option<Self> {
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        let squares = values.iter().map(|value| (value - mean).powi(2)).sum();
        mean.is_finite().then_some(Self { count, mean, squares })
    }

    pub fn variance(&self) -> f64 {
        self.squares / (self.count - 1.0).max(1.0)
    }

    fn standard_error(&self) -> f64 {
        (self.variance() / self.count).sqrt()
    }

    fn student(&self) -> Option<StudentsT> {
        StudentsT::new(0.0, 1.0, self.count - 1.0).ok()
    }

    pub fn student_interval(&self) -> Option<(f64, f64)> {
        let (student, level) = (self.student()?, 1.0 - ALPHA / 2.0);
        let z = normal_quantile(level);
        let t = if self.count > MANY { z + (z.powi(3) + z) / (4.0 * self.count) } else { student.inverse_cdf(level) };
        Some((self.mean - t * self.standard_error(), self.mean + t * self.standard_error()))
    }

    /// For values that cannot leave `floor..=ceiling`.
    pub fn interval_within(&self, floor: f64, ceiling: f64) -> (f64, f64) {
        let span = ceiling - floor;
        let lowest = |mean: f64| span * lowest_share(self.count, mean / span, self.squares / (span * span));
        ((floor + lowest(self.mean - floor)).min(self.mean), (ceiling - lowest(ceiling - self.mean)).max(self.mean))
    }
}

/// The lower end for a mean of shares. One more task that scores 0 stands for those not seen; the end is a quantile of
/// the beta distribution with the moments of a randomly weighted mean of them all. For passes and failures that is
/// exactly Clopper and Pearson's.
fn lowest_share(count: f64, mean: f64, squares: f64) -> f64 {
    let centre = mean * count / (count + 1.0);
    let variance = (squares + mean * centre) / (count + 1.0) / (count + 2.0);
    let size = centre * (1.0 - centre) / variance - 1.0;
    let (a, b) = (centre * size, (1.0 - centre) * size);
    if a.min(b) > MANY {
        return centre + normal_quantile(ALPHA / 2.0) * variance.sqrt();
    }
    let Ok(beta) = Beta::new(a, b) else { return 0.0 };
    // The library's own quantile never returns for some lopsided shapes. Cantelli's inequality gives the bracket.
    let (mut low, mut high) = ((centre - 6.25 * variance.sqrt()).max(0.0), centre);
    let mut end = (centre - 2.0 * variance.sqrt()).max(centre / 20.0);
    for _ in 0..30 {
        let excess = beta.cdf(end) - ALPHA / 2.0;
        if excess.abs() < 1e-7 {
            break;
        }
        *if excess < 0.0 { &mut low } else { &mut high } = end;
        let newton = end - excess / beta.ln_pdf(end).exp();
        end = if low < newton && newton < high { newton } else { low.midpoint(high) };
    }
    // The digits past these are noise, and would differ between machines.
    (end * 1e9).round() / 1e9
}

impl Differences {
    pub fn of(pairs: &[(f64, f64)]) -> Option<Self> {
        let is_tie = |a: f64, b: f64| (b - a).abs() <= ROUNDING * a.abs().max(b.abs());
        let values: Vec<f64> = pairs.iter().map(|&(a, b)| if is_tie(a, b) { 0.0 } else { b - a }).collect();
        let mut sample = Sample::of(&values)?;
        let sizes = || values.iter().filter(|value| **value != 0.0).map(|value| value.abs());
        let largest = sizes().fold(0.0, f64::max);
        if sample.mean.abs() <= ROUNDING * largest {
            sample.mean = 0.0;
        }
        let step = sizes().all(|size| is_tie(size, largest)).then_some(largest);
        let is_bounded = pairs.iter().all(|&(a, b)| is_share(a) && is_share(b));
        let is_end = |score: f64| score == 0.0 || score == 1.0;
        let blunt = pairs.iter().filter(|&&(a, b)| is_tie(a, b) || is_end(a) || is_end(b)).count();
        let has_ties = step.is_none() && values.contains(&0.0);
        Some(Self {
            sample,
            differing: sizes().count() as u64,
            gains: values.iter().filter(|value| **value > 0.0).count() as u64,
            step,
            grain: if has_ties { sizes().fold(largest, f64::min) } else { 0.0 },
            is_bounded,
            is_coarse: is_bounded && (step.is_some() || 4 * blunt > pairs.len()),
        })
    }

    /// Without the correction for continuity, equal variants with a few repeats win over 5% of the time.
    pub fn p(&self) -> f64 {
        self.t_test(self.grain / self.sample.count).max(self.sign_test())
    }

    /// The two-sided p of the paired t-test, with the mean moved towards 0 by `correction`.
    pub fn t_test(&self, correction: f64) -> f64 {
        let t = (self.sample.mean.abs() - correction) / self.sample.standard_error();
        self.sample.student().filter(|_| t > 0.0).map_or(1.0, |student| 2.0 * student.sf(t))
    }

    /// The exact two-sided p where differences have one size. Where they have several, the least that it could be:
    /// chance alone points k differences one way once in 2^(k-1), however small their spread.
    fn sign_test(&self) -> f64 {
        let against = if self.step.is_some() { self.gains.min(self.differing - self.gains) } else { 0 };
        let tail = match Binomial::new(0.5, self.differing) {
            Ok(binomial) if against > 0 => binomial.cdf(against),
            _ => 0.5_f64.powf(self.differing as f64),
        };
        (2.0 * tail).min(1.0)
    }
}
