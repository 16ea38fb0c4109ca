//! The scenario language: schema, matrix, flow graph, graders and statistics.
//!
//! [`Recipe`] is what the user wrote, [`Outline`] is its matrix and tasks, and [`Plan`] is all of it resolved and
//! checked. This crate reads the scenario's own files, and does no other I/O.

mod agent;
mod digest;
mod document;
mod flow;
mod graders;
mod matrix;
mod outline;
mod plan;
mod problem;
mod provider;
mod recipe;
mod script;
pub mod statistics;
mod tasks;
mod template;
mod unavailable;
mod variant;

pub use agent::{Agent, Settings};
pub use digest::Digest;
pub use document::Node;
pub use flow::{AgentStep, Flow, Stage, Step, StepKind};
pub use graders::{Grade, Grader};
pub use outline::Outline;
pub use plan::{Plan, Trial};
pub use problem::{Origin, Problem, suggestion};
pub use provider::{Api, Price, Provider};
pub use recipe::{Recipe, read_text};
pub use script::{Line, Script};
pub use tasks::{Task, Tasks};
pub use template::{Scope, Template};
pub use variant::{Limits, Variant, Workspace};
