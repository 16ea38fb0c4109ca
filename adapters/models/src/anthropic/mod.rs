//! Anthropic's Messages API.

mod reading;

use crate::{
    Request,
    applied::Applied,
    calls::{self, CallIds},
    http::{Body, Dialect, Json, is_image},
    opaque::{Maker, concluded},
};
use reqwest::Url;
use serde_json::{Map, Value, json};
use troupe_scenarios::{
    Api, Provider,
    catalog::{self, Facts, Trait},
};
use troupe_session::{Message, Part};

/// The API demands a limit. These stand in for a model that the catalog knows, at most, and for any other.
const KNOWN_LIMIT: u64 = 32_000;
const UNKNOWN_LIMIT: u64 = 4096;
const LEAST_BUDGET: u64 = 1024;
/// Stands in for blank text, which the API refuses.
const EMPTY: &str = "(empty)";

pub struct Anthropic;

impl Dialect for Anthropic {
    const API: Api = Api::Anthropic;
    type Reading = reading::Events;

    fn new(_: &Provider, _: &Url) -> Self {
        Self
    }

    fn path(base: &Url) -> &'static str {
        if base.path().trim_end_matches('/').ends_with("/v1") { "/messages" } else { "/v1/messages" }
    }

    fn headers(key: Option<&str>) -> Vec<(&'static str, String)> {
        let key = key.map(|key| ("x-api-key", key.to_owned()));
        key.into_iter().chain([("anthropic-version", "2023-06-01".to_owned())]).collect()
    }

    fn facts(&self, model: &str) -> Facts {
        catalog::facts("anthropic", model)
    }

    fn fit(&self, applied: &mut Applied, _has_tools: bool) -> Result<(), String> {
        let thinks = applied.effort.is_some_and(|effort| effort != "none");
        if thinks && applied.facts.has(Trait::ThinkingBudget) && limit(applied) <= LEAST_BUDGET {
            return Err(format!("thinking needs over {LEAST_BUDGET} tokens: raise `max_output_tokens`"));
        }
        applied.seed = None;
        applied.temperature.take_if(|_| thinks || applied.facts.has(Trait::NoTemperature));
        applied.check_effort()?;
        applied.check_temperature(1.0)
    }

    fn body(&self, request: Request<'_>, applied: &Applied) -> Body {
        let Request { model, system, tools, history, settings, output, .. } = request;
        let (thinking, effort) = applied.effort.map(|effort| thinking(effort, applied)).unzip();
        let format = output.map(|schema| json!({"type": "json_schema", "schema": schema}));
        let config = [("effort", effort.flatten().map(Value::from)), ("format", format)];
        let config = Map::from_iter(config.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))));

        // One marker ends what all of an agent's trials share: the tools, then the system prompt.
        let marker = json!({"type": "ephemeral"});
        let system =
            (!system.trim().is_empty()).then(|| json!([{"type": "text", "text": system, "cache_control": marker}]));
        let marked_tool = tools.last().filter(|_| system.is_none());
        let tools = Body::list(tools, |tool, json| {
            json.raw("{").tool(tool, "input_schema");
            if marked_tool.is_some_and(|marked| marked.name == tool.name) {
                json.raw(r#","cache_control":"#).value(&marker);
            }
            json.raw("}");
        });
        let fields = [
            ("max_tokens", Body::field(Some(limit(applied)))),
            ("temperature", Body::field(applied.temperature)),
            ("thinking", Body::field(thinking)),
            ("output_config", Body::field((!config.is_empty()).then_some(config))),
            // The server puts this one on the last block, so no message has to be encoded again.
            ("cache_control", Body::field(Some(&marker))),
            ("system", Body::field(system)),
            ("tools", tools),
        ];
        let messages = history.wire(|message, ids, json| encode(message, Self::maker(model), ids, json));
        Body::new(model, &fields, &settings.params, "messages", &[], messages)
    }
}

fn limit(applied: &Applied) -> u64 {
    let default = applied.facts.max_output_tokens.map_or(UNKNOWN_LIMIT, |most| most.min(KNOWN_LIMIT));
    applied.max_output_tokens.unwrap_or(default)
}

/// The `thinking` field, and the effort that goes with it.
fn thinking<'a>(effort: &'a str, applied: &Applied) -> (Value, Option<&'a str>) {
    let budget = match effort {
        "none" => return (json!({"type": "disabled"}), None),
        "minimal" => LEAST_BUDGET,
        "low" => 2048,
        "medium" => 8192,
        "high" => 16_384,
        _ => u64::MAX,
    };
    if applied.facts.has(Trait::ThinkingBudget) {
        // Thinking counts against the limit, so some is kept for the answer.
        let budget = budget.min(limit(applied) / 4 * 3).max(LEAST_BUDGET);
        return (json!({"type": "enabled", "budget_tokens": budget}), None);
    }
    (json!({"type": "adaptive"}), Some(if effort == "minimal" { "low" } else { effort }))
}

fn encode(message: &Message, maker: Maker, ids: &mut CallIds, json: &mut Vec<u8>) {
    // The role is written last, so that the end of the buffer tells whose turn it holds.
    let (end, parts) = match message {
        Message::Assistant(parts) if concluded(parts).is_empty() => return,
        Message::Assistant(parts) => (r#"],"role":"assistant"},"#, concluded(parts)),
        Message::User(parts) => (r#"],"role":"user"},"#, &parts[..]),
        Message::Tool(_) => (r#"],"role":"user"},"#, &[][..]),
    };
    // Roles must alternate, and the results of parallel calls must share a turn.
    if json.ends_with(end.as_bytes()) {
        json.truncate(json.len() - end.len());
        json.raw(",");
    } else {
        json.raw(r#"{"content":["#);
    }
    let start = json.len();
    if let Message::Tool(result) = message {
        json.raw(r#"{"type":"tool_result","tool_use_id":"#).value(&ids.of_result(&result.call_id));
        json.raw(r#","is_error":"#).value(&result.failed);
        json.raw(r#","content":"#)
            .value(if result.output.trim().is_empty() { EMPTY } else { &result.output })
            .raw("},");
    }
    parts.iter().for_each(|part| block(part, maker, ids, json));
    if json.len() == start {
        block(&Part::Text(EMPTY.into()), maker, ids, json);
    }
    json.pop();
    json.raw(end);
}

fn block(part: &Part, maker: Maker, ids: &mut CallIds, json: &mut Vec<u8>) {
    match part {
        Part::Text(text) if text.trim().is_empty() => return,
        // An agent loads what is stored before it calls a model.
        Part::Stored { .. } => return,
        Part::Text(text) => json.raw(r#"{"type":"text","text":"#).value(text).raw("}"),
        Part::Reasoning { .. } => {
            let Some(block) = maker.data(part) else { return };
            json.value(&block)
        }
        Part::ToolCall(call) => {
            json.raw(r#"{"type":"tool_use","id":"#).value(&ids.of_call(&call.id));
            json.raw(r#","name":"#).value(&call.name).raw(r#","input":"#).raw(calls::arguments(call)).raw("}")
        }
        Part::Attachment(file) => {
            if is_image(file) {
                json.raw(r#"{"type":"image""#);
            } else {
                json.raw(r#"{"type":"document","title":"#).value(&file.name);
            }
            json.raw(r#","source":{"type":"base64","media_type":"#).value(&file.media_type);
            json.raw(r#","data":"#).value(&file.base64).raw("}}")
        }
    }
    .raw(",");
}
