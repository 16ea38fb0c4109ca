//! Stores how a workspace differs from its base, and puts that back.

use crate::{
    Area, Base, Files, Skip, diff,
    hashes::Stamp,
    tree::{self, Entry, Tree},
};
use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Read},
    path::{Path, PathBuf},
};
use troupe_journal::{Hash, Store};

/// Stored in run folders: each path that differs, with what is there now.
pub(crate) type Changes = Vec<(Vec<u8>, Option<Entry>)>;

pub struct Saved {
    pub changes: Hash,
    pub patch: Hash,
    pub diff: String,
}

/// Leaves out what git ignores and what is plainly a cache, unless the base has it.
pub(crate) fn scan(area: &Area, base: &Base) -> io::Result<Tree> {
    let (files, mut tree) = (&area.files, Tree::new());
    let (known, started, mut hashes) = (area.hashes.take(), Stamp::now(area.root())?, Vec::new());
    files.walk(Path::new("."), |found| {
        let key = tree::key(found.path);
        let is_cache = || found.path.ends_with("__pycache__") || files.dir.exists(found.path.join("CACHEDIR.TAG"));
        if !base.baseline.contains_key(&key) && (found.is_ignored || (found.metadata.is_dir() && is_cache())) {
            return Ok(Skip::Children);
        }
        // A file that differs only by the path of its own workspace has not changed.
        let as_in_base = |bytes| base.relocate(found.path, bytes, area, &base.area);
        let stamp = Stamp::of_found(found.metadata);
        let hash = || known.get(&stamp).map_or_else(|| Hash::of(files.read(found.path)?.0), |hash| Ok(*hash));
        let entry = match Entry::of(files, &found, hash)? {
            Some(Entry::File { mode, .. }) if base.is_relocated(found.path) => {
                Some(Entry::File { content: Hash::of(&as_in_base(files.dir.read(found.path)?)[..])?, mode })
            }
            Some(Entry::Link { target }) => Some(Entry::Link { target: as_in_base(target) }),
            entry @ Some(Entry::File { content, .. }) => {
                hashes.push((stamp, content));
                entry
            }
            entry => entry,
        };
        tree.extend(entry.map(|entry| (key, entry)));
        Ok(Skip::Nothing)
    })?;
    area.hashes.keep(hashes, started);
    Ok(tree)
}

impl Base {
    /// Undoes what has happened to each path that `undo` picks since the snapshot `changes`, and lists those paths.
    /// `undo` is also told whether the path is a new folder.
    pub fn revert(
        &self,
        area: &Area,
        changes: Option<Hash>,
        store: &Store,
        undo: impl Fn(&Path, bool) -> bool,
    ) -> io::Result<Vec<PathBuf>> {
        let changes = merged(changes.as_slice(), store)?;
        let now = area.despite_modes(|| scan(area, self))?;
        let then = |key| self.entry(&changes, key);
        let mut undone = Vec::new();
        let is_new_folder = |key| then(key).is_none() && now.get(key) == Some(&Entry::Folder);
        for key in self.differing(&changes, &now).into_iter().filter(|key| undo(tree::path(key), is_new_folder(*key))) {
            let path = tree::path(key);
            then(key).map_or(Ok(()), |_| area.despite_modes(|| tree::make_parents(&area.files, path)))?;
            area.despite_modes(|| match then(key) {
                None => tree::clear(&area.files, path),
                Some(Entry::File { mode, .. }) if !changes.contains_key(key) => {
                    let content =
                        store.put(&self.relocate(path, self.area.files.dir.read(path)?, &self.area, area)[..])?;
                    Entry::File { content, mode: *mode }.replace(path, &area.files, store)
                }
                Some(entry) => entry.replace(path, &area.files, store),
            })?;
            undone.push(path.to_owned());
        }
        Ok(undone)
    }

    /// Stores what has changed since `layers` were laid over the base, if anything has.
    pub fn checkpoint(&self, area: &Area, layers: &[Hash], store: &Store) -> io::Result<Option<Hash>> {
        let changes = self.keep(area, &merged(layers, store)?, store)?;
        (!changes.is_empty()).then(|| store.put_value(&changes)).transpose()
    }

