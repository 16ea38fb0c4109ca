//! The requests that each dialect writes, for conversations and settings that are hard to reach from a scenario.

use crate::{
    History, Request, Settings, anthropic::Anthropic, http::Dialect, openai_chat::OpenaiChat,
    openai_responses::OpenaiResponses,
};
use futures_util::FutureExt;
use http_body_util::BodyExt;
use serde_json::{Value, json};
use troupe_session::{Attachment, Message, Part, ToolCall, ToolResult, ToolSpec};

/// Encodes after each message, as an agent does.
fn body(dialect: &impl Dialect, model: &str, messages: &[Message], settings: &Settings) -> Value {
    let (mut history, mut sent) = (History::default(), Value::Null);
    let (applied, schema) = (dialect.apply(model, &[], settings).unwrap(), json!({"type": "object"}));
    for message in messages {
        history.push(message.clone());
        let request = Request {
            model,
            system: "",
            tools: &[],
            history: &mut history,
            settings,
            output: Some(&schema),
            heard: &|_| {},
        };
        let bytes = dialect.body(request, &applied).collect().now_or_never().unwrap().unwrap().to_bytes();
        sent = serde_json::from_slice(&bytes).unwrap();
    }
    sent
}

fn bodies(messages: &[Message]) -> [Value; 3] {
    let settings = Settings::default();
    [
        body(&OpenaiChat::Openai, "m", messages, &settings),
        body(&OpenaiResponses, "m", messages, &settings),
        body(&Anthropic, "m", messages, &settings),
    ]
}

fn user(text: &str) -> Message {
    Message::User(vec![Part::Text(text.into())])
}

fn exchange(reasoning: Part, id: &str) -> [Message; 2] {
    let call = Part::ToolCall(ToolCall { id: id.into(), name: "f".into(), arguments: "[".into() });
    [
        Message::Assistant(vec![reasoning, call]),
        Message::Tool(ToolResult { call_id: id.into(), output: "".into(), failed: true }),
    ]
}

#[test]
fn attachments_and_the_schema_are_spelt_for_each_api() {
    let file =
        |kind: &str| Part::Attachment(Attachment { name: "n".into(), media_type: kind.into(), base64: "QQ==".into() });
    let [chat, responses, anthropic] = bodies(&[Message::User(vec![file("image/png"), file("application/pdf")])]);
    let (image, pdf) = ("data:image/png;base64,QQ==", "data:application/pdf;base64,QQ==");
    assert_eq!(
        chat["messages"][0]["content"],
        json!([{"type": "image_url", "image_url": {"url": image}},
            {"type": "file", "file": {"filename": "n", "file_data": pdf}}])
    );
    assert_eq!(
        responses["input"][0]["content"][0],
        json!({"type": "input_image", "image_url": image, "detail": "auto"})
    );
    assert_eq!(responses["input"][0]["content"][1], json!({"type": "input_file", "filename": "n", "file_data": pdf}));
    let source = |kind| json!({"type": "base64", "media_type": kind, "data": "QQ=="});
    let blocks = &anthropic["messages"][0]["content"];
    assert_eq!(blocks[0], json!({"type": "image", "source": source("image/png")}));
    assert_eq!(blocks[1], json!({"type": "document", "title": "n", "source": source("application/pdf")}));
    for format in
        [&chat["response_format"]["json_schema"], &responses["text"]["format"], &anthropic["output_config"]["format"]]
    {
        assert_eq!(format["schema"], json!({"type": "object"}));
    }
}

