//! A trial's operations as spans, under the GenAI conventions. With telemetry off, each of these is one test of a flag.

use crate::{context::Context, queue::Ticket, recording::locked};
use serde_json::{Value as Json, json};
use std::{collections::HashMap, sync::Mutex, time::Instant};
use troupe_scenarios::Agent;
use troupe_session::{Finish, Message, Part, Place, Reply, Row, ToolCall, ToolResult, Turn, TurnKey};
use troupe_telemetry::{Array, Kind, Operation, Value, has_content, measure_call};

type Attributes = Vec<(&'static str, Value)>;

/// The spans that are open in one session.
pub struct Spans {
    workflow: Operation,
    /// What every span of the trial says.
    trial: [(&'static str, String); 4],
    /// A turn is at the place past all its calls. Each comes with what it adds to `trial`.
    open: Mutex<HashMap<Place, (Operation, Attributes)>>,
}

/// A span, which ends when this is dropped.
pub struct Open<'a> {
    spans: &'a Spans,
    place: Place,
    operation: Operation,
    started: Instant,
}

fn of_turn(turn: &TurnKey) -> Place {
    Place { turn: turn.clone(), call: u32::MAX }
}

impl Spans {
    /// `None` with telemetry off, and in a replay.
    pub fn begin(ticket: &Ticket, scenario: &str) -> Option<Box<Self>> {
        (troupe_telemetry::is_on() && ticket.recording.is_none()).then(|| {
            let (cell, carried) = (&ticket.cell, ticket.lease.as_ref().map(|lease| &lease.trace));
            let workflow = Operation::begin(&format!("invoke_workflow {scenario}"), Kind::Internal, None, carried);
            workflow
                .set("gen_ai.operation.name", "invoke_workflow")
                .text("gen_ai.workflow.name", scenario)
                .text("gen_ai.agent.name", scenario);
            let trial = [
                ("gen_ai.conversation.id", ticket.id.to_string()),
                ("troupe.variant", cell.variant.to_string()),
                ("troupe.task", cell.task.to_string()),
                ("troupe.repeat", cell.repeat.to_string()),
            ];
            trial.iter().for_each(|(key, value)| _ = workflow.text(key, value));
            Self { workflow, trial, open: Mutex::default() }.into()
        })
    }

    pub fn end(&self, row: &Row) {
        let status = format!("{:?}", row.status).to_lowercase();
        self.workflow.text("troupe.status", &status).log(&format!("the trial is {status}"));
        row.error.iter().for_each(|_| self.workflow.fail("trial_failed"));
    }

    /// `parent` is the place of an open span. What is said of a turn holds for all under it.
    fn open(
        &self,
        operation: &'static str,
        subject: &str,
        kind: Kind,
        place: Place,
        parent: Option<Place>,
        about: Attributes,
    ) -> Open<'_> {
        let mut open = locked(&self.open);
        let (parent, inherited) = parent
            .and_then(|parent| open.get(&parent))
            .map_or((&self.workflow, &[][..]), |(parent, about)| (parent, about));
        let own = Operation::begin(&format!("{operation} {subject}"), kind, Some(parent), None);
        let about = if about.is_empty() { inherited.to_vec() } else { about };
        own.set("gen_ai.operation.name", operation);
        self.trial.iter().for_each(|(key, value)| _ = own.text(key, value));
        about.iter().for_each(|(key, value)| _ = own.set(key, value.clone()));
        open.insert(place.clone(), (own.clone(), about));
        Open { spans: self, place, operation: own, started: Instant::now() }
    }
}

impl Context {
    pub fn turn_span(&self, turn: &Turn) -> Option<Box<Open<'_>>> {
        let spans = self.spans.as_ref()?;
        let stage = self.brief.flow().position(&turn.key.step).and_then(|step| self.brief.flow().steps[step].stage);
        let sparks = Array::String(self.brief.stack(turn).sparks().map(|spark| spark.id.clone().into()).collect());
        let mut about = vec![
            ("gen_ai.agent.name", turn.agent.clone().into()),
            ("troupe.step", turn.key.step.clone().into()),
            ("troupe.phase", turn.phase.to_string().into()),
            ("troupe.sparks", Value::Array(sparks)),
        ];
        about.extend(stage.map(|stage| ("troupe.stage", stage.to_string().into())));
        let (place, parent) =
            (of_turn(&turn.key), turn.delegation.as_ref().map(|delegation| delegation.parent.clone()));
        Some(spans.open("invoke_agent", &turn.agent, Kind::Internal, place, parent, about).into())
    }

    pub fn chat_span(&self, agent: &Agent, place: &Place, system: &str, messages: &[Message]) -> Option<Box<Open<'_>>> {
        let span = self.spans.as_ref()?.open(
            "chat",
            &agent.model,
            Kind::Client,
            place.clone(),
            Some(of_turn(&place.turn)),
            Vec::new(),
        );
        span.operation.text("gen_ai.provider.name", &agent.provider.name).text("gen_ai.request.model", &agent.model);
        if has_content() {
            span.operation.text("gen_ai.system_instructions", json!([{"type": "text", "content": system}]));
            span.operation.text("gen_ai.input.messages", Json::from_iter(messages.iter().map(message)));
        }
        Some(span.into())
    }

    pub fn tool_span(&self, place: &Place, call: &ToolCall) -> Option<Box<Open<'_>>> {
        let span = self.spans.as_ref()?.open(
            "execute_tool",
            &call.name,
            Kind::Internal,
            place.clone(),
            Some(of_turn(&place.turn)),
            Vec::new(),
        );
        span.operation
            .text("gen_ai.tool.name", &call.name)
            .text("gen_ai.tool.call.id", &call.id)
            .set("gen_ai.tool.type", "function");
        if has_content() {
            span.operation.text("gen_ai.tool.call.arguments", &call.arguments);
        }
        Some(span.into())
    }
}

