//! The closing table.

use crate::exit::json_line;
use comfy_table::{Table, presets};
use serde::Serialize;
use std::{
    fmt,
    io::{self, Write},
};
use troupe_scenarios::statistics;
use troupe_views::{Comparison, Counts, Mean, Summary, VariantSummary, plain};

const MAX_COMPARISONS: usize = 12;
const MAX_DETAILS: usize = 40;

pub fn print(summary: &Summary, json: bool, out: &mut dyn Write) -> io::Result<()> {
    if json {
        return json_line(out, summary);
    }
    let mut graders: Vec<&str> = Vec::new();
    for grader in summary.variants.iter().flat_map(|variant| variant.scores.keys()) {
        graders.extend(Some(&**grader).filter(|grader| !graders.contains(grader)));
    }
    let header = [&["variant", "done"][..], &graders, &["errors", "tokens", "cost", "time/trial", "outcomes"]].concat();
    writeln!(out, "{}\n", table(&header, summary.variants.iter().map(|variant| row(variant, &graders))))?;
    print_categories(summary, &graders, out)?;

    let mut comparisons: Vec<&Comparison> = summary.comparisons.iter().collect();
    if comparisons.len() > MAX_COMPARISONS {
        comparisons.sort_by(|a, b| a.p_adjusted.total_cmp(&b.p_adjusted));
    }
    let mut lines: Vec<String> =
        comparisons.iter().take(MAX_COMPARISONS).map(|comparison| verdict(comparison)).collect();
    if comparisons.len() > MAX_COMPARISONS {
        lines.push(format!("… and {} more comparisons, in `--json`", comparisons.len() - MAX_COMPARISONS));
    }
    lines.extend(summary.winners.iter().map(|(grader, winner)| {
        format!("Overall, {winner} wins on {grader}: it beats every variant that it was compared with")
    }));
    lines.extend(graders.iter().filter_map(|grader| front(summary, grader)));
    if summary.judge_cost_usd != Some(0.0) {
        lines.push(format!("Judges' cost, counted apart: {}", dollars(summary.judge_cost_usd)));
    }
    for variant in summary.variants.iter().filter(|variant| variant.reserved_usd > 0.0).take(MAX_DETAILS) {
        let reserved = dollars(Some(variant.reserved_usd));
        lines.push(format!("The cost of {} has {reserved} reserved for calls whose bill never came", variant.name));
    }
    lines.extend(summary.errors.iter().map(|(error, trials)| format!("Error in {}: {error}", count(*trials, "trial"))));
    if summary.without_required_score > 0 {
        lines.push(format!("No required score in {}", count(summary.without_required_score, "trial")));
    }
    for variant in summary.variants.iter().filter(|variant| variant.trials.amended > 0) {
        lines.push(format!(
            "Changed by `resume --set`: {} of {}",
            count(variant.trials.amended, "trial"),
            variant.name
        ));
    }
    lines.extend(
        summary.not_applied.iter().map(|(model, settings)| format!("Not applied to {model}: {}", settings.join(", "))),
    );
    lines.extend(summary.unmet.iter().map(|unmet| format!("Not met: {unmet}")));
    lines.push(format!("Run {}: {}", summary.run, trials(&summary.trials)));
    lines.iter().try_for_each(|line| writeln!(out, "{}", plain(line)))
}

fn row(variant: &VariantSummary, graders: &[&str]) -> Vec<String> {
    let Counts { total, completed, errored, .. } = variant.trials;
    let scores = graders.iter().map(|grader| {
        let mean = variant.scores.get(*grader);
        let notes = mean.into_iter().flat_map(|mean| notes(mean, completed));
        [score(mean)].into_iter().chain(notes).collect::<Vec<_>>().join("\n")
    });
    let seconds = variant.duration_ms as f64 / 1000.0 / (completed + errored).max(1) as f64;
    let outcomes: Vec<String> =
        variant.outcomes.iter().map(|(outcome, trials)| format!("{trials} {outcome}")).collect();
    let tokens = variant.input_tokens.saturating_add(variant.output_tokens);
    let rest = [
        errored.to_string(),
        tokens.to_string(),
        dollars(variant.cost_usd) + if variant.cost_estimated { " (estimated)" } else { "" },
        format!("{seconds:.2} s"),
        outcomes.join(", ")
            + &if variant.denials > 0 { format!("; {}", count(variant.denials, "denial")) } else { String::new() },
    ];
    [variant.name.to_string(), format!("{completed}/{total}")].into_iter().chain(scores).chain(rest).collect()
}

fn score(mean: Option<&Mean>) -> String {
    match mean {
        Some(Mean { mean: Some(mean), low, high, .. }) => format!("{mean:.3}{}", interval(*low, *high)),
        _ => "no score".to_owned(),
    }
}

/// The lines under a score.
fn notes(mean: &Mean, completed: u64) -> impl Iterator<Item = String> {
    let rates = mean.pass_at_k.last_key_value().zip(mean.pass_hat_k.last_key_value());
    let rates = rates.map(|((k, any), (_, all))| format!("pass@{k} {any:.2}, pass^{k} {all:.2}"));
    let unscored = (mean.n > 0 && mean.n < completed).then(|| format!("{} unscored", completed - mean.n));
    rates.into_iter().chain(unscored)
}

