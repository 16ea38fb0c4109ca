//! A chat's turns as lines of a given width.

use crate::app::{plain, text};
use ahp_types::state::{ChatState, Message, ResponsePart};
use ratatui::{style::Style, text::Line};
use serde_json::{Value, json};

/// Of a tool's output or a diff, unless all is asked for.
const FOLDED_LINES: usize = 8;

pub struct Page {
    pub width: usize,
    pub is_unfolded: bool,
}

impl Page {
    /// From the last line backwards, so that only what is looked at is laid out.
    pub fn backwards<'a>(&'a self, chat: &'a ChatState) -> impl Iterator<Item = Line<'static>> + 'a {
        let past =
            chat.turns.iter().map(|turn| (&turn.message, &turn.response_parts, json!(turn.state) == "cancelled"));
        let turns = past.chain(chat.active_turn.iter().map(|turn| (&turn.message, &turn.response_parts, false)));
        let blocks = turns.rev().flat_map(move |(message, parts, was_cancelled)| {
            let end = was_cancelled.then(|| self.lines("", "Stopped.", Style::new().dim()));
            end.into_iter()
                .chain(parts.iter().rev().map(|part| self.part(part)))
                .chain(std::iter::once_with(|| self.message(message)))
        });
        blocks.flat_map(|lines| lines.into_iter().rev())
    }

    fn message(&self, message: &Message) -> Vec<Line<'static>> {
        let attached =
            message.attachments.iter().flatten().map(|file| format!("\nattached: {}", text(&json!(file)["label"])));
        [
            vec![Line::default()],
            self.lines("> ", &(plain(&message.text) + &String::from_iter(attached)), Style::new().bold()),
        ]
        .concat()
    }

    fn part(&self, part: &ResponsePart) -> Vec<Line<'static>> {
        let (part, dim) = (json!(part), Style::new().dim());
        let about = &part["_meta"]["troupe"];
        match (part["kind"].as_str().unwrap_or_default(), about["kind"].as_str()) {
            ("markdown", _) => self.lines("", &text(&part["content"]), Style::new()),
            ("reasoning", _) => self.folded(self.lines("  ", &text(&part["content"]), dim.italic())),
            ("toolCall", _) => self.tool(&part["toolCall"]),
            ("inputRequest", _) => self.lines(
                "? ",
                &format!(
                    "{}\n{}",
                    text(&part["request"]["message"]),
                    text(&part["request"]["answers"]["answer"]["value"]["value"])
                ),
                Style::new().yellow(),
            ),
            ("error", _) => self.lines("! ", &text(&part["error"]["message"]), Style::new().red()),
            (_, Some("turn")) => {
                [vec![Line::default()], self.lines("── ", &text(&part["content"]), Style::new().cyan())].concat()
            }
            (_, Some("diff")) => self.folded(self.diff(&text(&about["diff"]))),
            _ => self.lines("• ", &text(&part["content"]), dim),
        }
    }

    fn tool(&self, call: &Value) -> Vec<Line<'static>> {
        let (mark, style) = match (call["status"].as_str().unwrap_or_default(), call["success"].as_bool()) {
            ("completed", Some(true)) => ("✓ ", Style::new().green()),
            ("completed" | "cancelled", _) => ("✗ ", Style::new().red()),
            ("pending-confirmation", _) => ("? ", Style::new().yellow()),
            _ => ("… ", Style::new().cyan()),
        };
        let title =
            format!("{} {} {}", text(&call["toolName"]), text(&call["invocationMessage"]), text(&call["reason"]));
        let details =
            [self.change(call), self.lines("  │ ", &text(&call["content"][0]["text"]), Style::new().dim())].concat();
        // Nothing that is to be approved is hidden.
        [self.lines(mark, &title, style), if mark == "? " { details } else { self.folded(details) }].concat()
    }

    /// What a call writes, or what a step asks a person to look at.
    fn change(&self, call: &Value) -> Vec<Line<'static>> {
        let input = serde_json::from_str::<Value>(call["toolInput"].as_str().unwrap_or_default()).unwrap_or_default();
        let marked =
            |key: &str, sign: char| String::from_iter(text(&input[key]).lines().map(|line| format!("{sign}{line}\n")));
        match call["toolName"].as_str().unwrap_or_default() {
            "approve" => self.lines("  │ ", &text(&call["toolInput"]), Style::new()),
            _ => self.diff(
                &[marked("old", '-'), marked("new", '+'), marked("content", '+'), text(&input["patch"])].concat(),
            ),
        }
    }

    fn diff(&self, diff: &str) -> Vec<Line<'static>> {
        let style = |line: &str| match line.chars().next() {
            Some('+') => Style::new().green(),
            Some('-') => Style::new().red(),
            _ => Style::new().dim(),
        };
        diff.lines().flat_map(|line| self.lines("  │ ", line, style(line))).collect()
    }

    fn folded(&self, mut lines: Vec<Line<'static>>) -> Vec<Line<'static>> {
        if let Some(more @ 2..) = lines.len().checked_sub(FOLDED_LINES).filter(|_| !self.is_unfolded) {
            lines.truncate(FOLDED_LINES);
            lines.push(Line::styled(format!("  … {more} more lines (Ctrl-O)"), Style::new().dim()));
        }
        lines
    }

    pub fn lines(&self, lead: &str, text: &str, style: Style) -> Vec<Line<'static>> {
        let indent = if lead.contains('│') { lead.to_owned() } else { " ".repeat(lead.chars().count()) };
        let options = textwrap::Options::new(self.width)
            .initial_indent(lead)
            .subsequent_indent(&indent)
            .wrap_algorithm(textwrap::WrapAlgorithm::FirstFit);
        let wrapped = if text.trim().is_empty() { Vec::new() } else { textwrap::wrap(text.trim_end(), options) };
        wrapped.into_iter().map(|line| Line::styled(line.into_owned(), style)).collect()
    }
}
