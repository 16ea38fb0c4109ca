//! A spark's header, in any of its spellings: flat lines, JSON, or a skill's front matter.

use crate::{FileScope, ParseError, json_cause, strict_json};
use serde::Deserialize;
use serde_json::{Map, Value};
use std::collections::HashSet;

const HELP: &str = "a spark starts with a line `---`, then `id: NAME`, then another line `---`";
const LISTS: [&str; 4] = ["phases", "tags", "requestedToolIds", "allowedTools"];
const DESCRIPTIVE: [&str; 5] = ["type", "name", "modelPreference", "projectId", "repositoryRoot"];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Header {
    pub id: String,
    pub when_to_use: String,
    pub phases: Vec<String>,
    pub tags: Vec<String>,
    pub agent_role: Option<String>,
    pub requested_tool_ids: Vec<String>,
    pub allowed_tools: Option<Vec<String>>,
    pub file_access_scope: Vec<FileScope>,
}

type Lines<'a> = [(usize, &'a str)];

impl Header {
    /// Also gives the lines after it.
    pub fn read<'a>(lines: &'a Lines<'a>, is_skill: bool) -> Result<(Self, &'a Lines<'a>), ParseError> {
        let start = lines.iter().position(|(_, line)| !line.trim().is_empty());
        let start = start.filter(|start| matches!(lines[*start].1.trim(), "---" | "---json"));
        let start = start.ok_or_else(|| ParseError::new(1, "the spark has no header", HELP))?;
        let length = lines[start + 1..].iter().position(|(_, line)| line.trim() == "---");
        let (own, rest) =
            lines[start + 1..].split_at(length.ok_or_else(|| ParseError::new(1, "the header never ends", HELP))?);
        let mut fields = match lines[start].1.trim() {
            "---json" => json_fields(own)?,
            _ if is_skill => skill_fields(own)?,
            _ => flat_fields(own)?,
        };
        fields.retain(|key, value| !DESCRIPTIVE.contains(&key.as_str()) && !value.is_null());
        if let Some(one) = fields.get_mut("fileAccessScope").filter(|scope| scope.is_object()) {
            *one = Value::Array(vec![one.take()]);
        }
        // One at a time, so that a fault has a line.
        for (key, value) in &fields {
            Self::deserialize(Value::from_iter([(key.clone(), value.clone())])).map_err(|error| {
                let line = own.iter().find(|(_, line)| line.contains(key.as_str())).map_or(1, |(number, _)| *number);
                ParseError::new(
                    line,
                    format!("the header's `{key}` is wrong: {error}"),
                    "docs/sparks.md lists the keys",
                )
            })?;
        }
        let header = Self::deserialize(Value::Object(fields)).ok().filter(|header| !header.id.trim().is_empty());
        Ok((header.ok_or_else(|| ParseError::new(1, "the header has no `id`", HELP))?, &rest[1..]))
    }
}

fn json_fields(lines: &Lines) -> Result<Map<String, Value>, ParseError> {
    let text = Vec::from_iter(lines.iter().map(|(_, line)| *line)).join("\n");
    strict_json(&text).and_then(serde_json::from_value).map_err(|error| {
        let line = lines.get(error.line().saturating_sub(1)).map_or(1, |(number, _)| *number);
        let cause = json_cause(&error);
        let help = "give each key once, and look for a missing quote, or a comma too many or too few";
        ParseError::new(line, format!("the header is not a JSON object: {cause}"), help)
    })
}

fn flat_fields(lines: &Lines) -> Result<Map<String, Value>, ParseError> {
    let (mut fields, mut open_list) = (Map::new(), None);
    for (number, line) in lines.iter().map(|(number, line)| (*number, line.trim())) {
        if let Some((Some(Value::Array(list)), item)) =
            open_list.zip(line.strip_prefix("- ")).map(|(key, item)| (fields.get_mut(key), item))
        {
            list.push(unquoted(item).into());
        } else if !line.is_empty() && !line.starts_with('#') {
            let help = "write each header line as `key: value`, and end the header with a line `---`";
            let (key, value) =
                line.split_once(':').ok_or_else(|| ParseError::new(number, "this header line has no key", help))?;
            let (key, items) = (key.trim(), value.trim().trim_matches(['[', ']']).split(',').map(unquoted));
            let value = if LISTS.contains(&key) {
                items.filter(|item| !item.is_empty()).collect()
            } else {
                unquoted(value).into()
            };
            if fields.insert(key.into(), value).is_some() {
                return Err(given_twice(number, key));
            }
            open_list = Some(key);
        }
    }
    Ok(fields)
}

/// A skill's `allowed-tools` spares approvals in other programs and restricts nothing, so only these two are read.
fn skill_fields(lines: &Lines) -> Result<Map<String, Value>, ParseError> {
    let mut seen = HashSet::new();
    let outermost = lines.iter().filter(|(_, line)| line.starts_with(char::is_alphabetic));
    let mut keys = outermost.filter_map(|(number, line)| Some((*number, line.split_once(':')?.0)));
    if let Some((number, key)) = keys.find(|(_, key)| !seen.insert(*key)) {
        return Err(given_twice(number, key));
    }
    let field = |key: &str| {
        let at = lines.iter().position(|(_, line)| line.starts_with(key))?;
        let more = lines[at + 1..].iter().map(|(_, line)| *line).take_while(|line| line.starts_with([' ', '\t']));
        let words =
            [lines[at].1[key.len()..].trim_start_matches([' ', '>', '|', '-'])].into_iter().chain(more.map(str::trim));
        Some(Value::from(unquoted(&Vec::from_iter(words).join(" "))))
    };
    Ok([("id", "name:"), ("whenToUse", "description:")]
        .into_iter()
        .filter_map(|(own, key)| Some((own.into(), field(key)?)))
        .collect())
}

fn given_twice(line: usize, key: &str) -> ParseError {
    ParseError::new(line, format!("`{key}` is given twice"), "remove one")
}

fn unquoted(text: &str) -> &str {
    let text = text.trim();
    ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(text)
}
