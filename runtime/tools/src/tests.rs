//! Calls the tools as a model would, on a small folder.

use crate::*;
use serde_json::{Value, json};
use std::{fs, os::unix::fs::symlink};
use troupe_workspace::Files;

struct Fixture {
    files: Files,
    _scratch: tempfile::TempDir,
}

fn fixture() -> Fixture {
    let scratch = tempfile::tempdir().unwrap();
    let inside = scratch.path().join("inside");
    let long: String = (1..=20_000).map(|line| format!("line {line}\n")).collect();
    for (path, text) in [
        ("../secret", "needle"),
        (".gitignore", "*.log\n/build\n"),
        ("src/.gitignore", "!keep.log\n"),
        ("src/a.py", "one\nneedle\nthree\n"),
        ("src/keep.log", "kept"),
        ("src/drop.log", "needle"),
        ("build/out", "needle"),
        ("blob", "needle\0"),
        ("long", &long),
    ] {
        fs::create_dir_all(inside.join(path).parent().unwrap().to_str().unwrap().trim_end_matches("/..")).unwrap();
        fs::write(inside.join(path), text).unwrap();
    }
    symlink("../secret", inside.join("escape")).unwrap();
    symlink(scratch.path(), inside.join("up")).unwrap();
    symlink("src/a.py", inside.join("alias")).unwrap();
    Fixture { files: Files::open(&inside).unwrap(), _scratch: scratch }
}

impl Fixture {
    fn call(&self, tool: &str, arguments: Value) -> Result<String, String> {
        match built_in().iter().find(|known| *known.spec().name == *tool).unwrap().request(&arguments.to_string())? {
            Request::Glance(work) | Request::Read(work) => work(&self.files),
        }
    }
}

#[test]
fn reading_stays_inside() {
    let fixture = fixture();
    let outside = fixture.files.path().with_file_name("secret");
    for path in ["../secret", "src/../../secret", "escape", "up/secret", "up", outside.to_str().unwrap()] {
        for (tool, arguments) in [
            ("read_file", json!({"path": path})),
            ("list_files", json!({"path": path})),
            ("search", json!({"path": path, "pattern": "."})),
        ] {
            let refusal = fixture.call(tool, arguments).unwrap_err();
            assert!(refusal.contains("outside the workspace"), "{tool} {path}: {refusal}");
        }
    }
    for path in ["alias", "./src/a.py", fixture.files.path().join("src/a.py").to_str().unwrap()] {
        assert_eq!(fixture.call("read_file", json!({"path": path})).unwrap(), "one\nneedle\nthree\n");
    }
}

#[test]
fn listing_and_searching_follow_gitignore() {
    let fixture = fixture();
    assert_eq!(fixture.call("list_files", json!({"path": "src"})).unwrap(), "src/.gitignore\nsrc/a.py\nsrc/keep.log");
    assert_eq!(fixture.call("list_files", json!({"glob": "*.py"})).unwrap(), "src/a.py");
    assert_eq!(fixture.call("list_files", json!({"path": "build"})).unwrap(), "build/out");
    assert_eq!(fixture.call("search", json!({"pattern": "ne+dle"})).unwrap(), "src/a.py:2:needle");
    assert!(fixture.call("search", json!({"pattern": "line"})).unwrap().ends_with("narrow the path or the glob …]"));
}

#[test]
fn a_long_file_comes_in_pages_that_join_up() {
    let fixture = fixture();
    let page = fixture.call("read_file", json!({"path": "long"})).unwrap();
    let next: usize = page.rsplit("offset ").next().unwrap().trim_end_matches(" …]").parse().unwrap();
    assert!(page.len() <= MAX_OUTPUT && page.contains(&format!("line {}\n[…", next - 1)));
    assert_eq!(
        fixture.call("read_file", json!({"path": "long", "offset": next, "limit": 1})).unwrap(),
        format!("line {next}\n")
    );
}

#[test]
fn mistakes_are_explained() {
    let fixture = fixture();
    for (arguments, expected) in [
        (json!({"file": "a"}), "unknown field `file`"),
        (json!({"path": "none"}), "none does not exist"),
        (json!({"path": "src"}), "src is a folder"),
        (json!({"path": "blob"}), "binary file"),
        (json!({"path": "alias", "offset": 9}), "only 3 lines"),
    ] {
        let error = fixture.call("read_file", arguments).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}
