//! Traces, metrics and logs over OTLP, set up by the standard `OTEL_*` variables. Without them, all of this is off.

mod collector;
mod operation;

pub use opentelemetry::{Array, Value};
pub use operation::{Kind, Operation, measure_call};

use collector::Collector;
use opentelemetry::{global, trace::TracerProvider};
use opentelemetry_appender_tracing::layer::OpenTelemetryTracingBridge;
use opentelemetry_otlp::{LogExporter, MetricExporter, SpanExporter, WithHttpConfig};
use opentelemetry_sdk::{
    Resource,
    logs::SdkLoggerProvider,
    metrics::SdkMeterProvider,
    trace::{BatchConfigBuilder, BatchSpanProcessor, SdkTracerProvider},
};
use std::sync::OnceLock;
use tracing_subscriber::{filter::Targets, layer::SubscriberExt};

/// The SDK's own 2,048 are a tenth of a second of a fast run.
const QUEUED_SPANS: usize = 65_536;

static EXPORTS: OnceLock<Exports> = OnceLock::new();

struct Exports {
    collector: Collector,
    traces: Option<SdkTracerProvider>,
    metrics: Option<SdkMeterProvider>,
    logs: Option<SdkLoggerProvider>,
    has_content: bool,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(format!("OTEL_{name}"))
        .ok()
        .map(|value| value.trim().to_lowercase())
        .filter(|value| !value.is_empty())
}

fn is_wanted(signal: &str) -> bool {
    let has_address =
        || variable("EXPORTER_OTLP_ENDPOINT").or(variable(&format!("EXPORTER_OTLP_{signal}_ENDPOINT"))).is_some();
    variable("SDK_DISABLED").is_none_or(|disabled| disabled != "true")
        && variable(&format!("{signal}_EXPORTER")).map_or_else(has_address, |exporters| exporters.contains("otlp"))
}

/// Call it once, outside any async runtime.
pub fn start() -> Result<(), Box<dyn std::error::Error>> {
    let [traces, metrics, logs] = ["TRACES", "METRICS", "LOGS"].map(is_wanted);
    if !(traces || metrics || logs) {
        return Ok(());
    }
    if variable("EXPORTER_OTLP_PROTOCOL").is_some_and(|protocol| protocol == "grpc") {
        return Err("troupe does not speak gRPC".into());
    }
    let is_named = variable("SERVICE_NAME").is_some()
        || variable("RESOURCE_ATTRIBUTES").is_some_and(|all| all.contains("service.name"));
    let (collector, resource) = (
        Collector::default(),
        if is_named { Resource::builder() } else { Resource::builder().with_service_name("troupe") }.build(),
    );
    let traces = traces
        .then(|| SpanExporter::builder().with_http().with_http_client(collector.clone()).build())
        .transpose()?
        .map(|exporter| {
            let batches = BatchConfigBuilder::default();
            let batches = if variable("BSP_MAX_QUEUE_SIZE").is_some() {
                batches
            } else {
                batches.with_max_queue_size(QUEUED_SPANS)
            };
            let processor = BatchSpanProcessor::builder(exporter).with_batch_config(batches.build()).build();
            SdkTracerProvider::builder().with_span_processor(processor).with_resource(resource.clone()).build()
        });
    let metrics = metrics
        .then(|| MetricExporter::builder().with_http().with_http_client(collector.clone()).build())
        .transpose()?;
    let metrics = metrics.map(|exporter| {
        SdkMeterProvider::builder().with_periodic_exporter(exporter).with_resource(resource.clone()).build()
    });
    let logs =
        logs.then(|| LogExporter::builder().with_http().with_http_client(collector.clone()).build()).transpose()?;
    let logs =
        logs.map(|exporter| SdkLoggerProvider::builder().with_batch_exporter(exporter).with_resource(resource).build());

    metrics.iter().for_each(|provider| global::set_meter_provider(provider.clone()));
    let spans = traces.as_ref().map(|provider| {
        tracing_opentelemetry::layer()
            .with_tracer(provider.tracer("troupe"))
            .with_location(false)
            .with_threads(false)
            .with_target(false)
            .with_tracked_inactivity(false)
    });
    // Libraries' own spans and logs may hold prompts or keys.
    let only_ours = Targets::new().with_target("troupe", tracing::Level::INFO);
    let subscriber = tracing_subscriber::registry()
        .with(only_ours)
        .with(spans)
        .with(logs.as_ref().map(OpenTelemetryTracingBridge::new));
    let _ = tracing::subscriber::set_global_default(subscriber);
    let has_content = variable("INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT")
        .is_some_and(|wish| wish == "true" || wish.starts_with("span"));
    let _ = EXPORTS.set(Exports { collector, traces, metrics, logs, has_content });
    Ok(())
}

/// Sends what is left, for as long as the collector seems to take it.
pub fn finish() {
    let Some(Exports { collector, traces, metrics, logs, .. }) = EXPORTS.get() else { return };
    let flushes = [
        std::thread::spawn(|| drop(traces.as_ref().map(SdkTracerProvider::shutdown))),
        std::thread::spawn(|| drop(metrics.as_ref().map(SdkMeterProvider::shutdown))),
        std::thread::spawn(|| drop(logs.as_ref().map(SdkLoggerProvider::shutdown))),
    ];
    collector.wait_until(|| flushes.iter().all(|flush| flush.is_finished()));
}

pub fn is_on() -> bool {
    EXPORTS.get().is_some()
}

/// Whether the user has asked for prompts and replies.
pub fn has_content() -> bool {
    EXPORTS.get().is_some_and(|exports| exports.has_content)
}
