//! Adds to a run the trials that a scenario has and the run lacks.

use super::stage::{Choice, Stage};
use crate::{Error, Host, cast::Cast, edition::Edition, inputs::Inputs};
use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};
use troupe_journal::RunFolder;
use troupe_scenarios::{Digest, Plan};
use troupe_session::{Planned, PlannedVariant, Text, TrialId};

pub fn extend(folder: RunFolder, plan: Plan, host: &Host) -> Result<RunFolder, Error> {
    plan.rehearse()?;
    let inputs = Inputs::of(&plan)?;
    inputs.check()?;
    let (mut stage, mut cast) = (Stage::open(folder, host)?, Cast::new(host.clone()));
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
