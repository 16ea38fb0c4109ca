//! A trial's state and its journal, kept in step, and the one function that makes a call.

use crate::{
    clock::Clock,
    context::RunContext,
    host::EventHook,
    queue::Ticket,
    recording::{Recording, locked},
    remote::Lease,
};
use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};
use tokio_util::sync::CancellationToken;
use troupe_journal::Log;
use troupe_scenarios::{Digest, Limits, Problem};
use troupe_session::{Answer, Call, Decision, Event, Limit, Place, State, TrialId, recorded_calls};

/// Why work stopped short of its result.
#[derive(Debug)]
pub enum Interrupt {
    /// The team has used up one of its limits.
    Spent(Limit),
    /// The session is stopping, and the work stays open in the journal.
    Halted,
    /// Likewise, until a person answers.
    Parked,
    /// A call went on for this long, and its agent must start again.
    Stalled(Duration),
    /// Something that is not the team's doing broke.
    Failed(String),
}

impl From<Problem> for Interrupt {
    fn from(problem: Problem) -> Self {
        Self::Failed(problem.message)
    }
}

pub struct Ledger {
    pub log: Box<dyn Log>,
    pub clock: Clock,
    /// Once set, no call starts. Those under way are paid for, so they finish and are recorded.
    pub halt: CancellationToken,
    /// In a replay, where every answer comes from.
    pub recording: Option<Arc<Recording>>,
    /// At a worker, the way to the trial's run.
    pub lease: Option<Arc<Lease>>,
    /// At the end of a turn, and at an answer.
    pub progressed: tokio::sync::Notify,
    on_events: Option<(EventHook, TrialId)>,
    books: Mutex<Books>,
    /// The whole run's: when the journal cannot be written, nothing more may be paid for.
    run_halt: CancellationToken,
}

#[derive(Default)]
struct Books {
    state: State,
    recorded: HashMap<Place, Arc<Call>>,
    /// Model calls under way, which count against `max_turns` already.
    begun: Vec<Place>,
}

impl Books {
    /// Whether another model call may start.
    fn check(&self, limits: &Limits) -> Result<(), Interrupt> {
        if self.state.model_calls as usize + self.begun.len() >= limits.max_turns as usize {
            return Err(Interrupt::Spent(Limit::MaxTurns));
        }
        if limits.max_tokens.is_some_and(|most| self.state.tokens >= most) {
            return Err(Interrupt::Spent(Limit::MaxTokens));
        }
        Ok(())
    }
}

impl Ledger {
    pub fn new(log: Box<dyn Log>, Ticket { recording, lease, .. }: &Ticket, run: &RunContext) -> Self {
        // At a worker, a log that fails is one trial's loss.
        let (row, run_halt) = (log.row(), lease.as_ref().map_or(&run.halt, |lease| &lease.halt));
        let clock = Clock::new(Duration::from_millis(row.worked_ms));
        Self {
            log,
            clock,
            halt: run_halt.child_token(),
            recording: recording.clone(),
            lease: lease.clone(),
            progressed: Default::default(),
            on_events: run.host.on_events.clone().map(|hook| (hook, row.trial)),
            books: Mutex::default(),
            run_halt: run_halt.clone(),
        }
    }

    /// Starts again from what the journal holds, and returns that.
    pub fn reload(&self) -> Result<Vec<Event>, Interrupt> {
        let mut books = self.books();
        let events = self.log.events().map_err(|error| Interrupt::Failed(error.to_string()))?;
        (books.state, books.recorded) = (State::default(), recorded_calls(&events));
        events.iter().for_each(|event| books.state.apply(event));
        Ok(events)
    }

    pub fn read<T>(&self, look: impl FnOnce(&State) -> T) -> T {
        look(&self.books().state)
    }

    pub fn record(&self, event: Event) -> Result<(), Interrupt> {
        self.record_with(vec![event], |_| Vec::new())
    }

    /// Records `events` and all that `follow` says follow from them, in one write.
    pub fn record_with(&self, mut events: Vec<Event>, follow: impl Fn(&State) -> Vec<Event>) -> Result<(), Interrupt> {
        let (mut books, mut applied) = (self.books(), 0);
        loop {
            for event in &events[applied..] {
                books.state.apply(event);
                if let Event::TurnEnded { .. } | Event::Answered { .. } = event {
                    self.progressed.notify_waiters();
                }
                if let Event::Called(call) = event {
                    books.begun.retain(|place| *place != call.place);
                    // Several conversations ask for one server's tools.
                    if let Answer::Tools(_) = call.answer {
                        books.recorded.insert(call.place.clone(), call.clone());
                    }
                }
            }
            applied = events.len();
            events.extend(follow(&books.state));
            if events.len() == applied {
                return self.relay(self.clock.worked().as_millis() as u64, &events);
            }
        }
    }

