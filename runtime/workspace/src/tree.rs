//! A folder's contents as data, and the way back to files.

use crate::{Files, Found};
use cap_std::fs::{MetadataExt, OpenOptions, OpenOptionsExt};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    ffi::OsStr,
    fs::{File, Permissions},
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
    pub fn of(files: &Files, found: &Found, hash: impl FnOnce(File) -> io::Result<Hash>) -> io::Result<Option<Self>> {
        Ok(match found.metadata {
            folder if folder.is_dir() => Some(Self::Folder),
            link if link.is_symlink() => Some(Self::Link { target: key(&files.dir.read_link_contents(found.path)?) }),
            file if file.is_file() => {
                Some(Self::File { content: hash(files.read(found.path)?.0)?, mode: file.mode() & 0o777 })
            }
            _ => None,
        })
    }

    /// Makes the entry at `at`, where nothing is yet.
    pub fn write(&self, at: &Path, files: &Files, store: &Store) -> io::Result<()> {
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
