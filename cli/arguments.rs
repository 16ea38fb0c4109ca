//! The commands. Arguments that several share, or that come in numbers, are beside the code that reads them.

use crate::{
    approve::Approve,
    export::Format,
    inspect::{Filter, RunName},
    launch::{Destination, Manner},
    memory::MemoryCommand,
    orders::Target,
    safety::{AuditCommand, PolicyCommand},
    scenario::Scenario,
    sparks::SparksCommand,
    workbench::{ChatArguments, Serve},
    worker::Worker,
};
use clap::{Parser, Subcommand};
use std::path::PathBuf;
use troupe_scenarios::STARTERS;

/// Runs matrices of multi-agent teams in parallel, safely and durably, and says which variant won.
#[derive(Parser)]
#[command(version, after_help = FOOTER)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

const FOOTER: &str = "To begin, with no key: `troupe init`, then `troupe run scenario.yaml`.\n\n\
    Exit codes: 0 done, 1 a `require` or a check not met, 2 bad input, \
    3 trials left errored, unfinished or without a required score, 130 interrupted.";

#[derive(Subcommand)]
pub enum Command {
    /// Write a commented scenario to start from
    Init {
        /// The new file
        #[arg(default_value = "scenario.yaml")]
        file: PathBuf,
        /// Which kind of scenario
        #[arg(long, short, default_value = STARTERS[0].0, value_parser = STARTERS.map(|(name, _)| name))]
        template: String,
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
        /// Draw the flow as a Mermaid flowchart
        #[arg(long, conflicts_with = "json")]
        graph: bool,
    },
    /// Say which CLIs, providers and runtimes are ready, and how to mend the others
    Doctor {
        /// Look only at what this scenario needs, and exit 1 unless all of it is ready
        file: Option<PathBuf>,
        /// Change one key of that scenario
        #[arg(long = "set", value_name = "PATH=VALUE", requires = "file")]
        sets: Vec<String>,
        /// Make one real call to each that is ready
        #[arg(long)]
        test: bool,
        /// Print a JSON list
        #[arg(long)]
        json: bool,
    },
    /// Run a scenario, and print each variant's results
    Run {
        #[command(flatten)]
        scenario: Scenario,
        /// Take only the first N tasks, as a pilot; `extend` adds the rest
        #[arg(long, value_name = "N")]
        limit: Option<std::num::NonZeroUsize>,
        #[command(flatten)]
        destination: Destination,
        #[command(flatten)]
        manner: Manner,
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
    /// Write a run's results as one HTML file that works offline. A filter chooses the transcripts that it holds
    Report {
        #[command(flatten)]
        run: RunName,
        /// Write to this file, not to report-RUN.html
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
        #[command(flatten)]
        filter: Filter,
    },
    /// Write a run's trials to stdout
    Export {
        #[command(flatten)]
        run: RunName,
        /// The form to write
        #[arg(long, value_enum, default_value = "jsonl")]
        format: Format,
        #[command(flatten)]
        filter: Filter,
        /// Only this repeat of each task, counted from 1
        #[arg(long, value_name = "N")]
        repeat: Option<u32>,
    },
    /// Pair two runs' variants and tasks, and exit 1 if the second run is worse
    Compare {
        /// The run to measure against: its id, a unique prefix of one, its folder, or `latest`
        #[arg(value_name = "RUN")]
        first: String,
        /// The run to judge
        #[arg(value_name = "RUN")]
        second: String,
        /// Accept a drop in a mean score of up to this much
        #[arg(long, value_name = "X", default_value_t = 0.0)]
        margin: f64,
        /// Print the comparison as one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Go on with a stopped run: no finished call is made again, and errored trials are tried again
    Resume {
        #[command(flatten)]
        run: RunName,
        /// Change an agent, a provider or a limit for the unfinished trials
        #[arg(long = "set", value_name = "PATH=VALUE")]
        sets: Vec<String>,
        /// Let `--set` change only this variant
        #[arg(long, value_name = "NAME", requires = "sets")]
        variant: Option<String>,
        /// Take up only the trial whose id starts with this
        #[arg(long, value_name = "ID")]
        trial: Option<String>,
        /// Send errored trials to their review as they are, and do not try the failed step again
        #[arg(long)]
        review: bool,
        #[command(flatten)]
        manner: Manner,
    },
    /// Stop a run or one trial once its calls under way have finished; `resume` goes on with it
    Pause(Target),
    /// Stop a run or one trial at once, and for good
    Cancel(Target),
    /// List what waits for a person or, for the chosen trials, answer it
    Approve(Approve),
    /// Add to a run the variants, tasks, repeats and graders that a scenario has and the run lacks
    Extend {
        /// A run's id, a unique prefix of one, its folder, or `latest`
        run: String,
        #[command(flatten)]
        scenario: Scenario,
        #[command(flatten)]
        manner: Manner,
    },
    /// Start a new run from a step of one trial, paying nothing for what came before it
    Fork {
        #[command(flatten)]
        run: RunName,
        #[command(flatten)]
        filter: Filter,
        /// The first step to run anew
        #[arg(long, value_name = "STEP")]
        at: String,
        /// Which time that step ran, if a review sent it back
        #[arg(long, default_value_t = 1)]
        round: u32,
        /// Change one key, or add an axis, as in `--set 'variants.coder.model=[openai/a, openai/b]'`
        #[arg(long = "set", value_name = "PATH=VALUE")]
        sets: Vec<String>,
        /// Trials of each variant
        #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
        repeats: u32,
        #[command(flatten)]
        destination: Destination,
        #[command(flatten)]
        manner: Manner,
    },
    /// Walk a run again on its recorded answers, offline, and exit 1 at the first request that differs
    Replay {
        #[command(flatten)]
        run: RunName,
        /// A scenario to replay in place of the run's own
        file: Option<PathBuf>,
        /// Change one key of that scenario
        #[arg(long = "set", value_name = "PATH=VALUE", requires = "file")]
        sets: Vec<String>,
    },
    /// Delete runs
    Rm {
        /// Each is a run's id, a unique prefix of one, its folder, or `latest`
        #[arg(required = true, value_name = "RUN")]
        runs: Vec<String>,
    },
    /// Chat with an agent or a team about the current folder
    Chat(ChatArguments),
    /// Watch and steer runs and chats in this terminal, through a host that is started if none runs
    Tui,
    /// Serve every run and chat to clients over AHP, and the workbench to a browser
    Serve(Serve),
    /// Serve one of a scenario's agents to an editor, over ACP on stdin and stdout
    Acp {
        #[command(flatten)]
        scenario: Scenario,
        /// The agent, if the scenario has several
        #[arg(long, value_name = "NAME")]
        agent: Option<String>,
    },
    /// Take trials from runs that were started with `--nats`, until stopped
    Worker(Worker),
    /// List, check, explain and fuse sparks
    #[command(subcommand)]
    Sparks(SparksCommand),
    /// List the notes that agents propose, and accept or reject them
    Memory {
        #[command(subcommand)]
        command: Option<MemoryCommand>,
    },
    /// Try the rules for commands
    #[command(subcommand)]
    Policy(PolicyCommand),
    /// Check or export the record of what the gate decided
    #[command(subcommand)]
    Audit(AuditCommand),
    /// Print the JSON Schema of scenarios, for editors
    Schema,
    /// Print a script that completes commands and options in a shell
    Completions {
        /// The shell whose script to print
        shell: clap_complete::Shell,
    },
}
