//! Tests of the policy and the redactor. Commands here are only ever classified, never run.

mod commands;
mod redaction;
