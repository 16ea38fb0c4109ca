//! Variants, tasks, repeats and what the run says of them.

use crate::support::*;
use serde_json::{Value, json};
use std::collections::HashSet;

#[test]
fn axes_cross_and_trials_go_task_by_task() {
    let server =
        Server::start(|request| Response::text(&format!("{} {}", request.model(), request.said("system").concat())));
    let scenario = "
agents: {a: {model: 'lab/py{{ variant.version }}', instructions: plain}}
flow: {execute: a}
tasks: [x, y]
variants:
  version: [3.9, 3.10]
  style: {base: {}, loud: {agents: {a: {instructions: '{{ variant.style }}'}}}}";
    let project = Project::served(&server, scenario);
    project.run(&["limits.max_parallel=1"]).exits(0);
    let sent: Vec<String> = server.received().iter().map(|request| request.said("user").concat()).collect();
    assert_eq!(sent.concat(), "xxxxyyyy");
    let first: Vec<Value> =
        project.trials()[..4].iter().map(|trial| json!([trial["variant"], trial["output"]])).collect();
    let expected = json!([
        ["version=3.9,style=base", "py3.9 plain"],
        ["version=3.9,style=loud", "py3.9 loud"],
        ["version=3.10,style=base", "py3.10 plain"],
        ["version=3.10,style=loud", "py3.10 loud"],
    ]);
    assert_eq!(json!(first), expected);
}

#[test]
fn a_bare_setting_reaches_the_agents_that_leave_it_out() {
    let server = Server::sequence(vec![Response::text("ok")]);
    let scenario = "
agents: {a: {model: lab/a, temperature: 1}, b: {model: lab/b, params: {top_p: 0.50}}}
flow: {one: a, two: b}
tasks: [x]
variants: {temperature: [0, 0.5], a.max_output_tokens: [7]}
limits: {max_parallel: 1}";
    Project::served(&server, scenario).run(&[]).exits(0);
    let sent: Value = server
        .received()
        .iter()
        .map(|r| json!([r.body["temperature"], r.body["max_tokens"], r.body["top_p"]]))
        .collect();
    assert_eq!(sent, json!([[1.0, 7, null], [0.0, null, 0.5], [1.0, 7, null], [0.5, null, 0.5]]));
}

#[test]
fn seeds_differ_by_trial_and_step_and_equal_inputs_give_equal_ids() {
    let server = Server::sequence(vec![Response::text("ok")]);
    let project = Project::served(
        &server,
        "agents: {a: {model: lab/a}}\nflow: {one: a, two: a}\ntasks: [x, x]\nvariants: {seed: [1, 2]}\nrepeats: 2",
    );
    let seeds =
        || server.received().iter().map(|request| request.body["seed"].as_u64().unwrap()).collect::<HashSet<_>>();
    let ids = |sets: &[&str]| {
        project.run(sets).exits(0);
        project.trials().iter().map(|trial| trial["trial"].to_string()).collect::<HashSet<_>>()
    };
    let first = ids(&[]);
    assert_eq!((first.len(), seeds().len()), (8, 16));
    assert_eq!(ids(&["graders.g.contains=ok", "limits.max_parallel=2", "providers.lab.retries=0"]), first);
    assert_eq!(seeds().len(), 16);
    assert!(ids(&["tasks=[new, x, x]"]).is_superset(&first));
    assert!(ids(&["agents.a.instructions=Be brief: very"]).is_disjoint(&first));
}

#[test]
fn the_better_variant_wins_and_require_gates() {
    let scenario = "
agents: {a: {}}
tasks: {file: t.jsonl, input: '{{ task.question }}'}
variants: {model: [fake/wrong, fake/right], seed: [1, 2]}
graders: {correct: {number: '{{ task.answer }}'}}";
    let project = Project::scripted("right: 'So ${{ task.n }}.', wrong: '{{ task.n + 1 }}'", scenario);
    let rows = (0..10)
        .map(|n| json!({"question": "?", "n": 1000 + n, "answer": format!("1 + 1\n#### 1,00{n}")}).to_string() + "\n");
    project.write("t.jsonl", String::from_iter(rows));
    let results = project.run(&[]).exits(0).json();
    assert_eq!(results["variants"][3]["scores"]["correct"]["mean"], 1.0);
    assert_eq!(results["variants"][0]["scores"]["correct"]["mean"], 0.0);
    let [comparison] = &results["comparisons"].as_array().unwrap()[..] else { panic!("seeds are pooled") };
    assert_eq!((&comparison["winner"], &comparison["difference"]), (&json!("model=fake/right"), &json!(1.0)));

    assert_eq!(project.run(&["tasks.limit=3"]).exits(0).json()["comparisons"][0]["winner"], json!(null));
    project.run(&["require.correct=0.5"]).exits(1).says("`correct` is 0.000 in model=fake/wrong,seed=1");
    project.run(&["require.correct=0.5", "providers.fake.script.right={error: down}"]).exits(3);
}

#[test]
fn every_task_format_gives_the_same_tasks() {
    let project = Project::scripted("", "agents: {a: {model: fake/echo}}\ntasks: {input: '{{ task.question }}'}");
    let utf16: Vec<u8> =
        "\u{feff}ID\tQuestion\r\n007\tÉté, 1\r\n\t2\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files: [(&str, &[u8]); 5] = [
        ("t.jsonl", "{\"id\": \"007\", \"question\": \"Été, 1\"}\r\n\r\n{\"question\": 2}".as_bytes()),
        ("t.json", "\u{feff}[{\"id\": \"007\", \"question\": \"Été, 1\"},\n {\"question\": \"2\"}]".as_bytes()),
        ("t.yaml", "- {id: 007, question: 'Été, 1'}\n- question: 2".as_bytes()),
        ("t.csv", "My tasks\n\n Id ; QUESTION\n007;Été, 1\n;\n;2\n".as_bytes()),
        ("T.TSV", &utf16),
    ];
    for (name, bytes) in files {
        project.write(name, bytes).run(&[&format!("tasks.file={name}")]).exits(0);
        assert_eq!(
            (project.column("/task"), project.column("/output")),
            (json!(["007", "2"]), json!(["Été, 1", "2"])),
            "{name}"
        );
    }
}

#[test]
fn a_larger_sample_holds_the_smaller_one() {
    let project = Project::scripted("", "agents: {a: {model: fake/echo}}\ntasks: {file: t.jsonl}");
    project.write("t.jsonl", String::from_iter((1..=40).map(|n| format!("\"task {n}\"\n"))));
    let drawn = |sets: &[&str]| {
        project.run(sets).exits(0);
        project.trials().iter().map(|trial| trial["task"].to_string()).collect::<HashSet<_>>()
    };
    let (five, ten) = (drawn(&["tasks.sample=5"]), drawn(&["tasks.sample=10"]));
    assert!(five.len() == 5 && ten.len() == 10 && five.is_subset(&ten));
    assert_ne!(drawn(&["tasks.sample=5", "tasks.seed=1"]), five);
    assert_ne!(drawn(&["tasks.limit=5"]), five);
}
