//! How large a conversation is, and how it is shortened when it nears its model's context window.
//!
//! A recorded `Trimmed` or `Summary` is carried out again whenever its conversation is rebuilt, so what they do is part of
//! the journal's format.

use crate::{Message, Part, Text, Usage, past::as_text};

const DROPPED: &str = include_str!("../prompts/dropped.md");
const SUMMARISE: &str = include_str!("../prompts/summarise.md");
const GO_ON: &str = include_str!("../prompts/go-on.md");
/// Roles, ids and separators, for each message.
const FRAMING: u64 = 16;
/// No API counts more for one image.
const IMAGE_TOKENS: u64 = 40_000;

/// A request's size in tokens: what the server last counted, and a guess at what has been added since.
#[derive(Debug, Clone, Copy, Default)]
pub struct Size {
    counted: u64,
    bytes: u64,
}

impl Size {
    pub fn counted(usage: Usage) -> Self {
        Self { counted: usage.total(), bytes: 0 }
    }

    pub fn and(self, message: &Message) -> Self {
        let of_part = |part: &Part| match part {
            Part::Text(text) | Part::Reasoning { text, .. } => text.len() as u64,
            Part::Stored { .. } => 0,
            Part::ToolCall(call) => (call.name.len() + call.arguments.len()) as u64,
            Part::Attachment(file) if file.media_type.starts_with("image/") => IMAGE_TOKENS,
            Part::Attachment(file) => (file.base64.len() as u64 / 4).max(IMAGE_TOKENS),
        };
        let bytes = match message {
            Message::User(parts) | Message::Assistant(parts) => parts.iter().map(of_part).sum(),
            Message::Tool(result) => result.output.len() as u64,
        };
        Self { bytes: self.bytes + bytes + FRAMING, ..self }
    }

    /// Adds the system prompt and the tools, unless a count has them already.
    pub fn with_preamble(self, bytes: usize) -> Self {
        Self { bytes: self.bytes + if self.counted == 0 { bytes as u64 } else { 0 }, ..self }
    }

    pub fn likely(self) -> u64 {
        self.counted.saturating_add(self.bytes / 4)
    }

    /// No token is shorter than a byte.
    pub fn at_most(self) -> u64 {
        self.counted.saturating_add(self.bytes)
    }
}

/// All before the model's last reply, whose tool results it has yet to see.
fn older(messages: &[Message]) -> usize {
    messages.iter().rposition(|message| matches!(message, Message::Assistant(_))).unwrap_or(0)
}

pub(crate) fn trim(messages: &mut [Message]) {
    let older = older(messages);
    for message in &mut messages[..older] {
        if let Message::Tool(result) = message
            && result.output.len() > DROPPED.len()
        {
            result.output = DROPPED.trim_end().into();
        }
    }
}

/// Whether dropping the old tool results frees a fifth of the conversation.
pub fn is_worth_trimming(messages: &[Message]) -> bool {
    let (mut trimmed, size) =
        (messages.to_vec(), |messages: &[Message]| messages.iter().fold(Size::default(), Size::and).at_most());
    trim(&mut trimmed);
    size(&trimmed) * 5 <= size(messages) * 4
}

/// Asks for a summary, in about `tokens`. Of a conversation that is longer, it gives the start and the end.
pub fn summary_prompt(messages: &[Message], tokens: u64) -> Text {
    let (text, bytes) = (as_text(messages), tokens as usize * 3);
    let (head, tail) =
        (text.floor_char_boundary(bytes / 4), text.ceil_char_boundary(text.len().saturating_sub(bytes * 3 / 4)));
    let shown = if head < tail { format!("{}\n[…]\n{}", &text[..head], &text[tail..]) } else { text };
    format!("{shown}\n{}", SUMMARISE.trim_end()).into()
}

/// Leaves the first prompt, which has the task, then the summary, then any prompt that has had no reply.
pub(crate) fn summarise(messages: &mut Vec<Message>, summary: Text) {
    let unanswered = messages.pop().filter(|last| matches!(last, Message::User(_)));
    messages.truncate(1);
    messages.push(Message::Assistant(vec![Part::Text(summary)]));
    messages.push(unanswered.unwrap_or_else(|| Message::User(vec![Part::Text(GO_ON.trim_end().into())])));
}
