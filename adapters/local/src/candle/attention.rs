//! Causal attention with rotary positions, over the keys and values of every token so far.

use super::Config;
use super::simd::{dot, vectorised};
use rayon::prelude::*;

/// The sine and cosine for each pair of a head's channels, at one position.
pub(super) struct Rotation(Vec<(f32, f32)>);

impl Rotation {
    pub fn at(position: usize, frequencies: &[f32]) -> Self {
        Self(frequencies.iter().map(|frequency| (position as f32 * frequency).sin_cos()).collect())
    }

    /// A channel pairs with the one half a head away, not with its neighbour.
    fn turn(&self, head: &mut [f32]) {
        let (front, back) = head.split_at_mut(self.0.len());
        for ((x, y), (sin, cos)) in front.iter_mut().zip(back).zip(&self.0) {
            (*x, *y) = (*x * cos - *y * sin, *y * cos + *x * sin);
        }
    }
}

/// One key-value head's past, a position after another.
#[derive(Clone, Default)]
pub(super) struct Past {
    keys: Vec<f32>,
    values: Vec<f32>,
}

/// The scales that qwen3 normalises each head with.
pub(super) struct HeadNorms {
    pub query: Vec<f32>,
    pub key: Vec<f32>,
}

/// `projected` holds each new token's queries, keys and values. Adds the tokens to `past`, and returns their heads.
pub(super) fn attend(
    config: &Config,
    norms: Option<&HeadNorms>,
    rotations: &[Rotation],
    mut projected: Vec<f32>,
    past: &mut [Past],
) -> Vec<f32> {
    let (heads, size) = (config.num_attention_heads, config.head_size());
    let token_size = (heads + 2 * past.len()) * size;
    let earlier = past[0].keys.len() / size;
    for (token, rotation) in projected.chunks_exact_mut(token_size).zip(rotations) {
        let (turned, values) = token.split_at_mut((heads + past.len()) * size);
        for (index, head) in turned.chunks_exact_mut(size).enumerate() {
            if let Some(norms) = norms {
                normalise(head, if index < heads { &norms.query } else { &norms.key }, config.rms_norm_eps);
            }
            rotation.turn(head);
        }
        let keys = turned[heads * size..].chunks_exact(size);
        for ((past, key), value) in past.iter_mut().zip(keys).zip(values.chunks_exact(size)) {
            past.keys.extend_from_slice(key);
            past.values.extend_from_slice(value);
        }
    }

    let mut mixed = vec![0.; rotations.len() * heads * size];
    mixed.par_chunks_mut(size).enumerate().for_each_init(Vec::new, |scores, (index, output)| {
        let (token, head) = (index / heads, index % heads);
        let query = &projected[token * token_size + head * size..][..size];
        scores.resize(earlier + token + 1, 0.);
        vectorised(
            #[inline(always)]
            || past[head * past.len() / heads].mix(query, scores, output),
        );
    });
    mixed
}

impl Past {
    /// Averages the values by how well their keys match `query`. It sees as many positions as `scores` has room for.
    #[inline(always)]
    fn mix(&self, query: &[f32], scores: &mut [f32], output: &mut [f32]) {
        let scale = (query.len() as f32).sqrt().recip();
        let mut best = f32::NEG_INFINITY;
        for (score, key) in scores.iter_mut().zip(self.keys.chunks_exact(query.len())) {
            *score = dot(key, query) * scale;
            best = best.max(*score);
        }
        let mut total = 0.;
        for score in &mut *scores {
            *score = (*score - best).exp();
            total += *score;
        }
        for (score, value) in scores.iter().zip(self.values.chunks_exact(query.len())) {
            let share = score / total;
            for (output, value) in output.iter_mut().zip(value) {
                *output += share * value;
            }
        }
    }
}

/// RMS normalisation of one row.
pub(super) fn normalise(row: &mut [f32], scales: &[f32], epsilon: f32) {
    let factor = (dot(row, row) / row.len() as f32 + epsilon).sqrt().recip();
    for (value, scale) in row.iter_mut().zip(scales) {
        *value *= factor * scale;
    }
}
