//! A folder under the run's `work`: the workspace's `files`, and a `home` and a `tmp` for its commands.

use crate::{Files, hashes::Hashes};
use std::{
    fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

#[derive(Debug)]
pub struct Area {
    pub files: Files,
    /// Whether `files` are the user's own. They then lie outside the root, so removing the area leaves them.
    pub is_in_place: bool,
    root: PathBuf,
    pub(crate) hashes: Hashes,
}

impl Area {
    /// Makes an empty one, in place of whatever was at `root`.
    pub fn create(root: PathBuf) -> io::Result<Self> {
        remove_all(&root)?;
        ["files", "home", "tmp"].iter().try_for_each(|name| fs::create_dir_all(root.join(name)))?;
        Ok(Self { files: Files::open(&root.join("files"))?, is_in_place: false, root, hashes: Hashes::default() })
    }

    /// One whose files are the user's `folder`.
    pub fn in_place(root: PathBuf, folder: &Path) -> io::Result<Self> {
        ["home", "tmp"].iter().try_for_each(|name| fs::create_dir_all(root.join(name)))?;
        Ok(Self { files: Files::open(folder)?, is_in_place: true, root, hashes: Hashes::default() })
    }

    /// The one at `root`, if it was made ready since this machine started. Workspaces are never synced, so an older
    /// one may have lost any of its writes.
    pub fn reopen(root: &Path) -> Option<Self> {
        let boot = fs::read(root.join("ready")).ok().filter(|boot| !boot.is_empty() && *boot == boot_id());
        boot.and_then(|_| Files::open(&root.join("files")).ok()).map(|files| Self {
            files,
            is_in_place: false,
            root: root.to_owned(),
            hashes: Hashes::default(),
        })
    }

    pub fn mark_ready(&self) -> io::Result<()> {
        fs::write(self.root.join("ready"), boot_id())
    }

    /// Whether a grader has been at work here before. From now on one has.
    pub fn begin_grading(&self) -> io::Result<bool> {
        let marker = self.root.join("graded");
        marker.try_exists().and_then(|had| fs::write(marker, "").map(|()| had))
    }

    pub(crate) fn has_been_graded(&self) -> bool {
        self.root.join("graded").exists()
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    pub fn tmp(&self) -> PathBuf {
        self.root.join("tmp")
    }

    /// Does `work`, and again after taking back any permissions that the team removed from its own files.
    pub fn despite_modes<T>(&self, work: impl Fn() -> io::Result<T>) -> io::Result<T> {
        work().or_else(|error| {
            if error.kind() == io::ErrorKind::PermissionDenied {
                open_up(self.files.path()).and_then(|()| work())
            } else {
                Err(error)
            }
        })
    }
}

/// Empty where the system has none.
fn boot_id() -> Vec<u8> {
    fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default()
}

/// Removes a folder, if it is there, even with read-only folders in it.
pub fn remove_all(path: &Path) -> io::Result<()> {
    // First, so that a folder that is half removed is never reopened.
    let _ = fs::remove_file(path.join("ready"));
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            open_up(path).and_then(|()| fs::remove_dir_all(path))
        }
        removed => removed,
    }
}

fn open_up(top: &Path) -> io::Result<()> {
    let mut pending = vec![top.to_owned()];
    while let Some(path) = pending.pop() {
        let metadata = path.symlink_metadata()?;
        if metadata.is_dir() || metadata.is_file() {
            let needed = if metadata.is_dir() { 0o700 } else { 0o400 };
            fs::set_permissions(&path, fs::Permissions::from_mode(metadata.permissions().mode() | needed))?;
        }
        if metadata.is_dir() {
            pending.extend(fs::read_dir(&path)?.flatten().map(|entry| entry.path()));
        }
    }
    Ok(())
}
