//! `troupe acp`, as an editor drives it: in raw JSON-RPC, and through `acpx`.

use crate::support::*;
use serde_json::{Value, json};
use std::{
    io::{BufRead, BufReader, Lines, Write},
    process::{ChildStdout, Command, Stdio},
};

const CODER: &str = "agents: {a: {model: fake/a, tools: [read_file, write_file, run_command]}}";
const WRITE: &str = "{tool: write_file, args: {path: new.txt, content: hello}}";
/// It holds the lock for as long as it lives.
const HANG: &str = "{tool: run_command, args: {argv: [flock, lock, sh, -c, 'touch started; sleep 600']}}";

struct Editor {
    agent: Peer,
    lines: Lines<BufReader<ChildStdout>>,
    session: Value,
    updates: Vec<Value>,
}

impl Editor {
    fn connect(project: &Project) -> Self {
        let mut command = project.command(&["acp", "s.yaml"]);
        let mut agent = Peer(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
        let lines = BufReader::new(agent.0.stdout.take().unwrap()).lines();
        let mut editor = Self { agent, lines, session: Value::Null, updates: Vec::new() };
        let introduction = editor.call("initialize", json!({"protocolVersion": 1}));
        assert_eq!(introduction["result"]["agentCapabilities"]["loadSession"], true);
        editor
    }

    fn open(project: &Project) -> Self {
        let mut editor = Self::connect(project);
        let opened = editor.call("session/new", json!({"cwd": project.path(""), "mcpServers": []}));
        editor.session = opened["result"]["sessionId"].clone();
        assert!(editor.session.is_string(), "{opened}");
        editor
    }

    fn load(&mut self, session: &Value, folder: std::path::PathBuf) -> Value {
        self.session = session.clone();
        self.call("session/load", json!({"sessionId": session, "cwd": folder, "mcpServers": []}))
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        writeln!(self.agent.0.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    /// The next request or response.
    fn next(&mut self) -> Value {
        loop {
            let message: Value = serde_json::from_str(&self.lines.next().unwrap().unwrap()).unwrap();
            match message["method"].as_str() {
                Some("session/update") => self.updates.push(message["params"]["update"].clone()),
                Some("$/cancel_request") => {}
                _ => return message,
            }
        }
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"id": 1, "method": method, "params": params}));
        self.next()
    }

    fn prompt(&mut self, text: &str) -> Value {
        self.call("session/prompt", json!({"sessionId": self.session, "prompt": [{"type": "text", "text": text}]}))
    }

    fn choose(&mut self, request: &Value, kind: &str) {
        let options = request["params"]["options"].as_array().unwrap_or_else(|| panic!("{request}"));
        let id = &options.iter().find(|option| option["kind"] == kind).unwrap()["optionId"];
        self.send(json!({"id": request["id"], "result": {"outcome": {"outcome": "selected", "optionId": id}}}));
    }

    fn cancel(&mut self) -> Value {
        self.send(json!({"method": "session/cancel", "params": {"sessionId": self.session}}));
        self.next()
    }

    fn hang(&mut self, project: &Project) {
        let asked = self.prompt("hang");
        self.choose(&asked, "allow_once");
        eventually("the command to start", || project.path("started").exists());
    }

    /// One field of each update of a kind that has it.
    fn shown(&self, kind: &str, pointer: &str) -> Value {
        let updates = self.updates.iter().filter(|update| update["sessionUpdate"] == kind);
        updates.filter_map(|update| update.pointer(pointer).cloned()).collect()
    }

    fn close(mut self) {
        drop(self.agent.0.stdin.take());
        assert!(self.agent.0.wait().unwrap().success());
    }
}

#[track_caller]
fn stops(response: Value, reason: &str) {
    assert_eq!(response["result"]["stopReason"], reason, "{response}");
}

#[track_caller]
fn fails(response: Value, words: &str) {
    assert!(response["error"]["message"].as_str().is_some_and(|message| message.contains(words)), "{response}");
}

