//! The tools that agents may call. Each owns its schema and its reading of arguments, and none acts but through the gate.

mod apply_patch;
mod ask_human;
mod custom;
mod delegate;
mod edit_file;
mod list_files;
mod patch;
mod read_file;
mod remember;
mod run_command;
mod search;
mod ssh;
#[cfg(test)]
mod tests;
mod tool;
mod toolbox;
mod transaction;
mod write_file;

pub use tool::{Access, FileWork, MAX_OUTPUT, Request, Tool, bound, parse};

use std::sync::Arc;

pub use custom::{CustomTool, CustomWork};
pub use delegate::Delegate;
pub use ssh::Ssh;
pub use toolbox::ToolboxTool;

/// The built-in tools, but for [`Ssh`] and [`Delegate`], which depend on the scenario.
pub fn built_in() -> Vec<Arc<dyn Tool>> {
    vec![
        tool::of::<read_file::ReadFile>(),
        tool::of::<list_files::ListFiles>(),
        tool::of::<search::Search>(),
        tool::of::<write_file::WriteFile>(),
        tool::of::<edit_file::EditFile>(),
        tool::of::<apply_patch::ApplyPatch>(),
        tool::of::<run_command::RunCommand>(),
        tool::of::<ask_human::AskHuman>(),
        tool::of::<remember::Remember>(),
    ]
}