    /// Records `events` with no regard to the state, as for a session that is elsewhere.
    pub fn relay(&self, worked_ms: u64, events: &[Event]) -> Result<(), Interrupt> {
        self.or_halt(self.log.append(worked_ms, events))?;
        self.on_events.iter().for_each(|(hook, trial)| hook(*trial, events));
        Ok(())
    }

    /// Before a call is paid for: all that is recorded is in the run's journal, wherever that is.
    pub async fn flush(&self) -> Result<(), Interrupt> {
        let Some(lease) = &self.lease else { return Ok(()) };
        self.or_halt(Box::pin(lease.flush()).await)
    }

    fn or_halt(&self, written: Result<(), troupe_journal::Error>) -> Result<(), Interrupt> {
        // The journal reports the error itself, when it is closed.
        if written.is_err() || self.log.is_short_of_room(false) {
            self.run_halt.cancel();
        }
        written.map_err(|_| Interrupt::Halted)
    }

    /// Halts the run if the disk is full, since whatever has just failed may have failed for that.
    pub fn check_room(&self) -> Result<(), Interrupt> {
        if !self.log.is_short_of_room(true) {
            return Ok(());
        }
        self.run_halt.cancel();
        Err(Interrupt::Halted)
    }

    /// Whether the call at `place` has an answer already.
    pub fn has(&self, place: &Place) -> bool {
        self.books().recorded.contains_key(place)
            || self.recording.as_ref().is_some_and(|recording| recording.has(place))
    }

    /// Every model call and tool call goes through here. A recorded answer is returned as it is; any other is recorded
    /// before it is returned.
    pub async fn call(
        &self,
        place: &Place,
        request: Digest,
        perform: impl Future<Output = Result<Answer, Interrupt>>,
    ) -> Result<Arc<Call>, Interrupt> {
        if let Some(call) = self.books().recorded.get(place) {
            return Ok(call.clone());
        }
        let call = match &self.recording {
            Some(recording) => {
                let call = recording.answer(place, request)?;
                if call.answer.billed().is_some() && self.read(|state| state.conclusion.is_none()) {
                    self.begin_model_call(place, &recording.limits)?;
                }
                call
            }
            None => {
                let (before, answer) = (self.clock.worked(), perform.await?);
                let duration_ms = (self.clock.worked() - before).as_millis() as u64;
                Arc::new(Call { place: place.clone(), request, duration_ms, answer })
            }
        };
        self.record(Event::Called(call.clone()))?;
        Ok(call)
    }

    /// As [`Self::call`], for a CLI's call that [`Self::has`] an answer. Limits bind a CLI only between its turns.
    pub fn recall(&self, place: &Place, request: Digest) -> Result<Arc<Call>, Interrupt> {
        let recorded = self.books().recorded.get(place).cloned();
        recorded.map(Ok).unwrap_or_else(|| {
            let call = self.recording.as_ref().ok_or(Interrupt::Halted)?.answer(place, request)?;
            self.record(Event::Called(call.clone())).map(|()| call)
        })
    }

    /// Records the gate's decision. If an effect is to follow, the decision is on disk before this returns.
    pub async fn decide(&self, decision: Decision) -> Result<(), Interrupt> {
        let is_intent = decision.has_effect && decision.permits();
        self.record(Event::Decided(Arc::new(decision)))?;
        if is_intent { self.or_halt(self.log.sync().await) } else { Ok(()) }
    }

    /// Whether an effect at `place` has an intent and no result. Such an effect is never run again.
    pub fn was_begun(&self, place: &Place) -> bool {
        self.read(|state| state.intents.contains(place))
    }

    /// Counts a model call against the trial's limits, before it is sent.
    pub fn begin_model_call(&self, place: &Place, limits: &Limits) -> Result<(), Interrupt> {
        let mut books = self.books();
        books.begun.retain(|begun| begun != place);
        books.check(limits).map(|()| books.begun.push(place.clone()))
    }

    pub fn check_limits(&self, limits: &Limits) -> Result<(), Interrupt> {
        self.books().check(limits)
    }

    fn books(&self) -> MutexGuard<'_, Books> {
        locked(&self.books)
    }
}
