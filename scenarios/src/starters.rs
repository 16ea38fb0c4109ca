//! What helps a user to write a scenario: commented starters, and the JSON Schema for editors.

use crate::{Node, Problem};

/// Each starter's name and text. The first is the default.
pub const STARTERS: [(&str, &str); 4] = [
    ("plan-execute-review", include_str!("../starters/plan-execute-review.yaml")),
    ("debate", include_str!("../starters/debate.yaml")),
    ("coding", include_str!("../starters/coding.yaml")),
    ("ci-gate", include_str!("../starters/ci-gate.yaml")),
];

pub fn json_schema() -> Result<serde_json::Value, Problem> {
    Node::parse("schema.yaml", include_str!("../schema.yaml"))?.typed()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Outline, Plan, Recipe};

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
