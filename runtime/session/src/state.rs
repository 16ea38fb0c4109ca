//! What a session knows: the fold of its trial's events.

pub(crate) use crate::step_state::{Progress, StepState, TurnState};
use crate::{
    Answer, Approval, Brief, Event, Limit, Outcome, Place, Product, Request, Response, Snapshot, Stop, Text, Turn,
    TurnKey, text_of,
};
use serde::{Deserialize, Serialize};
use std::{collections::HashMap, sync::Arc};
use troupe_scenarios::{Digest, Output, Stage, Step, StepKind};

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
            Event::Started { .. } | Event::Prompted | Event::Requested(_) => Self::Running,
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
    /// In a chat: the latest, with how many there have been.
    pub request: Option<Arc<Request>>,
    requests: u32,
    /// What the command of that request printed.
    pub(crate) printed: Option<Text>,
    pub model_calls: u32,
    pub tokens: u64,
    pub conclusion: Option<(Outcome, Text)>,
    pub snapshot: Option<Snapshot>,
    /// Those since that snapshot.
    checkpoints: Vec<Snapshot>,
    /// The rest of its files, if it has had no effect since they were packed.
    pub luggage: Option<Snapshot>,
    /// The intents whose effects on the workspace were lost with it.
    pub undone: Vec<Place>,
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
    /// The files are a person's own, so no snapshot is taken of them.
    is_in_place: bool,
    pub(crate) spent: Option<Limit>,
    /// By name, so that the fold needs no flow and outlives a change of it.
    pub(crate) steps: Vec<StepState>,
    /// Each grader that has judged, with its digest and whether it gave a score.
    scored: Vec<(Text, Digest, bool)>,
    /// A grader's name, each time that it gave no score.
    unscored: Vec<Text>,
    /// Each with the number of the last request that it spoke in.
    conversations: HashMap<Text, u32>,
    /// The turns of delegates whose parents have yet to take their replies.
    pub(crate) delegated: Vec<TurnState>,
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
    /// That of [`State::command`].
    Shell,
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
            Event::Started { attempt, .. } => {
                self.attempt = *attempt;
                // A grader that gave no score gets another chance.
                self.scored.retain(|(.., has_score)| *has_score);
            }
            Event::StepStarted { step, round, stage } => {
                self.stage = stage.or(self.stage);
                let step = self.step_mut(step);
                (step.round, step.progress, step.verdict) = (*round, Progress::Running, None);
                (step.ran, step.response, step.is_snapshotted) = (None, None, false);
                step.seats.clear();
            }
            Event::TurnStarted(turn) => {
                let state = TurnState { turn: turn.clone(), reply: Text::default(), stop: None };
                self.conversations.insert(turn.conversation.clone(), self.requests);
                match turn.delegation {
                    Some(_) => self.delegated.push(state),
                    None => self.step_mut(&turn.key.step).begin(state),
                }
            }
            Event::Decided(decision) => {
                if decision.has_effect && decision.permits() {
                    self.intents.push(decision.place.clone());
                    self.undone.retain(|place| *place != decision.place);
                    self.luggage = None;
                    (self.has_acted, self.is_unsaved) = (true, !self.is_in_place);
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
                if let Some(turn) = self.turn_mut(turn) {
                    turn.stop = Some(*stop);
                }
            }
            Event::StepEnded { step, product, verdict, .. } => self.step_mut(step).end(product, *verdict),
            Event::Revised { requests, rerun } => {
                for (review, executor) in requests {
                    let text = self.step_mut(review).text();
                    self.step_mut(executor).feedback.push((review.clone(), text));
                }
                rerun.iter().for_each(|step| self.step_mut(step).progress = Progress::Waiting);
            }
            Event::Asked(question) => self.questions.push((question.place.clone(), None)),
            Event::Answered { place, response } => self.questions.push((place.clone(), Some(response.clone()))),
            Event::Saved(snapshot) => self.save(snapshot),
            Event::Checkpoint(checkpoint) => self.checkpoints.push(checkpoint.clone()),
            Event::Packed(luggage) => self.luggage = Some(luggage.clone()),
            Event::Forked { .. } => self.has_acted = false,
            Event::Restored => self.restore(),
            Event::Prompted => self.start_over(None),
            Event::Requested(request) => self.start_over(Some(request.clone())),
            Event::SentToReview { steps, text } => {
                steps.iter().for_each(|step| self.step_mut(step).end(&Product::Chosen(text.clone()), None));
                self.delegated.clear();
                let diff = self.snapshot.as_ref().map(|snapshot| (self.snapshots, snapshot.diff.clone()));
                steps.iter().take(1).for_each(|step| self.step_mut(step).diff = diff.clone());
            }
            Event::Concluded { outcome, output } => self.conclusion = Some((*outcome, output.clone())),
            Event::Scored { grader, digest, score, .. } => {
                self.scored.retain(|(name, ..)| name != grader);
                self.scored.push((grader.clone(), *digest, score.is_some()));
                self.unscored.extend(score.is_none().then(|| grader.clone()));
            }
            _ => {}
        }
    }

    fn start_over(&mut self, request: Option<Arc<Request>>) {
        let Self {
            attempt,
            approved,
            conversations,
            requests,
            steps,
            snapshot,
            snapshots,
            has_acted,
            is_unsaved,
            owes_notice,
            ..
        } = std::mem::take(self);
        let unstarted =
            |StepState { name, round, .. }| StepState { name, round, earlier_rounds: round, ..StepState::default() };
        *self = Self {
            is_in_place: request.as_ref().is_none_or(|request| request.is_in_place),
            steps: steps.into_iter().map(unstarted).collect(),
            requests: requests + 1,
            request,
            attempt,
            approved,
            conversations,
            snapshot,
            snapshots,
            has_acted,
            is_unsaved,
            owes_notice,
            ..Self::default()
        };
    }

    /// Whether `conversation` has had a turn at all, and whether one since the latest request.
    pub(crate) fn has_spoken(&self, conversation: &Text) -> (bool, bool) {
        let last = self.conversations.get(conversation);
        (last.is_some(), last == Some(&self.requests))
    }

    /// A person's own command, and the place of its call.
    pub fn command(&self) -> Option<(&str, Place)> {
        Some((self.request.as_ref()?.command()?, Place::outside_turns("!".into(), self.requests, 0)))
    }

    /// What makes the workspace again, each laid over the last, from its base.
    pub fn layers(&self) -> Vec<Snapshot> {
        self.snapshot.iter().chain(&self.checkpoints).chain(&self.luggage).cloned().collect()
    }

    fn save(&mut self, snapshot: &Snapshot) {
        (self.snapshot, self.checkpoints, self.is_unsaved) = (Some(snapshot.clone()), Vec::new(), false);
    }

    /// An agent whose turn had ended, with its work not yet in a snapshot, gets the turn back.
    fn restore(&mut self) {
        let unsaved = self.steps.iter_mut().filter(|step| step.progress == Progress::Running && !step.is_snapshotted);
        for turn in
            unsaved.flat_map(|step| &mut step.seats).filter_map(|turns| turns.last_mut()).filter(|_| self.is_unsaved)
        {
            turn.stop.take_if(|stop| *stop == Stop::Replied);
        }
        (self.owes_notice, self.is_unsaved, self.undone) = (true, !self.checkpoints.is_empty(), self.intents.clone());
    }

    fn answer(&mut self, place: &Place, answer: &Answer) {
        self.intents.retain(|intent| intent != place);
        self.delegated
            .retain(|child| child.turn.delegation.as_ref().is_none_or(|delegation| delegation.parent != *place));
        if let Some((reply, _)) = answer.billed().filter(|_| self.conclusion.is_none()) {
            self.model_calls += 1;
            self.tokens = self.tokens.saturating_add(reply.usage.map_or(0, |usage| usage.total()));
        }
        match answer {
            Answer::Model { reply, .. } => {
                if let Some(turn) = self.turn_mut(&place.turn) {
                    turn.reply = text_of(&reply.parts);
                }
            }
            Answer::Command(ran) => self.step_mut(&place.turn.step).ran = Some(ran.clone()),
            Answer::Snapshot(snapshot) => {
                let diff = Some((self.snapshots, snapshot.diff.clone()));
                self.save(snapshot);
                self.snapshots += 1;
                let step = self.step_mut(&place.turn.step);
                (step.is_snapshotted, step.diff) = (true, diff);
            }
            Answer::Notice(_) => self.owes_notice = false,
            Answer::Response(response) => self.step_mut(&place.turn.step).response = Some(response.clone()),
            Answer::Tool { result, .. } if place.is_outside_turns() => self.printed = Some(result.output.clone()),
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
        if self.command().is_some() {
            return Vec::from_iter(self.printed.is_none().then_some(Work::Shell));
        }
        let mut work = Vec::from_iter(
            self.delegated.iter().filter(|child| child.stop.is_none()).map(|child| Work::Turn(child.turn.clone())),
        );
        for (position, step) in brief.flow().steps.iter().enumerate() {
            let Some(known) = self.step(&step.name).filter(|known| known.progress == Progress::Running) else {
                continue;
            };
            let place = |call| Place::outside_turns(step.name.clone(), known.round, call);
            let open: Vec<Work> =
                known.turns().filter(|last| last.stop.is_none()).map(|last| Work::Turn(last.turn.clone())).collect();
            match step.kind {
                _ if !open.is_empty() => work.extend(open),
                StepKind::Run { .. } if known.ran.is_none() => {
                    work.push(Work::Command { step: position, place: place(0) })
                }
                StepKind::Approve(_) if known.response.is_none() => {
                    work.push(Work::Approval { step: position, place: place(0) })
                }
                _ if self.owes_snapshot(step, known) => {
                    work.push(Work::Snapshot(place(1 + known.seats.iter().map(Vec::len).sum::<usize>() as u32)))
                }
                _ => {}
            }
        }
        work
    }

    pub(crate) fn owes_snapshot(&self, step: &Step, known: &StepState) -> bool {
        step.writes && !known.is_snapshotted && !self.is_in_place
    }

    pub fn delegated(&self, key: &TurnKey) -> Option<&TurnState> {
        self.delegated.iter().find(|child| child.turn.key == *key)
    }

    /// A turn that is under way, and its reply so far.
    pub fn under_way(&self, key: &TurnKey) -> Option<&TurnState> {
        self.delegated(key).or_else(|| self.step(&key.step)?.turns().find(|last| last.turn.key == *key))
    }

    /// How many times a grader has given no score.
    pub fn failures_of(&self, grader: &str) -> u32 {
        self.unscored.iter().filter(|name| ***name == *grader).count() as u32
    }

    fn turn_mut(&mut self, key: &TurnKey) -> Option<&mut TurnState> {
        match key.session {
            0 => self.steps.iter_mut().find(|step| step.name == key.step)?.turn_mut(key),
            _ => self.delegated.iter_mut().find(|child| child.turn.key == *key),
        }
    }

    /// The positions of the graders that have not judged the trial as they stand now.
    pub(crate) fn due_graders(&self, brief: &Brief) -> impl Iterator<Item = usize> {
        let crate::Panel { variant, digests } = &brief.panel;
        (0..digests.len()).filter(|at| {
            !self.scored.iter().any(|(name, digest, _)| *name == variant.graders[*at].name && *digest == digests[*at])
        })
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
