//! All that a trial has done to its files, for another machine to go on with. Unlike a snapshot, it has `.git` and what
//! git ignores.

use crate::{
    Area, Base,
    snapshot::Changes,
    tree::{self, Entry},
};
use std::{collections::BTreeMap, fs, io, os::unix::fs::MetadataExt, path::Path};
use troupe_journal::{Hash, Store};
use walkdir::WalkDir;

const MAX_BYTES: u64 = 256 << 20;

/// Leaves out caches that mark themselves, which can be built again.
fn list(top: &Path) -> io::Result<BTreeMap<Vec<u8>, fs::Metadata>> {
    let is_cache = |entry: &walkdir::DirEntry| entry.file_type().is_dir() && entry.path().join("CACHEDIR.TAG").exists();
    let listed = |entry: walkdir::Result<walkdir::DirEntry>| {
        let entry = entry?;
        Ok((tree::key(entry.path().strip_prefix(top).map_err(io::Error::other)?), entry.metadata()?))
    };
    WalkDir::new(top).min_depth(1).into_iter().filter_entry(|entry| !is_cache(entry)).map(listed).collect()
}

impl Base {
    /// For [`Area::restore`], after the last snapshot. `None` if it is too much, or a grader's files are among it.
    pub fn pack(&self, area: &Area, store: &Store) -> io::Result<Option<Hash>> {
        let (before, now) = (list(self.area.files.path())?, list(area.files.path())?);
        let target =
            |area: &Area, key: &[u8]| area.files.dir.read_link_contents(tree::path(key)).map(|to| tree::key(&to));
        // A copy keeps its files' times.
        let is_same = |key: &Vec<u8>, new: &fs::Metadata| match before.get(key) {
            Some(old) if old.is_symlink() && new.is_symlink() => {
                target(area, key).ok().map(|to| self.relocate(tree::path(key), to, area, &self.area))
                    == target(&self.area, key).ok()
            }
            Some(old) if old.is_file() => (old.mode(), old.modified().ok()) == (new.mode(), new.modified().ok()),
            old => old.is_some_and(fs::Metadata::is_dir) && new.is_dir(),
        };
        let changed = Vec::from_iter(now.iter().filter(|(key, new)| !is_same(key, new)));
        if area.has_been_graded() || changed.iter().map(|(_, new)| new.len()).sum::<u64>() > MAX_BYTES {
            return Ok(None);
        }
        let mut changes: Changes =
            before.keys().filter(|key| !now.contains_key(*key)).map(|key| (key.clone(), None)).collect();
        for (key, new) in changed {
            let entry = match new {
                folder if folder.is_dir() => Entry::Folder,
                link if link.is_symlink() => Entry::Link { target: target(area, key)? },
                file if file.is_file() => {
                    Entry::File { content: store.put(area.files.read(tree::path(key))?.0)?, mode: file.mode() & 0o777 }
                }
                _ => continue,
            };
            changes.push((key.clone(), Some(entry)));
        }
        store.put_value(&changes).map(Some)
    }
}
