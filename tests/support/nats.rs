//! A real NATS server, and workers that share no folder with their run.

use super::{Peer, Project, Running, free_port};
use std::process::Command;

pub struct Nats {
    pub url: String,
    pub port: u16,
    store: tempfile::TempDir,
    arguments: Vec<String>,
    process: Option<Peer>,
}

/// Dropping it is a SIGKILL.
pub struct Worker(pub Running, pub Project);

impl Nats {
    pub fn start(arguments: &[&str]) -> Self {
        let (port, arguments) = (free_port(), arguments.iter().map(ToString::to_string).collect());
        let mut nats = Self {
            url: format!("nats://127.0.0.1:{port}"),
            port,
            store: tempfile::tempdir().unwrap(),
            arguments,
            process: None,
        };
        nats.restart();
        nats
    }

    /// By SIGKILL.
    pub fn stop(&mut self) {
        self.process = None;
    }

    pub fn restart(&mut self) {
        self.stop();
        let mut server = Command::new("/usr/sbin/nats-server");
        server
            .args(["--jetstream", "--addr", "127.0.0.1", "--port", &self.port.to_string(), "--store_dir"])
            .arg(self.store.path());
        self.process = Some(Peer::start(server.args(&self.arguments), self.port));
    }

    pub fn worker(&self, arguments: &[&str]) -> Worker {
        self.worker_in(Project::new(""), arguments)
    }

    pub fn worker_in(&self, project: Project, arguments: &[&str]) -> Worker {
        Worker(project.spawn(&[&["worker", "--nats", &self.url], arguments].concat()).until("Ready for"), project)
    }

    pub fn run(&self, project: &Project) -> Running {
        project.spawn(&["run", "s.yaml", "--json", "--nats", &self.url])
    }
}
