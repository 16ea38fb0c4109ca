//! The `anthropic` and `openai-responses` APIs at the wire, and the reasoning that all three hand back.

use crate::support::*;
use serde_json::{Value, json};

const SOLO: &str = "agents: {a: {model: lab/m, instructions: Be brief., tools: [list_files]}}\ntasks: [x]";
const ANTHROPIC: &str = "providers.lab.api=anthropic";
const RESPONSES: &str = "providers.lab.api=openai-responses";

fn stream(events: &[Value]) -> Response {
    let event = |event: &Value| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap());
    Response::stream(&events.iter().map(event).collect::<String>())
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// One of Anthropic's messages, with 100 tokens in, of which 60 were read from the cache.
fn message(blocks: &[Value], stop: Option<&str>) -> Value {
    let usage = json!({"input_tokens": 10, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 30,
        "output_tokens": 5, "output_tokens_details": {"thinking_tokens": 2}});
    json!({"type": "message", "id": "msg", "role": "assistant", "model": "m",
        "content": blocks, "stop_reason": stop, "usage": usage})
}

fn message_events(blocks: &[Value], stop: &str) -> Vec<Value> {
    let mut start = message(&[], None);
    start["usage"]["output_tokens"] = 1.into();
    let mut events = vec![json!({"type": "message_start", "message": start}), json!({"type": "ping"})];
    for (index, block) in blocks.iter().enumerate() {
        let (mut opening, mut deltas) = (block.clone(), Vec::new());
        for key in ["text", "thinking", "signature"].into_iter().filter(|key| block.get(key).is_some()) {
            deltas.push(json!({"type": format!("{key}_delta"), key: block[key]}));
            opening[key] = "".into();
        }
        if let Some(input) = block.get("input") {
            let piece = |piece: char| json!({"type": "input_json_delta", "partial_json": piece});
            deltas.extend(input.to_string().chars().map(piece));
            opening["input"] = json!({});
        }
        events.push(json!({"type": "content_block_start", "index": index, "content_block": opening}));
        events
            .extend(deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let usage = json!({"input_tokens": null, "output_tokens": 5});
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}));
    events.push(json!({"type": "message_stop"}));
    events
}

fn said(text: &str) -> Value {
    json!({"type": "message", "id": "msg", "role": "assistant", "status": "completed",
        "content": [{"type": "output_text", "text": text, "annotations": []}]})
}

/// One of OpenAI's responses, with the same usage as `message`.
fn response(items: &[Value], incomplete: Option<&str>) -> Value {
    let usage = json!({"input_tokens": 100, "input_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30},
        "output_tokens": 5, "output_tokens_details": {"reasoning_tokens": 2}, "total_tokens": 105});
    json!({"id": "resp", "object": "response", "output": items, "error": null, "usage": usage,
        "status": if incomplete.is_some() { "incomplete" } else { "completed" },
        "incomplete_details": incomplete.map(|reason| json!({"reason": reason}))})
}

fn response_events(items: &[Value], incomplete: Option<&str>) -> Vec<Value> {
    let opening = json!({"id": "resp", "status": "in_progress", "output": []});
    let mut events = vec![json!({"type": "response.created", "response": opening})];
    for (index, item) in items.iter().enumerate() {
        let event = |kind| json!({"type": kind, "output_index": index, "item": item});
        events.extend(["response.output_item.added", "response.output_item.done"].map(event));
    }
    let response = response(items, incomplete);
    events.push(json!({"type": format!("response.{}", response["status"].as_str().unwrap()), "response": response}));
    events
}

/// The only trial, and the requests that it made.
fn run(responses: Vec<Response>, sets: &[&str], code: i32) -> (Value, Vec<Received>) {
    let server = Server::sequence(responses);
    let project = Project::served(&server, SOLO).env("LAB_KEY", "lab-key");
    project.run(&[sets, &["providers.lab.api_key_env=LAB_KEY"]].concat()).exits(code);
    (project.trials().remove(0), server.received())
}

#[track_caller]
fn assert_two_calls(trial: &Value) {
    let keys = ["output", "input_tokens", "cached_tokens", "output_tokens", "reasoning_tokens"];
    assert_eq!(json!(keys.map(|key| &trial[key])), json!(["été", 200, 120, 10, 4]));
}

