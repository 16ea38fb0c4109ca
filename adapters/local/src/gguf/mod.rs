//! A GGUF model behind the `Model` trait: a supervised `llama-server`, spoken to over Chat Completions.

mod file;
mod header;
pub(crate) mod server;

pub(crate) use file::{Gguf, parts};
pub(crate) use server::program;

use crate::model::refuse_attachments;
use crate::{LoadError, Setup, machine};
use async_trait::async_trait;
use serde_json::json;
use server::{End, Process, Server};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;
use tokio::sync::Mutex;
use troupe_models::{ErrorKind, Model, ModelError, Request, Settings};
use troupe_session::{Reply, ToolSpec};

/// With no reply between them.
const MOST_RESTARTS: u32 = 5;
/// Fewer, so that one call that kills the server does not end the model for all.
const ATTEMPTS: u32 = 3;
/// How long after a connection breaks its server may be seen to have died.
const DYING: Duration = Duration::from_secs(1);

pub(crate) struct GgufModel {
    process: Mutex<Process>,
    server: Server,
    client: Arc<dyn Model>,
    restarts: AtomicU32,
    slots: usize,
    /// Why an agent with tools cannot use this model, if so.
    no_tools: Option<String>,
}

impl GgufModel {
    pub async fn start(file: Gguf, setup: Setup<'_>) -> Result<Self, LoadError> {
        let slots = file.slots(setup.slots, machine::available_memory());
        let server = Server::new(&file, slots)?;
        let client = troupe_models::connect_socket(setup.provider, &server.socket)
            .map_err(|problem| LoadError::LlamaServer(problem.to_string()))?;
        let process = Mutex::new(server.start().await?);
        let problem = tool_problem(&server).await;
        let no_tools = problem.map(|problem| LoadError::GgufTools { problem, template: file.template() }.to_string());
        Ok(Self { process, server, client, restarts: AtomicU32::new(0), slots: slots.count as usize, no_tools })
    }

    /// Restarts the server if it has died. Calls that find it dead together wait here for one restart.
    async fn running(&self) -> Result<End, ModelError> {
        let mut process = self.process.lock().await;
        if process.end.has_come() {
            if self.restarts.fetch_add(1, Relaxed) >= MOST_RESTARTS {
                let said = process.end.within(DYING).await.unwrap_or_default();
                return Err(died(ErrorKind::Barred, &format!("and {MOST_RESTARTS} restarts did not help"), &said));
            }
            *process = self.server.start().await.map_err(|e| ModelError::new(ErrorKind::Transient, e.to_string()))?;
        }
        Ok(process.end.clone())
    }
}

#[async_trait]
impl Model for GgufModel {
    async fn complete(&self, mut request: Request<'_>) -> Result<Reply, ModelError> {
        refuse_attachments(request.history.messages())?;
        let mut said = String::new();
        for _ in 0..ATTEMPTS {
            let end = self.running().await?;
            match self.client.complete(request.again()).await {
                Err(error) if matches!(error.kind, ErrorKind::Transient | ErrorKind::Broken) => {
                    said = end.within(DYING).await.ok_or(error)?;
                }
                answer => return answer.inspect(|_| self.restarts.store(0, Relaxed)),
            }
        }
        Err(died(ErrorKind::Rejected, &format!("{ATTEMPTS} times during this call"), &said))
    }

    fn accepts(&self, model: &str, tools: &[ToolSpec], settings: &Settings) -> Result<Vec<&'static str>, String> {
        match &self.no_tools {
            Some(why) if !tools.is_empty() => Err(why.clone()),
            _ if settings.reasoning_effort.is_some() => Err(LoadError::ReasoningEffort.to_string()),
            _ => self.client.accepts(model, tools, settings),
        }
    }

    fn capacity(&self) -> Option<usize> {
        Some(self.slots)
    }
}

fn died(kind: ErrorKind, when: &str, said: &str) -> ModelError {
    let fix = "If it ran out of memory, lower `max_parallel` or use a smaller model";
    ModelError::new(kind, format!("llama-server died {when}: {said}. {fix}"))
}

/// Many templates drop tools without a word, so this renders an exchange and looks for each piece of it.
async fn tool_problem(server: &Server) -> Option<String> {
    let parameters = json!({"type": "object", "properties": {"text": {"type": "string", "description": "Any."}}});
    let function = json!({"name": "probe", "description": "probe description", "parameters": parameters});
    let call = json!({"name": "probe", "arguments": r#"{"text":"probe argument"}"#});
    // Mistral's templates insist on ids of nine letters and digits.
    let exchange = json!({"tools": [{"type": "function", "function": function}], "messages": [
        {"role": "user", "content": "Hello"},
        {"role": "assistant", "content": "", "tool_calls": [{"id": "call00001", "type": "function", "function": call}]},
        {"role": "tool", "tool_call_id": "call00001", "content": "probe result"},
    ]});
    let pieces = [("probe description", "tools"), ("probe argument", "tool calls"), ("probe result", "tool results")];
    match server.render(&exchange).await {
        Ok(prompt) => {
            pieces.iter().find(|(mark, _)| !prompt.contains(mark)).map(|(_, what)| format!("leaves {what} out"))
        }
        Err(cause) => Some(format!("fails on tools ({cause})")),
    }
}
