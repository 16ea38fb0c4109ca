//! The ways into a run. Each prepares a folder, and then all take the same road: [`Stage::perform`].
//!
//! These functions block, so call them from outside the runtime that they are given.

mod extend;
mod fork;
mod replay;
mod replayed;
mod resume;
mod stage;

pub use extend::extend;
pub use fork::{Branch, fork};
pub use replay::replay;
pub use replayed::{Difference, Replayed};
pub use resume::{Resumption, resume};

use crate::{Error, Host, cast::Cast, inputs::Inputs};
pub(crate) use stage::{Choice, Stage};
use std::path::Path;
use troupe_journal::RunFolder;
use troupe_scenarios::Plan;

/// Runs `plan` in a new folder, at `out` or under the home.
pub fn start(plan: Plan, out: Option<&Path>, host: &Host) -> Result<RunFolder, Error> {
    plan.rehearse()?;
    let (inputs, mut cast) = (Inputs::of(&plan)?, Cast::new(host.clone()));
    inputs.check()?;
    cast.prepare(&plan)?;
    let stage = Stage::create(out, host, plan, |stage| {
        Ok((inputs.store(stage.folder(), stage.store(), host, |_| None)?, None))
    })?;
    stage.perform(cast, Choice::default())
}
