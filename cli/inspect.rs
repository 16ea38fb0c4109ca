//! The commands that read runs.

use crate::{
    exit::{Exit, Failure, json_line},
    results,
};
use jiff::{Timestamp, tz::TimeZone};
use serde_json::json;
use std::io::{IsTerminal, Write};
use troupe_journal::RunFolder;
use troupe_scenarios::Problem;
use troupe_session::Row;
use troupe_views::{Run, Summary, Transcript};

#[derive(clap::Args)]
pub struct RunName {
    /// A run's id, a unique prefix of one, its folder, or `latest`
    #[arg(value_name = "RUN", default_value = "latest")]
    pub name: String,
}

#[derive(clap::Args, Default)]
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

impl RunName {
    pub fn open(&self) -> Result<Run, troupe_journal::Error> {
        Run::open(RunFolder::find(&self.name)?)
    }
}

impl Filter {
    pub fn is_empty(&self) -> bool {
        self.trial.is_none() && self.variant.is_none() && self.task.is_none()
    }

    /// At least one trial.
    pub fn choose(&self, run: &Run) -> Result<Vec<Row>, Failure> {
        let rows = run.reader.rows().filter(|row| row.as_ref().map_or(true, |row| self.admits(row)));
        Ok(Some(rows.collect::<Result<Vec<_>, _>>()?)
            .filter(|rows| !rows.is_empty())
            .ok_or_else(|| self.no_match(run))?)
    }

    pub fn choose_one(&self, run: &Run) -> Result<Row, Failure> {
        let [row] = <[Row; 1]>::try_from(self.choose(run)?).map_err(|rows| {
            let some = Vec::from_iter(
                rows.iter().take(3).map(|row| format!("{} ({}, task {})", row.trial, row.cell.variant, row.cell.task)),
            );
            Problem::new(format_args!("{} trials match", rows.len()))
                .help(format_args!("choose one with `--trial`, such as {}", some.join(" or ")))
        })?;
        Ok(row)
    }

    pub fn admits(&self, row: &Row) -> bool {
        self.trial.as_ref().is_none_or(|prefix| row.trial.to_string().starts_with(prefix))
            && self.variant.as_ref().is_none_or(|variant| **variant == *row.cell.variant)
            && self.task.as_ref().is_none_or(|task| **task == *row.cell.task)
    }

    pub fn no_match(&self, run: &Run) -> Problem {
        match self.variant.as_deref().filter(|name| !run.variants.contains_key(*name)) {
            Some(name) => Problem::unknown("variant", name, run.variants.keys()),
            None => Problem::new("no trial of this run matches")
                .help("`troupe export` lists each trial's id, variant and task"),
        }
    }
}

pub fn ls(json: bool, out: &mut dyn Write) -> Result<Exit, Failure> {
    let (mut objects, mut rows) = (Vec::new(), Vec::new());
    for folder in RunFolder::list()? {
        let live = folder.is_live();
        // One damaged run does not hide the others.
        let opened = Run::open(folder).and_then(|run| Ok((Summary::new(&run)?, run.started_ms)));
        let Ok((summary, started_ms)) = opened.inspect_err(|error| eprintln!("Skipped: {error}")) else { continue };
        let started = Timestamp::from_millisecond(started_ms.cast_signed()).unwrap_or_default();
        let Summary { run, name, folder, trials, cost_usd, .. } = summary;
        let progress = format!("{}{}", if live { "running: " } else { "" }, results::trials(&trials));
        let local = started.to_zoned(TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string();
        rows.push(vec![run.to_string(), name.to_string(), local, progress, results::dollars(cost_usd)]);
        objects.push(json!({
            "run": run, "name": name, "folder": folder, "started": started.to_string(), "live": live, "trials": trials,
            "cost_usd": cost_usd,
        }));
    }
    match (json, rows.is_empty()) {
        (true, _) => json_line(out, &objects)?,
        (false, true) => eprintln!("There are no runs yet. Start one with `troupe run FILE`."),
        (false, false) => writeln!(out, "{}", results::table(&["run", "scenario", "started", "trials", "cost"], rows))?,
    }
    Ok(Exit::Done)
}

pub fn show(
    name: &RunName,
    filter: &Filter,
    only_summary: bool,
    json: bool,
    out: &mut dyn Write,
) -> Result<Exit, Failure> {
    let run = name.open()?;
    let mut print = |row: Row| -> Result<(), Failure> {
        let records = run.reader.records(row.trial)?;
        Ok(match json {
            true => records.iter().try_for_each(|record| json_line(out, record)),
            false => writeln!(out, "{}", Transcript { row: &row, records: &records }),
        }?)
    };
    if filter.is_empty() {
        run.reader.rows().take_while(|_| !only_summary && !json).try_for_each(|row| print(row?))?;
        results::print(&Summary::new(&run)?, json, out)?;
    } else {
        filter.choose(&run)?.into_iter().try_for_each(print)?;
    }
    Ok(Exit::Done)
}

pub fn diffs(name: &RunName, filter: &Filter, out: &mut dyn Write) -> Result<Exit, Failure> {
    let run = name.open()?;
    for row in filter.choose(&run)? {
        // `git apply` passes over this line, and a file needs the patch exactly as it is.
        let text = format!("# trial {}\n{}", row.trial, run.diff(&row)?);
        write!(
            out,
            "{}",
            if std::io::stdout().is_terminal() { troupe_views::plain(&text) } else { text.as_str().into() }
        )?;
    }
    Ok(Exit::Done)
}
