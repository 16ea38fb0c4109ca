//! One session: its states, and what each key does there.

mod drawing;

use crate::{
    app::{Wish, is_control, text},
    draft::Draft,
    link::{Link, Outcome, fresh_id},
    terminal::Terminal,
};
use ahp_types::{
    actions::ActionEnvelope,
    state::{ChatState, SessionState},
};
use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::Rect;
use serde_json::{Value, from_value, json};
use std::time::{Duration, Instant};

const HELP: &str = "/new  /resume  /tools  /sparks  /retry  /terminal  /quit\n!COMMAND runs a command through the gate. Alt-Enter starts a new line.";

/// An Enter that comes this soon after a request to approve was meant for something else.
const TIME_TO_SEE: Duration = Duration::from_millis(400);

#[derive(Default)]
pub struct Chat {
    pub channel: String,
    /// Each with the number of the last action in its snapshot.
    states: Option<((SessionState, u64), (ChatState, u64))>,
    draft: Draft,
    /// Whether this client made it, and nobody has used its terminal.
    is_fresh: bool,
    /// The request on the screen, and since when.
    asked: Option<(Value, Instant)>,
    /// The chat as it was when scrolling began, so that the lines stay where they are.
    held: Option<ChatState>,
    /// Whether the first of the loaded lines is on the screen.
    is_at_top: bool,
    /// A turn that the host has yet to echo. It is sent again after a lost connection, and starts once.
    unconfirmed: Option<Value>,
    /// Lines from the end.
    scroll: usize,
    choice: usize,
    is_unfolded: bool,
    aside: String,
    terminal: Option<Terminal>,
    area: Rect,
}

impl Chat {
    pub fn new(channel: String, draft: Draft) -> Self {
        Self { channel, draft, ..Self::default() }
    }

    pub fn fresh(channel: String) -> Self {
        Self { channel, is_fresh: true, ..Self::default() }
    }

    pub async fn load(&mut self, link: &Link) -> Outcome {
        let (session, since) = link.subscribe(&self.channel).await?;
        let (chat, chat_since) = link.subscribe(&text(&session["defaultChat"])).await?;
        let unreadable = |error: serde_json::Error| error.to_string();
        self.states = Some((
            (from_value(session).map_err(unreadable)?, since),
            (from_value(chat).map_err(unreadable)?, chat_since),
        ));
        let ids = self.chat().into_iter().flat_map(|chat| {
            chat.turns.iter().map(|turn| &turn.id).chain(chat.active_turn.iter().map(|turn| &turn.id))
        });
        let ids = Vec::from_iter(ids.cloned());
        self.unconfirmed.take_if(|turn| ids.iter().any(|id| turn["turnId"] == **id));
        if let Some(turn) = self.unconfirmed.clone() {
            self.dispatch(link, turn).await?;
        }
        if self.terminal.take().is_some() {
            self.attach(link).await?;
        }
        Ok(())
    }

    /// Gives its channel and its draft. A new chat in which nothing was said is deleted.
    pub async fn leave(self, link: &Link) -> (String, Draft) {
        let is_unused = self.chat().is_some_and(|chat| chat.turns.is_empty() && chat.active_turn.is_none());
        if self.is_fresh && is_unused && self.unconfirmed.is_none() && self.draft.is_empty() {
            link.ask("disposeSession", json!({"channel": self.channel})).await.ok();
        }
        for channel in [&self.channel]
            .into_iter()
            .chain(self.chat().map(|chat| &chat.resource))
            .chain(self.terminal.iter().map(|terminal| &terminal.channel))
        {
            link.unsubscribe(channel).await;
        }
        (self.channel, self.draft)
    }

    fn chat(&self) -> Option<&ChatState> {
        self.states.as_ref().map(|(_, (chat, _))| chat)
    }

    fn is_read_only(&self) -> bool {
        self.chat().is_some_and(|chat| json!(chat.interactivity) == "read-only")
    }

    /// The first thing that waits for a person.
    fn request(&self) -> Value {
        json!(self.states.as_ref().and_then(|((session, _), _)| session.input_needed.as_ref()?.first()))
    }

