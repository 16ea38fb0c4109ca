//! Troupe's side: starts a launcher, feeds and drains its command, and waits for everything to be gone.

use crate::{
    Captured, Sandbox,
    capture::Capture,
    platform,
    protocol::{self, Report, Request},
};
use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};
use std::{
    io,
    os::fd::{AsFd, OwnedFd},
    path::PathBuf,
    process::Stdio,
    time::Duration,
};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::UnixStream,
    process::{ChildStderr, ChildStdin, ChildStdout, Command},
};

/// How long to read on after the last descendant. An unconfined command can hand its output to an outsider.
const LINGER: Duration = Duration::from_secs(1);

/// A command, and how to start it.
#[derive(Clone, Default)]
pub struct Launch {
    pub argv: Vec<String>,
    /// Troupe's own if empty.
    pub cwd: PathBuf,
    /// The whole environment.
    pub env: Vec<(String, String)>,
    /// Without one, the command is owned but not confined.
    pub sandbox: Option<Sandbox>,
    /// A program that calls [`crate::launch_if_asked`]; this executable by default.
    pub launcher: Option<PathBuf>,
}

/// A command whose descendants are all gone.
#[derive(Clone, Debug)]
pub struct Finished {
    pub exit: Exit,
    pub stdout: Captured,
    pub stderr: Captured,
}

/// How a command ended. As in a shell, a missing program is code 127, and one that cannot be started 126.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    TimedOut,
}

/// A running command. Dropping it kills all its descendants.
#[derive(Debug)]
pub struct Child {
    pub stdin: Option<ChildStdin>,
    pub stdout: Option<ChildStdout>,
    pub stderr: Option<ChildStderr>,
    launcher: tokio::process::Child,
    control: BufReader<UnixStream>,
}

impl Launch {
    /// Runs the command until every descendant is gone, keeping `keep` bytes at each end of each output.
    ///
    /// Dropping the future kills them all. An error means that the launcher or the sandbox failed, never the command.
    pub async fn run(&self, stdin: &[u8], timeout: Duration, keep: usize) -> io::Result<Finished> {
        let mut child = self.spawn().await?;
        let (input, output, errors) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (mut stdout, mut stderr) = (Capture::new(keep), Capture::new(keep));
        let exit = {
            let feed = async {
                if let Some(mut input) = input {
                    // A command need not read its input.
                    let _ = input.write_all(stdin).await;
                }
            };
            let streams = async { tokio::join!(feed, stdout.drain(output), stderr.drain(errors)) };
            let end = child.finish(timeout);
            tokio::pin!(streams, end);
            tokio::select! {
                _ = &mut streams => end.await?,
                exit = &mut end => {
                    let _ = tokio::time::timeout(LINGER, streams).await;
                    exit?
                }
            }
        };
        Ok(Finished { exit, stdout: stdout.finish(), stderr: stderr.finish() })
    }

    /// Starts the command with its three streams piped, and returns once it is confined.
    pub async fn spawn(&self) -> io::Result<Child> {
        self.start(None).await
    }

    /// Like [`Self::spawn`], with `terminal` as the command's three streams and its controlling terminal.
    ///
    /// The launcher holds the terminal open until every descendant is gone.
    pub async fn spawn_on(&self, terminal: OwnedFd) -> io::Result<Child> {
        self.start(Some(terminal)).await
    }

    async fn start(&self, terminal: Option<OwnedFd>) -> io::Result<Child> {
        let confinement = match &self.sandbox {
            Some(sandbox) => Some((sandbox.clone(), platform::support().map_err(io::Error::other)?)),
            None => None,
        };
        let request = Request {
            argv: self.argv.clone(),
            cwd: self.cwd.clone(),
            env: self.env.clone(),
            on_terminal: terminal.is_some(),
            confinement,
        };
        let request = protocol::line(&request)?;
        let mut child = self.start_launcher(terminal)?;
        // If the launcher is gone already, its report or its status says more than this error would.
        let _ = child.control.write_all(&request).await;
        match child.report().await? {
            Report::Started => Ok(child),
            _ => Err(io::Error::other("the launcher was killed before its command started")),
        }
    }

    fn start_launcher(&self, terminal: Option<OwnedFd>) -> io::Result<Child> {
        let program = self.launcher.clone().map_or_else(platform::executable, Ok)?;
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        let (input, stdin, stdout, stderr) = match terminal {
            Some(terminal) => (terminal.try_clone()?, None, terminal.try_clone()?.into(), terminal.into()),
            None => {
                let (input, stdin) = io::pipe()?;
                (input.into(), Some(ChildStdin::from_std(OwnedFd::from(stdin).into())?), Stdio::piped(), Stdio::piped())
            }
        };
        protocol::send_input(&ours, input.as_fd())?;
        ours.set_nonblocking(true)?;
        let control = BufReader::with_capacity(256, UnixStream::from_std(ours)?);
        let mut launcher = Command::new(&program)
            .arg0("troupe")
            .arg(protocol::ARGUMENT)
            .env_clear()
            .stdin(OwnedFd::from(theirs))
            .stdout(stdout)
            .stderr(stderr)
            .spawn()
            .map_err(|error| io::Error::new(error.kind(), format!("cannot start {}: {error}", program.display())))?;
        Ok(Child { stdin, stdout: launcher.stdout.take(), stderr: launcher.stderr.take(), launcher, control })
    }
}

impl Child {
    /// Takes its three streams.
    pub fn pipes(&mut self) -> io::Result<(ChildStdin, ChildStdout, ChildStderr)> {
        match (self.stdin.take(), self.stdout.take(), self.stderr.take()) {
            (Some(stdin), Some(stdout), Some(stderr)) => Ok((stdin, stdout, stderr)),
            _ => Err(io::Error::other("it has no pipes")),
        }
    }

    /// Kills all descendants, and waits until they are gone.
    pub async fn stop(self) {
        let Self { stdin, stdout, stderr, mut launcher, control } = self;
        drop((control, stdin, stdout, stderr));
        // An unconfined command may have stopped it.
        if let Some(pid) = launcher.id().and_then(|id| Pid::from_raw(id as i32)) {
            let _ = kill_process(pid, Signal::CONT);
        }
        let _ = launcher.wait().await;
    }

    async fn finish(mut self, timeout: Duration) -> io::Result<Exit> {
        if tokio::time::timeout(timeout, self.launcher.wait()).await.is_err() {
            self.stop().await;
            return Ok(Exit::TimedOut);
        }
        self.wait().await
    }

    /// Waits until the command has ended and all its descendants are gone. It answers once.
    pub async fn wait(&mut self) -> io::Result<Exit> {
        self.launcher.wait().await?;
        match self.report().await? {
            Report::Ended(exit) => Ok(exit),
            _ => Err(io::Error::other("the launcher started its command twice")),
        }
    }

    async fn report(&mut self) -> io::Result<Report> {
        let mut line = String::new();
        if self.control.read_line(&mut line).await.unwrap_or(0) == 0 {
            let status = self.launcher.wait().await?;
            return Err(io::Error::other(format!("the launcher ended without a report ({status})")));
        }
        match serde_json::from_str(&line)? {
            Report::Failed(why) => Err(io::Error::other(format!("the launcher failed: {why}"))),
            report => Ok(report),
        }
    }
}
