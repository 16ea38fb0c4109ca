//! What a coordinator and its workers say to each other. Both sides are the same version of troupe.

use crate::{admission::Ending, budget::Bill};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use troupe_journal::{Hash, codec};
use troupe_scenarios::{Digest, Note, Price};
use troupe_session::{Cell, Event, Question, Response, Text, TrialId};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A run that wants workers. It is JSON, so that any version can tell that it is another's.
#[derive(Serialize, Deserialize)]
pub struct Offer {
    pub version: String,
    pub id: Text,
    /// The parcel with its scenario and files, and where that holds its [`Bundle`].
    pub parcel: String,
    pub bundle: Hash,
}

#[derive(Serialize, Deserialize)]
pub struct Bundle {
    /// The run's plans and amendments.
    pub events: Vec<Event>,
    /// The files under `plans`, by name.
    pub plans: Vec<(String, Hash)>,
    /// For each edition and variant, the name of its queue.
    pub kinds: Vec<Vec<String>>,
    /// By the name of a queue: the programs' own files that its trials name, which are not sent.
    pub files: std::collections::BTreeMap<String, Vec<std::path::PathBuf>>,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Why a worker takes none of a variant's trials.
    Refusal {
        worker: String,
        variant: Text,
        kind: String,
        why: String,
    },
    Beat {
        trial: TrialId,
        lease: u64,
    },
    /// Each is sent until it is answered. `lease` is the worker's own name for its hold on the trial.
    Trial {
        trial: TrialId,
        lease: u64,
        bundle: Hash,
        wish: Wish,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Wish {
    Take {
        worker: String,
    },
    /// The journal takes `events` only if it has `from` before them. With none, this is a sign of life.
    Append {
        from: usize,
        worked_ms: u64,
        events: Vec<Event>,
        files: Files,
        releases: Vec<(u64, Release)>,
        sync: bool,
    },
    /// Something that is held until a release names its number, or the lease ends.
    Claim(u64, Need),

    /// The session has stopped unfinished, with why if that was for the spend cap.
    Leave(Option<String>),
}

/// What events name that is not in them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Files {
    /// Of snapshots.
    pub parcel: Option<String>,
    /// Of terminals, each by its name in the trial's folder.
    pub recordings: Vec<(String, Vec<u8>)>,
    /// For the memory.
    pub notes: Vec<Note>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Need {
    Admission { endpoint: Digest, tokens: u64 },
    Dollars { model: Text, price: Price, input: u64, output: u64, may_shorten: bool },
    Answer(Question),
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Release {
    Ended(Ending),
    /// Without a bill, the reservation is charged in full.
    Billed(Bill),
    Done,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Reply {
    /// Another worker has the trial, or will.
    Busy,
    /// The trial is over, or is no longer this lease's.
    Fenced,
    Yours(Box<Assignment>),
    /// With whether the session is to stop once its calls have finished.
    Taken {
        is_halted: bool,
    },
    /// The events were not taken, since their parcel is gone.
    Again,
    Admitted(Result<(), String>),
    Reserved(Result<(f64, Option<u64>), String>),
    Answered(Option<Response>),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Assignment {
    /// Positions: of its edition and variant, and of the variant in the newest edition whose graders judge it.
    pub team: (usize, usize),
    pub judges: usize,
    /// As JSON.
    pub task: String,
    pub ordinal: u64,
    pub cell: Cell,
    pub amendment: Option<u32>,
    pub to_review: bool,
    pub events: Vec<Event>,
    pub worked_ms: u64,
    /// With the files that it goes on from.
    pub parcel: Option<String>,
    /// Workers have died under it, so it runs with no other.
    pub is_suspect: bool,
    /// Whether somebody at the coordinator can answer questions.
    pub has_person: bool,
    pub trace: HashMap<String, String>,
}

pub fn encoded(value: &impl Serialize) -> Vec<u8> {
    codec::encoded(value).unwrap_or_default()
}

/// Those that a worker can have written. A person's answer may come between them at any time.
pub fn counted(events: &[Event]) -> impl Iterator<Item = &Event> {
    events.iter().filter(|event| !matches!(event, Event::Answered { .. }))
}
