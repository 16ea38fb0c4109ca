//! The language as JSON Schema: for editors, for the reference, and to say where a stray key belongs.

use crate::{Node, Problem};

/// The maps whose keys are most often put at the top level: each one's name in the schema, and its path.
const PLACES: [(&str, &str); 6] = [
    ("limits", "limits"),
    ("agent", "agents.NAME"),
    ("tasks", "tasks"),
    ("workspace", "workspace"),
    ("step", "flow.NAME"),
    ("provider", "providers.NAME"),
];

pub fn json_schema() -> Result<serde_json::Value, Problem> {
    Node::parse("schema.yaml", include_str!("../schema.yaml"))?.typed()
}

/// For a `key` at the top of `scenario` that is not among `known`.
pub(crate) fn stray_key<S: AsRef<str>>(key: &str, scenario: &Node, known: impl IntoIterator<Item = S>) -> Problem {
    let (problem, schema) = (Problem::unknown("key", key, known), json_schema().unwrap_or_default());
    let holder = ["agents", "flow", "graders", "providers"]
        .into_iter()
        .find(|map| scenario.get(map).is_some_and(|map| map.get(key).is_some()));
    let place = || {
        PLACES.iter().find(|(name, _)| schema["$defs"][name]["properties"].get(key).is_some()).map(|(_, path)| *path)
    };
    match holder.or_else(place) {
        Some(path) => problem.help(format_args!("it belongs under `{path}`, as `{path}.{key}`")),
        None => problem,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Outline, Plan, Recipe, STARTERS};

    fn resolve(text: &str, sets: &[String]) -> Result<(), Problem> {
        Plan::new(Outline::new(Recipe::new("s.yaml", "/".into(), text.into(), sets), None)?)?.rehearse()
    }

    #[test]
    fn every_starter_resolves_and_follows_the_schema() {
        let schema = jsonschema::validator_for(&json_schema().unwrap()).unwrap();
        for (name, text) in STARTERS {
            resolve(text, &[]).unwrap();
            let json = Node::parse(name, text).unwrap().typed().unwrap();
            assert_eq!(schema.iter_errors(&json).map(|error| error.to_string()).collect::<Vec<_>>(), [""; 0], "{name}");
        }
        assert!(!schema.is_valid(&serde_json::json!({"tasks": [], "limits": {"max_turn": 1}})));
    }

    #[test]
    fn a_key_at_the_wrong_level_is_shown_its_place() {
        for (set, help) in [
            ("max_cost=1", "`limits.max_cost`"),
            ("model=openai/x", "`agents.NAME.model`"),
            ("solver.model=openai/x", "`agents.solver`"),
            ("sample=5", "`tasks.sample`"),
            ("variants.team={solo: {max_turns: 1}}", "`limits.max_turns`"),
            ("repeat=2", "did you mean `repeats`?"),
        ] {
            let problem = resolve("agents: {solver: {model: local/m}}\ntasks: [x]", &[set.to_owned()]).unwrap_err();
            assert!(problem.help.as_ref().unwrap().ends_with(help), "{set}: {problem:?}");
        }
    }

    #[test]
    fn the_schema_has_the_parsers_keys() {
        let schema = json_schema().unwrap();
        let places = [
            ("", "zzz=1"),
            ("tasks", "tasks={zzz: 1}"),
            ("provider", "providers.p.zzz=1"),
            ("agent", "agents.a.zzz=1"),
            ("mcp", "agents.a.mcp.m.zzz=1"),
            ("workspace", "workspace.zzz=1"),
            ("step", "flow.s.zzz=1"),
            ("limits", "limits.zzz=1"),
            ("grader", "graders.g={zzz: 1, run: x, judge: x}"),
            ("sandbox", "sandbox.zzz=1"),
            ("ssh", "ssh.s.zzz=1"),
        ];
        for (name, set) in places {
            let help =
                resolve("agents: {a: {model: local/m}}\ntasks: [x]", &[set.to_owned()]).unwrap_err().help.unwrap();
            let mut parsed: Vec<&str> = help.trim_start_matches("use one of: ").split(", ").collect();
            let described = if name.is_empty() { &schema } else { &schema["$defs"][name] };
            let mut described: Vec<&str> =
                described["properties"].as_object().unwrap().keys().map(String::as_str).collect();
            parsed.sort_unstable();
            described.sort_unstable();
            assert_eq!(parsed, described, "{name}");
        }
    }
}
