//! What every HTTP model API shares: the client and the exchange.

mod address;
mod body;
mod dialect;
pub mod failure;
pub mod reply;
#[cfg(test)]
mod tests;

pub use body::{Body, Json};
pub use dialect::{Borrowed, Dialect, Reading, is_image, parse};
pub use reply::{Extent, MAX_PARTS, bytes_in};

use crate::{ErrorKind, Model, ModelError, Request, Settings, applied::Applied, calls, opaque::Maker, output};
use async_trait::async_trait;
use http::{HeaderMap, HeaderName, HeaderValue, header};
use http_body_util::BodyExt;
use reqwest::{Client, Url};
use serde_json::Value;
use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};
use troupe_scenarios::{Problem, Provider, catalog::Trait};
use troupe_session::{Reply, ToolSpec};

struct HttpModel<D> {
    dialect: D,
    client: Client,
    url: Url,
    headers: HeaderMap,
    key: Option<String>,
    /// Each model and output schema that the server has turned down.
    refused: Mutex<Vec<(String, Value)>>,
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
    connect_with::<D>(provider, |client| client)
}

pub fn connect_with<D: Dialect>(
    provider: &Provider,
    adjust: impl FnOnce(reqwest::ClientBuilder) -> reqwest::ClientBuilder,
) -> Result<Arc<dyn Model>, Problem> {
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

    let client = adjust(client_for(&url)).read_timeout(provider.idle_timeout);
    let client = client.build().map_err(|error| provider.origin.problem(failure::causes(&error)))?;
    Ok(Arc::new(HttpModel { dialect: D::new(provider, &base), client, url, headers, key, refused: Mutex::default() }))
}

#[async_trait]
impl<D: Dialect> Model for HttpModel<D> {
    async fn complete(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        self.call(request).await.map_err(|error| failure::tidy(error, self.key.as_deref()))
    }

    fn accepts(&self, model: &str, tools: &[ToolSpec], settings: &Settings) -> Result<Vec<&'static str>, String> {
        Ok(self.dialect.apply(model, tools, settings)?.left_out(settings))
    }
}

impl<D: Dialect> HttpModel<D> {
    async fn call(&self, mut request: Request<'_>) -> Result<Reply, ModelError> {
        let applied = self.dialect.apply(request.model, request.tools, request.settings);
        let applied = applied.map_err(|fix| ModelError::new(ErrorKind::Rejected, fix))?;
        // Many servers hold every token to the schema, which leaves a model no way to call a tool.
        let output = request.output.filter(|_| request.tools.is_empty() || applied.facts.has(Trait::SchemaWithTools));
        let mut offer = output.and_then(output::strict).map(|schema| (request.model.to_owned(), schema));
        offer.take_if(|offer| self.refused().contains(offer));
        if let Some((_, schema)) = &offer {
            match self.exchange(Request { output: Some(schema), ..request.again() }, &applied).await {
                // The prompt states the schema too, so the call can do without it.
                Err(error) if error.kind == ErrorKind::Rejected && !error.may_be_billed => {}
                result => return result,
            }
        }
        let reply = self.exchange(Request { output: None, ..request }, &applied).await?;
        if let Some(offer) = offer {
            self.refused().push(offer);
        }
        Ok(reply)
    }

    fn refused(&self) -> MutexGuard<'_, Vec<(String, Value)>> {
        self.refused.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn exchange(&self, request: Request<'_>, applied: &Applied<'_>) -> Result<Reply, ModelError> {
        let (salt, maker, heard) = (request.history.messages().len(), D::maker(request.model), request.heard);
        let mut reply = self.post(self.dialect.body(request, applied), maker, heard).await?;
        calls::mend(&mut reply.parts, salt);
        Ok(reply)
    }

    async fn post(&self, body: Body, maker: Maker<'_>, heard: &(dyn Fn(&str) + Sync)) -> Result<Reply, ModelError> {
        let mut post = reqwest::Request::new(http::Method::POST, self.url.clone());
        *post.headers_mut() = self.headers.clone();
        *post.body_mut() = Some(reqwest::Body::wrap(body));
        let response = self.client.execute(post).await.map_err(|error| failure::unreachable(&self.url, error))?;
        let (head, body) = http::Response::from(response).into_parts();
        let body = body.into_data_stream();
        if !head.status.is_success() {
            return Err(failure::of_status(head.status, &head.headers, &reply::complaint(body).await));
        }
        let is =
            |kind: &[u8]| head.headers.get(header::CONTENT_TYPE).is_some_and(|own| own.as_bytes().starts_with(kind));
        let reply = match is(b"application/json") {
            true => reply::whole::<D::Reading, _>(body, maker).await,
            false => reply::streamed::<D::Reading, _>(body, maker, heard).await,
        };
        let page = || {
            ModelError::new(ErrorKind::Rejected, "the server answered with a web page: check `base_url`, and any proxy")
        };
        reply.map_err(|error| if is(b"text/html") { page() } else { error })
    }
}
