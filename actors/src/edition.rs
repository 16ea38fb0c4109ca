//! One plan of a run, as it was frozen and as it has been amended since.

use crate::{Error, workspace::BaseRecipe};
use std::{collections::BTreeMap, sync::Arc};
use troupe_journal::{Frozen, Hash, RunFolder};
use troupe_scenarios::{Input, Outline, Plan, Problem, Trial};
use troupe_session::{Cell, Event, Planned, PlannedVariant, TrialId};

#[derive(Clone)]
pub struct Edition {
    /// As it was frozen. Trials keep the ids that this gives them.
    pub plan: Arc<Plan>,
    /// As it runs now.
    pub current: Arc<Plan>,
    /// The number of the amendment that `current` is, and whether it changes each variant.
    amendment: Option<(u32, Vec<bool>)>,
    pub planned: Arc<Planned>,
    pub inputs: Arc<BTreeMap<String, Hash>>,
    /// For a fork: the stored events that each trial starts with.
    pub past: Option<Hash>,
}

/// One trial of an edition.
pub struct Slot {
    pub id: TrialId,
    pub trial: Trial,
    /// Its variant's position in the plan.
    pub variant: usize,
    pub cell: Cell,
    pub amendment: Option<u32>,
    pub base: BaseRecipe,
    /// Each is a stored list of parts.
    pub attachments: Vec<Hash>,
    pub past: Option<Hash>,
}

impl Edition {
    pub fn new(number: u32, plan: Plan, inputs: BTreeMap<String, Hash>, past: Option<Hash>) -> Self {
        let variants = plan.variants.iter().map(|variant| PlannedVariant {
            name: variant.name.clone(),
            group: variant.group.clone(),
            axes: variant.axes.clone(),
            digest: past.map_or(variant.digest, |past| variant.digest.and(past.digest().0)),
            graders: variant.graders.iter().map(|grader| grader.name.clone()).collect(),
            agent_mode: variant.agents.iter().find_map(|agent| agent.mode.as_deref()).map(Into::into),
            toolbox_path: variant
                .agents
                .iter()
                .find(|agent| !agent.toolbox.is_empty())
                .map(|agent| Input::joined(&agent.toolbox).into()),
            trials: plan.trial_count() / plan.variants.len() as u64,
        });
        let require = plan.require.iter().map(|(grader, lowest)| (grader.as_str().into(), *lowest)).collect();
        let planned = Arc::new(Planned {
            number,
            name: plan.name.as_str().into(),
            variants: variants.collect(),
            require,
            baseline: plan.baseline.clone(),
            group_by: plan.group_by.as_deref().map(Into::into),
        });
        let plan = Arc::new(plan);
        Self { current: plan.clone(), plan, amendment: None, planned, inputs: inputs.into(), past }
    }

    pub fn amended(&self, number: u32, current: Plan) -> Self {
        let pairs = self.plan.variants.iter().zip(&current.variants);
        let touched = pairs.map(|(before, after)| before.fingerprint() != after.fingerprint()).collect();
        Self { amendment: Some((number, touched)), current: current.into(), ..self.clone() }
    }

    /// The plan `number` of the run whose own events are `events`.
    pub fn thaw(folder: &RunFolder, events: &[Event], number: u32, amendment: Option<u32>) -> Result<Self, Error> {
        let planned = plans(events).find(|planned| planned.number == number).ok_or_else(never_started)?;
        let tasks = folder.thaw_tasks(number)?;
        let resolve = |recipe| Plan::new(Outline::new(recipe, Some(tasks.clone()))?);
        let Frozen { recipe, inputs, past } = folder.thaw(number)?;
        let edition = Self { planned: planned.clone(), ..Self::new(number, resolve(recipe)?, inputs, past) };
        let Some(amendment) = amendment else { return Ok(edition) };
        Ok(edition.amended(amendment, resolve(folder.thaw(amendment)?.recipe)?))
    }

