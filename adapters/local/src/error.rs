//! Why a model cannot be found, loaded or given to an agent, each with its fix.

use std::fmt::Display;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    #[error(
        "`{name}` is not a model: {} is not a folder, a .gguf file or an .onnx file. Give one of those, or a Hugging \
         Face name such as HuggingFaceTB/SmolLM2-135M-Instruct",
        folder.display()
    )]
    NotAModel { name: String, folder: PathBuf },

    #[error(
        "{model} has no {file}. Use a model in the transformers layout: config.json, tokenizer.json and safetensors \
         or ONNX weights"
    )]
    MissingFile { model: String, file: String },

    #[error("cannot read {}: {cause}. Restore the file, or delete the model's folder and get it again", path.display())]
    Unreadable { path: PathBuf, cause: String },

    #[error(
        "Hugging Face did not serve `{name}` (HTTP {status}), and no file or folder has that name. Check the spelling; for a \
         gated or private model, get access on its page and set HF_TOKEN"
    )]
    NotOnHub { name: String, status: u16 },

    #[error(
        "cannot download {url}: {cause}. Check the network (HF_ENDPOINT, HTTPS_PROXY and SSL_CERT_FILE apply) and \
         try again, or give a folder that holds the model"
    )]
    Download { url: String, cause: String },

    #[error(
        "`{name}` is not in the Hugging Face cache and may not be downloaded. Unset HF_HUB_OFFLINE, and give a worker `--network`"
    )]
    Offline { name: String },

    #[error("cannot write {}: {cause}. Free some space, or set HF_HOME to a folder that you can write", path.display())]
    Cache { path: PathBuf, cause: std::io::Error },

    #[error(
        "this model uses {feature}, which the local provider cannot run. Choose an unquantised llama, qwen2 or qwen3 \
         model, or a GGUF or ONNX version of this one"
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

    #[error(
        "the model's chat template {problem}. Take the agent's tools away, use a model trained for tools, or put a \
         template that renders them in {}",
        template.display()
    )]
    GgufTools { problem: String, template: PathBuf },

    #[error("this GGUF file has no chat template. Use the model's Instruct version, or put a template in {}", .0.display())]
    GgufNoTemplate(PathBuf),

    #[error("{} is a Git LFS pointer, not the weights. Run `git lfs pull` in its repository", .0.display())]
    LfsPointer(PathBuf),

    #[error(
        "{} is a PyTorch pickle, which can run code and is never loaded. Use the model's safetensors, GGUF or ONNX \
         version",
        .0.display()
    )]
    Pickle(PathBuf),

    #[error("{} is not a GGUF model: {cause}. Download it again, or convert the model with llama.cpp", path.display())]
    NotGguf { path: PathBuf, cause: String },

    #[error(
        "the model needs {} MiB of memory and {} MiB is available. Free some, or use a smaller or more quantised model",
        needed >> 20,
        available >> 20
    )]
    Memory { needed: u64, available: u64 },

    #[error(
        "a GGUF model needs llama.cpp's llama-server, and {0}. Install llama.cpp (conda-forge and Homebrew have it), \
         and put llama-server on PATH or its path in TROUPE_LLAMA_SERVER"
    )]
    NoLlamaServer(String),

    #[error("{} is too long a path for a socket. Set TMPDIR to a shorter one", .0.display())]
    LongSocket(PathBuf),

    #[error("this llama-server does not know the `{0}` architecture. Update llama.cpp, or choose another model")]
    GgufArchitecture(String),

    #[error("llama-server did not start: {0}. Check that the model's file is whole and that llama.cpp is up to date")]
    LlamaServer(String),

    #[error(
        "an ONNX model needs ONNX Runtime 1.22 or later: {0}. Install it (`pip install onnxruntime` has the library in \
         onnxruntime/capi), and set ORT_DYLIB_PATH to the library's path"
    )]
    NoOnnxRuntime(String),

    #[error(
        "cannot run {}: {cause}. Use a decoder exported for text generation, as by `optimum-cli export onnx --task \
         text-generation-with-past`, with an up-to-date ONNX Runtime",
        path.display()
    )]
    Graph { path: PathBuf, cause: String },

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
