//! Where models are served: the built-in providers and the scenario's own.

use crate::{Node, Origin, Price, Problem, Script};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize, de::IgnoredAny};
use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Api {
    OpenaiChat,
    OpenaiResponses,
    Anthropic,
    Scripted,
    Local,
    /// Given by the Rust program that runs the scenario.
    Custom,
    #[serde(skip_deserializing)]
    Cli,
}

impl Api {
    pub fn is_http(self) -> bool {
        matches!(self, Self::OpenaiChat | Self::OpenaiResponses | Self::Anthropic)
    }
}

/// Limits that all of a run's calls to one provider share.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Rates {
    pub max_concurrent: Option<u32>,
    pub requests_per_minute: Option<u64>,
    pub tokens_per_minute: Option<u64>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Provider {
    pub name: String,
    pub api: Api,
    pub base_url: Option<String>,
    /// The variable that, when set, overrides a built-in provider's address.
    pub base_url_env: Option<&'static str>,
    pub api_key_env: Option<String>,
    pub headers: IndexMap<String, String>,
    pub price: Option<Price>,
    pub rates: Rates,
    /// Further attempts after a failure that may pass.
    pub retries: u32,
    /// How long the server may stay silent.
    pub idle_timeout: Duration,
    /// How long a whole call may take. Past that, its agent has stalled.
    pub call_timeout: Duration,
    /// By model name.
    pub scripts: IndexMap<String, Script>,
    #[serde(skip)]
    pub origin: Origin,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Spec {
    api: Option<Api>,
    base_url: Option<String>,
    api_key_env: Option<String>,
    #[serde(default)]
    headers: IndexMap<String, String>,
    price: Option<IgnoredAny>,
    max_concurrent: Option<u32>,
    requests_per_minute: Option<u64>,
    tokens_per_minute: Option<u64>,
    retries: Option<u32>,
    idle_timeout: Option<Span>,
    call_timeout: Option<Span>,
    #[serde(default)]
    script: IndexMap<String, IgnoredAny>,
}

/// A length of time: seconds, or words such as `20m`.
pub(crate) struct Span(pub Duration);

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);
        let text = String::deserialize(deserializer)?;
        let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let span = seconds.or_else(|| humantime::parse_duration(&text).ok()).filter(|span| !span.is_zero());
        let fault =
            || serde::de::Error::custom(format_args!("`{text}` is not a length of time, such as `90s` or `20m`"));
        span.map(|span| Self(span.min(LONGEST))).ok_or_else(fault)
    }
}

struct BuiltIn {
    name: &'static str,
    api: Api,
    base_url: Option<&'static str>,
    base_url_env: Option<&'static str>,
    api_key_env: Option<&'static str>,
}

const fn hosted(
    name: &'static str,
    api: Api,
    url: &'static str,
    url_env: &'static str,
    key_env: &'static str,
) -> BuiltIn {
    BuiltIn { name, api, base_url: Some(url), base_url_env: Some(url_env), api_key_env: Some(key_env) }
}

const BUILT_IN: [BuiltIn; 6] = [
    hosted("openai", Api::OpenaiChat, "https://api.openai.com/v1", "OPENAI_BASE_URL", BUILT_IN_KEYS[0]),
    hosted("anthropic", Api::Anthropic, "https://api.anthropic.com", "ANTHROPIC_BASE_URL", BUILT_IN_KEYS[1]),
    hosted(
        "gemini",
        Api::OpenaiChat,
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_BASE_URL",
        BUILT_IN_KEYS[2],
    ),
    hosted("openrouter", Api::OpenaiChat, "https://openrouter.ai/api/v1", "OPENROUTER_BASE_URL", BUILT_IN_KEYS[3]),
    BuiltIn { api_key_env: None, ..hosted("ollama", Api::OpenaiChat, "http://127.0.0.1:11434/v1", "OLLAMA_HOST", "") },
    BuiltIn { name: "local", api: Api::Local, base_url: None, base_url_env: None, api_key_env: None },
];

pub const BUILT_IN_KEYS: [&str; 4] = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY"];

