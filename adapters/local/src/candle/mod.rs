//! The forward pass of the llama family (llama, qwen2, qwen3) on the CPU, in f32.

mod attention;
mod config;
mod linear;
mod simd;
mod weights;

pub(crate) use config::Config;

use crate::files::ModelFiles;
use crate::generate::{Abandoned, Backend, BackendError, Sequence};
use crate::{LoadError, machine};
use attention::{HeadNorms, Past, Rotation, attend, normalise};
use candle_core::{DType, Device, Tensor, bail};
use linear::Linear;
use rayon::{ThreadPool, ThreadPoolBuilder};
use weights::Weights;

/// A prompt goes through in pieces of this many tokens, which bounds the memory and the wait for a cancellation.
const BATCH: usize = 512;

pub(crate) struct Transformer {
    config: Config,
    frequencies: Vec<f32>,
    embeddings: Tensor,
    layers: Vec<Layer>,
    norm: Vec<f32>,
    head: Linear,
    pool: ThreadPool,
}

struct Layer {
    attention_norm: Vec<f32>,
    query_key_value: Linear,
    head_norms: Option<HeadNorms>,
    output: Linear,
    mlp_norm: Vec<f32>,
    gate_up: Linear,
    down: Linear,
}

impl Transformer {
    pub fn load(files: &ModelFiles) -> Result<Self, LoadError> {
        let config = Config::read(files.folder())?;
        let (vocab, hidden) = (config.vocab_size, config.hidden_size);
        let mut weights = Weights::read(files)?;
        let embeddings = weights.matrix("model.embed_tokens.weight", vocab, hidden)?;
        let head = match config.tie_word_embeddings {
            true => embeddings.clone(),
            false => weights.matrix("lm_head.weight", vocab, hidden)?,
        };
        let layers = (0..config.num_hidden_layers).map(|index| Layer::load(&config, &mut weights, index));
        Ok(Self {
            layers: layers.collect::<Result<_, _>>()?,
            norm: weights.vector("model.norm.weight", hidden)?,
            head: Linear::new(head),
            frequencies: config.frequencies()?,
            pool: thread_pool()?,
            embeddings,
            config,
        })
    }
}

fn thread_pool() -> Result<ThreadPool, LoadError> {
    let builder = ThreadPoolBuilder::new().num_threads(machine::threads());
    builder.thread_name(|index| format!("local-model-{index}")).build().map_err(|e| LoadError::Threads(e.to_string()))
}

impl Layer {
    fn load(config: &Config, weights: &mut Weights<'_>, index: usize) -> Result<Self, LoadError> {
        let (hidden, inner, size) = (config.hidden_size, config.intermediate_size, config.head_size());
        let (queries, keys) = (config.num_attention_heads.saturating_mul(size), config.kv_heads().saturating_mul(size));
        let layer = format!("model.layers.{index}.");
        let (attention, mlp) = (format!("{layer}self_attn."), format!("{layer}mlp."));
        let head_norms = match config.model_type.as_str() {
            "qwen3" => Some(HeadNorms {
                query: weights.vector(&format!("{attention}q_norm.weight"), size)?,
                key: weights.vector(&format!("{attention}k_norm.weight"), size)?,
            }),
            _ => None,
        };
        let projections = [("q_proj", queries), ("k_proj", keys), ("v_proj", keys)];
        Ok(Self {
            attention_norm: weights.vector(&format!("{layer}input_layernorm.weight"), hidden)?,
            query_key_value: weights.linear(&attention, &projections, hidden)?,
            head_norms,
            output: weights.linear(&attention, &[("o_proj", hidden)], queries)?,
            mlp_norm: weights.vector(&format!("{layer}post_attention_layernorm.weight"), hidden)?,
            gate_up: weights.linear(&mlp, &[("gate_proj", inner), ("up_proj", inner)], hidden)?,
            down: weights.linear(&mlp, &[("down_proj", hidden)], inner)?,
        })
    }

    /// `state` has a row for each token.
    fn apply(
        &self,
        config: &Config,
        state: &Tensor,
        at: &[Rotation],
        past: &mut [Past],
    ) -> candle_core::Result<Tensor> {
        let projected = self.query_key_value.apply(&normalised(config, state, &self.attention_norm)?)?;
        let mixed = attend(config, self.head_norms.as_ref(), at, projected.flatten_all()?.to_vec1()?, past);
        let state = (state + self.output.apply(&Tensor::from_vec(mixed, (at.len(), ()), &Device::Cpu)?)?)?;

        let inner = config.intermediate_size;
        let gate_up = self.gate_up.apply(&normalised(config, &state, &self.mlp_norm)?)?;
        let gated = (gate_up.narrow(1, 0, inner)?.silu()? * gate_up.narrow(1, inner, inner)?)?;
        state + self.down.apply(&gated)?
    }
}

fn normalised(config: &Config, state: &Tensor, scales: &[f32]) -> candle_core::Result<Tensor> {
    let mut values = state.flatten_all()?.to_vec1()?;
    values.chunks_exact_mut(scales.len()).for_each(|row| normalise(row, scales, config.rms_norm_eps));
    Tensor::from_vec(values, state.shape(), &Device::Cpu)
}

impl Backend for Transformer {
    fn context_length(&self) -> usize {
        self.config.max_position_embeddings
    }

    fn start(&self) -> Box<dyn Sequence + '_> {
        let past = vec![vec![Past::default(); self.config.kv_heads()]; self.layers.len()];
        Box::new(Context { model: self, length: 0, past })
    }
}

struct Context<'a> {
    model: &'a Transformer,
    length: usize,
    /// By layer, then by key-value head.
    past: Vec<Vec<Past>>,
}

impl Context<'_> {
    fn forward(&mut self, tokens: &[u32], abandoned: Abandoned<'_>) -> candle_core::Result<Vec<f32>> {
        let Transformer { config, frequencies, embeddings, layers, norm, head, .. } = self.model;
        let mut last = None;
        for batch in tokens.chunks(BATCH) {
            let rotations: Vec<_> = (0..batch.len()).map(|i| Rotation::at(self.length + i, frequencies)).collect();
            let mut state = embeddings.index_select(&Tensor::new(batch, &Device::Cpu)?, 0)?.to_dtype(DType::F32)?;
            for (layer, past) in layers.iter().zip(&mut self.past) {
                if abandoned() {
                    bail!("the call was abandoned");
                }
                state = layer.apply(config, &state, &rotations, past)?;
            }
            self.length += batch.len();
            last = Some(state.narrow(0, batch.len() - 1, 1)?);
        }
        let Some(last) = last else { bail!("the prompt is empty") };
        head.apply(&normalised(config, &last, norm)?)?.flatten_all()?.to_vec1()
    }
}

impl Sequence for Context<'_> {
    fn feed(&mut self, tokens: &[u32], abandoned: Abandoned<'_>) -> Result<Vec<f32>, BackendError> {
        // Inside the pool, each of a token's many small parallel steps starts without waking a thread.
        self.model.pool.install(|| self.forward(tokens, abandoned)).map_err(|error| cause(error).into())
    }
}

/// Candle's message without the backtrace that RUST_BACKTRACE adds to it.
fn cause(error: candle_core::Error) -> String {
    match error {
        candle_core::Error::WithBacktrace { inner, .. } => cause(*inner),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests;
