//! What a team may reach beyond its workspace: sandbox grants, policy, approvals and ssh profiles.

use crate::{Node, Origin, Problem, Recipe};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

#[derive(Debug, Serialize)]
pub struct Safety {
    pub sandbox: Grants,
    /// The policy file's name and text.
    pub policy: Option<(String, String)>,
    pub approvals: Approvals,
    pub ssh: IndexMap<String, SshProfile>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grants {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub network: bool,
    /// Names of variables to pass on.
    pub env: Vec<String>,
    pub memory: Option<Size>,
    pub processes: Option<u64>,
    pub file_size: Option<Size>,
    pub unsafe_no_sandbox: bool,
    #[serde(skip)]
    pub origin: Origin,
}

/// What happens to a call that needs a person's word.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Approvals {
    /// At the terminal. With nobody there, the answer is no.
    #[default]
    Ask,
    Deny,
    /// Parks the session until `troupe approve` answers.
    Pause,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SshProfile {
    pub host: String,
    pub user: Option<String>,
    pub port: Option<u32>,
    pub identity_file: Option<PathBuf>,
    pub known_hosts: Option<PathBuf>,
    /// Commands that need no approval, each by its first words.
    #[serde(default)]
    pub allow: Vec<Vec<String>>,
}

/// Bytes, or words such as `512M` and `4 GiB`.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Size(pub u64);

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let unit = unit.to_ascii_lowercase();
        let power = ["", "k", "m", "g", "t"]
            .iter()
            .position(|known| *known == unit.trim_end_matches('b').trim_end_matches('i'));
        let bytes =
            number.trim().parse::<f64>().ok().zip(power).map(|(number, power)| number * 1024_f64.powi(power as i32));
        let fault = || serde::de::Error::custom(format_args!("`{text}` is not a size, such as `512M` or `4G`"));
        bytes.filter(|bytes| *bytes >= 1.0).map(|bytes| Self(bytes as u64)).ok_or_else(fault)
    }
}

impl Grants {
    /// What must be readable for `file` to run: itself, or all the npm packages around it.
    pub fn for_file(file: &Path) -> Option<PathBuf> {
        let file = file.canonicalize().ok().filter(|file| file.is_file())?;
        Some(file.ancestors().filter(|folder| folder.ends_with("node_modules")).last().unwrap_or(&file).to_owned())
    }

    /// A program starts in the workspace, so this names its own files from the scenario's folder. It gives them.
    pub(crate) fn for_files(argv: &mut [String], recipe: &Recipe) -> Vec<PathBuf> {
        let paths = argv.iter_mut().filter(|word| ["./", "../", "~/", "/"].iter().any(|start| word.starts_with(start)));
        let locate = |word: &mut String| {
            let path = recipe.locate_here(word);
            Self::for_file(&path).inspect(|_| *word = path.to_string_lossy().into_owned())
        };
        paths.filter_map(locate).collect()
    }

    pub(crate) fn resolve(node: &Node, recipe: &Recipe) -> Result<Self, Problem> {
        let mut grants = Self { origin: node.place().clone(), ..node.typed()? };
        grants
            .read
            .iter_mut()
            .chain(&mut grants.write)
            .for_each(|path| *path = recipe.locate_here(&path.to_string_lossy()));
        Ok(grants)
    }
}

impl Safety {
    pub(crate) fn resolve([sandbox, policy, approvals, ssh]: [&Node; 4], recipe: &mut Recipe) -> Result<Self, Problem> {
        let mut profiles: IndexMap<String, SshProfile> = ssh.typed()?;
        for (name, profile) in &mut profiles {
            if profile.allow.iter().any(Vec::is_empty) {
                return Err(ssh
                    .nearest(&[name, "allow"])
                    .problem("an empty command would allow everything")
                    .help("name a program"));
            }
            let files = profile.identity_file.iter_mut().chain(&mut profile.known_hosts);
            files.for_each(|path| *path = recipe.locate_here(&path.to_string_lossy()));
        }
        let read = |name: String| recipe.text_of(&name).map(|text| (name.clone(), text.to_owned()));
        let policy =
            policy.typed::<Option<String>>()?.map(read).transpose().map_err(|problem| problem.at(policy.place()))?;
        let approvals = approvals.typed::<Option<Approvals>>()?.unwrap_or_default();
        Ok(Self { sandbox: Grants::resolve(sandbox, recipe)?, policy, approvals, ssh: profiles })
    }
}
