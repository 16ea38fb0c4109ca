//! The actions that a client may dispatch. Any other comes back to it with the reason for its rejection.

use crate::{
    Server,
    fault::{Answer, Fault},
    hub::Outbox,
    receipts::Receipt,
};
use ahp_types::{
    actions::{ActionOrigin, StateAction},
    commands::DispatchActionParams,
    errors::ahp_error_codes::TURN_IN_PROGRESS,
    state::{ChatInputResponseKind, Message, MessageAttachment},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use std::sync::{Arc, mpsc};
use troupe_actors::{Chat, Order};
use troupe_session::{Approval, Response};

type Origin<'a> = Option<&'a ActionOrigin>;

impl Server {
    pub fn dispatch(
        self: &Arc<Self>,
        client: &Outbox,
        id: &str,
        DispatchActionParams { channel, client_seq, action }: DispatchActionParams,
    ) -> Answer<()> {
        let origin = ActionOrigin { client_id: id.into(), client_seq };
        let once = |identity: Value| match self
            .receipts
            .once(&identity, || self.obey(&channel, &action, Some(&origin)).map(|()| Value::Null))?
        {
            Receipt::Fresh(_) => Ok(()),
            Receipt::Duplicate(_) => Err(Fault::invalid("a duplicate: this command has been carried out already")),
        };
        let outcome = match &action {
            // Whoever sends it, and with whatever number, a turn starts once.
            StateAction::ChatTurnStarted(turn) => {
                self.entry(&channel).and_then(|entry| once(json!([entry.folder, turn.turn_id])))
            }
            StateAction::ChatTurnCancelled(_)
            | StateAction::ChatTurnResume(_)
            | StateAction::ChatToolCallConfirmed(_)
            | StateAction::ChatInputCompleted(_) => once(json!([origin, channel, action])),
            // A terminal ends with its host, so there is nothing for a receipt to outlive.
            StateAction::TerminalInput(_)
            | StateAction::TerminalResized(_)
            | StateAction::TerminalCleared(_)
            | StateAction::TerminalClaimed(_)
            | StateAction::TerminalTitleChanged(_) => self.steer_terminal(&channel, &action, &origin),
            StateAction::ChatDraftChanged(_) | StateAction::ChatInputAnswerChanged(_) => {
                Err(Fault::invalid("drafts stay in the client"))
            }
            StateAction::Unknown(_) => Err(Fault::invalid("this is no action of AHP 1.0, or it lacks a field")),
            _ => Err(Fault::invalid("this host does not take this action from a client")),
        };
        outcome.inspect_err(|fault| self.hub.tell(client, &channel, &action, Some(&origin), Some(&fault.message)))
    }

    fn obey(self: &Arc<Self>, channel: &str, action: &StateAction, origin: Origin) -> Answer<()> {
        match action {
            StateAction::ChatTurnStarted(turn) => self.start_turn(channel, &turn.turn_id, turn.message.clone(), origin),
            StateAction::ChatTurnCancelled(turn) => self.cancel_turn(channel, &turn.turn_id, origin),
            StateAction::ChatTurnResume(turn) => {
                self.converse(channel, |open| {
                    let resumed = open
                        .projection
                        .can_resume(&turn.turn_id)
                        .then(|| open.expect("chat/turnResume", &turn.turn_id, origin));
                    resumed.ok_or_else(|| Fault::invalid("only the last turn can be resumed, after an error"))
                })?;
                self.take_up(channel)
            }
            StateAction::ChatToolCallConfirmed(call) => {
                let approval = match (call.approved, call.selected_option_id.as_deref()) {
                    _ if call.edited_tool_input.is_some() => {
                        return Err(Fault::invalid("a call cannot be edited; deny it, and say what to do"));
                    }
                    (false, _) | (_, Some("deny")) => Approval::Denied,
                    (true, Some("session")) => Approval::Session,
                    (true, _) => Approval::Once,
                };
                let note = call
                    .reason_message
                    .as_ref()
                    .map(|note| note.as_text())
                    .or(call.user_suggestion.as_ref().map(|said| &*said.text));
                self.respond(
                    channel,
                    ("chat/toolCallConfirmed", &call.tool_call_id),
                    Response { approval, text: note.unwrap_or_default().into() },
                    origin,
                )
            }
            StateAction::ChatInputCompleted(input) => {
                let words = json!(input.answers)["answer"]["value"]["value"].as_str().map(str::to_owned);
                let response = match words.filter(|_| input.response == ChatInputResponseKind::Accept) {
                    Some(words) => Response { approval: Approval::Once, text: words.into() },
                    None => Response { approval: Approval::Denied, text: "".into() },
                };
                self.respond(channel, ("chat/inputCompleted", &input.request_id), response, origin)
            }
            _ => Ok(()),
        }
    }

    /// Clients see the turn at once. This returns when its request is in the journal.
    pub fn start_turn(self: &Arc<Self>, channel: &str, id: &str, message: Message, origin: Origin) -> Answer<()> {
        let files = message.attachments.into_iter().flatten().map(attachment).collect::<Answer<Vec<_>>>()?;
        Chat::check(&files)?;
        if message.text.trim().is_empty() || id.is_empty() {
            return Err(Fault::invalid("a turn needs an id, and a message with text"));
        }
        let entry = self.converse(channel, |open| match &open.chat.active_turn {
            _ if !open.entry.is_chat => Err(Fault::invalid("a trial takes no messages; fork it to try something else")),
            Some(_) => Err(Fault::new(TURN_IN_PROGRESS, "a turn is under way; wait for it, or cancel it")),
            None if open.chat.turns.iter().any(|turn| turn.id == id) => {
                Err(Fault::invalid("a duplicate: this turn has been taken already"))
            }
            None => {
                open.expect("chat/turnStarted", id, origin);
                open.is_starting = true;
                open.projection.begin(id, &message.text, files.iter().map(|(name, _)| &**name), crate::now_ms());
                open.flush(&self.hub);
                Ok(open.entry.clone())
            }
        })?;
        let ((recorded, is_recorded), id, folder) = (mpsc::channel(), id.to_owned(), entry.run_folder());
        self.perform_in(&entry, move |host| {
            let open =
                || Chat::open(folder?, host).and_then(|chat| chat.request(&id, &message.text, &files).map(|()| chat));
            let chat = open();
            let _ = recorded.send(chat.as_ref().err().cloned());
            chat?.go_on().map(drop)
        });
        let failure = is_recorded.recv().ok().flatten();
        self.started(&entry.id);
        failure.map_or(Ok(()), |error| Err(error.into()))
    }

    /// A trial is only paused, since a cancelled one is over for good.
    fn cancel_turn(self: &Arc<Self>, channel: &str, id: &str, origin: Origin) -> Answer<()> {
        let entry =
            self.converse(channel, |open| match open.chat.active_turn.as_ref().is_some_and(|turn| turn.id == id) {
                true => {
                    open.expect("chat/turnCancelled", id, origin);
                    Ok(open.entry.clone())
                }
                false => Err(Fault::invalid("that turn is not under way")),
            })?;
        let folder = entry.run_folder()?;
        if !entry.is_chat || !self.jobs.stop(&entry.folder) {
            troupe_actors::send(&folder, &Order::Pause(entry.trial.filter(|_| !entry.is_chat)))?;
        }
        if entry.is_chat {
            self.perform_in(&entry, move |host| Chat::open(folder, host)?.give_up());
        }
        Ok(())
    }

    fn respond(
        self: &Arc<Self>,
        channel: &str,
        (kind, id): (&'static str, &str),
        response: Response,
        origin: Origin,
    ) -> Answer<()> {
        let (entry, place) = self.converse(channel, |open| {
            let place = open
                .projection
                .question(id)
                .ok_or_else(|| Fault::invalid("that waits for no answer, or has had one"))?
                .clone();
            open.expect(kind, id, origin);
            // Between the answer and its job, the turn must not look abandoned.
            open.is_starting = true;
            Ok((open.entry.clone(), place))
        })?;
        let order = Order::Answer { trial: entry.trial.unwrap_or_default(), place, response };
        let send = || {
            let (is_live, taken) =
                (troupe_actors::send(&entry.run_folder()?, &order)?, self.jobs.trials(&entry.folder));
            if is_live && (taken.is_empty() || entry.trial.is_some_and(|trial| taken.contains(&trial))) {
                return Ok(());
            }
            let stuck = |why: Fault| format!("the answer is recorded, but the trial cannot go on: {}", why.message);
            self.take_up(channel).map_err(stuck).map_err(Fault::invalid)
        };
        let sent = send();
        self.started(&entry.id);
        sent
    }

    fn take_up(self: &Arc<Self>, channel: &str) -> Answer<()> {
        let entry = self.entry(channel)?;
        if !entry.is_chat {
            return self.resume_trial(&entry);
        }
        let folder = entry.run_folder()?;
        self.perform_in(&entry, move |host| Chat::open(folder, host)?.go_on().map(drop));
        Ok(())
    }
}

/// Its name and its content.
fn attachment(attachment: MessageAttachment) -> Answer<(String, Vec<u8>)> {
    match attachment {
        MessageAttachment::EmbeddedResource(file) => {
            Ok((file.label, BASE64_STANDARD.decode(file.data).map_err(Fault::invalid)?))
        }
        MessageAttachment::Simple(note) => Ok((note.label, note.model_representation.unwrap_or_default().into())),
        MessageAttachment::Resource(link) => Ok((link.label, format!("It is at {}", link.uri).into())),
        _ => Err(Fault::invalid("this host takes only embedded files, links and text as attachments")),
    }
}
