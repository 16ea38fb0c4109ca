//! OpenAI's Chat Completions API, which most other servers speak too.

mod content;
mod reading;
mod tool_calls;

use crate::{
    Request,
    applied::Applied,
    calls::CallIds,
    http::{Body, Dialect, Json, is_image},
    opaque::{Maker, concluded},
    openai,
};
use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use troupe_scenarios::{
    Api, Provider,
    catalog::{self, Facts, Trait},
};
use troupe_session::{Attachment, Message, Part, Text, text_of, tool_calls};

/// By whose server it is, where that matters.
#[derive(Clone, Copy, PartialEq)]
pub enum OpenaiChat {
    Openai,
    Gemini,
    Openrouter,
    Other,
}

/// What servers want back with one of their replies.
#[derive(Default, Serialize, Deserialize)]
struct Kept {
    /// DeepSeek's way: the reasoning's text, as `reasoning_content`.
    wants_text: bool,
    /// OpenRouter's way.
    details: Vec<Value>,
    /// Gemini's way: each tool call's `extra_content`.
    extras: Vec<Option<Value>>,
}

impl Dialect for OpenaiChat {
    const API: Api = Api::OpenaiChat;
    type Reading = reading::Chunks;

    fn new(provider: &Provider, base: &Url) -> Self {
        let host = base.host_str().unwrap_or_default();
        match (provider.name.as_str(), host) {
            ("gemini", _) | (_, "generativelanguage.googleapis.com") => Self::Gemini,
            ("openrouter", _) | (_, "openrouter.ai") => Self::Openrouter,
            (name, _) if name == "openai" || host.ends_with(".openai.com") || host.ends_with(".azure.com") => {
                Self::Openai
            }
            _ => Self::Other,
        }
    }

    fn path(_: &Url) -> &'static str {
        "/chat/completions"
    }

    fn facts(&self, model: &str) -> Facts {
        match self {
            Self::Openai => catalog::facts("openai", model),
            Self::Gemini => catalog::facts("gemini", model),
            Self::Openrouter => catalog::facts("openrouter", model),
            Self::Other => Facts::default(),
        }
    }

    fn fit(&self, applied: &mut Applied, has_tools: bool) -> Result<(), String> {
        let fix = "set `api: openai-responses` on its provider";
        if applied.facts.has(Trait::NoChat) {
            return Err(format!("`openai-chat` does not serve the model: {fix}"));
        }
        if has_tools && applied.facts.has(Trait::NoChatTools) && applied.effort.is_some_and(|effort| effort != "none") {
            return Err(format!("on `openai-chat` the model cannot have both tools and `reasoning_effort`: {fix}"));
        }
        applied.seed.take_if(|_| *self == Self::Gemini);
        applied.drop_temperature_while_reasoning()
    }

    fn body(&self, request: Request<'_>, applied: &Applied) -> Body {
        let Request { model, system, tools, history, settings, output, .. } = request;
        let tools = Body::list(tools, |tool, json| {
            json.raw(r#"{"type":"function","function":{"#).tool(tool, "parameters").raw("}}");
        });
        // OpenAI's reasoning models refuse `max_tokens`, and many other servers ignore its successor.
        let limit_key = if *self == Self::Openai { "max_completion_tokens" } else { "max_tokens" };
        let effort = match self {
            Self::Openrouter => ("reasoning", Body::field(applied.effort.map(|effort| json!({"effort": effort})))),
            _ => ("reasoning_effort", Body::field(applied.effort)),
        };
        let output = output.map(|schema| json!({"name": "output", "strict": true, "schema": schema}));
        let format = |named| json!({"type": "json_schema", "json_schema": named});
        let caches_on_request = *self == Self::Openrouter && model.starts_with("anthropic/");
        let fields = [
            ("stream_options", Some(br#"{"include_usage":true}"#.to_vec())),
            ("seed", Body::field(applied.seed)),
            ("temperature", Body::field(applied.temperature)),
            (limit_key, Body::field(applied.max_output_tokens)),
            effort,
            ("response_format", Body::field(output.map(format))),
            ("cache_control", Body::field(caches_on_request.then(|| json!({"type": "ephemeral"})))),
            ("tools", tools),
        ];
        let mut first = Vec::new();
        if !system.is_empty() {
            first.raw(r#"{"role":"system","content":"#).value(system).raw("},");
        }
        let messages = history.wire(|message, ids, json| self.encode(message, Self::maker(model), ids, json));
        Body::new(model, &fields, &settings.params, "messages", &first, messages)
    }
}

impl OpenaiChat {
    fn encode(self, message: &Message, maker: Maker, ids: &mut CallIds, json: &mut Vec<u8>) {
        match message {
            Message::User(parts) => openai::user(parts, json, "text", attach),
            Message::Tool(result) => {
                json.raw(r#"{"role":"tool","tool_call_id":"#).value(&ids.of_result(&result.call_id));
                json.raw(r#","content":"#).value(&result.output);
            }
            // Other servers get the empty message, since their chat templates may need roles to alternate.
            Message::Assistant(parts) if self == Self::Gemini && concluded(parts).is_empty() => return,
            Message::Assistant(parts) => self.assistant(parts, maker, ids, json),
        }
        json.raw("},");
    }

    fn assistant(self, parts: &[Part], maker: Maker, ids: &mut CallIds, json: &mut Vec<u8>) {
        let kept = parts.first().and_then(|part| Kept::deserialize(maker.data(part)?).ok()).unwrap_or_default();
        // Gemini refuses a turn whose first call is unsigned, unless it says that another model made it.
        let unsigned = (self == Self::Gemini)
            .then(|| json!({"google": {"thought_signature": "skip_thought_signature_validator"}}));
        let calls = Vec::from_iter(tool_calls(parts).enumerate().map(|(position, call)| {
            let extra = kept.extras.get(position).and_then(Option::as_ref);
            (self.call_id(&call.id, ids), call, extra.or(unsigned.as_ref().filter(|_| position == 0)))
        }));
        let calls = Body::list(&calls, |(id, call, extra), json| {
            json.raw(r#"{"id":"#).value(id).raw(r#","type":"function","function":{"#).call(call).raw("}");
            if let Some(extra) = extra {
                json.raw(r#","extra_content":"#).value(extra);
            }
            json.raw("}");
        });
        let text = Some(text_of(parts)).filter(|text| !text.is_empty() || calls.is_none());
        json.raw(r#"{"role":"assistant","content":"#).value(&text);
        if let Some(calls) = calls {
            json.raw(r#","tool_calls":"#).extend(calls);
        }
        if let (true, Some(Part::Reasoning { text, .. })) = (kept.wants_text, parts.first()) {
            json.raw(r#","reasoning_content":"#).value(text);
        }
        if !kept.details.is_empty() {
            json.raw(r#","reasoning_details":"#).value(&kept.details);
        }
    }

    /// Some open models read their own ids, such as `functions.search:0`, so only OpenAI's rules change one.
    fn call_id(self, id: &Text, ids: &mut CallIds) -> Text {
        if self == Self::Openai { ids.of_call(id) } else { id.clone() }
    }
}

fn attach(file: &Attachment, url: String) -> Value {
    if is_image(file) {
        json!({"type": "image_url", "image_url": {"url": url}})
    } else {
        json!({"type": "file", "file": {"filename": file.name, "file_data": url}})
    }
}
