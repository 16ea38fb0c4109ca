//! What one spark lets an agent do: which tools, and which files.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize};
use std::path::Path;

const SENSITIVE_FILES: &str = ".env .env.* *.env *.pem *.key *.p12 *.pfx *.jks *.keystore id_rsa* id_ed25519* id_ecdsa* \
    .netrc .npmrc .pypirc credentials credentials.json secrets.json secrets.yaml secrets.yml local.properties \
    **/.ssh/** **/.aws/** **/secrets/**";
/// Of the file patterns in one list. Their compiler recurses, and takes far more memory than their text.
const MOST_PATTERNS: usize = 1000;
const LONGEST_PATTERN: usize = 1024;
const OWN_TOOLS: &str =
    "read_file list_files search write_file edit_file apply_patch run_command ssh ask_human delegate remember";

/// Our tools for a name that a spark uses. With none, the name grants nothing.
pub fn tools_for(name: &str) -> Vec<&str> {
    match name {
        "read_code_file" => vec!["read_file", "list_files"],
        "write_code_file" => vec!["write_file", "edit_file", "apply_patch"],
        "search_codebase" => vec!["search", "list_files"],
        // The second kind is an MCP server's or a toolbox's.
        _ if OWN_TOOLS.split(' ').any(|own| own == name) || name.contains("__") => vec![name],
        _ => Vec::new(),
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct WrittenScope {
    #[serde(skip_serializing_if = "Option::is_none")]
    read: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    write: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    forbidden: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    forbidden_refs: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "WrittenScope", into = "WrittenScope")]
pub struct FileScope {
    written: WrittenScope,
    read: Option<GlobSet>,
    write: Option<GlobSet>,
    forbidden: GlobSet,
}

impl PartialEq for FileScope {
    fn eq(&self, other: &Self) -> bool {
        self.written == other.written
    }
}

impl From<FileScope> for WrittenScope {
    fn from(scope: FileScope) -> Self {
        scope.written
    }
}

impl TryFrom<WrittenScope> for FileScope {
    type Error = String;

    fn try_from(written: WrittenScope) -> Result<Self, String> {
        if let Some(unknown) = written.forbidden_refs.iter().find(|name| *name != "sensitive-files") {
            return Err(format!("there is no list `{unknown}`; the only one is `sensitive-files`"));
        }
        let sensitive = written.forbidden_refs.iter().flat_map(|_| SENSITIVE_FILES.split(' '));
        let set = |patterns: &Vec<String>| globs(patterns.iter().map(String::as_str));
        let reads_all =
            |patterns: &&Vec<String>| patterns.iter().any(|pattern| matches!(pattern.as_str(), "**" | "**/*"));
        Ok(Self {
            read: written.read.as_ref().filter(|patterns| !reads_all(patterns)).map(set).transpose()?,
            // A scope that says only what may be read allows no write.
            write: written.write.as_ref().map(set).transpose()?.or(written.read.as_ref().map(|_| GlobSet::empty())),
            forbidden: globs(written.forbidden.iter().map(String::as_str).chain(sensitive))?,
            written,
        })
    }
}

/// As in `.gitignore`, a pattern with no slash matches at any depth, and one that ends in a slash all that is inside.
fn globs<'a>(patterns: impl Iterator<Item = &'a str>) -> Result<GlobSet, String> {
    let mut set = GlobSetBuilder::new();
    for (count, pattern) in (1..).zip(patterns) {
        if count > MOST_PATTERNS || pattern.len() > LONGEST_PATTERN {
            return Err(format!(
                "a list is over the limit of {MOST_PATTERNS} patterns, of {LONGEST_PATTERN} bytes each"
            ));
        }
        let (start, end) =
            (if pattern.contains('/') { "" } else { "**/" }, if pattern.ends_with('/') { "**" } else { "" });
        let pattern = format!("{start}{}{end}", pattern.trim_start_matches("./").trim_start_matches('/'));
        set.add(GlobBuilder::new(&pattern).literal_separator(true).build().map_err(|error| error.to_string())?);
    }
    set.build().map_err(|error| error.to_string())
}

/// What is done with a path, which is relative to the workspace and has no link in it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Read,
    Write,
    /// Of a folder: looking for files in it, each of which is then judged by itself.
    Enter,
}

impl FileScope {
    pub(crate) fn read_only() -> Self {
        let written = WrittenScope { write: Some(Vec::new()), ..WrittenScope::default() };
        Self { written, read: None, write: Some(GlobSet::empty()), forbidden: GlobSet::empty() }
    }

    pub fn allows(&self, wanted: Use, path: &Path) -> bool {
        let (listed, path) = match wanted {
            Use::Read => (&self.read, path),
            Use::Write => (&self.write, path),
            // Only a pattern for all that is in the folder matches this name.
            Use::Enter => (&None, &*path.join("\u{1}")),
        };
        listed.as_ref().is_none_or(|listed| listed.is_match(path))
            && !path.ancestors().any(|path| self.forbidden.is_match(path))
    }

    pub fn hides_files(&self) -> bool {
        self.read.is_some() || !self.forbidden.is_empty()
    }
}
