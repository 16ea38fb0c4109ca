//! A run folder that this process has the lock of, and the performance of what is left to do in it.

use crate::{
    Error, Host, Notice,
    budget::Budget,
    cast::Cast,
    chat::Setting,
    context::RunContext,
    control::Listener,
    descriptors::Room,
    edition::Edition,
    queue::Queue,
    remote::Coordinator,
    run::{self, Schedule},
    speech::Audience,
};
use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
    sync::{Arc, OnceLock},
};
use troupe_journal::{Frozen, Hash, Journal, Log, Reader, RunFolder, Store};
use troupe_scenarios::{Plan, Problem};
use troupe_session::{Event, Row, Status, Text, TrialId};
use troupe_workspace::Base;

pub struct Stage {
    context: RunContext,
    pub journal: Arc<Journal>,
    /// The run as it was when it was opened.
    pub reader: Arc<Reader>,
    /// Oldest first.
    pub editions: Vec<Arc<Edition>>,
    pub id: Text,
    log: Box<dyn Log>,
    /// That of the last frozen plan or amendment.
    last_number: u32,
    was_on_workers: bool,
    progress: OnceLock<Result<Progress, Error>>,
}

#[derive(Default)]
pub struct Choice {
    /// Leaves the unfinished trials of older plans as they are.
    pub only_newest: bool,
    /// Sends failed trials to their review, and does not try their failed step again.
    pub to_review: bool,
    /// The only ones to take up, unless there are none.
    pub trials: Vec<TrialId>,
}

#[derive(Default)]
struct Progress {
    /// For each variant, how many trials have had all their model calls.
    concluded: HashMap<Text, u64>,
    /// How many trials need nothing more.
    over: u64,
    spent: f64,
}

/// The stored inputs of a plan and, for a fork, the events that its trials start with.
pub type Stored = (BTreeMap<String, Hash>, Option<Hash>);

impl Stage {
    /// Makes a run of `plan`. If `store` fails, nothing is left behind.
    pub fn create(
        out: Option<&Path>,
        host: &Host,
        plan: Plan,
        store: impl FnOnce(&Self) -> Result<Stored, Error>,
    ) -> Result<Self, Error> {
        let (folder, id) = RunFolder::create(out)?;
        let mut stage = Self { id: id.into(), ..Self::lock(folder, host)? };
        let begun = store(&stage).and_then(|(inputs, past)| {
            stage.record(Event::RunStarted { id: stage.id.clone(), version: env!("CARGO_PKG_VERSION").into() })?;
            stage.add(Edition::new(1, plan, inputs, past))
        });
        begun.inspect_err(|_| drop(stage.folder().remove_files()))?;
        if out.is_some() && host.is_listed {
            stage.folder().register(&stage.id);
        }
        Ok(stage)
    }

    pub fn open(folder: RunFolder, host: &Host) -> Result<Self, Error> {
        let stage = Self::open_any(folder, host)?;
        if stage.setting()?.is_chat {
            let problem = Problem::new("this run is a chat, or a session in an editor");
            return Err(problem.help("go on with it in `troupe tui`, or through `troupe acp`").into());
        }
        // A click must not decide which machine runs an agent's commands, or whose keys pay.
        if stage.was_on_workers && host.is_attended {
            let problem = Problem::new("this run is on workers, and the host has no way to them");
            return Err(problem.help(format_args!("run `troupe resume {} --nats URL`", stage.id)).into());
        }
        Ok(stage)
    }

    pub fn setting(&self) -> Result<Setting, Error> {
        Ok(Setting::of(&self.log.events()?))
    }

    pub fn open_any(folder: RunFolder, host: &Host) -> Result<Self, Error> {
        let mut stage = Self::lock(folder, host)?;
        let events = stage.log.events()?;
        stage.editions = Edition::thaw_all(stage.folder(), &events)?;
        for event in events {
            match event {
                Event::RunStarted { id, .. } => stage.id = id,
                Event::Planned(planned) => stage.last_number = planned.number,
                Event::Amended { number, .. } => stage.last_number = number,
                Event::Moved { is_on_workers } => stage.was_on_workers = is_on_workers,
                Event::Cancelled => {
                    let problem =
                        Problem::new("this run was cancelled").help("`troupe fork` branches from any of its trials");
                    return Err(problem.into());
                }
                _ => {}
            }
        }
        Ok(stage)
    }

    fn lock(folder: RunFolder, host: &Host) -> Result<Self, Error> {
        let (journal, reader) = Journal::open(&folder)?;
        let log = Box::new(journal.trial(reader.row(TrialId::RUN)?.unwrap_or_else(|| Row::new(TrialId::RUN))));
        let context = RunContext::new(host, folder)?;
        Ok(Self {
            context,
            journal: journal.into(),
            reader: reader.into(),
            editions: Vec::new(),
            id: "".into(),
            log,
            last_number: 0,
            was_on_workers: false,
            progress: OnceLock::new(),
        })
    }

    pub fn folder(&self) -> &RunFolder {
        &self.context.folder
    }

    pub fn store(&self) -> &Store {
        &self.context.store
    }

    pub fn next_number(&self) -> u32 {
        self.last_number + 1
    }

    pub fn record(&self, event: Event) -> Result<(), Error> {
        Ok(self.log.append(0, &[event])?)
    }

    /// Puts a new plan on disk, and then names it in the journal.
    pub fn add(&mut self, edition: Edition) -> Result<(), Error> {
        self.freeze(&edition, true)?;
        self.record(Event::Planned(edition.planned.clone()))?;
        self.editions.push(edition.into());
        Ok(())
    }

