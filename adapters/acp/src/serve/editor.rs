//! The editor, as one session sees it: something to show events to, and to ask for permission.

use super::{locked, updates::Updates};
use agent_client_protocol::{
    Client,
    v1::{
        ConnectionTo,
        schema::{
            PermissionOption, PermissionOptionKind as Kind, RequestPermissionOutcome, RequestPermissionRequest,
            SessionId, SessionNotification, SessionUpdate,
        },
    },
};
use std::sync::{Arc, Mutex};
use troupe_session::{About, Approval, Event, Place, Question, Response, Text};

const CHOICES: [(&str, &str, Kind, Approval); 3] = [
    ("once", "Allow once", Kind::AllowOnce, Approval::Once),
    ("session", "Allow for this session", Kind::AllowAlways, Approval::Session),
    ("reject", "Reject", Kind::RejectOnce, Approval::Denied),
];

#[derive(Clone)]
pub struct Editor {
    connection: ConnectionTo<Client>,
    session: SessionId,
    updates: Arc<Mutex<Updates>>,
}

impl Editor {
    pub(super) fn new(connection: ConnectionTo<Client>, session: SessionId) -> Self {
        Self { connection, session, updates: Arc::default() }
    }

    pub fn show(&self, events: &[Event]) {
        let mut updates = locked(&self.updates);
        events.iter().flat_map(|event| updates.after(event)).for_each(|update| self.send(update));
    }

    pub fn hear(&self, place: &Place, so_far: &str) {
        locked(&self.updates).hear(place, so_far).into_iter().for_each(|update| self.send(update));
    }

    fn send(&self, update: SessionUpdate) {
        // If the editor has gone, the turn is being cancelled.
        let _ = self.connection.send_notification(SessionNotification::new(self.session.clone(), update));
    }

    /// `None` if no choice was made, or if the question needs an answer in words, which this request cannot carry.
    pub async fn request_permission(&self, question: &Question) -> Option<Response> {
        let About::Call { tool, subject, why, may_remember } = &question.about else { return None };
        let offered = || CHOICES.into_iter().filter(|(.., approval)| *may_remember || *approval != Approval::Session);
        let options = offered().map(|(id, name, kind, _)| PermissionOption::new(id, name, kind)).collect();
        let call = locked(&self.updates).asking(&question.place, tool, subject, why);
        let asked = self.connection.send_request(RequestPermissionRequest::new(self.session.clone(), call, options));
        let RequestPermissionOutcome::Selected(chosen) = asked.block_task().await.ok()?.outcome else { return None };
        let (.., approval) = offered().find(|(id, ..)| **id == *chosen.option_id.0)?;
        Some(Response { approval, text: Text::default() })
    }
}
