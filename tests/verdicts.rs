//! What the statistics say of a run, of a plan, and of one run against another.

use crate::support::{Project, Response, Server};
use serde_json::json;

/// Twelve tasks. `good` passes all, `half` the first six, `bad` none, and `slip` all but one.
fn project(rest: &str) -> Project {
    let script = "good: 'yes, and here is why at some length', half: '{{ \"yes\" if task.n < 6 else \"no\" }}', \
        bad: 'no', slip: '{{ \"yes\" if task.n else \"no\" }}', down: {error: down}";
    let scenario = "agents: {a: {model: fake/good}}\ntasks: {file: t.jsonl}\ngraders: {correct: {contains: 'yes'}}";
    let project = Project::scripted(script, &format!("{scenario}\n{rest}"));
    let row = |n| {
        json!({"input": format!("task {n}"), "n": n, "level": if n < 6 { "low" } else { "high" }}).to_string() + "\n"
    };
    project.write("t.jsonl", String::from_iter((0..12).map(row)));
    project
}

/// The setting for a provider `lab` that refuses two of the tasks and passes the rest.
fn patchy() -> (Server, String) {
    let server = Server::start(|request| {
        let is_refused = request.said("user").iter().any(|text| text.contains("task 3") || text.contains("task 7"));
        if is_refused { Response::json(400, json!({"error": "refused"})) } else { Response::text("yes") }
    });
    let setting = format!("providers.lab={{api: openai-chat, base_url: '{}'}}", server.url);
    (server, setting)
}

#[test]
fn results_name_a_winner_or_the_tasks_that_would() {
    let project = project("variants: {model: [fake/bad, fake/half, fake/good]}\nrepeats: 2");
    let results = project.run(&["tasks.group_by=level"]).exits(0).json();
    let half = &results["variants"][1]["scores"]["correct"];
    assert_eq!(
        (&half["n"], &half["tasks"], &half["pass_hat_k"]),
        (&json!(24), &json!(12), &json!({"1": 0.5, "2": 0.5}))
    );
    assert_eq!(Vec::from_iter(half["groups"].as_object().unwrap().keys()), ["low", "high"]);
    assert_eq!((&half["groups"]["low"]["mean"], &half["pareto"]), (&json!(1.0), &json!(true)));
    let undecided = &results["comparisons"][0];
    assert!(undecided["winner"].is_null() && undecided["tasks_needed"].as_u64() > Some(12), "{undecided}");
    assert_eq!((&results["winners"], &results["judge_cost_usd"]), (&json!({}), &json!(0.0)));
    let shown = project.troupe(&["show", "--summary"]).says("pass@2 0.50").says("category").says("would decide it");
    shown.says("on the cheapest one's budget");

    let results = project.run(&["baseline=model=fake/half", "variants.model=[fake/slip, fake/half, fake/bad]"]).json();
    assert_eq!(
        Vec::from_iter(results["comparisons"].as_array().unwrap().iter().map(|of| &of["a"])),
        ["model=fake/half"; 2]
    );
    project.run(&["variants.model=[fake/bad, fake/good]"]).exits(0);
    project.troupe(&["show", "--summary"]).says("Overall, model=fake/good wins on correct");
}

#[test]
fn a_comparison_counts_the_tasks_that_errors_took() {
    let (project, (_server, lab)) = (project("variants: {model: [fake/bad, lab/m]}"), patchy());
    project.troupe(&["run", "s.yaml", "--set", &lab]).exits(3).says("10 tasks, 2 more lost to errors");
}

#[test]
fn a_plan_states_what_it_can_detect() {
    let project = project("variants: {model: [fake/bad, fake/half, fake/good]}");
    let detectable = |set| project.troupe(&["plan", "s.yaml", "--json", "--set", set]).json()["detectable"].clone();
    let (once, pooled) = (detectable("repeats=1"), detectable("variants.seed=[1, 2, 3]"));
    assert!(pooled["difference"].as_f64().unwrap() < once["difference"].as_f64().unwrap());
    assert_eq!(pooled, detectable("repeats=3"));
    assert_eq!(detectable("baseline=model=fake/bad")["comparisons"], 2);
    assert_eq!(detectable("tasks.limit=4")["difference"], json!(null));
}

#[test]
fn compare_fails_a_drop_and_whatever_could_hide_one() {
    let (project, (_server, lab)) = (project(""), patchy());
    let first = project.run(&[]).folder().display().to_string();
    let against = |sets: &[&str], flags: &[&str]| {
        let second = project.run(sets).folder().display().to_string();
        project.troupe(&[&["compare", &first, &second], flags].concat())
    };
    against(&["agents.a.model=fake/slip"], &[]).exits(0).says("0 regressions");
    against(&["agents.a.model=fake/half"], &["--margin", "0.5"]).exits(0);
    against(&["variants.model=[fake/half]"], &[]).exits(1).says("1 regression");
    against(&["agents.a.model=fake/bad", "tasks.limit=2"], &[]).exits(1).says("10 tasks: 3; 4;");
    against(&[&lab, "agents.a.model=lab/m"], &[]).exits(3).says("2 trials unscored");
    against(&["agents.a.model=fake/down"], &[]).exits(3);
    against(&["variants.model=[fake/good, fake/bad]"], &[]).exits(2).says("no scores to compare");
    against(&[], &["--margin", "NaN"]).exits(2);

    let reversed = String::from_iter(project.read("t.jsonl").split_inclusive('\n').rev());
    project.write("t.jsonl", reversed);
    let comparison = against(&["graders.short={contains: why}"], &["--json"]).exits(0).json();
    assert_eq!(comparison["changes"][0]["tasks"], 12);
    assert_eq!(comparison["only_in_second"], json!({"variants": [], "graders": ["short"], "tasks": []}));
}
