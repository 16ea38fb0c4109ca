//! What a CLI does in a turn, in no CLI's dialect.

use async_trait::async_trait;
use serde_json::Value;
use troupe_session::{Finish, Part, Usage};

/// One session of a running CLI.
#[async_trait]
pub trait Speaker: Send {
    async fn prompt(&mut self, parts: &[Part]) -> Result<(), Failure>;
    /// Nothing is lost if this is dropped before it returns.
    async fn next(&mut self) -> Result<Happening, Failure>;
    /// Asks for the turn to end. It may be ignored.
    fn cancel(&self) {}
}

pub enum Happening {
    Session {
        id: String,
        version: String,
        tools: Vec<String>,
    },
    Text(String),
    Thought(String),
    Asks(Ask),
    Used(ToolUse),
    /// In dollars, for all of the session.
    Cost(f64),
    /// Something else, which shows that it is at work.
    Stirred,
    Ended(Ending),
}

pub struct Ask {
    pub tool: String,
    pub action: Action,
    /// Takes whether the call may go ahead.
    pub answer: Box<dyn FnOnce(bool) + Send>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Action {
    Run(Vec<String>),
    Write(Vec<String>),
    /// Reading, or a change to the CLI's own state.
    Look(String),
    Other(String),
}

pub struct ToolUse {
    pub id: String,
    pub tool: String,
    pub input: Value,
    pub output: String,
    pub failed: bool,
}

pub struct Ending {
    pub finish: Finish,
    pub was_cancelled: bool,
    pub usage: Option<Usage>,
    pub model: Option<String>,
}

#[derive(Debug)]
pub enum Failure {
    Login(String),
    /// It cannot do what the scenario asks of it.
    Unable(String),
    /// Another try may work.
    Broke(String),
}

impl Failure {
    /// CLIs pass on their providers' errors in words of their own.
    pub fn from_words(error: String) -> Self {
        let lower = error.to_lowercase();
        let signs = ["authenticat", "unauthorized", "api key", "api_key", "logged in", "log in", "login"];
        if signs.iter().any(|sign| lower.contains(sign)) { Self::Login(error) } else { Self::Broke(error) }
    }
}
