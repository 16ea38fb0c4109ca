//! Walks a run's trials again on their recorded answers, with no network, key or effect, and finds where they part.

use super::{Difference, Replayed};
use crate::{
    Error, Host,
    cast::{Cast, Teams},
    context::RunContext,
    descriptors::Room,
    edition::{Edition, Slot},
    ledger::Ledger,
    queue::Ticket,
    recording::{Notebook, Recording},
    run::{self, Schedule},
};
use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};
use troupe_journal::{Log, Reader, RunFolder};
use troupe_scenarios::{Digest, Plan};
use troupe_session::{Cell, Event, Row, Status, Text, TrialId, describe_request};

/// The run's own scenarios and rows.
struct Original {
    reader: Reader,
    /// By plan and amendment.
    editions: HashMap<(u32, Option<u32>), (Edition, Teams)>,
}

/// `changed` is a scenario to replay in place of the run's own.
pub fn replay(folder: RunFolder, changed: Option<Plan>, host: &Host) -> Result<Replayed, Error> {
    let (reader, mut cast) = (Reader::open(&folder)?, Cast::new(host.clone()));
    reader.check()?;
    cast.is_offline = true;
    let run_events = reader.events(TrialId::RUN)?;
    let mut editions = HashMap::new();
    for row in reader.rows() {
        let key = row.map(|row| (row.cell.plan, row.amendment))?;
        if let std::collections::hash_map::Entry::Vacant(vacant) = editions.entry(key) {
            let edition = Edition::thaw(&folder, &run_events, key.0, key.1)?;
            let teams = cast.teams(&edition, |_| false)?;
            vacant.insert((edition, teams));
        }
    }
    let (original, context) = (Arc::new(Original { reader, editions }), Arc::new(RunContext::new(host, folder)?));
    let require = changed.as_ref().map(|plan| plan.require.clone()).unwrap_or_default();
    let mut pairs: Vec<_> = match changed {
        Some(plan) => original.pair_with(plan, &mut cast)?,
        None => original.own_tickets()?.into_iter().map(|(ticket, trial)| (ticket, Some(trial))).collect(),
    };
    let result = Arc::new(Mutex::new(Replayed::default()));
    let own: HashMap<TrialId, Ticket> =
        original.own_tickets()?.into_iter().map(|(ticket, trial)| (trial, ticket)).collect();

    // A replay reads no file of the user's, so a changed scenario gets the attachments that were recorded.
    for (ticket, trial) in &mut pairs {
        ticket.attachments =
            trial.and_then(|trial| own.get(&trial)).map(|own| own.attachments.clone()).unwrap_or_default();
    }

    let source = original.clone();
    let queue = pairs.into_iter().map(move |(mut ticket, trial)| {
        let events = trial.map(|trial| source.reader.events(trial)).transpose()?.unwrap_or_default();
        let (past, recording) = Recording::split(trial, events, ticket.trial.variant.limits);
        ticket.recording = Some(Arc::new(recording));
        Ok((ticket, Box::new(Notebook::new(past)) as Box<dyn Log>))
    });
    let (tally, source) = (result.clone(), original.clone());
    let on_stop = move |ticket: &Ticket, ledger: &Ledger| {
        let recorded = ticket.recording.as_ref().and_then(|recording| recording.trial);
        let difference = source.compare(ticket, recorded.and_then(|trial| own.get(&trial)), ledger);
        let mut tally = tally.lock().unwrap_or_else(PoisonError::into_inner);
        tally.trials += 1;
        tally.note(
            ticket,
            &recorded.and_then(|trial| source.reader.row(trial).ok()?).unwrap_or_default(),
            &ledger.log.row(),
        );
        tally.calls += u64::from(ledger.log.row().model_calls);
        tally.differing += u64::from(difference.is_some());
        tally.first = tally
            .first
            .take()
            .into_iter()
            .chain(difference)
            .min_by_key(|difference| (difference.cell.plan, difference.cell.ordinal));
    };
    let (queue, on_stop) = (Some(Box::new(queue) as _), Box::new(on_stop));
    run::perform(Schedule {
        context,
        journal: None,
        orders: None,
        coordinator: None,
        queue,
        room: Room { trials: 16, calls: 0 },
        endpoints: Vec::new(),
        on_stop,
    })?;
    let mut replayed = std::mem::take(&mut *result.lock().unwrap_or_else(PoisonError::into_inner));
    let was_required = |name: &str, lowest: f64| {
        original.editions.values().any(|(edition, _)| edition.plan.require.get(name) == Some(&lowest))
    };
    replayed.unmet = require
        .iter()
        .filter_map(|(name, lowest)| replayed.shortfall(name, *lowest, was_required(name, *lowest)))
        .collect();
    Ok(replayed)
}

