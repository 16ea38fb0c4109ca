//! The `troupe` command: arguments and printing, with no logic of its own.

mod arguments;
mod exit;
mod inspect;
mod launch;
mod progress;
mod results;
mod scenario;

use arguments::{Arguments, Command};
use clap::Parser;
use exit::{Exit, Failure};
use std::{
    io::{BufWriter, Write},
    process::ExitCode,
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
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
        Command::Show { run, filter, summary, json } => inspect::show(&run, &filter, summary, json, out),
        Command::Export { run, format } => inspect::export(&run, format, out),
    }
}
