//! The files that a trial works on: their base, private copies and snapshots.

mod files;
mod source;
mod tree;
mod workspaces;

pub use files::{Files, Found, Skip};
pub use source::{Withheld, store_folder};
pub use workspaces::{Workspace, Workspaces};
