//! What the program that hosts a run gives it, and what it may get back.

use crate::{Notice, Person, Watcher};
use std::{collections::HashMap, sync::Arc};
use tokio_util::sync::CancellationToken;

use troupe_scenarios::Problem;
use troupe_session::{Event, Place, TrialId};

/// Why a run could not start or go on.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Input(#[from] Problem),
    #[error(transparent)]
    Storage(#[from] troupe_journal::Error),
    #[error("the run's actors stopped: {0}")]
    Actors(String),
}

impl Error {
    /// On one line, the fix with the cause.
    pub fn in_words(&self) -> String {
        let help = match self {
            Self::Input(problem) => problem.help.as_deref(),
            Self::Storage(error) => error.help(),
            Self::Actors(_) => None,
        };
        help.map_or_else(|| self.to_string(), |help| format!("{self}; {help}"))
    }
}

pub type SpeechHook = Arc<dyn Fn(&Place, &str) + Send + Sync>;
pub type EventHook = Arc<dyn Fn(TrialId, &[Event]) + Send + Sync>;

#[derive(Clone)]
pub struct Host {
    pub runtime: tokio::runtime::Handle,
    pub watcher: Option<Watcher>,
    /// Without one, all that needs approval is denied or parked.
    pub person: Option<Arc<dyn Person>>,
    /// Whether a question is recorded, and its trial waits there and then for an [`crate::Order::Answer`].
    pub is_attended: bool,
    /// Is given each event of a trial, once that is recorded.
    pub on_events: Option<EventHook>,
    /// Is given the text so far of each agent's reply, as it arrives.
    pub on_speech: Option<SpeechHook>,
    /// Whether a run with only parked trials left stays up for their answers.
    pub waits: bool,
    /// Each spark of a chat as it last was when it could be read.
    pub known_sparks: Arc<std::sync::Mutex<HashMap<String, Arc<troupe_sparks::Spark>>>>,
    /// Whether a run outside the home is listed there.
    pub is_listed: bool,
    /// If set, workers do the run's trials.
    pub nats: Option<troupe_nats::Nats>,
    /// Set at a worker.
    pub charter: Option<Arc<crate::Charter>>,
    /// Stops the run cleanly: calls under way finish, and nothing new starts.
    pub stop: CancellationToken,
    /// Set when the stop is for the end of the program, and not a person's wish: then a chat's calls finish too.
    pub closing: CancellationToken,
    pub custom: crate::Custom,
}

impl Host {
    /// `runtime` must have threads of its own.
    pub fn new(runtime: tokio::runtime::Handle) -> Self {
        Self {
            runtime,
            watcher: None,
            person: None,
            is_attended: false,
            on_events: None,
            on_speech: None,
            nats: None,
            charter: None,
            known_sparks: Arc::default(),
            waits: false,
            is_listed: true,
            stop: CancellationToken::new(),
            closing: CancellationToken::new(),
            custom: crate::Custom::default(),
        }
    }

    pub(crate) fn notify(&self, notice: Notice<'_>) {
        if let Some(watcher) = &self.watcher {
            watcher(notice);
        }
    }
}

/// Ends a host's threads, once the last actors have cleared up after themselves.
pub fn wind_down(runtime: tokio::runtime::Runtime) {
    runtime.shutdown_timeout(std::time::Duration::from_secs(5));
}
