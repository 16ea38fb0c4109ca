//! Past each limit there is a clear refusal, within 1 GB of memory. Real use stays below them.

use crate::support::{Project, Ran, Response, Server};
use serde_json::json;

const AGENT: &str = "agents: {a: {model: fake/echo}}";

fn capped(project: &Project, command: &str) -> Ran {
    let arguments = ["--data=1000000000", env!("CARGO_BIN_EXE_troupe"), command, "s.yaml"];
    project.program("prlimit").args(arguments).output().unwrap().into()
}

#[track_caller]
fn refused(project: &Project, limit: &str) {
    let ran = capped(project, "check").exits(2).says(limit);
    assert!(ran.stderr.len() < 20_000, "the message has {} bytes", ran.stderr.len());
}

fn scenario(more: &str) -> Project {
    Project::scripted("", &format!("{AGENT}\ntasks: [go]\n{more}"))
}

fn prompted(template: &str) -> Project {
    scenario(&format!("flow: {{say: {{agent: a, prompt: {}}}}}", json!(template)))
}

fn with_tasks(name: &str, content: &str) -> Project {
    let project = Project::scripted("", &format!("{AGENT}\ntasks: {{file: {name}}}"));
    project.write(name, content);
    project
}

fn listed(count: usize, item: impl Fn(usize) -> String) -> String {
    Vec::from_iter((0..count).map(item)).join(", ")
}

#[test]
fn a_file_that_is_too_large_is_not_read() {
    for (name, bytes, limit) in [
        ("s.yaml", 17 << 20, "16 MiB"),
        ("t.yaml", 65 << 20, "64 MiB"),
        ("t.csv", 2 << 30, "1024 MiB"),
        ("t.jsonl", 2 << 30, "1024 MiB"),
        ("t.csv", 1 << 30, "does not fit in memory"),
    ] {
        let project = with_tasks(name, "");
        std::fs::File::create(project.path(name)).unwrap().set_len(bytes).unwrap();
        refused(&project, limit);
    }
}

#[test]
fn a_task_is_bounded_in_size_and_in_depth() {
    let nested = |depth| format!("{{\"input\": {}1{}}}\n\"last\"", "[".repeat(depth), "]".repeat(depth));
    refused(&with_tasks("t.jsonl", &nested(100_000)), "100 levels");
    refused(&with_tasks("t.jsonl", &nested(126)), "100 levels");
    capped(&with_tasks("t.jsonl", &nested(99)), "run").exits(0).says("2 of 2 completed");
    refused(&with_tasks("t.json", &format!("[{{\"input\": [{}0]}}]", "0,".repeat(1_000_000))), "1000000 values");
    refused(&with_tasks("t.csv", &format!("input\n{}", "x".repeat(65 << 20))), "line 2: the task is over the limit");
    refused(&with_tasks("t.csv", &format!("input,{}", listed(20_000, |n| format!("c{n}")))), "16384 columns");
}

#[test]
fn a_list_of_tasks_may_be_longer_than_what_is_held_of_it() {
    let rows = listed(300, |n| format!("\n{{\"input\": {n}, \"pad\": \"{}\"}}", "é".repeat(5000)));
    capped(&with_tasks("t.json", &format!("[{rows}]")), "check").exits(0).says("300 tasks");
    refused(&with_tasks("t.json", &format!("[{rows},\n]")), "at line 302 column 1");
}

#[test]
fn yaml_is_bounded_in_depth_and_in_what_aliases_add() {
    refused(&scenario(&format!("description: {}", "[".repeat(100_000))), "64 levels");
    refused(&scenario(&format!("description:\n{}x", "- ".repeat(100_000))), "64 levels");
    scenario("").run(&[&format!("{}a=1", "a.".repeat(50_000))]).exits(2).says("64 levels");
    let doubled = listed(40, |n| format!("&a{} [*a{n}, *a{n}]", n + 1));
    refused(&scenario(&format!("description: [&a0 x, {doubled}]")), "250000 repeated nodes");
    refused(&scenario(&format!("description: [&a0 {}, {doubled}]", "x".repeat(1 << 20))), "64 MiB of text");
    let shared = format!("- &first {{input: go, note: }}\n{}", "- {<<: *first}\n".repeat(500));
    capped(&with_tasks("t.yaml", &shared), "check").exits(0).says("501 tasks");
}

