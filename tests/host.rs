//! The host, through the upstream AHP client.

use crate::support::*;
use serde_json::{Value, json};
use std::{
    io::{Read, Write},
    net::TcpStream,
};

const SOLO: &str = "agents: {a: {model: fake/m}}\ntasks: [go]";
const ROOT: &str = "ahp-root://";

#[test]
fn only_loopback_requests_with_the_token_and_no_foreign_origin_get_in() {
    let project = Project::scripted("", SOLO);
    let host = project.host();
    let (at, query) = host.url.trim_start_matches("http://").split_once('/').unwrap();
    let status = |path: &str, name: &str, more: &str| {
        let (mut stream, mut line) = (TcpStream::connect(at).unwrap(), [0; 12]);
        let upgrade = "Connection: upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n";
        write!(stream, "GET /{path} HTTP/1.1\r\nHost: {name}\r\n{upgrade}{more}\r\n").unwrap();
        stream.read_exact(&mut line).unwrap();
        String::from_utf8_lossy(&line[9..]).into_owned()
    };
    let ahp = format!("ahp{query}");
    assert_eq!(
        [status(&ahp, at, ""), status(&ahp, at, &format!("Origin: http://{at}\r\n")), status(query, at, "")],
        ["101", "101", "200"]
    );
    assert_eq!([status("ahp", at, ""), status("ahp?token=", at, ""), status("?token=wrong", at, "")], ["401"; 3]);
    for origin in ["http://example.com", "http://127.0.0.1:1", "null"] {
        assert_eq!(status(&ahp, at, &format!("Origin: {origin}\r\n")), "403");
    }
    assert_eq!(status(&ahp, "example.com", ""), "403");
    project.troupe(&["serve", "--port", "0"]).exits(2).says("a host runs already");

    assert!(host.connect().refused("listSessions", json!({"channel": ROOT})).contains("starts with"));
    assert!(
        host.connect()
            .refused("initialize", json!({"channel": ROOT, "clientId": "c", "protocolVersions": ["7.0.0"]}))
            .contains("-32005")
    );
    let mut plain = host.plain();
    assert!(plain.refused("troupe/runs", json!({})).contains("no method"));
    plain.create("c", json!({}));
    assert!(plain.refused("createSession", json!({"channel": "ahp-session:/c"})).contains("-32003"));
    for (action, why) in
        [("chat/delta", "lacks a field"), ("chat/truncated", "does not take"), ("chat/draftChanged", "drafts stay")]
    {
        plain.dispatch(json!({"type": action}));
        assert!(plain.next("rejectionReason").to_string().contains(why));
    }
    (0..254).for_each(|n| drop(plain.ask("subscribe", json!({"channel": format!("troupe-run:/{n}")}))));
    assert!(plain.refused("subscribe", json!({"channel": "ahp-session:/c"})).contains("256 subscriptions"));
}

