//! A server's address, and the credentials and certificates to reach it with.

use crate::Error;
use async_nats::{Client, ConnectErrorKind, ConnectOptions, Event, ServerAddr};
use std::{
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

#[derive(Clone, Default)]
pub struct Access {
    /// One address or several, between commas. The first may hold a user and a password, or a token.
    pub url: String,
    pub credentials: Option<PathBuf>,
    pub authority: Option<PathBuf>,
    /// A client's certificate, and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

impl Access {
    /// Without its secrets.
    pub fn shown(&self) -> String {
        Vec::from_iter(self.url.split(',').map(|address| address.rsplit('@').next().unwrap_or_default())).join(",")
    }

    pub(crate) async fn connect(&self, connected: Arc<Mutex<Instant>>) -> Result<Client, Error> {
        troupe_models::prepare_tls();
        let servers = self
            .url
            .split(',')
            .map(str::parse)
            .collect::<Result<Vec<ServerAddr>, _>>()
            .map_err(|_| "give an address such as nats://HOST:4222")?;
        let note_break = move |event: Event| {
            if matches!(event, Event::Connected | Event::Disconnected) {
                *connected.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
            }
            async {}
        };
        let mut options =
            ConnectOptions::new().name("troupe").ping_interval(Duration::from_secs(5)).event_callback(note_break);
        options = options.reconnect_delay_callback(|attempts| Duration::from_millis(50 * attempts.min(10) as u64));
        let plain = |text: &str| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        let user =
            servers[0].username().map(plain).or_else(|| variable("NATS_USER")).or_else(|| variable("NATS_TOKEN"));
        options = match (user, servers[0].password().map(plain).or_else(|| variable("NATS_PASSWORD"))) {
            (Some(user), Some(password)) => options.user_and_password(user, password),
            (Some(token), None) => options.token(token),
            (None, _) => options,
        };
        if let Some(file) = &self.credentials {
            options = options
                .credentials_file(file)
                .await
                .map_err(|error| format!("cannot read {}: {error}", file.display()))?;
        }
        if let Some(file) = &self.authority {
            options = options.add_root_certificates(file.clone()).require_tls(true);
        }
        if let Some((certificate, key)) = &self.identity {
            options = options.add_client_certificate(certificate.clone(), key.clone()).require_tls(true);
        }
        Ok(options.connect(servers).await?)
    }

    /// Whether `error` may pass once the server is up.
    pub fn is_unreachable(error: &Error) -> bool {
        let kind = error.downcast_ref::<async_nats::ConnectError>().map(async_nats::ConnectError::kind);
        matches!(kind, Some(ConnectErrorKind::Io | ConnectErrorKind::Dns | ConnectErrorKind::TimedOut))
    }
}
