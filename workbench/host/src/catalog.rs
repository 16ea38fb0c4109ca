//! An index of every run and session, in sled. It is only a cache: [`crate::follow`] fills it from the run folders.
//!
//! ```text
//! e ID                  a session          R RUN, C RUN   a run of trials, a chat's run
//! t TIME ID             newest first       c CHAT         the session of a chat that has a name of its own
//! p PROJECT TIME ID     in one project     w ID           those that wait for a person
//! ```

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{
    collections::HashMap,
    io,
    ops::Bound,
    path::{Path, PathBuf},
    sync::Mutex,
};
use troupe_journal::{RunFolder, codec};
use troupe_scenarios::{Digest, Stage};
use troupe_session::{Cell, Status, Text, TrialId};

/// A catalog that was written under any other is rebuilt.
const VERSION: &str = concat!("1 ", env!("CARGO_PKG_VERSION"));
const CACHE_BYTES: u64 = 1 << 20;

pub struct Catalog {
    tree: sled::Db,
    turns: [Mutex<()>; 32],
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: String,
    pub chat: String,
    pub run: String,
    pub folder: PathBuf,
    pub project: PathBuf,
    pub scenario: Text,
    pub title: String,
    pub is_chat: bool,
    /// A fork is not.
    pub is_root: bool,
    /// `None` in a chat that has had no request.
    pub trial: Option<TrialId>,
    pub cell: Cell,
    pub status: Status,
    pub is_live: bool,
    pub stage: Option<Stage>,
    pub waiting: usize,
    pub scores: Vec<(Text, f64)>,
    /// With its judges'.
    pub dollars: f64,
    pub is_priced: bool,
    pub created_ms: u64,
    pub modified_ms: u64,
    /// Where its last record starts in the journal.
    pub last: u64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunEntry {
    pub run: String,
    pub name: Text,
    pub folder: PathBuf,
    pub project: PathBuf,
    /// If it is a chat: that session.
    pub session: Option<String>,
    pub started_ms: u64,
    pub is_live: bool,
    pub is_cancelled: bool,
    pub total: u64,
    pub completed: u64,
    pub errored: u64,
    pub waiting: u64,
    pub dollars: f64,
    pub unpriced: u64,
    /// How much of its journal is in the catalog.
    pub length: u64,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Query {
    /// Forks too, and sessions whose folder is gone.
    all: bool,
    pub project: Option<PathBuf>,
    run: Option<String>,
    chats: Option<bool>,
    status: Option<String>,
    search: Option<String>,
}

impl Entry {
    pub fn run_folder(&self) -> Result<RunFolder, troupe_journal::Error> {
        RunFolder::at(&self.folder)
    }

    fn listings(&self) -> impl Iterator<Item = Vec<u8>> {
        let (time, id) = ((!self.modified_ms).to_be_bytes(), self.id.as_bytes());
        let waiting = (self.waiting > 0).then(|| key(b'w', &self.id));
        let alias = (self.chat != self.id).then(|| key(b'c', &self.chat));
        [[b"t", &time[..], id].concat(), [&of_project(&self.project), &time[..], id].concat()]
            .into_iter()
            .chain(waiting)
            .chain(alias)
    }
}

impl Catalog {
    /// One that cannot be read from end to end is replaced by an empty one.
    pub fn open(path: &Path) -> io::Result<Self> {
        let open = || sled::Config::new().path(path).cache_capacity(CACHE_BYTES).open();
        // sled counts a page against its cache only after 64 looks into its shard, so a bare scan would load 16,000 pages.
        let is_readable =
            |tree: &sled::Db| tree.iter().keys().all(|key| key.and_then(|key| tree.contains_key(key)).unwrap_or(false));
        let is_sound = |tree: &sled::Db| {
            tree.get("v").is_ok_and(|found| found.is_some_and(|found| found == VERSION)) && is_readable(tree)
        };
        let tree = match std::panic::catch_unwind(|| open().ok().filter(is_sound)) {
            Ok(Some(tree)) => tree,
            _ => {
                let _ = std::fs::remove_dir_all(path).or_else(|_| std::fs::remove_file(path));
                open().and_then(|tree| tree.insert("v", VERSION).map(|_| tree))?
            }
        };
        Ok(Self { tree, turns: Default::default() })
    }

    pub fn flush(&self) {
        let _ = self.tree.flush();
    }

    /// The lock under which a session with this id is made.
    pub fn turn_of(&self, id: &str) -> &Mutex<()> {
        &self.turns[Digest::of(id.as_bytes()).0 as usize % self.turns.len()]
    }

    pub fn session(&self, id: &str) -> io::Result<Option<Entry>> {
        self.get(key(b'e', id))
    }

    pub fn chat(&self, name: &str) -> io::Result<Option<Entry>> {
        let id = self.get::<(String,)>(key(b'c', name))?.map(|(id,)| id);
        Ok(self.session(id.as_deref().unwrap_or(name))?.filter(|entry| entry.chat == name))
    }

    pub fn run(&self, run: &str) -> io::Result<Option<RunEntry>> {
        self.get(key(b'R', run))?.map_or_else(|| self.get(key(b'C', run)), |entry| Ok(Some(entry)))
    }

    /// Puts `new` in the place of `old`.
    pub fn replace(&self, old: Option<&Entry>, new: Option<&Entry>) -> io::Result<()> {
        let mut batch = sled::Batch::default();
        old.into_iter().flat_map(|old| old.listings().chain([key(b'e', &old.id)])).for_each(|key| batch.remove(key));
        if let Some(new) = new {
            // Enough for the usual filter, with no look at the entry.
            let listed = sled::IVec::from(codec::encoded(&(&new.id, new.is_root, new.is_chat, &new.project))?);
            new.listings().for_each(|key| batch.insert(key, listed.clone()));
            batch.insert(key(b'e', &new.id), codec::encoded(new)?);
        }
        Ok(self.tree.apply_batch(batch)?)
    }

    pub fn put_run(&self, run: &RunEntry) -> io::Result<()> {
        Ok(self.tree.insert(run_key(run), codec::encoded(run)?).map(drop)?)
    }

    pub fn remove_run(&self, run: &RunEntry) -> io::Result<()> {
        Ok(self.tree.remove(run_key(run)).map(drop)?)
    }

    pub fn sessions_of(&self, run: &RunEntry) -> impl Iterator<Item = io::Result<Entry>> {
        let chat = run.session.as_ref().and_then(|id| self.session(id).transpose());
        chat.into_iter().chain(self.values(key(b'e', &format!("{}.", run.run))))
    }

    pub fn waiting(&self) -> impl Iterator<Item = io::Result<String>> {
        self.values::<(String,)>(b"w".into()).map(|listed| Ok(listed?.0))
    }

    pub fn all_runs(&self) -> impl Iterator<Item = io::Result<RunEntry>> {
        self.values(b"C".into()).chain(self.values(b"R".into()))
    }

    /// A page of those that are no chats, newest first, and the cursor of the next.
    pub fn runs(&self, cursor: Option<&str>, limit: usize) -> io::Result<(Vec<RunEntry>, Option<String>)> {
        let older = self.tree.range(b"R".to_vec()..cursor.map_or(b"S".to_vec(), |run| key(b'R', run))).values().rev();
        let mut runs = older.take(limit + 1).map(|run| codec::decode(&run?)).collect::<io::Result<Vec<RunEntry>>>()?;
        let has_more = runs.drain(limit.min(runs.len())..).count() > 0;
        let next = runs.last().filter(|_| has_more).map(|last| last.run.clone());
        Ok((runs, next))
    }

    /// A page, the last changed first, and its last key if there is more.
    pub fn sessions(
        &self,
        query: &Query,
        after: Option<Vec<u8>>,
        limit: usize,
    ) -> io::Result<(Vec<Entry>, Option<sled::IVec>)> {
        let prefix = query.project.as_deref().map_or(b"t".into(), of_project);
        let start = after.map_or(Bound::Included(prefix.clone()), Bound::Excluded);
        let (mut entries, mut last, mut exists) = (Vec::new(), None, HashMap::new());
        let search = query.search.as_deref().map(str::to_lowercase);
        for pair in self.tree.range((start, Bound::Unbounded)) {
            let (key, listed) = pair?;
            if !key.starts_with(&prefix) {
                break;
            }
            let (id, is_root, is_chat, project): (String, bool, bool, PathBuf) = codec::decode(&listed)?;
            let is_listed = query.chats.is_none_or(|chats| chats == is_chat)
                && query.run.as_ref().is_none_or(|run| id.strip_prefix(run).is_some_and(|rest| rest.starts_with('.')))
                && (query.all || is_root && *exists.entry(project).or_insert_with_key(|project| project.is_dir()));
            let is_wanted = |entry: &Entry| {
                query.status.as_ref().is_none_or(|status| status == crate::summaries::status(entry))
                    && search.as_ref().is_none_or(|words| entry.title.to_lowercase().contains(words))
            };
            if is_listed && let Some(entry) = self.session(&id)?.filter(is_wanted) {
                if entries.len() == limit {
                    return Ok((entries, last));
                }
                entries.push(entry);
                last = Some(key);
            }
        }
        Ok((entries, None))
    }

    fn get<T: DeserializeOwned>(&self, key: Vec<u8>) -> io::Result<Option<T>> {
        self.tree.get(key)?.map(|bytes| codec::decode(&bytes)).transpose()
    }

    fn values<T: DeserializeOwned>(&self, prefix: Vec<u8>) -> impl Iterator<Item = io::Result<T>> + use<T> {
        self.tree.scan_prefix(prefix).values().map(|bytes| codec::decode(&bytes?))
    }
}

fn key(kind: u8, name: &str) -> Vec<u8> {
    [&[kind], name.as_bytes()].concat()
}

fn run_key(run: &RunEntry) -> Vec<u8> {
    key(if run.session.is_some() { b'C' } else { b'R' }, &run.run)
}

fn of_project(project: &Path) -> Vec<u8> {
    [&b"p"[..], &Digest::of(project.as_os_str().as_encoded_bytes()).0.to_be_bytes()].concat()
}
