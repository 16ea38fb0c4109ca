//! Other programs around a test: servers, shells and a terminal.

use super::Project;
pub use rustix::process::Signal;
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

/// troupe in the background, with its stderr so far.
pub struct Running(Peer, Vec<u8>);

impl Running {
    pub fn id(&self) -> u32 {
        self.0.0.id()
    }

    pub fn has_ended(&mut self) -> bool {
        self.0.0.try_wait().unwrap().is_some()
    }

    pub fn signal(mut self, signal: Signal) -> Self {
        if !self.has_ended() {
            rustix::process::kill_process(rustix::process::Pid::from_child(&self.0.0), signal).unwrap();
        }
        self
    }

    pub fn until(mut self, said: &str) -> Self {
        read_until(self.0.0.stderr.as_mut().unwrap(), &mut self.1, said);
        self
    }

    pub fn finish(mut self) -> super::Ran {
        let (child, mut stdout) = (&mut self.0.0, Vec::new());
        child.stderr.as_mut().unwrap().read_to_end(&mut self.1).unwrap();
        child.stdout.as_mut().unwrap().read_to_end(&mut stdout).unwrap();
        std::process::Output { status: child.wait().unwrap(), stdout, stderr: self.1 }.into()
    }
}

fn read_until(stream: &mut impl Read, seen: &mut Vec<u8>, text: &str) {
    let mut byte = [0];
    while !seen.ends_with(text.as_bytes()) {
        stream.read_exact(&mut byte).unwrap_or_else(|_| panic!("no {text:?} in {}", String::from_utf8_lossy(seen)));
        seen.extend(byte);
    }
}

/// Holds a server's reply until the test lets it go.
#[derive(Clone, Default)]
pub struct Latch(std::sync::Arc<std::sync::OnceLock<()>>);

impl Latch {
    pub fn open(&self) {
        self.0.get_or_init(|| ());
    }

    pub fn then<T>(&self, value: T) -> T {
        self.0.wait();
        value
    }
}

pub struct Terminal(Peer);

impl Terminal {
    pub fn shows(&mut self, text: &str) {
        read_until(self.0.0.stdout.as_mut().unwrap(), &mut Vec::new(), text);
    }

    pub fn answer(&mut self, prompt: &str, answer: &str) {
        self.shows(prompt);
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

    pub fn spawn(&self, arguments: &[&str]) -> Running {
        Running(
            Peer(self.command(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()),
            Vec::new(),
        )
    }

    pub fn in_terminal(&self, arguments: &str) -> Terminal {
        let line = format!("{} {arguments}", env!("CARGO_BIN_EXE_troupe"));
        let mut script = self.program("script");
        script.args(["-qec", &line, "/dev/null"]).env("TERM", "xterm").stdin(Stdio::piped()).stdout(Stdio::piped());
        Terminal(Peer(script.spawn().unwrap()))
    }
}
