//! A terminal of the host's, drawn in this one.

use crate::{
    app::text,
    link::{Link, Outcome, fresh_id},
};
use ahp_types::{ROOT_RESOURCE_URI, actions::StateAction};
use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use ratatui::{
    Frame,
    layout::Rect,
    style::{Color, Modifier, Style},
};
use serde_json::{Value, json};
use std::num::NonZeroU16;

pub struct Terminal {
    pub channel: String,
    since: u64,
    parser: vt100::Parser,
}

impl Terminal {
    /// To the running terminal with this claim, or else to a new one.
    pub async fn attach(link: &Link, claim: Value, area: Rect) -> Outcome<Self> {
        let (root, _) = link.subscribe(ROOT_RESOURCE_URI).await?;
        let is_its = |terminal: &&Value| {
            terminal["claim"]["session"] == claim["session"] && terminal["lifecycle"]["status"] == "running"
        };
        let found =
            root["terminals"].as_array().into_iter().flatten().find(is_its).map(|terminal| text(&terminal["resource"]));
        let channel = found.clone().unwrap_or_else(|| format!("ahp-terminal:/{}", fresh_id()));
        if found.is_none() {
            link.ask(
                "createTerminal",
                json!({"channel": channel, "claim": claim, "cols": area.width, "rows": area.height}),
            )
            .await?;
        }
        let (state, since) = link.subscribe(&channel).await?;
        let mut terminal =
            Self { channel, since, parser: vt100::Parser::new(side(area.height.into()), side(area.width.into()), 0) };
        state["content"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|part| part["value"].as_str())
            .for_each(|output| terminal.parser.process(output.as_bytes()));
        terminal.resize(link, area.width, area.height).await.map(|()| terminal)
    }

    async fn resize(&self, link: &Link, columns: u16, rows: u16) -> Outcome {
        link.dispatch(&self.channel, json!({"type": "terminal/resized", "cols": columns, "rows": rows})).await
    }

    /// Whether its program still runs.
    pub fn take(&mut self, action: &StateAction, number: u64) -> bool {
        match action {
            _ if number <= self.since => {}
            StateAction::TerminalData(output) => self.parser.process(output.data.as_bytes()),
            StateAction::TerminalResized(size) => self.parser.set_size(side(size.rows), side(size.cols)),
            StateAction::TerminalCleared(_) => self.parser.process(b"\x1b[H\x1b[2J"),
            StateAction::TerminalExited(_) => return false,
            _ => {}
        }
        true
    }

    pub async fn press(&self, event: Event, link: &Link) -> Outcome {
        let data = match event {
            Event::Key(key) => self.bytes(key),
            Event::Paste(pasted) if self.parser.screen().bracketed_paste() => {
                format!("\x1b[200~{}\x1b[201~", pasted.replace('\x1b', ""))
            }
            Event::Paste(pasted) => pasted,
            // One row is the line of keys.
            Event::Resize(columns, rows) => return self.resize(link, columns, rows.saturating_sub(1)).await,
            _ => return Ok(()),
        };
        link.dispatch(&self.channel, json!({"type": "terminal/input", "data": data})).await
    }

    fn bytes(&self, key: KeyEvent) -> String {
        let arrow =
            |letter: char| format!("\x1b{}{letter}", if self.parser.screen().application_cursor() { 'O' } else { '[' });
        let bytes = match key.code {
            KeyCode::Char(letter) if key.modifiers.contains(KeyModifiers::CONTROL) => {
                char::from(letter as u8 & 0x1f).into()
            }
            KeyCode::Char(letter) => letter.into(),
            KeyCode::Enter => "\r".into(),
            KeyCode::Tab => "\t".into(),
            KeyCode::BackTab => "\x1b[Z".into(),
            KeyCode::Backspace => "\x7f".into(),
            KeyCode::Esc => "\x1b".into(),
            KeyCode::Up => arrow('A'),
            KeyCode::Down => arrow('B'),
            KeyCode::Right => arrow('C'),
            KeyCode::Left => arrow('D'),
            KeyCode::Home => arrow('H'),
            KeyCode::End => arrow('F'),
            KeyCode::Delete => "\x1b[3~".into(),
            KeyCode::PageUp => "\x1b[5~".into(),
            KeyCode::PageDown => "\x1b[6~".into(),
            _ => String::new(),
        };
        if key.modifiers.contains(KeyModifiers::ALT) { format!("\x1b{bytes}") } else { bytes }
    }

    pub fn draw(&self, frame: &mut Frame, area: Rect) -> &'static str {
        let screen = self.parser.screen();
        for position in area.positions() {
            let Some(cell) =
                screen.cell(position.y - area.y, position.x - area.x).filter(|cell| !cell.is_wide_continuation())
            else {
                continue;
            };
            let effects = [
                (cell.bold(), Modifier::BOLD),
                (cell.italic(), Modifier::ITALIC),
                (cell.underline(), Modifier::UNDERLINED),
                (cell.inverse(), Modifier::REVERSED),
            ];
            let effects = effects.into_iter().filter_map(|(is_on, effect)| is_on.then_some(effect)).collect();
            let style = Style::new().fg(colour(cell.fgcolor())).bg(colour(cell.bgcolor())).add_modifier(effects);
            frame.buffer_mut()[position]
                .set_symbol(if cell.has_contents() { cell.contents() } else { " " })
                .set_style(style);
        }
        let (row, column) = screen.cursor_position();
        if !screen.hide_cursor() {
            frame.set_cursor_position((area.x + column, area.y + row));
        }
        "Ctrl-T back to the chat; the terminal stays with the host"
    }
}

fn side(length: i64) -> NonZeroU16 {
    NonZeroU16::new(length.clamp(1, 1000) as u16).unwrap_or(NonZeroU16::MIN)
}

fn colour(colour: vt100::Color) -> Color {
    match colour {
        vt100::Color::Default => Color::Reset,
        vt100::Color::Idx(index) => Color::Indexed(index),
        vt100::Color::Rgb(red, green, blue) => Color::Rgb(red, green, blue),
    }
}
