//! The channels that a client can subscribe to, and the snapshot of each.

use crate::{
    Server,
    fault::{Answer, Fault},
    hub::{MAX_SUBSCRIPTIONS, Outbox},
    locked, teams,
};
use ahp_types::{ROOT_RESOURCE_URI, actions::StateAction, state::RootState};
use serde_json::{Value, json};

pub const SESSION: &str = "ahp-session:/";
pub const CHAT: &str = "ahp-chat:/";
/// The extension's. They have actions and no state.
pub const RUNS: &str = "troupe-runs://";
pub const RUN: &str = "troupe-run:/";

pub struct Snapshot {
    pub channel: String,
    pub state: Value,
    pub from: u64,
    /// Since when every action of the channel has been published.
    pub kept_since: u64,
}

impl Snapshot {
    pub fn into_json(self) -> Option<Value> {
        let mut json = json!({"resource": self.channel, "fromSeq": self.from});
        (!self.state.is_null()).then(|| {
            json["state"] = self.state;
            json
        })
    }
}

pub fn root() -> RootState {
    RootState { agents: teams::offered(), active_sessions: None, terminals: Some(Vec::new()), config: None, meta: None }
}

/// An action of the host's own, in the upstream type that the reducers take.
pub fn action(json: Value) -> StateAction {
    let action = serde_json::from_value(json).unwrap_or(StateAction::Unknown(Value::Null));
    debug_assert!(!matches!(action, StateAction::Unknown(_)), "{action:?}");
    action
}

impl Server {
    /// `turns` is how many of a chat's latest turns to give.
    pub fn subscribe(
        self: &std::sync::Arc<Self>,
        channel: &str,
        turns: Option<usize>,
        client: &Outbox,
    ) -> Answer<Snapshot> {
        let join = |state: Value, kept_since: u64| {
            let too_many =
                || Fault::invalid(format_args!("a client may have {MAX_SUBSCRIPTIONS} subscriptions; end one first"));
            Ok(Snapshot {
                from: self.hub.subscribe(channel, client).ok_or_else(too_many)?,
                channel: channel.into(),
                state,
                kept_since,
            })
        };
        match channel {
            ROOT_RESOURCE_URI => {
                let root = locked(&self.root);
                join(json!(*root), 0)
            }
            _ if channel == RUNS || channel.starts_with(RUN) => join(Value::Null, 0),
            _ if channel.starts_with(SESSION) => self.converse(channel, |open| join(json!(open.session), open.opened)),
            _ if channel.starts_with(CHAT) => self.converse(channel, |open| join(open.window(turns), open.opened)),
            _ => {
                let terminal = self.terminals.get(channel)?;
                let state = locked(&terminal.state);
                join(json!(*state), terminal.opened)
            }
        }
    }

    pub fn change_root(&self, change: impl FnOnce() -> Value) {
        let mut root = locked(&self.root);
        let action = action(change());
        ahp::reducers::apply_action_to_root(&mut root, &action);
        self.hub.publish(ROOT_RESOURCE_URI, &action, None);
    }
}
