//! Model APIs behind one trait.

mod anthropic;
mod applied;
mod calls;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod history;
mod http;
mod model;
mod opaque;
mod openai;
mod openai_chat;
mod openai_responses;
mod output;
mod scripted;
mod socket;
#[cfg(test)]
mod tests;

pub use history::History;
pub use http::{client_for, prepare_tls};
pub use model::{ErrorKind, Model, ModelError, Request};
pub use scripted::Scripted;
pub use socket::connect_socket;
pub use troupe_scenarios::Settings;

use std::sync::Arc;
use troupe_scenarios::{Api, Problem, Provider};

/// The client for a provider that is reached over HTTP. It reads the key, and makes no call.
pub fn connect(provider: &Provider) -> Result<Arc<dyn Model>, Problem> {
    match provider.api {
        Api::OpenaiChat => http::connect::<openai_chat::OpenaiChat>(provider),
        Api::OpenaiResponses => http::connect::<openai_responses::OpenaiResponses>(provider),
        Api::Anthropic => http::connect::<anthropic::Anthropic>(provider),
        Api::Custom => {
            let problem = provider.origin.problem(format_args!("this program has no provider `{}`", provider.name));
            Err(problem.help("run the scenario from the Rust program that gives it, by `Troupe::provider`"))
        }
        Api::Scripted | Api::Local | Api::Cli => Err(provider.origin.problem("this provider is not reached over HTTP")),
    }
}
