//! What can go wrong with a run folder.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("cannot use {}: {cause}", path.display())]
    Io { path: PathBuf, cause: Arc<io::Error> },
    #[error("there is no room left for {}: {cause}", path.display())]
    Full { path: PathBuf, cause: Arc<io::Error> },
    #[error("{} is not a troupe journal", .0.display())]
    Foreign(PathBuf),
    #[error("{} has format version {version}, and this troupe reads up to {}", path.display(), crate::FORMAT)]
    Newer { path: PathBuf, version: u32 },
    #[error("{} is damaged at byte {offset}: {fault}", path.display())]
    Damaged { path: PathBuf, offset: u64, fault: &'static str },
    #[error("the run in {} is being written by {holder}", path.display())]
    Locked { path: PathBuf, holder: String },
    #[error("{} already holds files", .0.display())]
    NotEmpty(PathBuf),
    #[error("no run matches `{0}`")]
    NoSuchRun(String),
    #[error("`{prefix}` matches more than one run: {}", runs.join(", "))]
    Ambiguous { prefix: String, runs: Vec<String> },
    #[error("there is no folder to keep runs in")]
    NoHome,
}

impl Error {
    pub fn help(&self) -> Option<&'static str> {
        Some(match self {
            Self::Io { .. } => return None,
            Self::Full { .. } => "free some space; all that was recorded is kept, and the run can be resumed",
            Self::Foreign(_) => "give a run's id, or the folder that `troupe run` printed",
            Self::Newer { .. } => "upgrade troupe; the folder was not changed",
            Self::Damaged { .. } => "restore the file from a copy; troupe changed nothing",
            Self::Locked { .. } => "wait for it to finish, or stop it first",
            Self::NotEmpty(_) => "give `--out` a new or empty folder",
            Self::NoSuchRun(_) => "`troupe ls` lists the runs; give an id, its first characters, a folder or `latest`",
            Self::Ambiguous { .. } => "give more of the id",
            Self::NoHome => "set TROUPE_HOME, or give `--out`",
        })
    }

    /// For `map_err`.
    pub fn at(path: &Path) -> impl Fn(io::Error) -> Self {
        use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        move |cause| match cause.kind() {
            StorageFull | QuotaExceeded | FileTooLarge => Self::Full { path: path.to_owned(), cause: cause.into() },
            _ => Self::Io { path: path.to_owned(), cause: cause.into() },
        }
    }
}
