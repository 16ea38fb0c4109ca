//! Narrows a scenario to one trial, whose prompts come from a person or from troupe.

use crate::{Agent, Change, Node, Outline, Plan, Problem, Recipe};

enum Cast<'a> {
    Flow,
    /// With no name, the only agent.
    One(Option<&'a str>),
}

impl Plan {
    /// One trial of the first variant, with one step for `agent`. It is all in the recipe, so a run folder keeps it.
    pub fn solo(recipe: Recipe, agent: Option<&str>) -> Result<Self, Problem> {
        Self::narrowed(recipe, Cast::One(agent), vec!["tasks=[{id: editor, input: editor}]".into()], Vec::new())
    }

    /// The same for a chat, which has the whole flow unless it names an `agent`. With a `workspace`, it works on a copy.
    pub fn chat(recipe: Recipe, agent: Option<&str>, workspace: Option<serde_json::Value>) -> Result<Self, Problem> {
        let mut sets = vec!["tasks=[{id: chat, input: chat}]".to_owned()];
        sets.extend(
            workspace
                .into_iter()
                .flat_map(|workspace| [format!("workspace={workspace}"), "keep_artifacts=true".into()]),
        );
        Self::narrowed(recipe, if agent.is_some() { Cast::One(agent) } else { Cast::Flow }, sets, Vec::new())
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
        Self::narrowed(self.recipe.clone(), Cast::One(Some(&agent.name)), vec![format!("tasks={task}")], vec![bare])
    }

    fn narrowed(mut recipe: Recipe, cast: Cast, first: Vec<String>, more: Vec<String>) -> Result<Self, Problem> {
        recipe.sets.extend(["workspace=null".into(), "require=null".into()].into_iter().chain(first));
        let outline = Outline::new(recipe.clone(), None)?;
        let scenario = &outline.points[0].scenario;
        let names = Vec::from_iter(scenario.get("agents").into_iter().flat_map(Node::entries).map(|(name, _)| name));
        let agent = match (cast, &names[..]) {
            // This says that the scenario has no agents.
            (_, []) => return Self::new(outline),
            (Cast::Flow, _) if scenario.get("flow").is_some() => None,
            (Cast::One(Some(agent)), _) if names.iter().any(|name| *name == agent) => Some(agent),
            (Cast::One(Some(unknown)), _) => return Err(Problem::unknown("agent", unknown, &names)),
            (_, [only]) => Some(only.as_str()),
            _ => {
                let names = Vec::from_iter(names.iter().map(|name| name.as_str())).join(", ");
                return Err(Problem::new("the scenario has several agents")
                    .help(format_args!("choose one with `--agent`: {names}")));
            }
        };
        let alone = |agent| [format!("flow={{execute: {}}}", serde_json::Value::from(agent)), "result=execute".into()];
        let mut sets = Vec::from_iter(agent.into_iter().flat_map(alone).chain(["graders=null".into()]).chain(more));
        // The person is there, so nothing waits for `troupe approve`.
        if scenario.get("approvals").and_then(Node::as_text).is_some_and(|approvals| approvals == "pause") {
            sets.push("approvals=ask".into());
        }
        recipe.changes.push(Change::Fork { variant: 0, sets, repeats: 1 });
        Self::new(Outline::new(recipe, None)?)
    }
}
