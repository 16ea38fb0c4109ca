//! Work on run folders that this host does itself. A folder has one writer, so its jobs go one after another.

use crate::{
    Server,
    catalog::Entry,
    fault::{Answer, Fault},
    locked,
};
use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, mpsc},
    thread::JoinHandle,
    time::Duration,
};
use tokio_util::sync::CancellationToken;
use troupe_actors::{Error, Host, Notice, Resumption};
use troupe_journal::RunFolder;
use troupe_session::TrialId;

/// A client waits this long to hear that its trial cannot go on. A later failure shows in the session.
const OPENING: Duration = Duration::from_secs(3);

pub struct Jobs {
    host: Host,
    /// The last job of each folder that has any.
    last: Mutex<HashMap<PathBuf, Job>>,
    /// Held while one job takes over from another, or two answers at once could lose a trial.
    handover: Mutex<()>,
}

struct Job {
    stop: CancellationToken,
    thread: JoinHandle<()>,
    /// Those that it takes up, if that is not the whole run.
    trials: Vec<TrialId>,
}

impl Jobs {
    pub fn new(host: Host) -> Self {
        Self {
            host: Host { is_attended: true, waits: true, closing: host.stop.clone(), ..host },
            last: Mutex::default(),
            handover: Mutex::default(),
        }
    }

    pub fn host(&self) -> &Host {
        &self.host
    }

    pub fn any(&self) -> bool {
        !locked(&self.last).is_empty()
    }

    pub fn has(&self, folder: &Path) -> bool {
        locked(&self.last).contains_key(folder)
    }

    /// Those that the folder's job takes up, if that is not the whole run.
    pub fn trials(&self, folder: &Path) -> Vec<TrialId> {
        locked(&self.last).get(folder).map(|job| job.trials.clone()).unwrap_or_default()
    }

    /// Whether there was anything to stop.
    pub fn stop(&self, folder: &Path) -> bool {
        locked(&self.last).get(folder).map(|job| job.stop.cancel()).is_some()
    }

    pub fn finish(&self) {
        let all = std::mem::take(&mut *locked(&self.last));
        all.into_values().for_each(|job| drop(job.thread.join()));
    }
}

impl Server {
    /// Its outcome comes once the catalog shows it. `job` may send an earlier one itself.
    pub fn perform<T: Send + 'static>(
        self: &Arc<Self>,
        folder: &Path,
        job: impl FnOnce(&Host, mpsc::Sender<Answer<T>>) -> Result<T, Error> + Send + 'static,
    ) -> mpsc::Receiver<Answer<T>> {
        let (outcome, awaited) = mpsc::channel();
        let early = outcome.clone();
        self.enqueue(
            (folder, Vec::new()),
            move |host| job(host, early),
            move |_, done| drop(outcome.send(done.map_err(Fault::from))),
        );
        awaited
    }

    /// A job for one session, whose clients are shown its failure.
    pub fn perform_in(self: &Arc<Self>, entry: &Entry, job: impl FnOnce(&Host) -> Result<(), Error> + Send + 'static) {
        let id = entry.id.clone();
        self.enqueue((&entry.folder, Vec::new()), job, move |server, done| {
            server.settle(&id, done.err().map(|error| error.in_words()))
        });
    }

    /// Resumes one trial. A job for others of its run hands them over, since it cannot take one more.
    pub fn resume_trial(self: &Arc<Self>, entry: &Entry) -> Answer<()> {
        let alone = locked(&self.jobs.handover);
        let (id, folder, is_idle) = (entry.id.clone(), entry.run_folder()?, !self.jobs.has(&entry.folder));
        let (mut trials, (early, outcome)) = (self.jobs.trials(&entry.folder), mpsc::channel());
        if !trials.is_empty() {
            self.jobs.stop(&entry.folder);
        }
        trials.extend(entry.trial);
        let (how, late) = (Resumption { trials: trials.clone(), ..Resumption::default() }, early.clone());
        let job = move |host: &Host| match host.stop.is_cancelled() {
            true => Ok(()),
            false => troupe_actors::resume(folder, how, &telling_when_open(host, early)).map(drop),
        };
        self.enqueue((&entry.folder, trials), job, move |server, done| {
            server.settle(&id, done.as_ref().err().map(Error::in_words));
            done.err().into_iter().for_each(|error| drop(late.send(Err(error.into()))));
        });
        drop(alone);
        is_idle.then(|| outcome.recv_timeout(OPENING).ok()).flatten().transpose().map(drop)
    }

    fn enqueue<T>(
        self: &Arc<Self>,
        (folder, trials): (&Path, Vec<TrialId>),
        job: impl FnOnce(&Host) -> T + Send + 'static,
        then: impl FnOnce(&Arc<Self>, T) + Send + 'static,
    ) {
        let (mut last, stop) = (locked(&self.jobs.last), self.jobs.host.stop.child_token());
        let (before, server, path, woken) = (last.remove(folder), self.clone(), folder.to_owned(), self.clone());
        let watcher = move |notice: Notice| {
            if let Notice::Opened { folder, .. } = notice {
                woken.update(folder.path());
            }
        };
        let host = Host { stop: stop.clone(), watcher: Some(Arc::new(watcher)), ..self.jobs.host.clone() };
        let thread = std::thread::spawn(move || {
            drop(before.map(|job| job.thread.join()));
            let done = job(&host);
            server.update(&path);
            locked(&server.jobs.last).retain(|_, job| job.thread.thread().id() != std::thread::current().id());
            then(&server, done);
        });
        last.insert(folder.to_owned(), Job { stop, thread, trials });
    }
}

pub fn telling_when_open(host: &Host, opened: mpsc::Sender<Answer<RunFolder>>) -> Host {
    let usual = host.watcher.clone();
    let watcher = move |notice: Notice| {
        let folder = if let Notice::Opened { folder, .. } = notice { Some(folder.clone()) } else { None };
        if let Some(watcher) = &usual {
            watcher(notice);
        }
        folder.into_iter().for_each(|folder| drop(opened.send(Ok(folder))));
    };
    Host { watcher: Some(Arc::new(watcher)), ..host.clone() }
}
