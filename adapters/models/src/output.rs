//! Turns an output schema into one that every API's strict mode takes, where there is one.

use serde_json::{Map, Value};

const DEEPEST: usize = 5;
/// Left to the caller, who validates the reply against the whole schema.
const DROPPED: [&str; 17] = [
    "$schema",
    "$id",
    "$comment",
    "title",
    "default",
    "examples",
    "format",
    "pattern",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
];

pub fn strict(schema: &Value) -> Option<Value> {
    narrow(schema, 0).filter(|schema| schema["type"] == "object")
}

fn narrow(schema: &Value, depth: usize) -> Option<Value> {
    let mut kept = Map::new();
    for (keyword, value) in schema.as_object().filter(|_| depth <= DEEPEST)? {
        let value = match keyword.as_str() {
            "type" | "description" | "enum" | "required" => value.clone(),
            "items" => narrow(value, depth + 1)?,
            "properties" => {
                let each = |(name, inner): (&String, _)| Some((name.clone(), narrow(inner, depth + 1)?));
                Value::Object(value.as_object()?.iter().map(each).collect::<Option<_>>()?)
            }
            "additionalProperties" if value == false => continue,
            keyword if DROPPED.contains(&keyword) => continue,
            _ => return None,
        };
        kept.insert(keyword.clone(), value);
    }
    let is_whole = match schema["type"].as_str() {
        Some("object") => {
            // Strict mode has no optional or unnamed properties.
            let (properties, required) = (schema["properties"].as_object()?, schema["required"].as_array()?);
            kept.insert("additionalProperties".into(), false.into());
            !properties.is_empty()
                && required.len() == properties.len()
                && properties.keys().all(|name| required.iter().any(|wanted| wanted == name))
        }
        Some("array") => kept.contains_key("items"),
        Some(_) => true,
        None => {
            let is_words = schema["enum"].as_array()?.iter().all(Value::is_string);
            kept.insert("type".into(), "string".into()).is_none() && is_words
        }
    };
    is_whole.then_some(Value::Object(kept))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn holding(inner: Value) -> Value {
        json!({"type": "object", "properties": {"title": inner}, "required": ["title"]})
    }

    #[test]
    fn objects_are_closed_and_bounds_are_dropped() {
        let mut expected = holding(json!({"type": "array", "items": {"enum": ["a"], "type": "string"}}));
        expected["additionalProperties"] = false.into();
        assert_eq!(strict(&holding(json!({"type": "array", "minItems": 2, "items": {"enum": ["a"]}}))), Some(expected));
    }

    #[test]
    fn what_strict_mode_would_refuse_or_distort_is_not_sent() {
        for schema in [
            json!(true),
            json!({"type": "array", "items": {"type": "string"}}),
            json!({"type": "object", "properties": {"a": {"type": "string"}}, "required": []}),
            holding(json!({"type": "object"})),
            holding(json!({"type": "array"})),
            holding(json!({"$ref": "#"})),
            holding(json!({"enum": [1, "a"]})),
            (0..9).fold(json!({"type": "string"}), |inner, _| holding(inner)),
        ] {
            assert_eq!(strict(&schema), None, "{schema}");
        }
    }
}
