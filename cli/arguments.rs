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
