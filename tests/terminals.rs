//! `terminal` steps, on real programs.

use crate::support::{Project, Signal, eventually};
use serde_json::Value;
use std::{fs, path::Path};

const MENU: &str = r#"
import curses

def menu(screen):
    at = 0
    # Curses misses a resize that comes just before it blocks.
    screen.timeout(100)
    while True:
        rows, columns = screen.getmaxyx()
        screen.erase()
        screen.box()
        screen.addstr(1, 2, f"{columns}x{rows}")
        screen.addstr(2, 2, "chosen: " + ["tea", "coffee"][at])
        key = screen.getch()
        at += key == curses.KEY_DOWN
        if key == ord("q"):
            raise SystemExit(3 + at)

curses.wrapper(menu)
"#;

/// A project whose result is that of `step`.
fn project(step: &str) -> Project {
    let project = Project::scripted(
        "m: [Done.]",
        &format!(
            "agents: {{a: {{model: fake/m}}}}\nworkspace: {{copy: files}}\ntasks: [coffee]\nresult: drive\n\
         flow:\n  drive: {{{step}}}\n  tell: a\n\
         graders: {{four: {{run: [test, '{{{{ steps.drive.exit_code }}}}', '=', '4']}}}}"
        ),
    );
    project.write("files/menu.py", MENU);
    project.inherit(&["HOME", "PYENV_"])
}

fn output(project: &Project) -> String {
    project.column("/output")[0].as_str().unwrap().to_owned()
}

#[track_caller]
fn check(step: &str, expected: &str) {
    let project = project(step);
    project.run(&[]).exits(0);
    assert_eq!(output(&project), expected);
}

/// The recording's lines, and all its output.
fn recording(project: &Project, folder: &Path) -> (Vec<Value>, String) {
    let file = format!("terminals/{}/drive-1.cast", project.column("/trial")[0].as_str().unwrap());
    let lines: Vec<Value> =
        fs::read_to_string(folder.join(file)).unwrap().lines().map(|line| line.parse().unwrap()).collect();
    let printed = lines.iter().filter(|line| line[1] == "o").map(|line| line[2].as_str().unwrap()).collect();
    (lines, printed)
}

#[test]
fn a_script_drives_a_full_screen_program() {
    let project = project(
        r#"terminal: [python3, menu.py], size: [30, 6], script: [{expect: 30x6, send: "\e[B"},
           {expect: 'chosen: {{ task.input }}', resize: [20, 4]}, {expect: 20x4}, {send: q}]"#,
    );
    let folder = project.run(&[]).exits(0).folder();
    let screen = "┌──────────────────┐\n│ 20x4             │\n│ chosen: coffee   │\n└──────────────────┘";
    assert_eq!(output(&project), format!("exit code 4\n--- stdout\n{screen}"));
    assert_eq!(project.column("/scores/four")[0], 1.0);

    let (lines, printed) = recording(&project, &folder);
    assert_eq!([&lines[0]["version"], &lines[0]["width"], &lines[0]["height"]], [2, 30, 6]);
    assert!(printed.contains("tea") && lines.iter().any(|line| line[1] == "r" && line[2] == "20x4"));

    project.troupe(&["plan", "s.yaml"]).exits(0).says("python3 menu.py, in a terminal");
    project.troupe(&["replay"]).exits(0);
    project.troupe(&["replay", "latest", "s.yaml", "--set", "flow.drive.size=[40, 6]"]).exits(1).says("+size: 40x6");
    project.troupe(&["rm", folder.to_str().unwrap()]).exits(0);
    assert!(!folder.exists());
}

