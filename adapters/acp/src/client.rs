//! The client's side of ACP. Messages are read as plain JSON, because CLIs put much of what we need outside the schema.

use crate::{
    Ask, Ending, Failure, Happening, Speaker,
    reports::{self, items, string, words},
};
use agent_client_protocol::{
    Agent, BoxFuture, ByteStreams, Error, UntypedMessage, on_receive_notification, on_receive_request, v1::ConnectionTo,
};
use async_trait::async_trait;
use serde_json::{Value, json};
use std::{collections::VecDeque, path::Path};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::{mpsc, oneshot},
    task::JoinSet,
};
use tokio_util::compat::{TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt};
use troupe_session::{Finish, Part};

const MAX_STREAMED: usize = 1 << 20;

type Responder = agent_client_protocol::Responder<Value, agent_client_protocol::V1>;
type Incoming = (UntypedMessage, Option<Responder>);

pub struct Client {
    connection: ConnectionTo<Agent>,
    incoming: mpsc::Receiver<Incoming>,
    /// The request under way.
    pending: Option<BoxFuture<'static, Result<Value, Error>>>,
    session: String,
    model: Option<String>,
    /// Tool calls that have not ended, each with all its updates.
    calls: Vec<Value>,
    due: VecDeque<Happening>,
    _driver: JoinSet<Result<(), Error>>,
}

pub struct Opening<'a> {
    pub cwd: &'a Path,
    pub mcp_servers: Value,
    /// The session to go on with, if the CLI still has it.
    pub earlier: Option<&'a str>,
    pub mode: Option<&'a str>,
    /// For when `mode` is absent or `default`.
    pub asking_mode: Option<&'a str>,
    pub model: Option<&'a str>,
}

impl Client {
    /// Also says whether the earlier session was loaded.
    pub async fn open(
        stdin: impl AsyncWrite + Send + 'static,
        stdout: impl AsyncRead + Send + 'static,
        opening: Opening<'_>,
    ) -> Result<(Self, bool), Failure> {
        let mut client = Self::connect(stdin, stdout).await?;
        let hello = json!({"protocolVersion": 1, "clientCapabilities": {}, "clientInfo": {"name": "troupe", "version": env!("CARGO_PKG_VERSION")}});
        let about = client.call("initialize", hello).await?;
        let mut place = json!({"cwd": opening.cwd.to_string_lossy(), "mcpServers": opening.mcp_servers});
        let (new, mut loaded) = (place.clone(), None);
        if let Some(earlier) = opening.earlier.filter(|_| about["agentCapabilities"]["loadSession"] == true) {
            (place["sessionId"], client.session) = (earlier.into(), earlier.into());
            loaded = client.call("session/load", place).await.ok();
        }
        let was_loaded = loaded.is_some();
        let session = match loaded {
            Some(session) => session,
            None => client.call("session/new", new).await.inspect(|new| client.session = words(&new["sessionId"]))?,
        };
        let offers = |mode: &str| modes(&session).any(|(id, _)| id == mode);
        let usual = opening.asking_mode.filter(|mode| offers(mode));
        if let Some(mode) = opening.mode.filter(|mode| *mode != "default" || offers(mode)).or(usual) {
            client.set_mode(&session, mode).await?;
        }
        client.model =
            string(&option(&session, "model")["currentValue"]).or(string(&session["models"]["currentModelId"]));
        if let Some(model) = opening.model {
            client.set_model(&session, model).await?;
        }
        let (id, version) = (client.session.clone(), words(&about["agentInfo"]["version"]));
        client.due.push_back(Happening::Session { id, version, tools: Vec::new() });
        Ok((client, was_loaded))
    }

    async fn connect(
        stdin: impl AsyncWrite + Send + 'static,
        stdout: impl AsyncRead + Send + 'static,
    ) -> Result<Self, Failure> {
        let ((notices, incoming), (connected, connection)) = (mpsc::channel(64), oneshot::channel());
        let (requests, mut driver) = (notices.clone(), JoinSet::new());
        driver.spawn(
            agent_client_protocol::Client
                .v1()
                .on_receive_notification(
                    async move |message: UntypedMessage, _| {
                        let _ = notices.send((message, None)).await;
                        Ok(())
                    },
                    on_receive_notification!(),
                )
                .on_receive_request(
                    async move |message: UntypedMessage, responder, _| {
                        let _ = requests.send((message, Some(responder))).await;
                        Ok(())
                    },
                    on_receive_request!(),
                )
                .connect_with(
                    ByteStreams::new(stdin.compat_write(), stdout.compat()),
                    async |connection: ConnectionTo<Agent>| {
                        let _ = connected.send(connection.clone());
                        connection.incoming_closed().await;
                        Ok(())
                    },
                ),
        );
        let (connection, (session, calls, due)) = (connection.await.map_err(|_| gone())?, Default::default());
        Ok(Self { connection, incoming, pending: None, session, model: None, calls, due, _driver: driver })
    }

