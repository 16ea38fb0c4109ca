//! A session that some client has open: its two channels' states, folded from its trial's journal.

use crate::{
    Server,
    catalog::Entry,
    channels::{CHAT, SESSION, action},
    fault::{Answer, Fault},
    hub::Hub,
    locked,
    projection::Projection,
    summaries,
};
use ahp_types::{
    actions::ActionOrigin,
    errors::ahp_error_codes::SESSION_NOT_FOUND,
    state::{ChatState, ResponsePart, SessionState, ToolCallState},
};
use serde_json::{Value, from_value, json};
use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};
use troupe_journal::Reader;

/// With no subscriber, a conversation is kept this long for those who reconnect, if it is one of this many.
const LINGER: Duration = Duration::from_secs(120);
const MAX_LINGERING: usize = 16;
const TURNS_IN_SNAPSHOT: usize = 1000;
const TURNS_IN_PAGE: usize = 100;
/// Of either. Many WebSocket libraries refuse a frame over 16 MiB.
const MOST_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct Conversations(Mutex<HashMap<String, Arc<Mutex<Conversation>>>>);

pub struct Conversation {
    pub entry: Entry,
    pub projection: Projection,
    pub chat: ChatState,
    pub session: SessionState,
    /// The number from which its actions have been published, or 0 until it has been read.
    pub opened: u64,
    /// A turn has begun that has no job yet.
    pub is_starting: bool,
    read_to: u64,
    used: Instant,
    is_listening: bool,
    /// By the kind of an action and what it is about: the client that asked for it.
    expected: HashMap<(String, String), ActionOrigin>,
}

impl Conversations {
    pub fn has(&self, id: &str) -> bool {
        locked(&self.0).contains_key(id)
    }

    fn get(&self, id: &str) -> Option<Arc<Mutex<Conversation>>> {
        locked(&self.0).get(id).cloned()
    }

    pub fn close(&self, id: &str) {
        locked(&self.0).remove(id);
    }

    pub fn evict(&self, server: &Server) {
        let mut all = locked(&self.0);
        let unused = |(id, open): (&String, &Arc<Mutex<Conversation>>)| {
            let open = open.try_lock().ok().filter(|_| Arc::strong_count(open) == 1)?;
            let is_needed = open.is_starting
                || (open.entry.is_chat && server.jobs.has(&open.entry.folder))
                || server.hub.is_watched(&open.chat.resource)
                || server.hub.is_watched(&format!("{SESSION}{id}"));
            (!is_needed).then(|| (open.used.elapsed(), id.clone()))
        };
        let mut unused = Vec::from_iter(all.iter().filter_map(unused));
        unused.sort_unstable();
        for (_, (_, id)) in
            unused.iter().enumerate().filter(|(rank, (idle, _))| *rank >= MAX_LINGERING || *idle > LINGER)
        {
            all.remove(id);
        }
    }
}

impl Server {
    /// Of a session's channel or its chat's.
    pub fn entry(&self, channel: &str) -> Answer<Entry> {
        let found = match channel.strip_prefix(CHAT) {
            Some(name) => self.catalog.chat(name)?,
            None => self.catalog.session(channel.strip_prefix(SESSION).unwrap_or_default())?,
        };
        found.ok_or_else(|| Fault::new(SESSION_NOT_FOUND, format_args!("there is no session at {channel}")))
    }

    /// Does `work` on the conversation as its journal has it now. This starts no agent.
    pub fn converse<T>(
        self: &Arc<Self>,
        channel: &str,
        work: impl FnOnce(&mut Conversation) -> Answer<T>,
    ) -> Answer<T> {
        let entry = self.entry(channel)?;
        let shared = match self.conversations.get(&entry.id) {
            Some(shared) => shared,
            None => {
                let (id, unread) = (entry.id.clone(), Conversation::new(entry)?);
                locked(&self.conversations.0).entry(id).or_insert_with(|| Arc::new(unread.into())).clone()
            }
        };
        let mut open = locked(&shared);
        open.used = Instant::now();
        let done = self.catch_up(&mut open).and_then(|()| work(&mut open));
        drop(open);
        self.conversations.evict(self);
        done
    }

    pub fn refresh(self: &Arc<Self>, id: &str) {
        self.if_open(id, |open| drop(self.catch_up(open)));
    }

