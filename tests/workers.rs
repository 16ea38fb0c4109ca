//! Runs that are spread over workers, through a real NATS server.

use crate::support::*;
use rustix::process::Signal;
use serde_json::json;
use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

fn slow_echo(request: &Received) -> Response {
    std::thread::sleep(Duration::from_millis(30));
    Response::text(request.said("user")[0])
}

#[test]
#[ignore = "needs nats-server"]
fn a_run_gives_the_local_scores_through_killed_and_frozen_workers_and_a_restarted_server_and_coordinator() {
    let (server, mut nats) = (Server::start(slow_echo), Nats::start(&[]));
    let scenario = "agents: {a: {model: lab/m}}\nflow: {plan: a, execute: a}\ntasks: t.jsonl\ngraders: {g: {regex: '[036]$'}}\nlimits: {max_parallel: 24}";
    let project = Project::served(&server, scenario);
    project.write("t.jsonl", String::from_iter((0..600).map(|n| format!("\"task {n}\"\n")))).run(&[]).exits(0);
    let (local, before) = (project.trials(), server.received().len());
    let after = |calls: usize| eventually("more calls", || server.received().len() >= before + calls);

    let [killed, frozen, _steady] = [(); 3].map(|()| nats.worker(&["--allow", &server.url]));
    let run = nats.run(&project);
    after(150);
    drop(killed);
    let frozen = (frozen.0.signal(Signal::STOP), frozen.1);
    let _late = nats.worker(&["--allow", &server.url]);
    after(400);
    nats.restart();
    after(700);
    drop(run);
    let resumed = project.spawn(&["resume", "--json", "--nats", &nats.url]);
    after(1000);
    let _thawed = frozen.0.signal(Signal::CONT);
    assert_eq!(resumed.finish().exits(0).json()["trials"]["completed"], 600);
    let essence = |trials: Vec<serde_json::Value>| {
        Vec::from_iter(
            trials.iter().map(|trial| json!([trial["trial"], trial["output"], trial["scores"], trial["model_calls"]])),
        )
    };
    assert_eq!(essence(project.trials()), essence(local));
    let repeated = server.received().len() - before - 1200;
    assert!(repeated <= 16, "{repeated} calls were repeated, and the two lost workers had 16 slots");
    project.troupe(&["audit", "verify"]).exits(0);
    project.troupe(&["replay"]).exits(0);
}

#[test]
#[ignore = "needs nats-server"]
fn a_trial_goes_on_elsewhere_with_its_files_and_its_first_worker_is_fenced_off() {
    let (latch, nats) = (Latch::default(), Nats::start(&[]));
    let held = latch.clone();
    let server =
        Server::start(
            move |request| {
                if request.number == 0 { held.then(Response::text("stale")) } else { Response::text("fresh") }
            },
        );
    let flow = "{make: {run: [sh, -c, 'cat seed >> made; head -c 3000000 /dev/urandom > big']}, say: a, again: a, show: {terminal: [cat, made]}}";
    let grader = "{g: {run: [sh, -c, 'test $(cat made) = sown && test $(wc -c < big) = 3000000']}}";
    let project = Project::served(
        &server,
        &format!(
            "agents: {{a: {{model: lab/m}}}}\nworkspace: {{copy: w}}\nflow: {flow}\ngraders: {grader}\ntasks: t.jsonl"
        ),
    );
    // A task and a prompt that no message has room for.
    project.write("w/seed", "sown").write("t.jsonl", json!("long ".repeat(300_000)).to_string());
    let (first, run) = (nats.worker(&["--allow", &server.url]), nats.run(&project));
    eventually("its call", || server.received().len() == 1);
    let frozen = first.0.signal(Signal::STOP);
    let _second = nats.worker(&["--allow", &server.url]);
    eventually("the call from elsewhere", || server.received().len() > 1);
    latch.open();
    let thawed = frozen.signal(Signal::CONT);
    let folder = run.finish().exits(0).folder();
    thawed.signal(Signal::TERM).finish().exits(0);
    assert_eq!(
        (project.column("/scores/g"), project.column("/output"), server.received().len()),
        (json!([1]), json!(["fresh"]), 3)
    );
    project.troupe(&["show", "--diff"]).says("+sown");
    assert_eq!(folder.join("terminals").read_dir().unwrap().count(), 1);
}

