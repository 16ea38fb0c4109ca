//! Sparks: Markdown guidance, stacked and composed for each phase.

mod bundled;
mod header;
mod json;
mod permissions;
mod phase;
mod selection;
mod spark;
mod stack;

pub use bundled::BUNDLED;
pub use json::{json_cause, strict_json};
pub use permissions::{FileScope, Use};
pub use phase::Phase;
pub use selection::Selection;
pub use spark::{ParseError, Spark};
pub use stack::{Layer, Stack};
