//! What goes with a trial from one worker to the next, and what keeps a run on workers from stalling.

use crate::support::*;
use serde_json::json;

#[test]
#[ignore = "needs nats-server"]
fn a_parked_trial_keeps_its_commits_and_its_ignored_files() {
    let make = "mkdir build; echo x > build/out; ln -s out build/link; rm old; git -c user.name=a -c user.email=a@example.com commit -qam mine";
    let check = "test -f build/link && test ! -e old && git log | grep mine && test -z \"$(git status --short)\"";
    let scenario = json!({
        "providers": {"fake": {"api": "scripted"}}, "agents": {"a": {"model": "fake/m"}}, "workspace": {"git": "~/repo"}, "tasks": ["go"],
        "flow": {"make": {"run": ["sh", "-c", make]}, "sign": {"approve": "Fine?"}, "execute": "a"},
        "graders": {"g": {"run": ["sh", "-c", check]}},
    });
    let (project, nats) = (Project::new(&scenario.to_string()), Nats::start(&[]));
    project
        .write("../home/repo/.gitignore", "build/")
        .write("../home/repo/old", "")
        .sh("cd ~/repo; git init -q; git add .; git commit -qm start");
    let first = nats.worker(&[]);
    nats.run(&project).finish().exits(3);
    drop(first);
    project.troupe(&["approve", "--all"]).exits(0);
    let _second = nats.worker(&[]);
    project.troupe(&["resume", "--nats", &nats.url]).exits(0);
    assert_eq!(project.column("/scores/g"), json!([1]));
    project.troupe(&["replay"]).exits(0);
}

#[test]
#[ignore = "needs nats-server"]
fn a_step_that_died_with_its_worker_runs_again_only_if_nothing_is_left_of_it() {
    let scenario =
        "agents: {a: {model: fake/m}}\nflow: {make: {run: [sh, -c, 'sleep 2; touch made']}, execute: a}\ntasks: [go]
variants: {case: {confined: {}, online: {sandbox: {network: true}}}}\ngraders: {g: {run: [test, -f, made]}}";
    let (project, nats) = (Project::scripted("", scenario), Nats::start(&[]));
    let (first, run) = (nats.worker(&["--network"]), nats.run(&project).until("2 trials"));
    eventually("both commands", || project.troupe(&["audit", "export"]).lines().len() == 2);
    drop(first);
    let _second = nats.worker(&["--network"]);
    run.finish().exits(0);
    assert_eq!(project.column("/scores/g"), json!([1, 0]));
}

#[test]
#[ignore = "needs nats-server"]
fn a_turn_that_died_with_its_worker_goes_on_with_all_that_its_recorded_calls_wrote() {
    let (latch, nats) = (Latch::default(), Nats::start(&[]));
    let held = latch.clone();
    let sh = |line: &str| Response::tool("run_command", json!({"argv": ["sh", "-c", line]}));
    let server = Server::start(move |request| match request.number {
        0 => Response::tool("write_file", json!({"path": "first", "content": "one"})),
        1 => sh(
            "cp first second; rm old; echo spoilt > kept; mkdir kind; touch kind/a brief; head -c 3000000 /dev/urandom > big; sha1sum big > sum",
        ),
        2 => sh("printf ' two' >> second; printf as-it-was > kept; rm -r kind brief; touch kind"),
        3 => sh("ls"),
        4 => held.then(Response::text("stale")),
        _ => Response::text("Done."),
    });
    let scenario = "agents: {a: {model: lab/m, tools: [write_file, run_command]}}\nworkspace: {copy: w}\ntasks: [go]
graders: {g: {run: [sh, -c, 'test ! -e old -a ! -e brief -a -f kind && sha1sum -c sum && cat first second kept | grep -x oneone.twoas-it-was']}}";
    let project = Project::served(&server, scenario);
    project.write("w/old", "").write("w/kept", "as-it-was");
    let (first, run) = (nats.worker(&["--allow", &server.url]), nats.run(&project));
    eventually("the call after its writes", || server.received().len() == 5);
    drop(first);
    let _second = nats.worker(&["--allow", &server.url]);
    run.finish().exits(0);
    latch.open();
    assert_eq!((project.column("/scores/g"), server.received().len()), (json!([1]), 6));
    project.troupe(&["show", "--diff"]).says("+one two");
    project.troupe(&["replay"]).exits(0);
}

