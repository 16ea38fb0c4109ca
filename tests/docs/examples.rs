//! Walks each page from top to bottom in a scratch project, with a model on loopback behind the built-in providers.
//!
//! | Block | What is done with it |
//! |---|---|
//! | any, with `file=NAME` | It is written to that file. A workflow's `troupe` steps are run. |
//! | `yaml` | It is completed from [`BASE`] and run or, with `plan`, only resolved. |
//! | `sh` | It is run. A line may end with `# exits N`. With `peers`, its page needs what `.ci/run` installs. |
//! | `sh stays` | Each line is started in a terminal, and must stay up. |
//! | `sh builds` | Nothing: it calls cargo, as `.ci/run` does. |
//! | `text output` | Each line must be in what the last `sh` block printed. |
//! | `rust` | It must be part of `examples/custom.rs`. |
//! | `<!-- test: LINE -->` | A line of `sh` that readers do not see. Later lines get what it puts in `../variables`. |

use super::{pages, root};
use crate::support::*;
use std::{fs, path::Path};

/// The top-level keys that a fragment may leave out.
const BASE: [(&str, &str); 3] = [
    (
        "agents",
        "{planner: &a {model: openai/gpt-5-mini}, coder: *a, lead: *a, analyst: *a, solver: {model: openai/gpt-5-mini, instructions: \"{{ variant.tone | default('') }}\"}}",
    ),
    ("flow", "{plan: planner, execute: solver}"),
    ("tasks", "[{id: a, input: What is 17 times 23?, answer: 391, source: A table., test: ''}]"),
];

struct Block<'a> {
    words: Vec<&'a str>,
    text: String,
}

fn blocks(page: &str) -> Vec<Block<'_>> {
    let (mut lines, mut blocks) = (page.lines(), Vec::new());
    while let Some(line) = lines.next() {
        if let Some(hidden) = line.strip_prefix("<!-- test: ") {
            blocks.push(Block { words: vec!["sh"], text: hidden.trim_end_matches(" -->").into() });
        } else if let Some(info) = line.strip_prefix("```") {
            let text = lines.by_ref().take_while(|line| *line != "```").map(|line| format!("{line}\n")).collect();
            blocks.push(Block { words: info.split(' ').collect(), text });
        }
    }
    blocks
}

fn model(request: &Received) -> Response {
    let asked = request.said("user").last().copied().unwrap_or_default().to_owned();
    Response::text(match () {
        () if asked.contains("\"score\"") => r#"{"reason": "It does what was asked.", "score": 1}"#,
        () if asked.contains("VERDICT") => "VERDICT: approve",
        () if asked.contains("List the complaints") => r#"["It is late."]"#,
        () if asked.contains("charged twice") => "billing",
        () if asked.contains("parcel") => "shipping",
        () => "391",
    })
}

fn shell(project: &Project, script: &str) -> String {
    let program = Path::new(env!("CARGO_BIN_EXE_troupe")).parent().unwrap().display();
    let lines = script.lines().map(|line| match line.split_once("# exits ") {
        Some((command, code)) => format!("code=0; {command} || code=$?; [ $code = {} ]\n", &code[..1]),
        None => format!("{}\n", line.replace("cargo run --release --", "troupe")),
    });
    let script = format!(
        "PATH={program}:$PATH; touch ../variables; . ../variables; trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n{}",
        String::from_iter(lines)
    );
    project.write("../script", script);
    project.sh("bash -ex ../script")
}

fn stays_up(project: &Project, line: &str) {
    let mut arguments = Vec::from_iter(line.split('#').next().unwrap().split_whitespace().skip(1));
    // A client would otherwise start a host that outlives the test.
    let _host = (arguments[0] != "serve").then(|| project.host());
    arguments.extend(["--port", "0"].iter().filter(|_| line.contains(" serve") && !line.contains("--port")));
    project.tui(&arguments).stays_up();
}

fn walk(page: &str, nats: Option<&Nats>) {
    let server = Server::start(model);
    let base = String::from_iter(BASE.map(|(key, value)| format!("{key}: {value}\n")));
    let mut project = Project::new(&base).env("OPENAI_API_KEY", "none").env("BROWSER", "true");
    project = project.env("OPENAI_BASE_URL", &server.url).env("OLLAMA_HOST", &server.url);
    if nats.is_some() {
        let path =
            format!("{}:{}:{}", peer("node/bin"), peer("clis/node_modules/.bin"), std::env::var("PATH").unwrap());
        let models = format!("{}/.cache/huggingface", std::env::var("HOME").unwrap());
        project = project.env("HF_HOME", &models).inherit(&["HF_", "SSL_CERT_"]).env("PATH", &path);
    }
    let examples = root().join("scenarios/examples").display().to_string();
    project.sh(&format!("mkdir scenarios; cp -r {examples} scenarios; git init -q; git add .; git commit -qm start"));
    let page = nats.map_or_else(|| page.to_owned(), |nats| page.replace("nats://nats.example.com:4222", &nats.url));
    let mut printed = String::new();
    for Block { words, text } in blocks(&page) {
        match words[..] {
            [_, file] if let Some(file) = file.strip_prefix("file=") => {
                project.write(file, &text);
                let steps = text
                    .lines()
                    .filter_map(|line| line.split_once("run: troupe "))
                    .filter(|_| file.contains("workflows"));
                steps.for_each(|(_, step)| _ = shell(&project, &format!("troupe {step}")));
            }
            ["yaml"] | ["yaml", "plan"] => {
                let has = |key: &str| text.lines().any(|line| line.starts_with(&format!("{key}:")));
                let lacking = BASE.iter().filter(|(key, _)| !has(key) && (*key != "flow" || !has("agents")));
                project.write(
                    "example.yaml",
                    lacking.fold(text.clone(), |text, (key, value)| format!("{text}{key}: {value}\n")),
                );
                project.troupe(&[words.get(1).unwrap_or(&"run"), "example.yaml"]).exits(0);
            }
            ["sh"] | ["sh", "peers"] => printed = shell(&project, &text),
            ["sh", "stays"] => text.lines().for_each(|line| stays_up(&project, line)),
            ["sh", "builds"] | ["text"] => {}
            ["text", "output"] => {
                text.lines().for_each(|line| assert!(printed.contains(line), "no {line:?} in:\n{printed}"))
            }
            ["rust"] => {
                let example = fs::read_to_string(root().join("examples/custom.rs")).unwrap();
                text.lines().for_each(|line| assert!(example.contains(line), "the example has no {line:?}"));
            }
            _ => panic!("nothing runs a block marked {words:?}"),
        }
    }
}

fn walk_pages(nats: Option<&Nats>) {
    let chosen = pages()
        .into_iter()
        .filter(|(_, text)| ["```sh peers", "# peers -->"].iter().any(|mark| text.contains(mark)) == nats.is_some());
    let failed =
        chosen.filter(|(_, text)| std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| walk(text, nats))).is_err());
    assert_eq!(Vec::from_iter(failed.map(|(page, _)| page.display().to_string())), [""; 0]);
}

#[test]
fn every_example_runs() {
    walk_pages(None);
}

#[test]
#[ignore = "needs the quickstart's model, acpx, vi and nats-server"]
fn every_example_that_needs_a_peer_runs() {
    walk_pages(Some(&Nats::start(&[])));
}
