//! Says which CLIs, providers and runtimes this machine has ready, and what would mend the others.

use crate::{Host, cast::Cast, cli::install::Install, environment::lookup, guard::HOST_VARIABLES, preflight::on_path};
use serde::Serialize;
use serde_json::{Value as Json, json};
use troupe_journal::Reader;
use troupe_scenarios::{Agent, Api, Cli, KNOWN_CLIS, Outline, Plan, Problem, Recipe, Variant};
use troupe_session::Status;

/// A cheap model of each built-in provider.
const MODELS: [&str; 5] = [
    "openai/gpt-5-mini",
    "anthropic/claude-haiku-4-5",
    "gemini/gemini-2.5-flash",
    "openrouter/openai/gpt-5-mini",
    "ollama/llama3.2",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Health {
    Ready,
    Missing,
    NotLoggedIn,
    Outdated,
    Misconfigured,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub kind: &'static str,
    pub name: String,
    /// The scenario's agents that need it.
    pub agents: Vec<String>,
    pub status: Health,
    pub version: Option<String>,
    pub detail: Option<String>,
    pub fix: Option<String>,
    /// Whether a real call was made.
    pub tested: bool,
}

type Fault = (Health, Problem);

impl Finding {
    fn new(kind: &'static str, name: &str, version: Option<String>, fault: Option<Fault>) -> Self {
        let (status, problem) = fault.unzip();
        let (detail, fix) = problem.map(|problem| (problem.message, problem.help)).unzip();
        let status = status.unwrap_or(Health::Ready);
        Self { kind, name: name.into(), agents: Vec::new(), status, version, detail, fix: fix.flatten(), tested: false }
    }
}

/// What `plan` needs or, without one, all that troupe knows. With `tests`, each that is ready gets one real call.
pub fn examine(plan: Option<&Plan>, tests: bool, host: &Host) -> Result<Vec<Finding>, Problem> {
    let clis = KNOWN_CLIS.iter().map(|known| json!({"cli": known.name}));
    let usual = clis.chain(MODELS.map(|model| json!({"model": model}))).filter(|_| plan.is_none());
    let usual = usual.map(|agent| probe(agent, json!({}), Default::default())).collect::<Result<Vec<_>, _>>()?;
    let mut findings = Vec::<Finding>::new();
    for (of, variant) in
        usual.iter().chain(plan).flat_map(|plan| plan.variants.iter().map(move |variant| (plan, variant)))
    {
        for agent in variant.agents.iter().chain(variant.judges()) {
            let name = if plan.is_some() { agent.label() } else { agent.provider.name.clone() };
            let position = findings
                .iter()
                .position(|finding| finding.name == name && (finding.kind == "cli") == agent.cli.is_some())
                .unwrap_or_else(|| {
                    findings.push(examine_agent(&name, agent, variant, of, tests, host));
                    findings.len() - 1
                });
            let agents = &mut findings[position].agents;
            agents.extend(Some(agent.name.to_string()).filter(|name| plan.is_some() && !agents.contains(name)));
        }
    }
    if plan.is_none() {
        findings.push(Finding::new("runtime", "embedded", Some(env!("CARGO_PKG_VERSION").into()), None));
        let found = troupe_local::runtimes()
            .map(|(name, found)| (name, found.err().map(|error| (Health::Missing, Problem::new(error)))));
        findings.extend(found.map(|(name, fault)| Finding::new("runtime", name, None, fault)));
    }
    if plan.is_none_or(|plan| plan.variants.iter().any(|variant| variant.starts_processes())) {
        let support = troupe_sandbox::support();
        let version = support.as_ref().ok().map(|support| format!("Landlock {}", support.landlock));
        let fault = |why| (Health::Missing, Problem::new(why).help("use Linux 6.12 or later, with Landlock turned on"));
        findings.push(Finding::new("sandbox", "sandbox", version, support.err().map(fault)));
    }
    let whole = plan.filter(|_| findings.iter().all(|finding| finding.status == Health::Ready));
    let fault = whole.and_then(|plan| crate::check(plan, host).err()).map(|problem| (Health::Misconfigured, problem));
    findings.extend(fault.map(|fault| Finding::new("scenario", "scenario", None, Some(fault))));
    Ok(findings)
}

fn examine_agent(name: &str, agent: &Agent, variant: &Variant, plan: &Plan, tests: bool, host: &Host) -> Finding {
    let (kind, version, checked) = match &agent.cli {
        Some(cli) => ("cli", Install::find(cli).ok().and_then(|install| install.version()), check_cli(cli)),
        None => (
            if agent.provider.api == Api::Local { "runtime" } else { "provider" },
            None,
            check_model(agent, variant, plan, host),
        ),
    };
    let tested = tests && checked.is_ok() && agent.provider.api != Api::Scripted;
    let fault = if tested { call(agent, plan, host).err() } else { checked.err() };
    Finding { tested, ..Finding::new(kind, name, version, fault) }
}

fn check_cli(cli: &Cli) -> Result<(), Fault> {
    let install = Install::find(cli).map_err(|problem| (Health::Missing, problem))?;
    let numbers = |version: &str| Vec::from_iter(version.split(['.', '-']).map_while(|part| part.parse::<u64>().ok()));
    if let Some((known, _)) =
        cli.known.zip(install.version()).filter(|(known, version)| numbers(version) < numbers(known.version))
    {
        let problem = Problem::new(format_args!("troupe is tested with {} and later", known.version));
        return Err((Health::Outdated, problem.help(format_args!("run `{}@latest`", known.install_command()))));
    }
    install.check_login().map_err(|problem| (Health::NotLoggedIn, problem))
}

fn check_model(agent: &Agent, variant: &Variant, plan: &Plan, host: &Host) -> Result<(), Fault> {
    let is_set = |name: &str| lookup(&HOST_VARIABLES, name).is_some();
    if agent.provider.base_url_env == Some("OLLAMA_HOST") && !is_set("OLLAMA_HOST") && on_path("ollama").is_none() {
        return Err((Health::Missing, Problem::new("ollama is not installed").help("install it, or set OLLAMA_HOST")));
    }
    let health = match &agent.provider.api_key_env {
        Some(key) if !is_set(key) => Health::NotLoggedIn,
        _ if agent.provider.api == Api::Local => Health::Missing,
        _ => Health::Misconfigured,
    };
    Cast::new(host.clone()).check_agent(agent, variant, plan).map_err(|problem| (health, problem))
}

/// A run of one trial, in a folder that is thrown away.
fn call(agent: &Agent, plan: &Plan, host: &Host) -> Result<(), Fault> {
    let provider = &agent.provider;
    let own = json!({&provider.name: {"api": provider.api, "base_url": provider.base_url, "api_key_env": provider.api_key_env, "headers": provider.headers, "retries": 0}});
    let (alone, providers) = match &agent.cli {
        Some(cli) => (json!({"cli": cli.argv, "env": cli.env, "idle_timeout": "90s", "model": agent.model}), json!({})),
        None if provider.base_url_env.is_some() || provider.api == Api::Local => {
            (json!({"model": agent.label()}), json!({}))
        }
        None => (json!({"model": agent.label()}), own),
    };
    let run = || -> Result<_, Box<dyn std::error::Error>> {
        let (scratch, plan) = (tempfile::tempdir()?, probe(alone, providers, plan.recipe.folder.clone())?);
        let folder = crate::start(plan, Some(&scratch.path().join("run")), &Host { is_listed: false, ..host.clone() })?;
        let row = Reader::open(&folder)?
            .rows()
            .flatten()
            .find(|row| row.trial != troupe_session::TrialId::RUN)
            .unwrap_or_default();
        Ok((row.status != Status::Completed).then(|| row.error.unwrap_or("the call did not end".into()).to_string()))
    };
    run().unwrap_or_else(|error| Some(error.to_string())).map_or(Ok(()), |error| {
        let is_login = matches!(troupe_acp::Failure::from_words(error.clone()), troupe_acp::Failure::Login(_))
            || error.contains("401");
        Err((if is_login { Health::NotLoggedIn } else { Health::Misconfigured }, Problem::new(error)))
    })
}

fn probe(agent: Json, providers: Json, folder: std::path::PathBuf) -> Result<Plan, Problem> {
    let scenario = json!({"providers": providers, "agents": {"probe": agent}, "tasks": [include_str!("../prompts/probe.md").trim_end()], "approvals": "deny"});
    // A scenario's folder is hidden from its commands, so one that has none gets an empty name.
    let folder = if folder.is_absolute() { folder } else { std::env::temp_dir().join("troupe-doctor") };
    Plan::new(Outline::new(Recipe::new("doctor", folder, scenario.to_string(), &[]), None)?)
}