#[test]
fn anthropic_gets_its_thinking_back_and_parallel_results_in_one_turn() {
    let call = |id| json!({"type": "tool_use", "id": id, "name": "list_files", "input": {"path": "."}});
    let thinking = json!({"type": "thinking", "thinking": "hé", "signature": "sig"});
    let blocks = [thinking, json!({"type": "redacted_thinking", "data": "xyz"}), text("So"), call("t1"), call("t2")];
    let streamed = |blocks: &[Value], stop| stream(&message_events(blocks, stop)).byte_by_byte();
    let whole = |blocks: &[Value], stop| Response::json(200, message(blocks, Some(stop)));
    for responses in [
        vec![streamed(&blocks, "tool_use"), streamed(&[text("été")], "end_turn")],
        vec![whole(&blocks, "tool_use"), whole(&[text("été")], "end_turn")],
    ] {
        let sets = [ANTHROPIC, "agents.a.model=lab/claude-haiku-4-5", "agents.a.reasoning_effort=medium"];
        let (trial, requests) = run(responses, &sets, 0);
        assert_two_calls(&trial);
        let Received { path, headers, body, .. } = &requests[1];
        assert_eq!(
            [path, &headers["x-api-key"], &headers["anthropic-version"]],
            ["/v1/messages", "lab-key", "2023-06-01"]
        );
        assert_eq!(body["messages"][1], json!({"role": "assistant", "content": blocks}));
        let results = body["messages"][2]["content"].as_array().unwrap();
        assert_eq!(Vec::from_iter(results.iter().map(|result| &result["tool_use_id"])), ["t1", "t2"]);
        assert_eq!([&body["cache_control"]["type"], &body["system"][0]["cache_control"]["type"]], ["ephemeral"; 2]);
        assert_eq!([&body["max_tokens"], &body["thinking"]["budget_tokens"]], [32_000, 8192]);
    }
}

#[test]
fn the_built_in_anthropic_provider_takes_an_address_without_a_version() {
    let server = Server::sequence(vec![stream(&message_events(&[text("été")], "end_turn"))]);
    let project =
        Project::new("agents: {a: {model: anthropic/m, reasoning_effort: high, tools: [list_files]}}\ntasks: [x]");
    project
        .env("ANTHROPIC_API_KEY", "key")
        .env("ANTHROPIC_BASE_URL", server.url.trim_end_matches("/v1"))
        .run(&[])
        .exits(0);
    let Received { path, body, .. } = &server.received()[0];
    assert_eq!((path.as_str(), &body["max_tokens"]), ("/v1/messages", &json!(4096)));
    assert_eq!([&body["thinking"]["type"], &body["output_config"]["effort"]], ["adaptive", "high"]);
    assert_eq!(body["tools"][0]["cache_control"]["type"], "ephemeral");
}

