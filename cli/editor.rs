//! `troupe acp`. Its stdout belongs to the protocol, so nothing is printed here.

use crate::{
    exit::{Exit, Failure},
    scenario::Scenario,
};
use troupe_actors::Host;
use troupe_scenarios::{Plan, Recipe};

pub fn serve(scenario: &Scenario, agent: Option<&str>) -> Result<Exit, Failure> {
    let plan = Plan::solo(Recipe::read(&scenario.file, &scenario.sets)?, agent)?;
    let runtime = tokio::runtime::Runtime::new()?;
    let served = troupe_actors::serve_editor(plan, Host::new(runtime.handle().clone()));
    // If stdout broke first, a thread is still reading stdin, and would be waited for.
    runtime.shutdown_background();
    Ok(served.map(|()| Exit::Done)?)
}
