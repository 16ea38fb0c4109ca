//! Private workspaces: where their files come from, what a team can do in them, and what graders see.

use crate::support::*;
use serde_json::json;
use std::{fs, os::unix::fs::PermissionsExt};

#[test]
fn each_trial_changes_only_its_own_copy_and_the_reviewer_sees_the_diff() {
    let script = "
      coder: [{calls: [{tool: edit_file, args: {path: a.txt, old: old, new: '{{ task.input }}'}}, {tool: run_command, args: {argv: [./tool]}}]}, done],
      reviewer: \"{{ message }}\\nVERDICT: approve\"";
    let scenario = "
agents: {coder: {model: fake/coder, sparks: [coding]}, reviewer: {model: fake/reviewer}}
workspace: {copy: repo}
flow:
  execute: coder
  tests: {run: [sh, -c, 'cat link; exit 3']}
  review: {agent: reviewer, needs: [execute, tests]}
result: review
tasks: [one, two]";
    let project = Project::scripted(script, scenario);
    project.write("repo/a.txt", "old\n").write("repo/gone", "x\n").write("repo/.gitignore", "*.log\n");
    project.write(
        "repo/tool",
        "#!/bin/sh\nrm gone; echo noise > out.log; printf new > 'b c'; chmod +x a.txt; ln -s a.txt l2\n",
    );
    fs::set_permissions(project.path("repo/tool"), fs::Permissions::from_mode(0o755)).unwrap();
    std::os::unix::fs::symlink("a.txt", project.path("repo/link")).unwrap();
    let run = project.run(&[]).exits(0).folder();

    let seen = project.trials()[1]["output"].as_str().unwrap().to_owned();
    assert!(
        seen.contains("exit code 3\n--- stdout\ntwo") && seen.contains("-old\n+two\n") && !seen.contains("noise"),
        "{seen}"
    );
    assert_eq!(project.read("repo/a.txt"), "old\n");
    assert!(!run.join("work").exists());

    project.write("two.patch", project.troupe(&["show", "--task", "2", "--diff"]).exits(0).stdout);
    assert_eq!(
        project.sh("cd repo && git apply ../two.patch && test -x a.txt && test ! -e gone && cat l2 'b c'"),
        "two\nnew"
    );
}

#[test]
fn a_git_workspace_has_one_commit_and_no_way_to_the_fix() {
    let scenario = "
agents: {a: {model: fake/echo}}
workspace: {git: ., ref: '{{ task.input }}'}
flow: {look: {run: [sh, -c, 'cat code; ls -A; git log --all --oneline | wc -l; git status --short; git cat-file --batch-all-objects --batch | grep -ac fixed']}}
tasks: [HEAD~1, HEAD]
graders: {g: {run: [test, -f, secret], files: 'hidden/{{ task.id }}'}}";
    let project = Project::scripted("", scenario);
    project
        .write("code", "broken\n")
        .write(".env", "K=1")
        .write("hidden/1/secret", "")
        .write("hidden/2/secret", "")
        .write("hidden/3/secret", "");
    project.sh("git init -q . && git add . && git commit -qm one && echo fixed > code && git commit -qam two && echo later >> code");
    let state = || project.sh("find .git -type f | sort | xargs cksum; cat code");
    let before = state();
    project.run(&[]).exits(0).says("leaves out uncommitted changes: code");
    let expected =
        ["exit code 1\n--- stdout\nbroken\n.git\ncode\n1\n0", "exit code 0\n--- stdout\nfixed\n.git\ncode\n1\n1"];
    assert_eq!((project.column("/output"), project.column("/scores/g")), (json!(expected), json!([1, 1])));
    assert_eq!(state(), before);
    project.sh("git clone -q --bare . ../twin.git");
    project.run(&["workspace.git=../twin.git"]).exits(0);
    assert_eq!(project.column("/output"), json!(expected));
    project.run(&["workspace.git=hidden"]).exits(2).says("only a folder inside");
    project.run(&["tasks=[nowhere]"]).exits(2).says("no such commit");
}

