//! The closing table.

use crate::exit::json_line;
use comfy_table::{Table, presets};
use std::io::{self, Write};
use troupe_views::{Comparison, Counts, Mean, Summary, VariantSummary, plain};

const MAX_COMPARISONS: usize = 12;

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

    let mut comparisons: Vec<&Comparison> = summary.comparisons.iter().collect();
    if comparisons.len() > MAX_COMPARISONS {
        comparisons.sort_by(|a, b| a.p_adjusted.total_cmp(&b.p_adjusted));
    }
    let mut lines: Vec<String> =
        comparisons.iter().take(MAX_COMPARISONS).map(|comparison| verdict(comparison)).collect();
    if comparisons.len() > MAX_COMPARISONS {
        lines.push(format!("… and {} more comparisons, in `--json`", comparisons.len() - MAX_COMPARISONS));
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
    let scores = graders.iter().map(|grader| match variant.scores.get(*grader) {
        Some(Mean { mean: Some(mean), low, high, .. }) => format!("{mean:.3}{}", interval(*low, *high)),
        _ => "no score".to_owned(),
    });
    let seconds = variant.duration_ms as f64 / 1000.0 / (completed + errored).max(1) as f64;
    let outcomes: Vec<String> =
        variant.outcomes.iter().map(|(outcome, trials)| format!("{trials} {outcome}")).collect();
    let tokens = variant.input_tokens.saturating_add(variant.output_tokens);
    let rest = [
        errored.to_string(),
        tokens.to_string(),
        dollars(variant.cost_usd),
        format!("{seconds:.2} s"),
        outcomes.join(", "),
    ];
    [variant.name.to_string(), format!("{completed}/{total}")].into_iter().chain(scores).chain(rest).collect()
}

fn verdict(comparison: &Comparison) -> String {
    let Comparison { grader, a, b, tasks, difference, low, high, p_adjusted, winner, .. } = comparison;
    let finding = winner.as_ref().map_or_else(|| "inconclusive".to_owned(), |winner| format!("{winner} wins"));
    let p = if *p_adjusted < 0.001 { "p < 0.001".to_owned() } else { format!("p = {p_adjusted:.3}") };
    format!(
        "{grader}: {finding} ({b} minus {a}: {difference:+.3}{}, {p}, {})",
        interval(*low, *high),
        count(*tasks as u64, "task")
    )
}

fn interval(low: Option<f64>, high: Option<f64>) -> String {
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
