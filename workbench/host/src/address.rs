//! Where the one host of a troupe home listens, and the token that it demands.

use serde::{Deserialize, Serialize};
use std::{
    fs::{self, DirBuilder, File},
    io::{self, Write},
    net::{Ipv4Addr, TcpListener},
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
};
use troupe_journal::RunFolder;
use troupe_scenarios::Problem;

#[derive(Clone, Serialize, Deserialize)]
pub struct Address {
    pub(crate) port: u16,
    pub(crate) token: String,
}

pub(crate) fn folder() -> Result<PathBuf, Problem> {
    Ok(RunFolder::home().map_err(Problem::new)?.join("host"))
}

impl Address {
    pub fn page(&self) -> String {
        format!("http://127.0.0.1:{}/?token={}", self.port, self.token)
    }

    pub fn ahp(&self) -> String {
        format!("ws://127.0.0.1:{}/ahp?token={}", self.port, self.token)
    }

    /// That of the host which is running and ready.
    pub fn find() -> Option<Self> {
        Self::read("address").filter(|_| Self::is_claimed())
    }

    /// Whether a host runs, ready or not.
    pub fn is_claimed() -> bool {
        folder().is_ok_and(|folder| File::open(folder.join("lock")).is_ok_and(|lock| lock.try_lock_shared().is_err()))
    }

    fn read(name: &str) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder().ok()?.join(name)).ok()?).ok()
    }

    /// The token outlives a host, so that its clients can come back to the next.
    pub(crate) fn claim(port: u16) -> Result<(File, TcpListener, Self), Problem> {
        let folder = folder()?;
        let unusable = |error: io::Error| Problem::new(format_args!("cannot use {}: {error}", folder.display()));
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(unusable)?;
        let lock = File::create(folder.join("lock")).map_err(unusable)?;
        // A client that looks for a host holds the lock for an instant.
        let is_free =
            |_| lock.try_lock().inspect_err(|_| std::thread::sleep(std::time::Duration::from_millis(20))).is_ok();
        if !(0..10).any(is_free) {
            let at = Self::read("address").map(|address| format!(", at {}", address.page())).unwrap_or_default();
            return Err(Problem::new(format_args!("a host runs already{at}")).help("use that one, or stop it first"));
        }
        let _ = fs::rename(folder.join("address"), folder.join("last-address"));
        let taken = |error| {
            Problem::new(format_args!("cannot listen on port {port}: {error}"))
                .help("give another `--port`, or 0 for any")
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(taken)?;
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(Problem::new)?;
        let token =
            Self::read("last-address").map_or_else(|| blake3::Hash::from(random).to_string(), |last| last.token);
        let port = listener.local_addr().map_err(taken)?.port();
        Ok((lock, listener, Self { port, token }))
    }

    pub(crate) fn publish(&self) -> io::Result<()> {
        let folder = folder().map_err(io::Error::other)?;
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        file.write_all(&serde_json::to_vec(self)?)?;
        Ok(file.persist(folder.join("address")).map(drop)?)
    }
}
