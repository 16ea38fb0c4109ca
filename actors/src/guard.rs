//! What stands between one variant's team and the machine: its policy, its sandbox and the redaction of secrets.

use crate::{
    cli::install,
    environment::{Deployment, Role, compose},
};
use std::{
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::LazyLock,
};
use troupe_journal::RunFolder;
use troupe_policy::{Judgement, Policy, Redactor, Setting};
use troupe_sandbox::{Launch, Limits, Sandbox};
use troupe_scenarios::{BUILT_IN_KEYS, Grants, Plan, Problem, Transport, Variant, read_text};
use troupe_workspace::Area;

pub static HOST_VARIABLES: LazyLock<Vec<(String, String)>> = LazyLock::new(|| {
    std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())).collect()
});
static TOOLCHAINS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| troupe_sandbox::toolchains(&HOST_VARIABLES));

/// What no file tool may reach of troupe's home, even in a person's own folder: the host's token, and every run.
pub fn private_folders() -> impl Iterator<Item = PathBuf> {
    let home = RunFolder::home().ok().map(|home| home.canonicalize().unwrap_or(home));
    home.into_iter().flat_map(|home| ["host", "runs"].map(|name| home.join(name)))
}

/// Those of them that are inside `area`, as paths from its top.
pub fn private_in(area: &Area) -> Vec<PathBuf> {
    let inside = |folder: PathBuf| Some(folder.strip_prefix(area.files.path()).ok()?.to_owned());
    if area.is_in_place { private_folders().filter_map(inside).collect() } else { Vec::new() }
}

pub struct Guard {
    policy: Policy,
    /// At a worker: its own rules, which a scenario's can only add to.
    floor: Option<Policy>,
    pub redactor: Redactor,
    grants: Grants,
    hidden: Vec<PathBuf>,
}

/// The built-in rules, then the user's own in `$TROUPE_HOME/policy.yaml`, then those of `more`, a file's name and text.
pub fn policy(more: Option<&(String, String)>) -> Result<Policy, Problem> {
    let own = RunFolder::home().ok().map(|home| home.join("policy.yaml")).filter(|file| file.exists());
    let own = own.map(|file| read_text(&file, 16 << 20).map(|text| (file.display().to_string(), text))).transpose()?;
    own.iter().chain(more).try_fold(Policy::default(), |policy, (name, text)| policy.extended(name, text))
}

impl Guard {
    /// `hidden` are the paths that hold the answers.
    pub fn new(
        variant: &Variant,
        scenario_folder: &Path,
        hidden: &[PathBuf],
        redactor: Redactor,
    ) -> Result<Self, Problem> {
        let grants = variant.safety.sandbox.clone();
        // All of the scenario's folder is hidden, so what is in it needs no rule of its own unless a grant opens it.
        let is_opened = |path: &Path| {
            all_grants(variant)
                .flat_map(|grants| grants.read.iter().chain(&grants.write))
                .any(|open| path.starts_with(open))
        };
        let apart = hidden.iter().filter(|path| !path.starts_with(scenario_folder) || is_opened(path)).cloned();
        let hidden = apart.chain([scenario_folder.to_owned()]).chain(RunFolder::home()).collect();
        Ok(Self { policy: policy(variant.safety.policy.as_ref())?, floor: None, redactor, grants, hidden })
    }

    /// For a command that belongs to no scenario.
    pub fn usual() -> Self {
        Self {
            policy: Policy::default(),
            floor: None,
            redactor: Redactor::new([]),
            grants: Grants::default(),
            hidden: Vec::from_iter(RunFolder::home()),
        }
    }

    /// Hides nothing in `folder` but troupe's own home, since a folder with something hidden in it takes no new files.
    pub fn reveal(&mut self, folder: &Path) {
        self.hidden.retain(|path| !path.canonicalize().is_ok_and(|path| path.starts_with(folder)));
        self.hidden.extend(RunFolder::home());
    }

    pub fn at_worker(self) -> Result<Self, Problem> {
        Ok(Self { floor: Some(policy(None)?), ..self })
    }

    pub fn judge(&self, argv: &[String], setting: &Setting) -> Judgement {
        let own = self.policy.judge(argv, setting);
        self.floor
            .as_ref()
            .map(|floor| floor.judge(argv, setting))
            .filter(|floor| floor.level > own.level)
            .unwrap_or(own)
    }

    pub fn is_enforced(&self) -> bool {
        !self.grants.unsafe_no_sandbox
    }

    /// A command in `area`, with the scenario's grants and `more`.
    pub fn launch(&self, argv: Vec<String>, area: &Area, run: &Path, more: &Grants) -> Launch {
        let both = [&self.grants, more];
        let network = both.iter().any(|grants| grants.network);
        let passed: Vec<String> = both.iter().flat_map(|grants| grants.env.clone()).collect();
        let own = [area.files.path().to_owned(), area.home(), area.tmp()];
        let writable: Vec<PathBuf> =
            own.into_iter().chain(both.iter().flat_map(|grants| grants.write.clone())).collect();
        let granted = || both.iter().flat_map(|grants| &grants.read);
        let is_granted = |path: &PathBuf| granted().chain(&writable).any(|open| open == path);
        let usual = Limits::default();
        let sandbox = Sandbox {
            readable: TOOLCHAINS.iter().chain(granted()).cloned().collect(),
            hidden: self.hidden.iter().filter(|path| !is_granted(path)).cloned().chain([run.to_owned()]).collect(),
            writable,
            network,
            limits: Limits {
                memory: more.memory.or(self.grants.memory).map_or(usual.memory, |size| size.0),
                processes: more.processes.or(self.grants.processes).unwrap_or(usual.processes),
                file_size: more.file_size.or(self.grants.file_size).map_or(usual.file_size, |size| size.0),
            },
        };
        Launch {
            argv,
            cwd: area.files.path().to_owned(),
            env: troupe_sandbox::environment(&HOST_VARIABLES, &area.home(), &area.tmp(), network, &passed),
            sandbox: self.is_enforced().then_some(sandbox),
            launcher: None,
        }
    }
}

