//! A session on the screen: a heading, the transcript, and below it what is asked and what is typed.

use super::Chat;
use crate::{
    app::{plain, text},
    transcript::Page,
};
use ahp_types::state::{ChatState, ResponsePart};
use ratatui::{
    Frame,
    layout::{
        Constraint::{Fill, Length},
        Layout, Rect,
    },
    style::{Style, Stylize},
    text::Line,
    widgets::{Block, Borders, Paragraph},
};
use serde_json::{Value, json};
use std::time::Instant;

/// Of what a request is about. The transcript has all of it.
const SUBJECT_LINES: usize = 3;

impl Chat {
    /// Gives the line of keys.
    pub fn draw(&mut self, frame: &mut Frame, area: Rect) -> &'static str {
        self.area = area;
        if let Some(terminal) = &self.terminal {
            return terminal.draw(frame, area);
        }
        let (request, page) = (self.request(), Page { width: area.width.into(), is_unfolded: self.is_unfolded });
        if !request.is_null() && self.asked.as_ref().is_none_or(|(id, _)| *id != request["id"]) {
            (self.asked, self.choice, self.scroll) = (Some((request["id"].clone(), Instant::now())), 0, 0);
        }
        self.held.take_if(|_| self.scroll == 0);
        let Some(((session, _), (chat, _))) = &self.states else { return "" };
        let mut below = self.question(&request["toolCall"], &page);
        below.extend(page.lines("", &self.aside, Style::new()).into_iter().chain(self.draft.lines(&page)));
        // On a small screen, the choices and the cursor matter most.
        below.drain(..below.len().saturating_sub(area.height.saturating_sub(2).into()));
        let [head, body, foot] = Layout::vertical([Length(1), Fill(1), Length(below.len() as u16 + 1)]).areas(area);
        let wanted = self.scroll + usize::from(body.height);
        let mut lines = Vec::from_iter(page.backwards(self.held.as_ref().unwrap_or(chat)).take(wanted));
        (self.is_at_top, self.scroll) = (lines.len() < wanted, lines.len().saturating_sub(body.height.into()));
        lines.reverse();
        let (state, keys) = match (request.is_null(), chat.active_turn.is_some()) {
            (false, _) => ("waiting for you", "↑↓ choose · Enter answer · PgUp/PgDn scroll · Esc back"),
            (_, true) => ("working", "Ctrl-C stop the turn · PgUp/PgDn scroll · Ctrl-T terminal · Esc back"),
            _ => ("idle", "Enter send · /help · !command · Ctrl-T terminal · Esc back · Ctrl-C quit"),
        };
        let heading = format!(" {state}{} · {} · {}", stage(chat), plain(&session.provider), plain(&session.title));
        frame.render_widget(Line::from(heading).reversed(), head);
        frame.render_widget(Paragraph::new(lines), body);
        let border =
            Block::new().borders(Borders::TOP).title(if self.scroll > 0 { "─ PgDn for the latest " } else { "" });
        frame.render_widget(Paragraph::new(below).block(border), foot);
        if self.is_read_only() && request.is_null() {
            return "A trial · PgUp/PgDn scroll · Ctrl-O unfold · Ctrl-T terminal · Esc back";
        }
        keys
    }

    fn question(&self, call: &Value, page: &Page) -> Vec<Line<'static>> {
        let subject = format!("{} {}", text(&call["toolName"]), text(&call["invocationMessage"]));
        let option = |(at, option): (usize, &Value)| match at == self.choice {
            true => Line::from(format!("› {}", text(&option["label"]))).reversed(),
            false => Line::from(format!("  {}", text(&option["label"]))),
        };
        let mut lines = page.lines("", &subject, Style::new().bold());
        if lines.len() > SUBJECT_LINES {
            lines.splice(SUBJECT_LINES - 1.., [Line::from("… the rest is above").dim()]);
        }
        lines.extend(page.lines("", &text(&call["confirmationTitle"]), Style::new().yellow()));
        lines.extend(call["options"].as_array().into_iter().flatten().enumerate().map(option));
        lines
    }
}

fn stage(chat: &ChatState) -> String {
    let stage = |part: &ResponsePart| {
        let ResponsePart::SystemNotification(note) = part else { return None };
        Some(format!(" · stage: {}", plain(json!(note.meta)["troupe"]["stage"].as_str()?)))
    };
    chat.active_turn.iter().flat_map(|turn| turn.response_parts.iter().rev()).find_map(stage).unwrap_or_default()
}
