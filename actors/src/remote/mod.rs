//! A run spread over workers.
//!
//! The coordinator is the usual run, with the one journal, budget and admission. In place of each session it has an
//! [`Understudy`], which puts a job in the work queue and answers the worker that takes it. The worker runs the usual
//! session, on a [`Lease`] in place of a journal.

mod charter;
mod claims;
mod coordinator;
mod deferred;
mod lease;
mod line;
mod messages;
mod parcel;
mod refusals;
mod troop;
mod understudy;
mod worker;

pub use charter::{Address, Charter};
pub use coordinator::Coordinator;
pub use deferred::Deferred;
pub use lease::Lease;
pub use parcel::{copy_snapshot, snapshots};
pub use understudy::Understudy;
pub use worker::work;

use troupe_nats::{Access, Nats};
use troupe_scenarios::Problem;

/// A worker waits for a server that is not up yet. `None` if it is stopped first.
pub fn connect(access: &Access, host: &crate::Host) -> Result<Option<Nats>, Problem> {
    let patiently = async {
        loop {
            match Nats::connect(access).await {
                Err(error) if host.charter.is_some() && Access::is_unreachable(&error) => {
                    host.notify(crate::Notice::Workers(&format!("Waiting for NATS at {}: {error}", access.shown())));
                    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
                }
                connected => return connected,
            }
        }
    };
    host.runtime.block_on(host.stop.run_until_cancelled(patiently)).transpose().map_err(|error| {
        Problem::new(format_args!("cannot use NATS at {}: {error}", access.shown()))
            .help("check `--nats`, and any credentials and certificates")
    })
}
