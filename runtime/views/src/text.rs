//! Words that every view spells the same way.

use std::borrow::Cow;
use troupe_session::Status;

pub fn status_word(status: Status) -> &'static str {
    match status {
        Status::Running => "unfinished",
        Status::Paused => "paused",
        Status::Completed => "completed",
        Status::Failed => "errored",
        Status::Cancelled => "cancelled",
    }
}

/// Text that a terminal shows and does not obey: control characters and changes of direction are spelled out.
pub fn plain(text: &str) -> Cow<'_, str> {
    let is_command = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t')) || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_command) {
        return text.into();
    }
    let spell = |c: char| if is_command(c) { c.escape_default().to_string() } else { c.to_string() };
    text.replace("\r\n", "\n").chars().map(spell).collect()
}
