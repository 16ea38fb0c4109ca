//! What a trial's events say of its past: conversations, recorded calls, and the point where a fork branches off.

use crate::{
    Answer, Brief, Call, Event, Message, Part, Place, Reply, State, Stop, ToolResult, TurnKey, compaction, text_of,
    tool_calls,
};
use std::{
    collections::{HashMap, HashSet},
    fmt::Write,
    sync::Arc,
};
use troupe_scenarios::{Problem, StepKind, command_line};

const ABANDONED: &str = include_str!("../prompts/abandoned.md");

/// The messages of the conversation `name`, up to where `stop` first holds.
fn messages_until(events: &[Event], name: &str, stop: impl Fn(&Event) -> bool) -> Vec<Message> {
    let (mut messages, mut own) = (Vec::new(), HashSet::<&TurnKey>::new());
    for event in events.iter().take_while(|event| !stop(event)) {
        match event {
            Event::TurnStarted(turn) if *turn.conversation == *name => {
                own.insert(&turn.key);
                messages.push(Message::User(turn.prompt.clone()));
            }
            Event::Called(call) if own.contains(&call.place.turn) => call.answer.apply(&mut messages),
            Event::TurnEnded { turn, stop: Stop::Abandoned | Stop::Spent(_) } if own.contains(turn) => {
                close_tool_calls(&mut messages)
            }
            _ => {}
        }
    }
    messages
}

/// What a conversation held before the turn `open`, which is taken again through its recorded calls.
pub fn conversation(events: &[Event], name: &str, open: Option<&TurnKey>) -> Vec<Message> {
    messages_until(events, name, |event| matches!(event, Event::TurnStarted(turn) if Some(&turn.key) == open))
}

/// APIs refuse a conversation in which a tool call has no result.
fn close_tool_calls(messages: &mut Vec<Message>) {
    let answered = messages.iter().rev().take_while(|message| matches!(message, Message::Tool(_))).count();
    if let Some(Message::Assistant(parts)) = messages.iter().rev().nth(answered).cloned() {
        let result = |call: &crate::ToolCall| ToolResult {
            call_id: call.id.clone(),
            output: ABANDONED.trim_end().into(),
            failed: true,
        };
        messages.extend(tool_calls(&parts).skip(answered).map(result).map(Message::Tool));
    }
}

/// Ends each turn that a cancel, an error or a crash left open, so that its conversation can go on.
pub fn abandon(events: &[Event]) -> Vec<Event> {
    let mut open = Vec::new();
    for event in events {
        match event {
            Event::SparkApplied { turn, spark } => open.push((turn, Some(spark))),
            Event::TurnStarted(turn) => open.push((&turn.key, None)),
            Event::TurnEnded { turn, .. } => open.retain(|(open, _)| *open != turn),
            _ => {}
        }
    }
    let close = |(turn, spark): (&TurnKey, Option<&crate::Text>)| match spark {
        Some(spark) => Event::SparkRemoved { turn: turn.clone(), spark: spark.clone() },
        None => Event::TurnEnded { turn: turn.clone(), stop: Stop::Abandoned },
    };
    open.into_iter().rev().map(close).collect()
}

pub fn recorded_calls(events: &[Event]) -> HashMap<Place, Arc<Call>> {
    let calls = events.iter().filter_map(|event| if let Event::Called(call) = event { Some(call) } else { None });
    calls.map(|call| (call.place.clone(), call.clone())).collect()
}

impl Answer {
    /// What the answer does to its conversation.
    pub fn apply(&self, messages: &mut Vec<Message>) {
        match self {
            Self::Trimmed => compaction::trim(messages),
            Self::Summary { reply, .. } => compaction::summarise(messages, text_of(&reply.parts)),
            _ => messages.extend(self.message()),
        }
    }

    /// The reply that was paid for, if any, and its cost if that is known.
    pub fn billed(&self) -> Option<(&Reply, Option<f64>)> {
        if let Self::Model { reply, cost, .. } | Self::Summary { reply, cost, .. } = self {
            Some((reply, *cost))
        } else {
            None
        }
    }

    /// What the answer adds to its conversation, if that is all that it does.
    pub fn message(&self) -> Option<Message> {
        match self {
            Self::Model { reply, .. } => Some(Message::Assistant(reply.kept_parts())),
            Self::Tool { result, .. } => Some(Message::Tool(result.clone())),
            Self::Notice(text) => Some(Message::User(vec![Part::Text(text.clone())])),
            _ => None,
        }
    }
}

