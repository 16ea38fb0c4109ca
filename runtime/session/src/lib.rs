//! A session as pure data: its events, its state and its next actions.
//!
//! [`State::apply`] folds an event in, [`decide`] says which events follow, and [`State::work`] says what the outside
//! world must do. Nothing here does I/O, reads a clock or draws a random number.

mod brief;
mod call;
mod casting;
pub mod compaction;
mod decide;
mod event;
mod message;
mod past;

mod prompts;
mod row;
mod state;
mod step_state;
#[cfg(test)]
mod tests;
mod verdict;

pub use brief::{Brief, Panel};
pub use call::*;
pub use compaction::Size;
pub use decide::{decide, send_to_review};
pub use event::*;
pub use message::*;
pub use past::{abandon, as_text, conversation, describe_request, past_before, recorded_calls};
pub use row::{Row, Score};
pub use state::{State, Status, Work};
pub use verdict::Verdict;
