//! What a run tells whoever is watching it.

use troupe_journal::RunFolder;
use troupe_session::Row;

pub enum Notice<'a> {
    /// `total` is 0 when the size is not known.
    Downloading {
        file: &'a str,
        done: u64,
        total: u64,
    },
    Loading {
        model: &'a str,
    },
    /// The run's folder is ready, with `trials` to do.
    Opened {
        id: &'a str,
        folder: &'a RunFolder,
        trials: u64,
    },
    /// What a git workspace lacks of the user's checkout.
    LeftOut {
        what: &'a str,
        paths: &'a [String],
    },
    SettingUp {
        command: &'a str,
    },
    /// The limit on open files allows fewer trials than `max_parallel`.
    FewFiles {
        at_once: usize,
    },
    /// In a chat, a spark that no longer reads stays as it was.
    BrokenSpark(&'a troupe_scenarios::Problem),
    /// News of a run's workers, or of a worker's runs.
    Workers(&'a str),
    TrialStarted,
    /// The run is stopping.
    CapReached {
        why: &'a str,
    },
    /// A call failed and will be tried again.
    Retrying {
        error: &'a str,
    },
    /// The trial's session has stopped, finished or not.
    TrialStopped(&'a Row),
}

pub type Watcher = std::sync::Arc<dyn Fn(Notice<'_>) + Send + Sync>;