    pub fn freeze(&mut self, edition: &Edition, with_tasks: bool) -> Result<(), Error> {
        self.store().sync()?;
        let frozen =
            Frozen { recipe: edition.current.recipe.clone(), inputs: (*edition.inputs).clone(), past: edition.past };
        self.last_number += 1;
        Ok(self.folder().freeze(self.last_number, &frozen, with_tasks.then_some(&edition.plan.tasks))?)
    }

    fn progress(&self) -> Result<&Progress, Error> {
        self.progress.get_or_init(|| self.read_progress()).as_ref().map_err(Error::clone)
    }

    fn read_progress(&self) -> Result<Progress, Error> {
        let mut progress = Progress::default();
        for row in self.reader.rows() {
            let row = row?;
            progress.over += u64::from(matches!(row.status, Status::Completed | Status::Cancelled));
            progress.spent += row.dollars + row.judge_dollars + row.reserved();
            *progress.concluded.entry(row.cell.variant).or_default() +=
                u64::from(row.outcome.is_some() || row.status == Status::Cancelled);
        }
        Ok(progress)
    }

    /// The names of the variants that still have model calls to make. Only those need their keys and models.
    pub fn busy_variants(&self, editions: &[Arc<Edition>]) -> Result<impl Fn(&Text) -> bool + use<>, Error> {
        let concluded = self.progress()?.concluded.clone();
        let mut planned = HashMap::<Text, u64>::new();
        for variant in editions.iter().flat_map(|edition| &edition.planned.variants) {
            *planned.entry(variant.name.clone()).or_default() += variant.trials;
        }
        Ok(move |name: &Text| planned.get(name) > concluded.get(name))
    }

    fn record_move(&self) -> Result<(), Error> {
        let is_on_workers = self.context.host.nats.is_some();
        if self.was_on_workers && !is_on_workers {
            self.context.host.notify(Notice::Workers("This run was on workers. Without `--nats`, it goes on here."));
        }
        if is_on_workers == self.was_on_workers { Ok(()) } else { self.record(Event::Moved { is_on_workers }) }
    }

    /// Runs all that is left to do, until it is done or halted.
    pub fn perform(mut self, mut cast: Cast, choice: Choice) -> Result<RunFolder, Error> {
        let (is_busy, newest) = (self.busy_variants(&self.editions)?, self.editions.len() - 1);
        let mut teams = Vec::new();
        for (position, edition) in self.editions.iter().enumerate() {
            teams.push(cast.teams(edition, |name| is_busy(name) && (position == newest || !choice.only_newest))?);
        }
        let setting = self.setting()?;
        if let Some(folder) = &setting.in_place {
            teams.iter_mut().flatten().filter_map(Arc::get_mut).for_each(|team| team.guard.reveal(folder));
        }
        self.context.is_chat = setting.is_chat;
        self.context.audience = if setting.is_chat { Audience::of_chat() } else { Audience::default() };
        self.context.in_place = setting.area(self.folder()).transpose()?.map(|area| Base::shared(area).into());
        let Progress { over, spent, .. } = *self.progress()?;
        if let Some(cap) = self.editions[newest].current.max_cost {
            // Each of a chat's requests has the whole cap.
            self.context.budget.get_or_init(|| Budget::new(cap, if setting.is_chat { 0.0 } else { spent }));
        }
        for (model, settings) in cast.not_applied() {
            self.record(Event::NotApplied { model, settings })?;
        }
        self.record_move()?;
        let Self { context, journal, reader, editions, id, log, .. } = self;
        let context = Arc::new(context);
        let (max_parallel, endpoints) = (editions[newest].current.max_parallel, cast.endpoints());
        let variants = editions.iter().flat_map(|edition| &edition.current.variants).map(Arc::as_ref);
        let offer = |nats| {
            Coordinator::open(nats, context.clone(), &Reader::open(&context.folder)?, &editions, &teams, &endpoints)
        };
        let coordinator = context.host.nats.clone().map(offer).transpose()?;
        let room = if coordinator.is_some() {
            Room { trials: max_parallel, calls: usize::MAX }
        } else {
            Room::new(variants, max_parallel, endpoints.len())
        };
        let (trials, queue) =
            Queue { context: context.clone(), reader, editions, teams, choice: (choice.only_newest, choice.trials) }
                .open(over)?;
        let mut listener = Listener::open(&context.folder);
        context.host.notify(Notice::Opened { id: &id, folder: &context.folder, trials });

        if room.trials.min(room.calls) < max_parallel.min(trials as usize) {
            context.host.notify(Notice::FewFiles { at_once: room.trials.min(room.calls) });
        }
        let to_open = journal.clone();
        let queue = queue.map(move |next| {
            next.map(|(mut ticket, row)| {
                ticket.to_review = choice.to_review && row.status == Status::Failed;
                (ticket, Box::new(to_open.trial(row)) as Box<dyn Log>)
            })
        });
        let schedule = Schedule {
            context: context.clone(),
            journal: Some(journal.clone()),
            orders: listener.as_mut().and_then(Listener::take),
            queue: Some(Box::new(queue)),
            coordinator: coordinator.clone(),
            room,
            endpoints,
            on_stop: Box::new(|_, _| {}),
        };
        let performed = run::perform(schedule);
        coordinator.into_iter().for_each(|coordinator| coordinator.close());
        drop((listener, log));
        let _ = std::fs::remove_dir(context.folder.file("work"));
        journal.close()?;
        performed.map(|()| context.folder.clone())
    }
}
