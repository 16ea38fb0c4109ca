//! Takes a plan to a finished run folder: checks, freezing, then the actors.

use crate::{
    Notice, Person, Watcher,
    cast::{Cast, Team},
    context::RunContext,
    inputs::Inputs,
    preflight,
    run::{Run, Schedule},
    tickets::tickets,
};
use ractor::Actor;
use std::{collections::HashMap, path::Path, sync::Arc};
use tokio_util::sync::CancellationToken;
use troupe_journal::{Frozen, Journal, Log, RunFolder, Store};
use troupe_models::Model;
use troupe_scenarios::{Plan, Problem, Variant};
use troupe_session::{Event, Planned, PlannedVariant, Row, TrialId};

#[derive(Debug, Clone, thiserror::Error)]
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
    /// Without one, all that needs approval is denied.
    pub person: Option<Arc<dyn Person>>,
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
    let (inputs, mut cast) = (Inputs::of(&plan)?, Cast::new(host.clone()));
    inputs.check()?;
    let guards = preflight::guards(&plan, &inputs, &mut cast)?;
    let members = plan.variants.iter().map(|variant| cast.members(variant, &plan)).collect::<Result<Vec<_>, _>>()?;

    let (folder, id) = RunFolder::create(out)?;
    let (journal, _) = Journal::open(&folder)?;
    let store = Store::open(&folder)?;
    let inputs = inputs.store(&folder, &store, &host).inspect_err(|_| drop(std::fs::remove_dir_all(folder.path())))?;
    store.sync()?;
    let frozen = Frozen { recipe: plan.recipe.clone(), inputs };
    folder.freeze(1, &frozen, &plan.tasks)?;
    let started = Event::RunStarted { id: id.as_str().into(), version: env!("CARGO_PKG_VERSION").into() };
    journal.trial(Row::new(TrialId::RUN)).append(0, &[started, Event::Planned(Arc::new(planned(&plan)))])?;
    host.notify(Notice::Opened { id: &id, folder: &folder, trials: plan.trial_count() });

    let (recipe, inputs, max_parallel) = (Arc::new(frozen.recipe), Arc::new(frozen.inputs), plan.max_parallel);
    let team = |(members, guard)| Arc::new(Team { members, guard, recipe: recipe.clone(), inputs: inputs.clone() });
    let teams = members.into_iter().zip(guards).map(team).collect();
    let context = Arc::new(RunContext {
        halt: host.stop.child_token(),
        host,
        folder: folder.clone(),
        store,
        failure: Default::default(),
    });
    let queue = tickets(1, Arc::new(plan), teams, context.clone())
        .map(|ticket| Ok(ticket.map(|ticket| (ticket.clone(), Row::new(ticket.id)))?));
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
    let _ = std::fs::remove_dir(folder.file("work"));
    journal.close()?;
    ran.map_err(Error::Actors)?;
    context.failure.get().cloned().map_or(Ok(folder), Err)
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
