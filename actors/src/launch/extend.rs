//! Adds to a run the trials that a scenario has and the run lacks.

use super::stage::{Choice, Stage};
use crate::{Error, Host, cast::Cast, edition::Edition, inputs::Inputs};
use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};
use troupe_journal::RunFolder;
use troupe_scenarios::{Digest, Plan, Problem, Task, Trial};
use troupe_session::{Planned, PlannedVariant, Text, TrialId};

pub fn extend(folder: RunFolder, plan: Plan, host: &Host) -> Result<RunFolder, Error> {
    plan.rehearse()?;
    let inputs = Inputs::of(&plan)?;
    inputs.check()?;
    let (mut stage, mut cast) = (Stage::open(folder, host)?, Cast::new(host.clone()));
    stage.editions.iter().try_for_each(|old| refuse_corrections(&plan, &old.plan))?;
    refuse_strangers(&plan, &stage.editions)?;
    for variant in &plan.variants {
        variant.judges().try_for_each(|judge| cast.check_agent(judge, variant, &plan))?;
    }
    let stored = inputs.store(stage.folder(), stage.store(), host, |_| None)?;
    let mut edition = Edition::new(stage.next_number(), plan, stored, None);
    edition.planned = Arc::new(fit(&edition, &stage.editions)?);

    let all = [&stage.editions[..], &[Arc::new(edition.clone())]].concat();
    cast.teams(&edition, stage.busy_variants(&all)?)?;
    stage.add(edition)?;
    stage.perform(cast, Choice { only_newest: true, ..Choice::default() })
}

fn keys(plan: &Plan) -> HashSet<Digest> {
    plan.tasks.offsets().map(|(key, _)| key).collect()
}

/// A task whose answer has been mended would be a second task, and the wrong one would go on counting.
fn refuse_corrections(new: &Plan, old: &Plan) -> Result<(), Problem> {
    let only_in = |plan: &Plan, other: &Plan| {
        let (others, variant) = (keys(other), plan.variants[0].clone());
        let named = move |task: Task| {
            let trial = Trial { variant: variant.clone(), task: task.into(), repeat: 1, ordinal: 0 };
            // A row's number changes when another row is put above it.
            let id = &trial.task.id;
            let is_numbered = id.parse::<u64>().is_ok() && trial.task.text_of("id").is_none();
            let name = Digest::of(trial.scope().ok()?.1?.as_bytes());
            Some(((name, (!is_numbered).then(|| id.clone())), id.clone()))
        };
        plan.tasks.iter().filter(move |task| !others.contains(&task.key)).filter_map(named)
    };
    let dropped: HashSet<_> = only_in(old, new).map(|(name, _)| name).collect();
    only_in(new, old).find(|(name, _)| dropped.contains(name)).map_or(Ok(()), |(_, id)| {
        let problem = Problem::new(format_args!(
            "the task {id} has the same input as in the run but other fields, so it would count twice"
        ));
        Err(problem
            .help("start a new run or, to score the old trials anew, leave the tasks as they were and change a grader"))
    })
}

/// With `latest`, it is easy to name the wrong run, and an extension cannot be taken back.
fn refuse_strangers(new: &Plan, old: &[Arc<Edition>]) -> Result<(), Problem> {
    let own = keys(new);
    let is_kin = |old: &Plan| {
        old.name == new.name
            || !keys(old).is_disjoint(&own)
            || old.variants.iter().any(|old| new.variants.iter().any(|new| new.digest == old.digest))
    };
    if old.iter().any(|edition| is_kin(&edition.plan)) {
        return Ok(());
    }
    let problem = Problem::new(format_args!(
        "the run is of `{}`, which shares no task and no variant with `{}`",
        old[0].plan.name, new.name
    ));
    Err(problem.help("name the right run, which `troupe ls` shows, or give both scenarios one `name`"))
}

/// Names the new plan's variants within the run, and counts the trials that each adds. A variant is an old one if its
/// content is the same, and it works on the same files in the tasks that they share. Any other gets a name of its own.
fn fit(new: &Edition, old: &[Arc<Edition>]) -> Result<Planned, Error> {
    let mut cells = HashMap::<(Text, Digest, u32), TrialId>::new();
    for edition in old {
        for slot in edition.slots() {
            let slot = slot?;
            cells.insert((slot.cell.variant, slot.cell.task_key, slot.cell.repeat), slot.id);
        }
    }
    let known: HashSet<TrialId> = cells.values().copied().collect();
    let olds: Vec<&PlannedVariant> = old.iter().rev().flat_map(|edition| &edition.planned.variants).collect();
    let mut planned = (*new.planned).clone();
    let alike = |variant: &PlannedVariant| olds.iter().copied().filter(|old| old.digest == variant.digest).collect();
    let mut candidates: Vec<Vec<&PlannedVariant>> = planned.variants.iter().map(alike).collect();
    planned.variants.iter_mut().for_each(|variant| variant.trials = 0);
    for slot in new.slots() {
        let slot = slot?;
        let agrees = |old: &&PlannedVariant| {
            cells.get(&(old.name.clone(), slot.cell.task_key, slot.cell.repeat)).is_none_or(|id| *id == slot.id)
        };
        candidates[slot.variant].retain(agrees);
        planned.variants[slot.variant].trials += u64::from(!known.contains(&slot.id));
    }

    let matched = planned
        .variants
        .iter()
        .zip(&candidates)
        .filter_map(|(variant, old)| Some((variant.group.clone(), old.first()?.group.clone())));
    let old_groups: HashMap<Text, Text> = matched.collect();
    let apart = |name: &Text, is_taken: bool| {
        if is_taken { format!("{name}#{}", new.planned.number).into() } else { name.clone() }
    };
    for (variant, old) in planned.variants.iter_mut().zip(candidates) {
        let own_group = apart(&variant.group, olds.iter().any(|old| old.group == variant.group));
        let own_name = apart(&variant.name, olds.iter().any(|old| old.name == variant.name));
        let is_baseline = new.planned.baseline.as_ref() == Some(&variant.group);
        (variant.name, variant.group) = match old.first() {
            Some(old) => (old.name.clone(), old.group.clone()),
            None => (own_name, old_groups.get(&variant.group).cloned().unwrap_or(own_group)),
        };
        if is_baseline {
            planned.baseline = Some(variant.group.clone());
        }
    }
    Ok(planned)
}
