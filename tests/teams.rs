//! Teams of any shape: copies, votes, debates, dialogues, lists, conditions, delegates, attachments and judges.

use crate::support::*;
use serde_json::json;
use std::collections::HashSet;

#[test]
fn copies_are_separate_samples_and_a_vote_picks_the_commonest() {
    let answers = ["So 1,000.", "It is 7", "I cannot say", "$1000.00", "Perhaps 8", "unsure"];
    let server = Server::start(move |request| Response::text(answers[request.number % 6]));
    let scenario = "agents: {a: {model: lab/a, seed: 1}}\nflow: {all: {agent: a, copies: 6}, pick: {vote: all, by: number}}\n\
        tasks: [x]\ngraders: {g: {number: 1000}}";
    let project = Project::served(&server, scenario);
    project.run(&[]).exits(0);
    assert_eq!(project.column("/scores/g"), json!([1]));
    assert!(server.received().iter().all(|request| request.body["messages"].as_array().unwrap().len() == 1));
    assert_eq!(
        server.received().iter().map(|request| request.body["seed"].to_string()).collect::<HashSet<_>>().len(),
        6
    );
    assert_eq!(project.troupe(&["plan", "s.yaml", "--json"]).json()["calls"], json!([6, 6]));
}

#[test]
fn a_vote_by_number_reads_scale_words() {
    let script = "a: 1.2 billion, b: 1.2 thousand, c: '1,200,000', d: About 1.2 million, e: '1.2'";
    let scenario =
        "agents: {a: {model: fake/a}, b: {model: fake/b}, c: {model: fake/c}, d: {model: fake/d}, e: {model: fake/e}}
flow: {all: [a, b, c, d, e], pick: {vote: all, by: number}}\ntasks: [x]";
    let project = Project::scripted(script, scenario);
    project.run(&[]).exits(0);
    assert_eq!(project.column("/output"), json!(["1,200,000"]));
}

#[test]
fn a_tie_is_broken_by_the_seed_and_not_by_position() {
    let scenario = "agents: {a: {model: fake/a}, b: {model: fake/b}}\nflow: {all: [a, b], pick: {vote: all, by: {pattern: 'is (\\w)'}}}\ntasks: [x]\nrepeats: 20";
    let project = Project::scripted("a: It is A, b: It is B", scenario);
    project.run(&[]).exits(0);
    let first = project.column("/output");
    assert!(first.to_string().contains("is A") && first.to_string().contains("is B"));
    project.run(&["flow.all=[b, a]"]).exits(0);
    assert_eq!(project.column("/output"), first);
}