    /// The turn that was starting has its job.
    pub fn started(self: &Arc<Self>, id: &str) {
        self.if_open(id, |open| open.is_starting = false);
        self.refresh(id);
    }

    /// After a job for the session, which may have failed with nothing in the journal to say so.
    pub fn settle(self: &Arc<Self>, id: &str, failure: Option<String>) {
        self.if_open(id, |open| {
            failure.iter().for_each(|error| open.projection.refuse(error));
            open.flush(&self.hub);
            let _ = self.catch_up(open);
        });
    }

    fn if_open(&self, id: &str, work: impl FnOnce(&mut Conversation)) {
        if let Some(open) = self.conversations.get(id) {
            work(&mut locked(&open));
        }
    }

    fn catch_up(self: &Arc<Self>, open: &mut Conversation) -> Answer<()> {
        // Asked first: a job that has ended has put all of its work in the catalog.
        let is_busy = open.is_starting || self.jobs.has(&open.entry.folder);
        open.entry = self.entry(&format!("{SESSION}{}", open.entry.id))?;
        if open.entry.last > open.read_to {
            for record in Reader::between(&open.entry.run_folder()?, open.read_to, open.entry.last)? {
                open.projection.read(&record.event, record.time_ms);
            }
            open.read_to = open.entry.last;
        }
        if !is_busy && !open.entry.is_live {
            open.projection.interrupt();
        }
        open.flush(&self.hub);
        if open.opened == 0 {
            open.session.status = open.chat.status;
            open.opened = self.hub.tick();
        }
        if open.entry.is_live && !open.is_listening && self.hub.has_clients() {
            self.listen(open);
        }
        Ok(())
    }

    /// Replies come from the run's socket as they arrive, ahead of the journal.
    fn listen(self: &Arc<Self>, open: &mut Conversation) {
        let watch = |(folder, trial)| troupe_actors::watch(&folder, trial).ok();
        let Some(deltas) = open.entry.run_folder().ok().zip(open.entry.trial).and_then(watch) else { return };
        let (server, id, folder) = (self.clone(), open.entry.id.clone(), open.entry.folder.clone());
        open.is_listening = true;
        std::thread::spawn(move || {
            for delta in deltas.take_while(|_| server.conversations.has(&id)) {
                if delta.offset == 0 {
                    server.update(&folder);
                    // Another thread may have read the journal, and not yet have told the conversation.
                    server.refresh(&id);
                }
                server.if_open(&id, |open| {
                    open.projection.hear(&delta);
                    open.flush(&server.hub);
                });
            }
            // The next turn may have begun already. The pause is for a run that keeps turning watchers away.
            std::thread::sleep(std::time::Duration::from_millis(20));
            server.if_open(&id, |open| open.is_listening = false);
            server.refresh(&id);
        });
    }
}

impl Conversation {
    fn new(entry: Entry) -> Answer<Self> {
        let mut session = summaries::session(&entry);
        let mut chat = json!({
            "resource": session["defaultChat"], "title": entry.title, "status": 1, "modifiedAt": session["createdAt"],
            "interactivity": if entry.is_chat { "full" } else { "read-only" },
        });
        (session["lifecycle"], session["activeClients"], session["chats"]) = ("ready".into(), json!([]), json!([chat]));
        chat["turns"] = json!([]);
        let (projection, expected) = Default::default();
        Ok(Self {
            chat: from_value(chat)?,
            session: from_value(session)?,
            entry,
            projection,
            expected,
            opened: 0,
            is_starting: false,
            read_to: 0,
            used: Instant::now(),
            is_listening: false,
        })
    }

    /// The action of this `kind` about `subject` is the echo of a client's.
    pub fn expect(&mut self, kind: &str, subject: &str, origin: Option<&ActionOrigin>) {
        self.expected.extend(origin.map(|origin| ((kind.into(), subject.into()), origin.clone())));
    }

    /// Applies and publishes what the projection has to say, and what that means for the session.
    pub fn flush(&mut self, hub: &Hub) {
        for json in self.projection.take() {
            let text = |key: &str| json[key].as_str().map(str::to_owned);
            let key = (!self.expected.is_empty())
                .then(|| text("type").zip(text("toolCallId").or(text("requestId")).or(text("turnId"))))
                .flatten();
            let (origin, action) = (key.and_then(|key| self.expected.remove(&key)), action(json));
            ahp::reducers::apply_action_to_chat(&mut self.chat, &action);
            if self.opened > 0 {
                hub.publish(&self.chat.resource, &action, origin.as_ref());
            }
        }
        for action in self.session_changes().into_iter().map(action) {
            ahp::reducers::apply_action_to_session(&mut self.session, &action);
            if self.opened > 0 {
                hub.publish(&format!("{SESSION}{}", self.entry.id), &action, None);
            }
        }
    }

