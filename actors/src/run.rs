//! The run actor: it admits trials as slots come free, takes orders, and supervises sessions and providers.

use crate::{
    Error, Notice,
    context::RunContext,
    control::{self, Order},
    descriptors::Room,
    ledger::Ledger,
    provider::{self, Endpoint, Provider},
    queue::Ticket,
    remote::{Coordinator, Deferred, Understudy},
    session::Session,
    supervision::{Restarts, departure},
};
use ractor::{Actor, ActorCell, ActorId, ActorProcessingErr, ActorRef, RpcReplyPort, SupervisionEvent};
use std::{
    collections::{HashMap, VecDeque},
    os::unix::net::UnixListener,
    sync::Arc,
};
use tokio::task::JoinSet;
use troupe_journal::{Journal, Log};
use troupe_session::{Event, Status, TrialId};

type Admission = (Ticket, Box<dyn Log>);
type OnStop = dyn FnMut(&Ticket, &Ledger) + Send;

pub struct Schedule {
    pub context: Arc<RunContext>,
    /// `None` in a replay.
    pub journal: Option<Arc<Journal>>,
    pub orders: Option<UnixListener>,
    /// `None` at a worker, whose trials come as messages until it stops the actor.
    pub queue: Option<Box<dyn Iterator<Item = Result<Admission, Error>> + Send>>,
    /// If set, workers do the trials.
    pub coordinator: Option<Arc<Coordinator>>,
    pub room: Room,
    pub endpoints: Vec<Arc<Endpoint>>,
    pub on_stop: Box<OnStop>,
}

/// Blocks until no trial is live.
pub fn perform(schedule: Schedule) -> Result<(), Error> {
    let context = schedule.context.clone();
    let stopped =
        context.host.runtime.block_on(async { spawn(schedule).await?.1.await.map_err(|error| error.to_string()) });
    context.failure.get().cloned().map_or(stopped.map_err(Error::Actors), Err)
}

pub async fn spawn(schedule: Schedule) -> Result<(ActorRef<Message>, tokio::task::JoinHandle<()>), String> {
    Actor::spawn(None, Run, schedule).await.map_err(|error| error.to_string())
}

struct Run;

struct Running {
    schedule: Schedule,
    children: HashMap<ActorId, (Role, Restarts)>,
    /// The trials that hold a slot, those between restarts included.
    live: HashMap<TrialId, Live>,
    /// Those that wait for a person, and hold no slot.
    parked: HashMap<TrialId, Ticket>,
    /// Those that have had their answer. They go before the queue.
    answered: VecDeque<Admission>,
    deferred: Deferred<Admission>,
    /// Keeps the latest rows of trials that orders changed, since the queue's own are older.
    ordered: Vec<Box<dyn Log>>,
    _tasks: JoinSet<()>,
}

struct Live {
    ticket: Ticket,
    ledger: Arc<Ledger>,
    session: Option<ActorCell>,
    /// To be recorded once the session has stopped.
    order: Option<Order>,
}

pub enum Role {
    Provider(Arc<Endpoint>),
    Session(TrialId),
}

pub enum Message {
    Restart(Role, Restarts),
    Order(Order, RpcReplyPort<Result<(), Error>>),
    /// Something that decides what may be admitted has changed.
    Look,
    Admit(Box<Admission>),
    /// Stops a session at once.
    Dismiss(TrialId),
}

impl Actor for Run {
    type Msg = Message;
    type State = Running;
    type Arguments = Schedule;

    async fn pre_start(
        &self,
        myself: ActorRef<Message>,
        mut schedule: Schedule,
    ) -> Result<Running, ActorProcessingErr> {
        let mut tasks = JoinSet::new();
        if let Some(socket) = schedule.orders.take() {
            let serve = control::serve(socket, schedule.context.clone(), myself.clone());
            tasks.spawn(async { drop(serve.await) });
        }
        schedule.endpoints.iter().for_each(|endpoint| _ = tasks.spawn(provider::watch(endpoint.clone())));
        let halted = schedule.context.halt.clone().cancelled_owned();
        tasks.spawn(async move {
            halted.await;
            let _ = myself.cast(Message::Look);
        });
        let (children, live, parked) = Default::default();
        Ok(Running {
            schedule,
            children,
            live,
            parked,
            answered: VecDeque::new(),
            deferred: Deferred::default(),
            ordered: Vec::new(),
            _tasks: tasks,
        })
    }

