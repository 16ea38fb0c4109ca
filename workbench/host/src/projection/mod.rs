//! A trial's events as the actions of an AHP chat. A live turn and a stored one go through the same fold.
//!
//! An AHP turn is all that follows one request, or one taking-up of a trial. Each agent's own turn in it starts with a
//! notification, whose `_meta.troupe` has its stage, its phase and its sparks.

mod speech;
mod tools;

use crate::timestamp;
use serde_json::{Value, json};
use std::collections::HashMap;
use troupe_session::{
    Answer, Call, Event, Outcome, Part, Place, Product, Stop, Text, Turn, TurnKey, Usage, Verdict, text_of,
};

const INTERRUPTED: &str =
    "The process that ran this turn stopped. What it had recorded is kept, and nothing was sent again.";
const ANSWERED: &str = "The answer is recorded, and the turn waits to be resumed.";

#[derive(Default)]
pub struct Projection {
    actions: Vec<Value>,
    /// The AHP turn that is open, and the last if it ended in an error.
    open: Option<Open>,
    failed: Option<Open>,
    /// How many AHP turns have begun, and how many times one has ended.
    begun: u32,
    endings: u32,
    now_ms: u64,
    /// Whether the flow was between steps at the last event.
    is_at_rest: bool,
    /// Whether the last event was a person's answer.
    is_answered: bool,
    /// Of each step that is under way.
    stages: HashMap<Text, Value>,
    sparks: Vec<Text>,
    diff: Text,
    speeches: HashMap<TurnKey, speech::Speech>,
    tools: Vec<tools::ToolUse>,
}

struct Open {
    id: String,
    started_ms: u64,
    usage: Usage,
    /// Whether the journal has it.
    is_recorded: bool,
}

impl Projection {
    pub fn take(&mut self) -> Vec<Value> {
        std::mem::take(&mut self.actions)
    }

    pub fn can_resume(&self, id: &str) -> bool {
        self.failed.as_ref().is_some_and(|failed| failed.id == id)
    }

