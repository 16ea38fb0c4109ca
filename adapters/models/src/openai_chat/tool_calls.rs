//! Puts tool calls together from their pieces, however a server numbers and names them.

use crate::http::{Extent, MAX_PARTS, bytes_in};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;
use troupe_session::{Part, ToolCall};

#[derive(Deserialize)]
pub struct Piece {
    index: Option<i64>,
    id: Option<String>,
    function: Option<Function>,
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
struct Function {
    name: Option<String>,
    arguments: Option<Value>,
}

#[derive(Default)]
pub struct ToolCalls(Vec<Partial>);

#[derive(Default)]
struct Partial {
    index: Option<i64>,
    id: String,
    name: String,
    arguments: String,
    extra: Option<Value>,
}

impl ToolCalls {
    pub fn take(&mut self, piece: Piece) {
        // The reply is refused by now, and each further piece would search all of these.
        if self.0.len() > MAX_PARTS {
            return;
        }
        let Function { name, arguments } = piece.function.unwrap_or_default();
        let arguments = match arguments {
            Some(Value::String(text)) => text,
            other => other.map(|object| object.to_string()).unwrap_or_default(),
        };
        let piece = Partial {
            index: piece.index,
            id: piece.id.unwrap_or_default(),
            name: name.unwrap_or_default(),
            arguments,
            extra: piece.extra_content,
        };
        let in_slot = |call: &Partial| piece.index.is_none() || call.index.is_none() || call.index == piece.index;
        let by_id = self.0.iter().rposition(|call| in_slot(call) && !piece.id.is_empty() && call.id == piece.id);
        let found = by_id.or_else(|| self.0.iter().rposition(in_slot)).filter(|at| !self.0[*at].ends_before(&piece));
        let Some(call) = found.map(|at| &mut self.0[at]) else { return self.0.push(piece) };
        if call.id.is_empty() {
            call.id = piece.id;
        }
        if call.name != piece.name {
            call.name += &piece.name;
        }
        // Some servers open with `{}` and then send the real arguments.
        if call.arguments == "{}" && !piece.arguments.trim().is_empty() {
            call.arguments.clear();
        }
        call.arguments += &piece.arguments;
        call.extra = piece.extra.or(call.extra.take());
    }

    pub fn extent(&self) -> Extent {
        let bytes = |call: &Partial| {
            call.id.len() + call.name.len() + call.arguments.len() + call.extra.as_ref().map_or(0, bytes_in)
        };
        Extent { parts: self.0.len(), bytes: self.0.iter().map(bytes).sum() }
    }

    /// Each call, with its `extra_content`.
    pub fn finish(self) -> impl Iterator<Item = (Part, Option<Value>)> {
        let calls = self.0.into_iter().filter(|call| !call.name.is_empty() || !call.arguments.is_empty());
        calls.map(|Partial { id, name, arguments, extra, .. }| {
            (Part::ToolCall(ToolCall { id: id.into(), name: name.into(), arguments: arguments.into() }), extra)
        })
    }
}

impl Partial {
    /// Whether `piece`, which has this call's index or none, starts another call. Only a piece with a name can.
    fn ends_before(&self, piece: &Self) -> bool {
        if piece.name.is_empty() || self.name.is_empty() {
            return false;
        }
        let has_other_id = !piece.id.is_empty() && !self.id.is_empty() && piece.id != self.id;
        let is_rest_of_name = piece.id.is_empty() && !self.id.is_empty() && self.arguments.is_empty();
        let is_complete =
            || self.arguments.trim_end().ends_with('}') && serde_json::from_str::<IgnoredAny>(&self.arguments).is_ok();
        let has_same_id = !piece.id.is_empty() && piece.id == self.id;
        has_other_id
            || (piece.name != self.name && !is_rest_of_name)
            || (is_complete() && !(has_same_id && self.arguments == "{}") && !piece.arguments.trim().is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    /// Each piece is `[index, id, name, arguments]`.
    fn assemble(pieces: Value) -> String {
        let mut calls = ToolCalls::default();
        for piece in pieces.as_array().unwrap() {
            let piece =
                json!({"index": piece[0], "id": piece[1], "function": {"name": piece[2], "arguments": piece[3]}});
            calls.take(serde_json::from_value(piece).unwrap());
        }
        let mut parts: Vec<Part> = calls.finish().map(|(call, _)| call).collect();
        crate::calls::mend(&mut parts, 7);
        troupe_session::tool_calls(&parts)
            .map(|call| format!("{}:{}{}", call.id, call.name, call.arguments))
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[test]
    fn pieces_find_their_call() {
        let (two, unnamed) = (r#"a:f{"x":1} b:f{"x":2}"#, r#"call_7_0:f{"x":1} call_7_1:f{"x":2}"#);
        for (what, pieces, expected) in [
            (
                "interleaved",
                json!([[0, "a", "f", ""], [1, "b", "f", "{\"x\""], [0, null, null, "{\"x\":1}"], [1, null, "", ":2}"]]),
                two,
            ),
            (
                "no index",
                json!([[null, "a", "f", "{\"x\""], [null, null, null, ":1}"], [null, "b", "f", {"x": 2}]]),
                two,
            ),
            (
                "no index, interleaved",
                json!([
                    [null, "a", "f", "{"],
                    [null, "b", "f", "{"],
                    [null, "a", null, "\"x\":1}"],
                    [null, "b", null, "\"x\":2}"]
                ]),
                two,
            ),
            ("one index", json!([[0, "a", "f", "{\"x\":1}"], [0, "b", "f", "{\"x\":"], [0, null, null, "2}"]]), two),
            ("one index, no id", json!([[0, null, "f", "{\"x\":1}"], [0, null, "f", "{\"x\":2}"]]), unnamed),
            (
                "name repeated",
                json!([[0, "a", "f", "{\"x\""], [0, "a", "f", ":1}"], [0, null, "f", ""]]),
                r#"a:f{"x":1}"#,
            ),
            ("name split", json!([[0, "a", "re", null], [0, null, "ad", null]]), "a:read{}"),
            ("an id for each piece", json!([[0, "a", "f", "{\"x\""], [0, "z", null, ":1}"]]), r#"a:f{"x":1}"#),
            ("one id for all", json!([[0, "a", "f", null], [1, "a", "g", null]]), "a:f{} call_7_1:g{}"),
            ("an empty opening", json!([[0, "a", "f", "{}"], [0, null, null, "{\"x\":1}"]]), r#"a:f{"x":1}"#),
        ] {
            assert_eq!(assemble(pieces), expected, "{what}");
        }
    }
}
