//! What OpenAI's two APIs spell alike.

use crate::http::Json;
use serde_json::{Value, json};
use troupe_session::{Attachment, Part, Usage, text_of};

/// Opens a user's message. `text` is the type of a text item, and `attach` makes an item from a file and its data URL.
pub fn user(parts: &[Part], json: &mut Vec<u8>, text: &str, attach: fn(&Attachment, String) -> Value) {
    json.raw(r#"{"role":"user","content":"#);
    if !parts.iter().any(|part| matches!(part, Part::Attachment(_))) {
        // Every server reads a string, and not every one a list.
        json.value(&text_of(parts));
        return;
    }
    let item = |part: &Part| match part {
        Part::Text(said) if !said.is_empty() => Some(json!({"type": text, "text": said})),
        Part::Attachment(file) => Some(attach(file, format!("data:{};base64,{}", file.media_type, file.base64))),
        _ => None,
    };
    json.value(&Vec::from_iter(parts.iter().filter_map(item)));
}

/// `keys` name the input count, its details, the output count and its details.
pub fn usage(usage: &Value, [input, input_details, output, output_details]: [&str; 4]) -> Option<Usage> {
    let count = |value: &Value| value.as_u64().unwrap_or(0);
    let input = usage[input].as_u64()?;
    Some(Usage {
        input,
        // Some servers count reasoning only in the total, and bill it as output all the same.
        output: count(&usage[output]).max(count(&usage["total_tokens"]).saturating_sub(input)),
        cache_read: count(&usage[input_details]["cached_tokens"]),
        cache_write: count(&usage[input_details]["cache_write_tokens"]),
        reasoning: count(&usage[output_details]["reasoning_tokens"]),
    })
}