#[test]
#[ignore = "needs nats-server"]
fn a_run_without_its_coordinator_holds_no_other_up_and_goes_on_as_amended() {
    let (latch, nats) = (Latch::default(), Nats::start(&[]));
    let held = latch.clone();
    let server = Server::start(move |_| held.then(Response::text("paid for")));
    let project =
        Project::served(&server, "agents: {a: {model: lab/old}}\nflow: {one: a, two: a, three: a}\ntasks: [go]");
    let (_worker, run) = (nats.worker(&["--allow", &server.url, "--slots", "1"]), nats.run(&project));
    eventually("its call", || server.received().len() == 1);
    drop(run);
    latch.open();
    nats.run(&Project::scripted("", "agents: {a: {model: fake/m}}\ntasks: [go]")).finish().exits(0);
    project.troupe(&["resume", "--nats", &nats.url, "--set", "agents.a.model=lab/new"]).exits(0);
    assert_eq!(Vec::from_iter(server.received().iter().map(Received::model)), ["old", "new", "new"]);
}

#[test]
#[ignore = "needs nats-server"]
fn a_worker_whose_key_is_refused_hands_its_trials_back_and_says_so() {
    let server = Server::start(|request| match request.headers["authorization"].contains("good") {
        true => Response::text(r#"{"reason": "Fine.", "score": 1}"#),
        false => Response::json(401, json!({"error": {"message": "no such key"}})),
    });
    let providers = json!({"fake": {"api": "scripted"}, "lab": {"api": "openai-chat", "base_url": server.url}});
    let scenario =
        "agents: {a: {model: fake/m}}\ntasks: [go]\nrepeats: 12\ngraders: {g: {judge: It is good., model: lab/j}}";
    let (project, nats) = (Project::new(&format!("providers: {providers}\n{scenario}")), Nats::start(&[]));
    let worker = |key| nats.worker_in(Project::new("").env("KEY", key), &["--allow", &format!("{}=KEY", server.url)]);
    let (_bad, run) = (worker("a-bad-key"), nats.run(&project).until("no such key"));
    let _good = worker("a-good-key");
    assert_eq!(run.finish().exits(0).json()["variants"][0]["scores"]["g"]["n"], 12);
}

#[test]
#[ignore = "needs nats-server"]
fn variants_that_no_worker_can_run_leave_room_for_the_others() {
    let scenario = "agents: {a: {model: fake/m}}\ntasks: [go]\nrepeats: 20\nvariants:
  case:
    plain: {}
    gpu: {labels: [gpu], agents: {a: {instructions: Hurry.}}}
    local: {agents: {a: {cli: [bin/agent]}}}";
    let (project, nats) = (Project::scripted("", scenario), Nats::start(&[]));
    let (_plain, run) = (nats.worker(&[]), nats.run(&project).until("60 trials"));
    let completed = |count: u64| {
        eventually("trials", || project.troupe(&["show", "--json"]).json()["trials"]["completed"] == count)
    };
    completed(20);
    let _gpu = nats.worker(&["--label", "gpu"]);
    completed(40);
    run.signal(Signal::INT).finish().exits(130).says("`bin/agent` is not a file beside the scenario");
}

#[test]
#[ignore = "needs nats-server"]
fn a_worker_waits_for_its_server_and_takes_a_password_from_a_variable() {
    let mut nats = Nats::start(&["--user", "me", "--pass", "word"]);
    let with_login = |project: Project| project.env("NATS_USER", "me").env("NATS_PASSWORD", "word");
    let (project, elsewhere) =
        (with_login(Project::scripted("", "agents: {a: {model: fake/m}}\ntasks: [go]")), with_login(Project::new("")));
    nats.stop();
    let _worker = elsewhere.spawn(&["worker", "--nats", &nats.url]).until("Waiting for NATS");
    nats.restart();
    nats.run(&project).finish().exits(0);
}
