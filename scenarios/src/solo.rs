//! Narrows a scenario to one agent, whose prompts come from a person.

use crate::{Change, Node, Outline, Plan, Problem, Recipe};

impl Plan {
    /// One trial of the first variant, with one step for `agent`. It is all in the recipe, so a run folder keeps it.
    pub fn solo(mut recipe: Recipe, agent: Option<&str>) -> Result<Self, Problem> {
        recipe.sets.extend(["tasks=[{id: editor, input: editor}]", "workspace=null", "require=null"].map(String::from));
        let outline = Outline::new(recipe.clone(), None)?;
        let scenario = &outline.points[0].scenario;
        let names = Vec::from_iter(scenario.get("agents").into_iter().flat_map(Node::entries).map(|(name, _)| name));
        let agent = match (agent, &names[..]) {
            // This says that the scenario has no agents.
            (_, []) => return Self::new(outline),
            (None, [only]) => only.as_str(),
            (Some(agent), _) if names.iter().any(|name| *name == agent) => agent,
            (Some(unknown), _) => return Err(Problem::unknown("agent", unknown, &names)),
            (None, _) => {
                let names = Vec::from_iter(names.iter().map(|name| name.as_str())).join(", ");
                return Err(Problem::new("the scenario has several agents")
                    .help(format_args!("choose one with `--agent`: {names}")));
            }
        };
        let flow = format!("flow={{execute: {}}}", serde_json::Value::from(agent));
        let mut sets = vec![flow, "result=execute".into(), "graders=null".into()];
        // The person is there, so nothing waits for `troupe approve`.
        if scenario.get("approvals").and_then(Node::as_text).is_some_and(|approvals| approvals == "pause") {
            sets.push("approvals=ask".into());
        }
        recipe.changes.push(Change::Fork { variant: 0, sets, repeats: 1 });
        Self::new(Outline::new(recipe, None)?)
    }
}
