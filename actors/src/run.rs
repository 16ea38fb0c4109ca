//! The run actor: it admits trials as slots come free, and supervises sessions and providers.

use crate::{
    Notice,
    context::RunContext,
    ledger::Ledger,
    provider::{Endpoint, Provider},
    session::Session,
    supervision::{Restarts, departure},
    tickets::Ticket,
};
use ractor::{Actor, ActorId, ActorProcessingErr, ActorRef, SupervisionEvent};
use std::{collections::HashMap, sync::Arc};
use troupe_journal::Journal;
use troupe_session::{Event, Row};

pub struct Run;

/// Each trial to do, with its row so far.
pub type Queue = Box<dyn Iterator<Item = Result<(Ticket, Row), crate::Error>> + Send>;

pub struct Schedule {
    pub context: Arc<RunContext>,
    pub journal: Arc<Journal>,
    pub queue: Queue,
    pub max_parallel: usize,
    pub endpoints: Vec<Arc<Endpoint>>,
}

pub struct Running {
    schedule: Schedule,
    children: HashMap<ActorId, Child>,
    /// Trials that hold a slot, those between restarts included.
    live: usize,
}

pub struct Child {
    role: Role,
    restarts: Restarts,
}

enum Role {
    Provider(Arc<Endpoint>),
    Session(Ticket, Arc<Ledger>),
}

pub enum Message {
    Restart(Child),
}

impl Actor for Run {
    type Msg = Message;
    type State = Running;
    type Arguments = Schedule;

    async fn pre_start(&self, _: ActorRef<Message>, schedule: Schedule) -> Result<Running, ActorProcessingErr> {
        Ok(Running { schedule, children: HashMap::new(), live: 0 })
    }

    async fn post_start(&self, myself: ActorRef<Message>, run: &mut Running) -> Result<(), ActorProcessingErr> {
        for endpoint in run.schedule.endpoints.clone() {
            run.spawn(&myself, Child { role: Role::Provider(endpoint), restarts: Restarts::default() }).await?;
        }
        run.admit(&myself).await
    }

    async fn handle(
        &self,
        myself: ActorRef<Message>,
        message: Message,
        run: &mut Running,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            Message::Restart(child) => run.spawn(&myself, child).await,
        }
    }

    async fn handle_supervisor_evt(
        &self,
        myself: ActorRef<Message>,
        event: SupervisionEvent,
        run: &mut Running,
    ) -> Result<(), ActorProcessingErr> {
        let Some((gone, fault)) = departure(event) else { return Ok(()) };
        let Some(mut child) = run.children.remove(&gone.get_id()) else { return Ok(()) };
        if let Some(fault) = fault {
            match (child.restarts.next(), &child.role) {
                (Some(back_off), role) => {
                    if let Role::Session(_, ledger) = role {
                        let _ = ledger.record(Event::Restarted { actor: "session".into(), reason: fault.into() });
                    }
                    myself.send_after(back_off, move || Message::Restart(child));
                    return Ok(());
                }
                (None, Role::Session(_, ledger)) => {
                    let _ =
                        ledger.record(Event::Failed { error: format!("the session keeps failing: {fault}").into() });
                }
                // Nothing can be admitted without it. What is recorded can be resumed.
                (None, Role::Provider(_)) => run.schedule.context.fail(crate::Error::Actors(fault)),
            }
        }
        if let Role::Session(_, ledger) = child.role {
            run.schedule.context.host.notify(Notice::TrialStopped(&ledger.log.row()));
            run.live -= 1;
        }
        run.admit(&myself).await
    }
}

impl Running {
    /// Fills the free slots, and ends the run when none is taken.
    async fn admit(&mut self, myself: &ActorRef<Message>) -> Result<(), ActorProcessingErr> {
        while self.live < self.schedule.max_parallel
            && !self.schedule.context.halt.is_cancelled()
            && let Some(next) = self.schedule.queue.next()
        {
            let Schedule { context, journal, .. } = &self.schedule;
            let Ok((ticket, row)) = next.map_err(|error| context.fail(error)) else { break };
            let ledger = Arc::new(Ledger::new(Box::new(journal.trial(row)), context.halt.clone()));
            context.host.notify(Notice::TrialStarted);
            self.live += 1;
            self.spawn(myself, Child { role: Role::Session(ticket, ledger), restarts: Restarts::default() }).await?;
        }
        if self.live == 0 {
            myself.stop(None);
        }
        Ok(())
    }

    async fn spawn(&mut self, myself: &ActorRef<Message>, child: Child) -> Result<(), ActorProcessingErr> {
        let id = match &child.role {
            Role::Provider(endpoint) => {
                Actor::spawn_linked(None, Provider, endpoint.clone(), myself.get_cell()).await?.0.get_id()
            }
            Role::Session(ticket, ledger) => {
                let session =
                    Session { run: self.schedule.context.clone(), ticket: ticket.clone(), ledger: ledger.clone() };
                Actor::spawn_linked(None, session, (), myself.get_cell()).await?.0.get_id()
            }
        };
        self.children.insert(id, child);
        Ok(())
    }
}
