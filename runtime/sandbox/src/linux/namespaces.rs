//! Namespaces: read-only mounts, and a loopback, process table and temporary folders of the command's own.

use crate::{
    Sandbox,
    grants::{Access, Grants, at},
    process,
};
use rustix::{
    fs::{CWD, Mode, OFlags, open},
    io::{Errno, retry_on_intr},
    mount::{MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, mount, move_mount, open_tree},
    net::{AddressFamily, SocketType, socket},
    process::{Pid, WaitOptions, getegid, geteuid, waitpid},
};
use std::{
    ffi::{CStr, CString},
    fs, io,
    os::{
        fd::{AsFd, AsRawFd, BorrowedFd},
        unix::fs::symlink,
    },
    path::Path,
};

const TEMPORARY: [&str; 2] = ["/tmp", "/dev/shm"];

/// Maps the user and group to themselves. Made before the fork, since afterwards they read as nobody.
struct Identity([(&'static CStr, String); 3]);

impl Identity {
    fn current() -> Self {
        let map = |id| format!("{id} {id} 1");
        Self([
            (c"/proc/self/setgroups", "deny".into()),
            (c"/proc/self/uid_map", map(geteuid().as_raw())),
            (c"/proc/self/gid_map", map(getegid().as_raw())),
        ])
    }
}

/// Tries it all in a child: some systems let a namespace be made, and then refuse what it is for.
pub(super) fn available() -> bool {
    let identity = Identity::current();
    match clone(false) {
        Ok(Some(child)) => {
            let status = retry_on_intr(|| waitpid(Some(child), WaitOptions::empty()));
            matches!(status, Ok(Some((_, status))) if status.exit_status() == Some(0))
        }
        Ok(None) => process::exit(settle(&identity, false).and_then(|()| seal()).is_err().into()),
        Err(_) => false,
    }
}

/// Like [`process::fork`], with the child as the first process of new namespaces.
pub(super) fn fork(network: bool) -> io::Result<Option<Pid>> {
    let identity = Identity::current();
    let child = clone(network).and_then(|child| match child {
        Some(_) => Ok(child),
        None => settle(&identity, network).map(|()| None),
    });
    child.map_err(|error| io::Error::other(format!("cannot make namespaces: {error}")))
}

/// Makes every mount read-only but the writable grants, and returns the paths that are now the command's own.
pub(super) fn furnish(sandbox: &Sandbox, grants: &Grants) -> io::Result<Vec<&'static str>> {
    // A temporary folder that is granted, or is a link, stays the host's.
    let granted = |folder: &str| grants.trees.keys().any(|tree| Path::new(folder).starts_with(tree));
    let real = |folder: &str| fs::symlink_metadata(folder).is_ok_and(|metadata| metadata.is_dir());
    let mut private: Vec<_> = TEMPORARY.into_iter().filter(|folder| real(folder) && !granted(folder)).collect();
    let covered = |path: &Path| private.iter().any(|folder| path.starts_with(folder));

    // Copied first, while they are still writable and in sight.
    let mut copies = Vec::new();
    for (path, &access) in grants.trees.iter().filter(|(path, access)| **access == Access::Write || covered(path)) {
        let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
        let copy = match open_tree(CWD, path, flags | OpenTreeFlags::AT_SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT) => continue,
            copy => copy.map_err(at(path))?,
        };
        if access != Access::Write {
            make_read_only(copy.as_fd(), c"").map_err(at(path))?;
        }
        copies.push((path, path.is_dir(), copy));
    }
    seal().map_err(at("/"))?;

    let options = CString::new(format!("mode=1777,size={}", sandbox.limits.memory.clamp(1, 1 << 60)))?;
    for &folder in &private {
        mount("tmpfs", folder, "tmpfs", MountFlags::NOSUID | MountFlags::NODEV, &*options).map_err(at(folder))?;
    }
    for (path, is_folder, copy) in copies {
        if !path.exists() {
            let made = if is_folder { fs::create_dir_all(path) } else { make_parent(path).and(fs::write(path, "")) };
            made.map_err(at(path))?;
        }
        move_mount(copy, "", CWD, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH).map_err(at(path))?;
    }
    for (link, target) in grants.links.iter().filter(|(link, _)| covered(link)) {
        // It fails where the link came along with a tree.
        let _ = make_parent(link).and_then(|()| symlink(target, link));
    }
    if mount("devpts", "/dev/pts", "devpts", MountFlags::NOSUID, c"newinstance,ptmxmode=0666").is_ok() {
        private.extend(["/dev/pts", "/dev/ptmx"]);
    }
    Ok(private)
}

fn make_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

fn clone(network: bool) -> io::Result<Option<Pid>> {
    let spaces = libc::CLONE_NEWUSER | libc::CLONE_NEWNS | libc::CLONE_NEWPID | libc::CLONE_NEWIPC;
    let flags = spaces | libc::SIGCHLD | if network { 0 } else { libc::CLONE_NEWNET };
    // SAFETY: with no stack given this is a fork. Either the caller is a launcher, which has one thread, or the child
    // runs only `settle` and `seal`, which neither allocate nor lock, and exits.
    #[allow(unsafe_code)]
    match unsafe { libc::syscall(libc::SYS_clone, flags as libc::c_ulong, 0usize, 0usize, 0usize, 0usize) } {
        -1 => Err(io::Error::last_os_error()),
        pid => Ok(Pid::from_raw(pid as i32)),
    }
}

/// Must not allocate.
fn settle(identity: &Identity, network: bool) -> io::Result<()> {
    for (file, text) in &identity.0 {
        rustix::io::write(open(*file, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?, text.as_bytes())?;
    }
    // Otherwise what the host mounts later would appear here, writable.
    rustix::mount::mount_change(c"/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
    if network { Ok(()) } else { raise_loopback() }
}

/// Hides the host's processes and makes every mount read-only. Must not allocate.
fn seal() -> io::Result<()> {
    mount(c"proc", c"/proc", c"proc", MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC, None)?;
    make_read_only(CWD, c"/")
}

fn make_read_only(from: BorrowedFd, path: &CStr) -> io::Result<()> {
    let change = libc::mount_attr { attr_set: libc::MOUNT_ATTR_RDONLY, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let (from, flags) = (from.as_raw_fd(), libc::AT_RECURSIVE | libc::AT_EMPTY_PATH);
    // SAFETY: the path and the attributes outlive the call, and the size is theirs.
    #[allow(unsafe_code)]
    match unsafe { libc::syscall(libc::SYS_mount_setattr, from, path.as_ptr(), flags, &change, size_of_val(&change)) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

fn raise_loopback() -> io::Result<()> {
    let socket = socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: zeroes are a valid `ifreq`, which is what this request reads.
    #[allow(unsafe_code)]
    let result = unsafe {
        let mut interface: libc::ifreq = std::mem::zeroed();
        interface.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        interface.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &interface)
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
