//! One session in an editor: its run folder, and the way of a prompt through the run actor.

use super::{in_words, relay::Relay};
use crate::{
    Error, Host, Notice,
    budget::Budget,
    cast::Cast,
    context::RunContext,
    descriptors::Room,
    launch::Stage,
    provider::Endpoint,
    queue::Ticket,
    run::{self, Schedule},
};
use std::{
    path::Path,
    sync::{Arc, OnceLock},
};
use tokio_util::sync::CancellationToken;
use troupe_acp::serve::{Chat, Editor};
use troupe_journal::{Log, TrialLog};
use troupe_scenarios::Problem;
use troupe_session::{Event, Outcome, Row, Text};
use troupe_workspace::{Area, Base};

pub struct EditorChat {
    log: Arc<TrialLog>,
    stage: Stage,
    ticket: Ticket,
    endpoints: Vec<Arc<Endpoint>>,
    files: Arc<Base>,
    host: Host,
}

impl EditorChat {
    pub fn new(stage: Stage, mut cast: Cast, folder: &Path, host: &Host) -> Result<Self, Error> {
        let edition = &stage.editions[0];
        let mut team = cast.teams(edition, |_| true)?.swap_remove(0);
        Arc::get_mut(&mut team).into_iter().for_each(|team| team.guard.reveal(folder));
        for (model, settings) in cast.not_applied() {
            stage.record(Event::NotApplied { model, settings })?;
        }
        let trial = edition.plan.trials().next().ok_or_else(|| Problem::new("the session's plan has no trial"))?;
        let ticket = Ticket::new(edition.slot(trial, Default::default(), Vec::new()), team.clone(), team);
        let row = stage.reader.row(ticket.id)?.unwrap_or_else(|| Row::new(ticket.id));
        let area = Area::in_place(stage.folder().file("work/editor"), folder)
            .map_err(|error| Problem::new(format_args!("cannot work in {}: {error}", folder.display())))?;
        Ok(Self {
            log: stage.journal.trial(row).into(),
            stage,
            ticket,
            endpoints: cast.endpoints(),
            files: Base::shared(area).into(),
            host: host.clone(),
        })
    }

    /// Leaves the trial concluded, failed or paused, with no turn open.
    fn perform(&self, prompt: Text, editor: &Editor, host: &Host) -> Result<(), Error> {
        for problem in self.ticket.team.variant.agents.iter().flat_map(|agent| agent.guidance.refresh()) {
            eprintln!("A spark stays as it was: {problem}");
        }
        let (brief, relay) = (self.ticket.brief()?, Relay::new(self.log.clone(), editor.clone()));
        let context =
            RunContext { in_place: Some(self.files.clone()), ..RunContext::new(host, self.stage.folder().clone())? };
        if let Some(cap) = self.stage.editions[0].current.max_cost {
            context.budget.get_or_init(|| Budget::new(cap, 0.0));
        }
        // Not through the relay: the editor has the prompt already.
        self.log.append(0, &brief.prompted(&self.log.events()?, prompt))?;
        let performed = run::perform(Schedule {
            context: context.into(),
            journal: None,
            orders: None,
            queue: Box::new(std::iter::once(Ok((self.ticket.clone(), Box::new(relay.clone()) as _)))),
            room: Room::new([&*self.ticket.team.variant].into_iter(), 1, self.endpoints.len()),
            endpoints: self.endpoints.clone(),
            on_stop: Box::new(|_, _| {}),
        });
        let row = self.log.row();
        if row.outcome.is_none() {
            let mut events = brief.abandon(&self.log.events()?);
            events.extend(row.error.is_none().then_some(Event::Paused));
            relay.append(0, &events)?;
        }
        performed
    }
}

impl Chat for EditorChat {
    fn id(&self) -> &str {
        &self.stage.id
    }

    fn history(&self) -> Result<Vec<Event>, String> {
        let past = || {
            let past = self.log.events()?;
            let left_open = self.ticket.brief()?.abandon(&past);
            Ok([past, left_open].concat())
        };
        past().map_err(in_words)
    }

    fn prompt(&self, prompt: Text, editor: &Editor, cancel: &CancellationToken) -> Result<Outcome, String> {
        if let Some(why) = self.endpoints.iter().find_map(|endpoint| endpoint.barred.get()) {
            return Err(format!("{why}; once that is mended, restart the agent and load this session"));
        }
        let cap = Arc::new(OnceLock::new());
        let reached = cap.clone();
        let host = Host {
            person: Some(Arc::new(editor.clone())),
            stop: cancel.clone(),
            watcher: Some(Arc::new(move |notice| {
                if let Notice::CapReached { why } = notice {
                    reached.get_or_init(|| why.to_owned());
                }
            })),
            ..self.host.clone()
        };
        self.perform(prompt, editor, &host).map_err(in_words)?;
        let Row { outcome, error, .. } = self.log.row();
        let why = error.as_deref().or(cap.get().map(String::as_str));
        outcome.ok_or_else(|| why.unwrap_or("the turn was halted; see that the run's disk has room").to_owned())
    }
}
