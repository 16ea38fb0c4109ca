//! A folder's contents as data, and the way back to files.

use crate::{Files, Found};
use cap_std::fs::{MetadataExt, OpenOptions, OpenOptionsExt};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs::Permissions,
    io,
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::Path,
};
use troupe_journal::{Hash, Store};

/// By path, as bytes. A folder sorts before what it holds.
pub type Tree = BTreeMap<Vec<u8>, Entry>;

/// Stored in run folders, so it only gains variants.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Entry {
    Folder,
    File { content: Hash, mode: u32 },
    Link { target: Vec<u8> },
}

pub fn key(path: &Path) -> Vec<u8> {
    path.as_os_str().as_bytes().to_vec()
}

pub fn path(key: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(key))
}

impl Entry {
    /// `None` for a pipe, a socket or a device.
    pub fn of(files: &Files, found: &Found, hash: impl FnOnce() -> io::Result<Hash>) -> io::Result<Option<Self>> {
        Ok(match found.metadata {
            folder if folder.is_dir() => Some(Self::Folder),
            link if link.is_symlink() => Some(Self::Link { target: key(&files.dir.read_link_contents(found.path)?) }),
            file if file.is_file() => Some(Self::File { content: hash()?, mode: file.mode() & 0o777 }),
            _ => None,
        })
    }

    pub fn copy(&self, from: &Store, to: &Store) -> io::Result<()> {
        if let Self::File { content, .. } = self { from.copy(*content, to) } else { Ok(()) }
    }

    /// Makes the entry at `at`, in place of whatever is there. A folder keeps what it holds.
    pub fn replace(&self, at: &Path, files: &Files, store: &Store) -> io::Result<()> {
        match self {
            Self::Folder => make_folder(files, at),
            _ => clear(files, at).and_then(|()| self.write(at, files, store)),
        }
    }

    /// Makes the entry at `at`, where nothing is yet.
    fn write(&self, at: &Path, files: &Files, store: &Store) -> io::Result<()> {
        match self {
            Self::Folder => files.dir.create_dir(at),
            Self::Link { target } => files.dir.symlink_contents(path(target), at),
            Self::File { content, mode } => {
                let mut file =
                    files.dir.open_with(at, OpenOptions::new().write(true).create_new(true).mode(0o600))?.into_std();
                store.get(*content, &mut file)?;
                file.set_permissions(Permissions::from_mode(*mode))
            }
        }
    }
}

/// Copies a stored tree, with its files, to another run's store.
pub fn copy_tree(tree: Hash, from: &Store, to: &Store) -> io::Result<()> {
    from.get_value::<Tree>(tree)?.values().try_for_each(|entry| entry.copy(from, to)).and_then(|()| from.copy(tree, to))
}

/// Writes a stored tree into an empty folder.
pub fn lay_out(tree: Hash, files: &Files, store: &Store) -> io::Result<()> {
    store.get_value::<Tree>(tree)?.iter().try_for_each(|(key, entry)| entry.write(path(key), files, store))
}

/// Writes a stored tree over a folder's own files. A link in the way is replaced, never followed.
pub fn lay_over(tree: Hash, files: &Files, store: &Store) -> io::Result<()> {
    store.get_value::<Tree>(tree)?.iter().try_for_each(|(key, entry)| entry.replace(path(key), files, store))
}

/// Writes one file as [`lay_over`] would.
pub fn put_file(files: &Files, at: &Path, content: &[u8]) -> io::Result<()> {
    make_room(files, at)?;
    // A script that a grader brings can be run by its name.
    let mode = if content.starts_with(b"#!") { 0o755 } else { 0o644 };
    io::Write::write_all(
        &mut files.dir.open_with(at, OpenOptions::new().write(true).create_new(true).mode(mode))?,
        content,
    )
}

/// Leaves nothing at `at`, and folders on the way there.
pub fn make_room(files: &Files, at: &Path) -> io::Result<()> {
    make_parents(files, at).and_then(|()| clear(files, at))
}

pub fn make_parents(files: &Files, at: &Path) -> io::Result<()> {
    let parents = at.ancestors().skip(1).filter(|parent| parent.file_name().is_some());
    Vec::from_iter(parents).into_iter().rev().try_for_each(|parent| make_folder(files, parent))
}

fn make_folder(files: &Files, at: &Path) -> io::Result<()> {
    match files.dir.symlink_metadata(at) {
        Ok(found) if found.is_dir() => Ok(()),
        _ => clear(files, at).and_then(|()| files.dir.create_dir(at)),
    }
}

pub fn clear(files: &Files, at: &Path) -> io::Result<()> {
    match files.dir.symlink_metadata(at) {
        Ok(found) if found.is_dir() => files.dir.remove_dir_all(at),
        Ok(_) => files.dir.remove_file(at),
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(()),
        Err(error) => Err(error),
    }
}
