//! `delegate`: hands a piece of work to one of the agent's `delegates`.

use crate::tool::{Request, Tool, parse};
use serde::Deserialize;
use serde_json::json;
use troupe_session::ToolSpec;

pub struct Delegate {
    spec: ToolSpec,
    agents: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    agent: String,
    task: String,
}

impl Delegate {
    pub const NAME: &str = "delegate";

    pub fn new(agents: Vec<String>) -> Self {
        let properties = json!({"agent": {"type": "string", "enum": agents}, "task": {"type": "string"}});
        let spec = ToolSpec {
            name: Self::NAME.into(),
            description: "Hand a piece of work to another agent, and get its reply. It knows only what `task` says."
                .into(),
            parameters: json!({"type": "object", "properties": properties, "required": ["agent", "task"]})
                .to_string()
                .into(),
        };
        Self { spec, agents }
    }
}

impl Tool for Delegate {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn request(&self, arguments: &str) -> Result<Request, String> {
        match parse(arguments, &self.spec)? {
            Arguments { agent, task } if self.agents.contains(&agent) => Ok(Request::Delegate { agent, task }),
            Arguments { agent, .. } => {
                Err(format!("you cannot delegate to `{agent}`; use one of: {}", self.agents.join(", ")))
            }
        }
    }
}
