//! OpenAI's Chat Completions API, which most other servers speak too.

mod reading;
mod tool_calls;

use crate::{
    Request,
    http::{Body, Dialect, Json},
};
use reqwest::Url;
use troupe_scenarios::Provider;
use troupe_session::{Message, text_of, tool_calls};

pub struct OpenaiChat {
    /// OpenAI's reasoning models refuse `max_tokens`, and many other servers ignore its successor.
    limit_key: &'static str,
}

impl Dialect for OpenaiChat {
    type Reading = reading::Chunks;

    fn new(provider: &Provider, base: &Url) -> Self {
        let host = base.host_str().unwrap_or_default();
        let is_openai = provider.name == "openai" || host.ends_with(".openai.com") || host.ends_with(".azure.com");
        Self { limit_key: if is_openai { "max_completion_tokens" } else { "max_tokens" } }
    }

    fn path(_: &Url) -> &'static str {
        "/chat/completions"
    }

    fn headers(key: Option<&str>) -> Vec<(&'static str, String)> {
        Vec::from_iter(key.map(|key| ("authorization", format!("Bearer {key}"))))
    }

    fn body(&self, Request { model, system, tools, history, settings, .. }: Request<'_>) -> Body {
        let tools = Body::list(tools, |tool, json| {
            json.raw(r#"{"type":"function","function":{"name":"#).value(&tool.name);
            json.raw(r#","description":"#)
                .value(&tool.description)
                .raw(r#","parameters":"#)
                .raw(&tool.parameters)
                .raw("}}");
        });
        let fields = [
            ("model", Body::field(Some(model))),
            ("stream", Body::field(Some(true))),
            ("stream_options", Some(br#"{"include_usage":true}"#.to_vec())),
            ("seed", Body::field(settings.seed)),
            ("temperature", Body::field(settings.temperature)),
            (self.limit_key, Body::field(settings.max_output_tokens)),
            ("reasoning_effort", Body::field(settings.reasoning_effort.as_ref())),
            ("tools", tools),
        ];
        let mut first = Vec::new();
        if !system.is_empty() {
            first.raw(r#"{"role":"system","content":"#).value(system).raw("},");
        }
        Body::new(&fields, &settings.params, "messages", &first, history.wire(encode))
    }
}

fn encode(message: &Message, json: &mut Vec<u8>) {
    match message {
        Message::User(parts) => json.raw(r#"{"role":"user","content":"#).value(&text_of(parts)),
        Message::Tool(result) => json
            .raw(r#"{"role":"tool","tool_call_id":"#)
            .value(&result.call_id)
            .raw(r#","content":"#)
            .value(&result.output),
        Message::Assistant(parts) => {
            let calls = Body::list(&Vec::from_iter(tool_calls(parts)), |call, json| {
                // Servers parse past arguments, and refuse the whole request over malformed ones.
                let is_json = serde_json::from_str::<serde::de::IgnoredAny>(&call.arguments).is_ok();
                json.raw(r#"{"id":"#)
                    .value(&call.id)
                    .raw(r#","type":"function","function":{"name":"#)
                    .value(&call.name);
                json.raw(r#","arguments":"#).value(if is_json { &*call.arguments } else { "{}" }).raw("}}");
            });
            let text = Some(text_of(parts)).filter(|text| !text.is_empty() || calls.is_none());
            json.raw(r#"{"role":"assistant","content":"#).value(&text);
            if let Some(calls) = calls {
                json.raw(r#","tool_calls":"#).extend(calls);
            }
            json
        }
    }
    .raw("},");
}
