//! Sparks: Markdown guidance, stacked and composed for each phase.

mod bundled;
mod phase;
mod spark;
mod stack;

pub use bundled::BUNDLED;
pub use phase::Phase;
pub use spark::{ParseError, Spark};
pub use stack::Stack;