    async fn set_mode(&mut self, session: &Value, wanted: &str) -> Result<(), Failure> {
        // Copilot's ids are addresses that end in the mode's name.
        let is_it = |(id, name): &(&str, &str)| {
            id.rsplit('#').next() == Some(wanted) || *id == wanted || name.eq_ignore_ascii_case(wanted)
        };
        let Some((id, _)) = modes(session).find(is_it) else {
            let known = Vec::from_iter(modes(session).filter_map(|(id, _)| id.rsplit('#').next())).join(", ");
            return Err(Failure::Unable(format!("it has no mode `{wanted}`; its modes are [{known}]")));
        };
        match session["modes"].is_object() {
            true => self.call("session/set_mode", json!({"sessionId": self.session, "modeId": id})).await.map(drop),
            false => self.set_option(option(session, "mode"), id).await,
        }
    }

    async fn set_model(&mut self, session: &Value, model: &str) -> Result<(), Failure> {
        let set = match option(session, "model") {
            _ if self.model.as_deref() == Some(model) => Ok(()),
            Value::Null => {
                self.call("session/set_model", json!({"sessionId": self.session, "modelId": model})).await.map(drop)
            }
            option => self.set_option(option, model).await,
        };
        self.model = Some(model.into());
        set.map_err(|failure| match failure {
            Failure::Broke(why) => Failure::Unable(format!("it does not take the model `{model}`: {why}")),
            failure => failure,
        })
    }

    async fn set_option(&mut self, option: &Value, value: &str) -> Result<(), Failure> {
        let change = json!({"sessionId": self.session, "configId": option["id"], "value": value});
        self.call("session/set_config_option", change).await.map(drop)
    }

    fn send(&mut self, method: &str, params: Value) {
        let sent = self.connection.send_request(UntypedMessage { method: method.into(), params });
        self.pending = Some(Box::pin(sent.block_task()));
    }

    /// What comes meanwhile is passed over: a session that is loaded tells its whole past.
    async fn call(&mut self, method: &str, params: Value) -> Result<Value, Failure> {
        self.send(method, params);
        loop {
            match self.receive().await {
                Ok((_, responder)) => {
                    drop(responder.map(|responder| responder.respond_with_error(Error::method_not_found())))
                }
                Err(response) => return response,
            }
        }
    }

    /// The next message or, once those before it are read, the response.
    async fn receive(&mut self) -> Result<Incoming, Result<Value, Failure>> {
        let Some(pending) = &mut self.pending else { return Err(Err(gone())) };
        let response = tokio::select! {
            biased;
            Some(message) = self.incoming.recv() => return Ok(message),
            response = pending => response,
        };
        self.pending = None;
        Err(response.map_err(|error| {
            let said = format!("{} {}", error.message, words(&error.data.unwrap_or_default())).trim().to_owned();
            if [-32000, 401, 403].contains(&i32::from(error.code)) {
                Failure::Login(said)
            } else {
                Failure::from_words(said)
            }
        }))
    }

    /// Lays `update` over what is known of its tool call, and gives that call's position.
    fn merge(&mut self, update: &Value) -> usize {
        let position =
            self.calls.iter().position(|call| call["toolCallId"] == update["toolCallId"]).unwrap_or_else(|| {
                self.calls.push(json!({}));
                self.calls.len() - 1
            });
        let call = &mut self.calls[position];
        // Codex sends a command's output in pieces, and not with its end.
        if let Some(piece) = update["_meta"]["terminal_output_delta"]["data"].as_str() {
            match &mut call["streamed"] {
                Value::String(so_far) if so_far.len() < MAX_STREAMED => so_far.push_str(piece),
                Value::String(_) => {}
                none => *none = piece.into(),
            }
        }
        // Until then, the text in `content` describes the call, and is not its result.
        if has_ended(update) && !items(&call["content"]).any(|content| content["type"] == "diff") {
            call["content"] = Value::Null;
        }
        let fields = update.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        fields.for_each(|(key, value)| call[key] = value.clone());
        position
    }

