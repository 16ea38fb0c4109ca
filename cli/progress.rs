//! Progress on stderr: a live bar on a terminal, and plain lines elsewhere.

use crate::results::count;
use indicatif::{HumanBytes, ProgressBar, ProgressDrawTarget, ProgressStyle};
use std::{
    collections::HashSet,
    io::{IsTerminal, Write},
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};
use troupe_actors::Notice;
use troupe_session::{Row, Status};
use troupe_views::{plain, status_word};

/// Without a terminal, a run up to this size gets a line for each trial, and a larger one a line now and then.
const LINE_FOR_EACH: u64 = 50;
const LINE_EVERY: Duration = Duration::from_secs(2);
/// And no run goes for longer than this without one.
pub const LONGEST_SILENCE: Duration = Duration::from_secs(30);
const MAX_WARNINGS: usize = 10;

#[derive(Default)]
pub struct Progress(Mutex<Display>);

#[derive(Default)]
struct Display {
    bar: Option<ProgressBar>,
    downloading: String,
    /// Known once the run has its folder.
    total: Option<u64>,
    run: Option<String>,
    is_on_workers: bool,
    live: u64,
    stopped: u64,
    errored: u64,
    tokens: u64,
    dollars: f64,
    last_line: Option<Instant>,
    warned: HashSet<String>,
    /// Lines that wait for a question to be answered.
    held: Option<Vec<String>>,
}

impl Progress {
    pub fn show(&self, notice: Notice) {
        let mut display = self.display();
        match notice {
            Notice::Downloading { file, done, total } => display.download(file, done, total),
            Notice::Loading { model } => {
                display.bar = None;
                display.say(&format!("Loading {model}"));
            }
            Notice::Opened { id, folder, trials } => {
                display.say(&format!("Run {id}: {}, in {}", count(trials, "trial"), folder.path().display()));
                display.run = Some(crate::orders::name_of(folder));
                display.total = Some(trials);
                display.start_bar(trials, "{spinner} {bar:28} {pos}/{len} · {msg} · {elapsed}");
            }
            Notice::LeftOut { what, paths } => {
                let more = if paths.len() > 5 { format!(" and {} more", paths.len() - 5) } else { String::new() };
                display
                    .warn(format!("The workspace leaves out {what}: {}{more}", paths[..paths.len().min(5)].join(", ")));
            }
            Notice::SettingUp { command } => display.warn(format!("Setting up: {command}")),
            Notice::CapReached { why } => {
                display.say(&format!("Stopping: {why}. To spend more, resume with `--set limits.max_cost=DOLLARS`."))
            }
            Notice::FewFiles { at_once } => {
                display.say(&format!("Only {at_once} at once, for lack of open files. Raise `ulimit -Hn` for more."))
            }
            Notice::BrokenSpark(problem) => display.warn(format!("A spark stays as it was: {problem}")),
            Notice::Workers(news) => display.warn(news.into()),
            Notice::TrialStarted => display.live += 1,
            Notice::Retrying { error } => display.warn(format!("Retrying: {error}")),
            Notice::TrialStopped(row) => display.count(row),
        }
        if let Some(bar) = display.bar.as_ref().filter(|_| display.total.is_some()) {
            bar.set_position(display.stopped);
            bar.set_message(display.tally());
        }
    }

    /// Shows a log that long trials are still at work.
    pub fn break_silence(&self) {
        let mut display = self.display();
        if display.bar.is_none() && display.live > 0 && display.has_been_silent(LONGEST_SILENCE) {
            display.say_tally();
        }
    }

    pub fn say(&self, line: &str) {
        self.display().say(line);
    }

    /// Takes the bar off the screen while a question is on it, or puts it back.
    pub fn hide(&self, hidden: bool) {
        let mut display = self.display();
        let held = std::mem::replace(&mut display.held, hidden.then(Vec::new));
        if let Some(bar) = &display.bar {
            bar.set_draw_target(if hidden { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stderr() });
        }
        held.into_iter().flatten().for_each(|line| display.say(&line));
    }

    /// How to name the run on a command line, once it has a folder.
    pub fn run_name(&self) -> Option<String> {
        self.display().run.clone()
    }

