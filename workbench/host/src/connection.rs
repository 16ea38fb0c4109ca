//! One client's WebSocket. Standard requests are answered in order; those of the extension may take long, and overtake.

use crate::{
    Server,
    fault::{Answer, Fault},
    hub::{Inbox, Outbox},
};
use ahp_types::errors::json_rpc_error_codes::{INVALID_REQUEST, PARSE_ERROR};
use axum::extract::ws::{CloseFrame, Message, Utf8Bytes, WebSocket, close_code};
use futures_util::FutureExt;
use serde::Deserialize;
use serde_json::{Value, json};
use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};
use tokio::task::JoinSet;

const MAX_UNDER_WAY: usize = 16;

pub struct Client {
    pub outbox: Outbox,
    /// Its id, and whether it has asked for the extension.
    pub greeting: OnceLock<(String, bool)>,
}

#[derive(Deserialize)]
struct Call {
    id: Option<Value>,
    method: String,
    #[serde(default)]
    params: Value,
}

pub async fn serve(mut socket: WebSocket, mut inbox: Inbox, server: Arc<Server>) {
    let client = Arc::new(Client { outbox: inbox.1.clone(), greeting: OnceLock::new() });
    let talk = converse(&mut socket, &mut inbox, &client, &server);
    let was_dropped = client.outbox.dropped().run_until_cancelled(talk).await.is_none();
    server.hub.unsubscribe(None, &client.outbox);
    drop(inbox);
    if was_dropped {
        let farewell =
            CloseFrame { code: close_code::AGAIN, reason: "too far behind; reconnect for a snapshot".into() };
        let _ = tokio::time::timeout(Duration::from_secs(5), socket.send(Message::Close(Some(farewell)))).await;
    }
}

async fn converse(socket: &mut WebSocket, inbox: &mut Inbox, client: &Arc<Client>, server: &Arc<Server>) -> Option<()> {
    let mut under_way = JoinSet::new();
    loop {
        let received = tokio::select! {
            frame = inbox.next() => { socket.send(Message::Text(frame?)).await.ok()?; continue }
            Some(done) = under_way.join_next() => {
                if let Ok(Some(frame)) = done { socket.send(Message::Text(frame)).await.ok()?; }
                continue;
            }
            message = socket.recv(), if under_way.len() < MAX_UNDER_WAY => message?.ok()?,
        };
        let (Message::Text(_) | Message::Binary(_)) = received else { continue };
        let call = match serde_json::from_slice::<Call>(&received.into_data()) {
            Ok(call) => call,
            Err(error) => {
                let fault = Fault::new(if error.is_data() { INVALID_REQUEST } else { PARSE_ERROR }, error);
                socket.send(Message::Text(response(Value::Null, Err(fault)))).await.ok()?;
                continue;
            }
        };
        let (is_slow, is_snapshot) =
            (call.method.starts_with("troupe/"), ["initialize", "reconnect", "subscribe"].contains(&&*call.method));
        let (server, client) = (server.clone(), client.clone());
        let answer = move || {
            let answered = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                server.answer(&client, &call.method, call.params)
            }));
            call.id.map(|id| response(id, answered.unwrap_or_else(|_| Err(Fault::internal("troupe panicked")))))
        };
        if is_slow {
            under_way.spawn_blocking(answer);
        } else if let Some(frame) = tokio::task::spawn_blocking(answer).await.ok()? {
            // A snapshot goes before the actions that follow it. Any other answer goes after those that it caused.
            while !is_snapshot && let Some(Some(earlier)) = inbox.next().now_or_never() {
                socket.send(Message::Text(earlier)).await.ok()?;
            }
            socket.send(Message::Text(frame)).await.ok()?;
        }
    }
}

fn response(id: Value, answer: Answer) -> Utf8Bytes {
    let (key, value) = answer.map_or_else(|fault| ("error", json!(fault)), |result| ("result", result));
    format!(r#"{{"jsonrpc":"2.0","id":{id},"{key}":{value}}}"#).into()
}
