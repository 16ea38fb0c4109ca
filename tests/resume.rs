//! Stopping a run in every way, and going on without losing or repeating anything.

use crate::support::*;
use serde_json::{Value, json};
use std::{
    collections::HashMap,
    fs,
    sync::{Arc, Mutex},
};

const TEAM: &str = "
agents: {planner: {model: lab/planner}, coder: {model: lab/coder, tools: [write_file, run_command]}, reviewer: {model: lab/reviewer}}
flow: {plan: planner, execute: coder, review: reviewer}
tasks: [x]
graders: {g: {run: [test, -f, one]}}";

/// The coder writes a file, runs a command and answers with what the command printed.
fn team_reply(request: &Received) -> Response {
    match (request.model(), &request.said("tool")[..]) {
        ("planner", _) => Response::text("A plan."),
        ("reviewer", _) => Response::text("VERDICT: approve"),
        (_, []) => Response::tool("write_file", json!({"path": "one", "content": "1"})),
        (_, [_]) => Response::tool("run_command", json!({"argv": ["sh", "-c", "echo ran >> log; cat log; ls"]})),
        (_, [.., last]) => Response::text(last),
    }
}

fn models(server: &Server) -> String {
    server.received().iter().map(|request| &request.model()[..1]).collect()
}

#[test]
fn after_a_kill_only_the_call_in_flight_is_made_again_and_the_folder_is_enough() {
    let server =
        Server::start(
            |request| if request.number == 3 { Response::stream("").then_hang() } else { team_reply(request) },
        );
    let project = Project::served(&server, TEAM);
    let running = project.spawn(&["run", "s.yaml", "--out", "first"]);
    eventually("the fourth call", || server.received().len() == 4);
    project.troupe(&["resume", "first"]).exits(2).says(&format!("process {}", running.id()));
    project.troupe(&["rm", "first"]).exits(2);
    running.signal(Signal::KILL).finish();

    let socket = std::path::PathBuf::from(project.read("first/socket"));
    assert!(socket.exists());
    project.sh("rm s.yaml && mv first moved");
    project.troupe(&["resume", "moved"]).exits(0);
    assert!(!socket.parent().unwrap().exists());
    assert_eq!(models(&server), "pccccr");
    assert_eq!(server.received()[3].body, server.received()[4].body);
    let trial = &project.troupe(&["export", "moved"]).lines()[0];
    assert_eq!(
        (&trial["output"], &trial["scores"]["g"]),
        (&json!("exit code 0\n--- stdout\nran\nlog\none"), &json!(1))
    );
    project.troupe(&["resume", "moved"]).exits(0);
    project.troupe(&["replay", "moved"]).exits(0);
    assert_eq!(models(&server), "pccccr");
    project.write("moved/notes", "mine").troupe(&["rm", "moved"]).exits(0);
    assert_eq!(project.sh("ls moved"), "notes\n");
}

#[test]
fn a_command_that_was_under_way_is_never_run_again_but_a_grader_is() {
    let stall = |name: &str| {
        format!("[sh, -c, 'echo {name} >> \"$0\"/log; test -e \"$0\"/{name} || sleep 600', '{{{{ task.input }}}}']")
    };
    let script = format!("a: [{{tool: run_command, args: {{argv: {}}}}}, '{{{{ message }}}}']", stall("tool")).replace(
        "echo tool >> \"$0\"/log",
        "echo tool | python3 -c \"import sys; open(sys.argv[1], chr(97)).write(input() + chr(10))\" \"$0\"/log",
    );
    let scenario = format!(
        "agents: {{a: {{model: fake/a, tools: [run_command]}}}}\nflow: {{execute: a, step: {{run: {}}}}}\nsandbox: {{write: [outside]}}\n\
         graders: {{g: {{run: {}}}, told: {{contains: unknown}}, step: {{equals: '{{{{ output if steps.step.exit_code is none else 0 }}}}'}}}}",
        stall("step"),
        stall("grader")
    );
    let project = Project::scripted(&script, &scenario).inherit(&["HOME", "PYENV_"]);
    project.write("outside/log", "");
    let tasks = format!("tasks=[{}]", project.path("outside").display());
    for (arguments, stalled) in
        [(&["run", "s.yaml", "--set", &tasks][..], "tool"), (&["resume"], "step"), (&["resume"], "grader")]
    {
        let running = project.spawn(arguments);
        eventually(stalled, || project.read("outside/log").contains(stalled));
        running.signal(Signal::KILL).finish();
        project.write(&format!("outside/{stalled}"), "");
    }
    project.troupe(&["resume"]).exits(0);
    assert_eq!(project.read("outside/log"), "tool\nstep\ngrader\ngrader\n");
    assert_eq!(project.column("/scores"), json!([{"told": 1, "step": 1, "g": 1}]));
}

