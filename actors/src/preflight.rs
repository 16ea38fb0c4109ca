//! Finds what would stop a plan before anything is downloaded, stored or paid for.

use crate::{Host, cast::Cast, environment::Deployment, guard, inputs::Inputs};
use indexmap::IndexMap;
use std::path::PathBuf;
use troupe_scenarios::{Plan, Problem, Rule, Variant};
use troupe_session::Text;

/// Every check that needs no download and makes no call.
pub fn check(plan: &Plan, host: &Host) -> Result<(), Problem> {
    plan.rehearse()?;
    Inputs::of(plan)?.check()?;
    let mut cast = Cast::new(host.clone());
    plan.variants.iter().try_for_each(|variant| cast.check(variant, plan))
}

/// Each grader with, for each reason why it cannot judge some variants, those variants. With no reasons it is active.
pub fn graders(plan: &Plan, host: &Host) -> IndexMap<Text, IndexMap<String, Vec<Text>>> {
    let (mut cast, mut graders) = (Cast::new(host.clone()), IndexMap::<Text, IndexMap<String, Vec<Text>>>::new());
    for (variant, grader) in
        plan.variants.iter().flat_map(|variant| variant.graders.iter().map(move |grader| (variant, grader)))
    {
        let lack = match &grader.rule {
            Rule::Judge(judge) => judge
                .lack(&variant.agents)
                .map(str::to_owned)
                .or_else(|| cast.check_agent(&judge.agent, variant, plan).err().map(|problem| problem.message)),
            Rule::Run(_) => guard::check_grants(variant).err().map(|problem| problem.message),
            Rule::Custom(rule) => host.custom.grader(rule).err().map(|problem| problem.message),
            Rule::Text(_) => None,
        };
        let lacks = graders.entry(grader.name.clone()).or_default();
        lack.into_iter().for_each(|lack| lacks.entry(lack).or_default().push(variant.name.clone()));
    }
    graders
}

/// All that `variant` needs of this machine, but for its models.
pub fn check_machine(variant: &Variant, plan: &Plan) -> Result<(), Problem> {
    check_scripts(variant, plan)?;
    let deployment = Deployment::of(&guard::HOST_VARIABLES)?;
    variant.agents.iter().filter(|agent| !agent.toolbox.is_empty()).try_for_each(|_| deployment.admit_toolbox())?;
    guard::policy(variant.safety.policy.as_ref())?;
    guard::check_grants(variant).and_then(|()| check_programs(variant)).and_then(|()| check_server_keys(variant))
}

/// A name with a `/` is a path already.
pub fn on_path(program: &str) -> Option<PathBuf> {
    which::which(program).ok().and_then(|file| std::path::absolute(file).ok())
}

/// A grader whose program is missing would score every trial 0.
fn check_programs(variant: &Variant) -> Result<(), Problem> {
    let is_missing = |program: &str| !program.contains('/') && on_path(program).is_none();
    // The first `setup` command may install all the others.
    let commands = variant.commands().take(if variant.workspace.setup.is_empty() { usize::MAX } else { 1 });
    // A toolbox whose folder is not on this machine is known only to the run's store.
    let roots = || variant.agents.iter().flat_map(|agent| &agent.toolbox);
    let is_missing = |program: &str| {
        is_missing(program)
            && !roots()
                .any(|root| !root.exists() || root.join(program).exists() || root.join("bin").join(program).exists())
    };
    match commands.filter_map(|command| command.program()).find(|(program, _)| is_missing(program)) {
        Some((program, origin)) => Err(origin
            .problem(format_args!("the program `{program}` is not on PATH"))
            .help(format_args!("install it or, for a file in the workspace, write `./{program}`"))),
        None => Ok(()),
    }
}

/// So would one that names a script beside the scenario, which no workspace has.
pub fn check_scripts(variant: &Variant, plan: &Plan) -> Result<(), Problem> {
    if variant.workspace.templates().next().is_some() || variant.flow.steps.iter().any(|step| step.writes) {
        return Ok(());
    }
    let bare = variant.graders.iter().filter_map(|grader| grader.as_run()).filter(|rule| !rule.has_files());
    let mut words = bare.flat_map(|rule| rule.command.templates());
    match words.find(|word| !word.source().starts_with('/') && plan.recipe.folder.join(word.source()).is_file()) {
        Some(word) => Err(word
            .origin()
            .problem(format_args!("`{}` is beside the scenario, and the grader runs in the workspace", word.source()))
            .help("put it in a folder, and name that folder in the grader's `files`")),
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
