//! `troupe compare`: a gate that fails when the second run is worse than the first.

use crate::{
    exit::{Exit, Failure, json_line},
    results::{count, interval, table},
};
use std::io::{self, Write};
use troupe_journal::RunFolder;
use troupe_scenarios::Problem;
use troupe_views::{Change, Run, RunComparison, Unmatched, plain};

const MAX_NAMES: usize = 10;

pub fn compare(first: &str, second: &str, margin: f64, json: bool, out: &mut dyn Write) -> Result<Exit, Failure> {
    if !(margin.is_finite() && margin >= 0.0) {
        return Err(Problem::new(format_args!("`--margin` must be a number from 0 up, not {margin}")).into());
    }
    let open = |name| Run::open(RunFolder::find(name)?);
    let comparison = RunComparison::new(&open(first)?, &open(second)?, margin)?;
    let written = if json { json_line(out, &comparison) } else { print(&comparison, out) };
    let changes = &comparison.changes;
    // The verdict comes before a failure to write: a closed pipe must not open the gate.
    if changes.iter().any(|change| change.unscored > 0) {
        Ok(Exit::Incomplete)
    } else if changes.iter().any(|change| change.regression) {
        Ok(Exit::Unmet)
    } else if changes.iter().all(|change| change.tasks == 0) {
        let problem = Problem::new("these runs have no scores to compare");
        Err(problem.help("they must share a variant's name, a grader's name and a task's content").into())
    } else {
        Ok(written.map(|()| Exit::Done)?)
    }
}

fn print(comparison: &RunComparison, out: &mut dyn Write) -> io::Result<()> {
    let RunComparison { first, second, margin, changes, only_in_first, only_in_second } = comparison;
    if !changes.is_empty() {
        let header = ["variant", "grader", "tasks", "first", "second", "difference", "verdict"];
        writeln!(out, "{}\n", table(&header, changes.iter().map(row)))?;
    }
    let mut lines: Vec<String> = unmatched(first, only_in_first).chain(unmatched(second, only_in_second)).collect();
    let regressions = changes.iter().filter(|change| change.regression).count() as u64;
    if changes.iter().any(|change| change.tasks > 0) {
        lines.push(format!(
            "Run {second} against {first}: {} beyond a margin of {margin}",
            count(regressions, "regression")
        ));
    }
    if changes.iter().any(|change| change.unscored > 0) {
        lines.push("Incomplete: trials that are errored, unfinished or unscored could hide a regression".to_owned());
    }
    lines.iter().try_for_each(|line| writeln!(out, "{}", plain(line)))
}

fn row(change: &Change) -> Vec<String> {
    let Change { grader, a, b, tasks, first, second, difference, low, high, regression, unscored } = change;
    let score = |mean: &Option<f64>| mean.map_or_else(|| "no score".to_owned(), |mean| format!("{mean:.3}"));
    let verdict = match (regression, unscored) {
        (true, 0) => "regression".to_owned(),
        (true, _) => format!("regression, {} unscored", count(*unscored, "trial")),
        (false, 0) if *tasks == 0 => "not compared".to_owned(),
        (false, 0) => "no regression".to_owned(),
        (false, _) => format!("{} unscored", count(*unscored, "trial")),
    };
    vec![
        if a == b { a.to_string() } else { format!("{a} → {b}") },
        grader.to_string(),
        tasks.to_string(),
        score(first),
        score(second),
        difference.map(|difference| format!("{difference:+.3}{}", interval(*low, *high))).unwrap_or_default(),
        verdict,
    ]
}

fn unmatched(run: &str, Unmatched { variants, graders, tasks }: &Unmatched) -> impl Iterator<Item = String> {
    let kinds = [("variant", variants), ("grader", graders), ("task", tasks)];
    kinds.into_iter().filter(|(_, names)| !names.is_empty()).map(move |(noun, names)| {
        let (shown, rest) = names.split_at(names.len().min(MAX_NAMES));
        let more = if rest.is_empty() { "" } else { "; the rest are in `--json`" };
        format!("Only in {run}, {}: {}{more}", count(names.len() as u64, noun), shown.join("; "))
    })
}
