//! A trial's events sorted into turns, each whole however they interleaved, with every tool call beside its result.

use serde::Serialize;
use std::collections::HashMap;
use troupe_session::{
    Answer, Call, Event, Finish, Level, Outcome, Part, Record, Reply, Stop, Text, ToolResult, TurnKey, Usage, Verdict,
    text_of, tool_calls,
};

/// An agent's turn or, with no agent, what a step, the session or a grader did outside any.
#[derive(Default, Serialize)]
pub struct Turn {
    #[serde(flatten)]
    pub heading: Heading,
    pub entries: Vec<Entry>,
}

#[derive(Default, Serialize)]
pub struct Heading {
    pub step: Text,
    pub round: u32,
    pub copy: u32,
    /// Not 0 for a delegate.
    pub session: u64,
    pub agent: Option<Text>,
    pub phase: Option<String>,
    pub sparks: Vec<Text>,
    /// It came after the team had finished.
    pub is_grading: bool,
}

#[derive(Serialize)]
pub struct Entry {
    #[serde(skip)]
    pub time_ms: u64,
    #[serde(flatten)]
    pub content: Content,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Content {
    Prompt { text: Text, attachments: Vec<Text> },
    Reply(Said),
    Note { title: String, text: Text },
}

#[derive(Serialize)]
pub struct Said {
    pub model: Text,
    pub text: Text,
    pub reasoning: String,
    pub calls: Vec<ToolUse>,
    pub usage: Option<Usage>,
    pub cost_usd: Option<f64>,
    pub duration_ms: u64,
}

#[derive(Serialize)]
pub struct ToolUse {
    pub id: Text,
    pub name: Text,
    pub arguments: Text,
    /// `None` if the call never ran to an end.
    pub result: Option<ToolResult>,
}

/// In the order in which they began.
pub fn turns(records: &[Record]) -> Vec<Turn> {
    let mut reading = Reading::default();
    for record in records {
        reading.time_ms = record.time_ms;
        reading.read(&record.event);
    }
    reading.turns.retain(|turn| !turn.entries.is_empty());
    reading.turns
}

#[derive(Default)]
struct Reading {
    turns: Vec<Turn>,
    positions: HashMap<TurnKey, usize>,
    is_grading: bool,
    time_ms: u64,
}

impl Reading {
    fn read(&mut self, event: &Event) {
        match event {
            Event::SparkApplied { turn, spark, .. } => self.turn(Some(turn)).heading.sparks.push(spark.clone()),
            Event::TurnStarted(turn) => {
                let heading = &mut self.turn(Some(&turn.key)).heading;
                (heading.agent, heading.phase) = (Some(turn.agent.clone()), Some(turn.phase.to_string()));
                let name = |part: &Part| if let Part::Stored { name, .. } = part { Some(name.clone()) } else { None };
                let attachments = turn.prompt.iter().filter_map(name).collect();
                self.add(Some(&turn.key), Content::Prompt { text: text_of(&turn.prompt), attachments });
            }
            Event::Called(call) => self.read_call(call),
            Event::Decided(decision) => {
                let key = &decision.place.turn;
                if decision.level != Level::Allow {
                    let verdict = if decision.permits() { "Approved" } else { "Refused" };
                    self.note(Some(key), &format!("{verdict} under the rule {}", decision.rule), &decision.subject);
                } else if self.turn(Some(key)).heading.agent.is_none() {
                    self.note(Some(key), "Runs", &decision.subject);
                }
            }
            Event::CallFailed { place, error, .. } => self.note(Some(&place.turn), "A call failed", error),
            Event::TurnEnded { turn, stop: Stop::Spent(limit), .. } => {
                self.note(Some(turn), &format!("Limit reached: {}", Outcome::Spent(*limit)), "");
            }
            Event::StepEnded { verdict: Some(Verdict::Approve), .. } => self.note(None, "Approved", ""),
            Event::StepEnded { verdict: Some(Verdict::Revise), .. } => self.note(None, "Revision requested", ""),
            Event::Restarted { actor, reason, .. } => self.note(None, &format!("{actor} restarted"), reason),
            Event::Restored => self.note(None, "The workspace was put back to its last snapshot", ""),
            Event::Forked { run, trial, .. } => self.note(None, &format!("Forked here from {trial} of run {run}"), ""),
            Event::Failed { error, .. } => self.note(None, "The trial errored", error),
            Event::Concluded { .. } => {
                // A grader may share its name with a step.
                self.positions.clear();
                self.is_grading = true;
            }
            _ => {}
        }
    }

