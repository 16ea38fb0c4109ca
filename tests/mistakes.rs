//! Bad input exits 2 before any call, with the line and the fix.

use crate::support::*;

const GOOD: &str = "agents:
  coder: {model: lab/m, tools: [search]}
  judge: {model: lab/m}
flow:
  execute: coder
  review: judge
tasks:
  - {input: one, answer: a}
  - {input: two, answer: b}
graders:
  right: {contains: '{{ task.answer }}'}
";

#[test]
fn each_mistake_shows_its_line_and_its_fix() {
    let server = Server::sequence(vec![Response::text("VERDICT: approve")]);
    // What to replace, with what, the line, and what the message must hold.
    for (old, new, line, expected) in [
        ("graders:", "grader:", 11, "did you mean `graders`?"),
        ("tools:", "tols:", 3, "did you mean `tools`?"),
        ("[search]", "[serch]", 3, "did you mean `search`?"),
        ("tools: [search]", "sparks: [planing]", 3, "did you mean `planning`?"),
        ("tools: [search]", "sparks: [./none.spark.md]", 3, "cannot read"),
        ("tools: [search]", "temperature: warm", 3, "expected a number, found `warm`"),
        ("tools: [search]", "instructions: {{ task.input }}", 3, "quote"),
        ("tools: [search]", "instructions: '{{ task.input '", 3, "the template is malformed"),
        ("{model: lab/m}", "{model: lob/m}", 4, "unknown provider `lob`"),
        ("{model: lab/m}", "{model: gpt-5}", 4, "`provider/name`"),
        ("{model: lab/m}", "{model: openai/gpt-5}", 4, "OPENAI_API_KEY is not set"),
        ("{model: lab/m}", "{model: local/./none}", 4, "none"),
        ("  judge:", "  coder:", 4, "give each key once"),
        ("execute: coder", "execute: codr", 6, "did you mean `coder`?"),
        (
            "execute: coder",
            "execute: {agent: coder, needs: [review]}",
            6,
            "these steps need each other: `execute`, `review`",
        ),
        ("execute: coder", "execute: {agent: coder, prompt: '{{ steps.review }}'}", 6, "only the steps that it needs"),
        ("input: two", "question: two", 6, "task 2: the step `execute` has no input"),
        ("review: judge", "review: {agent: judge, needs: [exec]}", 7, "did you mean `execute`?"),
        ("{input: two,", "{id: 1, input: two,", 10, "tasks 1 and 2 both have the id `1`"),
        ("answer: b", "anser: b", 12, "`task.answer` is not defined"),
        ("answer: b", "answer: ' '", 12, "task 2: the grader has no target"),
        ("contains: '{{ task.answer }}'", "regex: '(a'", 12, "unclosed group"),
        ("graders:", "require: {rigth: 1}\ngraders:", 11, "did you mean `right`?"),
        ("graders:", "variants: {tone: [a, b]}\ngraders:", 11, "the axis `tone` changes nothing"),
        ("graders:", "variants: {model: [lab/a, lab/b]}\ngraders:", 11, "the axis `model` changes nothing"),
        ("graders:", "variants: {codr.model: [lab/a]}\ngraders:", 11, "did you mean `coder`?"),
        ("graders:", "variants:\n  v: {a: {}, b: {limits: {max_turn: 1}}}\ngraders:", 12, "did you mean `max_turns`?"),
        ("graders:", "limits: {timeout: soon}\ngraders:", 11, "such as `90s`"),
        ("graders:", "limits: {max_parallel: 0}\ngraders:", 11, "nothing could run"),
        ("graders:", "repeats: 100000000\ngraders:", 11, "over the limit"),
        ("graders:", "workspace: {copy: none}\ngraders:", 11, "none"),
    ] {
        let project = Project::served(&server, &GOOD.replace(old, new));
        for command in ["check", "run"] {
            let ran = project.troupe(&[command, "s.yaml"]).exits(2).says(expected).says(&format!("s.yaml:{line}:"));
            assert_eq!(ran.stdout, "");
        }
        assert_eq!(project.troupe(&["ls", "--json"]).stdout, "[]\n", "{new}");
    }
    let project = Project::served(&server, GOOD);
    project.troupe(&["check", "s.yaml"]).exits(0).says("2 trials");
    project.run(&["limits.max_paralel=2"]).exits(2).says("--set").says("did you mean `max_parallel`?");
    let crossed = Project::served(&server, &format!("{GOOD}variants: {{coder.model: [lab/a, lab/b]}}"));
    crossed.run(&["agents.coder.model=lab/c"]).exits(2).says("variants.coder.model=[lab/c]");
    project.run(&["limits"]).exits(2).says("needs a path and a value");
    assert!(server.received().is_empty());
}

#[test]
fn a_bad_task_file_names_its_line() {
    let project = Project::scripted("", "agents: {a: {model: fake/echo}}\ntasks: {file: t.jsonl}");
    project.run(&[]).exits(2).says("cannot read").says("t.jsonl");
    project.write("t.jsonl", "\"a\"\n{\"input\": }\n").run(&[]).exits(2).says("line 2");
    project.write("t.jsonl", b"\"caf\xe9\"").run(&[]).exits(2).says("save it as UTF-8");
    project.write("t.jsonl", "\n").run(&[]).exits(2).says("no tasks");
}

#[test]
fn a_folder_with_files_is_never_taken_for_a_run() {
    let project = Project::scripted("", "agents: {a: {model: fake/echo}}\ntasks: [x]");
    project.troupe(&["run", "s.yaml", "--out", "."]).exits(2).says("already holds files");
    project.troupe(&["show", "nothing"]).exits(2).says("troupe ls");
}
