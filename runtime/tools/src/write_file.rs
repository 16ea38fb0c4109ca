//! `write_file`: a whole file.

use crate::{
    tool::{Access, Arguments, Request},
    transaction::Transaction,
};
use serde::Deserialize;
use serde_json::{Value as Json, json};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WriteFile {
    path: String,
    content: String,
}

impl Arguments for WriteFile {
    const NAME: &str = "write_file";
    const DESCRIPTION: &str = "Create or replace a file in the workspace, with any folders that it needs.";
    const REQUIRED: &[&str] = &["path", "content"];

    fn properties() -> Json {
        json!({"path": {"type": "string"}, "content": {"type": "string"}})
    }

    fn request(self) -> Result<Request, String> {
        Ok(Request::files(Access::Write, vec![self.path.clone()], move |files| {
            let (mut transaction, size) = (Transaction::new(files), self.content.len());
            transaction.set(&self.path, Some(self.content))?;
            transaction.commit().map(|()| format!("wrote {size} bytes to {}", self.path))
        }))
    }
}