    pub async fn take(&mut self, envelope: ActionEnvelope, link: &Link) -> Outcome {
        let ActionEnvelope { channel, action, server_seq, origin, rejection_reason } = envelope;
        let is_own_turn =
            origin.is_some_and(|origin| origin.client_id == link.id) && json!(action)["type"] == "chat/turnStarted";
        let sent = self.unconfirmed.take_if(|_| is_own_turn);
        if let Some(reason) = rejection_reason {
            sent.into_iter().for_each(|turn| self.draft.put_back(turn["message"]["text"].as_str().unwrap_or_default()));
            return Err(reason);
        }
        match (&mut self.states, &mut self.terminal) {
            (Some(((session, since), _)), _) if channel == self.channel && server_seq > *since => {
                drop(ahp::reducers::apply_action_to_session(session, &action))
            }
            (Some((_, (chat, since))), _) if channel == chat.resource && server_seq > *since => {
                let is_history = matches!(action, ahp_types::actions::StateAction::ChatTurnsLoaded(_));
                for chat in self.held.iter_mut().filter(|_| is_history).chain([chat]) {
                    ahp::reducers::apply_action_to_chat(chat, &action);
                }
            }
            (_, Some(terminal)) if channel == terminal.channel => {
                if terminal.take(&action, server_seq) {
                    return Ok(());
                }
                self.terminal = None;
                link.ask("disposeTerminal", json!({"channel": channel})).await.ok();
                link.unsubscribe(&channel).await;
            }
            _ => {}
        }
        Ok(())
    }

    pub async fn press(&mut self, event: Event, link: &Link) -> Outcome<Wish> {
        let is_switch = matches!(event, Event::Key(key) if is_control(key, 't'));
        match (event, &mut self.terminal) {
            (_, Some(terminal)) if is_switch => {
                link.unsubscribe(&terminal.channel).await;
                self.terminal = None;
            }
            (_, None) if is_switch => self.attach(link).await?,
            (event, Some(terminal)) => terminal.press(event, link).await?,
            (Event::Paste(pasted), None) => self.draft.paste(&pasted),
            (Event::Key(key), None) => return self.key(key, link).await,
            _ => {}
        }
        Ok(Wish::Stay)
    }

    async fn attach(&mut self, link: &Link) -> Outcome {
        self.is_fresh = false;
        let claim = json!({"kind": "session", "session": self.channel, "chat": self.chat().map(|chat| &chat.resource)});
        Terminal::attach(link, claim, self.area).await.map(|terminal| self.terminal = Some(terminal))
    }

    async fn key(&mut self, key: KeyEvent, link: &Link) -> Outcome<Wish> {
        let (options, page) =
            (self.request()["toolCall"]["options"].as_array().map_or(0, Vec::len), usize::from(self.area.height / 2));
        let active = self.chat().and_then(|chat| Some(chat.active_turn.as_ref()?.id.clone()));
        let is_unseen =
            self.asked.as_ref().is_none_or(|(id, since)| *id != self.request()["id"] || since.elapsed() < TIME_TO_SEE);
        match key.code {
            // A trial is paused from its run's grid.
            _ if is_control(key, 'c')
                && let Some(turn) = active.filter(|_| !self.is_read_only()) =>
            {
                self.dispatch(link, json!({"type": "chat/turnCancelled", "turnId": turn, "duration": 0})).await?
            }
            _ if (is_control(key, 'c') || is_control(key, 'd')) && self.draft.is_empty() => return Ok(Wish::Quit),
            _ if is_control(key, 'o') => self.is_unfolded ^= true,
            KeyCode::Esc if self.aside.is_empty() => return Ok(Wish::Back),
            KeyCode::Esc => self.aside.clear(),
            KeyCode::Up if options > 0 => self.choice = (self.choice + options - 1) % options,
            KeyCode::Down | KeyCode::Tab if options > 0 => self.choice = (self.choice + 1) % options,
            KeyCode::Up => self.scroll_up(1, link).await?,
            KeyCode::PageUp => self.scroll_up(page, link).await?,
            KeyCode::Down => self.scroll = self.scroll.saturating_sub(1),
            KeyCode::PageDown => self.scroll = self.scroll.saturating_sub(page),
            KeyCode::Enter if options > 0 && is_unseen => {}
            KeyCode::Enter if !key.modifiers.contains(KeyModifiers::ALT) => {
                let sent = self.send(&self.draft.text(), link).await;
                return sent.inspect(|_| (self.draft, self.scroll) = Default::default());
            }
            _ => self.draft.press(key),
        }
        Ok(Wish::Stay)
    }

