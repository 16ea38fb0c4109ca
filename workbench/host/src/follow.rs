//! Keeps the catalog in step with the run folders, whoever writes them, and tells clients what has changed.

use crate::{
    Server,
    catalog::{Entry, RunEntry},
    channels::{RUN, RUNS, SESSION},
    fault::Answer,
    locked, summaries,
};
use ahp_types::ROOT_RESOURCE_URI;
use serde_json::json;
use std::{
    collections::{BTreeSet, HashMap},
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::{Duration, Instant, SystemTime},
};
use troupe_actors::Setting;
use troupe_journal::RunFolder;
use troupe_session::{Event, Row, Status, TrialId};
use troupe_views::Run;

const LIVE_PERIOD: Duration = Duration::from_millis(20);
const IDLE_PERIOD: Duration = Duration::from_millis(100);
/// For folders that are copied in or deleted by hand, which nothing announces.
const SURVEY_PERIOD: Duration = Duration::from_secs(10);
/// A reader holds each row that has changed since it was opened.
const MAX_HELD_ROWS: usize = 10_000;
/// Past this many in one look at a run, its sessions are not announced one by one.
const MAX_ANNOUNCED: usize = 25;
const MAX_TITLE: usize = 80;

#[derive(Default)]
pub struct Follower {
    live: Mutex<HashMap<PathBuf, Arc<Mutex<Option<Followed>>>>>,
    /// When the home was last surveyed, and when it had last changed.
    surveyed: Mutex<Option<(Instant, Option<SystemTime>)>>,
}

struct Followed {
    run: Run,
    entry: RunEntry,
    /// What all its sessions share.
    blank: Entry,
}

fn runs_folder() -> PathBuf {
    let runs = RunFolder::home().unwrap_or_default().join("runs");
    runs.canonicalize().unwrap_or(runs)
}

fn links_in(folder: &Path) -> impl Iterator<Item = (PathBuf, PathBuf)> + use<> {
    folder
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|link| Some((link.path(), fs::read_link(link.path()).ok()?)))
}

impl Server {
    /// One look at all that may have changed, and a pause.
    pub fn follow(self: &Arc<Self>) {
        let mut folders = BTreeSet::from_iter(locked(&self.follower.live).keys().cloned());
        for (link, folder) in links_in(&RunFolder::announcements().unwrap_or_default()) {
            let _ = fs::remove_file(link);
            folders.insert(folder);
        }
        folders.iter().for_each(|folder| self.update(folder));
        self.survey(false);
        self.conversations.evict(self);
        std::thread::sleep(if folders.is_empty() { IDLE_PERIOD } else { LIVE_PERIOD });
    }

    /// Finds the folders that the catalog lacks or should lack. At the start, also those that have grown.
    pub fn survey(self: &Arc<Self>, is_first: bool) {
        let (runs, mut surveyed) = (runs_folder(), locked(&self.follower.surveyed));
        let changed = runs.metadata().and_then(|runs| runs.modified()).ok();
        if surveyed.is_some_and(|(at, then)| at.elapsed() < SURVEY_PERIOD || then == changed) {
            return;
        }
        *surveyed = Some((Instant::now(), changed));
        let names = runs.read_dir().into_iter().flatten().flatten().map(|folder| folder.file_name());
        let mut unknown = BTreeSet::from_iter(names.map(|name| runs.join(name)));
        if is_first {
            let links = links_in(&RunFolder::registry().unwrap_or_default());
            unknown.extend(links.map(|(_, folder)| folder).filter(|folder| RunFolder::is_one(folder)));
        }
        for run in self.catalog.all_runs().flatten() {
            let is_there = unknown.remove(&run.folder) || run.folder.parent() != Some(&runs);
            let has_grown = || {
                run.is_live
                    || fs::metadata(run.folder.join("journal")).map_or(true, |journal| journal.len() != run.length)
            };
            if !is_there || (is_first && has_grown()) {
                self.update(&run.folder);
            }
        }
        unknown.iter().for_each(|folder| self.update(folder));
    }

    /// Brings the catalog and the open conversations up to the end of a folder's journal.
    pub fn update(self: &Arc<Self>, folder: &Path) {
        let slot = locked(&self.follower.live).entry(folder.to_owned()).or_default().clone();
        let (mut followed, mut changed) = (locked(&slot), Vec::new());
        let read = if RunFolder::is_one(folder) {
            self.read(folder, &mut followed, &mut changed)
        } else {
            self.forget(folder)
        };
        if let Err(fault) = read {
            eprintln!("Skipped {}: {}", folder.display(), troupe_views::plain(&fault.message));
            *followed = None;
        }
        // One that is still being made has no journal yet.
        if followed.take_if(|followed| !followed.entry.is_live).is_some()
            || (followed.is_none() && !RunFolder::at(folder).is_ok_and(|folder| folder.is_live()))
        {
            locked(&self.follower.live).remove(folder);
        }
        drop(followed);
        changed.iter().for_each(|id| self.refresh(id));
    }

