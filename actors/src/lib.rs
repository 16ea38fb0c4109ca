//! The supervised actors that carry out a run. This is the only crate that knows ractor.
//!
//! ```text
//! run (admits trials)
//! ├── provider, one for each endpoint (admission)
//! └── session, one for each live trial (walks the flow)
//!     └── agent, one for each conversation (the loop and the gate)
//! ```

mod agent;
mod cast;
mod chores;
mod clock;
mod context;
mod gate;
mod guard;
mod inputs;
mod launch;
mod ledger;
mod model_call;
mod person;
mod preflight;
mod process;
mod provider;
mod run;
mod servers;
mod session;
mod supervision;
#[cfg(test)]
mod tests;
mod tickets;
mod watch;
mod workspace;

pub use guard::{exposed_secrets, policy};
pub use launch::{Error, Host, start};
pub use person::Person;
pub use preflight::check;
pub use watch::{Notice, Watcher};
