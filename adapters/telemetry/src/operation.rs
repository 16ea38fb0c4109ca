//! One operation of the GenAI conventions as a span, and the metrics of a model call.

use opentelemetry::{KeyValue, Value, global, metrics::Histogram, propagation::TextMapPropagator, trace::Status};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use std::{collections::HashMap, sync::LazyLock, time::Duration};
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

/// It ends when its last clone is dropped.
#[derive(Clone)]
pub struct Operation(Span);

pub enum Kind {
    Internal,
    Client,
    Producer,
}

impl Operation {
    /// `carried` is what [`Self::carry`] gave in another process.
    pub fn begin(name: &str, kind: Kind, parent: Option<&Self>, carried: Option<&HashMap<String, String>>) -> Self {
        let kind = match kind {
            Kind::Internal => "internal",
            Kind::Client => "client",
            Kind::Producer => "producer",
        };
        let span = tracing::info_span!(target: "troupe", parent: parent.and_then(|parent| parent.0.id()), "operation", otel.name = name, otel.kind = kind);
        if let Some(carried) = carried {
            let _ = span.set_parent(TraceContextPropagator::new().extract(carried));
        }
        Self(span)
    }

    pub fn carry(&self) -> HashMap<String, String> {
        let mut carried = HashMap::new();
        TraceContextPropagator::new().inject_context(&self.0.context(), &mut carried);
        carried
    }

    pub fn set(&self, key: &'static str, value: impl Into<Value>) -> &Self {
        self.0.set_attribute(key, value);
        self
    }

    pub fn text(&self, key: &'static str, text: impl std::fmt::Display) -> &Self {
        self.set(key, text.to_string())
    }

    /// `kind` is one of a few words, and holds nothing of a prompt's.
    pub fn fail(&self, kind: &'static str) {
        self.set("error.type", kind).0.set_status(Status::error(kind));
        self.0.in_scope(|| tracing::warn!(target: "troupe", { error.r#type = kind }, "an operation failed"));
    }

    pub fn log(&self, message: &str) {
        self.0.in_scope(|| tracing::info!(target: "troupe", "{message}"));
    }
}

/// `tokens` are those in and out, if the server said.
pub fn measure_call(
    provider: &str,
    model: &str,
    took: Duration,
    tokens: Option<[u64; 2]>,
    error: Option<&'static str>,
) {
    // The buckets are those that the conventions advise.
    static DURATION: LazyLock<Histogram<f64>> = LazyLock::new(|| {
        let bounds = (0..14).map(|power| 0.01 * 2_f64.powi(power)).collect();
        global::meter("troupe")
            .f64_histogram("gen_ai.client.operation.duration")
            .with_unit("s")
            .with_boundaries(bounds)
            .build()
    });
    static TOKENS: LazyLock<Histogram<u64>> = LazyLock::new(|| {
        let bounds = (0..14).map(|power| 4_f64.powi(power)).collect();
        global::meter("troupe")
            .u64_histogram("gen_ai.client.token.usage")
            .with_unit("{token}")
            .with_boundaries(bounds)
            .build()
    });
    let about = |more: Option<(&'static str, &str)>| {
        let all =
            [("gen_ai.operation.name", "chat"), ("gen_ai.provider.name", provider), ("gen_ai.request.model", model)];
        Vec::from_iter(all.into_iter().chain(more).map(|(key, value)| KeyValue::new(key, value.to_owned())))
    };
    DURATION.record(took.as_secs_f64(), &about(error.map(|error| ("error.type", error))));
    for (count, kind) in tokens.into_iter().flatten().zip(["input", "output"]) {
        TOKENS.record(count, &about(Some(("gen_ai.token.type", kind))));
    }
}
