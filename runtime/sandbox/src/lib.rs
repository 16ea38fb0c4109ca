//! Child processes: one launcher that confines each and outlives none.
//!
//! [`Launch`] executes troupe again as the launcher and sends it a request over a socket. The launcher forks the
//! command, confines it, and kills all its descendants once it ends or that socket closes.

mod capture;
mod environment;
mod grants;
mod launch;
mod launcher;
mod process;
mod protocol;
mod toolchains;

#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "elsewhere.rs")]
mod platform;

pub use capture::Captured;
pub use environment::environment;
pub use launch::{Child, Exit, Finished, Launch};
pub use launcher::launch_if_asked;
pub use platform::{forbid_namespaces, support};
pub use process::share_heaps;
pub use toolchains::toolchains;

use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// What a command may touch. The most specific path wins; for equal paths, hidden beats writable beats readable.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sandbox {
    /// Each must exist.
    pub writable: Vec<PathBuf>,
    /// Those that are missing are passed over.
    pub readable: Vec<PathBuf>,
    /// Hidden even if made later.
    pub hidden: Vec<PathBuf>,
    /// The host's IP network, its loopback included. Its Unix sockets stay out of reach.
    pub network: bool,
    pub limits: Limits,
}

/// What a command may use up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// Bytes of private writable memory, for each process.
    pub memory: u64,
    /// Processes and threads at one time, for the whole command.
    pub processes: u64,
    /// Bytes in any one file.
    pub file_size: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory: 8 << 30, processes: 2048, file_size: 4 << 30 }
    }
}

/// What this machine enforces beyond Landlock and seccomp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Support {
    /// The version of the kernel's Landlock interface.
    pub landlock: u32,
    /// Commands get read-only mounts and their own loopback, process table, `/tmp` and `/dev/shm`.
    pub namespaces: bool,
    /// Commands can serve and reach Unix sockets of their own.
    pub unix_sockets: bool,
}

/// Why commands cannot be confined.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unsupported {
    #[error("the sandbox needs Linux on x86-64, AArch64 or RISC-V")]
    Platform,
    #[error("this kernel has no Landlock, or it is turned off")]
    NoLandlock,
    #[error("this kernel has no seccomp filters")]
    NoSeccomp,
    #[error("Landlock version {0} is too old: the sandbox needs Linux 6.12, or 5.19 with user namespaces allowed")]
    OldLandlock(u32),
}
