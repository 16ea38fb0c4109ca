//! Narrows a scenario to one agent, whose prompts come from a person or from troupe.

use crate::{Agent, Change, Node, Outline, Plan, Problem, Recipe};

impl Plan {
    /// One trial of the first variant, with one step for `agent`. It is all in the recipe, so a run folder keeps it.
    pub fn solo(recipe: Recipe, agent: Option<&str>) -> Result<Self, Problem> {
        Self::narrowed(recipe, agent, "tasks=[{id: editor, input: editor}]".into(), Vec::new())
    }

    /// One trial in which `model`, or else that of `agent`, merges the prose of its sparks.
    pub fn fusion(&self, agent: &Agent, model: Option<String>) -> Result<Self, Problem> {
        let stack = agent.guidance.named();
        let texts = stack
            .sparks()
            .flat_map(|spark| [&spark.body].into_iter().chain(spark.sections.iter().map(|(_, text)| text)));
        let texts = Vec::from_iter(texts.map(String::as_str)).join("\n\n");
        if texts.trim().is_empty() || (agent.cli.is_some() && model.is_none()) {
            let problem = Problem::new("fusing takes sparks with prose, and a model");
            return Err(problem.help("choose an agent and a variant that have sparks and, for a CLI, give `--model`"));
        }
        let task =
            serde_json::json!([{"id": "fuse", "input": format!("{}\n{texts}", include_str!("../prompts/fuse.md"))}]);
        let bare =
            format!("agents.{}={}", agent.name, serde_json::json!({"model": model.unwrap_or_else(|| agent.label())}));
        Self::narrowed(self.recipe.clone(), Some(&agent.name), format!("tasks={task}"), vec![bare])
    }

    fn narrowed(mut recipe: Recipe, agent: Option<&str>, tasks: String, more: Vec<String>) -> Result<Self, Problem> {
        recipe.sets.extend([tasks, "workspace=null".into(), "require=null".into()]);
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
        sets.extend(more);
        // The person is there, so nothing waits for `troupe approve`.
        if scenario.get("approvals").and_then(Node::as_text).is_some_and(|approvals| approvals == "pause") {
            sets.push("approvals=ask".into());
        }
        recipe.changes.push(Change::Fork { variant: 0, sets, repeats: 1 });
        Self::new(Outline::new(recipe, None)?)
    }
}
