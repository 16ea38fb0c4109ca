//! Walks flows with made-up replies, and checks the path that each takes.

use crate::*;
use proptest::prelude::*;
use std::sync::Arc;
use troupe_scenarios::{Digest, Outline, Plan, Recipe};

fn brief(flow: &str) -> Brief {
    let text = format!(
        "providers: {{s: {{api: scripted}}}}\n\
         agents: {{a: {{model: s/a}}, b: {{model: s/b, sparks: [planning, analyst]}}, c: {{model: s/c}}}}\n\
         tasks: [Add.]\ngraders: {{g: {{contains: work}}}}\nflow: {flow}"
    );
    let plan = Plan::new(Outline::new(Recipe::new("test.yaml", "/".into(), text, &[]), None).unwrap()).unwrap();
    let panel = Panel { variant: plan.variants[0].clone(), digests: vec![Digest(1)] };
    Brief::new(plan.trials().next().unwrap(), vec![Vec::new(); 3], panel).unwrap()
}

/// `pick` chooses which open turn ends next.
fn walk(brief: &Brief, reply: impl Fn(&TurnKey) -> (String, Stop), mut pick: impl FnMut(usize) -> usize) -> Vec<Event> {
    let (mut state, mut events) = (State::default(), Vec::new());
    while state.status == Status::Running {
        let mut next = decide(&state, brief);
        if next.is_empty() {
            let work = state.work(brief);
            let Work::Turn(turn) = &work[pick(work.len())] else { unreachable!() };
            let (text, stop) = reply(&turn.key);
            let reply = Reply { parts: vec![Part::Text(text.into())], finish: Finish::Done, usage: None };
            let answer = Answer::Model { model: "m".into(), reply, cost: None };
            let place = Place { turn: turn.key.clone(), call: 0 };
            next.push(Event::Called(Arc::new(Call { place, request: Digest(0), duration_ms: 0, answer })));
            next.extend(brief.close_turn(turn, stop));
        }
        next.iter().for_each(|event| state.apply(event));
        events.extend(next);
    }
    events
}

/// Reviews give `verdicts` in order of round and turn; every other step says `work STEP ROUND`.
fn replies(verdicts: &[&[&str]]) -> impl Fn(&TurnKey) -> (String, Stop) {
    move |key| match &*key.step {
        step if step.starts_with("review") => {
            (verdicts[key.round as usize - 1][key.turn as usize].to_owned(), Stop::Replied)
        }
        step => (format!("work {step} {}", key.round), Stop::Replied),
    }
}

fn path(events: &[Event]) -> String {
    let word = |event: &Event| match event {
        Event::TurnStarted(turn) => Some(turn.key.step.to_string()),
        Event::Concluded { outcome, output } => Some(format!("=> {outcome}: {output}")),
        _ => None,
    };
    events.iter().filter_map(word).collect::<Vec<_>>().join(" ")
}

fn prompts(events: &[Event]) -> Vec<(String, String)> {
    let prompt = |event: &Event| match event {
        Event::TurnStarted(turn) => {
            Some((format!("{}{}", turn.key.step, turn.key.round), text_of(&turn.prompt).to_string()))
        }
        _ => None,
    };
    events.iter().filter_map(prompt).collect()
}

const APPROVE: &[&str] = &["VERDICT: approve"];
const REVISE: &[&str] = &["Too short.\nVERDICT: revise"];

#[test]
fn verdicts_steer_the_flow() {
    let team = "{plan: a, execute: b, review: c}";
    let cases: [(&str, &[&[&str]], &str); 7] = [
        (team, &[APPROVE], "plan execute review => approved: work execute 1"),
        (team, &[REVISE, APPROVE], "plan execute review execute review => approved: work execute 2"),
        (team, &[REVISE; 3], "plan execute review execute review execute review => unapproved: work execute 3"),
        (team, &[&["Nice.", "approve"]], "plan execute review review => approved: work execute 1"),
        (team, &[&["Nice.", "Lovely."]], "plan execute review review => unapproved: work execute 1"),
        (
            "{execute: a, tidy: b, review: c, ship: a}",
            &[REVISE, APPROVE],
            "execute tidy review execute tidy review ship => approved: work ship 1",
        ),
        (
            "{draft: a, review: {agent: c, max_rounds: 1}, ship: a}",
            &[REVISE],
            "draft review => unapproved: work draft 1",
        ),
    ];
    for (flow, verdicts, expected) in cases {
        assert_eq!(path(&walk(&brief(flow), replies(verdicts), |_| 0)), expected, "{flow}");
    }
}

#[test]
fn prompts_carry_the_task_the_needed_outputs_and_the_review() {
    let prompts = prompts(&walk(&brief("{plan: a, execute: b, review: c}"), replies(&[REVISE, APPROVE]), |_| 0));
    assert_eq!(prompts[0].1, "Add.");
    assert_eq!(prompts[1].1, "Add.\n\n## Output of the step `plan`\n\nwork plan 1");
    assert!(prompts[2].1.starts_with("Add.\n\n## Output of the step `execute`\n\nwork execute 1\n\n## Your review"));
    assert!(prompts[3].1.starts_with("## The step `review` asks for changes\n\nToo short."), "{}", prompts[3].1);
}

#[test]
fn a_fresh_step_is_told_everything_again() {
    let events = walk(&brief("{execute: {agent: a, fresh: true}, review: c}"), replies(&[REVISE, APPROVE]), |_| 0);
    assert!(prompts(&events)[2].1.starts_with("Add.\n\n## Your last result\n\nwork execute 1\n\n## The step `review`"));
    assert_eq!(conversation(&events, "a@execute#2", None).len(), 2);
    assert_eq!(conversation(&events, "c", None).len(), 4);
}

#[test]
fn a_spent_limit_is_graded_without_borrowing_the_plan() {
    let reply = |key: &TurnKey| {
        ("work".to_owned(), if &*key.step == "plan" { Stop::Replied } else { Stop::Spent(Limit::MaxTurns) })
    };
    let events = walk(&brief("{plan: a, execute: b, review: c}"), reply, |_| 0);
    assert_eq!(path(&events), "plan execute => max_turns: ");
    assert!(matches!(events[events.len() - 2..], [Event::Scored { score: Some(0.0), .. }, Event::Completed]));
}

#[test]
fn sparks_leave_in_reverse_order() {
    let sparks = walk(&brief("{plan: b}"), replies(&[]), |_| 0).into_iter().filter_map(|event| match event {
        Event::SparkApplied { spark, .. } => Some(format!("+{spark}")),
        Event::SparkRemoved { spark, .. } => Some(format!("-{spark}")),
        _ => None,
    });
    assert_eq!(sparks.collect::<Vec<_>>(), ["+planning", "+analyst", "-analyst", "-planning"]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn the_order_of_arrival_changes_no_prompt(picks in prop::collection::vec(0..6_usize, 32)) {
        let brief = brief(
            "{execute: a, side: {agent: b, needs: []}, more: {agent: b, needs: [execute]}, \
              review1: {agent: c, stage: review, needs: [execute]}, review2: {agent: a, stage: review, needs: [side, more]}}",
        );
        let outcome = |pick: &mut dyn FnMut(usize) -> usize| {
            let events = walk(&brief, replies(&[REVISE, APPROVE]), pick);
            (["a", "b", "c"].map(|agent| conversation(&events, agent, None)), events[events.len() - 3].clone())
        };
        let mut picks = picks.into_iter();
        prop_assert_eq!(outcome(&mut |open| picks.next().unwrap() % open), outcome(&mut |_| 0));
    }
}
