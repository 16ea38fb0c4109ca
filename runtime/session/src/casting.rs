//! Inside one agent step: which seats speak next, in which round and phase, and what the step comes to.

use crate::{
    Brief, Event, Part, Product, Purpose, State, Stop, Text, Turn, TurnKey, Verdict,
    prompts::Speaker,
    state::{StepState, TurnState},
};
use serde_json::Value as Json;
use std::sync::Arc;
use troupe_scenarios::{AgentStep, Order, Problem, Step};
use troupe_sparks::Spark;

/// Of a `for_each`.
const ITEMS_AT_ONCE: usize = 16;
const MAX_ITEMS: usize = 10_000;

pub(crate) enum Progress {
    /// With none, turns are still under way.
    Turns(Vec<Event>),
    Over(Product, Option<Verdict>),
}

/// Where one seat stands in one round.
enum Standing {
    Busy,
    /// With the number of phases that it has been through.
    Due(usize),
    /// With what is wrong with its reply.
    Faulty(Option<String>),
    Done,
}

pub(crate) struct Casting<'a> {
    pub state: &'a State,
    pub brief: &'a Brief,
    pub step: &'a Step,
    pub cast: &'a AgentStep,
    pub known: &'a StepState,
}

impl Casting<'_> {
    pub fn advance(&self) -> Result<Progress, Problem> {
        let items = self.items()?;
        let seats = items.as_ref().map_or(self.cast.seats.len(), Vec::len);
        let width = match items {
            _ if self.step.writes || self.cast.order == Order::Turns => 1,
            Some(_) => ITEMS_AT_ONCE,
            None => seats,
        };
        let latest = self.known.turns().map(|turn| turn.turn.pass).max().unwrap_or(0);
        for pass in (latest..self.cast.rounds).take(2) {
            let standings: Vec<Standing> = (0..seats).map(|seat| self.standing(seat, pass)).collect();
            let busy = standings.iter().filter(|standing| matches!(standing, Standing::Busy)).count();
            let due = standings
                .iter()
                .enumerate()
                .filter(|(_, standing)| !matches!(standing, Standing::Busy | Standing::Done));
            let due: Vec<_> = due.take(width.saturating_sub(busy)).collect();
            let is_between =
                pass > latest || (self.cast.order == Order::Turns && matches!(due[..], [(1.., Standing::Due(0))]));
            if !due.is_empty() && is_between && self.is_settled()? {
                break;
            }
            if busy > 0 || !due.is_empty() {
                let turns = due
                    .into_iter()
                    .map(|(seat, standing)| self.start(seat, pass, standing, items.as_ref().map(|items| &items[seat])));
                return Ok(Progress::Turns(turns.collect::<Result<Vec<_>, _>>()?.concat()));
            }
        }
        Ok(self.end(items.is_some() || seats > 1))
    }

    fn items(&self) -> Result<Option<Vec<Json>>, Problem> {
        let Some(list) = &self.cast.for_each else { return Ok(None) };
        match serde_json::from_str(&list.render(&self.brief.step_scope(self.state, self.step))?) {
            Ok(Json::Array(items)) if items.len() <= MAX_ITEMS => Ok(Some(items)),
            // That of a step that was skipped.
            Ok(Json::Null) => Ok(Some(Vec::new())),
            _ => Err(Problem::new(format_args!(
                "`for_each` of the step `{}` needs a list of up to {MAX_ITEMS} items",
                self.step.name
            ))),
        }
    }

    fn standing(&self, seat: usize, pass: u32) -> Standing {
        let turns: Vec<&TurnState> = self.known.seat(seat).iter().filter(|turn| turn.turn.pass == pass).collect();
        match turns.last() {
            Some(TurnState { stop: None | Some(Stop::Spent(_)), .. }) => Standing::Busy,
            Some(last) if last.turn.purpose != Purpose::Work => Standing::Done,
            Some(last) if turns.len() >= self.cast.phases.len() => {
                match self.cast.output.as_ref().map(|schema| schema.read(&last.reply)) {
                    Some(Err(fault)) => Standing::Faulty(Some(fault)),
                    _ if self.step.is_review() && Verdict::read(&last.reply).is_none() => Standing::Faulty(None),
                    _ => Standing::Done,
                }
            }
            _ => Standing::Due(turns.len()),
        }
    }

    /// Whether `until` holds for what has been said so far.
    fn is_settled(&self) -> Result<bool, Problem> {
        let Some(until) = &self.cast.until else { return Ok(false) };
        let (product, _) = self.product(self.cast.seats.len() > 1);
        until.holds(&self.brief.scope_within(self.state, self.step, self.known.output_as(&product)))
    }

    fn start(&self, seat: usize, pass: u32, standing: &Standing, item: Option<&Json>) -> Result<Vec<Event>, Problem> {
        let (step, round, place) = (&self.step.name, self.known.round, self.cast.seats[seat % self.cast.seats.len()]);
        let agent = &self.brief.trial.variant.agents[place.agent];
        let name = place.copy.map_or_else(|| agent.name.clone(), |copy| format!("{} {copy}", agent.name).into());
        let conversation: Text = match item {
            Some(_) => format!("{name}@{step}#{round}.{seat}").into(),
            None if self.cast.fresh => format!("{name}@{step}#{round}").into(),
            None => name.clone(),
        };
        let (has_spoken, has_attachments) = self.state.has_spoken(&conversation);
        let speaker = Speaker { casting: self, seat, pass, item, is_new: !has_spoken };
        let last_phase = self.cast.phases.len().saturating_sub(1);
        let (purpose, phase, prompt) = match standing {
            Standing::Faulty(Some(fault)) => (Purpose::Repair, last_phase, Speaker::repair(fault)?),
            Standing::Faulty(None) => (Purpose::Verdict, last_phase, Speaker::verdict()?),
            Standing::Due(phase) => (Purpose::Work, *phase, speaker.prompt(*phase)?),
            Standing::Busy | Standing::Done => return Ok(Vec::new()),
        };
        let attached = self.brief.attachments.iter().filter(|_| !has_attachments).cloned();
        Ok(self.brief.open_turn(Turn {
            key: TurnKey {
                session: 0,
                step: step.clone(),
                round,
                copy: seat as u32,
                turn: self.known.seat(seat).len() as u32,
            },
            agent: agent.name.clone(),
            speaker: if item.is_some() { format!("item {}", seat + 1).into() } else { name },
            conversation,
            pass,
            purpose,
            wants_json: self.cast.output.is_some() && phase == last_phase && purpose != Purpose::Verdict,
            phase: self.cast.phases.get(phase).copied().unwrap_or(self.step.phase()),
            prompt: [Part::Text(prompt)].into_iter().chain(attached).collect(),
            tools: self.brief.tools[place.agent].clone(),
            delegation: None,
        }))
    }

    fn end(&self, is_several: bool) -> Progress {
        let (product, verdict) = self.product(is_several);
        Progress::Over(product, verdict)
    }

    /// Every reviewer must approve, and any one can ask for a revision.
    fn product(&self, is_several: bool) -> (Product, Option<Verdict>) {
        let lasts = || self.known.seats.iter().filter_map(|turns| turns.last());
        let verdicts: Vec<Option<Verdict>> =
            lasts().filter(|_| self.step.is_review()).map(|last| Verdict::read(&last.reply)).collect();
        let unanimous = (self.step.is_review() && verdicts.iter().all(|verdict| *verdict == Some(Verdict::Approve)))
            .then_some(Verdict::Approve);
        let verdict = verdicts.contains(&Some(Verdict::Revise)).then_some(Verdict::Revise).or(unanimous);

        let Some(schema) = &self.cast.output else {
            let several = if self.cast.order == Order::Turns { Product::Dialogue } else { Product::Replies };
            return (if is_several { several } else { Product::Own }, verdict);
        };
        let said = |turns: &Vec<TurnState>| {
            turns.iter().rfind(|turn| turn.turn.wants_json).map(|turn| schema.read(&turn.reply).ok())
        };
        let values: Vec<Option<Json>> = self.known.seats.iter().filter_map(said).collect();
        let data = match values.first() {
            Some(_) if values.iter().all(Option::is_none) => return (Product::Malformed, None),
            Some(only) if !is_several => serde_json::json!(only),
            _ => serde_json::json!(values),
        };
        (Product::Data(data.to_string().into()), verdict)
    }
}

impl Brief {
    /// The events that open a turn: its sparks, and then the turn.
    pub fn open_turn(&self, mut turn: Turn) -> Vec<Event> {
        let stack = self.stack(&turn);
        turn.tools.retain(|tool| stack.bars_tool(tool).is_none());
        let applied = |spark: &Arc<Spark>| Event::SparkApplied { turn: turn.key.clone(), spark: spark.id.clone() };
        let mut events = Vec::from_iter(stack.sparks().map(applied));
        events.push(Event::TurnStarted(Arc::new(turn)));
        events
    }

    /// Sparks leave in reverse order.
    pub fn close_turn(&self, turn: &Turn, stop: Stop) -> Vec<Event> {
        let removed = |spark: &Arc<Spark>| Event::SparkRemoved { turn: turn.key.clone(), spark: spark.id.clone() };
        let ended = Event::TurnEnded { turn: turn.key.clone(), stop };
        [ended].into_iter().chain(self.stack(turn).sparks().rev().map(removed)).collect()
    }
}
