//! A workspace as every trial first sees it, after `setup`, and the making of private copies.

use crate::{
    Area,
    hashes::Stamp,
    snapshot,
    tree::{self, Entry, Tree},
};
use memchr::memmem;
use std::{
    collections::HashSet,
    fs::{self, File},
    io,
    os::unix::{ffi::OsStrExt, fs::symlink},
    path::{Path, PathBuf},
    sync::Arc,
};
use troupe_journal::{Hash, Store};
use walkdir::WalkDir;

/// Scripts and settings that name their own folder are small.
const MAX_RELOCATED: u64 = 1 << 20;

pub struct Base {
    pub area: Arc<Area>,
    /// What diffs start from. It is empty for a base that no trial writes to.
    pub(crate) baseline: Tree,
    /// Files and links, from the area's root, in which `setup` wrote the area's own path, as a virtual environment
    /// does. Left alone they would send each trial's tests to the base's code.
    relocated: HashSet<PathBuf>,
}

impl Base {
    /// For trials that only read.
    pub fn shared(area: Area) -> Self {
        Self { area: area.into(), baseline: Tree::new(), relocated: HashSet::new() }
    }

    /// Tells the file tools which files git tracks.
    pub fn track(area: &Area, source: Hash, store: &Store) -> io::Result<()> {
        store.get_value::<Tree>(source).map(|tree| drop(area.files.tracked.set(tree.into())))
    }

    /// Makes `area`, a copy that was opened again or just made, know what the base knows.
    pub fn adopt(&self, area: Area) -> Area {
        self.area.files.tracked.get().into_iter().for_each(|tracked| drop(area.files.tracked.set(tracked.clone())));
        area
    }

    /// `bytes` of a relocated file in `from`, as they would be in `to`.
    pub(crate) fn relocate(&self, path: &Path, bytes: Vec<u8>, from: &Area, to: &Area) -> Vec<u8> {
        let [from, to] = [from, to].map(|area| area.root().as_os_str().as_bytes());
        if self.is_relocated(path) { replace(bytes, from, to) } else { bytes }
    }

    pub(crate) fn is_relocated(&self, path: &Path) -> bool {
        !self.relocated.is_empty() && self.relocated.contains(&Path::new("files").join(path))
    }

    /// For trials that get a copy. `source` is the stored tree that `area` was laid out from.
    pub fn copied(area: Area, source: Option<Hash>, was_set_up: bool, store: &Store) -> io::Result<Self> {
        let baseline = source.map(|source| store.get_value(source)).transpose()?.unwrap_or_default();
        let mut base = Self { baseline, ..Self::shared(area) };
        if was_set_up {
            base.relocated = base.find_own_path()?;
            base.baseline = snapshot::scan(&base.area, &base)?;
        }
        Ok(base)
    }

    /// Keeps modes, links and times.
    pub fn copy_to(&self, root: PathBuf) -> io::Result<Area> {
        let area = Area::create(root)?;
        let (old, new) = (self.area.root().as_os_str().as_bytes(), area.root().as_os_str().as_bytes());
        let mut hashes = Vec::new();
        for entry in self.entries() {
            let (entry, inner) = entry?;
            let (to, kind) = (area.root().join(&inner), entry.file_type());
            if kind.is_dir() {
                fs::create_dir(&to)?;
            } else if kind.is_symlink() {
                symlink(tree::path(&replace(tree::key(&fs::read_link(entry.path())?), old, new)), &to)?;
            } else if kind.is_file() {
                let (metadata, mut copy) = (entry.metadata()?, File::create_new(&to)?);
                match self.relocated.contains(&inner) {
                    true => io::copy(&mut &replace(fs::read(entry.path())?, old, new)[..], &mut copy)?,
                    false => io::copy(&mut File::open(entry.path())?, &mut copy)?,
                };
                copy.set_permissions(metadata.permissions())?;
                copy.set_modified(metadata.modified()?)?;
                if let Some(Entry::File { content, .. }) =
                    inner.strip_prefix("files").ok().and_then(|path| self.baseline.get(path.as_os_str().as_bytes()))
                {
                    hashes.push((Stamp::of(&copy.metadata()?), *content));
                }
            }
        }
        area.hashes.keep(hashes, Stamp::now(area.root())?);
        Ok(area)
    }

    /// All that is in `files` and `home`, each with its path from the root.
    fn entries(&self) -> impl Iterator<Item = io::Result<(walkdir::DirEntry, PathBuf)>> {
        let walks = ["files", "home"].map(|name| WalkDir::new(self.area.root().join(name)).min_depth(1));
        walks.into_iter().flatten().map(|entry| {
            let entry = entry?;
            let inner = entry.path().strip_prefix(self.area.root()).map(Path::to_owned).map_err(io::Error::other)?;
            Ok((entry, inner))
        })
    }

    fn find_own_path(&self) -> io::Result<HashSet<PathBuf>> {
        let (own_path, mut found) = (memmem::Finder::new(self.area.root().as_os_str().as_bytes()), HashSet::new());
        for entry in self.entries() {
            let (entry, inner) = entry?;
            let content = match entry.file_type() {
                link if link.is_symlink() => tree::key(&fs::read_link(entry.path())?),
                file if file.is_file() && entry.metadata()?.len() <= MAX_RELOCATED => fs::read(entry.path())?,
                _ => continue,
            };
            found.extend((own_path.find(&content).is_some() && !content.contains(&0)).then_some(inner));
        }
        Ok(found)
    }
}

fn replace(mut bytes: Vec<u8>, old: &[u8], new: &[u8]) -> Vec<u8> {
    for at in Vec::from_iter(memmem::find_iter(&bytes, old)).into_iter().rev() {
        bytes.splice(at..at + old.len(), new.iter().copied());
    }
    bytes
}
