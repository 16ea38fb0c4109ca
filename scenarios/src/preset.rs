//! A file of settings for an agent, in Amp Orchestra's spelling. What the agent itself says comes first.

use crate::{Node, Problem, Recipe};
use indexmap::IndexMap;
use serde::{Deserialize, de::IgnoredAny};

const READING: [&str; 3] = ["read_file", "list_files", "search"];
const WRITING: [&str; 3] = ["write_file", "edit_file", "apply_patch"];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Preset {
    pub models: Vec<String>,
    pub alloy: Option<String>,
    #[serde(alias = "agentMode")]
    pub agent_mode: Option<String>,
    pub tools: Vec<String>,
    #[serde(alias = "toolboxPath")]
    pub toolbox_path: Vec<String>,
    pub limits: PresetLimits,
    #[serde(skip)]
    pub not_applied: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub(crate) struct PresetLimits {
    pub max_turns: Option<u32>,
    pub max_tokens: Option<u64>,
}

impl Preset {
    /// `node` is a file's path, or the preset itself.
    pub fn read(node: &Node, recipe: &mut Recipe) -> Result<Self, Problem> {
        let file = node.as_text().map(|path| Node::parse(path, recipe.text_of(path)?));
        let file = file.transpose().map_err(|problem| problem.at(node.place()))?;
        let node = file.as_ref().unwrap_or(node);
        node.typed::<IndexMap<String, IgnoredAny>>()?;
        node.nearest(&["limits"]).refuse_zero(&["max_turns", "max_tokens"])?;
        let known = "name description models alloy agentMode agent_mode tools toolboxPath toolbox_path limits max_turns max_tokens";
        let keys = node.entries().chain(node.get("limits").into_iter().flat_map(Node::entries)).map(|(key, _)| key);
        let others = keys.filter(|key| !known.split(' ').any(|known| known == *key));
        Ok(Self { not_applied: others.map(|key| format!("the preset's `{key}`")).collect(), ..node.typed()? })
    }

    /// Its first model, as `provider/name`.
    pub fn served_model(&self) -> Option<String> {
        let model = self.models.first()?;
        let maker = crate::catalog::of_any_maker(model).filter(|_| !model.contains('/'));
        Some(maker.map_or_else(|| model.clone(), |(maker, _)| format!("{maker}/{model}")))
    }

    /// Our tools for its groups.
    pub fn own_tools(&mut self) -> Vec<String> {
        let mut tools = Vec::new();
        for group in &self.tools {
            match group.as_str() {
                "git" | "shell" => tools.push("run_command"),
                "read" => tools.extend(READING),
                "files" | "edit" => tools.extend(READING.into_iter().chain(WRITING)),
                tool if READING.contains(&tool) || WRITING.contains(&tool) || tool == "run_command" => tools.push(tool),
                _ => self.not_applied.push(format!("the preset's tool `{group}`")),
            }
        }
        tools.into_iter().map(str::to_owned).collect()
    }
}
