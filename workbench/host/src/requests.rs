//! The standard methods of AHP.

use crate::{
    Server,
    catalog::Query,
    channels::{CHAT, SESSION, Snapshot},
    connection::Client,
    fault::{Answer, Fault},
    locked, summaries,
    teams::Team,
};
use ahp_types::{
    commands::{
        CreateChatParams, CreateSessionParams, FetchTurnsParams, InitializeParams, ListSessionsParams, ReconnectParams,
        SubscribeParams,
    },
    common::JsonObject,
    errors::{ahp_error_codes as codes, json_rpc_error_codes::INVALID_REQUEST},
    version::{SUPPORTED_PROTOCOL_VERSIONS, negotiate_protocol_version},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde_json::{Value, from_value, json};
use std::{path::PathBuf, sync::Arc};
use troupe_actors::Chat;

/// The version of the `troupe/` methods and channels.
const EXTENSION: u64 = 1;
const MAX_PAGE: i64 = 200;

impl Server {
    pub fn answer(self: &Arc<Self>, client: &Client, method: &str, params: Value) -> Answer {
        let channel = params["channel"].as_str().unwrap_or_default().to_owned();
        let done = |()| Value::Null;
        match (method, client.greeting.get()) {
            ("ping", _) => Ok(Value::Null),
            ("initialize", None) => self.initialize(client, from_value(params)?),
            ("reconnect", _) => self.reconnect(client, from_value(params)?),
            ("initialize", _) | (_, None) => {
                Err(Fault::new(INVALID_REQUEST, "a connection starts with one `initialize` or `reconnect`"))
            }
            ("subscribe", _) => {
                let turns = from_value::<SubscribeParams>(params)?.view.and_then(|view| view.turns?.try_into().ok());
                let snapshot = self.subscribe(&channel, turns, &client.outbox)?.into_json();
                Ok(Value::from_iter(snapshot.map(|snapshot| ("snapshot", snapshot))))
            }
            ("unsubscribe", _) => {
                self.hub.unsubscribe(Some(&channel), &client.outbox);
                Ok(Value::Null)
            }
            ("dispatchAction", Some((id, _))) => self.dispatch(&client.outbox, id, from_value(params)?).map(done),
            ("listSessions", _) => self.list(from_value(params)?),
            ("resolveSessionConfig", _) => Ok(
                json!({"schema": Team::schema(), "values": params["config"].as_object().cloned().unwrap_or_default()}),
            ),
            ("createSession", _) => self.create_session(from_value(params)?).map(done),
            ("createChat", _) => self.create_chat(from_value(params)?).map(done),
            ("disposeSession", _) => self.dispose_session(&channel).map(done),
            ("fetchTurns", _) => {
                let FetchTurnsParams { cursor, .. } = from_value(params)?;
                self.converse(&channel, |open| {
                    self.hub.tell(&client.outbox, &channel, &open.earlier(cursor.as_deref())?, None, None);
                    Ok(json!({}))
                })
            }
            ("createTerminal", _) => self.create_terminal(from_value(params)?).map(done),
            ("disposeTerminal", _) => self.dispose_terminal(&channel).map(done),
            (_, Some((_, true))) if let Some(name) = method.strip_prefix("troupe/") => self.extension(name, params),
            _ => Err(Fault::no_method(method)),
        }
    }

    fn initialize(self: &Arc<Self>, client: &Client, params: InitializeParams) -> Answer {
        let unsupported = || Fault {
            data: Some(json!({"supportedVersions": SUPPORTED_PROTOCOL_VERSIONS})),
            ..Fault::new(
                codes::UNSUPPORTED_PROTOCOL_VERSION,
                format_args!("this host speaks AHP {}", SUPPORTED_PROTOCOL_VERSIONS.join(" and ")),
            )
        };
        let version =
            negotiate_protocol_version(&params.protocol_versions).map_err(Fault::invalid)?.ok_or_else(unsupported)?;
        let (is_extended, sequence) = (client.greet(params.client_id, params.meta.as_ref()), self.hub.sequence());
        let (snapshots, _) = self.subscribe_to_all(client, params.initial_subscriptions.unwrap_or_default());
        Ok(json!({
            "protocolVersion": version,
            "serverSeq": sequence,
            "serverInfo": {"name": "troupe", "version": env!("CARGO_PKG_VERSION")},
            "snapshots": Vec::from_iter(snapshots.into_iter().filter_map(Snapshot::into_json)),
            "defaultDirectory": summaries::file_uri(&std::env::current_dir().unwrap_or_default()),
            "terminalCommandPrefix": "!",
            "_meta": Value::from_iter(is_extended.then(|| ("troupe", json!({"version": EXTENSION})))),
        }))
    }

    fn reconnect(self: &Arc<Self>, client: &Client, params: ReconnectParams) -> Answer {
        client.greet(params.client_id, params.meta.as_ref());
        let (seen, (snapshots, missing)) =
            (params.last_seen_server_seq.max(0).cast_unsigned(), self.subscribe_to_all(client, params.subscriptions));
        let up_to = snapshots.iter().map(|snapshot| (&*snapshot.channel, snapshot.from)).collect();
        Ok(
            match self.hub.since(seen, &up_to).filter(|_| snapshots.iter().all(|snapshot| snapshot.kept_since <= seen))
            {
                Some(actions) => json!({"type": "replay", "actions": actions, "missing": missing}),
                None => {
                    json!({"type": "snapshot", "snapshots": Vec::from_iter(snapshots.into_iter().filter_map(Snapshot::into_json))})
                }
            },
        )
    }

    /// Also gives the channels that are not there.
    fn subscribe_to_all(self: &Arc<Self>, client: &Client, channels: Vec<String>) -> (Vec<Snapshot>, Vec<String>) {
        let mut missing = Vec::new();
        let subscribe =
            |channel: String| self.subscribe(&channel, None, &client.outbox).map_err(|_| missing.push(channel)).ok();
        (channels.into_iter().filter_map(subscribe).collect(), missing)
    }

    fn list(&self, ListSessionsParams { meta, limit, cursor, .. }: ListSessionsParams) -> Answer {
        let mut query: Query =
            meta.and_then(|mut meta| meta.remove("troupe")).map(from_value).transpose()?.unwrap_or_default();
        query.project = query.project.map(|project| project.canonicalize().unwrap_or(project));
        let after = cursor.map(|cursor| BASE64_URL_SAFE_NO_PAD.decode(cursor)).transpose();
        let after = after.map_err(|_| Fault::invalid("that is no cursor of this host's"))?;
        let (entries, next) = self.catalog.sessions(&query, after, page(limit))?;
        let next = next.map(|last| BASE64_URL_SAFE_NO_PAD.encode(last));
        Ok(paged(entries.iter().map(summaries::session), next))
    }

    fn create_session(self: &Arc<Self>, params: CreateSessionParams) -> Answer<()> {
        let id = name_in(&params.channel, SESSION)?;
        let folder = params
            .working_directories
            .iter()
            .flatten()
            .next()
            .map_or_else(|| Ok(std::env::current_dir()?), |uri| path_of(uri))?;
        let team = from_value::<Team>(params.config.unwrap_or_default().into())?
            .of_provider(params.provider.as_deref(), self.scenario.as_deref())?;
        let (plan, in_place) = team.plan(&folder).map_err(|problem| whose_keys(problem.into()))?;
        let _alone = locked(self.catalog.turn_of(id));
        if self.catalog.session(id)?.is_some() {
            return Err(Fault::new(codes::SESSION_ALREADY_EXISTS, format_args!("the session {id} exists already")));
        }
        let chat = Chat::create(plan, in_place.as_deref(), Some(id.into()), self.jobs.host());
        let run = chat.map_err(|error| whose_keys(error.into()))?.folder().clone();
        self.update(run.path());
        Ok(())
    }

    /// A session has one chat. While that is empty, a client may give it a name of its own.
    fn create_chat(
        self: &Arc<Self>,
        CreateChatParams { channel, chat, initial_message, source, .. }: CreateChatParams,
    ) -> Answer<()> {
        let (name, entry) = (name_in(&chat, CHAT)?, self.entry(&channel)?);
        if source.is_some() || entry.last > 0 || entry.chat != entry.id || !entry.is_chat {
            return Err(Fault::new(
                codes::ALREADY_EXISTS,
                format_args!("a session has one chat, and this one's is {CHAT}{}", entry.chat),
            ));
        }
        if name != entry.chat {
            if self.entry(&chat).is_ok() {
                return Err(Fault::new(codes::ALREADY_EXISTS, format_args!("the chat {name} exists already")));
            }
            Chat::open(entry.run_folder()?, self.jobs.host())?.rename(entry.id.as_str().into(), name.into())?;
            self.update(&entry.folder);
        }
        initial_message.map_or(Ok(()), |message| self.start_turn(&chat, "first", message, None))
    }

    fn dispose_session(self: &Arc<Self>, channel: &str) -> Answer<()> {
        let entry = self.entry(channel)?;
        if !entry.is_chat {
            return Err(Fault::new(codes::PERMISSION_DENIED, "a trial is part of its run, which `troupe rm` deletes"));
        }
        self.jobs.stop(&entry.folder);
        self.dispose_terminals_of(&format!("{SESSION}{}", entry.id));
        let folder = entry.run_folder()?;
        self.perform(&entry.folder, move |_, _| troupe_actors::remove(&folder)).recv().map_err(Fault::internal)?
    }
}

impl Client {
    /// Says whether it gets the extension.
    fn greet(&self, id: String, meta: Option<&JsonObject>) -> bool {
        self.greeting
            .get_or_init(|| (id, meta.and_then(|meta| meta.get("troupe")?["version"].as_u64()) == Some(EXTENSION)))
            .1
    }
}

/// A client's own variables are of no use, though the usual advice is to set one.
fn whose_keys(mut fault: Fault) -> Fault {
    if fault.message.contains("_API_KEY") || fault.message.contains("is not set") {
        fault.message +=
            &format!(". Keys come from the host, so stop it (process {}) and start it with them", std::process::id());
    }
    fault
}

pub fn page(limit: Option<i64>) -> usize {
    limit.unwrap_or(100).clamp(1, MAX_PAGE) as usize
}

pub fn paged(items: impl Iterator<Item = Value>, next: Option<String>) -> Value {
    Value::from_iter([("items", items.collect())].into_iter().chain(next.map(|next| ("nextCursor", Value::from(next)))))
}

fn name_in<'a>(channel: &'a str, scheme: &str) -> Answer<&'a str> {
    let is_fit = |name: &&str| {
        (1..=128).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    channel
        .strip_prefix(scheme)
        .filter(is_fit)
        .ok_or_else(|| Fault::invalid(format_args!("give `{scheme}ID`, with up to 128 letters, digits, `-` and `_`")))
}

pub fn path_of(uri: &str) -> Answer<PathBuf> {
    let path = url::Url::parse(uri).ok().and_then(|url| url.to_file_path().ok());
    path.ok_or_else(|| Fault::invalid(format_args!("`{uri}` is not a `file://` address on this machine")))
}