    fn session_changes(&mut self) -> Vec<Value> {
        let (mut changes, name) = (Vec::new(), format!("{CHAT}{}", self.entry.chat));
        let Some(listed) = self.session.chats.first() else { return changes };
        if self.chat.resource != name {
            let mut summary = json!(listed);
            summary["resource"] = json!(name);
            changes.push(json!({"type": "session/chatAdded", "summary": summary}));
            changes.push(json!({"type": "session/defaultChatChanged", "defaultChat": name}));
            changes.push(json!({"type": "session/chatRemoved", "chat": std::mem::replace(&mut self.chat.resource, name.clone())}));
        }
        if self.session.title != self.entry.title {
            changes.push(json!({"type": "session/titleChanged", "title": self.entry.title}));
        }
        if (listed.status, &listed.title) != (self.chat.status, &self.entry.title) {
            let now =
                json!({"status": self.chat.status, "title": self.entry.title, "modifiedAt": self.chat.modified_at});
            changes.push(json!({"type": "session/chatUpdated", "chat": name, "changes": now}));
        }
        let listed = Vec::from_iter(
            self.session
                .input_needed
                .iter()
                .flatten()
                .filter_map(|request| json!(request)["id"].as_str().map(str::to_owned)),
        );
        let answered = listed.iter().filter(|id| self.projection.question(id).is_none());
        changes.extend(answered.map(|id| json!({"type": "session/inputNeededRemoved", "id": id})));
        let asked = self.projection.questions().filter(|id| !listed.iter().any(|listed| listed == id));
        changes.extend(
            asked.filter_map(|id| Some(json!({"type": "session/inputNeededSet", "request": self.input_request(id)?}))),
        );
        changes
    }

    fn input_request(&self, id: &str) -> Option<Value> {
        let (turn, chat) = (self.chat.active_turn.as_ref()?, &self.chat.resource);
        turn.response_parts.iter().rev().find_map(|part| match part {
            ResponsePart::InputRequest(input) if input.request.id == id => Some(json!({"kind": "chatInput", "id": id, "chat": chat, "request": input.request})),
            ResponsePart::ToolCall(part) if matches!(&part.tool_call, ToolCallState::PendingConfirmation(call) if call.tool_call_id == id) => {
                Some(json!({"kind": "toolConfirmation", "id": id, "chat": chat, "turnId": turn.id, "toolCall": part.tool_call}))
            }
            _ => None,
        })
    }

    /// The chat with only its latest turns.
    pub fn window(&mut self, turns: Option<usize>) -> Value {
        let all = std::mem::take(&mut self.chat.turns);
        let mut chat = json!(self.chat);
        fill(&mut chat, &all, turns.unwrap_or(TURNS_IN_SNAPSHOT));
        self.chat.turns = all;
        chat
    }

    /// The action that loads the turns before `cursor`.
    pub fn earlier(&self, cursor: Option<&str>) -> Answer {
        let end = cursor
            .map_or(Some(self.chat.turns.len()), |cursor| cursor.parse().ok())
            .filter(|end| *end <= self.chat.turns.len());
        let end = end.ok_or_else(|| Fault::invalid("that is no cursor of this chat's"))?;
        let mut action = json!({"type": "chat/turnsLoaded"});
        fill(&mut action, &self.chat.turns[..end], TURNS_IN_PAGE);
        Ok(action)
    }
}

/// With the last of `turns`: up to `most`, as far as they fit, and at least one.
fn fill(json: &mut Value, turns: &[ahp_types::state::Turn], most: usize) {
    let mut bytes = 0;
    let fits = |turn: &&ahp_types::state::Turn| {
        let is_first = bytes == 0;
        bytes += serde_json::to_vec(turn).map_or(0, |json| json.len());
        is_first || bytes <= MOST_BYTES
    };
    let first = turns.len() - turns.iter().rev().take(most).take_while(fits).count();
    json["turns"] = json!(turns[first..]);
    if first > 0 {
        json["turnsNextCursor"] = first.to_string().into();
    }
}
