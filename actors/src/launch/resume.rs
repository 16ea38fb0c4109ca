//! Takes a stopped run up again, with any changes for its unfinished trials.

use super::stage::{Choice, Stage};
use crate::{Error, Host, cast::Cast, edition::Edition};
use std::sync::Arc;
use troupe_journal::RunFolder;
use troupe_scenarios::{Change, Problem};
use troupe_session::{Event, TrialId};

#[derive(Default)]
pub struct Resumption {
    /// Each is `path=value`.
    pub sets: Vec<String>,
    /// The only variant that `sets` change.
    pub variant: Option<String>,
    /// The only ones to take up, unless there are none.
    pub trials: Vec<TrialId>,
    pub to_review: bool,
}

pub fn resume(folder: RunFolder, how: Resumption, host: &Host) -> Result<RunFolder, Error> {
    let (mut stage, mut cast) = (Stage::open(folder, host)?, Cast::new(host.clone()));
    let has_review = |edition: &Arc<Edition>| {
        edition.current.variants.iter().any(|variant| variant.flow.steps.iter().any(|step| step.is_review()))
    };
    if how.to_review && !stage.editions.iter().any(has_review) {
        return Err(Problem::new("this run's flow has no review to send a trial to")
            .help("leave out `--review`")
            .into());
    }
    if !how.sets.is_empty() {
        amend(&mut stage, &mut cast, &how)?;
    }
    stage.perform(cast, Choice { to_review: how.to_review, trials: how.trials, ..Choice::default() })
}

/// Nothing is recorded until all of the change is known to work.
fn amend(stage: &mut Stage, cast: &mut Cast, Resumption { sets, variant, .. }: &Resumption) -> Result<(), Error> {
    let names = || stage.editions.iter().flat_map(|edition| &edition.planned.variants).map(|variant| &variant.name);
    if let Some(unknown) = variant.as_ref().filter(|wanted| !names().any(|name| **name == ***wanted)) {
        return Err(Problem::unknown("variant", unknown, names()).into());
    }
    let is_busy = stage.busy_variants(&stage.editions)?;
    let mut amended = Vec::new();
    for (position, edition) in stage.editions.iter().enumerate() {
        let only = variant
            .as_ref()
            .map(|wanted| edition.planned.variants.iter().position(|variant| *variant.name == **wanted));
        if only == Some(None) {
            continue;
        }
        let plan = edition.current.changed(Change::Amend { variant: only.flatten(), sets: sets.clone() }, None)?;
        plan.rehearse()?;
        let edition = edition.amended(stage.next_number() + amended.len() as u32, plan);
        cast.teams(&edition, &is_busy)?;
        amended.push((position, edition));
    }
    for (position, edition) in amended {
        let number = stage.next_number();
        stage.freeze(&edition, false)?;
        let sets = edition.current.recipe.amendments().map(|set| set.as_str().into()).collect();
        stage.record(Event::Amended { number, plan: edition.planned.number, sets })?;
        stage.editions[position] = edition.into();
    }
    Ok(())
}
