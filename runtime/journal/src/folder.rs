//! Makes, finds and lists run folders, and keeps the frozen scenario in them.

use crate::{Error, Hash, lock::Lock, reader::JOURNAL};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    fs::{self, DirBuilder, File, Permissions},
    io::{self, Read},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};
use troupe_scenarios::{Recipe, Tasks};

#[derive(Debug, Clone)]
pub struct RunFolder(PathBuf);

/// All that is needed to make a plan's trials again, but for the tasks.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Frozen {
    pub recipe: Recipe,
    /// The stored tree of each workspace and each grader's folder that the scenario names.
    pub inputs: BTreeMap<String, Hash>,
    /// For a fork: the stored events that each trial starts with.
    pub past: Option<Hash>,
}

impl RunFolder {
    /// `$TROUPE_HOME`, or troupe's own folder in the platform's data folder.
    pub fn home() -> Result<PathBuf, Error> {
        troupe_scenarios::home().ok_or(Error::NoHome)
    }

    /// Makes a folder that only its user can enter, and gives the new run's id. Ids sort by time.
    pub fn create(out: Option<&Path>) -> Result<(Self, String), Error> {
        let now = jiff::Timestamp::now();
        // The fraction keeps runs of one second in order; the last digits keep apart those of one instant.
        let fraction = now.subsec_microsecond() / 245;
        let id = format!("{}-{fraction:03x}{:03x}", now.strftime("%Y%m%d-%H%M%S"), fastrand::u16(..4096));
        let path = out.map_or_else(|| Ok(Self::home()?.join("runs").join(&id)), |out| Ok(out.to_owned()))?;
        DirBuilder::new().recursive(true).mode(0o700).create(&path).map_err(Error::at(&path))?;
        if fs::read_dir(&path).map_err(Error::at(&path))?.next().is_some() {
            return Err(Error::NotEmpty(path));
        }
        fs::set_permissions(&path, Permissions::from_mode(0o700)).map_err(Error::at(&path))?;
        // Of two runs given the same folder, only one makes this.
        fs::create_dir(path.join("plans")).map_err(Error::at(&path))?;
        Ok((Self::at(&path)?, id))
    }

    /// `name` is an id, a unique prefix of one, a folder or `latest`.
    pub fn find(name: &str) -> Result<Self, Error> {
        if name != "latest" && Path::new(name).join("journal").is_file() {
            return Self::at(Path::new(name));
        }
        let mut runs = Self::by_id()?;
        if name != "latest" {
            let is_long_name = |id: &str, run: &Self| name.starts_with(id) && run.long_name(id) == name;
            runs.retain(|(id, run)| !name.is_empty() && (id.starts_with(name) || is_long_name(id, run)));
            if runs.len() > 1 {
                let runs = runs.into_iter().take(5).map(|(id, _)| id).collect();
                return Err(Error::Ambiguous { prefix: name.to_owned(), runs });
            }
        }
        runs.into_iter().next().map(|(_, run)| run).ok_or_else(|| Error::NoSuchRun(name.to_owned()))
    }

    /// Has a link to each run that is kept outside the home.
    pub fn registry() -> Result<PathBuf, Error> {
        Ok(Self::home()?.join("elsewhere"))
    }

