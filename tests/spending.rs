//! Rate limits, the spend cap and the context window.

use crate::support::*;
use serde_json::json;
use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

fn reply(text: &str, input: usize, output: usize) -> Response {
    let usage = format!("\"prompt_tokens\":{input},\"completion_tokens\":{output}");
    Response::text(text).edited(|events| events.replace("\"prompt_tokens\":10,\"completion_tokens\":5", &usage))
}

#[test]
fn every_trial_finishes_against_a_server_that_takes_few_at_once() {
    let load = AtomicUsize::new(0);
    let server = Server::start(move |_| {
        let is_taken = load.fetch_update(SeqCst, SeqCst, |load| (load < 6).then_some(load + 1)).is_ok();
        if !is_taken {
            return Response::json(429, json!({})).header("retry-after-ms", "200");
        }
        std::thread::sleep(std::time::Duration::from_millis(20));
        load.fetch_sub(1, SeqCst);
        Response::text("ok")
    });
    let project = Project::served(
        &server,
        "agents: {a: {model: lab/a}}\ntasks: [x]\nrepeats: 200\nlimits: {max_parallel: 64, timeout: 30s}",
    );
    project.run(&["providers.lab.retries=1"]).exits(0);
    let sent = server.received().len();
    project.run(&["providers.lab.max_concurrent=6", "repeats=30"]).exits(0);
    assert_eq!(server.received().len(), sent + 30);
}

#[test]
fn a_bad_key_stops_its_providers_trials_once_and_the_others_go_on() {
    let server = Server::start(|request| match request.headers.get("authorization").map(String::as_str) {
        Some("Bearer expired") => Response::json(401, json!({"error": {"message": "bad key"}})),
        _ => Response::text("ok"),
    });
    let scenario =
        "agents: {a: {}}\ntasks: [x]\nrepeats: 20\nvariants: {model: [openai/m, lab/m]}\nlimits: {max_parallel: 2}";
    let project =
        Project::served(&server, scenario).env("OPENAI_BASE_URL", &server.url).env("OPENAI_API_KEY", "expired");
    let ran = project.run(&[]).exits(3);
    assert_eq!(
        (ran.stderr.matches("bad key").count(), &ran.json()["variants"][1]["trials"]["completed"]),
        (1, &json!(20)),
        "{}",
        ran.stderr
    );
    assert!(server.received().len() <= 22);
    project.env("OPENAI_API_KEY", "renewed").troupe(&["resume"]).exits(0);
}

/// Each call is billed 5 cents, of a worst case of 10.
const CAPPED: &str = "agents: {a: {model: lab/a, max_output_tokens: 1000, price: {input: 0, output: 100}}}\n\
    tasks: [x]\nrepeats: 150\nlimits: {max_parallel: 32, max_cost: 5}";

#[test]
fn the_cap_holds_in_parallel_and_across_a_kill_and_resumes() {
    let gate = Latch::default();
    let held = gate.clone();
    let server = Server::start(move |request| {
        if (40..44).contains(&request.number) { held.then(reply("ok", 1, 500)) } else { reply("ok", 1, 500) }
    });
    let project = Project::served(&server, CAPPED);
    let running = project.spawn(&["run", "s.yaml"]);
    eventually("all but the held calls", || {
        server.received().len() >= 94 && project.column("/status").to_string().matches("completed").count() >= 90
    });
    running.signal(Signal::KILL).finish();
    gate.open();
    for _ in 0..2 {
        let results = project.troupe(&["resume", "--json"]).exits(3).says("limits.max_cost").json();
        let (billed, charged) = (server.received().len() as f64 * 0.05, results["cost_usd"].as_f64().unwrap());
        assert!(billed > 4.0 && billed < charged && charged <= 5.0 + 1e-9, "{billed} billed, {charged} charged");
    }
    project
        .troupe(&["resume", "--set", "limits.max_cost=10"])
        .exits(0)
        .says("reserved for calls whose bill never came");
    assert_eq!(project.column("/amended")[149], json!([]));
}

