//! An agent that is a program of its own: a coding CLI, or any other that speaks ACP.

use crate::{Grants, KNOWN_CLIS, KnownCli, Node, Problem, Recipe, document::Value, preset::Preset};
use serde::Serialize;
use std::path::{Path, PathBuf};

#[derive(Debug, Serialize)]
pub struct Cli {
    pub name: String,
    /// As the scenario has it.
    written: Vec<String>,
    /// Amp's pairing of models.
    pub alloy: Option<String>,
    #[serde(skip)]
    pub argv: Vec<String>,
    #[serde(skip)]
    pub known: Option<&'static KnownCli>,
    /// The files that `argv` names.
    #[serde(skip)]
    pub files: Vec<PathBuf>,
    /// Names of further variables that it gets.
    #[serde(skip)]
    pub env: Vec<String>,
}

impl Cli {
    pub(crate) fn resolve(
        node: &Node,
        env: Vec<String>,
        alloy: Option<String>,
        recipe: &Recipe,
    ) -> Result<Self, Problem> {
        let written: Vec<String> = node.typed()?;
        let Some(program) = written.first().and_then(|program| Path::new(program).file_name()?.to_str()) else {
            return Err(node.problem("`cli` is empty").help("give a name such as `claude`, or `[program, …]`"));
        };
        let (mut argv, mut known) = (written.clone(), KNOWN_CLIS.iter().find(|known| known.argv[0] == program));
        if let Value::Text(name) = &node.value {
            let unknown = || Problem::unknown("CLI", name, KNOWN_CLIS.iter().map(|known| known.name)).at(node.place());
            let named = KNOWN_CLIS.iter().find(|known| known.name == name).ok_or_else(unknown)?;
            (argv, known) = (named.argv.iter().map(|word| (*word).to_owned()).collect(), Some(named));
        }
        let (name, files) =
            (known.map_or(program, |known| known.name).to_owned(), Grants::for_files(&mut argv, recipe));
        Ok(Self { name, written, alloy, argv, known, files, env })
    }

    /// Empty if it is left to choose. Of those that we know, only opencode wants the provider too.
    pub(crate) fn model(&self, written: &Option<String>, preset: &Preset) -> String {
        let listed = preset.models.iter().take(if self.is_amp() { usize::MAX } else { 1 });
        let model = written.clone().unwrap_or_else(|| Vec::from_iter(listed.cloned()).join(","));
        let makers = ["openai/", "anthropic/", "gemini/"]
            .into_iter()
            .filter(|_| self.known.is_some() && self.name != "opencode");
        makers.into_iter().find_map(|maker| model.strip_prefix(maker)).unwrap_or(&model).to_owned()
    }

    /// What `agent` and its preset ask in vain of `cli` or, with none, of a model.
    pub(crate) fn not_applied(cli: Option<&Self>, agent: &Node, preset: &Preset) -> Result<Vec<String>, Problem> {
        let refused: &[&str] = if cli.is_some() { &["delegates"] } else { &["env", "idle_timeout"] };
        if let Some((key, node)) = agent.entries().find(|(key, _)| refused.contains(&key.as_str())) {
            let kind = if cli.is_some() { "a CLI" } else { "a model" };
            return Err(node.key_origin.problem(format_args!("`{key}` does not go with {kind}")).help("remove it"));
        }
        let for_models = [
            "tools",
            "seed",
            "temperature",
            "max_output_tokens",
            "reasoning_effort",
            "params",
            "context",
            "context_window",
        ];
        let own = for_models.into_iter().filter(|key| cli.is_some() && agent.get(key).is_some()).map(str::to_owned);
        let is_amp = cli.is_some_and(Self::is_amp);
        let of_preset = [
            ("`alloy`", preset.alloy.is_some() && !is_amp),
            ("`models` after the first", preset.models.len() > 1 && !is_amp),
            ("`tools`", !preset.tools.is_empty() && cli.is_some()),
        ];
        let of_preset =
            of_preset.into_iter().filter(|(_, is_lost)| *is_lost).map(|(what, _)| format!("the preset's {what}"));
        Ok(own.chain(of_preset).chain(preset.not_applied.clone()).collect())
    }

    /// The one that does not speak ACP.
    pub fn is_amp(&self) -> bool {
        self.name == "amp"
    }
}
