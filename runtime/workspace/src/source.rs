//! Stores the user's files as a base, without those that a team must not see.

use crate::{
    Files, Skip,
    tree::{self, Entry, Tree},
};
use cap_std::fs::MetadataExt as _;
use std::{
    collections::HashSet,
    io,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
};
use troupe_journal::{Hash, RunFolder, Store};

const MAX_BYTES: u64 = 8 << 30;
const MAX_ENTRIES: usize = 1_000_000;

/// The files and folders that hold the answers.
pub struct Withheld {
    paths: HashSet<PathBuf>,
    /// So that another name for one of them is no way in.
    identities: HashSet<(u64, u64)>,
}

impl Withheld {
    pub fn new(paths: &[PathBuf]) -> Self {
        Self {
            paths: paths.iter().filter_map(|path| path.canonicalize().ok()).collect(),
            identities: paths
                .iter()
                .filter_map(|path| path.metadata().ok())
                .map(|found| (found.dev(), found.ino()))
                .collect(),
        }
    }

    pub fn holds(&self, found: &crate::Found) -> bool {
        holds_secrets(found.path) || self.identities.contains(&(found.metadata.dev(), found.metadata.ino()))
    }

    /// Goes by name, for a file that may exist only in a commit.
    pub(crate) fn covers(&self, top: &Path, path: &Path) -> bool {
        path.ancestors().filter(|path| path.file_name().is_some()).any(|path| self.paths.contains(&top.join(path)))
    }
}

pub(crate) fn holds_secrets(path: &Path) -> bool {
    path.iter().any(|name| name.as_bytes().starts_with(b".env"))
}

/// Leaves out `.git`, `.env*`, run folders, and caches that mark themselves with `CACHEDIR.TAG`, as cargo's `target` does.
/// With nothing `withheld`, as for a grader, `.env*` stays too.
pub fn store_folder(folder: &Path, withheld: Option<&Withheld>, store: &Store) -> io::Result<Hash> {
    let files = Files::open(folder)?;
    let (mut tree, mut bytes) = (Tree::new(), 0);
    files.walk(Path::new("."), |found| {
        let is_output = |path: PathBuf| RunFolder::is_one(&path) || path.join("CACHEDIR.TAG").exists();

        if withheld.is_some_and(|withheld| withheld.holds(&found))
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
        tree.extend(
            Entry::of(&files, &found, || store.put(files.read(found.path)?.0))?
                .map(|entry| (tree::key(found.path), entry)),
        );
        Ok(Skip::Nothing)
    })?;
    store.put_value(&tree)
}
