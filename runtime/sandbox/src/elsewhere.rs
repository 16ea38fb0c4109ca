//! Systems other than Linux, where nothing is confined and a launcher owns only its command's process group.

use crate::{Sandbox, Support, Unsupported, process, protocol::Control};
use rustix::process::{Pid, Signal, kill_process_group};
use std::{io, path::PathBuf};

/// What this machine can enforce.
pub fn support() -> Result<Support, Unsupported> {
    Err(Unsupported::Platform)
}

/// Does nothing, since there are no namespaces to give up.
pub fn forbid_namespaces() -> io::Result<()> {
    Ok(())
}

pub(crate) fn executable() -> io::Result<PathBuf> {
    std::env::current_exe()
}

pub(crate) fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

pub(crate) fn fork(confinement: Option<&(Sandbox, Support)>, _: &Control) -> io::Result<Option<Pid>> {
    match confinement {
        Some(_) => Err(io::Error::other(Unsupported::Platform)),
        None => process::fork(),
    }
}

pub(crate) fn kill_descendants(command: Pid) {
    let _ = kill_process_group(command, Signal::KILL);
}

pub(crate) struct Census;

impl Census {
    pub(crate) fn new(_: &Sandbox, _: &Support) -> Self {
        Self
    }

    pub(crate) fn exceeded(&mut self) -> bool {
        false
    }
}
