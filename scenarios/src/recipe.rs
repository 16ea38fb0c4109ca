//! Everything that the user wrote for a scenario, kept so that a run folder can resolve it again by itself.

use crate::{Node, Problem};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    io::{self, Read},
    path::{Path, PathBuf},
};

const MAX_SCENARIO_BYTES: u64 = 16 << 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Recipe {
    /// As the user named it, for messages.
    pub file: String,
    /// The folder that the scenario's paths start from.
    pub folder: PathBuf,
    pub text: String,
    /// Each is `path=value`.
    pub sets: Vec<String>,
    /// What was done to the scenario after its run had started, oldest first.
    #[serde(default)]
    pub changes: Vec<Change>,
    /// The home of the user who wrote it, by which its stored files are known on any machine.
    #[serde(default)]
    home: Option<PathBuf>,
    /// All that it reads beside itself: sparks, presets, policy and memory.
    texts: BTreeMap<String, String>,
}

/// Variants are given by position. Each of `sets` is `path=value`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// Changes one variant or all, after the axes have had their say.
    Amend { variant: Option<usize>, sets: Vec<String> },
    /// Makes one variant the whole scenario, with axes of its own.
    Fork { variant: usize, sets: Vec<String>, repeats: u32 },
}

impl Recipe {
    pub fn read(file: &Path, sets: &[String]) -> Result<Self, Problem> {
        let text = read_text(file, MAX_SCENARIO_BYTES)?;
        let folder = std::path::absolute(file).map_err(Problem::new)?.parent().map(Path::to_owned).unwrap_or_default();
        Ok(Self::new(&file.to_string_lossy(), folder, text, sets))
    }

    pub fn new(file: &str, folder: PathBuf, text: String, sets: &[String]) -> Self {
        Self {
            file: file.to_owned(),
            folder,
            text,
            sets: sets.to_vec(),
            changes: Vec::new(),
            home: std::env::home_dir(),
            texts: BTreeMap::new(),
        }
    }

    /// A path that the scenario names: relative to its folder, or to its writer's home after `~/`.
    pub fn locate(&self, path: &str) -> PathBuf {
        self.locate_under(self.home.clone().or_else(std::env::home_dir), path)
    }

    /// Likewise, for what is used where it lies on this machine, and is never stored.
    pub(crate) fn locate_here(&self, path: &str) -> PathBuf {
        self.locate_under(std::env::home_dir(), path)
    }

    fn locate_under(&self, home: Option<PathBuf>, path: &str) -> PathBuf {
        let in_home = path.strip_prefix("~/").zip(home).map(|(rest, home)| home.join(rest));
        in_home.unwrap_or_else(|| self.folder.join(path)).components().collect()
    }

    /// What `resume --set` has set.
    pub fn amendments(&self) -> impl Iterator<Item = &String> {
        self.changes.iter().flat_map(|change| if let Change::Amend { sets, .. } = change { &sets[..] } else { &[] })
    }

    /// The scenario file itself.
    pub fn path(&self) -> PathBuf {
        self.folder.join(Path::new(&self.file).file_name().unwrap_or_default())
    }

    pub(crate) fn document(&self) -> Result<Node, Problem> {
        let mut document = Node::parse(&self.file, &self.text)?;
        if document.entries().next().is_none() {
            let problem = document.problem(format_args!("{} is not a scenario", self.file));
            return Err(problem.help("a scenario is a YAML map with `agents`, `flow` and `tasks`"));
        }
        self.sets.iter().try_for_each(|assignment| assign(&mut document, assignment))?;
        Ok(document)
    }

    /// A file's text, as it was when the recipe first read it.
    pub(crate) fn text_of(&mut self, path: &str) -> Result<&str, Problem> {
        let file = self.locate(path);
        self.frozen(path, || read_text(&file, MAX_SCENARIO_BYTES))
    }

    /// What `read` gave when `key` was first asked for.
    pub(crate) fn frozen(
        &mut self,
        key: &str,
        read: impl FnOnce() -> Result<String, Problem>,
    ) -> Result<&str, Problem> {
        if !self.texts.contains_key(key) {
            self.texts.insert(key.to_owned(), read()?);
        }
        Ok(&self.texts[key])
    }
}

pub(crate) fn assign(document: &mut Node, assignment: &str) -> Result<(), Problem> {
    let (path, node) = Node::parse_assignment(assignment)?;
    // An axis's name may hold dots, as `coder.model` does, so under `variants` only a map axis has a path inside it.
    match path.as_slice() {
        ["variants", axis, _, ..]
            if document.nearest(&["variants"]).get(axis).is_none() && node.label().starts_with('[') =>
        {
            document.set(&["variants", &path[1..].join(".")], node)
        }
        _ => document.set(&path, node),
    }
}

/// A text file in UTF-8, or in UTF-16 with a byte order mark.
pub fn read_text(path: &Path, limit: u64) -> Result<String, Problem> {
    let mut text = String::new();
    let mut source = open_text(path, limit)?;
    // Left to grow, it would take up to twice the room.
    let size = path.metadata().map_or(0, |found| found.len());
    text.try_reserve_exact(size as usize).map_err(|error| unreadable(path, error.into()))?;
    source.read_to_string(&mut text).map_err(|error| unreadable(path, error))?;
    match text.len() as u64 {
        length if length > 2 * limit => Err(too_large(path, limit)),
        _ if text.contains('\0') => Err(unreadable(path, io::ErrorKind::InvalidData.into())),
        _ => Ok(text),
    }
}

/// The same, as a stream. A pipe has no size, so it is cut just past the most that `limit` bytes can decode to.
pub(crate) fn open_text(path: &Path, limit: u64) -> Result<impl Read + use<>, Problem> {
    let file = std::fs::File::open(path).map_err(|error| unreadable(path, error))?;
    if file.metadata().is_ok_and(|found| found.len() > limit) {
        return Err(too_large(path, limit));
    }
    Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file).take(2 * limit + 1))
}

pub(crate) fn too_large(path: &Path, limit: u64) -> Problem {
    Problem::new(format_args!("{} is over the limit of {} MiB", path.display(), limit >> 20))
        .help("check that it is the right file, or split it")
}

pub(crate) fn unreadable(path: &Path, error: io::Error) -> Problem {
    match error.kind() {
        io::ErrorKind::InvalidData => Problem::new(format_args!("{} is not UTF-8 text", path.display()))
            .help("save it as UTF-8, which a spreadsheet offers as `CSV UTF-8`"),
        io::ErrorKind::OutOfMemory => Problem::new(format_args!("{} does not fit in memory", path.display()))
            .help("split it, or save its tasks as .jsonl, which is read a piece at a time"),
        _ => Problem::new(format_args!("cannot read {}: {error}", path.display()))
            .help("check the path; those in a scenario are relative to the scenario file"),
    }
}
