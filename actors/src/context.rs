//! What the actors of one run share, and what those of one session share.

use crate::{
    Host,
    cast::Team,
    ledger::{Interrupt, Ledger},
};
use std::sync::Arc;
use tokio_util::sync::CancellationToken;
use troupe_session::{Brief, Limit};
use troupe_workspace::{Workspace, Workspaces};

pub struct RunContext {
    pub host: Host,
    pub workspaces: Workspaces,
    pub halt: CancellationToken,
}

pub struct Context {
    pub run: Arc<RunContext>,
    pub brief: Brief,
    pub team: Team,
    pub ledger: Arc<Ledger>,
    pub workspace: Arc<Workspace>,
    /// Once set, no call starts. Those under way are paid for, so they finish and are recorded.
    pub halt: CancellationToken,
}

impl Context {
    /// A wait, which a halt cuts short and the time limit does not count.
    pub async fn wait<T>(&self, wait: impl Future<Output = T>) -> Result<T, Interrupt> {
        self.halt.run_until_cancelled(wait).await.filter(|_| !self.halt.is_cancelled()).ok_or(Interrupt::Halted)
    }

    /// Work, which the time limit counts and cuts short.
    pub async fn work<T>(&self, work: impl Future<Output = T>) -> Result<T, Interrupt> {
        let _running = self.ledger.clock.run();
        let Some(limit) = self.brief.trial.variant.limits.timeout else { return Ok(work.await) };
        let left = limit.checked_sub(self.ledger.clock.worked()).ok_or(Interrupt::Spent(Limit::Timeout))?;
        tokio::time::timeout(left, work).await.map_err(|_| Interrupt::Spent(Limit::Timeout))
    }
}

/// Does slow work on files off the async threads.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Interrupt> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Interrupt::Failed(error.to_string()))
}
