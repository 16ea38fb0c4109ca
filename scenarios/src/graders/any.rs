//! Several right answers, of which one is enough.

use super::text::fold;
use crate::{Node, Problem, Scope, Template, document::Value};
use serde::Serialize;
use serde_json::Value as Json;

#[derive(Debug, Serialize)]
pub enum Any {
    Listed(Vec<Template>),
    /// An expression that gives a list.
    Named(Template),
}

impl Any {
    pub fn new(node: &Node) -> Result<Self, Problem> {
        match &node.value {
            Value::List(items) if items.is_empty() => Err(node.problem("the list is empty").help("add a right answer")),
            Value::List(items) => items.iter().map(Template::of).collect::<Result<_, _>>().map(Self::Listed),
            _ => Template::list(node).map(Self::Named),
        }
    }

    pub fn templates(&self) -> &[Template] {
        match self {
            Self::Listed(items) => items,
            Self::Named(list) => std::slice::from_ref(list),
        }
    }

    /// Folded, and without those that are blank.
    pub fn targets(&self, scope: &Scope) -> Result<Vec<String>, Problem> {
        let mut targets: Vec<String> = match self {
            Self::Listed(items) => items.iter().map(|item| Ok(fold(&item.render(scope)?))).collect(),
            Self::Named(list) => {
                items(list, scope)?.iter().map(|item| folded(item, list, scope)).collect::<Result<_, _>>()
            }
        }?;
        targets.retain(|target| !target.is_empty());
        let none = || self.templates()[0].origin().problem("the grader has no target: its list is empty");
        Some(targets).filter(|targets| !targets.is_empty()).ok_or_else(|| none().help("fill it in, or drop the task"))
    }
}

/// A lone value is a list of one.
fn items(list: &Template, scope: &Scope) -> Result<Vec<Json>, Problem> {
    let value = match serde_json::from_str(&list.render(scope)?).unwrap_or_default() {
        // A table's cell holds a list as text. YAML reads JSON's spelling and Python's.
        Json::String(cell) if cell.trim_start().starts_with('[') => Node::parse("the cell", &cell)
            .map_err(|problem| list.origin().problem(problem.message).help(r#"write the list as ["a", "b"]"#))?
            .to_data(),
        value => value,
    };
    Ok(if let Json::Array(items) = value { items } else { vec![value] })
}

fn folded(item: &Json, list: &Template, scope: &Scope) -> Result<String, Problem> {
    match item {
        // An undefined name renders as null too.
        Json::Null => list.undefined_name(scope).map_or(Ok(String::new()), Err),
        Json::Array(_) | Json::Object(_) => Err(list
            .origin()
            .problem("a right answer is a list or a map, and not a text")
            .help("name the texts, as in `task.answers.text` or `task.answers | map(attribute='text') | list`")),
        Json::String(text) => Ok(fold(text)),
        other => Ok(other.to_string()),
    }
}
