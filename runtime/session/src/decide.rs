//! Which events follow from a state: the walk through the flow, revisions, the conclusion and the scores.

use crate::{
    Approval, Brief, Event, Outcome, Part, State, Status, Stop, Text, Turn, TurnKey, Verdict,
    state::{Progress, StepState},
};
use std::sync::Arc;
use troupe_scenarios::{AgentStep, Problem, Step, StepKind};

/// The next events. Apply them and ask again, until there are none and only [`State::work`] is left.
pub fn decide(state: &State, brief: &Brief) -> Vec<Event> {
    let decided = match &state.conclusion {
        _ if state.status != Status::Running => Ok(Vec::new()),
        Some((_, output)) => Ok(grade(state, brief, output)),
        None => walk(state, brief),
    };
    match decided {
        Ok(events) => events,
        // Work under way is paid for, so it finishes first.
        Err(_) if !state.work(brief).is_empty() => Vec::new(),
        Err(problem) => vec![Event::Failed { error: problem.message.into() }],
    }
}

/// The events that close a turn. Sparks leave in reverse order.
pub fn end_turn(brief: &Brief, turn: &Turn, stop: Stop) -> Vec<Event> {
    let agent = brief.trial.variant.agents.iter().find(|agent| agent.name == turn.agent);
    let sparks = agent.into_iter().flat_map(|agent| agent.stack.sparks().iter().rev());
    let removed = sparks.map(|spark| Event::SparkRemoved { turn: turn.key.clone(), spark: spark.id.clone() });
    [Event::TurnEnded { turn: turn.key.clone(), stop }].into_iter().chain(removed).collect()
}

fn walk(state: &State, brief: &Brief) -> Result<Vec<Event>, Problem> {
    let (steps, unstarted) = (&brief.flow().steps, StepState::default());
    let known: Vec<&StepState> = steps.iter().map(|step| state.step(&step.name).unwrap_or(&unstarted)).collect();
    let ended = |step: usize| known[step].progress == Progress::Ended;
    // A step is held when it depends on a review that has not approved.
    let mut held = vec![false; steps.len()];
    let mut events = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let objects =
            |need: usize| steps[need].gives_verdict() && ended(need) && known[need].verdict != Some(Verdict::Approve);
        held[index] = step.needs.iter().any(|need| held[*need] || objects(*need));
        let ready = || {
            step.needs.iter().all(|need| ended(*need)) && step.after.iter().all(|other| ended(*other) || held[*other])
        };
        match known[index].progress {
            Progress::Running => events.extend(advance(state, brief, step, known[index])?),
            Progress::Waiting if state.spent.is_none() && !held[index] && ready() => {
                events.push(Event::StepStarted {
                    step: step.name.clone(),
                    round: known[index].round + 1,
                    stage: step.stage,
                });
            }
            _ => {}
        }
    }
    if !events.is_empty() || !state.work(brief).is_empty() {
        return Ok(events);
    }
    // Only a flow at rest is revised, so the result does not depend on which review arrived first.
    Ok(vec![revise(state, steps, &known).unwrap_or_else(|| conclude(state, brief, &known, &held))])
}

/// The next turn of a running step, or its end.
fn advance(state: &State, brief: &Brief, step: &Step, known: &StepState) -> Result<Vec<Event>, Problem> {
    let end = |verdict| {
        let is_saved = known.is_snapshotted || !step.writes;
        Ok(Vec::from_iter(is_saved.then(|| Event::StepEnded { step: step.name.clone(), round: known.round, verdict })))
    };
    let agent = match (&step.kind, &known.response) {
        (StepKind::Agent(agent), _) => agent,
        (StepKind::Approve(_), None) => return Ok(Vec::new()),
        (_, response) => {
            return end(response
                .as_ref()
                .filter(|response| response.approval != Approval::Denied)
                .map(|_| Verdict::Approve));
        }
    };
    let Some(last) = known.turns.last() else {
        return Ok(start_turn(brief, step, agent, known, brief.prompt(state, step, agent)?));
    };
    if matches!(last.stop, None | Some(Stop::Spent(_))) {
        return Ok(Vec::new());
    }
    let verdict = step.is_review().then(|| Verdict::read(&last.reply)).flatten();
    if step.is_review() && verdict.is_none() && known.turns.len() == 1 {
        return Ok(start_turn(brief, step, agent, known, Brief::verdict_prompt()?));
    }
    end(verdict)
}

