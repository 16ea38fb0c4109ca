//! What changes when a run is large: files run short, and tasks and journals are too long to take in at once.

use crate::support::{Project, Ran, Response, Server};
use serde_json::json;
use std::os::unix::fs::FileExt;

#[test]
fn a_low_limit_on_open_files_slows_a_run_and_fails_nothing() {
    let server = Server::start(|_| {
        std::thread::sleep(std::time::Duration::from_millis(20));
        Response::text("fine")
    });
    for flow in ["{ask: {agent: a, copies: 40}}", "{ask: a, check: {run: [touch, made]}}"] {
        let scenario = format!(
            "agents: {{a: {{model: lab/m}}}}\nflow: {flow}\ntasks: [go]\nrepeats: 12\nlimits: {{max_parallel: 500}}"
        );
        let project = Project::served(&server, &scenario);
        let limited =
            project.program("prlimit").args(["--nofile=56", env!("CARGO_BIN_EXE_troupe"), "run", "s.yaml"]).output();
        Ran::from(limited.unwrap()).exits(0).says("12 of 12 completed");
    }
}

#[test]
fn a_task_file_larger_than_its_buffers_keeps_its_rows_and_its_line_numbers() {
    let project = Project::scripted("", "agents: {a: {model: fake/m}}\ntasks: {file: t.jsonl, sample: 3}");
    let rows: String =
        (1..=600).map(|n| format!("{{\"input\": \"{n}\",\n\"pad\": \"{}\"}}\n", "x".repeat(9000))).collect();
    project.write("t.jsonl", &rows).run(&[]).exits(0);
    assert_eq!(project.trials().len(), 3);
    assert_eq!(project.column("/fields/input"), project.column("/task"));
    project.write("t.jsonl", rows.clone() + "{\"input\": }\n").run(&[]).exits(2).says("at line 1201 column 11");
    project.write("t.jsonl", rows + "[]\n").run(&[]).exits(2).says("line 1201");
}

#[test]
fn a_snapshot_sees_a_change_that_keeps_size_and_time_and_a_folder_that_took_anothers_place() {
    let edit = "cp -p a/f was; printf 3 > a/f; touch -r was a/f; rm was";
    let flow = json!({"first": "a", "wait": {"run": ["sleep", "0.05"]}, "edit": {"run": ["sh", "-c", edit]}, "move": {"run": ["sh", "-c", "rm -r b; mv c b"]}});
    let project = Project::scripted(
        "",
        &format!("agents: {{a: {{model: fake/m}}}}\ntasks: [go]\nworkspace: {{copy: w}}\nflow: {flow}"),
    );
    project.write("w/a/f", "1").write("w/b/f", "2").write("w/c/f", "4").run(&[]).exits(0);
    project.troupe(&["show", "--diff"]).says("+3").says("+4");
}

#[test]
fn damage_deep_in_a_long_journal_halts_the_run_that_resumes_it() {
    let server = Server::start(|_| Response::json(400, json!({"error": "no"})));
    let scenario = "agents: {a: {model: lab/m}}\nflow: {say: {agent: a, prompt: \"{{ 'x' * 1000000 }}\"}}\ntasks: [go]\nrepeats: 72";
    let project = Project::served(&server, scenario);
    let journal = project.run(&[]).exits(3).folder().join("journal");
    std::fs::File::options().write(true).open(journal).unwrap().write_all_at(b"?", 70_500_000).unwrap();
    project.troupe(&["resume", "--set", "limits.max_parallel=1"]).exits(2).says("is damaged at byte 70");
}
