//! Picks each token from the logits: repetition penalty, temperature, top-k, then top-p, as transformers orders them.

use crate::options::Options;
use std::collections::HashSet;

/// A token this much less likely than the best is dropped unsorted: a whole vocabulary of them weighs under 0.02%.
const NEGLIGIBLE: f64 = 1e-9;

pub(crate) struct Sampler<'a> {
    options: &'a Options,
    rng: fastrand::Rng,
    seen: HashSet<u32>,
}

impl<'a> Sampler<'a> {
    pub fn new(options: &'a Options, prompt: &[u32]) -> Self {
        let rng = options.seed.map_or_else(fastrand::Rng::new, fastrand::Rng::with_seed);
        Self { options, rng, seen: prompt.iter().copied().collect() }
    }

    /// `None` when the logits hold no usable number.
    pub fn next(&mut self, mut logits: Vec<f32>) -> Option<u32> {
        self.penalise(&mut logits);
        let best = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        if !best.is_finite() {
            return None;
        }
        let token = if self.options.temperature > 0. {
            self.draw(&logits, best)?
        } else {
            logits.iter().position(|&logit| logit == best)? as u32
        };
        self.seen.insert(token);
        Some(token)
    }

    fn penalise(&self, logits: &mut [f32]) {
        let penalty = self.options.repetition_penalty as f32;
        for &token in &self.seen {
            if let Some(logit) = logits.get_mut(token as usize) {
                *logit = if *logit > 0. { *logit / penalty } else { *logit * penalty };
            }
        }
    }

    fn draw(&mut self, logits: &[f32], best: f32) -> Option<u32> {
        let Options { temperature, top_k, top_p, .. } = *self.options;
        let weights = logits.iter().map(|logit| (f64::from(logit - best) / temperature).exp());
        let mut candidates: Vec<(u32, f64)> = (0..).zip(weights).filter(|&(_, weight)| weight > NEGLIGIBLE).collect();
        let likeliest_first = |a: &(u32, f64), b: &(u32, f64)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
        if (1..candidates.len()).contains(&top_k) {
            candidates.select_nth_unstable_by(top_k, likeliest_first);
            candidates.truncate(top_k);
        }
        if top_p < 1. {
            candidates.sort_unstable_by(likeliest_first);
            candidates.truncate(index_at(&candidates, top_p) + 1);
        }
        candidates.get(index_at(&candidates, self.rng.f64())).map(|&(token, _)| token)
    }
}

/// The candidate at which the running weight reaches `share` of the whole.
fn index_at(candidates: &[(u32, f64)], share: f64) -> usize {
    let mut left = share * candidates.iter().map(|&(_, weight)| weight).sum::<f64>();
    let reached = candidates.iter().position(|&(_, weight)| {
        left -= weight;
        left <= 0.
    });
    reached.unwrap_or(candidates.len().saturating_sub(1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(options: Options, expected: [f64; 4]) {
        let options = Options { seed: Some(1), ..options };
        let mut sampler = Sampler::new(&options, &[]);
        let mut shares = [0.; 4];
        for _ in 0..10_000 {
            shares[sampler.next([0.1, 0.4, 0.2, 0.3].map(f32::ln).into()).unwrap() as usize] += 1e-4;
        }
        assert!(shares.iter().zip(expected).all(|(got, want)| (got - want).abs() < 0.02), "{shares:?}");
    }

    #[test]
    fn tokens_come_as_often_as_the_options_say() {
        let warm = || Options { temperature: 1., ..Options::default() };
        check(Options::default(), [0., 1., 0., 0.]);
        check(warm(), [0.1, 0.4, 0.2, 0.3]);
        check(Options { temperature: 0.5, ..warm() }, [0.033, 0.533, 0.133, 0.3]);
        check(Options { top_k: 3, ..warm() }, [0., 0.444, 0.222, 0.333]);
        check(Options { top_p: 0.6, ..warm() }, [0., 0.571, 0., 0.429]);
    }

    #[test]
    fn the_penalty_covers_the_prompt_and_the_reply() {
        let options = Options { repetition_penalty: 2., ..Options::default() };
        let mut sampler = Sampler::new(&options, &[0]);
        assert_eq!([(); 3].map(|()| sampler.next(vec![5., 4., 3.]).unwrap()), [1, 2, 0]);
        assert_eq!(sampler.next(vec![f32::NAN; 3]), None);
    }
}