    async fn post_start(&self, myself: ActorRef<Message>, run: &mut Running) -> Result<(), ActorProcessingErr> {
        for endpoint in run.schedule.endpoints.clone() {
            run.spawn(&myself, Role::Provider(endpoint), Restarts::default()).await?;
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
            Message::Restart(Role::Session(trial), _)
                if run.live.get(&trial).is_some_and(|live| live.order.is_some()) =>
            {
                run.release(trial)
            }
            Message::Restart(role, restarts) => run.spawn(&myself, role, restarts).await?,
            Message::Order(order, reply) => drop(reply.send(run.obey(&order).await)),
            Message::Look => {}
            Message::Admit(admission) => run.answered.push_back(*admission),
            Message::Dismiss(trial) => {
                if let Some(live) = run.live.get_mut(&trial) {
                    live.obey(&Order::Cancel(Some(trial)));
                }
            }
        }
        run.admit(&myself).await
    }

    async fn handle_supervisor_evt(
        &self,
        myself: ActorRef<Message>,
        event: SupervisionEvent,
        run: &mut Running,
    ) -> Result<(), ActorProcessingErr> {
        let Some((gone, fault)) = departure(event) else { return Ok(()) };
        let Some((role, mut restarts)) = run.children.remove(&gone.get_id()) else { return Ok(()) };
        let live = if let Role::Session(trial) = &role { run.live.get(trial) } else { None };
        let record = |event| drop(live.map(|live| live.ledger.record(event)));
        match fault.filter(|_| live.is_none_or(|live| live.order.is_none())).map(|fault| (fault, restarts.next())) {
            Some((fault, Some(back_off))) => {
                record(Event::Restarted { actor: "session".into(), reason: fault.into() });
                myself.send_after(back_off, move || Message::Restart(role, restarts));
                return Ok(());
            }
            // Nothing can be admitted without a provider. What is recorded can be resumed.
            Some((fault, None)) if live.is_none() => run.schedule.context.fail(Error::Actors(fault)),
            Some((fault, None)) => {
                record(Event::Failed { error: format!("the session keeps failing: {fault}").into() })
            }
            None => {}
        }
        if let Role::Session(trial) = role {
            run.release(trial);
        }
        run.admit(&myself).await
    }
}

impl Live {
    fn obey(&mut self, order: &Order) {
        self.order = Some(order.clone());
        self.ledger.halt.cancel();
        self.session.iter().filter(|_| matches!(order, Order::Cancel(_))).for_each(ActorCell::kill);
    }
}

impl Running {
    /// Fills the free slots, and ends the run when none is taken.
    async fn admit(&mut self, myself: &ActorRef<Message>) -> Result<(), ActorProcessingErr> {
        let (context, is_worker) = (self.schedule.context.clone(), self.schedule.queue.is_none());
        while self.live.len() < self.schedule.room.trials
            && (is_worker || !context.halt.is_cancelled())
            && let Some(next) = self.answered.pop_front().map(Ok).or_else(|| self.draw())
        {
            let Ok((ticket, log)) = next.map_err(|error| context.fail(error)) else { break };
            // A trial that could not finish is left for a resume.
            if is_worker || (log.row().status != Status::Cancelled && !ticket.team.is_barred()) {
                let (trial, ledger) = (ticket.id, Arc::new(Ledger::new(log, &ticket, &context)));
                context.host.notify(Notice::TrialStarted);
                self.live.insert(trial, Live { ticket, ledger, session: None, order: None });
                self.spawn(myself, Role::Session(trial), Restarts::default()).await?;
            }
        }
        if !is_worker
            && self.live.is_empty()
            && (self.parked.is_empty() || !context.host.waits || context.halt.is_cancelled())
        {
            myself.stop(None);
        }
        Ok(())
    }

