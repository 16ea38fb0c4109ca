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
mod clock;
mod context;
mod gate;
mod launch;
mod ledger;
mod model_call;
mod provider;
mod run;
mod session;
mod supervision;
#[cfg(test)]
mod tests;
mod watch;

pub use cast::check;
pub use launch::{Error, Host, start};
pub use watch::{Notice, Watcher};
