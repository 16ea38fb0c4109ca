//! What the gate rules on calls that reach past the workspace: ssh, MCP servers, and what a CLI asks to do.

use crate::support::*;
use serde_json::{Value, json};

fn program(name: &str) -> String {
    format!("{}/tests/programs/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// Each decision on a call of an agent's, as its rule and whether the call was let through.
fn rulings(project: &Project) -> Value {
    let decisions = project.troupe(&["audit", "export"]).exits(0).lines();
    decisions.iter().filter(|line| line["tool"] != "cli").map(|line| json!([line["rule"], line["permitted"]])).collect()
}

#[test]
fn ssh_runs_only_what_its_profile_lists_and_never_what_the_policy_blocks() {
    let call = |argv: &[&str]| json!({"tool": "ssh", "args": {"profile": "box", "argv": argv}});
    let calls = json!([call(&["uptime", "$HOME"]), "{{ message }}"]);
    let scenario = "agents: {a: {model: fake/m, tools: [ssh]}}\ntasks: [go]\nssh: {box: {host: box.invalid, user: me, port: 22, allow: [uptime, cat]}}";
    let project = Project::scripted(&format!("m: {calls}"), scenario);
    project.write("bin/ssh", "#!/bin/sh\necho \"$@ key=$OPENAI_API_KEY\"").sh("chmod +x bin/ssh");
    let path = format!("{}:{}", project.path("bin").display(), std::env::var("PATH").unwrap());
    let project = project.env("PATH", &path).env("OPENAI_API_KEY", "not-for-ssh");
    project.run(&[]).exits(0);
    let told = project.column("/output")[0].as_str().unwrap().to_owned();
    assert!(told.contains("box.invalid") && told.contains("'$HOME'") && told.trim_end().ends_with("key="), "{told}");
    assert_eq!(rulings(&project), json!([["ssh-allow", true]]));

    let calls = json!([call(&["uname"]), call(&["cat", "/etc/shadow"]), "done"]);
    project.run(&[&format!("providers.fake.script.m={calls}")]).exits(0);
    assert_eq!(rulings(&project), json!([["not-private", false], ["read-secret", false]]));
}

#[test]
fn a_server_with_the_network_needs_approval_for_all_but_reads_and_what_is_allowed() {
    let calls = ["look", "post", "send"].map(|tool| json!({"tool": format!("s__{tool}"), "args": {}}));
    let server = json!({"command": ["python3", program("mcp_server.py")], "allow": ["post"]});
    let project = Project::scripted(
        &format!("m: {}", json!([{"calls": calls}, "{{ message }}"])),
        &format!("agents: {{a: {{model: fake/m, mcp: {{s: {server}}}}}}}\ntasks: [go]"),
    );
    project.run(&[]).exits(0);
    assert_eq!(
        (rulings(&project), project.column("/output")),
        (json!(vec![json!(["mcp-sandboxed", true]); 3]), json!(["ran send"]))
    );

    project.run(&["agents.a.mcp.s.sandbox={network: true, memory: 2 GiB}"]).exits(0);
    assert_eq!(rulings(&project), json!([["mcp-reads", true], ["mcp-allow", true], ["mcp-outward", false]]));

    // Even a confined server can change a person's own files.
    project.troupe(&["chat", "s.yaml", "--input", "go"]).exits(0).says("nobody to ask");
    assert_eq!(rulings(&project), json!([["mcp-reads", true], ["mcp-allow", true], ["in-place", false]]));
    project.run(&["agents.a.mcp.s.tools=[lok]"]).exits(3).says("did you mean `look`?");
}

#[test]
fn a_clis_requests_are_ruled_by_their_kind_and_by_its_sparks() {
    let agent = json!({"cli": ["python3", program("acp_agent.py")], "mcp": {"tracker": {"url": "http://127.0.0.1:1/mcp", "allow": ["comment"]}}});
    let asks = [
        "edit notes",
        "edit ../notes",
        "read /usr",
        "other tracker_comment",
        "other tracker_delete",
        "fetch http://tracker/comment",
    ];
    let task = format!("do {}", asks.map(|ask| format!("ask {ask}")).join(" and "));
    let project = Project::new(&json!({"agents": {"a": agent}, "tasks": [task]}).to_string());
    project.run(&[]).exits(0);
    let expected = json!([
        ["workspace", true],
        ["outside-workspace", false],
        ["cli-reads", true],
        ["mcp-allow", true],
        ["cli-outward", false],
        ["cli-outward", false]
    ]);
    assert_eq!(rulings(&project), expected);

    project.write("reader.md", "---\nid: reader\nallowedTools: [read_code_file]\n---\nOnly read.");
    project.run(&["agents.a.sparks=[./reader.md]", "tasks=[do ask edit notes and ask read notes]"]).exits(0);
    assert_eq!(rulings(&project), json!([["spark-tools", false], ["cli-reads", true]]));
}
