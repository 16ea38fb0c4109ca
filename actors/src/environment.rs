//! The one pure function that gives every child its variables: commands, terminals, servers and CLIs alike.

use std::{collections::BTreeMap, path::Path};
use troupe_scenarios::{Agent, Problem};

pub type Variables = [(String, String)];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Local,
    Ci,
    Prod,
}

/// Where troupe runs, and what is switched on there.
#[derive(Debug, Clone, Copy)]
pub struct Deployment {
    pub kind: Kind,
    pub has_toolboxes: bool,
}

/// What a child has from the agent that it works for.
#[derive(Clone, Copy, Default)]
pub struct Role<'a> {
    pub mode: Option<&'a str>,
    pub toolbox: Option<&'a Path>,
    /// If the child is this agent's CLI: the agent, and the folder that is its home.
    pub cli: Option<(&'a Agent, &'a Path)>,
}

pub fn lookup<'a>(host: &'a Variables, name: &str) -> Option<&'a str> {
    host.iter().find(|(other, value)| other == name && !value.trim().is_empty()).map(|(_, value)| value.as_str())
}

impl Deployment {
    pub fn of(host: &Variables) -> Result<Self, Problem> {
        let kind = match lookup(host, "TROUPE_ENV").unwrap_or("local") {
            "local" => Kind::Local,
            "ci" => Kind::Ci,
            "prod" => Kind::Prod,
            other => {
                return Err(
                    Problem::new(format_args!("TROUPE_ENV is `{other}`")).help("set it to `local`, `ci` or `prod`")
                );
            }
        };
        let is_on = matches!(lookup(host, "TROUPE_ENABLE_TOOLBOXES"), Some("1" | "true"));
        Ok(Self { kind, has_toolboxes: kind == Kind::Local || is_on })
    }

    pub fn admit_toolbox(self) -> Result<(), Problem> {
        let refusal = || {
            Problem::new("toolboxes are off outside the `local` environment")
                .help("set TROUPE_ENABLE_TOOLBOXES=1, or remove `toolbox_path`")
        };
        if self.has_toolboxes { Ok(()) } else { Err(refusal()) }
    }
}

/// Lays what `role` needs over `base`, the variables that any command has.
pub fn compose(
    base: Vec<(String, String)>,
    host: &Variables,
    deployment: Deployment,
    role: Role,
) -> Result<Vec<(String, String)>, Problem> {
    let mut variables = BTreeMap::from_iter(base);
    let path = variables.get("PATH").cloned().unwrap_or_default();
    let mut set = |name: &str, value: &str| drop(variables.insert(name.into(), value.into()));
    if let Some((agent, home)) = role.cli
        && let Some(cli) = &agent.cli
    {
        if let Some(known) = cli.known {
            known.variables.iter().for_each(|(name, value)| set(name, value));
            let build = known.build_variable.filter(|_| deployment.kind == Kind::Local);
            let is_its = |name: &str| {
                known.keys.contains(&name)
                    || known.prefixes.iter().any(|start| name.starts_with(start))
                    || build == Some(name)
            };
            host.iter().filter(|(name, _)| is_its(name)).for_each(|(name, value)| set(name, value));
            known
                .model_variable
                .filter(|_| !agent.model.is_empty())
                .into_iter()
                .for_each(|name| set(name, &agent.model));
        }
        cli.alloy.iter().for_each(|alloy| set("AMP_ALLOY", alloy));
        set("HOME", &home.to_string_lossy());
    }
    role.mode.into_iter().for_each(|mode| set("AMP_EXPERIMENTAL_AGENT_MODE", mode));
    if let Some(toolbox) = role.toolbox.map(Path::to_string_lossy) {
        deployment.admit_toolbox()?;
        set("AMP_TOOLBOX", &toolbox);
        set("PATH", &format!("{toolbox}:{toolbox}/bin:{path}"));
    }
    Ok(variables.into_iter().collect())
}
