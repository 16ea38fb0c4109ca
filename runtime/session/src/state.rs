//! What a session knows: the fold of its trial's events.

use crate::{
    Answer, Approval, Brief, Event, Limit, Outcome, Place, Response, Snapshot, Stop, Text, Turn, Verdict, text_of,
};
use serde::{Deserialize, Serialize};
use std::sync::Arc;
use troupe_scenarios::{Digest, Output, Ran, Stage, StepKind};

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
    pub snapshot: Option<Snapshot>,
    /// Effects that were begun and have no result.
    pub intents: Vec<Place>,
    /// Each tool and subject that a person approved for the whole session.
    pub approved: Vec<(Text, Text)>,
    /// Each question that was parked, with its answer if it has one.
    pub questions: Vec<(Place, Option<Response>)>,
    /// Whether the team has had any effect, and any since the last snapshot.
    pub has_acted: bool,
    pub is_unsaved: bool,
    /// The workspace was restored, and no agent has been told.
    pub owes_notice: bool,
    snapshots: u32,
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
    pub ran: Option<Arc<Ran>>,
    pub response: Option<Response>,
    /// That of its last finished round.
    pub conversation: Text,
    pub is_snapshotted: bool,
    /// The diff at its last snapshot, and how many snapshots came before that.
    pub diff: Option<(u32, Text)>,
    /// From the last round that ended.
    pub output: Option<Output>,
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
    /// `step` and `grader` are positions in the variant.
    Command {
        step: usize,
        place: Place,
    },
    Snapshot(Place),
    Approval {
        step: usize,
        place: Place,
    },
    Grade {
        grader: usize,
    },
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
                (step.ran, step.response, step.is_snapshotted) = (None, None, false);
                step.turns.clear();
            }
            Event::TurnStarted(turn) => {
                let state = TurnState { turn: turn.clone(), reply: Text::default(), stop: None };
                let step = self.step_mut(&turn.key.step);
                step.turns.push(state);
                step.is_snapshotted = false;
            }
            Event::Decided(decision) => {
                if decision.has_effect && decision.permits() {
                    self.intents.push(decision.place.clone());
                    (self.has_acted, self.is_unsaved) = (true, true);
                }
                if decision.approval == Some(Approval::Session) {
                    self.approved.push((decision.tool.clone(), decision.subject.clone()));
                }
            }
            Event::Called(call) => self.answer(&call.place, &call.answer),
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
                let note = step.response.iter().map(|response| response.text.clone());
                let replies: Vec<Text> = step.turns.iter().map(|turn| turn.reply.clone()).chain(note).collect();
                step.conversation = step.turns.last().map(|turn| turn.turn.conversation.clone()).unwrap_or_default();
                let text = || if let [only] = &replies[..] { only.clone() } else { replies.join("\n\n").into() };
                step.output = Some(step.ran.clone().map_or_else(|| Output::Text(text()), Output::Command));
                step.stop = step.turns.last().and_then(|turn| turn.stop);
                (step.progress, step.verdict) = (Progress::Ended, *verdict);
                step.feedback.clear();
            }
            Event::Revised { requests, rerun } => {
                for (review, executor) in requests {
                    let text = self.step_mut(review).text();
                    self.step_mut(executor).feedback.push((review.clone(), text));
                }
                rerun.iter().for_each(|step| self.step_mut(step).progress = Progress::Waiting);
            }
            Event::Asked(question) => self.questions.push((question.place.clone(), None)),
            Event::Answered { place, response } => self.questions.push((place.clone(), Some(response.clone()))),
            Event::Saved(snapshot) => (self.snapshot, self.is_unsaved) = (Some(snapshot.clone()), false),
            Event::Forked { .. } => self.has_acted = false,
            Event::Restored => self.restore(),
            Event::SentToReview { steps, text } => {
                for step in steps {
                    let step = self.step_mut(step);
                    step.conversation =
                        step.turns.last().map(|turn| turn.turn.conversation.clone()).unwrap_or_default();
                    (step.progress, step.output) = (Progress::Ended, Some(Output::Text(text.clone())));
                }
                let diff = self.snapshot.as_ref().map(|snapshot| (self.snapshots, snapshot.diff.clone()));
                steps.iter().take(1).for_each(|step| self.step_mut(step).diff = diff.clone());
            }
            Event::Concluded { outcome, output } => self.conclusion = Some((*outcome, output.clone())),
            Event::Scored { grader, digest, .. } => {
                self.scored.retain(|(name, _)| name != grader);
                self.scored.push((grader.clone(), *digest));
            }
            _ => {}
        }
    }

    /// An agent whose turn had ended, with its work not yet in a snapshot, gets the turn back.
    fn restore(&mut self) {
        let unsaved = self.steps.iter_mut().filter(|step| step.progress == Progress::Running && !step.is_snapshotted);
        for turn in unsaved.filter_map(|step| step.turns.last_mut()).filter(|_| self.is_unsaved) {
            turn.stop.take_if(|stop| *stop == Stop::Replied);
        }
        (self.owes_notice, self.is_unsaved) = (true, false);
    }

    fn answer(&mut self, place: &Place, answer: &Answer) {
        self.intents.retain(|intent| intent != place);
        if let Some((reply, _)) = answer.billed().filter(|_| self.conclusion.is_none()) {
            self.model_calls += 1;
            self.tokens = self.tokens.saturating_add(reply.usage.map_or(0, |usage| usage.total()));
        }
        match answer {
            Answer::Model { reply, .. } => {
                if let Some(turn) = self.step_mut(&place.turn.step).turns.last_mut() {
                    turn.reply = text_of(&reply.parts);
                }
            }
            Answer::Command(ran) => self.step_mut(&place.turn.step).ran = Some(ran.clone()),
            Answer::Snapshot(snapshot) => {
                let diff = Some((self.snapshots, snapshot.diff.clone()));
                (self.snapshot, self.snapshots, self.is_unsaved) = (Some(snapshot.clone()), self.snapshots + 1, false);
                let step = self.step_mut(&place.turn.step);
                (step.is_snapshotted, step.diff) = (true, diff);
            }
            Answer::Notice(_) => self.owes_notice = false,
            Answer::Response(response) => self.step_mut(&place.turn.step).response = Some(response.clone()),
            Answer::Tool { .. } | Answer::Tools(_) | Answer::Trimmed | Answer::Summary { .. } => {}
        }
    }

    pub fn work(&self, brief: &Brief) -> Vec<Work> {
        if self.status != Status::Running {
            return Vec::new();
        }
        if self.conclusion.is_some() {
            // Graders share the workspace, so they take turns.
            return Vec::from_iter(self.due_graders(brief).next().map(|grader| Work::Grade { grader }));
        }
        let work_of = |(position, step): (usize, &troupe_scenarios::Step)| {
            let known = self.step(&step.name).filter(|known| known.progress == Progress::Running)?;
            let place = |call| Place::outside_turns(step.name.clone(), known.round, call);
            match (&step.kind, known.turns.last()) {
                (_, Some(last)) if last.stop.is_none() => Some(Work::Turn(last.turn.clone())),
                (StepKind::Run { .. }, _) if known.ran.is_none() => {
                    Some(Work::Command { step: position, place: place(0) })
                }
                (StepKind::Approve(_), _) if known.response.is_none() => {
                    Some(Work::Approval { step: position, place: place(0) })
                }
                (StepKind::Agent(_), None) => None,
                _ => {
                    (step.writes && !known.is_snapshotted).then(|| Work::Snapshot(place(1 + known.turns.len() as u32)))
                }
            }
        };
        brief.flow().steps.iter().enumerate().filter_map(work_of).collect()
    }

    /// The positions of the graders that have not judged the trial as they stand now.
    pub(crate) fn due_graders(&self, brief: &Brief) -> impl Iterator<Item = usize> {
        let crate::Panel { variant, digests } = &brief.panel;
        (0..digests.len()).filter(|at| !self.scored.contains(&(variant.graders[*at].name.clone(), digests[*at])))
    }

    pub(crate) fn step(&self, name: &str) -> Option<&StepState> {
        self.steps.iter().find(|step| *step.name == *name)
    }

    pub(crate) fn output(&self, step: &str) -> Option<Output> {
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

impl StepState {
    pub fn text(&self) -> Text {
        self.output.as_ref().map(Output::text).unwrap_or_default()
    }
}
