//! What a worker's operator allows. A scenario that is sent to the worker gets nothing beyond it.

use std::path::{Path, PathBuf};
use troupe_scenarios::{Agent, Grants, Problem, Provider, Transport, Variant};
use url::Url;

/// One that may be called, with the variable that holds its key.
pub type Address = (Url, Option<String>);

#[derive(Debug, Clone, Default)]
pub struct Charter {
    pub labels: Vec<String>,
    pub addresses: Vec<Address>,
    /// By name, the CLIs that get the network and their logins.
    pub clis: Vec<String>,
    /// The most that a scenario may grant its commands.
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub env: Vec<String>,
    pub network: bool,
}

fn refusal(what: impl std::fmt::Display, flag: impl std::fmt::Display) -> Problem {
    Problem::new(format_args!("it needs {what}")).help(format_args!("start the worker with `{flag}`"))
}

impl Charter {
    /// Reads `URL` or `URL=KEY_VARIABLE`.
    pub fn address(text: &str) -> Result<Address, String> {
        let is_variable = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let (address, key) = text
            .rsplit_once('=')
            .filter(|(_, name)| is_variable(name))
            .map_or((text, None), |(address, name)| (address, Some(name.into())));
        let address =
            Url::parse(address.trim_end_matches('/')).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        address
            .map(|address| (address, key))
            .ok_or_else(|| "give a web address, as in `http://127.0.0.1:8080/v1=LAB_KEY`".into())
    }

    pub(crate) fn admit(&self, variant: &Variant) -> Result<(), Problem> {
        if let Some(label) = variant.labels.iter().find(|label| !self.labels.contains(label)) {
            return Err(refusal(format_args!("the label `{label}`"), format_args!("--label {label}")));
        }
        if !variant.safety.ssh.is_empty() {
            return Err(Problem::new("it has `ssh` profiles, and no worker lends its ssh keys"));
        }
        self.admit_grants(&variant.safety.sandbox)?;
        variant.agents.iter().chain(variant.judges()).try_for_each(|agent| self.admit_agent(agent))
    }

    fn admit_agent(&self, agent: &Agent) -> Result<(), Problem> {
        for server in &agent.mcp {
            match &server.transport {
                Transport::Stdio { grants, .. } => self.admit_grants(grants)?,
                Transport::Http { url, api_key_env, headers } => {
                    let key = self.key_at(url, api_key_env, headers.keys())?;
                    if api_key_env.is_some() && key != *api_key_env {
                        return Err(Problem::new(format_args!(
                            "its MCP server `{}` names a key that is not this worker's for it",
                            server.name
                        )));
                    }
                }
            }
        }
        let Some(cli) = &agent.cli else { return self.provider(&agent.provider).map(drop) };
        self.admit_grants(&Grants { read: cli.files.clone(), env: cli.env.clone(), ..Grants::default() })?;
        if cli.argv[0].contains('/') && !Path::new(&cli.argv[0]).is_absolute() {
            let problem = Problem::new(format_args!("its CLI `{}` is not a file beside the scenario", cli.argv[0]));
            return Err(problem.help("give a name on the worker's PATH, or a whole path under its `--read`"));
        }
        match cli.known {
            Some(known) if cli.argv != known.argv => {
                Err(Problem::new(format_args!("it starts {} in a way of its own", known.name))
                    .help(format_args!("write `cli: {}`", known.name)))
            }
            Some(known) if !self.clis.contains(&cli.name) => Err(refusal(
                format_args!("this worker's login to {}", known.name),
                format_args!("--cli {}", known.name),
            )),
            _ => Ok(()),
        }
    }

    fn admit_grants(&self, grants: &Grants) -> Result<(), Problem> {
        let is_under = |path: &Path, open: &[PathBuf]| {
            path.canonicalize()
                .is_ok_and(|path| open.iter().flat_map(|open| open.canonicalize()).any(|open| path.starts_with(open)))
        };
        let usual = troupe_sandbox::Limits::default();
        let is_larger = grants.memory.is_some_and(|size| size.0 > usual.memory)
            || grants.file_size.is_some_and(|size| size.0 > usual.file_size)
            || grants.processes > Some(usual.processes);
        match () {
            () if grants.unsafe_no_sandbox || is_larger => {
                Err(Problem::new("it turns the sandbox off or raises its limits, which no worker does"))
            }
            () if grants.network && !self.network => Err(refusal("the network for its commands", "--network")),
            () if let Some(name) = grants.env.iter().find(|name| !self.env.contains(name)) => {
                Err(refusal(format_args!("the variable {name}"), format_args!("--env {name}")))
            }
            () if let Some(path) = grants.write.iter().find(|path| !is_under(path, &self.write)) => {
                Err(refusal(format_args!("to write {}", path.display()), format_args!("--write {}", path.display())))
            }
            () if let Some(path) =
                grants.read.iter().find(|path| !is_under(path, &self.read) && !is_under(path, &self.write)) =>
            {
                Err(refusal(format_args!("to read {}", path.display()), format_args!("--read {}", path.display())))
            }
            () => Ok(()),
        }
    }

    /// As this worker calls it: the operator says which key goes to an address, and not the scenario.
    pub(crate) fn provider(&self, provider: &Provider) -> Result<Provider, Problem> {
        let is_own = provider.is_built_in() && !provider.headers.keys().any(|header| names_a_host(header));
        match &provider.base_url {
            Some(url) if !is_own && provider.api.is_http() => {
                let api_key_env = self.key_at(url, &provider.api_key_env, provider.headers.keys())?;
                Ok(Provider { api_key_env, base_url_env: None, ..provider.clone() })
            }
            _ => Ok(provider.clone()),
        }
    }

    fn key_at<'a>(
        &self,
        url: &str,
        wanted: &Option<String>,
        mut headers: impl Iterator<Item = &'a String>,
    ) -> Result<Option<String>, Problem> {
        if let Some(header) = headers.find(|header| names_a_host(header)) {
            return Err(Problem::new(format_args!("its header `{header}` could lead a call elsewhere")));
        }
        let (address, key) =
            (Url::parse(url.trim_end_matches('/')).ok(), wanted.as_ref().map_or("", |_| "=KEY_VARIABLE"));
        let allowed = self
            .addresses
            .iter()
            .find(|(allowed, key)| Some(allowed) == address.as_ref() && (key.is_some() || wanted.is_none()));
        allowed
            .map(|(_, key)| key.clone())
            .ok_or_else(|| refusal(format_args!("to call {url}"), format_args!("--allow {url}{key}")))
    }
}

fn names_a_host(header: &str) -> bool {
    ["host", "forwarded", "url"].iter().any(|word| header.to_ascii_lowercase().contains(word))
}
