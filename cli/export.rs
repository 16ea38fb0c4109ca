//! The commands that write a run in a form for other programs, or as a page.

use crate::{
    exit::{Exit, Failure},
    inspect::{Filter, RunName},
};
use std::{
    fs::File,
    io::{BufWriter, Write},
    path::PathBuf,
};
use troupe_scenarios::Problem;
use troupe_views::{Export, ExportError, Run};

#[derive(Clone, Copy, clap::ValueEnum)]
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

pub fn export(
    name: &RunName,
    format: Format,
    filter: &Filter,
    repeat: Option<u32>,
    out: &mut dyn Write,
) -> Result<Exit, Failure> {
    let run = name.open()?;
    let export = choose(&run, filter, repeat)?;
    match format {
        Format::Jsonl => export.jsonl(out)?,
        Format::Csv => export.csv(out)?,
        Format::Html => tell_left_out(export.html(out)?),
        Format::Junit => export.junit(out)?,
        Format::Atif => export.atif(out)?,
        Format::Swebench => match export.swebench(out)? {
            0 => {}
            count => eprintln!("Trials left out, as they did not complete: {count}."),
        },
    }
    Ok(Exit::Done)
}

pub fn report(name: &RunName, file: Option<PathBuf>, filter: &Filter, out: &mut dyn Write) -> Result<Exit, Failure> {
    let run = name.open()?;
    let export = choose(&run, filter, None)?;
    // The id comes from a folder that may be someone else's, so it must not be able to name a path.
    let id = run.id.replace(|c: char| !c.is_alphanumeric(), "-");
    let path = file.unwrap_or_else(|| format!("report-{id}.html").into());
    let is_page = path
        .extension()
        .is_some_and(|extension| ["html", "htm"].iter().any(|known| extension.eq_ignore_ascii_case(known)));
    if !is_page && path.metadata().is_ok_and(|found| found.is_file() && found.len() > 0) {
        let problem = Problem::new(format_args!("{} exists, and is not a page", path.display()));
        return Err(problem.help("give `--out` a new file, or one whose name ends in .html").into());
    }
    let mut page = BufWriter::new(File::create(&path).map_err(troupe_journal::Error::at(&path))?);
    tell_left_out(export.html(&mut page)?);
    page.flush()?;
    writeln!(out, "{}", path.display())?;
    Ok(Exit::Done)
}

fn choose<'a>(run: &'a Run, filter: &Filter, repeat: Option<u32>) -> Result<Export<'a>, Failure> {
    if filter.is_empty() && repeat.is_none() {
        return Ok(Export::all(run)?);
    }
    let admits = |row: &troupe_session::Row| filter.admits(row) && repeat.is_none_or(|only| only == row.cell.repeat);
    Ok(Export::all(run)?.only(admits)?.ok_or_else(|| filter.no_match(run))?)
}

fn tell_left_out(transcripts: usize) {
    if transcripts > 0 {
        eprintln!("Transcripts left out, to keep the page small: {transcripts}. Choose some with --variant or --task.");
    }
}

impl From<ExportError> for Failure {
    fn from(error: ExportError) -> Self {
        match error {
            ExportError::Read(error) => error.into(),
            ExportError::Write(error) => error.into(),
            ExportError::SeveralPredictions { choose, .. } => {
                Problem::new(&error).help(format_args!("choose with `{choose}`, and export a file for each")).into()
            }
        }
    }
}