#[test]
fn after_a_reboot_the_workspace_goes_back_and_the_agent_is_told() {
    let server = Server::start(|request| match request.number {
        0 => Response::tool("write_file", json!({"path": "kept", "content": ""})),
        2 => Response::tool("write_file", json!({"path": "lost", "content": ""})),
        3 => Response::stream("").then_hang(),
        4 => Response::tool("list_files", json!({})),
        _ => Response::text(request.said("tool").last().unwrap()),
    });
    let project = Project::served(
        &server,
        "agents: {a: {model: lab/a, tools: [write_file, list_files]}}\nflow: {one: a, two: a}\ntasks: [x]",
    );
    let running = project.spawn(&["run", "s.yaml", "--out", "run"]);
    eventually("the fourth call", || server.received().len() == 4);
    running.signal(Signal::KILL).finish();
    project.sh("for ready in run/work/*/ready; do echo another boot > $ready; done");
    project.troupe(&["resume", "run"]).exits(0);
    assert!(server.received()[4].said("user").last().unwrap().contains("put back to its last snapshot"));
    assert_eq!(project.troupe(&["export", "run"]).lines()[0]["output"], "kept");
    project.troupe(&["replay", "run"]).exits(0);
}

#[test]
fn the_first_interrupt_keeps_the_call_under_way_and_a_second_stops_at_once() {
    let gate = Latch::default();
    let held = gate.clone();
    let server = Server::start(move |request| match request.number {
        0 => held.then(team_reply(request)),
        1 => Response::stream("").then_hang(),
        _ => team_reply(request),
    });
    let project = Project::served(&server, TEAM);
    let mut running = project.spawn(&["run", "s.yaml"]);
    eventually("the first call", || server.received().len() == 1);
    running = running.signal(Signal::INT).until("Stopping");
    gate.open();
    running.finish().exits(130).says("troupe resume 20");

    let running = project.spawn(&["resume"]);
    eventually("the second call", || server.received().len() == 2);
    running.signal(Signal::INT).until("Stopping").signal(Signal::INT).finish().exits(130).says("troupe resume 20");
    project.troupe(&["resume"]).exits(0);
    assert_eq!(models(&server), "pccccr");
}

