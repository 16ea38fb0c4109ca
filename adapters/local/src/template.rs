//! Lays a conversation out as a prompt, with the model's own chat template.

use crate::{LoadError, files, jinja, reply};
use minijinja::Environment;
use minijinja::value::Serde;
use serde_json::{Map, Value, json};
use std::path::Path;
use troupe_session::{Message, Part, ToolCall, ToolResult, ToolSpec, text_of, tool_calls};

// The names that tokenizer_config.json uses when it holds several templates.
const DEFAULT: &str = "default";
const TOOL_USE: &str = "tool_use";

#[derive(Debug, Default)]
pub(crate) struct Conversation {
    pub system: String,
    pub tools: Vec<ToolSpec>,
    pub messages: Vec<Message>,
}

pub(crate) struct ChatTemplate {
    jinja: Environment<'static>,
    /// `bos_token` and its like, which templates use by name.
    tokens: Map<String, Value>,
}

impl ChatTemplate {
    pub fn read(folder: &Path) -> Result<Self, LoadError> {
        let config: Map<_, _> = files::read_json(&folder.join(files::TOKENIZER_CONFIG))?.unwrap_or_default();
        let own_file = files::read_text(&folder.join(files::CHAT_TEMPLATE))?;
        let source = |name: &str| match (&own_file, config.get("chat_template")) {
            (Some(source), _) | (None, Some(Value::String(source))) => Some(source.as_str()),
            (None, named) => named?.as_array()?.iter().find(|entry| entry["name"] == name)?["template"].as_str(),
        };
        let default = source(DEFAULT).ok_or_else(|| LoadError::NoTemplate { folder: folder.into() })?;

        let broken = |error: minijinja::Error| LoadError::Template(error.to_string());
        let mut jinja = jinja::environment().map_err(broken)?;
        jinja.add_template_owned(DEFAULT, default.to_owned()).map_err(broken)?;
        jinja.add_template_owned(TOOL_USE, source(TOOL_USE).unwrap_or(default).to_owned()).map_err(broken)?;
        let tokens = (config.iter().filter(|(name, _)| name.ends_with("_token")))
            .filter_map(|(name, token)| Some((name.clone(), token.as_str().or(token["content"].as_str())?.into())))
            .collect();

        let template = Self { jinja, tokens };
        template
            .render(&Conversation { messages: vec![greeting()], ..Default::default() }, &str::to_owned)
            .map_err(broken)?;
        Ok(template)
    }

    pub fn eos_token(&self) -> Option<&str> {
        self.tokens.get("eos_token")?.as_str()
    }

    /// The prompt for the next reply. Every text in the conversation goes through `quote`.
    pub fn render(&self, chat: &Conversation, quote: &dyn Fn(&str) -> String) -> Result<String, minijinja::Error> {
        let system = (!chat.system.is_empty()).then(|| json!({"role": "system", "content": chat.system}));
        let messages = system.into_iter().chain(chat.messages.iter().map(message_json)).collect();
        let (name, tools) = match &chat.tools[..] {
            [] => (DEFAULT, Value::Null),
            tools => (TOOL_USE, tools.iter().map(tool_json).collect()),
        };
        let mut context = self.tokens.clone();
        context.insert("messages".into(), quoted(messages, quote));
        context.insert("tools".into(), quoted(tools, quote));
        context.insert("add_generation_prompt".into(), true.into());
        self.jinja.get_template(name)?.render(Serde(context))
    }

