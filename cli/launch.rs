//! The commands that carry trials out.

use crate::{
    arguments::Scenario,
    exit::{Exit, Failure},
    progress::Progress,
    results,
    terminal::Terminal,
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::{io::Write, path::Path, sync::Arc};
use tokio::{
    runtime::Runtime,
    signal::unix::{SignalKind, signal},
};
use troupe_actors::Host;
use troupe_views::{Run, Summary};

pub fn run(scenario: &Scenario, folder: Option<&Path>, json: bool, out: &mut dyn Write) -> Result<Exit, Failure> {
    let plan = scenario.load()?;
    // Each live call holds a socket.
    let files = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });

    let (runtime, progress) = (Runtime::new()?, Arc::new(Progress::default()));
    let watcher = progress.clone();
    let host = Host {
        watcher: Some(Arc::new(move |notice| watcher.show(notice))),
        person: Terminal::attended(progress.clone()),
        ..Host::default()
    };
    let stop = host.stop.clone();
    listen_for_signals(&runtime, host.clone(), progress.clone())?;
    let ran = troupe_actors::start(plan, folder, host, &runtime);
    progress.finish();
    runtime.shutdown_background();

    let summary = Summary::new(&Run::open(ran?)?)?;
    // A closed pipe must not turn a failed run into a success.
    let printed = results::print(&summary, json, out).and_then(|()| out.flush());
    Ok(match () {
        () if summary.is_incomplete() && stop.is_cancelled() => Exit::Interrupted,
        () if summary.is_incomplete() => Exit::Incomplete,
        () if !summary.unmet.is_empty() => Exit::Unmet,
        () => printed.map(|()| Exit::Done)?,
    })
}

/// The first signal stops the run cleanly, and a second at once. So does the first, while there is no run yet.
fn listen_for_signals(runtime: &Runtime, host: Host, progress: Arc<Progress>) -> std::io::Result<()> {
    let _entered = runtime.enter();
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    runtime.spawn(async move {
        loop {
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
            if host.stop.is_cancelled() || !progress.has_run() {
                progress.finish();
                std::process::exit(Exit::Interrupted as i32);
            }
            host.stop.cancel();
            progress.say("Stopping once the calls under way have finished. Press Ctrl-C again to stop now.");
        }
    });
    Ok(())
}