#[test]
fn an_editor_changes_the_workspace() {
    let project = project(r#"terminal: [vi, note], script: [{expect: '~', send: "i{{ task.input }}\e:wq\r"}]"#);
    if project.sh("command -v vi || true").is_empty() {
        return;
    }
    project.run(&[]).exits(0);
    let trial = project.column("/trial");
    project.troupe(&["show", "latest", "--trial", trial[0].as_str().unwrap()]).exits(0).says("vi note").says("+coffee");
}

#[test]
fn the_terminal_controls_the_program() {
    check(
        r#"terminal: [sh, -c, 'stty -echo; printf is- >/dev/stderr; echo $TERM >/dev/tty; exec cat'], script: [{expect: xterm, send: "\x03"}]"#,
        "killed by signal 2\n--- stdout\nis-xterm-256color",
    );
}

#[test]
fn the_terminal_says_where_its_cursor_is() {
    check(
        r#"terminal: [bash, -c, 'stty -echo; printf "at \033[6n"; read -d R place; echo ${place:2}']"#,
        "exit code 0\n--- stdout\nat 1;4",
    );
}

#[test]
fn a_program_that_outlasts_its_script_is_closed() {
    check(
        r#"terminal: [sh, -c, 'echo name?; cat'], script: [{expect: 'name?', send: Ada}, {expect: Ada}]"#,
        "still open after its script, and was closed\n--- stdout\nname?\nAda",
    );
}

#[test]
fn an_unmet_expect_is_data() {
    let note = "--- stderr\nthe screen never showed \"yes\"";
    check("terminal: [echo, 'no'], script: [{expect: 'yes'}]", &format!("exit code 0\n--- stdout\nno\n{note}"));
    check("terminal: [cat], script: [{expect: 'yes'}], timeout: 1s", &format!("timed out, and was killed\n{note}"));
}

#[test]
fn text_that_scrolls_by_meets_an_expect() {
    let script = "script: [{expect: '123'}, {expect: '11234'}]";
    check(&format!("terminal: [seq, '12000'], size: [9, 2], {script}"), "exit code 0\n--- stdout\n12000");
}

#[test]
fn a_flood_is_bounded() {
    let project = project(r#"terminal: [sh, -c, 'yes "$(seq -s " " 20)" | head -n 50000; echo end']"#);
    let folder = project.run(&[]).exits(0).folder();
    let (lines, printed) = recording(&project, &folder);
    assert!(output(&project).len() < 80 * 24 && output(&project).ends_with("end"));
    assert!(printed.len() < 2_200_000 && printed.ends_with("end") && lines.iter().any(|line| line[1] == "m"));
}

#[test]
fn a_secret_is_kept_from_the_screen_and_the_recording() {
    let project =
        project("terminal: [sh, leak.sh], size: [20, 4]").env("OPENAI_API_KEY", "swordfish-0123456789-marlin");
    // The first wraps over the top of the screen, and the second is cut by a change of colour.
    project.write("files/leak.sh", r"printf 'swordfish-%s-marlin\nswordfish-\033[1m%s-marlin\n' 0123456789 0123456789");
    let folder = project.run(&[]).exits(0).folder();
    assert_eq!(output(&project), "exit code 0\n--- stdout\n[redacted by troupe]\n[redacted by troupe]");
    let (_, printed) = recording(&project, &folder);
    assert!(printed.contains("***") && !printed.contains("sword") && !printed.contains("marlin"), "{printed}");
}

#[test]
fn a_killed_troupe_leaves_no_orphan_and_does_not_run_the_program_again() {
    let nap = format!("86400.{}", std::process::id());
    let project = project(&format!(r#"terminal: [sh, -c, 'trap "" HUP; setsid sleep {nap} & sleep {nap}']"#));
    let naps = || {
        let lines = fs::read_dir("/proc").unwrap().flatten().flat_map(|entry| fs::read(entry.path().join("cmdline")));
        lines.filter(|line| *line == format!("sleep\0{nap}\0").as_bytes()).count()
    };
    let running = project.spawn(&["run", "s.yaml"]);
    eventually("the program to start", || naps() == 2);
    running.signal(Signal::KILL).finish();
    eventually("the program to go", || naps() == 0);
    project.troupe(&["resume", "latest"]).exits(0);
    assert!(output(&project).starts_with("outcome unknown"));
}

#[test]
fn mistakes_are_found_before_the_run() {
    for (step, said) in [
        ("terminal: [vi], size: [80]", "2 to 500 columns"),
        ("terminal: [vi], script: [{}]", "does nothing"),
        ("terminal: [vi], script: [{expcet: x}]", "`expect`"),
        ("terminal: [vi], script: [{send: '{{ task.nope }}'}]", "`task.nope` is not defined"),
        ("run: [vi], script: [{send: x}]", "`script` does not go with `run`"),
    ] {
        project(step).troupe(&["check", "s.yaml"]).exits(2).says(said);
    }
}
