//! The supervised actors that carry out a run. This is the only crate that knows ractor.
//!
//! ```text
//! run (admits trials)
//! ├── provider, one for each endpoint (admission)
//! └── session, one for each live trial (walks the flow)
//!     ├── pty, one for each `terminal` step under way
//!     └── agent, one for each turn under way (the loop and the gate)
//! ```

mod admission;
mod agent;
mod attachments;
mod budget;
mod cast;
mod chat;
mod chores;
mod cli;
mod clock;
mod context;
mod control;
mod custom;
mod delegation;
mod descriptors;
mod desk;
mod doctor;
mod edition;
mod editor;
mod environment;
mod fence;
mod gate;
mod guard;
mod host;
mod inputs;
mod judging;
mod launch;
mod ledger;
mod model_call;
mod opening;
mod person;
mod preflight;
mod process;
mod provider;
mod pty;
mod queue;
mod recording;
mod remembering;
mod remote;
mod run;
mod servers;
mod session;
mod spans;
mod speech;
mod supervision;
mod terminal;
#[cfg(test)]
mod tests;
mod toolbox;
mod watch;
mod window;
mod workspace;

pub use chat::{Chat, Setting};
pub use control::{Order, send, watch};
pub use custom::{Custom, Graded};
pub use desk::{Desk, Program};
pub use doctor::{Finding, Health, examine};
pub use editor::serve_editor;
pub use guard::{exposed_secrets, policy};
pub use host::{Error, EventHook, Host, wind_down};
pub use inputs::has_commit;
pub use launch::{Branch, Difference, Replayed, Resumption, extend, fork, replay, resume, start};
pub use person::Person;
pub use preflight::{check, graders, on_path};
pub use remote::{Address, Charter, connect, work};
pub use speech::Delta;
pub use troupe_nats::{Access, Nats};
pub use watch::{Notice, Watcher};

/// Removes a run that nobody is writing.
pub fn remove(folder: &troupe_journal::RunFolder) -> Result<(), Error> {
    Ok(folder.remove(troupe_workspace::remove_all)?)
}
