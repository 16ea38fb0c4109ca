//! What a person would see: a program's output, rendered.

use troupe_policy::Redactor;
use troupe_scenarios::ScreenSize;

const SCROLLBACK: usize = 10_000;
const ESCAPE: u8 = 0x1b;
/// Sequences that leave the alternate screen or wipe it.
const WIPES: [&[u8]; 5] = [b"\x1b[?1049l", b"\x1b[?1047l", b"\x1b[?47l", b"\x1b[2J", b"\x1b[J"];

pub struct Screen {
    parser: vt100::Parser<Effects>,
    /// What the alternate screen last showed, which a full-screen program takes with it when it exits.
    last_frame: String,
    /// Rows in the scrollback, when it was last in sight.
    scrolled: usize,
}

#[derive(Default)]
struct Effects {
    /// Answers to the program's questions. Some programs draw nothing until they have them.
    answers: Vec<u8>,
    /// Rows that have scrolled away and have not been searched.
    unsearched: usize,
}

impl vt100::Callbacks for Effects {
    fn unhandled_csi(
        &mut self,
        screen: &mut vt100::Screen,
        mark: Option<u8>,
        _: Option<u8>,
        values: &[&[u16]],
        kind: char,
    ) {
        let (row, column) = screen.cursor_position();
        match (mark, values, kind) {
            (None, [[5]], 'n') => self.answers.extend(b"\x1b[0n"),
            (None, [[6]], 'n') => self.answers.extend(format!("\x1b[{};{}R", row + 1, column + 1).bytes()),
            (None, [] | [[0]], 'c') => self.answers.extend(b"\x1b[?1;2c"),
            _ => {}
        }
    }

    /// Called only once the scrollback is full, and its length says no more.
    fn on_scroll(&mut self, _: vt100::capture::RowContents<'_>, is_alternate: bool) {
        self.unsearched += usize::from(!is_alternate);
    }
}

impl Screen {
    pub fn new(size: ScreenSize) -> Self {
        let parser = vt100::Parser::new_with_callbacks(size.rows, size.columns, SCROLLBACK, Effects::default());
        Self { parser, last_frame: String::new(), scrolled: 0 }
    }

    /// Gives what the terminal says in return.
    pub fn draw(&mut self, output: &[u8]) -> Vec<u8> {
        for piece in output.chunk_by(|_, next| *next != ESCAPE) {
            if self.is_full_screen() {
                self.keep_frame_before(piece);
            }
            self.parser.process(piece);
            if !self.is_full_screen() {
                let before = std::mem::replace(&mut self.scrolled, self.parser.screen().scrollback_len());
                self.parser.callbacks_mut().unsearched += self.scrolled.saturating_sub(before);
            }
        }
        std::mem::take(&mut self.parser.callbacks_mut().answers)
    }

    fn keep_frame_before(&mut self, piece: &[u8]) {
        // A read can end in the middle of a sequence.
        let is = |sequence: &[u8]| piece.starts_with(sequence) || sequence.starts_with(piece);
        let screen = self.parser.screen();
        // Curses clears the last line on its way out.
        let clears_last_line = is(b"\x1b[K") && screen.cursor_position() == (screen.size().0.get() - 1, 0);
        if clears_last_line || WIPES.into_iter().any(is) {
            let frame = self.visible();
            if !self.last_frame.starts_with(frame.trim_end()) {
                self.last_frame = frame;
            }
        }
    }

    pub fn resize(&mut self, size: ScreenSize) {
        self.parser.set_size(size.rows, size.columns);
    }

    /// Gives the bytes that typing `keys` sends. What has left the screen by now is no answer to them.
    pub fn press(&mut self, keys: &str) -> String {
        self.last_frame.clear();
        self.parser.callbacks_mut().unsearched = 0;
        if !self.parser.screen().application_cursor() {
            return keys.to_owned();
        }
        "ABCDHF".chars().fold(keys.to_owned(), |keys, key| keys.replace(&format!("\x1b[{key}"), &format!("\x1bO{key}")))
    }

    pub fn is_full_screen(&self) -> bool {
        self.parser.screen().alternate_screen()
    }

    pub fn visible(&self) -> String {
        self.parser.screen().contents()
    }

    /// Whether `text` is on the screen, or went by too fast to be seen there.
    pub fn shows(&mut self, text: &str) -> bool {
        // A program need not draw the blanks at the end of a line.
        let (text, back) = (text.trim_end(), self.parser.callbacks().unsearched);
        let is_shown = self.with_scrollback(back).contains(text) || self.last_frame.contains(text);
        // After a match, the same rows may hold the next text too.
        if !is_shown {
            self.parser.callbacks_mut().unsearched = 0;
        }
        is_shown
    }

    /// The final screen, under the last frame of a full-screen program that has just left.
    pub fn finish(mut self, redactor: &Redactor) -> String {
        let (visible, (rows, columns)) = (self.visible(), self.parser.screen().size());
        // Redacted with what is above it, since a secret may start there.
        let all = self.with_scrollback(SCROLLBACK);
        let all = redactor.redact(all.trim_end());
        let count = visible.trim_end().lines().count();
        let lines = Vec::from_iter(all.lines());
        let shown = lines[lines.len().saturating_sub(count)..].join("\n");
        // The first line may have wrapped for the whole of the scrollback.
        let room = visible.len() + usize::from(rows.get()) * usize::from(columns.get());
        let shown = &shown[shown.ceil_char_boundary(shown.len().saturating_sub(room))..];
        let frame = if self.is_full_screen() && count > 0 { "" } else { self.last_frame.trim_end() };
        let frame = redactor.redact(frame);
        Vec::from_iter(frame.lines().chain(shown.lines()).map(str::trim_end)).join("\n")
    }

    /// The screen, under up to `back` rows of scrollback. A line that wrapped is one line.
    fn with_scrollback(&mut self, back: usize) -> String {
        let (screen, mut text) = (self.parser.screen_mut(), String::new());
        let (rows, columns) = screen.size();
        screen.set_scrollback(back);
        while let back @ 1.. = screen.scrollback() {
            let page = back.min(rows.get().into());
            for (row, line) in screen.rows(0, columns.get()).take(page).enumerate() {
                text.extend([line.as_str(), if screen.row_wrapped(row as u16) { "" } else { "\n" }]);
            }
            screen.set_scrollback(back - page);
        }
        text + &screen.contents()
    }
}