#[test]
fn another_models_conversation_is_made_acceptable() {
    let secret = || Some(json!({"wants_text": true, "details": ["secret"], "extras": ["secret"]}));
    let mut messages = vec![user("go")];
    messages.extend(exchange(Anthropic::maker("other").reasoning("secret", secret()), "functions.f:0"));
    messages.extend(exchange(OpenaiChat::maker("other").reasoning("secret", secret()), "a"));
    messages.extend(exchange(Part::Reasoning { text: "secret".into(), opaque: Some("{}".into()) }, "a"));
    for sent in bodies(&messages).map(|body| body.to_string()) {
        let counts = [r#""troupe_0""#, r#""a""#, r#""troupe_2""#, "secret"].map(|text| sent.matches(text).count());
        assert_eq!(counts, [2, 2, 2, 0], "{sent}");
    }
    let gemini = body(&OpenaiChat::Gemini, "m", &messages, &Settings::default());
    let call = &gemini["messages"][1]["tool_calls"][0];
    assert_eq!(call["extra_content"]["google"]["thought_signature"], "skip_thought_signature_validator");

    let same_model = exchange(Anthropic::maker("m").reasoning("", secret()), "a");
    assert_eq!(bodies(&same_model).map(|body| body.to_string().contains("secret")), [false, false, true]);
}

#[test]
fn replies_that_say_nothing_are_left_out_and_turns_alternate() {
    let cut_off =
        [Anthropic::maker("m"), OpenaiResponses::maker("m")].map(|maker| maker.reasoning("", Some(json!({}))));
    let [_, responses, anthropic] =
        bodies(&[user("a"), Message::Assistant(vec![]), user(" "), Message::Assistant(cut_off.into()), user("b")]);
    let blocks = ["a", "(empty)", "b"].map(|text| json!({"type": "text", "text": text}));
    assert_eq!(anthropic["messages"], json!([{"role": "user", "content": blocks}]));
    assert_eq!(responses["input"].as_array().unwrap().len(), 3);
}

/// The settings left out, which the request must lack too, or the error.
fn check(dialect: impl Dialect, model: &str, effort: &str, limit: u64) -> String {
    let settings = Settings {
        seed: Some(1),
        temperature: Some(0.5),
        max_output_tokens: Some(limit),
        reasoning_effort: (!effort.is_empty()).then(|| effort.to_owned()),
        ..Settings::default()
    };
    let tools = [ToolSpec { name: "f".into(), description: "".into(), parameters: "{}".into() }];
    let left_out = match dialect.apply(model, &tools, &settings) {
        Ok(applied) => applied.left_out(&settings),
        Err(fix) => return fix,
    };
    let sent = body(&dialect, model, &[user("go")], &settings);
    for name in ["seed", "temperature"] {
        assert_eq!(sent.get(name).is_none(), left_out.contains(&name), "{sent}");
    }
    left_out.join(" ")
}

#[test]
fn a_setting_is_applied_or_named_or_refused_with_the_fix() {
    use OpenaiChat::*;
    assert_eq!(check(Other, "gpt-5-mini", "any", 1), "");
    assert_eq!(check(Gemini, "gemini-2.5-flash", "low", 99), "seed");
    assert_eq!(check(Openai, "gpt-5-mini", "", 99), "temperature");
    assert_eq!(check(Openai, "gpt-5.2", "", 99), "");
    assert_eq!(check(Openai, "gpt-4.1", "low", 99), "reasoning_effort");
    assert_eq!(check(OpenaiResponses, "gpt-5.2", "low", 99), "seed temperature");
    assert_eq!(check(Anthropic, "claude-haiku-4-5", "", 99), "seed");
    assert_eq!(check(Anthropic, "claude-haiku-4-5", "low", 2000), "seed temperature");
    assert_eq!(check(Anthropic, "claude-opus-4-7", "", 99), "seed temperature");
    for (error, fix) in [
        (check(Openai, "gpt-5-pro", "", 99), "api: openai-responses"),
        (check(Openai, "gpt-5.4", "low", 99), "api: openai-responses"),
        (check(Openai, "gpt-5-mini", "none", 99), "try minimal, low"),
        (check(OpenaiResponses, "gpt-5-mini", "", 1), "raise"),
        (check(Anthropic, "claude-haiku-4-5", "low", 1024), "raise"),
        (check(Anthropic, "claude-haiku-4-5", "", 99_000), "at most 64000"),
        (check(Anthropic, "m", "hard", 99), "try none"),
    ] {
        assert!(error.contains(fix), "{error}");
    }
}

#[test]
fn errors_are_sorted_by_status_and_body() {
    use crate::{ErrorKind::*, http::failure};
    let limited = |seconds: Option<u64>| RateLimited { retry_after: seconds.map(std::time::Duration::from_secs) };
    let said = |text| json!({"message": text});
    for (status, error, kind) in [
        (401_u16, said("no"), Barred),
        (402, said("pay"), Barred),
        (400, json!({"details": [{"reason": "API_KEY_INVALID"}]}), Barred),
        (429, json!({"type": "insufficient_quota"}), Barred),
        (400, said("Your credit balance is too low to access the Anthropic API."), Barred),
        (403, said("insufficient_quota"), Rejected),
        (
            429,
            json!({"message": "You exceeded your current quota", "details": [{"retryDelay": "7s"}]}),
            limited(Some(7)),
        ),
        (400, said("This model's maximum context length is 8192 tokens."), ContextOverflow),
        (400, said("prompt is too long: 200001 tokens > 200000 maximum"), ContextOverflow),
        (400, said("The input token count (9) exceeds the maximum number of tokens allowed (8)."), ContextOverflow),
        (500, json!({"type": "exceed_context_size_error"}), ContextOverflow),
        (400, said("the input length exceeds the context length"), ContextOverflow),
        (529, said("Overloaded"), Transient),
        (200, json!({"type": "overloaded_error"}), Broken),
        (200, json!({"code": 502}), Broken),
        (200, json!({"code": 402}), Barred),
        (200, json!({"type": "rate_limit_error"}), limited(None)),
        (200, json!({"code": "context_length_exceeded", "type": "invalid_request_error"}), ContextOverflow),
        (200, json!({"code": "invalid_prompt"}), Rejected),
    ] {
        let failure = match status {
            200 => failure::in_stream(&error),
            _ => failure::of_status(
                status.try_into().unwrap(),
                &Default::default(),
                &json!([{"error": error}]).to_string(),
            ),
        };
        assert_eq!(failure.kind, kind, "{status} {error}");
    }
}
