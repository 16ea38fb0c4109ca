//! The one rule for restarting a child that fails: soon, then less soon, then not at all.

use ractor::{ActorCell, SupervisionEvent};
use std::time::Duration;

const MAX_RESTARTS: u32 = 3;

#[derive(Default)]
pub struct Restarts(u32);

impl Restarts {
    /// How long to wait before the next restart, or `None` past the limit.
    pub fn next(&mut self) -> Option<Duration> {
        self.0 += 1;
        (self.0 <= MAX_RESTARTS).then(|| Duration::from_millis(50 << self.0))
    }
}

/// The child that has gone and, if it did not stop by itself, why.
pub fn departure(event: SupervisionEvent) -> Option<(ActorCell, Option<String>)> {
    match event {
        SupervisionEvent::ActorTerminated(child, _, reason) => Some((child, reason)),
        SupervisionEvent::ActorFailed(child, error) => Some((child, Some(error.to_string()))),
        _ => None,
    }
}
