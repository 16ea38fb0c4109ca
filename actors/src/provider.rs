//! The provider actor: it decides when each call to one endpoint may start. Replies never pass through it.

use ractor::{Actor, ActorProcessingErr, ActorRef};
use std::{collections::VecDeque, sync::Arc, time::Duration};
use tokio::{
    sync::{oneshot, watch},
    time::Instant,
};
use troupe_models::Model;

const PATIENCE: Duration = Duration::from_secs(10);

pub enum Source {
    Model(Arc<dyn Model>),
    /// A script reads its trial's task, so each call makes its own model.
    Script,
    /// For a team that has no call left to make.
    Absent,
}

pub struct Endpoint {
    pub source: Source,
    /// Replaced when the actor is restarted.
    pub actor: watch::Sender<Option<ActorRef<Message>>>,
}

impl Endpoint {
    pub fn new(source: Source) -> Self {
        Self { source, actor: watch::Sender::new(None) }
    }

    /// Waits for the call's turn, through any restart of the actor.
    pub async fn admit(&self) -> Permit {
        let mut actors = self.actor.subscribe();
        loop {
            let (reply, permit) = oneshot::channel();
            let _ = actors.borrow_and_update().as_ref().map(|actor| actor.cast(Message::Admit(reply)));
            if let Ok(permit) = permit.await {
                return permit;
            }
            let _ = actors.changed().await;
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
    actor: ActorRef<Message>,
    /// How long the server asked all callers to stay away.
    pub pause: Option<Duration>,
}

impl Drop for Permit {
    fn drop(&mut self) {
        let _ = self.actor.cast(Message::Release { pause: self.pause });
    }
}

pub enum Message {
    Admit(oneshot::Sender<Permit>),
    Release {
        pause: Option<Duration>,
    },
    Wake,
    Ping(oneshot::Sender<()>),
    #[cfg(test)]
    Hang,
}

pub struct Provider;

pub struct Admission {
    /// At most one for each live agent.
    waiting: VecDeque<oneshot::Sender<Permit>>,
    free: usize,
    paused_until: Instant,
}

impl Actor for Provider {
    type Msg = Message;
    type State = Admission;
    type Arguments = Arc<Endpoint>;

    async fn pre_start(
        &self,
        myself: ActorRef<Message>,
        endpoint: Arc<Endpoint>,
    ) -> Result<Admission, ActorProcessingErr> {
        let capacity = if let Source::Model(model) = &endpoint.source { model.capacity() } else { None };
        endpoint.actor.send_replace(Some(myself));
        Ok(Admission { waiting: VecDeque::new(), free: capacity.unwrap_or(usize::MAX), paused_until: Instant::now() })
    }

    async fn handle(
        &self,
        myself: ActorRef<Message>,
        message: Message,
        state: &mut Admission,
    ) -> Result<(), ActorProcessingErr> {
        match message {
            Message::Admit(reply) => state.waiting.push_back(reply),
            Message::Release { pause } => {
                state.free += 1;
                if let Some(pause) = pause {
                    state.paused_until = state.paused_until.max(Instant::now() + pause);
                    myself.send_after(pause, || Message::Wake);
                }
            }
            Message::Wake => {}
            Message::Ping(reply) => drop(reply.send(())),
            #[cfg(test)]
            Message::Hang => std::future::pending().await,
        }
        while state.free > 0
            && Instant::now() >= state.paused_until
            && let Some(reply) = state.waiting.pop_front()
        {
            state.free -= 1;
            let _ = reply.send(Permit { actor: myself.clone(), pause: None });
        }
        Ok(())
    }
}