#[test]
fn a_plain_client_chats_with_a_team_that_remembers_and_gets_what_it_missed() {
    let server = Server::start(|request| {
        Response::text(&format!("{} has heard {}. VERDICT: approve", request.model(), request.said("user").len()))
    });
    let project =
        Project::served(&server, "agents: {p: {model: lab/p}, r: {model: lab/r}}\nflow: {execute: p, review: r}");
    let host = project.host();
    let mut client = host.plain();
    client.ask("createSession", json!({"channel": "ahp-session:/s", "provider": "troupe"}));
    client.ask("createChat", json!({"channel": "ahp-session:/s", "chat": "ahp-chat:/mine"}));
    client.open(&json!("ahp-chat:/mine"));
    let file =
        json!({"type": "embeddedResource", "label": "log.txt", "data": "bm8gcm9vbQ==", "contentType": "text/plain"});
    client.dispatch(json!({"type": "chat/turnStarted", "turnId": "1", "startedAt": "2027-01-01T00:00:00Z", "message": {"text": "first", "origin": {"kind": "user"}, "attachments": [file]}}));
    assert_eq!(client.next("chat/turnStarted")["origin"]["clientId"], "plain");
    client.next("chat/turnComplete");
    assert!(server.received()[0].body.to_string().contains("no room"));

    let mut other = host.plain();
    other.open(&json!("ahp-chat:/mine"));
    wait(client.client.shutdown());
    other.say("2", "second");
    other.next("chat/turnComplete");
    let back = wait(host.connect().client.reconnect(
        "plain".into(),
        client.seen as i64,
        vec!["ahp-chat:/mine".into(), "ahp-chat:/gone".into()],
    ));
    let Ok(ahp_types::commands::ReconnectResult::Replay(missed)) = back else { panic!("{back:?}") };
    missed.actions.iter().for_each(|envelope| client.apply(envelope));
    assert_eq!((client.state(), missed.missing), (other.state(), vec!["ahp-chat:/gone".into()]));
    client.until("p has heard 2");

    let (seen, said) = (client.seen, |state: Value| state["turns"][1]["responseParts"].clone());
    drop(host);
    let host = project.host();
    let back = json!(
        wait(host.connect().client.reconnect("plain".into(), seen as i64, vec!["ahp-chat:/mine".into()])).unwrap()
    );
    assert_eq!((&back["type"], said(back["snapshots"][0]["state"].clone())), (&json!("snapshot"), said(other.state())));
    let mut client = host.plain();
    let snapshot = client.ask("subscribe", json!({"channel": "ahp-chat:/mine", "view": {"turns": 1}}));
    client.chat = serde_json::from_value(snapshot["snapshot"]["state"].clone()).unwrap();
    client.ask("fetchTurns", json!({"channel": "ahp-chat:/mine", "cursor": client.state()["turnsNextCursor"]}));
    client.until("log.txt");
    assert_eq!(server.received().len(), 4, "reading history calls no model");
    project.troupe(&["replay"]).exits(0);
    client.ask("disposeSession", json!({"channel": "ahp-session:/s"}));
    assert_eq!(client.sessions(json!({})), Vec::<Value>::new());
}

#[test]
fn a_reply_shows_as_it_arrives_and_a_killed_host_sends_nothing_again() {
    let half = Response::stream("data: {\"choices\": [{\"delta\": {\"content\": \"Half of\"}}]}\n\n").then_hang();
    let latch = Latch::default();
    let held = latch.clone();
    let server = Server::start(
        move |request| if request.number < 2 { held.then(half.clone()) } else { Response::text("All of it") },
    );
    let project = Project::served(&server, "agents: {a: {model: lab/m}}");
    let host = project.host();
    let mut client = host.plain();
    client.create("c", json!({}));
    client.say("1", "stop this");
    client.until("execute · a");
    latch.open();
    client.until("Half of");
    client.say("early", "too soon");
    client.next("a turn is under way");
    client.dispatch(json!({"type": "chat/turnCancelled", "turnId": "1", "duration": 0}));
    assert_eq!(client.next("chat/turnCancelled")["origin"]["clientId"], "plain");
    client.say("2", "go");
    eventually("the call", || server.received().len() == 2);
    drop(host);

    // As a host leaves it that dies between a command's receipt and its outcome.
    let receipts = project.path("../state/host/receipts");
    let lines = std::fs::read_to_string(&receipts).unwrap();
    std::fs::write(&receipts, &lines[..lines.rfind("\"begun\",null]").unwrap() + 16]).unwrap();
    let host = project.host();
    let mut client = host.plain();
    client.open(&json!("ahp-chat:/c"));
    client.until("nothing was sent again");
    client.say("2", "go");
    client.next("the fate of this command is unknown");
    assert_eq!(server.received().len(), 2);
    client.dispatch(json!({"type": "chat/turnResume", "turnId": "2"}));
    client.next("chat/turnComplete");
    client.until("All of it");
}

