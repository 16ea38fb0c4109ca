//! Teams at work: hand-offs, revisions, tools, sparks and limits.

use crate::support::*;
use serde_json::json;
use std::sync::{
    Barrier,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

const TEAM: &str = "
agents:
  planner: {model: lab/planner, sparks: [style.spark.md]}
  coder: {model: lab/coder, sparks: [style.spark.md], instructions: 'Keep {{ task.secret }} private.', tools: [read_file]}
  reviewer: {model: lab/reviewer, sparks: [style.spark.md]}
workspace: {copy: .}
flow: {plan: planner, execute: coder, review: reviewer}
tasks: [{input: 'Report {{ braces }}.', secret: swordfish}]
graders: {found: {contains: '42'}}
";

#[test]
fn a_team_plans_executes_and_revises_under_its_sparks() {
    let server = Server::sequence(vec![
        Response::text("Read the notes."),
        Response::tool("read_file", json!({"path": "notes.txt"})),
        Response::text("It is 41."),
        Response::text("Look again.\n\n**Verdict: Revise**"),
        Response::text("It is 42."),
        Response::text("Good."),
        Response::text("**Verdict: Approve**"),
    ]);
    let project = Project::served(&server, TEAM);
    let spark = "\u{feff}---\nid: style\n---\nBe {{ brief }}.\n## When Planning\nList.\n## When Executing\nAct.\n## When Observing\nDoubt.\n";
    project.write("notes.txt", "the number is 42").write("style.spark.md", spark.replace('\n', "\r\n"));
    project.run(&[]).exits(0);

    let sent = server.received();
    assert_eq!(
        Vec::from_iter(sent.iter().map(Received::model)),
        ["planner", "coder", "coder", "reviewer", "coder", "reviewer", "reviewer"]
    );
    assert_eq!(sent[0].said("system"), ["Be {{ brief }}.\n\n## When Planning\nList."]);
    assert_eq!(sent[1].said("system"), ["Be {{ brief }}.\n\nKeep swordfish private.\n\n## When Executing\nAct."]);
    assert_eq!(sent[3].said("system"), ["Be {{ brief }}.\n\n## When Observing\nDoubt."]);
    assert_eq!(sent[1].said("user"), ["Report {{ braces }}.\n\n## Output of the step `plan`\n\nRead the notes."]);
    assert_eq!(sent[4].said("tool"), ["the number is 42"]);
    assert!(sent[4].said("user")[1].contains("Look again."));
    assert!(sent[0].body.get("tools").is_none() && !sent[3].body.to_string().contains("swordfish"));

    let trial = &project.trials()[0];
    assert_eq!(
        (&trial["output"], &trial["outcome"], &trial["scores"]),
        (&json!("It is 42."), &json!("approved"), &json!({"found": 1}))
    );
    assert_eq!(
        (&trial["input_tokens"], &trial["tools_used"], &trial["cost_usd"]),
        (&json!(70), &json!(["read_file"]), &json!(null))
    );
}

#[test]
fn independent_steps_run_at_the_same_time() {
    let both = Barrier::new(2);
    let server = Server::start(move |request| {
        if request.model() != "join" {
            both.wait();
        }
        Response::text(&format!("{}({})", request.model(), request.said("user")[0]))
    });
    let scenario = "
agents: {a: {model: lab/a}, b: {model: lab/b}, join: {model: lab/join}}
flow:
  merge: {agent: join, needs: [left, right], prompt: '{{ steps.left }} {{ steps.right }}'}
  left: {agent: a, needs: []}
  right: {agent: b, needs: []}
tasks: [x]
limits: {timeout: 20s}";
    let project = Project::served(&server, scenario);
    project.run(&[]).exits(0);
    assert_eq!(project.column("/output"), json!(["join(a(x) b(x))"]));
}

#[test]
fn max_parallel_is_reached_and_never_passed() {
    static NOW: AtomicUsize = AtomicUsize::new(0);
    static MOST: AtomicUsize = AtomicUsize::new(0);
    let three = Barrier::new(3);
    let server = Server::start(move |_| {
        MOST.fetch_max(NOW.fetch_add(1, SeqCst) + 1, SeqCst);
        three.wait();
        NOW.fetch_sub(1, SeqCst);
        Response::text("ok")
    });
    let project = Project::served(
        &server,
        "agents: {a: {model: lab/a}}\ntasks: [x]\nrepeats: 12\nlimits: {max_parallel: 3, timeout: 20s}",
    );
    project.run(&[]).exits(0);
    assert_eq!(MOST.load(SeqCst), 3);
}

#[test]
fn the_answers_are_not_in_the_workspace() {
    let script = "a: [{calls: [{tool: read_file, args: {path: '{{ task.input }}'}}]}, '{{ message }}']";
    let project = Project::scripted(
        script,
        "agents: {a: {model: fake/a, tools: read_file}}\nworkspace: {copy: .}\ntasks: {file: t.csv}",
    );
    project.write(
        "t.csv",
        "input\nopen.txt\ns.yaml\nt.csv\nsame.csv\n.env.local\n.git/config\nout/plans/1.json\n../../journal",
    );
    project.write("open.txt", "open").write(".env.local", "KEY=1").write(".git/config", "x");
    std::fs::hard_link(project.path("t.csv"), project.path("same.csv")).unwrap();
    project.troupe(&["run", "s.yaml", "--out", "out"]).exits(0);
    project.run(&[]).exits(0);
    let outputs = project.column("/output");
    assert_eq!(outputs[0], "open");
    assert!(
        outputs.as_array().unwrap()[1..].iter().all(|output| output.as_str().unwrap().starts_with("Error: ")),
        "{outputs}"
    );
}

#[test]
fn a_tool_that_was_not_given_is_refused() {
    let project = Project::scripted(
        "a: [{tool: list_files}, '{{ message }}']",
        "agents: {a: {model: fake/a, tools: [search]}}\ntasks: [x]",
    );
    project.run(&[]).exits(0);
    assert_eq!(project.column("/output"), json!(["Error: you have no tool `list_files`; yours are: [search]"]));
}

#[test]
fn a_team_that_spends_a_limit_is_graded() {
    let server = Server::start(|request| match request.said("user")[0] {
        "slow" => Response::stream("").then_hang(),
        _ => Response::tool("list_files", json!({})),
    });
    let project = Project::served(
        &server,
        "agents: {a: {model: lab/a, tools: [list_files]}}\ntasks: [x]\ngraders: {g: {contains: a}}",
    );
    for (sets, outcome, calls) in [
        (&["limits.max_turns=3"][..], "max_turns", 3),
        (&["limits.max_tokens=20"], "max_tokens", 2),
        (&["limits.timeout=100ms", "tasks=[slow]"], "timeout", 0),
    ] {
        project.run(sets).exits(0);
        let trial = &project.trials()[0];
        assert_eq!(
            (&trial["outcome"], &trial["model_calls"], &trial["scores"]["g"]),
            (&json!(outcome), &json!(calls), &json!(0))
        );
    }
}

#[test]
fn the_scripted_example_passes_its_own_requirement() {
    Project::new("").troupe(&["run", &example("scripted.yaml")]).exits(0).says("2 approved");
}
