//! Runs a command to its end, and makes its output fit for a journal and a model.

use crate::{context::Context, environment::Role, guard::cast_as, ledger::Interrupt};
use std::{sync::Arc, time::Duration};
use troupe_policy::Redactor;
use troupe_sandbox::{Captured, Exit, Launch};
use troupe_scenarios::{Ending, Grants, Ran, command_line};
use troupe_session::{Decision, Level, Place};

/// Of the head and of the tail of each stream.
const KEPT_BYTES: usize = 15 << 10;
/// No secret is longer.
const LONGEST_WORD: usize = 4 << 10;

pub async fn run(launch: &Launch, stdin: &str, timeout: Duration, redactor: &Redactor) -> Result<Ran, Interrupt> {
    let finished = launch.run(stdin.as_bytes(), timeout, KEPT_BYTES).await;
    let finished = finished.map_err(|error| Interrupt::Failed(format!("cannot start {}: {error}", launch.argv[0])))?;
    let ending = ending(finished.exit);
    Ok(Ran { ending, stdout: text(&finished.stdout, redactor), stderr: text(&finished.stderr, redactor) })
}

pub fn ending(exit: Exit) -> Ending {
    match exit {
        Exit::Code(code) => Ending::Code(code),
        Exit::Signal(signal) => Ending::Signal(signal),
        Exit::TimedOut => Ending::TimedOut,
    }
}

fn text(Captured { head, omitted, tail }: &Captured, redactor: &Redactor) -> Arc<str> {
    let clean = |bytes: &[u8]| redactor.redact(&String::from_utf8_lossy(bytes)).into_owned();
    if *omitted == 0 {
        return clean(&[&head[..], tail].concat()).into();
    }
    // The words at the cut go too: half of a secret would not be recognised.
    let cut_head = head.iter().rev().take(LONGEST_WORD).take_while(|byte| !byte.is_ascii_whitespace()).count();
    let cut_tail = tail.iter().take(LONGEST_WORD).take_while(|byte| !byte.is_ascii_whitespace()).count();
    let omitted = omitted + (cut_head + cut_tail) as u64;
    format!("{}\n[… {omitted} bytes left out …]\n{}", clean(&head[..head.len() - cut_head]), clean(&tail[cut_tail..]))
        .into()
}

impl Context {
    /// A step's command, with the mode and the toolbox of the first agent that has each.
    pub fn launch(&self, argv: Vec<String>, more: &Grants) -> Result<Launch, Interrupt> {
        let agents = &self.brief.trial.variant.agents;
        let toolbox = (0..agents.len()).find_map(|position| self.toolbox(position));
        let mode = agents.iter().find_map(|agent| agent.mode.as_deref());
        self.launch_as(Role { mode, toolbox: toolbox.as_deref(), cli: None }, argv, more)
    }

    /// A command in this trial's workspace and sandbox.
    pub fn launch_as(&self, role: Role, argv: Vec<String>, more: &Grants) -> Result<Launch, Interrupt> {
        Ok(cast_as(role, self.team.guard.launch(argv, &self.workspace()?.area, self.run.folder.path(), more))?)
    }

    /// Puts on disk the intent to run a program that the scenario itself names, and so needs no ruling.
    pub async fn declare(&self, place: &Place, tool: &str, argv: &[String], why: &str) -> Result<(), Interrupt> {
        let guard = &self.team.guard;
        let decision = Decision {
            place: place.clone(),
            tool: tool.into(),
            subject: guard.redactor.redact(&command_line(argv)).into(),
            level: Level::Allow,
            rule: "scenario".into(),
            why: why.into(),
            approval: None,
            has_effect: true,
            enforced: guard.is_enforced(),
        };
        self.ledger.decide(decision).await
    }

    /// Runs a command of the team's, on the trial's clock, for no longer than the trial has left.
    pub async fn run_timed(&self, launch: &Launch, timeout: Duration) -> Result<Ran, Interrupt> {
        self.run_fed(launch, "", timeout).await
    }

    pub async fn run_fed(&self, launch: &Launch, stdin: &str, timeout: Duration) -> Result<Ran, Interrupt> {
        let _running = self.ledger.clock.run();
        self.unless_cancelled(run(launch, stdin, self.at_most(timeout)?, &self.team.guard.redactor)).await?
    }

    /// `timeout`, or the time that the trial has left if that is less.
    pub fn at_most(&self, timeout: Duration) -> Result<Duration, Interrupt> {
        Ok(timeout.min(self.time_left()?.unwrap_or(timeout)))
    }
}
