//! Splits what a model wrote into text, `<think>` blocks and `<tool_call>` blocks.

use serde_json::Value;
use troupe_session::{Part, ToolCall};

pub(crate) const THINK: &str = "<think>";
const THINK_END: &str = "</think>";
const CALL: &str = "<tool_call>";
const CALL_END: &str = "</tool_call>";
pub(crate) const TAGS: [&str; 4] = [THINK, THINK_END, CALL, CALL_END];

/// Calls are looked for only if `tools` were offered. Their ids hold `turn`, to be unique in a conversation.
pub(crate) fn parse(mut rest: &str, tools: bool, turn: usize) -> Vec<Part> {
    let openers: &[&str] = if tools { &[THINK, CALL] } else { &[THINK] };
    let mut parts = Vec::new();
    let mut text = String::new();
    while let Some((at, tag)) = openers.iter().filter_map(|&tag| Some((rest.find(tag)?, tag))).min() {
        text.push_str(&rest[..at]);
        let body = &rest[at + tag.len()..];
        if tag == THINK {
            let (thought, after) = body.split_once(THINK_END).unwrap_or((body, ""));
            flush(&mut text, &mut parts);
            if !thought.trim().is_empty() {
                parts.push(Part::Reasoning { text: thought.trim().into(), opaque: None });
            }
            rest = after;
        } else if let Some((name, arguments, after)) = whole_call(body).or_else(|| broken_call(body)) {
            flush(&mut text, &mut parts);
            let id = format!("call_{turn}_{}", parts.len()).into();
            parts.push(Part::ToolCall(ToolCall { id, name: name.into(), arguments: arguments.into() }));
            rest = after;
        } else {
            text.push_str(tag);
            rest = body;
        }
    }
    text.push_str(rest);
    flush(&mut text, &mut parts);
    parts
}

/// The start of the reply's text, as far as no later token can change it.
pub(crate) fn settled<'a>(written: &'a str, stops: &[String]) -> &'a str {
    let after_thought = |thought: &'a str| thought.split_once(THINK_END).map_or("", |(_, after)| after);
    let text = written.trim_start().strip_prefix(THINK).map_or(written, after_thought);
    // A character that is cut between two tokens decodes as U+FFFD.
    let marks = || [THINK, CALL, "\u{FFFD}"].into_iter().chain(stops.iter().map(String::as_str));
    let may_be_mark = |rest: &str| marks().any(|mark| rest.starts_with(mark) || mark.starts_with(rest));
    let end = text.char_indices().map(|(at, _)| at).find(|&at| may_be_mark(&text[at..]));
    text[..end.unwrap_or(text.len())].trim()
}

pub(crate) fn reasoning_of(parts: &[Part]) -> String {
    parts.iter().filter_map(|part| if let Part::Reasoning { text, .. } = part { Some(&**text) } else { None }).collect()
}

fn flush(text: &mut String, parts: &mut Vec<Part>) {
    if !text.trim().is_empty() {
        parts.push(Part::Text(text.trim().into()));
    }
    text.clear();
}

/// A call's name and arguments, and the text after it. The JSON is read first, as it may quote the closing tag.
fn whole_call(body: &str) -> Option<(String, String, &str)> {
    let (call, after) = leading_json(body)?;
    let after = after.trim_start();
    // Small models often end their turn without closing the tag.
    let after = after.strip_prefix(CALL_END).or(after.is_empty().then_some(after))?;
    let arguments = match call.get("arguments").or(call.get("parameters")) {
        None | Some(Value::Null) => "{}".into(),
        Some(Value::String(encoded)) => encoded.clone(),
        Some(arguments) => arguments.to_string(),
    };
    Some((call.get("name")?.as_str()?.into(), arguments, after))
}

/// A closed call that names a tool in malformed JSON is still a call, so that the model hears what was wrong.
fn broken_call(body: &str) -> Option<(String, String, &str)> {
    let (call, after) = body.split_once(CALL_END).filter(|(call, _)| !call.contains(CALL))?;
    let field = |key| call.split_once(key)?.1.trim_start().strip_prefix(':').map(str::trim);
    let (name, _) = leading_json(field("\"name\"")?)?;
    let arguments = field("\"arguments\"").map_or(call.trim(), |text| text.strip_suffix('}').unwrap_or(text));
    Some((name.as_str()?.into(), arguments.into(), after))
}

fn leading_json(text: &str) -> Option<(Value, &str)> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    let value = values.next()?.ok()?;
    Some((value, &text[values.byte_offset()..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(reply: &str, expected: &[&str]) {
        let show = |part: &Part| match part {
            Part::Attachment(_) | Part::Stored { .. } => unreachable!(),
            Part::Text(text) => text.to_string(),
            Part::Reasoning { text, .. } => format!("thinks {text}"),
            Part::ToolCall(call) => format!("{} {} {}", call.id, call.name, call.arguments),
        };
        assert_eq!(parse(reply, true, 3).iter().map(show).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn thoughts_are_set_apart() {
        check("<think>\nhm\n</think>\n\nYes.", &["thinks hm", "Yes."]);
        check("<think>\n\n</think>Yes.", &["Yes."]);
        check("<think>cut o", &["thinks cut o"]);
        check(r#"<think><tool_call>{"name": "a"}</tool_call>"#, &[r#"thinks <tool_call>{"name": "a"}</tool_call>"#]);
    }

    #[test]
    fn settled_text_grows_to_the_replys_first_part() {
        for (reply, first) in [
            ("<think>a < b</think>\n\nSo é < 2. <tool_call>{\"name\": \"a\"}</tool_call>", "So é < 2."),
            (" One two.\nSTOP three", "One two."),
        ] {
            let so_far = (0..=reply.len()).map(|end| String::from_utf8_lossy(&reply.as_bytes()[..end]));
            let said = Vec::from_iter(so_far.map(|text| settled(&text, &["STOP".into()]).to_owned()));
            assert!(said.is_sorted_by(|before, after| after.starts_with(before)), "{said:?}");
            assert_eq!(said.last().unwrap(), first);
        }
    }

    #[test]
    fn calls_are_read() {
        check(
            "Now.\n<tool_call>\n{\"name\": \"a\", \"arguments\": {\"x\": 1}}\n</tool_call><tool_call>{\"name\": \"b\"}",
            &["Now.", r#"call_3_1 a {"x":1}"#, "call_3_2 b {}"],
        );
        check(
            r#"<tool_call>{"name": "a", "arguments": {"x": "</tool_call><think>"}}</tool_call>"#,
            &[r#"call_3_0 a {"x":"</tool_call><think>"}"#],
        );
        check(r#"<tool_call>{"name": "a", "arguments": "{\"x\":1}"}</tool_call>"#, &[r#"call_3_0 a {"x":1}"#]);
        check(r#"<tool_call>{"name": "a", "arguments": {x: 1}}</tool_call>"#, &["call_3_0 a {x: 1}"]);
    }

    #[test]
    fn what_is_no_call_stays_text() {
        for text in ["Use <tool_call> tags.", "<tool_call>oops</tool_call>", r#"<tool_call>{"name": "a", "argu"#] {
            check(text, &[text]);
        }
        let unoffered = r#"<tool_call>{"name": "a"}</tool_call>"#;
        assert_eq!(parse(unoffered, false, 0), [Part::Text(unoffered.into())]);
    }
}
