//! Why a request was not carried out, as JSON-RPC says it.

use ahp_types::errors::{ahp_error_codes, json_rpc_error_codes};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::fmt::Display;

pub type Answer<T = Value> = Result<T, Fault>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Fault {
    pub code: i32,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
}

impl Fault {
    pub fn new(code: i32, message: impl Display) -> Self {
        Self { code, message: message.to_string(), data: None }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(json_rpc_error_codes::INVALID_PARAMS, message)
    }

    pub fn internal(message: impl Display) -> Self {
        Self::new(json_rpc_error_codes::INTERNAL_ERROR, message)
    }

    pub fn missing(what: impl Display) -> Self {
        Self::new(ahp_error_codes::NOT_FOUND, format_args!("there is no {what}"))
    }

    pub fn no_method(method: &str) -> Self {
        Self::new(json_rpc_error_codes::METHOD_NOT_FOUND, format_args!("this host has no method `{method}`"))
    }
}

impl From<troupe_actors::Error> for Fault {
    fn from(error: troupe_actors::Error) -> Self {
        match error {
            troupe_actors::Error::Input(_) => Self::invalid(error.in_words()),
            _ => Self::internal(error.in_words()),
        }
    }
}

impl From<troupe_scenarios::Problem> for Fault {
    fn from(problem: troupe_scenarios::Problem) -> Self {
        troupe_actors::Error::from(problem).into()
    }
}

impl From<troupe_journal::Error> for Fault {
    fn from(error: troupe_journal::Error) -> Self {
        troupe_actors::Error::from(error).into()
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self::internal(error)
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self::invalid(error)
    }
}
