//! Reaches a Chat Completions server that listens on a Unix socket.

use crate::{Model, http, openai_chat::OpenaiChat};
use std::{path::Path, sync::Arc};
use troupe_scenarios::{Problem, Provider};

/// The client for the server at `socket`, with the time limits of `provider` and no key.
pub fn connect_socket(provider: &Provider, socket: &Path) -> Result<Arc<dyn Model>, Problem> {
    let base_url = Some("http://localhost/v1".into());
    let provider = Provider { base_url, base_url_env: None, api_key_env: None, ..provider.clone() };
    // llama-server closes a connection that has been idle for a few seconds, and a new one costs next to nothing.
    http::connect_with::<OpenaiChat>(&provider, |client| client.unix_socket(socket).pool_max_idle_per_host(0))
}
