//! A client for MCP servers, over stdio and streamable HTTP. Errors are text, for a model or a person to read.

use http::{HeaderName, HeaderValue};
use rmcp::{
    RoleClient, ServiceExt,
    model::{CallToolRequestParams, ContentBlock, EmbeddedResource, ResourceContents},
    service::RunningService,
    transport::{
        IntoTransport, StreamableHttpClientTransport, async_rw::AsyncRwTransport,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use serde_json::{Map, Value};
use tokio::io::{AsyncRead, AsyncWrite};
use troupe_session::{Offer, ToolSpec};

const MAX_MESSAGE: usize = 32 << 20;
/// The longest tool name that every model API takes.
const MAX_NAME: usize = 64;

pub struct Connection(RunningService<RoleClient, ()>);

impl Connection {
    pub async fn over_stdio(
        stdout: impl AsyncRead + Send + Unpin + 'static,
        stdin: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Result<Self, String> {
        Self::over(AsyncRwTransport::new_client(stdout, stdin).with_max_line_length(MAX_MESSAGE)).await
    }

    pub async fn over_http(url: &str, headers: impl Iterator<Item = (&str, &str)>) -> Result<Self, String> {
        let header =
            |(name, value): (&str, &str)| HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        let headers = headers.map(header).collect::<Option<_>>().ok_or("a header cannot be sent")?;
        let address = reqwest::Url::parse(url).map_err(|error| format!("`url` is not a web address: {error}"))?;
        let client =
            troupe_models::client_for(&address).default_headers(headers).build().map_err(|error| error.to_string())?;
        // Opening a new session and sending a call again could repeat its effect.
        let config = StreamableHttpClientTransportConfig::with_uri(url).reinit_on_expired_session(false);
        Self::over(StreamableHttpClientTransport::with_client(client, config)).await
    }

    async fn over<E: std::error::Error + Send + Sync + 'static, A>(
        transport: impl IntoTransport<RoleClient, E, A>,
    ) -> Result<Self, String> {
        ().serve(transport).await.map(Self).map_err(|error| error.to_string())
    }

    /// The server's tools, each named `SERVER__TOOL`.
    pub async fn offers(&self, server: &str) -> Result<Vec<Offer>, String> {
        let mut offers = Vec::<Offer>::new();
        for tool in self.0.list_all_tools().await.map_err(|error| error.to_string())? {
            let safe = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
            let mut name: String = format!("{server}__{}", tool.name).chars().map(safe).take(MAX_NAME).collect();
            if offers.iter().any(|offer| *offer.spec.name == name) {
                name = format!("{name:.58}_{}", offers.len());
            }
            let (description, parameters) =
                (tool.description.unwrap_or_default(), Value::from((*tool.input_schema).clone()));
            offers.push(Offer {
                own_name: tool.name.into(),
                spec: ToolSpec {
                    name: name.into(),
                    description: description.into(),
                    parameters: parameters.to_string().into(),
                },
                only_reads: tool.annotations.is_some_and(|hints| hints.read_only_hint == Some(true)),
            });
        }
        Ok(offers)
    }

    pub fn is_closed(&self) -> bool {
        self.0.peer().is_transport_closed()
    }

    pub async fn call(&self, tool: &str, arguments: Map<String, Value>) -> Result<String, String> {
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments);
        let result = self.0.peer().call_tool(request).await.map_err(|error| error.to_string())?;
        let text = |block: ContentBlock| match block {
            ContentBlock::Text(content) => content.text,
            ContentBlock::Resource(EmbeddedResource {
                resource: ResourceContents::TextResourceContents { text, .. },
                ..
            }) => text,
            ContentBlock::ResourceLink(link) => link.uri,
            _ => "[content that is not text]".to_owned(),
        };
        let mut texts: Vec<String> = result.content.into_iter().map(text).collect();
        texts.extend(result.structured_content.filter(|_| texts.is_empty()).map(|json| json.to_string()));
        if result.is_error == Some(true) { Err(texts.join("\n")) } else { Ok(texts.join("\n")) }
    }
}
