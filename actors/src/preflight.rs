//! Finds what would stop a plan before anything is downloaded, stored or paid for.

use crate::{
    Host,
    cast::Cast,
    guard::{self, Guard},
    inputs::Inputs,
};
use troupe_scenarios::{Plan, Problem, Variant};

/// Every check that needs no download and makes no call.
pub fn check(plan: &Plan) -> Result<(), Problem> {
    plan.rehearse()?;
    let inputs = Inputs::of(plan)?;
    inputs.check()?;
    guards(plan, &inputs, &mut Cast::new(Host::default())).map(drop)
}

/// Checks all that depends on this machine, and gives each variant's guard.
pub fn guards(plan: &Plan, inputs: &Inputs, cast: &mut Cast) -> Result<Vec<Guard>, Problem> {
    cast.check(plan)?;
    let (hidden, redactor) = (inputs.hidden(), guard::redactor(plan));
    let guard = |variant: &Variant| {
        check_programs(variant)?;
        check_server_keys(variant)?;
        Guard::new(variant, &plan.recipe.folder, &hidden, redactor.clone())
    };
    plan.variants.iter().map(|variant| guard(variant)).collect()
}

/// A grader whose program is missing would score every trial 0.
fn check_programs(variant: &Variant) -> Result<(), Problem> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let is_missing = |program: &str| {
        !program.contains('/') && !std::env::split_paths(&path).any(|folder| folder.join(program).is_file())
    };
    // The first `setup` command may install all the others.
    let commands = variant.commands().take(if variant.workspace.setup.is_empty() { usize::MAX } else { 1 });
    match commands.filter_map(|command| command.program()).find(|(program, _)| is_missing(program)) {
        Some((program, origin)) => Err(origin
            .problem(format_args!("the program `{program}` is not on PATH"))
            .help(format_args!("install it or, for a file in the workspace, write `./{program}`"))),
        None => Ok(()),
    }
}

fn check_server_keys(variant: &Variant) -> Result<(), Problem> {
    for server in variant.agents.iter().flat_map(|agent| &agent.mcp) {
        if let Some(name) =
            server.key_variable().filter(|name| std::env::var(name).unwrap_or_default().trim().is_empty())
        {
            let problem = server
                .origin
                .problem(format_args!("the MCP server `{}` needs a key, and {name} is not set", server.name));
            return Err(problem.help(format_args!("run `export {name}=…` with your key first")));
        }
    }
    Ok(())
}
