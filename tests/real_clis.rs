//! The real coding CLIs, each with a fresh home and a dummy key, in a network that has only a model on loopback.

use crate::support::*;
use serde_json::json;

const SCENARIO: &str = "
providers: {lab: {api: openai-chat, base_url: 'http://127.0.0.1:8099/v1'}}
agents: {planner: {model: lab/a}, coder: {sparks: [coding]}, reviewer: {model: lab/a}}
workspace: {git: repo}
flow: {plan: planner, execute: coder, review: reviewer}
tasks: ['RUN[echo more >> notes.txt; cat notes.txt]']
variants: {coder.cli: [claude, codex, copilot, gemini, opencode]}
limits: {max_parallel: 4}
graders: {changed: {run: [grep, -c, more, notes.txt], score: stdout}}";

fn project() -> Project {
    let url = "http://127.0.0.1:8099";
    let opencode = json!({"model": "anthropic/claude-sonnet-4-5", "provider": {"anthropic": {"options": {"baseURL": format!("{url}/v1"), "apiKey": "dummy-key"}}}});
    let project = Project::new(SCENARIO);
    project.sh("git init -q repo && cd repo && echo some > notes.txt && git add . && git -c user.name=t -c user.email=t@example.com commit -qm t");
    let codex = format!(
        "model = 'gpt-5.5'\nmodel_provider = 'lab'\n[model_providers.lab]\nname = 'lab'\nbase_url = '{url}/v1'\nenv_key = 'LAB_KEY'\nwire_api = 'responses'"
    );
    project.write("../home/.codex/config.toml", codex);
    let variables = [
        ("PATH", &*format!("{}:{}:/usr/bin:/bin", peer("node/bin"), peer("clis/node_modules/.bin"))),
        ("ANTHROPIC_BASE_URL", url),
        ("GOOGLE_GEMINI_BASE_URL", url),
        ("GEMINI_MODEL", "gemini-2.5-pro"),
        ("COPILOT_PROVIDER_BASE_URL", &format!("{url}/v1")),
        ("COPILOT_OFFLINE", "true"),
        ("COPILOT_MODEL", "gpt-4.1"),
        ("OPENCODE_CONFIG_CONTENT", &opencode.to_string()),
        ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
    ];
    let keys =
        ["ANTHROPIC_API_KEY", "LAB_KEY", "COPILOT_PROVIDER_API_KEY", "GEMINI_API_KEY"].map(|name| (name, "dummy-key"));
    variables.into_iter().chain(keys).fold(project, |project, (name, value)| project.env(name, value))
}

fn isolated(project: &Project, variables: &[(&str, &str)], arguments: &[&str]) -> Ran {
    isolate(env!("CARGO_BIN_EXE_troupe"), project, variables, arguments)
}

fn isolate(program: &str, project: &Project, variables: &[(&str, &str)], arguments: &[&str]) -> Ran {
    let (mut command, script) =
        (project.program("unshare"), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/isolated.py"));
    command.args((!rustix::process::geteuid().is_root()).then_some("--map-root-user"));
    command.args(["--net", "python3", script, program]).args(arguments);
    command.envs(variables.iter().copied()).output().unwrap().into()
}

#[test]
#[ignore = "needs the coding CLIs and a network namespace"]
fn each_cli_asks_the_gate_and_changes_a_git_workspace() {
    let project = project();
    isolated(&project, &[], &["run", "s.yaml"]).exits(0);
    for trial in project.trials() {
        assert!(trial["scores"]["changed"] == 1 && trial["outcome"] == "approved", "{trial}");
        assert!(trial["input_tokens"].as_u64() >= Some(3000) && trial["tools_used"] != json!([]), "{trial}");
    }
    project.troupe(&["show", "--variant", "coder.cli=codex"]).says("returned\n  │ some");
    let asked = project.troupe(&["audit", "export"]).lines();
    assert_eq!(
        asked.iter().filter(|line| line["subject"].as_str().unwrap().contains("echo more")).count(),
        5,
        "{asked:?}"
    );
    project.troupe(&["replay"]).exits(0);

    isolated(&project, &[], &["run", "s.yaml", "--set", "tasks=['RUN[git push --force]']"]).exits(0);
    assert_eq!(project.column("/denials"), json!([1, 1, 1, 1, 1]));
}

#[test]
#[ignore = "needs the coding CLIs and a network namespace"]
fn the_matrix_survives_killed_clis_and_a_killed_troupe() {
    let project = project();
    let four = ["run", "s.yaml", "--set", "variants.coder.cli=[claude, codex, copilot, gemini]"];
    isolated(&project, &[("KILL", "cli")], &four).exits(0);
    project.troupe(&["show"]).says("restarted");
    assert_ne!(isolated(&project, &[("KILL", "command")], &four).code, 0);
    isolated(&project, &[], &["resume"]).exits(0);
    assert!(project.trials().iter().all(|trial| trial["scores"]["changed"].as_u64() >= Some(1)));
}

#[test]
#[ignore = "needs the coding CLIs and a network namespace"]
fn a_bad_key_is_never_an_answer() {
    let project = project();
    isolated(&project, &[("REFUSE", "1")], &["run", "s.yaml", "--set", "flow={execute: coder}"]).exits(3);
    for trial in project.trials() {
        assert!(trial["error"].as_str().is_some_and(|error| error.contains("cannot log in")), "{trial}");
    }
}

#[test]
#[ignore = "needs the coding CLIs and a network namespace"]
fn two_clients_steer_a_cli_through_a_killed_host() {
    // The clients must be in the host's network, so the test starts itself again there.
    if std::env::var_os("IS_ISOLATED").is_none() {
        let (tests, name) =
            (std::env::current_exe().unwrap(), "real_clis::two_clients_steer_a_cli_through_a_killed_host");
        let variables = [("IS_ISOLATED", "1"), ("TROUPE_TEST_PEERS", &*peer(""))];
        isolate(tests.to_str().unwrap(), &project(), &variables, &["--ignored", "--exact", name])
            .exits(0)
            .says("1 passed");
        return;
    }
    for cli in ["claude", "codex"] {
        let project = project();
        project.write("s.yaml", format!("agents: {{a: {{cli: {cli}}}}}"));
        crate::tui::steer_together(
            &project,
            ["RUN[echo 1 >> log]", "RUN[echo 2 >> log]", "RUN[echo 3 >> log]"],
            "All done",
        );
    }
}