    /// `open` gets the changed sessions that have a conversation.
    fn read(&self, path: &Path, slot: &mut Option<Followed>, open: &mut Vec<String>) -> Answer<()> {
        let folder = RunFolder::at(path)?;
        // Asked first, so that all which a finished writer wrote is read.
        let (is_live, mut touched) = (folder.is_live(), BTreeSet::new());
        slot.iter_mut().try_for_each(|followed| followed.run.reader.catch_up(|trial| _ = touched.insert(trial)))?;
        slot.take_if(|followed| {
            !is_live || touched.contains(&TrialId::RUN) || followed.run.reader.extent().1 > MAX_HELD_ROWS
        });
        let is_whole = slot.is_none();
        if is_whole {
            *slot = self.open(folder, is_live)?;
        }
        let Some(Followed { run, entry: tally, blank }) = slot.as_mut().filter(|_| is_whole || !touched.is_empty())
        else {
            return Ok(());
        };
        let (known, mut changes) = (self.catalog.run(&tally.run)?, Vec::new());
        let trials = if is_whole { run.reader.trials() } else { Vec::from_iter(touched) };
        let unstarted = (blank.is_chat && trials.is_empty()).then_some(Ok(None));
        let (grid, mut cells) = (format!("{RUN}{}", tally.run), Vec::new());
        for row in trials.into_iter().map(|trial| run.reader.row(trial)).chain(unstarted) {
            let row = row?;
            let id = row
                .as_ref()
                .filter(|_| !blank.is_chat)
                .map_or(blank.id.clone(), |row| format!("{}.{}", tally.run, row.trial));
            let old = self.catalog.session(&id)?;
            let new =
                row.map_or(Ok(blank.clone()), |row| entry(run, &row, Entry { id, ..blank.clone() }, old.as_ref()))?;
            old.iter().filter(|_| !is_whole).for_each(|old| tally.count(old, -1));
            tally.count(&new, 1);
            if old.as_ref() != Some(&new) {
                self.catalog.replace(old.as_ref(), Some(&new))?;
                open.extend(self.conversations.has(&new.id).then(|| new.id.clone()));
                let is_news = old.as_ref().is_none_or(|old| {
                    (&old.title, &old.chat, summaries::trial(old)) != (&new.title, &new.chat, summaries::trial(&new))
                });
                cells.extend((is_news && self.hub.is_watched(&grid)).then(|| summaries::trial(&new)));
                changes.extend((is_news && changes.len() <= MAX_ANNOUNCED).then_some((old.is_none(), new)));
            }
        }
        tally.length = run.reader.extent().0;
        if known.as_ref() != Some(tally) {
            self.catalog.put_run(tally)?;
            self.hub.publish(RUNS, &json!({"type": "troupe/runChanged", "run": summaries::run(tally)}), None);
        }
        cells.chunks(1000).for_each(|trials| {
            self.hub.publish(&grid, &json!({"type": "troupe/trialsChanged", "trials": trials}), None)
        });
        if changes.len() <= MAX_ANNOUNCED && self.hub.is_watched(ROOT_RESOURCE_URI) {
            changes.iter().for_each(|(is_new, entry)| self.announce(*is_new, entry));
        }
        Ok(())
    }

    /// `None` until it has a plan.
    fn open(&self, folder: RunFolder, is_live: bool) -> Answer<Option<Followed>> {
        let run = Run::open(folder)?;
        let Some(number) = run.plans.first() else { return Ok(None) };
        let (frozen, setting, path) =
            (run.folder.thaw(*number)?, Setting::of(&run.reader.events(TrialId::RUN)?), run.folder.path().to_owned());
        let name =
            if path.parent() == Some(&runs_folder()) { run.folder.name() } else { run.folder.long_name(&run.id) };
        // A copy of a chat's folder must not pass for the chat.
        let names = setting.names.filter(|_| name == *run.id);
        let (id, chat) = names.map_or((name.clone(), name.clone()), |(id, chat)| (id.to_string(), chat.to_string()));
        let blank = Entry {
            id,
            chat,
            run: name.clone(),
            folder: path.clone(),
            project: setting.in_place.unwrap_or(frozen.recipe.folder),
            scenario: run.name.clone(),
            title: "New chat".into(),
            is_chat: setting.is_chat,
            is_root: frozen.past.is_none(),
            is_live,
            is_priced: true,
            created_ms: run.started_ms,
            modified_ms: run.started_ms,
            ..Entry::default()
        };
        let entry = RunEntry {
            run: name,
            name: run.name.clone(),
            folder: path,
            project: blank.project.clone(),
            session: blank.is_chat.then(|| blank.id.clone()),
            started_ms: run.started_ms,
            is_live,
            is_cancelled: run.is_cancelled,
            total: run.variants.values().map(|variant| variant.trials).sum(),
            ..RunEntry::default()
        };
        Ok(Some(Followed { run, entry, blank }))
    }

