//! The index: each trial's row as of a checkpoint, so that opening a run folds only the journal's tail.
//!
//! It is only a cache. Whatever part of it is missing, unsound or ahead of the journal is folded again.

use crate::{
    Error,
    frames::{Format, Frames, Mark},
};
use serde::{Deserialize, Serialize};
use std::{cmp::Reverse, path::Path};
use troupe_session::{Row, TrialId};

const FORMAT: Format = Format { magic: b"troupe index   \n", version: 1 };

#[derive(Serialize, Deserialize)]
enum Entry<R> {
    Row(R),
    /// The rows so far cover the journal up to this mark.
    Checkpoint(Mark),
}

/// A trial's place in the plans, by which rows are listed.
pub type Order = (u32, u64);

pub fn order(row: &Row) -> Order {
    (row.cell.plan, row.cell.ordinal)
}

/// The fields that a [`Row`] starts with, and where it is.
#[derive(Deserialize)]
pub struct Slot {
    pub trial: TrialId,
    pub order: Order,
    #[serde(skip)]
    offset: u64,
}

#[derive(Default)]
pub struct Index {
    frames: Option<Frames>,
    /// Each trial's latest, sorted by trial. A map would take twice the memory.
    pub slots: Vec<Slot>,
    /// The end of the last good checkpoint, and the mark in the journal that it covers.
    pub checkpoint: Option<(Mark, Mark)>,
}

impl Index {
    pub fn open(path: &Path, journal: &Frames) -> Self {
        let mut index = Self::default();
        let Ok(frames) = Frames::open(path, FORMAT, false) else { return index };
        let mut pending = Vec::new();
        let _ = frames.scan(frames.start, u64::MAX, |offset, payload, end| {
            match frames.decode::<Entry<Slot>>(offset, payload)? {
                Entry::Row(slot) => pending.push(Slot { offset, ..slot }),
                Entry::Checkpoint(covered) if journal.holds(covered) => {
                    index.slots.append(&mut pending);
                    index.checkpoint = Some((end, covered));
                }
                Entry::Checkpoint(_) => return Err(frames.damaged(offset, "it is ahead of the journal")),
            }
            Ok(())
        });
        index.slots.sort_unstable_by_key(|slot| (slot.trial, Reverse(slot.offset)));
        index.slots.dedup_by_key(|slot| slot.trial);
        Self { frames: Some(frames), ..index }
    }

    pub fn row(&self, trial: TrialId) -> Result<Option<Row>, Error> {
        let found = self.slots.binary_search_by_key(&trial, |slot| slot.trial);
        let (Some(frames), Ok(at)) = (&self.frames, found) else { return Ok(None) };
        Ok(if let Entry::Row(row) = frames.read(self.slots[at].offset)? { Some(row) } else { None })
    }
}

pub struct IndexWriter {
    frames: Frames,
    end: Mark,
}

impl IndexWriter {
    /// Drops whatever follows the last good checkpoint of `read`.
    pub fn open(path: &Path, read: &Index) -> Result<Self, Error> {
        if read.checkpoint.is_none() {
            let _ = std::fs::remove_file(path);
        }
        let frames = Frames::open(path, FORMAT, true)?;
        let end = read.checkpoint.map_or(frames.start, |(end, _)| end);
        frames.file.set_len(end.length).map_err(Error::at(path))?;
        Ok(Self { frames, end })
    }

    pub fn checkpoint(&mut self, rows: &[Row], covered: Mark) -> Result<(), Error> {
        let mut buffer = Vec::new();
        let mut entries = rows.iter().map(Entry::Row).chain([Entry::Checkpoint(covered)]);
        entries.try_for_each(|entry| self.end.frame(&entry, &mut buffer)).map_err(Error::at(&self.frames.path))?;
        self.frames.write(&buffer, self.end)
    }
}
