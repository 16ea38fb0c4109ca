//! Tool calls made fit to run, and fit to send to an API other than the one that made them.

use serde::de::IgnoredAny;
use std::collections::{HashMap, HashSet};
use troupe_session::{Part, Text, ToolCall};

/// OpenAI's limit, which is the lowest.
const LONGEST_ID: usize = 40;

/// Gives each call of a reply arguments, and an id of its own, made from `salt` where it lacks one.
pub fn mend(parts: &mut [Part], salt: usize) {
    let mut ids = HashSet::new();
    let calls = parts.iter_mut().filter_map(|part| if let Part::ToolCall(call) = part { Some(call) } else { None });
    for (position, call) in calls.enumerate() {
        if call.id.is_empty() || !ids.insert(call.id.clone()) {
            call.id = format!("call_{salt}_{position}").into();
        }
        if call.arguments.trim().is_empty() {
            call.arguments = "{}".into();
        }
    }
}

/// Servers parse past arguments, and refuse the whole request over any that are not an object.
pub fn arguments(call: &ToolCall) -> &str {
    let is_object =
        call.arguments.trim_start().starts_with('{') && serde_json::from_str::<IgnoredAny>(&call.arguments).is_ok();
    if is_object { &call.arguments } else { "{}" }
}

/// Replaces the ids that a strict API refuses: those that are long, oddly spelt, or used earlier in the conversation.
#[derive(Debug, Default)]
pub struct CallIds {
    used: HashSet<Text>,
    replaced: HashMap<Text, Text>,
}

impl CallIds {
    pub fn of_call(&mut self, id: &Text) -> Text {
        let is_plain = (1..=LONGEST_ID).contains(&id.len())
            && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        if !is_plain || !self.used.insert(id.clone()) {
            let fresh = Text::from(format!("troupe_{}", self.used.len()));
            self.used.insert(fresh.clone());
            self.replaced.insert(id.clone(), fresh);
        }
        self.of_result(id)
    }

    /// That of the latest call with `id`.
    pub fn of_result(&self, id: &Text) -> Text {
        self.replaced.get(id).unwrap_or(id).clone()
    }
}