    fn announce(&self, is_new: bool, entry: &Entry) {
        let (channel, summary) = (ROOT_RESOURCE_URI, summaries::session(entry));
        match is_new {
            true => self.hub.notify(channel, "root/sessionAdded", json!({"channel": channel, "summary": summary})),
            false => self.hub.notify(
                channel,
                "root/sessionSummaryChanged",
                json!({"channel": channel, "session": summary["resource"], "changes": summary}),
            ),
        }
    }

    fn forget(&self, folder: &Path) -> Answer<()> {
        let run = match folder.parent() == Some(&runs_folder()) {
            true => self.catalog.run(&folder.file_name().unwrap_or_default().to_string_lossy())?,
            false => self.catalog.all_runs().flatten().find(|run| run.folder == folder),
        };
        let Some(run) = run.filter(|run| run.folder == folder) else { return Ok(()) };
        for (count, entry) in self.catalog.sessions_of(&run).enumerate() {
            let entry = entry?;
            self.catalog.replace(Some(&entry), None)?;
            self.conversations.close(&entry.id);
            if count < MAX_ANNOUNCED {
                let removed = json!({"channel": ROOT_RESOURCE_URI, "session": format!("{SESSION}{}", entry.id)});
                self.hub.notify(ROOT_RESOURCE_URI, "root/sessionRemoved", removed);
            }
        }
        self.hub.publish(RUNS, &json!({"type": "troupe/runRemoved", "run": run.run}), None);
        Ok(self.catalog.remove_run(&run)?)
    }
}

impl RunEntry {
    fn count(&mut self, entry: &Entry, sign: i64) {
        let counts = [
            (&mut self.completed, entry.status == Status::Completed),
            (&mut self.errored, entry.status == Status::Failed),
            (&mut self.waiting, entry.waiting > 0),
            (&mut self.unpriced, !entry.is_priced),
        ];
        counts
            .into_iter()
            .filter(|(_, counts)| *counts)
            .for_each(|(count, _)| *count = count.saturating_add_signed(sign));
        self.dollars += entry.dollars * sign as f64;
    }
}

fn entry(run: &Run, row: &Row, blank: Entry, old: Option<&Entry>) -> Answer<Entry> {
    let title = match old.filter(|old| old.trial.is_some()) {
        _ if !blank.is_chat => format!("{} · {} · task {}", run.name, row.cell.variant, row.cell.task),
        Some(old) if old.title != blank.title => old.title.clone(),
        _ => run.reader.events(row.trial)?.iter().find_map(first_words).unwrap_or(blank.title),
    };
    Ok(Entry {
        chat: if blank.is_chat { blank.chat } else { blank.id.clone() },
        title,
        trial: Some(row.trial),
        cell: row.cell.clone(),
        status: row.status,
        is_live: blank.is_live && row.status == Status::Running,
        stage: row.stage,
        waiting: row.waiting.len(),
        scores: row.scores.iter().filter_map(|score| Some((score.grader.clone(), score.value?))).collect(),
        dollars: row.dollars + row.reserved() + row.judge_dollars,
        is_priced: row.cost().and(row.judge_cost()).is_some(),
        modified_ms: old
            .filter(|old| old.last == row.last)
            .map_or_else(|| run.reader.record(row.last).map(|last| last.time_ms), |old| Ok(old.modified_ms))?,
        last: row.last,
        ..blank
    })
}

fn first_words(event: &Event) -> Option<String> {
    let text = match event {
        Event::Requested(request) => request.text.clone(),
        Event::TurnStarted(turn) => troupe_session::text_of(&turn.prompt),
        _ => return None,
    };
    Some(text.trim().lines().next()?.chars().take(MAX_TITLE).collect())
}
