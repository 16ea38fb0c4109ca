//! Prints what this machine has ready.

use crate::{
    exit::{Exit, Failure, json_line},
    results::table,
    scenario::Scenario,
};
use serde_json::json;
use std::io::Write;
use troupe_actors::{Finding, Health, Host};
use troupe_views::plain;

pub fn doctor(scenario: Option<Scenario>, test: bool, json: bool, out: &mut dyn Write) -> Result<Exit, Failure> {
    let plan = scenario.as_ref().map(Scenario::load).transpose()?;
    let runtime = tokio::runtime::Runtime::new()?;
    let findings = troupe_actors::examine(plan.as_ref(), test, &Host::new(runtime.handle().clone()))?;
    let faulty = || findings.iter().filter(|finding| finding.status != Health::Ready);
    // Nobody has everything, so without a scenario only a failed call is a failure.
    let exit = if faulty().any(|finding| plan.is_some() || finding.tested) { Exit::Unmet } else { Exit::Done };
    if json {
        return Ok(json_line(out, &findings).map(|()| exit)?);
    }
    let row = |finding: &Finding| {
        let status = json!(finding.status).as_str().unwrap_or_default().replace('_', " ")
            + if finding.tested { ", called" } else { "" };
        vec![finding.kind.into(), finding.name.clone(), status, finding.version.clone().unwrap_or_default()]
    };
    writeln!(out, "{}\n", table(&["kind", "name", "status", "version"], findings.iter().map(row)))?;
    for Finding { name, agents, detail, fix, .. } in faulty() {
        let needers = if agents.is_empty() { String::new() } else { format!(" (for {})", agents.join(", ")) };
        let said = Vec::from_iter(detail.iter().chain(fix).map(String::as_str)).join("; ");
        writeln!(out, "{}", plain(&format!("{name}{needers}: {said}")))?;
    }
    Ok(exit)
}