    fn read_call(&mut self, call: &Call) {
        let key = Some(&call.place.turn);
        match &call.answer {
            Answer::Model { model, reply, cost, .. } | Answer::Summary { model, reply, cost, .. } => {
                if matches!(call.answer, Answer::Summary { .. }) {
                    self.note(key, "The conversation is summarised, to fit the context window", "");
                }
                self.add(key, Content::Reply(Said::new(model, reply, *cost, call.duration_ms)));
                if reply.finish == Finish::Truncated {
                    self.note(key, "The token limit cut the reply off", "");
                }
            }
            Answer::Tool { tool, result, .. } => match self.turn(key).open_call(&result.call_id) {
                Some(open) => open.result = Some(result.clone()),
                None => self.note(key, &format!("{tool} returned"), &result.output),
            },
            Answer::Command(ran) => self.note(key, "The command ended", &ran.to_string()),
            Answer::Notice(text) => self.note(key, "troupe says", text),
            Answer::Response(response) => self.note(key, "A person answered", &response.text),
            Answer::Trimmed => self.note(key, "Old tool results were dropped, to fit the context window", ""),
            _ => {}
        }
    }

    /// With no key, a turn of its own.
    fn turn(&mut self, key: Option<&TurnKey>) -> &mut Turn {
        let next = self.turns.len();
        let position = key.map_or(next, |key| *self.positions.entry(key.clone()).or_insert(next));
        if position == next {
            let mut heading = Heading { is_grading: self.is_grading, ..Heading::default() };
            if let Some(key) = key {
                heading = Heading {
                    step: key.step.clone(),
                    round: key.round,
                    copy: key.copy,
                    session: key.session,
                    ..heading
                };
            }
            self.turns.push(Turn { heading, entries: Vec::new() });
        }
        &mut self.turns[position]
    }

    fn add(&mut self, key: Option<&TurnKey>, content: Content) {
        let time_ms = self.time_ms;
        self.turn(key).entries.push(Entry { time_ms, content });
    }

    fn note(&mut self, key: Option<&TurnKey>, title: &str, text: &str) {
        self.add(key, Content::Note { title: title.to_owned(), text: text.into() });
    }
}

impl Turn {
    /// Only the latest reply is searched, as some models use the same ids in every one.
    fn open_call(&mut self, id: &str) -> Option<&mut ToolUse> {
        let mut entries = self.entries.iter_mut().rev();
        let said =
            entries.find_map(|entry| if let Content::Reply(said) = &mut entry.content { Some(said) } else { None })?;
        said.calls.iter_mut().find(|call| *call.id == *id && call.result.is_none())
    }
}

impl Said {
    fn new(model: &Text, reply: &Reply, cost_usd: Option<f64>, duration_ms: u64) -> Self {
        let thoughts = reply
            .parts
            .iter()
            .filter_map(|part| if let Part::Reasoning { text, .. } = part { Some(&**text) } else { None });
        let calls = tool_calls(&reply.parts).map(|call| ToolUse {
            id: call.id.clone(),
            name: call.name.clone(),
            arguments: call.arguments.clone(),
            result: None,
        });
        Self {
            model: model.clone(),
            text: text_of(&reply.parts),
            reasoning: thoughts.collect(),
            calls: calls.collect(),
            usage: reply.usage,
            cost_usd,
            duration_ms,
        }
    }
}
