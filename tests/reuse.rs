//! `fork`, `replay` and `extend`: new answers from work that is paid for already.

use crate::support::*;
use serde_json::json;

const TEAM: &str = "
agents:
  planner: {model: lab/planner, tools: [write_file]}
  coder: {model: lab/coder, instructions: Be careful., tools: [read_file]}
workspace: {copy: repo}
flow: {plan: planner, execute: coder, wrap: planner}
tasks: [x]
graders: {said: {contains: planner}}";

fn served() -> (Server, Project) {
    let server = Server::start(|request| match (request.model(), request.said("tool").last()) {
        ("planner", None) => {
            Response::tool("write_file", json!({"path": "plan", "content": format!("plan {}", request.number)}))
        }
        (_, None) => Response::tool("read_file", json!({"path": "plan"})),
        (model, Some(read)) => Response::text(&format!("{model}: {read}")),
    });
    let project = Project::served(&server, TEAM);
    project.write("repo/code", "");
    (server, project)
}

#[test]
fn one_plan_goes_to_three_executors_and_is_paid_for_once() {
    let (server, project) = served();
    let parent = project.run(&["providers.lab.price={input: 100000, output: 0}"]).exits(0).folder();
    project.sh("rm -r s.yaml repo");
    project.troupe(&["fork", "--at", "review"]).exits(2).says("it reached: plan, execute, wrap");
    let axis = "variants.coder.model=[lab/a, lab/b, lab/c]";
    let results = project
        .troupe(&[
            "fork",
            "latest",
            "--at",
            "execute",
            "--set",
            axis,
            "--set",
            "result=execute",
            "--repeats",
            "2",
            "--json",
        ])
        .exits(0)
        .json();
    project.troupe(&["rm", parent.to_str().unwrap()]).exits(0);

    assert_eq!(
        project.column("/output"),
        json!(["a: plan 0", "b: plan 0", "c: plan 0", "a: plan 0", "b: plan 0", "c: plan 0"])
    );
    assert_eq!((server.received().len(), &results["cost_usd"]), (5 + 6 * 3, &json!(18.0)));
    let wrap = server.received().into_iter().rfind(|request| request.model() == "planner").unwrap();
    assert_eq!(wrap.said("assistant"), ["", "planner: wrote 6 bytes to plan"]);
    project.troupe(&["show", "--variant", "coder.model=lab/b", "--diff"]).says("+plan 0");
    project.troupe(&["replay"]).exits(0);
    project.troupe(&["fork", "--at", "wrap"]).exits(2).says("6 trials match");
    project.troupe(&["fork", "--trial", project.column("/trial")[1].as_str().unwrap(), "--at", "wrap"]).exits(0);
    assert_eq!((project.column("/output"), project.column("/model_calls")), (json!(["b: plan 0"]), json!([1])));
}

#[test]
fn a_replay_changes_nothing_and_shows_the_first_request_that_differs() {
    let (server, project) = served();
    let keyed =
        Project::new(&project.read("s.yaml").replace("api: openai-chat", "api: openai-chat, api_key_env: LAB_KEY"))
            .env("LAB_KEY", "k");
    let run = keyed.write("repo/code", "").run(&[]).exits(0).folder();
    let (run, state) =
        (run.to_str().unwrap(), || project.sh(&format!("cd {} && find . -type f | sort | xargs cksum", run.display())));
    let (before, calls) = (state(), server.received().len());
    let replay = |sets: &[&str]| {
        project.troupe(&Vec::from_iter(
            ["replay", run, "s.yaml"].into_iter().chain(sets.iter().flat_map(|set| ["--set", set])),
        ))
    };

    project.troupe(&["replay", run]).exits(0).says("5 model calls");
    replay(&["graders.new.contains=x", "providers.lab.retries=0"]).exits(0);
    replay(&["agents.coder.instructions=Be bold."]).exits(1).says("step `execute`").says("-Be careful.\n+Be bold.");
    replay(&["agents.coder.model=lab/other"]).exits(1).says("+model: lab/other");
    replay(&["agents.coder.temperature=1"]).exits(1).says("temperature");
    replay(&["tasks=[y]"]).exits(1).says("step `plan`").says("-x\n+y");
    replay(&["flow={plan: planner, execute: coder}"]).exits(1).says("step `wrap`");
    replay(&["flow.more=coder"]).exits(1).says("step `more`");
    replay(&["limits.max_turns=2"]).exits(1).says("step `execute`");
    replay(&["graders.said.contains=nobody"]).exits(1).says("the result");
    replay(&["repeats=2"]).exits(1).says("no such trial");
    assert_eq!((state(), server.received().len()), (before, calls));
}

#[test]
fn extending_runs_only_what_is_new_and_never_mixes() {
    let (server, project) = served();
    project.run(&["variants.coder.model=[lab/a]"]).exits(0);
    let extend = |sets: &[&str], new_trials: usize| {
        let before = server.received().len();
        let arguments =
            ["extend", "latest", "s.yaml", "--json"].into_iter().chain(sets.iter().flat_map(|set| ["--set", set]));
        let results = project.troupe(&Vec::from_iter(arguments)).exits(0).json();
        assert_eq!(server.received().len() - before, 5 * new_trials, "{sets:?}");
        let variants = results["variants"].as_array().unwrap().iter();
        variants
            .map(|variant| format!("{} {}", variant["name"].as_str().unwrap(), variant["trials"]["completed"]))
            .collect::<Vec<_>>()
    };
    let both = "variants.coder.model=[lab/b, lab/a]";
    assert_eq!(extend(&["variants.coder.model=[lab/a]"], 0), ["coder.model=lab/a 1"]);
    assert_eq!(extend(&[both, "tasks=[new, x]", "repeats=2"], 7), ["coder.model=lab/a 4", "coder.model=lab/b 4"]);
    let changed = extend(&["variants.coder.model=[lab/a]", "agents.coder.instructions=Be bold."], 1);
    assert_eq!(changed, ["coder.model=lab/a 4", "coder.model=lab/b 4", "coder.model=lab/a#4 1"]);
    project.write("repo/code", "changed");
    assert_eq!(extend(&["variants.coder.model=[lab/b]"], 1)[3], "coder.model=lab/b#5 1");

    // New graders reach every old trial, with its files, and need no key.
    let graders = [
        "variants.coder.model=[lab/b]",
        "providers.lab.api_key_env=UNSET",
        "graders.wrote.run=[test, -s, plan]",
        "graders.said.contains=nobody",
    ];
    extend(&graders, 0);
    let trials = project.trials();
    assert!(
        trials.len() == 10 && trials.iter().all(|trial| trial["scores"] == json!({"said": 0, "wrote": 1})),
        "{trials:?}"
    );
    project.troupe(&["resume"]).exits(0);
    project.troupe(&["replay"]).exits(0);
}
