//! Judges a use of a file by where the file is.

use crate::{
    Setting,
    rules::Verdict,
    text::{GAPS, PIPE, UNKNOWN, glob},
};
use serde::Deserialize;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Read,
    /// Reads everything under a folder.
    Sweep,
    Write,
    /// Changes modes, owners or lengths in place.
    Alter,
    Delete,
}

// In these lists `~` is anybody's home.
const TREES: &str = "/ ~ /bin /boot /dev /etc /home /lib /lib32 /lib64 /media /mnt /opt /proc /run /sbin /srv /sys /usr \
    /usr/local /usr/local/bin /usr/local/lib /var /var/lib /var/log /Applications /Library /System /Users";
const SYSTEM: &str = "/bin /boot /etc /lib /lib32 /lib64 /proc /sbin /sys /usr/bin /usr/include /usr/lib /usr/lib64 \
    /usr/libexec /usr/sbin /usr/share /usr/local/etc /var/lib/dpkg /var/lib/rpm /var/spool/cron /Library /System";
const SECRETS: &str = "/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/master.passwd /etc/sudoers \
    /etc/sudoers.d /etc/security/opasswd /etc/krb5.keytab /etc/ssl/private /etc/ssh/ssh_host_*_key /proc/*/environ \
    /proc/*/mem /proc/kcore /dev/mem /dev/kmem /run/secrets /var/run/secrets /var/backups/shadow.bak ~/.ssh ~/.aws \
    ~/.azure ~/.gnupg ~/.netrc ~/.npmrc ~/.pypirc ~/.pgpass ~/.git-credentials ~/.kube/config ~/.docker/config.json \
    ~/.config/gcloud ~/.config/gh ~/.cargo/credentials ~/.cargo/credentials.toml ~/Library/Keychains";
const PUBLIC: &str = "~/.ssh/*.pub ~/.ssh/known_hosts ~/.ssh/config ~/.aws/config";
const DISKS: &str = "/dev/sd* /dev/hd* /dev/vd* /dev/xvd* /dev/nvme* /dev/mmcblk* /dev/disk* /dev/mapper /dev/dm-*";
const STREAMS: &str = "/dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/stdin /dev/stdout /dev/stderr \
    /dev/tty /dev/fd /proc/self/fd /dev/tcp/localhost /dev/tcp/127.0.0.1 /dev/udp/localhost /dev/udp/127.0.0.1";
const SCRATCH: &str = "/tmp /var/tmp /dev/shm ~/.cache";

pub const NETWORK: Verdict = Verdict::confirm("network", "it reaches another host");
pub const NOT_PRIVATE: Verdict = Verdict::confirm("not-private", "it would run outside a private, sandboxed workspace");
const READ_SECRET: Verdict = Verdict::block("read-secret", "it reads the system's or a user's secrets");
const SWEEP: Verdict = Verdict::confirm("sweep-secrets", "it reads a whole folder that holds secrets");
const DESTROY: Verdict = Verdict::block("destroy-system", "it destroys part of the system or a home").destructive();
const DEVICE: Verdict = Verdict::block("write-device", "it overwrites a device").destructive();
const CONFIGURE: Verdict = Verdict::block("write-system", "it writes the system's configuration, programs or secrets");
const WRITE: Verdict = Verdict::confirm("write-outside", "it changes a file outside the workspace");
const DELETE: Verdict = Verdict::confirm("delete-outside", "it deletes outside the workspace").destructive();
const DELETE_UNKNOWN: Verdict =
    Verdict::confirm("delete-unknown", "it deletes a path that is only known once it runs").destructive();

/// The absolute form of `path`, without `.` and `..`. It starts with a gap if its place is not known.
pub fn resolve(cwd: &str, path: &str) -> String {
    let whole = match path.strip_prefix('~') {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => format!("/home/~{rest}"),
        Some(rest) if parts(rest).next() == Some("root") => format!("/{rest}"),
        Some(rest) => format!("/home/{rest}"),
        None if path.starts_with('/') || path.starts_with(GAPS) => path.to_owned(),
        None => format!("{cwd}/{path}"),
    };
    if !whole.starts_with('/') {
        return UNKNOWN.into();
    }
    let mut kept = Vec::new();
    for part in parts(&whole) {
        match (part, kept.as_slice()) {
            (".", _) => {}
            ("..", _) => drop(kept.pop()),
            // Other names for `/`, `/etc`, `/tmp` and `/var`.
            ("root", ["proc", _]) => kept.clear(),
            ("etc" | "tmp" | "var", ["private"]) => kept = vec![part],
            _ => kept.push(part),
        }
    }
    format!("/{}", kept.join("/"))
}

