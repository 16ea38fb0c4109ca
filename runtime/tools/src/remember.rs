//! `remember`: proposes a note for later runs.

use crate::tool::{Arguments, Request};
use serde::Deserialize;
use serde_json::{Value as Json, json};
use troupe_scenarios::Reach;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Remember {
    text: String,
    scope: Option<Reach>,
}

impl Arguments for Remember {
    const NAME: &str = "remember";
    const DESCRIPTION: &str =
        "Propose a short note that would help in later tasks. A person decides whether it is kept.";
    const REQUIRED: &[&str] = &["text"];

    fn properties() -> Json {
        json!({"text": {"type": "string"}, "scope": {"type": "string", "enum": ["user", "project", "agent"]}})
    }

    fn request(self) -> Result<Request, String> {
        Ok(Request::Remember { text: self.text, scope: self.scope })
    }
}