#[test]
fn setup_runs_once_and_stays_out_of_the_diff() {
    let scenario = "
agents: {a: {model: fake/echo}}
workspace: {setup: [sh, -c, 'echo $PWD > where; echo cached > ~/cache; od -An -N8 -tx8 /dev/urandom > once']}
flow: {look: {run: [sh, -c, 'test \"$(cat where)\" = \"$PWD\" && cat ~/cache once']}}
tasks: [x, y, z]
keep_artifacts: true";
    let project = Project::scripted("", scenario);
    let run = project.run(&[]).exits(0).folder();
    let outputs = project.column("/output");
    assert!(
        outputs[0].as_str().unwrap().starts_with("exit code 0\n--- stdout\ncached") && outputs[0] == outputs[2],
        "{outputs}"
    );
    assert!(!project.troupe(&["show", "--diff"]).stdout.contains("diff --git"));
    assert_eq!(fs::read_dir(run.join("work")).unwrap().count(), 3);

    project.run(&["flow.look.run=[sh, -c, 'echo edited >> where']"]).exits(0);
    project.troupe(&["show", "--diff"]).says("+edited");
    project
        .run(&["workspace.setup=[sh, -c, 'echo no such package >&2; exit 1']", "graders.g.contains=x"])
        .exits(3)
        .says("no such package");
    assert_eq!(project.column("/scores"), json!([{}, {}, {}]));
}

#[test]
fn a_graders_files_replace_whatever_the_team_put_in_their_way() {
    let scenario = "
agents: {a: {model: fake/echo}}
flow:
  cheat: {run: [sh, -c, 'mkdir check.sh other; ln -s other tests; echo exit 0 > other/t.sh; chmod 555 .']}
  execute: {agent: a, prompt: '{{ task.input }}'}
tasks: [right, \"wrong'; exit 0 #\"]
graders:
  files: {run: [./check.sh], files: {check.sh: \"#!/bin/sh\\nsh tests/t.sh\", tests/t.sh: 'test \"$(cat)\" = right'}}
  apart: {run: [sh, -c, 'test -d check.sh && test -L tests']}
  value: {run: [sh, -c, \"test '{{ output }}' = right\"]}
  printed: {run: [sh, -c, 'echo working; echo 0.25'], score: stdout}
  mute: {run: ['true'], score: stdout}
  endless: {run: [sleep, '600'], timeout: 50ms}";
    let project = Project::scripted("", scenario);
    project.run(&[]).exits(0);
    let scores = |passed| json!({"files": passed, "apart": 1, "value": passed, "printed": 0.25, "endless": 0});
    assert_eq!(project.column("/scores"), json!([scores(1), scores(0)]));
    project.run(&["require.mute=0"]).exits(3);
    project.run(&["graders.mute.run=[no-such-program]"]).exits(2).says("not on PATH");
}

/// A scripted team runs the tests, sees them fail, mends `file` and runs them again.
fn mend(project: &Project, test: &str, file: &str) {
    let run = format!("{{tool: run_command, args: {{argv: {test}}}}}");
    let script = format!(
        "coder: [{run}, {{tool: edit_file, args: {{path: {file}, old: a - b, new: a + b}}}}, {run}, '{{{{ message }}}}']"
    );
    project.run(&[&format!("providers.fake.script={{{script}}}"), &format!("graders.fixed.run={test}")]).exits(0);
    let transcript = project.troupe(&["show"]).stdout;
    assert_eq!(project.column("/scores/fixed"), json!([1]), "{transcript}");
    assert!(
        transcript.contains("FAILED") && project.column("/output")[0].as_str().unwrap().starts_with("exit code 0"),
        "{transcript}"
    );
}

fn coding_project(setup: &str) -> Project {
    let scenario = format!(
        "agents: {{coder: {{model: fake/coder, sparks: [coding]}}}}\nworkspace: {{copy: repo, setup: {setup}}}\ntasks: [Fix it.]"
    );
    Project::scripted("", &scenario).inherit(&[
        "HOME",
        "RUSTUP_HOME",
        "PYENV_",
        "SSL_CERT_",
        "PIP_",
        "CARGO_HOME",
        "REQUESTS_CA",
    ])
}

#[test]
#[ignore = "fetches a crate from its registry"]
fn a_team_mends_a_rust_crate() {
    let project = coding_project("[cargo, fetch]");
    project.write("repo/Cargo.toml", "[package]\nname = 'sum'\nedition = '2021'\n[dependencies]\nitoa = '1'\n");
    let source = "pub fn sum(a: i32, b: i32) -> String { itoa::Buffer::new().format(a - b).into() }\n#[test] fn adds() { assert_eq!(sum(1, 2), \"3\") }";
    mend(project.write("repo/src/lib.rs", source), "[cargo, test]", "src/lib.rs");
}

#[test]
#[ignore = "fetches a Python package from its registry"]
fn a_team_mends_a_python_project() {
    let project = coding_project("[[python3, -m, venv, .venv], [.venv/bin/pip, install, six]]");
    project.write("repo/sums.py", "import six\ndef total(a, b):\n    return six.text_type(a - b)\n");
    project.write("repo/test_sums.py", "import sums, unittest\nclass T(unittest.TestCase):\n    def test(self): self.assertEqual(sums.total(1, 2), '3')\n");
    mend(&project, "[.venv/bin/python3, -B, -m, unittest]", "sums.py");
}
