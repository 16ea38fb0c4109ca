//! A folder that no path leads out of: not `..`, not a link, not one swapped in while it is used.

use cap_std::fs::{Dir, Metadata, OpenOptions, OpenOptionsExt};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use std::{
    fs::File,
    io::{self, Read},
    path::{Component, Path, PathBuf},
    rc::Rc,
};

const MAX_IGNORE_FILE: u64 = 1 << 20;

type Filter = Box<dyn Fn(&Path) -> bool + Send + Sync>;

pub struct Files {
    /// The files that a walk passes over.
    hidden: Option<Filter>,
    pub dir: Dir,
    path: PathBuf,
    /// In a git workspace, what its commit holds. Git ignores none of that.
    pub(crate) tracked: std::sync::OnceLock<std::sync::Arc<crate::tree::Tree>>,
}

pub struct Found<'a> {
    /// From the top of the folder.
    pub path: &'a Path,
    /// Of the entry itself, not of what it links to.
    pub metadata: &'a Metadata,
    /// By a `.gitignore`.
    pub is_ignored: bool,
}

/// What a walk does after an entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Skip {
    Nothing,
    Children,
    Everything,
}

impl std::fmt::Debug for Files {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.path.fmt(f)
    }
}

impl Files {
    /// The same folder, but that walks pass over the files which `hidden` picks.
    pub fn without(&self, hidden: impl Fn(&Path) -> bool + Send + Sync + 'static) -> io::Result<Self> {
        Ok(Self {
            hidden: Some(Box::new(hidden)),
            dir: self.dir.try_clone()?,
            path: self.path.clone(),
            tracked: self.tracked.clone(),
        })
    }

    /// Where `path` leads, or would once it is made. `None` for a link that leads nowhere.
    pub fn real(&self, path: &Path) -> Option<PathBuf> {
        let here = if path.as_os_str().is_empty() { Path::new(".") } else { path };
        if self.dir.symlink_metadata(here).is_ok() {
            return Some(
                self.dir.canonicalize(here).ok()?.components().filter(|part| *part != Component::CurDir).collect(),
            );
        }
        let parent = self.real(path.parent()?)?;
        match path.file_name().map(|name| parent.join(name)) {
            // It was only the way there that did not exist.
            Some(joined) if self.dir.symlink_metadata(&joined).is_ok() => self.real(&joined),
            Some(joined) => Some(joined),
            None => parent.parent().map(Path::to_owned),
        }
    }

    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self {
            dir: Dir::open_ambient_dir(path, cap_std::ambient_authority())?,
            path: path.to_owned(),
            tracked: Default::default(),
            hidden: None,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A path as a model wrote it, relative to the folder. Models copy absolute paths from the output of commands.
    pub fn relative(&self, path: &str) -> PathBuf {
        let path = Path::new(path).strip_prefix(&self.path).unwrap_or(Path::new(path));
        let path: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
        if path.as_os_str().is_empty() { ".".into() } else { path }
    }

    /// Opens a regular file. A pipe in its place is an error, not a wait.
    pub fn read(&self, path: &Path) -> io::Result<(File, u64)> {
        let non_blocking = rustix::fs::OFlags::NONBLOCK.bits().cast_signed();
        let file = self.dir.open_with(path, OpenOptions::new().read(true).custom_flags(non_blocking))?.into_std();
        match file.metadata()? {
            metadata if metadata.is_file() => Ok((file, metadata.len())),
            metadata if metadata.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            _ => Err(io::Error::other("not a regular file")),
        }
    }

    /// Visits what is under `start`, parents first and in order of name, without following links or entering `.git`.
    pub fn walk(&self, start: &Path, mut visit: impl FnMut(Found) -> io::Result<Skip>) -> io::Result<()> {
        let start: PathBuf =
            self.dir.canonicalize(start)?.components().filter(|part| *part != Component::CurDir).collect();
        let above: Vec<&Path> = start.ancestors().skip(1).collect();
        let rules = above.iter().rev().fold(None, |outer, folder| self.rules(folder, outer));
        let mut pending = vec![(start, rules, false)];
        let mut is_start = true;
        while let Some((path, rules, in_ignored)) = pending.pop() {
            let here = if path.as_os_str().is_empty() { Path::new(".") } else { &path };
            let named = |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", here.display()));
            let metadata = match self.dir.symlink_metadata(here) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                metadata => metadata.map_err(named)?,
            };
            // What was asked for by name is not ignored.
            let is_ignored = !is_start && (in_ignored || Rules::ignore(rules.as_deref(), &path, metadata.is_dir()));
            let skip = match std::mem::take(&mut is_start) && metadata.is_dir() {
                true => Skip::Nothing,
                false if !metadata.is_dir() && self.hidden.as_ref().is_some_and(|hidden| hidden(&path)) => {
                    Skip::Nothing
                }
                false => {
                    visit(Found { path: &path, metadata: &metadata, is_ignored: is_ignored && !self.tracks(&path) })
                        .map_err(named)?
                }
            };
            if skip == Skip::Everything {
                break;
            }
            if skip == Skip::Nothing && metadata.is_dir() {
                let entries = self.dir.read_dir(here).map_err(named)?;
                let mut names = entries.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
                names.sort_unstable_by(|a, b| b.cmp(a));
                let rules =
                    if names.iter().any(|name| name == ".gitignore") { self.rules(&path, rules) } else { rules };
                pending.extend(
                    names
                        .iter()
                        .filter(|name| *name != ".git")
                        .map(|name| (path.join(name), rules.clone(), is_ignored)),
                );
            }
        }
        Ok(())
    }

    fn tracks(&self, path: &Path) -> bool {
        self.tracked.get().is_some_and(|tracked| tracked.contains_key(&crate::tree::key(path)))
    }

    /// Adds the `.gitignore` of `folder`. It is read here, and not by the `ignore` crate, to keep it inside the folder.
    fn rules(&self, folder: &Path, outer: Option<Rc<Rules>>) -> Option<Rc<Rules>> {
        let mut bytes = Vec::new();
        let _ = self
            .read(&folder.join(".gitignore"))
            .and_then(|(file, _)| file.take(MAX_IGNORE_FILE).read_to_end(&mut bytes));
        let mut builder = GitignoreBuilder::new(".");
        for line in String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines() {
            // Git passes over a line that it cannot read, too.
            let _ = builder.add_line(None, line);
        }
        match builder.build() {
            Ok(own) if !own.is_empty() => Some(Rc::new(Rules { folder: folder.to_owned(), own, outer })),
            _ => outer,
        }
    }
}

struct Rules {
    folder: PathBuf,
    own: Gitignore,
    outer: Option<Rc<Rules>>,
}

impl Rules {
    /// The nearest file with an opinion decides.
    fn ignore(nearest: Option<&Self>, path: &Path, is_folder: bool) -> bool {
        std::iter::successors(nearest, |rules| rules.outer.as_deref())
            .map(|rules| rules.own.matched(path.strip_prefix(&rules.folder).unwrap_or(path), is_folder))
            .find(|matched| !matched.is_none())
            .is_some_and(|matched| matched.is_ignore())
    }
}
