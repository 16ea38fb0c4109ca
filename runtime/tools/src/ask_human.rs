//! `ask_human`: a question for whoever runs troupe.

use crate::tool::{Arguments, Request};
use serde::Deserialize;
use serde_json::{Value as Json, json};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AskHuman {
    question: String,
}

impl Arguments for AskHuman {
    const NAME: &str = "ask_human";
    const DESCRIPTION: &str = "Ask the person who runs this task something that you cannot find out yourself.";
    const REQUIRED: &[&str] = &["question"];

    fn properties() -> Json {
        json!({"question": {"type": "string"}})
    }

    fn request(self) -> Result<Request, String> {
        Ok(Request::Question(self.question))
    }
}
