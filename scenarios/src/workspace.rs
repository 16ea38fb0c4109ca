//! The scenario's `workspace` key: where a trial's files come from, and what prepares them.

use crate::{Command, Node, Origin, Problem, Recipe, Scope, Template, document::Value};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use std::{fmt, path::PathBuf};

#[derive(Debug, Default, Serialize)]
pub struct Workspace {
    copy: Option<Template>,
    git: Option<Template>,
    reference: Option<Template>,
    pub setup: Vec<Command>,
    #[serde(skip)]
    pub keep: bool,
    #[serde(skip)]
    pub origin: Origin,
}

/// Files of the user's that a run stores when it starts.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Input {
    Copy(PathBuf),
    /// `repository` is a path or an address.
    Commit {
        repository: PathBuf,
        reference: String,
    },
    GraderFiles(PathBuf),
    Attachment(PathBuf),
    /// Its roots, of which there is at least one.
    Toolbox(Vec<PathBuf>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Spec {
    copy: Option<IgnoredAny>,
    git: Option<IgnoredAny>,
    r#ref: Option<IgnoredAny>,
    setup: Option<IgnoredAny>,
    keep_artifacts: Option<bool>,
}

impl Workspace {
    pub(crate) fn resolve(node: &Node, keep_artifacts: &Node) -> Result<Self, Problem> {
        let spec: Spec = node.typed()?;
        if spec.git.is_some() && spec.copy.is_some() || spec.git.is_none() && spec.r#ref.is_some() {
            return Err(node
                .problem("a workspace has one source")
                .help("give `copy: DIR`, or `git: REPO` with an optional `ref`"));
        }
        let template = |key| node.get(key).map(Template::of).transpose();
        let setup = match spec.setup.and(node.get("setup")) {
            Some(Node { value: Value::List(several), .. })
                if several.iter().all(|one| matches!(one.value, Value::List(_))) =>
            {
                several
            }
            one => one.map(std::slice::from_ref).unwrap_or_default(),
        };
        Ok(Self {
            copy: template("copy")?,
            git: template("git")?,
            reference: template("ref")?,
            setup: setup.iter().map(Command::new).collect::<Result<_, _>>()?,
            keep: spec.keep_artifacts.or(keep_artifacts.typed()?).unwrap_or(false),
            origin: node.nearest(&["copy"]).nearest(&["git"]).place().clone(),
        })
    }

    pub fn templates(&self) -> impl Iterator<Item = &Template> {
        self.copy.iter().chain(&self.git).chain(&self.reference).chain(self.setup.iter().flat_map(Command::templates))
    }

    pub fn input(&self, scope: &Scope, recipe: &Recipe) -> Result<Option<Input>, Problem> {
        let render =
            |template: &Option<Template>| template.as_ref().map(|template| template.render_filled(scope)).transpose();
        let reference =
            render(&self.reference)?.map_or_else(|| "HEAD".to_owned(), |reference| reference.trim().to_owned());
        Ok(match (render(&self.copy)?, render(&self.git)?) {
            (Some(folder), _) => Some(Input::Copy(recipe.locate(&folder))),
            (_, Some(address)) if Input::is_address(&address) => {
                Some(Input::Commit { repository: (*address).into(), reference })
            }
            (_, repository) => repository.map(|path| Input::Commit { repository: recipe.locate(&path), reference }),
        })
    }
}

impl Input {
    /// As `PATH` is written.
    pub fn joined(paths: &[PathBuf]) -> String {
        Vec::from_iter(paths.iter().map(|path| path.to_string_lossy())).join(":")
    }

    pub fn is_address(repository: &str) -> bool {
        repository.contains("://") || repository.starts_with("git@")
    }

    pub fn path(&self) -> &std::path::Path {
        match self {
            Self::Copy(path)
            | Self::GraderFiles(path)
            | Self::Attachment(path)
            | Self::Commit { repository: path, .. } => path,
            Self::Toolbox(roots) => &roots[0],
        }
    }
}

/// The name under which a run folder lists it.
impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Copy(folder) => write!(f, "the folder {}", folder.display()),
            Self::Commit { repository, reference } => write!(f, "`{reference}` of {}", repository.display()),
            Self::Toolbox(roots) => write!(f, "the toolbox {}", Self::joined(roots)),
            Self::Attachment(path) => write!(f, "the attachment {}", path.display()),
            Self::GraderFiles(folder) => write!(f, "the grader's files in {}", folder.display()),
        }
    }
}
