//! The commands that read a scenario and run nothing.

use crate::{
    exit::{Exit, Failure, json_line},
    results::{Detectable, count, dollars, table},
};
use serde_json::json;
use std::{io::Write, num::NonZeroUsize, path::PathBuf};

use troupe_scenarios::{Estimate, Flow, Outline, Plan, Problem, Recipe, Variant, statistics};
use troupe_views::plain;

#[derive(clap::Args)]
pub struct Scenario {
    /// A scenario, in YAML
    pub file: PathBuf,
    /// Change one key of the scenario, as in `--set limits.max_parallel=4`
    #[arg(long = "set", value_name = "PATH=VALUE")]
    pub sets: Vec<String>,
}

impl Scenario {
    pub fn load(&self) -> Result<Plan, Problem> {
        Plan::read(&self.file, &self.sets)
    }

    pub fn load_first(&self, tasks: NonZeroUsize) -> Result<Plan, Problem> {
        Plan::new(Outline::new(Recipe::read(&self.file, &self.sets)?, None)?.first(tasks.get())?)
    }
}

/// A host for checks, which start no work.
fn idle_host() -> std::io::Result<troupe_actors::Host> {
    Ok(troupe_actors::Host::new(tokio::runtime::Builder::new_current_thread().build()?.handle().clone()))
}

pub fn check_plan(plan: &Plan) -> Result<(), Failure> {
    Ok(troupe_actors::check(plan, &idle_host()?)?)
}

pub fn check(scenario: &Scenario, out: &mut dyn Write) -> Result<Exit, Failure> {
    let plan = scenario.load()?;
    let host = idle_host()?;
    let checked = troupe_actors::check(&plan, &host);
    let graders = troupe_actors::graders(&plan, &host);
    // After an error, only what bears on it.
    for (grader, lacks) in graders.iter().filter(|(_, lacks)| checked.is_ok() || !lacks.is_empty()) {
        let lack = |(why, variants): (&String, &Vec<_>)| match variants.len() == plan.variants.len() {
            true => format!("unavailable, because {why}"),
            false => format!("unavailable in {}, because {why}", variants.join("; ")),
        };
        let state =
            if lacks.is_empty() { "active".to_owned() } else { Vec::from_iter(lacks.iter().map(lack)).join("; ") };
        writeln!(out, "{}", plain(&format!("grader {grader}: {state}")))?;
    }
    checked?;
    if let Some(file) = troupe_actors::exposed_secrets(&plan).first() {
        let problem = Problem::new(format_args!("other users can read the secrets in {}", file.display()));
        return Err(
            Failure::from(problem.help(format_args!("run `chmod 600 {}`", file.display()))).exiting(Exit::Unmet)
        );
    }
    writeln!(
        out,
        "{} is ready: {}",
        scenario.file.display(),
        size(plan.variants.len(), plan.tasks.count(), plan.repeats)
    )?;
    Ok(Exit::Done)
}

pub fn plan(scenario: &Scenario, json: bool, out: &mut dyn Write) -> Result<Exit, Failure> {
    let plan = scenario.load()?;
    plan.rehearse()?;
    let (tasks, repeats, estimates) = (plan.tasks.count(), plan.repeats, plan.estimates());
    let each = tasks * u64::from(repeats);
    let total = estimates.iter().copied().reduce(Estimate::and).unwrap_or_default();
    let mut seeds = std::collections::HashMap::<&str, u64>::new();
    plan.variants.iter().for_each(|variant| *seeds.entry(&variant.group).or_default() += 1);
    let comparisons = statistics::contrasts(seeds.len(), plan.baseline.as_ref().map(|_| 0)).len();
    let pooled = u64::from(repeats) * seeds.into_values().min().unwrap_or(1);
    let detectable = (comparisons > 0).then(|| Detectable::new(tasks, pooled, comparisons));
    let variants = plan.variants.iter().zip(estimates);
    if json {
        let variants = Vec::from_iter(variants.map(|(variant, Estimate { calls, cost_usd })| {
            json!({"name": variant.name, "trials": each, "calls": calls, "cost_usd": cost_usd, "flow": describe(variant)})
        }));
        let sizes = json!({"name": plan.name, "trials": plan.trial_count(), "tasks": tasks, "repeats": repeats, "calls": total.calls, "cost_usd": total.cost_usd, "detectable": detectable, "variants": variants});
        return Ok(json_line(out, &sizes).map(|()| Exit::Done)?);
    }
    writeln!(out, "{}: {}\n", plain(&plan.name), size(plan.variants.len(), tasks, repeats))?;
    let rows = variants.map(|(variant, estimate)| {
        let [calls, cost] = ranges(estimate);
        vec![variant.name.to_string(), each.to_string(), calls, cost, describe(variant)]
    });
    writeln!(out, "{}", table(&["variant", "trials", "calls", "cost", "flow"], rows))?;
    let [calls, cost] = ranges(total);
    let cap = plan.max_cost.map(|cap| format!(", capped at {}", dollars(Some(cap)))).unwrap_or_default();
    writeln!(out, "\nModel calls: {calls}. Cost: {cost}{cap}.")?;
    if let Some(detectable) = detectable {
        writeln!(out, "{detectable}")?;
    }
    Ok(Exit::Done)
}

fn ranges(Estimate { calls, cost_usd }: Estimate) -> [String; 2] {
    let range = |low: String, high: String| if low == high { low } else { format!("{low} to {high}") };
    let (low, high) = cost_usd.unzip();
    [range(calls.0.to_string(), calls.1.to_string()), range(dollars(low), dollars(high))]
}

fn size(variants: usize, tasks: u64, repeats: u32) -> String {
    let (variants, repeats) = (variants as u64, repeats.into());
    let trials = count(variants * tasks * repeats, "trial");
    format!("{} × {} × {} = {trials}", count(variants, "variant"), count(tasks, "task"), count(repeats, "repeat"))
}

/// One line for each step.
fn describe(variant: &Variant) -> String {
    let Flow { steps, .. } = &variant.flow;
    let lines = steps.iter().enumerate().map(|(index, step)| {
        let only = step.as_agent().filter(|cast| cast.seats.iter().all(|seat| seat.agent == cast.seats[0].agent));
        let model = only.map(|cast| &variant.agents[cast.seats[0].agent]).map(|agent| format!(" ({})", agent.label()));
        let by = format!(": {}{}", variant.describe(step), model.unwrap_or_default());
        let needs: Vec<&str> = step.needs.iter().map(|need| &*steps[*need].name).collect();
        let follows_on = step.needs == Vec::from_iter(index.checked_sub(1));
        format!(
            "{}{by}{}",
            step.name,
            if follows_on { String::new() } else { format!(", needs [{}]", needs.join(", ")) }
        )
    });
    lines.collect::<Vec<_>>().join("\n")
}
