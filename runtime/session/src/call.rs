//! What a journal records of calls: their answers, the gate's decisions, and questions to people.
//!
//! As with events, a released shape is fixed for good.

use crate::{Place, Reply, Text, ToolResult, ToolSpec};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use troupe_scenarios::{Digest, Ran};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub place: Place,
    /// A running hash of all that was asked.
    pub request: Digest,
    pub duration_ms: u64,
    pub answer: Answer,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    /// `model` is `provider/name`, and `cost` is in dollars, if it is known.
    Model {
        model: Text,
        reply: Reply,
        cost: Option<f64>,
    },
    Tool {
        tool: Text,
        result: ToolResult,
    },
    /// Of a `run` step.
    Command(Arc<Ran>),
    Snapshot(Snapshot),
    /// What an MCP server offers.
    Tools(Vec<Offer>),
    /// troupe tells the agent something, in place of a call to its model.
    Notice(Text),
    /// Of an `approve` step.
    Response(Response),
    /// Old tool results are dropped, in place of a call to the model.
    Trimmed,
    /// The reply replaces most of the conversation.
    Summary {
        model: Text,
        reply: Reply,
        cost: Option<f64>,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    /// The tool's name at its server.
    pub own_name: Text,
    pub spec: ToolSpec,
    /// As the server says.
    pub only_reads: bool,
}

/// The workspace, as it differs from its base. The hashes are of objects in the run folder.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub changes: [u8; 32],
    /// The whole diff.
    pub patch: [u8; 32],
    /// The diff as a reviewer gets it: redacted and bounded.
    pub diff: Text,
}

/// What the gate made of a call. For one that goes ahead and has an effect, this is also its intent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub place: Place,
    pub tool: Text,
    /// The command, or the files.
    pub subject: Text,
    pub level: Level,
    pub rule: Text,
    pub why: Text,
    /// Given when the level is `Confirm`.
    pub approval: Option<Approval>,
    pub has_effect: bool,
    /// Whether the kernel confined the call.
    pub enforced: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Allow,
    Confirm,
    Block,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Approval {
    Once,
    /// This exact call, for the rest of the session.
    Session,
    /// By an earlier `Session`.
    Remembered,
    Denied,
    /// There was nobody to ask, which is a denial.
    Unattended,
}

impl Approval {
    pub fn is_yes(self) -> bool {
        matches!(self, Self::Once | Self::Session | Self::Remembered)
    }
}

/// Something that only a person can say.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub place: Place,
    /// An agent or a step.
    pub asker: Text,
    pub about: About,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum About {
    /// Whether a tool call may go ahead.
    Call { tool: Text, subject: Text, why: Text, may_remember: bool },
    /// An agent's own question.
    Words(Text),
    /// Whether the flow may go on, given all of this.
    Step(Text),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Response {
    pub approval: Approval,
    /// An answer, or a reason. It may be empty.
    pub text: Text,
}

impl Decision {
    pub fn permits(&self) -> bool {
        self.level == Level::Allow || self.approval.is_some_and(Approval::is_yes)
    }
}
