//! Exports and the report, each read back by a program that is not troupe.

use crate::support::*;
use serde_json::{Value, json};
use std::process::Command;

const HOSTILE: &str = "</script><!--<script><img src=x onerror=\"document.title='run'\">]]>&\u{1b}\u{0}\u{ffff}";

/// Two axes and two repeats. Team `a` is right, and `b` is wrong.
fn project() -> Project {
    let script = "
      coder: [{tool: write_file, args: {path: a.txt, content: \"{{ task.input }}\\n\"}}, '{{ task.input }}{{ variant.team }}'],
      down: [{error: '<b>no route</b>'}]";
    let scenario = "
name: trial-run
agents: {coder: {model: fake/coder, sparks: [coding], instructions: '{{ variant.team }} {{ variant.tone }}'}}
flow: {execute: coder}
tasks: {file: tasks.json}
variants: {team: [a, b], tone: [dry, warm]}
repeats: 2
graders: {right: {regex: 'a$'}}";
    let project = Project::scripted(script, scenario);
    let tasks = json!([
        {"instance_id": "x-1", "input": "=1+1", "size": -5, "note": "\t@cmd"},
        {"instance_id": "x-2", "input": HOSTILE, "size": "-2.5", "tags": ["p", "q"]},
    ]);
    project.write("tasks.json", tasks.to_string());
    project
}

fn export(project: &Project, format: &str, filter: &[&str]) -> Ran {
    project.troupe(&[&["export", "--format", format], filter].concat())
}

/// What `script` prints as JSON, given `text` in the file that its first argument names.
fn read_with(program: &[&str], script: &str, project: &Project, text: &str) -> Value {
    let file = project.write("exported.html", text).path("exported.html");
    let output = Command::new(program[0]).args(&program[1..]).arg(script).arg(file).output().unwrap();
    Ran::from(output).exits(0).json()
}

fn break_every_trial(project: &Project) {
    project.run(&["agents.coder.model=fake/down"]).exits(3);
}

#[test]
fn lines_carry_the_task_and_the_filter_chooses_among_them() {
    let project = project();
    project.run(&["graders.why={run: [sh, -c, 'echo too short; exit 1']}"]).exits(0);
    let lines = export(&project, "jsonl", &["--variant", "team=b,tone=dry", "--task", "1"]).exits(0).lines();
    assert_eq!((lines.len(), &lines[0]["fields"]["size"]), (2, &json!(-5)));
    assert!(lines[0]["reasons"]["why"].as_str().unwrap().contains("too short"));
    assert_eq!(export(&project, "csv", &["--task", "9"]).exits(2).says("no trial").stdout, "");
}

#[test]
fn csv_keeps_formulas_as_text_and_numbers_as_numbers() {
    let project = project();
    project.run(&[]).exits(0);
    let csv = export(&project, "csv", &[]).exits(0).stdout;
    let header = csv.lines().next().unwrap();
    project.trials()[0].as_object().unwrap().keys().for_each(|key| assert!(header.contains(key), "{key}"));
    for cells in [r#""'=1+1a""#, "\"x-1\",\"'=1+1\",-5,\"'\t@cmd\",\"\"\n", r#",-2.5,"","[""p"",""q""]""#] {
        assert!(csv.contains(cells), "no {cells} in {csv}");
    }
}

#[test]
#[ignore = "needs Python"]
fn junit_parses_and_tells_failures_from_errors() {
    let script = "
import json, sys, xml.etree.ElementTree as xml
suites = xml.parse(sys.argv[1]).getroot()
counts = [[int(s.get(a)) for a in ('tests', 'failures', 'errors')] + [len(s.findall('*/' + e)) for e in ('failure', 'error')] for s in suites]
print(json.dumps({'counts': counts, 'outputs': [out.text for out in suites.iter('system-out')]}))";
    let project = project();
    let read = || read_with(&["python3", "-c"], script, &project, &export(&project, "junit", &[]).exits(0).stdout);
    project.run(&[]).exits(0);
    assert_eq!(read()["counts"], json!([[4, 0, 0, 0, 0], [4, 0, 0, 0, 0], [4, 4, 0, 4, 0], [4, 4, 0, 4, 0]]));
    assert!(read()["outputs"][3].as_str().unwrap().ends_with(r#"'run'">]]>&\u{1b}\u{0}\u{ffff}a"#));
    project.run(&["require.right=0"]).exits(0);
    assert_eq!(read()["counts"][3], json!([4, 0, 0, 0, 0]));
    break_every_trial(&project);
    assert_eq!(read()["counts"][0], json!([4, 0, 4, 0, 4]));
}

#[test]
fn swebench_gives_one_patch_for_each_instance() {
    let (project, one) = (project(), ["--variant", "team=a,tone=dry", "--repeat", "2"]);
    project.run(&[]).exits(0);
    assert_eq!(export(&project, "swebench", &[]).exits(2).stdout, "");
    export(&project, "swebench", &one[2..]).exits(2).says("--variant");
    export(&project, "swebench", &one[..2]).exits(2).says("--repeat");
    let predictions = export(&project, "swebench", &one).exits(0).lines();
    assert_eq!((predictions.len(), &predictions[0]["instance_id"]), (2, &json!("x-1")));
    assert_eq!(predictions[0]["model_name_or_path"], "trial-run/team=a,tone=dry");
    project.write("p.patch", predictions[0]["model_patch"].as_str().unwrap());
    assert_eq!(project.sh("git apply p.patch && cat a.txt").trim(), "=1+1");
    break_every_trial(&project);
    assert_eq!(export(&project, "swebench", &one).exits(0).says("did not complete: 2").stdout, "");
}

#[test]
#[ignore = "needs the harbor package"]
fn atif_validates_under_harbor() {
    let script = "
import json, sys
from harbor.models.trajectories import Trajectory
print(json.dumps([Trajectory.model_validate_json(line).model_dump() for line in open(sys.argv[1], encoding='utf-8')]))";
    let (project, python) = (project(), peer("harbor/bin/python"));
    let read = || read_with(&[&python, "-c"], script, &project, &export(&project, "atif", &[]).exits(0).stdout);
    project.run(&[]).exits(0);
    let trajectories = read();
    let (step, extra) = (&trajectories[0]["steps"][1], &trajectories[0]["extra"]);
    assert_eq!(step["tool_calls"][0]["arguments"]["path"], "a.txt");
    assert_eq!(step["observation"]["results"][0]["source_call_id"], step["tool_calls"][0]["tool_call_id"]);
    assert_eq!((&step["extra"]["sparks"], &extra["fields"]["instance_id"]), (&json!(["coding"]), &json!("x-1")));
    break_every_trial(&project);
    assert_eq!(read().as_array().unwrap().len(), 16);
}

/// One of the page's blocks of data.
fn block(page: &str, id: &str) -> Value {
    let (_, rest) = page.split_once(&format!("id=\"{id}\">")).unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

#[test]
fn the_report_compares_along_each_axis_by_task_and_a_filter_chooses_its_transcripts() {
    let project = project();
    project.run(&["variants.seed=[1, 2]"]).exits(0);
    project.troupe(&["report", "--out", "r.html", "--task", "2"]).exits(0).says("r.html");
    let page = project.read("r.html");
    assert_eq!(page, export(&project, "html", &["--task", "2"]).exits(0).stdout);
    assert!(!page.contains("<img") && !page.contains(project.path("").parent().unwrap().to_str().unwrap()));
    let run = block(&page, "run");
    let axes = run["axes"].as_array().unwrap().iter();
    let found =
        axes.map(|axis| json!([axis["axis"], axis["comparisons"][0]["difference"], axis["comparisons"][0]["tasks"]]));
    assert_eq!(Value::from_iter(found), json!([["team", -1.0, 2], ["tone", 0.0, 2]]));
    assert_eq!((&run["transcripts"]["held"], block(&page, "trials").as_array().unwrap().len()), (&json!(16), 32));
}

#[test]
#[ignore = "needs Chromium and Playwright"]
fn the_report_renders_and_hostile_text_stays_text() {
    let script = format!(
        r#"(async () => {{
  const executablePath = require("child_process").execSync("command -v chromium").toString().trim();
  const browser = await require({playwright:?}).chromium.launch({{
    executablePath, chromiumSandbox: process.getuid() !== 0, args: ["--disable-gpu", "--disable-quic"],
  }});
  const [page, complaints, requests] = [await browser.newPage(), [], []];
  page.on("console", (message) => complaints.push(message.text()));
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("request", (request) => requests.push(request.url()));
  await page.goto("file://" + process.argv[1]);
  await page.locator('#grid td button').last().click();
  console.log(JSON.stringify({{
    complaints, requests: requests.length, title: await page.title(), trial: await page.textContent("dialog"),
    injected: await page.locator("img, b").count(), sections: await page.locator("section h2").allTextContents(),
  }}));
  await browser.close();
}})()"#,
        playwright = peer("node_modules/playwright-core")
    );
    let project = project();
    let open = || {
        let seen = read_with(&["node", "-e"], &script, &project, &export(&project, "html", &[]).exits(0).stdout);
        let facts = json!([seen["complaints"], seen["requests"], seen["injected"], seen["title"]]);
        assert_eq!(facts, json!([[], 1, 0, "trial-run · troupe report"]));
        seen
    };
    project.run(&[]).exits(0);
    let seen = open();
    assert_eq!(seen["sections"].as_array().unwrap().len(), 7, "{seen}");
    for text in [HOSTILE, "Calls write_file", "sparks: coding", "Changes to the workspace"] {
        assert!(seen["trial"].as_str().unwrap().contains(text), "no {text} in {seen}");
    }
    break_every_trial(&project);
    assert!(open()["sections"].as_array().unwrap().contains(&json!("Errored trials")));
}
