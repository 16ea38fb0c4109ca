//! One member of the team: its model, its guidance and its tools.

use crate::{
    Cli, Guidance, McpServer, Node, Origin, Price, Problem, Provider, Scope, Template,
    catalog::{self, Facts},
    library::Library,
    preset::{Preset, PresetLimits},
    provider::Span,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use std::{path::PathBuf, sync::Arc};

#[derive(Debug)]
pub struct Agent {
    pub name: Arc<str>,
    pub provider: Provider,
    /// The model's name at its provider. Empty for a CLI that is left to choose.
    pub model: Arc<str>,
    pub model_origin: Origin,
    pub cli: Option<Cli>,
    pub mode: Option<String>,
    /// Its toolbox's roots, in order.
    pub toolbox: Vec<PathBuf>,
    /// What the scenario or a preset asks that cannot be done for this kind of agent.
    pub not_applied: Vec<String>,
    pub(crate) preset_limits: PresetLimits,
    pub instructions: Option<Template>,
    pub guidance: Guidance,
    /// Those that the agent or its sparks ask for, each with where.
    pub tools: Vec<(String, Origin)>,
    pub mcp: Vec<McpServer>,
    /// The agents that it may hand work to, each with where it is named.
    pub delegates: Vec<(String, Origin)>,
    pub settings: Settings,
    /// The scenario's word where it has one, and else the bundled table's.
    pub facts: Facts,
    pub overflow: Overflow,
    /// `context_window`, if the scenario gives it.
    own_window: Option<u64>,
}

/// Under a spend cap every reply needs a limit. This is it, where neither the scenario nor the table gives one.
const IMPOSED_OUTPUT_LIMIT: u64 = 4096;

/// What happens when a conversation outgrows its model.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Overflow {
    #[default]
    Compact,
    Fail,
}

impl Settings {
    /// The limit on a reply, by whichever name it is given.
    pub fn output_limit(&self) -> Option<u64> {
        let by_param = ["max_tokens", "max_completion_tokens", "max_output_tokens"]
            .iter()
            .filter_map(|key| self.params.get(*key)?.as_u64());
        by_param.chain(self.max_output_tokens).max()
    }
}

/// Recorded requests hash these, so a new field would fail every replay of an older run.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Settings {
    pub seed: Option<u64>,
    pub temperature: Option<f64>,
    pub max_output_tokens: Option<u64>,
    pub reasoning_effort: Option<String>,
    /// Passed into the request as they are.
    pub params: serde_json::Map<String, Json>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Spec {
    model: Option<String>,
    cli: Option<serde::de::IgnoredAny>,
    #[serde(default)]
    env: Vec<String>,
    idle_timeout: Option<Span>,
    preset: Option<serde::de::IgnoredAny>,
    #[serde(alias = "agentMode")]
    agent_mode: Option<String>,
    #[serde(alias = "toolboxPath")]
    toolbox_path: Option<Vec<String>>,
    instructions: Option<String>,
    #[serde(default)]
    sparks: Vec<String>,
    select_sparks: Option<serde::de::IgnoredAny>,
    memory: Option<serde::de::IgnoredAny>,
    #[serde(default)]
    tools: Vec<String>,
    #[serde(default)]
    delegates: Vec<String>,
    #[serde(default)]
    mcp: indexmap::IndexMap<String, serde::de::IgnoredAny>,
    seed: Option<u64>,
    temperature: Option<f64>,
    max_output_tokens: Option<u64>,
    reasoning_effort: Option<String>,
    #[serde(default)]
    params: serde_json::Map<String, Json>,
    price: Option<serde::de::IgnoredAny>,
    context: Option<Overflow>,
    context_window: Option<u64>,
}

