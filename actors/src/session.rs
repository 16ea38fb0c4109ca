//! The session actor: it records what the pure state machine decides, and starts the work that follows.

use crate::{
    agent::{self, Agent, Conversation, Prompt},
    chores,
    context::{Context, RunContext},
    ledger::{Interrupt, Ledger},
    opening::open,
    queue::Ticket,
    supervision::{Restarts, departure},
};
use agent_client_protocol_schema::v1::{PromptRequest, PromptResponse, SessionId, StopReason};
use futures_util::FutureExt;
use ractor::{Actor, ActorCell, ActorProcessingErr, ActorRef, SupervisionEvent};
use std::{collections::HashMap, panic::AssertUnwindSafe, sync::Arc};
use tokio::task::JoinSet;
use troupe_session::{Event, Limit, Status, Stop, Text, Turn, Work, conversation, decide};

pub struct Session {
    pub run: Arc<RunContext>,
    pub ticket: Ticket,
    pub ledger: Arc<Ledger>,
}

pub enum Message {
    Replied(Arc<Turn>, Result<PromptResponse, Interrupt>, Box<Conversation>),
    Done(Work, Result<Vec<Event>, Interrupt>),
    /// An agent has recorded a turn for a delegate.
    Delegated,
    /// The back-off before this conversation's restart is over.
    Restart(Text),
}

pub struct Live {
    context: Arc<Context>,
    /// By conversation.
    agents: HashMap<Text, Seat>,
    busy: Vec<Work>,
    /// They are aborted if the session dies.
    chores: JoinSet<()>,
    /// What the journal held when it was last read: an agent that starts takes its conversation from here.
    past: Vec<Event>,
    failure: Option<String>,
    is_parked: bool,
}

#[derive(Default)]
struct Seat {
    /// Only during a turn: an idle actor takes as much memory as a short conversation.
    actor: Option<ActorCell>,
    /// Only between turns, and not after a failure.
    resting: Option<Box<Conversation>>,
    restarts: Restarts,
}

// Long futures are boxed, or each idle session would hold room for the longest.
impl Actor for Session {
    type Msg = Message;
    type State = Option<Live>;
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Message>, (): ()) -> Result<Option<Live>, ActorProcessingErr> {
        Ok(None)
    }

    async fn post_start(&self, myself: ActorRef<Message>, live: &mut Option<Live>) -> Result<(), ActorProcessingErr> {
        match Box::pin(open(&self.run, &self.ticket, &self.ledger)).await {
            Ok((context, past)) => {
                context.session.get_or_init(|| myself.clone());
                let (agents, busy, chores) = Default::default();
                let opened =
                    Live { context: context.into(), agents, busy, chores, past, failure: None, is_parked: false };
                Box::pin(live.insert(opened).advance(&myself, Ok(Vec::new()))).await;
            }
            Err(interrupt) => {
                if let (Interrupt::Failed(error), Ok(())) = (interrupt, self.ledger.check_room()) {
                    let _ = self.ledger.record(Event::Failed { error: error.into() });
                }
                myself.stop(None);
            }
        }
        Ok(())
    }

    async fn handle(
        &self,
        myself: ActorRef<Message>,
        message: Message,
        live: &mut Option<Live>,
    ) -> Result<(), ActorProcessingErr> {
        let Some(live) = live else { return Ok(()) };
        let events = match message {
            Message::Replied(turn, response, conversation) => {
                let seat = live.agents.entry(turn.conversation.clone()).or_default();
                seat.actor.take().into_iter().for_each(|actor| actor.stop(None));
                seat.resting = Some(conversation);
                live.release(&turn.conversation);
                stop_of(response).map(|stop| live.context.brief.close_turn(&turn, stop))
            }
            Message::Done(work, events) => {
                live.busy.retain(|busy| *busy != work);
                while live.chores.try_join_next().is_some() {}
                events
            }
            Message::Delegated => Ok(Vec::new()),
            Message::Restart(conversation) => {
                live.release(&conversation);
                self.ledger.reload().map(|past| live.past = past).map(|()| Vec::new())
            }
        };
        Box::pin(live.advance(&myself, events)).await;
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        myself: ActorRef<Message>,
        event: SupervisionEvent,
        live: &mut Option<Live>,
    ) -> Result<(), ActorProcessingErr> {
        let (Some(live), Some((child, Some(reason)))) = (live, departure(event)) else { return Ok(()) };
        let is_child = |seat: &Seat| seat.actor.as_ref().is_some_and(|actor| actor.get_id() == child.get_id());
        let Some((conversation, seat)) = live.agents.iter_mut().find(|(_, seat)| is_child(seat)) else { return Ok(()) };
        let conversation = conversation.clone();
        seat.actor = None;
        let events = match seat.restarts.next() {
            Some(back_off) => {
                let restarted = Event::Restarted { actor: conversation.clone(), reason: reason.into() };
                myself.send_after(back_off, move || Message::Restart(conversation));
                Ok(vec![restarted])
            }
            None => {
                live.release(&conversation);
                Err(Interrupt::Failed(format!("the agent `{conversation}` keeps failing: {reason}")))
            }
        };
        Box::pin(live.advance(&myself, events)).await;
        Ok(())
    }
}

