//! Requests to a run's coordinator, and its answers. One that is too large for a message goes by the object store.

use crate::{Error, Nats};
use async_nats::{Request, Subject};
use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use std::time::Duration;

const INLINE: u8 = 0;
const STORED: u8 = 1;
const UNPACKED_AT_ONCE: usize = 64;

/// A request that can be sent again and again, and is uploaded once.
pub struct Letter<'a> {
    nats: &'a Nats,
    subject: Subject,
    packed: Bytes,
}

pub struct Responder {
    nats: Nats,
    run: String,
    inbox: Subject,
}

impl Nats {
    /// One try.
    pub async fn ask(&self, run: &str, request: &[u8], patience: Duration) -> Result<Bytes, Error> {
        self.letter(run, request).await?.ask(patience).await
    }

    pub async fn letter(&self, run: &str, request: &[u8]) -> Result<Letter<'_>, Error> {
        Ok(Letter { nats: self, subject: format!("troupe.run.{run}").into(), packed: self.pack(run, request).await? })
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
        let Some(name) = object_of(&packed) else { return Ok(packed.slice(packed.len().min(1)..)) };
        let mut bytes = Vec::new();
        Box::pin(self.get(name, &mut bytes)).await?;
        Ok(bytes.into())
    }
}

fn object_of(packed: &[u8]) -> Option<&str> {
    str::from_utf8(packed.strip_prefix(&[STORED])?).ok()
}

impl Letter<'_> {
    /// The coordinator may have taken the request even if this fails.
    pub async fn ask(&self, patience: Duration) -> Result<Bytes, Error> {
        let request = Request::new().payload(self.packed.clone()).timeout(Some(patience));
        let packed = self.nats.client.send_request(self.subject.clone(), request).await?.payload;
        let answer = self.nats.unpack(packed.clone()).await?;
        for name in [&self.packed, &packed].into_iter().filter_map(|packed| object_of(packed)) {
            Box::pin(self.nats.remove(name)).await;
        }
        Ok(answer)
    }

    /// Whether a server that lost its disk has lost this too.
    pub async fn is_lost(&self) -> bool {
        let Some(name) = object_of(&self.packed) else { return false };
        !self.nats.has(name).await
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
