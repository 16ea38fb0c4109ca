//! `search`: the lines that match a pattern.

use crate::{
    list_files::Selection,
    tool::{Access, Arguments, Request},
};
use regex::Regex;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use std::io::Read;

const MAX_MATCHES: usize = 200;
const MAX_LINE: usize = 300;
const MAX_FILE: u64 = 16 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Search {
    #[serde(alias = "query")]
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
}

impl Arguments for Search {
    const NAME: &str = "search";
    const DESCRIPTION: &str = "Find the lines that match a regular expression in the workspace's text files.";
    const REQUIRED: &[&str] = &["pattern"];

    fn properties() -> Json {
        let mut properties = Selection::properties();
        properties["pattern"] = json!({"type": "string"});
        properties
    }

    fn request(self) -> Result<Request, String> {
        let pattern = Regex::new(&self.pattern).map_err(|error| format!("the pattern is malformed: {error}"))?;
        let selection = Selection::new(self.path, self.glob)?;
        Ok(Request::files(Access::Read, vec![selection.path.clone()], move |files| {
            selection.collect(files, MAX_MATCHES, "no matches", |found, lines| {
                let mut bytes = Vec::new();
                if found.metadata.is_file()
                    && let Ok((file, _)) = files.read(found.path)
                {
                    file.take(MAX_FILE).read_to_end(&mut bytes)?;
                }
                let text = if bytes.contains(&0) { "".into() } else { String::from_utf8_lossy(&bytes) };
                let matches = (1..).zip(text.lines()).filter(|(_, line)| pattern.is_match(line)).take(MAX_MATCHES + 1);
                lines.extend(
                    matches.map(|(number, line)| format!("{}:{number}:{}", found.path.display(), shorten(line))),
                );
                Ok(())
            })
        }))
    }
}

/// Cuts between words: half of a secret would no longer be recognised and redacted.
fn shorten(line: &str) -> String {
    if line.len() <= MAX_LINE {
        return line.to_owned();
    }
    let head = &line[..line.floor_char_boundary(MAX_LINE)];
    format!("{}…", head.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "-_+/=.".contains(c)))
}
