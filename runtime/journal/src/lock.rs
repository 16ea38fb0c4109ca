//! The lock that gives a run folder one writer. The kernel drops it when that process ends, however it ends.

use crate::Error;
use std::{
    fs::{File, TryLockError},
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::Path,
    time::Duration,
};

pub struct Lock(#[expect(dead_code, reason = "held for its lock")] File);

impl Lock {
    pub fn take(folder: &Path) -> Result<Self, Error> {
        let path = folder.join("lock");
        let file = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .mode(0o600)
            .open(&path)
            .map_err(Error::at(&path))?;
        // A reader that asks whether the run is live holds the lock for an instant.
        for _ in 0..20 {
            match file.try_lock() {
                Ok(()) => {
                    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
                    let holder = format!("{:<100}", format!("process {} on {host}", std::process::id()));
                    file.write_all_at(holder.as_bytes(), 0).map_err(Error::at(&path))?;
                    return Ok(Self(file));
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
                Err(TryLockError::Error(cause)) => return Err(Error::at(&path)(cause)),
            }
        }
        let holder = std::fs::read_to_string(&path).unwrap_or_default().trim().to_owned();
        Err(Error::Locked { path: folder.to_owned(), holder })
    }

    pub fn is_held(folder: &Path) -> bool {
        File::open(folder.join("lock"))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}
