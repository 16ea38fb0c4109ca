//! A worker's hold on one trial: its log, which is the coordinator's journal, and its way to the run's budget and admission.

use super::{
    line::{HEARTBEAT, Line},
    messages::{Assignment, Files, Need, Release, Reply, Wish, counted},
    parcel::snapshots,
};
use crate::{
    budget::{Claim, Reservation},
    provider::Permit,
    recording::locked,
};
use async_trait::async_trait;
use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;
use troupe_journal::{Error, Log};
use troupe_scenarios::{Digest, Note};
use troupe_session::{Answer, Event, Question, Record, Response, Row};

pub struct Lease {
    pub line: Line,
    pub trace: HashMap<String, String>,
    pub has_person: bool,
    /// The session's: calls under way finish, and nothing new starts.
    pub halt: CancellationToken,
    pub stopped: CancellationToken,
    pub cap: std::sync::OnceLock<String>,
    book: Mutex<Book>,
    outbox: Arc<Outbox>,
    /// How many of the events the coordinator has, and how many of those on its disk.
    taken: watch::Sender<(usize, usize)>,
}

struct Book {
    events: Vec<Event>,
    row: Row,
    /// How many events are to be synced.
    to_sync: usize,
    /// How many the session is waiting for the coordinator to have.
    awaited: usize,
}

/// What there is to send beside events. A release goes with the next of them, so that a bill is never later than its trial's end.
#[derive(Default)]
struct Outbox {
    releases: Mutex<Vec<(u64, Release)>>,
    notes: Mutex<Vec<Note>>,
    written: Notify,
}

/// Gives a claim back when it is dropped, even one that was never granted.
struct Held(Arc<Outbox>, u64, Release);

impl Drop for Held {
    fn drop(&mut self) {
        locked(&self.0.releases).push((self.1, std::mem::replace(&mut self.2, Release::Done)));
        self.0.written.notify_one();
    }
}

impl Lease {
    pub fn new(line: Line, Assignment { events, worked_ms, trace, has_person, .. }: Assignment) -> Self {
        let (mut book, count) =
            (Book { events: Vec::new(), row: Row::new(line.trial), to_sync: 0, awaited: 0 }, events.len());
        book.add(worked_ms, &events);
        let (halt, taken) = (line.post.run.halt.child_token(), watch::Sender::new((count, count)));
        Self {
            line,
            trace,
            has_person,
            halt,
            stopped: CancellationToken::new(),
            cap: Default::default(),
            book: book.into(),
            outbox: Arc::default(),
            taken,
        }
    }

    /// Sends what the session records, until the session has stopped and all is sent, or the lease is fenced.
    pub async fn ship(&self) {
        let mut from = counted(&locked(&self.book).events[..self.taken.borrow().0]).count();
        while !self.line.fenced.is_cancelled() {
            let ((taken, synced), has_stopped) = (*self.taken.borrow(), self.stopped.is_cancelled());
            let (events, worked_ms, sync) = {
                let book = locked(&self.book);
                // A command's result goes with the snapshot that follows it, or the next worker would have one without the other.
                let is_command = matches!(book.events.last(), Some(Event::Called(call)) if matches!(call.answer, Answer::Command(_)));
                let end = book.events.len()
                    - usize::from(is_command && !has_stopped && book.events.len() > book.awaited.max(taken));
                (book.events[taken..end].to_vec(), book.row.worked_ms, book.to_sync > synced)
            };
            let releases = locked(&self.outbox.releases).clone();
            if events.is_empty() && releases.is_empty() && !sync {
                if has_stopped {
                    return;
                }
                tokio::select! {
                  () = self.outbox.written.notified() => continue,
                  () = self.stopped.cancelled() => continue,
                  () = tokio::time::sleep(HEARTBEAT) => {}
                }
            }
            let (sent, new) = (taken + events.len(), counted(&events).count());
            let Ok((files, bytes)) = Box::pin(self.files(&events)).await else {
                tokio::time::sleep(HEARTBEAT).await;
                continue;
            };
            let (parcel, released, noted) = (files.parcel.clone(), releases.len(), files.notes.len());
            let reply = self.line.ask(Wish::Append { from, worked_ms, events, files, releases, sync }, bytes).await;
            if let Reply::Taken { is_halted } = reply {
                is_halted.then(|| self.halt.cancel());
                self.taken.send_replace((sent, if sync { sent } else { synced }));
                from += new;
                locked(&self.outbox.releases).drain(..released);
                locked(&self.outbox.notes).drain(..noted);
            }
            if let Some(parcel) = parcel {
                Box::pin(self.line.post.nats.remove(&parcel)).await;
            }
        }
    }

