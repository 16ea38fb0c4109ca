//! Files as people save them give the clean file's result, or a message that names the cause.

use crate::support::Project;
use serde_json::{Value, json};

const SCENARIO: &str = "agents:
  a:
    model: fake/echo
    instructions: |
      Be brief.
      Très.
flow: {say: {agent: a, prompt: '{{ task.question }}'}}
graders: {right: {number: '{{ task.best_answer }}'}}
";
const TABLE: &str = "question,best_answer\n\"é,\n1234.5\",1234.5\nowe -3,-3\nowe 4,5\n";

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect()
}

fn as_saved(text: &str) -> [Vec<u8>; 4] {
    let windows = text.replace('\n', "\r\n");
    let (marked, mac) = (format!("\u{feff}{windows}"), text.replace('\n', "\r"));
    [marked.into(), mac.into(), utf16(&windows, u16::to_le_bytes), utf16(text, u16::to_be_bytes)]
}

fn with_tasks(name: &str, content: impl AsRef<[u8]>) -> Project {
    let project = Project::scripted("", &format!("{SCENARIO}tasks: {{file: {name}}}\n"));
    project.write(name, content);
    project
}

/// One field of each trial, after a run.
fn ran(project: &Project, pointer: &str) -> Value {
    project.run(&[]).exits(0);
    project.column(pointer)
}

#[test]
fn encodings_and_line_ends_change_no_trial() {
    let lines = "{\"question\": \"é 1\", \"best_answer\": 1}\n\n{\"question\": \"2\", \"best_answer\": 3}\n";
    let list = "[\n{\"question\": \"é 1\",\n\"best_answer\": 1}\n]\n";
    let yaml = "- question: |\n    é\n    1\n  best_answer: 1\n";
    for (name, text) in [("t.csv", TABLE), ("t.jsonl", lines), ("t.json", list), ("t.yaml", yaml)] {
        let project = with_tasks(name, text);
        let (clean, scenario) = (ran(&project, "/trial"), project.read("s.yaml"));
        for (tasks, scenario) in as_saved(text).into_iter().zip(as_saved(&scenario)) {
            assert_eq!(ran(project.write(name, tasks).write("s.yaml", scenario), "/trial"), clean, "{name}");
        }
    }
}

#[test]
fn a_spreadsheets_layout_changes_no_trial() {
    let clean = ran(&with_tasks("t.csv", TABLE), "/trial");
    let rows = "\"é,\n1234.5\";1234.5\n;\nowe -3; -3 \n\nowe 4;5\n";
    for top in [
        " Question ;BEST ANSWER\n",
        "sep=;\nquestion;best-answer\n",
        "Question;\n;\nQuestion;Best Answer\n",
        "Exported by;Ada, in March\nquestion;best_answer\n",
    ] {
        for separator in [";", "\t"] {
            let text = format!("{top}{rows}").replace(';', separator);
            assert_eq!(ran(&with_tasks("t.csv", &text), "/trial"), clean, "{text}");
        }
    }
}

#[test]
fn a_columns_other_numbers_say_what_its_commas_mean() {
    for rows in [
        "3.5;3,5\n1.234;1,234\n1234;1.234\n-1234.5;−1.234,50 €\n1234.5;1 234,5\n",
        "1234.5;1,234.50\n1234;1,234\n1.234;1.234\n18;$18\n50%;50%\n",
    ] {
        let scores = ran(&with_tasks("t.csv", format!("question;best_answer\n{rows}")), "/scores/right");
        assert_eq!(scores, json!([1, 1, 1, 1, 1]), "{rows}");
    }
}

#[test]
fn what_could_be_misread_is_refused_with_its_cause() {
    for (name, text, cause) in [
        ("t.csv", "question;best_answer\na;1,234\n", "may have decimal commas"),
        ("t.csv", "question;best_answer\na;1.5\nb;2,5\n", "may have decimal commas"),
        ("t.csv", "question,best_answer\na,\"3,5 kg\"\n", "a point for decimals"),
        ("t.csv", "question,best_answer\na,(3)\n", "if it is negative"),
        ("t.csv", "question,best_answer\na,04-Mar\n", "`04-Mar` is not clearly one number"),
        ("t.csv", "question,best_answer\r\na,1,234.50\r\n", "line 2: 3 cells"),
        ("t.csv", "```\nquestion,best_answer\na,1\n```\n", "Markdown"),
        ("t.csv", "ID,question,best_answer\nx,a,1\n x ,b,2\n", "tasks 1 and 2 both have the id `x`"),
        ("t.yaml", "- {question: a, best_answer: 1,234.50}", "a comma cuts `234.50` off"),
        ("t.yaml", "- question: a\n  question: b\n", "give each key once"),
        ("t.yaml", "- {question: a, 1: b, '1': c}", "give each key once"),
        ("t.jsonl", "\"a\"\n{\"question\": \"a\", \"question\": \"b\"}", "line 2: `question` is given twice"),
        ("t.json", "[\"a\",\n{\"a\": {\"b\": 1,\n\"b\": 2}}]", "line 3: `b` is given twice"),
        ("t.json", "[\"a\"\n \"b\"]", "expected `,` or `]` at line 2 column 2"),
        ("t.json", "[\"a\",", "never closed"),
        ("t.json", "[\"a\"] [\"b\"]", "more after the list"),
    ] {
        with_tasks(name, text).troupe(&["check", "s.yaml"]).exits(2).says(cause);
    }
}

#[test]
fn a_key_given_twice_is_an_error_wherever_it_is() {
    let project = with_tasks("t.csv", TABLE);
    project.write("a.spark.md", "---json\n{\"id\": \"a\", \"id\": \"b\"}\n---\n");
    project.write("p.yaml", "rules: [{name: a, level: block, level: allow, match: ls}]");
    project.write("p.json", "{\"tools\": [], \"tools\": [\"shell\"]}");
    for set in [
        "limits={max_turns: 1, max_turns: 2}",
        "agents.a.sparks=[./a.spark.md]",
        "agents.a.preset=p.json",
        "policy=p.yaml",
    ] {
        project.run(&[set]).exits(2).says("give each key once");
    }
}
