//! Reads one `.spark.md` file: a flat header, a body, and a section for any phase.

use crate::Phase;
use serde::Serialize;
use std::sync::Arc;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Spark {
    pub id: Arc<str>,
    pub role: Option<String>,
    pub requested_tools: Vec<String>,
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

/// Keys that describe a spark to its reader and change nothing in a stack.
const DESCRIPTIVE_KEYS: [&str; 5] = ["name", "whenToUse", "phases", "tags", "modelPreference"];
const HEADER_HELP: &str = "a spark starts with a line `---`, then `id: NAME`, then another line `---`";

impl Spark {
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        let error = |line, message: String, help| ParseError { line, message, help };
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let mut lines = (1..).zip(text.lines());
        match lines.find(|(_, line)| !line.trim().is_empty()).map(|(number, line)| (number, line.trim())) {
            Some((_, "---")) => {}
            Some((number, "---json")) => {
                let message = "this version cannot enforce the permissions of a `---json` header".into();
                return Err(error(number, message, HEADER_HELP));
            }
            _ => return Err(error(1, "the spark has no header".into(), HEADER_HELP)),
        }
        let (mut id, mut role, mut requested_tools) = (None, None, Vec::new());
        loop {
            let (number, line) = lines.next().ok_or_else(|| error(1, "the header never ends".into(), HEADER_HELP))?;
            let line = line.trim();
            if line == "---" {
                break;
            }
            match line.split_once(':').map(|(key, value)| (key.trim(), value.trim())) {
                _ if line.is_empty() || line.starts_with('#') => {}
                Some(("id", value)) => id = Some(value).filter(|id| !id.is_empty()),
                Some(("agentRole", value)) => role = Some(value.to_owned()).filter(|role| !role.is_empty()),
                Some(("requestedToolIds", value)) => requested_tools = list(value),
                Some((key, _)) if DESCRIPTIVE_KEYS.contains(&key) => {}
                Some((key, _)) => {
                    let help = "use id, name, whenToUse, phases, tags, modelPreference, agentRole or requestedToolIds";
                    return Err(error(number, format!("unknown header key `{key}`"), help));
                }
                None => {
                    let help = "write each header line as `key: value`, and end the header with a line `---`";
                    return Err(error(number, "this header line has no key".into(), help));
                }
            }
        }
        let id = id.ok_or_else(|| error(1, "the header has no `id`".into(), HEADER_HELP))?.into();
        let (body, sections) = split_sections(lines.map(|(_, line)| line));
        Ok(Self { id, role, requested_tools, body, sections })
    }
}

fn list(value: &str) -> Vec<String> {
    let items = value.trim_matches(['[', ']']).split(',').map(str::trim);
    items.filter(|item| !item.is_empty()).map(str::to_owned).collect()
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
    }

    #[test]
    fn a_bad_header_names_its_line() {
        for (text, line, message) in [
            ("Just prose.", 1, "no header"),
            ("---\nid: a\n", 1, "never ends"),
            ("---\nname: a\n---\n", 1, "no `id`"),
            ("---\nid: a\nallowedTools: search\n---\n", 3, "unknown header key `allowedTools`"),
            ("---\nid: a\nprose\n---\n", 3, "no key"),
        ] {
            let error = Spark::parse(text).unwrap_err();
            assert!(error.line == line && error.message.contains(message), "{text}: {error:?}");
        }
    }
}
