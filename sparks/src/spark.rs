//! Reads one spark: a header, a body, and a section for any phase.

use crate::{FileScope, Phase, header::Header, permissions::tools_for};
use serde_json::{Value as Json, json};
use std::sync::Arc;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Spark {
    pub id: Arc<str>,
    pub role: Option<String>,
    /// These and `allowed_tools` have troupe's names.
    pub requested_tools: Vec<String>,
    pub allowed_tools: Option<Vec<String>>,
    /// The names in either that troupe has no tool for.
    pub unmatched: Vec<String>,
    /// A path must satisfy each.
    pub scopes: Vec<FileScope>,
    /// These three are for selection alone.
    pub when_to_use: String,
    pub phases: Vec<Phase>,
    pub tags: Vec<String>,
    /// Whether selection always takes it.
    pub is_general: bool,
    /// Everything outside the phase sections.
    pub body: String,
    /// Each with its heading.
    pub sections: Vec<(Phase, String)>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct ParseError {
    /// Counted from 1.
    pub line: usize,
    pub message: String,
    pub help: &'static str,
}

impl ParseError {
    pub(crate) fn new(line: usize, message: impl Into<String>, help: &'static str) -> Self {
        Self { line, message: message.into(), help }
    }
}

impl Spark {
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        Self::read(text, false)
    }

    /// For a `SKILL.md`.
    pub fn parse_skill(text: &str) -> Result<Self, ParseError> {
        Self::read(text, true)
    }

    /// For text with no header, such as an `AGENTS.md`.
    pub fn general(id: &str, text: &str) -> Self {
        let (body, sections) = split_sections(with_line_feeds(text).lines());
        Self { id: id.into(), is_general: true, body, sections, ..Self::default() }
    }

    fn read(text: &str, is_skill: bool) -> Result<Self, ParseError> {
        let text = with_line_feeds(text);
        let lines = Vec::from_iter((1..).zip(text.lines()));
        let (header, rest) = Header::read(&lines, is_skill)?;
        let (body, sections) = split_sections(rest.iter().map(|(_, line)| *line));
        let phases =
            header.phases.iter().map(|name| name.parse::<Phase>()).collect::<Result<_, _>>().map_err(|unknown| {
                let line = lines.iter().find(|(_, line)| line.contains("phases")).map_or(1, |(number, _)| *number);
                ParseError::new(line, unknown, "name one of those phases")
            })?;
        let own =
            |names: &Vec<String>| Vec::from_iter(names.iter().flat_map(|name| tools_for(name)).map(str::to_owned));
        let (allowed_tools, mut scopes) = (header.allowed_tools.as_ref().map(own), header.file_access_scope);
        // With no tool for writing and no word on files, it may not write through a command either.
        let writes = |tool: &String| tools_for("write_code_file").contains(&tool.as_str());
        if scopes.is_empty() && allowed_tools.as_ref().is_some_and(|allowed| !allowed.iter().any(writes)) {
            scopes.push(FileScope::read_only());
        }
        let names = header.requested_tool_ids.iter().chain(header.allowed_tools.iter().flatten());
        let unmatched = std::collections::BTreeSet::from_iter(names.filter(|name| tools_for(name).is_empty()).cloned());
        Ok(Self {
            id: header.id.into(),
            role: header.agent_role.filter(|role| !role.is_empty()),
            requested_tools: own(&header.requested_tool_ids),
            allowed_tools,
            unmatched: unmatched.into_iter().collect(),
            scopes,
            when_to_use: header.when_to_use,
            phases,
            tags: header.tags,
            is_general: false,
            body,
            sections,
        })
    }

    /// What it does to a turn. Its permissions are text, so that an empty list is not taken for an absent one.
    pub fn content(&self) -> Json {
        let permissions = json!([self.allowed_tools, self.scopes]).to_string();
        json!([self.id, self.role, self.requested_tools, permissions, self.body, self.sections])
    }
}