    fn draw(&mut self) -> Option<Result<Admission, Error>> {
        let queue = self.schedule.queue.as_mut()?;
        let Some(coordinator) = &self.schedule.coordinator else { return queue.next() };
        // One trial of a refused kind stays on offer, for a worker that may come.
        let has_room = |kind: &str| {
            !coordinator.is_refused(kind) || self.live.values().all(|live| coordinator.kind(&live.ticket) != kind)
        };
        self.deferred.next(queue, |(ticket, _)| coordinator.kind(ticket), has_room)
    }

    async fn spawn(
        &mut self,
        myself: &ActorRef<Message>,
        role: Role,
        restarts: Restarts,
    ) -> Result<(), ActorProcessingErr> {
        let id = match &role {
            Role::Provider(endpoint) => {
                Actor::spawn_linked(None, Provider, (endpoint.clone(), self.schedule.room.calls), myself.get_cell())
                    .await?
                    .0
                    .get_id()
            }
            Role::Session(trial) => {
                let Some(live) = self.live.get_mut(trial) else { return Ok(()) };
                let (ticket, ledger, parent) = (live.ticket.clone(), live.ledger.clone(), myself.get_cell());
                let session = match self.schedule.coordinator.clone() {
                    Some(coordinator) => {
                        Actor::spawn_linked(None, Understudy { coordinator, ticket, ledger }, (), parent)
                            .await?
                            .0
                            .get_cell()
                    }
                    None => Actor::spawn_linked(
                        None,
                        Session { run: self.schedule.context.clone(), ticket, ledger },
                        (),
                        parent,
                    )
                    .await?
                    .0
                    .get_cell(),
                };
                live.session.insert(session).get_id()
            }
        };
        self.children.insert(id, (role, restarts));
        Ok(())
    }

    /// Frees the slot of a trial whose session has stopped.
    fn release(&mut self, trial: TrialId) {
        let Some(Live { ticket, ledger, order, .. }) = self.live.remove(&trial) else { return };
        if let Some(event) = order.as_ref().and_then(|order| order.event(ledger.log.row().status)) {
            let _ = ledger.record(event);
        }
        let row = ledger.log.row();
        (self.schedule.on_stop)(&ticket, &ledger);
        self.schedule.context.host.notify(Notice::TrialStopped(&row));
        match &self.schedule.journal {
            None => {}
            _ if row.status != Status::Paused || order.is_some() => {}
            // Its answer came while it was still stopping.
            Some(journal) if row.waiting.is_empty() => self.answered.push_back((ticket, Box::new(journal.trial(row)))),
            _ => drop(self.parked.insert(trial, ticket)),
        }
    }

    async fn obey(&mut self, order: &Order) -> Result<(), Error> {
        let (Some(journal), context) = (&self.schedule.journal, &self.schedule.context) else { return Ok(()) };
        let is_for = |trial: &TrialId| matches!(order, Order::Pause(only) | Order::Cancel(only) if only.is_none_or(|only| only == *trial));
        let rows = order.rows(&context.folder)?;
        if matches!(order, Order::Pause(None) | Order::Cancel(None)) {
            context.halt.cancel();
        }
        for (_, live) in self.live.iter_mut().filter(|(trial, _)| is_for(trial)) {
            live.obey(order);
        }
        self.parked.retain(|trial, _| !(is_for(trial) && matches!(order, Order::Cancel(_))));
        for row in rows.into_iter().filter(|row| !(is_for(&row.trial) && self.live.contains_key(&row.trial))) {
            let (trial, log) = (row.trial, journal.trial(row));
            match (order.event(log.row().status), self.live.get(&trial)) {
                (Some(event), Some(live)) => drop(live.ledger.record(event)),
                (event, _) => log.append(0, event.as_slice())?,
            }
            log.sync().await?;
            match self.parked.remove(&trial) {
                Some(ticket) if log.row().waiting.is_empty() => self.answered.push_back((ticket, Box::new(log))),
                Some(ticket) => drop(self.parked.insert(trial, ticket)),
                None => self.ordered.push(Box::new(log)),
            }
        }
        Ok(())
    }
}
