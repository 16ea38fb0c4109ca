//! The gate as a team meets it: policy, approvals, the sandbox's wiring, redaction and the audit trail.

use crate::support::*;
use serde_json::{Value, json};
use std::{fs, net::TcpListener, os::unix::fs::PermissionsExt};

/// Runs each task's input as a shell script, and replies with what it was told.
fn shell_project() -> Project {
    let script = "a: [{tool: run_command, args: {argv: [sh, -c, '{{ task.input }}']}}, '{{ message }}']";
    Project::scripted(script, "agents: {a: {model: fake/a, tools: [run_command]}}\npolicy: rules.yaml\ntasks: [x]")
        .with_rules()
}

impl Project {
    /// Harmless programs stand in for dangerous ones, which are only ever classified.
    fn with_rules(self) -> Self {
        self.write("rules.yaml", RULES);
        self
    }

    fn told(&self, script: &str, sets: &[&str]) -> String {
        self.run(&[&[&*format!("tasks={}", json!([script]))], sets].concat()).exits(0);
        self.column("/output")[0].as_str().unwrap().to_owned()
    }

    fn decisions(&self) -> Vec<Value> {
        self.troupe(&["audit", "export"]).exits(0).lines()
    }
}

const RULES: &str = "rules:
  - {name: ask, level: confirm, match: uname}
  - {name: ask-each-time, level: confirm, match: nproc, destructive: true}
  - {name: never, level: block, match: tty}";

#[test]
fn policy_check_classifies_and_runs_nothing() {
    let project = shell_project();
    let level = |argv: &[&str]| {
        project.troupe(&[&["policy", "check", "--json"], argv].concat()).exits(0).json()["level"].clone()
    };
    assert_eq!(level(&["--", "touch", "made"]), "allow");
    assert_eq!(level(&["--", "env", "A=1", "git", "-C", ".", "push"]), "confirm");
    assert_eq!(level(&["--policy", "rules.yaml", "--", "tty"]), "block");
    assert!(!project.path("made").exists());
}

#[test]
fn with_nobody_to_ask_the_answer_is_no_and_the_agent_is_told() {
    let project = shell_project();
    assert!(project.told("touch made; uname", &[]).contains("nobody to ask"));
    assert!(!project.troupe(&["show", "--diff"]).stdout.contains("made"));
    let decision = &project.decisions()[0];
    assert_eq!(
        (&decision["level"], &decision["approval"], &decision["permitted"]),
        (&json!("confirm"), &json!("unattended"), &json!(false))
    );
    assert!(project.told("env tty", &[]).contains("blocked"));
    assert_eq!(project.column("/denials"), json!([1]));
}

#[test]
fn a_person_approves_once_for_the_session_or_not_at_all() {
    let commands = ["uname", "uname", "uname", "uname, -s", "nproc", "nproc"]
        .map(|argv| format!("{{tool: run_command, args: {{argv: [{argv}]}}}}"));
    let script =
        format!("a: [{}, {{tool: ask_human, args: {{question: 'Which?'}}}}, '{{{{ message }}}}']", commands.join(", "));
    let project = Project::scripted(
        &script,
        "agents: {a: {model: fake/a, tools: [run_command, ask_human]}}\npolicy: rules.yaml\ntasks: [x]",
    )
    .with_rules();
    let mut terminal = project.in_terminal("run s.yaml");
    for answer in ["y", "s", "n"] {
        terminal.answer("for this session, [N] no:", answer);
    }
    for answer in ["s", "y", ""] {
        terminal.answer("once, [N] no:", answer);
    }
    terminal.answer("Your answer:", "The blue one.");
    terminal.finish();
    let approvals: Value = project.decisions().iter().map(|decision| decision["approval"].clone()).collect();
    assert_eq!(approvals, json!(["once", "session", "remembered", "denied", "once", "denied", null]));
    assert_eq!(project.column("/output"), json!(["The blue one."]));
}

