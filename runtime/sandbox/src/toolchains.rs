//! Finds what a command must read to build and test: the system and the installed toolchains, without their secrets.

use crate::{
    environment::{CERTIFICATES, TOOLCHAIN_HOMES, lookup, search_path},
    grants::Grants,
};
use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

/// `resolv.conf` is named because it is often a link into `/run`.
const SYSTEM: &str = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /opt /etc /etc/resolv.conf /nix/store /snap \
    /var/cache/fontconfig /var/lib/ca-certificates /sys/devices/system /sys/fs/cgroup /sys/kernel/mm";

/// Where what others may not read is a secret.
const CONFIGURATION: &str = "/etc /usr/etc /usr/local/etc";

/// Toolchains that the programs on `PATH` only lead to.
const IN_HOME: &str = ".rustup .pyenv .rbenv .nvm/versions .sdkman/candidates .local/lib .local/pipx/venvs \
    .local/share/pipx/venvs .local/share/uv/python .local/share/uv/tools .local/share/mise/installs";

/// A `bin` that holds one of these is part of an installation. Any other may be part of somebody's project.
const RUNTIMES: &str = "python3 node ruby perl java go rustc gcc clang";

/// The parts of an installation beside its `bin`; not `etc`, where npm and conda keep tokens.
const INSTALLATION: &str = "lib lib64 libexec include share ssl conf jmods release pkg src pyvenv.cfg";

/// What the shims of pyenv and its like lead to.
const VERSION_MANAGER: &str = "bin libexec plugins pyenv.d rbenv.d version versions";

/// The files that can hold tokens in the home of cargo, which may lie inside a system folder.
const CREDENTIALS: &str = "credentials credentials.toml config config.toml";

/// The system folders and the host's toolchains, for [`crate::Sandbox::readable`]. It walks `/etc`: keep the result.
pub fn toolchains(host: &[(String, String)]) -> Vec<PathBuf> {
    let home = lookup(host, "HOME").and_then(|home| fs::canonicalize(home).ok());
    let named = TOOLCHAIN_HOMES.split(' ').chain(CERTIFICATES.split(' ')).filter_map(|name| lookup(host, name));
    let mut found: Vec<PathBuf> = named.map(PathBuf::from).collect();
    found.extend(home.iter().flat_map(|home| within(home, IN_HOME)));
    for folder in search_path(host).into_iter().filter_map(|folder| fs::canonicalize(folder).ok()) {
        found.extend(installation(&folder, home.as_deref()));
        found.push(folder);
    }
    let above_home = |path: &Path| path.parent().is_none() || home.as_ref().is_some_and(|home| home.starts_with(path));
    found.retain(|path| path.is_absolute() && fs::canonicalize(path).is_ok_and(|real| !above_home(&real)));
    found.extend(SYSTEM.split(' ').map(PathBuf::from));

    let mut secrets = Vec::new();
    let cargo =
        lookup(host, "CARGO_HOME").map(PathBuf::from).into_iter().chain(home.iter().map(|home| home.join(".cargo")));
    secrets.extend(cargo.flat_map(|cargo| within(&cargo, CREDENTIALS)));
    for folder in CONFIGURATION.split(' ') {
        find_private(Path::new(folder), &mut secrets);
    }
    // Being more specific than a private folder must not open what is in it, as it does for home.
    found.retain(|path| !secrets.iter().any(|secret| path.starts_with(secret)));
    secrets.extend(home);
    let trees = Grants::new(&[], &found, &secrets).unwrap_or_default().trees;
    // A request to a launcher is JSON, which holds only Unicode.
    trees.into_keys().filter(|path| path.to_str().is_some()).collect()
}

/// Those of `names` that exist in `folder`.
fn within(folder: &Path, names: &str) -> Vec<PathBuf> {
    names.split(' ').map(|name| folder.join(name)).filter(|path| path.exists()).collect()
}

fn installation(bin: &Path, home: Option<&Path>) -> Vec<PathBuf> {
    let personal = |prefix: &Path| home.is_some_and(|home| prefix == home || prefix == home.join(".local"));
    match bin.parent() {
        Some(prefix) if bin.ends_with("bin") && !personal(prefix) && !within(bin, RUNTIMES).is_empty() => {
            // Where /usr is the installation it is readable already, and naming its parts would outrank a hidden path.
            if prefix == Path::new("/usr") || prefix == Path::new("/usr/local") {
                return Vec::new();
            }
            within(prefix, INSTALLATION)
        }
        Some(manager) if bin.ends_with("shims") && !personal(manager) => within(manager, VERSION_MANAGER),
        _ => Vec::new(),
    }
}

/// Root owns these, so it could read them with no capability at all.
fn find_private(folder: &Path, private: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let allows = |metadata: &fs::Metadata, bits| metadata.permissions().mode() & bits == bits;
        match entry.metadata() {
            Ok(metadata) if metadata.is_dir() && allows(&metadata, 0o005) => find_private(&entry.path(), private),
            Ok(metadata) if metadata.is_symlink() || metadata.is_file() && allows(&metadata, 0o004) => {}
            _ => private.push(entry.path()),
        }
    }
}
