//! Asks the person at the terminal, one question at a time.

use crate::progress::Progress;
use async_trait::async_trait;
use std::{
    io::{IsTerminal, stderr, stdin},
    sync::Arc,
    time::Duration,
};
use tokio::sync::{Mutex, mpsc};
use troupe_actors::Person;
use troupe_session::{About, Approval, Cell, Question, Response};
use troupe_views::plain;

/// After this nobody is taken to be there, so that a run left overnight goes on.
const PATIENCE: Duration = Duration::from_secs(300);

pub struct Terminal {
    progress: Arc<Progress>,
    keyboard: Mutex<Keyboard>,
}

#[derive(Default)]
struct Keyboard {
    /// Not read before the first question: a run in the background would be stopped for reading.
    lines: Option<mpsc::Receiver<String>>,
    is_deserted: bool,
}

/// Keeps the progress bar away, however the question ends.
struct Floor<'a> {
    progress: &'a Progress,
    is_open: bool,
}

impl Drop for Floor<'_> {
    fn drop(&mut self) {
        if self.is_open {
            eprintln!("\nThis question no longer waits here.");
        }
        self.progress.hide(false);
    }
}

impl Terminal {
    pub fn attended(progress: Arc<Progress>) -> Option<Arc<dyn Person>> {
        (stdin().is_terminal() && stderr().is_terminal())
            .then(|| Arc::new(Self { progress, keyboard: Mutex::default() }) as _)
    }
}

#[async_trait]
impl Person for Terminal {
    async fn ask(&self, trial: &Cell, question: &Question) -> Option<Response> {
        let Keyboard { lines, is_deserted } = &mut *self.keyboard.lock().await;
        if rustix::termios::tcgetpgrp(stdin()) != Ok(rustix::process::getpgrp()) {
            return None;
        }
        // What was typed before a question is no answer to it, but shows that somebody is back.
        let _ = rustix::termios::tcflush(stdin(), rustix::termios::QueueSelector::IFlush);
        let lines = lines.get_or_insert_with(read_lines);
        while lines.try_recv().is_ok() {
            *is_deserted = false;
        }
        if *is_deserted {
            return None;
        }
        self.progress.hide(true);
        let mut floor = Floor { progress: &self.progress, is_open: true };
        eprintln!("\r\x1b[2K{}", plain(&format!("{} · task {} · {}", trial.variant, trial.task, describe(question))));
        let response = read_answer(&question.about, lines).await;
        (floor.is_open, *is_deserted) = (false, response.is_none());
        response
    }
}

async fn read_answer(about: &About, lines: &mut mpsc::Receiver<String>) -> Option<Response> {
    loop {
        eprint!("{} ", choices(about));
        let Ok(Some(line)) = tokio::time::timeout(PATIENCE, lines.recv()).await else {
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