#[test]
#[ignore = "needs nats-server"]
fn a_worker_takes_only_what_its_operator_allows_and_sends_its_key_only_there() {
    let (own, other, nats) = (Server::start(slow_echo), Server::start(slow_echo), Nats::start(&[]));
    let variants = json!({"case": {
        "fine": {},
        "address": {"providers": {"lab": {"base_url": other.url, "api_key_env": "LAB_KEY"}}},
        "built_in": {"providers": {"openai": {"base_url": other.url, "api_key_env": "OPENAI_API_KEY"}}, "agents": {"a": {"model": "openai/m"}}},
        "label": {"labels": ["gpu"]},
        "open": {"sandbox": {"unsafe_no_sandbox": true}},
        "variable": {"sandbox": {"env": ["SECRET"]}},
        "folder": {"sandbox": {"read": ["/usr"]}},
        "login": {"agents": {"b": {"cli": "claude"}}, "flow": {"execute": "b"}},
    }});
    let scenario = json!({"providers": {"lab": {"api": "openai-chat", "base_url": own.url, "api_key_env": "SECRET"}}, "agents": {"a": {"model": "lab/m"}}, "flow": {"execute": "a"}, "tasks": ["go"], "variants": variants});
    let project = Project::new(&scenario.to_string());
    let keys =
        Project::new("").env("LAB_KEY", "for-the-lab").env("SECRET", "for-nobody").env("OPENAI_API_KEY", "for-openai");
    let _worker = nats.worker_in(keys, &["--allow", &format!("{}=LAB_KEY", own.url)]);
    let run =
        nats.run(&project).until("case=variable: it needs the variable SECRET").until("case=fine · task 1: completed");
    let _gpu = nats.worker_in(
        Project::new("").env("OWN", "for-the-gpu"),
        &["--label", "gpu", "--allow", &format!("{}=OWN", own.url)],
    );
    let ran = run.until("case=label · task 1: completed").signal(Signal::INT).finish().exits(130);
    let ran = [
        "--label gpu",
        "--read /usr",
        "--cli claude",
        "turns the sandbox off",
        &format!("--allow {}=KEY_VARIABLE", other.url),
    ]
    .iter()
    .fold(ran, |ran, said| ran.says(said));
    assert_eq!(ran.json()["trials"]["completed"], 2);
    assert_eq!(
        Vec::from_iter(own.received().iter().map(|request| request.headers["authorization"].clone())),
        ["Bearer for-the-lab", "Bearer for-the-gpu"]
    );
    assert!(other.received().is_empty());
}

#[test]
#[ignore = "needs nats-server"]
fn a_scenarios_policy_cannot_loosen_a_workers_and_approvals_work_as_on_one_machine() {
    let nats = Nats::start(&[]);
    let script = "m: [{tool: run_command, args: {argv: [sudo, 'true']}}, 'It says {{ message }}']";
    let project = Project::scripted(
        script,
        "agents: {a: {model: fake/m, tools: [run_command]}}\ntasks: [go]\npolicy: p.yaml\napprovals: pause",
    );
    project.write("p.yaml", "rules: [{name: mine, level: allow, why: I say so, match: sudo true}]").run(&[]).exits(0);
    let _worker = nats.worker(&[]);
    let run = project.spawn(&["run", "s.yaml", "--wait", "--nats", &nats.url]).until("waits for a person");
    project.troupe(&["approve", "--all", "--deny", "--message", "not here"]).exits(0);
    run.finish().exits(0);
    assert!(project.column("/output").to_string().contains("not here"));

    project.spawn(&["run", "s.yaml", "--nats", &nats.url]).finish().exits(3).says("--nats URL");
    project.troupe(&["approve", "--all", "--deny"]).exits(0).says("--nats URL");
    let host = project.host();
    let client = host.extended();
    let run = client.ask("troupe/runs", json!({}))["items"][0]["run"].take();
    assert!(client.refused("troupe/resume", json!({"run": run, "commandId": "r"})).contains("is on workers"));
    project.troupe(&["resume"]).exits(0).says("it goes on here");
}

