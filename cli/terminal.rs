//! Asks the person at the terminal, one question at a time.

use crate::progress::Progress;
use async_trait::async_trait;
use std::{
    io::{IsTerminal, stderr, stdin},
    sync::Arc,
    time::Duration,
};
use tokio::{
    sync::{Mutex, mpsc, watch},
    time::{Instant, sleep_until, timeout},
};
use troupe_actors::Person;
use troupe_session::{About, Approval, Cell, Question, Response};
use troupe_views::plain;

/// After this nobody is taken to be there, so that a run left overnight goes on.
const PATIENCE: Duration = Duration::from_secs(300);

/// After a question is withdrawn, so that a key which was meant for it does not answer the next.
const PAUSE: Duration = Duration::from_millis(1500);

pub struct Terminal {
    progress: Arc<Progress>,
    /// When a question was last answered from elsewhere, which shows that somebody is there.
    withdrawn: watch::Sender<Option<Instant>>,
    keyboard: Mutex<Keyboard>,
}

#[derive(Default)]
struct Keyboard {
    /// Not read before the first question: a run in the background would be stopped for reading.
    lines: Option<mpsc::Receiver<String>>,
    is_deserted: bool,
}

/// Clears up after a question, however it ends.
struct Asking<'a> {
    terminal: &'a Terminal,
    is_shown: bool,
    is_open: bool,
}

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        if self.is_open {
            self.terminal.withdrawn.send_replace(Some(Instant::now()));
        }
        if self.is_shown {
            self.is_open.then(|| eprintln!("\nThis question no longer waits here."));
            self.terminal.progress.hide(false);
        }
    }
}

#[async_trait]
impl Person for Terminal {
    async fn ask(&self, trial: &Cell, question: &Question) -> Option<Response> {
        // It outlives `asking`, so that the next question finds all in order.
        let mut keyboard;
        let mut asking = Asking { terminal: self, is_shown: false, is_open: true };
        keyboard = self.keyboard.lock().await;
        let withdrawn = *self.withdrawn.borrow();
        if let Some(withdrawn) = withdrawn {
            sleep_until(withdrawn + PAUSE).await;
        }
        let mut response = None;
        if let Some(lines) = keyboard.fresh_lines() {
            asking.is_shown = true;
            self.progress.hide(true);
            eprintln!(
                "\r\x1b[2K{}",
                plain(&format!("{} · task {} · {}", trial.variant, trial.task, describe(question)))
            );
            response = self.read_answer(&question.about, lines).await;
            keyboard.is_deserted = response.is_none();
        }
        asking.is_open = false;
        response
    }
}

impl Keyboard {
    /// `None` if nobody is there.
    fn fresh_lines(&mut self) -> Option<&mut mpsc::Receiver<String>> {
        if rustix::termios::tcgetpgrp(stdin()) != Ok(rustix::process::getpgrp()) {
            return None;
        }
        // What was typed before a question is no answer to it, but shows that somebody is back.
        let _ = rustix::termios::tcflush(stdin(), rustix::termios::QueueSelector::IFlush);
        let lines = self.lines.get_or_insert_with(read_lines);
        while lines.try_recv().is_ok() {
            self.is_deserted = false;
        }
        (!self.is_deserted).then_some(lines)
    }
}

impl Terminal {
    pub fn attended(progress: Arc<Progress>) -> Option<Arc<dyn Person>> {
        (stdin().is_terminal() && stderr().is_terminal())
            .then(|| Arc::new(Self { progress, withdrawn: watch::Sender::default(), keyboard: Mutex::default() }) as _)
    }

    async fn read_answer(&self, about: &About, lines: &mut mpsc::Receiver<String>) -> Option<Response> {
        loop {
            eprint!("{} ", choices(about));
            let Some(line) = self.next_line(lines).await else {
                eprintln!("\nNo answer. Questions are denied until you press Enter.");
                return None;
            };
            let approval = match (about, line.trim().to_lowercase().as_str()) {
                (About::Words(_), _) => return Some(Response { approval: Approval::Once, text: line.trim().into() }),
                (_, "y" | "yes") => Approval::Once,
                (About::Call { may_remember: true, .. }, "s" | "session") => Approval::Session,
                (_, "" | "n" | "no") => Approval::Denied,
                _ => continue,
            };
            return Some(Response { approval, text: "".into() });
        }
    }

    /// Each answer from elsewhere starts the wait anew.
    async fn next_line(&self, lines: &mut mpsc::Receiver<String>) -> Option<String> {
        let mut withdrawn = self.withdrawn.subscribe();
        loop {
            tokio::select! {
                line = timeout(PATIENCE, lines.recv()) => return line.ok()?,
                _ = withdrawn.changed() => {}
            }
        }
    }
}

pub fn describe(Question { asker, about, .. }: &Question) -> String {
    let quoted = |text: &str| format!("\n  │ {}", text.trim_end().replace('\n', "\n  │ "));
    match about {
        About::Call { tool, subject, why, .. } => {
            format!("{asker} asks to call {tool}{}\nIt needs approval: {why}", quoted(subject))
        }
        About::Step(shown) => format!("the step `{asker}` waits for approval{}", quoted(shown)),
        About::Words(words) => format!("{asker} asks{}", quoted(words)),
    }
}

fn choices(about: &About) -> &'static str {
    match about {
        About::Words(_) => "Your answer:",
        About::Call { may_remember: true, .. } => "Allow it? [y] once, [s] for this session, [N] no:",
        _ => "Allow it? [y] once, [N] no:",
    }
}

fn read_lines() -> mpsc::Receiver<String> {
    let (sender, lines) = mpsc::channel(16);
    std::thread::spawn(move || stdin().lines().map_while(Result::ok).try_for_each(|line| sender.blocking_send(line)));
    lines
}
