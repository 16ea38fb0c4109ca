//! Terminals, which belong to the host and outlive a client. Each is in a sandbox, since its files may be an agent's work.

use crate::{
    Server,
    channels::action,
    fault::{Answer, Fault},
    locked,
    requests::path_of,
    summaries::file_uri,
};
use ahp_types::{
    actions::{ActionOrigin, StateAction},
    commands::CreateTerminalParams,
    errors::ahp_error_codes::ALREADY_EXISTS,
    state::{TerminalClaim, TerminalContentPart, TerminalLifecycleState, TerminalState},
};
use serde::Deserialize;
use serde_json::{from_value, json};
use std::{
    collections::{BTreeMap, VecDeque},
    num::NonZeroU16,
    sync::{Arc, Mutex},
    time::Duration,
};
use tokio::sync::mpsc;
use troupe_actors::{Desk, Program};
use troupe_pty::Attached;
use troupe_sandbox::Exit;
use troupe_scenarios::ScreenSize;

const MAX_TERMINALS: usize = 32;
/// Of output, in bytes. The upstream reducer would keep all of it.
const SCROLLBACK: usize = 256 << 10;
/// A flood waits this long after each 16 KiB, as it would for a slow screen.
const FLOOD_PAUSE: Duration = Duration::from_millis(8);
const REMEMBERED_INPUTS: usize = 256;

#[derive(Default)]
pub struct Terminals(Mutex<BTreeMap<String, Arc<Terminal>>>);

pub struct Terminal {
    pub state: Mutex<TerminalState>,
    pub opened: u64,
    /// `None` ends the program.
    orders: mpsc::Sender<Option<StateAction>>,
    typed: Mutex<VecDeque<(ActionOrigin, String)>>,
}

/// In `_meta.troupe`: the interactive form of an agent's CLI, in place of a shell.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Choice {
    agent: Option<String>,
    development: bool,
}

impl Terminals {
    pub fn any(&self) -> bool {
        locked(&self.0)
            .values()
            .any(|terminal| matches!(locked(&terminal.state).lifecycle, TerminalLifecycleState::Running(_)))
    }

    pub fn get(&self, channel: &str) -> Answer<Arc<Terminal>> {
        locked(&self.0).get(channel).cloned().ok_or_else(|| Fault::missing(format_args!("channel {channel}")))
    }
}

impl Server {
    /// One that a session claims is in that session's files.
    pub fn create_terminal(
        self: &Arc<Self>,
        CreateTerminalParams { channel, meta, claim, name, cwd, cols, rows }: CreateTerminalParams,
    ) -> Answer<()> {
        let choice: Choice =
            meta.and_then(|mut meta| meta.remove("troupe")).map(from_value).transpose()?.unwrap_or_default();
        let (scratch, size) = (tempfile::tempdir_in(&self.folder)?, size(cols.unwrap_or(80), rows.unwrap_or(24)));
        if !channel.contains("terminal")
            || channel.starts_with(crate::channels::SESSION)
            || channel.starts_with(crate::channels::CHAT)
        {
            return Err(Fault::invalid("give a channel such as `ahp-terminal:/ID`"));
        }
        let (launch, login) = match &claim {
            TerminalClaim::Session(claim) => {
                let program = choice
                    .agent
                    .as_deref()
                    .map_or(Program::Shell, |agent| Program::Cli { agent, is_development: choice.development });
                self.desk(&claim.session)?.terminal(program)?
            }
            TerminalClaim::Client(_) => (
                Desk::shell_in(
                    &cwd.map_or_else(|| Ok(std::env::current_dir()?), |cwd| path_of(&cwd))?,
                    scratch.path(),
                )?,
                None,
            ),
        };
        let state = json!({
            "title": name.unwrap_or(launch.argv[0].clone()), "cwd": file_uri(&launch.cwd), "cols": size.columns, "rows": size.rows,
            "content": [], "lifecycle": {"status": "running"}, "claim": claim, "isPty": true,
        });
        let (program, (orders, inbox)) = (self.runtime.block_on(Attached::start(launch, size))?, mpsc::channel(1024));
        let terminal = Arc::new(Terminal {
            state: Mutex::new(from_value(state)?),
            opened: self.hub.tick(),
            orders,
            typed: Mutex::default(),
        });
        match &mut *locked(&self.terminals.0) {
            all if all.contains_key(&channel) => {
                return Err(Fault::new(ALREADY_EXISTS, format_args!("{channel} exists already")));
            }
            all if all.len() >= MAX_TERMINALS => {
                return Err(Fault::invalid(format_args!(
                    "the host has {MAX_TERMINALS} terminals; dispose of one first"
                )));
            }
            all => all.insert(channel.clone(), terminal.clone()),
        };
        let server = self.clone();
        self.list_terminals();
        self.runtime.spawn(async move {
            let exit = server.relay(&channel, &terminal, program, inbox).await;
            drop((scratch, login));
            let code = if let Some(Exit::Code(code)) = exit { Some(code) } else { None };
            server.change_terminal(
                &channel,
                &terminal,
                &action(json!({"type": "terminal/exited", "exitCode": code})),
                None,
            );
            server.list_terminals();
        });
        Ok(())
    }