impl Event {
    /// The step and round that the event is part of.
    fn step(&self) -> Option<(&str, u32)> {
        let turn = match self {
            Self::StepStarted { step, round, .. } | Self::StepEnded { step, round, .. } => return Some((step, *round)),
            Self::SparkApplied { turn, .. } | Self::SparkRemoved { turn, .. } | Self::TurnEnded { turn, .. } => turn,
            Self::TurnStarted(turn) => &turn.key,
            Self::Decided(decision) => &decision.place.turn,
            Self::Called(call) => &call.place.turn,
            _ => return None,
        };
        Some((&turn.step, turn.round))
    }

    /// Whether it is the team's work, which a fork takes over, and not the life of one session.
    pub fn is_inherited(&self) -> bool {
        self.step().is_some() || matches!(self, Self::Requested(_) | Self::Revised { .. } | Self::SentToReview { .. })
    }
}

/// The work done before `step` started for the `round`th time. A step that ran beside it comes whole.
pub fn past_before(events: &[Event], step: &str, round: u32) -> Result<Vec<Event>, Problem> {
    let Some(at) = events.iter().position(|event| event.step() == Some((step, round))) else {
        let steps = Vec::from_iter(
            events.iter().filter_map(Event::step).filter(|(_, round)| *round == 1).map(|(step, _)| step),
        );
        let mut known = Vec::new();
        steps.into_iter().for_each(|step| known.extend(Some(step).filter(|step| !known.contains(step))));
        let problem = Problem::new(format_args!("the trial never reached round {round} of a step `{step}`"));
        return Err(problem.help(format_args!("it reached: {}", known.join(", "))));
    };
    let begun: HashSet<(&str, u32)> = events[..at].iter().filter_map(Event::step).collect();
    let beside = events[at..].iter().filter(|event| event.step().is_some_and(|step| begun.contains(&step)));
    Ok(events[..at].iter().filter(|event| event.is_inherited()).chain(beside).cloned().collect())
}

/// The request at `place`, as text for a diff. It is empty if the trial never came to that place.
pub fn describe_request(brief: &Brief, events: &[Event], place: &Place) -> String {
    let is_it = |event: &Event| matches!(event, Event::Called(call) if call.place == *place);
    let mut state = State::default();
    events.iter().take_while(|event| !is_it(event)).for_each(|event| state.apply(event));
    let step = brief.flow().position(&place.turn.step).map(|position| &brief.flow().steps[position]);
    if let Some((step, StepKind::Run { command, terminal, .. })) = step.map(|step| (step, &step.kind)) {
        let scope = brief.step_scope(&state, step);
        let script = terminal.as_ref().and_then(|terminal| Some(terminal.render(&scope).ok()?.to_string()));
        return command
            .render(&scope)
            .map(|argv| format!("run: {}\n{}", command_line(&argv), script.unwrap_or_default()))
            .unwrap_or_default();
    }
    let turn = events.iter().find_map(|event| {
        if let Event::TurnStarted(turn) = event
            && turn.key == place.turn
        {
            Some(turn)
        } else {
            None
        }
    });
    let (Some(turn), Some(agent)) =
        (turn, turn.and_then(|turn| brief.agent_of(turn)).map(|position| &brief.trial.variant.agents[position]))
    else {
        return String::new();
    };
    let system = brief.agent_of(turn).and_then(|position| brief.system_prompt(position, turn).ok()).unwrap_or_default();
    let setup = format!(
        "model: {}/{}\n{:#?}\ntools: {}\n[system]\n{system}\n",
        agent.provider.name,
        agent.model,
        agent.settings,
        turn.tools.join(", ")
    );
    setup + &as_text(&messages_until(events, &turn.conversation, is_it))
}

pub fn as_text(messages: &[Message]) -> String {
    let mut text = String::new();
    for message in messages {
        let _ = match message {
            Message::User(parts) => writeln!(text, "[user]\n{}", text_of(parts)),
            Message::Tool(result) => writeln!(text, "[tool]\n{}", result.output),
            Message::Assistant(parts) => {
                let calls: String =
                    tool_calls(parts).map(|call| format!("{}({})\n", call.name, call.arguments)).collect();
                writeln!(text, "[assistant]\n{calls}{}", text_of(parts))
            }
        };
    }
    text
}
