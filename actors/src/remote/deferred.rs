//! Keeps trials that no worker will take from filling the run's slots.

use std::collections::{HashMap, VecDeque};

/// Past this many, no more trials are drawn from the run's queue.
const MAX_DEFERRED: usize = 100_000;

/// `T` is a trial that is ready to be admitted. A kind is the name of its queue.
pub struct Deferred<T>(HashMap<String, VecDeque<T>>);

impl<T> Default for Deferred<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T> Deferred<T> {
    /// The next trial whose kind `has_room`: one that was put off, or else one of `queue`'s.
    pub fn next<'k, E>(
        &mut self,
        queue: &mut dyn Iterator<Item = Result<T, E>>,
        kind: impl Fn(&T) -> &'k str,
        has_room: impl Fn(&str) -> bool,
    ) -> Option<Result<T, E>> {
        if let Some(trial) = self.0.iter_mut().filter(|(kind, _)| has_room(kind)).find_map(|(_, line)| line.pop_front())
        {
            return Some(Ok(trial));
        }
        while self.0.values().map(VecDeque::len).sum::<usize>() < MAX_DEFERRED {
            match queue.next()? {
                Ok(trial) if !has_room(kind(&trial)) => {
                    self.0.entry(kind(&trial).to_owned()).or_default().push_back(trial)
                }
                next => return Some(next),
            }
        }
        None
    }
}