#[test]
fn a_command_reaches_only_what_the_scenario_grants() {
    let project =
        shell_project().inherit(&["HOME", "PYENV_"]).env("OPENAI_API_KEY", "key-of-the-user").env("COLOUR", "teal");
    let (listener, shared) = (TcpListener::bind("127.0.0.1:0").unwrap(), project.path("").with_file_name("shared"));
    project.write("../shared/data", "granted").write("../home/diary", "private");
    let reaches = |probe: &str, sets: &[&str]| project.told(probe, sets).starts_with("exit code 0");
    let connect = format!(
        "python3 -c \"import socket; socket.create_connection(('127.0.0.1', {}))\"",
        listener.local_addr().unwrap().port()
    );
    for (probe, grant) in [
        (format!("grep -q granted {}/data", shared.display()), "sandbox.read=[../shared]"),
        (format!("grep -q uname {}", project.path("rules.yaml").display()), "sandbox.read=[.]"),
        (format!("python3 -c \"open('{}/data', 'a')\"", shared.display()), "sandbox.write=[../shared]"),
        ("test \"$COLOUR\" = teal".to_owned(), "sandbox.env=[COLOUR]"),
        (connect, "sandbox.network=true"),
        (
            format!("grep -q private {}", shared.with_file_name("home/diary").display()),
            "sandbox.unsafe_no_sandbox=true",
        ),
        ("grep -q . ../../../plans/1.json".to_owned(), "sandbox.unsafe_no_sandbox=true"),
    ] {
        assert!(!reaches(&probe, &[]) && project.decisions()[0]["enforced"] == true, "{probe}");
        assert!(reaches(&probe, &[grant]), "{probe} with {grant}");
    }
    assert_eq!(project.decisions()[0]["enforced"], false);
    assert!(!reaches(&format!("grep -q . {}", project.path("s.yaml").display()), &["sandbox.read=[.]"]));
    assert!(!reaches("env | grep -q OPENAI", &["sandbox.unsafe_no_sandbox=true"]));
    project.run(&["sandbox.env=[OPENAI_API_KEY]"]).exits(2).says("no command may have");
}

#[test]
fn output_is_redacted_and_bounded_before_the_journal_sees_it() {
    let project = shell_project().env("OPENAI_API_KEY", "key-of-the-user");
    let told = project.told("echo key-of-the-'user' ghp_$(echo aB3dE5 | sed 's/.*/&&&&&&/'); echo 'token = get_token()'; seq 300000; echo last >&2", &[]);
    assert!(told.contains("[redacted by troupe] [redacted by troupe]\ntoken = get_token()\n1\n"), "{told:.200}");
    assert!(told.len() < 40_000 && told.contains("bytes left out") && told.ends_with("300000\n--- stderr\nlast"));
    let journal = fs::read(project.troupe(&["show", "--json"]).folder().join("journal")).unwrap();
    assert!(!String::from_utf8_lossy(&journal).contains("key-of-the-user") && journal.len() < 200_000);
    assert!(
        project
            .told("echo begun; sleep 600", &["limits.command_timeout=1s"])
            .starts_with("timed out, and was killed\n--- stdout\nbegun")
    );
}

#[test]
fn audit_finds_any_change_to_the_journal() {
    let project = shell_project();
    let run = project.run(&["tasks=['true', 'false', uname]"]).exits(0).folder();
    assert_eq!(run.metadata().unwrap().permissions().mode() & 0o077, 0);
    let exported = project.troupe(&["audit", "export"]).exits(0).stdout;
    let mut previous = "0".repeat(64);
    for line in exported.lines() {
        let (body, hash) = line.rsplit_once(",\"hash\":\"").unwrap();
        assert!(body.ends_with(&format!("\"previous\":\"{previous}\"")));
        previous = blake3::hash(format!("{body}}}").as_bytes()).to_string();
        assert_eq!(hash, format!("{previous}\"}}"));
    }
    assert_eq!(exported.lines().count(), 3);

    let journal = fs::read(run.join("journal")).unwrap();
    let next = |at: &usize| {
        journal.get(*at..at + 4).map(|length| at + 40 + u32::from_le_bytes(length.try_into().unwrap()) as usize)
    };
    let starts: Vec<usize> = std::iter::successors(Some(52), next).collect();
    let frames = |from: usize, to: usize| &journal[starts[from]..starts[to]];
    let (head, last) = (&journal[..starts[5]], starts.len() - 1);
    let mut edited = journal.clone();
    edited[starts[5] + 12] ^= 1;
    for (harm, bytes) in [
        ("edited", edited),
        ("removed", [head, frames(6, last)].concat()),
        ("reordered", [head, frames(6, 7), frames(5, 6), frames(7, last)].concat()),
        ("cut at a record", journal[..starts[last - 1]].to_vec()),
        ("cut in a record", journal[..journal.len() - 1].to_vec()),
    ] {
        fs::write(run.join("journal"), bytes).unwrap();
        assert_eq!(project.troupe(&["audit", "verify"]).code, 1, "{harm}");
        assert_eq!(project.troupe(&["audit", "export"]).exits(1).stdout, "", "{harm}");
    }
    fs::write(run.join("journal"), journal).unwrap();
    project.troupe(&["audit", "verify"]).exits(0).says("intact");
}

#[test]
fn check_fails_on_secrets_that_others_can_read() {
    let project = shell_project();
    project.write(".env", "KEY=1").write(".env.example", "KEY=").sh("chmod 644 .env*");
    project.troupe(&["check", "s.yaml"]).exits(1).says("chmod 600");
    project.sh("chmod 600 .env");
    project.troupe(&["check", "s.yaml"]).exits(0);
}
