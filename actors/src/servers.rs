//! A trial's MCP servers: each starts at its first use, in the trial's sandbox, and ends with the trial.

use crate::{cli::Running, context::Context, ledger::Interrupt};
use serde_json::{Map, Value};
use std::{collections::HashMap, sync::Arc, time::Duration};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    sync::Mutex,
};
use troupe_mcp::Connection;
use troupe_sandbox::Child;
use troupe_scenarios::{Digest, McpServer, Transport};
use troupe_session::{Answer, Offer, Place, Text, ToolSpec};
use troupe_tools::{Request, Tool, parse};

const START_TIMEOUT: Duration = Duration::from_secs(120);
const STDERR_KEPT: usize = 2048;

/// An agent's position in its variant, and a server's among that agent's.
pub type Key = (usize, usize);

type Started = (Arc<Connection>, Option<Child>);

#[derive(Default)]
pub struct Servers {
    mcp: Mutex<HashMap<Key, Started>>,
    /// By conversation, the CLIs that are between turns.
    pub clis: Mutex<HashMap<Text, Running>>,
}

struct McpTool {
    server: usize,
    offer: Offer,
}

impl Tool for McpTool {
    fn spec(&self) -> &ToolSpec {
        &self.offer.spec
    }

    fn request(&self, arguments: &str) -> Result<Request, String> {
        let Offer { own_name, spec, only_reads } = &self.offer;
        Ok(Request::Mcp {
            server: self.server,
            tool: own_name.clone(),
            arguments: parse(arguments, spec)?,
            only_reads: *only_reads,
        })
    }
}

impl Servers {
    pub async fn stop(&self) {
        for running in std::mem::take(&mut *self.clis.lock().await).into_values() {
            running.process.stop().await;
        }
        for child in std::mem::take(&mut *self.mcp.lock().await).into_values().filter_map(|(_, child)| child) {
            child.stop().await;
        }
    }
}

impl Context {
    pub fn server(&self, (agent, server): Key) -> &McpServer {
        &self.brief.trial.variant.agents[agent].mcp[server]
    }

    /// The list is recorded like any call, so a resumed or replayed agent is offered the same tools.
    pub async fn mcp_tools(&self, key: Key) -> Result<Vec<Arc<dyn Tool>>, Interrupt> {
        let (agent, server) = (&self.brief.trial.variant.agents[key.0].name, self.server(key));
        let list = async {
            let listing = async {
                self.connection(key).await?.offers(&server.name).await.map_err(|error| self.broken(server, &error))
            };
            let mut offers = tokio::time::timeout(START_TIMEOUT, listing)
                .await
                .map_err(|_| self.broken(server, "it did not answer"))??;
            if let Some(missing) =
                server.tools.iter().find(|tool| !offers.iter().any(|offer| *offer.own_name == **tool))
            {
                let known = troupe_scenarios::suggestion(missing, offers.iter().map(|offer| &offer.own_name));
                return Err(self.broken(server, &format!("it has no tool `{missing}`; {known}")));
            }
            offers.retain(|offer| server.tools.is_empty() || server.tools.iter().any(|tool| **tool == *offer.own_name));
            Ok(Answer::Tools(offers))
        };
        let place = Place::outside_turns(format!("{agent}.mcp.{}", server.name).into(), 0, 0);
        let Answer::Tools(offers) = &self.ledger.call(&place, Digest::default(), list).await?.answer else {
            return Ok(Vec::new());
        };
        Ok(offers.iter().map(|offer| Arc::new(McpTool { server: key.1, offer: offer.clone() }) as _).collect())
    }

    pub async fn call_mcp(
        &self,
        key: Key,
        tool: &str,
        arguments: Map<String, Value>,
    ) -> Result<Result<String, String>, Interrupt> {
        let (connection, limit) = (self.connection(key).await?, self.brief.trial.variant.limits.command_timeout);
        let answered = match self.work(limit, connection.call(tool, arguments)).await {
            Err(Interrupt::Stalled(_)) => Err(()),
            answered => Ok(answered?),
        };
        if answered.is_err() || connection.is_closed() {
            // The next call starts it again.
            self.servers.mcp.lock().await.remove(&key);
        }
        Ok(answered.unwrap_or_else(|_| Err("the server did not answer in time".into())))
    }

    async fn connection(&self, key: Key) -> Result<Arc<Connection>, Interrupt> {
        let mut servers = self.servers.mcp.lock().await;
        if let Some((connection, _)) = servers.get(&key) {
            return Ok(connection.clone());
        }
        let server = self.server(key);
        let started = tokio::time::timeout(START_TIMEOUT, self.start(server)).await;
        let (connection, child) =
            started.unwrap_or_else(|_| Err("it did not answer".into())).map_err(|error| self.broken(server, &error))?;
        Ok(servers.entry(key).or_insert((Arc::new(connection), child)).0.clone())
    }

    async fn start(&self, server: &McpServer) -> Result<(Connection, Option<Child>), String> {
        match &server.transport {
            Transport::Http { url, .. } => {
                let headers = headers(server);
                let headers = Vec::from_iter(headers.iter().map(|(name, value)| (name.as_str(), value.as_str())));
                Ok((Connection::over_http(url, headers.into_iter()).await?, None))
            }
            Transport::Stdio { argv, env, grants } => {
                let mut launch = self
                    .launch_as(Default::default(), argv.clone(), grants)
                    .map_err(|_| "the trial has no workspace")?;
                launch.env.extend(env.clone());
                let mut child = launch.spawn().await.map_err(|error| error.to_string())?;
                let (stdin, stdout, stderr) = child.pipes().map_err(|error| error.to_string())?;
                let last_words = tokio::spawn(tail(stderr));
                match Connection::over_stdio(stdout, stdin).await {
                    Ok(connection) => Ok((connection, Some(child))),
                    Err(error) => {
                        child.stop().await;
                        Err(format!("{error}\n{}", last_words.await.unwrap_or_default()))
                    }
                }
            }
        }
    }

    fn broken(&self, server: &McpServer, error: &str) -> Interrupt {
        Interrupt::Failed(format!(
            "the MCP server `{}` failed: {}",
            server.name,
            self.team.guard.redactor.redact(error.trim())
        ))
    }
}

/// Those of a server on HTTP, with its key.
pub fn headers(server: &McpServer) -> Vec<(String, String)> {
    let Transport::Http { api_key_env, headers, .. } = &server.transport else { return Vec::new() };
    let bearer = |name| ("authorization".into(), format!("Bearer {}", std::env::var(name).unwrap_or_default().trim()));
    api_key_env.iter().map(bearer).chain(headers.clone()).collect()
}

/// Reads to the end, so that the server never blocks on its log, and keeps the last of it.
pub async fn tail(mut stream: impl AsyncRead + Unpin) -> String {
    let mut kept = Vec::with_capacity(4 * STDERR_KEPT);
    while stream.read_buf(&mut kept).await.is_ok_and(|count| count > 0) {
        kept.drain(..kept.len().saturating_sub(STDERR_KEPT));
    }
    String::from_utf8_lossy(&kept).into_owned()
}
