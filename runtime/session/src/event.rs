//! Everything that a journal records.
//!
//! bincode does not describe itself, so a released shape is fixed for good: enums only gain variants, at the end, and
//! no struct or variant gains, loses or reorders a field.

use crate::{Part, Reply, Text, ToolResult, Verdict};
use serde::{Deserialize, Serialize};
use std::{fmt, sync::Arc};
use troupe_scenarios::{Digest, Stage};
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
    /// A session takes the trial up, for the first time or again. `parent` is the session that delegated to it.
    Started {
        cell: Cell,
        session: u32,
        parent: Option<u32>,
        attempt: u32,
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
    /// An attempt at a call failed. Another may follow.
    CallFailed {
        place: Place,
        error: Text,
    },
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
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PlannedVariant {
    pub name: Text,
    pub group: Text,
    pub graders: Vec<Text>,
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
}

/// Why a turn ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stop {
    Replied,
    Truncated,
    Refused,
    Spent(Limit),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    MaxTurns,
    MaxTokens,
    Timeout,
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