impl Agent {
    pub(crate) fn resolve(
        name: &str,
        node: &Node,
        providers: &Node,
        context: &Node,
        library: &mut Library,
    ) -> Result<Self, Problem> {
        let mut spec: Spec = node.typed()?;
        let preset = spec.preset.and(node.get("preset")).map(|preset| Preset::read(preset, library.recipe));
        let mut preset = preset.transpose()?.unwrap_or_default();
        let cli = |cli| Cli::resolve(cli, spec.env.clone(), preset.alloy.clone(), library.recipe);
        let cli = spec.cli.and(node.get("cli")).map(cli).transpose()?;
        let model_origin = node.nearest(&[if cli.is_some() { "cli" } else { "model" }]).place().clone();
        let (provider, model) = match &cli {
            Some(cli) => {
                (Provider::of_cli(&cli.name, spec.idle_timeout.take(), &model_origin), cli.model(&spec.model, &preset))
            }
            None => served_model(name, spec.model.take().or_else(|| preset.served_model()), providers, &model_origin)?,
        };
        let model = model.as_str();
        let preset_tools = if cli.is_some() { Vec::new() } else { preset.own_tools() };
        let mut not_applied = Cli::not_applied(cli.as_ref(), node, &preset)?;
        if spec.temperature.is_some_and(|temperature| temperature < 0.0) {
            return Err(node.nearest(&["temperature"]).problem("a temperature cannot be negative"));
        }
        node.refuse_zero(&["max_output_tokens", "context_window"])?;
        let own_price = spec.price.and(Price::of(node)?).or(provider.price);
        let listed = catalog::facts(&provider.name, model);
        let facts = Facts {
            price: own_price.or(listed.price),
            long_price: listed.long_price.filter(|_| own_price.is_none()),
            context_window: spec.context_window.or(listed.context_window),
            ..listed
        };
        let place = |key, index: usize| node.nearest(&[key, &index.to_string()]).place().clone();
        let mut tools: indexmap::IndexMap<String, Origin> =
            spec.tools.into_iter().enumerate().map(|(index, tool)| (tool, place("tools", index))).collect();
        tools.extend(preset_tools.into_iter().map(|tool| (tool, node.nearest(&["preset"]).place().clone())));
        let given = |key, value: Option<serde::de::IgnoredAny>| value.and(node.get(key));
        let (select, memory) = (given("select_sparks", spec.select_sparks), given("memory", spec.memory));
        let guidance = Guidance::resolve(name, node, &spec.sparks, [select, memory], library)?;
        for spark in guidance.named().sparks() {
            // The others come with what they belong to: a server, a toolbox, `delegates`.
            for tool in spark.requested_tools.iter().filter(|tool| !tool.contains("__") && *tool != "delegate") {
                tools.entry(tool.clone()).or_insert_with(|| node.nearest(&["sparks"]).place().clone());
            }
            not_applied
                .extend(spark.unmatched.iter().map(|tool| format!("the tool `{tool}` of the spark `{}`", spark.id)));
        }
        tools.extend((!guidance.memory.is_empty()).then(|| ("remember".to_owned(), Origin::default())));
        tools.retain(|_, _| cli.is_none());
        let roots = spec.toolbox_path.unwrap_or(preset.toolbox_path);
        let roots = roots.iter().flat_map(|roots| roots.split(':')).filter(|root| !root.is_empty());
        let toolbox = roots.map(|root| library.recipe.locate(root)).collect();
        let mcp =
            spec.mcp.keys().map(|server| McpServer::resolve(server, node.nearest(&["mcp", server]), library.recipe));
        let mcp = mcp.collect::<Result<_, _>>()?;
        let Spec { seed, temperature, max_output_tokens, reasoning_effort, params, .. } = spec;
        Ok(Self {
            name: name.into(),
            provider,
            model: model.into(),
            model_origin,
            cli,
            mode: spec.agent_mode.or(preset.agent_mode),
            toolbox,
            not_applied,
            preset_limits: preset.limits,
            instructions: spec
                .instructions
                .map(|text| Template::new(&text, node.nearest(&["instructions"]).place()))
                .transpose()?,
            guidance,

            tools: tools.into_iter().collect(),
            mcp,
            delegates: (0..).zip(spec.delegates).map(|(index, name)| (name, place("delegates", index))).collect(),
            facts,
            overflow: spec.context.or(context.typed()?).unwrap_or_default(),
            own_window: spec.context_window,
            settings: Settings { seed, temperature, max_output_tokens, reasoning_effort, params },
        })
    }

