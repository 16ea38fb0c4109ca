//! Takes in a response's body, streamed or whole, and stops at the limits on its size.

use super::{Reading, failure};
use crate::{ModelError, opaque::Maker};
use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use serde_json::Value;
use sse_stream::SseByteStream;
use std::{
    error::Error,
    pin::pin,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};
use troupe_session::Reply;

/// Of what the model says, and of any one event or body.
const MAX_REPLY_BYTES: usize = 16 << 20;
/// Tool calls, and blocks of text or reasoning.
pub const MAX_PARTS: usize = 10_000;
/// As sent, with the stream's framing, which takes some 200 bytes for each token.
const MAX_STREAM_BYTES: usize = 256 << 20;
const KEPT_OF_AN_ERROR: usize = 64 << 10;
/// Measuring a reply walks all of its parts, so it is not done for each event.
const MEASURED_EVERY: usize = 128 << 10;
/// How long to wait for the body to end after its last event, so that the connection can be used again.
const LINGER: Duration = Duration::from_millis(100);

/// How much a [`Reading`] holds.
pub struct Extent {
    pub parts: usize,
    pub bytes: usize,
}

/// About as many bytes as `value` has when it is written.
pub fn bytes_in(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 2,
        Value::Array(items) => items.iter().map(bytes_in).sum::<usize>() + 2,
        Value::Object(map) => map.iter().map(|(key, value)| key.len() + bytes_in(value)).sum::<usize>() + 2,
        _ => 2,
    }
}

pub async fn streamed<R: Reading, E: Error + Send + Sync + 'static>(
    body: impl Stream<Item = Result<Bytes, E>>,
    maker: Maker<'_>,
    heard: &(dyn Fn(&str) + Sync),
) -> Result<Reply, ModelError> {
    // The decoder keeps all of an unfinished event, so the body is cut off before it gets there.
    let (in_event, in_all) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let excess = || match (in_event.load(Relaxed) > MAX_REPLY_BYTES, in_all.load(Relaxed) > MAX_STREAM_BYTES) {
        (true, _) => Some(too_many_bytes("one event of the reply", MAX_REPLY_BYTES)),
        (_, true) => Some(too_many_bytes("the reply's stream", MAX_STREAM_BYTES)),
        _ => None,
    };
    let body = body.take_while(|packet| {
        for count in [&in_event, &in_all] {
            count.fetch_add(packet.as_ref().map_or(0, Bytes::len), Relaxed);
        }
        std::future::ready(excess().is_none())
    });
    let (mut events, mut reading, mut unmeasured) = (pin!(SseByteStream::new(body)), R::default(), 0);
    while let Some(event) = events.next().await {
        in_event.store(0, Relaxed);
        let data = match event {
            Ok(event) => event.data.unwrap_or_default(),
            // A reply that had finished is whole, and paid for, however its connection ends.
            Err(error) => return measured(reading)?.reply(maker).map_err(|_| failure::broken(&error)),
        };
        if data.trim() == "[DONE]" || (!data.trim().is_empty() && reading.event(&data)?) {
            let _ = tokio::time::timeout(LINGER, events.next()).await;
            return measured(reading)?.reply(maker);
        }
        unmeasured += data.len();
        if unmeasured > MEASURED_EVERY {
            (reading, unmeasured) = (measured(reading)?, 0);
        }
        heard(reading.so_far());
    }
    excess().map_or_else(|| measured(reading)?.reply(maker), Err)
}

pub async fn whole<R: Reading, E: Error + 'static>(
    body: impl Stream<Item = Result<Bytes, E>>,
    maker: Maker<'_>,
) -> Result<Reply, ModelError> {
    let bytes = just_over(MAX_REPLY_BYTES, body).await.map_err(|error| failure::broken(&error))?;
    if bytes.len() > MAX_REPLY_BYTES {
        return Err(too_many_bytes("the reply", MAX_REPLY_BYTES));
    }
    let mut reading = R::default();
    reading.whole(&String::from_utf8_lossy(&bytes))?;
    measured(reading)?.reply(maker)
}

/// The start of an error's body, which is where it says what is wrong.
pub async fn complaint<E>(body: impl Stream<Item = Result<Bytes, E>>) -> String {
    String::from_utf8_lossy(&just_over(KEPT_OF_AN_ERROR, body).await.unwrap_or_default()).into_owned()
}

