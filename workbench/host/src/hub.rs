//! Numbers each action, sends it to its channel's subscribers, and keeps the latest for those who reconnect.

use crate::{locked, now_ms};
use ahp_types::actions::ActionOrigin;
use axum::extract::ws::Utf8Bytes;
use serde::Serialize;
use serde_json::{json, value::RawValue};
use std::{
    collections::{HashMap, HashSet, VecDeque},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

const MAX_CLIENTS: usize = 256;
pub const MAX_SUBSCRIPTIONS: usize = 256;
/// Bytes that wait for one client. Past this it is dropped, and the missed actions are by then too many to replay.
const MAX_BACKLOG: usize = 4 << 20;
const REPLAYED_BYTES: usize = 2 << 20;

pub struct Hub(Mutex<Switchboard>, Arc<()>);

struct Switchboard {
    sequence: u64,
    subscribers: HashMap<String, Vec<Outbox>>,
    /// Each with its number and its channel.
    recent: VecDeque<(u64, String, Box<RawValue>)>,
    recent_bytes: usize,
    /// The number of the last action that has been let go.
    forgotten: u64,
}

/// The way to one client.
#[derive(Clone)]
pub struct Outbox(Arc<Line>);

pub struct Line {
    queue: mpsc::UnboundedSender<Utf8Bytes>,
    backlog: AtomicUsize,
    channels: Mutex<HashSet<String>>,
    dropped: CancellationToken,
    _counted: Arc<()>,
}

pub struct Inbox(mpsc::UnboundedReceiver<Utf8Bytes>, pub Outbox);

impl Default for Hub {
    fn default() -> Self {
        // From the clock, so that the numbers of an earlier host are all too old.
        let sequence = now_ms() * 1000;
        let board = Switchboard {
            sequence,
            subscribers: HashMap::new(),
            recent: VecDeque::new(),
            recent_bytes: 0,
            forgotten: sequence,
        };
        Self(board.into(), Arc::default())
    }
}

impl Outbox {
    /// Never waits.
    pub fn send(&self, frame: Utf8Bytes) {
        match self.0.backlog.fetch_add(frame.len(), Relaxed) {
            MAX_BACKLOG.. => self.0.dropped.cancel(),
            _ => drop(self.0.queue.send(frame)),
        }
    }

    pub fn dropped(&self) -> &CancellationToken {
        &self.0.dropped
    }
}

impl Inbox {
    pub async fn next(&mut self) -> Option<Utf8Bytes> {
        self.0.recv().await.inspect(|frame| _ = self.1.0.backlog.fetch_sub(frame.len(), Relaxed))
    }
}

impl Hub {
    pub fn connect(&self) -> Option<Inbox> {
        let (queue, frames) = mpsc::unbounded_channel();
        let (backlog, channels, dropped) = Default::default();
        let line = Line { queue, backlog, channels, dropped, _counted: self.1.clone() };
        (Arc::strong_count(&self.1) <= MAX_CLIENTS + 1).then(|| Inbox(frames, Outbox(line.into())))
    }

    pub fn has_clients(&self) -> bool {
        Arc::strong_count(&self.1) > 1
    }

    pub fn sequence(&self) -> u64 {
        locked(&self.0).sequence
    }

    /// Takes a number of its own, which no client can have seen yet.
    pub fn tick(&self) -> u64 {
        let mut board = locked(&self.0);
        board.sequence += 1;
        board.sequence
    }

    pub fn is_watched(&self, channel: &str) -> bool {
        locked(&self.0).subscribers.contains_key(channel)
    }

    /// Gives the number after which its actions come, or `None` past the limit. Call it under the lock of the channel's state.
    pub fn subscribe(&self, channel: &str, client: &Outbox) -> Option<u64> {
        let (mut board, mut own) = (locked(&self.0), locked(&client.0.channels));
        if own.len() < MAX_SUBSCRIPTIONS && own.insert(channel.into()) {
            board.subscribers.entry(channel.into()).or_default().push(client.clone());
        }
        own.contains(channel).then_some(board.sequence)
    }

    /// Without `only`, from all its channels.
    pub fn unsubscribe(&self, only: Option<&str>, client: &Outbox) {
        let (mut board, mut own) = (locked(&self.0), locked(&client.0.channels));
        for channel in own.extract_if(|channel| only.is_none_or(|only| only == channel)) {
            let others = board.subscribers.entry(channel.clone()).or_default();
            others.retain(|other| !Arc::ptr_eq(&other.0, &client.0));
            if others.is_empty() {
                board.subscribers.remove(&channel);
            }
        }
    }

    pub fn publish(&self, channel: &str, action: &impl Serialize, origin: Option<&ActionOrigin>) {
        let mut board = locked(&self.0);
        let Some((envelope, frame)) = board.envelope(channel, action, origin, None) else { return };
        board.subscribers.get(channel).into_iter().flatten().for_each(|client| client.send(frame.clone()));
        let sequence = board.sequence;
        board.recent_bytes += envelope.get().len();
        board.recent.push_back((sequence, channel.into(), envelope));
        while board.recent_bytes > REPLAYED_BYTES
            && let Some((sequence, _, oldest)) = board.recent.pop_front()
        {
            (board.forgotten, board.recent_bytes) = (sequence, board.recent_bytes - oldest.get().len());
        }
    }

    /// An action for one client alone: its own that is rejected, or turns that it asked for.
    pub fn tell(
        &self,
        client: &Outbox,
        channel: &str,
        action: &impl Serialize,
        origin: Option<&ActionOrigin>,
        rejection: Option<&str>,
    ) {
        let mut board = locked(&self.0);
        board.envelope(channel, action, origin, rejection).into_iter().for_each(|(_, frame)| client.send(frame));
    }

    /// A notification, which is no action and is never replayed.
    pub fn notify(&self, channel: &str, method: &str, params: serde_json::Value) {
        let frame = Utf8Bytes::from(json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string());
        locked(&self.0).subscribers.get(channel).into_iter().flatten().for_each(|client| client.send(frame.clone()));
    }

    /// The actions after `seen`, for each channel up to its own number. `None` if any may have been let go.
    pub fn since(&self, seen: u64, up_to: &HashMap<&str, u64>) -> Option<Vec<Box<RawValue>>> {
        let board = locked(&self.0);
        let missed = board
            .recent
            .iter()
            .filter(|(number, channel, _)| *number > seen && up_to.get(&**channel).is_some_and(|last| number <= last));
        (board.forgotten..=board.sequence)
            .contains(&seen)
            .then(|| missed.map(|(.., envelope)| envelope.clone()).collect())
    }
}

impl Switchboard {
    fn envelope(
        &mut self,
        channel: &str,
        action: &impl Serialize,
        origin: Option<&ActionOrigin>,
        rejection: Option<&str>,
    ) -> Option<(Box<RawValue>, Utf8Bytes)> {
        self.sequence += 1;
        let mut envelope = json!({"channel": channel, "action": action, "serverSeq": self.sequence});
        let optional = origin
            .map(|origin| ("origin", json!(origin)))
            .into_iter()
            .chain(rejection.map(|why| ("rejectionReason", why.into())));
        optional.for_each(|(key, value)| envelope[key] = value);
        let envelope = serde_json::value::to_raw_value(&envelope).ok()?;
        let frame = format!(r#"{{"jsonrpc":"2.0","method":"action","params":{envelope}}}"#);
        Some((envelope, frame.into()))
    }
}
