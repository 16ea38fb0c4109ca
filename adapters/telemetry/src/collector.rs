//! The HTTP client of the exporters. It notes whether the collector answers, so that a dead one holds no exit up.

use async_trait::async_trait;
use bytes::Bytes;
use opentelemetry_http::{HttpClient, HttpError};
use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

/// At exit: for a collector that has yet to answer, and for one that has.
const PATIENCE: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(5)];

#[derive(Debug, Clone, Default)]
pub struct Collector(Arc<Standing>);

#[derive(Debug, Default)]
struct Standing {
    /// Made on an exporter's thread, since reading the system's certificates takes longer than a short run.
    client: OnceLock<reqwest::Result<reqwest::blocking::Client>>,
    has_answered: AtomicBool,
    has_failed: AtomicBool,
}

#[async_trait]
impl HttpClient for Collector {
    async fn send_bytes(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>, HttpError> {
        let client = self.0.client.get_or_init(|| {
            troupe_models::prepare_tls();
            let timeout = crate::variable("EXPORTER_OTLP_TIMEOUT").and_then(|ms| ms.parse().ok()).unwrap_or(10_000);
            reqwest::blocking::Client::builder().timeout(Duration::from_millis(timeout)).build()
        });
        let response = client.as_ref().map_err(ToString::to_string)?.send_bytes(request).await;
        let is_taken = response.as_ref().is_ok_and(|response| response.status().is_success());
        if is_taken { &self.0.has_answered } else { &self.0.has_failed }.store(true, Relaxed);
        response
    }
}

impl Collector {
    pub fn wait_until(&self, is_done: impl Fn() -> bool) {
        let (started, Standing { has_answered, has_failed, .. }) = (Instant::now(), &*self.0);
        let patience = || match has_answered.load(Relaxed) {
            // One signal may be refused where the others are taken.
            false if has_failed.load(Relaxed) => Duration::from_millis(50),
            has_answered => PATIENCE[usize::from(has_answered)],
        };
        while !is_done() && started.elapsed() < patience() {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}
