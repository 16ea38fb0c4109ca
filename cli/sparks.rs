//! The commands that list, check, explain and fuse sparks.

use crate::{
    exit::{Exit, Failure, json_line},
    launch::{self, Manner},
    results::table,
    scenario::Scenario,
};
use serde_json::json;
use std::{
    io::Write,
    path::{Path, PathBuf},
};
use troupe_scenarios::{Agent, Plan, Problem, Trial, read_spark, shelf, spark_files};
use troupe_session::Event;
use troupe_sparks::{Phase, Stack};
use troupe_views::{Run, plain};

#[derive(clap::Subcommand)]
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
        /// One of perceive, recall, observe, plan, execute and learn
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
        /// The new spark
        #[arg(long, value_name = "FILE", default_value = "fused.spark.md")]
        out: PathBuf,
    },
}

#[derive(clap::Args)]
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

pub fn perform(command: SparksCommand, out: &mut dyn Write) -> Result<Exit, Failure> {
    match command {
        SparksCommand::List { file, json } => list(&folder_of(file)?, json, out),
        SparksCommand::Check { paths } => check(paths, out),
        SparksCommand::Show { casting, phase, json } => show(&casting, phase, json, out),
        SparksCommand::Fuse { casting, model, out: file } => fuse(&casting, model, &file),
    }
}

fn folder_of(scenario: Option<PathBuf>) -> std::io::Result<PathBuf> {
    let scenario = std::path::absolute(scenario.unwrap_or(".".into()))?;
    Ok(scenario.parent().filter(|_| !scenario.is_dir()).unwrap_or(&scenario).to_owned())
}

fn list(folder: &Path, json: bool, out: &mut dyn Write) -> Result<Exit, Failure> {
    let rows = shelf(folder).into_iter().map(|(id, (source, spark))| {
        let about = spark.map_or_else(|problem| format!("broken: {problem}"), |spark| spark.when_to_use);
        vec![id, if source.contains('/') { source } else { "bundled".into() }, about]
    });
    match json {
        true => json_line(
            out,
            &Vec::from_iter(rows.map(|row| json!({"id": row[0], "source": row[1], "when_to_use": row[2]}))),
        )?,
        false => writeln!(out, "{}", table(&["id", "from", "when to use"], rows))?,
    }
    Ok(Exit::Done)
}

fn check(paths: Vec<PathBuf>, out: &mut dyn Write) -> Result<Exit, Failure> {
    let files = paths.iter().flat_map(|path| if path.is_dir() { spark_files(path) } else { vec![path.clone()] });
    let sources: Vec<String> = match paths.is_empty() {
        true => shelf(&folder_of(None)?).into_values().map(|(source, _)| source).collect(),
        false => files.map(|file| file.to_string_lossy().into()).collect(),
    };
    if sources.is_empty() {
        return Err(Problem::new("there is no spark there")
            .help("a spark's name is `NAME.spark.md` or `SKILL.md`")
            .into());
    }
    let mut exit = Exit::Done;
    for source in sources {
        match read_spark(&source) {
            Ok(spark) if spark.unmatched.is_empty() => writeln!(out, "{}: ok", plain(&source))?,
            Ok(spark) => writeln!(
                out,
                "{}",
                plain(&format!("{source}: ok, but troupe has no tool for {}", spark.unmatched.join(", ")))
            )?,
            Err(problem) => exit = Failure::from(problem).exiting(Exit::Unmet).report(),
        }
    }
    Ok(exit)
}

impl Casting {
    /// The first trial that it picks, and its agent's position.
    fn choose(&self, plan: &Plan) -> Result<(Trial, usize), Problem> {
        let is = |wanted: &Option<String>, name: &str| wanted.as_ref().is_none_or(|wanted| wanted == name);
        let mut trials =
            plan.trials().filter(|trial| is(&self.variant, &trial.variant.name) && is(&self.task, &trial.task.id));
        let found = trials.find_map(|trial| {
            Some((trial.clone(), trial.variant.agents.iter().position(|agent| is(&self.agent, &agent.name))?))
        });
        found.ok_or_else(|| {
            Problem::new("no trial has that agent, variant and task")
                .help("`troupe plan` lists the variants and their agents")
        })
    }
}

