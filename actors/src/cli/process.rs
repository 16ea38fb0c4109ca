//! Starts a CLI in its trial's sandbox, with the network, its own login and a home of its own.

use super::install::{Install, Login};
use crate::{context::Context, environment::Role, ledger::Interrupt, servers::tail};
use serde_json::{Value as Json, json};
use tokio::task::JoinHandle;
use troupe_acp::{Amp, Client, Failure, Opening, Speaker, amp_arguments};
use troupe_sandbox::Child;
use troupe_scenarios::{Agent, Cli, Digest, McpServer, Transport};
use troupe_session::Usage;

pub struct Process {
    child: Child,
    last_words: JoinHandle<String>,
    _login: Login,
}

/// A process, and its open session.
pub struct Running {
    pub process: Process,
    pub speaker: Box<dyn Speaker>,
    /// Whether its session has the conversation so far.
    pub remembers: bool,
    /// The tokens that it last reported.
    pub reported: Usage,
}

impl Process {
    /// Gives the last of what it logged.
    pub async fn stop(self) -> String {
        self.child.stop().await;
        self.last_words.await.unwrap_or_default()
    }
}

/// `earlier` is the session that the conversation last had. A failure comes with the process, to be stopped.
pub async fn start(
    context: &Context,
    position: usize,
    cli: &Cli,
    conversation: &str,
    earlier: Option<&str>,
) -> Result<Result<Running, (Failure, Process)>, Interrupt> {
    let (agent, area) = (&context.brief.trial.variant.agents[position], &context.workspace()?.area);
    let unstarted = |error: std::io::Error| Interrupt::Failed(format!("cannot start {}: {error}", cli.name));
    let (install, home) =
        (Install::find(cli)?, area.root().join(format!("cli-{}", Digest::of(conversation.as_bytes()))));
    let (login, mut grants, toolbox) =
        (install.move_in(&home).map_err(unstarted)?, install.grants(&home), context.toolbox(position));
    for server in &agent.mcp {
        if let Transport::Stdio { grants: more, .. } = &server.transport {
            grants.read.extend(more.read.clone());
            grants.write.extend(more.write.clone());
            grants.env.extend(more.env.clone());
        }
    }
    grants.network &=
        context.run.host.charter.as_ref().is_none_or(|charter| charter.network || charter.clis.contains(&cli.name));
    let role = Role { mode: agent.mode.as_deref(), toolbox: toolbox.as_deref(), cli: Some((agent, &home)) };
    let mut launch = context.launch_as(role, install.argv(), &grants)?;
    if cli.is_amp() {
        launch.argv.extend(amp_arguments(earlier));
        let servers =
            Json::from_iter(agent.mcp.iter().map(|server| (&*server.name, describe(server, Json::from_iter))));
        launch.env.extend((!agent.mcp.is_empty()).then(|| ("AMP_MCP_CONFIG".into(), servers.to_string())));
    }
    let mut child = launch.spawn().await.map_err(unstarted)?;
    let (stdin, stdout, stderr) = child.pipes().map_err(unstarted)?;
    let process = Process { child, last_words: tokio::spawn(tail(stderr)), _login: login };
    let opened: Result<(Box<dyn Speaker>, bool), Failure> = if cli.is_amp() {
        Ok((Box::new(Amp::new(stdin, stdout, install.version().unwrap_or_default())), earlier.is_some()))
    } else {
        let patience = agent.provider.idle_timeout;
        let opening = Client::open(stdin, stdout, opening(agent, cli, area.files.path(), earlier));
        let silent = |_| Err(Failure::Broke(format!("it opened no session in {patience:?}")));
        let opened = context.wait(tokio::time::timeout(patience, opening)).await?.unwrap_or_else(silent);
        opened.map(|(client, was_loaded)| (Box::new(client) as _, was_loaded))
    };
    Ok(match opened {
        Ok((speaker, remembers)) => Ok(Running { process, speaker, remembers, reported: Usage::default() }),
        Err(failure) => Err((failure, process)),
    })
}

fn opening<'a>(agent: &'a Agent, cli: &Cli, cwd: &'a std::path::Path, earlier: Option<&'a str>) -> Opening<'a> {
    let server = |server: &McpServer| {
        let mut described = describe(server, |pairs| {
            pairs.into_iter().map(|(name, value)| json!({"name": name, "value": value})).collect()
        });
        described["name"] = json!(server.name);
        described
    };
    let is_by_variable = cli.known.is_some_and(|known| known.model_variable.is_some());
    Opening {
        cwd,
        mcp_servers: agent.mcp.iter().map(server).collect(),
        earlier,
        mode: agent.mode.as_deref(),
        asking_mode: cli.known.and_then(|known| known.asking_mode),
        model: Some(&*agent.model).filter(|model| !model.is_empty() && !is_by_variable),
    }
}

/// ACP and Amp differ in how they write `pairs`.
fn describe(server: &McpServer, pairs: impl Fn(Vec<(String, String)>) -> Json) -> Json {
    match &server.transport {
        Transport::Stdio { argv, env, .. } => {
            json!({"command": argv[0], "args": argv[1..], "env": pairs(env.clone().into_iter().collect())})
        }
        Transport::Http { url, .. } => {
            json!({"type": "http", "url": url, "headers": pairs(crate::servers::headers(server))})
        }
    }
}
