//! Writes a CLI's turn into the journal, in the same events as any agent's.
//!
//! Its tool calls take the turn's places from 0. Its replies, and what troupe tells it between them, take those from
//! [`REPLIES`], so that a reply's place is known before the tool calls are. A turn whose last such entry is a reply is over.

use crate::{context::Context, ledger::Interrupt, speech::Speech};
use std::{sync::Arc, time::Duration};
use troupe_acp::ToolUse;
use troupe_scenarios::Digest;
use troupe_session::{Answer, Call, Event, Finish, Part, Place, Reply, Text, ToolCall, ToolResult, Turn};
use troupe_tools::bound;

const REPLIES: u32 = 1 << 30;
const LONGEST_REPLY: usize = 16 << 20;

pub struct Minutes<'a> {
    context: &'a Context,
    request: Digest,
    next_use: Place,
    pub next_reply: Place,
    /// What it has thought and said since the last entry.
    pub thought: String,
    pub text: String,
    /// How much of `text` its watchers have had, and that as it was redacted.
    shown: (usize, String, Speech),
    /// The trial's working time at the last entry.
    worked: Duration,
}

impl<'a> Minutes<'a> {
    /// Passes over what is recorded already, and says how the turn finished if it has.
    pub fn open(context: &'a Context, turn: &Turn, request: Digest) -> Result<(Self, Option<Finish>), Interrupt> {
        let ledger = &context.ledger;
        let [mut next_use, mut next_reply] = [0, REPLIES].map(|call| Place { turn: turn.key.clone(), call });
        let mut finish = None;
        for place in [&mut next_use, &mut next_reply] {
            finish = None;
            while ledger.has(place) {
                finish = ledger.recall(place, request)?.answer.billed().map(|(reply, _)| reply.finish);
                place.call += 1;
            }
        }
        if finish.is_none() && ledger.recording.is_some() {
            // A replay has no more to give, and this says why.
            ledger.recall(&next_reply, request)?;
        }
        let (thought, text) = Default::default();
        Ok((
            Self {
                context,
                request,
                next_use,
                next_reply,
                thought,
                text,
                shown: Default::default(),
                worked: ledger.clock.worked(),
            },
            finish,
        ))
    }

    /// Watchers get whole words, since half of a key would not be recognised.
    pub fn hear(&mut self, text: &str) {
        let (Context { run, team, trial, .. }, (done, shown, speech)) = (self.context, &mut self.shown);
        self.text += text;
        if let Some(last) = text.rfind([' ', '\n']).filter(|_| !run.audience.is_empty()) {
            let end = self.text.len() - text.len() + last + 1;
            *shown += &team.guard.redactor.redact(&self.text[std::mem::replace(done, end)..end]);
            run.audience.hear(*trial, &self.next_use, speech, shown);
        }
    }

    pub fn is_too_long(&self) -> bool {
        self.text.len() + self.thought.len() > LONGEST_REPLY
    }

    /// Its tokens and cost come with the turn's reply.
    pub fn used(&mut self, model: &Text, used: ToolUse) -> Result<(), Interrupt> {
        let redactor = &self.context.team.guard.redactor;
        let (id, tool): (Text, Text) = (used.id.into(), used.tool.into());
        let call =
            ToolCall { id: id.clone(), name: tool.clone(), arguments: redactor.redact(&used.input.to_string()).into() };
        let result =
            ToolResult { call_id: id, output: bound(&redactor.redact(&used.output)).into(), failed: used.failed };
        self.context.tool_span(&self.next_use, &call).into_iter().for_each(|span| span.returned(&result));
        let reply = Reply {
            parts: [self.take_parts(), vec![Part::ToolCall(call)]].concat(),
            finish: Finish::Done,
            usage: None,
        };
        let answers = [Answer::Model { model: model.clone(), reply, cost: Some(0.0) }, Answer::Tool { tool, result }];
        let events = answers.map(|answer| self.entry(answer, false));
        self.context.ledger.record_with(events.into(), |_| Vec::new())
    }

    /// A CLI holds a key, so even its replies are redacted.
    pub fn take_parts(&mut self) -> Vec<Part> {
        self.shown = Default::default();
        let clean = |text: &mut String| {
            Some(Text::from(self.context.team.guard.redactor.redact(&std::mem::take(text))))
                .filter(|text| !text.is_empty())
        };
        let thought = clean(&mut self.thought).map(|text| Part::Reasoning { text, opaque: None });
        thought.into_iter().chain(clean(&mut self.text).map(Part::Text)).collect()
    }

    /// The event for a reply, or for a notice between replies.
    pub fn said(&mut self, answer: Answer) -> Event {
        self.entry(answer, true)
    }

    fn entry(&mut self, answer: Answer, is_said: bool) -> Event {
        let (next, now) =
            (if is_said { &mut self.next_reply } else { &mut self.next_use }, self.context.ledger.clock.worked());
        let (place, duration_ms) = (next.clone(), (now - std::mem::replace(&mut self.worked, now)).as_millis() as u64);
        next.call += 1;
        Event::Called(Arc::new(Call { place, request: self.request, duration_ms, answer }))
    }
}