fn show(casting: &Casting, phase: Phase, json: bool, out: &mut dyn Write) -> Result<Exit, Failure> {
    let (trial, position) = casting.choose(&casting.scenario.load()?)?;
    let (agent, (scope, input)) = (&trial.variant.agents[position], trial.scope()?);
    let stack = agent.guidance.stack(&input.unwrap_or_default(), phase);
    let (instructions, (tools, barred)) = (agent.instructions_for(&scope)?, tools(agent, &stack));
    let parts = stack.parts(&instructions, phase);
    let why = |reason: &Option<String>| reason.clone().unwrap_or("the agent asks for it".into());
    if json {
        let sparks = stack.layers().iter().map(|layer| json!({"id": layer.spark.id, "why": why(&layer.reason), "allowed_tools": layer.spark.allowed_tools, "file_scopes": layer.spark.scopes}));
        let shown = json!({"prompt": stack.compose(&instructions, phase), "parts": parts, "sparks": Vec::from_iter(sparks), "tools": tools, "barred_tools": barred});
        return Ok(json_line(out, &shown).map(|()| Exit::Done)?);
    }
    let mut lines =
        vec![format!("{} · {} · task {} · phase: {phase}\n", agent.name, trial.variant.name, trial.task.id)];
    for layer in stack.layers() {
        lines.push(format!("spark {}: {}", layer.spark.id, why(&layer.reason)));
        lines.extend(layer.spark.scopes.iter().map(|scope| format!("  files: {}", json!(scope))));
        lines
            .extend(layer.spark.unmatched.iter().map(|name| format!("  `{name}` matches no tool, and grants nothing")));
    }
    lines.push(format!("tools: [{}]", tools.join(", ")));
    lines.extend(barred.iter().map(|(tool, spark)| format!("  not {tool}, because of {spark}")));
    lines.extend(parts.iter().map(|(source, text)| format!("\n── {source}\n{text}")));
    Ok(writeln!(out, "{}", plain(&lines.join("\n"))).map(|()| Exit::Done)?)
}

/// Those that it has, and those that it asks for in vain, each with the spark in the way.
fn tools<'a>(agent: &'a Agent, stack: &'a Stack) -> (Vec<&'a str>, Vec<(&'a str, &'a str)>) {
    let asked =
        || agent.tools.iter().map(|(tool, _)| tool.as_str()).chain((!agent.delegates.is_empty()).then_some("delegate"));
    (
        asked().filter(|tool| stack.bars_tool(tool).is_none()).collect(),
        asked().filter_map(|tool| Some((tool, stack.bars_tool(tool)?))).collect(),
    )
}

fn fuse(casting: &Casting, model: Option<String>, file: &Path) -> Result<Exit, Failure> {
    let plan = casting.scenario.load()?;
    let (trial, position) = casting.choose(&plan)?;
    let (agent, stack) = (&trial.variant.agents[position], trial.variant.agents[position].guidance.named());
    if file.exists() {
        return Err(Problem::new(format_args!("{} exists already", file.display()))
            .help("give `--out` a new name")
            .into());
    }
    let (fusion, mut folder) = (plan.fusion(agent, model)?, None);
    let exit = launch::perform(&Manner::default(), &mut std::io::stderr(), |host| {
        troupe_actors::start(fusion, None, host).inspect(|run| folder = Some(run.clone()))
    })?;
    let Some(run) = folder.filter(|_| exit == Exit::Done).map(Run::open).transpose()? else { return Ok(exit) };
    let conclusion = run
        .reader
        .rows()
        .flatten()
        .find_map(|row| row.conclusion)
        .map(|offset| run.reader.record(offset))
        .transpose()?;
    let Some(Event::Concluded { outcome: troupe_session::Outcome::Done, output }) =
        conclusion.map(|record| record.event)
    else {
        return Err(Failure::from(Problem::new("the model did not finish its text").help("try another `--model`"))
            .exiting(Exit::Incomplete));
    };
    let id = file.file_prefix().unwrap_or_default().to_string_lossy();
    std::fs::File::create_new(file)?.write_all(stack.fused(&id, &output).as_bytes())?;
    eprintln!("Wrote {}", file.display());
    Ok(Exit::Done)
}
