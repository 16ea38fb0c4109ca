//! Chat models that run on this machine.
//!
//! [`locate`] finds or downloads a model's files, and [`LocalModel`] serves them. A call goes through `template`,
//! `vocabulary`, `generate` and `reply`; only the forward pass behind `generate::Backend` knows about candle.

mod candle;
mod error;
mod files;
#[cfg(test)]
mod fixtures;
mod generate;
mod hub;
mod jinja;
mod model;
mod options;
mod reply;
mod sampler;
mod template;
mod vocabulary;

pub use error::LoadError;
pub use files::{ModelFiles, inspect, locate};
pub use hub::Download;
pub use model::LocalModel;