    pub fn begin<'a>(&mut self, id: &str, text: &str, attachments: impl Iterator<Item = &'a str>, time_ms: u64) {
        match &self.open {
            // The host showed it before the journal had it.
            Some(open) if open.id == id => return,
            // A fork's past has no conclusions.
            Some(_) if self.is_at_rest => self.end(json!({"type": "chat/turnComplete"})),
            _ => self.fail("interrupted", INTERRUPTED),
        }
        self.begun += 1;
        let id = if id.is_empty() { format!("turn-{}", self.begun) } else { id.into() };
        (self.open, self.failed, self.is_at_rest) =
            (Some(Open { id, started_ms: time_ms, usage: Usage::default(), is_recorded: false }), None, false);
        let attachments = Vec::from_iter(attachments.map(|name| json!({"type": "simple", "label": name})));
        let mut message = json!({"text": text, "origin": {"kind": "user"}});
        if !attachments.is_empty() {
            message["attachments"] = attachments.into();
        }
        self.emit(json!({"type": "chat/turnStarted", "startedAt": timestamp(time_ms), "message": message}));
    }

    /// Nobody is writing the trial. A turn that waits for a person stays open, since an answer takes it up again.
    pub fn interrupt(&mut self) {
        if self.questions().next().is_none() {
            self.fail("interrupted", if self.is_answered { ANSWERED } else { INTERRUPTED });
        }
    }

    /// The host could not do what it was asked to.
    pub fn refuse(&mut self, error: &str) {
        self.reopen();
        self.fail("refused", error);
    }

    pub fn read(&mut self, event: &Event, time_ms: u64) {
        (self.now_ms, self.is_answered) = (time_ms, matches!(event, Event::Answered { .. }));
        match event {
            Event::Requested(request) => {
                self.stages.clear();
                self.begin(&request.id, &request.text, names(&request.attachments), time_ms);
            }
            Event::Prompted => self.stages.clear(),
            Event::SentToReview { steps, .. } => self.stages.retain(|step, _| !steps.contains(step)),
            Event::Started { .. } => self.reopen(),
            Event::StepStarted { step, stage, .. } => {
                self.is_at_rest = false;
                self.stages.insert(step.clone(), json!(stage));
            }
            Event::SparkApplied { spark, .. } => self.sparks.push(spark.clone()),
            Event::TurnStarted(turn) => self.heading(turn),
            Event::Called(call) => self.call(call),
            Event::Decided(decision) => self.decided(decision),
            Event::Asked(question) => self.asked(question),
            Event::Answered { place, response } => self.answered(place, response),
            Event::CallFailed { place, error, .. } => {
                self.broke_off(&place.turn);
                self.note("note", format!("A call failed: {error}"), json!({}));
            }
            Event::TurnEnded { turn, stop } => {
                self.speeches.remove(turn);
                if let Stop::Spent(limit) = stop {
                    self.note("note", format!("Limit reached: {}", Outcome::Spent(*limit)), json!({}));
                }
            }
            Event::StepEnded { step, round, product, verdict } => {
                self.is_at_rest = true;
                self.stages.remove(step);
                let said = match (product, verdict) {
                    (Product::Chosen(text), _) => format!("{step}: the vote chooses {text}"),
                    (Product::Skipped, _) => format!("{step}: skipped"),
                    (_, Some(Verdict::Approve)) => format!("{step}: approved"),
                    (_, Some(Verdict::Revise)) => format!("{step}: revision requested"),
                    _ if !self.stages.is_empty() => format!("{step}: finished"),
                    _ => return,
                };
                self.note("verdict", said, json!({"step": step, "round": round, "verdict": verdict}));
            }
            Event::Restarted { actor, reason } => self.note("note", format!("{actor} restarted: {reason}"), json!({})),
            Event::Restored => self.note("note", "The workspace was put back to its last snapshot".into(), json!({})),
            Event::Forked { run, step, .. } => {
                self.note("note", format!("Forked here, before {step}, from run {run}"), json!({}))
            }
            Event::Concluded { outcome, .. } if !matches!(outcome, Outcome::Done | Outcome::Approved) => {
                self.note("note", format!("The team ended {outcome}"), json!({}));
            }
            Event::Scored { grader, score, reason, .. } => {
                let said = format!("{grader}: {}", score.map_or("no score".into(), |score| score.to_string()));
                self.note("score", said, json!({"grader": grader, "score": score, "reason": reason}));
            }
            Event::Completed => self.end(json!({"type": "chat/turnComplete"})),
            Event::Failed { error } => {
                self.ensure_open("");
                self.open.iter_mut().for_each(|open| open.is_recorded = true);
                self.fail("failed", error);
            }
            Event::Paused if self.questions().next().is_some() => {}
            Event::Paused | Event::Cancelled => self.end(json!({"type": "chat/turnCancelled"})),
            _ => {}
        }
        self.open.iter_mut().for_each(|open| open.is_recorded = true);
    }

    fn heading(&mut self, turn: &Turn) {
        let (prompt, TurnKey { step, round, .. }) = (text_of(&turn.prompt), &turn.key);
        self.ensure_open(&prompt);
        self.speeches.insert(turn.key.clone(), speech::Speech::default());
        let about = json!({
            "key": key(&turn.key), "step": step, "round": round, "pass": turn.pass, "stage": self.stages.get(step), "agent": turn.speaker, "phase": turn.phase,
            "sparks": std::mem::take(&mut self.sparks), "isDelegate": turn.delegation.is_some(), "prompt": prompt,
        });
        self.note("turn", format!("{step} · {}", turn.speaker), about);
    }

    fn call(&mut self, Call { place, answer, .. }: &Call) {
        match answer {
            // A judge's reply is the reason for its score.
            Answer::Model { .. } if place.is_outside_turns() => {}
            Answer::Model { reply, .. } => {
                self.ensure_open("");
                self.open.iter_mut().for_each(|open| open.usage.add(&reply.usage.unwrap_or_default()));
                self.replied(place, reply);
            }
            Answer::Tool { tool, result } => self.returned(place, tool, !result.failed, &result.output),
            Answer::Command(ran) => self.returned(place, "run", ran.succeeded(), &ran.to_string()),
            Answer::Response(response) => self.responded(place, response),
            Answer::Snapshot(snapshot) if snapshot.diff != self.diff => {
                self.diff = snapshot.diff.clone();
                self.note(
                    "diff",
                    "The workspace has changed".into(),
                    json!({"step": place.turn.step, "diff": snapshot.diff}),
                );
            }
            Answer::Notice(text) => self.note("note", format!("troupe says: {text}"), json!({})),
            Answer::Trimmed | Answer::Summary { .. } => {
                self.broke_off(&place.turn);
                self.note("note", "The conversation was shortened, to fit the context window".into(), json!({}));
            }
            Answer::Snapshot(_) | Answer::Tools(_) => {}
        }
        self.passed(place, answer);
    }

    fn note(&mut self, kind: &str, text: String, mut about: Value) {
        about["kind"] = kind.into();
        self.ensure_open("");
        self.part(json!({"kind": "systemNotification", "content": text, "_meta": {"troupe": about}}));
    }

    fn part(&mut self, part: Value) {
        let mut action = json!({"type": "chat/responsePart"});
        action["part"] = part;
        self.emit(action);
    }

    /// A trial has no request, so its first prompt stands for one.
    fn ensure_open(&mut self, prompt: &str) {
        self.reopen();
        if self.open.is_none() {
            let usual = if self.begun == 0 { "Start the trial." } else { "Go on with the trial." };
            self.begin("", if prompt.is_empty() { usual } else { prompt }, std::iter::empty(), self.now_ms);
        }
    }

    fn reopen(&mut self) {
        if let Some(failed) = self.failed.take() {
            self.open = Some(failed);
            self.emit(json!({"type": "chat/turnResume"}));
        }
    }

    fn fail(&mut self, kind: &str, message: &str) {
        let Some(is_recorded) = self.open.as_ref().map(|open| open.is_recorded) else { return };
        let error =
            json!({"kind": "error", "error": {"errorType": kind, "message": message}, "resumable": is_recorded});
        self.failed = self.close(json!({"type": "chat/error", "part": error})).filter(|_| is_recorded);
    }

    fn end(&mut self, action: Value) {
        self.close(action);
    }

    fn close(&mut self, mut action: Value) -> Option<Open> {
        let Open { started_ms, usage, .. } = self.open.as_ref()?;
        action["duration"] = self.now_ms.saturating_sub(*started_ms).into();
        let count = |tokens: u64| tokens.min(i64::MAX.cast_unsigned());
        self.emit(json!({"type": "chat/usage", "usage": {"inputTokens": count(usage.input), "outputTokens": count(usage.output), "cacheReadTokens": count(usage.cache_read)}}));
        self.emit(action);
        // The reducer has cancelled the calls that were open. One that goes on after all comes under a new id.
        self.endings += 1;
        self.tools.iter_mut().for_each(tools::ToolUse::forget);
        self.speeches.values_mut().for_each(speech::Speech::forget);
        self.open.take()
    }

    fn emit(&mut self, mut action: Value) {
        if let Some(open) = &self.open {
            action["turnId"] = open.id.as_str().into();
            self.actions.push(action);
        }
    }

    /// Of a part or a tool call. It starts with the key of its agent's turn, and a slash.
    fn id(&self, place: &Place, what: &str) -> String {
        format!("{}/{}.{}{what}", key(&place.turn), place.call, self.endings)
    }
}

pub fn key(TurnKey { session, step, round, copy, turn }: &TurnKey) -> String {
    format!("{step}.{round}.{copy}.{turn}.{session:x}")
}

fn names(parts: &[Part]) -> impl Iterator<Item = &str> {
    parts.iter().filter_map(|part| if let Part::Stored { name, .. } = part { Some(&**name) } else { None })
}
