//! Troupe's end of a pseudo-terminal, read and written without a thread.

use filedescriptor::FileDescriptor;
use portable_pty::{MasterPty, PtySize, native_pty_system};
use rustix::{
    fs::{Mode, OFlags, open},
    io::{Errno, ioctl_fionbio, read, write},
};
use std::{
    collections::VecDeque,
    io::{self, ErrorKind},
    os::fd::{AsFd, OwnedFd},
};
use tokio::net::unix::pipe::{Receiver, Sender};
use troupe_scenarios::ScreenSize;

pub struct Device {
    master: Box<dyn MasterPty + Send>,
    /// Copies of `master`. tokio's pipes take any descriptor, and its `AsyncFd` would need `unsafe`.
    output: Receiver,
    input: Sender,
    /// Input that the program has had no room for yet.
    pub unsent: VecDeque<u8>,
}

impl Device {
    /// Also gives the program's end.
    pub fn open(size: ScreenSize) -> io::Result<(Self, OwnedFd)> {
        let pair = native_pty_system().openpty(pty_size(size)).map_err(io::Error::other)?;
        let (Some(ours), Some(name)) = (pair.master.as_raw_fd(), pair.master.tty_name()) else {
            return Err(io::Error::other("the pseudo-terminal has no name; check that /dev/pts is mounted"));
        };
        // portable-pty gives its own copy only to children that it starts, and ours start through the launcher.
        let theirs = open(name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
        let ours = FileDescriptor::dup(&ours).map_err(io::Error::other)?;
        ioctl_fionbio(&ours, true)?;
        let output = Receiver::from_owned_fd_unchecked(ours.as_fd().try_clone_to_owned()?)?;
        let input = Sender::from_owned_fd_unchecked(ours.as_fd().try_clone_to_owned()?)?;
        Ok((Self { master: pair.master, output, input, unsent: VecDeque::new() }, theirs))
    }

    pub fn resize(&self, size: ScreenSize) -> io::Result<()> {
        self.master.resize(pty_size(size)).map_err(io::Error::other)
    }

    /// Never waits: what does not fit is sent during [`Self::read`].
    pub fn write(&mut self, bytes: &[u8]) {
        self.unsent.extend(bytes);
        let _ = send(&self.input, &mut self.unsent);
    }

    /// Gives 0 once nothing holds the other end. Cancelling it loses nothing.
    pub async fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self { output, input, unsent, .. } = self;
        loop {
            let attempt = tokio::select! {
                ready = output.readable() => ready.and_then(|()| output.try_io(|| receive(output, buffer))).map(Some),
                ready = input.writable(), if !unsent.is_empty() => {
                    ready.and_then(|()| input.try_io(|| send(input, unsent))).map(|()| None)
                }
            };
            match attempt {
                Ok(Some(count)) => return Ok(count),
                Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
                _ => {}
            }
        }
    }
}

fn receive(output: &Receiver, buffer: &mut [u8]) -> io::Result<usize> {
    match read(output, buffer) {
        Err(Errno::IO) => Ok(0),
        count => Ok(count?),
    }
}

fn send(input: &Sender, unsent: &mut VecDeque<u8>) -> io::Result<()> {
    match write(input, unsent.as_slices().0) {
        Ok(count) => drop(unsent.drain(..count)),
        // The program has gone, which the next read reports.
        Err(Errno::IO) => unsent.clear(),
        Err(error) => return Err(error.into()),
    }
    Ok(())
}

fn pty_size(size: ScreenSize) -> PtySize {
    PtySize { rows: size.rows.get(), cols: size.columns.get(), ..PtySize::default() }
}
