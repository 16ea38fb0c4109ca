//! A run spread over workers.
//!
//! The coordinator is the usual run, with the one journal, budget and admission. In place of each session it has an
//! [`Understudy`], which puts a job in the work queue and answers the worker that takes it. The worker runs the usual
//! session, on a [`Lease`] in place of a journal.

mod charter;
mod claims;
mod coordinator;
mod lease;
mod messages;
mod parcel;
mod troop;
mod understudy;
mod worker;

pub use charter::{Address, Charter};
pub use coordinator::Coordinator;
pub use lease::Lease;
pub use parcel::{copy_snapshot, snapshots};
pub use understudy::Understudy;
pub use worker::work;

use troupe_nats::{Access, Nats};
use troupe_scenarios::Problem;

pub fn connect(access: &Access, runtime: &tokio::runtime::Handle) -> Result<Nats, Problem> {
    runtime.block_on(Nats::connect(access)).map_err(|error| {
        Problem::new(format_args!("cannot use NATS at {}: {error}", access.shown()))
            .help("check `--nats`, and any credentials and certificates")
    })
}