fn with_line_feeds(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// A phase's section runs from its heading to the next heading of level one or two.
fn split_sections<'a>(lines: impl Iterator<Item = &'a str>) -> (String, Vec<(Phase, String)>) {
    let (mut body, mut sections) = (String::new(), Vec::<(Phase, String)>::new());
    let (mut in_section, mut fence) = (false, None::<&str>);
    for line in lines {
        let trimmed = line.trim();
        match (fence, fence_marker(trimmed)) {
            (None, Some(marker)) => fence = Some(marker),
            (Some(open), Some(marker)) if marker.starts_with(open) && marker == trimmed => fence = None,
            (None, None) if !line.starts_with("    ") && (trimmed.starts_with("# ") || trimmed.starts_with("## ")) => {
                let title = trimmed.strip_prefix("## ").map(|title| title.trim_matches([' ', '#', ':']));
                let phase = title.and_then(Phase::of_heading);
                in_section = phase.is_some();
                sections.extend(phase.map(|phase| (phase, String::new())));
            }
            _ => {}
        }
        let part = sections.last_mut().filter(|_| in_section).map_or(&mut body, |(_, text)| text);
        part.extend([line, "\n"]);
    }
    let trim = |text: &str| text.trim_start_matches('\n').trim_end().to_owned();
    (trim(&body), sections.iter().map(|(phase, text)| (*phase, trim(text))).collect())
}

fn fence_marker(line: &str) -> Option<&str> {
    let mark = line.chars().next().filter(|c| matches!(c, '`' | '~'))?;
    let (marker, rest) = line.split_at(line.len() - line.trim_start_matches(mark).len());
    // Backticks that close on the same line are inline code.
    (marker.len() >= 3 && !(mark == '`' && rest.contains('`'))).then_some(marker)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SPARK: &str = "---\nid: style\nwhenToUse: code: any\nrequestedToolIds: search, read_file\n---\n\n\
        Be {{ brief }}.\n\n## When Planning\nList steps.\n### Detail\n````\n```\n## When Learning\n````\n## Notes\nAlways.\n";

    #[test]
    fn sections_end_at_the_next_heading_outside_a_fence() {
        let spark = Spark::parse(SPARK).unwrap();
        assert_eq!(spark.body, "Be {{ brief }}.\n\n## Notes\nAlways.");
        let planning = "## When Planning\nList steps.\n### Detail\n````\n```\n## When Learning\n````";
        assert_eq!(spark.sections, [(Phase::Plan, planning.to_owned())]);
        assert_eq!(spark.requested_tools, ["search", "read_file"]);
    }

    #[test]
    fn line_endings_make_no_difference() {
        assert_eq!(Spark::parse(&SPARK.replace('\n', "\r\n")), Spark::parse(SPARK));
        assert_eq!(Spark::general("a", &SPARK.replace('\n', "\r")), Spark::general("a", SPARK));
    }

    #[test]
    fn a_bad_header_names_its_line() {
        for (text, line, message) in [
            ("Just prose.", 1, "no header"),
            ("---\nid: a\n", 1, "never ends"),
            ("---\nname: a\n---\n", 1, "no `id`"),
            ("---\nid: a\nallowTools: search\n---\n", 3, "unknown field `allowTools`"),
            ("---\nid: a\nphases: dream\n---\n", 3, "`dream` is none of"),
            ("---json\n{\"id\": \"a\",\n}\n---\n", 3, "not a JSON object"),
            ("---json\n{\"id\": \"a\",\n\"fileAccessScope\": {\"forbiddenRefs\": [\"x\"]}}\n---\n", 3, "no list `x`"),
            ("---\nid: a\nid: b\n---\n", 3, "`id` is given twice"),
            ("---json\n{\"id\": \"a\", \"fileAccessScope\": {\"read\": [],\n\"read\": []}}\n---\n", 3, "given twice"),
            ("---\nid: a\nprose\n---\n", 3, "no key"),
        ] {
            let error = Spark::parse(text).unwrap_err();
            assert!(error.line == line && error.message.contains(message), "{text}: {error:?}");
        }
        assert_eq!(Spark::parse_skill("---\nname: a\nname: b\n---\n").unwrap_err().message, "`name` is given twice");
    }
}
