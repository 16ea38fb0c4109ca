//! The Rust API: its example as a program, and each of its parts in this process.

use crate::support::*;
use std::{
    path::Path,
    sync::{Arc, Mutex},
};
use troupe::{Event, Grade, Tool, Troupe, json};

#[test]
#[ignore = "needs the example, which a whole `cargo test` builds"]
fn the_example_runs_its_own_parts_and_a_sandboxed_grader() {
    let example = Path::new(env!("CARGO_BIN_EXE_troupe")).with_file_name("examples/custom");
    let project = Project::new("");
    let ran = project.program(example.to_str().unwrap()).output().expect("`cargo test` builds the example");
    Ran::from(ran).exits(0).says("clerk.tools=[]: 0.475").says("clerk.tools=[stock]: 1.000").says("close: 7 against 7");
    assert_eq!(project.column("/scores/digits"), json!([1, 1, 1, 1]));
    project.troupe(&["audit", "export"]).says(r#""rule":"custom""#);

    let scenario = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/custom.yaml");
    project.troupe(&["run", scenario]).exits(2).says("no grader `closeness`");
    project.troupe(&["run", scenario, "--set", "graders.close=null"]).exits(2).says("no provider `shop`");
}

#[test]
fn a_tools_mistakes_reach_the_model_and_a_failed_grader_is_asked_again() {
    let line = |arguments| format!("[{{tool: halve, args: {arguments}}}, '{{{{ message }}}}']");
    let script = format!("a: {}, b: {}, c: {}", line("{n: 8}"), line("{n: 7}"), line("{m: 1}"));
    let scenario = "agents: {a: {tools: [halve]}}\ntasks: [x]\nvariants: {model: [fake/a, fake/b, fake/c]}\ngraders: {g: {custom: g}}";
    let project = Project::scripted(&script, scenario);
    #[derive(serde::Deserialize)]
    struct Halve {
        n: u32,
    }
    let halve = |Halve { n }| async move { n.is_multiple_of(2).then(|| (n / 2).to_string()).ok_or("odd".into()) };
    let calls = Arc::new(Mutex::new(0));
    let counted = calls.clone();
    let troupe = Troupe::init().out(project.path("run")).tool(Tool::new("halve", "", json!({"type": "object"}), halve));
    let troupe =
        troupe.on_event(move |_, event| *counted.lock().unwrap() += u32::from(matches!(event, Event::Called(_))));

    let flawed = troupe.clone().grader("g", |graded| match &*graded.output {
        "4" => Grade::new(f64::NAN, ""),
        _ => panic!("a grader's own fault"),
    });
    let results = flawed.run(project.path("s.yaml")).unwrap();
    let trials = Vec::from_iter(results.trials().unwrap().map(Result::unwrap));
    let outputs = Vec::from_iter(trials.iter().map(|trial| trial.output.as_deref().unwrap()));
    assert!(outputs[..2] == ["4", "Error: odd"] && outputs[2].contains("missing field `n`"), "{outputs:?}");
    assert!(trials.iter().all(|trial| trial.status == "completed" && trial.scores.is_empty()));

    let before = *calls.lock().unwrap();
    let results = troupe.grader("g", |_| Grade::new(0.5, "")).resume(project.path("run").to_str().unwrap()).unwrap();
    assert_eq!(results.summary.variants[0].scores["g"].mean, Some(0.5));
    assert!(before >= 9 && *calls.lock().unwrap() == before, "the hook saw each call once");
}