#[test]
fn the_catalog_lists_every_run_by_page_and_is_rebuilt_when_it_is_lost() {
    let project = Project::scripted("", "agents: {a: {model: fake/m}}\ntasks: [a, b, c, d, e]");
    project.run(&[]).exits(0);
    project.write("gone/s.yaml", project.read("s.yaml")).troupe(&["run", "gone/s.yaml"]).exits(0);
    project.troupe(&["fork", "--task", "1", "--at", "execute"]).exits(0);
    std::fs::remove_dir_all(project.path("gone")).unwrap();
    let host = project.host();
    project.troupe(&["run", "s.yaml", "--out", "elsewhere", "--set", "name=far"]).exits(0);
    let client = host.plain();
    eventually("the run from the command line", || client.sessions(json!({"status": "completed"})).len() == 10);
    let all = client.sessions(json!({"all": true}));
    assert_eq!(
        (
            all.len(),
            client.sessions(json!({"search": "FAR"})).len(),
            client.sessions(json!({"project": project.path("gone"), "all": true})).len()
        ),
        (16, 5, 6)
    );
    let (mut paged, mut cursor) = (Vec::new(), Value::Null);
    while paged.is_empty() || !cursor.is_null() {
        let page = client.ask(
            "listSessions",
            json!({"channel": ROOT, "limit": 3, "cursor": cursor, "_meta": {"troupe": {"all": true}}}),
        );
        paged.extend(page["items"].as_array().unwrap().iter().map(|item| item["resource"].clone()));
        cursor = page["nextCursor"].clone();
    }
    assert_eq!(paged, Vec::from_iter(all.iter().map(|item| item["resource"].clone())));
    drop(host);
    for harm in [
        "rm -r catalog",
        "head -c 300000 /dev/urandom > catalog/db",
        "truncate -s 1000 catalog/db",
        "echo junk > catalog/conf",
    ] {
        project.sh(&format!("cd ../state/host && {harm}"));
        assert_eq!(project.host().plain().sessions(json!({"all": true})), all, "after {harm}");
    }
    let host = project.host();
    project.troupe(&["rm", "elsewhere"]).exits(0);
    eventually("its removal", || host.plain().sessions(json!({})).len() == 5);
}

#[test]
fn the_first_host_lists_runs_that_are_kept_outside_the_home_with_their_status() {
    let project = Project::scripted("", "agents: {a: {model: fake/m}}\ntasks: [a]");
    project.troupe(&["run", "s.yaml", "--out", "done"]).exits(0);
    project.troupe(&["run", "s.yaml", "--out", "parked", "--set", "flow={sign: {approve: Go?}, execute: a}"]).exits(3);
    let runs = project.host().extended().ask("troupe/runs", json!({}));
    let mut statuses = Vec::from_iter(runs["items"].as_array().unwrap().iter().map(|run| run["status"].as_str()));
    statuses.sort();
    assert_eq!(statuses, [Some("completed"), Some("waiting")]);
}

#[test]
fn runs_are_started_once_and_steered_and_one_from_the_command_line_takes_its_approval() {
    let scenario = "agents: {a: {model: fake/m}}\nflow: {plan: a, sign: {approve: Go on?}, execute: a}\ntasks: [go]\ngraders: {g: {contains: go}}";
    let project = Project::scripted("", scenario);
    let host = project.host();
    let mut client = host.extended();
    let answer = |client: &mut Watcher| {
        eventually("a question", || client.ask("troupe/inbox", json!({}))["items"][0].is_object());
        let item = client.ask("troupe/inbox", json!({}))["items"][0].take();
        client.open(&item["requests"][0]["chat"]);
        client.confirm(true);
        client.next("chat/turnComplete");
        item["session"]["resource"].clone()
    };
    let waiting = project.spawn(&["run", "s.yaml", "--wait"]);
    answer(&mut client);
    waiting.finish().exits(0);
    project.run(&[]).exits(3);
    answer(&mut client);

    let start = json!({"file": "s.yaml", "commandId": "once"});
    let run = client.ask("troupe/start", start.clone());
    assert_eq!(client.ask("troupe/start", start), run);
    let command = |client: &Watcher, name: &str, more: Value| {
        client.ask(&format!("troupe/{name}"), json!({"run": run["run"], "commandId": name, "sets": more}))
    };
    let about = |client: &Watcher| client.ask("troupe/run", json!({"run": run["run"], "trials": true}));
    eventually("its question", || about(&client)["run"]["waiting"] == 1);
    command(&client, "pause", json!([]));
    eventually("its pause", || about(&client)["run"]["isLive"] == false);
    command(&client, "resume", json!([]));
    let session = answer(&mut client);
    eventually("its end", || about(&client)["run"]["isLive"] == false);
    assert_eq!(about(&client)["trials"][0]["scores"], json!({"g": 1.0}));
    assert_eq!(client.ask("troupe/inspect", json!({"session": session}))["calls"].as_array().unwrap().len(), 2);
    command(&client, "extend", json!(["repeats=2"]));
    command(&client, "cancel", json!([]));
    eventually("its cancellation", || about(&client)["summary"]["trials"]["cancelled"] == 1);
    assert_eq!(client.ask("troupe/runs", json!({}))["items"].as_array().unwrap().len(), 3);
}

