//! Reads a chat completion from its chunks.

use super::tool_calls::{Piece, ToolCalls};
use crate::{
    ErrorKind, ModelError,
    http::{Reading, failure, unfinished},
};
use serde::Deserialize;
use serde_json::Value;
use std::borrow::Cow;
use troupe_session::{Finish, Part, Reply, Usage};

#[derive(Default)]
pub struct Chunks {
    text: String,
    reasoning: String,
    calls: ToolCalls,
    is_refusal: bool,
    finish: Option<Finish>,
    usage: Option<Usage>,
}

/// Borrows from the chunk where it can. serde does not do that for a `Cow` directly inside an `Option`.
#[derive(Deserialize)]
struct Borrowed<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Deserialize)]
struct Chunk<'a> {
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    usage: Option<Box<ChunkUsage>>,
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
    content: Option<Borrowed<'a>>,
    refusal: Option<Borrowed<'a>>,
    reasoning: Option<Borrowed<'a>>,
    reasoning_content: Option<Borrowed<'a>>,
    tool_calls: Option<Vec<Piece>>,
}

#[derive(Deserialize)]
struct ChunkUsage {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    total_tokens: Option<u64>,
    #[serde(default)]
    prompt_tokens_details: Value,
    #[serde(default)]
    completion_tokens_details: Value,
}

impl Reading for Chunks {
    fn event(&mut self, data: &str) -> Result<bool, ModelError> {
        if data.trim() == "[DONE]" {
            return Ok(true);
        }
        let chunk: Chunk = serde_json::from_str(data).map_err(|error| failure::malformed(&error))?;
        if let Some(error) = chunk.error {
            return Err(failure::in_stream(&error));
        }
        self.usage = chunk.usage.and_then(|usage| usage.read()).or(self.usage);
        for choice in chunk.choices.into_iter().flatten().filter(|choice| choice.index.unwrap_or(0) == 0) {
            if let Some(delta) = choice.delta.or(choice.message.map(|message| *message)) {
                self.take(delta);
            }
            self.finish = match choice.finish_reason.as_ref().map_or("", |reason| &reason.0) {
                "" => self.finish,
                "length" | "max_tokens" | "model_length" => Some(Finish::Truncated),
                "content_filter" => Some(Finish::Refused),
                reason @ ("error" | "abort" | "network_error" | "insufficient_system_resource") => {
                    return Err(ModelError::new(
                        ErrorKind::Transient,
                        format!("the server stopped the reply: {reason}"),
                    ));
                }
                _ => Some(Finish::Done),
            };
        }
        Ok(false)
    }

    fn whole(&mut self, body: &str) -> Result<(), ModelError> {
        self.event(body).map(drop)
    }

    fn reply(mut self, salt: usize) -> Result<Reply, ModelError> {
        // Some servers leave a model's thinking in its text, where a grader would take it for the answer.
        if let Some(rest) = self.text.trim_start().strip_prefix("<think>") {
            let (thought, answer) = rest.split_once("</think>").unwrap_or((rest, ""));
            self.reasoning += thought.trim();
            self.text = answer.trim_start().to_owned();
        }
        let finish = self.finish.ok_or_else(unfinished)?;
        let reasoning =
            (!self.reasoning.is_empty()).then(|| Part::Reasoning { text: self.reasoning.into(), opaque: None });
        let text = (!self.text.is_empty()).then(|| Part::Text(self.text.into()));
        let parts = reasoning.into_iter().chain(text).chain(self.calls.finish(salt)).collect();
        Ok(Reply { parts, finish: if self.is_refusal { Finish::Refused } else { finish }, usage: self.usage })
    }
}

impl Chunks {
    fn take(&mut self, delta: Delta) {
        self.is_refusal |= delta.refusal.as_ref().is_some_and(|refusal| !refusal.0.is_empty());
        self.text.extend(delta.content.into_iter().chain(delta.refusal).map(|text| text.0));
        self.reasoning.extend(delta.reasoning_content.or(delta.reasoning).map(|text| text.0));
        delta.tool_calls.into_iter().flatten().for_each(|piece| self.calls.take(piece));
    }
}

impl ChunkUsage {
    fn read(&self) -> Option<Usage> {
        let count = |details: &Value, key| details[key].as_u64().unwrap_or(0);
        let input = self.prompt_tokens?;
        Some(Usage {
            input,
            // Some servers count reasoning only in the total, and bill it as output all the same.
            output: self.completion_tokens.unwrap_or(0).max(self.total_tokens.unwrap_or(0).saturating_sub(input)),
            cache_read: count(&self.prompt_tokens_details, "cached_tokens"),
            cache_write: count(&self.prompt_tokens_details, "cache_write_tokens"),
            reasoning: count(&self.completion_tokens_details, "reasoning_tokens"),
        })
    }
}
