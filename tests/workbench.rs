//! The workbench in Chromium, as the binary serves it. Each walk under `workbench/web/tests` has its own host and mock model.

use crate::support::Ran;
use std::process::Command;

fn walk(name: &str) {
    let mut node = Command::new("node");
    node.args(["--import", "tsx", "--test-reporter=spec", &format!("tests/{name}.test.ts")])
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/workbench/web"))
        .env("TROUPE_BINARY", env!("CARGO_BIN_EXE_troupe"))
        .env_remove("TROUPE_WEB_DIST");
    let Ran { code, stdout, stderr } = node.output().unwrap().into();
    assert!(code == 0 && stdout.contains('✔'), "{stdout}{stderr}\nThe walks need `npm ci` in workbench/web.");
}

#[test]
#[ignore = "needs Chromium and Playwright"]
fn an_operator_goes_from_the_toolchain_to_a_commit_a_replay_and_a_fork() {
    walk("path");
}

#[test]
#[ignore = "needs Chromium and Playwright"]
fn runs_are_steered_and_compared_and_share_one_inbox() {
    walk("runs");
}

#[test]
#[ignore = "needs Chromium and Playwright"]
fn a_chat_keeps_hostile_text_as_text_and_outlives_its_host() {
    walk("chat");
}
