//! A run's side: it offers the run to workers, and brings each of their requests to the understudy of its trial.

use super::{
    messages::{Bundle, Offer, Reply, Request, VERSION, encoded},
    parcel::{Parcel, Post, copy_snapshot, snapshots},
    understudy::Message,
};
use crate::{
    Error, Notice, agent::digest, cast::Teams, context::RunContext, edition::Edition, provider::Endpoint,
    queue::Ticket, recording::locked,
};
use futures_util::StreamExt;
use ractor::ActorRef;
use serde_json::json;
use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};
use tokio::task::JoinSet;
use troupe_journal::{Hash, Reader, Store, codec};
use troupe_nats::Nats;
use troupe_scenarios::{Digest, Problem, Variant};
use troupe_session::{Event, Status, TrialId};

const RENEWAL: Duration = Duration::from_secs(3);

pub struct Coordinator {
    pub(super) post: Post,
    pub(super) endpoints: HashMap<Digest, Arc<Endpoint>>,
    /// Whether a worker has been at a trial since the offer was last renewed.
    is_served: AtomicBool,
    /// The kinds that a worker has refused, and that none has worked on since.
    refused: Mutex<HashSet<String>>,
    /// By a team's address: its edition and variant.
    positions: HashMap<usize, (usize, usize)>,
    kinds: Vec<Vec<String>>,
    understudies: Mutex<HashMap<TrialId, ActorRef<Message>>>,
    /// Trials that a worker may have had since before this process started, and that have no understudy yet.
    awaited: Mutex<HashSet<TrialId>>,
    offer: Offer,
    parcel: Parcel,
    tasks: Mutex<JoinSet<()>>,
}

impl Coordinator {
    pub fn open(
        nats: Nats,
        run: Arc<RunContext>,
        reader: &Reader,
        editions: &[Arc<Edition>],
        teams: &[Teams],
        endpoints: &[Arc<Endpoint>],
    ) -> Result<Arc<Self>, Error> {
        let unsent = |error| {
            Problem::new(format_args!("cannot offer the run to workers: {error}"))
                .help("see that the NATS server is up and has room")
        };
        let mut events = reader.events(TrialId::RUN)?;
        let id = events
            .iter()
            .find_map(|event| if let Event::RunStarted { id, .. } = event { Some(id.clone()) } else { None })
            .unwrap_or_default();
        events.retain(|event| matches!(event, Event::Planned(_) | Event::Amended { .. }));
        let kinds =
            Vec::from_iter(editions.iter().map(|edition| kinds(edition, &editions[editions.len() - 1], events.len())));
        let variants =
            editions.iter().zip(&kinds).flat_map(|(edition, kinds)| kinds.iter().zip(&edition.current.variants));
        let files = variants.map(|(kind, variant)| (kind.clone(), own_files(variant))).collect();
        let parcel = Parcel::new(&run.folder).map_err(unsent)?;
        let bundle = pack(&run, editions, Bundle { events, plans: Vec::new(), kinds: kinds.clone(), files }, &parcel)
            .map_err(unsent)?;
        // A copy of the folder is another run.
        let name = digest(&(&id, run.folder.path().to_string_lossy())).to_string();
        let positions = teams.iter().enumerate().flat_map(|(edition, teams)| {
            teams.iter().enumerate().map(move |(variant, team)| (Arc::as_ptr(team).addr(), (edition, variant)))
        });
        let unfinished = reader.rows().flatten().filter(|row| row.status == Status::Running).map(|row| row.trial);
        let coordinator = Arc::new(Self {
            offer: Offer { version: VERSION.into(), id, parcel: format!("{name}/{}", bundle.digest()), bundle },
            post: Post { nats, name, run: run.clone() },
            endpoints: endpoints.iter().map(|endpoint| (endpoint.key, endpoint.clone())).collect(),
            positions: positions.collect(),
            awaited: Mutex::new(unfinished.collect()),
            is_served: false.into(),
            refused: Mutex::default(),
            understudies: Mutex::default(),
            tasks: Mutex::default(),
            kinds,
            parcel,
        });
        let requests = run.host.runtime.block_on(async {
            let requests = coordinator.post.nats.requests(&coordinator.post.name).await?;
            coordinator.publish().await.map(|()| requests)
        });
        let (mut tasks, router) = (locked(&coordinator.tasks), coordinator.clone());
        let route = requests.map_err(unsent)?.for_each(move |(request, responder)| {
            router.route(&request, responder);
            std::future::ready(())
        });
        tasks.spawn_on(route, &run.host.runtime);
        tasks.spawn_on(coordinator.clone().keep_offering(), &run.host.runtime);
        drop(tasks);
        Ok(coordinator)
    }