    /// Every plan, oldest first, each under its last amendment.
    pub fn thaw_all(folder: &RunFolder, events: &[Event]) -> Result<Vec<Arc<Self>>, Error> {
        plans(events).next().ok_or_else(never_started)?;
        let amendment = |of: u32| {
            events.iter().rev().find_map(|event| {
                if let Event::Amended { number, plan, .. } = event
                    && *plan == of
                {
                    Some(*number)
                } else {
                    None
                }
            })
        };
        plans(events)
            .map(|planned| Self::thaw(folder, events, planned.number, amendment(planned.number)).map(Arc::new))
            .collect()
    }

    /// The position of the variant whose graders judge an older edition's trials of the variant `name`.
    pub fn judge_of(&self, name: &str) -> usize {
        self.planned.variants.iter().position(|variant| *variant.name == *name).unwrap_or(0)
    }

    pub fn slots(&self) -> impl Iterator<Item = Result<Slot, Problem>> + Send + use<> {
        let edition = self.clone();
        self.plan.trials().map(move |trial| edition.slot_of(trial))
    }

    pub fn slot_of(&self, trial: Trial) -> Result<Slot, Problem> {
        let attached = |path: &String| stored(&self.inputs, &Input::Attachment(self.plan.recipe.locate(path)));
        let (base, attachments) =
            (self.base_of(&trial)?, trial.task.attachments.iter().map(attached).collect::<Result<_, _>>()?);
        Ok(self.slot(trial, base, attachments))
    }

    pub fn slot(&self, trial: Trial, base: BaseRecipe, attachments: Vec<Hash>) -> Slot {
        let variant = self.plan.position(&trial);
        let id = trial.id(base.source.map(|source| source.digest()).unwrap_or_default());
        let equipped = trial.variant.agents.iter().filter(|agent| !agent.toolbox.is_empty());
        let toolboxes = equipped.filter_map(|agent| stored(&self.inputs, &Input::Toolbox(agent.toolbox.clone())).ok());
        let id = toolboxes.fold(id, |id, toolbox| id.and(toolbox.digest().0));
        let cell = Cell {
            plan: self.planned.number,
            ordinal: trial.ordinal,
            variant: self.planned.variants[variant].name.clone(),
            task: trial.task.id.clone(),
            task_key: trial.task.key,
            repeat: trial.repeat,
        };
        Slot {
            id: TrialId(self.past.iter().chain(&attachments).fold(id, |id, stored| id.and(stored.digest().0))),
            amendment: self.amendment.as_ref().filter(|(_, touched)| touched[variant]).map(|(number, _)| *number),
            trial: Trial { variant: self.current.variants[variant].clone(), ..trial },
            variant,
            cell,
            base,
            attachments,
            past: self.past,
        }
    }

    fn base_of(&self, trial: &Trial) -> Result<BaseRecipe, Problem> {
        let (workspace, (scope, _)) = (&trial.variant.workspace, trial.scope()?);
        let input = workspace.input(&scope, &self.plan.recipe)?;
        Ok(BaseRecipe {
            source: input.as_ref().map(|input| stored(&self.inputs, input)).transpose()?,
            is_repository: matches!(input, Some(Input::Commit { .. })),
            setup: workspace.setup.iter().map(|command| command.render(&scope)).collect::<Result<_, _>>()?,
        })
    }
}

/// The tree that the run folder holds for `input`.
pub fn stored(inputs: &BTreeMap<String, Hash>, input: &Input) -> Result<Hash, Problem> {
    inputs.get(&input.to_string()).copied().ok_or_else(|| Problem::new(format_args!("the run does not hold {input}")))
}

fn plans(events: &[Event]) -> impl Iterator<Item = &Arc<Planned>> {
    events.iter().filter_map(|event| if let Event::Planned(planned) = event { Some(planned) } else { None })
}

fn never_started() -> Problem {
    Problem::new("this run stopped before it had stored its scenario")
        .help("nothing was called, so run the scenario again")
}
