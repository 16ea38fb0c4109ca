//! The few Unix calls that have no safe wrapper.

use crate::Exit;
use rustix::process::{Pid, WaitStatus};
use std::{
    fs, io,
    os::{fd::IntoRawFd, unix::net::UnixStream},
    sync::atomic::{AtomicI32, Ordering},
};

/// Returns the child's id in the parent and `None` in the child. Only for a launcher, which has one thread.
pub(crate) fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: a launcher starts on the first line of `main` and makes no threads, so no lock is held in the child.
    #[allow(unsafe_code)]
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        pid => Ok(Pid::from_raw(pid)),
    }
}

/// glibc gives a process up to eight heaps for each core, and none of them lends to another. For a program with many
/// threads that mostly wait, this keeps them to two.
pub fn share_heaps() {
    // SAFETY: `mallopt` has no preconditions.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[allow(unsafe_code)]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 2);
    }
}

/// Ends this process without the exit handlers that it shares with its parent.
pub(crate) fn exit(code: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    #[allow(unsafe_code)]
    unsafe {
        libc::_exit(code)
    }
}

pub(crate) fn exit_of(status: WaitStatus) -> Exit {
    status.terminating_signal().map_or_else(|| Exit::Code(status.exit_status().unwrap_or(-1)), Exit::Signal)
}

/// Closes all but the standard streams. Must come before this process opens anything.
pub(crate) fn close_inherited() -> io::Result<()> {
    let entries = fs::read_dir("/proc/self/fd").or_else(|_| fs::read_dir("/dev/fd"))?;
    let open: Vec<i32> = entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|&descriptor| descriptor > 2) {
        // SAFETY: nothing in this process owns these. The listing's own is closed already, which is only an error.
        #[allow(unsafe_code)]
        unsafe {
            libc::close(descriptor)
        };
    }
    Ok(())
}

/// Unblocks every signal and gives it its default action, except those to ignore.
pub(crate) fn reset_signals(ignore: &[i32]) {
    // SAFETY: no handler is installed, a number that is no signal is only an error, and the set is initialised.
    #[allow(unsafe_code)]
    unsafe {
        for signal in 1..=64 {
            libc::signal(signal, if ignore.contains(&signal) { libc::SIG_IGN } else { libc::SIG_DFL });
        }
        let mut none = std::mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::sigprocmask(libc::SIG_SETMASK, &none, std::ptr::null_mut());
    }
}

/// A socket that becomes readable when a child ends.
pub(crate) fn child_alarm() -> io::Result<UnixStream> {
    static BELL: AtomicI32 = AtomicI32::new(-1);
    extern "C" fn ring(_: i32) {
        // SAFETY: `write` may be called in a handler, and the descriptor is never closed.
        #[allow(unsafe_code)]
        unsafe {
            libc::write(BELL.load(Ordering::Relaxed), [0u8].as_ptr().cast(), 1)
        };
    }
    let (alarm, bell) = UnixStream::pair()?;
    alarm.set_nonblocking(true)?;
    bell.set_nonblocking(true)?;
    BELL.store(bell.into_raw_fd(), Ordering::Relaxed);
    // SAFETY: `ring` has a handler's signature and does only what a handler may.
    #[allow(unsafe_code)]
    unsafe {
        libc::signal(libc::SIGCHLD, ring as extern "C" fn(i32) as libc::sighandler_t)
    };
    Ok(alarm)
}
