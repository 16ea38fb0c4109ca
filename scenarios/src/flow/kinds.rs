//! What a step does: the kinds, and the keys that go with each.

use super::{Stage, Terminal, vote::Vote};
use crate::{Command, Node, Origin, OutputSchema, Problem, Template, document::Value, provider::Span};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use std::time::Duration;
use troupe_sparks::Phase;

const MAX_SEATS: usize = 1000;

#[derive(Debug, Serialize)]
pub enum StepKind {
    Agent(Box<AgentStep>),
    Vote(Vote),
    Run {
        command: Command,
        timeout: Option<Duration>,
        /// Set for a `terminal` step. Left out otherwise, since trials' ids hash this.
        #[serde(skip_serializing_if = "Option::is_none")]
        terminal: Option<Terminal>,
    },
    /// Waits for a person, who is shown this.
    Approve(Template),
}

#[derive(Debug, Serialize)]
pub struct AgentStep {
    pub seats: Vec<Seat>,
    pub prompt: Option<Template>,
    pub fresh: bool,
    /// One turn for each, in place of the stage's one.
    pub phases: Vec<Phase>,
    pub rounds: u32,
    pub order: Order,
    pub round_prompt: Option<Template>,
    pub until: Option<Template>,
    pub for_each: Option<Template>,
    pub output: Option<OutputSchema>,
}

/// One place in a step's cast.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Seat {
    /// A position among the variant's agents.
    pub agent: usize,
    /// From 1, where the step has that agent more than once.
    pub copy: Option<u32>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    #[default]
    Together,
    Turns,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Spec {
    agent: Vec<String>,
    pub vote: Vec<String>,
    run: Option<IgnoredAny>,
    terminal: Option<IgnoredAny>,
    script: Option<IgnoredAny>,
    size: Option<IgnoredAny>,
    approve: Option<String>,
    pub needs: Option<Vec<String>>,
    pub stage: Option<Stage>,
    pub when: Option<IgnoredAny>,
    prompt: Option<IgnoredAny>,
    fresh: bool,
    phases: Vec<Phase>,
    pub max_rounds: Option<u32>,
    copies: Option<u32>,
    rounds: Option<u32>,
    order: Option<Order>,
    round_prompt: Option<IgnoredAny>,
    until: Option<IgnoredAny>,
    for_each: Option<IgnoredAny>,
    output: Option<IgnoredAny>,
    by: Option<IgnoredAny>,
    timeout: Option<Span>,
}

const KINDS: [&[&str]; 5] = [
    &[
        "agent",
        "prompt",
        "fresh",
        "phases",
        "max_rounds",
        "copies",
        "rounds",
        "order",
        "round_prompt",
        "until",
        "for_each",
        "output",
    ],
    &["vote", "by"],
    &["run", "timeout"],
    &["terminal", "script", "size", "timeout"],
    &["approve"],
];

pub(super) type Cast<'a> = dyn FnMut(&str, &Origin) -> Result<usize, Problem> + 'a;

impl Spec {
    /// `name: agent` is short for `name: {agent: agent}`.
    pub fn read(node: &Node) -> Result<Self, Problem> {
        if let Value::Text(_) | Value::List(_) = node.value {
            return Ok(Self { agent: node.typed()?, ..Self::default() });
        }
        let spec = node.typed()?;
        let [own_keys] = Vec::from_iter(KINDS.into_iter().filter(|keys| node.get(keys[0]).is_some()))[..] else {
            return Err(node
                .problem("a step does one thing")
                .help("give it one of `agent`, `vote`, `run`, `terminal` and `approve`"));
        };
        match node.entries().find(|(key, _)| !["needs", "stage", "when"].iter().chain(own_keys).any(|own| own == key)) {
            Some((key, node)) => Err(node
                .key_origin
                .problem(format_args!("`{key}` does not go with `{}`", own_keys[0]))
                .help("remove it")),
            None => Ok(spec),
        }
    }

    /// `voted` are the positions of the steps that `vote` names.
    pub fn kind(&self, node: &Node, voted: Vec<usize>, cast: &mut Cast) -> Result<StepKind, Problem> {
        if let Some(message) = &self.approve {
            return Template::new(if message == "true" { "" } else { message }, node.nearest(&["approve"]).place())
                .map(StepKind::Approve);
        }
        let part = |given: Option<IgnoredAny>, key| given.and(node.get(key));
        if let Some(command) = part(self.run, "run").or(part(self.terminal, "terminal")) {
            let terminal = |_| Terminal::new(part(self.script, "script"), part(self.size, "size"));
            return Ok(StepKind::Run {
                command: Command::new(command)?,
                timeout: self.timeout.as_ref().map(|span| span.0),
                terminal: self.terminal.map(terminal).transpose()?,
            });
        }
        if !voted.is_empty() {
            return Vote::new(voted, self.by.and(node.get("by"))).map(StepKind::Vote);
        }
        node.refuse_zero(&["copies", "rounds"])?;
        let step = AgentStep {
            seats: self.seats(node, cast)?,
            prompt: part(self.prompt, "prompt").map(Template::of).transpose()?,
            fresh: self.fresh || self.for_each.is_some(),
            phases: self.phases.clone(),
            rounds: self.rounds.unwrap_or(1),
            order: self.order.unwrap_or_default(),
            round_prompt: part(self.round_prompt, "round_prompt").map(Template::of).transpose()?,
            until: part(self.until, "until").map(Template::condition).transpose()?,
            for_each: part(self.for_each, "for_each").map(Template::list).transpose()?,
            output: part(self.output, "output").map(OutputSchema::new).transpose()?,
        };
        if step.for_each.is_some() && (step.seats.len() > 1 || step.rounds > 1 || self.order.is_some()) {
            return Err(node
                .nearest(&["for_each"])
                .problem("`for_each` takes one agent and one round")
                .help("put the rest in a step of its own"));
        }
        if let Some(idle) = ["until", "round_prompt"]
            .into_iter()
            .find_map(|key| node.get(key))
            .filter(|_| step.rounds == 1 && step.order == Order::Together)
        {
            return Err(idle
                .problem("with one round this would never be used")
                .help("add `rounds`, the most that there may be"));
        }
        Ok(StepKind::Agent(step.into()))
    }

    fn seats(&self, node: &Node, cast: &mut Cast) -> Result<Vec<Seat>, Problem> {
        let (origin, copies) = (node.nearest(&["agent"]).place(), self.copies.unwrap_or(1) as usize);
        if !(1..=MAX_SEATS).contains(&self.agent.len().saturating_mul(copies)) {
            return Err(origin.problem(format_args!("a step casts from 1 to {MAX_SEATS} agents, copies included")));
        }
        let agents = self.agent.iter().map(|name| cast(name, origin)).collect::<Result<Vec<_>, _>>()?;
        let agents: Vec<usize> = agents.into_iter().flat_map(|agent| std::iter::repeat_n(agent, copies)).collect();
        let count = |among: &[usize], agent: usize| among.iter().filter(|other| **other == agent).count() as u32;
        let seat = |(at, agent): (usize, &usize)| Seat {
            agent: *agent,
            copy: (count(&agents, *agent) > 1).then(|| count(&agents[..=at], *agent)),
        };
        Ok(agents.iter().enumerate().map(seat).collect())
    }
}
