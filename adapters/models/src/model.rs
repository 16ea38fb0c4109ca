//! The trait that every model sits behind, and what passes through it.

use crate::History;
use async_trait::async_trait;
use std::time::Duration;
use troupe_scenarios::Settings;
use troupe_session::{Reply, ToolSpec};

#[async_trait]
pub trait Model: Send + Sync {
    /// Makes one attempt at one call. Dropping the future abandons the call.
    async fn complete(&self, request: Request<'_>) -> Result<Reply, ModelError>;

    /// Before the run: fails, with the fix, if `model` cannot take these tools or settings. Otherwise it gives the names
    /// of any settings that it will not apply.
    fn accepts(&self, _model: &str, _tools: &[ToolSpec], _settings: &Settings) -> Result<Vec<&'static str>, String> {
        Ok(Vec::new())
    }

    /// How many calls the model can work on at once, if that is known. Others wait outside their time limit.
    fn capacity(&self) -> Option<usize> {
        None
    }
}

pub struct Request<'a> {
    /// The model's name at its provider.
    pub model: &'a str,
    /// Empty when there is no system prompt.
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    pub history: &'a mut History,
    pub settings: &'a Settings,
    /// A JSON Schema that the final reply should follow.
    pub output: Option<&'a serde_json::Value>,
    /// Is given the reply's text so far, as it arrives.
    pub heard: &'a (dyn Fn(&str) + Sync),
}

impl Request<'_> {
    /// The same request, for another attempt.
    pub fn again(&mut self) -> Request<'_> {
        Request { history: self.history, ..*self }
    }
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub kind: ErrorKind,
    pub message: String,
    /// Whether the server may have done, and billed, some of the work.
    pub may_be_billed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The server did not take the call. Another attempt may succeed.
    Transient,
    /// Likewise, but the server may have done, and billed, some of the work.
    Broken,
    RateLimited {
        retry_after: Option<Duration>,
    },
    /// The conversation no longer fits the model.
    ContextOverflow,
    /// The key is bad or the quota is spent, so every call to this provider would fail.
    Barred,
    /// The same request would fail the same way.
    Rejected,
}

impl ErrorKind {
    pub fn word(self) -> &'static str {
        match self {
            Self::Transient => "transient",
            Self::Broken => "broken",
            Self::RateLimited { .. } => "rate_limited",
            Self::ContextOverflow => "context_overflow",
            Self::Barred => "barred",
            Self::Rejected => "rejected",
        }
    }
}

impl ModelError {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), may_be_billed: kind == ErrorKind::Broken }
    }
}
