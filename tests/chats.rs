//! A chat's files, and what becomes of its turns when they are refused, cancelled or cut off.

use crate::support::*;
use serde_json::json;

const ASKS_TO_RUN: &str = "m: [{tool: run_command, args: {argv: [touch, made]}}, done]";

#[test]
fn no_file_tool_reaches_the_hosts_token() {
    let server = Server::start(|request| match request.said("tool").len() {
        0 => Response::tool("read_file", json!({"path": "link/address"})),
        1 => Response::tool("search", json!({"pattern": "sesame"})),
        _ => Response::text(&request.said("tool").join("\n")),
    });
    let project = Project::served(&server, "agents: {a: {model: lab/m, tools: [read_file, search]}}");
    project.write("inner/host/address", "open sesame").write("buns", "sesame seeds").sh("ln -s inner/host link");
    let home = project.path("inner").display().to_string();
    let project = project.env("TROUPE_HOME", &home);
    for more in [&[][..], &["--private"]] {
        let ran = project.troupe(&[&["chat", "s.yaml", "--input", "look"], more].concat()).exits(0).says("seeds");
        assert!(!ran.stdout.contains("open sesame"), "{ran:?}");
    }
}

#[test]
fn a_copy_of_a_chats_folder_is_another_chat() {
    let project = Project::scripted("", "agents: {a: {model: fake/m}}");
    let host = project.host();
    let mut client = host.plain();
    client.create("c", json!({}));
    client.say("1", "one");
    client.next("chat/turnComplete");
    drop(host);
    project.sh("cd ../state/runs; cp -r * copy");
    let host = project.host();
    let mut client = host.plain();
    assert_eq!(client.sessions(json!({})).len(), 2);
    client.open(&json!("ahp-chat:/c"));
    client.say("2", "second message");
    client.next("chat/turnComplete");
    assert!(!project.troupe(&["show", "../state/runs/copy"]).stdout.contains("second message"));
}

#[test]
fn a_private_chat_and_its_terminal_share_their_files_from_the_start_and_end_together() {
    let script = "m: [{tool: read_file, args: {path: mine}}, 'It says {{ message }}']";
    let project = Project::scripted(script, "agents: {a: {model: fake/m, tools: [read_file]}}");
    project.sh("git init -q");
    let host = project.host();
    let (mut client, channel) = (host.plain(), "ahp-terminal:/t");
    client.create("c", json!({"private": true}));
    let claim = json!({"kind": "session", "session": "ahp-session:/c", "chat": "ahp-chat:/c"});
    client.ask("createTerminal", json!({"channel": channel, "claim": claim}));
    client.ask("subscribe", json!({"channel": channel}));
    let keys = json!({"type": "terminal/input", "data": "echo hello > mine; echo $((6 * 7))X\r"});
    client.ask("dispatchAction", json!({"channel": channel, "clientSeq": 1, "action": keys}));
    client.next("42X");
    client.say("1", "read");
    client.until("It says hello");
    client.ask("disposeSession", json!({"channel": "ahp-session:/c"}));
    assert!(
        !project.path("mine").exists()
            && client.refused("subscribe", json!({"channel": channel})).contains("no channel")
    );
}

#[test]
fn a_refused_turn_can_be_sent_again_and_one_cancelled_after_a_crash_is_cancelled() {
    let project = Project::scripted(ASKS_TO_RUN, "agents: {a: {model: fake/m, tools: [run_command]}}");
    let host = project.host();
    let mut client = host.plain();
    client.create("c", json!({}));
    let file = json!({"type": "embeddedResource", "label": "a.bin", "data": "gIGCgw==", "contentType": "text/plain"});
    let message = json!({"text": "go", "origin": {"kind": "user"}, "attachments": [file]});
    client.dispatch(
        json!({"type": "chat/turnStarted", "turnId": "1", "startedAt": "2027-01-01T00:00:00Z", "message": message}),
    );
    assert!(client.next("rejectionReason").to_string().contains("a.bin is not UTF-8"));
    client.say("1", "go");
    client.until("pending-confirmation");
    drop(host);

    let host = project.host();
    let mut client = host.plain();
    client.open(&json!("ahp-chat:/c"));
    client.dispatch(json!({"type": "chat/turnCancelled", "turnId": "1", "duration": 0}));
    client.next("chat/turnCancelled");
    assert!(client.state()["turns"][0]["state"] == "cancelled" && !project.path("made").exists());
}

#[test]
fn a_host_that_is_told_to_end_lets_a_chats_call_finish() {
    let latch = Latch::default();
    let held = latch.clone();
    let server = Server::start(move |_| held.then(Response::text("It was paid for.")));
    let project = Project::served(&server, "agents: {a: {model: lab/m}}");
    let mut host = project.host();
    let mut client = host.plain();
    client.create("c", json!({}));
    client.say("1", "go");
    eventually("the call", || server.received().len() == 1);
    let process = &mut host.process.as_mut().unwrap().0;
    rustix::process::kill_process(rustix::process::Pid::from_child(process), Signal::TERM).unwrap();
    std::thread::sleep(std::time::Duration::from_millis(300));
    latch.open();
    assert!(process.wait().unwrap().success());
    project.troupe(&["show"]).says("It was paid for.");
}

#[test]
fn a_snapshot_of_long_turns_holds_the_last_and_a_cursor_to_the_rest() {
    let server = Server::start(|_| Response::text(&"word ".repeat(500_000)));
    let project = Project::served(&server, "agents: {a: {model: lab/m}}\nflow: {execute: {agent: a, fresh: true}}");
    let host = project.host();
    let mut client = host.plain();
    client.create("c", json!({}));
    for turn in ["1", "2"] {
        client.say(turn, "go");
        client.next("chat/turnComplete");
    }
    let mut client = host.plain();
    client.open(&json!("ahp-chat:/c"));
    let state = client.state();
    assert_eq!((state["turns"].as_array().unwrap().len(), &state["turnsNextCursor"]), (1, &json!("1")));
}

#[test]
fn a_private_chat_runs_nothing_that_its_repository_configures() {
    let project = Project::scripted("", "agents: {a: {model: fake/m}}");
    project.write(".gitattributes", "* filter=a=b").sh("git init -q; git add .; git commit -qm start");
    project.sh("git config filter.a=b.clean 'touch ../marker; cat'; git config filter.a=b.required true; touch -d 2001-01-01 s.yaml");
    project
        .write("new", "")
        .troupe(&["chat", "s.yaml", "--private", "--input", "go"])
        .exits(0)
        .says("uncommitted changes: new");
    assert!(!project.path("../marker").exists());
    project.sh("touch -d 2002-01-01 s.yaml; git status; test -e ../marker");
}
