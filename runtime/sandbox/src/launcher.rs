//! The launcher's side: forks one command, watches it, and leaves nothing of it behind.

use crate::{
    Exit,
    platform::{self, Census},
    process,
    protocol::{self, Control, Report, Request},
};
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::Errno,
    process::{Pid, Signal, WaitOptions, ioctl_tiocsctty, kill_process, setsid, wait},
};
use std::{
    env,
    io::{self, ErrorKind, Read, Write},
    os::unix::process::CommandExt,
    process::Command,
};

/// How often a confined command's processes are counted.
const CENSUS_PERIOD: Timespec = Timespec { tv_sec: 0, tv_nsec: 25_000_000 };

enum Ending {
    Exited(Exit),
    Crowded,
    Abandoned,
}

/// Never returns if this process was started as a launcher. Call it first in `main`, before any thread exists.
pub fn launch_if_asked() {
    if !env::args_os().skip(1).eq([protocol::ARGUMENT]) {
        return;
    }
    // A signal sent to troupe by name must leave the launcher to clean up; its socket tells it when to go.
    process::reset_signals(&[libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGPIPE]);
    let Ok(control) = process::close_inherited().and_then(|()| Control::from_stdin()) else { process::exit(1) };
    // A forked child that could not be confined comes back here too.
    if let Err(error) = launch(&control) {
        control.report(&Report::Failed(error.to_string()));
        process::exit(1);
    }
    process::exit(0)
}

fn launch(control: &Control) -> io::Result<()> {
    setsid()?;
    platform::adopt_orphans()?;
    let (input, request) = control.receive()?;
    rustix::stdio::dup2_stdin(input)?;
    let Some(command) = platform::fork(request.confinement.as_ref(), control)? else {
        // Its own session, so that what it sends to its group misses the launcher.
        setsid()?;
        if request.on_terminal {
            ioctl_tiocsctty(rustix::stdio::stdin())?;
        }
        control.report(&Report::Started);
        process::reset_signals(&[]);
        execute(&request)
    };
    let census = request.confinement.as_ref().map(|(sandbox, support)| Census::new(sandbox, support));
    let ending = watch(command, control, census);
    if !matches!(ending, Ok(Ending::Exited(_))) {
        let _ = kill_process(command, Signal::KILL);
    }
    platform::kill_descendants(command);
    match ending? {
        Ending::Exited(exit) => control.report(&Report::Ended(exit)),
        Ending::Crowded => {
            complain("killed for passing the sandbox's limit on processes and threads");
            control.report(&Report::Ended(Exit::Signal(libc::SIGKILL)));
        }
        Ending::Abandoned => {}
    }
    Ok(())
}

fn watch(command: Pid, control: &Control, mut census: Option<Census>) -> io::Result<Ending> {
    let mut alarm = process::child_alarm()?;
    loop {
        while let Some((pid, status)) = wait(WaitOptions::NOHANG)? {
            if pid == command {
                return Ok(Ending::Exited(process::exit_of(status)));
            }
        }
        if census.as_mut().is_some_and(Census::exceeded) {
            return Ok(Ending::Crowded);
        }
        let mut events = [PollFd::new(&control.0, PollFlags::IN), PollFd::new(&alarm, PollFlags::IN)];
        match poll(&mut events, census.is_some().then_some(&CENSUS_PERIOD)) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        // Troupe sends nothing after its request, so any event is the socket closing.
        if !events[0].revents().is_empty() {
            return Ok(Ending::Abandoned);
        }
        let _ = alarm.read(&mut [0; 256]);
    }
}

/// Becomes the command. What fails here may be an earlier command's doing, so it is an exit code and not a report.
fn execute(request: &Request) -> ! {
    let Request { argv, cwd, env: variables, .. } = request;
    let Some((program, arguments)) = argv.split_first() else { refuse(127, "no program was named") };
    // Entered even when it is ours already: the inherited folder may lie under a mount that the sandbox covered.
    let entered = if cwd.as_os_str().is_empty() { env::current_dir() } else { std::path::absolute(cwd) };
    if let Err(error) = entered.and_then(env::set_current_dir) {
        refuse(126, &format!("cannot enter {}: {error}", cwd.display()));
    }
    let error = Command::new(program).args(arguments).env_clear().envs(variables.iter().cloned()).exec();
    // A search that meets a closed folder says "permission denied" even of a program that is nowhere.
    let path = variables.iter().rfind(|(name, _)| name == "PATH").filter(|_| !program.contains('/'));
    let nowhere = path.is_some_and(|(_, path)| !env::split_paths(path).any(|folder| folder.join(program).exists()));
    if nowhere || error.kind() == ErrorKind::NotFound {
        refuse(127, &format!("{program}: command not found"));
    }
    refuse(126, &format!("{program}: cannot execute: {error}"))
}

fn refuse(code: i32, why: &str) -> ! {
    complain(why);
    process::exit(code)
}

fn complain(why: &str) {
    let _ = writeln!(io::stderr(), "troupe: {why}");
}