#[test]
fn debaters_hear_each_others_last_round_until_they_agree() {
    let server = Server::start(|request| match request.said("assistant").len() {
        2 => Response::text("agreed"),
        round => Response::text(&format!("{}{round}", request.model())),
    });
    let scenario = "agents: {a: {model: lab/a}, b: {model: lab/b}, c: {model: lab/c}}\ntasks: [x]\nflow:
  talk: {agent: [a, b, c], rounds: 9, until: 'steps.talk | unique | list | length == 1'}
  sum: {agent: a, when: \"'agree' in steps.talk\", prompt: '{{ steps.talk[1] }}'}";
    let project = Project::served(&server, scenario);
    project.run(&[]).exits(0);
    let sent = server.received();
    assert_eq!((sent.len(), sent[9].said("user")[3]), (10, "agreed"));
    assert!(
        sent[9].said("user")[2].starts_with("### b\n\nb1\n\n### c\n\nc1\n\nThose are the others'"),
        "{:?}",
        sent[9].said("user")
    );
    project.troupe(&["replay"]).exits(0);
}

#[test]
fn a_dialogue_takes_turns_keeps_secrets_and_stops_in_mid_round() {
    let server = Server::sequence(["100?", "150.", "DEAL 150", "heard"].map(Response::text).into());
    let scenario = "
agents: {buyer: {model: lab/b, instructions: 'At most {{ task.most }}.'}, seller: {model: lab/s}, clerk: {model: lab/c}}
flow: {haggle: {agent: [buyer, seller], order: turns, rounds: 10, until: \"'DEAL' in steps.haggle\"}, note: clerk}
result: haggle
tasks: [{input: A desk., most: 180}]";
    let project = Project::served(&server, scenario);
    project.run(&[]).exits(0);
    let sent = server.received();
    assert_eq!(
        (sent[1].said("user"), sent[2].said("user")),
        (vec!["A desk.\n\n### buyer\n\n100?"], vec!["A desk.", "### seller\n\n150."])
    );
    assert!(
        !sent[1].body.to_string().contains("180")
            && sent[3].said("user")[0].ends_with("100?\n\n### seller\n\n150.\n\n### buyer\n\nDEAL 150")
    );
    assert_eq!(project.column("/output"), json!(["DEAL 150"]));
}

#[test]
fn output_is_checked_repaired_once_and_fanned_out() {
    let script = "lead: ['[1]', '{{ task.input }}', '{{ message }}'], clerk: '{{ message | upper }}'";
    let scenario = "
agents: {lead: {model: fake/lead}, clerk: {model: fake/clerk}}
flow:
  split: {agent: lead, output: {type: array, items: {type: string}}}
  label: {agent: clerk, for_each: steps.split, prompt: '{{ item }}'}
  never: {agent: clerk, when: steps.split | length > 5}
  reply: {agent: lead, prompt: '{{ steps.label | join(\"+\") }} {{ steps.never is none }}'}
tasks: ['Here: [\"a\", \"{{ b }}\"]', '[]', still prose]
graders: {g: {contains: 'true'}}";
    let project = Project::scripted(script, scenario);
    project.run(&[]).exits(0);
    assert_eq!(project.column("/output"), json!(["A+{{ B }} true", " true", "still prose"]));
    assert_eq!(
        (project.column("/outcome"), project.column("/model_calls")),
        (json!(["done", "done", "malformed"]), json!([5, 3, 2]))
    );
    project.troupe(&["show", "--task", "1"]).says("does not follow the schema: at `/0`");
}

#[test]
fn several_reviewers_must_all_approve_and_phases_take_a_turn_each() {
    let script =
        "a: work, soft: 'VERDICT: approve', hard: [look, 'No.\n\n  VERDICT: revise', look, 'VERDICT: approve']";
    let scenario = "agents: {a: {model: fake/a}, soft: {model: fake/soft}, hard: {model: fake/hard}}\n\
        flow: {execute: a, review: {agent: [soft, hard], phases: [perceive, observe]}}\ntasks: [x]";
    let project = Project::scripted(script, scenario);
    project.run(&[]).exits(0);
    assert_eq!((project.column("/outcome"), project.column("/model_calls")), (json!(["approved"]), json!([10])));
    project.troupe(&["show"]).says("hard · phase: perceive");
    let graph = project.troupe(&["plan", "s.yaml", "--graph"]).exits(0).stdout;
    assert!(
        graph.starts_with("flowchart TD\n") && graph.contains("f0s0 --> f0s1\n    f0s1 -. revise .-> f0s0"),
        "{graph}"
    );
}

#[test]
fn a_delegate_is_a_bounded_child_with_no_wider_tools_that_survives_a_kill() {
    let server = Server::start(|request| {
        match (request.body.to_string().contains("\"delegate\""), request.said("tool").last()) {
            _ if request.number == 4 => Response::stream("").then_hang(),
            (_, Some(result)) => Response::text(&format!("{}({result})", request.model())),
            (true, None) => Response::tool("delegate", json!({"agent": "helper", "task": "Go on."})),
            (false, None) => Response::tool("write_file", json!({"path": "f", "content": ""})),
        }
    });
    let scenario = "agents:
  lead: {model: lab/lead, tools: [search], delegates: [helper]}
  helper: {model: lab/helper, tools: [search, write_file], delegates: [helper]}
flow: {execute: lead}
tasks: [x]";
    let project = Project::served(&server, scenario);
    let running = project.spawn(&["run", "s.yaml"]);
    eventually("the deepest call", || server.received().len() == 5);
    running.signal(Signal::KILL).finish();
    project.troupe(&["resume"]).exits(0);
    assert_eq!(
        project.column("/output"),
        json!(["lead(helper(helper(helper(Error: you have no tool `write_file`; yours are: [search]))))"])
    );
    assert_eq!((server.received().len(), project.column("/model_calls")), (9, json!([8])));
    project.troupe(&["replay"]).exits(0);
    project.troupe(&["replay", "latest", "s.yaml", "--set", "agents.helper.instructions=New."]).exits(1).says("+New.");
    project.run(&["limits.max_turns=3"]).exits(0);
    assert_eq!(project.column("/outcome"), json!(["max_turns"]));
}

#[test]
fn attachments_reach_each_conversation_once_and_are_frozen() {
    let server = Server::sequence(vec![Response::text("ok")]);
    let project = Project::served(
        &server,
        "agents: {a: {model: lab/a}}\nflow: {one: a, two: a}\ntasks: [{input: Look., attachments: [shot.jpg, notes]}]",
    );
    project.write("shot.jpg", b"\x89PNG....").write("notes/a.txt", "The note.").write("notes/.env", "KEY=1");
    project.run(&[]).exits(0);
    let first = project.column("/trial");
    project.write("notes/a.txt", "Changed.").troupe(&["fork", "--at", "two"]).exits(0);
    let last = server.received()[2].body.to_string();
    assert_eq!(
        (
            last.matches("data:image/png;base64,iVBORy4uLi4=").count(),
            last.matches("`notes/a.txt`\\n\\nThe note.").count()
        ),
        (1, 1),
        "{last}"
    );
    assert!(!last.contains("KEY"));
    project.troupe(&["replay"]).exits(0);
    project.run(&[]).exits(0);
    assert_ne!(project.column("/trial"), first);
    project.write("notes/b.bin", b"\0\xff").run(&[]).exits(2).says("an image or a PDF");
}

#[test]
fn a_judge_is_blind_costed_apart_and_gives_no_score_when_it_fails() {
    let server = Server::start(|request| match (request.model(), request.said("user")[0].contains("hard task")) {
        ("judge", true) if request.number < 8 => Response::text("Who can say?"),
        ("judge", _) => Response::text("{\"reason\": \"Half right.\", \"score\": 0.5}"),
        _ => Response::text("an answer"),
    });
    let scenario = "agents: {secretive: {price: {input: 100000, output: 0}}}\ntasks: [easy task, hard task]\nvariants: {model: [lab/famous]}\nrepeats: 2\n\
        limits: {max_parallel: 1}\ngraders:\n  good: {judge: 'Is it about {{ task.input }}?', model: lab/judge, price: {input: 200000, output: 0}}\n  \
        tools: {judge: tool_call_accuracy, model: lab/judge}";
    let project = Project::served(&server, scenario);
    project
        .troupe(&["check", "s.yaml"])
        .exits(0)
        .says("good: active")
        .says("tools: unavailable, because no agent has a tool");
    project
        .troupe(&["check", "s.yaml", "--set", "graders.good.model=openai/x"])
        .exits(2)
        .says("good: unavailable")
        .says("OPENAI_API_KEY");
    project.run(&["require.good=0.5"]).exits(3);
    assert_eq!(project.column("/scores"), json!([{"good": 0.5}, {"good": 0.5}, {}, {"good": 0.5}]));
    assert_eq!(
        (project.column("/cost_usd"), project.column("/judge_cost_usd")),
        (json!([1.0, 1.0, 1.0, 1.0]), json!([2.0, 2.0, 4.0, 2.0]))
    );
    let judged = server.received()[1].body.to_string();
    assert!(judged.contains("Is it about easy task?") && !judged.contains("famous") && !judged.contains("secretive"));

    let calls = server.received().len();
    project.troupe(&["resume"]).exits(0);
    assert_eq!(server.received().len(), calls + 1);
    project.troupe(&["show", "--task", "2"]).says("Half right.");
    project.troupe(&["replay"]).exits(0);
}

#[test]
fn init_writes_a_starter_and_overwrites_nothing() {
    let project = Project::new("mine");
    project.troupe(&["init"]).exits(0).says("troupe run scenario.yaml");
    project.troupe(&["check", "scenario.yaml"]).exits(0);
    project.troupe(&["init", "--template", "debate", "s.yaml"]).exits(2).says("exists");
    assert_eq!(
        (project.read("s.yaml"), &project.troupe(&["schema"]).exits(0).json()["title"]),
        ("mine".into(), &json!("troupe scenario"))
    );
}