impl Live {
    /// Records `events` and what follows from them, starts the open work, and stops the session if none is under way.
    async fn advance(&mut self, myself: &ActorRef<Message>, events: Result<Vec<Event>, Interrupt>) {
        if let Err(interrupt) = self.proceed(myself, events).await {
            self.context.ledger.halt.cancel();
            match interrupt {
                Interrupt::Failed(error) => _ = self.failure.get_or_insert(error),
                Interrupt::Stalled(patience) => {
                    _ = self.failure.get_or_insert(format!("a call stalled for {patience:?}"))
                }
                Interrupt::Parked => self.is_parked = true,
                Interrupt::Halted | Interrupt::Spent(_) => {}
            }
        }
        if self.busy.is_empty() {
            let _ = Box::pin(self.close()).await;
            self.context.spans.iter().for_each(|spans| spans.end(&self.context.ledger.log.row()));
            myself.stop(None);
        }
    }

    async fn close(&mut self) -> Result<(), Interrupt> {
        let Context { run, brief, team, ledger, workspace, servers, .. } = &*self.context;
        servers.stop().await;
        let (status, is_unsaved) = ledger.read(|state| (state.status, state.is_unsaved));
        if let Some(workspace) = workspace {
            if status == Status::Completed && !brief.trial.variant.workspace.keep {
                workspace.remove().await;
            }
            // A trial that can be taken up again keeps its files, and a snapshot in case they are lost.
            if status != Status::Completed
                && is_unsaved
                && let Ok(snapshot) = workspace.snapshot(run, &team.guard).await
            {
                ledger.record(Event::Saved(snapshot))?;
            }
            // A worker keeps nothing, and the next may be another.
            if ledger.lease.is_some()
                && ledger.read(|state| status != Status::Completed && state.has_acted && state.luggage.is_none())
                && let Ok(Some(luggage)) = workspace.pack(run).await
            {
                ledger.record(Event::Packed(luggage))?;
            }
        }
        match self.failure.take() {
            Some(error) => ledger
                .check_room()
                .and_then(|()| ledger.record(Event::Failed { error: team.guard.redactor.redact(&error).into() })),
            None if self.is_parked => ledger.record(Event::Paused),
            None => Ok(()),
        }
    }

    async fn proceed(
        &mut self,
        myself: &ActorRef<Message>,
        events: Result<Vec<Event>, Interrupt>,
    ) -> Result<(), Interrupt> {
        let context = self.context.clone();
        context.ledger.record_with(events?, |state| decide(state, &context.brief))?;
        for work in context.ledger.read(|state| state.work(&context.brief)) {
            if !context.ledger.halt.is_cancelled() && !self.busy.contains(&work) {
                match &work {
                    Work::Turn(turn) => self.prompt(myself, turn).await?,
                    chore => self.spawn(myself.clone(), chore.clone()),
                }
                self.busy.push(work);
            }
        }
        Ok(())
    }

    fn spawn(&mut self, myself: ActorRef<Message>, chore: Work) {
        let context = self.context.clone();
        self.chores.spawn(async move {
            let done = AssertUnwindSafe(chores::perform(&context, &chore)).catch_unwind().await;
            let _ = myself
                .cast(Message::Done(chore, done.unwrap_or_else(|_| Err(Interrupt::Failed("troupe panicked".into())))));
        });
    }

    async fn prompt(&mut self, myself: &ActorRef<Message>, turn: &Arc<Turn>) -> Result<(), Interrupt> {
        let failed = |error: &dyn std::fmt::Display| Interrupt::Failed(format!("the agent `{}`: {error}", turn.agent));
        let position = self.context.brief.agent_of(turn).ok_or_else(|| failed(&"it is no longer in the flow"))?;
        let system = self.context.brief.system_prompt(position, turn).map_err(|problem| failed(&problem))?;

        let seat = self.agents.entry(turn.conversation.clone()).or_default();
        let recall = || {
            let past = conversation(&self.past, &turn.conversation, Some(&turn.key));
            Conversation::new(self.context.clone(), position, past).map(Box::new)
        };
        let conversation = seat.resting.take().map_or_else(recall, Ok)?;
        let (actor, _) =
            Actor::spawn_linked(None, Agent, (), myself.get_cell()).await.map_err(|error| failed(&error))?;
        seat.actor = Some(actor.get_cell());
        let blocks = turn.prompt.iter().filter_map(agent::block).collect();
        let request = PromptRequest::new(SessionId::new(turn.conversation.clone()), blocks);
        // If the agent has died, supervision says so, and the turn is taken again.
        let _ = actor.cast((Prompt { request, turn: turn.clone(), system }, conversation));
        Ok(())
    }

    fn release(&mut self, conversation: &str) {
        self.busy.retain(|work| !matches!(work, Work::Turn(turn) if *turn.conversation == *conversation));
    }
}

fn stop_of(response: Result<PromptResponse, Interrupt>) -> Result<Stop, Interrupt> {
    match response.map(|response| response.stop_reason) {
        Ok(StopReason::MaxTokens) => Ok(Stop::Truncated),
        Ok(StopReason::MaxTurnRequests) => Ok(Stop::Spent(Limit::MaxTurns)),
        Ok(StopReason::Refusal) => Ok(Stop::Refused),
        Ok(StopReason::Cancelled) => Err(Interrupt::Halted),
        Ok(_) => Ok(Stop::Replied),
        Err(Interrupt::Spent(limit)) => Ok(Stop::Spent(limit)),
        Err(interrupt) => Err(interrupt),
    }
}
