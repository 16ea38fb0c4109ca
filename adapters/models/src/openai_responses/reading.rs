//! Reads a response from its finished items, which repeat all that the deltas said.

use crate::{
    ModelError,
    http::{Borrowed, Extent, Reading, bytes_in, failure, parse},
    opaque::Maker,
    openai,
};
use serde::Deserialize;
use serde_json::{Value, json};
use troupe_session::{Finish, Part, Reply, Text, ToolCall, Usage};

#[derive(Default)]
pub struct Items {
    items: Vec<Value>,
    so_far: String,
    finish: Option<Finish>,
    usage: Option<Usage>,
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow, rename = "type")]
    kind: Option<Borrowed<'a>>,
    item: Option<Value>,
    delta: Option<Value>,
    response: Option<Value>,
    error: Option<Value>,
}

impl Reading for Items {
    fn event(&mut self, data: &str) -> Result<bool, ModelError> {
        let event: Event = parse(data)?;
        match (event.kind.as_deref().unwrap_or_default(), event.error) {
            (_, Some(error)) => return Err(failure::in_stream(&error)),
            ("error", _) => return Err(failure::in_stream(&parse(data)?)),
            ("response.output_text.delta", _) => self.so_far.extend(event.delta.as_ref().and_then(Value::as_str)),
            ("response.output_item.done", _) => self.items.extend(event.item),
            (kind @ ("response.completed" | "response.incomplete" | "response.failed"), _) => {
                self.end(&event.response.unwrap_or_default(), kind.trim_start_matches("response."))?;
            }
            _ => {}
        }
        Ok(self.finish.is_some())
    }

    fn so_far(&self) -> &str {
        &self.so_far
    }

    fn extent(&self) -> Extent {
        Extent { parts: self.items.len(), bytes: self.so_far.len().max(self.items.iter().map(bytes_in).sum()) }
    }

    fn whole(&mut self, body: &str) -> Result<(), ModelError> {
        self.end(&parse(body)?, "no status")
    }

    fn reply(self, maker: Maker) -> Result<Reply, ModelError> {
        let mut finish = self.finish.ok_or_else(failure::unfinished)?;
        let mut parts = Vec::new();
        for item in &self.items {
            match item["type"].as_str().unwrap_or_default() {
                "reasoning" => parts.push(reasoning(item, maker)),
                "function_call" => {
                    let [id, name, arguments] = ["call_id", "name", "arguments"].map(|key| text(&item[key]));
                    parts.push(Part::ToolCall(ToolCall { id, name, arguments }));
                }
                "message" => {
                    let refusal = joined(&item["content"], "refusal", "");
                    if !refusal.is_empty() {
                        finish = Finish::Refused;
                    }
                    let said = joined(&item["content"], "text", "") + &refusal;
                    if !said.is_empty() {
                        // The model wants its phase back, and a text part has no room for one.
                        parts.extend(item["phase"].as_str().map(|phase| maker.reasoning("", Some(phase.into()))));
                        parts.push(Part::Text(said.into()));
                    }
                }
                _ => {}
            }
        }
        Ok(Reply { parts, finish, usage: self.usage })
    }
}

impl Items {
    /// `status` holds if the response states none.
    fn end(&mut self, response: &Value, status: &str) -> Result<(), ModelError> {
        if !response["error"].is_null() {
            return Err(failure::in_stream(&response["error"]));
        }
        let reason = response["incomplete_details"]["reason"].as_str();
        self.finish = Some(match (response["status"].as_str().unwrap_or(status), reason) {
            ("completed", _) => Finish::Done,
            ("incomplete", Some("content_filter")) => Finish::Refused,
            ("incomplete", _) => Finish::Truncated,
            (status, _) => return Err(failure::stopped(status)),
        });
        // Some servers list the items only as they finish, and some only here.
        if let Some(output) = response["output"].as_array().filter(|output| output.len() > self.items.len()) {
            self.items.clone_from(output);
        }
        let keys = ["input_tokens", "input_tokens_details", "output_tokens", "output_tokens_details"];
        self.usage = openai::usage(&response["usage"], keys);
        Ok(())
    }
}

fn reasoning(item: &Value, maker: Maker) -> Part {
    let (summary, content) = (joined(&item["summary"], "text", "\n\n"), joined(&item["content"], "text", "\n\n"));
    // With neither of these the item only refers to stored state, and there is none.
    let is_whole = !content.is_empty() || !text(&item["encrypted_content"]).is_empty();
    let mut kept = json!({"summary": []});
    for key in ["type", "id", "summary", "content", "encrypted_content"].into_iter().filter(|key| !item[key].is_null())
    {
        kept[key] = item[key].clone();
    }
    maker.reasoning(if content.is_empty() { &summary } else { &content }, is_whole.then_some(kept))
}

fn joined(list: &Value, key: &str, separator: &str) -> String {
    Vec::from_iter(list.as_array().into_iter().flatten().filter_map(|piece| piece[key].as_str())).join(separator)
}

fn text(value: &Value) -> Text {
    match value {
        Value::Null => Text::default(),
        Value::String(text) => text.as_str().into(),
        object => object.to_string().into(),
    }
}
