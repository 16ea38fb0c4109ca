//! All that is particular to Linux: what the kernel offers, and the order in which a command is confined.

mod descendants;
mod files;
mod namespaces;
mod syscalls;

pub(crate) use descendants::{Census, adopt_orphans, kill_descendants};

use crate::{
    Limits, Sandbox, Support, Unsupported,
    grants::Grants,
    process,
    protocol::{Control, Report},
};
use rustix::{
    process::{
        Pid, Resource, Rlimit, Signal, WaitOptions, getrlimit, set_parent_process_death_signal, setrlimit, wait,
    },
    thread::{CapabilitySet, CapabilitySets, set_capabilities},
};
use std::{cell::Cell, io, path::PathBuf, sync::LazyLock};

thread_local! {
    static NAMESPACES_FORBIDDEN: Cell<bool> = const { Cell::new(false) };
}

/// The version of Landlock, and whether namespaces work.
static KERNEL: LazyLock<Result<(u32, bool), Unsupported>> = LazyLock::new(|| {
    syscalls::available()?;
    Ok((files::version().ok_or(Unsupported::NoLandlock)?, namespaces::available()))
});

/// What this machine can enforce. Only the first call asks the kernel.
pub fn support() -> Result<Support, Unsupported> {
    let (landlock, namespaces) = KERNEL.clone()?;
    let namespaces = namespaces && !NAMESPACES_FORBIDDEN.get();
    // Version 2 lets files move between folders. Until 6, only namespaces keep signals in.
    if landlock < if namespaces { 2 } else { 6 } {
        return Err(Unsupported::OldLandlock(landlock));
    }
    // Version 9 tells a command's own sockets from the host's.
    Ok(Support { landlock, namespaces, unix_sockets: namespaces && landlock >= 9 })
}

/// For tests: takes user namespaces from the calling thread and every process that it starts, for good.
///
/// It is a seccomp filter on the caller, as in a container, and not a switch: no variable, argument or setting turns
/// off a part of the sandbox that the kernel offers.
pub fn forbid_namespaces() -> io::Result<()> {
    // Other threads share the answer, so it must not be found under the filter.
    LazyLock::force(&KERNEL);
    syscalls::forbid_namespaces()?;
    NAMESPACES_FORBIDDEN.set(true);
    Ok(())
}

/// This very program, even after its file has been replaced.
pub(crate) fn executable() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

/// Returns the launcher's child in the launcher, and `None` in the confined process that is to become the command.
pub(crate) fn fork(confinement: Option<&(Sandbox, Support)>, control: &Control) -> io::Result<Option<Pid>> {
    let isolated = confinement.filter(|(_, support)| support.namespaces);
    let child = match isolated {
        Some((sandbox, _)) => namespaces::fork(sandbox.network)?,
        None => process::fork()?,
    };
    if child.is_some() {
        return Ok(child);
    }
    set_parent_process_death_signal(Some(Signal::KILL))?;
    let Some((sandbox, support)) = confinement else { return Ok(None) };
    let grants = Grants::new(&sandbox.writable, &sandbox.readable, &sandbox.hidden)?;
    let mut private = Vec::new();
    if support.namespaces {
        private = namespaces::furnish(sandbox, &grants)?;
        if let Some(command) = process::fork()? {
            reap(command, control);
        }
    }
    files::restrict(&grants, &private)?;
    let none = CapabilitySet::empty();
    // Landlock has set no_new_privs, so root does not get these back when it executes a program.
    set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
    syscalls::restrict(sandbox.network, support)?;
    limit(&sandbox.limits, support)?;
    Ok(None)
}

/// Acts as the first process of a namespace, whose end kills the rest. The command cannot be that process, because
/// the kernel would drop the signals that it sends itself.
fn reap(command: Pid, control: &Control) -> ! {
    while let Ok(Some((pid, status))) = wait(WaitOptions::empty()) {
        if pid == command {
            control.report(&Report::Ended(process::exit_of(status)));
            process::exit(0);
        }
    }
    control.report(&Report::Failed("lost track of the command".into()));
    process::exit(1)
}

fn limit(limits: &Limits, support: &Support) -> io::Result<()> {
    let lower = |resource, value: u64| {
        let value = Some(getrlimit(resource).maximum.map_or(value, |maximum| maximum.min(value)));
        setrlimit(resource, Rlimit { current: value, maximum: value })
    };
    lower(Resource::Core, 0)?;
    lower(Resource::Fsize, limits.file_size)?;
    if support.namespaces {
        // Outside a user namespace this would count all of the user's processes. The census covers that, and root.
        lower(Resource::Nproc, limits.processes.saturating_add(1))?;
    }
    // Not the address space: Node and Java reserve far more than they use.
    Ok(lower(Resource::Data, limits.memory)?)
}
