//! Takes a plan to a finished run folder: checks, freezing, then the actors.

use crate::{
    Notice, Watcher,
    cast::Cast,
    context::RunContext,
    run::{Run, Schedule},
    session::Ticket,
};
use ractor::Actor;
use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
    sync::Arc,
};
use tokio_util::sync::CancellationToken;
use troupe_journal::{Frozen, Hash, Journal, Log, RunFolder, Store};
use troupe_models::Model;
use troupe_scenarios::{Plan, Problem, Variant};
use troupe_session::{Cell, Event, Planned, PlannedVariant, Row, TrialId};
use troupe_workspace::{Withheld, Workspaces, store_folder};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Input(#[from] Problem),
    #[error(transparent)]
    Storage(#[from] troupe_journal::Error),
    #[error("the run's actors stopped: {0}")]
    Actors(String),
}

/// What the program that hosts a run gives it.
#[derive(Clone, Default)]
pub struct Host {
    pub watcher: Option<Watcher>,
    /// Stops the run cleanly: calls under way finish, and nothing new starts.
    pub stop: CancellationToken,
    /// By a provider's name, a model to use in its place.
    pub models: HashMap<String, Arc<dyn Model>>,
}

impl Host {
    pub(crate) fn notify(&self, notice: Notice<'_>) {
        if let Some(watcher) = &self.watcher {
            watcher(notice);
        }
    }
}

/// Runs `plan` in a new folder, at `out` or under the home. It blocks, so call it from outside `runtime`.
pub fn start(
    plan: Plan,
    out: Option<&Path>,
    host: Host,
    runtime: &tokio::runtime::Runtime,
) -> Result<RunFolder, Error> {
    plan.rehearse()?;
    let mut cast = Cast::new(host.clone());
    let teams = cast.teams(&plan)?;

    let (folder, id) = RunFolder::create(out)?;
    let (journal, _) = Journal::open(&folder)?;
    let store = Arc::new(Store::open(&folder)?);
    let bases = store_bases(&plan, &store).inspect_err(|_| drop(std::fs::remove_dir_all(folder.path())))?;
    store.sync()?;
    folder.freeze(1, &Frozen { recipe: plan.recipe.clone(), bases: bases.clone() }, &plan.tasks)?;
    let started = Event::RunStarted { id: id.as_str().into(), version: env!("CARGO_PKG_VERSION").into() };
    journal.trial(Row::new(TrialId::RUN)).append(0, &[started, Event::Planned(Arc::new(planned(&plan)))])?;
    host.notify(Notice::Opened { id: &id, folder: &folder, trials: plan.trial_count() });

    let max_parallel = plan.max_parallel;
    let queue = plan.trials().map(move |trial| {
        let base = trial
            .variant
            .workspace
            .as_ref()
            .and_then(|workspace| bases.get(&*workspace.copy.to_string_lossy()))
            .copied();
        let id = TrialId(trial.id(base.map(|base| base.digest()).unwrap_or_default()));
        let (variant, task) = (trial.variant.name.clone(), trial.task.id.clone());
        let cell =
            Cell { plan: 1, ordinal: trial.ordinal, variant, task, task_key: trial.task.key, repeat: trial.repeat };
        (Ticket { team: teams[plan.position(&trial)].clone(), trial, cell, base }, Row::new(id))
    });
    let context =
        Arc::new(RunContext { halt: host.stop.child_token(), host, workspaces: Workspaces::new(&folder, store) });
    let journal = Arc::new(journal);
    let schedule = Schedule {
        context: context.clone(),
        journal: journal.clone(),
        queue: Box::new(queue),
        max_parallel,
        endpoints: cast.endpoints(),
    };
    let ran = runtime.block_on(async {
        let (_, stopped) = Actor::spawn(None, Run, schedule).await.map_err(|error| error.to_string())?;
        stopped.await.map_err(|error| error.to_string())
    });
    context.workspaces.clear();
    journal.close()?;
    ran.map(|()| folder).map_err(Error::Actors)
}

fn store_bases(plan: &Plan, store: &Store) -> Result<BTreeMap<String, Hash>, Problem> {
    let withheld = Withheld::new(&Vec::from_iter(plan.task_file.iter().cloned().chain([plan.recipe.path()])));
    let mut bases = BTreeMap::new();
    for workspace in plan.variants.iter().filter_map(|variant| variant.workspace.as_ref()) {
        let name = workspace.copy.to_string_lossy().into_owned();
        if !bases.contains_key(&name) {
            let unreadable = |error| workspace.origin.problem(format_args!("cannot copy {name}: {error}"));
            let base = store_folder(&workspace.copy, &withheld, store).map_err(unreadable)?;
            bases.insert(name, base);
        }
    }
    Ok(bases)
}

fn planned(plan: &Plan) -> Planned {
    let variant = |variant: &Arc<Variant>| PlannedVariant {
        name: variant.name.clone(),
        group: variant.group.clone(),
        graders: variant.graders.iter().map(|grader| grader.name.clone()).collect(),
        trials: plan.trial_count() / plan.variants.len() as u64,
    };
    Planned {
        number: 1,
        name: plan.name.as_str().into(),
        variants: plan.variants.iter().map(variant).collect(),
        require: plan.require.iter().map(|(grader, lowest)| (grader.as_str().into(), *lowest)).collect(),
    }
}
