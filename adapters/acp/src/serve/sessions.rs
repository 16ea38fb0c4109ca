//! The sessions that a connection has open, and the requests under way in them.

use super::{Chat, Chats, Editor, failed, invalid, locked, prompt};
use agent_client_protocol::{
    Error, JsonRpcResponse,
    v1::{
        Responder,
        schema::{
            ContentBlock, LoadSessionRequest, LoadSessionResponse, McpServer, NewSessionRequest, NewSessionResponse,
            PromptResponse, SessionId, StopReason,
        },
    },
};
use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use troupe_session::{Limit, Outcome};

pub struct Sessions {
    chats: Arc<dyn Chats>,
    open: Mutex<HashMap<SessionId, Arc<Session>>>,
    requests: Mutex<JoinSet<()>>,
    closing: CancellationToken,
}

struct Session {
    chat: Arc<dyn Chat>,
    folder: PathBuf,
    /// Cancels the turn under way.
    turn: Mutex<Option<CancellationToken>>,
}

/// The right to a session's one turn.
pub struct Turn(Arc<Session>, CancellationToken);

impl Sessions {
    pub fn new(chats: Arc<dyn Chats>) -> Self {
        Self { chats, open: Mutex::default(), requests: Mutex::default(), closing: CancellationToken::new() }
    }

    /// Works on another thread, since the connection reads nothing while a handler runs.
    pub fn answer<T: JsonRpcResponse>(
        self: &Arc<Self>,
        responder: Responder<T>,
        work: impl FnOnce(&Self) -> Result<T, Error> + Send + 'static,
    ) -> Result<(), Error> {
        let (sessions, mut requests) = (self.clone(), locked(&self.requests));
        while requests.try_join_next().is_some() {}
        requests.spawn_blocking(move || drop(responder.respond_with_result(work(&sessions))));
        Ok(())
    }

    pub fn create(&self, request: &NewSessionRequest) -> Result<NewSessionResponse, Error> {
        let session = self.open(None, &request.cwd, &request.mcp_servers)?;
        Ok(NewSessionResponse::new(session.chat.id().to_owned()))
    }

    pub fn load(&self, request: &LoadSessionRequest, editor: &Editor) -> Result<LoadSessionResponse, Error> {
        let session = self.open(Some(&request.session_id), &request.cwd, &request.mcp_servers)?;
        editor.show(&session.chat.history().map_err(failed)?);
        Ok(LoadSessionResponse::new())
    }

    fn open(&self, id: Option<&SessionId>, cwd: &Path, servers: &[McpServer]) -> Result<Arc<Session>, Error> {
        let folder =
            cwd.canonicalize().ok().filter(|folder| cwd.is_absolute() && folder.is_dir()).ok_or_else(|| {
                invalid(format!("cannot work in {}; `cwd` must be the absolute path of a folder", cwd.display()))
            })?;
        if !servers.is_empty() {
            eprintln!("troupe does not start the editor's MCP servers; name them under the agent's `mcp`");
        }
        if let Some(session) = id.and_then(|id| self.find(id)).filter(|session| session.folder == folder) {
            return Ok(session);
        }
        let chat = self.chats.open(id.map(|id| &*id.0), &folder).map_err(failed)?;
        let session = Arc::new(Session { chat, folder, turn: Mutex::default() });
        locked(&self.open).insert(SessionId::new(session.chat.id()), session.clone());
        Ok(session)
    }

    fn find(&self, id: &SessionId) -> Option<Arc<Session>> {
        locked(&self.open).get(id).cloned()
    }

    pub fn begin(&self, id: &SessionId) -> Result<Turn, Error> {
        let session = self.find(id).ok_or_else(|| invalid(format!("the session `{id}` is not open; load it first")))?;
        let cancel = match &mut *locked(&session.turn) {
            Some(_) => return Err(invalid("the session is still on its last prompt; wait for it, or cancel it")),
            vacant => vacant.insert(self.closing.child_token()).clone(),
        };
        Ok(Turn(session, cancel))
    }

    pub fn cancel(&self, id: &SessionId) {
        if let Some(session) = self.find(id) {
            locked(&session.turn).iter().for_each(CancellationToken::cancel);
        }
    }

    /// Cancels every turn, and waits until each is recorded and answered.
    pub async fn close(&self) {
        self.closing.cancel();
        let mut requests = std::mem::take(&mut *locked(&self.requests));
        while requests.join_next().await.is_some() {}
        locked(&self.open).clear();
    }
}

impl Turn {
    pub fn take(self, blocks: &[ContentBlock], editor: &Editor) -> Result<PromptResponse, Error> {
        let Self(session, cancel) = &self;
        Ok(PromptResponse::new(match session.chat.prompt(prompt::text(blocks)?, editor, cancel) {
            _ if cancel.is_cancelled() => StopReason::Cancelled,
            Ok(Outcome::Refused) => StopReason::Refusal,
            Ok(Outcome::Truncated | Outcome::Spent(Limit::MaxTokens | Limit::Context)) => StopReason::MaxTokens,
            Ok(Outcome::Spent(Limit::MaxTurns)) => StopReason::MaxTurnRequests,
            // ACP has no reason for this.
            Ok(Outcome::Spent(Limit::Timeout)) => {
                return Err(failed("the prompt ran out of time; prompt again to go on, or raise `limits.timeout`"));
            }
            Ok(_) => StopReason::EndTurn,
            Err(why) => return Err(failed(why)),
        }))
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        *locked(&self.0.turn) = None;
    }
}
