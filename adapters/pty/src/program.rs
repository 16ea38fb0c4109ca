//! A program that runs on a pseudo-terminal: start, write, resize, watch and kill.

use crate::{TERM, asciicast::Asciicast, device::Device, screen::Screen};
use std::{io, sync::Arc, time::Duration};
use tokio::time::{Instant, timeout, timeout_at};
use troupe_policy::Redactor;
use troupe_sandbox::{Child, Exit, Launch};
use troupe_scenarios::ScreenSize;

/// A program that asks questions and reads no answers gets no more than this.
const MAX_UNREAD: usize = 64 << 10;

/// The screen has no line-drawing character set, so curses must draw its boxes in Unicode.
const VARIABLES: [(&str, &str); 2] = [("TERM", TERM), ("NCURSES_NO_UTF8_ACS", "1")];

/// Dropping it kills the program and all its descendants.
pub struct Program {
    child: Child,
    exit: Option<Exit>,
    device: Device,
    screen: Screen,
    recording: Asciicast,
}

/// What to watch for. The program's exit ends any watch.
pub enum Until {
    /// The screen shows this text. The watch is given up if the screen stays as it is for `patience`.
    Shown { text: Arc<str>, patience: Option<Duration> },
    /// The program has drawn something on the alternate screen.
    FullScreen,
    /// The screen has stayed as it is for this long.
    Still(Duration),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Watched {
    Met,
    Exited(Exit),
    TimedOut,
}

/// What is kept of a program, redacted.
pub struct Remains {
    pub screen: String,
    pub asciicast: String,
}

impl Program {
    pub async fn start(mut launch: Launch, size: ScreenSize) -> io::Result<Self> {
        launch.env.retain(|(name, _)| VARIABLES.iter().all(|(own, _)| own != name));
        launch.env.extend(VARIABLES.map(|(name, value)| (name.to_owned(), value.to_owned())));
        let (device, terminal) = Device::open(size)?;
        let child = launch.spawn_on(terminal).await?;
        Ok(Self { child, exit: None, device, screen: Screen::new(size), recording: Asciicast::new(size) })
    }

    pub fn visible(&self) -> String {
        self.screen.visible()
    }

    pub fn write(&mut self, keys: &str) {
        self.device.write(self.screen.press(keys).as_bytes());
    }

    pub fn resize(&mut self, size: ScreenSize) -> io::Result<()> {
        self.screen.resize(size);
        self.recording.resize(size);
        self.device.resize(size)
    }

    /// Output is read only here. Between watches the program waits, as it would for a slow terminal.
    pub async fn watch(&mut self, until: &Until, limit: Duration) -> io::Result<Watched> {
        timeout(limit, self.follow(until)).await.unwrap_or(Ok(Watched::TimedOut))
    }

    async fn follow(&mut self, until: &Until) -> io::Result<Watched> {
        let (mut seen, mut changed) = (String::new(), Instant::now());
        loop {
            let visible = self.screen.visible();
            if visible != seen {
                (seen, changed) = (visible, Instant::now());
            }
            let (is_met, stillness) = match until {
                Until::Shown { text, patience } => (self.screen.shows(text), patience.zip(Some(Watched::TimedOut))),
                Until::FullScreen => (self.screen.is_full_screen() && !seen.trim().is_empty(), None),
                Until::Still(span) => (false, Some((*span, Watched::Met))),
            };
            match (self.exit, stillness) {
                _ if is_met => return Ok(Watched::Met),
                (Some(exit), _) => return Ok(Watched::Exited(exit)),
                (None, None) => self.read().await?,
                (None, Some((span, watched))) => match timeout_at(changed + span, self.read()).await {
                    Ok(read) => read?,
                    Err(_) => return Ok(watched),
                },
            }
            // Endless output must not keep the thread from other trials, or from the time limit.
            tokio::task::yield_now().await;
        }
    }

    async fn read(&mut self) -> io::Result<()> {
        let mut buffer = [0; 4096];
        match self.device.read(&mut buffer).await? {
            0 => self.exit = Some(self.child.wait().await?),
            count => {
                self.recording.output(&buffer[..count]);
                let answers = self.screen.draw(&buffer[..count]);
                if !answers.is_empty() && self.device.unsent.len() < MAX_UNREAD {
                    self.device.write(&answers);
                }
            }
        }
        Ok(())
    }

    /// Returns when nothing of the program is left.
    pub async fn kill(self, redactor: Redactor) -> io::Result<Remains> {
        let Self { child, screen, recording, .. } = self;
        child.stop().await;
        let keep = move || {
            let screen = screen.finish(&redactor);
            Remains { asciicast: recording.finish(&screen, &redactor), screen }
        };
        Ok(tokio::task::spawn_blocking(keep).await?)
    }
}
