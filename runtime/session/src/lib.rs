//! A session as pure data: its events, its state and its next actions.

mod message;

pub use message::*;
