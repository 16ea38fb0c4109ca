//! A delta's `content`, which is text or, from some servers, a list of parts.

use serde::{
    Deserialize, Deserializer,
    de::{Error, SeqAccess, Visitor},
};
use serde_json::Value;
use std::{borrow::Cow, fmt};

#[derive(Default)]
pub struct Content<'a> {
    pub text: Cow<'a, str>,
    pub thinking: String,
}

// By hand, because an untagged enum would buffer every token before looking at it.
impl<'de: 'a, 'a> Deserialize<'de> for Content<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Either)
    }
}

struct Either;

impl<'de> Visitor<'de> for Either {
    type Value = Content<'de>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text or a list of parts")
    }

    fn visit_borrowed_str<E: Error>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(Content { text: text.into(), thinking: String::new() })
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Content { text: text.to_owned().into(), thinking: String::new() })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<Self::Value, A::Error> {
        let mut content = Content::default();
        while let Some(part) = parts.next_element::<Value>()? {
            let is_thinking = matches!(part["type"].as_str(), Some("thinking" | "reasoning"));
            gather(&part, if is_thinking { &mut content.thinking } else { content.text.to_mut() });
        }
        Ok(content)
    }
}

fn gather(part: &Value, into: &mut String) {
    match part {
        Value::String(text) => *into += text,
        Value::Array(parts) => parts.iter().for_each(|part| gather(part, into)),
        _ => ["text", "thinking"].iter().filter_map(|key| part.get(key)).for_each(|inner| gather(inner, into)),
    }
}
