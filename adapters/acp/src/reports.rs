//! Reads tool calls and usage from wherever each CLI puts them.

use crate::{Action, ToolUse};
use serde_json::Value;
use troupe_session::Usage;

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn string(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

pub fn words(value: &Value) -> String {
    string(value).unwrap_or_else(|| if value.is_null() { String::new() } else { value.to_string() })
}

pub fn tool_name(call: &Value) -> String {
    string(&call["name"]).or_else(|| string(&call["kind"])).unwrap_or_else(|| "other".into())
}

pub fn action(call: &Value) -> Action {
    let (input, title) = (&call["rawInput"], words(&call["title"]));
    let in_shell = |script: &str| Action::Run(["bash", "-c", script].map(str::to_owned).into());
    match (input.get("command").or(input.get("cmd")), call["kind"].as_str()) {
        (_, Some("edit" | "delete" | "move")) => {
            let listed = items(&call["locations"]).chain(items(&call["content"])).map(|place| &place["path"]);
            let named = ["file_path", "filePath", "filepath", "fileName", "path"].map(|key| &input[key]);
            let mut paths = Vec::from_iter(listed.chain(named).filter_map(string));
            paths.dedup();
            Action::Write(paths)
        }
        (Some(Value::String(script)), _) => in_shell(script),
        (Some(Value::Array(argv)), _) if !argv.is_empty() => Action::Run(argv.iter().map(words).collect()),
        // Gemini gives its command as the title, and no input.
        (_, Some("execute")) if input.is_null() && !title.is_empty() => in_shell(&title),
        (_, Some("read" | "search" | "think" | "switch_mode")) => Action::Look(title),
        _ => Action::Other(format!("{title} {}", words(input)).trim().to_owned()),
    }
}

pub fn tool_use(call: &Value) -> ToolUse {
    let shown = |content: &Value| match content["type"].as_str() {
        Some("diff") => {
            let (old, new, path) = (words(&content["oldText"]), words(&content["newText"]), words(&content["path"]));
            Some(similar::TextDiff::from_lines(&old, &new).unified_diff().header(&path, &path).to_string())
        }
        _ => string(&content["content"]["text"]),
    };
    let content =
        || Vec::from_iter(items(&call["content"]).filter_map(shown).chain(string(&call["streamed"]))).join("\n");
    let output = Some(content()).filter(|content| !content.is_empty()).unwrap_or_else(|| words(&call["rawOutput"]));
    ToolUse {
        id: words(&call["toolCallId"]),
        tool: tool_name(call),
        input: call.get("rawInput").cloned().unwrap_or_else(|| serde_json::json!({"title": call["title"]})),
        output,
        failed: call["status"] != "completed",
    }
}

/// Only the total shows whether a CLI counts cached and reasoning tokens apart or within the rest.
pub fn usage(reported: &Value) -> Option<Usage> {
    let [input, output, cache_read, cache_write, reasoning, total] =
        ["inputTokens", "outputTokens", "cachedReadTokens", "cachedWriteTokens", "thoughtTokens", "totalTokens"]
            .map(|key| reported[key].as_u64().unwrap_or(0).min(u64::MAX / 8));
    let (cached, apart) = (cache_read + cache_write, total.saturating_sub(input + output));
    let is_cache_apart = cached > input || (apart >= cached && (apart != reasoning || apart == cached));
    let cached = if is_cache_apart { cached } else { 0 };
    let output = output + reasoning.min(apart.saturating_sub(cached));
    reported.is_object().then_some(Usage { input: input + cached, output, cache_read, cache_write, reasoning })
}

/// The model that did most of the work, if the reply says.
pub fn model(response: &Value) -> Option<String> {
    let used = items(&response["_meta"]["quota"]["model_usage"]).filter(|used| used["model"] != "auto");
    let tokens = |used: &&Value| {
        used["token_count"].as_object().and_then(|counts| counts.values().filter_map(Value::as_u64).max())
    };
    string(&used.max_by_key(tokens)?["model"])
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_command_is_found_in_every_dialect() {
        let run = Action::Run(vec!["bash".into(), "-c".into(), "rm x".into()]);
        for call in [
            json!({"kind": "execute", "title": "tidy up", "rawInput": {"command": "rm x"}}),
            json!({"kind": "read", "rawInput": {"cmd": "rm x"}}),
            json!({"rawInput": {"command": ["bash", "-c", "rm x"]}}),
            json!({"kind": "execute", "title": "rm x"}),
        ] {
            assert_eq!(action(&call), run, "{call}");
        }
        assert!(matches!(action(&json!({"kind": "execute", "title": "ls", "rawInput": {"x": 1}})), Action::Other(_)));
    }

    #[test]
    fn tokens_are_counted_once_however_they_are_split() {
        for (input, output) in [(100, 20), (40, 20), (100, 15), (40, 15)] {
            let reported = json!({"inputTokens": input, "outputTokens": output, "cachedReadTokens": 60, "thoughtTokens": 5, "totalTokens": 120});
            assert_eq!(usage(&reported).map(|usage| (usage.input, usage.output)), Some((100, 20)));
        }
    }
}