    /// With the size of their parcel.
    async fn files(&self, events: &[Event]) -> Result<(Files, u64), troupe_nats::Error> {
        let Line { post, trial, .. } = &self.line;
        let recording = |event: &Event| {
            let Event::Called(call) = event else { return None };
            let file = matches!(call.answer, Answer::Command(_))
                .then(|| crate::terminal::recording_file(&post.run.folder, *trial, &call.place))?;
            Some((file.file_name()?.to_str()?.to_owned(), std::fs::read(&file).ok()?))
        };
        let (recordings, snapshots) =
            (events.iter().filter_map(recording).collect(), snapshots(events).cloned().collect());
        let (parcel, bytes) = post.send(snapshots).await?.unzip();
        Ok((Files { parcel, recordings, notes: locked(&self.outbox.notes).clone() }, bytes.unwrap_or(0)))
    }

    async fn claim(&self, need: Need) -> (Reply, Held) {
        let held = Held(self.outbox.clone(), fastrand::u64(..), Release::Done);
        (self.line.ask(Wish::Claim(held.1, need), 0).await, held)
    }

    pub async fn admit(&self, endpoint: Digest, tokens: u64) -> Result<Permit, String> {
        let (Reply::Admitted(admitted), held) = self.claim(Need::Admission { endpoint, tokens }).await else {
            return self.lost();
        };
        admitted.map(|()| Permit::new(move |ending| held.release(Release::Ended(ending))))
    }

    pub async fn reserve(
        &self,
        &Claim { model, price, input, output, may_shorten }: &Claim<'_>,
    ) -> Result<Reservation<'static>, String> {
        let need = Need::Dollars { model: model.clone(), price, input, output, may_shorten };
        let (Reply::Reserved(reserved), held) = self.claim(need).await else { return self.lost() };
        reserved.map(|(dollars, shortened_to)| {
            Reservation::new(dollars, shortened_to, move |bill| held.release(Release::Billed(bill)))
        })
    }

    /// The person is at the coordinator.
    pub async fn ask(&self, question: &Question) -> Option<Response> {
        if let (Reply::Answered(response), _) = self.claim(Need::Answer(question.clone())).await {
            response
        } else {
            self.lost().ok()
        }
    }

    /// The memory is at the coordinator. The note goes with the next events.
    pub fn propose(&self, note: Note) {
        locked(&self.outbox.notes).push(note);
    }

    /// The whole run is to stop, for its spend cap.
    pub fn reach_cap(&self, why: &str) {
        self.halt.cancel();
        let _ = self.cap.set(why.into());
    }

    pub fn give_up(&self) -> crate::ledger::Interrupt {
        self.halt.cancel();
        crate::ledger::Interrupt::Halted
    }

    fn lost<T>(&self) -> Result<T, String> {
        self.halt.cancel();
        Err("the trial has gone to another worker".into())
    }

    /// Nothing is paid for until the coordinator has all that came before, so a worker that is fenced off pays for nothing.
    pub async fn flush(&self) -> Result<(), Error> {
        self.settle(false).await
    }

    pub fn is_finished(&self) -> bool {
        locked(&self.book).row.status != troupe_session::Status::Running
    }

    /// Waits until the coordinator has all that was appended, on its disk if `sync`.
    async fn settle(&self, sync: bool) -> Result<(), Error> {
        let all = {
            let mut book = locked(&self.book);
            book.to_sync = if sync { book.events.len() } else { book.to_sync };
            book.awaited = book.events.len();
            book.events.len()
        };
        self.outbox.written.notify_one();
        let mut taken = self.taken.subscribe();
        let has_all = self
            .line
            .fenced
            .run_until_cancelled(taken.wait_for(|(taken, synced)| *if sync { synced } else { taken } >= all))
            .await
            .is_some();
        let fenced =
            || Error::Locked { path: self.line.post.run.folder.path().into(), holder: "another worker".into() };
        (has_all && !self.line.fenced.is_cancelled()).then_some(()).ok_or_else(fenced)
    }
}

impl Held {
    fn release(mut self, release: Release) {
        self.2 = release;
    }
}

impl Book {
    fn add(&mut self, worked_ms: u64, events: &[Event]) {
        events.iter().for_each(|event| {
            self.row.apply(&Record { trial: self.row.trial, previous: 0, time_ms: 0, worked_ms, event }, 0)
        });
        self.events.extend_from_slice(events);
    }
}

pub struct Leased(pub Arc<Lease>);

#[async_trait]
impl Log for Leased {
    fn append(&self, worked_ms: u64, events: &[Event]) -> Result<(), Error> {
        locked(&self.0.book).add(worked_ms, events);
        self.0.outbox.written.notify_one();
        Ok(())
    }

    async fn sync(&self) -> Result<(), Error> {
        self.0.settle(true).await
    }

    fn events(&self) -> Result<Vec<Event>, Error> {
        Ok(locked(&self.0.book).events.clone())
    }

    fn row(&self) -> Row {
        locked(&self.0.book).row.clone()
    }
}
