//! The commands that carry trials out.

use crate::{
    exit::{Exit, Failure},
    progress::{LONGEST_SILENCE, Progress},
    results::{self, count},
    terminal::Terminal,
    worker::Nats,
};
use rustix::process::Signal;
use std::{io::Write, path::PathBuf, sync::Arc};
use tokio::{
    runtime::Runtime,
    signal::unix::{SignalKind, signal},
};
use troupe_actors::{Difference, Error, Host, Notice, Replayed};
use troupe_journal::RunFolder;
use troupe_scenarios::Plan;
use troupe_views::{Run, Summary, plain};

#[derive(clap::Args)]
pub struct Destination {
    /// Keep the run in this new or empty folder, not under $TROUPE_HOME/runs
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

#[derive(clap::Args, Default)]
pub struct Manner {
    /// Print the results as one JSON object
    #[arg(long)]
    pub json: bool,
    /// When only parked trials are left, wait for `troupe approve` and do not exit
    #[arg(long)]
    pub wait: bool,
    #[command(flatten)]
    pub nats: Nats,
}

/// What this terminal gives the work that it hosts: threads, progress, a person to ask, and signals.
pub struct Attendance {
    runtime: Runtime,
    progress: Arc<Progress>,
    host: Host,
}

impl Attendance {
    pub fn new(waits: bool) -> std::io::Result<Self> {
        if let Err(error) = troupe_telemetry::start() {
            eprintln!("Telemetry is off: {error}. Use an OTLP endpoint with the protocol http/protobuf.");
        }
        let (runtime, progress) = (Runtime::new()?, Arc::new(Progress::default()));
        let watcher = progress.clone();
        let host = Host {
            watcher: Some(Arc::new(move |notice| watcher.show(notice))),
            person: Terminal::attended(progress.clone()),
            waits,
            ..Host::new(runtime.handle().clone())
        };
        listen_for_signals(&runtime, host.clone(), progress.clone())?;
        let shown = progress.clone();
        runtime.spawn(async move {
            loop {
                tokio::time::sleep(LONGEST_SILENCE / 10).await;
                shown.break_silence();
            }
        });
        Ok(Self { runtime, progress, host })
    }

    /// Clients are its people, and are shown its progress.
    pub fn for_host(&self) -> Host {
        self.progress.begin();
        Host { watcher: None, person: None, ..self.host.clone() }
    }

    /// One reply needs no count of trials.
    pub fn for_chat(&self) -> Host {
        let progress = self.progress.clone();
        let watcher = move |notice: Notice| match notice {
            Notice::Opened { .. } => progress.begin(),
            Notice::TrialStarted | Notice::TrialStopped(_) => {}
            notice => progress.show(notice),
        };
        Host { watcher: Some(Arc::new(watcher)), ..self.host.clone() }
    }

    /// Says whether a signal stopped the work.
    pub fn end(self) -> bool {
        self.progress.finish();
        troupe_actors::wind_down(self.runtime);
        self.host.stop.is_cancelled()
    }
}

/// Hosts `launch` at this terminal, and prints its run's results.
pub fn perform(
    manner: &Manner,
    out: &mut dyn Write,
    launch: impl FnOnce(&Host) -> Result<RunFolder, Error>,
) -> Result<Exit, Failure> {
    let mut attendance = Attendance::new(manner.wait)?;
    attendance.host.nats = manner.nats.connect(&attendance.host)?;
    attendance.progress.set_on_workers(attendance.host.nats.is_some());
    let (ran, progress) = (launch(&attendance.host), attendance.progress.clone());
    let was_stopped = attendance.end();
    let summary = Summary::new(&Run::open(ran.inspect_err(|_| say_how_to_resume(&progress))?)?)?;
    // A closed pipe must not turn a failed run into a success.
    let printed = results::print(&summary, manner.json, out).and_then(|()| out.flush());
    if summary.waiting > 0 {
        progress.say(&format!(
            "To see {}: troupe approve {}",
            count(summary.waiting, "open question"),
            progress.run_name().unwrap_or_default()
        ));
    }
    if summary.trials.completed + summary.trials.cancelled < summary.trials.total {
        say_how_to_resume(&progress);
    } else if let Some(run) = progress.run_name().filter(|_| !manner.json) {
        progress.say(&format!("To read it: troupe show {run}, or troupe report {run}"));
    }
    Ok(match () {
        () if summary.is_incomplete() && was_stopped => Exit::Interrupted,
        () if summary.is_incomplete() => Exit::Incomplete,
        () if !summary.unmet.is_empty() => Exit::Unmet,
        () => printed.map(|()| Exit::Done)?,
    })
}

pub fn replay(folder: RunFolder, changed: Option<Plan>, out: &mut dyn Write) -> Result<Exit, Failure> {
    let (runtime, is_gate) = (Runtime::new()?, changed.is_some());
    let Replayed { trials, calls, differing, first, incomplete, unchecked, unmet, .. } =
        troupe_actors::replay(folder, changed, &Host::new(runtime.handle().clone()))?;
    let Some(Difference { cell, what, recorded, replayed }) = first else {
        let mut lines =
            vec![format!("Replayed {} and {}: nothing differs", count(trials, "trial"), count(calls, "model call"))];
        lines.extend((incomplete > 0).then(|| {
            format!("The run did not complete {}, so there is no more of them to check", count(incomplete, "trial"))
        }));
        lines.extend(
            unchecked
                .iter()
                .map(|grader| format!("Not checked: the grader `{grader}` is new or changed, and a replay runs none")),
        );
        lines.extend(unmet.iter().map(|unmet| format!("Not met: {unmet}")));
        let printed = writeln!(out, "{}", plain(&lines.join("\n")));
        return Ok(match () {
            () if is_gate && incomplete > 0 => Exit::Incomplete,
            () if !unmet.is_empty() => Exit::Unmet,
            () => printed.map(|()| Exit::Done)?,
        });
    };
    let diff =
        similar::TextDiff::from_lines(&recorded, &replayed).unified_diff().header("recorded", "replayed").to_string();
    let title = format!(
        "{differing} of {} differ. First {} · task {} · repeat {}: {what}",
        count(trials, "trial"),
        cell.variant,
        cell.task,
        cell.repeat
    );
    let _ = write!(out, "{}", plain(&format!("{title}\n{diff}"))).and_then(|()| out.flush());
    Ok(Exit::Unmet)
}

fn say_how_to_resume(progress: &Progress) {
    progress.how_to_resume().iter().for_each(|line| progress.say(line));
}

/// The first signal stops the run cleanly, and a second at once. So does the first, while there is no run yet.
fn listen_for_signals(runtime: &Runtime, host: Host, progress: Arc<Progress>) -> std::io::Result<()> {
    let _entered = runtime.enter();
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    // With this handled, a limit on file size is an error like a full disk, and not the end of the process.
    drop(signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?);
    runtime.spawn(async move {
        loop {
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
            if host.stop.is_cancelled() || !progress.has_begun() {
                progress.finish();
                say_how_to_resume(&progress);
                std::process::exit(Exit::Interrupted as i32);
            }
            host.stop.cancel();
            progress.say("Stopping once the calls under way have finished. Press Ctrl-C again to stop now.");
        }
    });
    Ok(())
}
