//! The `openai-chat` API as servers really speak it.

use crate::support::*;
use serde_json::json;

const SOLO: &str = "agents: {a: {model: lab/m, tools: [list_files]}}\ntasks: [x]\ngraders: {g: {equals: été}}";

#[test]
fn every_shape_of_a_finished_reply_is_read() {
    let plain =
        || Response::chunks(&[json!({"content": "é"}), json!({"content": null}), json!({"content": "té"})], "stop");
    let whole = json!({"choices": [{"message": {"content": "été"}, "finish_reason": "stop"}]});
    for (shape, response) in [
        ("split characters", plain().byte_by_byte()),
        ("CRLF and comments", plain().edited(|text| format!(": hello\n\n{text}").replace('\n', "\r\n"))),
        ("no [DONE]", plain().edited(|text| text.replace("data: [DONE]\n\n", ""))),
        ("no space", plain().edited(|text| text.replace("data: ", "data:"))),
        ("thinking in the text", Response::text("<think>hiver?</think>\nété")),
        ("left open", plain().then_hang()),
        ("not streamed", Response::json(200, whole)),
    ] {
        let server = Server::sequence(vec![response]);
        let project = Project::served(&server, SOLO);
        project.run(&[]).exits(0);
        assert_eq!((project.column("/output"), server.received().len()), (json!(["été"]), 1), "{shape}");
    }
}

#[test]
fn failures_that_may_pass_are_retried_and_never_scored() {
    let half = "data: {\"choices\": [{\"delta\": {\"content\": \"é\"}}]}\n\n";
    for (failure, response) in [
        ("500", Response::json(500, json!({"error": {"message": "oops"}}))),
        ("429", Response::json(429, json!({})).header("retry-after", "0")),
        (
            "an error in the stream",
            Response::stream(&format!("{half}data: {{\"error\": {{\"message\": \"overloaded\"}}}}\n\n")),
        ),
        ("an error in a 200", Response::json(200, json!({"error": "overloaded"}))),
        ("no finish", Response::stream(&format!("{half}data: [DONE]\n\n"))),
        ("a stall", Response::stream(half).then_hang()),
    ] {
        let server = Server::sequence(vec![response, Response::text("été")]);
        let project = Project::served(&server, SOLO);
        project.run(&["providers.lab.idle_timeout=1s"]).exits(0).says("Retrying");
        assert_eq!(project.column("/output"), json!(["été"]), "{failure}");
    }
}

#[test]
fn a_broken_trial_has_an_error_and_no_score_and_the_run_goes_on() {
    let server = Server::start(|request| match request.said("user")[0] {
        "refused" => Response::json(400, json!({"error": {"message": "no such key: hunter2-hunter2"}})),
        "down" => Response::json(503, json!({})),
        _ => Response::text("été"),
    });
    let project = Project::served(&server, SOLO).env("LAB_KEY", "hunter2-hunter2\n");
    let sets = ["tasks=[refused, down, fine]", "providers.lab.retries=1", "providers.lab.api_key_env=LAB_KEY"];
    let results = project.run(&sets).exits(3).json();
    assert_eq!(
        (&results["trials"]["errored"], &results["variants"][0]["scores"]["g"]["mean"]),
        (&json!(2), &json!(1.0))
    );
    assert_eq!(project.column("/status"), json!(["errored", "errored", "completed"]));
    assert_eq!(project.column("/scores"), json!([{}, {}, {"g": 1}]));
    assert_eq!(project.column("/error")[0], "lab/m: HTTP 400: no such key: [redacted]");
    assert_eq!(server.received().len(), 4);
    assert!(server.received().iter().all(|request| request.headers["authorization"] == "Bearer hunter2-hunter2"));
}

#[test]
fn a_built_in_key_goes_only_to_its_own_provider() {
    let server = Server::sequence(vec![Response::text("été")]);
    let project =
        Project::served(&server, SOLO).env("OPENAI_API_KEY", "secret-key").env("OPENAI_BASE_URL", &server.url);
    project.run(&[]).exits(0);
    project.run(&["agents.a.model=openai/m"]).exits(0);
    project.run(&["agents.a.model=openai/m", &format!("providers.openai.base_url={}", server.url)]).exits(0);
    let keys: Vec<_> = server.received().iter().map(|request| request.headers.get("authorization").cloned()).collect();
    assert_eq!(keys, [None, Some("Bearer secret-key".to_owned()), None]);
    assert_eq!(server.received()[1].path, "/v1/chat/completions");
}

#[test]
fn a_reply_that_is_cut_off_or_refused_has_its_own_outcome() {
    let call = json!({"tool_calls": [{"index": 0, "id": "1", "function": {"name": "list_files", "arguments": "{"}}]});
    for (response, outcome) in [
        (Response::chunks(&[call], "length"), "truncated"),
        (Response::chunks(&[json!({"refusal": "No."})], "stop"), "refused"),
    ] {
        let project = Project::served(&Server::sequence(vec![response]), SOLO);
        project.run(&["providers.lab.price={input: 1000, output: 2000}"]).exits(0);
        let trial = &project.trials()[0];
        assert_eq!(
            (&trial["outcome"], &trial["tools_used"], &trial["cost_usd"]),
            (&json!(outcome), &json!([]), &json!(0.02))
        );
    }
}
