//! What a session knows: the fold of its trial's events.

use crate::{Answer, Brief, Event, Limit, Outcome, Stop, Text, Turn, Verdict, text_of};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use troupe_scenarios::{Digest, Stage};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    #[default]
    Running,
    Paused,
    Completed,
    Failed,
    Cancelled,
}

impl Status {
    pub(crate) fn after(self, event: &Event) -> Self {
        match event {
            Event::Started { .. } => Self::Running,
            Event::Paused => Self::Paused,
            Event::Completed => Self::Completed,
            Event::Failed { .. } => Self::Failed,
            Event::Cancelled => Self::Cancelled,
            _ => self,
        }
    }
}

#[derive(Debug, Default)]
pub struct State {
    pub status: Status,
    /// That of the last staged step to start. A pause keeps it.
    pub stage: Option<Stage>,
    pub attempt: u32,
    pub model_calls: u32,
    pub tokens: u64,
    pub conclusion: Option<(Outcome, Text)>,
    pub(crate) spent: Option<Limit>,
    /// By name, so that the fold needs no flow and outlives a change of it.
    pub(crate) steps: Vec<StepState>,
    pub(crate) scored: Vec<(Text, Digest)>,
}

#[derive(Debug, Default)]
pub(crate) struct StepState {
    pub name: Text,
    pub round: u32,
    pub progress: Progress,
    /// Those of this round.
    pub turns: Vec<TurnState>,
    /// From the last round that ended.
    pub output: Option<Text>,
    pub stop: Option<Stop>,
    pub verdict: Option<Verdict>,
    /// Each review that sent the step back, with its text.
    pub feedback: Vec<(Text, Text)>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Progress {
    #[default]
    Waiting,
    Running,
    Ended,
}

#[derive(Debug)]
pub(crate) struct TurnState {
    pub turn: Arc<Turn>,
    pub reply: Text,
    pub stop: Option<Stop>,
}

/// Something that has been decided and not yet done. After a restart the same work is still open.
#[derive(Debug, Clone, PartialEq)]
pub enum Work {
    Turn(Arc<Turn>),
}

impl State {
    pub fn apply(&mut self, event: &Event) {
        self.status = self.status.after(event);
        match event {
            Event::Started { attempt, .. } => self.attempt = *attempt,
            Event::StepStarted { step, round, stage } => {
                self.stage = stage.or(self.stage);
                let step = self.step_mut(step);
                (step.round, step.progress, step.verdict) = (*round, Progress::Running, None);
                step.turns.clear();
            }
            Event::TurnStarted(turn) => {
                let state = TurnState { turn: turn.clone(), reply: Text::default(), stop: None };
                self.step_mut(&turn.key.step).turns.push(state);
            }
            Event::Called(call) => {
                if let Answer::Model { reply, .. } = &call.answer {
                    self.model_calls += 1;
                    self.tokens = self.tokens.saturating_add(reply.usage.map_or(0, |usage| usage.total()));
                    if let Some(turn) = self.step_mut(&call.place.turn.step).turns.last_mut() {
                        turn.reply = text_of(&reply.parts);
                    }
                }
            }
            Event::TurnEnded { turn, stop } => {
                if let Stop::Spent(limit) = stop {
                    self.spent.get_or_insert(*limit);
                }
                if let Some(turn) = self.step_mut(&turn.step).turns.last_mut() {
                    turn.stop = Some(*stop);
                }
            }
            Event::StepEnded { step, verdict, .. } => {
                let step = self.step_mut(step);
                let replies: Vec<Text> = step.turns.iter().map(|turn| turn.reply.clone()).collect();
                step.output = Some(if let [only] = &replies[..] { only.clone() } else { replies.join("\n\n").into() });
                step.stop = step.turns.last().and_then(|turn| turn.stop);
                (step.progress, step.verdict) = (Progress::Ended, *verdict);
                step.feedback.clear();
            }
            Event::Revised { requests, rerun } => {
                for (review, executor) in requests {
                    let text = self.step_mut(review).output.clone().unwrap_or_default();
                    self.step_mut(executor).feedback.push((review.clone(), text));
                }
                rerun.iter().for_each(|step| self.step_mut(step).progress = Progress::Waiting);
            }
            Event::Concluded { outcome, output } => self.conclusion = Some((*outcome, output.clone())),
            Event::Scored { grader, digest, .. } => {
                self.scored.retain(|(name, _)| name != grader);
                self.scored.push((grader.clone(), *digest));
            }
            _ => {}
        }
    }

    pub fn work(&self, _: &Brief) -> Vec<Work> {
        if self.status != Status::Running {
            return Vec::new();
        }
        self.open_turns().map(|turn| Work::Turn(turn.clone())).collect()
    }

    pub(crate) fn open_turns(&self) -> impl Iterator<Item = &Arc<Turn>> {
        self.steps.iter().filter_map(|step| step.turns.last()).filter(|turn| turn.stop.is_none()).map(|turn| &turn.turn)
    }

    pub(crate) fn step(&self, name: &str) -> Option<&StepState> {
        self.steps.iter().find(|step| *step.name == *name)
    }

    pub(crate) fn output(&self, step: &str) -> Option<Text> {
        self.step(step)?.output.clone()
    }

    fn step_mut(&mut self, name: &Text) -> &mut StepState {
        let position = self.steps.iter().position(|step| step.name == *name).unwrap_or_else(|| {
            self.steps.push(StepState { name: name.clone(), ..StepState::default() });
            self.steps.len() - 1
        });
        &mut self.steps[position]
    }
}
