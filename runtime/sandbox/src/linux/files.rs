//! Landlock: which files a command may open, and its separation from the processes and sockets outside.

use crate::grants::{Access, Grants, at};
use landlock::{
    ABI, Access as _, AccessFs, BitFlags, PathBeneath, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope,
};
use rustix::{
    fs::{Mode, OFlags, open},
    io::Errno,
};
use std::{io, path::Path};

/// The newest version whose rights are used. An older kernel enforces those that it knows.
const NEWEST: ABI = ABI::V9;

const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

pub(super) fn version() -> Option<u32> {
    const ASK_VERSION: libc::c_ulong = 1;
    // SAFETY: with this flag the call takes no attributes and makes nothing.
    #[allow(unsafe_code)]
    let version = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, ASK_VERSION) };
    u32::try_from(version).ok()
}

/// Confines this process to `grants`, and to the `private` paths that exist only in its namespace.
pub(super) fn restrict(grants: &Grants, private: &[&str]) -> io::Result<()> {
    let read = AccessFs::from_read(NEWEST);
    // Without `ResolveUnix`, a command reaches only the sockets that it made, even where it may write.
    let write = AccessFs::from_all(NEWEST) & !(AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::ResolveUnix);
    let mut ruleset = Ruleset::default()
        .handle_access(AccessFs::from_all(NEWEST))
        .and_then(|ruleset| ruleset.scope(Scope::Signal | Scope::AbstractUnixSocket))
        .and_then(Ruleset::create)
        .map_err(io::Error::other)?;
    let mut allow = |path: &Path, rights: BitFlags<AccessFs>| {
        let file = match open(path, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty()) {
            Err(Errno::NOENT | Errno::ACCESS) => return Ok(()),
            file => file.map_err(at(path))?,
        };
        // For a file, the library drops the rights that only folders have.
        (&mut ruleset).add_rule(PathBeneath::new(file, rights)).map(drop).map_err(io::Error::other)
    };
    for (path, access) in &grants.trees {
        allow(path, if *access == Access::Write { write } else { read })?;
    }
    for path in DEVICES.iter().chain(private) {
        allow(Path::new(path), write)?;
    }
    // What is private to a process in here takes the right to trace it, which Landlock denies for outsiders.
    allow(Path::new("/proc"), read)?;
    // A command on a terminal opens it again as `/dev/stderr`, and it may have no path in here.
    if rustix::termios::isatty(io::stdin()) {
        (&mut ruleset).add_rule(PathBeneath::new(io::stdin(), write)).map_err(io::Error::other)?;
    }
    match ruleset.restrict_self().map_err(io::Error::other)? {
        status if status.ruleset != RulesetStatus::NotEnforced && status.no_new_privs => Ok(()),
        _ => Err(io::Error::other("the kernel did not enforce Landlock")),
    }
}
