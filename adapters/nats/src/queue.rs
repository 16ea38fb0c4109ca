//! The work queue. A run has one for each kind of trial, so that a worker takes only what it can run.

use crate::{Error, LITTER_LIFE, Nats, WORK};
use async_nats::jetstream::{
    self, AckKind,
    consumer::{Consumer, pull},
};
use futures_util::{StreamExt, TryStreamExt};
use std::time::Duration;

/// A job whose worker has been silent for this long goes to another.
const SILENCE: Duration = Duration::from_secs(8);

pub struct Queue(Consumer<pull::Config>);

pub struct Job(jetstream::Message);

impl Nats {
    pub async fn add_queue(&self, run: &str, kind: &str) -> Result<(), Error> {
        let queue = pull::Config {
            durable_name: Some(format!("{run}-{kind}")),
            filter_subject: format!("troupe.work.{run}.{kind}.*"),
            ack_wait: SILENCE,
            max_ack_pending: -1,
            max_waiting: 16_384,
            inactive_threshold: LITTER_LIFE,
            ..Default::default()
        };
        Ok(self.jetstream.create_consumer_on_stream(queue, WORK).await.map(drop)?)
    }

    pub async fn queue(&self, run: &str, kind: &str) -> Result<Queue, Error> {
        Ok(Queue(self.jetstream.get_consumer_from_stream(format!("{run}-{kind}"), WORK).await?))
    }

    pub async fn add_job(&self, run: &str, kind: &str, name: &str) -> Result<(), Error> {
        Ok(self
            .jetstream
            .publish(format!("troupe.work.{run}.{kind}.{name}"), name.to_owned().into())
            .await?
            .await
            .map(drop)?)
    }

    pub(crate) async fn remove_queues(&self, run: &str) -> Result<(), Error> {
        let work = self.jetstream.get_stream(WORK).await?;
        for name in work.consumer_names().try_collect::<Vec<_>>().await?.iter().filter(|name| name.starts_with(run)) {
            work.delete_consumer(name).await?;
        }
        Ok(work.purge().filter(format!("troupe.work.{run}.>")).await.map(drop)?)
    }
}

impl Queue {
    /// Up to `most` of the jobs that are there now. Any that are lost on the way are handed out again.
    pub async fn take(&self, most: usize) -> Vec<Job> {
        let Ok(Ok(batch)) = tokio::time::timeout(SILENCE / 8, self.0.fetch().max_messages(most).messages()).await
        else {
            return Vec::new();
        };
        batch
            .take_until(tokio::time::sleep(SILENCE / 8))
            .filter_map(async |message| message.ok().map(Job))
            .collect()
            .await
    }
}

impl Job {
    pub fn name(&self) -> &[u8] {
        &self.0.payload
    }

    /// Does `work`, and keeps the job from other workers meanwhile.
    pub async fn hold<T>(&self, work: impl Future<Output = T>) -> T {
        let keep = async {
            loop {
                tokio::time::sleep(SILENCE / 4).await;
                let _ = self.0.ack_with(AckKind::Progress).await;
            }
        };
        tokio::select! {
            done = work => done,
            never = keep => never,
        }
    }

    pub async fn finish(self) {
        let _ = self.0.ack().await;
    }

    /// For this worker or another to try again in a while.
    pub async fn put_back(self) {
        let _ = self.0.ack_with(AckKind::Nak(Some(SILENCE / 4))).await;
    }
}
