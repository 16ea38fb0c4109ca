//! Finds the graph, the weights and the configuration of a model that was exported to ONNX.

use crate::{LoadError, files, format};
use serde_json::Value;
use std::path::{Path, PathBuf};

/// The names that Optimum and onnx-community give a decoder, best first: precise before quantised, and last the one
/// that has no cache.
const GRAPHS: &str = "model decoder_model_merged model_fp16 model_q4 model_q4f16 model_quantized model_int8 \
    model_uint8 model_bnb4 decoder_model_merged_quantized decoder_model";
const ASSUMED_CONTEXT: u64 = 2048;

pub(crate) struct Export {
    /// Holds the configuration and the tokenizer.
    pub folder: PathBuf,
    pub graph: PathBuf,
    /// Of the graph and its external weights.
    pub bytes: u64,
    pub context_length: usize,
    /// For a graph that leaves it open.
    pub head_size: Option<i64>,
}

impl Export {
    pub fn graph_in(folder: &Path) -> Option<PathBuf> {
        let places = |name| [folder.join(format!("{name}.onnx")), folder.join(format!("onnx/{name}.onnx"))];
        GRAPHS.split(' ').flat_map(places).find(|path| path.is_file())
    }

    /// Also fails if there is no runtime to run it.
    pub fn read(graph: &Path) -> Result<Self, LoadError> {
        let beside = graph.parent().unwrap_or(graph);
        let missing = |file: &str| LoadError::MissingFile { model: beside.display().to_string(), file: file.into() };
        let folder = beside.ancestors().take(2).find(|folder| folder.join(files::TOKENIZER).is_file());
        let folder = folder.ok_or_else(|| missing(files::TOKENIZER))?;
        let config: Value = files::read_json(&folder.join(files::CONFIG))?.ok_or_else(|| missing(files::CONFIG))?;
        if config["is_encoder_decoder"] == true {
            return Err(LoadError::Graph { path: graph.into(), cause: "it is an encoder-decoder model".into() });
        }

        // Weights past 2 GB are in `model.onnx_data`, `model.onnx_data_1` or `model.onnx.data`.
        let name = graph.file_name().unwrap_or_default().as_encoded_bytes();
        let entries = beside.read_dir().map_err(|error| LoadError::unreadable(beside, error))?.flatten();
        let entries = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(name));
        let weights = Vec::from_iter(entries.map(|entry| entry.path()));
        // External weights are bare numbers, which can start as a pickle does.
        weights.iter().try_for_each(|path| match format::check(path) {
            Err(LoadError::Pickle(_)) if path != graph => Ok(()),
            checked => checked,
        })?;
        super::environment()?;

        let config = config.get("text_config").unwrap_or(&config);
        let context = ["max_position_embeddings", "n_positions"].iter().find_map(|key| config[key].as_u64());
        let divided = || config["hidden_size"].as_i64()?.checked_div(config["num_attention_heads"].as_i64()?);
        Ok(Self {
            folder: folder.into(),
            graph: graph.into(),
            bytes: format::size(&weights),
            context_length: context.unwrap_or(ASSUMED_CONTEXT) as usize,
            head_size: config["head_dim"].as_i64().or_else(divided),
        })
    }
}
