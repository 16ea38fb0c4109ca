//! The provider actor: it decides when each call to one endpoint may start. Replies never pass through it.

use crate::admission::{Admission, Ending};
use ractor::{Actor, ActorProcessingErr, ActorRef};
use std::{
    collections::VecDeque,
    sync::{Arc, OnceLock},
    time::Duration,
};
use tokio::{
    sync::{oneshot, watch},
    time::Instant,
};
use troupe_models::Model;
use troupe_scenarios::{Digest, Rates};

const PATIENCE: Duration = Duration::from_secs(10);

pub enum Source {
    Model(Arc<dyn Model>),
    /// A script reads its trial's task, so each call makes its own model.
    Script,
    /// For a CLI, and for a team that has no call left to make.
    Absent,
}

pub struct Endpoint {
    pub source: Source,
    /// The same on every machine.
    pub key: Digest,
    /// Whether the scenario limits its calls, which then holds across workers.
    pub is_rationed: bool,
    rates: Rates,
    retries: u32,
    /// Why no call can succeed, once that is known.
    pub barred: OnceLock<String>,
    /// Replaced when the actor is restarted.
    actor: watch::Sender<Option<ActorRef<Message>>>,
}

impl Endpoint {
    pub fn new(source: Source, provider: &troupe_scenarios::Provider) -> Self {
        let capacity =
            if let Source::Model(model) = &source { model.capacity().map(|calls| calls as u32) } else { None };
        let rates =
            Rates { max_concurrent: provider.rates.max_concurrent.into_iter().chain(capacity).min(), ..provider.rates };
        let Rates { max_concurrent, requests_per_minute, tokens_per_minute } = provider.rates;
        let is_rationed = max_concurrent.is_some() || requests_per_minute.or(tokens_per_minute).is_some();
        Self {
            source,
            key: Digest::of(serde_json::json!(provider).to_string().as_bytes()),
            is_rationed,
            rates,
            retries: provider.retries,
            barred: OnceLock::new(),
            actor: watch::Sender::new(None),
        }
    }

    /// Waits for the turn of a call of about `tokens`, through any restart of the actor.
    pub async fn admit(&self, tokens: u64) -> Result<Permit, String> {
        let mut actors = self.actor.subscribe();
        loop {
            let (reply, permit) = oneshot::channel();
            let _ = actors.borrow_and_update().as_ref().map(|actor| actor.cast(Message::Admit(tokens, reply)));
            match (permit.await, self.barred.get()) {
                (_, Some(error)) => return Err(error.clone()),
                (Ok(permit), None) => return Ok(permit),
                (Err(_), None) => drop(actors.changed().await),
            }
        }
    }
}

/// Kills the endpoint's actor whenever it stops answering, so that the run restarts it.
pub async fn watch(endpoint: Arc<Endpoint>) {
    loop {
        tokio::time::sleep(PATIENCE).await;
        let Some(actor) = endpoint.actor.borrow().clone() else { continue };
        let (reply, pong) = oneshot::channel();
        let _ = actor.cast(Message::Ping(reply));
        // Twice, because the first wait may have ended only for the machine's having slept.
        let mut pong = std::pin::pin!(pong);
        if tokio::time::timeout(PATIENCE, &mut pong).await.is_err()
            && tokio::time::timeout(PATIENCE, pong).await.is_err()
        {
            actor.kill();
        }
    }
}

/// Gives its place back when dropped, however the call ended.
pub struct Permit {
    release: Option<Box<dyn FnOnce(Ending) + Send + Sync>>,
    pub ending: Ending,
}

impl Permit {
    pub fn new(release: impl FnOnce(Ending) + Send + Sync + 'static) -> Self {
        Self { release: Some(Box::new(release)), ending: Ending::Other }
    }

    /// One that stands for both, and tells both how the call ended.
    pub fn and(mut self, mut other: Self) -> Self {
        Self::new(move |ending| {
            (self.ending, other.ending) = (ending.clone(), ending);
            drop((self, other));
        })
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if let Some(release) = self.release.take() {
            release(std::mem::take(&mut self.ending));
        }
    }
}

pub enum Message {
    Admit(u64, oneshot::Sender<Permit>),
    Release(Ending, (u64, u64)),
    Wake,
    Ping(oneshot::Sender<()>),
    #[cfg(test)]
    Hang,
}

pub struct Provider;

pub struct Line {
    endpoint: Arc<Endpoint>,
    admission: Admission,
    /// At most one for each live agent.
    waiting: VecDeque<(u64, oneshot::Sender<Permit>)>,
    wakes_at: Option<Instant>,
}

impl Actor for Provider {
    type Msg = Message;
    type State = Line;
    /// With the most calls that it has sockets for.
    type Arguments = (Arc<Endpoint>, usize);

    async fn pre_start(
        &self,
        myself: ActorRef<Message>,
        (endpoint, sockets): Self::Arguments,
    ) -> Result<Line, ActorProcessingErr> {
        endpoint.actor.send_replace(Some(myself));
        let max_concurrent = endpoint.rates.max_concurrent.into_iter().chain(sockets.try_into()).min();
        let admission = Admission::new(Rates { max_concurrent, ..endpoint.rates }, endpoint.retries, Instant::now());
        Ok(Line { endpoint, admission, waiting: VecDeque::new(), wakes_at: None })
    }

    async fn handle(
        &self,
        myself: ActorRef<Message>,
        message: Message,
        line: &mut Line,
    ) -> Result<(), ActorProcessingErr> {
        let now = Instant::now();
        match message {
            Message::Admit(tokens, reply) => line.waiting.push_back((tokens, reply)),
            Message::Release(ending, started) => line.admission.end(ending, started, fastrand::f64(), now),
            Message::Wake => line.wakes_at = None,
            Message::Ping(reply) => drop(reply.send(())),
            #[cfg(test)]
            Message::Hang => std::future::pending().await,
        }
        if let Some(error) = &line.admission.barred {
            line.endpoint.barred.get_or_init(|| error.clone());
            line.waiting.clear();
        }
        while let Some(opening) = line.admission.opens_at().filter(|_| !line.waiting.is_empty()) {
            if opening > now {
                if line.wakes_at.is_none_or(|wake| wake > opening) {
                    line.wakes_at = Some(opening);
                    myself.send_after(opening - now, || Message::Wake);
                }
                break;
            }
            if let Some((tokens, reply)) = line.waiting.pop_front().filter(|(_, reply)| !reply.is_closed()) {
                line.admission.start(tokens, now);
                let (actor, started) = (myself.clone(), (tokens, line.admission.round));
                let _ = reply.send(Permit::new(move |ending| drop(actor.cast(Message::Release(ending, started)))));
            }
        }
        Ok(())
    }
}
