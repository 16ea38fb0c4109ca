//! The host: it serves every run and chat to clients over the Agent Host Protocol.
//!
//! The journals are the authority. [`follow`] reads them into the [`catalog`], and a [`conversation`] that a client has
//! open is folded from its trial's events. Work that the host starts is seen in the same way as any other.

mod actions;
mod address;
mod catalog;
mod channels;
mod connection;
mod conversation;
mod extension;
mod fault;
mod follow;
mod http;
mod hub;
mod jobs;
mod page;
mod projection;
mod receipts;
mod requests;
mod summaries;
mod teams;
mod terminals;

pub use address::Address;
pub use teams::Team;

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};
use troupe_journal::RunFolder;
use troupe_scenarios::Problem;

pub struct Options {
    /// 0 for any that is free.
    pub port: u16,
    /// The scenario of a chat whose client names none.
    pub scenario: Option<PathBuf>,
    /// How long it stays with no client, no work and no terminal.
    pub idle_limit: Option<Duration>,
}

struct Server {
    /// `$TROUPE_HOME/host`.
    folder: PathBuf,
    address: Address,
    scenario: Option<PathBuf>,
    runtime: tokio::runtime::Handle,
    catalog: catalog::Catalog,
    follower: follow::Follower,
    conversations: conversation::Conversations,
    hub: hub::Hub,
    jobs: jobs::Jobs,
    receipts: receipts::Receipts,
    terminals: terminals::Terminals,
    root: Mutex<ahp_types::state::RootState>,
}

/// Blocks until `host.stop`, and then until the calls under way have finished.
pub fn serve(options: Options, host: &troupe_actors::Host, on_ready: impl FnOnce(&Address)) -> Result<(), Problem> {
    let announcements = RunFolder::announcements().map_err(Problem::new)?;
    let folder = address::folder()?;
    let unusable = |error: std::io::Error| Problem::new(format_args!("cannot use {}: {error}", folder.display()));
    let (_lock, listener, address) = Address::claim(options.port)?;
    std::fs::create_dir_all(announcements).map_err(unusable)?;
    let server = Arc::new(Server {
        catalog: catalog::Catalog::open(&folder.join("catalog")).map_err(unusable)?,
        receipts: receipts::Receipts::open(folder.join("receipts")).map_err(unusable)?,
        scenario: options.scenario.map(std::path::absolute).transpose().map_err(unusable)?,
        runtime: host.runtime.clone(),
        jobs: jobs::Jobs::new(host.clone()),
        root: channels::root().into(),
        follower: Default::default(),
        conversations: Default::default(),
        hub: Default::default(),
        terminals: Default::default(),
        folder: folder.clone(),
        address,
    });
    server.survey(true);
    host.runtime.spawn(http::serve(listener, server.clone()));
    server.address.publish().map_err(unusable)?;
    on_ready(&server.address);
    let mut needed = Instant::now();
    while !host.stop.is_cancelled() && options.idle_limit.is_none_or(|limit| needed.elapsed() < limit) {
        server.follow();
        if server.hub.has_clients() || server.jobs.any() || server.terminals.any() {
            needed = Instant::now();
        }
    }
    host.stop.cancel();
    server.jobs.finish();
    server.catalog.flush();
    Ok(())
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn now_ms() -> u64 {
    jiff::Timestamp::now().as_millisecond().cast_unsigned()
}

fn timestamp(ms: u64) -> String {
    format!("{:.3}", jiff::Timestamp::from_millisecond(ms.cast_signed()).unwrap_or_default())
}