impl Open<'_> {
    pub fn replied(&self, agent: &Agent, reply: Result<&Reply, &'static str>) {
        let usage = reply.ok().and_then(|reply| reply.usage);
        measure_call(
            &agent.provider.name,
            &agent.model,
            self.started.elapsed(),
            usage.map(|usage| [usage.input, usage.output]),
            reply.err(),
        );
        let Ok(reply) = reply.map_err(|kind| self.operation.fail(kind)) else { return };
        let counts = usage.into_iter().flat_map(|usage| {
            [
                ("gen_ai.usage.input_tokens", usage.input),
                ("gen_ai.usage.output_tokens", usage.output),
                ("gen_ai.usage.cache_read.input_tokens", usage.cache_read),
            ]
        });
        counts.for_each(|(key, count)| _ = self.operation.set(key, i64::try_from(count).unwrap_or(i64::MAX)));
        let reason = match reply.finish {
            Finish::Done if troupe_session::tool_calls(&reply.parts).next().is_some() => "tool_call",
            Finish::Done => "stop",
            Finish::Truncated => "length",
            Finish::Refused => "content_filter",
        };
        self.operation.set("gen_ai.response.finish_reasons", Value::Array(Array::String(vec![reason.into()])));
        if has_content() {
            self.operation.text(
                "gen_ai.output.messages",
                json!([{"role": "assistant", "parts": parts(&reply.parts), "finish_reason": reason}]),
            );
        }
    }

    pub fn returned(&self, result: &ToolResult) {
        if result.failed {
            self.operation.fail("tool_error");
        }
        if has_content() {
            self.operation.text("gen_ai.tool.call.result", &result.output);
        }
    }
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        locked(&self.spans.open).remove(&self.place);
    }
}

fn message(message: &Message) -> Json {
    match message {
        Message::User(said) => json!({"role": "user", "parts": parts(said)}),
        Message::Assistant(said) => json!({"role": "assistant", "parts": parts(said)}),
        Message::Tool(result) => {
            json!({"role": "tool", "parts": [{"type": "tool_call_response", "id": result.call_id, "response": result.output}]})
        }
    }
}

fn parts(parts: &[Part]) -> Json {
    let part = |part: &Part| match part {
        Part::Text(text) => Some(json!({"type": "text", "content": text})),
        Part::ToolCall(call) => {
            Some(json!({"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments}))
        }
        _ => None,
    };
    parts.iter().filter_map(part).collect()
}
