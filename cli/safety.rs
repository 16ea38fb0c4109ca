//! The commands about the gate: its policy and its audit trail.

use crate::{
    exit::{Exit, Failure, json_line},
    inspect::RunName,
};
use std::{
    io::Write,
    path::{Path, PathBuf},
};
use troupe_journal::Error;
use troupe_policy::Setting;
use troupe_scenarios::read_text;
use troupe_views::{audit, plain};

#[derive(clap::Subcommand)]
pub enum PolicyCommand {
    /// Say whether a command is allowed, needs confirming or is blocked, and why. It is not run
    Check {
        /// Add the rules in this file, as a scenario's `policy` does
        #[arg(long, value_name = "FILE")]
        policy: Option<PathBuf>,
        /// Print the judgement as one JSON object
        #[arg(long)]
        json: bool,
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
        argv: Vec<String>,
    },
}

#[derive(clap::Subcommand)]
pub enum AuditCommand {
    /// Exit 1 if any record was edited, removed, reordered or cut off
    Verify(RunName),
    /// Write the gate's decisions as hash-chained JSON lines
    Export(RunName),
}

pub fn check(file: Option<&Path>, argv: &[String], json: bool, out: &mut dyn Write) -> Result<Exit, Failure> {
    let more = file.map(|file| read_text(file, 16 << 20).map(|text| (file.display().to_string(), text))).transpose()?;
    let setting =
        Setting { cwd: Path::new("/trial/files"), own: &["/trial/tmp".into(), "/trial/home".into()], private: true };
    let judgement = troupe_actors::policy(more.as_ref())?.judge(argv, &setting);
    match json {
        true => json_line(out, &judgement)?,
        false => writeln!(
            out,
            "{}: {}\nrule: {}\nwhy: {}",
            judgement.level,
            plain(&judgement.command),
            judgement.rule,
            plain(&judgement.why)
        )?,
    }
    Ok(Exit::Done)
}

pub fn verify(name: &RunName, out: &mut dyn Write) -> Result<Exit, Failure> {
    let (records, hash) = name.open().and_then(|run| audit(&run, drop)).map_err(broken)?;
    writeln!(out, "The journal is intact: {records} records, ending in {hash}")?;
    Ok(Exit::Done)
}

pub fn export(name: &RunName, out: &mut dyn Write) -> Result<Exit, Failure> {
    let run = name.open().map_err(broken)?;
    // Nothing is exported from a journal that fails.
    audit(&run, drop).map_err(broken)?;
    let mut written = Ok(Exit::Done);
    audit(&run, |line| {
        written = std::mem::replace(&mut written, Ok(Exit::Done)).and_then(|exit| json_line(out, &line).map(|()| exit))
    })
    .map_err(broken)?;
    Ok(written?)
}

fn broken(error: Error) -> Failure {
    let is_harm = matches!(error, Error::Damaged { .. } | Error::Foreign(_) | Error::Newer { .. });
    Failure::from(error).exiting(if is_harm { Exit::Unmet } else { Exit::BadInput })
}
