//! Replies as they arrive, for those who watch a trial. Nothing of this is recorded, and nothing waits for a watcher.

use crate::recording::locked;
use serde::{Deserialize, Serialize};
use std::sync::{
    Arc, Mutex, OnceLock, Weak,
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
    /// Only in a chat: the replies under way, so that a watcher who comes in a silence has their start.
    under_way: Option<Mutex<Vec<Weak<Mutex<Delta>>>>>,
}

/// One reply.
#[derive(Default)]
pub struct Speech {
    /// How much has been sent, and to how many arrivals.
    sent: Mutex<(usize, usize)>,
    kept: OnceLock<Arc<Mutex<Delta>>>,
}

impl Audience {
    pub fn of_chat() -> Self {
        Self { under_way: Some(Mutex::default()), ..Self::default() }
    }

    pub fn join(&self, trial: TrialId) -> mpsc::Receiver<Delta> {
        let (sender, deltas) = mpsc::channel(BACKLOG);
        locked(&self.watchers).push((trial, sender.clone()));
        self.arrivals.fetch_add(1, Relaxed);
        if let Some(under_way) = &self.under_way {
            let replies = Vec::from_iter(locked(under_way).iter().filter_map(Weak::upgrade));
            replies.iter().for_each(|reply| drop(sender.try_send(locked(reply).clone())));
        }
        deltas
    }

    pub fn is_empty(&self) -> bool {
        self.under_way.is_none() && self.arrivals.load(Relaxed) == 0
    }

    pub fn hear(&self, trial: TrialId, place: &Place, speech: &Speech, so_far: &str) {
        if self.is_empty() {
            return;
        }
        self.keep(place, speech, so_far);
        let arrivals = self.arrivals.load(Relaxed);
        let (sent, to) = std::mem::replace(&mut *locked(&speech.sent), (so_far.len(), arrivals));
        // A newcomer needs the start.
        let offset = if to == arrivals { sent } else { 0 };
        let Some(text) = so_far.get(offset..).filter(|text| !text.is_empty()) else { return };
        let delta = || Delta { place: place.clone(), offset, text: text.to_owned() };
        locked(&self.watchers).retain(|(watched, sender)| *watched != trial || sender.try_send(delta()).is_ok());
    }

    fn keep(&self, place: &Place, speech: &Speech, so_far: &str) {
        let Some(under_way) = &self.under_way else { return };
        let kept = speech.kept.get_or_init(|| {
            let kept = Arc::new(Mutex::new(Delta { place: place.clone(), offset: 0, text: String::new() }));
            let mut under_way = locked(under_way);
            under_way.retain(|reply| reply.strong_count() > 0);
            under_way.push(Arc::downgrade(&kept));
            kept
        });
        let text = &mut locked(kept).text;
        *text += so_far.get(text.len()..).unwrap_or_default();
    }
}