    pub fn dispose_terminal(&self, channel: &str) -> Answer<()> {
        let _ = self.terminals.get(channel)?.orders.blocking_send(None);
        locked(&self.terminals.0).remove(channel);
        self.list_terminals();
        Ok(())
    }

    pub fn dispose_terminals_of(&self, session: &str) {
        let is_its = |terminal: &Terminal| matches!(&locked(&terminal.state).claim, TerminalClaim::Session(claim) if claim.session == session);
        let channels = Vec::from_iter(
            locked(&self.terminals.0)
                .iter()
                .filter(|(_, terminal)| is_its(terminal))
                .map(|(channel, _)| channel.clone()),
        );
        channels.iter().for_each(|channel| drop(self.dispose_terminal(channel)));
    }

    pub fn steer_terminal(&self, channel: &str, action: &StateAction, origin: &ActionOrigin) -> Answer<()> {
        let terminal = self.terminals.get(channel)?;
        if let StateAction::TerminalInput(input) = action {
            let (mut typed, keys) =
                (locked(&terminal.typed), (origin.clone(), blake3::hash(input.data.as_bytes()).to_string()));
            if typed.contains(&keys) {
                return Err(Fault::invalid("a duplicate: these keys have been typed already"));
            }
            typed.push_front(keys);
            typed.truncate(REMEMBERED_INPUTS);
        }
        if matches!(action, StateAction::TerminalInput(_) | StateAction::TerminalResized(_)) {
            terminal
                .orders
                .blocking_send(Some(action.clone()))
                .map_err(|_| Fault::invalid("the terminal's program has ended"))?;
        }
        // Keys are not shown to other clients: they may be a password.
        if !matches!(action, StateAction::TerminalInput(_)) {
            self.change_terminal(channel, &terminal, action, Some(origin));
        }
        if matches!(action, StateAction::TerminalClaimed(_) | StateAction::TerminalTitleChanged(_)) {
            self.list_terminals();
        }
        Ok(())
    }

    async fn relay(
        &self,
        channel: &str,
        terminal: &Terminal,
        mut program: Attached,
        mut orders: mpsc::Receiver<Option<StateAction>>,
    ) -> Option<Exit> {
        let (mut buffer, mut decoder, mut unpaused) = (vec![0; 16 << 10], encoding_rs::UTF_8.new_decoder(), 0);
        loop {
            tokio::select! {
                order = orders.recv() => match order?? {
                    StateAction::TerminalInput(input) => program.write(&input.data),
                    StateAction::TerminalResized(to) => program.resize(size(to.cols, to.rows)).ok()?,
                    _ => {}
                },
                read = program.read(&mut buffer) => {
                    let Ok(count @ 1..) = read else { return program.wait().await.ok() };
                    let mut data = String::with_capacity(3 * count + 4);
                    let _ = decoder.decode_to_string(&buffer[..count], &mut data, false);
                    self.change_terminal(channel, terminal, &action(json!({"type": "terminal/data", "data": data})), None);
                    unpaused += count + 64;
                    if unpaused >= buffer.len() {
                        unpaused = 0;
                        tokio::time::sleep(FLOOD_PAUSE).await;
                    }
                }
            }
        }
    }

    fn change_terminal(&self, channel: &str, terminal: &Terminal, action: &StateAction, origin: Option<&ActionOrigin>) {
        let mut state = locked(&terminal.state);
        ahp::reducers::apply_action_to_terminal(&mut state, action);
        if let Some(TerminalContentPart::Unclassified(output)) = state.content.last_mut()
            && output.value.len() > 2 * SCROLLBACK
        {
            output.value.drain(..output.value.ceil_char_boundary(output.value.len() - SCROLLBACK));
        }
        self.hub.publish(channel, action, origin);
    }

    fn list_terminals(&self) {
        let describe = |(channel, terminal): (&String, &Arc<Terminal>)| {
            let state = locked(&terminal.state);
            json!({"resource": channel, "title": state.title, "claim": state.claim, "lifecycle": state.lifecycle})
        };
        self.change_root(|| json!({"type": "root/terminalsChanged", "terminals": Vec::from_iter(locked(&self.terminals.0).iter().map(describe))}));
    }
}

fn size(columns: i64, rows: i64) -> ScreenSize {
    let side = |length: i64| NonZeroU16::new(length.clamp(1, 1000) as u16).unwrap_or(NonZeroU16::MIN);
    ScreenSize { columns: side(columns), rows: side(rows) }
}
