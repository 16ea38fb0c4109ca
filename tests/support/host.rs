//! A host, the upstream AHP client on it, and the TUI in a real terminal.

use super::{Peer, Project};
use ahp::{Client, ClientConfig, ClientEventStream, SubscriptionEvent, reducers::apply_action_to_chat};
use ahp_types::{actions::ActionEnvelope, state::ChatState};
use serde_json::{Value, from_value, json};
use std::{
    io::{BufRead, BufReader},
    process::Stdio,
    sync::LazyLock,
    time::Duration,
};
use troupe_pty::{Program, Until, Watched};

const PATIENCE: Duration = Duration::from_secs(60);
static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());

pub fn wait<T>(work: impl Future<Output = T>) -> T {
    RUNTIME.block_on(async { tokio::time::timeout(PATIENCE, work).await.expect("gave up waiting") })
}

/// Dropping it is a SIGKILL.
pub struct Host {
    pub process: Option<Peer>,
    pub url: String,
    pub ahp: String,
}

pub struct Watcher {
    pub client: Client,
    events: ClientEventStream,
    /// The chat that it has open, as the upstream reducer has it.
    pub chat: Option<ChatState>,
    pub seen: u64,
    pub last: Value,
}

impl Project {
    pub fn host(&self) -> Host {
        let mut process =
            Peer(self.command(&["serve", "s.yaml", "--port", "0", "--json"]).stdout(Stdio::piped()).spawn().unwrap());
        let line = BufReader::new(process.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let said: Value = serde_json::from_str(&line).unwrap();
        Host {
            process: Some(process),
            url: said["url"].as_str().unwrap().into(),
            ahp: said["ahp"].as_str().unwrap().into(),
        }
    }

    pub fn tui(&self, arguments: &[&str]) -> Screen {
        let (command, text) = (self.command(arguments), |text: &std::ffi::OsStr| text.to_string_lossy().into_owned());
        let launch = troupe_sandbox::Launch {
            argv: [command.get_program()].into_iter().chain(command.get_args()).map(text).collect(),
            cwd: self.path(""),
            env: command.get_envs().filter_map(|(name, value)| Some((text(name), text(value?)))).collect(),
            sandbox: None,
            launcher: Some(command.get_program().into()),
        };
        let size = troupe_scenarios::ScreenSize { columns: 110.try_into().unwrap(), rows: 40.try_into().unwrap() };
        Screen(wait(Program::start(launch, size)).unwrap())
    }
}

impl Host {
    /// It has sent nothing yet.
    pub fn connect(&self) -> Watcher {
        let transport = wait(ahp_ws::WebSocketTransport::connect(&self.ahp)).unwrap();
        let client =
            wait(Client::connect(transport, ClientConfig { subscription_buffer: 4096, ..Default::default() })).unwrap();
        Watcher { events: client.events(), client, chat: None, seen: 0, last: Value::Null }
    }

    pub fn plain(&self) -> Watcher {
        let watcher = self.connect();
        wait(watcher.client.initialize("plain".into(), vec!["1.0.0".into()], vec!["ahp-root://".into()])).unwrap();
        watcher
    }

    pub fn extended(&self) -> Watcher {
        let watcher = self.connect();
        watcher.ask("initialize", json!({"channel": "ahp-root://", "clientId": "more", "protocolVersions": ["1.0.0"], "_meta": {"troupe": {"version": 1}}}));
        watcher
    }
}

impl Watcher {
    #[track_caller]
    pub fn ask(&self, method: &str, params: Value) -> Value {
        wait(self.client.request(method, params)).unwrap()
    }

    #[track_caller]
    pub fn refused(&self, method: &str, params: Value) -> String {
        wait(self.client.request::<_, Value>(method, params)).unwrap_err().to_string()
    }

    pub fn sessions(&self, query: Value) -> Vec<Value> {
        let page = self.ask("listSessions", json!({"channel": "ahp-root://", "_meta": {"troupe": query}}));
        from_value::<ahp_types::commands::ListSessionsResult>(page)
            .unwrap()
            .items
            .iter()
            .map(|item| json!(item))
            .collect()
    }