#[test]
fn an_errored_trial_is_tried_again_amended_or_sent_to_review() {
    let server = Server::start(|request| match request.model() {
        "coder"
            if request.said("user")[0].starts_with("bad")
                && request.said("tool").len() == 1
                && request.said("user").len() == 1 =>
        {
            Response::json(400, json!({"error": "no"}))
        }
        "reviewer" if request.said("user").last().unwrap().contains("failed before") => {
            Response::text("Finish it.\nVERDICT: revise")
        }
        _ => team_reply(request),
    });
    let project = Project::served(&server, TEAM);
    let sets = ["tasks=[good, bad, bad]", "limits.max_parallel=1"];
    project.run(&sets).exits(3).says("troupe resume");
    let (before, third) = (models(&server), project.column("/trial")[2].as_str().unwrap().to_owned());
    project.troupe(&["resume"]).exits(3);
    assert_eq!(models(&server), format!("{before}cc"));

    project.troupe(&["resume", "--review", "--trial", &third[..6]]).exits(3);
    assert_eq!(models(&server), format!("{before}ccrccr"));
    assert!(server.received()[before.len() + 2].said("user")[0].contains("+++ b/one"));

    project.troupe(&["resume", "--set", "tasks=[y]"]).exits(2).says("troupe extend");
    project.troupe(&["resume", "--set", "agents.coder.model=openai/x"]).exits(2).says("OPENAI_API_KEY");
    project
        .troupe(&["resume", "--set", "agents.coder.model=lab/better"])
        .exits(0)
        .says("Changed by `resume --set`: 1 trial");
    assert_eq!(models(&server), format!("{before}ccrccrbbr"));
    assert_eq!(project.column("/amended"), json!([[], ["agents.coder.model=lab/better"], []]));
    assert_eq!(project.column("/scores/g"), json!([1, 1, 1]));
    project.troupe(&["replay"]).exits(0);
}

#[test]
fn an_agent_that_stalls_is_restarted_in_mid_turn() {
    let server = Server::start(|request| {
        if request.number == 2 { Response::stream(": still here\n\n").then_hang() } else { team_reply(request) }
    });
    let project = Project::served(&server, TEAM);
    project.run(&["providers.lab.call_timeout=2s"]).exits(0);
    assert_eq!(models(&server), "pccccr");
    project.troupe(&["show"]).says("coder restarted: a call stalled");
}

#[test]
fn damage_a_newer_format_and_a_full_disk_are_refused_with_nothing_lost() {
    let server = Server::start(team_reply);
    let project = Project::served(&server, TEAM);
    let limited = format!(
        "ulimit -f 16; {} run s.yaml --out run --set repeats=12 --set limits.max_parallel=1 2>&1; echo exit $?",
        env!("CARGO_BIN_EXE_troupe")
    );
    let said = project.sh(&limited);
    assert!(said.contains("no room left") && said.contains("troupe resume") && said.ends_with("exit 3\n"), "{said}");

    let journal = fs::read(project.path("run/journal")).unwrap();
    for (at, expected) in [(journal.len() / 2, "is damaged at byte"), (16, "upgrade troupe")] {
        let mut harmed = journal.clone();
        harmed[at] = harmed[at].wrapping_add(1);
        project.write("run/journal", &harmed).troupe(&["resume", "run"]).exits(2).says(expected);
        assert_eq!(fs::read(project.path("run/journal")).unwrap(), harmed);
    }
    project.write("run/journal", &journal).troupe(&["resume", "run"]).exits(0);
    assert!(server.received().len() <= 12 * 5 + 1);
    project.troupe(&["audit", "verify", "run"]).exits(0);
}