/// Gives `launch` what it has from the agent that it works for.
pub fn cast_as(role: Role, mut launch: Launch) -> Result<Launch, Problem> {
    launch.env = compose(launch.env, &HOST_VARIABLES, Deployment::of(&HOST_VARIABLES)?, role)?;
    launch.sandbox.iter_mut().for_each(|sandbox| sandbox.readable.extend(role.toolbox.map(Path::to_owned)));
    Ok(launch)
}

/// Whether this machine can give `variant` the sandbox that it asks for.
pub fn check_grants(variant: &Variant) -> Result<(), Problem> {
    let grants = &variant.safety.sandbox;
    if variant.starts_processes() && !grants.unsafe_no_sandbox {
        troupe_sandbox::support().map_err(|reason| {
            let help = "to run commands unconfined, with all your own rights, set `sandbox: {unsafe_no_sandbox: true}`";
            Problem::new(format_args!("this machine cannot confine commands: {reason}")).help(help)
        })?;
    }
    let is_key = |name: &&String| variant.key_variables.contains(name) || BUILT_IN_KEYS.contains(&name.as_str());
    for grants in all_grants(variant) {
        if let Some(key) = grants.env.iter().find(is_key) {
            return Err(grants
                .origin
                .problem(format_args!("{key} holds a provider's key, which no command may have"))
                .help("remove it"));
        }
        if let Some(missing) = grants.read.iter().chain(&grants.write).find(|path| !path.exists()) {
            return Err(grants
                .origin
                .problem(format_args!("{} does not exist", missing.display()))
                .help("grant a path that does"));
        }
    }
    Ok(())
}

fn all_grants(variant: &Variant) -> impl Iterator<Item = &Grants> {
    let servers = variant.agents.iter().flat_map(|agent| &agent.mcp);
    let of_servers = servers
        .filter_map(|server| if let Transport::Stdio { grants, .. } = &server.transport { Some(grants) } else { None });
    [&variant.safety.sandbox].into_iter().chain(of_servers)
}

fn names_a_secret(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    name.split(['_', '-'])
        .any(|word| matches!(word, "KEY" | "APIKEY" | "TOKEN" | "SECRET" | "PASSWORD" | "AUTHORIZATION"))
}

/// Secrets that the scenario itself spells out, in headers and variables.
fn written_secrets(plan: &Plan) -> impl Iterator<Item = &str> {
    let agents = plan.variants.iter().flat_map(|variant| &variant.agents);
    let maps = agents.flat_map(|agent| {
        let of_servers = agent.mcp.iter().map(|server| match &server.transport {
            Transport::Stdio { env: map, .. } | Transport::Http { headers: map, .. } => map,
        });
        of_servers.chain([&agent.provider.headers])
    });
    maps.flatten().filter(|(name, _)| names_a_secret(name)).filter_map(|(_, value)| value.split(' ').next_back())
}

/// For the keys that the plan uses, and the secrets that it passes on.
pub fn redactor(plan: &Plan, charter: Option<&crate::Charter>) -> Redactor {
    let clis = || plan.variants.iter().flat_map(|variant| &variant.agents).filter_map(|agent| agent.cli.as_ref());
    let passed: Vec<String> = clis().flat_map(install::variables).collect();
    let of_clis = clis().filter_map(|cli| cli.known).flat_map(|known| known.keys).copied();
    let of_clis = of_clis.chain(passed.iter().map(String::as_str)).filter(|name| names_a_secret(name));
    let mut names: Vec<&str> = BUILT_IN_KEYS.into_iter().chain(of_clis).collect();
    names.extend(charter.iter().flat_map(|charter| &charter.addresses).filter_map(|(_, key)| key.as_deref()));
    for variant in &plan.variants {
        names.extend(variant.key_variables.iter().map(String::as_str));
        names.extend(
            all_grants(variant).flat_map(|grants| &grants.env).map(String::as_str).filter(|name| names_a_secret(name)),
        );
    }
    let set = HOST_VARIABLES.iter().filter(|(name, _)| names.contains(&name.as_str())).map(|(_, value)| value.trim());
    Redactor::new(
        std::collections::BTreeSet::from_iter(set.chain(written_secrets(plan))).into_iter().map(str::to_owned),
    )
}

/// Files of secrets that other users can read: `.env` files beside the scenario, ssh keys, and a scenario that holds one.
pub fn exposed_secrets(plan: &Plan) -> Vec<PathBuf> {
    let is_dotenv = |name: &str| {
        name.starts_with(".env") && ![".example", ".sample", ".template", ".dist"].iter().any(|end| name.ends_with(end))
    };
    let beside = plan.recipe.folder.read_dir().into_iter().flatten().flatten();
    let dotenvs = beside.filter(|entry| is_dotenv(&entry.file_name().to_string_lossy())).map(|entry| entry.path());
    let ssh_keys = plan
        .variants
        .iter()
        .flat_map(|variant| variant.safety.ssh.values())
        .filter_map(|profile| profile.identity_file.clone());
    let files = dotenvs.chain(ssh_keys).chain(written_secrets(plan).next().map(|_| plan.recipe.path()));
    let is_exposed =
        |file: &PathBuf| file.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o044 != 0);
    Vec::from_iter(std::collections::BTreeSet::from_iter(files.filter(is_exposed)))
}