#[test]
fn each_answer_to_a_stopped_run_takes_its_trial_up_or_says_why_not() {
    let gate = Latch::default();
    let held = gate.clone();
    let server = Server::start(move |_| held.then(Response::text("done")));
    let scenario = "agents: {a: {model: lab/m}}\nflow: {sign: {approve: Go on?}, execute: a}\ntasks: [x, y, z]";
    let project = Project::served(&server, scenario);
    project.troupe(&["run", "s.yaml", "--out", "kept"]).exits(3);
    let host = project.host();
    let mut client = host.extended();
    eventually("its questions", || client.ask("troupe/inbox", json!({}))["total"] == 3);
    for item in client.ask("troupe/inbox", json!({}))["items"].as_array().unwrap() {
        client.open(&item["requests"][0]["chat"]);
        client.confirm(true);
        eventually("the first call", || !server.received().is_empty());
    }
    gate.open();
    let run = || client.ask("troupe/runs", json!({}))["items"][0].take();
    eventually("all three", || run()["completed"] == 3 && run()["isLive"] == false);
    assert_eq!(server.received().len(), 3);
    project.troupe(&["show", run()["run"].as_str().unwrap()]).exits(0);

    let project = project.env("LAB_KEY", "not the host's");
    project.run(&["providers.lab.api_key_env=LAB_KEY", "tasks=[x]"]).exits(3);
    eventually("its question", || client.ask("troupe/inbox", json!({}))["total"] == 1);
    client.open(&client.ask("troupe/inbox", json!({}))["items"][0]["requests"][0]["chat"].take());
    client.confirm(true);
    client.until("LAB_KEY");
}

#[test]
fn a_terminal_outlives_its_client_and_a_client_that_reads_nothing_is_dropped() {
    let project = Project::scripted("", SOLO);
    let (host, channel) = (project.host(), "ahp-terminal:/t");
    let keys =
        |client: &Watcher, data: &str| {
            wait(client.client.dispatch(
                channel.into(),
                serde_json::from_value(json!({"type": "terminal/input", "data": data})).unwrap(),
            ))
            .unwrap()
        };
    let mut first = host.plain();
    first.ask("createTerminal", json!({"channel": channel, "claim": {"kind": "client", "clientId": "plain"}}));
    first.ask("subscribe", json!({"channel": channel}));
    keys(&first, "kept=Z; cat ../state/host/address; echo $kept$kept\r");
    first.next("ZZ");
    drop(first);

    let (mut second, mut stalled) = (host.plain(), wait(ahp_ws::WebSocketTransport::connect(&host.ahp)).unwrap());
    let before = second.ask("subscribe", json!({"channel": channel}))["snapshot"].take();
    assert!(before.to_string().contains("ZZ") && !before.to_string().contains("token"), "{before}");
    let greeting = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"channel": ROOT, "clientId": "slow", "protocolVersions": ["1.0.0"], "initialSubscriptions": [channel]}});
    wait(ahp::Transport::send(&mut stalled, ahp::TransportMessage::Text(greeting.to_string()))).unwrap();
    wait(ahp::Transport::recv(&mut stalled)).unwrap();
    // Each of these bytes is six on the wire.
    keys(&second, "head -c 3500000 /dev/zero; echo $kept$kept$kept\r");
    second.next("ZZZ");
    while wait(ahp::Transport::recv(&mut stalled)).is_ok_and(|message| message.is_some()) {}
    let back = json!(
        wait(host.connect().client.reconnect("slow".into(), before["fromSeq"].as_i64().unwrap(), vec![channel.into()]))
            .unwrap()
    );
    let kept = back["snapshots"][0]["state"]["content"][0]["value"].as_str().unwrap();
    assert!(kept.contains("ZZZ") && kept.len() < 600_000);
}

#[test]
fn a_script_takes_one_turn_and_a_command_passes_the_gate() {
    let project = Project::scripted(
        "m: [{tool: write_file, args: {path: made, content: x}}, 'It says {{ message }}']",
        "agents: {a: {model: fake/m, tools: [write_file]}}",
    );
    let chat = |input: &str| project.troupe(&["chat", "s.yaml", "--input", input]);
    chat("write it").exits(0).says("nobody to ask");
    assert!(!project.path("made").exists());
    chat("!echo $((6 * 7)) | tee made").exits(0).says("42");
    assert_eq!(project.read("made"), "42\n");
    chat("!sudo true").exits(1).says("not run");
    project.troupe(&["chat", "--input", "hello"]).exits(2).says("--model");
}
