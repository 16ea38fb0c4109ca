//! How a command ends: its exit code, and how a failure is shown.

use miette::{GraphicalReportHandler, GraphicalTheme};
use std::io::{self, IsTerminal, Write};
use troupe_scenarios::Problem;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Unmet = 1,
    BadInput = 2,
    Incomplete = 3,
    Interrupted = 130,
}

pub struct Failure {
    problem: Option<Problem>,
    exit: Exit,
}

impl Failure {
    pub fn exiting(self, exit: Exit) -> Self {
        Self { exit, ..self }
    }

    pub fn report(self) -> Exit {
        if let Some(problem) = self.problem {
            let theme =
                if io::stderr().is_terminal() { GraphicalTheme::default() } else { GraphicalTheme::unicode_nocolor() };
            let mut text = String::new();
            let _ = GraphicalReportHandler::new_themed(theme).with_wrap_lines(false).render_report(&mut text, &problem);
            let _ = write!(io::stderr(), "{text}");
        }
        self.exit
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self { problem: Some(problem), exit: Exit::BadInput }
    }
}

impl From<troupe_journal::Error> for Failure {
    fn from(error: troupe_journal::Error) -> Self {
        let exit = if matches!(error, troupe_journal::Error::Full { .. }) { Exit::Incomplete } else { Exit::BadInput };
        let mut problem = Problem::new(&error);
        problem.help = error.help().map(str::to_owned);
        Self { problem: Some(problem), exit }
    }
}

impl From<troupe_actors::Error> for Failure {
    fn from(error: troupe_actors::Error) -> Self {
        match error {
            troupe_actors::Error::Input(problem) => problem.into(),
            troupe_actors::Error::Storage(error) => error.into(),
            other => Self { problem: Some(Problem::new(other)), exit: Exit::Incomplete },
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            // The reader, such as `head`, has all that it wants.
            io::ErrorKind::BrokenPipe => Self { problem: None, exit: Exit::Done },
            _ => Self {
                problem: Some(Problem::new(format_args!("cannot write the output: {error}"))),
                exit: Exit::Incomplete,
            },
        }
    }
}

/// Writes `value` as one line of JSON.
pub fn json_line(out: &mut dyn Write, value: &impl serde::Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    writeln!(out)
}
