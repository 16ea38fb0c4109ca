//! The command line.

use clap::{Args, Parser, Subcommand, ValueEnum};
use std::path::PathBuf;

/// Runs matrices of multi-agent teams in parallel, safely and durably, and says which variant won.
#[derive(Parser)]
#[command(version, after_help = EXIT_CODES)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

const EXIT_CODES: &str = "Exit codes: 0 done, 1 a `require` or a check not met, 2 bad input, \
    3 trials left errored, unfinished or without a required score, 130 interrupted.";

#[derive(Subcommand)]
pub enum Command {
    /// Run a scenario, and print each variant's results
    Run {
        #[command(flatten)]
        scenario: Scenario,
        /// Keep the run in this new or empty folder, not under $TROUPE_HOME/runs
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
        /// Print the results as one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Find what is wrong with a scenario, its files and its keys, with no call made
    Check {
        #[command(flatten)]
        scenario: Scenario,
    },
    /// List a scenario's variants and count its trials, with no call made and no key needed
    Plan {
        #[command(flatten)]
        scenario: Scenario,
        /// Print the plan as one JSON object
        #[arg(long)]
        json: bool,
    },
    /// List the runs, newest first
    Ls {
        /// Print a JSON list
        #[arg(long)]
        json: bool,
    },
    /// Print a run's transcripts and results
    Show {
        #[command(flatten)]
        run: RunName,
        #[command(flatten)]
        filter: Filter,
        /// Print only the results
        #[arg(long, conflicts_with = "Filter")]
        summary: bool,
        /// Print only what each trial changed in its workspace, as a patch
        #[arg(long, conflicts_with_all = ["summary", "json"])]
        diff: bool,
        /// Print the results as one JSON object or, for chosen trials, their events as JSON lines
        #[arg(long)]
        json: bool,
    },
    /// Write a run's trials to stdout
    Export {
        #[command(flatten)]
        run: RunName,
        #[arg(long, value_enum, default_value = "jsonl")]
        format: Format,
    },
    /// Try the rules for commands
    #[command(subcommand)]
    Policy(PolicyCommand),
    /// Check or export the record of what the gate decided
    #[command(subcommand)]
    Audit(AuditCommand),
}

#[derive(Subcommand)]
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

#[derive(Subcommand)]
pub enum AuditCommand {
    /// Exit 1 if any record was edited, removed, reordered or cut off
    Verify(RunName),
    /// Write the gate's decisions as hash-chained JSON lines
    Export(RunName),
}

#[derive(Args)]
pub struct Scenario {
    /// A scenario, in YAML
    pub file: PathBuf,
    /// Change one key of the scenario, as in `--set limits.max_parallel=4`
    #[arg(long = "set", value_name = "PATH=VALUE")]
    pub sets: Vec<String>,
}

#[derive(Args)]
pub struct RunName {
    /// A run's id, a unique prefix of one, its folder, or `latest`
    #[arg(value_name = "RUN", default_value = "latest")]
    pub name: String,
}

#[derive(Args)]
pub struct Filter {
    /// Only the trial whose id starts with this
    #[arg(long, value_name = "ID")]
    pub trial: Option<String>,
    /// Only this variant's trials
    #[arg(long, value_name = "NAME")]
    pub variant: Option<String>,
    /// Only this task's trials
    #[arg(long, value_name = "ID")]
    pub task: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    /// One JSON object for each trial
    Jsonl,
}
