//! The TUI in a real terminal, beside the upstream client.

use crate::support::*;
use serde_json::json;
use troupe_pty::Watched;

/// Each of `prompts` has the agent ask to add a line to `log`, and then say `finished`.
pub fn steer_together(project: &Project, prompts: [&str; 3], finished: &str) {
    let host = project.host();
    let (mut screen, mut client) = (project.tui(&["chat", "s.yaml"]), host.plain());
    screen.shows("idle").keys(&format!("{}\r", prompts[0])).shows("Allow once").shows("stage: execute");
    let chat = client.sessions(json!({}))[0]["defaultChat"].clone();
    client.open(&chat);
    client.confirm(true);
    client.next("chat/turnComplete");
    screen.shows("idle").shows(finished).keys("a draft");

    // The client goes, and sends its command again when it is back.
    client.say("second", prompts[1]);
    client.next("chat/turnStarted");
    wait(client.client.shutdown());
    let mut client = host.plain();
    client.open(&chat);
    client.say("second", prompts[1]);
    client.next("duplicate");
    screen.shows("Allow once").shows("a draft").settles().keys("\r").shows("goes only with Deny").keys("\x15\r");
    client.next("chat/turnComplete");

    client.say("third", prompts[2]);
    client.until("pending-confirmation");
    screen.shows("waiting for you").keys("kept");
    drop(host);
    // The TUI starts the next host itself, and the question is still there.
    screen.shows("The host is away").shows("> kept");
    let mut address = None;
    eventually("the new host", || {
        address = std::fs::read(project.path("../state/host/address"))
            .ok()
            .and_then(|text| serde_json::from_slice::<serde_json::Value>(&text).ok());
        address
            .as_ref()
            .is_some_and(|address| std::net::TcpStream::connect(format!("127.0.0.1:{}", address["port"])).is_ok())
    });
    let address = address.unwrap();
    let host = Host {
        process: None,
        url: String::new(),
        ahp: format!("ws://127.0.0.1:{}/ahp?token={}", address["port"], address["token"].as_str().unwrap()),
    };
    let mut client = host.plain();
    client.open(&chat);
    client.say("third", prompts[2]);
    client.next("rejectionReason");
    screen.settles().keys("\x15\r");
    client.next("chat/turnComplete");
    assert_eq!((project.read("log").as_str(), client.state()["turns"].as_array().unwrap().len()), ("1\n2\n3\n", 3));
    screen.shows("idle").keys("\x03");
    assert_eq!(screen.exit(), Watched::Exited(troupe_sandbox::Exit::Code(0)));
}

#[test]
fn two_clients_steer_our_own_agent_through_a_disconnect_a_duplicate_and_a_killed_host() {
    let server = Server::start(|request| match request.said("user") {
        asked if asked.len() > request.said("tool").len() => Response::tool(
            "run_command",
            json!({"argv": ["sh", "-c", format!("echo {} >> log", asked[asked.len() - 1])]}),
        ),
        _ => Response::text("It is logged."),
    });
    steer_together(
        &Project::served(&server, "agents: {a: {model: lab/m, tools: [run_command]}}"),
        ["1", "2", "3"],
        "It is logged.",
    );
    assert_eq!(server.received().len(), 6);
}

#[test]
fn two_clients_steer_a_cli_in_the_same_way() {
    let project = Project::new(concat!(
        "agents: {a: {cli: [python3, ",
        env!("CARGO_MANIFEST_DIR"),
        "/tests/programs/acp_agent.py]}}"
    ));
    steer_together(&project, ["do $ echo 1 >> log", "do $ echo 2 >> log", "do $ echo 3 >> log"], "\"prompt\"");
}

#[test]
fn a_run_fills_its_grid_and_a_trial_shows_its_diff_and_has_a_terminal() {
    let latch = Latch::default();
    let held = latch.clone();
    let server = Server::start(move |request| match request.said("tool").len() {
        0 => held.then(Response::tool("write_file", json!({"path": "made", "content": "a new line\n"}))),
        _ => Response::text("right \x1b]0;title\x07"),
    });
    let scenario = "agents: {a: {tools: [write_file], sparks: [coding]}}\ntasks: [go]\nvariants: {model: [lab/one, lab/two]}\ngraders: {g: {contains: right}}";
    let project = Project::served(&server, scenario);
    let (_host, run) = (project.host(), project.spawn(&["run", "s.yaml"]));
    let mut screen = project.tui(&["tui"]);
    screen.shows("0/2").shows("running").keys("\r").shows("model=lab/two").shows("execute");
    latch.open();
    run.finish().exits(0);
    screen.shows("✓").shows("g 1.000").keys("\r").shows("+a new line").shows(r"right \u{1b}]0;title");
    screen.keys("/tools\r").shows("run_command").keys("/sparks\r").shows("[coding]");
    screen.keys("\x14").shows("stays with the host").keys("kept=$(rev made)\r\x14").shows("A trial");
    screen.keys("\x14").shows("stays with the host").keys("echo $kept\r").shows("enil wen a");
    screen.keys("\x14/resume\r").shows("No chats yet");
}

#[test]
fn a_chat_runs_a_persons_command_and_starts_anew() {
    let project = Project::scripted("", "agents: {a: {model: fake/m}}");
    let (_host, mut screen) = (project.host(), project.tui(&["chat", "s.yaml"]));
    screen.shows("idle").keys("!echo $((6 * 7))\r").shows("42").shows("idle").keys("/new\r").shows("New chat");
    screen
        .keys("hello there\r")
        .shows("── execute")
        .keys("/resume\r")
        .shows("Chats")
        .shows("!echo")
        .keys("\x1b[B\r")
        .shows("42");
    screen.keys("half a thought\x1b").shows("Chats").keys("\r").shows("> half a thought");
    screen.keys("\x15/new\r").shows("New chat").keys("\x03").exit();
    assert_eq!(project.troupe(&["ls", "--json"]).json().as_array().unwrap().len(), 2, "an unused chat is not kept");
}

#[test]
fn a_second_enter_approves_nothing() {
    let script = "m: [{tool: write_file, args: {path: made.txt, content: x}}, written]";
    let project = Project::scripted(script, "agents: {a: {model: fake/m, tools: [write_file]}}");
    let (_host, mut screen) = (project.host(), project.tui(&["chat", "s.yaml"]));
    screen.shows("idle").keys("go\r\r\r").shows("Allow once").settles().shows("write_file made.txt");
    assert!(!project.path("made.txt").exists());
    screen.keys("\r").shows("written");
}