fn print_categories(summary: &Summary, graders: &[&str], out: &mut dyn Write) -> io::Result<()> {
    let mut rows = summary.variants.iter().flat_map(|variant| {
        let fullest = variant.scores.values().max_by_key(|mean| mean.groups.len());
        fullest.into_iter().flat_map(|mean| &mean.groups).map(move |(category, mean)| {
            let scores =
                graders.iter().map(|grader| score(variant.scores.get(*grader).and_then(|of| of.groups.get(category))));
            [variant.name.to_string(), category.to_string(), mean.tasks.to_string()].into_iter().chain(scores).collect()
        })
    });
    let shown: Vec<Vec<String>> = rows.by_ref().take(MAX_DETAILS).collect();
    if shown.is_empty() {
        return Ok(());
    }
    writeln!(out, "{}", table(&[&["variant", "category", "tasks"], graders].concat(), shown))?;
    match rows.count() {
        0 => writeln!(out),
        more => writeln!(out, "… and {more} more, in `--json`\n"),
    }
}

/// The variants on the Pareto front, if there is a trade between score and cost to make.
fn front(summary: &Summary, grader: &str) -> Option<String> {
    let means = summary.variants.iter().filter_map(|variant| Some((variant, variant.scores.get(grader)?)));
    let front: Vec<_> = means.filter(|(_, mean)| mean.pareto == Some(true)).collect();
    let (_, first) = front.first()?;
    let in_dollars = summary.cost_usd.is_some_and(|cost| cost > 0.0);
    let each = front.iter().take(MAX_COMPARISONS).map(|(variant, mean)| {
        let trials = variant.trials.completed.max(1);
        let cost = variant.cost_usd.filter(|_| in_dollars).map_or_else(
            || count(variant.input_tokens.saturating_add(variant.output_tokens) / trials, "token"),
            |cost| dollars(Some(cost / trials as f64)),
        );
        let at_equal_cost = mean.at_equal_cost.map(|score| format!(", or {score:.3} on the cheapest one's budget"));
        format!(
            "\n  {}: {:.3} for {cost} a trial{}",
            variant.name,
            mean.mean.unwrap_or_default(),
            at_equal_cost.unwrap_or_default()
        )
    });
    let more = if front.len() > MAX_COMPARISONS { "\n  …" } else { "" };
    let is_trade = front.iter().any(|(_, mean)| mean.mean != first.mean);
    is_trade.then(|| format!("{grader}: a higher score costs more among these{}{more}", String::from_iter(each)))
}

fn verdict(comparison: &Comparison) -> String {
    let Comparison { grader, a, b, tasks, tasks_lost, difference, low, high, p_adjusted, winner, tasks_needed, .. } =
        comparison;
    let finding = winner.as_ref().map_or_else(|| "inconclusive".to_owned(), |winner| format!("{winner} wins"));
    let p = if *p_adjusted < 0.001 { "p < 0.001".to_owned() } else { format!("p = {p_adjusted:.3}") };
    let lost = if *tasks_lost > 0 { format!(", {tasks_lost} more lost to errors") } else { String::new() };
    let needed = tasks_needed.map(|tasks| format!("; about {tasks} tasks would decide it")).unwrap_or_default();
    format!(
        "{grader}: {finding} ({b} minus {a}: {difference:+.3}{}, {p}, {}{lost}){needed}",
        interval(*low, *high),
        count(*tasks as u64, "task")
    )
}

/// What a design can show, for `troupe plan`.
#[derive(Serialize)]
pub struct Detectable {
    /// None if no difference could give a winner.
    difference: Option<f64>,
    power: f64,
    /// Holm's strictest level.
    alpha: f64,
    comparisons: usize,
    assumes: &'static str,
}

impl Detectable {
    pub fn new(tasks: u64, repeats: u64, comparisons: usize) -> Self {
        Self {
            difference: statistics::detectable_difference(tasks, repeats, comparisons),
            power: statistics::POWER,
            alpha: statistics::ALPHA / comparisons as f64,
            comparisons,
            assumes: "pass rates near 0.5, independent trials and the same difference on every task",
        }
    }
}

impl fmt::Display for Detectable {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let level = format!("at {} over {}", statistics::ALPHA, count(self.comparisons as u64, "comparison"));
        let Some(difference) = self.difference else {
            return write!(out, "Smallest detectable difference: none. These are too few tasks for a winner {level}.");
        };
        write!(out, "Smallest detectable difference: {difference:.3}, with {:.0}% power {level}.", self.power * 100.0)?;
        write!(out, "\nThat assumes {}.", self.assumes)
    }
}

pub fn interval(low: Option<f64>, high: Option<f64>) -> String {
    low.zip(high).map(|(low, high)| format!(" [{low:.2}, {high:.2}]")).unwrap_or_default()
}

pub fn trials(counts: &Counts) -> String {
    let others = [
        (counts.errored, "errored"),
        (counts.paused, "paused"),
        (counts.cancelled, "cancelled"),
        (counts.unfinished, "unfinished"),
    ];
    let others = others.iter().filter(|(trials, _)| *trials > 0).map(|(trials, word)| format!(", {trials} {word}"));
    format!("{} of {} completed{}", counts.completed, counts.total, String::from_iter(others))
}

pub fn dollars(cost: Option<f64>) -> String {
    match cost {
        None => "unknown".to_owned(),
        Some(cost) if cost > 0.0 && cost < 1.0 => format!("${cost:.4}"),
        Some(cost) => format!("${:.2}", cost.abs()),
    }
}

pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(header.iter().map(|cell| plain(cell)));
    table.add_rows(rows.into_iter().map(|row| row.into_iter().map(|cell| plain(&cell).into_owned())));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}