    /// What is left at a server that is away lapses by itself.
    pub fn close(&self) {
        let (Post { nats, name, run }, mut tasks) = (&self.post, std::mem::take(&mut *locked(&self.tasks)));
        run.host.runtime.block_on(async {
            tasks.shutdown().await;
            let _ = tokio::time::timeout(RENEWAL, nats.withdraw(name)).await;
        });
    }

    /// The positions of a trial's team and of its judges, and the name of its queue.
    pub(super) fn place(&self, ticket: &Ticket) -> ((usize, usize), usize, &str) {
        let [team, judges] = [&ticket.team, &ticket.judges]
            .map(|team| self.positions.get(&Arc::as_ptr(team).addr()).copied().unwrap_or_default());
        (team, judges.1, &self.kinds[team.0][team.1])
    }

    pub fn kind(&self, ticket: &Ticket) -> &str {
        self.place(ticket).2
    }

    pub fn is_refused(&self, kind: &str) -> bool {
        locked(&self.refused).contains(kind)
    }

    /// Says whether its kind stood refused until now.
    pub(super) fn note_served(&self, ticket: &Ticket) -> bool {
        self.is_served.store(true, Relaxed);
        locked(&self.refused).remove(self.kind(ticket))
    }

    /// Says whether a worker may have the trial already.
    pub(super) fn enter(&self, trial: TrialId, understudy: ActorRef<Message>) -> bool {
        locked(&self.understudies).insert(trial, understudy);
        locked(&self.awaited).remove(&trial)
    }

    pub(super) fn leave(&self, trial: TrialId, understudy: ractor::ActorId) {
        let mut all = locked(&self.understudies);
        if all.get(&trial).is_some_and(|known| known.get_id() == understudy) {
            all.remove(&trial);
        }
    }

    fn route(&self, request: &[u8], responder: troupe_nats::Responder) {
        let (trial, lease, is_current, wish) = match codec::decode(request) {
            Ok(Request::Trial { trial, lease, bundle, wish }) => (trial, lease, bundle == self.offer.bundle, wish),
            Ok(Request::Refusal { worker, variant, kind, why }) => {
                locked(&self.refused).insert(kind);
                self.post.run.host.notify(Notice::Workers(&format!("The worker {worker} cannot run {variant}: {why}")));
                return drop(tokio::spawn(responder.answer(&[])));
            }
            // Answered here, since its understudy may be busy with the same transfer.
            Ok(Request::Beat { trial, lease }) => {
                self.is_served.store(true, Relaxed);
                locked(&self.understudies)
                    .get(&trial)
                    .into_iter()
                    .for_each(|understudy| drop(understudy.cast(Message::Beat(lease))));
                return drop(tokio::spawn(responder.answer(&[])));
            }
            Err(_) => return,
        };
        let is_awaited = locked(&self.awaited).contains(&trial);
        match locked(&self.understudies).get(&trial) {
            Some(understudy) => drop(understudy.cast(Message::Wish(lease, is_current, wish, responder))),
            // With no answer, the worker asks again.
            None if is_awaited => {}
            None => drop(tokio::spawn(async { responder.answer(&encoded(&Reply::Fenced)).await })),
        }
    }

    /// The parcel goes up after the queues are made, so while that is there they are.
    async fn publish(&self) -> Result<(), troupe_nats::Error> {
        let Post { nats, name, .. } = &self.post;
        if !nats.has(&self.offer.parcel).await {
            nats.mend().await?;
            for kind in BTreeSet::from_iter(self.kinds.iter().flatten()) {
                nats.add_queue(name, kind).await?;
            }
            nats.put(&self.offer.parcel, self.parcel.content().await?).await?;
        }
        nats.offer(name, serde_json::to_vec(&self.offer)?).await
    }

