//! `read_file`: a text file, or some of its lines.

use crate::tool::{Access, Arguments, MAX_OUTPUT, Request, explain};
use serde::Deserialize;
use serde_json::{Value as Json, json};
use std::io::{self, BufRead, BufReader, Read};
use troupe_workspace::Files;

/// Leaves room for the note that says where to go on.
const PAGE: usize = MAX_OUTPUT - 256;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReadFile {
    path: String,
    offset: Option<usize>,
    limit: Option<usize>,
}

impl Arguments for ReadFile {
    const NAME: &str = "read_file";
    const DESCRIPTION: &str = "Read a text file in the workspace.";
    const REQUIRED: &[&str] = &["path"];

    fn properties() -> Json {
        json!({
            "path": {"type": "string"},
            "offset": {"type": "integer", "description": "First line, from 1"},
            "limit": {"type": "integer", "description": "Most lines"},
        })
    }

    fn request(self) -> Result<Request, String> {
        let access = if self.offset.is_some() { Access::Read } else { Access::Glance };
        Ok(Request::files(access, vec![self.path.clone()], move |files| {
            self.read(files).map_err(explain(self.path.as_ref()))
        }))
    }
}

impl ReadFile {
    fn read(&self, files: &Files) -> io::Result<String> {
        let (file, size) = files.read(&files.relative(&self.path))?;
        let mut reader = BufReader::new(file.take(size));
        let first = self.offset.unwrap_or(1).max(1);
        for lines in 0..first - 1 {
            if reader.skip_until(b'\n')? == 0 {
                return Err(io::Error::other(format!("the file has only {lines} lines")));
            }
        }
        let mut bytes = Vec::with_capacity(size.min(PAGE as u64 + 1) as usize);
        reader.take(PAGE as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.contains(&0) {
            return Err(io::Error::other(format!("this is a binary file of {size} bytes")));
        }
        let mut text = String::from_utf8_lossy(&bytes).into_owned();
        if let Some(limit) = self.limit {
            text.truncate(text.split_inclusive('\n').take(limit).map(str::len).sum());
        }
        if text.len() > PAGE {
            let page = &text[..text.floor_char_boundary(PAGE)];
            let page = page.rfind('\n').map_or(page, |end| &page[..end]);
            text = format!(
                "{page}\n[… the file has {size} bytes; go on with offset {} …]",
                first + page.split('\n').count()
            );
        }
        Ok(text)
    }
}
