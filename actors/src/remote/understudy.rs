//! Stands for a session that a worker runs. It lets one worker at a time write the trial.

use super::{
    Coordinator,
    claims::Claims,
    messages::{Assignment, Files, Reply, Wish, counted, encoded},
    parcel::{latest, snapshots},
};
use crate::{ledger::Ledger, queue::Ticket};
use ractor::{Actor, ActorId, ActorProcessingErr, ActorRef};
use std::{
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::task::JoinSet;
use troupe_nats::Responder;
use troupe_scenarios::Note;
use troupe_session::{Event, Status};
use troupe_telemetry::{Kind, Operation};

/// A worker gives a sign of life every second. After this long without one, its trial can be taken from it.
const SILENCE: Duration = Duration::from_secs(5);
/// A job that nobody has is put in the queue again this often, in case the server has lost it.
const REQUEUE: Duration = Duration::from_secs(12);
/// A trial runs alone after this many workers have died under it, and is set aside after twice as many.
const SUSPECT: usize = 2;
const WORKER: &str = "worker";

pub struct Understudy {
    pub coordinator: Arc<Coordinator>,
    pub ticket: Ticket,
    pub ledger: Arc<Ledger>,
}

#[expect(clippy::large_enum_variant, reason = "ractor boxes each message")]
pub enum Message {
    /// With its lease, and whether its worker has the run as it is now.
    Wish(u64, bool, Wish, Responder),
    Beat(u64),
    Tick,
}

pub struct Part {
    holder: Option<Holder>,
    /// How many events of a worker's the journal has.
    count: usize,
    queued: Instant,
    span: Option<Operation>,
    /// With the actor's id, to be struck off its list.
    listed: (Arc<Coordinator>, troupe_session::TrialId, ActorId),
    tasks: JoinSet<()>,
    run: Option<ractor::ActorCell>,
}

#[derive(Default)]
struct Holder {
    /// `None` for a worker from before this process, until it speaks.
    lease: Option<u64>,
    name: String,
    heard: Option<Instant>,
    has_written: bool,
    claims: Claims,
    /// Kept until the worker has it, so that its files are uploaded once.
    assignment: Option<Reply>,
}

impl Part {
    fn look_again(&self) {
        self.run.iter().for_each(|run| drop(run.send_message(crate::run::Message::Look)));
    }
}

impl Drop for Part {
    fn drop(&mut self) {
        self.listed.0.leave(self.listed.1, self.listed.2);
    }
}

impl Actor for Understudy {
    type Msg = Message;
    type State = Part;
    type Arguments = ();

    async fn pre_start(&self, myself: ActorRef<Message>, (): ()) -> Result<Part, ActorProcessingErr> {
        let span = troupe_telemetry::is_on().then(|| Operation::begin("dispatch", Kind::Producer, None, None));
        let cell = &self.ticket.cell;
        span.iter().for_each(|span| {
            _ = span
                .text("gen_ai.conversation.id", self.ticket.id)
                .text("troupe.variant", &cell.variant)
                .text("troupe.task", &cell.task)
        });
        let holder = self
            .coordinator
            .enter(self.ticket.id, myself.clone())
            .then(|| Holder { heard: Some(Instant::now()), ..Holder::default() });
        let listed = (self.coordinator.clone(), self.ticket.id, myself.get_id());
        let mut part =
            Part { holder, count: 0, queued: Instant::now(), span, listed, tasks: JoinSet::new(), run: None };
        let halt = self.ledger.halt.clone();
        part.tasks.spawn(async move {
            halt.run_until_cancelled(ticks(&myself)).await;
            let _ = myself.cast(Message::Tick);
            ticks(&myself).await;
        });
        Ok(part)
    }

    async fn post_start(&self, myself: ActorRef<Message>, part: &mut Part) -> Result<(), ActorProcessingErr> {
        part.run = myself.try_get_supervisor();
        part.count = counted(&self.ledger.log.events()?).count();
        if part.holder.is_none() {
            self.enqueue(part);
        }
        Ok(())
    }

    async fn handle(
        &self,
        myself: ActorRef<Message>,
        message: Message,
        part: &mut Part,
    ) -> Result<(), ActorProcessingErr> {
        while part.tasks.try_join_next().is_some() {}
        let count = part.count;
        match message {
            Message::Wish(lease, _, Wish::Claim(number, need), responder) if self.is_holder(part, lease) => {
                if let Some(holder) = &mut part.holder {
                    holder.claims.ask((&self.coordinator, &self.ledger), number, need, responder, &mut part.tasks);
                }
            }
            // After an error the worker gets no answer, and asks again.
            Message::Wish(lease, is_current, wish, responder) => {
                let granted = Box::pin(self.grant(part, lease, is_current, wish)).await;
                // The worker is not to blame for the time that this took.
                self.is_holder(part, lease);
                if let Ok(reply) = granted {
                    responder.answer(&encoded(&reply)).await;
                }
            }
            Message::Beat(lease) => {
                let holder = part.holder.as_mut().filter(|holder| holder.lease.is_none_or(|own| own == lease));
                holder.into_iter().for_each(|holder| holder.heard = Some(Instant::now()));
            }
            Message::Tick if self.is_held(part) => {}
            Message::Tick
                if part.holder.as_ref().is_some_and(|holder| holder.lease.is_none())
                    || part.queued.elapsed() > REQUEUE =>
            {
                part.holder.take_if(|holder| holder.lease.is_none());
                self.enqueue(part);
            }
            Message::Tick => {}
        }
        let is_over = part.count > count && self.ledger.log.row().status != Status::Running;
        if is_over || (self.ledger.halt.is_cancelled() && !self.is_held(part)) {
            myself.stop(None);
        }
        Ok(())
    }
}

async fn ticks(understudy: &ActorRef<Message>) {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let _ = understudy.cast(Message::Tick);
    }
}

