//! The commands that read a scenario and run nothing.

use crate::{
    arguments::Scenario,
    exit::{Exit, Failure, json_line},
    results::{count, table},
};
use serde_json::json;
use std::io::Write;
use troupe_scenarios::{Flow, Outline, Plan, Problem, Recipe, Variant};
use troupe_views::plain;

impl Scenario {
    fn outline(&self) -> Result<Outline, Problem> {
        Outline::new(Recipe::read(&self.file, &self.sets)?, None)
    }

    pub fn load(&self) -> Result<Plan, Problem> {
        Plan::new(self.outline()?)
    }
}

pub fn check(scenario: &Scenario, out: &mut dyn Write) -> Result<Exit, Failure> {
    let plan = scenario.load()?;
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    troupe_actors::check(&plan, &troupe_actors::Host::new(runtime.handle().clone()))?;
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
    let outline = scenario.outline()?;
    let (name, tasks, repeats, trials) =
        (outline.name.clone(), outline.tasks.count(), outline.repeats, outline.trials());
    let mut rows: Vec<Vec<String>> = outline.points.iter().map(|point| vec![point.name.clone()]).collect();
    match outline.unavailable() {
        Some(problem) => eprintln!("This scenario cannot run yet: {problem}"),
        None => {
            let plan = Plan::new(outline)?;
            plan.rehearse()?;
            rows.iter_mut().zip(&plan.variants).for_each(|(row, variant)| row.push(describe(variant)));
        }
    }
    let each = tasks * u64::from(repeats);
    if json {
        let variants: Vec<_> =
            rows.iter().map(|row| json!({"name": row[0], "trials": each, "flow": row.get(1)})).collect();
        json_line(
            out,
            &json!({"name": name, "trials": trials, "tasks": tasks, "repeats": repeats, "variants": variants}),
        )?;
    } else {
        writeln!(out, "{}: {}\n", plain(&name), size(rows.len(), tasks, repeats))?;
        rows.iter_mut().for_each(|row| row.insert(1, each.to_string()));
        writeln!(out, "{}", table(&["variant", "trials", "flow"], rows))?;
    }
    Ok(Exit::Done)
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
        let agent = step.as_agent().map(|cast| &variant.agents[cast.agent]);
        let by = agent
            .map(|agent| format!(": {} ({}/{})", agent.name, agent.provider.name, agent.model))
            .unwrap_or_default();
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
