//! Model APIs behind one trait.

mod history;
mod http;
mod model;
mod openai_chat;
mod scripted;

pub use history::History;
pub use http::{client_for, prepare_tls};
pub use model::{ErrorKind, Model, ModelError, Request};
pub use scripted::Scripted;
pub use troupe_scenarios::Settings;

use std::sync::Arc;
use troupe_scenarios::{Api, Problem, Provider};

/// The client for a provider that is reached over HTTP. It reads the key, and makes no call.
pub fn connect(provider: &Provider) -> Result<Arc<dyn Model>, Problem> {
    match provider.api {
        Api::OpenaiChat => http::connect::<openai_chat::OpenaiChat>(provider),
        _ => Err(provider
            .origin
            .problem("this API is not available in this version of troupe")
            .help("use `api: openai-chat`")),
    }
}
