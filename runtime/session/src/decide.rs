//! Which events follow from a state: the walk through the flow, revisions, the conclusion and the scores.

use crate::{
    Approval, Brief, Event, Outcome, Product, State, Status, Stop, Text, Verdict,
    casting::{self, Casting},
    prompts,
    state::{Progress, StepState},
};
use troupe_scenarios::{Problem, Step, StepKind};

/// The next events. Apply them and ask again, until there are none and only [`State::work`] is left.
pub fn decide(state: &State, brief: &Brief) -> Vec<Event> {
    let decided = match &state.conclusion {
        _ if state.status != Status::Running => Ok(Vec::new()),
        Some((_, output)) => Ok(grade(state, brief, output)),
        None if state.command().is_some() => {
            Ok(Vec::from_iter(state.printed.clone().map(|output| Event::Concluded { outcome: Outcome::Done, output })))
        }
        None => walk(state, brief),
    };
    match decided {
        Ok(events) => events,
        // Work under way is paid for, so it finishes first.
        Err(_) if !state.work(brief).is_empty() => Vec::new(),
        Err(problem) => vec![Event::Failed { error: problem.message.into() }],
    }
}

fn walk(state: &State, brief: &Brief) -> Result<Vec<Event>, Problem> {
    let (steps, unstarted) = (&brief.flow().steps, StepState::default());
    let known: Vec<&StepState> = steps.iter().map(|step| state.step(&step.name).unwrap_or(&unstarted)).collect();
    let ended = |step: usize| known[step].progress == Progress::Ended;
    // A step is held when it depends on a review that has not approved, or on a malformed reply.
    let mut held = vec![false; steps.len()];
    let mut events = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let objects = |need: usize| {
            known[need].ended_as(&Product::Malformed) || (ended(need) && is_unapproved(&steps[need], known[need]))
        };
        held[index] = step.needs.iter().any(|need| held[*need] || objects(*need));
        let ready = || {
            step.needs.iter().all(|need| ended(*need)) && step.after.iter().all(|other| ended(*other) || held[*other])
        };
        match known[index].progress {
            Progress::Running => events.extend(advance(state, brief, step, known[index])?),
            Progress::Waiting if state.spent.is_none() && !held[index] && ready() => {
                let (name, round) = (step.name.clone(), known[index].round + 1);
                let runs = brief.runs(state, step)?;
                events.push(Event::StepStarted { step: name, round, stage: step.stage.filter(|_| runs) });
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

fn is_unapproved(step: &Step, known: &StepState) -> bool {
    step.gives_verdict()
        && !known.ended_as(&Product::Skipped)
        && (known.progress, known.verdict) != (Progress::Ended, Some(Verdict::Approve))
}

/// The next turns of a running step, or its end.
fn advance(state: &State, brief: &Brief, step: &Step, known: &StepState) -> Result<Vec<Event>, Problem> {
    let is_skipped = known.seats.is_empty() && !brief.runs(state, step)?;
    let (product, verdict) = match (&step.kind, &known.response) {
        _ if is_skipped => {
            return Ok(vec![Event::StepEnded {
                step: step.name.clone(),
                round: known.round,
                product: Product::Skipped,
                verdict: None,
            }]);
        }
        (StepKind::Agent(cast), _) => match (Casting { state, brief, step, cast, known }).advance()? {
            casting::Progress::Turns(events) => return Ok(events),
            casting::Progress::Over(product, verdict) => (product, verdict),
        },
        (StepKind::Vote(vote), _) => {
            let ballots = vote
                .among
                .iter()
                .filter_map(|voted| state.output(&brief.flow().steps[*voted].name))
                .flat_map(|output| output.ballots());
            let seed = brief.trial.variant.agents.iter().find_map(|agent| agent.settings.seed).unwrap_or(0);
            let seed = troupe_scenarios::Digest(brief.trial.seed(seed, &step.name, 0));
            (Product::Chosen(vote.count(ballots.collect(), seed, &brief.step_scope(state, step))?), None)
        }
        (StepKind::Approve(_), None) => return Ok(Vec::new()),
        (_, response) => (
            Product::Own,
            response.as_ref().filter(|response| response.approval != Approval::Denied).map(|_| Verdict::Approve),
        ),
    };
    let is_saved = !state.owes_snapshot(step, known);
    Ok(Vec::from_iter(is_saved.then(|| Event::StepEnded {
        step: step.name.clone(),
        round: known.round,
        product,
        verdict,
    })))
}

fn revise(state: &State, steps: &[Step], known: &[&StepState]) -> Option<Event> {
    let requests: Vec<(&Step, usize)> = (steps.iter().zip(known))
        .filter(|(_, known)| known.progress == Progress::Ended && known.verdict == Some(Verdict::Revise))
        .filter_map(|(review, known)| {
            review
                .revises
                .filter(|(_, most)| known.round - known.earlier_rounds < *most)
                .map(|(executor, _)| (review, executor))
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
    let last = |wanted: fn(&Step) -> bool| {
        (0..known.len())
            .rfind(|index| wanted(&flow.steps[*index]) && !held[*index] && !known[*index].ended_as(&Product::Skipped))
    };
    let result = flow.result.or_else(|| last(Step::is_work)).or_else(|| last(|_| true)).map(|index| known[index]);
    let mut reviews = flow
        .steps
        .iter()
        .zip(known)
        .filter(|(step, known)| step.gives_verdict() && !known.ended_as(&Product::Skipped))
        .peekable();
    let outcome = match (state.spent, result.and_then(|result| result.stop)) {
        (Some(limit), _) => Outcome::Spent(limit),
        _ if known.iter().any(|known| known.ended_as(&Product::Malformed)) => Outcome::Malformed,
        (_, Some(Stop::Refused)) => Outcome::Refused,
        (_, Some(Stop::Truncated)) => Outcome::Truncated,
        _ if reviews.peek().is_none() => Outcome::Done,
        _ if reviews.any(|(step, known)| is_unapproved(step, known)) => Outcome::Unapproved,
        _ => Outcome::Approved,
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
    let open_turns = given_up
        .clone()
        .filter_map(known)
        .flat_map(StepState::turns)
        .chain(&state.delegated)
        .filter(|turn| turn.stop.is_none());
    let ended = open_turns.flat_map(|turn| brief.close_turn(&turn.turn, Stop::Abandoned));
    let steps: Vec<Text> = given_up.map(|step| step.name.clone()).collect();
    ended.chain((!steps.is_empty()).then(|| Event::SentToReview { steps, text: prompts::failure(error) })).collect()
}
