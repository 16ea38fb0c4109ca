//! The `troupe` command: arguments and printing, with no logic of its own.

mod arguments;
mod exit;
mod inspect;
mod launch;
mod progress;
mod results;
mod safety;
mod scenario;
mod terminal;

use arguments::{Arguments, AuditCommand, Command, PolicyCommand};
use clap::Parser;
use exit::{Exit, Failure};
use std::{
    io::{BufWriter, Write},
    process::ExitCode,
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    troupe_sandbox::launch_if_asked();
    let command = Arguments::parse().command;
    let mut out = BufWriter::new(std::io::stdout());
    let exit = dispatch(command, &mut out).and_then(|exit| Ok(out.flush().map(|()| exit)?));
    let _ = out.flush();
    ExitCode::from(exit.unwrap_or_else(Failure::report) as u8)
}

fn dispatch(command: Command, out: &mut dyn Write) -> Result<Exit, Failure> {
    match command {
        Command::Run { scenario, out: folder, json } => launch::run(&scenario, folder.as_deref(), json, out),
        Command::Check { scenario } => scenario::check(&scenario, out),
        Command::Plan { scenario, json } => scenario::plan(&scenario, json, out),
        Command::Ls { json } => inspect::ls(json, out),
        Command::Show { run, filter, diff: true, .. } => inspect::diffs(&run, &filter, out),
        Command::Show { run, filter, summary, json, .. } => inspect::show(&run, &filter, summary, json, out),
        Command::Export { run, format } => inspect::export(&run, format, out),
        Command::Policy(PolicyCommand::Check { policy, json, argv }) => {
            safety::check(policy.as_deref(), &argv, json, out)
        }
        Command::Audit(AuditCommand::Verify(run)) => safety::verify(&run, out),
        Command::Audit(AuditCommand::Export(run)) => safety::export(&run, out),
    }
}
