//! What reaches a collector, decoded under OTLP's own protobuf definitions.

use crate::support::*;
use opentelemetry_proto::tonic::{
    collector::{
        logs::v1::ExportLogsServiceRequest, metrics::v1::ExportMetricsServiceRequest,
        trace::v1::ExportTraceServiceRequest,
    },
    trace::v1::Span,
};
use prost::Message;
use rustix::process::Signal;

const SCRIPT: &str = "p: a secret plan, c: [{tool: read_file, args: {path: notes}}, a secret answer]";
const SCENARIO: &str =
    "name: demo\nagents: {planner: {model: fake/p, sparks: [planning]}, coder: {model: fake/c, tools: [read_file]}}
flow: {plan: planner, execute: coder}\ntasks: [a secret task]\nvariants: {coder.temperature: [0.5]}";
const TREE: [&str; 6] = [
    "invoke_agent coder > chat c",
    "invoke_agent coder > chat c",
    "invoke_agent coder > execute_tool read_file",
    "invoke_agent planner > chat p",
    "invoke_workflow demo > invoke_agent coder",
    "invoke_workflow demo > invoke_agent planner",
];

fn watched(project: Project, collector: &Server) -> Project {
    project.env("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url.trim_end_matches("/v1"))
}

fn sent<T: Message + Default>(collector: &Server, signal: &str) -> Vec<T> {
    collector
        .received()
        .iter()
        .filter(|request| request.path == format!("/v1/{signal}"))
        .map(|request| T::decode(&request.bytes[..]).unwrap())
        .collect()
}

fn spans(collector: &Server) -> Vec<Span> {
    let all =
        sent::<ExportTraceServiceRequest>(collector, "traces").into_iter().flat_map(|request| request.resource_spans);
    all.flat_map(|resource| resource.scope_spans).flat_map(|scope| scope.spans).collect()
}

/// Each span under its parent, all in one trace.
fn tree(spans: &[Span]) -> Vec<String> {
    assert!(spans.iter().all(|span| span.trace_id == spans[0].trace_id));
    let parent = |span: &Span| &spans.iter().find(|other| other.span_id == span.parent_span_id).unwrap().name;
    let mut edges = Vec::from_iter(
        spans
            .iter()
            .filter(|span| !span.parent_span_id.is_empty())
            .map(|span| format!("{} > {}", parent(span), span.name)),
    );
    edges.sort();
    edges
}

#[test]
fn a_trial_is_one_trace_with_its_usage_and_without_its_words() {
    let collector = Server::start(|_| Response::stream(""));
    let project = watched(Project::scripted(SCRIPT, SCENARIO), &collector);
    project.run(&[]).exits(0);
    let spans = spans(&collector);
    assert_eq!(tree(&spans), TREE);
    let chat = spans.iter().find(|span| span.name == "chat p").unwrap();
    let attribute = |key: &str| format!("{:?}", chat.attributes.iter().find(|pair| pair.key == key).unwrap().value);
    let wanted = [
        ("gen_ai.operation.name", "chat"),
        ("gen_ai.usage.output_tokens", "IntValue(4)"),
        ("troupe.stage", "plan"),
        ("troupe.phase", "plan"),
        ("troupe.sparks", "planning"),
        ("troupe.variant", "coder.temperature=0.5"),
    ];
    wanted.iter().for_each(|(key, value)| assert!(attribute(key).contains(value), "{key} is {}", attribute(key)));
    assert!(
        format!("{:?}", sent::<ExportMetricsServiceRequest>(&collector, "metrics"))
            .contains("gen_ai.client.token.usage")
    );
    let logs = format!("{:?}", sent::<ExportLogsServiceRequest>(&collector, "logs"));
    assert!(logs.contains("the trial is completed") && logs.contains(&format!("{:?}", chat.trace_id)), "{logs}");

    let has_words =
        || collector.received().iter().any(|request| String::from_utf8_lossy(&request.bytes).contains("a secret"));
    assert!(!has_words());
    project.env("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true").run(&[]).exits(0);
    assert!(has_words());
}

#[test]
fn a_dead_or_silent_collector_changes_nothing_that_a_run_says() {
    let silent = Server::start(|_| Response::stream("").then_hang());
    let lines = |project: Project| project.run(&[]).exits(0).stderr.lines().skip(1).collect::<String>();
    let project = || Project::scripted(SCRIPT, SCENARIO);
    let dead = project().env("OTEL_EXPORTER_OTLP_ENDPOINT", &format!("http://127.0.0.1:{}", free_port()));
    assert_eq!([lines(dead), lines(watched(project(), &silent))], [lines(project()), lines(project())]);
}

#[test]
#[ignore = "needs nats-server"]
fn a_workers_spans_are_in_the_coordinators_trace() {
    let (collector, nats) = (Server::start(|_| Response::stream("")), Nats::start(&[]));
    let worker = nats.worker_in(watched(Project::new(""), &collector), &[]);
    nats.run(&watched(Project::scripted(SCRIPT, SCENARIO), &collector)).finish().exits(0);
    worker.0.signal(Signal::TERM).finish().exits(0);
    assert_eq!(tree(&spans(&collector)), [&["dispatch > invoke_workflow demo"], &TREE[..]].concat());
}