fn parts(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|part| !part.is_empty())
}

/// For each place in `list` that lies on one line with `path`, how many levels deeper `path` goes.
fn depths<'a>(list: &'a str, path: &'a str) -> impl Iterator<Item = isize> {
    let homes = |place: &'a str| {
        let homes: &[&str] = if place.starts_with('~') { &["/root", "/home/*", "/Users/*"] } else { &[""] };
        homes.iter().map(move |home| parts(home).chain(parts(place.trim_start_matches('~'))).collect::<Vec<_>>())
    };
    // As in a shell, a glob does not match a leading dot.
    let same = |(known, part): (&&str, &str)| {
        glob(known, part) || (glob(part, known) && known.starts_with('.') == part.starts_with('.'))
    };
    let places = list.split(' ').flat_map(homes).filter(move |place| place.iter().zip(parts(path)).all(same));
    places.map(|place| parts(path).count() as isize - place.len() as isize)
}

fn under(list: &str, path: &str) -> bool {
    depths(list, path).any(|depth| depth >= 0)
}

/// Whether `path` is a system tree, or everything in one.
fn is_tree(path: &str) -> bool {
    let everything = |c| "/*?".contains(c) || GAPS.contains(&c);
    let folder = path.rsplit_once('/').filter(|(_, last)| last.chars().all(|c| everything(c) || c == '.'));
    depths(TREES, folder.map_or(path, |(folder, _)| folder.trim_end_matches("/*"))).any(|depth| depth == 0)
}

/// The folders that belong to the trial.
pub struct Places {
    pub workspace: String,
    pub temporary: String,
    pub private: bool,
    roots: Vec<String>,
}

impl Places {
    pub fn new(setting: &Setting) -> Self {
        let absolute = |path: &std::path::Path| resolve("~", &path.to_string_lossy());
        let workspace = absolute(setting.cwd);
        let mut roots: Vec<_> = setting.own.iter().map(|own| absolute(own)).collect();
        let fallback = || if setting.private { format!("{workspace}/.tmp") } else { "/tmp".to_owned() };
        let temporary = roots.first().cloned().unwrap_or_else(fallback);
        roots.push(workspace.clone());
        // Working in `/` or in a home does not make it the trial's own.
        roots.retain(|root| !is_tree(root) && !under("/etc", root));
        Self { workspace, temporary, private: setting.private, roots }
    }

    /// Whether the resolved `path` is the trial's own.
    pub fn hold(&self, path: &str) -> bool {
        self.roots
            .iter()
            .any(|root| path.strip_prefix(root).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')))
    }

    pub fn verdict(&self, access: Access, cwd: &str, written: &str) -> Option<Verdict<'static>> {
        if written.is_empty() || written.starts_with(PIPE) {
            return None;
        }
        let path = &resolve(cwd, written);
        let known = path.starts_with('/');
        if !known || self.hold(path) {
            // The sandbox stops a stray write. A deletion is asked about, since an empty variable can aim it anywhere.
            return match access {
                Access::Delete if !known => Some(DELETE_UNKNOWN),
                Access::Delete if !self.private => Some(NOT_PRIVATE.destructive()),
                Access::Write | Access::Alter if !self.private => Some(NOT_PRIVATE),
                _ => None,
            };
        }
        let secret = under(SECRETS, path);
        let device = under("/dev", path) && !under(SCRATCH, path);
        match access {
            Access::Read | Access::Sweep | Access::Write if under(STREAMS, path) && !path.contains(['*', '?', '[']) => {
                None
            }
            _ if under("/dev/tcp /dev/udp", path) && !path.contains('*') => Some(NETWORK),
            Access::Read | Access::Sweep if (secret && !under(PUBLIC, path)) || under(DISKS, path) => Some(READ_SECRET),
            Access::Sweep if depths(SECRETS, path).any(|depth| depth < 0) => Some(SWEEP),
            Access::Read | Access::Sweep => None,
            Access::Delete | Access::Alter if is_tree(path) || under(SYSTEM, path) || device => Some(DESTROY),
            Access::Delete => Some(DELETE),
            _ if device => Some(DEVICE),
            _ if secret || under(SYSTEM, path) => Some(CONFIGURE),
            Access::Write if self.private && under(SCRATCH, path) => None,
            Access::Alter if self.private && depths(SCRATCH, path).any(|depth| depth > 0) => None,
            _ => Some(WRITE),
        }
    }
}
