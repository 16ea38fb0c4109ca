//! Keys of the scenario language that this version reads but cannot carry out. It refuses them rather than ignore them.

use crate::{Node, Problem};

/// Each row is a path to a map, where `*` is any key, and keys of that map.
const UNAVAILABLE: [(&[&str], &[&str]); 1] = [(&["flow", "*"], &["terminal"])];

pub fn find(scenario: &Node) -> Option<Problem> {
    UNAVAILABLE.iter().find_map(|(path, keys)| find_under(scenario, path, keys))
}

fn find_under(node: &Node, path: &[&str], keys: &[&str]) -> Option<Problem> {
    match path.split_first() {
        Some((&"*", rest)) => node.entries().find_map(|(_, child)| find_under(child, rest, keys)),
        Some((key, rest)) => find_under(node.get(key)?, rest, keys),
        None => node.entries().find(|(key, _)| keys.contains(&key.as_str())).map(|(key, child)| {
            let problem = child.key_origin.problem(format_args!("`{key}` is not available in this version of troupe"));
            problem.help("remove it to run the rest")
        }),
    }
}
