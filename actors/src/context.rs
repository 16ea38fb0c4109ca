//! What the actors of one run share, and what those of one session share.

use crate::{
    Host,
    budget::{Claim, Reservation},
    cast::Team,
    ledger::{Interrupt, Ledger},
    provider::{Endpoint, Permit},
    servers::Servers,
    workspace::Workspace,
};
use std::{sync::Arc, time::Duration};
use tokio_util::sync::CancellationToken;
use troupe_journal::{RunFolder, Store};
use troupe_session::{Brief, Event, Limit, Place};

pub struct RunContext {
    pub host: Host,
    pub folder: RunFolder,
    pub store: Store,
    pub halt: CancellationToken,
    /// Set if the run has a spend cap.
    pub budget: std::sync::OnceLock<crate::budget::Budget>,
    /// Why the run was halted, if not by its host.
    pub failure: std::sync::OnceLock<crate::Error>,
    pub audience: crate::speech::Audience,
    pub is_chat: bool,
    /// The person's own folder, in place of a workspace.
    pub in_place: Option<Arc<troupe_workspace::Base>>,
}

impl RunContext {
    pub fn new(host: &Host, folder: RunFolder) -> Result<Self, crate::Error> {
        Ok(Self {
            host: host.clone(),
            store: Store::open(&folder)?,
            folder,
            halt: host.stop.child_token(),
            budget: Default::default(),
            failure: Default::default(),
            in_place: None,
            audience: Default::default(),
            is_chat: false,
        })
    }

    pub fn stop_at_cap(&self, why: &str) {
        if !self.halt.is_cancelled() {
            self.halt.cancel();
            self.host.notify(crate::Notice::CapReached { why });
        }
    }

    pub fn fail(&self, error: crate::Error) {
        let _ = self.failure.set(error);
        self.halt.cancel();
    }
}

pub struct Context {
    pub run: Arc<RunContext>,
    pub trial: troupe_session::TrialId,
    pub brief: Brief,
    pub team: Arc<Team>,
    pub ledger: Arc<Ledger>,
    /// The team whose graders judge the trial.
    pub judges: Arc<Team>,
    /// `None` in a replay, where no call is made.
    pub workspace: Option<Workspace>,
    pub servers: Servers,
    pub spans: Option<Box<crate::spans::Spans>>,
    /// Shared by all work on the workspace, but for a program that is held to a file scope.
    pub fence: tokio::sync::RwLock<()>,
    pub session: std::sync::OnceLock<ractor::ActorRef<crate::session::Message>>,
}

impl Context {
    pub fn workspace(&self) -> Result<&Workspace, Interrupt> {
        self.workspace.as_ref().ok_or_else(|| Interrupt::Failed("the trial has no workspace".into()))
    }

    /// A wait, which a halt cuts short and the time limit does not count.
    pub async fn wait<T>(&self, wait: impl Future<Output = T>) -> Result<T, Interrupt> {
        let halt = &self.ledger.halt;
        halt.run_until_cancelled(wait).await.filter(|_| !halt.is_cancelled()).ok_or(Interrupt::Halted)
    }

    /// A halted run lets its calls finish, but a person who cancels in a chat wants them stopped at once.
    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Result<T, Interrupt> {
        let cancelled = async {
            self.ledger.halt.cancelled().await;
            if self.run.host.closing.is_cancelled() {
                std::future::pending().await
            }
        };
        tokio::select! {
            biased;
            () = cancelled, if self.run.is_chat => Err(Interrupt::Halted),
            done = work => Ok(done),
        }
    }

    /// Waits for a call's turn at its endpoint. At a worker, the scenario's limits are the coordinator's to keep.
    pub async fn admit(&self, endpoint: &Endpoint, tokens: u64) -> Result<Permit, Interrupt> {
        // A key that one worker lacks is no fault of the trial's, so that goes to another.
        let refused = |why| self.ledger.lease.as_ref().map_or(Interrupt::Failed(why), |lease| lease.give_up());
        let permit = self.wait(endpoint.admit(tokens)).await?.map_err(refused)?;
        let Some(lease) = self.ledger.lease.as_ref().filter(|_| endpoint.is_rationed) else { return Ok(permit) };
        Ok(permit.and(self.wait(Box::pin(lease.admit(endpoint.key, tokens))).await?.map_err(Interrupt::Failed)?))
    }

    /// Sets the most that the call at `place` can cost aside, and records that, so that a call in flight at a crash is still charged.
    pub async fn reserve(&self, place: &Place, claim: &Claim<'_>) -> Result<Option<Reservation<'_>>, Interrupt> {
        let reserved = match (&self.ledger.lease, self.run.budget.get()) {
            (_, None) => return Ok(None),
            (Some(lease), _) => self.wait(Box::pin(lease.reserve(claim))).await?,
            (None, Some(budget)) => self.wait(budget.reserve(claim)).await?,
        };
        let reservation = reserved.map_err(|why| self.stop_run(&why))?;
        self.ledger.record(Event::Reserved { place: place.clone(), dollars: reservation.dollars })?;
        Ok(Some(reservation))
    }

    /// For the spend cap.
    pub fn stop_run(&self, why: &str) -> Interrupt {
        match &self.ledger.lease {
            Some(lease) => lease.reach_cap(why),
            None => self.run.stop_at_cap(why),
        }
        Interrupt::Halted
    }

    /// `None` if there is no limit.
    pub fn time_left(&self) -> Result<Option<Duration>, Interrupt> {
        let left = |limit: Duration| {
            let earlier = self.ledger.read(|state| state.request.as_ref().map_or(0, |request| request.worked_ms));
            (limit + Duration::from_millis(earlier))
                .checked_sub(self.ledger.clock.worked())
                .ok_or(Interrupt::Spent(Limit::Timeout))
        };
        self.brief.trial.variant.limits.timeout.map(left).transpose()
    }

    /// Whether `agent` has yet to be told that its workspace was restored.
    pub fn owes_notice(&self, agent: &troupe_scenarios::Agent) -> bool {
        self.ledger.read(|state| state.owes_notice) && agent.can_write()
    }

    pub fn may_go_on(&self) -> Result<(), Interrupt> {
        if self.ledger.halt.is_cancelled() { Err(Interrupt::Halted) } else { self.time_left().map(drop) }
    }

    /// Work, which the time limit counts and cuts short. Work that takes over `patience` has stalled.
    pub async fn work<T>(&self, patience: Duration, work: impl Future<Output = T>) -> Result<T, Interrupt> {
        let _running = self.ledger.clock.run();
        let left = self.time_left()?.filter(|left| *left <= patience);
        let cut = |_| if left.is_some() { Interrupt::Spent(Limit::Timeout) } else { Interrupt::Stalled(patience) };
        self.unless_cancelled(tokio::time::timeout(left.unwrap_or(patience), work)).await?.map_err(cut)
    }
}

/// Does slow work on files off the async threads.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Interrupt> {
    let turn = crate::descriptors::FILE_WORK.acquire().await;
    tokio::task::spawn_blocking(|| (work(), turn).0).await.map_err(|error| Interrupt::Failed(error.to_string()))
}
