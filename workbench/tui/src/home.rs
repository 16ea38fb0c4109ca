//! The first view: sessions and runs, newest first.

use crate::{
    app::{Wish, colour, text},
    link::{Link, Outcome},
};
use ahp_types::ROOT_RESOURCE_URI;
use crossterm::event::KeyCode;
use ratatui::{
    Frame,
    layout::{
        Constraint::{Fill, Length},
        Layout, Rect,
    },
    style::{Style, Stylize},
    widgets::{Block, Cell, Paragraph, Row, Table, TableState},
};
use serde_json::{Value, json};

const ROWS: usize = 200;

#[derive(Default)]
pub struct Home {
    /// Chats, and runs.
    lists: [Vec<Value>; 2],
    selections: [TableState; 2],
    focus: usize,
}

impl Home {
    pub async fn load(&mut self, link: &Link) -> Outcome {
        let sessions = json!({"channel": ROOT_RESOURCE_URI, "limit": ROWS, "_meta": {"troupe": {"chats": true}}});
        let pages = [link.ask("listSessions", sessions).await?, link.ask("troupe/runs", json!({"limit": ROWS})).await?];
        let was_empty = self.lists.iter().all(Vec::is_empty);
        self.lists = pages.map(|page| page["items"].as_array().cloned().unwrap_or_default());
        self.selections.iter_mut().for_each(|selection| selection.select(selection.selected().or(Some(0))));
        if was_empty && self.lists[0].is_empty() {
            self.focus = usize::from(!self.lists[1].is_empty());
        }
        Ok(())
    }

    pub fn press(&mut self, key: KeyCode) -> Wish {
        let selection = &mut self.selections[self.focus];
        match key {
            KeyCode::Tab | KeyCode::BackTab => self.focus = 1 - self.focus,
            KeyCode::Up | KeyCode::Char('k') => selection.select_previous(),
            KeyCode::Down | KeyCode::Char('j') => selection.select_next(),
            KeyCode::Char('n') => return Wish::NewChat,
            KeyCode::Enter if let Some(item) = selection.selected().and_then(|at| self.lists[self.focus].get(at)) => {
                return if self.focus == 0 {
                    Wish::Session(text(&item["resource"]))
                } else {
                    Wish::Run(text(&item["run"]))
                };
            }
            _ => {}
        }
        Wish::Stay
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect) -> &'static str {
        let chat = |session: &Value| {
            let status = text(&session["_meta"]["troupe"]["trial"]["status"]);
            Row::new([
                Cell::from(text(&session["title"])),
                text(&session["project"]["displayName"]).into(),
                text(&session["provider"]).into(),
                Cell::from(status.clone()).fg(colour(&status)),
            ])
        };
        let run = |run: &Value| {
            let status = crate::grid::status(run);
            Row::new([
                Cell::from(text(&run["name"])),
                text(&run["run"]).into(),
                crate::grid::progress(run).into(),
                Cell::from(status).fg(colour(status)),
            ])
        };
        let tables = [
            (" Chats ", Vec::from_iter(self.lists[0].iter().map(chat)), "No chats yet. Press n to start one."),
            (" Runs ", Vec::from_iter(self.lists[1].iter().map(run)), "No runs yet. Start one with `troupe run FILE`."),
        ];
        for (at, ((title, rows, empty), area)) in
            tables.into_iter().zip(Layout::vertical([Fill(1); 2]).areas::<2>(area)).enumerate()
        {
            let (block, is_focused) = (Block::bordered().title(title), at == self.focus);
            let block = if is_focused { block.border_style(Style::new().cyan()) } else { block };
            match rows.is_empty() {
                true => frame.render_widget(Paragraph::new(empty).block(block), area),
                false => {
                    let table = Table::new(rows, [Fill(1), Length(22), Length(22), Length(10)]).block(block);
                    let highlight = if is_focused { Style::new().reversed() } else { Style::new() };
                    frame.render_stateful_widget(table.row_highlight_style(highlight), area, &mut self.selections[at]);
                }
            }
        }
        "↑↓ choose · Enter open · Tab chats/runs · n new chat · q quit"
    }
}
