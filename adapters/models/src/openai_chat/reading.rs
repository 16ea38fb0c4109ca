//! Reads a chat completion from its chunks.

use super::{
    Kept,
    content::Content,
    tool_calls::{Piece, ToolCalls},
};
use crate::{
    ModelError,
    http::{Borrowed, Extent, Reading, bytes_in, failure, parse},
    opaque::Maker,
    openai,
};
use serde::Deserialize;
use serde_json::{Value, json};
use troupe_session::{Finish, Part, Reply, Usage};

#[derive(Default)]
pub struct Chunks {
    text: String,
    reasoning: String,
    calls: ToolCalls,
    kept: Kept,
    is_refusal: bool,
    finish: Option<Finish>,
    usage: Option<Usage>,
}

#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    usage: Option<Box<Value>>,
    error: Option<Box<Value>>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    index: Option<u32>,
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    message: Option<Box<Delta<'a>>>,
    finish_reason: Option<Borrowed<'a>>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    #[serde(borrow)]
    content: Option<Content<'a>>,
    refusal: Option<Borrowed<'a>>,
    reasoning: Option<Borrowed<'a>>,
    reasoning_content: Option<Borrowed<'a>>,
    reasoning_details: Option<Vec<Value>>,
    tool_calls: Option<Vec<Piece>>,
}

impl Reading for Chunks {
    fn event(&mut self, data: &str) -> Result<bool, ModelError> {
        let chunk: Chunk = parse(data)?;
        if let Some(error) = chunk.error {
            return Err(failure::in_stream(&error));
        }
        let keys = ["prompt_tokens", "prompt_tokens_details", "completion_tokens", "completion_tokens_details"];
        self.usage = chunk.usage.and_then(|usage| openai::usage(&usage, keys)).or(self.usage);
        for choice in chunk.choices.into_iter().flatten().filter(|choice| choice.index.unwrap_or(0) == 0) {
            if let Some(delta) = choice.delta.or(choice.message.map(|message| *message)) {
                self.take(delta);
            }
            self.finish = match choice.finish_reason.as_deref().unwrap_or_default() {
                "" => self.finish,
                "length" | "max_tokens" | "model_length" => Some(Finish::Truncated),
                reason if reason.starts_with("content_filter") => Some(Finish::Refused),
                reason @ ("error" | "abort" | "network_error" | "insufficient_system_resource") => {
                    return Err(failure::stopped(reason));
                }
                _ => Some(Finish::Done),
            };
        }
        Ok(false)
    }

    fn so_far(&self) -> &str {
        // This is asked after each event, and a model can send blank space without end.
        let start = self.text[..self.text.floor_char_boundary(256)].trim_start();
        if start.starts_with("<think>") || "<think>".starts_with(start) { "" } else { &self.text }
    }

    fn extent(&self) -> Extent {
        let (calls, details) = (self.calls.extent(), &self.kept.details);
        // The details repeat the reasoning.
        let reasoning = self.reasoning.len().max(details.iter().map(bytes_in).sum());
        Extent { parts: calls.parts + details.len(), bytes: calls.bytes + self.text.len() + reasoning }
    }

    fn reply(mut self, maker: Maker) -> Result<Reply, ModelError> {
        // Some servers leave a model's thinking in its text, where a grader would take it for the answer.
        if let Some(rest) = self.text.trim_start().strip_prefix("<think>") {
            let (thought, answer) = rest.split_once("</think>").unwrap_or((rest, ""));
            self.reasoning += thought.trim();
            self.text = answer.trim_start().to_owned();
        }
        let finish = self.finish.ok_or_else(failure::unfinished)?;
        let (calls, extras): (Vec<_>, _) = self.calls.finish().unzip();
        let kept = Kept { extras, ..self.kept };
        let is_wanted = kept.wants_text || !kept.details.is_empty() || kept.extras.iter().any(Option::is_some);
        let reasoning = (is_wanted || !self.reasoning.is_empty())
            .then(|| maker.reasoning(&self.reasoning, is_wanted.then(|| json!(kept))));
        let text = (!self.text.is_empty()).then(|| Part::Text(self.text.into()));
        let parts = reasoning.into_iter().chain(text).chain(calls).collect();
        Ok(Reply { parts, finish: if self.is_refusal { Finish::Refused } else { finish }, usage: self.usage })
    }
}

impl Chunks {
    fn take(&mut self, delta: Delta) {
        self.is_refusal |= delta.refusal.as_ref().is_some_and(|refusal| !refusal.0.is_empty());
        if let Some(content) = delta.content {
            self.text += &content.text;
            self.reasoning += &content.thinking;
        }
        self.text.extend(delta.refusal.map(|text| text.0));
        self.kept.wants_text |= delta.reasoning_content.is_some();
        self.reasoning.extend(delta.reasoning_content.or(delta.reasoning).map(|text| text.0));
        delta.reasoning_details.into_iter().flatten().for_each(|piece| self.take_detail(piece));
        delta.tool_calls.into_iter().flatten().for_each(|piece| self.calls.take(piece));
    }

    /// A block's text comes in pieces and its signature last, and it must go back as one.
    fn take_detail(&mut self, piece: Value) {
        let is_blank = |value: &Value| value.is_null() || value == "";
        let continues = |last: &&mut Value| {
            ["type", "index"].iter().all(|key| last[key] == piece[key])
                && ["signature", "data"].iter().all(|key| is_blank(&last[key]))
        };
        let (Some(Value::Object(last)), Some(fields)) =
            (self.kept.details.last_mut().filter(continues), piece.as_object())
        else {
            return self.kept.details.push(piece);
        };
        for (key, value) in fields.iter().filter(|(_, value)| !is_blank(value)) {
            match (last.entry(key).or_insert(Value::Null), value) {
                (Value::String(text), Value::String(more)) if key == "text" || key == "summary" => *text += more,
                (slot, _) => slot.clone_from(value),
            }
        }
    }
}
