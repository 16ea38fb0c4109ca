//! NATS JetStream, as a run and its workers use it. This is the only crate that knows async-nats.
//!
//! A key-value bucket lists the runs that want workers, a work queue hands their trials out, and an object store holds
//! their files. Workers speak to a run's coordinator in plain requests. No trial's result is kept here.

mod access;
mod objects;
mod queue;
mod requests;

pub use access::Access;
pub use queue::{Job, Queue};
pub use requests::Responder;

use async_nats::{
    Client,
    jetstream::{self, kv, object_store, stream},
};
use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use std::{
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

pub type Error = async_nats::Error;

const WORK: &str = "TROUPE_WORK";
/// An offer that is not renewed lapses after this.
const OFFER_LIFE: Duration = Duration::from_secs(30);
/// For what a run that never ended has left behind.
const LITTER_LIFE: Duration = Duration::from_secs(7 * 24 * 3600);

#[derive(Clone)]
pub struct Nats {
    client: Client,
    jetstream: jetstream::Context,
    offers: kv::Store,
    objects: object_store::ObjectStore,
    connected: Arc<Mutex<Instant>>,
}

impl Nats {
    /// Once connected, it reconnects without end.
    pub async fn connect(access: &Access) -> Result<Self, Error> {
        let connected = Arc::new(Mutex::new(Instant::now()));
        let client = access.connect(connected.clone()).await?;
        let jetstream = jetstream::new(client.clone());
        // Two clients that make the same stream at once can both be refused.
        let mut prepared = Self::prepare(&jetstream).await;
        for _ in 0..3 {
            if prepared.is_err() {
                tokio::time::sleep(Duration::from_millis(fastrand::u64(50..250))).await;
                prepared = Self::prepare(&jetstream).await;
            }
        }
        let (offers, objects) =
            prepared.map_err(|error| format!("{error}; is JetStream on (`nats-server --jetstream`)?"))?;
        Ok(Self { client, jetstream, offers, objects, connected })
    }

    /// Makes again whatever a server that lost its disk lacks.
    pub async fn mend(&self) -> Result<(), Error> {
        Self::prepare(&self.jetstream).await.map(drop)
    }

    /// What is there already stays as it is, so an operator can give it replicas.
    async fn prepare(jetstream: &jetstream::Context) -> Result<(kv::Store, object_store::ObjectStore), Error> {
        let work = stream::Config {
            name: WORK.into(),
            subjects: vec!["troupe.work.>".into()],
            retention: stream::RetentionPolicy::WorkQueue,
            // A trial's job replaces any earlier one.
            max_messages_per_subject: 1,
            max_age: LITTER_LIFE,
            ..Default::default()
        };
        jetstream.get_or_create_stream(work).await?;
        // A bucket is a stream of this shape. The client's own way to make one cannot read a 2.9 server's account.
        let bucket = stream::Config {
            name: "KV_troupe_runs".into(),
            subjects: vec!["$KV.troupe_runs.>".into()],
            max_messages_per_subject: 1,
            max_age: OFFER_LIFE,
            allow_rollup: true,
            deny_delete: true,
            discard: stream::DiscardPolicy::New,
            ..Default::default()
        };
        jetstream.get_or_create_stream(bucket).await?;
        let offers = jetstream.get_key_value("troupe_runs").await?;
        let objects = match jetstream.get_object_store("troupe_files").await {
            Ok(objects) => objects,
            Err(_) => {
                jetstream
                    .create_object_store(object_store::Config {
                        bucket: "troupe_files".into(),
                        max_age: LITTER_LIFE,
                        ..Default::default()
                    })
                    .await?
            }
        };
        Ok((offers, objects))
    }

    /// For how long it has been connected without a break.
    pub fn connected_for(&self) -> Duration {
        let is_up = self.client.connection_state() == async_nats::connection::State::Connected;
        if is_up { self.connected.lock().unwrap_or_else(PoisonError::into_inner).elapsed() } else { Duration::ZERO }
    }

    /// To be renewed every few seconds.
    pub async fn offer(&self, run: &str, offer: Vec<u8>) -> Result<(), Error> {
        Ok(self.offers.put(run, offer.into()).await.map(drop)?)
    }

    /// Takes the offer back, with all its run's jobs and files.
    pub async fn withdraw(&self, run: &str) -> Result<(), Error> {
        self.offers.delete(run).await?;
        self.remove_queues(run).await?;
        self.remove_objects(run).await
    }

    /// Each run's offer as it stands and as it changes, or `None` once it is withdrawn. It may go quiet after a break.
    pub async fn offers(&self) -> Result<impl Stream<Item = (String, Option<Bytes>)> + Unpin + use<>, Error> {
        let entries = self.offers.watch_with_history(">").await?.filter_map(|entry| std::future::ready(entry.ok()));
        Ok(entries.map(|entry| (entry.key, (entry.operation == kv::Operation::Put).then_some(entry.value))))
    }
}
