//! Other programs around a test: servers, shells and a terminal.

use super::Project;
use std::{
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

/// A process that ends with the test.
pub struct Peer(pub Child);

impl Peer {
    pub fn start(command: &mut Command, port: u16) -> Self {
        let child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let peer =
            Self(child.unwrap_or_else(|error| panic!("{command:?} is missing, and .ci/run installs it: {error}")));
        eventually("the peer to listen", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        peer
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A file that `.ci/run` installs.
pub fn peer(name: &str) -> String {
    format!("{}/{name}", std::env::var("TROUPE_TEST_PEERS").expect("set TROUPE_TEST_PEERS as .ci/run does"))
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(60), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub struct Terminal(Peer);

impl Terminal {
    pub fn answer(&mut self, prompt: &str, answer: &str) {
        let (mut screen, mut byte) = (Vec::new(), [0]);
        while !screen.ends_with(prompt.as_bytes()) {
            let read = self.0.0.stdout.as_mut().unwrap().read_exact(&mut byte);
            read.unwrap_or_else(|_| panic!("no {prompt:?} in {}", String::from_utf8_lossy(&screen)));
            screen.extend(byte);
        }
        writeln!(self.0.0.stdin.as_mut().unwrap(), "{answer}").unwrap();
    }

    pub fn finish(mut self) {
        self.0.0.stdout.as_mut().unwrap().read_to_end(&mut Vec::new()).unwrap();
        assert!(self.0.0.wait().unwrap().success());
    }
}

impl Project {
    /// What `script` prints, run in the project.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let identity = ["AUTHOR_NAME", "AUTHOR_EMAIL", "COMMITTER_NAME", "COMMITTER_EMAIL"]
            .map(|name| (format!("GIT_{name}"), "test"));
        super::Ran::from(self.program("sh").args(["-c", script]).envs(identity).output().unwrap()).exits(0).stdout
    }

    pub fn in_terminal(&self, arguments: &str) -> Terminal {
        let line = format!("{} {arguments}", env!("CARGO_BIN_EXE_troupe"));
        let mut script = self.program("script");
        script.args(["-qec", &line, "/dev/null"]).env("TERM", "xterm").stdin(Stdio::piped()).stdout(Stdio::piped());
        Terminal(Peer(script.spawn().unwrap()))
    }
}