    async fn scroll_up(&mut self, lines: usize, link: &Link) -> Outcome {
        self.scroll += lines;
        self.held = self.held.take().or_else(|| self.chat().cloned());
        let Some(chat) = self.chat().filter(|chat| self.is_at_top && chat.turns_next_cursor.is_some()) else {
            return Ok(());
        };
        link.ask("fetchTurns", json!({"channel": chat.resource, "cursor": chat.turns_next_cursor})).await.map(drop)
    }

    async fn send(&mut self, said: &str, link: &Link) -> Outcome<Wish> {
        let request = self.request();
        self.aside.clear();
        let action = match said.trim() {
            "/new" => return Ok(Wish::NewChat),
            "/resume" => return Ok(Wish::Sessions),
            "/quit" | "/exit" => return Ok(Wish::Quit),
            "/terminal" => return self.attach(link).await.map(|()| Wish::Stay),
            "/help" => return Ok(self.set_aside(HELP.into())),
            list @ ("/tools" | "/sparks") => {
                let about = link.ask("troupe/inspect", json!({"session": self.channel})).await?;
                let names = |agent: &Value| {
                    Vec::from_iter(agent[&list[1..]].as_array().into_iter().flatten().map(text)).join(", ")
                };
                let lines =
                    about["agents"].as_array().into_iter().flatten().map(|agent| {
                        format!("{} ({}): [{}]", text(&agent["name"]), text(&agent["model"]), names(agent))
                    });
                return Ok(self.set_aside(Vec::from_iter(lines).join("\n")));
            }
            "/retry" => {
                json!({"type": "chat/turnResume", "turnId": self.chat().and_then(|chat| chat.turns.last()).map_or("", |turn| &turn.id)})
            }
            command
                if request.is_null()
                    && command.strip_prefix('/').is_some_and(|name| name.chars().all(char::is_alphabetic)) =>
            {
                return Err(format!("there is no command {command}; /help lists them"));
            }
            // A message that was being typed when a question came must not answer it.
            note if let Some(option) = request["toolCall"]["options"].get(self.choice) => {
                match option["kind"] == "approve" {
                    true if !note.is_empty() => {
                        return Err("a note goes only with Deny; clear it with Ctrl-U to allow the call".into());
                    }
                    approved => {
                        json!({"type": "chat/toolCallConfirmed", "turnId": request["turnId"], "toolCallId": request["id"], "approved": approved, "selectedOptionId": option["id"], "reasonMessage": note})
                    }
                }
            }
            "" => return Ok(Wish::Stay),
            answer if request["kind"] == "chatInput" => {
                let answers = json!({"answer": {"state": "submitted", "value": {"kind": "text", "value": answer}}});
                json!({"type": "chat/inputCompleted", "requestId": request["id"], "response": "accept", "answers": answers})
            }
            _ => {
                let turn = json!({"type": "chat/turnStarted", "turnId": fresh_id(), "startedAt": jiff::Timestamp::now().to_string(), "message": {"text": said, "origin": {"kind": "user"}}});
                return self
                    .dispatch(link, turn.clone())
                    .await
                    .map(|()| self.unconfirmed = Some(turn))
                    .map(|()| Wish::Stay);
            }
        };
        self.dispatch(link, action).await.map(|()| Wish::Stay)
    }

    fn set_aside(&mut self, aside: String) -> Wish {
        self.aside = aside;
        Wish::Stay
    }

    async fn dispatch(&self, link: &Link, action: Value) -> Outcome {
        link.dispatch(self.chat().map_or("", |chat| &chat.resource), action).await
    }
}
