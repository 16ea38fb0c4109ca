//! Coding CLIs as agents: over ACP, and Amp's stream of JSON.

mod amp;
mod client;
mod happening;
mod reports;

pub use amp::{Amp, amp_arguments};
pub use client::{Client, Opening};
pub use happening::{Action, Ask, Ending, Failure, Happening, Speaker, ToolUse};
pub mod serve;
