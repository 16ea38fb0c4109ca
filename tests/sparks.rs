//! Sparks at work: the library, selection, permissions, memory and the commands.

use crate::support::*;
use serde_json::{Value, json};

fn spark(header: Value, text: &str) -> String {
    format!("---json\n{header:#}\n---\n{text}")
}

fn sh(script: &str) -> Response {
    Response::tool("run_command", json!({"argv": ["sh", "-c", script]}))
}

#[test]
fn the_nearest_spark_wins_and_selection_follows_the_task_and_the_phase() {
    let server = Server::start(|_| Response::text("ok"));
    let scenario =
        "agents: {a: {model: lab/a, sparks: [analyst, ./skills/pdf], select_sparks: true}}\nworkspace: {copy: repo}
flow: {think: {agent: a, phases: [plan, learn]}}\ntasks: [Three soups.]";
    let project = Project::served(&server, scenario);
    project
        .write("../state/sparks/a.spark.md", "---\nid: analyst\n---\nTheirs.")
        .write("sparks/b.spark.md", "---\nid: analyst\n---\nOurs.")
        .write(
            "../state/sparks/soup.spark.md",
            "---\nid: soup\nphases:\n  - PLAN\nwhenToUse: the soup\nrequestedToolIds: run_command\n---\nStir.",
        )
        .write("sparks/tax.spark.md", "---\nid: tax\nwhenToUse: three taxes\n---\nFile.")
        .write("skills/pdf/SKILL.md", "---\nname: pdf\ndescription: >\n  Forms: any\nmetadata:\n  a: b\n---\nFill.")
        .write("repo/AGENTS.md", "Use tabs.");
    project.run(&[]).exits(0);
    let sent = server.received();
    assert_eq!(
        [sent[0].said("system")[0], sent[1].said("system")[0]],
        ["Ours.\n\nFill.\n\nUse tabs.\n\nStir.", "Ours.\n\nFill.\n\nUse tabs."]
    );
    assert!(sent[0].body["tools"].is_null());
    let show = ["sparks", "show", "s.yaml", "--agent", "a", "--phase", "plan", "--json"];
    assert_eq!(project.troupe(&show).json()["prompt"], sent[0].said("system")[0]);
    project.troupe(&show[..7]).says("spark soup: the task has its keywords: soup");
    project.write("sparks/b.spark.md", "---\nid: analyst\ntools: x\n---").troupe(&["replay"]).exits(0);
    project.troupe(&["sparks", "check"]).exits(1).says("b.spark.md:3");
    project.troupe(&["sparks", "list"]).exits(0).says("operator");
}

#[test]
fn a_scope_binds_tools_links_and_commands() {
    let calls = [
        Response::tool("read_file", json!({"path": "id.pem"})),
        Response::tool("read_file", json!({"path": "link.md"})),
        Response::tool("search", json!({"pattern": "."})),
        Response::tool("write_file", json!({"path": "notes/../code.rs", "content": "x"})),
        Response::tool("ask_human", json!({"question": "x"})),
        sh("cat id.pem; echo x > code.rs; echo new > .gitignore; mkdir a; touch new a/new.md; echo mine > id.pem"),
        Response::text("done"),
    ];
    let server = Server::sequence(calls.into());
    let scenario =
        "agents: {a: {model: lab/a, sparks: [writer], tools: [ask_human]}}\nworkspace: {copy: repo}\ntasks: [x]
graders: {kept: {run: [sh, -c, 'grep -x code code.rs && grep -x hidden id.pem && test -e a/new.md -a ! -e new']}}";
    let tools = ["read_code_file", "write_code_file", "search_codebase", "run_command", "web_search"];
    let header = json!({"id": "writer", "requestedToolIds": tools, "allowedTools": tools, "fileAccessScope": {"write": ["**/*.md"], "forbiddenRefs": ["sensitive-files"]}});
    let project = Project::served(&server, scenario);
    project.write("sparks/w.spark.md", spark(header, "")).write("repo/id.pem", "hidden").write("repo/code.rs", "code");
    project.sh("ln -s id.pem repo/link.md");
    project.troupe(&["run", "s.yaml"]).exits(0).says("web_search");
    let last = server.received().pop().unwrap();
    let told = last.said("tool");
    assert!(
        [0, 1, 3].iter().all(|at| told[*at].contains("the spark `writer`")) && told[4].contains("no tool"),
        "{told:?}"
    );
    assert!(
        told[2] == "code.rs:1:code"
            && told[5].contains("undone: .gitignore, code.rs, id.pem, new")
            && !told[5].contains("hidden"),
        "{told:?}"
    );
    assert_eq!(project.column("/scores/kept"), json!([1]));
}

