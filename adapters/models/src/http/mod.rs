//! What every HTTP model API shares: the client, the exchange, and the reading of a streamed reply.

mod address;
mod body;
pub mod failure;

pub use body::{Body, Json};

use crate::{ErrorKind, Model, ModelError, Request};
use async_trait::async_trait;
use futures_util::StreamExt;
use http::{HeaderMap, HeaderName, HeaderValue, header};
use http_body_util::{BodyExt, Limited};
use reqwest::{Client, Url};
use sse_stream::SseStream;
use std::{sync::Arc, time::Duration};
use troupe_scenarios::{Problem, Provider};
use troupe_session::Reply;

/// As sent, with the stream's framing, which takes some 200 bytes for each token.
const MAX_REPLY_BYTES: usize = 256 << 20;
/// How long to wait for the body to end after its last event, so that the connection can be used again.
const LINGER: Duration = Duration::from_millis(100);

/// One API's spelling of requests and replies.
pub trait Dialect: Send + Sync + 'static {
    type Reading: Reading;
    fn new(provider: &Provider, base: &Url) -> Self;
    /// What follows the base address.
    fn path(base: &Url) -> &'static str;
    /// The headers that carry the key, and any that the API demands.
    fn headers(key: Option<&str>) -> Vec<(&'static str, String)>;
    fn body(&self, request: Request<'_>) -> Body;
}

/// A reply as it arrives.
pub trait Reading: Default + Send {
    /// Takes one event's data, and says whether it was the last.
    fn event(&mut self, data: &str) -> Result<bool, ModelError>;
    /// Takes the body of a server that answers in one piece although it was asked to stream.
    fn whole(&mut self, body: &str) -> Result<(), ModelError>;
    /// Fails if the model never said that it had finished. `salt` makes up ids for tool calls that lack one.
    fn reply(self, salt: usize) -> Result<Reply, ModelError>;
}

struct HttpModel<D> {
    dialect: D,
    client: Client,
    url: Url,
    headers: HeaderMap,
    key: Option<String>,
}

pub fn prepare_tls() {
    // This fails only if a provider is already installed, which serves as well.
    #[allow(deprecated, reason = "the alternative, aws-lc, takes minutes longer to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// A client for requests that carry a key to `url`.
pub fn client_for(url: &Url) -> reqwest::ClientBuilder {
    prepare_tls();
    // A redirect would carry the key to an address that the user never named.
    let mut client = Client::builder().redirect(reqwest::redirect::Policy::none()).retry(reqwest::retry::never());
    if address::is_loopback(url) {
        client = client.no_proxy();
    }
    if url.scheme() == "http" {
        // Reading the system's certificates takes longer than the rest of start-up.
        client = client.tls_certs_only([]);
    }
    client.connect_timeout(Duration::from_secs(30))
}

pub fn connect<D: Dialect>(provider: &Provider) -> Result<Arc<dyn Model>, Problem> {
    let (base, key) = (address::base(provider)?, address::key(provider)?);
    let mut url = base.clone();
    url.set_path(&format!("{}{}", base.path().trim_end_matches('/'), D::path(&base)));

    let mut headers = HeaderMap::new();
    let fixed = [
        ("content-type", "application/json".to_owned()),
        ("user-agent", concat!("troupe/", env!("CARGO_PKG_VERSION")).to_owned()),
    ];
    let own = provider.headers.iter().map(|(name, value)| (name.as_str(), value.clone()));
    for (name, value) in fixed.into_iter().chain(D::headers(key.as_deref())).chain(own) {
        let (Ok(name), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
            let problem = provider.origin.problem(format_args!("the header `{name}` cannot be sent"));
            return Err(problem.help("remove line breaks and control characters from it, or from the key"));
        };
        value.set_sensitive(true);
        headers.insert(name, value);
    }

    let client = client_for(&url).read_timeout(provider.idle_timeout);
    let client = client.build().map_err(|error| provider.origin.problem(failure::causes(&error)))?;
    Ok(Arc::new(HttpModel { dialect: D::new(provider, &base), client, url, headers, key }))
}

#[async_trait]
impl<D: Dialect> Model for HttpModel<D> {
    async fn complete(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        self.exchange(request).await.map_err(|error| failure::tidy(error, self.key.as_deref()))
    }
}

impl<D: Dialect> HttpModel<D> {
    async fn exchange(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        let salt = request.history.messages().len();
        let mut post = reqwest::Request::new(http::Method::POST, self.url.clone());
        *post.headers_mut() = self.headers.clone();
        *post.body_mut() = Some(reqwest::Body::wrap(self.dialect.body(request)));
        let response = self.client.execute(post).await.map_err(|error| failure::unreachable(&self.url, error))?;
        let (head, body) = http::Response::from(response).into_parts();
        let body = reqwest::Body::wrap(Limited::new(body, MAX_REPLY_BYTES));

        let mut reading = D::Reading::default();
        let is_json =
            head.headers.get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
        if is_json || !head.status.is_success() {
            let bytes = body.collect().await.map(|body| body.to_bytes());
            if !head.status.is_success() {
                return Err(failure::of_status(
                    head.status,
                    &head.headers,
                    &String::from_utf8_lossy(&bytes.unwrap_or_default()),
                ));
            }
            reading.whole(&String::from_utf8_lossy(&bytes.map_err(|error| failure::broken(&error))?))?;
            return reading.reply(salt);
        }
        let mut events = std::pin::pin!(SseStream::new(body));
        while let Some(event) = events.next().await {
            let data = match event {
                Ok(event) => event.data.unwrap_or_default(),
                // A reply that had finished is whole, and paid for, however its connection ends.
                Err(error) => return reading.reply(salt).map_err(|_| failure::broken(&error)),
            };
            if !data.trim().is_empty() && reading.event(&data)? {
                let _ = tokio::time::timeout(LINGER, events.next()).await;
                break;
            }
        }
        reading.reply(salt)
    }
}

pub fn unfinished() -> ModelError {
    ModelError::new(ErrorKind::Transient, "the reply ended before the model had finished")
}
