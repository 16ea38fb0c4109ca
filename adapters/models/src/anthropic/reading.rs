//! Reads one of Anthropic's messages from its events.

use crate::{
    ModelError,
    http::{Borrowed, Extent, Reading, bytes_in, failure, parse},
    opaque::Maker,
};
use serde::Deserialize;
use serde_json::{Value, json};
use troupe_session::{Finish, Part, Reply, ToolCall, Usage};

#[derive(Default)]
pub struct Events {
    /// Each with its index.
    blocks: Vec<(usize, Block)>,
    finish: Option<Finish>,
    /// Later events repeat or replace the counts of earlier ones.
    usage: Value,
}

/// An event, or a whole message.
#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow, rename = "type")]
    kind: Option<Borrowed<'a>>,
    index: Option<usize>,
    delta: Option<Delta<'a>>,
    content_block: Option<Box<Block>>,
    message: Option<Box<Event<'a>>>,
    content: Option<Vec<Block>>,
    stop_reason: Option<Borrowed<'a>>,
    usage: Option<serde_json::Map<String, Value>>,
    error: Option<Box<Value>>,
}

#[derive(Default, Deserialize)]
struct Delta<'a> {
    #[serde(borrow)]
    text: Option<Borrowed<'a>>,
    thinking: Option<Borrowed<'a>>,
    signature: Option<Borrowed<'a>>,
    partial_json: Option<Borrowed<'a>>,
    stop_reason: Option<Borrowed<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Block {
    #[serde(rename = "type")]
    kind: String,
    /// Or, for a tool call, its arguments as they arrive.
    #[serde(alias = "thinking")]
    text: String,
    #[serde(alias = "data")]
    signature: Option<String>,
    id: Option<String>,
    name: String,
    input: Option<Value>,
}

impl Reading for Events {
    fn event(&mut self, data: &str) -> Result<bool, ModelError> {
        self.take(parse(data)?)
    }

    fn so_far(&self) -> &str {
        self.blocks.iter().find(|(_, block)| block.kind == "text").map_or("", |(_, block)| &block.text)
    }

    fn extent(&self) -> Extent {
        let blocks = self.blocks.iter().map(|(_, Block { kind, text, signature, id, name, input })| {
            let texts = [kind, text, name].into_iter().chain(signature).chain(id);
            texts.map(String::len).chain(input.iter().map(bytes_in)).sum::<usize>()
        });
        Extent { parts: self.blocks.len(), bytes: blocks.sum::<usize>() + bytes_in(&self.usage) }
    }

    fn reply(self, maker: Maker) -> Result<Reply, ModelError> {
        let count = |pointer| self.usage.pointer(pointer).and_then(Value::as_u64).unwrap_or(0);
        let (cache_read, cache_write) = (count("/cache_read_input_tokens"), count("/cache_creation_input_tokens"));
        let usage = self.usage["input_tokens"].as_u64().map(|uncached| Usage {
            input: uncached.saturating_add(cache_read).saturating_add(cache_write),
            output: count("/output_tokens"),
            cache_read,
            cache_write,
            reasoning: count("/output_tokens_details/thinking_tokens"),
        });
        let parts = self.blocks.into_iter().filter_map(|(_, block)| block.part(maker)).collect();
        Ok(Reply { parts, finish: self.finish.ok_or_else(failure::unfinished)?, usage })
    }
}

impl Events {
    fn take(&mut self, event: Event) -> Result<bool, ModelError> {
        if let Some(error) = event.error {
            return Err(failure::in_stream(&error));
        }
        if let Some(message) = event.message {
            self.take(*message)?;
        }
        for (key, count) in event.usage.into_iter().flatten().filter(|(_, count)| !count.is_null()) {
            self.usage[key] = count;
        }
        let index = event.index.unwrap_or(0);
        self.blocks.extend(event.content.into_iter().flatten().enumerate());
        self.blocks.extend(event.content_block.map(|block| (index, *block)));

        let delta = event.delta.unwrap_or_default();
        let text = delta.text.or(delta.thinking).or(delta.partial_json);
        match self.blocks.iter_mut().rfind(|(at, _)| *at == index) {
            Some((_, block)) => {
                block.text.extend(text.map(|text| text.0));
                if let Some(signature) = delta.signature {
                    block.signature = Some(signature.0.into_owned());
                }
            }
            None if text.is_some() => return Err(failure::stopped("text came for a block that had not begun")),
            None => {}
        }
        self.finish = match delta.stop_reason.or(event.stop_reason).as_deref().unwrap_or_default() {
            "" => self.finish,
            "max_tokens" | "model_context_window_exceeded" => Some(Finish::Truncated),
            "refusal" => Some(Finish::Refused),
            reason @ ("schema_enforcement_failed" | "pause_turn") => return Err(failure::stopped(reason)),
            _ => Some(Finish::Done),
        };
        Ok(event.kind.as_deref() == Some("message_stop"))
    }
}

impl Block {
    fn part(self, maker: Maker) -> Option<Part> {
        let Self { kind, text, signature, id, name, input } = self;
        Some(match kind.as_str() {
            "text" if !text.is_empty() => Part::Text(text.into()),
            "thinking" => {
                let signed = |signature| json!({"type": kind, "thinking": text, "signature": signature});
                maker.reasoning(&text, signature.filter(|signature| !signature.is_empty()).map(signed))
            }
            "redacted_thinking" => maker.reasoning("", Some(json!({"type": kind, "data": signature?}))),
            "tool_use" => {
                let arguments = input.filter(|_| text.is_empty()).map_or(text, |input| input.to_string());
                let id = id.unwrap_or_default().into();
                Part::ToolCall(ToolCall { id, name: name.into(), arguments: arguments.into() })
            }
            _ => return None,
        })
    }
}
