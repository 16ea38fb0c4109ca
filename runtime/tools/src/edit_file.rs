//! `edit_file`: replaces one piece of a file's text.

use crate::{
    tool::{Access, Arguments, Request},
    transaction::Transaction,
};
use serde::Deserialize;
use serde_json::{Value as Json, json};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EditFile {
    path: String,
    // Models reach for the names that they were trained on.
    #[serde(alias = "old_string", alias = "old_str", alias = "old_text")]
    old: String,
    #[serde(alias = "new_string", alias = "new_str", alias = "new_text")]
    new: String,
    #[serde(alias = "replace_all")]
    all: Option<bool>,
}

impl Arguments for EditFile {
    const NAME: &str = "edit_file";
    const DESCRIPTION: &str = "Replace exact text in a file. `old` must occur once, unless `all` is true.";
    const REQUIRED: &[&str] = &["path", "old", "new"];

    fn properties() -> Json {
        json!({"path": {"type": "string"}, "old": {"type": "string"}, "new": {"type": "string"}, "all": {"type": "boolean"}})
    }

    fn request(self) -> Result<Request, String> {
        let Self { path, mut old, mut new, all } = self;
        if old.is_empty() {
            return Err("`old` is empty; to make a file, use write_file".into());
        }
        Ok(Request::files(Access::Write, vec![path.clone()], move |files| {
            let mut transaction = Transaction::new(files);
            let text = transaction.text(&path)?;
            if text.contains("\r\n") && text.matches('\n').count() == text.matches("\r\n").count() {
                [old, new] = [old, new].map(|piece| piece.replace("\r\n", "\n").replace('\n', "\r\n"));
            }
            let count = match text.matches(&old).count() {
                0 => return Err(format!("`old` is not in {path}; read the file, and copy the text exactly")),
                count if count == 1 || all == Some(true) => count,
                count => {
                    return Err(format!(
                        "`old` occurs {count} times in {path}; give more of its context, or set `all`"
                    ));
                }
            };
            transaction.set(&path, Some(text.replace(&old, &new)))?;
            transaction.commit().map(|()| format!("replaced {count} in {path}"))
        }))
    }
}
