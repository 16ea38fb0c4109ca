//! A YAML document as a tree whose every node remembers where it was written, through overlays and `--set`.

mod fault;
mod parse;
mod typed;

use crate::{Origin, Problem};
use indexmap::IndexMap;
use serde_json::Value as Json;

const DEEPEST: usize = 64;

#[derive(Debug, Clone, Default)]
pub struct Node {
    pub value: Value,
    pub origin: Origin,
    /// Where the key that holds this node was written.
    pub key_origin: Origin,
}

#[derive(Debug, Clone, Default)]
pub enum Value {
    #[default]
    Null,
    /// A number or a truth value, with its spelling: where text is wanted, `3.10` is not `3.1`.
    Plain(Json, String),
    Text(String),
    List(Vec<Node>),
    Map(IndexMap<String, Node>),
}

impl Node {
    pub fn get(&self, key: &str) -> Option<&Node> {
        match &self.value {
            Value::Map(map) => map.get(key),
            Value::List(list) => list.get(key.parse::<usize>().ok()?),
            _ => None,
        }
        .filter(|node| !matches!(node.value, Value::Null))
    }

    /// The deepest node that exists along `path`, for an error to point at.
    pub fn nearest(&self, path: &[&str]) -> &Node {
        match path.split_first() {
            Some((key, rest)) => self.get(key).map_or(self, |child| child.nearest(rest)),
            None => self,
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = (&String, &Node)> {
        if let Value::Map(map) = &self.value { Some(map) } else { None }.into_iter().flatten()
    }

    pub fn remove(&mut self, key: &str) -> Option<Node> {
        let Value::Map(map) = &mut self.value else { return None };
        map.shift_remove(key).filter(|node| !matches!(node.value, Value::Null))
    }

    pub fn as_text(&self) -> Option<&str> {
        match &self.value {
            Value::Plain(_, text) | Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Where to point at this node: a scalar itself, or the key of anything larger.
    pub fn place(&self) -> &Origin {
        if self.as_text().is_some() || self.key_origin.text().is_none() { &self.origin } else { &self.key_origin }
    }

    pub fn problem(&self, message: impl std::fmt::Display) -> Problem {
        self.place().problem(message)
    }

    /// For keys of this map under which nothing could happen at 0.
    pub fn refuse_zero(&self, keys: &[&str]) -> Result<(), Problem> {
        let is_zero =
            |node: &Node| node.as_text().and_then(|text| text.parse::<f64>().ok()).is_some_and(|number| number <= 0.0);
        match keys.iter().find_map(|key| Some((key, self.get(key).filter(|node| is_zero(node))?))) {
            Some((key, zero)) => {
                Err(zero.problem(format_args!("with this `{key}` nothing could run")).help("raise it, or leave it out"))
            }
            None => Ok(()),
        }
    }

    /// Maps merge, a null removes its key, and anything else replaces what it is laid over.
    pub fn merge(&mut self, overlay: &Node) {
        match (&mut self.value, &overlay.value) {
            (Value::Map(base), Value::Map(over)) => {
                for (key, node) in over {
                    match node.value {
                        Value::Null => drop(base.shift_remove(key)),
                        _ => base.entry(key.clone()).or_default().merge(node),
                    }
                }
            }
            _ => *self = overlay.clone(),
        }
    }

    /// Puts `node` at `path`, making maps on the way.
    pub fn set(&mut self, path: &[&str], node: Node) -> Result<(), Problem> {
        let Some((key, rest)) = path.split_first() else {
            *self = node;
            return Ok(());
        };
        if path.len() > DEEPEST {
            return Err(node.key_origin.problem(format_args!("the path is over the limit of {DEEPEST} levels")));
        }
        if matches!(self.value, Value::Null) {
            *self = Node { value: Value::Map(IndexMap::new()), ..node.clone() };
        }
        let nowhere = |help: String| node.key_origin.problem(format_args!("there is no `{key}` to set")).help(help);
        match &mut self.value {
            Value::Map(map) => map.entry((*key).to_owned()).or_default().set(rest, node),
            Value::List(list) => match key.parse::<usize>().ok().filter(|index| *index < list.len()) {
                Some(index) => list[index].set(rest, node),
                None => {
                    Err(nowhere(format!("this is a list of {}: give a position from 0, or set it whole", list.len())))
                }
            },
            _ => Err(nowhere("the path leads through a single value: set that value whole".into())),
        }
    }

    /// Calls `visit` on every text node with its path.
    pub fn visit_texts<E>(
        &mut self,
        path: &mut Vec<String>,
        visit: &mut impl FnMut(&[String], &mut Node) -> Result<(), E>,
    ) -> Result<(), E> {
        let children: Vec<(String, &mut Node)> = match &mut self.value {
            Value::Text(_) => return visit(path, self),
            Value::List(list) => list.iter_mut().enumerate().map(|(index, node)| (index.to_string(), node)).collect(),
            Value::Map(map) => map.iter_mut().map(|(key, node)| (key.clone(), node)).collect(),
            _ => Vec::new(),
        };
        for (key, child) in children {
            path.push(key);
            child.visit_texts(path, visit)?;
            path.pop();
        }
        Ok(())
    }

    /// The node as data for templates. A number that JSON would spell another way stays text.
    pub fn to_data(&self) -> Json {
        match &self.value {
            Value::Null => Json::Null,
            Value::Plain(Json::Number(number), text) if number.to_string() != *text => text.as_str().into(),
            Value::Plain(plain, _) => plain.clone(),
            Value::Text(text) => text.as_str().into(),
            Value::List(list) => list.iter().map(Node::to_data).collect(),
            Value::Map(map) => map.iter().map(|(key, node)| (key.clone(), node.to_data())).collect(),
        }
    }

    /// About how many bytes of memory a copy takes.
    pub(crate) fn weight(&self) -> usize {
        let held = match &self.value {
            Value::Null => 0,
            Value::Plain(_, text) | Value::Text(text) => text.len(),
            Value::List(list) => list.iter().map(Node::weight).sum(),
            Value::Map(map) => map.iter().map(|(key, node)| key.len() + node.weight()).sum(),
        };
        size_of::<Self>() + held
    }

    /// The node on one line, as it stands in a variant's name.
    pub fn label(&self) -> String {
        match &self.value {
            Value::Null => "null".to_owned(),
            Value::Plain(_, text) | Value::Text(text) => text.clone(),
            Value::List(list) => format!("[{}]", list.iter().map(Node::label).collect::<Vec<_>>().join(",")),
            Value::Map(map) => {
                let entries: Vec<_> = map.iter().map(|(key, node)| format!("{key}:{}", node.label())).collect();
                format!("{{{}}}", entries.join(","))
            }
        }
    }
}
