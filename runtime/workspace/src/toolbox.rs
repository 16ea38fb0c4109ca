//! Merges the roots of a toolbox into one tree, in which the last root's file of each name wins.

use crate::{
    Files, Found, Skip,
    tree::{self, Entry, Tree},
};
use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
};
use troupe_journal::Hash;

const MAX_FILES: usize = 5000;
const MAX_BYTES: u64 = 250 << 20;

/// `keep` stores a file's content.
pub fn merge_toolbox(roots: &[PathBuf], keep: impl Fn(File) -> io::Result<Hash>) -> io::Result<Tree> {
    let (mut tree, mut count, mut bytes) = (Tree::new(), 0, 0);
    for root in roots {
        let root = root.canonicalize().map_err(|error| io::Error::other(format!("{}: {error}", root.display())))?;
        let files = Files::open(&root)?;
        files.walk(Path::new("."), |found| {
            if !found.metadata.is_dir() {
                (count, bytes) = (count + 1, bytes + found.metadata.len());
            }
            if count > MAX_FILES || bytes > MAX_BYTES {
                return Err(io::Error::other(format!(
                    "it is over the limit of {MAX_FILES} files or {} MiB",
                    MAX_BYTES >> 20
                )));
            }
            let entry = if found.metadata.is_symlink() {
                Some(link(&root, &found)?)
            } else {
                Entry::of(&files, &found, || keep(files.read(found.path)?.0))?
            };
            let Some(entry) = entry else { return Ok(Skip::Nothing) };
            let is_folder = entry == Entry::Folder;
            if tree.insert(tree::key(found.path), entry) == Some(Entry::Folder) && !is_folder {
                tree.retain(|key, _| tree::path(key) == found.path || !tree::path(key).starts_with(found.path));
            }
            Ok(Skip::Nothing)
        })?;
    }
    Ok(tree)
}

/// Made relative, so that it leads to the same name in the merged folder.
fn link(root: &Path, found: &Found) -> io::Result<Entry> {
    let path = root.join(found.path);
    let inside = path.canonicalize().ok().and_then(|real| Some(real.strip_prefix(root).ok()?.to_owned()));
    let inside = inside
        .ok_or_else(|| io::Error::other(format!("the link {} leads out of its root, or nowhere", path.display())))?;
    let up: PathBuf = found.path.iter().skip(1).map(|_| "..").chain(["."]).collect();
    Ok(Entry::Link { target: tree::key(&up.join(inside)) })
}
