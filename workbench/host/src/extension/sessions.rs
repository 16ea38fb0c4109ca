//! What a session's transcript does not say: its team, its flow, its calls and its result. And all that waits for a person.

use crate::{Server, channels::SESSION, fault::Answer, projection, summaries};
use serde::Deserialize;
use serde_json::{Value, json};
use std::sync::Arc;
use troupe_actors::Desk;
use troupe_scenarios::{Agent, Input, Step, Variant};
use troupe_session::{Answer as Recorded, Event, Record};
use troupe_views::{Export, Run};

const MAX_INBOX: usize = 200;

#[derive(Deserialize)]
pub struct Inspect {
    session: String,
}

impl Server {
    pub fn desk(&self, session: &str) -> Answer<Desk> {
        let entry = self.entry(session)?;
        Ok(Desk::open(entry.run_folder()?, entry.trial)?)
    }

    pub(super) fn inbox(self: &Arc<Self>) -> Answer {
        let item = |id: String| {
            let item = self.converse(&format!("{SESSION}{id}"), |open| {
                Ok(json!({"session": summaries::session(&open.entry), "requests": open.session.input_needed}))
            });
            item.ok().filter(|item| item["requests"].get(0).is_some())
        };
        let items = Vec::from_iter(self.catalog.waiting().flatten().take(MAX_INBOX).filter_map(item));
        Ok(json!({"items": items, "total": self.catalog.waiting().count()}))
    }

    pub(super) fn inspect(&self, Inspect { session }: Inspect) -> Answer {
        let (entry, desk) = (self.entry(&session)?, self.desk(&session)?);
        let (run, variant) = (Run::open(entry.run_folder()?)?, desk.variant());
        let row = entry.trial.map(|trial| run.reader.row(trial)).transpose()?.flatten();
        let records = entry.trial.map(|trial| run.reader.records(trial)).transpose()?.unwrap_or_default();
        let source = desk.source()?.map(|(folder, _)| folder);
        Ok(json!({
            "session": summaries::session(&entry),
            "agents": Value::from_iter(variant.agents.iter().map(agent)),
            "flow": Value::from_iter(variant.flow.steps.iter().map(|own| step(variant, own))),
            "calls": Value::from_iter(records.iter().filter_map(call)),
            "result": row.as_ref().map(|row| Export::all(&run)?.line(row)).transpose()?,
            "diff": row.as_ref().map(|row| run.diff(row)).transpose()?,
            "source": source,
            "isInPlace": desk.is_in_place(),
        }))
    }
}

fn agent(agent: &Agent) -> Value {
    let sparks = agent.guidance.named();
    json!({
        "name": agent.name,
        "model": agent.label(),
        "cli": agent.cli.as_ref().map(|cli| &cli.name),
        "hasDevelopmentBuild": Desk::development_build(agent).is_some(),
        "mode": agent.mode,
        "toolbox": (!agent.toolbox.is_empty()).then(|| Input::joined(&agent.toolbox)),
        "tools": Vec::from_iter(agent.tools.iter().map(|(name, _)| name).filter(|name| sparks.bars_tool(name).is_none())),
        "sparks": Vec::from_iter(sparks.sparks().map(|spark| &spark.id)),
    })
}

fn step(variant: &Variant, step: &Step) -> Value {
    let name = |position: usize| &variant.flow.steps[position].name;
    let needs = Vec::from_iter(step.needs.iter().copied().map(name));
    json!({"name": step.name, "stage": step.stage, "by": variant.describe(step), "needs": needs, "revises": step.revises.map(|(step, _)| name(step))})
}

fn call(Record { event, time_ms, .. }: &Record) -> Option<Value> {
    let Event::Called(call) = event else { return None };
    let (kind, name) = match &call.answer {
        Recorded::Model { model, .. } | Recorded::Summary { model, .. } => ("model", &**model),
        Recorded::Tool { tool, .. } => ("tool", &**tool),
        Recorded::Command(_) => ("tool", "run"),
        _ => return None,
    };
    let (turn, billed) = (&call.place.turn, call.answer.billed());
    let usage = billed.and_then(|(reply, _)| reply.usage);
    Some(json!({
        "kind": kind, "name": name, "key": projection::key(turn), "step": turn.step, "round": turn.round, "endedMs": time_ms, "durationMs": call.duration_ms,
        "inputTokens": usage.map(|usage| usage.input), "outputTokens": usage.map(|usage| usage.output), "dollars": billed.and_then(|(_, cost)| cost),
    }))
}
