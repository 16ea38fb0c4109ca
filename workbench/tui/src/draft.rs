//! What a person is typing. It never leaves this client until it is sent.

use crate::{app::plain, transcript::Page};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::{style::Style, text::Line};

const SHOWN_LINES: usize = 8;
const CURSOR: char = '▏';

#[derive(Default)]
pub struct Draft {
    before: String,
    after: String,
}

impl Draft {
    pub fn text(&self) -> String {
        format!("{}{}", self.before, self.after)
    }

    pub fn is_empty(&self) -> bool {
        self.before.is_empty() && self.after.is_empty()
    }

    pub fn paste(&mut self, text: &str) {
        self.before += &text.replace("\r\n", "\n").replace('\r', "\n");
    }

    /// For a message that the host has refused.
    pub fn put_back(&mut self, text: &str) {
        self.before.insert_str(0, text);
    }

    /// The usual keys of a shell's line.
    pub fn press(&mut self, key: KeyEvent) {
        const NONE: KeyModifiers = KeyModifiers::NONE;
        const CONTROL: KeyModifiers = KeyModifiers::CONTROL;
        const ALT: KeyModifiers = KeyModifiers::ALT;
        let (before, after) = (&self.before, &self.after);
        let word_start = before.trim_end().trim_end_matches(|c: char| !c.is_whitespace()).len();
        let word_end = after.len() - after.trim_start().trim_start_matches(|c: char| !c.is_whitespace()).len();
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        let line_end = after.find('\n').unwrap_or(after.len());
        let (left, right) = (
            before.floor_char_boundary(before.len().saturating_sub(1)),
            after.chars().next().map_or(0, char::len_utf8),
        );
        match (key.code, key.modifiers - KeyModifiers::SHIFT) {
            (KeyCode::Left, NONE) => self.go_back_to(left),
            (KeyCode::Right, NONE) => self.go_past(right),
            (KeyCode::Left, _) | (KeyCode::Char('b'), ALT) => self.go_back_to(word_start),
            (KeyCode::Right, _) | (KeyCode::Char('f'), ALT) => self.go_past(word_end),
            (KeyCode::Home, _) | (KeyCode::Char('a'), CONTROL) => self.go_back_to(line_start),
            (KeyCode::End, _) | (KeyCode::Char('e'), CONTROL) => self.go_past(line_end),
            (KeyCode::Char('w'), CONTROL) | (KeyCode::Backspace, ALT) => self.before.truncate(word_start),
            (KeyCode::Char('k'), CONTROL) => drop(self.after.drain(..line_end)),
            (KeyCode::Char('u' | 'c'), CONTROL) => *self = Self::default(),
            (KeyCode::Backspace, _) => self.before.truncate(left),
            (KeyCode::Delete, _) => drop(self.after.drain(..right)),
            (KeyCode::Enter, _) | (KeyCode::Char('j'), CONTROL) => self.before.push('\n'),
            (KeyCode::Char(typed), NONE) => self.before.push(typed),
            _ => {}
        }
    }

    fn go_back_to(&mut self, position: usize) {
        self.after.insert_str(0, &self.before.split_off(position));
    }

    fn go_past(&mut self, length: usize) {
        self.before.extend(self.after.drain(..length));
    }

    /// Those around the cursor.
    pub fn lines(&self, page: &Page) -> Vec<Line<'static>> {
        let wrap = |after: &str| page.lines("> ", &plain(&format!("{}{CURSOR}{after}", self.before)), Style::new());
        wrap(&self.after).into_iter().skip(wrap("").len().saturating_sub(SHOWN_LINES)).take(SHOWN_LINES).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_edit_words_and_lines_and_the_cursor_stays_in_sight() {
        let mut draft = Draft::default();
        draft.paste("first\r\nété deux trois");
        for (letter, modifiers, expected) in [
            ('w', KeyModifiers::CONTROL, "first\nété deux |"),
            ('b', KeyModifiers::ALT, "first\nété |deux "),
            ('a', KeyModifiers::CONTROL, "first\n|été deux "),
            ('f', KeyModifiers::ALT, "first\nété| deux "),
            ('X', KeyModifiers::SHIFT, "first\nétéX| deux "),
            ('k', KeyModifiers::CONTROL, "first\nétéX|"),
        ] {
            draft.press(KeyEvent::new(KeyCode::Char(letter), modifiers));
            assert_eq!(format!("{}|{}", draft.before, draft.after), expected);
        }
        draft.after = "\nmore".repeat(20);
        let shown = draft.lines(&Page { width: 40, is_unfolded: false });
        assert!(shown.len() == SHOWN_LINES && shown[1].to_string().contains(CURSOR));
    }
}