impl Provider {
    /// Whether it is a built-in provider at its own address, with its own key.
    pub fn is_built_in(&self) -> bool {
        BUILT_IN.iter().any(|own| {
            own.base_url_env.is_some()
                && (own.base_url_env, own.api_key_env) == (self.base_url_env, self.api_key_env.as_deref())
        })
    }

    /// A CLI reaches its models by itself.
    pub(crate) fn of_cli(name: &str, idle_timeout: Option<Span>, origin: &Origin) -> Self {
        // A CLI is silent while a command of its own runs.
        let idle_timeout = idle_timeout.map_or(Duration::from_secs(900), |span| span.0);
        Self {
            name: name.to_owned(),
            api: Api::Cli,
            base_url: None,
            base_url_env: None,
            api_key_env: None,
            headers: IndexMap::new(),
            price: None,
            rates: Rates::default(),
            retries: 0,
            idle_timeout,
            call_timeout: idle_timeout,
            scripts: IndexMap::new(),
            origin: origin.clone(),
        }
    }

    /// `used_at` is where an agent names the provider.
    pub(crate) fn resolve(name: &str, providers: &Node, used_at: &Origin) -> Result<Self, Problem> {
        let absent = Node::default();
        let (built_in, node) = match (BUILT_IN.iter().find(|built_in| built_in.name == name), providers.get(name)) {
            (None, None) => {
                let known = providers.entries().map(|(name, _)| name.as_str()).chain(BUILT_IN.map(|b| b.name));
                return Err(Problem::unknown("provider", name, known).at(used_at));
            }
            (built_in, node) => (built_in, node.unwrap_or(&absent)),
        };
        let spec: Spec = node.typed()?;
        let no_api = || node.problem(format_args!("the provider `{name}` has no `api`")).help("add `api: openai-chat`");
        let api = spec.api.or(built_in.map(|built_in| built_in.api)).ok_or_else(no_api)?;
        // A built-in provider's key goes only to its own address.
        let built_in = built_in.filter(|_| spec.base_url.is_none() && api.is_http());
        let base_url = spec.base_url.or_else(|| built_in?.base_url.map(str::to_owned));
        if base_url.is_none() && api.is_http() {
            let problem = node.problem(format_args!("the provider `{name}` has no `base_url`"));
            return Err(problem.help("add its address, such as `base_url: http://127.0.0.1:8080/v1`"));
        }
        let is_variable = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if spec.api_key_env.as_deref().is_some_and(|variable| !is_variable(variable)) {
            // No place is given, because the line that it would show may hold a key.
            let problem = Problem::new(format_args!("`api_key_env` of the provider `{name}` is not a variable's name"));
            return Err(
                problem.help("give the name of the variable that holds the key, such as `LAB_KEY`, with no `$`")
            );
        }
        node.refuse_zero(&["max_concurrent", "requests_per_minute", "tokens_per_minute"])?;
        let Spec { max_concurrent, requests_per_minute, tokens_per_minute, .. } = spec;
        if api != Api::Scripted && !spec.script.is_empty() {
            return Err(node
                .nearest(&["script"])
                .problem("only a scripted provider takes a script")
                .help("set `api: scripted`"));
        }
        let scripts = node.get("script").into_iter().flat_map(Node::entries);
        let is_free = matches!(api, Api::Scripted | Api::Local) || built_in.is_some_and(|b| b.api_key_env.is_none());
        Ok(Self {
            name: name.to_owned(),
            api,
            base_url,
            base_url_env: built_in.and_then(|built_in| built_in.base_url_env),
            api_key_env: spec.api_key_env.or_else(|| built_in?.api_key_env.map(str::to_owned)),
            headers: spec.headers,
            rates: Rates { max_concurrent, requests_per_minute, tokens_per_minute },
            price: spec.price.and(Price::of(node)?).or(is_free.then_some(Price::FREE)),
            retries: spec.retries.unwrap_or(4),
            idle_timeout: spec.idle_timeout.map_or(Duration::from_secs(300), |span| span.0),
            call_timeout: spec.call_timeout.map_or(Duration::from_secs(3600), |span| span.0),
            scripts: scripts
                .map(|(model, lines)| Ok((model.clone(), Script::new(lines)?)))
                .collect::<Result<_, Problem>>()?,
            origin: providers.get(name).map_or(used_at, Node::place).clone(),
        })
    }
}
