//! `list_files`: the files under a folder.

use crate::tool::{Access, Arguments, Request, explain};
use globset::{GlobBuilder, GlobMatcher};
use serde::Deserialize;
use serde_json::{Value as Json, json};
use std::{io, path::Path};
use troupe_workspace::{Files, Found, Skip};

const MAX_FILES: usize = 1000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ListFiles {
    path: Option<String>,
    glob: Option<String>,
}

impl Arguments for ListFiles {
    const NAME: &str = "list_files";
    const DESCRIPTION: &str = "List the files under a folder of the workspace, except those that git ignores.";
    const REQUIRED: &[&str] = &[];

    fn properties() -> Json {
        Selection::properties()
    }

    fn request(self) -> Result<Request, String> {
        let selection = Selection::new(self.path, self.glob)?;
        Ok(Request::files(Access::Read, vec![selection.path.clone()], move |files| {
            selection.collect(files, MAX_FILES, "no files", |found, lines| {
                lines.push(found.path.display().to_string());
                Ok(())
            })
        }))
    }
}

/// The files under `path` that match `glob`.
pub(crate) struct Selection {
    pub path: String,
    glob: Option<GlobMatcher>,
}

impl Selection {
    pub fn properties() -> Json {
        json!({
            "path": {"type": "string", "description": "Where to look; by default, everywhere"},
            "glob": {"type": "string", "description": "Only files that match, such as *.py"},
        })
    }

    pub fn new(path: Option<String>, glob: Option<String>) -> Result<Self, String> {
        // As in .gitignore, a glob with no slash matches at any depth.
        let anchored = |glob: String| {
            if glob.contains('/') { glob.trim_start_matches("./").to_owned() } else { format!("**/{glob}") }
        };
        let glob = glob
            .filter(|glob| !glob.is_empty())
            .map(|glob| GlobBuilder::new(&anchored(glob)).literal_separator(true).build());
        let glob = glob.transpose().map_err(|error| format!("the glob is malformed: {}", error.kind()))?;
        Ok(Self { path: path.unwrap_or_default(), glob: glob.map(|glob| glob.compile_matcher()) })
    }

    /// The lines that `describe` writes for each file, up to `most`.
    pub fn collect(
        &self,
        files: &Files,
        most: usize,
        if_none: &str,
        mut describe: impl FnMut(&Found, &mut Vec<String>) -> io::Result<()>,
    ) -> Result<String, String> {
        let mut lines = Vec::new();
        let walked = files.walk(&files.relative(&self.path), |found| {
            if found.is_ignored {
                return Ok(Skip::Children);
            }
            if !found.metadata.is_dir()
                && self.glob.as_ref().is_none_or(|glob| {
                    glob.is_match(found.path)
                        || found.path.strip_prefix(&self.path).is_ok_and(|inner| glob.is_match(inner))
                })
            {
                describe(&found, &mut lines)?;
            }
            Ok(if lines.len() > most { Skip::Everything } else { Skip::Nothing })
        });
        walked.map_err(explain(Path::new(&self.path)))?;
        if lines.len() > most {
            lines.truncate(most);
            lines.push(format!("[… stopped at {most}; narrow the path or the glob …]"));
        }
        Ok(if lines.is_empty() { if_none.to_owned() } else { lines.join("\n") })
    }
}