#[test]
fn a_template_is_bounded_in_work_output_and_depth() {
    let looped = |step| format!("{{% set n = namespace(v='x') %}}{{% for _ in range(9999) %}}{step}{{% endfor %}}");
    for (template, limit) in [
        ("{{ 'x' * 10**10 }}".into(), "5000000 instructions"),
        ("{{ [[1]] | tojson(indent=10**10) }}".into(), "100 spaces"),
        ("{{ (10**6 * ['x' * 10**6]) ~ '' }}".into(), "64 MiB"),
        ("{{ 'y' in ['x'] * 10**8 }}".into(), "1000000 items"),
        ("{{ 1 }}".repeat(100_000), "250000 tokens"),
        ("{{ range(10**9) }}".into(), "too many elements"),
        ("{{ 'x' * 10**8 }}".into(), "64 MiB"),
        ("{{ ['x' * 10**6] * 10**6 }}".into(), "64 MiB"),
        ("{{ (['x' * 10**6] * 10**6) | join }}".into(), "64 MiB"),
        (looped("{{ 'x' * 10**4 }}"), "64 MiB"),
        (looped("{% set n.v = n.v ~ n.v %}"), "64 MiB"),
        (looped("{% set n.v = [n.v, n.v] %}"), "1000000 items"),
        (looped("{% set n.v = [n.v] %}"), "200 levels"),
        (looped("{% set n.v = n %}"), "200 levels"),
        (
            "{% macro m(n, a) %}{{ m(n - 1, [a, a]) if n else a ~ '' }}{% endmacro %}{{ m(40, 1) }}".into(),
            "1000000 items",
        ),
        (
            "{% for a in [1] recursive %}{{ loop([[a, a]]) if loop.depth < 40 else a ~ '' }}{% endfor %}".into(),
            "1000000 items",
        ),
        (format!("{{% set a = 1 %}}{}{{{{ a ~ '' }}}}", "{% set a, b = [a, a], 1 %}".repeat(40)), "1000000 items"),
        (format!("{{% with a = 1{} %}}{{{{ a ~ '' }}}}{{% endwith %}}", ", a = [a, a]".repeat(40)), "1000000 items"),
        (format!("{{% with a = 1{}, b = a ~ '' %}}{{% endwith %}}", ", a = [a, a]".repeat(40)), "1000000 items"),
        (format!("{{% with a = 'x'{} -%}}{{% endwith %}}", ", a = a ~ a".repeat(40)), "64 MiB"),
        (
            format!(
                "{{% macro m({}, a40=1) %}}{{% endmacro %}}{{{{ m() }}}}",
                listed(40, |n| format!("a{n}=[a{0}, a{0}]", n + 1))
            ),
            "1000000 items",
        ),
        ("{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}".into(), "recursion limit"),
        (format!("{{{{ {} }}}}", "(".repeat(100_000)), "recursion limit"),
        (format!("{{{{ 1{} }}}}", "+1".repeat(100_000)), "500 operators"),
        (format!("{{{{ task{} }}}}", "[0]".repeat(100_000)), "500 operators"),
        (format!("{{{{ {} 1 }}}}", "not ".repeat(100_000)), "500 operators"),
        (format!("{{% if 0 %}}{}{{% endif %}}", "{% elif 0 %}".repeat(100_000)), "`elif`s"),
    ] {
        refused(&prompted(&template), limit);
    }
}

#[test]
fn the_bounds_change_nothing_that_a_template_says() {
    let project = prompted(&format!(
        "{{% set n = namespace(all=[]) %}}{{% set hint = task.hint %}}{{% for i in range(2) %}}\
         {{% set n.all = n.all + [i] -%}} \n {{% endfor %}}{{{{ n.all | tojson(indent=1) }}}}{{{{ hint | default('!') }}}}\
         {{% set m = 2 * 3 %}}{{{{ -m * (1 + 2 * 1) * 2 // 4 + 1 }}}}{{{{ ('é' * 2) | upper if m else 0 }}}}\
         {{% macro each(all, gap=['-', '+'][1], unset=none) %}}{{% for k, v in all | items %}}{{{{ caller(k, v) }}}}\
         {{{{ gap }}}}{{% else %}}none{{% endfor %}}{{% endmacro %}}{{% with one = 1, two = dict(b=2) %}}\
         {{% call(key, value) each(two) %}}{{{{ key }}}}{{{{ value + one }}}}{{% endcall %}}{{% endwith %}}\
         {{% raw %}}{{% set a = 1 %}}{{% endraw %}}{{{{ [{}] | length }}}}",
        listed(2000, |n| format!("{{'n': -{n}}}"))
    ));
    capped(&project, "run").exits(0);
    assert_eq!(project.column("/output"), json!(["[\n 0,\n 1\n]!-8ÉÉb3+{% set a = 1 %}2000"]));
}

