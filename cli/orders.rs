//! The commands that tell a run what to do, whether it is live or not.

use crate::{
    exit::{Exit, Failure, json_line},
    inspect::{Filter, RunName},
    results::count,
    terminal::describe,
};
use serde_json::json;
use std::io::Write;
use troupe_actors::{Order, send};
use troupe_journal::RunFolder;
use troupe_scenarios::{Problem, quote};
use troupe_session::{About, Approval, Response, TrialId};
use troupe_views::{Run, plain};

#[derive(clap::Args)]
pub struct Target {
    /// A run's id, a unique prefix of one, its folder, or `latest`
    pub run: String,
    /// Only the trial whose id starts with this
    #[arg(long, value_name = "ID")]
    pub trial: Option<String>,
}

#[derive(clap::Args)]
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

/// The shortest way to name a run on a command line.
pub fn name_of(folder: &RunFolder) -> String {
    let is_at_home =
        RunFolder::home().is_ok_and(|home| home.join("runs").canonicalize().ok().as_deref() == folder.path().parent());
    if is_at_home { folder.name() } else { quote(&folder.path().to_string_lossy()) }
}

/// The trial of `run` whose id starts with `prefix`, if one is given.
pub fn trial(run: &str, prefix: Option<String>) -> Result<Option<TrialId>, Failure> {
    let choose =
        |prefix| Filter { trial: Some(prefix), ..Filter::default() }.choose_one(&Run::open(RunFolder::find(run)?)?);
    Ok(prefix.map(choose).transpose()?.map(|row| row.trial))
}

pub fn stop(target: Target, order: fn(Option<TrialId>) -> Order, done: &str) -> Result<Exit, Failure> {
    let (folder, trial) = (RunFolder::find(&target.run)?, trial(&target.run, target.trial)?);
    let was_live = send(&folder, &order(trial))?;
    let what = trial.map_or_else(|| format!("the run {}", name_of(&folder)), |trial| format!("the trial {trial}"));
    let finishing =
        if was_live && matches!(order(trial), Order::Pause(_)) { "; calls under way will finish first" } else { "" };
    eprintln!("{done} {what}{finishing}");
    Ok(Exit::Done)
}

pub fn approve(approve: &Approve, out: &mut dyn Write) -> Result<Exit, Failure> {
    let (run, is_answer) = (approve.run.open()?, approve.all || !approve.filter.is_empty());
    let name = name_of(&run.folder);
    if !is_answer && (approve.deny || approve.session || approve.message.is_some()) {
        return Err(Problem::new("no trial is chosen").help("add `--trial ID`, or `--all`").into());
    }
    let mut waiting = Vec::new();
    for row in run.reader.rows() {
        let row = row?;
        waiting.extend(
            run.questions(&row)?
                .into_iter()
                .filter(|_| approve.filter.admits(&row))
                .map(|question| (row.clone(), question)),
        );
    }
    if !is_answer {
        for (row, question) in &waiting {
            let (cell, text) = (&row.cell, describe(question));
            match approve.json {
                true => json_line(
                    out,
                    &json!({"trial": row.trial.to_string(), "variant": cell.variant, "task": cell.task, "stage": row.stage, "question": text}),
                )?,
                false => writeln!(
                    out,
                    "{}\n",
                    plain(&format!("trial {} · {} · task {} · {text}", row.trial, cell.variant, cell.task))
                )?,
            }
        }
        out.flush()?;
        match waiting.first() {
            Some((row, _)) => {
                eprintln!("To answer: troupe approve {name} --trial {} [--deny] [--message TEXT]", row.trial)
            }
            None => eprintln!("Nothing waits."),
        }
        return Ok(Exit::Done);
    }
    if waiting.is_empty() {
        return Err(Problem::new("nothing waits in the chosen trials")
            .help(format_args!("`troupe approve {name}` lists what does"))
            .into());
    }
    if !approve.deny
        && approve.message.is_none()
        && waiting.iter().any(|(_, question)| matches!(question.about, About::Words(_)))
    {
        return Err(Problem::new("an agent's question needs words")
            .help("give them with `--message`, or decline with `--deny`")
            .into());
    }
    let approval = if approve.deny {
        Approval::Denied
    } else if approve.session {
        Approval::Session
    } else {
        Approval::Once
    };
    let response = Response { approval, text: approve.message.as_deref().unwrap_or_default().into() };
    let mut is_live = false;
    for (row, question) in &waiting {
        is_live = send(
            &run.folder,
            &Order::Answer { trial: row.trial, place: question.place.clone(), response: response.clone() },
        )?;
    }
    eprintln!(
        "Answered {}.{}",
        count(waiting.len() as u64, "question"),
        if is_live { String::new() } else { format!(" To go on: troupe resume {name}") }
    );
    Ok(Exit::Done)
}

pub fn remove(names: &[String]) -> Result<Exit, Failure> {
    // All are found first, so that `latest` twice is not two runs.
    let mut folders = names.iter().map(|name| RunFolder::find(name)).collect::<Result<Vec<_>, _>>()?;
    folders.dedup_by(|a, b| a.path() == b.path());
    for folder in folders {
        troupe_actors::remove(&folder)?;
        eprintln!("Removed {}", folder.path().display());
    }
    Ok(Exit::Done)
}
