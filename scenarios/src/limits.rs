//! A scenario's `limits`.

use crate::{Agent, Node, Problem, provider::Span};
use serde::{Deserialize, Serialize};
use std::time::Duration;

pub(crate) const USUAL_MAX_TURNS: u32 = 100;

/// For the whole run.
#[derive(Debug, Clone, Copy)]
pub(crate) struct RunLimits {
    pub max_parallel: usize,
    pub max_cost: Option<f64>,
}

/// For each trial.
#[derive(Debug, Clone, Copy, Serialize)]
pub struct Limits {
    /// Model calls.
    pub max_turns: u32,
    pub max_tokens: Option<u64>,
    pub timeout: Option<Duration>,
    /// For one command.
    pub command_timeout: Duration,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Spec {
    max_parallel: Option<u32>,
    max_cost: Option<f64>,
    max_turns: Option<u32>,
    max_tokens: Option<u64>,
    timeout: Option<Span>,
    command_timeout: Option<Span>,
}

/// Where the scenario is silent, the lowest of the agents' presets holds.
pub(crate) fn resolve(node: &Node, agents: &[Agent]) -> Result<(Limits, RunLimits), Problem> {
    let spec: Spec = node.typed()?;
    node.refuse_zero(&["max_parallel", "max_turns", "max_tokens"])?;
    let presets = || agents.iter().map(|agent| agent.preset_limits);
    let limits = Limits {
        max_turns: spec.max_turns.or(presets().filter_map(|limits| limits.max_turns).min()).unwrap_or(USUAL_MAX_TURNS),
        max_tokens: spec.max_tokens.or(presets().filter_map(|limits| limits.max_tokens).min()),
        timeout: spec.timeout.map(|span| span.0),
        command_timeout: spec.command_timeout.map_or(Duration::from_secs(600), |span| span.0),
    };
    Ok((limits, RunLimits { max_parallel: spec.max_parallel.unwrap_or(8) as usize, max_cost: spec.max_cost }))
}
