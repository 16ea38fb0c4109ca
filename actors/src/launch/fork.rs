//! Starts a new run from a point in one trial of another, with that trial's past as its own.

use super::stage::{Choice, Stage};
use crate::{
    Error, Host,
    cast::Cast,
    edition::Edition,
    inputs::Inputs,
    remote::{copy_snapshot, snapshots},
};
use std::path::Path;
use troupe_journal::{Reader, RunFolder, Store};
use troupe_scenarios::{Change, Input, Problem};
use troupe_session::{Event, Row, TrialId, past_before};

pub struct Branch {
    pub trial: Row,
    pub step: String,
    pub round: u32,
    /// Each is `path=value`. Those under `variants` give the new run its axes.
    pub sets: Vec<String>,
    pub repeats: u32,
}

pub fn fork(parent: &RunFolder, branch: Branch, out: Option<&Path>, host: &Host) -> Result<RunFolder, Error> {
    let Branch { trial, step, round, sets, repeats } = branch;
    let reader = Reader::open(parent)?;
    let run_events = reader.events(TrialId::RUN)?;
    let edition = Edition::thaw(parent, &run_events, trial.cell.plan, trial.amendment)?;
    let mut past = past_before(&reader.events(trial.trial)?, &step, round)?;
    let run = run_events
        .iter()
        .find_map(|event| if let Event::RunStarted { id, .. } = event { Some(id.clone()) } else { None });
    past.push(Event::Forked { run: run.unwrap_or_default(), trial: trial.trial, step: step.as_str().into() });

    let variant = (trial.cell.ordinal % edition.plan.variants.len() as u64) as usize;
    let plan = edition.current.changed(Change::Fork { variant, sets, repeats }, Some(trial.cell.task_key))?;
    plan.rehearse()?;
    if let Some(variant) = plan.variants.iter().find(|variant| variant.flow.position(&step).is_none()) {
        return Err(Problem::new(format_args!("the flow of {} no longer has the step `{step}`", variant.name)).into());
    }
    let (inputs, mut cast) = (Inputs::of(&plan)?, Cast::new(host.clone()));
    cast.prepare(&plan)?;

    let (is_one, in_place) =
        (plan.trial_count() == 1, run_events.iter().find(|event| matches!(event, Event::InPlace { .. })));
    if in_place.is_some() && !is_one {
        return Err(Problem::new("this chat works in your own folder, which several trials cannot share")
            .help("fork it once, with no axes")
            .into());
    }
    let from = Store::open(parent)?;
    let stage = Stage::create(out, host, plan, |stage| {
        let (to, unreadable) = (stage.store(), troupe_journal::Error::at(parent.path()));
        let inherit = |input: &Input| {
            edition
                .inputs
                .get(&input.to_string())
                .map(|stored| crate::inputs::copy(input, *stored, &from, to).map(|()| *stored))
        };
        let stored = inputs.store(stage.folder(), to, host, inherit)?;
        in_place.map_or(Ok(()), |event| stage.record(event.clone()))?;
        if is_one && run_events.iter().any(|event| matches!(event, Event::Chat { .. })) {
            stage.record(Event::Chat { session: stage.id.clone(), chat: stage.id.clone() })?;
        }
        for event in &past {
            if let Event::Requested(request) = event {
                crate::attachments::copy_parts(&request.attachments, &from, to).map_err(&unreadable)?;
            }
        }
        snapshots(&past).try_for_each(|snapshot| copy_snapshot(snapshot, &from, to)).map_err(&unreadable)?;
        Ok((stored, Some(to.put_value(&past).map_err(troupe_journal::Error::at(stage.folder().path()))?)))
    })?;
    stage.perform(cast, Choice::default())
}
