//! The scenario language: schema, matrix, flow graph, graders and statistics.
//!
//! [`Recipe`] is what the user wrote, [`Outline`] is its matrix and tasks, and [`Plan`] is all of it resolved and
//! checked. This crate reads the scenario's own files, sparks and memory, and does no other I/O than proposing notes.

mod agent;
pub mod catalog;
mod cli;
mod clis;
mod command;
mod digest;
mod document;
mod estimate;
mod flow;
mod graders;
mod guidance;
mod library;
mod limits;
mod matrix;
mod mcp;
mod memory;
mod outline;
mod output;
mod output_schema;
mod plan;
mod preset;
mod price;
mod problem;
mod provider;
mod recipe;
mod safety;
mod schema;
mod script;
mod solo;
mod starters;
pub mod statistics;
mod tasks;
mod template;

mod trial;
mod variant;
mod workspace;

pub use agent::{Agent, Overflow, Settings};
pub use cli::Cli;
pub use clis::{KNOWN_CLIS, KnownCli};
pub use command::{Command, command_line, quote};
pub use digest::Digest;
pub use document::Node;
pub use estimate::Estimate;
pub use flow::{AgentStep, Cue, Flow, Order, ScreenSize, Seat, Stage, Step, StepKind, Terminal, Vote};
pub use graders::{CustomRule, Grade, Grader, Judge, Rule, RunRule};
pub use guidance::Guidance;
pub use library::{Shelf, home, read_spark, shelf, spark_files};
pub use limits::Limits;
pub use mcp::{McpServer, Transport};
pub use memory::{Note, Reach};
pub use outline::Outline;
pub use output::{Ending, Output, Ran, Said};
pub use output_schema::OutputSchema;
pub use plan::Plan;
pub use price::Price;
pub use problem::{Origin, Problem, suggestion};
pub use provider::{Api, BUILT_IN_KEYS, Provider, Rates};
pub use recipe::{Change, Recipe, read_text};
pub use safety::{Approvals, Grants, Safety, SshProfile};
pub use schema::json_schema;
pub use script::{Line, Script};
pub use starters::STARTERS;
pub use tasks::{Task, Tasks};
pub use template::{Scope, Template};
pub use trial::Trial;
pub use variant::Variant;
pub use workspace::{Input, Workspace};
