//! Drives the real `troupe` binary, with models mocked at the wire. Tests that need a download or another program are
//! `#[ignore]`d with what they need, and `.ci/run` runs them.

mod flows;
mod local;
mod matrix;
mod mistakes;
mod openai_chat;
mod support;
mod views;
