//! Tools that talk to programs which we did not write: OpenSSH's server, and the reference MCP servers.

use crate::support::*;
use serde_json::json;
use std::process::Command;

#[test]
#[ignore = "needs OpenSSH's sshd"]
fn ssh_reaches_only_known_hosts_and_sends_no_shell_syntax() {
    let script = "a: [{tool: ssh, args: {profile: '{{ task.profile }}', argv: ['{{ task.program }}', '{{ task.input }}']}}, '{{ message }}']";
    let port = free_port();
    let scenario = format!(
        "
agents: {{a: {{model: fake/a, tools: [ssh]}}}}
ssh:
  box: {{host: 127.0.0.1, port: {port}, identity_file: key, known_hosts: known hosts, allow: [echo]}}
  stranger: {{host: 127.0.0.1, port: {port}, identity_file: key, known_hosts: empty, allow: [echo]}}
tasks:
  - {{profile: box, program: echo, input: \"$HOME; it's `id` *\"}}
  - {{profile: box, program: uname, input: -s}}
  - {{profile: stranger, program: echo, input: hello}}
  - {{profile: -oProxyCommand=x, program: echo, input: hello}}"
    );
    let project = Project::scripted(script, &scenario);
    project.sh(&format!(
        "ssh-keygen -qt ed25519 -N '' -f key && ssh-keygen -qt ed25519 -N '' -f host && touch empty && echo [127.0.0.1]:{port} $(cat host.pub) > 'known hosts'"
    ));
    let (host_key, keys) = (project.path("host"), project.path("key.pub"));
    let settings = format!(
        "ListenAddress 127.0.0.1:{port}\nHostKey {}\nAuthorizedKeysFile {}\nStrictModes no\nPidFile none\n",
        host_key.display(),
        keys.display()
    );
    project.write("sshd_config", settings);
    let _sshd = Peer::start(Command::new("/usr/sbin/sshd").arg("-Def").arg(project.path("sshd_config")), port);
    project.run(&[]).exits(0);
    let told = project.column("/output");
    assert_eq!(told[0], "exit code 0\n--- stdout\n$HOME; it's `id` *");
    for (index, expected) in [(1, "nobody to ask"), (2, "Host key verification failed"), (3, "there is no profile")] {
        assert!(told[index].as_str().unwrap().contains(expected), "{}", told[index]);
    }
}

#[test]
#[ignore = "needs the reference MCP filesystem server"]
fn an_mcp_server_on_stdio_works_in_the_sandbox() {
    let script = "a: [
        {tool: fs__write_file, args: {path: new.txt, content: through MCP}},
        {tool: fs__read_text_file, args: {path: '{{ task.input }}'}}, '{{ message }}']";
    let server = peer("node_modules/.bin/mcp-server-filesystem");
    let project = Project::scripted(
        script,
        &format!(
            "agents: {{a: {{model: fake/a, mcp: {{fs: [{server}, ., /]}}}}}}\ngraders: {{g: {{run: [test, -f, new.txt]}}}}"
        ),
    );
    project.run(&[&format!("tasks=[new.txt, {}]", project.path("s.yaml").display())]).exits(0);
    let trials = project.trials();
    assert_eq!((&trials[0]["output"], &trials[0]["scores"]["g"]), (&json!("through MCP"), &json!(1)));
    assert_eq!(trials[0]["tools_used"], json!(["fs__write_file", "fs__read_text_file"]));
    assert!(
        trials[1]["output"].as_str().unwrap().starts_with("Error: "),
        "the server was told that it may read /, and the sandbox says no"
    );
    project.run(&["tasks=[x]", "agents.a.mcp.fs=[sh, -c, 'echo bad flag >&2']"]).exits(3).says("bad flag");
}

#[test]
#[ignore = "needs the reference MCP server `everything`"]
fn an_mcp_server_on_http_changes_nothing_unasked() {
    let port = free_port();
    let _server = Peer::start(
        Command::new(peer("node_modules/.bin/mcp-server-everything"))
            .arg("streamableHttp")
            .env("PORT", port.to_string()),
        port,
    );
    let script = "a: [{tool: 'all__{{ task.input }}', args: {message: hello}}, '{{ message }}']";
    let scenario = format!(
        "agents: {{a: {{model: fake/a, mcp: {{all: {{url: 'http://127.0.0.1:{port}/mcp'}}}}}}}}\ntasks: [echo, toggle-simulated-logging]"
    );
    let project = Project::scripted(script, &scenario);
    project.run(&[]).exits(0);
    assert_eq!((&project.column("/output")[0], project.column("/denials")), (&json!("Echo: hello"), json!([0, 1])));
    project.run(&["agents.a.mcp.all.allow=[toggle-simulated-logging]"]).exits(0);
    assert_eq!(project.column("/denials"), json!([0, 0]));
}
