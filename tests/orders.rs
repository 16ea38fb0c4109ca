//! `pause`, `cancel` and `approve`, to live runs and to stopped ones.

use crate::support::*;
use serde_json::json;

const GATED: &str = "
agents: {a: {model: fake/a, tools: [write_file]}, b: {model: fake/b}}
flow:
  plan: a
  sign: {approve: 'May {{ task.input }} go on?'}
  execute: b
tasks: [one, two]
limits: {max_parallel: 1}";

fn gated() -> Project {
    Project::scripted("a: [{tool: write_file, args: {path: f, content: new}}, The plan.], b: '{{ message }}'", GATED)
}

#[test]
fn an_approve_step_parks_its_session_and_frees_its_slot() {
    let project = gated();
    project.run(&[]).exits(3).says("troupe approve");
    assert_eq!(
        (project.column("/status"), project.column("/stage")),
        (json!(["paused", "paused"]), json!(["plan", "plan"]))
    );
    project.troupe(&["approve"]).exits(0).says("May two go on?").says("The plan.").says("+new");
    project.troupe(&["resume"]).exits(3);
    project.troupe(&["approve", "--task", "1", "-m", "Be quick."]).exits(0).says("troupe resume");
    project.troupe(&["approve", "--task", "1"]).exits(2).says("nothing waits");
    project.troupe(&["approve", "--all", "--deny"]).exits(0);
    project.troupe(&["resume"]).exits(0);
    let approved = "one\n\n## Output of the step `plan`\n\nThe plan.\n\n## Output of the step `sign`\n\nBe quick.";
    assert_eq!(
        (project.column("/output"), project.column("/outcome")),
        (json!([approved, "The plan."]), json!(["approved", "unapproved"]))
    );
    assert_eq!(project.column("/model_calls"), json!([3, 2]));
    project.troupe(&["replay"]).exits(0);
}

#[test]
fn a_live_run_takes_answers_from_another_terminal() {
    let script = "a: [{tool: run_command, args: {argv: [uname]}}, {tool: run_command, args: {argv: [uname]}}, {tool: ask_human, args: {question: 'Which?'}}, '{{ message }}']";
    let project = Project::scripted(
        script,
        "agents: {a: {model: fake/a, tools: [run_command, ask_human]}}\npolicy: rules.yaml\napprovals: pause\ntasks: [x]",
    );
    project.write("rules.yaml", "rules: [{name: ask, level: confirm, match: uname}]");
    let running = project.spawn(&["run", "s.yaml", "--wait"]).until("troupe approve");
    project.troupe(&["approve"]).says("│ uname");
    project.troupe(&["approve", "--all", "--session"]).exits(0);
    eventually("the question", || project.troupe(&["approve"]).stdout.contains("Which?"));
    project.troupe(&["approve", "--all"]).exits(2).says("--message");
    project.troupe(&["approve", "--all", "--message", "This."]).exits(0);
    running.finish().exits(0);
    assert_eq!((project.column("/output"), project.column("/denials")), (json!(["This."]), json!([0])));
}

#[test]
fn a_question_at_the_terminal_can_be_answered_from_elsewhere() {
    answer_elsewhere_and_then_at_the_terminal("");
}

pub fn answer_elsewhere_and_then_at_the_terminal(options: &str) {
    let script =
        "a: [{tool: ask_human, args: {question: 'Which?'}}, {tool: remember, args: {text: 'It is {{ message }}'}},
        {tool: ask_human, args: {question: 'Sure?'}}, '{{ message }}']";
    let project =
        Project::scripted(script, "agents: {a: {model: fake/a, tools: [ask_human], memory: true}}\ntasks: [x]");
    let mut terminal = project.in_terminal(&format!("run s.yaml {options}"));
    terminal.shows("Your answer:");
    project.troupe(&["approve"]).says("Which?");
    project.troupe(&["approve", "--all", "--message", "blue."]).exits(0);
    terminal.answer("Sure?", "Quite.");
    terminal.finish();
    assert_eq!(project.column("/output"), json!(["Quite."]));
    project.troupe(&["approve"]).says("Nothing waits");
    project.troupe(&["memory", "list"]).says("It is blue.");
    project.troupe(&["replay"]).exits(0);
}

#[test]
fn pause_lets_the_call_finish_and_cancel_is_for_good() {
    let gate = Latch::default();
    let held = gate.clone();
    let server = Server::start(move |request| {
        if request.number == 0 { held.then(Response::text("a plan")) } else { Response::stream("").then_hang() }
    });
    let project = Project::served(
        &server,
        "agents: {a: {model: lab/a}}\nflow: {plan: a, execute: a}\ntasks: [x, y, z]\nlimits: {max_parallel: 1}",
    );
    let running = project.spawn(&["run", "s.yaml"]);
    eventually("the first call", || server.received().len() == 1);
    project.troupe(&["pause", "latest"]).exits(0);
    gate.open();
    running.finish().exits(3).says("1 paused, 2 unfinished");
    assert_eq!(project.column("/model_calls"), json!([1]));

    let running = project.spawn(&["resume"]);
    eventually("the second call", || server.received().len() == 2);
    project.troupe(&["cancel", "latest", "--trial", project.column("/trial")[0].as_str().unwrap()]).exits(0);
    eventually("the next trial", || server.received().len() == 3);
    project.troupe(&["cancel", "latest"]).exits(0);
    running.finish().exits(3).says("3 cancelled");
    project.troupe(&["resume"]).exits(2).says("was cancelled");
}

#[test]
fn a_stopped_run_is_cancelled_through_its_folder() {
    let project = gated();
    project.run(&[]).exits(3);
    project.troupe(&["cancel", "latest", "--trial", project.column("/trial")[0].as_str().unwrap()]).exits(0);
    project.troupe(&["approve", "--all"]).exits(0).says("1 question");
    project.troupe(&["resume"]).exits(3);
    assert_eq!(project.column("/status"), json!(["cancelled", "completed"]));
}