    pub fn set_on_workers(&self, is_on_workers: bool) {
        self.display().is_on_workers = is_on_workers;
    }

    pub fn how_to_resume(&self) -> Option<String> {
        let display = self.display();
        Some(crate::orders::how_to_resume(display.run.as_ref()?, display.is_on_workers))
    }

    /// From here on there is work that a signal should let finish.
    pub fn begin(&self) {
        let mut display = self.display();
        (display.bar, display.total) = (None, Some(0));
    }

    pub fn has_begun(&self) -> bool {
        self.display().total.is_some()
    }

    pub fn finish(&self) {
        self.display().bar = None;
    }

    fn display(&self) -> MutexGuard<'_, Display> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Display {
    fn say(&mut self, line: &str) {
        self.last_line = Some(Instant::now());
        match (&mut self.held, &self.bar) {
            (Some(held), _) => held.push(line.to_owned()),
            (_, Some(bar)) => bar.println(plain(line)),
            _ => drop(std::io::stderr().write_all(format!("{}\n", plain(line)).as_bytes())),
        }
    }

    /// Says each thing once, and only the first few.
    fn warn(&mut self, warning: String) {
        if self.warned.len() < MAX_WARNINGS && self.warned.insert(warning.clone()) {
            self.say(&warning);
        }
    }

    /// A bar clears itself when it is dropped.
    fn start_bar(&mut self, length: u64, template: &str) {
        self.bar = None;
        let style = ProgressStyle::with_template(template).ok().filter(|_| std::io::stderr().is_terminal());
        self.bar = style.map(|style| ProgressBar::new(length).with_style(style)).filter(|bar| !bar.is_hidden());
        self.bar.iter().for_each(|bar| bar.enable_steady_tick(Duration::from_millis(120)));
    }

    fn download(&mut self, file: &str, done: u64, total: u64) {
        if self.downloading != file {
            self.downloading = file.to_owned();
            self.start_bar(total, "Downloading {msg} {bar:28} {bytes}/{total_bytes} · {bytes_per_sec}");
            match &self.bar {
                Some(bar) => bar.set_message(plain(file).into_owned()),
                None if total > 0 => self.say(&format!("Downloading {file} ({})", HumanBytes(total))),
                None => self.say(&format!("Downloading {file}")),
            }
        }
        self.bar.iter().for_each(|bar| bar.set_position(done));
    }

    fn count(&mut self, row: &Row) {
        self.live -= 1;
        self.stopped += u64::from(!matches!(row.status, Status::Running | Status::Paused));
        if !row.waiting.is_empty() {
            self.warn(format!(
                "A trial waits for a person: troupe approve {}",
                self.run.as_deref().unwrap_or_default()
            ));
        }
        self.errored += u64::from(row.status == Status::Failed);
        self.tokens = self.tokens.saturating_add(row.usage.total());
        self.dollars += row.dollars;
        if let Some(error) = &row.error {
            self.warn(format!("Error: {error}"));
        }
        let (done, total) = (self.stopped, self.total.unwrap_or_default());
        if self.bar.is_none() && total <= LINE_FOR_EACH {
            let scores = row.scores.iter().filter_map(|score| Some(format!(", {} {}", score.grader, score.value?)));
            let (cell, status) = (&row.cell, status_word(row.status));
            self.say(&format!(
                "[{done}/{total}] {} · task {}: {status}{}",
                cell.variant,
                cell.task,
                String::from_iter(scores)
            ));
        } else if self.bar.is_none() && (done == total || self.has_been_silent(LINE_EVERY)) {
            self.say_tally();
        }
    }

    fn has_been_silent(&self, span: Duration) -> bool {
        self.last_line.is_none_or(|last| last.elapsed() >= span)
    }

    fn say_tally(&mut self) {
        self.say(&format!("[{}/{}] {}", self.stopped, self.total.unwrap_or_default(), self.tally()));
    }

    fn tally(&self) -> String {
        let spent = if self.dollars > 0.0 { format!(" · ${:.2}", self.dollars) } else { String::new() };
        format!("{} running · {} errored · {} tokens{spent}", self.live, self.errored, self.tokens)
    }
}
