//! Everything that a journal records.
//!
//! bincode does not describe itself, so a released shape is fixed for good: enums only gain variants, at the end, and
//! no struct or variant gains, loses or reorders a field.

use crate::{Part, Reply, Text, ToolResult, ToolSpec, Verdict};
use serde::{Deserialize, Serialize};
use std::{fmt, sync::Arc};
use troupe_scenarios::{Digest, Ran, Stage};
use troupe_sparks::Phase;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TrialId(pub Digest);

impl TrialId {
    /// Holds the events that are about the run as a whole.
    pub const RUN: Self = Self(Digest(0));
}

impl fmt::Display for TrialId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// An event with what the journal adds to it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record<E = Event> {
    pub trial: TrialId,
    /// Where the trial's previous record starts in the journal, or 0.
    pub previous: u64,
    /// Since the Unix epoch.
    pub time_ms: u64,
    /// The trial's working time so far.
    pub worked_ms: u64,
    pub event: E,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Event {
    RunStarted {
        id: Text,
        version: Text,
    },
    Planned(Arc<Planned>),
    /// Settings that a model cannot take, and that are left out of its requests.
    NotApplied {
        model: Text,
        settings: Vec<Text>,
    },
    /// The plan `plan` goes on as frozen under `number`. `sets` are all the changes so far.
    Amended {
        number: u32,
        plan: u32,
        sets: Vec<Text>,
    },
    /// A session takes the trial up, for the first time or again. `parent` is the session that delegated to it.
    Started {
        cell: Cell,
        session: u32,
        parent: Option<u32>,
        attempt: u32,
        amendment: Option<u32>,
    },
    /// All before this came from another trial, and was paid for there.
    Forked {
        run: Text,
        trial: TrialId,
        step: Text,
    },
    StepStarted {
        step: Text,
        round: u32,
        stage: Option<Stage>,
    },
    SparkApplied {
        turn: TurnKey,
        spark: Text,
    },
    TurnStarted(Arc<Turn>),
    /// Under a spend cap, the most that the attempt which follows can cost. It stands until a known cost replaces it.
    Reserved {
        place: Place,
        dollars: f64,
    },
    /// An attempt at a call failed. Another may follow.
    CallFailed {
        place: Place,
        error: Text,
        cost: Option<f64>,
    },
    Decided(Arc<Decision>),
    Called(Arc<Call>),
    TurnEnded {
        turn: TurnKey,
        stop: Stop,
    },
    SparkRemoved {
        turn: TurnKey,
        spark: Text,
    },
    StepEnded {
        step: Text,
        round: u32,
        verdict: Option<Verdict>,
    },
    /// Each request is a review and the step that it sends its text to.
    Revised {
        requests: Vec<(Text, Text)>,
        rerun: Vec<Text>,
    },
    Restarted {
        actor: Text,
        reason: Text,
    },
    /// The question waits for `troupe approve`.
    Asked(Arc<Question>),
    Answered {
        place: Place,
        response: Response,
    },
    /// A snapshot in the middle of a step, taken when a session stops cleanly.
    Saved(Snapshot),
    /// The workspace was lost, and is back at its last snapshot.
    Restored,
    /// These steps are given up, each with `text` as its output, so that the review after them can run.
    SentToReview {
        steps: Vec<Text>,
        text: Text,
    },
    /// The team has finished, and grading follows.
    Concluded {
        outcome: Outcome,
        output: Text,
    },
    Scored {
        grader: Text,
        digest: Digest,
        score: Option<f64>,
        reason: Text,
    },
    Completed,
    /// The trial broke for a reason that is not the team's, and has no score.
    Failed {
        error: Text,
    },
    Paused,
    Cancelled,
}

/// What views need to know of a scenario without resolving it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Planned {
    /// Names its folder under `plans`.
    pub number: u32,
    pub name: Text,
    pub variants: Vec<PlannedVariant>,
    pub require: Vec<(Text, f64)>,
    /// A group of variants.
    pub baseline: Option<Text>,
    /// A field of the tasks.
    pub group_by: Option<Text>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PlannedVariant {
    pub name: Text,
    pub group: Text,
    /// Each axis, and the label of its value.
    pub axes: Vec<(String, String)>,
    pub digest: Digest,
    pub graders: Vec<Text>,
    /// Those that this plan adds to the run.
    pub trials: u64,
}

/// Which trial of which plan.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    pub plan: u32,
    pub ordinal: u64,
    pub variant: Text,
    pub task: Text,
    pub task_key: Digest,
    pub repeat: u32,
}

/// Where a turn stands in its trial, whatever order things happened in.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TurnKey {
    pub session: u32,
    pub step: Text,
    /// How many times the step has started, this time included.
    pub round: u32,
    pub copy: u32,
    /// How many turns of this round came before.
    pub turn: u32,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place {
    pub turn: TurnKey,
    /// How many calls of this turn came before, to models and tools alike.
    pub call: u32,
}

impl Place {
    /// For a call that a session makes itself, outside any turn.
    pub fn outside_turns(step: Text, round: u32, call: u32) -> Self {
        Self { turn: TurnKey { session: 0, step, round, copy: 0, turn: u32::MAX }, call }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub key: TurnKey,
    pub agent: Text,
    /// Turns with the same name continue one another.
    pub conversation: Text,
    pub phase: Phase,
    pub prompt: Vec<Part>,
    /// The names of the tools on offer.
    pub tools: Vec<Text>,
}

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
        self.level == Level::Allow
            || matches!(self.approval, Some(Approval::Once | Approval::Session | Approval::Remembered))
    }
}

/// Why a turn ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stop {
    Replied,
    Truncated,
    Refused,
    Spent(Limit),
    Abandoned,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    MaxTurns,
    MaxTokens,
    Timeout,
    Context,
}

/// How a team finished. Every outcome is graded.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    /// The flow has no review, and ran to its end.
    Done,
    Approved,
    Unapproved,
    Truncated,
    Refused,
    Spent(Limit),
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Done => "done",
            Self::Approved => "approved",
            Self::Unapproved => "unapproved",
            Self::Truncated => "truncated",
            Self::Refused => "refused",
            Self::Spent(limit) => return limit.serialize(f),
        })
    }
}