    /// Many templates drop tools without a word, so this renders an exchange and looks for each piece of it.
    pub fn check_tools(&self, tools: &[ToolSpec]) -> Result<(), LoadError> {
        let Some(tool) = tools.first() else { return Ok(()) };
        let render = |tools: &[ToolSpec], messages: &[Message]| {
            let chat = Conversation { system: String::new(), tools: tools.into(), messages: messages.into() };
            self.render(&chat, &str::to_owned).map_err(|error| LoadError::Template(error.to_string()))
        };
        if render(tools, &[greeting()])? == render(&[], &[greeting()])? {
            return Err(LoadError::Tools("leaves tools out"));
        }
        let call = ToolCall { id: "call_1_00".into(), name: tool.name.clone(), arguments: r#"{"probe":1}"#.into() };
        let result = ToolResult { call_id: call.id.clone(), output: "probe result".into(), failed: false };
        let exchange = [greeting(), Message::Assistant(vec![Part::ToolCall(call.clone())]), Message::Tool(result)];
        let prompt = render(tools, &exchange)?;
        if !tool_calls(&reply::parse(&prompt, true, 0)).any(|found| found.arguments == call.arguments) {
            return Err(LoadError::Tools("writes tool calls in a form that the local provider cannot read"));
        }
        if !prompt.contains("probe result") {
            return Err(LoadError::Tools("leaves tool results out"));
        }
        Ok(())
    }
}

fn greeting() -> Message {
    Message::User(vec![Part::Text("Hello".into())])
}

fn message_json(message: &Message) -> Value {
    match message {
        Message::User(parts) => json!({"role": "user", "content": text_of(parts)}),
        Message::Tool(result) => json!({"role": "tool", "tool_call_id": result.call_id, "content": result.output}),
        Message::Assistant(parts) => {
            // Templates ask whether these keys exist, so an empty one is left out.
            let mut json = json!({"role": "assistant", "content": text_of(parts)});
            let calls: Vec<_> = tool_calls(parts).map(call_json).collect();
            if !calls.is_empty() {
                json["tool_calls"] = calls.into();
            }
            let reasoning = reply::reasoning_of(parts);
            if !reasoning.is_empty() {
                json["reasoning_content"] = reasoning.into();
            }
            json
        }
    }
}

fn call_json(call: &ToolCall) -> Value {
    json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": parsed(&call.arguments)}})
}

fn tool_json(tool: &ToolSpec) -> Value {
    let function = json!({"name": tool.name, "description": tool.description, "parameters": parsed(&tool.parameters)});
    json!({"type": "function", "function": function})
}

/// Templates expect values, not JSON text. Malformed JSON stays as the model wrote it.
fn parsed(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_else(|_| json.into())
}

fn quoted(value: Value, quote: &dyn Fn(&str) -> String) -> Value {
    match value {
        Value::String(text) => quote(&text).into(),
        Value::Array(items) => items.into_iter().map(|item| quoted(item, quote)).collect(),
        Value::Object(fields) => fields.into_iter().map(|(key, item)| (quote(&key), quoted(item, quote))).collect(),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{TEMPLATE, patch, tool};

    fn read(template: impl Into<Value>) -> Result<ChatTemplate, LoadError> {
        let folder = tempfile::tempdir().unwrap();
        let config = json!({"chat_template": template.into(), "eos_token": {"content": "<|im_end|>"}});
        patch(folder.path(), files::TOKENIZER_CONFIG, config);
        ChatTemplate::read(folder.path())
    }

    #[test]
    fn a_whole_exchange_reaches_the_prompt() {
        let reply = reply::parse(r#"<think>hm</think>So.<tool_call>{"name":"add","arguments":{"b":1,"a":2}}"#, true, 1);
        let result = ToolResult { call_id: "call_1_2".into(), output: "3".into(), failed: false };
        let messages = vec![greeting(), Message::Assistant(reply), Message::Tool(result)];
        let chat = Conversation { system: "Be brief.".into(), tools: vec![tool()], messages };
        let expected = [
            r#"{"name": "add", "description": "Adds.", "parameters": {"type": "object"}}"#,
            "<|im_start|>system Be brief.<|im_end|><|im_start|>user Hello<|im_end|><|im_start|>assistant hmSo.",
            r#"<tool_call>{"name": "add", "arguments": {"b": 1, "a": 2}}</tool_call><|im_end|>"#,
            "<|im_start|>tool 3<|im_end|><|im_start|>assistant ",
        ];
        assert_eq!(read(TEMPLATE).unwrap().render(&chat, &str::to_owned).unwrap(), expected.concat());
    }

    #[test]
    fn tools_need_a_template_that_carries_them() {
        let check = |template: Value| read(template).unwrap().check_tools(&[tool()]).map_err(|e| e.to_string());
        check(TEMPLATE.into()).unwrap();
        check(json!([{"name": "default", "template": "x"}, {"name": "tool_use", "template": TEMPLATE}])).unwrap();
        assert!(check("{{ messages }}".into()).unwrap_err().contains("leaves tools out"));
        assert!(check(TEMPLATE.replace("<tool_call>", "[CALL]").into()).unwrap_err().contains("cannot read"));
    }

    #[test]
    fn a_missing_or_broken_template_fails_at_load() {
        assert!(matches!(read(Value::Null), Err(LoadError::NoTemplate { .. })));
        assert!(matches!(read("{% if %}"), Err(LoadError::Template(_))));
        assert!(matches!(read("{{ unheard_of() }}"), Err(LoadError::Template(_))));
    }
}