/// Kills troupe at random moments, over as many runs as that takes. `TROUPE_TEST_KILLS` sets how many times.
#[test]
fn a_campaign_of_kills_loses_no_call_and_repeats_no_effect() {
    let mut kills: u32 = std::env::var("TROUPE_TEST_KILLS").map_or(12, |kills| kills.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(4);
    let (mut repeated, mut unknown) = (0, 0);
    while kills > 0 {
        // By task and by the number of messages, how often each call may still be asked for.
        let allowed = Arc::new(Mutex::new(HashMap::<(String, usize), i32>::new()));
        let asked = allowed.clone();
        let server = Server::start(move |request| {
            let (task, done) = (request.said("user")[0].to_owned(), request.said("tool").len());
            *asked.lock().unwrap().entry((task, done)).or_insert(1) -= 1;
            match done {
                6 => Response::text("done"),
                _ if done % 2 == 0 => Response::tool(
                    "edit_file",
                    json!({"path": "log", "old": "start", "new": format!("start\ne{done}")}),
                ),
                _ => Response::tool("run_command", json!({"argv": ["sh", "-c", format!("echo e{done} >> log")]})),
            }
        });
        let scenario = "agents: {a: {model: lab/a, tools: [edit_file, run_command]}}\nworkspace: {copy: repo}\nlimits: {max_parallel: 4}\n\
            tasks: [a, b, c, d, e, f, g, h, i, j, k, l]\ngraders: {once: {run: [sh, -c, 'test -z \"$(sort log | uniq -d)\"']}}";
        let project = Project::served(&server, scenario);
        project.write("repo/log", "start\n");
        let mut arguments = &["run", "s.yaml"][..];
        while kills > 0 {
            let (mut running, more) = (project.spawn(arguments), server.received().len() + random.usize(1..16));
            eventually("some calls", || server.received().len() >= more || running.has_ended());
            std::thread::sleep(std::time::Duration::from_micros(random.u64(..15_000)));
            if running.signal(Signal::KILL).finish().code == 0 {
                break;
            }
            (kills, arguments) = (kills - 1, &["resume"]);
            // Requests that were on their way when it died.
            std::thread::sleep(std::time::Duration::from_millis(20));
            let recorded: HashMap<String, u64> = project
                .trials()
                .iter()
                .map(|trial| (trial["task"].to_string(), trial["model_calls"].as_u64().unwrap()))
                .collect();
            let mut allowed = allowed.lock().unwrap();
            for (number, task) in (1..).zip('a'..='l') {
                let next = recorded.get(&format!("\"{number}\"")).copied().unwrap_or(0) as usize;
                assert!(!allowed.contains_key(&(task.to_string(), next + 1)), "a reply was acted on and not recorded");
                repeated += allowed.remove(&(task.to_string(), next)).map_or(0, |_| 1);
            }
        }
        project.troupe(&["resume"]).exits(0);
        assert!(allowed.lock().unwrap().values().all(|left| *left == 0), "a recorded call was made again: {allowed:?}");
        assert!(project.trials().iter().all(|trial| trial["scores"]["once"] == 1 && trial["model_calls"] == 7));
        // Each effect that the agent was told had happened is in the workspace.
        for request in server.received().iter().filter(|request| request.said("tool").len() == 6) {
            let task = (request.said("user")[0].as_bytes()[0] - b'a' + 1).to_string();
            let diff = project.troupe(&["show", "--task", &task, "--diff"]).stdout;
            for (step, told) in request.said("tool").iter().enumerate() {
                unknown += u32::from(told.contains("unknown"));
                assert!(told.contains("unknown") || diff.contains(&format!("+e{step}\n")), "{told}\n{diff}");
            }
        }
        project.troupe(&["audit", "verify"]).exits(0);
    }
    println!("{repeated} calls in flight were made again, and {unknown} effects were reported as unknown");
}

#[test]
fn the_golden_run_of_each_format_opens_whole() {
    let project = Project::new("");
    project.sh(&format!("cp -r {}/tests/golden/format-1 golden && chmod -R u+w golden", env!("CARGO_MANIFEST_DIR")));
    let expected: Vec<Value> =
        project.read("golden/expected.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for _ in ["with the index", "without it"] {
        let trials = project.troupe(&["export", "golden"]).exits(0).lines();
        assert_eq!(trials.len(), expected.len());
        for (trial, expected) in trials.iter().zip(&expected) {
            expected.as_object().unwrap().iter().for_each(|(field, value)| assert_eq!(&trial[field], value, "{field}"));
        }
        project.sh("rm -f golden/index");
    }
    project.troupe(&["audit", "verify", "golden"]).exits(0);
    project.troupe(&["show", "golden"]).exits(0).says("+mended");
    project.troupe(&["replay", "golden"]).exits(0);
    project.troupe(&["approve", "golden", "--all"]).exits(0);
    let results = project.troupe(&["resume", "golden", "--json"]).exits(0).json();
    assert_eq!(results["trials"]["total"], expected.len(), "its trials keep their ids");
}
