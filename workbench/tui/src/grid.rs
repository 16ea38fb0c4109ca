//! One run: a row for each task, a column for each variant, and each variant's scores below.

use crate::{
    app::{Wish, colour, text},
    link::{Link, Outcome},
};
use crossterm::event::KeyCode;
use ratatui::{
    Frame,
    layout::{
        Constraint::{Fill, Length},
        Layout, Rect,
    },
    style::{Style, Stylize},
    text::{Line, Span},
    widgets::{Block, Cell, Paragraph, Row, Table},
};
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap};

const COLUMN: u16 = 20;
const WIDEST_TASK: usize = 28;

#[derive(Default)]
pub struct Grid {
    name: String,
    /// What `troupe/run` gives.
    about: Value,
    tasks: Vec<String>,
    /// By task and variant, then by repeat.
    cells: HashMap<(String, String), BTreeMap<u64, Value>>,
    /// A task's position and a variant's, and the repeat that Enter opens.
    at: (usize, usize, usize),
    is_cancelling: bool,
}

impl Grid {
    pub fn new(name: String) -> Self {
        Self { name, ..Self::default() }
    }

    pub fn channel(&self) -> String {
        format!("troupe-run:/{}", self.name)
    }

    pub async fn load(&mut self, link: &Link) -> Outcome {
        link.subscribe(&self.channel()).await?;
        self.about = link.ask("troupe/run", json!({"run": self.name, "trials": true})).await?;
        let mut seen = std::collections::HashSet::new();
        self.tasks = items(&self.about["tasks"]).iter().map(text).filter(|task| seen.insert(task.clone())).collect();
        let trials = self.about["trials"].take();
        self.place(&trials);
        Ok(())
    }

    pub async fn load_scores(&mut self, link: &Link) -> Outcome {
        link.ask("troupe/run", json!({"run": self.name})).await.map(|about| self.about = about)
    }

    pub fn place(&mut self, trials: &Value) {
        for trial in items(trials) {
            let cell = self.cells.entry((text(&trial["task"]), text(&trial["variant"]))).or_default();
            cell.insert(trial["repeat"].as_u64().unwrap_or(1), trial.clone());
        }
    }

    fn variants(&self) -> &[Value] {
        items(&self.about["summary"]["variants"])
    }

    fn cell(&self, task: usize, variant: usize) -> impl Iterator<Item = &Value> {
        let key = self.tasks.get(task).cloned().zip(self.variants().get(variant).map(|variant| text(&variant["name"])));
        key.and_then(|key| self.cells.get(&key)).into_iter().flat_map(BTreeMap::values)
    }

    pub async fn press(&mut self, key: KeyCode, link: &Link) -> Outcome<Wish> {
        let ((task, variant, repeat), run) = (self.at, json!({"run": self.name}));
        let (last_task, last_variant) = (self.tasks.len().saturating_sub(1), self.variants().len().saturating_sub(1));
        match (key, std::mem::take(&mut self.is_cancelling)) {
            (KeyCode::Char('y'), true) => drop(link.command("cancel", run).await?),
            (_, true) => {}
            (KeyCode::Esc, _) => return Ok(Wish::Back),
            (KeyCode::Up, _) => self.at = (task.saturating_sub(1), variant, 0),
            (KeyCode::Down, _) => self.at = ((task + 1).min(last_task), variant, 0),
            (KeyCode::PageUp, _) => self.at = (task.saturating_sub(20), variant, 0),
            (KeyCode::PageDown, _) => self.at = ((task + 20).min(last_task), variant, 0),
            (KeyCode::Left, _) => self.at = (task, variant.saturating_sub(1), 0),
            (KeyCode::Right, _) => self.at = (task, (variant + 1).min(last_variant), 0),
            (KeyCode::Tab, _) => self.at.2 = (repeat + 1) % self.cell(task, variant).count().max(1),
            (KeyCode::Char('p'), _) => drop(link.command("pause", run).await?),
            (KeyCode::Char('r'), _) => drop(link.command("resume", run).await?),
            (KeyCode::Char('c'), _) => self.is_cancelling = true,
            (KeyCode::Enter, _) => {
                let trial = self.cell(task, variant).nth(repeat).ok_or("that trial has not started")?;
                return Ok(Wish::Session(format!("ahp-session:/{}", text(&trial["id"]))));
            }
            _ => {}
        }
        Ok(Wish::Stay)
    }