#[test]
fn a_cap_needs_a_price_and_bounds_every_reply() {
    let server = Server::start(|request| {
        let limit = request.body["max_tokens"].as_u64().unwrap() as usize;
        if limit < 3000 {
            reply("cut", 1, limit).edited(|events| events.replace("\"stop\"", "\"length\""))
        } else {
            reply("ok", 1, 500)
        }
    });
    let project = Project::served(&server, CAPPED);
    project.run(&["agents.a.price=null"]).exits(2).says("no price");
    project.run(&["agents.a.max_output_tokens=null", "limits.max_cost=1"]).exits(3);
    assert_eq!(server.received()[0].body["max_tokens"], 4096);
    assert!(project.trials().iter().all(|trial| trial["outcome"] != "truncated"), "what the cap cut off is no answer");
    assert!((0.99..=1.0).contains(&project.troupe(&["show", "--json"]).json()["cost_usd"].as_f64().unwrap()));
    assert_eq!(project.troupe(&["plan", "s.yaml", "--json"]).json()["cost_usd"], json!([1.5, 15.0]));
}

#[test]
fn a_long_conversation_is_trimmed_then_summarised_or_else_graded() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = calls.clone();
    let server = Server::start(move |request| {
        let tokens = request.body["messages"].to_string().len() / 4;
        let call = json!({"index": 0, "id": "1", "function": {"name": "read_file", "arguments": "{\"path\": \"f\"}"}});
        match () {
            () if tokens > 3000 => Response::json(
                400,
                json!({"error": {"code": "context_length_exceeded", "message": "maximum context length"}}),
            ),
            () if request.body.get("tools").is_none() => reply("My notes.", tokens, 5),
            () if counted.fetch_add(1, SeqCst) == 20 => reply("done", tokens, 5),
            () => Response::chunks(&[json!({"content": "thinking ".repeat(100), "tool_calls": [call]})], "tool_calls")
                .edited(|events| events.replace("\"prompt_tokens\":10", &format!("\"prompt_tokens\":{tokens}"))),
        }
    });
    let project = Project::served(
        &server,
        "agents: {a: {model: lab/a, tools: [read_file]}}\nworkspace: {copy: repo}\ntasks: [The task.]\ngraders: {g: {equals: done}}",
    );
    project.write("repo/f", "text ".repeat(400));
    for (sets, outcome) in
        [(&[][..], "done"), (&["agents.a.context_window=2800"], "done"), (&["context=fail"], "context")]
    {
        calls.store(0, SeqCst);
        let before = server.received().len();
        project.run(sets).exits(0);
        assert_eq!(
            (project.column("/outcome"), project.column("/scores/g")),
            (json!([outcome]), json!([u8::from(outcome == "done")]))
        );
        project.troupe(&["replay"]).exits(0);
        if outcome == "done" {
            let sent = &server.received()[before..];
            assert!(sent.iter().any(|request| request.said("tool").concat().contains("was dropped")));
            assert_eq!(
                (sent.last().unwrap().said("user")[0], sent.last().unwrap().said("assistant")[0]),
                ("The task.", "My notes.")
            );
            let refused = sent.len() - project.column("/model_calls")[0].as_u64().unwrap() as usize;
            assert_eq!(refused == 0, !sets.is_empty(), "a known window is never overrun");
        }
    }
}

#[test]
fn a_setting_that_a_model_cannot_take_is_refused_or_recorded() {
    let server = Server::sequence(vec![Response::text("ok")]);
    let project = Project::new("agents: {a: {model: gemini/m, seed: 1}}\ntasks: [x]")
        .env("GEMINI_BASE_URL", &server.url)
        .env("GEMINI_API_KEY", "k");
    assert_eq!(project.run(&[]).exits(0).json()["not_applied"], json!({"gemini/m": ["seed"]}));
    assert!(server.received()[0].body.get("seed").is_none());
    project
        .env("ANTHROPIC_API_KEY", "k")
        .troupe(&["check", "s.yaml", "--set", "agents.a={model: anthropic/m, reasoning_effort: some}"])
        .exits(2)
        .says("some");
}
