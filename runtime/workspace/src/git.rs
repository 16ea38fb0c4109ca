//! Reads one commit from the user's repository without touching it, and makes a workspace a repository of its own.

use crate::{
    Withheld,
    source::holds_secrets,
    tree::{self, Entry, Tree},
};
use std::{
    collections::HashMap,
    io::{self, BufRead, BufReader, Read, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};
use troupe_journal::{Hash, Store};

pub struct Repository {
    /// The top of the checkout, or the repository itself if it is bare.
    pub top: PathBuf,
    /// The top of the checkout that the scenario is in, if this is a clone or a worktree of that: it has the answers too.
    twin: Option<PathBuf>,
    /// By git's name for them, so that many commits cost little more than one.
    stored: HashMap<String, Hash>,
}

impl Repository {
    pub fn open(path: &Path) -> io::Result<Self> {
        let top = run(git(path).args(["rev-parse", "--show-toplevel"]))
            .or_else(|_| run(git(path).args(["rev-parse", "--absolute-git-dir"])))?;
        Ok(Self { top: tree::path(top.trim_ascii_end()).to_owned(), twin: None, stored: HashMap::new() })
    }

    /// Fetches the repository at `address` into `folder`.
    pub fn fetch(address: &Path, folder: &Path) -> io::Result<Self> {
        run(git(Path::new("/")).args(["clone", "--quiet", "--bare", "--"]).args([address, folder]))?;
        Self::open(folder)
    }

    /// Notes whether this shares its first commit with the checkout around `scenario_folder`.
    pub fn beside(mut self, scenario_folder: &Path) -> Self {
        let roots = run(git(&self.top).args(["rev-list", "--max-parents=0", "--all"])).unwrap_or_default();
        let shares = |other: &Self| String::from_utf8_lossy(&roots).lines().any(|root| other.commit(root).is_ok());
        self.twin = Self::open(scenario_folder)
            .ok()
            .filter(|other| other.top != self.top && shares(other))
            .map(|other| other.top);
        self
    }

    fn withholds(&self, path: &Path, withheld: &Withheld) -> bool {
        holds_secrets(path) || [&self.top].into_iter().chain(&self.twin).any(|top| withheld.covers(top, path))
    }

    /// The commit that `reference` names.
    pub fn commit(&self, reference: &str) -> io::Result<String> {
        let named = run(git(&self.top).args([
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &format!("{reference}^{{commit}}"),
        ]));
        Ok(String::from_utf8_lossy(&named.map_err(|_| io::Error::other("there is no such commit"))?).trim().to_owned())
    }

    /// The paths in the checkout that differ from `HEAD`, but for those that no workspace would get.
    pub fn uncommitted(&self, withheld: &Withheld) -> Vec<String> {
        let arguments = ["status", "--porcelain", "--no-renames", "--ignore-submodules=dirty", "-z"];
        let status = run(self.without_filters().args(arguments)).unwrap_or_default();
        let paths = status.split(|byte| *byte == 0).filter_map(|entry| entry.get(3..)).map(tree::path);
        let missed = paths.filter(|path| !self.withholds(path, withheld));
        missed.map(|path| path.display().to_string()).collect()
    }

    /// An agent that has worked in this folder may have written its configuration, and a filter is a command.
    fn without_filters(&self) -> Command {
        let keys =
            run(git(&self.top).args(["config", "-z", "--name-only", "--get-regexp", r"^filter\."])).unwrap_or_default();
        let (keys, mut command) =
            (Vec::from_iter(keys.split(|byte| *byte == 0).filter(|key| !key.is_empty())), git(&self.top));
        for (number, key) in keys.iter().enumerate() {
            command
                .env(format!("GIT_CONFIG_KEY_{number}"), tree::path(key))
                .env(format!("GIT_CONFIG_VALUE_{number}"), "");
        }
        command.env("GIT_CONFIG_COUNT", keys.len().to_string());
        command
    }

    /// Stores the files of `commit`, and gives their tree and the submodules, which are left empty.
    pub fn store(&mut self, commit: &str, withheld: &Withheld, store: &Store) -> io::Result<(Hash, Vec<String>)> {
        let listing = run(git(&self.top).args(["ls-tree", "-r", "-t", "-z", "--full-tree", commit]))?;
        let mut reader =
            git(&self.top).args(["cat-file", "--batch"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (Some(mut requests), Some(replies)) = (reader.stdin.take(), reader.stdout.take()) else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let mut replies = BufReader::new(replies);
        let mut fetch = |object: &str| {
            let mut header = String::new();
            requests.write_all(format!("{object}\n").as_bytes()).and_then(|()| replies.read_line(&mut header))?;
            let size = header.trim_end().rsplit(' ').next().and_then(|size| size.parse().ok());
            let hash = store.put(
                replies.by_ref().take(size.ok_or_else(|| io::Error::other(format!("git lacks the object {object}")))?),
            )?;
            replies.skip_until(b'\n').map(|_| hash)
        };

        let (mut tree, mut submodules) = (Tree::new(), Vec::new());
        for line in listing.split(|byte| *byte == 0) {
            // Each is `MODE KIND OBJECT`, a tab, and the path.
            let Some(tab) = line.iter().position(|byte| *byte == b'\t') else { continue };
            let (about, path) = (String::from_utf8_lossy(&line[..tab]), tree::path(&line[tab + 1..]));
            let [mode, _, object] = Vec::from_iter(about.split(' '))[..] else { continue };
            if path.iter().any(|name| name == ".git") || self.withholds(path, withheld) {
                continue;
            }
            let mut content = || match self.stored.get(object) {
                Some(hash) => Ok(*hash),
                None => fetch(object).inspect(|hash| _ = self.stored.insert(object.to_owned(), *hash)),
            };
            let entry = match mode {
                "040000" => Entry::Folder,
                "160000" => {
                    submodules.push(path.display().to_string());
                    Entry::Folder
                }
                "120000" => {
                    let mut target = Vec::new();
                    store.get(content()?, &mut target).map(|()| Entry::Link { target })?
                }
                _ => Entry::File { content: content()?, mode: if mode == "100755" { 0o755 } else { 0o644 } },
            };
            tree.insert(tree::key(path), entry);
        }
        drop(requests);
        reader.wait()?;
        Ok((store.put_value(&tree)?, submodules))
    }
}

/// One commit, with no history in which to find the fix, and the same commit on every machine.
pub fn make_repository(folder: &Path) -> io::Result<()> {
    let steps: [&[&str]; 7] = [
        &["init", "--quiet", "--template=", "--initial-branch=main"],
        &["config", "user.name", "troupe"],
        &["config", "user.email", "troupe@localhost"],
        &["config", "gc.auto", "0"],
        // Every file goes straight into one pack, which is quicker to copy than loose objects.
        &["-c", "core.bigFileThreshold=1", "add", "--all", "--force"],
        &["-c", "maintenance.auto=false", "commit", "--quiet", "--allow-empty", "--message", "Start"],
        // A copy changes each file's identity, and git would otherwise read them all again.
        &["config", "core.checkStat", "minimal"],
    ];
    let dates = ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "2000-01-01T00:00:00Z"));
    steps.iter().try_for_each(|step| {
        let mut git = git(folder);
        git.env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .envs(dates);
        run(git.args(*step)).map(drop)
    })
}

pub(crate) fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    // Without this flag, `status` rewrites the user's index.
    git.arg("--no-optional-locks").args(["-c", "core.fsmonitor=false", "-C"]).arg(folder).stdin(Stdio::null());
    // A hook that runs troupe has these set for its own repository.
    git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    git
}

pub(crate) fn run(git: &mut Command) -> io::Result<Vec<u8>> {
    let output = git.output().map_err(|error| io::Error::other(format!("cannot run git, so install it: {error}")))?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(io::Error::other(
            String::from_utf8_lossy(&output.stderr).trim().trim_start_matches("fatal: ").to_owned(),
        )),
    }
}
