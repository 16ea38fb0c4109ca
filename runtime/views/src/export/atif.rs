//! Each trial as a trajectory in the Agent Trajectory Interchange Format.

use super::{
    Export, ExportError, json_line,
    turns::{Content, Entry, Heading, Said, ToolUse, turns},
};
use jiff::Timestamp;
use serde_json::{Value, json};
use std::io::Write;
use troupe_journal::Error;
use troupe_session::Row;

impl Export<'_> {
    pub fn atif(&self, out: &mut dyn Write) -> Result<(), ExportError> {
        self.rows().try_for_each(|row| json_line(out, &self.trajectory(&row?)?))
    }

    /// The whole team is the format's one agent, and each step's `extra` says which member acted.
    fn trajectory(&self, row: &Row) -> Result<Value, Error> {
        let (line, turns) = (self.line(row)?, turns(&self.run.reader.records(row.trial)?));
        let of_team = turns.iter().filter(|turn| !turn.heading.is_grading);
        let mut steps =
            Vec::from_iter(of_team.flat_map(|turn| turn.entries.iter().map(|entry| step(&turn.heading, entry))));
        if steps.is_empty() {
            // The format wants at least one.
            steps.push(json!({"source": "system", "message": "The team took no step"}));
        }
        steps.iter_mut().zip(1_u64..).for_each(|(step, id)| step["step_id"] = id.into());
        Ok(json!({
            "schema_version": "ATIF-v1.7",
            "session_id": format!("{}-{}", self.run.id, row.trial),
            "agent": {"name": format!("troupe/{}", line.variant), "version": env!("CARGO_PKG_VERSION")},
            "steps": steps,
            "final_metrics": {
                "total_prompt_tokens": line.input_tokens,
                "total_completion_tokens": line.output_tokens,
                "total_cached_tokens": line.cached_tokens,
                "total_cost_usd": line.cost_usd,
                "total_steps": steps.len(),
            },
            "extra": line,
        }))
    }
}

fn step(heading: &Heading, entry: &Entry) -> Value {
    let mut step = match &entry.content {
        Content::Prompt { text, .. } => json!({"source": "user", "message": text}),
        Content::Reply(said) => agent_step(said),
        Content::Note { title, text } if text.is_empty() => json!({"source": "system", "message": title}),
        Content::Note { title, text } => json!({"source": "system", "message": format!("{title}:\n{text}")}),
    };
    if let Ok(time) = Timestamp::from_millisecond(entry.time_ms.cast_signed()) {
        step["timestamp"] = format!("{time:.3}").into();
    }
    step["extra"] = json!(heading);
    step
}

fn agent_step(said: &Said) -> Value {
    let mut step = json!({"source": "agent", "model_name": said.model, "message": said.text});
    if !said.reasoning.is_empty() {
        step["reasoning_content"] = json!(said.reasoning);
    }
    if !said.calls.is_empty() {
        step["tool_calls"] = said.calls.iter().map(tool_call).collect();
        let results = said.calls.iter().filter_map(|call| call.result.as_ref()).map(
            |result| json!({"source_call_id": result.call_id, "content": result.output, "extra": {"failed": result.failed}}),
        );
        step["observation"] = json!({"results": Value::from_iter(results)});
    }
    if let Some(usage) = said.usage {
        step["metrics"] = json!({
            "prompt_tokens": usage.input, "completion_tokens": usage.output, "cached_tokens": usage.cache_read,
            "cost_usd": said.cost_usd,
        });
    }
    step
}

/// The format's arguments are an object, so anything else that a model wrote is kept beside them.
fn tool_call(call: &ToolUse) -> Value {
    let mut json = json!({"tool_call_id": call.id, "function_name": call.name, "arguments": {}});
    match serde_json::from_str(&call.arguments) {
        Ok(arguments @ Value::Object(_)) => json["arguments"] = arguments,
        _ => json["extra"] = json!({"malformed_arguments": call.arguments}),
    }
    json
}
