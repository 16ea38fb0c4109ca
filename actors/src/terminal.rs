//! A `terminal` step: plays its script to the PTY actor, and keeps the screen and the recording.

use crate::{
    context::{Context, blocking},
    ledger::Interrupt,
    process,
    pty::{Handle, Message, Pty},
};
use ractor::Actor;
use std::{fmt::Display, fs, io, path::PathBuf, sync::Arc, time::Duration};
use tokio::time::Instant;
use troupe_pty::{Remains, Until, Watched};
use troupe_sandbox::Launch;
use troupe_scenarios::{Cue, Ending, Ran, Terminal};
use troupe_session::Place;

/// How long an `expect` looks at a screen that does not change, in a step with no `timeout` of its own.
const PATIENCE: Duration = Duration::from_secs(30);
/// After the script, a screen that stays as it is for this long is the final one.
const SETTLED: Duration = Duration::from_secs(2);
/// A screen with a clock on it never settles.
const LONGEST_SETTLING: Duration = Duration::from_secs(10);

/// `is_own_limit` says that the step itself gives `limit`, so that an `expect` may take all of it.
pub async fn run(
    context: &Context,
    place: &Place,
    launch: Launch,
    terminal: &Terminal<Arc<str>>,
    limit: Duration,
    is_own_limit: bool,
) -> Result<Ran, Interrupt> {
    let _running = context.ledger.clock.run();
    let (limit, program) = (context.at_most(limit)?, launch.argv[0].clone());
    let failed = |error: &dyn Display| Interrupt::Failed(format!("cannot run {program} in a terminal: {error}"));
    let session = context.session.get().ok_or(Interrupt::Halted)?.get_cell();
    let spawned = Actor::spawn_linked(None, Pty, (launch, terminal.size), session).await;
    let pty = Handle(spawned.map_err(|error| failed(&error))?.0);

    let played = play(&pty, &terminal.script, limit, (!is_own_limit).then_some(PATIENCE)).await;
    let redactor = &context.team.guard.redactor;
    let remains = pty.ask(|reply| Message::Kill(redactor.clone(), reply)).await;
    let ((ending, unmet), Remains { screen, asciicast }) =
        played.and_then(|played| Ok((played, remains?))).map_err(|error| failed(&error))?;

    let mut notes = Vec::from_iter(unmet.map(|text| format!("the screen never showed {:?}", redactor.redact(text))));
    let file = recording_file(&context.run.folder, context.trial, place);
    let write = move || file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&file, asciicast));
    // The program has had its effects, so its result is recorded whatever becomes of the file.
    notes.extend(blocking(write).await?.err().map(|error| format!("the recording could not be kept: {error}")));
    Ok(Ran { ending, stdout: screen.into(), stderr: notes.join("\n").into() })
}

/// Gives how the program ended or is to end, and the `expect` that was not met, if any.
async fn play<'a>(
    pty: &Handle,
    script: &'a [Cue<Arc<str>>],
    limit: Duration,
    patience: Option<Duration>,
) -> io::Result<(Ending, Option<&'a str>)> {
    let start = Instant::now();
    let watch = |until, most: Duration| {
        pty.ask(move |reply| Message::Watch(until, limit.saturating_sub(start.elapsed()).min(most), reply))
    };
    let cut_short = |watched| match watched {
        Watched::Met => None,
        Watched::Exited(exit) => Some(process::ending(exit)),
        Watched::TimedOut => Some(Ending::TimedOut),
    };
    for cue in script {
        match cue {
            // If the actor has died, the next question says so.
            Cue::Send(keys) => _ = pty.0.cast(Message::Write(keys.clone())),
            Cue::Resize(size) => pty.ask(|reply| Message::Resize(*size, reply)).await?,
            Cue::Expect(text) => {
                if let Some(ending) = cut_short(watch(Until::Shown { text: text.clone(), patience }, limit).await?) {
                    return Ok((ending, Some(text)));
                }
            }
        }
    }
    // With no script, a quiet program may be at work. A full-screen one waits for keys that will not come.
    if script.is_empty()
        && let Some(ending) = cut_short(watch(Until::FullScreen, limit).await?)
    {
        return Ok((ending, None));
    }
    let ending = match watch(Until::Still(SETTLED), LONGEST_SETTLING).await? {
        Watched::Exited(exit) => process::ending(exit),
        Watched::Met | Watched::TimedOut => Ending::Closed,
    };
    Ok((ending, None))
}

pub fn recording_file(run: &troupe_journal::RunFolder, trial: troupe_session::TrialId, place: &Place) -> PathBuf {
    let step = place.turn.step.replace('%', "%25").replace('/', "%2F");
    run.file(&format!("terminals/{trial}/{step}-{}.cast", place.turn.round))
}
