//! Tags signed reasoning with the API and the model that made it, since any other would refuse it.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use troupe_scenarios::Api;
use troupe_session::Part;

#[derive(Clone, Copy)]
pub struct Maker<'a> {
    pub api: Api,
    pub model: &'a str,
}

#[derive(Serialize, Deserialize)]
struct Tagged {
    api: Api,
    model: String,
    data: Value,
}

impl Maker<'_> {
    /// `data` is what the API wants back.
    pub fn reasoning(self, text: &str, data: Option<Value>) -> Part {
        let tag = |data| json!(Tagged { api: self.api, model: self.model.to_owned(), data }).to_string().into();
        Part::Reasoning { text: text.into(), opaque: data.map(tag) }
    }

    /// The data of `part`, if it is this maker's reasoning.
    pub fn data(self, part: &Part) -> Option<Value> {
        let Part::Reasoning { opaque: Some(opaque), .. } = part else { return None };
        let tagged: Tagged = serde_json::from_str(opaque).ok()?;
        (tagged.api == self.api && tagged.model == self.model).then_some(tagged.data)
    }
}

/// `parts` without any reasoning that led to nothing, as in a reply that was cut off. APIs refuse that.
pub fn concluded(parts: &[Part]) -> &[Part] {
    let says_something = |part: &Part| match part {
        Part::Text(text) => !text.trim().is_empty(),
        part => matches!(part, Part::ToolCall(_)),
    };
    &parts[..parts.iter().rposition(says_something).map_or(0, |last| last + 1)]
}