    pub fn instructions_for(&self, scope: &Scope) -> Result<Arc<str>, Problem> {
        Ok(self.instructions.as_ref().map(|instructions| instructions.render(scope)).transpose()?.unwrap_or_default())
    }

    /// What decides the agent's replies. Addresses, keys and prices do not.
    pub(crate) fn content(&self) -> Json {
        json!({
            "name": self.name,
            "model": format!("{}/{}", self.provider.name, self.model),
            "script": self.provider.scripts.get(&*self.model),
            "cli": self.cli,
            "mode": self.mode,
            "toolbox": (!self.toolbox.is_empty()).then_some(true),
            "instructions": self.instructions,
            "guidance": self.guidance.content(),
            "tools": self.tools.iter().map(|(name, _)| name).collect::<Vec<_>>(),
            "mcp": self.mcp,
            "delegates": self.delegates.iter().map(|(name, _)| name).collect::<Vec<_>>(),
            "context": (self.overflow == Overflow::Fail).then_some("fail"),
            "context_window": self.own_window,
            "settings": self.settings,
        })
    }

    /// The most tokens that one reply can have under a spend cap.
    pub fn longest_reply(&self) -> u64 {
        self.settings.output_limit().or(self.facts.max_output_tokens).unwrap_or(IMPOSED_OUTPUT_LIMIT)
    }

    /// The limit that troupe must send for [`Self::longest_reply`] to hold.
    pub fn imposed_output_limit(&self) -> Option<u64> {
        self.settings.output_limit().or(self.facts.max_output_tokens).is_none().then_some(IMPOSED_OUTPUT_LIMIT)
    }

    pub fn has_tool(&self, name: &str) -> bool {
        self.tools.iter().any(|(tool, _)| tool == name)
    }

    /// Whether it can do more than reply.
    pub fn has_tools(&self) -> bool {
        self.starts_processes() || !self.tools.is_empty() || !self.mcp.is_empty() || !self.delegates.is_empty()
    }

    pub fn starts_processes(&self) -> bool {
        self.cli.is_some()
            || !self.toolbox.is_empty()
            || self.has_tool("run_command")
            || self.mcp.iter().any(McpServer::is_local)
    }

    /// `provider/name`, or a CLI's name alone.
    pub fn label(&self) -> String {
        format!("{}/{}", self.provider.name, self.model).trim_end_matches('/').to_owned()
    }

    /// To the workspace. A tool that is not known to only read is taken to write.
    pub fn can_write(&self) -> bool {
        let only_reads =
            |tool: &str| matches!(tool, "read_file" | "list_files" | "search" | "ask_human" | "ssh" | "remember");
        self.tools.iter().any(|(tool, _)| !only_reads(tool)) || self.starts_processes()
    }
}

fn served_model(
    agent: &str,
    written: Option<String>,
    providers: &Node,
    origin: &Origin,
) -> Result<(Provider, String), Problem> {
    let parts = written.as_deref().and_then(|model| model.split_once('/')).filter(|(_, model)| !model.is_empty());
    let Some((provider, model)) = parts else {
        let problem = origin.problem(format_args!("the agent `{agent}` needs a model, written `provider/name`"));
        return Err(problem.help("for example, `model: openai/gpt-5-mini`"));
    };
    let provider = Provider::resolve(provider, providers, origin)?;
    if !provider.scripts.is_empty() && !provider.scripts.contains_key(model) {
        return Err(Problem::unknown("scripted model", model, provider.scripts.keys()).at(origin));
    }
    Ok((provider, model.to_owned()))
}
