//! A run as it stood when it was last read.

use crate::{
    Error, FORMAT, RunFolder,
    frames::{End, Format, Frames, Mark},
    head,
    index::{self, Index},
};
use std::collections::HashMap;
use troupe_session::{Event, Record, Row, TrialId};

pub(crate) const JOURNAL: Format = Format { magic: b"troupe journal \n", version: FORMAT };

pub struct Reader {
    pub(crate) journal: Frames,
    pub(crate) index: Index,
    /// Rows that changed after the index's last checkpoint.
    pub(crate) recent: HashMap<TrialId, Row>,
    /// The end of the last sound record.
    pub(crate) end: Mark,
    pub(crate) ending: End,
    pub(crate) head: Option<Mark>,
}

impl Reader {
    pub fn open(folder: &RunFolder) -> Result<Self, Error> {
        // Read first, so that in a growing run it is never ahead of what the scan sees.
        let head = head::read(&folder.file("head"));
        let journal = Frames::open(&folder.file("journal"), JOURNAL, false)?;
        let index = Index::open(&folder.file("index"), &journal);
        let end = index.checkpoint.map_or(journal.start, |(_, covered)| covered);
        let mut reader = Self { journal, index, recent: HashMap::new(), end, ending: End::Clean, head };
        reader.catch_up(drop).map(|()| reader)
    }

    /// Takes in what has been written since, and gives `visit` the trial of each record.
    pub fn catch_up(&mut self, mut visit: impl FnMut(TrialId)) -> Result<(), Error> {
        let Self { journal, index, recent, .. } = self;
        (self.end, self.ending) = journal.scan(self.end, u64::MAX, |offset, payload, _| {
            let Record { trial, previous, time_ms, worked_ms, event } = journal.decode(offset, payload)?;
            let row = match recent.entry(trial) {
                std::collections::hash_map::Entry::Occupied(row) => row.into_mut(),
                vacant => vacant.or_insert(index.row(trial)?.unwrap_or_else(|| Row::new(trial))),
            };
            row.apply(&Record { trial, previous, time_ms, worked_ms, event: &event }, offset);
            visit(trial);
            Ok(())
        })?;
        match self.ending {
            // Past the last sync, a power cut can leave anything. Before it, a bad record is damage.
            End::Damaged(fault) if self.head.is_none_or(|head| self.end.length < head.length) => {
                Err(self.journal.damaged(self.end.length, fault))
            }
            _ => Ok(()),
        }
    }

    /// How many bytes of the journal it has read, and how many rows it holds in memory.
    pub fn extent(&self) -> (u64, usize) {
        (self.end.length, self.recent.len())
    }

    /// One trial's records past the one at `after` and up to the one at `last`, with no need to open its run.
    pub fn between(folder: &RunFolder, after: u64, last: u64) -> Result<Vec<Record>, Error> {
        chain(&Frames::open(&folder.file("journal"), JOURNAL, false)?, after, last)
    }

    pub fn row(&self, trial: TrialId) -> Result<Option<Row>, Error> {
        self.recent.get(&trial).cloned().map_or_else(|| self.index.row(trial), |row| Ok(Some(row)))
    }

    /// The trials that have started, in the order of their plans.
    pub fn trials(&self) -> Vec<TrialId> {
        let indexed = self.index.slots.iter().filter(|slot| !self.recent.contains_key(&slot.trial));
        let recent = self.recent.iter().map(|(trial, row)| (index::order(row), *trial));
        let mut trials = Vec::with_capacity(self.index.slots.len() + self.recent.len());
        trials.extend(indexed.map(|slot| (slot.order, slot.trial)).chain(recent));
        trials.sort_unstable();
        trials.into_iter().map(|(_, trial)| trial).filter(|trial| *trial != TrialId::RUN).collect()
    }

    pub fn rows(&self) -> impl Iterator<Item = Result<Row, Error>> {
        self.trials().into_iter().filter_map(|trial| self.row(trial).transpose())
    }

    pub fn record(&self, offset: u64) -> Result<Record, Error> {
        self.journal.read(offset)
    }

    /// A trial's records, oldest first.
    pub fn records(&self, trial: TrialId) -> Result<Vec<Record>, Error> {
        chain(&self.journal, 0, self.row(trial)?.map_or(0, |row| row.last))
    }

    pub fn events(&self, trial: TrialId) -> Result<Vec<Event>, Error> {
        Ok(self.records(trial)?.into_iter().map(|record| record.event).collect())
    }

    /// Checks every record from the first.
    pub fn check(&self) -> Result<(), Error> {
        self.journal.check(self.journal.start, self.end.length, u64::MAX).map(drop)
    }

    /// Checks that no record was changed, removed, moved or cut off, and gives each to `visit` with its hash.
    /// Returns the last hash.
    pub fn audit(&self, is_live: bool, mut visit: impl FnMut(Record, blake3::Hash)) -> Result<blake3::Hash, Error> {
        let (end, _) = self.journal.scan(self.journal.start, u64::MAX, |offset, payload, end| {
            self.journal.decode(offset, payload).map(|record| visit(record, end.link.into()))
        })?;
        self.journal.check(end, self.end.length, u64::MAX)?;
        let fault = match (self.head, self.ending) {
            (None, _) => "`head` is missing or was changed, so the journal's end cannot be vouched for",
            (Some(head), _) if head.length > self.end.length => {
                "the journal ends there, and `head` says that it was longer"
            }
            (Some(head), _) if !self.journal.holds(head) => "the journal does not have the hash that `head` gives",
            (_, End::Damaged(fault)) => fault,
            (_, End::Torn) if !is_live => "the last record is cut off",
            _ => return Ok(self.end.link.into()),
        };
        Err(self.journal.damaged(self.end.length, fault))
    }
}

/// Follows a trial's records back from the one at `last`.
pub(crate) fn chain(journal: &Frames, after: u64, mut last: u64) -> Result<Vec<Record>, Error> {
    let mut records = Vec::new();
    while last > after {
        let record: Record = journal.read(last)?;
        if record.previous >= last {
            return Err(journal.damaged(last, "the record there points forward"));
        }
        last = record.previous;
        records.push(record);
    }
    records.reverse();
    Ok(records)
}
