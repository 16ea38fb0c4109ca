//! An agent's MCP servers.

use crate::{Grants, Node, Origin, Problem, Recipe, document::Value};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize, de::IgnoredAny};
use std::sync::Arc;

#[derive(Debug, Serialize)]
pub struct McpServer {
    pub name: Arc<str>,
    /// Only these, if any are given.
    pub tools: Vec<String>,
    /// Tools that need no approval although the server can reach outward.
    pub allow: Vec<String>,
    #[serde(skip)]
    pub transport: Transport,
    #[serde(skip)]
    pub origin: Origin,
}

#[derive(Debug, Serialize)]
pub enum Transport {
    Stdio { argv: Vec<String>, env: IndexMap<String, String>, grants: Grants },
    Http { url: String, api_key_env: Option<String>, headers: IndexMap<String, String> },
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Spec {
    command: Vec<String>,
    args: Vec<String>,
    env: IndexMap<String, String>,
    sandbox: Option<IgnoredAny>,
    url: Option<String>,
    api_key_env: Option<String>,
    headers: IndexMap<String, String>,
    tools: Vec<String>,
    allow: Vec<String>,
}

impl McpServer {
    pub(crate) fn resolve(name: &str, node: &Node, recipe: &Recipe) -> Result<Self, Problem> {
        if name.contains("__") || !name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-')) {
            let problem = node.key_origin.problem("a server's name becomes part of its tools' names");
            return Err(problem.help("use letters, digits, `-` and single `_`"));
        }
        let spec = match node.value {
            Value::List(_) => Spec { command: node.typed()?, ..Spec::default() },
            _ => node.typed()?,
        };
        let transport = match (spec.url, spec.command.is_empty()) {
            (Some(url), true) => Transport::Http { url, api_key_env: spec.api_key_env, headers: spec.headers },
            (None, false) => {
                let mut grants =
                    Grants::resolve(spec.sandbox.and(node.get("sandbox")).unwrap_or(&Node::default()), recipe)?;
                let mut argv = [spec.command, spec.args].concat();
                grants.read.extend(Grants::for_files(&mut argv, recipe));
                Transport::Stdio { argv, env: spec.env, grants }
            }
            _ => {
                return Err(node
                    .problem("an MCP server has one address")
                    .help("give `command: [program, …]` or `url: …`"));
            }
        };
        Ok(Self { name: name.into(), tools: spec.tools, allow: spec.allow, transport, origin: node.place().clone() })
    }

    pub fn key_variable(&self) -> Option<&String> {
        if let Transport::Http { api_key_env, .. } = &self.transport { api_key_env.as_ref() } else { None }
    }

    /// Whether it runs in the workspace.
    pub fn is_local(&self) -> bool {
        matches!(self.transport, Transport::Stdio { .. })
    }
}
