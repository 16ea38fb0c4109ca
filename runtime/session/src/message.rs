//! What agents and models say to each other, in no API's dialect.
//!
//! These types are stored in journals: enums only gain variants, at the end, and structs never change.

use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Text that the journal, the state and a conversation share without copying.
pub type Text = Arc<str>;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Message {
    User(Vec<Part>),
    Assistant(Vec<Part>),
    Tool(ToolResult),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Part {
    Text(Text),
    /// `opaque` is the provider's own JSON for the block, which some APIs want back untouched.
    Reasoning {
        text: Text,
        opaque: Option<Text>,
    },
    ToolCall(ToolCall),
    /// An image or a PDF that comes with a prompt.
    Attachment(Attachment),
    /// An attachment as the journal has it: by the hash of an object in the run folder.
    Stored {
        name: Text,
        media_type: Text,
        content: [u8; 32],
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    pub name: Text,
    /// Such as `image/png` or `application/pdf`.
    pub media_type: Text,
    pub base64: Text,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: Text,
    pub name: Text,
    /// JSON as the model wrote it, which may be malformed.
    pub arguments: Text,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub call_id: Text,
    pub output: Text,
    pub failed: bool,
}

/// What a model is told about a tool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: Text,
    pub description: Text,
    /// A JSON Schema, as JSON text.
    pub parameters: Text,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub parts: Vec<Part>,
    pub finish: Finish,
    /// `None` when the server reported no usage.
    pub usage: Option<Usage>,
}

impl Reply {
    /// Tool calls in a reply that was cut off are never run, so they stay out of the conversation.
    pub fn kept_parts(&self) -> Vec<Part> {
        let mut parts = self.parts.clone();
        parts.retain(|part| self.finish == Finish::Done || !matches!(part, Part::ToolCall(_)));
        parts
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Finish {
    /// The model ended its reply, with or without tool calls.
    Done,
    /// The output token limit cut the reply off.
    Truncated,
    Refused,
}

/// `input` includes both cache counts, and `output` includes `reasoning`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub reasoning: u64,
}

impl Usage {
    pub fn total(&self) -> u64 {
        self.input.saturating_add(self.output)
    }

    pub fn add(&mut self, other: &Self) {
        self.input = self.input.saturating_add(other.input);
        self.output = self.output.saturating_add(other.output);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
        self.reasoning = self.reasoning.saturating_add(other.reasoning);
    }
}

/// The visible text of `parts`, without reasoning or tool calls.
pub fn text_of(parts: &[Part]) -> Text {
    let mut texts = parts.iter().filter_map(|part| if let Part::Text(text) = part { Some(text) } else { None });
    match (texts.next(), texts.next()) {
        (None, _) => Text::default(),
        (Some(only), None) => only.clone(),
        (Some(first), Some(second)) => {
            [first, second].into_iter().chain(texts).map(|t| &**t).collect::<String>().into()
        }
    }
}

pub fn tool_calls(parts: &[Part]) -> impl Iterator<Item = &ToolCall> {
    parts.iter().filter_map(|part| if let Part::ToolCall(call) = part { Some(call) } else { None })
}
