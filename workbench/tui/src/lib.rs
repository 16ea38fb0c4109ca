//! A client of the host in the terminal. It knows the host only through AHP.

mod app;
mod chat;
mod draft;
mod grid;
mod home;
mod link;
mod terminal;
mod transcript;

use app::App;
use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste, EventStream};
use futures_util::{FutureExt, StreamExt};
use link::Link;
use std::{error::Error, io::stdout, sync::Arc};

/// Gives the host's AHP address, and starts a host if none runs.
pub type Locate = Arc<dyn Fn() -> Result<String, String> + Send + Sync>;

/// `team` is the `config` of the chats that it makes, in the current folder. With `chats`, it opens on a new one.
pub async fn run(locate: Locate, team: serde_json::Value, chats: bool) -> Result<(), Box<dyn Error>> {
    let mut app = App::new(Link::open(locate).await?, team);
    if chats { app.new_chat().await } else { app.go_home().await }?;
    let (mut screen, mut keys) = (ratatui::try_init()?, EventStream::new());
    crossterm::execute!(stdout(), EnableBracketedPaste)?;
    let mut ticks = tokio::time::interval(std::time::Duration::from_millis(400));
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    let ended = loop {
        if let Err(error) = screen.draw(|frame| app.draw(frame)) {
            break Err(error.into());
        }
        tokio::select! {
            event = keys.next() => match event {
                Some(Ok(event)) => if !app.press(event).await { break Ok(()) },
                _ => break Ok(()),
            },
            news = app.link.next() => app.take(news).await,
            _ = ticks.tick() => app.freshen().await,
        }
        // A burst of news is drawn once.
        for _ in 0..1000 {
            let Some(news) = app.link.next().now_or_never() else { break };
            app.take(news).await;
        }
    };
    app.leave_all().await;
    let _ = crossterm::execute!(stdout(), DisableBracketedPaste);
    ratatui::restore();
    ended
}