    pub fn create(&mut self, id: &str, config: Value) {
        self.ask("createSession", json!({"channel": format!("ahp-session:/{id}"), "config": config}));
        self.open(&json!(format!("ahp-chat:/{id}")));
    }

    pub fn open(&mut self, channel: &Value) {
        let snapshot = wait(self.client.subscribe(channel.as_str().unwrap().into())).unwrap().0.snapshot.unwrap();
        (self.chat, self.seen) = (Some(from_value(json!(snapshot.state)).unwrap()), snapshot.from_seq.cast_unsigned());
    }

    pub fn state(&self) -> Value {
        json!(self.chat)
    }

    pub fn dispatch(&self, action: Value) {
        wait(self.client.dispatch(self.chat.as_ref().unwrap().resource.clone(), from_value(action).unwrap())).unwrap();
    }

    pub fn say(&self, id: &str, text: &str) {
        self.dispatch(json!({"type": "chat/turnStarted", "turnId": id, "startedAt": "2027-01-01T00:00:00Z", "message": {"text": text, "origin": {"kind": "user"}}}));
    }

    /// Answers the tool call that waits, once one does.
    pub fn confirm(&mut self, approved: bool) {
        self.until("pending-confirmation");
        let turn = &self.state()["activeTurn"];
        let call = turn["responseParts"]
            .as_array()
            .unwrap()
            .iter()
            .find(|part| part["toolCall"]["status"] == "pending-confirmation")
            .unwrap();
        self.dispatch(json!({"type": "chat/toolCallConfirmed", "turnId": turn["id"], "toolCallId": call["toolCall"]["toolCallId"], "approved": approved}));
        self.next("chat/toolCallConfirmed");
    }

    pub fn apply(&mut self, envelope: &ActionEnvelope) {
        self.last = json!(envelope);
        if let Some(chat) =
            self.chat.as_mut().filter(|chat| chat.resource == envelope.channel && envelope.server_seq > self.seen)
            && envelope.rejection_reason.is_none()
        {
            apply_action_to_chat(chat, &envelope.action);
            self.seen = envelope.server_seq;
        }
    }

    /// Reads up to the next action that holds `text`, and gives it.
    #[track_caller]
    pub fn next(&mut self, text: &str) -> Value {
        while !self.step(text).to_string().contains(text) {}
        self.last.clone()
    }

    /// Reads until the chat's state holds `text`.
    #[track_caller]
    pub fn until(&mut self, text: &str) {
        while !self.state().to_string().contains(text) {
            self.step(text);
        }
    }

    #[track_caller]
    fn step(&mut self, wanted: &str) -> &Value {
        loop {
            match RUNTIME
                .block_on(async { tokio::time::timeout(PATIENCE / 2, self.events.recv()).await })
                .ok()
                .flatten()
                .map(|event| event.event)
            {
                Some(SubscriptionEvent::Action(envelope)) => break self.apply(&envelope),
                Some(_) => {}
                None => panic!("no {wanted:?} came, after {}\nin {}", self.last, self.state()),
            }
        }
        &self.last
    }
}

pub struct Screen(Program);

impl Screen {
    pub fn keys(&mut self, keys: &str) -> &mut Self {
        self.0.write(keys);
        self
    }

    #[track_caller]
    pub fn shows(&mut self, text: &str) -> &mut Self {
        let watched = wait(self.0.watch(&Until::Shown { text: text.into(), patience: None }, PATIENCE / 2)).unwrap();
        assert_eq!(watched, Watched::Met, "no {text:?} on:\n{}", self.0.visible());
        self
    }

    pub fn settles(&mut self) -> &mut Self {
        wait(self.0.watch(&Until::Still(Duration::from_secs(1)), PATIENCE)).unwrap();
        self
    }

    /// It draws or prints something, and then does not end by itself.
    #[track_caller]
    pub fn stays_up(&mut self) {
        super::eventually("something on the screen", || {
            let watched = wait(self.0.watch(&Until::Still(Duration::from_millis(500)), PATIENCE)).unwrap();
            assert_eq!(watched, Watched::Met, "{}", self.0.visible());
            !self.0.visible().trim().is_empty()
        });
    }

    pub fn exit(&mut self) -> Watched {
        wait(self.0.watch(&Until::Still(PATIENCE), PATIENCE)).unwrap()
    }
}
