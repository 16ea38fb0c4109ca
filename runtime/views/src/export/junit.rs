//! JUnit XML for CI: a suite for each variant, and a case for each trial.

use super::{Export, ExportError, text_of_value};
use crate::{Run, plain, status_word};
use indexmap::IndexMap;
use std::{
    fmt::{self, Display, Formatter, Write as _},
    io::Write,
};
use troupe_session::{Row, Status, Text, TrialId};

#[derive(Default)]
struct Suite {
    trials: Vec<TrialId>,
    /// By the element that marks them.
    faults: IndexMap<&'static str, u64>,
    worked_ms: u64,
}

impl Export<'_> {
    pub fn junit(&self, out: &mut dyn Write) -> Result<(), ExportError> {
        // A suite's counts come before its cases.
        let mut suites = IndexMap::<Text, Suite>::new();
        for row in self.rows() {
            let row = row?;
            let suite = suites.entry(row.cell.variant.clone()).or_default();
            suite.trials.push(row.trial);
            suite.worked_ms += row.worked_ms;
            if let Some((element, _)) = fault(self.run, &row) {
                *suite.faults.entry(element).or_default() += 1;
            }
        }
        writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
        writeln!(out, r#"<testsuites name="{}" tests="{}">"#, Xml(&self.run.name), self.trials.len())?;
        for (name, suite) in &suites {
            let [failures, errors, skipped] =
                ["failure", "error", "skipped"].map(|f| *suite.faults.get(f).unwrap_or(&0));
            let (name, tests, time) = (Xml(name), suite.trials.len(), seconds(suite.worked_ms));
            write!(out, r#"  <testsuite name="{name}" tests="{tests}" failures="{failures}" errors="{errors}""#)?;
            writeln!(out, r#" skipped="{skipped}" time="{time}">"#)?;
            self.rows_of(&suite.trials).try_for_each(|row| self.write_case(&row?, out))?;
            writeln!(out, "  </testsuite>")?;
        }
        Ok(writeln!(out, "</testsuites>")?)
    }

    fn write_case(&self, row: &Row, out: &mut dyn Write) -> Result<(), ExportError> {
        let line = self.line(row)?;
        let (class, task, repeat, time) = (Xml(&line.variant), Xml(&line.task), line.repeat, seconds(row.worked_ms));
        writeln!(out, r#"    <testcase classname="{class}" name="task {task}, repeat {repeat}" time="{time}">"#)?;
        writeln!(out, "      <properties>")?;
        let scores = line.scores.iter().map(|(grader, score)| (format!("scores.{grader}"), score.to_string()));
        let fields = line.fields.iter().map(|(name, value)| (format!("fields.{name}"), text_of_value(value)));
        for (name, value) in [("trial".to_owned(), line.trial.clone())].into_iter().chain(scores).chain(fields) {
            writeln!(out, r#"        <property name="{}" value="{}"/>"#, Xml(&name), Xml(&value))?;
        }
        writeln!(out, "      </properties>")?;
        if let Some((element, message)) = fault(self.run, row) {
            let reasons =
                String::from_iter(line.reasons.iter().map(|(grader, reason)| format!("{grader}: {reason}\n")));
            writeln!(out, r#"      <{element} message="{}">{}</{element}>"#, Xml(&message), Xml(&reasons))?;
        }
        if let Some(output) = &line.output {
            writeln!(out, "      <system-out>{}</system-out>", Xml(output))?;
        }
        Ok(writeln!(out, "    </testcase>")?)
    }
}

/// The element and the message for a trial that did not pass.
fn fault(run: &Run, row: &Row) -> Option<(&'static str, String)> {
    match row.status {
        Status::Completed => {}
        Status::Failed => return Some(("error", row.error.as_deref().unwrap_or_default().to_owned())),
        other => return Some(("skipped", status_word(other).to_owned())),
    }
    let graders = &run.variants.get(&row.cell.variant)?.graders;
    let short = Vec::from_iter(graders.iter().filter_map(|grader| {
        let lowest = run.require.iter().find(|(name, _)| name == grader).map_or(1.0, |(_, lowest)| *lowest);
        row.score(grader).filter(|score| *score < lowest).map(|score| format!("{grader} is {score}, below {lowest}"))
    }));
    if !short.is_empty() {
        return Some(("failure", short.join("; ")));
    }
    graders.iter().find(|grader| row.score(grader).is_none()).map(|grader| ("error", format!("{grader} gave no score")))
}

fn seconds(milliseconds: u64) -> f64 {
    milliseconds as f64 / 1000.0
}

/// Text for an element or an attribute. Characters that XML cannot hold, even as references, are spelled out.
struct Xml<'a>(&'a str);

impl Display for Xml<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        plain(self.0).chars().try_for_each(|c| match c {
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            '&' => f.write_str("&amp;"),
            '"' => f.write_str("&quot;"),
            // A parser would turn these into spaces in an attribute.
            '\n' | '\t' => write!(f, "&#{};", u32::from(c)),
            '\u{fffe}' | '\u{ffff}' => write!(f, "{}", c.escape_unicode()),
            _ => f.write_char(c),
        })
    }
}