#[test]
fn responses_gets_its_encrypted_reasoning_back_and_stores_nothing() {
    let call = |id| json!({"type": "function_call", "call_id": id, "name": "list_files", "arguments": "{}"});
    let reasoning = json!({"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "xyz"});
    let mut aside = said("So");
    aside["phase"] = "commentary".into();
    let items = [reasoning.clone(), aside, call("c1"), call("c2")];
    for reply in [
        |items: &[Value]| stream(&response_events(items, None)).byte_by_byte(),
        |items: &[Value]| Response::json(200, response(items, None)),
    ] {
        let sets = [RESPONSES, "agents.a.reasoning_effort=low", "agents.a.seed=1"];
        let (trial, requests) = run(vec![reply(&items), reply(&[said("été")])], &sets, 0);
        assert_two_calls(&trial);
        let Received { path, body, .. } = &requests[1];
        let input = body["input"].as_array().unwrap();
        let aside = json!({"type": "message", "role": "assistant", "content": "So", "phase": "commentary"});
        assert_eq!(input[1..5], [reasoning.clone(), aside, call("c1"), call("c2")]);
        assert_eq!([&input[5]["call_id"], &input[6]["call_id"]], ["c1", "c2"]);
        assert_eq!(
            json!([path, body["store"], body["include"], body["reasoning"], body["seed"]]),
            json!(["/v1/responses", false, ["reasoning.encrypted_content"], {"effort": "low"}, null])
        );
    }
}

#[test]
fn chat_servers_get_their_signatures_back() {
    let extra = json!({"google": {"thought_signature": "sig"}});
    let call = json!({"id": "c", "function": {"name": "list_files", "arguments": "{}"}, "extra_content": extra});
    let detail = |text, signature| json!({"type": "reasoning.text", "index": 0, "text": text, "signature": signature});
    let sealed = json!({"type": "reasoning.encrypted", "index": 0, "data": "xyz"});
    let deltas = [
        json!({"reasoning_content": "a", "reasoning_details": [detail("a", "")]}),
        json!({"reasoning_content": "b", "reasoning_details": [detail("b", ""), detail("", "sig"), sealed]}),
        json!({"tool_calls": [call]}),
    ];
    let parts = json!({"content": [{"type": "thinking", "thinking": [text("hiver?")]}, text("été")]});
    let (trial, requests) = run(vec![Response::chunks(&deltas, "stop"), Response::chunks(&[parts], "stop")], &[], 0);
    let sent = &requests[1].body["messages"][2];
    assert_eq!([&trial["output"], &sent["reasoning_content"]], ["été", "ab"]);
    assert_eq!(sent["reasoning_details"], json!([detail("ab", "sig"), sealed]));
    assert_eq!(sent["tool_calls"][0]["extra_content"], extra);
}

#[test]
fn a_cut_off_and_a_refusal_have_their_own_outcomes() {
    let mut refusal = said("");
    refusal["content"] = json!([{"type": "refusal", "refusal": "No."}]);
    for (api, events, outcome) in [
        (ANTHROPIC, message_events(&[text("é")], "max_tokens"), "truncated"),
        (ANTHROPIC, message_events(&[], "refusal"), "refused"),
        (RESPONSES, response_events(&[said("é")], Some("max_output_tokens")), "truncated"),
        (RESPONSES, response_events(&[], Some("content_filter")), "refused"),
        (RESPONSES, response_events(&[refusal], None), "refused"),
    ] {
        assert_eq!(run(vec![stream(&events)], &[api], 0).0["outcome"], outcome, "{api}");
    }
}

#[test]
fn failures_that_may_pass_are_retried() {
    let failed = json!({"id": "resp", "error": {"code": "server_error", "message": "oops"}});
    let failed = json!({"type": "response.failed", "response": failed});
    let overloaded = json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}});
    for (api, good, error) in [
        (ANTHROPIC, message_events(&[text("été")], "end_turn"), overloaded),
        (RESPONSES, response_events(&[said("été")], None), failed),
    ] {
        let begun = &good[..good.len() - 2];
        for failure in [
            Response::json(529, error.clone()),
            Response::json(429, json!({})).header("retry-after", "0"),
            stream(&[begun, std::slice::from_ref(&error)].concat()),
            stream(begun),
            stream(begun).then_hang(),
        ] {
            let (trial, requests) = run(vec![failure, stream(&good)], &[api, "providers.lab.idle_timeout=1s"], 0);
            assert_eq!((&trial["output"], requests.len()), (&json!("été"), 2), "{api}");
        }
    }
}

#[test]
fn failures_that_will_not_pass_are_not_retried() {
    let error = |kind, message| json!({"type": "error", "error": {"type": kind, "message": message}});
    for (api, failure) in [
        (ANTHROPIC, Response::json(401, error("authentication_error", "invalid x-api-key"))),
        (ANTHROPIC, Response::json(403, error("permission_error", "no"))),
        (ANTHROPIC, stream(&[error("billing_error", "Your credit balance is too low")])),
        (RESPONSES, Response::json(429, error("insufficient_quota", "You exceeded your current quota"))),
        (RESPONSES, stream(&[json!({"type": "error", "code": "context_length_exceeded", "message": "long"})])),
    ] {
        let server = Server::sequence(vec![failure]);
        Project::served(&server, SOLO).run(&[api]);
        assert_eq!(server.received().len(), 1, "{api}");
    }
}
