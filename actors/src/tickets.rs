//! Turns a plan's trials into tickets, one at a time.

use crate::{
    cast::Team,
    context::RunContext,
    workspace::{BaseRecipe, LazyBase},
};
use std::{collections::HashMap, sync::Arc};
use troupe_scenarios::{Digest, Input, Plan, Problem, Trial};
use troupe_session::{Cell, TrialId};

/// All that is needed to take a trial up, at first and after a restart.
#[derive(Clone)]
pub struct Ticket {
    pub id: TrialId,
    pub trial: Trial,
    pub cell: Cell,
    pub team: Arc<Team>,
    pub base: Arc<LazyBase>,
}

/// `number` is the plan's in its run, and `teams` are its variants'.
pub fn tickets(
    number: u32,
    plan: Arc<Plan>,
    teams: Vec<Arc<Team>>,
    run: Arc<RunContext>,
) -> impl Iterator<Item = Result<Ticket, Problem>> + Send {
    let is_copied = plan.variants.iter().any(|variant| variant.writes());
    // With a base for each task, each is let go after its last trial, or a long run would fill the disk.
    let varies = plan.variants.iter().any(|variant| variant.workspace.templates().any(|template| !template.is_plain()));
    let name_of = |trial: Trial| Some((recipe(&trial, &teams[plan.position(&trial)]).ok()?.name(&run), trial.ordinal));
    let last_use: HashMap<Digest, u64> = plan.trials().take_while(|_| varies).filter_map(name_of).collect();
    let mut bases = HashMap::<Digest, Arc<LazyBase>>::new();
    plan.trials().map(move |trial| {
        let team = teams[plan.position(&trial)].clone();
        let recipe = recipe(&trial, &team)?;
        let (id, name) =
            (TrialId(trial.id(recipe.source.map(|source| source.digest()).unwrap_or_default())), recipe.name(&run));
        let base = bases.entry(name).or_insert_with(|| Arc::new(LazyBase::new(recipe, is_copied, &run))).clone();
        if last_use.get(&name) == Some(&trial.ordinal) {
            bases.remove(&name);
        }
        let (variant, task) = (trial.variant.name.clone(), trial.task.id.clone());
        let cell = Cell {
            plan: number,
            ordinal: trial.ordinal,
            variant,
            task,
            task_key: trial.task.key,
            repeat: trial.repeat,
        };
        Ok(Ticket { id, trial, cell, team, base })
    })
}

fn recipe(trial: &Trial, team: &Team) -> Result<BaseRecipe, Problem> {
    let (workspace, (scope, _)) = (&trial.variant.workspace, trial.scope()?);
    let input = workspace.input(&scope, &team.recipe)?;
    Ok(BaseRecipe {
        source: input.as_ref().map(|input| team.stored(input)).transpose()?,
        is_repository: matches!(input, Some(Input::Commit { .. })),
        setup: workspace.setup.iter().map(|command| command.render(&scope)).collect::<Result<_, _>>()?,
    })
}
