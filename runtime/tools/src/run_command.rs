//! `run_command`: a program and its arguments, with no shell unless the model names one.

use crate::tool::{Arguments, Request};
use serde::Deserialize;
use serde_json::{Value as Json, json};
use std::time::Duration;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RunCommand {
    argv: Vec<String>,
    timeout: Option<f64>,
}

impl Arguments for RunCommand {
    const NAME: &str = "run_command";
    const DESCRIPTION: &str = "Run a program in the workspace, and get its exit code and output. There is no shell: for \
        one, run [\"sh\", \"-c\", \"…\"]. All that a command starts ends with it, so start a server and use it in one command.";
    const REQUIRED: &[&str] = &["argv"];

    fn properties() -> Json {
        json!({
            "argv": {"type": "array", "items": {"type": "string"}},
            "timeout": {"type": "number", "description": "Seconds"},
        })
    }

    fn request(self) -> Result<Request, String> {
        let timeout = self
            .timeout
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
            .filter(|timeout| !timeout.is_zero());
        Ok(Request::Command { argv: checked(self.argv)?, timeout })
    }
}

pub(crate) fn checked(argv: Vec<String>) -> Result<Vec<String>, String> {
    match argv.first() {
        _ if argv.iter().any(|word| word.contains('\0')) => Err("an argument cannot hold a NUL character".into()),
        Some(program) if !program.is_empty() => Ok(argv),
        _ => Err("`argv` needs a program, then each argument as an item of its own".into()),
    }
}
