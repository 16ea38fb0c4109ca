//! The commands that tell a run what to do, whether it is live or not.

use crate::{
    exit::{Exit, Failure},
    inspect::Filter,
};
use troupe_actors::{Order, send};
use troupe_journal::RunFolder;
use troupe_scenarios::quote;
use troupe_session::TrialId;
use troupe_views::Run;

#[derive(clap::Args)]
pub struct Target {
    /// A run's id, a unique prefix of one, its folder, or `latest`
    pub run: String,
    /// Only the trial whose id starts with this
    #[arg(long, value_name = "ID")]
    pub trial: Option<String>,
}

/// The shortest way to name a run on a command line.
pub fn name_of(folder: &RunFolder) -> String {
    let is_at_home =
        RunFolder::home().is_ok_and(|home| home.join("runs").canonicalize().ok().as_deref() == folder.path().parent());
    if is_at_home { folder.name() } else { quote(&folder.path().to_string_lossy()) }
}

pub fn how_to_resume(name: &str, is_on_workers: bool) -> String {
    format!("To go on: troupe resume {name}{}", if is_on_workers { " --nats URL" } else { "" })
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
