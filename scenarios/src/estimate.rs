//! The fewest and the most model calls that a trial can make, and roughly what they cost.

use crate::{Agent, AgentStep, Plan, Problem, Step, Trial, Variant, limits::USUAL_MAX_TURNS};
use serde::Serialize;

/// What a short reply and a tool's result are taken to be, in tokens.
const SHORT_REPLY: u64 = 100;
const TOOL_RESULT: u64 = 2000;
/// Prompts are measured on this many tasks.
const SAMPLE: usize = 200;

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Estimate {
    pub calls: (u64, u64),
    /// `None` if any model's price is unknown.
    pub cost_usd: Option<(f64, f64)>,
}

impl Estimate {
    pub fn and(self, other: Self) -> Self {
        let cost_usd = self.cost_usd.zip(other.cost_usd).map(|(a, b)| (a.0 + b.0, a.1 + b.1));
        Self { calls: (self.calls.0 + other.calls.0, self.calls.1 + other.calls.1), cost_usd }
    }
}

impl Plan {
    /// For all of each variant's trials.
    pub fn estimates(&self) -> Vec<Estimate> {
        let trials = self.trial_count() / self.variants.len() as u64;
        let of_variant = |variant: &std::sync::Arc<Variant>| {
            let trial =
                |task: crate::Task| Trial { variant: variant.clone(), task: task.into(), repeat: 1, ordinal: 0 };
            let inputs: Vec<usize> = self
                .tasks
                .iter()
                .take(SAMPLE)
                .map(|task| trial(task).scope().ok().and_then(|(_, input)| input).map_or(0, |input| input.len()))
                .collect();
            let Estimate { calls: (fewest, most), cost_usd } =
                variant.estimate((inputs.iter().sum::<usize>() / inputs.len() / 4) as u64);
            Estimate {
                calls: (fewest * trials, most * trials),
                cost_usd: cost_usd.map(|(low, high)| (low * trials as f64, high * trials as f64)),
            }
        };
        self.variants.iter().map(of_variant).collect()
    }
}

impl Variant {
    /// The low end is one short reply for each turn. The high end is every revision and tool round, at full length.
    fn estimate(&self, input: u64) -> Estimate {
        let rounds: u64 = 1 + self
            .flow
            .steps
            .iter()
            .filter_map(|step| step.revises)
            .map(|(_, most)| u64::from(most) - 1)
            .sum::<u64>();
        let limit = u64::from(self.limits.max_turns);
        let mut total = Estimate { calls: (0, 0), cost_usd: Some((0.0, 0.0)) };
        let mut dearest: f64 = 0.0;
        let seats = self.flow.steps.iter().filter_map(|step| Some((step, step.as_agent()?)));
        for (step, cast, agent) in
            seats.flat_map(|(step, cast)| cast.seats.iter().map(move |seat| (step, cast, &self.agents[seat.agent])))
        {
            let (phases, passes) = (cast.phases.len().max(1) as u64, u64::from(cast.rounds));
            let fewest = fewest_calls(step, cast);
            let is_rerun =
                self.flow.steps.iter().filter_map(|review| review.revises).any(|(from, _)| self.reruns(step, from));
            let turns = if is_rerun { rounds } else { 1 }
                * passes
                * (phases + u64::from(step.is_review() || cast.output.is_some()));
            let most = if !agent.has_tools() && cast.for_each.is_none() { turns } else { limit };
            let prompt = input + preamble(agent);
            // On average, half of the conversation is behind each call.
            let grown = prompt
                + step.needs.len() as u64 * agent.longest_reply().min(TOOL_RESULT)
                + (most - 1) * TOOL_RESULT / 2;
            let costs = agent.facts.price.map(|price| {
                let worst =
                    price.worst_case(grown.min(agent.facts.context_window.unwrap_or(u64::MAX)), agent.longest_reply());
                dearest = dearest.max(worst);
                (price.cost(prompt, 0, 0, SHORT_REPLY.min(agent.longest_reply())) * fewest as f64, worst * most as f64)
            });
            total = total.and(Estimate { calls: (fewest, most), cost_usd: costs });
        }
        let cost_usd = total.cost_usd.map(|(low, high)| (low, high.min(dearest * limit as f64).max(low)));
        Estimate { calls: (total.calls.0.min(limit), total.calls.1.min(limit)), cost_usd }
    }

    /// Every trial would be paid for, and then score as a failure. A limit that the scenario sets is taken to be meant.
    pub(crate) fn check_room(&self) -> Result<(), Problem> {
        let casts = self.flow.steps.iter().filter_map(|step| Some((step, step.as_agent()?)));
        let fewest: u64 = casts.map(|(step, cast)| fewest_calls(step, cast) * cast.seats.len() as u64).sum();
        if self.limits.max_turns != USUAL_MAX_TURNS || fewest <= USUAL_MAX_TURNS.into() {
            return Ok(());
        }
        let problem = Problem::new(format_args!(
            "a trial of {} makes at least {fewest} model calls, and `max_turns` is {USUAL_MAX_TURNS}",
            self.name
        ));
        Err(problem.help(format_args!("add `limits: {{max_turns: {}}}`", 2 * fewest)))
    }

    fn reruns(&self, step: &Step, from: usize) -> bool {
        step.name == self.flow.steps[from].name || step.ancestors.contains(&from)
    }
}

/// Of one seat.
fn fewest_calls(step: &Step, cast: &AgentStep) -> u64 {
    let passes = if cast.until.is_some() { 1 } else { u64::from(cast.rounds) };
    if step.when.is_some() || cast.for_each.is_some() { 0 } else { cast.phases.len().max(1) as u64 * passes }
}

fn preamble(agent: &Agent) -> u64 {
    let instructions = agent.instructions.as_ref().map_or("", |instructions| instructions.source());
    agent.guidance.named().compose(instructions, troupe_sparks::Phase::Execute).len() as u64 / 4
}
