//! One run at a worker: a copy of its scenario and files, and the usual actors for the trials that the worker takes.

use super::{
    lease::{Lease, Leased, Line},
    messages::{Assignment, Bundle, Offer, Reply, Request, Wish, encoded},
    parcel::{Parcel, Post, snapshots},
};
use crate::{
    Host, Notice,
    cast::{Cast, Teams},
    context::RunContext,
    descriptors::Room,
    edition::Edition,
    queue::Ticket,
    recording::locked,
    run::{self, Schedule},
    workspace::{LazyBase, on_files},
};
use ractor::ActorRef;
use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};
use tokio::sync::RwLock;
use tokio_util::sync::CancellationToken;
use troupe_journal::{Hash, RunFolder};
use troupe_nats::{Error, Job, Nats, Queue};
use troupe_scenarios::{Digest, Trial};
use troupe_session::TrialId;
use troupe_workspace::remove_all;

/// Bases that no trial here is using.
const KEPT_BASES: usize = 8;

pub struct Troop {
    pub bundle: Hash,
    /// Each with a team whose trials it has.
    queues: Vec<(Queue, Arc<crate::cast::Team>)>,
    /// Set once the run has ended, which fences all its leases.
    pub ended: CancellationToken,
    post: Post,
    editions: Vec<Arc<Edition>>,
    teams: Vec<Teams>,
    run: ActorRef<run::Message>,
    bases: Mutex<HashMap<Digest, Arc<LazyBase>>>,
    held: Mutex<HashSet<TrialId>>,
}

impl Drop for Troop {
    fn drop(&mut self) {
        self.run.stop(None);
        let _ = remove_all(self.post.run.folder.path());
    }
}

impl Troop {
    /// It keeps its files under `scratch`.
    pub async fn join(nats: &Nats, name: &str, offer: &Offer, scratch: &Path, host: &Host) -> Result<Self, Error> {
        let (folder, _) = RunFolder::create(Some(&scratch.join(format!("{name}-{:x}", fastrand::u32(..)))))?;
        let joined = Self::set_up(nats, name, offer, folder.clone(), host).await;
        joined.inspect_err(|_| drop(remove_all(folder.path())))
    }

    async fn set_up(nats: &Nats, name: &str, offer: &Offer, folder: RunFolder, host: &Host) -> Result<Self, Error> {
        Parcel::download(nats, &offer.parcel, &folder).await?;
        let run = Arc::new(RunContext::new(host, folder)?);
        let (bundle, mut cast): (Bundle, _) = (run.store.get_value(offer.bundle)?, Cast::new(host.clone()));
        for (file, content) in bundle.plans.iter().filter(|(file, _)| !file.contains('/')) {
            run.store.get(*content, &mut std::fs::File::create(run.folder.file("plans").join(file))?)?;
        }
        let (mut refusals, mut served, mut teams) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
        // Resolving takes a while, and so may a local model's download.
        let editions = tokio::task::block_in_place(|| {
            let editions = Edition::thaw_all(&run.folder, &bundle.events)?;
            for (edition, kinds) in editions.iter().zip(&bundle.kinds) {
                let named = || edition.current.variants.iter().zip(&edition.planned.variants).zip(kinds);
                for ((variant, planned), kind) in named() {
                    if let Err(problem) = cast.prepare_variant(variant, &edition.current) {
                        refusals.entry(kind).or_insert((planned.name.clone(), crate::Error::from(problem).in_words()));
                    }
                }
                let taken = HashSet::<_>::from_iter(
                    named().filter(|(_, kind)| !refusals.contains_key(kind)).map(|((_, planned), _)| &planned.name),
                );
                let own = cast.teams(edition, |name| taken.contains(name))?;
                served.extend(kinds.iter().zip(own.clone()));
                teams.push(own);
            }
            Ok::<_, crate::Error>(editions)
        })?;
        for (variant, why) in refusals.values().cloned() {
            host.notify(Notice::Workers(&format!("Run {}: cannot run {variant}: {why}", offer.id)));
            let _ = nats
                .ask(
                    name,
                    &encoded(&Request::Refusal { worker: super::worker::name(), variant, why }),
                    Duration::from_secs(1),
                )
                .await;
        }
        let mut queues = Vec::new();
        for (kind, team) in served.into_iter().filter(|(kind, _)| !refusals.contains_key(kind)) {
            queues.push((nats.queue(name, kind).await?, team));
        }
        // Here the budget only says that there is a cap. The coordinator keeps it.
        editions
            .last()
            .and_then(|newest| newest.current.max_cost)
            .into_iter()
            .for_each(|cap| _ = run.budget.set(crate::budget::Budget::new(cap, 0.0)));
        let endpoints = cast.endpoints();
        let schedule = Schedule {
            room: Room { trials: usize::MAX, ..Room::new(std::iter::empty(), 1, endpoints.len()) },
            context: run.clone(),
            journal: None,
            orders: None,
            queue: None,
            coordinator: None,
            endpoints,
            on_stop: Box::new(|ticket, _| ticket.lease.iter().for_each(|lease| lease.stopped.cancel())),
        };
        let post = Post { nats: nats.clone(), name: name.into(), run };
        let (ended, bases, held) = Default::default();
        Ok(Self {
            bundle: offer.bundle,
            run: run::spawn(schedule).await?.0,
            queues,
            ended,
            post,
            editions,
            teams,
            bases,
            held,
        })
    }