/// Reads until the body ends, or has passed `limit`.
async fn just_over<E>(limit: usize, body: impl Stream<Item = Result<Bytes, E>>) -> Result<Vec<u8>, E> {
    let (mut body, mut bytes) = (pin!(body), Vec::new());
    while bytes.len() <= limit
        && let Some(packet) = body.next().await
    {
        bytes.extend_from_slice(&packet?);
    }
    Ok(bytes)
}

fn measured<R: Reading>(reading: R) -> Result<R, ModelError> {
    match reading.extent() {
        Extent { bytes, .. } if bytes > MAX_REPLY_BYTES => Err(too_many_bytes("the reply", MAX_REPLY_BYTES)),
        Extent { parts, .. } if parts > MAX_PARTS => Err(failure::oversized("the reply", MAX_PARTS, "parts")),
        _ => Ok(reading),
    }
}

fn too_many_bytes(what: &str, limit: usize) -> ModelError {
    failure::oversized(what, limit >> 20, "MiB")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        ErrorKind, anthropic::Anthropic, http::Dialect, openai_chat::OpenaiChat, openai_responses::OpenaiResponses,
    };
    use futures_util::{FutureExt, stream};
    use serde_json::json;
    use std::convert::Infallible;

    fn endless(first: &str, again: &str) -> impl Stream<Item = Result<Bytes, Infallible>> + use<> {
        let [first, again] = [first, again].map(|text| Bytes::from(text.to_owned()));
        stream::iter([first]).chain(stream::repeat(again)).map(Ok)
    }

    fn refusal<D: Dialect>(first: &str, again: &str) -> String {
        let reply = streamed::<D::Reading, _>(endless(first, again), D::maker("m"), &|_| {});
        let error = reply.now_or_never().unwrap().unwrap_err();
        assert!(error.kind == ErrorKind::Rejected && error.may_be_billed, "{error:?}");
        error.message
    }

    fn event(data: Value) -> String {
        format!("data: {data}\n\n")
    }

    #[test]
    fn a_stream_without_end_is_refused_at_a_limit() {
        let (long, blank) = ("x".repeat(1 << 20), " ".repeat(1 << 20));
        let chat = |delta| refusal::<OpenaiChat>("", &event(json!({"choices": [{"delta": delta}]})));
        let block = event(json!({"content_block": {"type": "text"}}));
        let item = |item| event(json!({"type": "response.output_item.done", "item": item}));
        for message in [
            chat(json!({"content": blank})),
            chat(json!({"reasoning": long})),
            chat(json!({"reasoning_details": [{"text": long}]})),
            chat(json!({"tool_calls": [{"function": {"arguments": long}}]})),
            refusal::<Anthropic>(&block, &event(json!({"delta": {"text": long}}))),
            refusal::<OpenaiResponses>("", &event(json!({"type": "response.output_text.delta", "delta": long}))),
            refusal::<OpenaiResponses>("", &item(json!(long))),
        ] {
            assert!(message.starts_with("the reply is over the limit of 16 MiB"), "{message}");
        }
        for message in [
            chat(json!({"tool_calls": [{"function": {"name": "f", "arguments": "{\"a\":1}"}}]})),
            refusal::<Anthropic>("", &block),
            refusal::<OpenaiResponses>("", &item(json!({}))),
        ] {
            assert!(message.starts_with("the reply is over the limit of 10000 parts"), "{message}");
        }
        assert!(refusal::<OpenaiChat>("data: ", &long).starts_with("one event of the reply is over the limit"));
        assert!(refusal::<OpenaiChat>("", &format!("id: 1\n:{long}\n\n")).contains("limit of 256 MiB"));
    }

    #[test]
    fn a_body_without_end_is_not_read_to_it() {
        let body = || endless("busy", &"x".repeat(1 << 16));
        let reply = whole::<<OpenaiChat as Dialect>::Reading, _>(body(), OpenaiChat::maker("m"));
        assert!(reply.now_or_never().unwrap().unwrap_err().message.contains("limit of 16 MiB"));
        assert!(complaint(body()).now_or_never().unwrap().starts_with("busyx"));
    }
}
