//! The run folder: the journal, its index, the frozen scenario and stored files.
//!
//! One [`Journal`] writes a folder, under a lock. Any number of [`Reader`]s read it, while it grows too.

pub mod codec;
mod error;
mod folder;
mod frames;
mod head;
mod index;
mod lock;
mod reader;
mod room;
mod store;
#[cfg(test)]
mod tests;
mod writer;

pub use error::Error;
pub use folder::{Frozen, RunFolder};
pub use reader::Reader;
pub use store::{Hash, Store};
pub use writer::{Journal, Log, TrialLog};

/// The version of the run folder's format. A release reads every version up to its own.
pub const FORMAT: u32 = 1;
