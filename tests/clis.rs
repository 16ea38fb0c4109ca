//! Agents that are programs, against stand-ins: ACP, Amp, toolboxes, presets and the doctor.

use crate::support::*;
use serde_json::{Value, json};

const PROGRAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs");

fn with_acp(settings: &str, rest: &str) -> Project {
    Project::new(&format!("agents: {{a: {{cli: [python3, {PROGRAMS}/acp_agent.py], {settings}}}}}\n{rest}"))
}

fn with_amp(scenario: &str) -> Project {
    let project = Project::new(scenario).env("AMP_CLI_BIN", &format!("{PROGRAMS}/amp.py"));
    project.write("one/greet", "#!/bin/sh\necho first").write("two/greet", "#!/bin/sh\necho second");
    project.sh("chmod +x */greet");
    project
}

fn reports(project: &Project) -> Vec<Value> {
    project.trials().iter().map(|trial| serde_json::from_str(trial["output"].as_str().unwrap()).unwrap()).collect()
}

#[test]
fn a_cli_gets_its_stack_and_mode_and_its_work_is_recorded_and_replayed() {
    let rest = "tasks: ['do $ echo $OWN_KEY $OPENAI_API_KEY > made; cat made']\ngraders: {g: {run: [grep, -x, 'a-secret-of-its-own', made]}}";
    let project =
        with_acp("instructions: Be brief., agentMode: b, env: [OWN_KEY], seed: 1, price: {input: 1, output: 10}", rest)
            .env("OWN_KEY", "a-secret-of-its-own")
            .env("OPENAI_API_KEY", "somebody-elses-key");
    project.troupe(&["run", "s.yaml"]).exits(0).says("(estimated)").says("Not applied to python3: seed");
    let (trial, report) = (&project.trials()[0], &reports(&project)[0]);
    assert_eq!((&report["mode"], &trial["agent_mode"], &trial["scores"]["g"]), (&json!("b"), &json!("b"), &json!(1)));
    assert!(report["prompt"].as_str().unwrap().starts_with("Be brief.\n\ndo $"));
    assert_eq!(
        [&trial["cost_usd"], &trial["input_tokens"], &trial["tools_used"], &trial["clis"]],
        [&json!(0.002), &json!(1000), &json!(["execute"]), &json!(["python3 1.2"])]
    );
    let shown = project.troupe(&["show"]).says("execute returned").stdout;
    assert!(!shown.split("changes to the workspace").next().unwrap().contains("a-secret-of-its-own"), "{shown}");
    project.troupe(&["replay"]).exits(0);
    project.run(&["agents.a.agent_mode=c"]).exits(3).says("its modes are [a, b]");
}

#[test]
fn a_turn_that_a_denial_ends_is_continued_and_counted() {
    let project = with_acp("", "tasks: ['do $ git push --force']");
    assert_eq!(project.run(&[]).exits(0).json()["variants"][0]["denials"], 1);
    assert!(reports(&project)[0]["prompt"].as_str().unwrap().contains("was refused"));
    project.troupe(&["replay"]).exits(0);
}

#[test]
fn a_parked_request_is_answered_after_a_resume() {
    let project = with_acp("", "approvals: pause\ntasks: ['do $ git push']");
    project.run(&[]).exits(3);
    project.troupe(&["approve", "latest", "--all"]).exits(0);
    project.troupe(&["resume"]).exits(0);
    assert_eq!((project.column("/denials"), project.column("/tools_used")), (json!([0]), json!([["execute"]])));
}

#[test]
fn a_crash_and_a_hang_go_on_in_the_loaded_session() {
    let project = with_acp("idle_timeout: 5s", "tasks: [do crash, do hang]");
    project.run(&[]).exits(0);
    for report in reports(&project) {
        assert!(report["loaded"] == true && report["prompt"].as_str().unwrap().contains("interrupted"), "{report}");
    }
    project.troupe(&["replay"]).exits(0);
}

#[test]
fn a_fork_tells_a_new_session_what_was_said() {
    let project = with_acp("", "flow: {first: a, second: {agent: a, prompt: Again.}}\ntasks: [Remember the lantern.]");
    project.run(&[]).exits(0);
    assert_eq!(reports(&project)[0]["prompt"], "Again.");
    project.troupe(&["fork", "latest", "--at", "second"]).exits(0);
    assert!(reports(&project)[0]["prompt"].as_str().unwrap().contains("Remember the lantern."));
}

#[test]
fn a_failed_login_is_an_error_and_budgets_stop_a_cli_between_turns() {
    let project = with_acp(
        "price: {input: 100, output: 100}",
        "flow: {one: a, two: a}\ntasks: [do fail]\ngraders: {g: {contains: x}}",
    );
    project.run(&[]).exits(3).says("cannot log in");
    assert_eq!(project.column("/scores"), json!([{}]));
    project.run(&["tasks=[x]", "limits.max_tokens=500"]).exits(0);
    assert_eq!((project.column("/outcome"), project.column("/input_tokens")), (json!(["max_tokens"]), json!([1000])));
    let capped = project.run(&["tasks=[x]", "repeats=9", "limits.max_cost=2.5"]).exits(3).json();
    assert!((0.3..=2.5).contains(&capped["cost_usd"].as_f64().unwrap()), "{capped}");
}

