//! Real models on this machine.

use crate::support::*;
use rustix::process::{Pid, kill_process};
use serde_json::json;
use std::{fs, os::unix::fs::symlink, path::Path, process::Command, time::Duration};

const QUESTION: &str = "tasks: [What is the capital of France?]\nlimits: {max_parallel: 2}";

/// With the user's own model cache and certificates.
pub fn with_hub(project: Project) -> Project {
    project.inherit(&["HF_", "SSL_CERT_", "HOME", "XDG_CACHE_HOME"])
}

#[test]
#[ignore = "downloads a 269 MB model"]
fn the_quickstart_runs_on_the_embedded_model() {
    let project = with_hub(Project::new(""));
    let one_task = "tasks=[{input: What is the capital of France?, answer: Paris}]";
    let results = project.troupe(&["run", &example("quickstart.yaml"), "--json", "--set", one_task]).exits(0).json();
    assert_eq!((&results["trials"]["completed"], &results["cost_usd"]), (&2.into(), &0.0.into()));
    assert!(project.trials().iter().any(|trial| trial["scores"]["correct"] == 1), "{:?}", project.trials());
}

/// With both engines, and the one model as `smol.gguf` and as `smol-onnx`.
fn with_engines(project: Project) -> Project {
    for model in ["smol.gguf", "smol-onnx"] {
        symlink(peer(&format!("models/{model}")), project.path(model)).unwrap();
    }
    project
        .env("TROUPE_LLAMA_SERVER", &peer("llama/bin/llama-server"))
        .env("ORT_DYLIB_PATH", &peer("libonnxruntime.so"))
}

fn alone(model: &str) -> Project {
    Project::new(&format!("agents: {{a: {{model: local/{model}, temperature: 0, max_output_tokens: 24}}}}\n{QUESTION}"))
}

/// The arguments of each server that has the project's own path to the model, and so was started by its troupe.
fn servers(project: &Project) -> Vec<(Pid, Vec<String>)> {
    let folder = fs::canonicalize(project.path("")).unwrap();
    let server = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let line = fs::read_to_string(entry.path().join("cmdline")).ok()?;
        let arguments = Vec::from_iter(line.split('\0').map(String::from));
        Path::new(option(&arguments, "--model")?).starts_with(&folder).then_some((pid, arguments))
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(server).collect()
}

fn option<'a>(arguments: &'a [String], name: &str) -> Option<&'a str> {
    arguments.iter().skip_while(|argument| *argument != name).nth(1).map(String::as_str)
}

/// Fails before any trial, and says `text`, however the message is wrapped.
#[track_caller]
fn refuses(project: &Project, command: &str, sets: &[&str], text: &str) {
    let sets = sets.iter().flat_map(|set| ["--set", set]);
    let said = project.troupe(&Vec::from_iter([command, "s.yaml"].into_iter().chain(sets))).exits(2).stderr;
    let squeezed = |text: &str| text.replace(|c: char| c.is_whitespace() || "│|".contains(c), "");
    assert!(squeezed(&said).contains(&squeezed(text)), "no {text:?} in:\n{said}");
}

#[test]
#[ignore = "needs llama.cpp, ONNX Runtime and a 269 MB model"]
fn one_team_mixes_all_three_engines_and_a_hosted_model() {
    let server = Server::sequence(vec![Response::text("They agree.")]);
    // The filler takes the prompt past one batch of the ONNX engine.
    let filler = "Be brief and exact. ".repeat(55);
    let scenario = format!(
        "
agents:
  embedded: {{model: local/HuggingFaceTB/SmolLM2-135M-Instruct, max_output_tokens: 24, instructions: &long {filler}}}
  onnx: {{model: local/smol-onnx, max_output_tokens: 24, instructions: *long}}
  gguf: {{model: local/smol.gguf, max_output_tokens: 24, temperature: 0}}
  hosted: {{model: lab/judge}}
flow:
  a: {{agent: embedded, needs: []}}
  b: {{agent: onnx, needs: []}}
  c: {{agent: gguf, needs: []}}
  judge: {{agent: hosted, needs: [a, b, c], prompt: '{{{{ steps.a }}}}@{{{{ steps.b }}}}@{{{{ steps.c }}}}'}}
{QUESTION}"
    );
    let project = with_hub(with_engines(Project::served(&server, &scenario)));
    project.run(&[]).exits(0);
    assert_eq!(project.column("/output"), json!(["They agree."]));
    let judged = &server.received()[0];
    let answers = Vec::from_iter(judged.said("user")[0].split('@'));
    assert!(answers.len() == 3 && answers.iter().all(|answer| answer.contains("Paris")), "{answers:?}");
    assert_eq!(answers[0], answers[1], "the same weights, decoded greedily");
}

