//! A scratch project to run `troupe` in.

mod host;
mod nats;
mod processes;
mod server;

pub use host::*;
pub use nats::*;
pub use processes::*;
pub use server::{Received, Response, Server};

use serde_json::Value;
use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

pub struct Project {
    scratch: tempfile::TempDir,
    variables: Vec<(String, String)>,
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    /// With `scenario` as `s.yaml`.
    pub fn new(scenario: &str) -> Self {
        let project = Self { scratch: tempfile::tempdir().unwrap(), variables: Vec::new() };
        project.write("s.yaml", scenario);
        project
    }

    /// With the provider `lab` at `server`.
    pub fn served(server: &Server, scenario: &str) -> Self {
        Self::new(&format!("providers: {{lab: {{api: openai-chat, base_url: '{}'}}}}\n{scenario}", server.url))
    }

    /// With a provider `fake` that has `script`.
    pub fn scripted(script: &str, scenario: &str) -> Self {
        Self::new(&format!("providers: {{fake: {{api: scripted, script: {{{script}}}}}}}\n{scenario}"))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join("project").join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// Passes on those of the test's own variables that start with any of `prefixes`.
    pub fn inherit(mut self, prefixes: &[&str]) -> Self {
        self.variables
            .extend(std::env::vars().filter(|(name, _)| prefixes.iter().any(|prefix| name.starts_with(prefix))));
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_troupe"));
        command.args(arguments);
        command
    }

    pub fn program(&self, name: &str) -> Command {
        let mut command = Command::new(name);
        command.current_dir(self.path("")).stdin(Stdio::null()).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.scratch.path().join("home"));
        command.env("TROUPE_HOME", self.scratch.path().join("state")).envs(self.variables.clone());
        // Set while coverage is measured.
        command.envs(std::env::vars().filter(|(name, _)| name == "LLVM_PROFILE_FILE"));
        command
    }

    pub fn troupe(&self, arguments: &[&str]) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    /// Runs `s.yaml` with each of `sets`.
    pub fn run(&self, sets: &[&str]) -> Ran {
        let sets = sets.iter().flat_map(|set| ["--set", set]);
        self.troupe(&Vec::from_iter(["run", "s.yaml", "--json"].into_iter().chain(sets)))
    }

    /// The latest run's trials.
    pub fn trials(&self) -> Vec<Value> {
        self.troupe(&["export", "latest", "--format", "jsonl"]).exits(0).lines()
    }

    /// One field of each trial of the latest run.
    pub fn column(&self, pointer: &str) -> Value {
        self.trials().iter().map(|trial| trial.pointer(pointer).cloned().unwrap_or_default()).collect()
    }
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// That of the run whose results these are.
    pub fn folder(&self) -> PathBuf {
        self.json()["folder"].as_str().unwrap().into()
    }

    pub fn lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

pub fn example(name: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios/examples").join(name).display().to_string()
}
