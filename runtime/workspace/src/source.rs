//! Stores the user's files as a base, without those that a team must not see.

use crate::{
    Files, Skip,
    tree::{self, Entry, Tree},
};
use cap_std::fs::MetadataExt as _;
use std::{
    io,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
};
use troupe_journal::{Hash, RunFolder, Store};

const MAX_BYTES: u64 = 8 << 30;
const MAX_ENTRIES: usize = 1_000_000;

/// The files and folders that hold the answers, known by identity so that another name for them is no way in.
pub struct Withheld(Vec<(u64, u64)>);

impl Withheld {
    pub fn new(paths: &[PathBuf]) -> Self {
        Self(paths.iter().filter_map(|path| path.metadata().ok()).map(|found| (found.dev(), found.ino())).collect())
    }
}

pub(crate) fn holds_secrets(path: &Path) -> bool {
    path.iter().any(|name| name.as_bytes().starts_with(b".env"))
}

/// Leaves out `.git`, `.env*`, run folders, and caches that mark themselves with `CACHEDIR.TAG`, as cargo's `target` does.
pub fn store_folder(folder: &Path, withheld: &Withheld, store: &Store) -> io::Result<Hash> {
    let files = Files::open(folder)?;
    let (mut tree, mut bytes) = (Tree::new(), 0);
    files.walk(Path::new("."), |found| {
        let is_output = |path: PathBuf| RunFolder::is_one(&path) || path.join("CACHEDIR.TAG").exists();
        if holds_secrets(found.path)
            || withheld.0.contains(&(found.metadata.dev(), found.metadata.ino()))
            || (found.metadata.is_dir() && is_output(folder.join(found.path)))
        {
            return Ok(Skip::Children);
        }
        bytes += found.metadata.len();
        if bytes > MAX_BYTES || tree.len() == MAX_ENTRIES {
            return Err(io::Error::other(format!(
                "the folder is over the limit of {} GiB or {MAX_ENTRIES} files",
                MAX_BYTES >> 30
            )));
        }
        tree.extend(Entry::of(&files, &found, |file| store.put(file))?.map(|entry| (tree::key(found.path), entry)));
        Ok(Skip::Nothing)
    })?;
    store.put_value(&tree)
}
