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
    /// How many more pages of each list have been asked for.
    extra_pages: [usize; 2],
}

impl Home {
    pub async fn load(&mut self, link: &Link) -> Outcome {
        let sessions = json!({"channel": ROOT_RESOURCE_URI, "limit": ROWS, "_meta": {"troupe": {"chats": true}}});
        let asks = [("listSessions", sessions, "resource"), ("troupe/runs", json!({"limit": ROWS}), "run")];
        let was_empty = self.lists.iter().all(Vec::is_empty);
        for (at, (method, params, key)) in asks.into_iter().enumerate() {
            let (list, selection) =
                (fetch(link, method, params, 1 + self.extra_pages[at]).await?, &mut self.selections[at]);
            // The order changes, and the choice stays with its row.
            let chosen = selection.selected().and_then(|row| self.lists[at].get(row));
            let row = chosen.and_then(|chosen| list.iter().position(|item| item[key] == chosen[key]));
            selection.select(row.or(selection.selected()).or(Some(0)));
            self.lists[at] = list;
        }
        if was_empty && self.lists[0].is_empty() {
            self.focus = usize::from(!self.lists[1].is_empty());
        }
        Ok(())
    }

    pub async fn press(&mut self, key: KeyCode, link: &Link) -> Outcome<Wish> {
        let selection = &mut self.selections[self.focus];
        match key {
            KeyCode::Tab | KeyCode::BackTab => self.focus = 1 - self.focus,
            KeyCode::Up | KeyCode::Char('k') => selection.select_previous(),
            KeyCode::Down | KeyCode::Char('j') => selection.select_next(),
            KeyCode::PageUp => selection.scroll_up_by(10),
            KeyCode::PageDown => selection.scroll_down_by(10),
            KeyCode::Char('n') => return Ok(Wish::NewChat),
            KeyCode::Enter if let Some(item) = selection.selected().and_then(|at| self.lists[self.focus].get(at)) => {
                return Ok(if self.focus == 0 {
                    Wish::Session(text(&item["resource"]))
                } else {
                    Wish::Run(text(&item["run"]))
                });
            }
            _ => {}
        }
        if self.selections[self.focus].selected() >= Some(ROWS * (1 + self.extra_pages[self.focus]) - 1) {
            self.extra_pages[self.focus] += 1;
            self.load(link).await?;
        }
        Ok(Wish::Stay)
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
            let status = text(&run["status"]);
            Row::new([
                Cell::from(text(&run["name"])),
                text(&run["run"]).into(),
                crate::grid::progress(run).into(),
                Cell::from(status.clone()).fg(colour(&status)),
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

async fn fetch(link: &Link, method: &str, mut params: Value, pages: usize) -> Outcome<Vec<Value>> {
    let mut items = Vec::new();
    for _ in 0..pages {
        let mut page = link.ask(method, params.clone()).await?;
        items.append(page["items"].as_array_mut().unwrap_or(&mut Vec::new()));
        params["cursor"] = page["nextCursor"].take();
        if params["cursor"].is_null() {
            break;
        }
    }
    Ok(items)
}
