//! Requests to a run's coordinator, and its answers. One that is too large for a message goes by the object store.

use crate::{Error, Nats};
use async_nats::{Request, Subject};
use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use std::time::Duration;

const INLINE: u8 = 0;
const STORED: u8 = 1;
const UNPACKED_AT_ONCE: usize = 64;

pub struct Responder {
    nats: Nats,
    run: String,
    inbox: Subject,
}

impl Nats {
    /// One try. The coordinator may have taken the request even if this fails.
    pub async fn ask(&self, run: &str, request: &[u8], patience: Duration) -> Result<Bytes, Error> {
        let request = Request::new().payload(self.pack(run, request).await?).timeout(Some(patience));
        self.unpack(self.client.send_request(format!("troupe.run.{run}"), request).await?.payload).await
    }

    pub async fn requests(&self, run: &str) -> Result<impl Stream<Item = (Bytes, Responder)> + use<>, Error> {
        let (messages, nats, run) =
            (self.client.subscribe(format!("troupe.run.{run}")).await?, self.clone(), run.to_owned());
        let unpack = move |message: async_nats::Message| {
            let (nats, run) = (nats.clone(), run.clone());
            async move { Some((nats.unpack(message.payload).await.ok()?, Responder { nats, run, inbox: message.reply? })) }
        };
        Ok(messages.map(unpack).buffer_unordered(UNPACKED_AT_ONCE).filter_map(std::future::ready))
    }

    async fn pack(&self, run: &str, bytes: &[u8]) -> Result<Bytes, Error> {
        Ok(match bytes.len() < self.client.max_payload() / 2 {
            true => [&[INLINE], bytes].concat().into(),
            false => [&[STORED], Box::pin(self.put_new(run, bytes)).await?.as_bytes()].concat().into(),
        })
    }

    async fn unpack(&self, packed: Bytes) -> Result<Bytes, Error> {
        let Some((&STORED, name)) = packed.split_first() else { return Ok(packed.slice(packed.len().min(1)..)) };
        let (name, mut bytes) = (str::from_utf8(name)?, Vec::new());
        Box::pin(async {
            self.get(name, &mut bytes).await?;
            self.remove(name).await;
            Ok::<_, Error>(())
        })
        .await?;
        Ok(bytes.into())
    }
}

impl Responder {
    /// If the answer is lost, the worker asks again.
    pub async fn answer(self, answer: &[u8]) {
        if let Ok(packed) = self.nats.pack(&self.run, answer).await {
            let _ = self.nats.client.publish(self.inbox, packed).await;
        }
    }
}
