//! What a replay reads its answers from, and what it writes to in place of a journal.

use crate::ledger::Interrupt;
use async_trait::async_trait;
use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};
use troupe_journal::{Error, Log};
use troupe_scenarios::{Digest, Grade, Limits};
use troupe_session::{Call, Event, Place, Record, Row, Stop, TrialId, recorded_calls};

pub struct Recording {
    pub trial: Option<TrialId>,
    /// Those of the scenario that is replayed.
    pub limits: Limits,
    events: Vec<Event>,
    calls: HashMap<Place, Arc<Call>>,
    /// Where the replay asked for something else, or for more.
    partings: Mutex<Vec<Place>>,
}

impl Recording {
    /// What happened under another scenario, or by a person's order, is taken as it is. The rest is the recording.
    pub fn split(trial: Option<TrialId>, mut events: Vec<Event>, limits: Limits) -> (Vec<Event>, Self) {
        let (mut boundary, mut current) = (0, None);
        for (index, event) in events.iter().enumerate() {
            match event {
                Event::Started { amendment, .. } if std::mem::replace(&mut current, *amendment) != *amendment => {
                    boundary = index
                }
                Event::Forked { .. } | Event::SentToReview { .. } | Event::Requested(_) => boundary = index + 1,
                _ => {}
            }
        }
        let mut rest = events.split_off(boundary);
        // Judges keep their recorded scores, so their calls are no part of it.
        let mut is_concluded = false;
        rest.retain(|event| {
            is_concluded |= matches!(event, Event::Concluded { .. });
            !(is_concluded && matches!(event, Event::Called(_)))
        });
        (events, Self { trial, limits, calls: recorded_calls(&rest), events: rest, partings: Mutex::default() })
    }

    pub fn has(&self, place: &Place) -> bool {
        self.calls.contains_key(place)
    }

    pub fn answer(&self, place: &Place, request: Digest) -> Result<Arc<Call>, Interrupt> {
        let spent = self.events.iter().find_map(|event| match event {
            Event::TurnEnded { turn, stop: Stop::Spent(limit) } if *turn == place.turn => Some(*limit),
            _ => None,
        });
        match (self.calls.get(place), spent) {
            (Some(call), _) if call.request == request => Ok(call.clone()),
            (None, Some(limit)) => Err(Interrupt::Spent(limit)),
            _ => {
                locked(&self.partings).push(place.clone());
                Err(Interrupt::Halted)
            }
        }
    }

    /// For a grader that cannot be run again without an effect.
    pub fn grade(&self, name: &str) -> Grade {
        let recorded = self.events.iter().rev().find_map(|event| match event {
            Event::Scored { grader, score, reason, .. } if **grader == *name => {
                Some(Grade { score: *score, reason: reason.to_string() })
            }
            _ => None,
        });
        recorded.unwrap_or(Grade { score: None, reason: "the recording has no such score".into() })
    }

    /// The first call that differs, is new, or is no longer made. A trial that never concluded may simply end.
    pub fn first_difference(&self, replayed: &[Event], was_concluded: bool) -> Option<Place> {
        let partings = locked(&self.partings);
        let recorded = || {
            self.events
                .iter()
                .filter_map(|event| if let Event::Called(call) = event { Some(&call.place) } else { None })
        };
        let made: HashSet<Place> = recorded_calls(replayed).into_keys().collect();
        let dropped = || recorded().find(|place| partings.is_empty() && !made.contains(place));
        recorded()
            .find(|place| partings.contains(place))
            .or(partings.first().filter(|_| was_concluded))
            .or_else(dropped)
            .cloned()
    }
}

/// A trial's log, in memory.
pub struct Notebook(Mutex<Vec<Event>>);

impl Notebook {
    pub fn new(events: Vec<Event>) -> Self {
        Self(events.into())
    }
}

#[async_trait]
impl Log for Notebook {
    fn append(&self, _: u64, events: &[Event]) -> Result<(), Error> {
        locked(&self.0).extend_from_slice(events);
        Ok(())
    }

    async fn sync(&self) -> Result<(), Error> {
        Ok(())
    }

    fn events(&self) -> Result<Vec<Event>, Error> {
        Ok(locked(&self.0).clone())
    }

    fn row(&self) -> Row {
        let mut row = Row::default();
        locked(&self.0)
            .iter()
            .for_each(|event| row.apply(&Record { trial: row.trial, previous: 0, time_ms: 0, worked_ms: 0, event }, 0));
        row
    }
}

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
