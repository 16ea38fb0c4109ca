//! The bundled table of hosted models: their prices and their limits.

use crate::Price;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Facts {
    pub price: Option<Price>,
    /// The most tokens that a request may hold.
    pub context_window: Option<u64>,
    pub max_output_tokens: Option<u64>,
}

/// `provider` is a built-in provider's name.
pub fn facts(_provider: &str, _model: &str) -> Facts {
    Facts::default()
}
