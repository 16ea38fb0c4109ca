//! Model APIs behind one trait.

mod history;
mod model;

pub use history::History;
pub use model::{ErrorKind, Model, ModelError, Request, Settings};
