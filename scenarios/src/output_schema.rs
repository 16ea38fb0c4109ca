//! A step's `output`: the JSON Schema that its replies must follow.

use crate::{Node, Problem};
use serde::Serialize;
use serde_json::Value as Json;

/// A reply with more brackets than this is not searched further, so that time stays linear.
const MAX_STARTS: usize = 200;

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
        let malformed = |error| {
            node.problem(format_args!("this is not a JSON Schema: {error}"))
                .help("for example, `{type: array, items: {type: string}}`")
        };
        Ok(Self { validator: jsonschema::validator_for(&json).map_err(malformed)?, text: json.to_string(), json })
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
