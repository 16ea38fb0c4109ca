//! Slips that would give a wrong result, or lose data, with no word said.

use crate::support::*;
use serde_json::json;

const ECHO: &str = "agents: {a: {model: fake/m}}\ntasks: [{input: one, answer: one}, {input: two, answer: 2}]
graders: {right: {equals: '{{ task.answer }}'}, ran: {run: ['true']}}\nrequire: {right: 0.5}";

#[test]
fn a_replay_does_not_pass_a_gate_that_its_run_never_met() {
    let project = Project::scripted("", ECHO);
    project.run(&[]).exits(0);
    let replay = |sets: &[&str]| {
        let sets = sets.iter().flat_map(|set| ["--set", set]);
        project.troupe(&Vec::from_iter(["replay", "latest", "s.yaml"].into_iter().chain(sets)))
    };
    replay(&["require.ran=1"]).exits(0);
    replay(&["require.right=0.9"]).exits(1).says("`right` is 0.500 in default");
    replay(&["graders.polite={contains: please}", "require.polite=1"]).exits(1).says("`polite` is 0.000");
    replay(&["graders.ran.run=['false']"]).exits(0).says("Not checked: the grader `ran`");
    replay(&["graders.ran.run=['false']", "require.ran=1"]).exits(1).says("only a new run can score it");
    let broken = "providers.fake.script.m={error: down}";
    project.run(&[broken]).exits(3);
    replay(&[broken]).exits(3).says("did not complete 2 trials");
}

#[test]
fn a_run_at_out_is_the_latest_and_no_report_overwrites_its_journal() {
    let project = Project::scripted("", ECHO);
    project.run(&[]).exits(0);
    let id = project.troupe(&["run", "s.yaml", "--json", "--out", "kept"]).exits(0).json()["run"].clone();
    for name in ["latest", id.as_str().unwrap()] {
        assert_eq!(project.troupe(&["show", name, "--json"]).json()["run"], id);
    }
    project.troupe(&["report", "--out", "kept/journal"]).exits(2).says("is not a page");
    (0..2).for_each(|_| drop(project.troupe(&["report", "--out", "page.html"]).exits(0)));
    project.troupe(&["rm", "kept"]).exits(0);
    assert_eq!(project.troupe(&["ls", "--json"]).json().as_array().unwrap().len(), 1);
}

#[test]
fn extend_takes_new_tasks_but_no_correction_and_no_stranger() {
    let project = Project::scripted("", ECHO);
    project.troupe(&["run", "s.yaml", "--limit", "1"]).exits(0);
    let extend = |sets: &[&str]| project.troupe(&[&["extend", "latest", "s.yaml"], sets].concat());
    extend(&[]).exits(0);
    extend(&["--set", "tasks=[{input: one, answer: 1}]"]).exits(2).says("would count twice");
    extend(&["--set", "tasks=[{input: new, answer: 0}, {input: one, answer: 1}]"]).exits(2).says("task 2 has the same");
    extend(&["--set", "tasks=[{input: three, answer: three}]"]).exits(0);
    let stranger = ["--set", "name=other", "--set", "tasks=[{input: x, answer: x}]", "--set", "agents.a.model=fake/n"];
    extend(&stranger).exits(2).says("shares no task");
    assert_eq!(project.column("/output"), json!(["one", "two", "three"]));
}

#[test]
fn a_scenario_that_could_only_score_nothing_is_refused() {
    let project = Project::scripted("", ECHO);
    for (set, said) in [
        ("flow.execute={agent: a, copies: 60, rounds: 2}", "at least 120 model calls"),
        ("flow.execute={agent: a, prompt: 'Solve ${task.input}'}", "{{ task.input }}"),
        ("graders.right.equals=task.answer", "{{ task.answer }}"),
        ("agents.b.model=fake/m", "several agents (a, b) and no `flow`"),
    ] {
        project.run(&[set]).exits(2).says(said);
    }
    project.run(&["agents.a.instructions='{% raw %}{task.input}{% endraw %} and {task.other}'"]).exits(0);
}

#[test]
fn a_list_of_answers_is_refused_until_the_scenario_says_what_it_means() {
    let project = Project::scripted("", ECHO);
    let tasks = "tasks=[{input: one, answer: one}, {input: two, answer: ['2', two]}, {input: '[\"a\"]', answer: [a]}]";
    project.run(&[tasks]).exits(2).says("{any: task.answer}");
    project
        .run(&[tasks, "graders.right.equals=x", "graders.like={regex: '{{ task.answer }}'}"])
        .exits(2)
        .says("is a list");
    project.run(&["graders.right.equals=[one, two]"]).exits(2).says("{any: [a, b]}");
    project.run(&["graders.right.equals={any: task.answr}"]).exits(2).says("`task.answr` is not defined");
    for (target, scores) in [("{any: task.answer}", [1, 1, 0]), ("'{{ task.answer | tojson }}'", [0, 0, 1])] {
        project.run(&[tasks, &format!("graders.right.equals={target}"), "require.right=0"]).exits(0);
        assert_eq!(project.column("/scores/right"), json!(scores));
    }
}

#[test]
fn a_condition_reads_cells_and_replies_by_their_value() {
    let flow = "flow: {rate: a, more: {agent: a, prompt: hard, when: 'steps.rate > 50 and task.is_hard == true'}}";
    let project = Project::scripted("", &format!("agents: {{a: {{model: fake/m}}}}\ntasks: t.csv\n{flow}"));
    project.write("t.csv", "input,is hard\n9,TRUE\n100,TRUE\n100,FALSE\n").run(&[]).exits(0);
    assert_eq!(project.column("/output"), json!(["9", "hard", "100"]));
    project.run(&["flow.more.when=task.is_hard"]).exits(2).says("task.is_hard == true");
    project.write("t.jsonl", r#"{"input": 18446744073709551617, "note": "\" 18446744073709551617", "is_hard": false}"#);
    project.run(&["tasks=t.jsonl"]).exits(0);
    assert_eq!(project.column("/output"), json!(["18446744073709551617"]));
}

#[test]
fn a_server_that_never_answers_is_left_alone_and_a_web_page_is_named() {
    let down = Server::sequence(vec![Response::json(503, json!({}))]);
    let project = Project::served(&down, "agents: {a: {model: lab/m}}\ntasks: [x]\nrepeats: 200");
    project.run(&["providers.lab.retries=0"]).exits(3);
    assert!(down.received().len() < 50);

    let proxy = Server::sequence(vec![Response::page("<html>Log in</html>")]);
    project.run(&["repeats=1", &format!("providers.lab.base_url={}", proxy.url)]).exits(3).says("a web page");
    assert_eq!(proxy.received().len(), 1);
}
