//! What an agent needs from the journal to carry on where it was.

use crate::{Answer, Call, Event, Message, Place, TurnKey};
use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

/// The messages of a conversation's finished turns. An open turn is taken again through its recorded calls.
pub fn conversation(events: &[Event], name: &str) -> Vec<Message> {
    let (mut messages, mut finished) = (Vec::new(), 0);
    let mut own: HashSet<&TurnKey> = HashSet::new();
    for event in events {
        match event {
            Event::TurnStarted(turn) if *turn.conversation == *name => {
                own.insert(&turn.key);
                messages.push(Message::User(turn.prompt.clone()));
            }
            Event::Called(call) if own.contains(&call.place.turn) => messages.extend(call.answer.message()),
            Event::TurnEnded { turn, .. } if own.contains(turn) => finished = messages.len(),
            _ => {}
        }
    }
    messages.truncate(finished);
    messages
}

pub fn recorded_calls(events: &[Event]) -> HashMap<Place, Arc<Call>> {
    let calls = events.iter().filter_map(|event| if let Event::Called(call) = event { Some(call) } else { None });
    calls.map(|call| (call.place.clone(), call.clone())).collect()
}

impl Answer {
    /// What the answer adds to its conversation.
    pub fn message(&self) -> Option<Message> {
        match self {
            Self::Model { reply, .. } => Some(Message::Assistant(reply.kept_parts())),
            Self::Tool { result, .. } => Some(Message::Tool(result.clone())),
            _ => None,
        }
    }
}
