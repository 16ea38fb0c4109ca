//! Appends to the journal. Every append reaches the kernel at once; a thread syncs them to disk in groups.

use crate::{
    Error, Reader, RunFolder,
    frames::{End, Frames, Mark},
    head,
    index::IndexWriter,
    lock::Lock,
    reader::{JOURNAL, chain},
    room::Room,
};
use async_trait::async_trait;
use std::{
    collections::HashMap,
    fs::File,
    io::{self, Read},
    os::unix::fs::OpenOptionsExt,
    sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc},
    thread::JoinHandle,
    time::{Duration, SystemTime},
};
use tokio::sync::oneshot;
use troupe_session::{Event, Record, Row, TrialId};

/// With the sync itself, this keeps unsynced records under 100 ms old.
const SYNC_EVERY: Duration = Duration::from_millis(50);
/// The most that a reader has to fold.
const CHECKPOINT_EVERY: u64 = 4 << 20;

/// How much of an old journal is checked before the run goes on, and then with each sync.
const CHECKED_FIRST: u64 = 64 << 20;
const CHECKED_EACH_SYNC: u64 = 8 << 20;

/// One trial's way to its journal.
#[async_trait]
pub trait Log: Send + Sync {
    /// When this returns, the events survive the death of the process.
    fn append(&self, worked_ms: u64, events: &[Event]) -> Result<(), Error>;
    /// When this returns, all that was appended survives a power cut.
    async fn sync(&self) -> Result<(), Error>;
    /// Oldest first.
    fn events(&self) -> Result<Vec<Event>, Error>;
    fn row(&self) -> Row;
    /// Whether the disk is nearly full. Calls under way can still be recorded, but no more should start.
    /// `look` asks the disk, and otherwise the answer is what the last append found.
    fn is_short_of_room(&self, _look: bool) -> bool {
        false
    }
}

pub struct Journal {
    shared: Arc<Shared>,
    syncer: Mutex<Option<JoinHandle<Result<(), Error>>>>,
    _lock: Lock,
}

struct Shared {
    frames: Frames,
    tail: Mutex<Tail>,
    requests: mpsc::Sender<Request>,
}

enum Request {
    Sync(oneshot::Sender<Result<(), Error>>),
    Close,
}

struct Tail {
    end: Mark,
    buffer: Vec<u8>,
    /// Those of open trials, and those that the index lacks.
    rows: HashMap<TrialId, Held>,
    /// After a failed write or sync nothing more is written, so the journal stays a prefix of what happened.
    broken: Option<Error>,
    room: Room,
}

struct Held {
    row: Row,
    logs: usize,
    changed: bool,
}

impl Journal {
    /// Takes the folder's lock, starts to check the chain and drops a torn tail. The reader shows what was there.
    pub fn open(folder: &RunFolder) -> Result<(Self, Reader), Error> {
        let lock = Lock::take(folder.path())?;
        let frames = Frames::open(&folder.file("journal"), JOURNAL, true)?;
        folder.announce();
        let reader = Reader::open(folder)?;
        let checked = frames.check(frames.start, reader.end.length, CHECKED_FIRST)?;
        if let End::Damaged(_) = reader.ending {
            let aside = folder.file(&format!("journal.unsynced-{}", reader.end.length));
            let mut rest = crate::frames::Cursor { file: &frames.file, offset: reader.end.length };
            File::create(&aside).and_then(|mut file| io::copy(rest.by_ref(), &mut file)).map_err(Error::at(&aside))?;
        }
        frames.file.set_len(reader.end.length).map_err(Error::at(&frames.path))?;

        let head_path = folder.file("head");
        let head = File::options().write(true).create(true).truncate(false).mode(0o600).open(&head_path);
        let (requests, inbox) = mpsc::channel();
        let rows = reader.recent.iter().map(|(trial, row)| (*trial, Held { row: row.clone(), logs: 0, changed: true }));
        let tail = Mutex::new(Tail {
            end: reader.end,
            buffer: Vec::new(),
            rows: rows.collect(),
            broken: None,
            room: Room::default(),
        });
        let shared = Arc::new(Shared { frames, tail, requests });
        let syncer = Syncer {
            shared: shared.clone(),
            head: head.map_err(Error::at(&head_path))?,
            index: IndexWriter::open(&folder.file("index"), &reader.index).ok(),
            unchecked: (checked, reader.end.length),
            synced: reader.head.map_or(0, |head| head.length),
            indexed: reader.index.checkpoint.map_or(0, |(_, covered)| covered.length),
        };
        let syncer = std::thread::Builder::new().name("journal".into()).spawn(move || syncer.run(&inbox));
        Ok((Self { shared, syncer: Some(syncer.map_err(Error::at(folder.path()))?).into(), _lock: lock }, reader))
    }

    /// `row` is the trial's latest: [`Row::new`] if it has none.
    pub fn trial(&self, row: Row) -> TrialLog {
        let trial = row.trial;
        self.shared.tail().rows.entry(trial).or_insert(Held { row, logs: 0, changed: false }).logs += 1;
        TrialLog { shared: self.shared.clone(), trial }
    }

    /// Syncs everything, and reports any write that failed.
    pub fn close(&self) -> Result<(), Error> {
        let _ = self.shared.requests.send(Request::Close);
        self.syncer
            .lock()
            .ok()
            .and_then(|mut syncer| syncer.take())
            .and_then(|syncer| syncer.join().ok())
            .unwrap_or(Ok(()))
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        let _ = self.close();
    }
}