#[test]
#[ignore = "needs ONNX Runtime"]
fn a_merged_graph_with_a_16_bit_cache_answers() {
    let project = with_engines(alone("smol-onnx/onnx/decoder_model_merged.onnx"));
    project.run(&[]).exits(0);
    assert_eq!(project.column("/output"), json!(["The capital of France is Paris."]));
}

/// A run whose server is up, and whose call to it waits for the latch.
fn held_run() -> (Project, Running, Latch) {
    let latch = Latch::default();
    let held = latch.clone();
    let server = Server::start(move |_| held.then(Response::text("What is the capital of France?")));
    let scenario = format!(
        "
providers: {{lab: {{api: openai-chat, base_url: '{}'}}, local: {{retries: 0}}}}
agents: {{asker: {{model: lab/a}}, gguf: {{model: local/smol.gguf, temperature: 0, max_output_tokens: 24}}}}
flow: {{ask: asker, answer: {{agent: gguf, prompt: '{{{{ steps.ask }}}}'}}}}
{QUESTION}",
        server.url
    );
    let project = with_engines(Project::new(&scenario));
    let temporary = project.path("..").canonicalize().unwrap();
    let project = project.env("TMPDIR", temporary.to_str().unwrap());
    let running = project.spawn(&["run", "s.yaml"]).until("1 trial");
    (project, running, latch)
}

#[test]
#[ignore = "needs llama.cpp"]
fn a_server_that_dies_during_a_call_is_restarted_and_ends_with_the_run() {
    let (project, running, latch) = held_run();
    let [(pid, arguments)] = &servers(&project)[..] else { panic!("not one server") };
    assert_eq!(option(arguments, "--parallel"), Some("2"));
    // Stopped, it takes the call and cannot answer.
    kill_process(*pid, Signal::STOP).unwrap();
    latch.open();
    std::thread::sleep(Duration::from_millis(500));
    kill_process(*pid, Signal::KILL).unwrap();
    running.finish().exits(0);
    assert_eq!(project.column("/output"), json!(["The capital of France is Paris."]));
    eventually("the server to end", || servers(&project).is_empty());
}

#[test]
#[ignore = "needs llama.cpp"]
fn no_server_outlives_a_killed_run() {
    let (project, running, _latch) = held_run();
    assert_eq!(servers(&project).len(), 1);
    running.signal(Signal::KILL).finish();
    eventually("the server to end", || servers(&project).is_empty());
}

#[test]
#[ignore = "needs llama.cpp and ONNX Runtime"]
fn tools_need_a_template_that_renders_them() {
    let project = with_engines(alone("smol.gguf"));
    let tools = ["agents.a.tools=[read_file]", "workspace={copy: files}"];
    project.write("files/note.txt", "");
    refuses(&project, "run", &tools, "chat template leaves tools out");
    refuses(&project, "run", &[tools[0], tools[1], "agents.a.model=local/smol-onnx"], "leaves tools out");
    project.write("smol.jinja", include_str!("models/tools.jinja"));
    assert_eq!(project.run(&tools).exits(0).json()["trials"]["completed"], 1);
}