impl Understudy {
    fn enqueue(&self, part: &mut Part) {
        let (post, kind, trial) =
            (self.coordinator.post.clone(), self.coordinator.kind(&self.ticket).to_owned(), self.ticket.id.to_string());
        part.queued = Instant::now();
        part.tasks.spawn(async move {
            while post.nats.add_job(&post.name, &kind, &trial).await.is_err() {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        });
    }

    /// A worker is not blamed for a silence that may be the server's. A halted run does not wait for that to end.
    fn is_held(&self, part: &Part) -> bool {
        let is_excused = || self.coordinator.post.nats.connected_for() < SILENCE && !self.ledger.halt.is_cancelled();
        part.holder
            .as_ref()
            .and_then(|holder| holder.heard)
            .is_some_and(|heard| heard.elapsed() < SILENCE || is_excused())
    }

    fn is_holder(&self, part: &mut Part, lease: u64) -> bool {
        let holder = part.holder.as_mut().filter(|holder| holder.lease == Some(lease));
        holder.map(|holder| holder.heard = Some(Instant::now())).is_some()
    }

    async fn grant(
        &self,
        part: &mut Part,
        lease: u64,
        is_current: bool,
        wish: Wish,
    ) -> Result<Reply, troupe_nats::Error> {
        let is_holder = self.is_holder(part, lease);
        // No worker has taken the trial from this process, so one from before may go on, if it has the journal right.
        let may_adopt = part.holder.as_ref().is_none_or(|holder| holder.lease.is_none());
        match wish {
            Wish::Take { .. } if !is_current => return Ok(Reply::Fenced),
            Wish::Take { .. } if is_holder => return self.assignment(part).await,
            Wish::Take { .. } if self.is_held(part) || self.ledger.halt.is_cancelled() => return Ok(Reply::Busy),
            Wish::Take { worker } => return self.hand_over(part, lease, worker).await,
            Wish::Append { from, worked_ms, events, files, releases, sync } if is_holder || may_adopt => {
                if let Some(refusal) = self.append(part, from, worked_ms, events, files).await? {
                    return Ok(refusal);
                }
                let holder = part.holder.get_or_insert_default();
                (holder.lease, holder.heard, holder.assignment) = (Some(lease), Some(Instant::now()), None);
                releases.into_iter().for_each(|(number, release)| holder.claims.release(number, release));
                holder.has_written |= part.count > from || !is_holder;
                if self.coordinator.note_served(&self.ticket) {
                    part.look_again();
                }
                if sync {
                    self.ledger.log.sync().await?;
                }
            }
            Wish::Claim(..) if may_adopt => return Err("its sign of life comes first".into()),
            Wish::Leave(cap) if is_holder => {
                cap.iter().for_each(|why| self.coordinator.post.run.stop_at_cap(why));
                part.holder = None;
                if !self.ledger.halt.is_cancelled() {
                    self.enqueue(part);
                }
            }
            _ => return Ok(Reply::Fenced),
        }
        // A worker from before a `resume --set` hands in what it has paid for, and then the trial.
        Ok(Reply::Taken { is_halted: self.ledger.halt.is_cancelled() || !is_current })
    }

    async fn hand_over(&self, part: &mut Part, lease: u64, name: String) -> Result<Reply, troupe_nats::Error> {
        if let Some(lost) = part.holder.take().filter(|lost| lost.has_written) {
            let mut events = vec![Event::Restarted {
                actor: WORKER.into(),
                reason: format!("{} went silent", lost.name).trim_start().into(),
            }];
            let deaths = deaths(&self.ledger.log.events()?) + 1;
            let error = format!("{deaths} workers died while they had this trial, so it is set aside");
            events.extend((deaths >= 2 * SUSPECT).then(|| Event::Failed { error: error.into() }));
            self.ledger.relay(0, &events).map_err(|_| "the journal cannot be written")?;
            part.count += events.len();
            if deaths >= 2 * SUSPECT {
                return Ok(Reply::Fenced);
            }
        }
        // Files from a time on this machine would be out of date if the trial came back to it.
        let own = self.coordinator.post.run.folder.file(&format!("work/{}", self.ticket.id));
        if own.exists() {
            tokio::task::spawn_blocking(move || troupe_workspace::remove_all(&own)).await??;
        }
        part.span.iter().for_each(|span| _ = span.text("troupe.worker", &name));
        part.holder = Some(Holder { lease: Some(lease), name, heard: Some(Instant::now()), ..Holder::default() });
        self.assignment(part).await
    }

    async fn assignment(&self, part: &mut Part) -> Result<Reply, troupe_nats::Error> {
        let holder = part.holder.get_or_insert_default();
        if let Some(assignment) = &holder.assignment {
            return Ok(assignment.clone());
        }
        let (Ticket { trial, cell, amendment, to_review, .. }, (team, judges, _)) =
            (&self.ticket, self.coordinator.place(&self.ticket));
        let events = self.ledger.log.events()?;
        Ok(holder
            .assignment
            .insert(Reply::Yours(Box::new(Assignment {
                parcel: self.coordinator.post.send(latest(&events)).await?.map(|(name, _)| name),
                task: serde_json::to_string(&trial.task)?,
                ordinal: trial.ordinal,
                cell: cell.clone(),
                amendment: *amendment,
                to_review: *to_review,
                worked_ms: self.ledger.log.row().worked_ms,
                has_person: self.coordinator.post.run.host.person.is_some(),
                is_suspect: deaths(&events) >= SUSPECT,
                trace: part.span.as_ref().map(Operation::carry).unwrap_or_default(),
                team,
                judges,
                events,
            })))
            .clone())
    }

    /// `None` once the journal has `events` after its first `from`. It may have had some from an earlier try.
    async fn append(
        &self,
        part: &mut Part,
        from: usize,
        worked_ms: u64,
        mut events: Vec<Event>,
        files: Files,
    ) -> Result<Option<Reply>, troupe_nats::Error> {
        if from != part.count {
            let journal = self.ledger.log.events()?;
            let had = Vec::from_iter(counted(&journal).skip(from));
            if from > part.count || !counted(&events).take(had.len()).eq(had.iter().copied()) {
                return Ok(Some(Reply::Fenced));
            }
            let mut left = had.len();
            events.retain(|event| {
                left == 0 || {
                    left -= counted(std::slice::from_ref(event)).count();
                    false
                }
            });
        }
        let post = &self.coordinator.post;
        let new_snapshots = Vec::from_iter(snapshots(&events).cloned());
        if let Some(parcel) = files.parcel.filter(|_| !new_snapshots.is_empty())
            && let Err(error) = post.receive(&parcel, new_snapshots).await
        {
            return if post.nats.has(&parcel).await { Err(error) } else { Ok(Some(Reply::Again)) };
        }
        for (name, content) in files.recordings.iter().filter(|(name, _)| !name.contains('/')) {
            let folder = post.run.folder.file(&format!("terminals/{}", self.ticket.id));
            std::fs::create_dir_all(&folder).and_then(|()| std::fs::write(folder.join(name), content))?;
        }
        for Note { scope, owner, text, .. } in files.notes {
            // Made anew, since its id names a file. One that cannot be kept is still in the transcript.
            let _ = Note::new(scope, owner, &text).and_then(Note::propose);
        }
        self.ledger.relay(worked_ms, &events).map_err(|_| "the journal cannot be written")?;
        part.count += counted(&events).count();
        Ok(None)
    }
}

/// Since the trial was last set aside.
fn deaths(events: &[Event]) -> usize {
    let recent = events.iter().rev().take_while(|event| !matches!(event, Event::Failed { .. }));
    recent.filter(|event| matches!(event, Event::Restarted { actor, .. } if &**actor == WORKER)).count()
}