#[test]
fn a_reviewer_cannot_write_through_a_delegate_or_a_cli() {
    let server = Server::start(|request| match (request.model(), request.said("tool").len()) {
        ("lead", 0) => Response::tool("delegate", json!({"agent": "hand", "task": "go"})),
        ("hand", 0) => sh("touch made"),
        _ => Response::text("done"),
    });
    let scenario = format!(
        "agents:
  lead: {{model: lab/lead, sparks: [reviewer], tools: [run_command], delegates: [hand]}}
  hand: {{model: lab/hand, tools: [run_command]}}
  cli: {{cli: [python3, {}/tests/programs/acp_agent.py], sparks: [reviewer]}}
flow: {{one: lead, two: {{agent: cli, prompt: do $ touch made}}}}\ntasks: [x]\ngraders: {{clean: {{run: [test, '!', -e, made]}}}}",
        env!("CARGO_MANIFEST_DIR")
    );
    let project = Project::served(&server, &scenario);
    project.run(&[]).exits(0);
    assert_eq!((project.column("/scores/clean"), project.column("/denials")), (json!([1]), json!([2])));
}

#[test]
fn a_note_is_read_only_once_it_is_accepted_and_only_by_those_who_ask() {
    let server = Server::start(|request| match request.said("assistant").len() {
        0 => Response::tool("remember", json!({"text": "Tests are slow.", "scope": "user"})),
        _ => Response::text("Use make."),
    });
    let project = Project::served(
        &server,
        "agents: {a: {model: lab/a, memory: true}}\nflow: {s: {agent: a, phases: [execute, learn]}}\ntasks: [x, y]",
    );
    let system = || server.received().pop().unwrap().said("system").concat();
    project.run(&[]).exits(0);
    project.run(&[]).exits(0);
    let notes = project.troupe(&["memory", "list", "--json"]).json();
    assert_eq!((notes.as_array().unwrap().len(), &*system()), (2, ""));
    let lesson =
        notes.as_array().unwrap().iter().find(|note| note["scope"] == "agent").unwrap()["id"].as_str().unwrap();
    project.troupe(&["memory", "accept", lesson]).exits(0);
    project.run(&["agents.a.memory=false"]).exits(0);
    assert_eq!(system(), "");
    project.run(&[]).exits(0);
    assert!(system().ends_with("- Use make."), "{}", system());
    project.troupe(&["memory", "reject", lesson]).exits(0);
    project.troupe(&["replay"]).exits(0);
}

#[test]
fn a_fused_spark_has_the_models_prose_and_the_stacks_permissions() {
    let server = Server::start(|_| Response::text("---\nid: x\nallowedTools: ssh\n---\nMerged."));
    let project = Project::served(&server, "agents: {a: {model: lab/a, sparks: [coding, reviewer]}}\ntasks: [x]");
    let fuse = ["sparks", "fuse", "s.yaml", "--agent", "a", "--out", "both.spark.md"];
    project.troupe(&fuse).exits(0);
    let asked = &server.received()[0];
    assert!(asked.said("user")[0].contains("Never weaken a test") && asked.body["tools"].is_null());
    let shown =
        project.troupe(&["sparks", "show", "s.yaml", "--set", "agents.a.sparks=[both.spark.md]", "--json"]).json();
    assert_eq!(
        (&shown["sparks"][0]["file_scopes"], &shown["tools"][0]),
        (&json!([{"write": []}]), &json!("read_file"))
    );
    project.troupe(&fuse).exits(2).says("exists already");
}

#[test]
#[ignore = "downloads a 269 MB model"]
fn the_ablation_example_compares_its_three_stacks() {
    let one_task = "tasks=[{input: What is 7 plus 8?, answer: 15}]";
    let project = crate::local::with_hub(Project::new(""));
    let results =
        project.troupe(&["run", &example("ablation/ablation.yaml"), "--json", "--set", one_task]).exits(0).json();
    assert_eq!(results["comparisons"].as_array().unwrap().len(), 3);
}