impl Shared {
    fn tail(&self) -> MutexGuard<'_, Tail> {
        self.tail.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn closed(&self) -> Error {
        Error::at(&self.frames.path)(io::Error::other("the journal is closed"))
    }
}

pub struct TrialLog {
    shared: Arc<Shared>,
    trial: TrialId,
}

#[async_trait]
impl Log for TrialLog {
    fn append(&self, worked_ms: u64, events: &[Event]) -> Result<(), Error> {
        if events.is_empty() {
            return Ok(());
        }
        let time_ms = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        let Tail { end, buffer, rows, broken, room } = &mut *self.shared.tail();
        let (None, Some(held)) = (&broken, rows.get_mut(&self.trial)) else {
            return Err(broken.clone().unwrap_or_else(|| self.shared.closed()));
        };
        let (mut mark, mut previous, mut written) = (*end, held.row.last, Vec::with_capacity(events.len()));
        buffer.clear();
        for event in events {
            let record = Record { trial: self.trial, previous, time_ms, worked_ms, event };
            previous = mark.length;
            mark.frame(&record, buffer).map_err(Error::at(&self.shared.frames.path))?;
            written.push((record, previous));
        }
        room.keep(&self.shared.frames, mark.length);
        self.shared.frames.write(buffer, mark).inspect_err(|error| *broken = Some(error.clone()))?;
        (*end, held.changed) = (mark, true);
        written.iter().for_each(|(record, offset)| held.row.apply(record, *offset));
        Ok(())
    }

    async fn sync(&self) -> Result<(), Error> {
        let (reply, synced) = oneshot::channel();
        let _ = self.shared.requests.send(Request::Sync(reply));
        synced.await.unwrap_or_else(|_| Err(self.shared.closed()))
    }

    fn events(&self) -> Result<Vec<Event>, Error> {
        let last = self.shared.tail().rows.get(&self.trial).map_or(0, |held| held.row.last);
        Ok(chain(&self.shared.frames, 0, last)?.into_iter().map(|record| record.event).collect())
    }

    fn is_short_of_room(&self, look: bool) -> bool {
        let room = &mut self.shared.tail().room;
        if look {
            room.look(&self.shared.frames);
        }
        room.lack.is_some()
    }

    fn row(&self) -> Row {
        self.shared.tail().rows.get(&self.trial).map_or_else(|| Row::new(self.trial), |held| held.row.clone())
    }
}

impl Drop for TrialLog {
    fn drop(&mut self) {
        if let Some(held) = self.shared.tail().rows.get_mut(&self.trial) {
            held.logs -= 1;
        }
    }
}

struct Syncer {
    shared: Arc<Shared>,
    head: File,
    /// Given up at its first error, since readers can do without it.
    index: Option<IndexWriter>,
    /// From where and to where the journal that was there is still to be checked.
    unchecked: (Mark, u64),
    synced: u64,
    indexed: u64,
}

impl Syncer {
    fn run(mut self, inbox: &mpsc::Receiver<Request>) -> Result<(), Error> {
        loop {
            let requests: Vec<Request> = inbox.recv_timeout(SYNC_EVERY).into_iter().chain(inbox.try_iter()).collect();
            let closing = requests.iter().any(|request| matches!(request, Request::Close));
            let synced = self.sync(closing);
            if let Err(error) = &synced {
                self.shared.tail().broken.get_or_insert(error.clone());
            }
            for request in requests {
                if let Request::Sync(reply) = request {
                    let _ = reply.send(self.shared.tail().broken.clone().map_or(Ok(()), Err));
                }
            }
            if closing {
                let tail = &mut *self.shared.tail();
                // This gives back the room that was kept ahead.
                let _ = self.shared.frames.file.set_len(tail.end.length);
                return tail.broken.replace(self.shared.closed()).or(tail.room.lack.take()).map_or(Ok(()), Err);
            }
            self.check_some();
        }
    }

    /// Damage halts the run as a full disk does: the calls under way are still recorded.
    fn check_some(&mut self) {
        let (from, to) = self.unchecked;
        match (from.length < to).then(|| self.shared.frames.check(from, to, CHECKED_EACH_SYNC)) {
            Some(Ok(mark)) => self.unchecked.0 = mark,
            Some(Err(damage)) => (self.shared.tail().room.lack, self.unchecked.1) = (Some(damage), 0),
            None => {}
        }
    }

    fn sync(&mut self, closing: bool) -> Result<(), Error> {
        let mut tail = self.shared.tail();
        let end = tail.end;
        let checkpoint = (end.length >= self.indexed + if closing { 1 } else { CHECKPOINT_EVERY }).then(|| {
            let changed =
                tail.rows.values_mut().filter_map(|held| std::mem::take(&mut held.changed).then(|| held.row.clone()));
            let changed: Vec<Row> = changed.collect();
            tail.rows.retain(|_, held| held.logs > 0);
            changed
        });
        drop(tail);
        if end.length != self.synced {
            let Frames { file, path, .. } = &self.shared.frames;
            file.sync_data().and_then(|()| head::write(&self.head, end)).map_err(Error::at(path))?;
            self.synced = end.length;
        }
        if let Some(rows) = checkpoint {
            self.index.take_if(|index| index.checkpoint(&rows, end).is_err());
            self.indexed = end.length;
        }
        if closing { self.head.sync_data().map_err(Error::at(&self.shared.frames.path)) } else { Ok(()) }
    }
}
