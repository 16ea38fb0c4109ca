//! A worker's way to one trial's understudy: requests that are sent until they are answered, and signs of life.

use super::{
    messages::{Reply, Request, Wish, encoded},
    parcel::Post,
};
use crate::recording::locked;
use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};
use tokio_util::sync::CancellationToken;
use troupe_journal::{Hash, codec};
use troupe_session::TrialId;

pub const HEARTBEAT: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(2);
const LONGEST_PATIENCE: Duration = Duration::from_secs(600);
/// A request gets this much longer for each byte that must cross: a link of 2 Mbit/s.
const TIME_FOR_A_BYTE: Duration = Duration::from_micros(4);
/// For a coordinator to come back. Until then, replies that are paid for are kept for it.
const LONGEST_ABSENCE: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub struct Line {
    pub post: Post,
    pub trial: TrialId,
    /// Set once the trial is no longer this worker's.
    pub fenced: CancellationToken,
    lease: u64,
    bundle: Hash,
    heard: Arc<Mutex<Instant>>,
}

impl Line {
    pub fn new(post: Post, trial: TrialId, bundle: Hash, fenced: CancellationToken) -> Self {
        Self { post, trial, fenced, lease: fastrand::u64(..), bundle, heard: Arc::new(Instant::now().into()) }
    }

    /// Asks until there is an answer. `beside` is how many bytes the coordinator must fetch for it.
    pub async fn ask(&self, wish: Wish, beside: u64) -> Reply {
        let asking = async {
            // A claim waits its turn, so its silence is no sign of a slow link.
            let growth = if matches!(wish, Wish::Claim(..)) { 1 } else { 2 };
            let request = encoded(&Request::Trial { trial: self.trial, lease: self.lease, bundle: self.bundle, wish });
            let mut patience = PATIENCE + TIME_FOR_A_BYTE.mul_f64(beside as f64 + request.len() as f64);
            let Post { nats, name, .. } = &self.post;
            let mut letter = None;
            while locked(&self.heard).elapsed() < LONGEST_ABSENCE {
                if letter.is_none() {
                    letter = nats.letter(name, &request).await.ok();
                }
                let sent = Instant::now();
                if let Some(letter) = &letter
                    && let Some(reply) = letter.ask(patience).await.ok().and_then(|reply| codec::decode(&reply).ok())
                {
                    *locked(&self.heard) = Instant::now();
                    return reply;
                }
                if sent.elapsed() >= patience {
                    patience = (patience * growth).min(LONGEST_PATIENCE).max(patience);
                    if let Some(sent) = &letter
                        && sent.is_lost().await
                    {
                        letter = None;
                    }
                }
                tokio::time::sleep(HEARTBEAT / 10).await;
            }
            Reply::Fenced
        };
        let reply = self.fenced.run_until_cancelled(Box::pin(asking)).await.unwrap_or(Reply::Fenced);
        if let Reply::Fenced = reply {
            self.fenced.cancel();
        }
        reply
    }

    /// Shows that this worker lives while a long transfer keeps it from saying anything else. It never ends.
    pub async fn beat(&self) -> std::convert::Infallible {
        loop {
            self.silence(2 * HEARTBEAT).await;
            let beat = encoded(&Request::Beat { trial: self.trial, lease: self.lease });
            match self.post.nats.ask(&self.post.name, &beat, HEARTBEAT).await {
                Ok(_) => *locked(&self.heard) = Instant::now(),
                Err(_) => tokio::time::sleep(HEARTBEAT / 2).await,
            }
        }
    }

    /// Ends once the coordinator has said nothing for this long.
    pub async fn silence(&self, span: Duration) {
        loop {
            let left = span.saturating_sub(locked(&self.heard).elapsed());
            if left.is_zero() {
                return;
            }
            tokio::time::sleep(left).await;
        }
    }
}