fn start_turn(brief: &Brief, step: &Step, cast: &AgentStep, known: &StepState, prompt: Text) -> Vec<Event> {
    let agent = &brief.trial.variant.agents[cast.agent];
    let key =
        TurnKey { session: 0, step: step.name.clone(), round: known.round, copy: 0, turn: known.turns.len() as u32 };
    let conversation =
        if cast.fresh { format!("{}@{}#{}", agent.name, step.name, known.round).into() } else { agent.name.clone() };
    let applied =
        agent.stack.sparks().iter().map(|spark| Event::SparkApplied { turn: key.clone(), spark: spark.id.clone() });
    let turn = Turn {
        key: key.clone(),
        agent: agent.name.clone(),
        conversation,
        phase: step.phase(),
        prompt: vec![Part::Text(prompt)],
        tools: brief.tools[cast.agent].clone(),
    };
    applied.chain([Event::TurnStarted(Arc::new(turn))]).collect()
}

fn revise(state: &State, steps: &[Step], known: &[&StepState]) -> Option<Event> {
    let requests: Vec<(&Step, usize)> = (steps.iter().zip(known))
        .filter(|(_, known)| known.progress == Progress::Ended && known.verdict == Some(Verdict::Revise))
        .filter_map(|(review, known)| {
            review.revises.filter(|(_, most)| known.round < *most).map(|(executor, _)| (review, executor))
        })
        .collect();
    let reruns =
        |index: usize| requests.iter().any(|(_, from)| *from == index || steps[index].ancestors.contains(from));
    (state.spent.is_none() && !requests.is_empty()).then(|| Event::Revised {
        requests: requests
            .iter()
            .map(|(review, executor)| (review.name.clone(), steps[*executor].name.clone()))
            .collect(),
        rerun: (0..steps.len()).filter(|index| reruns(*index)).map(|index| steps[index].name.clone()).collect(),
    })
}

fn conclude(state: &State, brief: &Brief, known: &[&StepState], held: &[bool]) -> Event {
    let flow = brief.flow();
    // A step that ran out of turns has no output, and an earlier step's plan does not stand in for it.
    let last = |wanted: fn(&Step) -> bool| (0..known.len()).rfind(|index| wanted(&flow.steps[*index]) && !held[*index]);
    let result = flow.result.or_else(|| last(Step::is_work)).or_else(|| last(|_| true)).map(|index| known[index]);
    let mut reviews = flow.steps.iter().zip(known).filter(|(step, _)| step.gives_verdict()).peekable();
    let outcome = match (state.spent, result.and_then(|result| result.stop)) {
        (Some(limit), _) => Outcome::Spent(limit),
        (_, Some(Stop::Refused)) => Outcome::Refused,
        (_, Some(Stop::Truncated)) => Outcome::Truncated,
        _ if reviews.peek().is_none() => Outcome::Done,
        _ if reviews.all(|(_, known)| known.progress == Progress::Ended && known.verdict == Some(Verdict::Approve)) => {
            Outcome::Approved
        }
        _ => Outcome::Unapproved,
    };
    Event::Concluded { outcome, output: result.map(StepState::text).unwrap_or_default() }
}

/// Scores all that can be told from the output. The other graders are [`crate::Work`].
fn grade(state: &State, brief: &Brief, output: &Text) -> Vec<Event> {
    let mut due = state.due_graders(brief).peekable();
    if due.peek().is_none() {
        return vec![Event::Completed];
    }
    let scope = brief.grading_scope(state);
    due.filter_map(|position| {
        Some(brief.scored(position, brief.panel.variant.graders[position].grade(output, &scope)?))
    })
    .collect()
}

/// Gives up all that stands between a failed trial and its next review. If there is none, the trial is just tried again.
pub fn send_to_review(state: &State, brief: &Brief, error: Text) -> Vec<Event> {
    let steps = &brief.flow().steps;
    let known = |step: &Step| state.step(&step.name);
    let is_open = |step: &&Step| known(step).is_none_or(|known| known.progress != Progress::Ended);
    let Some(review) = steps.iter().filter(is_open).find(|step| step.is_review() && state.conclusion.is_none()) else {
        return Vec::new();
    };
    // A person's approval is never given up.
    let given_up = review.ancestors.iter().map(|ancestor| &steps[*ancestor]).filter(is_open);
    if given_up.clone().any(Step::gives_verdict) {
        return Vec::new();
    }
    let open_turns = given_up.clone().filter_map(|step| known(step)?.turns.last()).filter(|turn| turn.stop.is_none());
    let ended = open_turns.flat_map(|turn| end_turn(brief, &turn.turn, Stop::Abandoned));
    let steps: Vec<Text> = given_up.map(|step| step.name.clone()).collect();
    ended.chain((!steps.is_empty()).then(|| Event::SentToReview { steps, text: Brief::failure(error) })).collect()
}
