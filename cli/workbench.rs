//! `troupe serve`, `troupe tui` and `troupe chat`.

use crate::{
    exit::{Exit, Failure, json_line},
    launch::Attendance,
};
use serde_json::json;

use std::{
    io::{IsTerminal, Write},
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Command, Stdio},
    sync::Arc,
    time::Duration,
};
use troupe_actors::Chat;
use troupe_host::{Address, Options, Team};
use troupe_scenarios::Problem;
use troupe_session::Event;
use troupe_views::{Run, plain};

#[derive(clap::Args)]
pub struct Serve {
    /// The scenario for chats whose client names none
    pub file: Option<PathBuf>,
    /// On 127.0.0.1; 0 for any that is free
    #[arg(long, default_value_t = 7713)]
    pub port: u16,
    /// Print the two addresses as one JSON object
    #[arg(long)]
    pub json: bool,
    /// Open the workbench in a browser
    #[arg(long)]
    pub open: bool,
    /// Exit after this long with no client, no work and no terminal
    #[arg(long, value_name = "SECONDS")]
    pub until_idle: Option<u64>,
}

#[derive(clap::Args)]
pub struct ChatArguments {
    /// A scenario; by default, one coding agent
    pub file: Option<PathBuf>,
    /// Change one key of the scenario
    #[arg(long = "set", value_name = "PATH=VALUE")]
    pub sets: Vec<String>,
    /// Chat with this agent alone, and not with the scenario's flow
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// With no scenario, as `provider/name`; by default $TROUPE_MODEL, or one that you have a key for
    #[arg(long, conflicts_with = "file")]
    pub model: Option<String>,
    /// Work on a copy of the folder, and leave your own files alone
    #[arg(long)]
    pub private: bool,
    /// Take one turn, print its reply and exit
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub input: Option<String>,
    /// Print that turn as one JSON object
    #[arg(long, requires = "input")]
    pub json: bool,
}

pub fn serve(Serve { file, port, json, open, until_idle }: Serve, out: &mut dyn Write) -> Result<Exit, Failure> {
    troupe_sandbox::share_heaps();
    let (attendance, mut said) = (Attendance::new(false)?, Ok(()));
    let options = Options { port, scenario: file, idle_limit: until_idle.map(Duration::from_secs) };
    troupe_host::serve(options, &attendance.for_host(), |address| {
        said = match json {
            true => json_line(out, &json!({"url": address.page(), "ahp": address.ahp()})),
            false => writeln!(out, "Workbench: {}\nAHP:       {}", address.page(), address.ahp()),
        }
        .and_then(|()| out.flush());
        let opener = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
        if open && let Err(error) = Command::new(opener).arg(address.page()).stdout(Stdio::null()).spawn() {
            eprintln!("Open that address yourself: cannot run {opener}: {error}");
        }
    })?;
    attendance.end();
    Ok(said.map(|()| Exit::Done)?)
}

pub fn tui(team: &Team, chats: bool) -> Result<Exit, Failure> {
    if !std::io::stdout().is_terminal() {
        return Err(Problem::new("this needs a terminal").help("in a script, use `troupe chat --input TEXT`").into());
    }
    let runtime = tokio::runtime::Runtime::new()?;
    let ended = runtime.block_on(troupe_tui::run(Arc::new(find_or_start_host), json!(team), chats));
    runtime.shutdown_background();
    Ok(ended.map(|()| Exit::Done).map_err(Problem::new)?)
}

/// A host that is started here outlives its client, and ends once it has been idle for a while.
fn find_or_start_host() -> Result<String, String> {
    if let Some(address) = Address::find() {
        return Ok(address.ahp());
    }
    let mut host = Command::new(std::env::current_exe().map_err(|error| error.to_string())?);
    host.args(["serve", "--port", "0", "--until-idle", "600"])
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let mut host = host.spawn().map_err(|error| format!("cannot start a host: {error}"))?;
    loop {
        let has_ended = !matches!(host.try_wait(), Ok(None));
        match Address::find() {
            Some(address) => return Ok(address.ahp()),
            None if has_ended && !Address::is_claimed() => {
                return Err("the host did not start; `troupe serve` says why".into());
            }
            None => std::thread::sleep(Duration::from_millis(20)),
        }
    }
}

pub fn chat(
    ChatArguments { file, sets, agent, model, private, input, json }: ChatArguments,
    out: &mut dyn Write,
) -> Result<Exit, Failure> {
    // A host that runs already has an environment of its own.
    let model =
        model.or_else(|| std::env::var("TROUPE_MODEL").ok().filter(|model| !model.is_empty() && file.is_none()));
    let team = Team { scenario: json!(file.map(std::path::absolute).transpose()?), sets, agent, model, private };
    let Some(input) = input else {
        // A host that is started without the keys would stay, and refuse the next try too.
        if Address::find().is_none() {
            crate::scenario::check_plan(&team.plan(&std::env::current_dir()?)?.0)?;
        }
        return tui(&team, true);
    };
    let ((plan, in_place), attendance) = (team.plan(&std::env::current_dir()?)?, Attendance::new(false)?);
    let chat = Chat::create(plan, in_place.as_deref(), None, &attendance.for_chat())?;
    let folder = chat.folder().clone();
    let row = chat.request("", &input, &[]).and_then(|()| chat.go_on())?;
    let was_stopped = attendance.end();
    let run = Run::open(folder)?;
    let output = row.conclusion.map(|offset| run.reader.record(offset)).transpose()?.map(|record| record.event);
    let is_failed_command = input.starts_with('!')
        && !matches!(&output, Some(Event::Concluded { output, .. }) if output.starts_with("exit code 0"));
    match (json, output) {
        (true, _) => troupe_views::Export::all(&run)?.jsonl(out)?,
        (_, Some(Event::Concluded { output, .. })) => writeln!(out, "{}", plain(output.trim_end()))?,
        _ => {}
    }
    match (row.outcome, row.error) {
        (Some(_), _) if is_failed_command => Ok(Exit::Unmet),
        (Some(_), _) => Ok(Exit::Done),
        _ if was_stopped => Ok(Exit::Interrupted),
        (_, error) => Err(Failure::from(
            Problem::new(error.as_deref().unwrap_or("the turn did not finish")).help("`troupe tui` can go on with it"),
        )
        .exiting(Exit::Incomplete)),
    }
}
