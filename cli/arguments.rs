//! The command line.

use clap::{Args, Parser, Subcommand, ValueEnum};
use std::path::PathBuf;
use troupe_scenarios::STARTERS;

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
        #[command(flatten)]
        destination: Destination,
        #[command(flatten)]
        manner: Manner,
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
    /// Add to a run the variants, tasks, repeats and graders that a scenario has and the run lacks
    Extend {
        /// A run's id, a unique prefix of one, its folder, or `latest`
        run: String,
        #[command(flatten)]
        scenario: Scenario,
        #[command(flatten)]
        manner: Manner,
    },
    /// Serve one of a scenario's agents to an editor, over ACP on stdin and stdout
    Acp {
        #[command(flatten)]
        scenario: Scenario,
        /// The agent, if the scenario has several
        #[arg(long, value_name = "NAME")]
        agent: Option<String>,
    },
    /// Chat with an agent or a team about the current folder
    Chat(ChatArguments),
    /// Watch and steer runs and chats in this terminal, through a host that is started if none runs
    Tui,
    /// Serve every run and chat to clients over AHP, and the workbench to a browser
    Serve(Serve),
    /// Take trials from runs that were started with `--nats`, until stopped
    Worker(Worker),
    /// Delete runs
    Rm {
        /// Each is a run's id, a unique prefix of one, its folder, or `latest`
        #[arg(required = true, value_name = "RUN")]
        runs: Vec<String>,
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
        /// Make one real call to each that is ready
        #[arg(long)]
        test: bool,
        /// Print a JSON list
        #[arg(long)]
        json: bool,
    },
    /// List, check, explain and fuse sparks
    #[command(subcommand)]
    Sparks(SparksCommand),
    /// List the notes that agents propose, and accept or reject them
    Memory {
        #[command(subcommand)]
        command: Option<MemoryCommand>,
    },
    /// Write a commented scenario to start from
    Init {
        #[arg(default_value = "scenario.yaml")]
        file: PathBuf,
        #[arg(long, short, default_value = STARTERS[0].0, value_parser = STARTERS.map(|(name, _)| name))]
        template: String,
    },
    /// Print the JSON Schema of scenarios, for editors
    Schema,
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
        #[command(flatten)]
        filter: Filter,
        /// Only this repeat of each task, counted from 1
        #[arg(long, value_name = "N")]
        repeat: Option<u32>,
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
pub struct Serve {
    /// The scenario for chats whose client names none
    pub file: Option<PathBuf>,
    /// On 127.0.0.1; 0 for any that is free
    #[arg(long, default_value_t = 7713)]
    pub port: u16,
    /// Print the two addresses as one JSON object
    #[arg(long)]
    pub json: bool,
    /// Open the workbench in a browser
    #[arg(long)]
    pub open: bool,
    /// Exit after this long with no client, no work and no terminal
    #[arg(long, value_name = "SECONDS")]
    pub until_idle: Option<u64>,
}

#[derive(Args)]
pub struct ChatArguments {
    /// A scenario; by default, one coding agent
    pub file: Option<PathBuf>,
    /// Change one key of the scenario
    #[arg(long = "set", value_name = "PATH=VALUE")]
    pub sets: Vec<String>,
    /// Chat with this agent alone, and not with the scenario's flow
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// With no scenario, as `provider/name`; by default $TROUPE_MODEL, or one that you have a key for
    #[arg(long, conflicts_with = "file")]
    pub model: Option<String>,
    /// Work on a copy of the folder, and leave your own files alone
    #[arg(long)]
    pub private: bool,
    /// Take one turn, print its reply and exit
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub input: Option<String>,
    /// Print that turn as one JSON object
    #[arg(long, requires = "input")]
    pub json: bool,
}

