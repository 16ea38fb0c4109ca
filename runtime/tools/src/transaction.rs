//! Changes to several files that happen whole or not at all. Every tool that writes goes through one.

use crate::tool::explain;
use cap_std::fs::Permissions;
use std::{
    io::{self, Read},
    path::{Path, PathBuf},
};
use troupe_policy::MARKER;
use troupe_workspace::Files;

const MAX_FILE: u64 = 64 << 20;

pub struct Transaction<'a> {
    files: &'a Files,
    changes: Vec<Change>,
}

struct Change {
    path: PathBuf,
    before: Option<Vec<u8>>,
    after: Option<Vec<u8>>,
    permissions: Option<Permissions>,
}

impl<'a> Transaction<'a> {
    pub fn new(files: &'a Files) -> Self {
        Self { files, changes: Vec::new() }
    }

    pub fn exists(&mut self, path: &str) -> Result<bool, String> {
        Ok(self.change(path)?.after.is_some())
    }

    /// The file as the changes so far leave it.
    pub fn text(&mut self, path: &str) -> Result<String, String> {
        let bytes = self.change(path)?.after.clone().ok_or_else(|| format!("{path} does not exist"))?;
        String::from_utf8(bytes).map_err(|_| format!("{path} is not UTF-8 text, so it cannot be edited in place"))
    }

    /// `None` deletes the file.
    pub fn set(&mut self, path: &str, text: Option<String>) -> Result<(), String> {
        let change = self.change(path)?;
        let had = String::from_utf8_lossy(change.before.as_deref().unwrap_or_default()).matches(MARKER).count();
        if text.as_ref().is_some_and(|text| text.matches(MARKER).count() > had) {
            return Err(format!(
                "`{MARKER}` stands for a secret, and writing it would destroy the real value; edit around it"
            ));
        }
        change.after = text.map(String::into_bytes);
        Ok(())
    }

    pub fn make_executable(&mut self, path: &str) -> Result<(), String> {
        self.change(path).map(|change| change.permissions = Some(cap_std::fs::PermissionsExt::from_mode(0o755)))
    }

    /// Moves a file, with its mode.
    pub fn rename(&mut self, from: &str, to: &str) -> Result<(), String> {
        if self.exists(to)? || !self.exists(from)? {
            return Err(format!("cannot move {from} to {to}: the first must exist, and the second must not"));
        }
        let source = self.change(from)?;
        let moved = (source.after.take(), source.permissions.clone());
        let target = self.change(to)?;
        (target.after, target.permissions) = moved;
        Ok(())
    }

    pub fn commit(self) -> Result<(), String> {
        let mut made_folders = Vec::new();
        for (done, change) in self.changes.iter().enumerate() {
            let parents = change.path.ancestors().skip(1).filter(|parent| parent.file_name().is_some());
            made_folders.splice(..0, parents.filter(|parent| !self.files.dir.exists(parent)));
            if let Err(error) = self.put(change, &change.after) {
                self.changes[..done].iter().rev().for_each(|change| drop(self.put(change, &change.before)));
                made_folders.iter().for_each(|folder| drop(self.files.dir.remove_dir(folder)));
                return Err(explain(&change.path)(error));
            }
        }
        Ok(())
    }

    /// By way of another name, so that a crash never leaves half a file.
    fn put(&self, change: &Change, content: &Option<Vec<u8>>) -> io::Result<()> {
        let dir = &self.files.dir;
        let Some(content) = content else {
            return if dir.exists(&change.path) { dir.remove_file(&change.path) } else { Ok(()) };
        };
        change
            .path
            .parent()
            .filter(|parent| parent.file_name().is_some())
            .map_or(Ok(()), |parent| dir.create_dir_all(parent))?;
        let draft = change.path.with_file_name(".troupe-draft");
        let _ = dir.remove_file(&draft);
        let written = dir
            .write(&draft, content)
            .and_then(|()| change.permissions.clone().map_or(Ok(()), |mode| dir.set_permissions(&draft, mode)));
        written.and_then(|()| dir.rename(&draft, dir, &change.path)).inspect_err(|_| drop(dir.remove_file(&draft)))
    }

    fn change(&mut self, written: &str) -> Result<&mut Change, String> {
        let change = Change::of(self.files, &self.files.relative(written)).map_err(explain(Path::new(written)))?;
        let position = self.changes.iter().position(|earlier| earlier.path == change.path).unwrap_or_else(|| {
            self.changes.push(change);
            self.changes.len() - 1
        });
        Ok(&mut self.changes[position])
    }
}

impl Change {
    /// A link inside the workspace stands for what it points to.
    fn of(files: &Files, path: &Path) -> io::Result<Self> {
        let (file, size) = match files.read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Ok(Self { path: path.to_owned(), before: None, after: None, permissions: None });
            }
            opened => opened?,
        };
        if size > MAX_FILE {
            return Err(io::Error::other(format!("the file is over the limit of {} MiB", MAX_FILE >> 20)));
        }
        let (permissions, mut bytes) = (Some(Permissions::from_std(file.metadata()?.permissions())), Vec::new());
        file.take(size).read_to_end(&mut bytes)?;
        Ok(Self { path: files.dir.canonicalize(path)?, before: Some(bytes.clone()), after: Some(bytes), permissions })
    }
}
