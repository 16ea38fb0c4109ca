//! The step that picks the answer that most replies give.

use crate::{
    Digest, Node, Problem, Scope, Template,
    graders::{Number, Pattern, fold},
};
use indexmap::IndexMap;
use serde::Serialize;
use std::sync::Arc;

#[derive(Debug, Serialize)]
pub struct Vote {
    /// The steps whose replies are the ballots.
    pub among: Vec<usize>,
    by: By,
}

#[derive(Debug, Serialize)]
enum By {
    Text,
    Number,
    Pattern(Pattern),
}

impl Vote {
    pub(super) fn new(among: Vec<usize>, by: Option<&Node>) -> Result<Self, Problem> {
        let by = match by.map(|by| (by, by.as_text(), by.get("pattern").filter(|_| by.entries().count() == 1))) {
            None | Some((_, Some("text"), _)) => By::Text,
            Some((_, Some("number"), _)) => By::Number,
            Some((_, _, Some(pattern))) => By::Pattern(Pattern::new(pattern)?),
            // No word is a pattern worth voting by, so one is a slip.
            Some((pattern, Some(text), _)) if !text.chars().all(char::is_alphabetic) => {
                By::Pattern(Pattern::new(pattern)?)
            }
            Some((by, ..)) => {
                return Err(by
                    .problem("a vote cannot be counted by this")
                    .help("give `text`, `number` or `{pattern: 'ANSWER: (\\w+)'}`"));
            }
        };
        Ok(Self { among, by })
    }

    pub(super) fn template(&self) -> Option<&Template> {
        if let By::Pattern(pattern) = &self.by { Some(pattern.template()) } else { None }
    }

    /// The first reply that gives the commonest answer. One that gives none abstains, and `seed` breaks a tie.
    pub fn count(&self, ballots: Vec<Arc<str>>, seed: Digest, scope: &Scope) -> Result<Arc<str>, Problem> {
        let mut tally = IndexMap::<String, (usize, Arc<str>)>::new();
        for ballot in ballots {
            let answer = match &self.by {
                By::Text => Some(fold(&ballot).trim_end_matches(['.', '!']).to_owned()),
                By::Number => Number::last_scaled(&ballot).map(|number| number.to_string()),
                By::Pattern(pattern) => pattern.last_match(&ballot, scope)?.map(fold),
            };
            answer
                .into_iter()
                .filter(|answer| !answer.is_empty())
                .for_each(|answer| tally.entry(answer).or_insert((0, ballot.clone())).0 += 1);
        }
        let winner =
            tally.into_iter().max_by_key(|(answer, (votes, _))| (*votes, seed.and(Digest::of(answer.as_bytes()).0)));
        Ok(winner.map(|(_, (_, ballot))| ballot).unwrap_or_default())
    }
}
