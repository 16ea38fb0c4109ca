//! Lists, starts and steers runs.

use crate::{
    Server,
    catalog::RunEntry,
    fault::{Answer, Fault},
    requests::{page, paged},
    summaries,
};
use serde::Deserialize;
use serde_json::json;
use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};
use troupe_actors::{Branch, Desk, Error, Host, Order, Resumption};
use troupe_journal::{Reader, RunFolder};
use troupe_scenarios::Plan;
use troupe_session::TrialId;
use troupe_views::{Export, Run, Summary};

const MAX_CELLS: usize = 50_000;
const MAX_EXPORT: usize = 64 << 20;

#[derive(Deserialize)]
pub struct Page {
    limit: Option<i64>,
    cursor: Option<String>,
}

/// A run, or with `session` one trial of it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Target {
    run: String,
    session: Option<String>,
    file: Option<PathBuf>,
    sets: Vec<String>,
    /// Whether to list the trials.
    trials: bool,
    format: String,
    step: String,
    round: Option<u32>,
}

impl Server {
    pub(super) fn runs(&self, Page { limit, cursor }: Page) -> Answer {
        let (runs, next) = self.catalog.runs(cursor.as_deref(), page(limit))?;
        Ok(paged(runs.iter().map(summaries::run), next))
    }

    pub(super) fn run(&self, target: Target) -> Answer {
        let (entry, folder, _) = self.find(&target)?;
        let (run, cap) = (Run::open(folder.clone())?, Desk::max_cost(&folder)?);
        let mut answer = json!({"run": summaries::run(&entry), "summary": Summary::new(&run)?, "maxCost": cap});
        if target.trials {
            let cells = self.catalog.sessions_of(&entry).take(MAX_CELLS).map(|entry| Ok(summaries::trial(&entry?)));
            answer["trials"] = cells.collect::<Answer>()?;
            answer["tasks"] = run.tasks()?.take(MAX_CELLS).map(|task| json!(task.id)).collect();
        }
        Ok(answer)
    }

    pub(super) fn start(self: &Arc<Self>, Target { file, sets, .. }: Target) -> Answer {
        let plan = Plan::read(&file.ok_or_else(|| Fault::invalid("give the scenario's `file`"))?, &sets)?;
        self.launch(None, move |host| troupe_actors::start(plan, None, host))
    }

    pub(super) fn resume(self: &Arc<Self>, target: Target) -> Answer {
        let (_, folder, trial) = self.find(&target)?;
        let how = Resumption { sets: target.sets, trials: Vec::from_iter(trial), ..Resumption::default() };
        self.launch(Some(folder.clone()), move |host| troupe_actors::resume(folder, how, host))
    }

    /// Without a `file`, from the run's own scenario as it is now.
    pub(super) fn extend(self: &Arc<Self>, target: Target) -> Answer {
        let (_, folder, _) = self.find(&target)?;
        let own = folder.thaw(Run::open(folder.clone())?.plans.pop().unwrap_or(1))?.recipe;
        let plan = target.file.map_or_else(
            || Plan::read(&own.path(), &[own.sets.clone(), target.sets.clone()].concat()),
            |file| Plan::read(&file, &target.sets),
        )?;
        self.launch(Some(folder.clone()), move |host| troupe_actors::extend(folder, plan, host))
    }

    pub(super) fn fork(self: &Arc<Self>, target: Target) -> Answer {
        let (_, folder, trial) = self.find(&target)?;
        let row = trial.map(|trial| Reader::open(&folder)?.row(trial)).transpose()?.flatten();
        let trial = row.ok_or_else(|| Fault::invalid("give a `session` that has started"))?;
        let branch =
            Branch { trial, step: target.step, round: target.round.unwrap_or(1), sets: target.sets, repeats: 1 };
        self.launch(None, move |host| troupe_actors::fork(&folder, branch, None, host))
    }

    pub(super) fn order(self: &Arc<Self>, target: Target, order: fn(Option<TrialId>) -> Order) -> Answer {
        let (_, folder, trial) = self.find(&target)?;
        let was_live = troupe_actors::send(&folder, &order(trial))?;
        self.update(folder.path());
        Ok(json!({"wasLive": was_live}))
    }

    pub(super) fn replay(&self, target: Target) -> Answer {
        let replayed = troupe_actors::replay(self.find(&target)?.1, None, &Host::new(self.runtime.clone()))?;
        let first = replayed.first.map(|first| json!({"what": first.what, "variant": first.cell.variant, "task": first.cell.task, "recorded": first.recorded, "replayed": first.replayed}));
        Ok(json!({"trials": replayed.trials, "calls": replayed.calls, "differing": replayed.differing, "first": first}))
    }

    pub(super) fn export(&self, target: Target) -> Answer {
        let (_, folder, trial) = self.find(&target)?;
        let (run, mut text) = (Run::open(folder)?, std::io::Cursor::new(vec![0; MAX_EXPORT].into_boxed_slice()));
        let export = Export::all(&run)?
            .only(|row| trial.is_none_or(|trial| trial == row.trial))?
            .ok_or_else(|| Fault::missing("trial to export"))?;
        let written = match &*target.format {
            "jsonl" => export.jsonl(&mut text),
            "csv" => export.csv(&mut text),
            "html" => export.html(&mut text).map(drop),
            "junit" => export.junit(&mut text),
            "atif" => export.atif(&mut text),
            _ => return Err(Fault::invalid("give a `format`: jsonl, csv, html, junit or atif")),
        };
        written.map_err(|error| {
            Fault::invalid(format_args!("{error}; past {} MiB, use `troupe export`", MAX_EXPORT >> 20))
        })?;
        Ok(json!({"text": String::from_utf8_lossy(&text.get_ref()[..text.position() as usize])}))
    }

    fn find(&self, target: &Target) -> Answer<(RunEntry, RunFolder, Option<TrialId>)> {
        let session = target.session.as_deref().map(|session| self.entry(session)).transpose()?;
        let name = session.as_ref().map_or(&target.run, |session| &session.run);
        let entry = self.catalog.run(name)?.ok_or_else(|| Fault::missing(format_args!("run `{name}`")))?;
        let folder = RunFolder::at(&entry.folder)?;
        Ok((entry, folder, session.and_then(|session| session.trial)))
    }

    /// Answers once the run is open, and leaves it running.
    fn launch(
        self: &Arc<Self>,
        folder: Option<RunFolder>,
        job: impl FnOnce(&Host) -> Result<RunFolder, Error> + Send + 'static,
    ) -> Answer {
        static NEW_RUNS: AtomicU64 = AtomicU64::new(0);
        if folder.as_ref().is_some_and(RunFolder::is_live) {
            return Err(Fault::invalid("the run is under way; pause it first"));
        }
        let line = folder.map_or_else(
            || self.folder.join(format!("new-{}", NEW_RUNS.fetch_add(1, Relaxed))),
            |folder| folder.path().to_owned(),
        );
        let outcome = self.perform(&line, move |host, early| job(&crate::jobs::telling_when_open(host, early)));
        let name = outcome.recv().map_err(Fault::internal)??.name();
        let session = self.catalog.run(&name)?.and_then(|run| run.session);
        Ok(json!({"run": name, "session": session.map(|id| format!("{}{id}", crate::channels::SESSION))}))
    }
}
