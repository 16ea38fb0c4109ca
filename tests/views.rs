//! What `plan`, `ls`, `show` and the closing table print.

use crate::support::*;

/// Without what changes from run to run.
fn steady(text: &str, run: &str) -> String {
    let words = |line: &str| {
        let words: Vec<&str> = line.split(' ').collect();
        let is_time = |at: usize| words.get(at + 1).is_some_and(|unit| matches!(*unit, "ms)" | "s"));
        (0..words.len()).map(|at| if is_time(at) { "N" } else { words[at] }).collect::<Vec<_>>().join(" ")
    };
    text.replace(run, "RUN")
        .replace(&text[text.find("trial ").unwrap()..][..22], "trial ID")
        .lines()
        .map(words)
        .collect::<Vec<_>>()
        .join("\n")
}

#[test]
fn a_run_reads_as_a_transcript() {
    let project = Project::new("");
    let results = project
        .troupe(&["run", &example("scripted.yaml"), "--json", "--set", "tasks=[{city: Lyon, country: France}]"])
        .exits(0)
        .json();
    let run = results["run"].as_str().unwrap();
    insta::assert_snapshot!(steady(&project.troupe(&["show", &run[..run.len() - 2]]).exits(0).stdout, run));
    assert_eq!(project.troupe(&["show", results["folder"].as_str().unwrap(), "--json"]).json(), results);
    project.troupe(&["ls"]).exits(0).says(run).says("1 of 1 completed");

    let events = project.troupe(&["show", "--task", "1", "--json"]).lines();
    let count = |kind: &str| events.iter().filter(|record| record["event"].get(kind).is_some()).count();
    assert_eq!((count("SparkApplied"), count("SparkRemoved")), (2, 2));
}

#[test]
fn a_plan_needs_no_key() {
    let project = Project::new(
        "agents: {a: {}, b: {model: openai/big}}\nflow: {plan: a, side: {agent: b, needs: []}, execute: {agent: a, needs: [plan, side]}}\n\
         tasks: [x, y, z]\nvariants: {model: [openai/one, openai/two]}\nrepeats: 2",
    );
    insta::assert_snapshot!(project.troupe(&["plan", "s.yaml"]).exits(0).stdout);
}

#[test]
fn a_models_text_cannot_command_the_terminal() {
    let project = Project::scripted("", "agents: {a: {model: fake/echo}}\ntasks: [\"\\e[2Jhello\\rbye\"]");
    project.run(&[]).exits(0);
    let shown = project.troupe(&["show"]).says("\\u{1b}[2Jhello\\rbye");
    assert!(!shown.stdout.contains(['\x1b', '\r']));
    assert_eq!(project.column("/output")[0], "\x1b[2Jhello\rbye");
}
