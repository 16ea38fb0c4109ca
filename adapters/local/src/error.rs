//! Why a model cannot be found, loaded or given to an agent, each with its fix.

use std::fmt::Display;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    #[error(
        "`{name}` is not a model: {} is not a folder. Give a model's folder, or a Hugging Face name such as \
         HuggingFaceTB/SmolLM2-135M-Instruct",
        folder.display()
    )]
    NotAModel { name: String, folder: PathBuf },

    #[error(
        "{model} has no {file}. Use a model in the transformers layout: config.json, tokenizer.json and safetensors \
         weights"
    )]
    MissingFile { model: String, file: String },

    #[error("cannot read {}: {cause}. Restore the file, or delete the model's folder and get it again", path.display())]
    Unreadable { path: PathBuf, cause: String },

    #[error(
        "Hugging Face did not serve `{name}` (HTTP {status}), and no folder has that name. Check the spelling; for a \
         gated or private model, get access on its page and set HF_TOKEN"
    )]
    NotOnHub { name: String, status: u16 },

    #[error(
        "cannot download {url}: {cause}. Check the network (HF_ENDPOINT, HTTPS_PROXY and SSL_CERT_FILE apply) and \
         try again, or give a folder that holds the model"
    )]
    Download { url: String, cause: String },

    #[error("`{name}` is not in the Hugging Face cache and HF_HUB_OFFLINE is set. Unset it to download the model")]
    Offline { name: String },

    #[error("cannot write {}: {cause}. Free some space, or set HF_HOME to a folder that you can write", path.display())]
    Cache { path: PathBuf, cause: std::io::Error },

    #[error(
        "this model uses {feature}, which the local provider cannot run. Choose an unquantised llama, qwen2 or qwen3 \
         model, or serve this one over an OpenAI-compatible API"
    )]
    Unsupported { feature: String },

    #[error("the model in {} does not load: {cause}. Check that its files all come from one model", folder.display())]
    Mismatch { folder: PathBuf, cause: String },

    #[error("cannot start the model's threads: {0}. Set RAYON_NUM_THREADS to a smaller number")]
    Threads(String),

    #[error(
        "the model in {} has no chat template. Use its Instruct version, or put a chat_template.jinja in its folder",
        folder.display()
    )]
    NoTemplate { folder: PathBuf },

    #[error(
        "the model's chat template does not work: {0}. Put a corrected chat_template.jinja in the model's folder, or \
         choose another model"
    )]
    Template(String),

    #[error(
        "the model's chat template {0}. Take the agent's tools away, or use a model trained for `<tool_call>` tags, \
         such as Qwen/Qwen2.5-1.5B-Instruct"
    )]
    Tools(&'static str),

    #[error("a local model has no `reasoning_effort`. Remove it")]
    ReasoningEffort,

    #[error("a local model has no param `{0}`. Remove it, or use top_p, top_k, repetition_penalty or stop")]
    UnknownParam(String),

    #[error("`{name}` is {value}. Make it {expected}")]
    BadSetting { name: String, value: String, expected: &'static str },
}

impl LoadError {
    pub(crate) fn unreadable(path: &Path, cause: impl Display) -> Self {
        Self::Unreadable { path: path.into(), cause: cause.to_string() }
    }
}