    pub fn draw(&self, frame: &mut Frame, area: Rect) -> &'static str {
        let (run, variants) = (&self.about["run"], self.variants());
        let [top, bottom] =
            Layout::vertical([Fill(1), Length((variants.len() as u16).min(area.height / 3) + 2)]).areas(area);
        let visible = |at: usize, room: u16, all: usize| {
            let (room, first) = (usize::from(room.max(1)), at / usize::from(room.max(1)));
            first * room..all.min((first + 1) * room)
        };
        let shown = visible(self.at.0, top.height.saturating_sub(3), self.tasks.len());
        let task_width =
            self.tasks[shown.clone()].iter().map(|task| task.chars().count()).max().unwrap_or(0).clamp(4, WIDEST_TASK);
        let columns =
            visible(self.at.1, top.width.saturating_sub(task_width as u16 + 2) / (COLUMN + 1), variants.len());
        let cell = |task: usize, variant: usize| {
            let is_chosen = |repeat| (task, variant, repeat) == self.at;
            let count = self.cell(task, variant).count();
            let repeats = visible(if self.at.0 == task && self.at.1 == variant { self.at.2 } else { 0 }, COLUMN, count);
            let marks = self.cell(task, variant).enumerate().filter(|(repeat, _)| repeats.contains(repeat));
            let line = Line::from_iter(marks.map(|(repeat, trial)| {
                let mark = if count == 1 { mark(trial) } else { glyph(trial) };
                if is_chosen(repeat) { mark.reversed() } else { mark }
            }));
            Cell::from(if line.spans.is_empty() {
                Line::from(if is_chosen(0) { "·".reversed() } else { "·".dim() })
            } else {
                line
            })
        };
        let rows = shown.map(|task| {
            Row::new(
                [Cell::from(tail(&self.tasks[task], task_width))]
                    .into_iter()
                    .chain(columns.clone().map(|variant| cell(task, variant))),
            )
        });
        let header = Row::new(
            ["task".into()]
                .into_iter()
                .chain(variants[columns.clone()].iter().map(|variant| tail(&text(&variant["name"]), COLUMN.into()))),
        );
        let more = if columns.len() < variants.len() {
            format!("· variants {} to {} of {} ", columns.start + 1, columns.end, variants.len())
        } else {
            String::new()
        };
        let title = format!(" {} · {} · {} {more}", text(&run["name"]), text(&run["status"]), progress(run));
        let table =
            Table::new(rows, [Length(task_width as u16)].into_iter().chain(columns.clone().map(|_| Length(COLUMN))));
        frame.render_widget(table.header(header.style(Style::new().bold())).block(Block::bordered().title(title)), top);
        let first = self.at.1.saturating_sub(usize::from(bottom.height.saturating_sub(3)));
        frame.render_widget(
            Paragraph::new(Vec::from_iter(variants.iter().skip(first).map(scores)))
                .block(Block::bordered().title(" Scores ")),
            bottom,
        );
        if self.is_cancelling {
            "Cancel this run for good? y/n"
        } else {
            "←↑↓→ choose · Tab repeat · Enter open · p pause · r resume · c cancel · Esc back"
        }
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Names differ at their ends.
fn tail(name: &str, width: usize) -> String {
    let extra = name.chars().count().saturating_sub(width);
    if extra == 0 { name.into() } else { ['…'].into_iter().chain(name.chars().skip(extra + 1)).collect() }
}

fn mark(trial: &Value) -> Span<'static> {
    let (status, score) =
        (text(&trial["status"]), trial["scores"].as_object().and_then(|scores| scores.values().next()?.as_f64()));
    match (&*status, score) {
        ("completed", Some(1.0)) => "✓".green(),
        ("completed", Some(0.0)) => "✗".red(),
        ("completed", Some(score)) => format!("{score:.2}").into(),
        ("running", _) if trial["stage"].is_string() => text(&trial["stage"]).cyan(),
        _ => status.clone().fg(colour(&status)),
    }
}

/// A mark of one column, for a cell with repeats: a score's tenths, or the first letter of a stage or a status.
fn glyph(trial: &Value) -> Span<'static> {
    let mark = mark(trial);
    let letter =
        if trial["status"] == "errored" { Some('!') } else { mark.content.trim_start_matches("0.").chars().next() };
    mark.content(String::from_iter(letter))
}

fn scores(variant: &Value) -> Line<'static> {
    let score = |(grader, score): (&String, &Value)| {
        let interval =
            score["low"].as_f64().zip(score["high"].as_f64()).map(|(low, high)| format!(" [{low:.2}, {high:.2}]"));
        Some(format!("  {} {:.3}{}", crate::app::plain(grader), score["mean"].as_f64()?, interval.unwrap_or_default()))
    };
    let all = String::from_iter(variant["scores"].as_object().into_iter().flatten().filter_map(score));
    Line::from(vec![
        text(&variant["name"]).bold(),
        format!("  {}/{}{all}", variant["trials"]["completed"], variant["trials"]["total"]).into(),
    ])
}

pub fn progress(run: &Value) -> String {
    let cost =
        run["dollars"].as_f64().filter(|_| run["unpriced"] == 0).map(|dollars| format!(" · ${:.2}", dollars.abs()));
    format!("{}/{}{}", run["completed"], run["total"], cost.unwrap_or_default())
}
