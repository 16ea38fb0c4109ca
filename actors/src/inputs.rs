//! Stores the user's files that a plan names, when its run starts: workspaces, commits and graders' folders.

use crate::{Host, Notice};
use indexmap::IndexMap;
use std::{
    collections::{BTreeMap, HashMap, hash_map::Entry},
    io,
    path::{Path, PathBuf},
};
use troupe_journal::{Hash, RunFolder, Store};
use troupe_scenarios::{Input, Origin, Plan, Problem};
use troupe_workspace::{Repository, Withheld, merge_toolbox, remove_all, store_folder};

/// Each input of a plan, with where the scenario names it.
pub struct Inputs {
    named: IndexMap<Input, Origin>,
    /// What holds the answers.
    answers: Vec<PathBuf>,
    scenario_folder: PathBuf,
}

impl Inputs {
    pub fn of(plan: &Plan) -> Result<Self, Problem> {
        let named = plan.inputs()?;
        let mut answers = plan.answer_paths();
        answers.extend(
            named.keys().filter(|input| matches!(input, Input::GraderFiles(_))).map(|input| input.path().to_owned()),
        );
        Ok(Self { named, answers, scenario_folder: plan.recipe.folder.clone() })
    }

    /// What no command may read, even if it lies inside something that it may.
    pub fn hidden(&self) -> Vec<PathBuf> {
        let sources = self
            .named
            .keys()
            .filter(|input| !matches!(input, Input::Attachment(_) | Input::Toolbox(_)))
            .map(|input| input.path().to_owned())
            .filter(|path| path.is_absolute());
        Vec::from_iter(std::collections::BTreeSet::from_iter(self.answers.iter().cloned().chain(sources)))
    }

    /// Finds a missing folder or commit without reading any file.
    pub fn check(&self) -> Result<(), Problem> {
        self.named.iter().try_for_each(|(input, origin)| {
            match input {
                Input::Commit { repository, .. } if Input::is_address(&repository.to_string_lossy()) => Ok(()),
                Input::Commit { repository, reference } => {
                    self.repository(repository).and_then(|git| git.commit(reference)).map(drop)
                }
                Input::Copy(folder) | Input::GraderFiles(folder) => folder.read_dir().map(drop),
                Input::Attachment(path) => path.metadata().map(drop),
                Input::Toolbox(roots) => merge_toolbox(roots, |_| Ok(Hash([0; 32]))).map(drop),
            }
            .map_err(unusable(input, origin))
        })
    }

    /// `git: .` in a scenario means the repository around it. Any other folder must be a repository's top.
    fn repository(&self, path: &Path) -> io::Result<Repository> {
        let (git, path) = (Repository::open(path)?, path.canonicalize()?);
        if path == git.top || self.scenario_folder.canonicalize().is_ok_and(|folder| folder.starts_with(&path)) {
            return Ok(git);
        }
        Err(io::Error::other(format!(
            "it is only a folder inside the repository {}; give that, or use `copy`",
            git.top.display()
        )))
    }

    /// Each input's stored tree, by the input's name. `inherit` copies those that a parent run holds.
    pub fn store(
        &self,
        folder: &RunFolder,
        store: &Store,
        host: &Host,
        inherit: impl Fn(&Input) -> Option<io::Result<Hash>>,
    ) -> Result<BTreeMap<String, Hash>, Problem> {
        // Run folders are left out wherever they are.
        let token = crate::guard::private_folders().filter(|folder| folder.ends_with("host"));
        let (withheld, clones) =
            (Withheld::new(&Vec::from_iter(self.answers.iter().cloned().chain(token))), folder.file("clones"));
        let mut repositories = HashMap::new();
        let mut store_commit = |path: &Path, reference: &str| {
            let clone = clones.join(repositories.len().to_string());
            let git = match repositories.entry(path.to_owned()) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) if Input::is_address(&path.to_string_lossy()) => {
                    new.insert(Repository::fetch(path, &clone)?.beside(&self.scenario_folder))
                }
                Entry::Vacant(new) => new.insert(self.repository(path)?.beside(&self.scenario_folder)),
            };
            let commit = git.commit(reference)?;
            let (tree, submodules) = git.store(&commit, &withheld, store)?;
            let uncommitted = if git.commit("HEAD").is_ok_and(|head| head == commit) {
                git.uncommitted(&withheld)
            } else {
                Vec::new()
            };
            for (what, paths) in [("uncommitted changes", uncommitted), ("submodules", submodules)] {
                if !paths.is_empty() {
                    host.notify(Notice::LeftOut { what, paths: &paths });
                }
            }
            Ok(tree)
        };
        let stored = self.named.iter().map(|(input, origin)| {
            let tree = inherit(input).unwrap_or_else(|| match input {
                Input::Copy(folder) => store_folder(folder, Some(&withheld), store),
                Input::GraderFiles(folder) => store_folder(folder, None, store),
                Input::Toolbox(roots) => {
                    merge_toolbox(roots, |file| store.put(file)).and_then(|tree| store.put_value(&tree))
                }
                Input::Attachment(path) => crate::attachments::store(path, &withheld, store),
                Input::Commit { repository, reference } => store_commit(repository, reference),
            });
            Ok((input.to_string(), tree.map_err(unusable(input, origin))?))
        });
        let stored = stored.collect();
        let _ = remove_all(&clones);
        stored
    }
}

/// Whether `folder` is the top of a repository with something committed.
pub fn has_commit(folder: &Path) -> bool {
    folder.join(".git").exists() && Repository::open(folder).is_ok_and(|git| git.commit("HEAD").is_ok())
}

/// Copies a stored input to another store.
pub fn copy(input: &Input, stored: Hash, from: &Store, to: &Store) -> io::Result<()> {
    if let Input::Attachment(_) = input {
        crate::attachments::copy(stored, from, to)
    } else {
        troupe_workspace::copy_tree(stored, from, to)
    }
}

fn unusable(input: &Input, origin: &Origin) -> impl Fn(io::Error) -> Problem {
    move |error| {
        origin.problem(format_args!("cannot read {input}: {error}")).help("paths are relative to the scenario file")
    }
}
