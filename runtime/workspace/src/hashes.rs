//! Remembers the hashes of an area's files, so that a snapshot reads only those that have changed.

use std::{
    collections::HashMap,
    fs, io,
    os::unix::fs::MetadataExt,
    path::Path,
    sync::{Mutex, PoisonError},
};
use troupe_journal::Hash;

/// When a file's inode last changed, which no program can set, and its number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stamp((i64, i64), u64);

impl Stamp {
    pub fn of(file: &fs::Metadata) -> Self {
        Self((file.ctime(), file.ctime_nsec()), file.ino())
    }

    pub fn of_found(file: &cap_std::fs::Metadata) -> Self {
        use cap_std::fs::MetadataExt;
        Self((file.ctime(), file.ctime_nsec()), file.ino())
    }

    /// By the clock of the file system that `folder` is on.
    pub fn now(folder: &Path) -> io::Result<Self> {
        let marker = folder.join("now");
        fs::write(&marker, "\n").and_then(|()| marker.metadata()).map(|marker| Self::of(&marker))
    }
}

#[derive(Debug, Default)]
pub struct Hashes(Mutex<HashMap<Stamp, Hash>>);

impl Hashes {
    pub fn take(&self) -> HashMap<Stamp, Hash> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// The hashes were true at `then`. A file that changed in that same tick may change again and keep its stamp.
    pub fn keep(&self, hashes: Vec<(Stamp, Hash)>, then: Stamp) {
        let settled = hashes.into_iter().filter(|(stamp, _)| stamp.0 < then.0);
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = settled.collect();
    }
}
