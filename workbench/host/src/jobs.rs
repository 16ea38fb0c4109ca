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
};
use tokio_util::sync::CancellationToken;
use troupe_actors::{Error, Host, Notice};

pub struct Jobs {
    host: Host,
    /// The last job of each folder that has any.
    last: Mutex<HashMap<PathBuf, (CancellationToken, JoinHandle<()>)>>,
}

impl Jobs {
    pub fn new(host: Host) -> Self {
        Self {
            host: Host { is_attended: true, waits: true, closing: host.stop.clone(), ..host },
            last: Mutex::default(),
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

    /// Whether there was anything to stop.
    pub fn stop(&self, folder: &Path) -> bool {
        locked(&self.last).get(folder).map(|(stop, _)| stop.cancel()).is_some()
    }

    pub fn finish(&self) {
        let all = std::mem::take(&mut *locked(&self.last));
        all.into_values().for_each(|(_, thread)| drop(thread.join()));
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
            folder,
            move |host| job(host, early),
            move |_, done| drop(outcome.send(done.map_err(Fault::from))),
        );
        awaited
    }

    /// A job for one session, whose clients are shown its failure.
    pub fn perform_in(self: &Arc<Self>, entry: &Entry, job: impl FnOnce(&Host) -> Result<(), Error> + Send + 'static) {
        let id = entry.id.clone();
        self.enqueue(&entry.folder, job, move |server, done| {
            server.settle(&id, done.err().map(|error| error.in_words()))
        });
    }

    fn enqueue<T>(
        self: &Arc<Self>,
        folder: &Path,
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
            drop(before.map(|(_, thread)| thread.join()));
            let done = job(&host);
            server.update(&path);
            locked(&server.jobs.last).retain(|_, (_, thread)| thread.thread().id() != std::thread::current().id());
            then(&server, done);
        });
        last.insert(folder.to_owned(), (stop, thread));
    }
}
