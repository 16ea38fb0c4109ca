//! One session: its transcript, what it asks, and the draft, which never leaves this client until it is sent.

use crate::{
    app::{Wish, is_control, plain, text},
    link::{Link, Outcome, fresh_id},
    terminal::Terminal,
    transcript::Page,
};
use ahp_types::{
    actions::ActionEnvelope,
    state::{ChatState, SessionState},
};
use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use ratatui::{
    Frame,
    layout::{
        Constraint::{Fill, Length},
        Layout, Rect,
    },
    style::{Style, Stylize},
    text::Line,
    widgets::{Block, Borders, Paragraph},
};
use serde_json::{Value, from_value, json};

const HELP: &str = "/new  /resume  /tools  /sparks  /retry  /terminal  /quit\n!COMMAND runs a command through the gate. Alt-Enter starts a new line.";

#[derive(Default)]
pub struct Chat {
    channel: String,
    /// Each with the number of the last action in its snapshot.
    states: Option<((SessionState, u64), (ChatState, u64))>,
    /// Before the cursor, and after it.
    draft: (String, String),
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
    pub fn new(channel: String) -> Self {
        Self { channel, ..Self::default() }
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

    pub async fn leave(&self, link: &Link) {
        for channel in [&self.channel]
            .into_iter()
            .chain(self.chat().map(|chat| &chat.resource))
            .chain(self.terminal.iter().map(|terminal| &terminal.channel))
        {
            link.unsubscribe(channel).await;
        }
    }

    fn chat(&self) -> Option<&ChatState> {
        self.states.as_ref().map(|(_, (chat, _))| chat)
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
            sent.into_iter()
                .for_each(|turn| self.draft.0.insert_str(0, turn["message"]["text"].as_str().unwrap_or_default()));
            return Err(reason);
        }
        match (&mut self.states, &mut self.terminal) {
            (Some(((session, since), _)), _) if channel == self.channel && server_seq > *since => {
                drop(ahp::reducers::apply_action_to_session(session, &action))
            }
            (Some((_, (chat, since))), _) if channel == chat.resource && server_seq > *since => {
                drop(ahp::reducers::apply_action_to_chat(chat, &action))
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
            (Event::Paste(pasted), None) => self.draft.0 += &pasted.replace("\r\n", "\n").replace('\r', "\n"),
            (Event::Key(key), None) => return self.key(key, link).await,
            _ => {}
        }
        Ok(Wish::Stay)
    }

    async fn attach(&mut self, link: &Link) -> Outcome {
        let claim = json!({"kind": "session", "session": self.channel, "chat": self.chat().map(|chat| &chat.resource)});
        Terminal::attach(link, claim, self.area).await.map(|terminal| self.terminal = Some(terminal))
    }

    async fn key(&mut self, key: KeyEvent, link: &Link) -> Outcome<Wish> {
        let (options, page) =
            (self.request()["toolCall"]["options"].as_array().map_or(0, Vec::len), usize::from(self.area.height / 2));
        let (active, (before, after)) =
            (self.chat().and_then(|chat| Some(chat.active_turn.as_ref()?.id.clone())), &mut self.draft);
        match key.code {
            _ if is_control(key, 'c')
                && let Some(turn) = active =>
            {
                self.dispatch(link, json!({"type": "chat/turnCancelled", "turnId": turn, "duration": 0})).await?
            }
            _ if (is_control(key, 'c') || is_control(key, 'd')) && before.is_empty() && after.is_empty() => {
                return Ok(Wish::Quit);
            }
            _ if is_control(key, 'c') || is_control(key, 'u') => self.draft = Default::default(),
            _ if is_control(key, 'o') => self.is_unfolded ^= true,
            KeyCode::Esc if self.aside.is_empty() => return Ok(Wish::Back),
            KeyCode::Esc => self.aside.clear(),
            KeyCode::Up if options > 0 => self.choice = (self.choice + options - 1) % options,
            KeyCode::Down | KeyCode::Tab if options > 0 => self.choice = (self.choice + 1) % options,
            KeyCode::Up => self.scroll += 1,
            KeyCode::Down => self.scroll = self.scroll.saturating_sub(1),
            KeyCode::PageUp => self.scroll += page,
            KeyCode::PageDown => self.scroll = self.scroll.saturating_sub(page),
            KeyCode::Left => before.pop().into_iter().for_each(|last| after.insert(0, last)),
            KeyCode::Right if !after.is_empty() => before.push(after.remove(0)),
            KeyCode::Home => after.insert_str(0, &std::mem::take(before)),
            KeyCode::End => *before += &std::mem::take(after),
            KeyCode::Backspace => drop(before.pop()),
            KeyCode::Delete if !after.is_empty() => drop(after.remove(0)),
            KeyCode::Enter if key.modifiers.contains(KeyModifiers::ALT) => before.push('\n'),
            KeyCode::Enter => {
                let said = format!("{before}{after}");
                return self
                    .send(&said, link)
                    .await
                    .inspect(|_| (self.draft, self.scroll, self.choice) = Default::default());
            }
            KeyCode::Char(typed) if !key.modifiers.contains(KeyModifiers::CONTROL) => before.push(typed),
            _ => {}
        }
        Ok(Wish::Stay)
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
            command if command.starts_with('/') && command[1..].chars().all(char::is_alphabetic) => {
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

    pub fn draw(&mut self, frame: &mut Frame, area: Rect) -> &'static str {
        self.area = area;
        if let Some(terminal) = &self.terminal {
            return terminal.draw(frame, area);
        }
        let (request, page) = (self.request(), Page { width: area.width.into(), is_unfolded: self.is_unfolded });
        let Some(((session, _), (chat, _))) = &self.states else { return "" };
        let options =
            request["toolCall"]["options"].as_array().into_iter().flatten().enumerate().map(|(at, option)| {
                match at == self.choice {
                    true => Line::from(format!("› {}", text(&option["label"]))).reversed(),
                    false => Line::from(format!("  {}", text(&option["label"]))),
                }
            });
        let mut below = page.lines("", &text(&request["toolCall"]["confirmationTitle"]), Style::new().yellow());
        below.extend(options.chain(page.lines("", &self.aside, Style::new())));
        let typed = page.lines("> ", &plain(&format!("{}▏{}", self.draft.0, self.draft.1)), Style::new());
        below.extend(typed.iter().skip(typed.len().saturating_sub(8)).cloned());
        let [head, body, foot] = Layout::vertical([Length(1), Fill(1), Length(below.len() as u16 + 1)]).areas(area);
        let mut lines = Vec::from_iter(page.backwards(chat).take(self.scroll + usize::from(body.height)));
        self.scroll = lines.len().saturating_sub(body.height.into());
        lines.reverse();
        let parts = chat.active_turn.iter().flat_map(|turn| turn.response_parts.iter().rev());
        let heading = parts.filter_map(|part| {
            if let ahp_types::state::ResponsePart::SystemNotification(note) = part {
                Some(json!(note.meta))
            } else {
                None
            }
        });
        let stage = heading
            .map(|meta| text(&meta["troupe"]["stage"]))
            .find(|stage| !stage.is_empty())
            .map(|stage| format!(" · stage: {stage}"));
        let state = if !request.is_null() {
            "waiting for you"
        } else if chat.active_turn.is_some() {
            "working"
        } else {
            "idle"
        };
        frame.render_widget(
            Line::from(format!(
                " {state}{} · {} · {}",
                stage.unwrap_or_default(),
                plain(&session.provider),
                plain(&session.title)
            ))
            .reversed(),
            head,
        );
        frame.render_widget(Paragraph::new(lines), body);
        frame.render_widget(Paragraph::new(below).block(Block::new().borders(Borders::TOP)), foot);
        match state {
            "waiting for you" => "↑↓ choose · Enter answer · PgUp/PgDn scroll · Ctrl-C stop the turn",
            "working" => "Ctrl-C stop the turn · PgUp/PgDn scroll · Ctrl-T terminal · Esc back",
            _ => "Enter send · /help · !command · Ctrl-T terminal · Esc back · Ctrl-C quit",
        }
    }
}
