//! Notes that outlast a run, one JSON file for each. An agent can only propose one; a person accepts it.

use crate::{Digest, Problem, home};
use serde::{Deserialize, Serialize};
use std::{
    fs, io,
    path::{Path, PathBuf},
};

const MAX_NOTE_BYTES: usize = 4096;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    User,
    Project,
    Agent,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Note {
    pub id: String,
    pub scope: Reach,
    /// Which project or agent.
    pub owner: String,
    pub text: String,
    pub accepted: bool,
}

impl Reach {
    pub fn owner(self, project: &Path, agent: &str) -> String {
        match self {
            Self::User => String::new(),
            Self::Project => project.display().to_string(),
            Self::Agent => format!("{agent} in {}", project.display()),
        }
    }
}

impl Note {
    /// In order of id.
    pub fn all() -> Result<Vec<Self>, Problem> {
        let files = folder()?.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let mut files =
            Vec::from_iter(files.filter(|file| file.extension().is_some_and(|extension| extension == "json")));
        files.sort();
        let read = |file: &PathBuf| {
            serde_json::from_str(&crate::read_text(file, 1 << 20)?).map_err(|error| unusable(file, error.into()))
        };
        files.iter().map(read).collect()
    }

    pub fn new(scope: Reach, owner: String, text: &str) -> Result<Self, Problem> {
        let text = text.trim();
        if text.is_empty() || text.len() > MAX_NOTE_BYTES {
            return Err(Problem::new(format_args!("a note has from 1 to {MAX_NOTE_BYTES} bytes")));
        }
        let id = Digest::of(format!("{owner}\n{text}").as_bytes()).to_string();
        Ok(Self { id, scope, owner, text: text.into(), accepted: false })
    }

    /// Its id is a hash, so a note that is there already stays as it is.
    pub fn propose(self) -> Result<(), Problem> {
        if self.file()?.exists() { Ok(()) } else { self.save() }
    }

    pub fn accept(self) -> Result<(), Problem> {
        Self { accepted: true, ..self }.save()
    }

    pub fn remove(self) -> Result<(), Problem> {
        self.file().and_then(|file| fs::remove_file(&file).map_err(|error| unusable(&file, error)))
    }

    fn file(&self) -> Result<PathBuf, Problem> {
        Ok(folder()?.join(&self.id).with_extension("json"))
    }

    fn save(&self) -> Result<(), Problem> {
        let (folder, file) = (folder()?, self.file()?);
        let write = || {
            let draft = fs::create_dir_all(&folder).and_then(|()| tempfile::NamedTempFile::new_in(&folder))?;
            serde_json::to_writer_pretty(&draft, self)?;
            draft.as_file().sync_all()?;
            draft.persist(&file).map(drop).map_err(io::Error::from)
        };
        write().map_err(|error| unusable(&file, error))
    }
}

fn folder() -> Result<PathBuf, Problem> {
    Ok(home().ok_or_else(|| Problem::new("troupe has no home for its memory").help("set TROUPE_HOME"))?.join("memory"))
}

fn unusable(file: &Path, error: io::Error) -> Problem {
    Problem::new(format_args!("cannot use the note {}: {error}", file.display())).help("mend it, or remove it")
}
