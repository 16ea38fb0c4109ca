//! What a replay finds.

use crate::queue::Ticket;
use std::collections::{BTreeMap, BTreeSet};
use troupe_session::{Cell, Row, Status, Text};

#[derive(Default)]
pub struct Replayed {
    pub trials: u64,
    pub calls: u64,
    pub differing: u64,
    /// That of the first differing trial.
    pub first: Option<Difference>,
    /// Those that the run did not complete, whose replay shows little.
    pub incomplete: u64,
    /// The graders that run or ask, and have no recorded score as they are now.
    pub unchecked: BTreeSet<Text>,
    /// Each `require` of a changed scenario that the run did not show to hold, in words.
    pub unmet: Vec<String>,
    /// By grader and variant: the sum of the replayed scores, and their number.
    scores: BTreeMap<(Text, Text), (f64, f64)>,
}

pub struct Difference {
    pub cell: Cell,
    pub what: String,
    pub recorded: String,
    pub replayed: String,
}

impl Replayed {
    pub(super) fn note(&mut self, ticket: &Ticket, was: &Row, is: &Row) {
        self.incomplete += u64::from(was.status != Status::Completed);
        for grader in ticket.trial.variant.graders.iter().filter(|_| was.status == Status::Completed) {
            // A folder of files is part of a recorded digest, and a replay reads none.
            let is_same = |score: &troupe_session::Score| {
                score.grader == grader.name
                    && (score.digest == grader.digest || grader.as_run().is_some_and(|rule| rule.folder.is_some()))
            };
            if !matches!(grader.rule, troupe_scenarios::Rule::Text(_)) && !was.scores.iter().any(is_same) {
                self.unchecked.insert(grader.name.clone());
            } else if let Some(score) = is.score(&grader.name) {
                let (sum, count) = self.scores.entry((grader.name.clone(), ticket.cell.variant.clone())).or_default();
                (*sum, *count) = (*sum + score, *count + 1.0);
            }
        }
    }

    /// A bound that the run had too is no change, whether or not it was met.
    pub(super) fn shortfall(&self, grader: &str, lowest: f64, was_required: bool) -> Option<String> {
        if self.unchecked.contains(grader) {
            return Some(format!("`{grader}` is required, and only a new run can score it"));
        }
        let means = self.scores.iter().filter(|((name, _), _)| **name == *grader && !was_required);
        let (variant, mean) =
            means.map(|((_, variant), (sum, count))| (variant, sum / count)).find(|(_, mean)| *mean < lowest - 1e-9)?;
        Some(format!("`{grader}` is {mean:.3} in {variant}, and {lowest} is required"))
    }
}
