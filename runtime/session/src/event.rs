//! Everything that a journal records.
//!
//! bincode does not describe itself, so a released shape is fixed for good: enums only gain variants, at the end, and
//! no struct or variant gains, loses or reorders a field.

use crate::{Call, Decision, Part, Question, Response, Snapshot, Text, Verdict};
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
    /// A session takes the trial up, for the first time or again.
    Started {
        cell: Cell,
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
        product: Product,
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
    /// A CLI has opened or loaded `session`. `cli` is its name and version, and `tools` are those that it lists.
    CliSession {
        conversation: Text,
        cli: Text,
        session: Text,
        tools: Vec<Text>,
    },
    /// What a CLI says that its whole session has cost, in dollars.
    CliCharged {
        conversation: Text,
        total: f64,
    },
    /// The cost of this call is worked out from the tokens that a CLI reported.
    Estimated(Place),
    /// The run is a chat, whose team works in the user's own `folder`.
    InPlace {
        folder: Text,
    },
    /// As `Requested`, in journals of 0.1: the prompt is that of the turn which follows.
    Prompted,
    /// The run is a chat, which clients know by these ids.
    Chat {
        session: Text,
        chat: Text,
    },
    /// The flow starts over, with its limits, and its conversations go on.
    Requested(Arc<Request>),
    /// A worker has stopped cleanly. These `changes` add what the last snapshot leaves out, and there is no patch.
    Packed(Snapshot),
    /// At a worker, after an effect. These `changes` are since the last snapshot or checkpoint, and there is no patch.
    Checkpoint(Snapshot),
    /// From here on the run's trials are done by workers, or by its own process again.
    Moved {
        is_on_workers: bool,
    },
}

/// What a person says in a chat.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub id: Text,
    pub text: Text,
    pub attachments: Vec<Part>,
    /// Whether the files are the person's own, of which no snapshot is taken.
    pub is_in_place: bool,
    /// The trial's working time so far.
    pub worked_ms: u64,
}

impl Request {
    /// What follows a `!` is for the shell, and not for the team.
    pub fn command(&self) -> Option<&str> {
        self.text.strip_prefix('!').map(str::trim)
    }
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
    /// Of the first agent that has one.
    pub agent_mode: Option<Text>,
    pub toolbox_path: Option<Text>,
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
    /// 0 for the trial's own, and otherwise a delegate's.
    pub session: u64,
    pub step: Text,
    /// How many times the step has started, this time included.
    pub round: u32,
    /// The seat in the step, or the item.
    pub copy: u32,
    /// How many turns that seat has had since the step started.
    pub turn: u32,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place {
    pub turn: TurnKey,
    /// How many calls of this turn came before, to models and tools alike.
    pub call: u32,
}

impl Place {
    pub fn is_outside_turns(&self) -> bool {
        self.turn.turn == u32::MAX
    }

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
    /// Its name to the others in its step.
    pub speaker: Text,
    /// Which of the step's `rounds`, from 0.
    pub pass: u32,
    pub purpose: Purpose,
    /// Whether the reply must follow the step's `output`.
    pub wants_json: bool,
    pub phase: Phase,
    pub prompt: Vec<Part>,
    /// The names of the tools on offer.
    pub tools: Vec<Text>,
    pub delegation: Option<Delegation>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    Work,
    /// The reply did not follow its schema.
    Repair,
    /// The review gave no verdict.
    Verdict,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Delegation {
    /// The parent session's call that started this one.
    pub parent: Place,
    /// From 1.
    pub depth: u32,
}

/// What a step's output is made of. Replies are in the journal already, and are not repeated here.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Product {
    /// Its one reply, its command's output or its person's note.
    Own,
    Replies,
    Dialogue,
    /// JSON that follows the step's schema.
    Data(Text),
    /// By a vote.
    Chosen(Text),
    Skipped,
    /// No reply followed the schema, even after its repair.
    Malformed,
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
    Malformed,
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
            Self::Malformed => "malformed",
            Self::Truncated => "truncated",
            Self::Refused => "refused",
            Self::Spent(limit) => return limit.serialize(f),
        })
    }
}