impl Original {
    /// Each trial that has started, as it was last run.
    fn own_tickets(&self) -> Result<Vec<(Ticket, TrialId)>, Error> {
        let mut tickets = Vec::new();
        for (key, (edition, teams)) in &self.editions {
            for slot in edition.slots() {
                let slot = slot?;
                if self.reader.row(slot.id)?.is_some_and(|row| (row.cell.plan, row.amendment) == *key) {
                    let (team, id) = (teams[slot.variant].clone(), slot.id);
                    tickets.push((Ticket::new(slot, team.clone(), team), id));
                }
            }
        }
        Ok(tickets)
    }

    /// Gives each trial of `plan` the recorded one that it stands for: by content if it can, and else by name.
    fn pair_with(&self, plan: Plan, cast: &mut Cast) -> Result<Vec<(Ticket, Option<TrialId>)>, Error> {
        plan.rehearse()?;
        let variants = || self.editions.values().flat_map(|(edition, _)| &edition.planned.variants);
        let names: HashMap<Digest, Text> = variants().map(|variant| (variant.digest, variant.name.clone())).collect();
        let mut recorded = HashMap::new();
        for row in self.reader.rows() {
            let Row { trial, cell, .. } = row?;
            recorded.insert((cell.variant.clone(), Ok(cell.task_key), cell.repeat), trial);
            recorded.insert((cell.variant, Err(cell.task), cell.repeat), trial);
        }
        let edition = Edition::new(0, plan, Default::default(), None);
        let teams = cast.teams(&edition, |_| false)?;
        let pair = |trial| {
            let slot: Slot = edition.slot(trial, Default::default(), Vec::new());
            let Cell { variant, task, task_key, repeat, .. } = slot.cell.clone();
            let known = variants().any(|known| known.name == variant && known.digest == slot.trial.variant.digest);
            let variant = names.get(&slot.trial.variant.digest).filter(|_| !known).cloned().unwrap_or(variant);
            let found =
                [Ok(task_key), Err(task)].into_iter().find_map(|task| recorded.get(&(variant.clone(), task, repeat)));
            let team = teams[slot.variant].clone();
            (Ticket::new(slot, team.clone(), team), found.copied())
        };
        Ok(edition.plan.trials().map(pair).collect())
    }

    fn compare(&self, ticket: &Ticket, own: Option<&Ticket>, ledger: &Ledger) -> Option<Difference> {
        let differ =
            |what: String, recorded, replayed| Some(Difference { cell: ticket.cell.clone(), what, recorded, replayed });
        let (Some(own), Some(recording)) = (own, &ticket.recording) else {
            return differ("the run has no such trial".into(), String::new(), String::new());
        };
        let now = ledger.log.events().unwrap_or_default();
        let (was, is) = (self.reader.row(own.id).ok().flatten().unwrap_or_default(), ledger.log.row());
        if let Some(place) = recording.first_difference(&now, was.outcome.is_some()) {
            let describe = |ticket: &Ticket, events: &[Event]| {
                let request = events
                    .iter()
                    .rev()
                    .find_map(|event| if let Event::Requested(request) = event { Some(&**request) } else { None });
                ticket
                    .brief()
                    .and_then(|brief| brief.on(request))
                    .map(|brief| describe_request(&brief, events, &place))
                    .unwrap_or_default()
            };
            let what = format!(
                "the request at step `{}`, round {}, call {}",
                place.turn.step,
                place.turn.round,
                place.call + 1
            );
            return differ(
                what,
                describe(own, &self.reader.events(own.id).unwrap_or_default()),
                describe(ticket, &now),
            );
        }
        // Only the graders that both have, so that a new one is no difference, nor one that `extend` has replaced since.
        let is_own = Arc::ptr_eq(&ticket.team, &own.team);
        let result = |row: &Row, events: &[Event]| {
            let output = events.iter().rev().find_map(|event| {
                if let Event::Concluded { outcome, output } = event { Some((outcome, output)) } else { None }
            });
            let shared = was.scores.iter().filter(|score| {
                is.scores.iter().any(|other| other.grader == score.grader && (!is_own || other.digest == score.digest))
            });
            let scores: String =
                shared.map(|score| format!("{}: {:?}\n", score.grader, row.score(&score.grader))).collect();
            output.map_or_else(
                || format!("{}\n", row.error.as_deref().unwrap_or("no result")),
                |(outcome, output)| format!("{outcome}\n{scores}{output}\n"),
            )
        };
        let conclusion = was.conclusion.and_then(|offset| Some(self.reader.record(offset).ok()?.event));
        let (recorded, replayed) = (result(&was, conclusion.as_slice()), result(&is, &now));
        if was.status == Status::Completed && recorded != replayed {
            differ("the result".into(), recorded, replayed)
        } else {
            None
        }
    }
}
