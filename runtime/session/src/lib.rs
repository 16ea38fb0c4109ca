//! A session as pure data: its events, its state and its next actions.
//!
//! [`State::apply`] folds an event in, [`decide`] says which events follow, and [`State::work`] says what the outside
//! world must do. Nothing here does I/O, reads a clock or draws a random number.

mod brief;
pub mod compaction;
mod decide;
mod event;
mod message;
mod past;
mod row;
mod state;
#[cfg(test)]
mod tests;
mod verdict;

pub use brief::{Brief, Panel};
pub use compaction::Size;
pub use decide::{decide, end_turn, send_to_review};
pub use event::*;
pub use message::*;
pub use past::{conversation, describe_request, past_before, recorded_calls};
pub use row::{Row, Score};
pub use state::{State, Status, Work};
pub use verdict::Verdict;
