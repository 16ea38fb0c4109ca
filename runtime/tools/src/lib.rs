//! The tools that agents may call. Each owns its schema and its reading of arguments, and none acts but through the gate.

mod list_files;
mod read_file;
mod search;
#[cfg(test)]
mod tests;
mod tool;

pub use tool::{FileWork, MAX_OUTPUT, Request, Tool, bound};

use std::sync::Arc;

/// The built-in tools.
pub fn built_in() -> Vec<Arc<dyn Tool>> {
    vec![tool::of::<read_file::ReadFile>(), tool::of::<list_files::ListFiles>(), tool::of::<search::Search>()]
}