#[test]
#[ignore = "needs nats-server"]
fn a_workers_questions_reach_the_terminal_and_others_and_its_notes_reach_the_memory() {
    let nats = Nats::start(&[]);
    let _worker = nats.worker(&[]);
    crate::orders::answer_elsewhere_and_then_at_the_terminal(&format!("--nats {}", nats.url));
}

#[test]
#[ignore = "needs nats-server"]
fn the_cap_and_a_providers_limit_hold_across_workers() {
    let (nats, at_once) = (Nats::start(&[]), Arc::new((AtomicUsize::new(0), AtomicUsize::new(0))));
    let seen = at_once.clone();
    let server = Server::start(move |request| {
        seen.1.fetch_max(seen.0.fetch_add(1, SeqCst) + 1, SeqCst);
        let response = slow_echo(request);
        seen.0.fetch_sub(1, SeqCst);
        response
    });
    let provider = json!({"lab": {"api": "openai-chat", "base_url": server.url, "max_concurrent": 3, "price": {"input": 0, "output": 1000}}});
    let agents = "{a: {model: lab/m, max_output_tokens: 20}}";
    let project = Project::new(&format!(
        "providers: {provider}\nagents: {agents}\ntasks: [go]\nrepeats: 400\nlimits: {{max_parallel: 16, max_cost: 0.3}}"
    ));
    let _workers = [(); 2].map(|()| nats.worker(&["--allow", &server.url]));
    let summary = nats.run(&project).finish().exits(3).says("max_cost").json();
    assert!((0.275..=0.3).contains(&summary["cost_usd"].as_f64().unwrap()), "{summary}");
    assert_eq!((at_once.1.load(SeqCst), json!(server.received().len())), (3, summary["trials"]["completed"].clone()));
}

#[test]
#[ignore = "needs nats-server"]
fn a_trial_that_kills_its_workers_is_set_aside_and_its_neighbour_is_not() {
    let (nats, worker) = (Nats::start(&[]), Arc::new(Mutex::new(None::<Worker>)));
    let victim = worker.clone();
    let server = Server::start(move |request| {
        let is_poison = request.said("user")[0] == "poison";
        std::thread::sleep(Duration::from_millis(if is_poison { 300 } else { 900 }));
        victim.lock().unwrap().take_if(|_| is_poison);
        Response::text("done")
    });
    let project = Project::served(&server, "agents: {a: {model: lab/m}}\ntasks: [poison, neighbour]");
    let mut run = nats.run(&project);
    while !run.has_ended() {
        worker.lock().unwrap().get_or_insert_with(|| nats.worker(&["--allow", &server.url]));
        std::thread::sleep(Duration::from_millis(100));
    }
    worker.lock().unwrap().take();
    run.finish().exits(3).says("4 workers died");
    assert_eq!(project.column("/status"), json!(["errored", "completed"]));
}

#[test]
#[ignore = "needs nats-server and openssl"]
fn a_server_that_wants_a_password_and_certificates_gets_them() {
    let project = Project::scripted("", "agents: {a: {model: fake/m}}\ntasks: [go]");
    let request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
    let leaf = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    project.sh(&format!("{request} -subj /CN=ca -keyout ca.key -out ca.pem 2>&1 && {request} -subj /CN=leaf -keyout leaf.key -out leaf.pem {leaf} 2>&1"));
    let [ca, certificate, key] =
        ["ca.pem", "leaf.pem", "leaf.key"].map(|name| project.path(name).display().to_string());
    let mut nats = Nats::start(&[
        "--user",
        "me",
        "--pass",
        "s3cret/word",
        "--tlsverify",
        "--tlscert",
        &certificate,
        "--tlskey",
        &key,
        "--tlscacert",
        &ca,
    ]);
    let tls = ["--nats-ca", &ca, "--nats-cert", &certificate, "--nats-key", &key];
    let run = |url: &str, more: &[&str]| project.troupe(&[&["run", "s.yaml", "--nats", url], more].concat());
    nats.url = format!("tls://me:s3cret%2Fword@127.0.0.1:{}", nats.port);
    let refused = run(&nats.url.replace("word", "guess"), &tls).exits(2).says("authorization");
    assert!(!refused.stderr.contains("s3cret"));
    run(&nats.url, &[]).exits(2).says("cannot use NATS");
    let _worker = nats.worker(&tls);
    run(&nats.url, &tls).exits(0);
}
