//! A model's config.json: its sizes, its rotary frequencies, and whether it can be run at all.

use crate::{LoadError, files};
use serde::Deserialize;
use serde_json::Value;
use std::f32::consts::TAU;
use std::path::Path;

const ARCHITECTURES: [&str; 3] = ["llama", "qwen2", "qwen3"];

/// The accessors fill in what older files leave out, with the defaults of transformers.
#[derive(Debug, Deserialize)]
pub(crate) struct Config {
    pub model_type: String,
    pub vocab_size: usize,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub max_position_embeddings: usize,
    pub rms_norm_eps: f32,
    #[serde(default)]
    pub tie_word_embeddings: bool,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    rope_theta: Option<f32>,
    rope_scaling: Option<Rope>,
    /// Where transformers 5 keeps the two fields above.
    rope_parameters: Option<Rope>,
}

#[derive(Debug, Deserialize)]
struct Rope {
    rope_type: Option<String>,
    #[serde(rename = "type")]
    older_type: Option<String>,
    rope_theta: Option<f32>,
    factor: Option<f32>,
    low_freq_factor: Option<f32>,
    high_freq_factor: Option<f32>,
    original_max_position_embeddings: Option<f32>,
}

impl Config {
    pub fn read(folder: &Path) -> Result<Self, LoadError> {
        let path = folder.join(files::CONFIG);
        // Another architecture has other fields, and its name says more than a missing field would.
        let json: Value = files::read_json(&path)?.unwrap_or_default();
        if let Some(feature) = unsupported_feature(&json) {
            return Err(LoadError::Unsupported { feature });
        }
        let config = Self::deserialize(json).map_err(|error| LoadError::unreadable(&path, error))?;
        let heads_fit = config.num_attention_heads > 0
            && config.num_attention_heads.is_multiple_of(config.kv_heads())
            && (2..=1 << 16).contains(&config.head_size())
            && config.head_size().is_multiple_of(2);
        if !heads_fit || config.hidden_size == 0 || config.intermediate_size == 0 {
            return Err(LoadError::unreadable(&path, "its sizes and head counts are impossible"));
        }
        config.frequencies()?;
        Ok(config)
    }

    pub fn kv_heads(&self) -> usize {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    pub fn head_size(&self) -> usize {
        self.head_dim.unwrap_or(self.hidden_size / self.num_attention_heads)
    }

    /// The angle per position by which each pair of a head's channels turns.
    pub fn frequencies(&self) -> Result<Vec<f32>, LoadError> {
        let rope = self.rope_scaling.as_ref().or(self.rope_parameters.as_ref());
        let theta = rope.and_then(|rope| rope.rope_theta).or(self.rope_theta).unwrap_or(10_000.);
        let pairs = self.head_size() / 2;
        let plain = (0..pairs).map(|pair| theta.powf(pair as f32 / pairs as f32).recip());
        plain.map(|frequency| rope.map_or(Ok(frequency), |rope| rope.scale(frequency))).collect()
    }
}

impl Rope {
    fn scale(&self, frequency: f32) -> Result<f32, LoadError> {
        let slowed = frequency / self.factor.unwrap_or(1.);
        match self.rope_type.as_deref().or(self.older_type.as_deref()) {
            None | Some("default") => Ok(frequency),
            Some("linear") => Ok(slowed),
            // Waves that turned often in the training context stay, rare ones slow down, and the rest blend.
            Some("llama3") => {
                let turns = self.original_max_position_embeddings.unwrap_or(8192.) * frequency / TAU;
                let (low, high) = (self.low_freq_factor.unwrap_or(1.), self.high_freq_factor.unwrap_or(4.));
                let kept = ((turns - low) / (high - low)).clamp(0., 1.);
                Ok(kept * frequency + (1. - kept) * slowed)
            }
            Some(other) => Err(LoadError::Unsupported { feature: format!("`{other}` rope scaling") }),
        }
    }
}

fn unsupported_feature(json: &Value) -> Option<String> {
    let architecture = json["model_type"].as_str().unwrap_or("unnamed");
    let activation = json["hidden_act"].as_str().unwrap_or("silu");
    if !ARCHITECTURES.contains(&architecture) {
        Some(format!("the `{architecture}` architecture"))
    } else if activation != "silu" {
        Some(format!("the `{activation}` activation"))
    } else if !json["quantization_config"].is_null() {
        Some("quantised weights".into())
    } else if json["use_sliding_window"] == true {
        Some("sliding-window attention".into())
    } else {
        None
    }
}