    /// Lets a run that is kept outside the home be found by its id, and as `latest`. A home that cannot be written is no fault.
    pub fn register(&self, id: &str) {
        let Ok(links) = Self::registry() else { return };
        let known = links.read_dir().into_iter().flatten().flatten().map(|link| link.path());
        known
            .filter(|link| fs::read_link(link).is_ok_and(|target| target == self.0))
            .for_each(|link| drop(fs::remove_file(link)));
        let _ = DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&links)
            .and_then(|()| std::os::unix::fs::symlink(&self.0, links.join(id)));
    }

    /// The runs under [`Self::home`] and those that are registered there, newest first.
    pub fn list() -> Result<Vec<Self>, Error> {
        Ok(Self::by_id()?.into_iter().map(|(_, run)| run).collect())
    }

    fn by_id() -> Result<Vec<(String, Self)>, Error> {
        let mut runs = Vec::new();
        for folder in [Self::home()?.join("runs"), Self::registry()?] {
            let entries = match fs::read_dir(&folder) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                entries => entries.map_err(Error::at(&folder))?,
            };
            for entry in entries.flatten().filter(|entry| entry.path().join("journal").is_file()) {
                runs.push((entry.file_name().to_string_lossy().into_owned(), Self::at(&entry.path())?));
            }
        }
        let mut seen = std::collections::HashSet::new();
        runs.retain(|(_, run)| seen.insert(run.0.clone()));
        runs.sort_unstable_by(|(a, _), (b, _)| b.cmp(a));
        Ok(runs)
    }

    /// Whether `path` is a run's folder.
    pub fn is_one(path: &Path) -> bool {
        let (journal, mut magic) = (path.join("journal"), [0; 16]);
        journal.is_file()
            && File::open(journal).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
            && magic == *JOURNAL.magic
    }

    pub fn at(path: &Path) -> Result<Self, Error> {
        path.canonicalize().map(Self).map_err(Error::at(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn name(&self) -> String {
        self.0.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Tells the run `id` that is kept here from its copies.
    pub fn long_name(&self, id: &str) -> String {
        format!("{}-{:.6}", id.replace(|c: char| !c.is_ascii_alphanumeric(), "-"), self.digest())
    }

    fn digest(&self) -> String {
        troupe_scenarios::Digest::of(self.0.as_os_str().as_encoded_bytes()).to_string()
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// Where a host looks for links to the runs that have changed. It is there once a host has run.
    pub fn announcements() -> Result<PathBuf, Error> {
        Ok(Self::home()?.join("host/changed"))
    }

    pub(crate) fn announce(&self) {
        let _ = Self::announcements().map(|folder| std::os::unix::fs::symlink(&self.0, folder.join(self.digest())));
    }

    /// Whether a process is writing the run now.
    pub fn is_live(&self) -> bool {
        Lock::is_held(&self.0)
    }

    /// Stores a plan on disk, for good, before the journal names it. An amendment has no tasks of its own.
    pub fn freeze(&self, number: u32, frozen: &Frozen, tasks: Option<&Tasks>) -> Result<(), Error> {
        let (plan_file, tasks_file) = self.plan_files(number);
        let json = serde_json::to_vec_pretty(frozen).map_err(io::Error::from).map_err(Error::at(&plan_file))?;
        let write = |path: &Path, content: &mut dyn Read| {
            let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path);
            file.and_then(|mut file| io::copy(content, &mut file).and_then(|_| file.sync_data()))
                .map_err(Error::at(path))
        };
        write(&plan_file, &mut &json[..])?;
        tasks.map_or(Ok(()), |tasks| write(&tasks_file, &mut tasks.lines()))?;
        self.file("plans").ancestors().take(3).try_for_each(sync_folder)
    }

    pub fn thaw(&self, number: u32) -> Result<Frozen, Error> {
        let (file, _) = self.plan_files(number);
        fs::read(&file).and_then(|json| Ok(serde_json::from_slice(&json)?)).map_err(Error::at(&file))
    }

    pub fn thaw_tasks(&self, number: u32) -> Result<Tasks, Error> {
        let (_, file) = self.plan_files(number);
        File::open(&file).and_then(Tasks::open).map_err(Error::at(&file))
    }

    /// Removes a run that nobody is writing. `remove_work` removes a folder that agents have written in.
    pub fn remove(&self, remove_work: impl FnOnce(&Path) -> io::Result<()>) -> Result<(), Error> {
        if !Self::is_one(&self.0) {
            return Err(Error::Foreign(self.file("journal")));
        }
        let _lock = Lock::take(&self.0)?;
        remove_work(&self.file("work"))
            .and_then(|()| self.remove_files())
            .map(|()| self.announce())
            .map_err(Error::at(&self.0))
    }

    /// Whatever else the user keeps in the folder stays.
    pub fn remove_files(&self) -> io::Result<()> {
        for entry in fs::read_dir(&self.0)? {
            let (path, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
            match &*name.to_string_lossy() {
                "plans" | "objects" | "clones" | "terminals" => fs::remove_dir_all(path)?,
                "journal" | "head" | "index" | "lock" | "socket" => fs::remove_file(path)?,
                aside if aside.starts_with("journal.unsynced-") => fs::remove_file(path)?,
                _ => {}
            }
        }
        let _ = fs::remove_dir(&self.0);
        Ok(())
    }

    fn plan_files(&self, number: u32) -> (PathBuf, PathBuf) {
        (self.file(&format!("plans/{number}.json")), self.file(&format!("plans/{number}.tasks.jsonl")))
    }
}

/// Makes the names in a folder survive a power cut. One that cannot be opened is not ours to sync.
pub(crate) fn sync_folder(path: &Path) -> Result<(), Error> {
    File::open(path).map_or(Ok(()), |folder| folder.sync_all()).map_err(Error::at(path))
}
