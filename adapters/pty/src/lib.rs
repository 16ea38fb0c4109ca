//! A program on a pseudo-terminal: its keys, its screen and its recording.

mod asciicast;
mod attached;
mod device;
mod mask;
mod program;
mod screen;

pub use attached::Attached;
pub use program::{Program, Remains, Until, Watched};

/// The terminal that the screen emulates.
const TERM: &str = "xterm-256color";
