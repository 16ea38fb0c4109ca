//! A step's `output`: the JSON Schema that its replies must follow.

use crate::{Node, Problem};
use serde::Serialize;
use serde_json::Value as Json;

/// A reply with more brackets than this is not searched further, so that time stays linear.
const MAX_STARTS: usize = 200;
const MAX_BYTES: usize = 1 << 20;
const MOST_REFERENCES: usize = 1000;
/// Of the schemas that apply to one value, once references are followed.
const DEEPEST: usize = 64;
const MOST_APPLIED: usize = 100_000;

#[derive(Debug, Serialize)]
pub struct OutputSchema {
    #[serde(skip)]
    pub json: Json,
    /// The same, for prompts and digests.
    pub text: String,
    #[serde(skip)]
    validator: jsonschema::Validator,
}

impl OutputSchema {
    pub(crate) fn new(node: &Node) -> Result<Self, Problem> {
        let json: Json = node.typed()?;
        let text = json.to_string();
        if let Some(limit) = limit_passed(&json, &text) {
            let problem = node.problem(format_args!("the schema is over the limit of {limit}"));
            return Err(problem.help("make it smaller, and look for a `$ref` that leads back to itself"));
        }
        let malformed = |error| {
            node.problem(format_args!("this is not a JSON Schema: {error}"))
                .help("for example, `{type: array, items: {type: string}}`")
        };
        Ok(Self { validator: jsonschema::validator_for(&json).map_err(malformed)?, text, json })
    }

    /// The last value in `reply` that follows the schema, or what is wrong.
    pub fn read(&self, reply: &str) -> Result<Json, String> {
        let values = json_in(reply);
        let fault = |value: &Json| {
            self.validator.validate(value).err().map(|error| format!("at `{}`: {error}", error.instance_path()))
        };
        let valid = values.iter().rfind(|value| self.validator.is_valid(value)).cloned();
        valid.ok_or_else(|| values.last().and_then(fault).unwrap_or_else(|| "it holds no JSON".to_owned()))
    }
}

fn limit_passed(schema: &Json, text: &str) -> Option<String> {
    if text.len() > MAX_BYTES || text.matches("\"$ref\":").count() > MOST_REFERENCES {
        return Some(format!("{} MiB or {MOST_REFERENCES} references", MAX_BYTES >> 20));
    }
    let (mut unvisited, mut applied) = (vec![schema], Vec::new());
    while let Some(part) = unvisited.pop() {
        unvisited.extend(part.as_array().into_iter().flatten());
        unvisited.extend(part.as_object().into_iter().flat_map(|map| map.values()));
        applied.extend(part.get("$ref").map(|_| (part, 0)));
    }
    // References that pass through no property or item all apply to one value, so they can multiply without end.
    for _ in 0..MOST_APPLIED {
        let (part, depth) = applied.pop()?;
        if depth > DEEPEST {
            return Some(format!("{DEEPEST} references in a row"));
        }
        let target = part["$ref"].as_str().and_then(|address| schema.pointer(address.strip_prefix('#')?));
        let listed = ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|key| part[key].as_array()).flatten();
        let single = ["not", "if", "then", "else"].into_iter().filter_map(|key| part.get(key));
        applied.extend(target.map(|target| (target, depth + 1)));
        applied.extend(listed.chain(single).map(|inner| (inner, depth)));
    }
    Some(format!("{MOST_APPLIED} parts, with its references written out"))
}

/// The reply itself if it is JSON, fenced or not, or else each object and list that stands in its prose.
pub(crate) fn json_in(reply: &str) -> Vec<Json> {
    if let Ok(whole) = serde_json::from_str(reply.trim().trim_start_matches("```json").trim_matches('`')) {
        return vec![whole];
    }
    let (mut values, mut rest) = (Vec::new(), reply);
    for _ in 0..MAX_STARTS {
        let Some(start) = rest.find(['{', '[']) else { break };
        let mut stream = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<Json>();
        match stream.next() {
            // What is inside a value that was cut off is not the answer.
            Some(Err(error)) if error.is_eof() => break,
            found => values.extend(found.and_then(Result::ok)),
        }
        rest = &rest[start + stream.byte_offset().max(1)..];
    }
    values
}

#[test]
fn json_is_found_as_models_wrap_it() {
    let schema = OutputSchema::new(&Node::parse("test", "{type: array, items: {type: string}}").unwrap()).unwrap();
    for reply in ["[\"a\"]", "```json\n[\"a\"]\n```", "See [1] and {this}: [\"a\"]. Done [2]."] {
        assert_eq!(schema.read(reply), Ok(serde_json::json!(["a"])), "{reply}");
    }
    assert!(
        schema.read("[1]").unwrap_err().contains("/0")
            && schema.read("[[\"a\"], ").is_err()
            && schema.read("a").is_err()
    );
}
