//! How an agent thinks in a turn.

use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Perceive,
    Recall,
    Observe,
    Plan,
    Execute,
    Learn,
}

impl Phase {
    pub const ALL: [Self; 6] = [Self::Perceive, Self::Recall, Self::Observe, Self::Plan, Self::Execute, Self::Learn];

    /// The phase's name, and the heading of its section in a spark.
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Perceive => ("perceive", "When Perceiving"),
            Self::Recall => ("recall", "When Recalling"),
            Self::Observe => ("observe", "When Observing"),
            Self::Plan => ("plan", "When Planning"),
            Self::Execute => ("execute", "When Executing"),
            Self::Learn => ("learn", "When Learning"),
        }
    }

    pub(crate) fn of_heading(title: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|phase| phase.words().1.eq_ignore_ascii_case(title))
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.words().0)
    }
}

impl std::str::FromStr for Phase {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let unknown = || format!("`{name}` is none of {}", Self::ALL.map(|phase| phase.words().0).join(", "));
        Self::ALL.into_iter().find(|phase| phase.words().0.eq_ignore_ascii_case(name)).ok_or_else(unknown)
    }
}