#[test]
fn a_write_waits_for_permission_and_a_read_does_not() {
    let script = format!("a: [{WRITE}, refused, {WRITE}, {WRITE}, {{tool: read_file, args: {{path: new.txt}}}}, done]");
    let project = Project::scripted(&script, CODER);
    let mut editor = Editor::open(&project);
    let asked = editor.prompt("write");
    assert_eq!(asked["params"]["toolCall"]["title"], "write_file: new.txt", "{asked}");
    assert_eq!(json!([asked["params"]["toolCall"]["toolCallId"]]), editor.shown("tool_call", "/toolCallId"));
    editor.choose(&asked, "reject_once");
    stops(editor.next(), "end_turn");
    assert!(!project.path("new.txt").exists());

    let asked = editor.prompt("please");
    editor.choose(&asked, "allow_always");
    stops(editor.next(), "end_turn");
    assert_eq!(editor.shown("agent_message_chunk", "/content/text"), json!(["refused", "done"]));
    assert_eq!(
        editor.shown("tool_call_update", "/status"),
        json!(["failed", "in_progress", "completed", "in_progress", "completed", "in_progress", "completed"])
    );
    editor.close();
    project.troupe(&["ls"]).exits(0);
    project.troupe(&["show", "latest"]).exits(0).says("please");
    assert_eq!((project.column("/output"), project.column("/denials")), (json!(["done"]), json!([1])));
    project.troupe(&["resume", "latest"]).exits(2).says("a session in an editor");
    project.troupe(&["rm", "latest"]).exits(0);
    assert_eq!(project.read("new.txt"), "hello");
}

#[test]
fn a_reply_arrives_in_pieces_and_one_that_broke_off_says_so() {
    let pieces =
        |words: &[&str]| Response::chunks(&Vec::from_iter(words.iter().map(|word| json!({"content": word}))), "stop");
    let cut = |response: Response| response.edited(|text| text.split_inclusive("\n\n").next().unwrap().into());
    let server = Server::sequence(vec![
        cut(pieces(&["Wro"])),
        pieces(&["One", " two"]).byte_by_byte(),
        cut(pieces(&["Wai"])).then_hang(),
        Response::text("Three"),
    ]);
    let project = Project::served(&server, "agents: {a: {model: lab/a}}");
    let mut editor = Editor::open(&project);
    stops(editor.prompt("count"), "end_turn");
    let said = |editor: &Editor| editor.shown("agent_message_chunk", "/content/text");
    assert_eq!(said(&editor), json!(["Wro", "\n\n*(This reply broke off.)*\n\nOne", " two"]));

    editor.send(json!({"id": 1, "method": "session/prompt", "params": {"sessionId": editor.session, "prompt": [{"type": "text", "text": "on"}]}}));
    assert!(editor.lines.by_ref().flatten().any(|line| line.contains("Wai")));
    let host = project.host();
    let mut latecomer = host.plain();
    eventually("the session", || !latecomer.sessions(json!({})).is_empty());
    latecomer.open(&json!(format!("ahp-chat:/{}", editor.session.as_str().unwrap())));
    latecomer.until("Wai");
    stops(editor.cancel(), "cancelled");
    editor.updates.clear();
    stops(editor.prompt("again"), "end_turn");
    assert_eq!(said(&editor), json!(["Three"]));
}

#[test]
fn tools_stay_in_the_editors_folder() {
    let script = "a: [{tool: write_file, args: {path: ../out, content: x}},
        {tool: run_command, args: {argv: [sh, -c, 'touch in; echo x > ../s.yaml']}}, done]";
    let project = Project::scripted(script, CODER);
    let (scenario, mut editor) = (project.write("open/file", "").read("s.yaml"), Editor::connect(&project));
    let opened = editor.call("session/new", json!({"cwd": project.path("open"), "mcpServers": []}));
    editor.session = opened["result"]["sessionId"].clone();
    let asked = editor.prompt("go");
    editor.choose(&asked, "allow_once");
    stops(editor.next(), "end_turn");
    assert!(project.path("open/in").exists() && !project.path("out").exists());
    assert_eq!(project.read("s.yaml"), scenario);
}

#[test]
fn a_cancel_kills_the_command_or_drops_the_question_and_the_conversation_goes_on() {
    let project = Project::scripted(&format!("a: [{HANG}, {WRITE}, '{{{{ message }}}}']"), CODER);
    let mut editor = Editor::open(&project);
    editor.hang(&project);
    fails(editor.prompt("meanwhile"), "still on its last prompt");
    stops(editor.cancel(), "cancelled");
    project.sh("flock -w 60 lock true");
    assert_eq!(editor.prompt("write")["method"], "session/request_permission");
    stops(editor.cancel(), "cancelled");
    stops(editor.prompt("again"), "end_turn");
    assert_eq!(editor.shown("tool_call_update", "/status"), json!(["in_progress", "failed", "failed"]));
    assert_eq!(editor.shown("agent_message_chunk", "/content/text"), json!(["again"]));
    assert!(!project.path("new.txt").exists());
}

#[test]
fn closing_stdin_ends_the_agent_and_its_command() {
    let project = Project::scripted(&format!("a: [{HANG}]"), CODER);
    let mut editor = Editor::open(&project);
    editor.hang(&project);
    editor.close();
    project.sh("flock -w 60 lock true");
}

