//! Reads YAML text, or one `--set` argument, into nodes.

use super::{DEEPEST, Node, Value, fault};
use crate::{Origin, Problem, problem::Source};
use indexmap::IndexMap;
use miette::NamedSource;
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value as Json;
use serde_saphyr::{Location, NonFiniteFloatPolicy, Spanned};
use std::{fmt, sync::Arc};

/// Both count what aliases stand for.
pub(super) const MOST_NODES: usize = 1_000_000;
pub(super) const MOST_TEXT: usize = 64 << 20;
pub(super) const MOST_ALIASED: usize = 250_000;

impl Node {
    pub fn parse(name: &str, text: &str) -> Result<Self, Problem> {
        read(&Arc::new(NamedSource::new(name, text.to_owned())), 0)
    }

    /// Reads `path=value`. The value is YAML where it is a number, a list, a map or quoted, and else plain text.
    pub fn parse_assignment(assignment: &str) -> Result<(Vec<&str>, Self), Problem> {
        let source = Arc::new(NamedSource::new("--set", assignment.to_owned()));
        let Some((path, value)) = assignment.split_once('=').filter(|(path, _)| !path.is_empty()) else {
            let problem = Origin::new(&source, 0..assignment.len()).problem("`--set` needs a path and a value");
            return Err(problem.help("write it as `--set limits.max_parallel=4`"));
        };
        let start = path.len() + 1;
        let structured =
            value.starts_with(['[', '{', '"', '\'']) && !value.starts_with("{{") && !value.starts_with("{%");
        let mut node = match read(&source, start) {
            parsed if structured => parsed?,
            Ok(node) if node.label() == value => node,
            _ => {
                let origin = Origin::new(&source, start..assignment.len());
                Node { value: Value::Text(value.to_owned()), origin, ..Node::default() }
            }
        };
        node.key_origin = Origin::new(&source, 0..path.len());
        Ok((path.trim().split('.').collect(), node))
    }
}

/// Parses `source` from the byte `start` on.
fn read(source: &Source, start: usize) -> Result<Node, Problem> {
    let text = &source.inner()[start..];
    // `no`, `007` and `1_000` are what their writer typed, not `false`, 7 and 1000.
    let options = serde_saphyr::options! {
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        // Any number of tasks may share one anchor, so only what that adds up to is limited.
        budget: serde_saphyr::budget! {
            max_depth: DEEPEST,
            max_nodes: MOST_NODES,
            max_events: 3 * MOST_NODES,
            max_total_scalar_bytes: MOST_TEXT,
            max_aliases: MOST_NODES,
            max_anchors: MOST_NODES,
            max_merge_keys: MOST_NODES,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MOST_ALIASED },
    };
    let locate = |location: Location| {
        let span = location.span();
        let offset = span.byte_offset().map(|offset| offset as usize);
        let offset = offset.or_else(|| text.char_indices().nth(span.offset() as usize).map(|(offset, _)| offset));
        let offset = start + offset.unwrap_or(text.len()).min(text.len());
        let end = (offset + span.byte_len().unwrap_or(0) as usize).min(source.inner().len());
        Origin::new(source, offset..end)
    };
    match serde_saphyr::from_str_with_options::<Spanned<Raw>>(text, options) {
        Ok(raw) => attach(raw, &locate),
        Err(error) => {
            Err(fault::explain(source.name(), text, &error).at(&error.location().map(locate).unwrap_or_default()))
        }
    }
}

fn attach(raw: Spanned<Raw>, locate: &impl Fn(Location) -> Origin) -> Result<Node, Problem> {
    let origin = locate(raw.defined);
    let value = match raw.value {
        Raw::Scalar(Json::Null) => Value::Null,
        Raw::Scalar(Json::String(text)) => Value::Text(text),
        Raw::Scalar(plain) => {
            let spelling =
                origin.text().filter(|text| !text.is_empty()).map_or_else(|| plain.to_string(), str::to_owned);
            Value::Plain(plain, spelling)
        }
        Raw::List(items) => Value::List(items.into_iter().map(|item| attach(item, locate)).collect::<Result<_, _>>()?),
        Raw::Map(entries) => {
            let mut map = IndexMap::with_capacity(entries.len());
            for (key, raw) in entries {
                let node = Node { key_origin: locate(key.defined), ..attach(raw, locate)? };
                // To YAML, `1` and `"1"` are two keys.
                if map.contains_key(&key.value) {
                    let problem = node.key_origin.problem(format_args!("`{}` is given twice", key.value));
                    return Err(problem.help("give each key once"));
                }
                map.insert(key.value, node);
            }
            Value::Map(map)
        }
    };
    Ok(Node { value, origin, key_origin: Origin::default() })
}

enum Raw {
    Scalar(Json),
    List(Vec<Spanned<Raw>>),
    Map(Vec<(Spanned<String>, Spanned<Raw>)>),
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RawVisitor)
    }
}

struct RawVisitor;

macro_rules! visit_scalars {
    ($($method:ident: $kind:ty),*) => {$(
        fn $method<E>(self, value: $kind) -> Result<Raw, E> {
            Ok(Raw::Scalar(value.into()))
        }
    )*};
}

impl<'de> Visitor<'de> for RawVisitor {
    type Value = Raw;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text, a number, a list or a map")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Raw, E> {
        Ok(Raw::Scalar(Json::Null))
    }

    fn visit_none<E>(self) -> Result<Raw, E> {
        Ok(Raw::Scalar(Json::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose()).collect::<Result<_, _>>().map(Raw::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Raw::Map)
    }
}