    /// But for those whose provider has turned this worker's key down.
    pub fn queues(&self) -> impl Iterator<Item = &Queue> {
        self.queues.iter().filter(|(_, team)| !team.is_barred()).map(|(queue, _)| queue)
    }

    /// A trial has `floor` alone, or shares it.
    pub async fn work_on(&self, job: Job, floor: &RwLock<()>) {
        let trial = TrialId(Digest(
            str::from_utf8(job.name()).ok().and_then(|name| u64::from_str_radix(name, 16).ok()).unwrap_or(0),
        ));
        if !locked(&self.held).insert(trial) {
            return job.put_back().await;
        }
        let line = Line { post: self.post.clone(), trial, lease: fastrand::u64(..), fenced: self.ended.child_token() };
        let is_done = job.hold(async {
            match line.ask(Wish::Take { worker: super::worker::name(), bundle: self.bundle }).await {
                Reply::Yours(assignment) => self.perform(line, *assignment, floor).await,
                reply => matches!(reply, Reply::Fenced),
            }
        });
        let is_done = is_done.await;
        locked(&self.held).remove(&trial);
        if is_done { job.finish().await } else { job.put_back().await }
    }

    /// Says whether the job is of no more use.
    async fn perform(&self, line: Line, assignment: Assignment, floor: &RwLock<()>) -> bool {
        let (ticket, parcel, is_suspect) = (self.ticket(&assignment), assignment.parcel.clone(), assignment.is_suspect);
        let last_snapshot = Vec::from_iter(snapshots(&assignment.events).next_back().cloned());
        let lease = Arc::new(Lease::new(line.clone(), assignment));
        let session = async {
            let _floor = if is_suspect { (Some(floor.write().await), None) } else { (None, Some(floor.read().await)) };
            let _stops = lease.stopped.drop_guard_ref();
            if let Some(parcel) = parcel {
                self.post.receive(&parcel, last_snapshot).await?;
            }
            let ticket = Ticket { lease: Some(lease.clone()), ..ticket? };
            self.run
                .cast(run::Message::Admit(Box::new((ticket, Box::new(Leased(lease.clone()))))))
                .map_err(|_| "the run's actors stopped")?;
            if line.fenced.run_until_cancelled(lease.stopped.cancelled()).await.is_none() {
                let _ = self.run.cast(run::Message::Dismiss(line.trial));
                lease.stopped.cancelled().await;
            }
            Ok::<_, Error>(())
        };
        if let (Err(error), ()) = tokio::join!(session, lease.ship()) {
            self.post.run.host.notify(Notice::Workers(&format!("Cannot take up the trial {}: {error}", line.trial)));
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        let is_fenced = line.fenced.is_cancelled();
        if !is_fenced && (!lease.is_finished() || lease.halt.is_cancelled()) {
            line.ask(Wish::Leave(lease.cap.get().cloned())).await;
        }
        let own = ["work", "terminals"].map(|folder| self.post.run.folder.file(&format!("{folder}/{}", line.trial)));
        if own.iter().any(|folder| folder.exists()) {
            let _ = on_files(move || own.iter().try_for_each(|folder| remove_all(folder))).await;
        }
        // A job that has gone to another worker is that worker's to finish.
        !is_fenced
    }

    fn ticket(
        &self,
        Assignment { team: (edition, variant), judges, task, ordinal, cell, amendment, to_review, .. }: &Assignment,
    ) -> Result<Ticket, Error> {
        let (own, task) = (&self.editions[*edition], serde_json::from_str(task)?);
        let slot = own.slot_of(Trial {
            variant: own.plan.variants[*variant].clone(),
            task,
            repeat: cell.repeat,
            ordinal: *ordinal,
        })?;
        let (mut bases, run) = (locked(&self.bases), &self.post.run);
        if bases.len() > KEPT_BASES {
            bases.retain(|_, base| Arc::strong_count(base) > 1);
        }
        let is_copied =
            || self.editions.iter().flat_map(|edition| &edition.current.variants).any(|variant| variant.writes());
        let base = bases
            .entry(slot.base.name(run))
            .or_insert_with(|| LazyBase::new(slot.base.clone(), is_copied(), run).into())
            .clone();
        let ticket = Ticket::new(
            slot,
            self.teams[*edition][*variant].clone(),
            self.teams[self.teams.len() - 1][*judges].clone(),
        );
        Ok(Ticket { cell: cell.clone(), amendment: *amendment, to_review: *to_review, base: Some(base), ..ticket })
    }
}