    /// The caller syncs the store.
    pub fn snapshot(&self, area: &Area, store: &Store) -> io::Result<Saved> {
        let changes = self.keep(area, &Merged::new(), store)?;
        let mut patch = String::new();
        for (key, entry) in &changes {
            let path = tree::path(key);
            diff::write(
                &mut patch,
                key,
                side(&self.area.files, path, self.baseline.get(key))?,
                side(&area.files, path, entry.as_ref())?,
            );
        }
        Ok(Saved { changes: store.put_value(&changes)?, patch: store.put(patch.as_bytes())?, diff: patch })
    }

    /// Lists what differs from the base with `since`, and stores those files.
    fn keep(&self, area: &Area, since: &Merged, store: &Store) -> io::Result<Changes> {
        let now = area.despite_modes(|| scan(area, self))?;
        let kept = |key: &Vec<u8>| {
            let mut entry = now.get(key).cloned();
            if let Some(Entry::File { content, .. }) = &mut entry {
                *content = store.put(area.files.read(tree::path(key))?.0)?;
            }
            Ok((key.clone(), entry))
        };
        self.differing(since, &now).into_iter().map(kept).collect()
    }

    fn differing<'a>(&'a self, changes: &'a Merged, now: &'a Tree) -> BTreeSet<&'a Vec<u8>> {
        let keys = now.keys().chain(changes.keys()).chain(self.baseline.keys());
        keys.filter(|key| now.get(*key) != self.entry(changes, key)).collect()
    }

    fn entry<'a>(&'a self, changes: &'a Merged, key: &[u8]) -> Option<&'a Entry> {
        changes.get(key).map_or_else(|| self.baseline.get(key), Option::as_ref)
    }
}

/// Several lists of changes as one, in which the last for a path wins.
type Merged = BTreeMap<Vec<u8>, Option<Entry>>;

fn merged(layers: &[Hash], store: &Store) -> io::Result<Merged> {
    let mut merged = Merged::new();
    layers.iter().try_for_each(|layer| store.get_value::<Changes>(*layer).map(|changes| merged.extend(changes)))?;
    Ok(merged)
}

fn side(files: &Files, path: &Path, entry: Option<&Entry>) -> io::Result<Option<diff::Side>> {
    Ok(match entry {
        None | Some(Entry::Folder) => None,
        Some(Entry::Link { target }) => Some(diff::Side { mode: 0o120_000, content: target.clone() }),
        Some(Entry::File { mode, .. }) => {
            let mut content = Vec::new();
            files.read(path)?.0.take(diff::MAX_TEXT as u64 + 1).read_to_end(&mut content)?;
            Some(diff::Side { mode: if mode & 0o100 == 0 { 0o100_644 } else { 0o100_755 }, content })
        }
    })
}

impl Area {
    /// Takes a new copy of a base to one of its snapshots.
    pub fn restore(&self, changes: Hash, store: &Store) -> io::Result<()> {
        let changes: Changes = store.get_value(changes)?;
        // Children go before their parents, so that no path leads through something that has changed its kind.
        changes
            .iter()
            .rev()
            .filter(|(_, entry)| entry.is_none())
            .try_for_each(|(key, _)| tree::clear(&self.files, tree::path(key)))?;
        let mut present = changes.iter().filter_map(|(key, entry)| Some((tree::path(key), entry.as_ref()?)));
        present.try_for_each(|(path, entry)| entry.replace(path, &self.files, store))
    }
}

/// Copies a snapshot, with its files, to another run's store.
pub fn copy_changes(changes: Hash, from: &Store, to: &Store) -> io::Result<()> {
    let mut entries = from.get_value::<Changes>(changes)?.into_iter().filter_map(|(_, entry)| entry);
    entries.try_for_each(|entry| entry.copy(from, to)).and_then(|()| from.copy(changes, to))
}
