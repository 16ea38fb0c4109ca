//! The agent's side of ACP, on stdin and stdout.

mod editor;
mod prompt;
mod sessions;
mod updates;

pub use editor::Editor;

use agent_client_protocol::{
    Agent, ByteStreams, Error, on_receive_notification, on_receive_request,
    schema::ProtocolVersion,
    v1::schema::{
        AgentCapabilities, CancelNotification, Implementation, InitializeRequest, InitializeResponse,
        LoadSessionRequest, NewSessionRequest, PromptCapabilities, PromptRequest,
    },
};
use sessions::Sessions;
use std::{
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};
use tokio_util::{
    compat::{TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt},
    sync::CancellationToken,
};
use troupe_session::{Event, Outcome, Text};

/// Where sessions come from. Here and in [`Chat`], a method may block, and an error is in words for the person.
pub trait Chats: Send + Sync {
    /// The stored session `id`, or else a new one. `folder` is canonical.
    fn open(&self, id: Option<&str>, folder: &Path) -> Result<Arc<dyn Chat>, String>;
}

pub trait Chat: Send + Sync {
    fn id(&self) -> &str;
    fn history(&self) -> Result<Vec<Event>, String>;
    /// Takes one turn. It is never called while another is under way.
    fn prompt(&self, prompt: Text, editor: &Editor, cancel: &CancellationToken) -> Result<Outcome, String>;
}

/// Serves until stdin closes, which cancels the turns under way.
pub async fn on_stdio(chats: Arc<dyn Chats>) -> Result<(), Error> {
    let sessions = Arc::new(Sessions::new(chats));
    let served = Agent
        .v1()
        .name("troupe")
        .on_receive_request(
            async |_: InitializeRequest, responder, _| responder.respond(introduction()),
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: NewSessionRequest, responder, _| {
                sessions.answer(responder, move |sessions| sessions.create(&request))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: LoadSessionRequest, responder, connection| {
                let editor = Editor::new(connection, request.session_id.clone());
                sessions.answer(responder, move |sessions| sessions.load(&request, &editor))
            },
            on_receive_request!(),
        )
        .on_receive_request(
            async |request: PromptRequest, responder, connection| {
                // Begun before the next message is read, so that a cancel right behind it finds it.
                let turn = sessions.begin(&request.session_id);
                let editor = Editor::new(connection, request.session_id.clone());
                sessions.answer(responder, move |_| turn?.take(&request.prompt, &editor))
            },
            on_receive_request!(),
        )
        .on_receive_notification(
            async |notification: CancelNotification, _| {
                sessions.cancel(&notification.session_id);
                Ok(())
            },
            on_receive_notification!(),
        )
        .connect_with(
            ByteStreams::new(tokio::io::stdout().compat_write(), tokio::io::stdin().compat()),
            async |connection| {
                connection.incoming_closed().await;
                sessions.close().await;
                Ok(())
            },
        )
        .await;
    // A connection that broke never came to its clean end.
    sessions.close().await;
    served
}

fn introduction() -> InitializeResponse {
    let prompts = PromptCapabilities::new().embedded_context(true);
    InitializeResponse::new(ProtocolVersion::V1)
        .agent_capabilities(AgentCapabilities::new().load_session(true).prompt_capabilities(prompts))
        .agent_info(Implementation::new("troupe", env!("CARGO_PKG_VERSION")))
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(Error::invalid_params().code, message)
}

fn failed(message: impl Into<String>) -> Error {
    Error::new(Error::internal_error().code, message)
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
