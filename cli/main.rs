//! The `troupe` command: arguments and printing, with no logic of its own.

mod approve;
mod arguments;
mod compare;
mod doctor;
mod editor;
mod exit;
mod export;
mod inspect;
mod launch;
mod memory;
mod orders;
mod progress;
mod results;
mod safety;
mod scenario;
mod sparks;
mod starter;
mod terminal;
mod workbench;
mod worker;

use arguments::{Arguments, Command};
use clap::Parser;
use exit::{Exit, Failure};
use safety::{AuditCommand, PolicyCommand};
use scenario::Scenario;
use std::{
    io::{BufWriter, Write},
    process::ExitCode,
};
use troupe_actors::{Branch, Order, Resumption};
use troupe_journal::RunFolder;

fn main() -> ExitCode {
    troupe_sandbox::launch_if_asked();
    let command = Arguments::parse().command;
    let mut out = BufWriter::new(std::io::stdout());
    let exit = dispatch(command, &mut out)
        .and_then(|exit| if exit == Exit::Done { Ok(out.flush().map(|()| exit)?) } else { Ok(exit) });
    let _ = out.flush();
    troupe_telemetry::finish();
    ExitCode::from(exit.unwrap_or_else(Failure::report) as u8)
}

fn dispatch(command: Command, out: &mut dyn Write) -> Result<Exit, Failure> {
    match command {
        Command::Run { scenario, limit, destination, manner } => {
            let plan = limit.map_or_else(|| scenario.load(), |tasks| scenario.load_first(tasks))?;
            launch::perform(&manner, out, |host| troupe_actors::start(plan, destination.out.as_deref(), host))
        }
        Command::Resume { run, sets, variant, trial, review, manner } => {
            let trials = Vec::from_iter(orders::trial(&run.name, trial)?);
            let (folder, how) = (RunFolder::find(&run.name)?, Resumption { sets, variant, trials, to_review: review });
            launch::perform(&manner, out, |host| troupe_actors::resume(folder, how, host))
        }
        Command::Extend { run, scenario, manner } => {
            let (folder, plan) = (RunFolder::find(&run)?, scenario.load()?);
            launch::perform(&manner, out, |host| troupe_actors::extend(folder, plan, host))
        }
        Command::Fork { run, filter, at, round, sets, repeats, destination, manner } => {
            let run = run.open()?;
            let branch = Branch { trial: filter.choose_one(&run)?, step: at, round, sets, repeats };
            launch::perform(&manner, out, |host| {
                troupe_actors::fork(&run.folder, branch, destination.out.as_deref(), host)
            })
        }
        Command::Replay { run, file, sets } => {
            let changed = file.map(|file| Scenario { file, sets }.load()).transpose()?;
            launch::replay(RunFolder::find(&run.name)?, changed, out)
        }
        Command::Pause(target) => orders::stop(target, Order::Pause, "Paused"),
        Command::Cancel(target) => orders::stop(target, Order::Cancel, "Cancelled"),
        Command::Approve(approve) => approve.perform(out),
        Command::Acp { scenario, agent } => editor::serve(&scenario, agent.as_deref()),
        Command::Chat(chat) => workbench::chat(chat, out),
        Command::Tui => workbench::tui(&Default::default(), false),
        Command::Serve(serve) => workbench::serve(serve, out),
        Command::Worker(worker) => worker::work(worker),
        Command::Rm { runs } => orders::remove(&runs),
        Command::Check { scenario } => scenario::check(&scenario, out),
        Command::Doctor { file, sets, test, json } => {
            doctor::doctor(file.map(|file| Scenario { file, sets }), test, json, out)
        }
        Command::Sparks(command) => sparks::perform(command, out),
        Command::Memory { command } => memory::perform(command, out),
        Command::Init { file, template } => starter::init(&file, &template),
        Command::Completions { shell } => starter::completions(shell, out),
        Command::Schema => Ok(writeln!(out, "{:#}", troupe_scenarios::json_schema()?).map(|()| Exit::Done)?),
        Command::Plan { scenario, graph: true, .. } => {
            Ok(write!(out, "{}", scenario.load()?.mermaid()).map(|()| Exit::Done)?)
        }
        Command::Plan { scenario, json, .. } => scenario::plan(&scenario, json, out),
        Command::Compare { first, second, margin, json } => compare::compare(&first, &second, margin, json, out),
        Command::Ls { json } => inspect::ls(json, out),
        Command::Show { run, filter, diff: true, .. } => inspect::diffs(&run, &filter, out),
        Command::Show { run, filter, summary, json, .. } => inspect::show(&run, &filter, summary, json, out),
        Command::Export { run, format, filter, repeat } => export::export(&run, format, &filter, repeat, out),
        Command::Report { run, out: file, filter } => export::report(&run, file, &filter, out),
        Command::Policy(PolicyCommand::Check { policy, json, argv }) => {
            safety::check(policy.as_deref(), &argv, json, out)
        }
        Command::Audit(AuditCommand::Verify(run)) => safety::verify(&run, out),
        Command::Audit(AuditCommand::Export(run)) => safety::export(&run, out),
    }
}
