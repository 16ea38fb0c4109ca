//! Short content hashes, from which ids and seeds are made.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use std::fmt;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Digest(pub u64);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        let [a, b, c, d, e, f, g, h, ..] = *blake3::hash(bytes).as_bytes();
        Self(u64::from_be_bytes([a, b, c, d, e, f, g, h]))
    }

    /// Ignores the order of keys, and keys that hold nothing: a setting that a later release adds leaves the ids
    /// of scenarios that do not use it as they were.
    pub(crate) fn of_json(mut json: Json) -> Self {
        prune(&mut json);
        json.sort_all_objects();
        Self::of(json.to_string().as_bytes())
    }

    pub fn and(self, other: u64) -> Self {
        Self::of([self.0.to_be_bytes(), other.to_be_bytes()].as_flattened())
    }
}

fn prune(json: &mut Json) {
    match json {
        Json::Array(items) => items.iter_mut().for_each(prune),
        Json::Object(map) => map.retain(|_, value| {
            prune(value);
            !(value.is_null()
                || value.as_array().is_some_and(Vec::is_empty)
                || value.as_object().is_some_and(|map| map.is_empty()))
        }),
        _ => {}
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// Keeps equal things apart: the second of two equal tasks is another task, wherever it stands in the file.
#[derive(Default)]
pub(crate) struct Twins(std::collections::HashMap<Digest, u32>);

impl Twins {
    pub fn distinct(&mut self, digest: Digest) -> Digest {
        let seen = self.0.entry(digest).or_default();
        *seen += 1;
        if *seen == 1 { digest } else { digest.and((*seen).into()) }
    }
}
