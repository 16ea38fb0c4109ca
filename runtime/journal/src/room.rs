//! Keeps disk space ahead of the journal, so that when the disk fills, replies that are paid for still fit.

use crate::{Error, frames::Frames};
use rustix::io::Errno;

const AHEAD: u64 = 512 << 10;

#[derive(Default)]
pub struct Room {
    kept_to: u64,
    pub lack: Option<Error>,
}

impl Room {
    /// Call it before the journal grows to `length`.
    pub fn keep(&mut self, journal: &Frames, length: u64) {
        if length + AHEAD / 2 > self.kept_to && self.lack.is_none() {
            self.kept_to = length + AHEAD;
            // Where the file system cannot keep space, a full disk is found by the write itself.
            let kept = rustix::fs::fallocate(&journal.file, rustix::fs::FallocateFlags::KEEP_SIZE, length, AHEAD);
            self.lack = kept
                .err()
                .filter(|error| matches!(*error, Errno::NOSPC | Errno::DQUOT))
                .map(|error| Error::at(&journal.path)(error.into()));
        }
    }

    /// For after something else may have filled the disk.
    pub fn look(&mut self, journal: &Frames) {
        let is_full =
            |disk: rustix::fs::StatVfs| disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < AHEAD / 8;
        if rustix::fs::fstatvfs(&journal.file).is_ok_and(is_full) {
            self.lack.get_or_insert_with(|| Error::at(&journal.path)(Errno::NOSPC.into()));
        }
    }
}
