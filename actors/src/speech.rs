//! Replies as they arrive, for those who watch a trial. Nothing of this is recorded, and nothing waits for a watcher.

use crate::recording::locked;
use serde::{Deserialize, Serialize};
use std::sync::{
    Mutex,
    atomic::{AtomicUsize, Ordering::Relaxed},
};
use tokio::sync::mpsc;
use troupe_session::{Place, TrialId};

/// A watcher that is further behind is let go.
const BACKLOG: usize = 4096;

/// The text from `offset` on of the reply to the call at `place`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Delta {
    pub place: Place,
    pub offset: usize,
    pub text: String,
}

#[derive(Default)]
pub struct Audience {
    watchers: Mutex<Vec<(TrialId, mpsc::Sender<Delta>)>>,
    arrivals: AtomicUsize,
}

/// How much of one reply has been sent, and to how many arrivals.
#[derive(Default)]
pub struct Speech(Mutex<(usize, usize)>);

impl Audience {
    pub fn join(&self, trial: TrialId) -> mpsc::Receiver<Delta> {
        let (sender, deltas) = mpsc::channel(BACKLOG);
        locked(&self.watchers).push((trial, sender));
        self.arrivals.fetch_add(1, Relaxed);
        deltas
    }

    pub fn is_empty(&self) -> bool {
        self.arrivals.load(Relaxed) == 0
    }

    pub fn hear(&self, trial: TrialId, place: &Place, speech: &Speech, so_far: &str) {
        if self.is_empty() {
            return;
        }
        let arrivals = self.arrivals.load(Relaxed);
        let (sent, to) = std::mem::replace(&mut *locked(&speech.0), (so_far.len(), arrivals));
        // A newcomer needs the start.
        let offset = if to == arrivals { sent } else { 0 };
        let Some(text) = so_far.get(offset..).filter(|text| !text.is_empty()) else { return };
        let delta = || Delta { place: place.clone(), offset, text: text.to_owned() };
        locked(&self.watchers).retain(|(watched, sender)| *watched != trial || sender.try_send(delta()).is_ok());
    }
}
