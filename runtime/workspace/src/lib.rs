//! The files that a trial works on: their base, private copies and snapshots.

mod area;
mod base;
mod diff;
mod files;
mod git;
mod graft;
mod hashes;
mod luggage;
mod snapshot;
mod source;
mod toolbox;
mod tree;
mod veil;

pub use area::{Area, remove_all};
pub use base::Base;
pub use files::{Files, Found, Skip};
pub use git::{Repository, make_repository};
pub use snapshot::{Saved, copy_changes};
pub use source::{Withheld, store_folder};
pub use toolbox::merge_toolbox;
pub use tree::{copy_tree, lay_out, lay_over, put_file};