    fn update(&mut self, update: &Value) -> Option<Happening> {
        match update["sessionUpdate"].as_str()? {
            "agent_message_chunk" => string(&update["content"]["text"]).map(Happening::Text),
            "agent_thought_chunk" => string(&update["content"]["text"]).map(Happening::Thought),
            "tool_call" | "tool_call_update" => {
                let position = self.merge(update);
                has_ended(update).then(|| Happening::Used(reports::tool_use(&self.calls.remove(position))))
            }
            "usage_update" if update["cost"]["currency"] == "USD" => {
                update["cost"]["amount"].as_f64().map(Happening::Cost)
            }
            _ => None,
        }
    }

    fn ask(&mut self, request: Value, responder: Responder) -> Ask {
        let position = self.merge(&request["toolCall"]);
        let answer = move |is_allowed| {
            // Never `allow_always`, after which it would not ask again.
            let kinds: &[&str] = if is_allowed { &["allow_once"] } else { &["reject_once", "reject_always"] };
            let option =
                kinds.iter().find_map(|kind| items(&request["options"]).find(|option| option["kind"] == *kind));
            let selected = option.map(|option| json!({"outcome": "selected", "optionId": option["optionId"]}));
            let _ = responder.respond(json!({"outcome": selected.unwrap_or(json!({"outcome": "cancelled"}))}));
        };
        let call = &self.calls[position];
        Ask { tool: reports::tool_name(call), action: reports::action(call), answer: Box::new(answer) }
    }

    fn end(&mut self, response: &Value) {
        self.due.extend(
            self.calls
                .drain(..)
                .filter(|call| call.get("title").is_some())
                .map(|call| Happening::Used(reports::tool_use(&call))),
        );
        self.due.push_back(Happening::Ended(Ending {
            finish: match response["stopReason"].as_str() {
                Some("max_tokens" | "max_turn_requests") => Finish::Truncated,
                Some("refusal") => Finish::Refused,
                _ => Finish::Done,
            },
            was_cancelled: response["stopReason"] == "cancelled",
            usage: reports::usage(&response["usage"]),
            model: reports::model(response).or(self.model.clone()),
        }));
    }
}

#[async_trait]
impl Speaker for Client {
    async fn prompt(&mut self, parts: &[Part]) -> Result<(), Failure> {
        let block = |part: &Part| match part {
            Part::Text(text) => Some(json!({"type": "text", "text": text})),
            Part::Attachment(file) if file.media_type.starts_with("image/") => {
                Some(json!({"type": "image", "mimeType": file.media_type, "data": file.base64}))
            }
            Part::Attachment(file) => Some(
                json!({"type": "resource", "resource": {"uri": format!("attachment:{}", file.name), "mimeType": file.media_type, "blob": file.base64}}),
            ),
            _ => None,
        };
        let prompt = Vec::from_iter(parts.iter().filter_map(block));
        self.send("session/prompt", json!({"sessionId": self.session, "prompt": prompt}));
        Ok(())
    }

    async fn next(&mut self) -> Result<Happening, Failure> {
        if let Some(happening) = self.due.pop_front() {
            return Ok(happening);
        }
        match self.receive().await {
            Ok((message, None)) => return Ok(self.update(&message.params["update"]).unwrap_or(Happening::Stirred)),
            Ok((message, Some(responder))) if message.method == "session/request_permission" => {
                return Ok(Happening::Asks(self.ask(message.params, responder)));
            }
            Ok((_, Some(responder))) => drop(responder.respond_with_error(Error::method_not_found())),
            Err(response) => self.end(&response?),
        }
        Ok(Happening::Stirred)
    }

    fn cancel(&self) {
        let params = json!({"sessionId": self.session});
        let _ = self.connection.send_notification(UntypedMessage { method: "session/cancel".into(), params });
    }
}

fn has_ended(call: &Value) -> bool {
    call["status"] == "completed" || call["status"] == "failed"
}

fn option<'a>(session: &'a Value, category: &str) -> &'a Value {
    items(&session["configOptions"]).find(|option| option["category"] == category).unwrap_or(&Value::Null)
}

/// Each one's id and name.
fn modes(session: &Value) -> impl Iterator<Item = (&str, &str)> {
    let listed = session["modes"].get("availableModes").unwrap_or(&option(session, "mode")["options"]);
    items(listed).filter_map(|mode| {
        Some((mode["id"].as_str().or(mode["value"].as_str())?, mode["name"].as_str().unwrap_or_default()))
    })
}

fn gone() -> Failure {
    Failure::Broke("it closed the connection".into())
}
