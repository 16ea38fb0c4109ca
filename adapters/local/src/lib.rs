//! Chat models that run on this machine.
//!
//! [`open`] finds or downloads a model and gives it to one of three engines. `gguf` supervises a `llama-server`. The
//! other two run in this process: a call goes through `template`, `vocabulary`, `generate` and `reply`, and only the
//! forward pass behind `generate::Backend` knows about `candle` or `onnx`.

mod candle;
mod engine;
mod error;
mod files;
#[cfg(test)]
mod fixtures;
mod format;
mod generate;
mod gguf;
mod hub;
mod jinja;
mod machine;
mod model;
mod onnx;
mod options;
mod reply;
mod sampler;
mod template;
mod vocabulary;

pub use engine::{Progress, Setup, inspect, open};
pub use error::LoadError;
pub use hub::Download;

/// The runtimes that are not part of troupe, and whether each is here.
pub fn runtimes() -> [(&'static str, Result<(), LoadError>); 2] {
    [("llama.cpp", gguf::server::program().map(drop)), ("onnxruntime", onnx::environment().map(drop))]
}
