//! What troupe and a launcher say over the socket between them, which no command inherits.
//!
//! The socket is the launcher's standard input. That lets troupe start it with `posix_spawn`, whose cost does not grow
//! with troupe's memory. The command's own input crosses it first, then a request, then reports, as lines of JSON.

use crate::{Exit, Sandbox, Support};
use rustix::{
    io::{FdFlags, fcntl_setfd},
    net::{
        RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
        recvmsg, sendmsg,
    },
};
use serde::{Deserialize, Serialize};
use std::{
    io::{self, BufRead, BufReader, IoSlice, IoSliceMut, Write},
    mem::MaybeUninit,
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::net::UnixStream,
    },
    path::PathBuf,
};

/// The only argument of a launcher.
pub(crate) const ARGUMENT: &str = "--as-launcher";

#[derive(Serialize, Deserialize)]
pub(crate) struct Request {
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    pub env: Vec<(String, String)>,
    /// The input is a terminal, which is to control the command.
    pub on_terminal: bool,
    pub confinement: Option<(Sandbox, Support)>,
}

/// The first report is `Started` or `Failed`, and the second says how it ended. Any others mean nothing.
#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    Started,
    Failed(String),
    Ended(Exit),
}

pub(crate) fn line(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

pub(crate) fn send_input(socket: &UnixStream, input: BorrowedFd) -> io::Result<()> {
    let descriptors = [input];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut rights = SendAncillaryBuffer::new(&mut space);
    rights.push(SendAncillaryMessage::ScmRights(&descriptors));
    sendmsg(socket, &[IoSlice::new(&[0])], &mut rights, SendFlags::empty())?;
    Ok(())
}

/// The launcher's end of the socket.
pub(crate) struct Control(pub UnixStream);

impl Control {
    pub(crate) fn from_stdin() -> io::Result<Self> {
        Ok(Self(io::stdin().as_fd().try_clone_to_owned()?.into()))
    }

    /// The command's input, and what to run.
    pub(crate) fn receive(&self) -> io::Result<(OwnedFd, Request)> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut rights = RecvAncillaryBuffer::new(&mut space);
        recvmsg(&self.0, &mut [IoSliceMut::new(&mut [0])], &mut rights, RecvFlags::empty())?;
        let input = match rights.drain().next() {
            Some(RecvAncillaryMessage::ScmRights(mut descriptors)) => descriptors.next(),
            _ => None,
        };
        let input = input.ok_or_else(|| io::Error::other("no input was sent"))?;
        fcntl_setfd(&input, FdFlags::CLOEXEC)?;
        let mut request = String::new();
        BufReader::new(&self.0).read_line(&mut request)?;
        Ok((input, serde_json::from_str(&request)?))
    }

    /// A failure means that troupe has stopped listening, so there is nobody to tell.
    pub(crate) fn report(&self, report: &Report) {
        let _ = line(report).and_then(|line| (&self.0).write_all(&line));
    }
}
