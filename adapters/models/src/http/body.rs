//! A JSON request body in three pieces, of which the middle, the conversation, is shared and never copied.

use crate::calls;
use bytes::Bytes;
use http_body::{Frame, SizeHint};
use serde::Serialize;
use serde_json::{Map, Value};
use std::{
    convert::Infallible,
    pin::Pin,
    task::{Context, Poll},
};
use troupe_session::{ToolCall, ToolSpec};

/// Writes JSON straight into a buffer.
pub trait Json {
    fn raw(&mut self, json: &str) -> &mut Self;
    fn value(&mut self, value: &(impl Serialize + ?Sized)) -> &mut Self;

    /// The fields that describe a tool, with its schema under `key`.
    fn tool(&mut self, tool: &ToolSpec, key: &str) -> &mut Self {
        self.raw(r#""name":"#).value(&tool.name).raw(r#","description":"#).value(&tool.description);
        self.raw(",").value(key).raw(":").raw(&tool.parameters)
    }

    /// The fields of a call whose arguments go as text.
    fn call(&mut self, call: &ToolCall) -> &mut Self {
        self.raw(r#""name":"#).value(&call.name).raw(r#","arguments":"#).value(calls::arguments(call))
    }
}

impl Json for Vec<u8> {
    fn raw(&mut self, json: &str) -> &mut Self {
        self.extend_from_slice(json.as_bytes());
        self
    }

    fn value(&mut self, value: &(impl Serialize + ?Sized)) -> &mut Self {
        serde_json::to_writer(&mut *self, value).expect("text, numbers and maps keyed by text always serialise");
        self
    }
}

pub struct Body([Bytes; 3]);

impl Body {
    /// `fields` are troupe's own, each as JSON; `params` add to them, replace them or, with null, remove them.
    /// `list` is the key of the conversation, whose items, `first` and then `items`, each end with a comma.
    pub fn new(
        model: &str,
        fields: &[(&str, Option<Vec<u8>>)],
        params: &Map<String, Value>,
        list: &str,
        first: &[u8],
        items: Bytes,
    ) -> Self {
        let mut head = Vec::with_capacity(1024 + first.len());
        head.raw("{");
        let common = [("model", Self::field(Some(model))), ("stream", Self::field(Some(true)))];
        for (key, json) in common.iter().chain(fields).filter(|(key, _)| !params.contains_key(*key)) {
            if let Some(json) = json {
                head.value(key).raw(":").extend(json);
                head.raw(",");
            }
        }
        for (key, value) in params.iter().filter(|(key, value)| !value.is_null() && *key != list) {
            head.value(key).raw(":").value(value).raw(",");
        }
        head.value(list).raw(":[").extend(first);
        Self([head.into(), items.slice(..items.len().saturating_sub(1)), Bytes::from_static(b"]}")])
    }

    /// A field's value, if it has one.
    pub fn field(value: Option<impl Serialize>) -> Option<Vec<u8>> {
        serde_json::to_vec(&value?).ok()
    }

    /// A field that lists `items`, if there are any.
    pub fn list<T>(items: &[T], write: impl Fn(&T, &mut Vec<u8>)) -> Option<Vec<u8>> {
        let mut json = Vec::new();
        for item in items {
            json.push(if json.is_empty() { b'[' } else { b',' });
            write(item, &mut json);
        }
        json.push(b']');
        (!items.is_empty()).then_some(json)
    }
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Ready(
            self.0.iter_mut().find(|piece| !piece.is_empty()).map(|piece| Ok(Frame::data(std::mem::take(piece)))),
        )
    }

    fn is_end_stream(&self) -> bool {
        self.0.iter().all(Bytes::is_empty)
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.0.iter().map(|piece| piece.len() as u64).sum())
    }
}