#[test]
fn a_session_loads_in_a_new_process_even_after_a_kill() {
    let project = Project::scripted(&format!("a: [one, {HANG}, three]"), CODER);
    let mut first = Editor::open(&project);
    stops(first.prompt("hello"), "end_turn");
    first.hang(&project);
    let session = first.session.clone();
    drop(first);

    let mut editor = Editor::connect(&project);
    fails(editor.load(&json!("latest"), project.path("")), "there is no session");
    fails(editor.load(&session, project.write("other/file", "").path("other")), "works in");
    assert!(editor.load(&session, project.path(""))["result"].is_object());
    assert_eq!(editor.shown("user_message_chunk", "/content/text"), json!(["hello", "hang"]));
    assert_eq!(editor.shown("tool_call_update", "/status"), json!(["in_progress", "failed"]));
    stops(editor.prompt("go on"), "end_turn");
    assert_eq!(editor.shown("agent_message_chunk", "/content/text"), json!(["one", "three"]));
    editor.close();
    project.troupe(&["audit", "verify", "latest"]).exits(0);
}

#[test]
fn limits_are_for_each_prompt_and_resources_reach_the_model() {
    let script = "a: [{tool: read_file, args: {path: s.yaml}}, '{{ message }}']";
    let project = Project::scripted(script, &format!("{CODER}\nlimits: {{max_turns: 1}}"));
    let mut editor = Editor::open(&project);
    stops(editor.prompt("read"), "max_turn_requests");
    let prompt = json!([
        {"type": "resource_link", "name": "a.rs", "uri": "file:///a.rs"},
        {"type": "resource", "resource": {"uri": "file:///b.rs", "text": "fn b() {}"}},
    ]);
    stops(editor.call("session/prompt", json!({"sessionId": editor.session, "prompt": prompt})), "end_turn");
    let echo = editor.shown("agent_message_chunk", "/content/text").to_string();
    assert!(echo.contains("file:///a.rs") && echo.contains("fn b() {}"), "{echo}");
    fails(editor.prompt(" "), "empty");
    fails(editor.call("session/new", json!({"cwd": "nowhere", "mcpServers": []})), "absolute path of a folder");
}

#[test]
fn one_agent_is_chosen_from_a_whole_scenario() {
    let scenario = "agents: {a: {model: fake/a}, b: {model: fake/a}}\nflow: {plan: a, execute: b}\ntasks: [x, y]
graders: {g: {contains: x}}\nrequire: {g: 1}\nvariants: {seed: [1, 2]}\nworkspace: {copy: missing}";
    let project = Project::scripted("a: [hello]", scenario);
    project.troupe(&["acp", "s.yaml"]).exits(2).says("`--agent`: a, b");
    project.troupe(&["acp", "s.yaml", "--agent", "c"]).exits(2).says("`c`");
    assert_eq!(project.troupe(&["acp", "s.yaml", "--agent", "b"]).exits(0).stdout, "");
}

#[test]
#[ignore = "needs acpx"]
fn acpx_completes_a_turn_with_a_permission_request() {
    let (project, home) = (Project::scripted(&format!("a: [{WRITE}, finished]"), CODER), tempfile::tempdir().unwrap());
    let agent = format!("{} acp s.yaml --agent a", env!("CARGO_BIN_EXE_troupe"));
    let mut acpx = Command::new(peer("clis/node_modules/.bin/acpx"));
    acpx.env_clear().env("HOME", home.path()).env("PATH", format!("{}:/usr/bin:/bin", peer("node/bin")));
    acpx.current_dir(project.path("")).args(["--approve-all", "--format", "json", "--agent", &agent, "exec", "write"]);
    Ran::from(acpx.output().unwrap()).exits(0).says("session/request_permission").says("finished").says("end_turn");
    assert_eq!(project.read("new.txt"), "hello");
}

#[test]
fn a_session_takes_up_an_edited_spark_and_outlives_a_broken_one() {
    let server = Server::start(|_| Response::text("ok"));
    let project = Project::served(&server, "agents: {a: {model: lab/a, sparks: [tone]}}");
    project.write("sparks/tone.spark.md", "---\nid: tone\n---\nWarm.");
    let mut editor = Editor::open(&project);
    for next in ["---\nid: tone\n---\nCurt.", "---\nid: to", ""] {
        editor.prompt("Hello.");
        project.write("sparks/tone.spark.md", next);
    }
    assert_eq!(
        Vec::from_iter(server.received().iter().map(|sent| sent.said("system").concat())),
        ["Warm.", "Curt.", "Curt."]
    );
}
