//! What a scripted model says: one line for each reply in a conversation.

use crate::{Node, Problem, Scope, Template, document::Value};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::Value as Json;
use std::sync::Arc;

#[derive(Debug, Clone, Serialize)]
pub struct Script(Vec<Source>);

#[derive(Debug, Clone, Serialize)]
struct Source {
    say: Option<Template>,
    /// Each tool's name and arguments, in which every text is a template.
    calls: Vec<(String, Json)>,
    error: Option<String>,
    #[serde(skip)]
    templates: Vec<Template>,
}

/// A line, rendered.
pub struct Line {
    pub say: Option<Arc<str>>,
    pub calls: Vec<(String, Json)>,
    pub error: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LineSpec {
    #[serde(rename = "say")]
    _say: Option<IgnoredAny>,
    tool: Option<String>,
    args: Option<Json>,
    #[serde(default)]
    calls: Vec<CallSpec>,
    error: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CallSpec {
    tool: String,
    args: Option<Json>,
}

impl Script {
    pub(crate) fn new(node: &Node) -> Result<Self, Problem> {
        let lines = if let Value::List(lines) = &node.value { lines.as_slice() } else { std::slice::from_ref(node) };
        if lines.is_empty() {
            return Err(node.problem("the script has no lines").help("give at least one reply"));
        }
        lines.iter().map(Source::new).collect::<Result<_, _>>().map(Self)
    }

    /// The reply after `earlier` others. The last line repeats.
    pub fn line(&self, earlier: usize, scope: &Scope) -> Result<Line, Problem> {
        let source = &self.0[earlier.min(self.0.len() - 1)];
        let mut calls = source.calls.clone();
        let texts = calls.iter_mut().flat_map(|(tool, arguments)| [tool].into_iter().chain(texts_in(arguments)));
        for (text, template) in texts.zip(&source.templates) {
            *text = template.render(scope)?.to_string();
        }
        let say = source.say.as_ref().map(|say| say.render(scope)).transpose()?;
        Ok(Line { say, calls, error: source.error.clone() })
    }

    pub(crate) fn templates(&self) -> impl Iterator<Item = &Template> {
        self.0.iter().flat_map(|source| source.say.iter().chain(&source.templates))
    }
}

impl Source {
    fn new(node: &Node) -> Result<Self, Problem> {
        if node.as_text().is_some() {
            return Ok(Self { say: Some(Template::of(node)?), calls: Vec::new(), error: None, templates: Vec::new() });
        }
        let spec: LineSpec = node.typed()?;
        let calls = spec.tool.map(|tool| CallSpec { tool, args: spec.args }).into_iter().chain(spec.calls);
        let mut calls: Vec<_> =
            calls.map(|call| (call.tool, call.args.unwrap_or_else(|| serde_json::json!({})))).collect();
        let texts = calls.iter_mut().flat_map(|(tool, arguments)| [tool].into_iter().chain(texts_in(arguments)));
        let templates = texts.map(|text| Template::new(text, node.place())).collect::<Result<_, _>>()?;
        Ok(Self { say: node.get("say").map(Template::of).transpose()?, calls, error: spec.error, templates })
    }
}

fn texts_in(json: &mut Json) -> Vec<&mut String> {
    match json {
        Json::String(text) => vec![text],
        Json::Array(items) => items.iter_mut().flat_map(texts_in).collect(),
        Json::Object(map) => map.values_mut().flat_map(texts_in).collect(),
        _ => Vec::new(),
    }
}
