//! Shares out the files that this process may have open, so that a low limit slows a run and fails nothing.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::sync::LazyLock;
use tokio::sync::Semaphore;
use troupe_scenarios::Variant;

/// The standard streams, the runtime's own, and a run folder's.
const KEPT: usize = 28;
/// A command, while it is being started.
const OF_COMMAND: usize = 12;
/// A CLI or an MCP server, while it runs.
const OF_SERVER: usize = 6;
/// A walk through folders.
const OF_FILE_WORK: usize = 8;

static SPARE: LazyLock<usize> = LazyLock::new(|| {
    let files = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX).min(u32::MAX.into());
    (limit as usize).saturating_sub(KEPT)
});

/// An eighth is for work on files.
pub static FILE_WORK: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new((*SPARE / 8 / OF_FILE_WORK).max(1)));

/// How much of a run can be under way at once.
pub struct Room {
    pub trials: usize,
    /// For each endpoint.
    pub calls: usize,
}

impl Room {
    pub fn new<'a>(variants: impl Iterator<Item = &'a Variant>, max_parallel: usize, endpoints: usize) -> Self {
        let of_trial = |variant: &Variant| {
            let servers = variant.agents.iter().map(|agent| agent.mcp.len() + usize::from(agent.cli.is_some()));
            let commands = if variant.starts_processes() { OF_COMMAND } else { 0 };
            usize::from(variant.writes()) + commands + OF_SERVER * servers.sum::<usize>()
        };
        let (spare, each) = (*SPARE - *SPARE / 8, variants.map(of_trial).max().unwrap_or(0));
        let trials = (spare / 2).checked_div(each).unwrap_or(usize::MAX).clamp(1, max_parallel);
        // A connection is now and then opened just before another comes free.
        let sockets = spare.saturating_sub(trials * each) * 2 / 3;
        Self { trials, calls: (sockets / endpoints.max(1)).max(1) }
    }
}
