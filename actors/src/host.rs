//! What the program that hosts a run gives it, and what it may get back.

use crate::{Notice, Person, Watcher};
use std::{collections::HashMap, sync::Arc};
use tokio_util::sync::CancellationToken;
use troupe_models::Model;
use troupe_scenarios::Problem;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Input(#[from] Problem),
    #[error(transparent)]
    Storage(#[from] troupe_journal::Error),
    #[error("the run's actors stopped: {0}")]
    Actors(String),
}

#[derive(Clone)]
pub struct Host {
    pub runtime: tokio::runtime::Handle,
    pub watcher: Option<Watcher>,
    /// Without one, all that needs approval is denied or parked.
    pub person: Option<Arc<dyn Person>>,
    /// Whether a run with only parked trials left stays up for their answers.
    pub waits: bool,
    /// Stops the run cleanly: calls under way finish, and nothing new starts.
    pub stop: CancellationToken,
    /// By a provider's name, a model to use in its place.
    pub models: HashMap<String, Arc<dyn Model>>,
}

impl Host {
    /// `runtime` must have threads of its own.
    pub fn new(runtime: tokio::runtime::Handle) -> Self {
        Self {
            runtime,
            watcher: None,
            person: None,
            waits: false,
            stop: CancellationToken::new(),
            models: HashMap::new(),
        }
    }

    pub(crate) fn notify(&self, notice: Notice<'_>) {
        if let Some(watcher) = &self.watcher {
            watcher(notice);
        }
    }
}
