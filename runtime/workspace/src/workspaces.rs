//! Lays bases out under the run's `work` folder.

use crate::{
    Files,
    tree::{self, Tree},
};
use std::{
    collections::HashMap,
    fs, io,
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
};
use troupe_journal::{Hash, RunFolder, Store};

pub struct Workspaces {
    folder: PathBuf,
    store: Arc<Store>,
    bases: Mutex<HashMap<Option<Hash>, Arc<Workspace>>>,
}

pub struct Workspace {
    pub files: Files,
}

impl Workspaces {
    pub fn new(run: &RunFolder, store: Arc<Store>) -> Self {
        Self { folder: run.file("work"), store, bases: Mutex::default() }
    }

    /// The files of `base`, or none. Nothing can write to them, so all trials share one copy.
    pub fn shared(&self, base: Option<Hash>) -> io::Result<Arc<Workspace>> {
        let mut bases = self.bases.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(workspace) = bases.get(&base) {
            return Ok(workspace.clone());
        }
        let path = self.folder.join(base.map(|base| base.digest()).unwrap_or_default().to_string());
        fs::create_dir_all(&path)?;
        let files = Files::open(&path)?;
        let tree: Tree = base.map(|base| self.store.get_value(base)).transpose()?.unwrap_or_default();
        tree.iter().try_for_each(|(key, entry)| entry.write(tree::path(key), &files, &self.store))?;
        Ok(bases.entry(base).or_insert(Arc::new(Workspace { files })).clone())
    }

    pub fn clear(&self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}
