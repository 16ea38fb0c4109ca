//! Which view is open, and the way of keys and news to it.

use crate::{
    chat::Chat,
    draft::Draft,
    grid::Grid,
    home::Home,
    link::{Link, News, Outcome, fresh_id},
};
use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use ratatui::{
    Frame,
    layout::{Constraint, Layout},
    style::{Color, Stylize},
    text::Line,
    widgets::{Paragraph, Wrap},
};
use serde_json::{Value, json};
use std::collections::HashMap;

pub struct App {
    pub link: Link,
    team: Value,
    /// The last is on top. The first is always the home.
    views: Vec<View>,
    /// By session, for those that are not open.
    drafts: HashMap<String, Draft>,
    notice: String,
    /// Whether lists and scores are to be fetched again.
    is_stale: bool,
}

enum View {
    Home(Home),
    Grid(Grid),
    Chat(Box<Chat>),
}

/// What a view asks for.
pub enum Wish {
    Stay,
    Back,
    Quit,
    NewChat,
    Sessions,
    Run(String),
    Session(String),
}

impl App {
    pub fn new(link: Link, team: Value) -> Self {
        Self {
            link,
            team,
            views: vec![View::Home(Home::default())],
            drafts: HashMap::new(),
            notice: String::new(),
            is_stale: false,
        }
    }

    pub async fn leave_all(&mut self) {
        while self.views.len() > 1 {
            self.leave().await;
        }
    }

    pub async fn go_home(&mut self) -> Outcome {
        self.leave_all().await;
        self.load().await
    }

    pub async fn new_chat(&mut self) -> Outcome {
        let folder =
            std::env::current_dir().ok().and_then(|folder| url::Url::from_file_path(folder).ok()).map(String::from);
        let session = format!("ahp-session:/{}", fresh_id());
        self.link
            .ask(
                "createSession",
                json!({"channel": session, "workingDirectories": Vec::from_iter(folder), "config": self.team}),
            )
            .await?;
        self.go_home().await?;
        self.enter(View::Chat(Chat::fresh(session).into())).await
    }

    async fn enter(&mut self, view: View) -> Outcome {
        self.views.push(view);
        self.load().await.inspect_err(|_| drop(self.views.pop()))
    }

    async fn leave(&mut self) {
        match self.views.pop() {
            Some(View::Grid(grid)) => self.link.unsubscribe(&grid.channel()).await,
            Some(View::Chat(chat)) => self.drafts.extend([chat.leave(&self.link).await]),
            home => self.views.extend(home),
        }
    }

    async fn load(&mut self) -> Outcome {
        match self.views.last_mut() {
            Some(View::Home(home)) => home.load(&self.link).await,
            Some(View::Grid(grid)) => grid.load(&self.link).await,
            Some(View::Chat(chat)) => chat.load(&self.link).await,
            None => Ok(()),
        }
    }

    pub async fn take(&mut self, news: News) {
        let taken = match (news, self.views.last_mut()) {
            (News::Connected(_), _) => self.load().await,
            (News::Action(envelope), Some(View::Chat(chat))) => chat.take(*envelope, &self.link).await,
            (News::Action(envelope), Some(View::Grid(grid))) => {
                if envelope.channel == grid.channel() {
                    grid.place(&json!(envelope.action)["trials"]);
                }
                self.is_stale = true;
                Ok(())
            }
            (News::Removed(session), Some(View::Chat(chat))) if session == chat.channel => {
                self.leave().await;
                self.load().await.and(Err("That chat has been deleted.".into()))
            }
            (News::Action(_) | News::SessionsChanged | News::Removed(_), _) => {
                self.is_stale = true;
                Ok(())
            }
            _ => Ok(()),
        };
        self.report(taken);
    }

    pub async fn freshen(&mut self) {
        let done = match self.views.last_mut().filter(|_| std::mem::take(&mut self.is_stale)) {
            Some(View::Home(home)) => home.load(&self.link).await,
            Some(View::Grid(grid)) => grid.load_scores(&self.link).await,
            _ => Ok(()),
        };
        self.report(done);
    }

    /// Whether to go on.
    pub async fn press(&mut self, event: Event) -> bool {
        let wish = match (event, self.views.last_mut()) {
            (Event::Key(KeyEvent { kind: KeyEventKind::Release, .. }), _) => return true,
            (event, Some(View::Chat(chat))) => chat.press(event, &self.link).await,
            (Event::Key(key), _) if key.code == KeyCode::Char('q') || is_control(key, 'c') => Ok(Wish::Quit),
            (Event::Key(key), Some(View::Home(home))) => home.press(key.code, &self.link).await,
            (Event::Key(key), Some(View::Grid(grid))) => grid.press(key.code, &self.link).await,
            _ => return true,
        };
        self.notice.clear();
        let done = match wish {
            Ok(Wish::Quit) => return false,
            Ok(Wish::Stay) => Ok(()),
            Ok(Wish::Back) => {
                self.leave().await;
                self.load().await
            }
            Ok(Wish::NewChat) => self.new_chat().await,
            Ok(Wish::Sessions) => {
                self.views[0] = View::Home(Home::default());
                self.go_home().await
            }
            Ok(Wish::Run(run)) => self.enter(View::Grid(Grid::new(run))).await,
            Ok(Wish::Session(session)) => {
                let draft = self.drafts.remove(&session).unwrap_or_default();
                self.enter(View::Chat(Chat::new(session, draft).into())).await
            }
            Err(error) => Err(error),
        };
        self.report(done);
        true
    }

    fn report(&mut self, outcome: Outcome) {
        self.notice = outcome.err().unwrap_or(std::mem::take(&mut self.notice));
    }

    pub fn draw(&mut self, frame: &mut Frame) {
        let notice = if self.link.is_up() { plain(&self.notice) } else { "The host is away. Reconnecting…".into() };
        let height = notice.chars().count().div_ceil(frame.area().width.max(1).into()).min(4) as u16;
        let [body, said, foot] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(height), Constraint::Length(1)])
                .areas(frame.area());
        let keys = match self.views.last_mut() {
            Some(View::Home(home)) => home.draw(frame, body),
            Some(View::Grid(grid)) => grid.draw(frame, body),
            Some(View::Chat(chat)) => chat.draw(frame, body),
            None => "",
        };
        frame.render_widget(Paragraph::new(notice).wrap(Wrap { trim: false }).red(), said);
        frame.render_widget(Line::from(keys).dim(), foot);
    }
}

pub fn is_control(key: KeyEvent, letter: char) -> bool {
    key.code == KeyCode::Char(letter) && key.modifiers.contains(KeyModifiers::CONTROL)
}

/// A tab would put the screen out of step with ratatui's copy of it.
pub fn plain(text: &str) -> String {
    troupe_views::plain(text).replace('\t', "    ")
}

pub fn text(value: &Value) -> String {
    match value {
        Value::String(text) => plain(text),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

pub fn colour(status: &str) -> Color {
    match status {
        "completed" => Color::Green,
        "running" => Color::Cyan,
        "waiting" => Color::Yellow,
        "errored" | "unfinished" => Color::Red,
        _ => Color::Reset,
    }
}