#[test]
fn amp_gets_its_mode_toolbox_servers_and_thread() {
    let project = with_amp(
        "agents: {amp: {cli: amp, toolboxPath: [./one, ./two], agentMode: x, mcp: {docs: [cat]}}}
flow: {plan: amp, execute: amp}\ntasks: [x]\nvariants: {agentMode: [default, 'geppetto:main']}",
    )
    .env("OPENAI_API_KEY", "not-for-amp");
    project.run(&[]).exits(0);
    for (report, trial) in reports(&project).iter().zip(project.trials()) {
        let (env, toolbox) = (&report["env"], report["env"]["AMP_TOOLBOX"].as_str().unwrap());
        assert_eq!(
            report["argv"],
            json!(["threads", "continue", "T-1", "--execute", "--stream-json", "--stream-json-input"])
        );
        assert_eq!(
            (&env["AMP_EXPERIMENTAL_AGENT_MODE"], &report["greeting"]),
            (&trial["agent_mode"], &json!("second"))
        );
        assert!(env["PATH"].as_str().unwrap().contains(toolbox) && !std::path::Path::new(toolbox).exists());
        assert!(env["OPENAI_API_KEY"].is_null() && env["AMP_MCP_CONFIG"].as_str().unwrap().contains("docs"));
        assert_eq!((&trial["tools_available_count"], &trial["input_tokens"]), (&json!(2), &json!(60)));
        assert!(trial["toolbox_path"].as_str().unwrap().ends_with("/two"));
    }
    let project = project.env("TROUPE_ENV", "ci");
    project.run(&[]).exits(2).says("TROUPE_ENABLE_TOOLBOXES");
    let project = project.env("TROUPE_ENABLE_TOOLBOXES", "1");
    project.run(&[]).exits(0);
    project.sh("ln -s ../s.yaml two/answers");
    project.run(&[]).exits(2).says("leads out of its root");
}

#[test]
fn our_own_agent_calls_a_toolbox_from_a_preset() {
    let script = "a: [{tool: tb__shout, args: {word: '{{ task.input }}'}}, '{{ message }}']";
    let project = Project::scripted(script, "agents: {a: {preset: p.json}}\ntasks: [hello]");
    let preset = json!({"models": ["fake/a"], "alloy": "standard", "tools": ["git", "browser"], "toolboxPath": "box", "limits": {"max_turns": 2}});
    let tool = "#!/bin/sh\nif [ $TOOLBOX_ACTION = describe ]; then printf 'name: shout\\nword: string what to shout\\n'; else tr a-z A-Z; fi";
    project.write("p.json", preset.to_string()).write("box/bin/shout", tool).sh("chmod +x box/bin/shout");
    project.troupe(&["run", "s.yaml"]).exits(0).says("`alloy`").says("`browser`");
    assert_eq!(
        (project.column("/output"), project.column("/tools_available_count")),
        (json!(["WORD: HELLO\n"]), json!([2]))
    );
    project.write("p.json", preset.to_string().replace(":2", ":1")).run(&[]).exits(0);
    assert_eq!(project.column("/outcome"), json!(["max_turns"]));
}

#[test]
fn the_doctor_and_a_run_name_what_is_missing_and_its_fix() {
    let project = Project::new("agents: {coder: {cli: gemini}}\ntasks: [x]");
    let bin = project.path("node_modules/g");
    project.write("node_modules/g/gemini", "#!/bin/sh").write("node_modules/g/package.json", r#"{"version": "0.9.0"}"#);
    project.sh("chmod +x node_modules/g/gemini");
    let project = project.env("PATH", "/nowhere");
    project.run(&[]).exits(2).says("`coder` is unavailable").says("@google/gemini-cli");
    let status =
        |project: &Project| project.troupe(&["doctor", "s.yaml", "--json"]).exits(1).json()[0]["status"].clone();
    assert_eq!(status(&project), "missing");
    let project = project.env("PATH", bin.to_str().unwrap());
    assert_eq!(status(&project), "outdated");
    project.write("node_modules/g/package.json", r#"{"version": "0.100.0"}"#);
    assert_eq!(status(&project), "not_logged_in");
    project.troupe(&["doctor"]).exits(0).says("export OPENAI_API_KEY").says("sandbox");

    let server = Server::sequence(vec![Response::text("OK"), Response::json(401, json!({}))]);
    let project = Project::served(&server, "agents: {a: {model: lab/a}}\ntasks: [x]");
    for (arguments, code, calls) in [
        (&["doctor", "s.yaml"][..], 0, 0),
        (&["doctor", "s.yaml", "--test"], 0, 1),
        (&["doctor", "s.yaml", "--test"], 1, 2),
    ] {
        project.troupe(arguments).exits(code);
        assert_eq!(server.received().len(), calls);
    }
}
