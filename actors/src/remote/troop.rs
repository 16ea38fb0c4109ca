//! One run at a worker: a copy of its scenario and files, and the usual actors for the trials that the worker takes.

use super::{
    lease::{Lease, Leased},
    line::Line,
    messages::{Assignment, Bundle, Offer, Reply, Wish},
    parcel::{Parcel, Post, latest},
    refusals::{cast_all, refuse},
};
use crate::{
    Host,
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
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};
use tokio::sync::{OwnedSemaphorePermit, RwLock};
use tokio_util::sync::CancellationToken;
use troupe_journal::{Hash, RunFolder};
use troupe_nats::{Error, Job, Nats, Queue};
use troupe_scenarios::{Digest, Trial};
use troupe_session::TrialId;
use troupe_workspace::remove_all;

/// Bases that no trial here is using.
const KEPT_BASES: usize = 8;
/// A coordinator that says nothing for this long is left alone for as long again.
const DEAFNESS: Duration = Duration::from_secs(4);
/// After this long, a trial that waits for its coordinator makes room for other runs'.
const ABSENCE: Duration = Duration::from_secs(10);

pub struct Troop {
    pub bundle: Hash,
    sources: Vec<Source>,
    /// When it last gave no answer.
    deaf: Mutex<Option<Instant>>,
    /// Set once the run has ended, which fences all its leases.
    pub ended: CancellationToken,
    post: Post,
    editions: Vec<Arc<Edition>>,
    teams: Vec<Teams>,
    run: ActorRef<run::Message>,
    bases: Mutex<HashMap<Digest, Arc<LazyBase>>>,
    held: Mutex<HashSet<TrialId>>,
}

/// A queue that this worker takes from.
struct Source {
    queue: Queue,
    kind: String,
    /// One of those whose trials it has.
    team: Arc<crate::cast::Team>,
    is_refused: AtomicBool,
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
        let post = Post { nats: nats.clone(), name: name.into(), run: run.clone() };
        // Resolving takes a while, and so may a local model's download.
        let editions = tokio::task::block_in_place(|| Edition::thaw_all(&run.folder, &bundle.events))?;
        let (teams, refusals) = tokio::task::block_in_place(|| cast_all(&editions, &bundle, &mut cast))?;
        for (kind, (variant, why)) in &refusals {
            refuse(&post, variant, kind, why).await;
        }
        let mut sources = Vec::new();
        for (kind, team) in BTreeMap::from_iter(bundle.kinds.iter().flatten().zip(teams.iter().flatten())) {
            if !refusals.contains_key(kind) {
                sources.push(Source {
                    queue: nats.queue(name, kind).await?,
                    kind: kind.clone(),
                    team: team.clone(),
                    is_refused: false.into(),
                });
            }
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
        let (ended, bases, held, deaf) = Default::default();
        Ok(Self {
            bundle: offer.bundle,
            run: run::spawn(schedule).await?.0,
            sources,
            deaf,
            ended,
            post,
            editions,
            teams,
            bases,
            held,
        })
    }

    /// But for those whose provider has turned this worker's key down.
    pub async fn queues(&self) -> Vec<&Queue> {
        let mut open = Vec::new();
        for Source { queue, kind, team, is_refused } in &self.sources {
            match team
                .members
                .iter()
                .chain(team.judges.iter().flatten())
                .find_map(|member| member.endpoint.barred.get())
            {
                Some(why) if !is_refused.swap(true, Relaxed) => refuse(&self.post, &team.variant.name, kind, why).await,
                None if locked(&self.deaf).is_none_or(|since| since.elapsed() > DEAFNESS) => open.push(queue),
                _ => {}
            }
        }
        open
    }

    /// A trial has `floor` alone, or shares it.
    pub async fn work_on(&self, job: Job, slot: OwnedSemaphorePermit, floor: &RwLock<()>) {
        let trial = TrialId(Digest(
            str::from_utf8(job.name()).ok().and_then(|name| u64::from_str_radix(name, 16).ok()).unwrap_or(0),
        ));
        if !locked(&self.held).insert(trial) {
            return job.put_back().await;
        }
        let line = Line::new(self.post.clone(), trial, self.bundle, self.ended.child_token());
        let work = async {
            let reply = tokio::select! {
              reply = line.ask(Wish::Take { worker: super::worker::name() }, 0) => reply,
              () = line.silence(DEAFNESS) => {
                *locked(&self.deaf) = Some(Instant::now());
                Reply::Busy
              }
            };
            match reply {
                Reply::Yours(assignment) => self.perform(line.clone(), *assignment, floor).await,
                reply => matches!(reply, Reply::Fenced),
            }
        };
        let mut slot = Some(slot);
        let make_room = async {
            line.silence(ABSENCE).await;
            slot.take();
            std::future::pending().await
        };
        let is_done = tokio::select! {
          is_done = job.hold(work) => is_done,
          never = line.beat() => match never {},
          never = make_room => never,
        };
        locked(&self.held).remove(&trial);
        if is_done { job.finish().await } else { job.put_back().await }
    }

    /// Says whether the job is of no more use.
    async fn perform(&self, line: Line, assignment: Assignment, floor: &RwLock<()>) -> bool {
        let (ticket, parcel, is_suspect) = (self.ticket(&assignment), assignment.parcel.clone(), assignment.is_suspect);
        let (files, variant) = (latest(&assignment.events), assignment.cell.variant.clone());
        let lease = Arc::new(Lease::new(line.clone(), assignment));
        let session = async {
            let _floor = if is_suspect { (Some(floor.write().await), None) } else { (None, Some(floor.read().await)) };
            let _stops = lease.stopped.drop_guard_ref();
            if let Some(parcel) = parcel {
                self.post.receive(&parcel, files).await?;
                self.post.nats.remove(&parcel).await;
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
            refuse(&self.post, &variant, "", &error.to_string()).await;
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        let is_fenced = line.fenced.is_cancelled();
        if !is_fenced && (!lease.is_finished() || lease.halt.is_cancelled()) {
            line.ask(Wish::Leave(lease.cap.get().cloned()), 0).await;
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
