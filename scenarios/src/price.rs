//! What a model's tokens cost.

use crate::{Node, Problem};
use serde::{Deserialize, Serialize};

/// Dollars for a million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// For tokens read from the prompt cache, and written to it. By default, as `input`.
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
}

impl Price {
    pub const FREE: Self = Self { input: 0.0, output: 0.0, cache_read: None, cache_write: None };

    /// The `price` of a provider or an agent.
    pub(crate) fn of(owner: &Node) -> Result<Option<Self>, Problem> {
        let Some(node) = owner.get("price") else { return Ok(None) };
        let price: Self = node.typed()?;
        let is_negative = [price.input, price.output]
            .into_iter()
            .chain(price.cache_read)
            .chain(price.cache_write)
            .any(|rate| rate < 0.0);
        if is_negative { Err(node.problem("a price cannot be negative")) } else { Ok(Some(price)) }
    }

    pub fn is_free(&self) -> bool {
        self.worst_case(1, 1) == 0.0
    }

    /// `input` includes the tokens that were `read` from the cache and `written` to it.
    pub fn cost(&self, input: u64, read: u64, written: u64, output: u64) -> f64 {
        let [read_rate, write_rate] = [self.cache_read, self.cache_write].map(|rate| rate.unwrap_or(self.input));
        let plain = input.saturating_sub(read).saturating_sub(written);
        (plain as f64 * self.input
            + read as f64 * read_rate
            + written as f64 * write_rate
            + output as f64 * self.output)
            / 1e6
    }

    pub fn worst_case(&self, input: u64, output: u64) -> f64 {
        self.cost(input, 0, 0, output).max(self.cost(input, 0, input, output)).max(self.cost(input, input, 0, output))
    }
}
