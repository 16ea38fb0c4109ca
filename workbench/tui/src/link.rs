//! The connection to the host, which mends itself.

use crate::Locate;
use ahp::{Client, ClientConfig, ClientError, SubscriptionEvent};
use ahp_types::{ROOT_RESOURCE_URI, actions::ActionEnvelope, version::PROTOCOL_VERSION};
use serde_json::{Value, json};
use std::time::Duration;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

const RETRY: Duration = Duration::from_millis(300);

pub enum News {
    Action(Box<ActionEnvelope>),
    SessionsChanged,
    Removed(String),
    Lost,
    /// What was shown is to be fetched again.
    Connected(Client),
}

pub struct Link {
    pub id: String,
    /// `None` while the host is away.
    client: Option<Client>,
    news: UnboundedReceiver<News>,
}

/// Its error is in words for the person.
pub type Outcome<T = ()> = Result<T, String>;

impl Link {
    pub async fn open(locate: Locate) -> Outcome<Self> {
        let (id, (sender, news)) = (format!("troupe-tui-{}", fresh_id()), unbounded_channel());
        let (client, mut events) = connect(&locate, &id).await?;
        let own_id = id.clone();
        tokio::spawn(async move {
            loop {
                forward(&mut events, &sender).await;
                sender.send(News::Lost).ok()?;
                events = loop {
                    tokio::time::sleep(RETRY).await;
                    if let Ok((client, events)) = connect(&locate, &own_id).await {
                        break sender.send(News::Connected(client)).ok().map(|()| events)?;
                    }
                };
                if sender.is_closed() {
                    return Some(());
                }
            }
        });
        Ok(Self { id, client: Some(client), news })
    }

    /// Cancelling it loses nothing.
    pub async fn next(&mut self) -> News {
        let Some(news) = self.news.recv().await else { return std::future::pending().await };
        match &news {
            News::Lost => self.client = None,
            News::Connected(client) => self.client = Some(client.clone()),
            _ => {}
        }
        news
    }

    pub fn is_up(&self) -> bool {
        self.client.is_some()
    }

    fn client(&self) -> Outcome<&Client> {
        self.client.as_ref().ok_or_else(|| "the host is away".into())
    }

    pub async fn ask(&self, method: &str, params: Value) -> Outcome<Value> {
        self.client()?.request(method, params).await.map_err(in_words)
    }

    pub async fn command(&self, name: &str, mut params: Value) -> Outcome<Value> {
        params["commandId"] = fresh_id().into();
        self.ask(&format!("troupe/{name}"), params).await
    }

    /// The channel's state, and the number of the last action in it.
    pub async fn subscribe(&self, channel: &str) -> Outcome<(Value, u64)> {
        let mut snapshot = self.ask("subscribe", json!({"channel": channel})).await?["snapshot"].take();
        Ok((snapshot["state"].take(), snapshot["fromSeq"].as_u64().unwrap_or(0)))
    }

    pub async fn unsubscribe(&self, channel: &str) {
        if let Ok(client) = self.client() {
            let _ = client.unsubscribe(channel.into()).await;
        }
    }

    pub async fn dispatch(&self, channel: &str, action: Value) -> Outcome {
        let action = serde_json::from_value(action).map_err(|error| error.to_string())?;
        self.client()?.dispatch(channel.into(), action).await.map(drop).map_err(in_words)
    }
}

async fn connect(locate: &Locate, id: &str) -> Outcome<(Client, ahp::ClientEventStream)> {
    let locate = locate.clone();
    let address = tokio::task::spawn_blocking(move || locate()).await.map_err(|error| error.to_string())??;
    let transport = ahp_ws::WebSocketTransport::connect(&address).await.map_err(|error| error.to_string())?;
    // The client drops what is not read in time, without a word.
    let client = Client::connect(transport, ClientConfig { subscription_buffer: 8192, ..ClientConfig::default() })
        .await
        .map_err(in_words)?;
    let (events, channels) = (client.events(), [ROOT_RESOURCE_URI, "troupe-runs://"]);
    let greeting = json!({"channel": ROOT_RESOURCE_URI, "clientId": id, "protocolVersions": [PROTOCOL_VERSION], "initialSubscriptions": channels, "_meta": {"troupe": {"version": 1}}});
    client.request::<_, Value>("initialize", greeting).await.map(|_| (client, events)).map_err(in_words)
}

async fn forward(events: &mut ahp::ClientEventStream, sender: &UnboundedSender<News>) {
    while let Some(event) = events.recv().await {
        let _ = sender.send(match event.event {
            SubscriptionEvent::Action(envelope) => News::Action(envelope.into()),
            SubscriptionEvent::SessionRemoved(removed) => News::Removed(removed.session),
            _ => News::SessionsChanged,
        });
    }
}

fn in_words(error: ClientError) -> String {
    if let ClientError::Rpc(error) = error { error.message } else { error.to_string() }
}

pub fn fresh_id() -> String {
    format!("{:032x}", fastrand::u128(..))
}