/// A GGUF file with a template and no tensors.
fn hollow_gguf(architecture: &str) -> Vec<u8> {
    let text = |text: &str| [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat();
    let entry = |key, value| [text(key), 8u32.to_le_bytes().into(), text(value)].concat();
    let counts = [0u64, 2].map(u64::to_le_bytes).concat();
    let entries = [entry("general.architecture", architecture), entry("tokenizer.chat_template", "x")].concat();
    [b"GGUF\x03\0\0\0".into(), counts, entries, vec![0; 32]].concat()
}

#[test]
fn a_wrong_format_is_found_without_loading() {
    let pointer = b"version https://git-lfs.github.com/spec/v1\n";
    for (file, model, content, problem) in [
        ("a.gguf", "a.gguf", &pointer[..], "Run `git lfs pull`"),
        ("a.gguf", "a.gguf", b"<!doctype html>", "does not start with `GGUF`"),
        ("a.gguf", "a.gguf", &hollow_gguf("llama")[..40], "it ends early"),
        ("a.pt", "a.pt", b"PK\x03\x04", "is a PyTorch pickle"),
        ("a/pytorch_model.bin", "a", b"\x80\x02", "is a PyTorch pickle"),
        ("a/onnx/model.onnx", "a", pointer, "Run `git lfs pull`"),
    ] {
        let project = alone(model);
        project.write(file, content).write("a/config.json", "{}").write("a/tokenizer.json", "{}");
        refuses(&project, "check", &[], problem);
    }
}

#[test]
fn a_missing_runtime_is_found_without_loading() {
    let project = alone("a.gguf").env("PATH", "").env("ORT_DYLIB_PATH", "/no/such/library.so");
    project.write("a.gguf", hollow_gguf("llama"));
    project.write("b/model.onnx", "").write("b/config.json", "{}").write("b/tokenizer.json", "{}");
    for command in ["check", "run"] {
        refuses(&project, command, &[], "its path in TROUPE_LLAMA_SERVER");
        refuses(&project, command, &["agents.a.model=local/b"], "set ORT_DYLIB_PATH");
    }
}

#[test]
#[ignore = "needs llama.cpp and ONNX Runtime"]
fn a_model_that_cannot_run_is_refused_before_the_first_trial() {
    let project = with_engines(alone("a.gguf"));
    project.write("a.gguf", hollow_gguf("unheard-of"));
    refuses(&project, "run", &[], "does not know the `unheard-of` architecture");
    project.write("a.gguf", hollow_gguf("llama"));
    refuses(&project, "run", &[], "llama-server did not start");
    // Sparse, so it takes no space.
    fs::File::options().write(true).open(project.path("a.gguf")).unwrap().set_len(8 << 40).unwrap();
    refuses(&project, "check", &[], "MiB is available");

    for file in ["config.json", "tokenizer.json", "tokenizer_config.json"] {
        project.write(&format!("b/{file}"), project.read(&format!("smol-onnx/{file}")));
    }
    project.write("b/model.onnx", "not a graph");
    refuses(&project, "run", &["agents.a.model=local/b"], "Use a decoder exported for text generation");
}

fn completes_a_turn_against_llama_server(api: &str) {
    let port = free_port();
    let mut server = Command::new(peer("llama/bin/llama-server"));
    server.args(["--model", &peer("models/smol.gguf"), "--host", "127.0.0.1", "--port", &port.to_string()]);
    let _server = Peer::start(server.args(["--ctx-size", "1024", "--parallel", "1", "--threads", "1"]), port);
    // It listens before it has loaded, and answers 503 until then.
    let project = Project::new(&format!(
        "providers: {{llama: {{api: {api}, base_url: 'http://127.0.0.1:{port}/v1', retries: 8}}}}
agents: {{a: {{model: llama/smol, temperature: 0, max_output_tokens: 24}}}}\n{QUESTION}"
    ));
    project.run(&[]).exits(0);
    assert_eq!(project.column("/output"), json!(["The capital of France is Paris."]));
}

#[test]
#[ignore = "needs llama.cpp"]
fn llama_server_answers_over_openai_chat() {
    completes_a_turn_against_llama_server("openai-chat");
}

#[test]
#[ignore = "needs llama.cpp"]
fn llama_server_answers_over_openai_responses() {
    completes_a_turn_against_llama_server("openai-responses");
}

#[test]
#[ignore = "needs llama.cpp"]
fn llama_server_answers_over_anthropic() {
    completes_a_turn_against_llama_server("anthropic");
}