#[derive(Args)]
pub struct Destination {
    /// Keep the run in this new or empty folder, not under $TROUPE_HOME/runs
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

#[derive(Args, Default)]
pub struct Manner {
    /// Print the results as one JSON object
    #[arg(long)]
    pub json: bool,
    /// When only parked trials are left, wait for `troupe approve` and do not exit
    #[arg(long)]
    pub wait: bool,
    #[command(flatten)]
    pub nats: Nats,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Workers")]
pub struct Nats {
    /// The NATS server through which a run and its workers meet, as nats://[USER:PASSWORD@]HOST:PORT or tls://…
    #[arg(long = "nats", value_name = "URL")]
    pub url: Option<String>,
    /// A .creds file for that server
    #[arg(long, value_name = "FILE", requires = "url")]
    pub nats_creds: Option<PathBuf>,
    /// The certificate of the authority that signed the server's
    #[arg(long, value_name = "FILE", requires = "url")]
    pub nats_ca: Option<PathBuf>,
    /// A client certificate
    #[arg(long, value_name = "FILE", requires = "nats_key")]
    pub nats_cert: Option<PathBuf>,
    /// That certificate's key
    #[arg(long, value_name = "FILE", requires_all = ["url", "nats_cert"])]
    pub nats_key: Option<PathBuf>,
}

#[derive(Args)]
#[command(mut_arg("url", |url| url.required(true)))]
pub struct Worker {
    /// Trials at once
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u16).range(1..))]
    pub slots: u16,
    /// Take trials whose scenario has this among its `labels`
    #[arg(long = "label", value_name = "NAME")]
    pub labels: Vec<String>,
    /// Call this provider or MCP server too, with the key in that variable
    #[arg(long = "allow", value_name = "URL[=KEY_VARIABLE]", value_parser = troupe_actors::Charter::address)]
    pub addresses: Vec<troupe_actors::Address>,
    /// Run this coding CLI with the network and its login, which a scenario can then read
    #[arg(long = "cli", value_name = "NAME")]
    pub clis: Vec<String>,
    /// Let `setup` have the network, and any command that a scenario grants it
    #[arg(long)]
    pub network: bool,
    /// Let a scenario grant its commands this to read
    #[arg(long, value_name = "PATH")]
    pub read: Vec<PathBuf>,
    /// Let a scenario grant its commands this to write
    #[arg(long, value_name = "PATH")]
    pub write: Vec<PathBuf>,
    /// Let a scenario pass this variable to its commands
    #[arg(long, value_name = "NAME")]
    pub env: Vec<String>,
    #[command(flatten)]
    pub nats: Nats,
}

#[derive(Args)]
pub struct Target {
    /// A run's id, a unique prefix of one, its folder, or `latest`
    pub run: String,
    /// Only the trial whose id starts with this
    #[arg(long, value_name = "ID")]
    pub trial: Option<String>,
}

#[derive(Args)]
pub struct Approve {
    #[command(flatten)]
    pub run: RunName,
    #[command(flatten)]
    pub filter: Filter,
    /// Answer every trial that waits
    #[arg(long, conflicts_with = "Filter")]
    pub all: bool,
    /// Say no
    #[arg(long)]
    pub deny: bool,
    /// Also allow this exact command for the rest of the session
    #[arg(long, conflicts_with = "deny")]
    pub session: bool,
    /// A note for the team, or the answer to an agent's question
    #[arg(long, short, value_name = "TEXT")]
    pub message: Option<String>,
    /// List as JSON lines
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct RunName {
    /// A run's id, a unique prefix of one, its folder, or `latest`
    #[arg(value_name = "RUN", default_value = "latest")]
    pub name: String,
}

#[derive(Args, Default)]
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
    /// The same fields, one row for each trial
    Csv,
    /// The page that `troupe report` writes
    Html,
    /// XML for CI: a suite for each variant, a case for each trial
    Junit,
    /// One ATIF trajectory on each line
    Atif,
    /// SWE-bench predictions, for one variant and one repeat
    Swebench,
}

#[derive(Subcommand)]
pub enum SparksCommand {
    /// List the library
    List {
        /// The scenario whose library it is; by default, one in this folder
        file: Option<PathBuf>,
        /// Print a JSON list
        #[arg(long)]
        json: bool,
    },
    /// Read sparks, and exit 1 if any is broken
    Check {
        /// Files or folders; by default, the library
        paths: Vec<PathBuf>,
    },
    /// Print an agent's system prompt and permissions, with the spark behind each part
    Show {
        #[command(flatten)]
        casting: Casting,
        #[arg(long, default_value = "execute")]
        phase: troupe_sparks::Phase,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Have a model merge the sparks that an agent names into one, with the same permissions
    Fuse {
        #[command(flatten)]
        casting: Casting,
        /// As `provider/name`; by default, the agent's own
        #[arg(long)]
        model: Option<String>,
        #[arg(long, value_name = "FILE", default_value = "fused.spark.md")]
        out: PathBuf,
    },
}

#[derive(Args)]
pub struct Casting {
    #[command(flatten)]
    pub scenario: Scenario,
    /// By default, the first
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// By default, the first
    #[arg(long, value_name = "NAME")]
    pub variant: Option<String>,
    /// By default, the first
    #[arg(long, value_name = "ID")]
    pub task: Option<String>,
}

#[derive(Subcommand)]
pub enum MemoryCommand {
    /// List the notes
    List {
        /// Print a JSON list
        #[arg(long)]
        json: bool,
    },
    /// Let agents read these notes from their next run on
    Accept {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
    /// Remove these notes, pending or accepted
    Reject {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
}