#[test]
fn a_matrix_is_bounded_in_axes_variants_and_memory() {
    let axes = |count, values| format!("variants: {{{}}}", listed(count, |n| format!("a{n}: {values}")));
    refused(&scenario(&axes(101, "[1]")), "100 axes");
    refused(&scenario(&axes(64, "[1, 2]")), "10000 variants");
    refused(&scenario(&format!("{}\nlabels: {{a: {}}}", axes(13, "[1, 2]"), "x".repeat(1 << 20))), "256 MiB");
}

#[test]
fn patterns_and_schemas_are_bounded() {
    let pattern = |pattern: &str| scenario(&format!("graders: {{g: {{regex: '{pattern}'}}}}"));
    refused(&pattern("((a{1000}){1000}){1000}"), "size limit");
    refused(&pattern(&"\\w".repeat(500_000)), "64 KiB");
    let schema = |schema: &str| scenario(&format!("flow: {{say: {{agent: a, output: {schema}}}}}"));
    let doubled =
        listed(40, |n| format!("a{n}: {{anyOf: [{{$ref: '#/$defs/a{0}'}}, {{$ref: '#/$defs/a{0}'}}]}}", n + 1));
    refused(&schema(&format!("{{$ref: '#/$defs/a0', $defs: {{{doubled}, a40: false}}}}")), "100000 parts");
    refused(&schema("{$ref: '#'}"), "64 references in a row");
    capped(&schema("{anyOf: [{type: string}, {items: {$ref: '#'}}]}"), "check").exits(0);
    let scope = json!({"id": "a", "fileAccessScope": {"read": ["{".repeat(100_000) + &"}".repeat(100_000)]}});
    let project = Project::scripted("", "agents: {a: {model: fake/echo, sparks: [./a.spark.md]}}\ntasks: [go]");
    refused(project.write("a.spark.md", format!("---json\n{scope}\n---\n")), "1024 bytes");
}

#[test]
fn a_reply_without_end_fails_its_trial_and_is_not_asked_for_again() {
    let line = "x".repeat(17 << 20);
    for (response, message) in [
        (Response::stream(&format!("data: {line}")), "one event of the reply is over the limit of 16 MiB"),
        (Response::json(200, json!(null)).edited(|_| line.clone()), "the reply is over the limit of 16 MiB"),
        (Response::json(400, json!(null)).edited(|_| format!("too big: {line}")), "HTTP 400: too big"),
    ] {
        let server = Server::sequence(vec![response.then_hang()]);
        capped(&Project::served(&server, "agents: {a: {model: lab/m}}\ntasks: [go]"), "run").exits(3).says(message);
        assert_eq!(server.received().len(), 1);
    }
}

#[test]
fn a_model_gets_the_ends_of_a_tools_long_output() {
    let flood = json!({"argv": ["sh", "-c", "echo first; yes | head -c 1200000000; echo last"]});
    let server = Server::sequence(vec![Response::tool("run_command", flood), Response::text("done")]);
    let project = Project::served(&server, "agents: {a: {model: lab/m, tools: [run_command]}}\ntasks: [go]");
    capped(&project, "run").exits(0);
    let request = server.received().remove(1);
    let output = request.said("tool")[0];
    assert!(output.len() <= 64 << 10 && output.contains("first") && output.contains("last"), "{output}");
}

#[test]
fn a_command_that_is_too_deep_to_judge_needs_confirming() {
    let script = format!("{}ls{}", "(".repeat(10_000), ")".repeat(10_000));
    let judged = scenario("").troupe(&["policy", "check", "--json", "--", "sh", "-c", &script]).json();
    assert_eq!([&judged["level"], &judged["rule"]], ["confirm", "too-complex"]);
}
