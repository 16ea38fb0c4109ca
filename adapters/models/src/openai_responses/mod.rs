//! OpenAI's Responses API, with nothing stored at the server.

mod reading;

use crate::{
    Request,
    applied::Applied,
    calls::CallIds,
    http::{Body, Dialect, Json, is_image},
    opaque::{Maker, concluded},
    openai,
};
use reqwest::Url;
use serde_json::{Value, json};
use troupe_scenarios::{
    Api, Provider,
    catalog::{self, Facts, Trait},
};
use troupe_session::{Attachment, Message, Part};

const LEAST_LIMIT: u64 = 16;

pub struct OpenaiResponses;

impl Dialect for OpenaiResponses {
    const API: Api = Api::OpenaiResponses;
    type Reading = reading::Items;

    fn new(_: &Provider, _: &Url) -> Self {
        Self
    }

    fn path(_: &Url) -> &'static str {
        "/responses"
    }

    fn facts(&self, model: &str) -> Facts {
        catalog::facts("openai", model)
    }

    fn fit(&self, applied: &mut Applied, _has_tools: bool) -> Result<(), String> {
        if applied.facts.price.is_some() && applied.max_output_tokens.is_some_and(|limit| limit < LEAST_LIMIT) {
            return Err(format!("this API needs room for {LEAST_LIMIT} tokens: raise `max_output_tokens`"));
        }
        applied.seed = None;
        applied.drop_temperature_while_reasoning()
    }

    fn body(&self, request: Request<'_>, applied: &Applied) -> Body {
        let Request { model, system, tools, history, settings, output, .. } = request;
        let tools = Body::list(tools, |tool, json| {
            // Strict is this API's default, and would make every optional argument required.
            json.raw(r#"{"type":"function","strict":false,"#).tool(tool, "parameters").raw("}");
        });
        let format =
            |schema| json!({"format": {"type": "json_schema", "name": "output", "strict": true, "schema": schema}});
        let may_reason = !applied.facts.has(Trait::NoReasoning);
        let fields = [
            ("store", Body::field(Some(false))),
            ("include", Body::field(may_reason.then_some(["reasoning.encrypted_content"]))),
            ("temperature", Body::field(applied.temperature)),
            ("max_output_tokens", Body::field(applied.max_output_tokens)),
            ("reasoning", Body::field(applied.effort.map(|effort| json!({"effort": effort})))),
            ("text", Body::field(output.map(format))),
            ("instructions", Body::field(Some(system).filter(|system| !system.is_empty()))),
            ("tools", tools),
        ];
        let items = history.wire(|message, ids, json| encode(message, Self::maker(model), ids, json));
        Body::new(model, &fields, &settings.params, "input", &[], items)
    }
}

fn encode(message: &Message, maker: Maker, ids: &mut CallIds, json: &mut Vec<u8>) {
    match message {
        Message::User(parts) => {
            openai::user(parts, json, "input_text", attach);
            json.raw("},");
        }
        Message::Tool(result) => {
            json.raw(r#"{"type":"function_call_output","call_id":"#).value(&ids.of_result(&result.call_id));
            json.raw(r#","output":"#).value(&result.output).raw("},");
        }
        Message::Assistant(parts) => assistant(concluded(parts), maker, ids, json),
    }
}

/// Only reasoning keeps its item's id: the server would look the others up, and has stored none.
fn assistant(parts: &[Part], maker: Maker, ids: &mut CallIds, json: &mut Vec<u8>) {
    let mut phase = None;
    for part in parts {
        match (part, maker.data(part)) {
            (_, Some(Value::String(name))) => phase = Some(name),
            (_, Some(item)) => _ = json.value(&item).raw(","),
            (Part::Text(text), _) => {
                json.raw(r#"{"type":"message","role":"assistant","content":"#).value(text);
                if let Some(phase) = phase.take() {
                    json.raw(r#","phase":"#).value(&phase);
                }
                json.raw("},");
            }
            (Part::ToolCall(call), _) => {
                json.raw(r#"{"type":"function_call","call_id":"#).value(&ids.of_call(&call.id));
                json.raw(",").call(call).raw("},");
            }
            _ => {}
        }
    }
}

fn attach(file: &Attachment, url: String) -> Value {
    if is_image(file) {
        json!({"type": "input_image", "image_url": url, "detail": "auto"})
    } else {
        json!({"type": "input_file", "filename": file.name, "file_data": url})
    }
}
