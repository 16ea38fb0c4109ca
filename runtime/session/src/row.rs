//! One trial on one line: the fold that the index keeps.

use crate::{Answer, Cell, Event, Outcome, Place, Record, Status, Text, TrialId, Usage};
use serde::{Deserialize, Serialize};
use troupe_scenarios::{Digest, Stage};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub trial: TrialId,
    pub cell: Cell,
    /// The number of the amendment that it last ran under.
    pub amendment: Option<u32>,
    pub status: Status,
    pub stage: Option<Stage>,
    pub outcome: Option<Outcome>,
    pub error: Option<Text>,
    pub scores: Vec<Score>,
    pub model_calls: u32,
    pub usage: Usage,
    /// Of the calls whose cost is known.
    pub dollars: f64,
    pub has_unpriced_calls: bool,
    pub has_estimates: bool,
    /// Each CLI that took part, with its version, and each model that replied.
    pub clis: Vec<Text>,
    pub models: Vec<Text>,
    /// What was set aside for calls whose bill never came. They are charged that.
    pub reservations: Vec<(Place, f64)>,
    /// What judges have cost, which is no part of the rest.
    pub judge_dollars: f64,
    pub has_unpriced_judges: bool,
    pub worked_ms: u64,
    pub tools_available: Vec<Text>,
    pub tools_used: Vec<Text>,
    /// Calls that the gate refused.
    pub denials: u32,
    /// The stored diff of its last snapshot.
    pub patch: Option<[u8; 32]>,
    /// Each open question, and where its record starts.
    pub waiting: Vec<(Place, u64)>,
    /// Where its last record starts in the journal.
    pub last: u64,
    /// Where the record with its output starts.
    pub conclusion: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Score {
    pub grader: Text,
    pub digest: Digest,
    pub value: Option<f64>,
}

impl Row {
    pub fn new(trial: TrialId) -> Self {
        Self { trial, ..Self::default() }
    }

    /// `offset` is where `record` starts in the journal.
    pub fn apply(&mut self, record: &Record<&Event>, offset: u64) {
        self.last = offset;
        self.worked_ms = self.worked_ms.max(record.worked_ms);
        self.status = self.status.after(record.event);
        match record.event {
            Event::Started { cell, amendment, .. } => {
                (self.cell, self.amendment, self.error) = (cell.clone(), *amendment, None)
            }
            Event::Forked { .. } => {
                (self.model_calls, self.usage, self.dollars, self.has_unpriced_calls) = Default::default()
            }
            Event::CliSession { cli, tools, .. } => {
                note(&mut self.clis, cli);
                tools.iter().for_each(|tool| note(&mut self.tools_available, tool));
            }
            Event::Estimated(_) => self.has_estimates = true,
            Event::Asked(question) => self.waiting.push((question.place.clone(), offset)),
            Event::Answered { place, .. } => self.waiting.retain(|(waiting, _)| waiting != place),
            Event::Saved(snapshot) => self.patch = Some(snapshot.patch),
            Event::Cancelled | Event::Completed => self.waiting.clear(),
            Event::StepStarted { stage, .. } => self.stage = stage.or(self.stage),
            Event::TurnStarted(turn) => turn.tools.iter().for_each(|tool| note(&mut self.tools_available, tool)),
            Event::Called(call) => match &call.answer {
                answer if let (Some((_, cost)), Some(_)) = (answer.billed(), self.outcome) => {
                    self.has_unpriced_judges |= cost.is_none();
                    self.settle(&call.place, cost);
                }
                answer if let Some((reply, cost)) = answer.billed() => {
                    self.model_calls += 1;
                    // A CLI names its model only with the reply that it bills.
                    if let Answer::Model { model, .. } = answer
                        && (self.clis.is_empty() || reply.usage.is_some())
                    {
                        note(&mut self.models, model);
                    }
                    self.usage.add(&reply.usage.unwrap_or_default());
                    self.has_unpriced_calls |=
                        cost.is_none() && !self.reservations.iter().any(|(place, _)| *place == call.place);
                    self.settle(&call.place, cost);
                }
                Answer::Tools(offers) => {
                    offers.iter().for_each(|offer| note(&mut self.tools_available, &offer.spec.name))
                }
                Answer::Snapshot(snapshot) => self.patch = Some(snapshot.patch),
                Answer::Tool { tool, .. } if self.tools_available.contains(tool) => note(&mut self.tools_used, tool),
                // ACP lists no tools, so a CLI's are known by their use.
                Answer::Tool { tool, .. } if !self.clis.is_empty() => {
                    note(&mut self.tools_available, tool);
                    note(&mut self.tools_used, tool);
                }
                _ => {}
            },
            Event::Reserved { place, dollars } => self.reservations.push((place.clone(), *dollars)),
            Event::CallFailed { place, cost, .. } => self.settle(place, *cost),
            Event::Decided(decision) => self.denials += u32::from(!decision.permits()),
            Event::Concluded { outcome, .. } => (self.outcome, self.conclusion) = (Some(*outcome), Some(offset)),
            Event::Scored { grader, digest, score, .. } => {
                self.scores.retain(|earlier| earlier.grader != *grader);
                self.scores.push(Score { grader: grader.clone(), digest: *digest, value: *score });
            }
            Event::Prompted | Event::Requested(_) => {
                (self.outcome, self.conclusion, self.error, self.waiting) = Default::default()
            }
            Event::Failed { error } => self.error = Some(error.clone()),
            _ => {}
        }
    }

    fn settle(&mut self, place: &Place, cost: Option<f64>) {
        let Some(cost) = cost else { return };
        *if self.outcome.is_some() { &mut self.judge_dollars } else { &mut self.dollars } += cost;
        if let Some(last) = self.reservations.iter().rposition(|(reserved, _)| reserved == place) {
            self.reservations.remove(last);
        }
    }

    pub fn reserved(&self) -> f64 {
        self.reservations.iter().fold(0.0, |sum, (_, dollars)| sum + dollars)
    }

    pub fn cost(&self) -> Option<f64> {
        (!self.has_unpriced_calls).then(|| self.dollars + self.reserved())
    }

    pub fn judge_cost(&self) -> Option<f64> {
        (!self.has_unpriced_judges).then_some(self.judge_dollars)
    }

    pub fn score(&self, grader: &str) -> Option<f64> {
        self.scores.iter().find(|score| *score.grader == *grader)?.value
    }
}

fn note(names: &mut Vec<Text>, name: &Text) {
    if !names.contains(name) {
        names.push(name.clone());
    }
}