    async fn keep_offering(self: Arc<Self>) {
        loop {
            tokio::time::sleep(RENEWAL).await;
            let is_waiting = !self.is_served.swap(false, Relaxed) && !locked(&self.understudies).is_empty();
            match self.publish().await {
                Err(_) => {
                    self.post.run.host.notify(Notice::Workers("NATS does not answer. The run goes on once it does."))
                }
                Ok(()) if is_waiting => self
                    .post
                    .run
                    .host
                    .notify(Notice::Workers("Waiting for a worker: start `troupe worker --nats URL`.")),
                Ok(()) => {}
            }
        }
    }
}

/// A trial of an older edition also needs what its graders in the newest need.
fn kinds(edition: &Edition, newest: &Edition, changes: usize) -> Vec<String> {
    let of = |(variant, planned): (&Arc<Variant>, &troupe_session::PlannedVariant)| match std::ptr::eq(edition, newest)
    {
        true => kind(variant, changes),
        false => digest(
            &[variant, &newest.current.variants[newest.judge_of(&planned.name)]].map(|variant| kind(variant, changes)),
        )
        .to_string(),
    };
    edition.current.variants.iter().zip(&edition.planned.variants).map(of).collect()
}

/// Of its CLIs and MCP servers.
fn own_files(variant: &Variant) -> Vec<std::path::PathBuf> {
    let of_server = |server: &troupe_scenarios::McpServer| match &server.transport {
        troupe_scenarios::Transport::Stdio { grants, .. } => grants.read.clone(),
        troupe_scenarios::Transport::Http { .. } => Vec::new(),
    };
    let of_clis = variant.agents.iter().flat_map(|agent| &agent.cli).flat_map(|cli| cli.files.clone());
    of_clis.chain(variant.agents.iter().flat_map(|agent| &agent.mcp).flat_map(of_server)).collect()
}

/// Variants that need the same of a worker share a queue. A run that has been changed gets new ones.
fn kind(variant: &Variant, changes: usize) -> String {
    let agents = variant.agents.iter().chain(variant.judges()).map(|agent| {
        let local = Some(&agent.model).filter(|_| agent.provider.api == troupe_scenarios::Api::Local);
        json!([
            agent.provider,
            local,
            agent.cli,
            agent.cli.as_ref().map(|cli| &cli.env),
            agent.mcp,
            agent.toolbox.is_empty()
        ])
        .to_string()
    });
    let programs = BTreeSet::from_iter(variant.commands().filter_map(|command| Some(command.program()?.0)));
    digest(
        &json!([
            BTreeSet::from_iter(agents),
            programs,
            variant.labels,
            variant.safety,
            variant.starts_processes(),
            changes
        ])
        .to_string(),
    )
    .to_string()
}

/// Fills `parcel` with all that the trials start from, and gives where it holds the bundle.
fn pack(
    run: &RunContext,
    editions: &[Arc<Edition>],
    mut bundle: Bundle,
    parcel: &Parcel,
) -> Result<Hash, troupe_nats::Error> {
    let (from, to): (_, Store) = (&run.store, parcel.store()?);
    for file in BTreeSet::from_iter(run.folder.file("plans").read_dir()?.flatten().map(|file| file.path())) {
        bundle.plans.push((
            file.file_name().unwrap_or_default().to_string_lossy().into(),
            to.put(std::fs::File::open(&file)?)?,
        ));
    }
    for edition in editions {
        for input in edition.plan.inputs()?.keys() {
            crate::inputs::copy(input, crate::edition::stored(&edition.inputs, input)?, from, &to)?;
        }
        if let Some(past) = edition.past {
            let events: Vec<Event> = from.get_value(past)?;
            snapshots(&events).try_for_each(|snapshot| copy_snapshot(snapshot, from, &to))?;
            from.copy(past, &to)?;
        }
    }
    Ok(to.put_value(&bundle)?)
}
