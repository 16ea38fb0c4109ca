//! A reply's words: as they arrive, if they do, and then as they were recorded.

use super::Projection;
use serde_json::json;
use troupe_actors::Delta;
use troupe_session::{Answer, Part, Place, Reply, TurnKey, text_of, tool_calls};

/// Where one agent's turn stands.
#[derive(Default)]
pub struct Speech {
    /// Deltas for any other call are late.
    next_call: u32,
    /// The id of the part that is being written, and its text so far.
    part: Option<(String, String)>,
    attempts: u32,
}

impl Speech {
    pub fn forget(&mut self) {
        self.part = None;
    }
}

impl Projection {
    pub fn hear(&mut self, Delta { place, offset, text }: &Delta) {
        let Some(speech) = self.speeches.get(&place.turn).filter(|speech| speech.next_call == place.call) else {
            return;
        };
        let had = speech.part.as_ref().map_or(0, |(_, so_far)| so_far.len());
        if let Some(new) = had.checked_sub(*offset).and_then(|overlap| text.get(overlap..)) {
            self.say(place, new);
        }
    }

    pub(super) fn replied(&mut self, place: &Place, reply: &Reply) {
        let parts = reply.kept_parts();
        let thought = String::from_iter(
            parts.iter().filter_map(|part| if let Part::Reasoning { text, .. } = part { Some(&**text) } else { None }),
        );
        if !thought.is_empty() {
            self.part(json!({"kind": "reasoning", "id": self.id(place, "r"), "content": thought}));
        }
        let (text, speech) = (text_of(&parts), self.speeches.entry(place.turn.clone()).or_default());
        let rest = text.strip_prefix(speech.part.as_ref().map_or("", |(_, so_far)| so_far));
        if rest.is_none() {
            self.broke_off(&place.turn);
            self.note("note", "The reply as it was recorded follows".into(), json!({}));
        }
        self.say(place, rest.unwrap_or(&text));
        for (call, position) in tool_calls(&parts).zip(1..) {
            self.wants(
                &Place { turn: place.turn.clone(), call: place.call.saturating_add(position) },
                &call.name,
                &call.arguments,
            );
        }
    }

    pub(super) fn passed(&mut self, place: &Place, answer: &Answer) {
        if let Some(speech) =
            self.speeches.get_mut(&place.turn).filter(|_| !matches!(answer, Answer::Notice(_)) || place.call < 1 << 30)
        {
            *speech = Speech { next_call: place.call.saturating_add(1), ..Speech::default() };
        }
    }

    /// What has been shown stays, since AHP takes no part back. The next attempt gets a part of its own.
    pub(super) fn broke_off(&mut self, turn: &TurnKey) {
        self.speeches
            .get_mut(turn)
            .into_iter()
            .for_each(|speech| (speech.part, speech.attempts) = (None, speech.attempts + 1));
    }

    fn say(&mut self, place: &Place, text: &str) {
        let Some(mut speech) = self.speeches.remove(&place.turn) else { return };
        if !text.is_empty() && self.open.is_some() {
            let (id, so_far) = speech.part.get_or_insert_with(|| {
                let id = self.id(place, &format!("t{}", speech.attempts));
                self.part(json!({"kind": "markdown", "id": id, "content": ""}));
                (id, String::new())
            });
            *so_far += text;
            self.emit(json!({"type": "chat/delta", "partId": id, "content": text}));
        }
        self.speeches.insert(place.turn.clone(), speech);
    }
}
