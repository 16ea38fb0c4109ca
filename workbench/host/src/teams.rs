//! Who a chat is with: a scenario, a coding CLI, a saved team, or one agent on the model that this machine has a key for.

use crate::fault::{Answer, Fault};
use ahp_types::{errors::ahp_error_codes::PROVIDER_NOT_FOUND, state::AgentInfo};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use troupe_scenarios::{KNOWN_CLIS, Plan, Problem, Recipe};

const OWN: &str = "troupe";
const MODELS: [(&str, &str); 4] = [
    ("ANTHROPIC_API_KEY", "anthropic/claude-sonnet-5"),
    ("OPENAI_API_KEY", "openai/gpt-5"),
    ("GEMINI_API_KEY", "gemini/gemini-2.5-pro"),
    ("OPENROUTER_API_KEY", "openrouter/openai/gpt-5"),
];

/// A session's `config`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Team {
    /// A file's path, or the scenario itself.
    pub scenario: Value,
    pub sets: Vec<String>,
    /// One of the scenario's, in place of its flow.
    pub agent: Option<String>,
    /// Without a scenario.
    pub model: Option<String>,
    /// Whether it works on a copy of the folder.
    pub private: bool,
}

impl Team {
    pub(crate) fn schema() -> Value {
        let field = |kind: &str, title: &str| json!({"type": kind, "title": title});
        json!({"type": "object", "properties": {
            "scenario": field("string", "A scenario's file"),
            "agent": field("string", "One of its agents, in place of its flow"),
            "model": field("string", "With no scenario, a model as provider/name"),
            "private": field("boolean", "Work on a copy of the folder"),
        }})
    }

    pub(crate) fn of_provider(mut self, provider: Option<&str>, usual: Option<&Path>) -> Answer<Self> {
        if self.scenario.is_null() {
            self.scenario = match provider.unwrap_or(OWN) {
                OWN => json!(usual.filter(|_| self.model.is_none())),
                name if KNOWN_CLIS.iter().any(|known| known.name == name) => {
                    json!({"name": name, "agents": {name: {"cli": name}}})
                }
                name => {
                    let unknown = || Fault::new(PROVIDER_NOT_FOUND, format_args!("this host has no provider `{name}`"));
                    json!(saved().find(|(saved, _)| saved == name).ok_or_else(unknown)?.1)
                }
            };
        }
        Ok(self)
    }

    /// The plan of a chat about `folder`, and that folder if the team works in it.
    pub fn plan(&self, folder: &Path) -> Result<(Plan, Option<PathBuf>), Problem> {
        let missing = |error| Problem::new(format_args!("cannot work in {}: {error}", folder.display()));
        let folder = folder.read_dir().and_then(|_| folder.canonicalize()).map_err(missing)?;
        let workspace = self
            .private
            .then(|| if troupe_actors::has_commit(&folder) { json!({"git": folder}) } else { json!({"copy": folder}) });
        Ok((Plan::chat(self.recipe(&folder)?, self.agent.as_deref(), workspace)?, (!self.private).then_some(folder)))
    }

    pub(crate) fn recipe(&self, folder: &Path) -> Result<Recipe, Problem> {
        let scenario = match &self.scenario {
            Value::String(file) => return Recipe::read(&folder.join(file), &self.sets),
            Value::Null => {
                json!({"name": OWN, "agents": {"assistant": {"model": self.usual_model()?, "sparks": ["coding"]}}})
            }
            scenario => scenario.clone(),
        };
        Ok(Recipe::new("team.yaml", folder.to_owned(), as_yaml(&scenario)?, &self.sets))
    }

    fn usual_model(&self) -> Result<String, Problem> {
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        let by_key = || MODELS.iter().find(|(key, _)| variable(key).is_some()).map(|(_, model)| (*model).to_owned());
        self.model.clone().or_else(|| variable("TROUPE_MODEL")).or_else(by_key).ok_or_else(|| {
            Problem::new("there is no model to chat with").help("set ANTHROPIC_API_KEY or OPENAI_API_KEY, or name a scenario or a model, as in `--model ollama/llama3.2`")
        })
    }
}

pub fn as_yaml(scenario: &Value) -> Result<String, Problem> {
    serde_saphyr::to_string(scenario).map_err(Problem::new)
}

pub fn folder() -> PathBuf {
    troupe_scenarios::home().unwrap_or_default().join("teams")
}

/// Each one's name and file.
pub fn saved() -> impl Iterator<Item = (String, PathBuf)> {
    let files = std::collections::BTreeSet::from_iter(
        folder().read_dir().into_iter().flatten().flatten().map(|file| file.path()),
    );
    files.into_iter().filter_map(|file| Some((file.file_name()?.to_str()?.strip_suffix(".yaml")?.to_owned(), file)))
}

/// AHP's providers.
pub fn offered() -> Vec<AgentInfo> {
    let clis = KNOWN_CLIS
        .iter()
        .filter(|known| troupe_actors::on_path(known.argv[0]).is_some())
        .map(|known| (known.name.to_owned(), "A coding CLI"));
    let all = [(OWN.to_owned(), "troupe's own agent, or any scenario")]
        .into_iter()
        .chain(clis)
        .chain(saved().map(|(name, _)| (name, "A saved team")));
    let offer = |(name, about): (String, &str)| AgentInfo {
        provider: name.clone(),
        display_name: name,
        description: about.into(),
        models: Vec::new(),
        protected_resources: None,
        customizations: None,
        capabilities: None,
    };
    all.map(offer).collect()
}
