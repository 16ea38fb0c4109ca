//! Drives the real `troupe` binary, with models mocked at the wire. Tests that need a download or another program are
//! `#[ignore]`d with what they need, and `.ci/run` runs them.

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod apis;
mod chats;
mod clis;
mod docs;
mod editors;
mod exports;
mod flows;
mod gate;
mod handovers;
mod host;
mod library;
mod limits;
mod local;
mod matrix;
mod mistakes;
mod openai_chat;
mod orders;
mod peers;
mod real_clis;
mod resume;
mod reuse;
mod rulings;
mod sandbox;
mod saved_files;
mod size;
mod slips;
mod sparks;
mod spending;
mod support;
mod teams;
mod telemetry;
mod terminals;
mod tui;
mod verdicts;
mod views;
mod workbench;
mod workers;
mod workspaces;
