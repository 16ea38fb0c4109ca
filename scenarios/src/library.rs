//! Finds sparks: by path, or by id in the scenario's `sparks` folder, the user's, and the bundled set, the nearest first.

use crate::{Origin, Problem, Recipe, read_text};
use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
    sync::Arc,
};
use troupe_sparks::{BUNDLED, Selection, Spark};

const MAX_BYTES: u64 = 16 << 20;
const AGENTS: &str = "AGENTS.md";

/// By id: where each spark is, which is a path or a bundled name, and what reading it gives.
pub type Shelf = BTreeMap<String, (String, Result<Spark, Problem>)>;

/// Parses each spark once, however many variants use it, and freezes it in the recipe.
pub(crate) struct Library<'a> {
    pub recipe: &'a mut Recipe,
    /// The folder that the variant's workspace comes from, if that is the same for every task.
    pub workspace: Option<PathBuf>,
    parsed: HashMap<String, Arc<Spark>>,
    indexed: HashMap<String, Arc<Selection>>,
}

/// troupe's own folder.
pub fn home() -> Option<PathBuf> {
    let named = std::env::var_os("TROUPE_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
    named.or_else(|| Some(dirs::data_dir()?.join("troupe")))
}

/// The library of a scenario in `folder`.
pub fn shelf(folder: &Path) -> Shelf {
    let folders = home().into_iter().chain([folder.to_owned()]).map(|folder| folder.join("sparks"));
    let files = folders.flat_map(|folder| spark_files(&folder)).map(|file| file.to_string_lossy().into_owned());
    let entry = |source: String| {
        let spark = read_spark(&source);
        // A broken one still hides those further away.
        let name = Path::new(source.trim_end_matches("/SKILL.md")).file_prefix().unwrap_or_default().to_string_lossy();
        (spark.as_ref().map_or_else(|_| name.into(), |spark| spark.id.to_string()), (source.clone(), spark))
    };
    BUNDLED.into_iter().map(|(name, _)| name.to_owned()).chain(files).map(entry).collect()
}

/// Those in `folder` and in the folders directly in it, in order of path.
pub fn spark_files(folder: &Path) -> Vec<PathBuf> {
    let inside = |folder: &Path| folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let is_spark = |file: &PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        !name.starts_with('.') && (name.ends_with(".spark.md") || name == "SKILL.md")
    };
    let mut files =
        Vec::from_iter(inside(folder).flat_map(|entry| inside(&entry).chain([entry.clone()])).filter(is_spark));
    files.sort();
    files
}

/// As it is now. `source` is a bundled name or a path.
pub fn read_spark(source: &str) -> Result<Spark, Problem> {
    parse(source, &text(source)?)
}

fn text(source: &str) -> Result<String, Problem> {
    let bundled = BUNDLED.iter().find(|(name, _)| *name == source);
    bundled.map_or_else(|| read_text(Path::new(source), MAX_BYTES), |(_, text)| Ok((*text).to_owned()))
}

fn parse(source: &str, text: &str) -> Result<Spark, Problem> {
    let parsed = match Path::new(source).file_name().and_then(|name| name.to_str()) {
        Some(AGENTS) => Ok(Spark::general(AGENTS, text)),
        Some("SKILL.md") => Spark::parse_skill(text),
        _ => Spark::parse(text),
    };
    parsed.map_err(|error| Origin::line(source, text, error.line).problem(&error).help(error.help))
}

impl<'a> Library<'a> {
    pub fn new(recipe: &'a mut Recipe) -> Self {
        Self { recipe, workspace: None, parsed: HashMap::new(), indexed: HashMap::new() }
    }

    /// The spark that an agent names, and where it is from.
    pub fn named(&mut self, name: &str) -> Result<(String, Arc<Spark>), Problem> {
        let (path, folder) = (self.recipe.locate(name), self.recipe.folder.clone());
        let find = || match name.contains(['/', '.']) {
            true => Ok(if path.is_dir() { path.join("SKILL.md") } else { path }.to_string_lossy().into()),
            false => {
                let shelf = shelf(&folder);
                shelf
                    .get(name)
                    .map(|(source, _)| source.clone())
                    .ok_or_else(|| Problem::unknown("spark", name, shelf.keys()))
            }
        };
        let source = match self.agents_file().filter(|_| name == AGENTS) {
            Some(file) => file,
            None => self.recipe.frozen(&format!("where is {name}"), find)?.to_owned(),
        };
        self.read(&source).map(|spark| (source, spark))
    }

    /// All that an agent can select from.
    pub fn all(&mut self) -> Result<Arc<Selection>, Problem> {
        let (folder, general) = (self.recipe.folder.clone(), self.agents_file());
        let key = format!("the library with {general:?}");
        if let Some(indexed) = self.indexed.get(&key) {
            return Ok(indexed.clone());
        }
        let general = general.filter(|file| Path::new(file).is_file());
        let list =
            || Ok(Vec::from_iter(shelf(&folder).into_values().map(|(source, _)| source).chain(general)).join("\n"));
        let sources = self.recipe.frozen(&key, list)?.to_owned();
        let sparks = sources.lines().map(|source| self.read(source)).collect::<Result<_, _>>()?;
        Ok(self.indexed.entry(key).or_insert(Selection::new(sparks).into()).clone())
    }

    fn agents_file(&self) -> Option<String> {
        Some(self.workspace.as_ref()?.join(AGENTS).to_string_lossy().into())
    }

    fn read(&mut self, source: &str) -> Result<Arc<Spark>, Problem> {
        if let Some(spark) = self.parsed.get(source) {
            return Ok(spark.clone());
        }
        let spark = parse(source, self.recipe.frozen(source, || text(source))?)?;
        Ok(self.parsed.entry(source.to_owned()).or_insert(Arc::new(spark)).clone())
    }
}
