//! The part of an agent's settings that its model takes.

use troupe_scenarios::{
    Settings,
    catalog::{Facts, Trait},
};

const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

/// Both the check before a run and every request come from this, so the two cannot disagree.
pub struct Applied<'a> {
    pub facts: Facts,
    pub seed: Option<u64>,
    pub temperature: Option<f64>,
    pub max_output_tokens: Option<u64>,
    pub effort: Option<&'a str>,
}

impl<'a> Applied<'a> {
    /// Applies what holds on every API.
    pub fn new(facts: Facts, settings: &'a Settings) -> Result<Self, String> {
        let &Settings { seed, temperature, max_output_tokens, .. } = settings;
        if let Some(most) = facts.max_output_tokens.filter(|most| max_output_tokens > Some(*most)) {
            return Err(format!("the model writes at most {most} tokens: lower `max_output_tokens`"));
        }
        let effort = settings.reasoning_effort.as_deref().filter(|_| !facts.has(Trait::NoReasoning));
        let applied = Self { facts, seed, temperature, max_output_tokens, effort };
        // A server that the catalog does not know may have words of its own.
        if facts.price.is_some() {
            applied.check_effort()?;
        }
        Ok(applied)
    }

    pub fn check_effort(&self) -> Result<(), String> {
        let taken = || EFFORTS.into_iter().filter(|effort| !self.facts.refuses_effort(effort));
        let Some(effort) = self.effort.filter(|effort| !taken().any(|taken| taken == *effort)) else { return Ok(()) };
        Err(format!("the model has no `reasoning_effort: {effort}`: try {}", Vec::from_iter(taken()).join(", ")))
    }

    pub fn check_temperature(&self, highest: f64) -> Result<(), String> {
        if self.temperature > Some(highest) {
            return Err(format!("the model takes a `temperature` of at most {highest}: lower it"));
        }
        Ok(())
    }

    /// Applies the rule of both of OpenAI's APIs.
    pub fn drop_temperature_while_reasoning(&mut self) -> Result<(), String> {
        let reasons = self.effort.map_or(!self.facts.has(Trait::Rests), |effort| effort != "none");
        self.temperature.take_if(|_| reasons && self.facts.has(Trait::NoTemperature));
        self.facts.price.map_or(Ok(()), |_| self.check_temperature(2.0))
    }

    /// The names of those of `settings` that were dropped.
    pub fn left_out(&self, settings: &Settings) -> Vec<&'static str> {
        let dropped = [
            ("seed", self.seed != settings.seed),
            ("temperature", self.temperature.is_some() != settings.temperature.is_some()),
            ("reasoning_effort", self.effort != settings.reasoning_effort.as_deref()),
        ];
        dropped.into_iter().filter_map(|(name, is_dropped)| is_dropped.then_some(name)).collect()
    }
}
