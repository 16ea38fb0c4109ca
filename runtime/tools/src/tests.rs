//! Calls the tools as a model would, on a small folder.

use crate::*;
use serde_json::{Value, json};
use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};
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
    fn text(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.files.path().join(path)).ok()
    }

    fn call(&self, tool: &str, arguments: Value) -> Result<String, String> {
        match built_in().iter().find(|known| *known.spec().name == *tool).unwrap().request(&arguments.to_string())? {
            Request::Files { work, .. } => work(&self.files),
            _ => unreachable!(),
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

#[test]
fn writing_stays_inside() {
    let fixture = fixture();
    symlink("../planted", fixture.files.path().join("dangling")).unwrap();
    for path in ["../secret", "escape", "up/secret", "up/new/file", "dangling"] {
        assert!(fixture.call("write_file", json!({"path": path, "content": "x"})).is_err(), "{path}");
        assert!(fixture.call("edit_file", json!({"path": path, "old": "needle", "new": "x"})).is_err(), "{path}");
    }
    assert_eq!(fs::read_dir(fixture.files.path().join("..")).unwrap().count(), 2);
    assert_eq!(fixture.text("../secret").unwrap(), "needle");
    fixture.call("write_file", json!({"path": "alias", "content": "through"})).unwrap();
    assert_eq!(fixture.text("src/a.py").unwrap(), "through");
}

#[test]
fn an_edit_needs_one_match_and_keeps_modes_and_line_endings() {
    let fixture = fixture();
    fixture.call("write_file", json!({"path": "new/run", "content": "a\r\nb\r\na\r\n"})).unwrap();
    let path = fixture.files.path().join("new/run");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o750)).unwrap();
    let edit = |old: &str, new: &str| fixture.call("edit_file", json!({"path": "new/run", "old": old, "new": new}));
    assert!(edit("a", "c").unwrap_err().contains("2 times") && edit("z", "c").unwrap_err().contains("not in"));
    assert!(edit("b", troupe_policy::MARKER).unwrap_err().contains("redacted"));
    edit("a\nb", "c\nd").unwrap();
    assert_eq!(
        (fixture.text("new/run").unwrap(), path.metadata().unwrap().permissions().mode() & 0o777),
        ("c\r\nd\r\na\r\n".into(), 0o750)
    );
}

#[test]
fn a_patch_applies_in_either_form() {
    let unified = "diff --git a/src/a.py b/src/a.py\nindex 1..2\n--- a/src/a.py\n+++ b/src/a.py\n@@ -7,9 +7,9 @@\n one\n-needle\n+-- two\n three\n\
        --- /dev/null\n+++ b/made/b.txt\n@@ -0,0 +1 @@\n+made\n--- a/src/keep.log\n+++ /dev/null\n@@ -1 +0,0 @@\n-kept\n\\ No newline at end of file\n";
    let enveloped = "*** Begin Patch\n*** Update File: src/a.py\n@@ one\n-needle\n+-- two\n*** Add File: made/b.txt\n+made\n\
        *** Delete File: src/keep.log\n*** End Patch";
    for patch in [unified, enveloped] {
        let fixture = fixture();
        fixture.call("apply_patch", json!({"patch": patch})).unwrap();
        let texts = ["src/a.py", "made/b.txt", "src/keep.log"].map(|path| fixture.text(path));
        assert_eq!(texts, [Some("one\n-- two\nthree\n".into()), Some("made\n".into()), None]);
    }
}

#[test]
fn a_patch_that_fails_anywhere_changes_nothing() {
    let good = "*** Update File: src/a.py\n-one\n+1\n*** Add File: made/b.txt\n+b\n*** Delete File: src/keep.log\n";
    for (bad, expected) in [
        ("*** Update File: long\n-no such line\n+x\n", "hunk 1 of long"),
        ("*** Add File: up/c.txt\n+c\n", "outside the workspace"),
        // This one is found only when the files before it have been written.
        ("*** Add File: made/b.txt/c.txt\n+c\n", "made/b.txt/c.txt"),
    ] {
        let fixture = fixture();
        let before = fixture.call("list_files", json!({}));
        let error = fixture
            .call("apply_patch", json!({"patch": format!("*** Begin Patch\n{good}{bad}*** End Patch")}))
            .unwrap_err();
        assert!(error.contains(expected), "{error}");
        assert_eq!(
            (fixture.call("list_files", json!({})), fixture.text("src/a.py").unwrap()),
            (before, "one\nneedle\nthree\n".into())
        );
        assert!(!fixture.files.path().join("made").exists());
    }
}

#[test]
fn hunks_land_where_their_writer_meant() {
    let text = "\u{feff}def f():\n    return 1\n\ndef g():\n    return 1\n";
    for (hunks, expected) in [
        (
            "@@ -1,1 +1,1 @@ def g():\n-    return 1\n+    return 2",
            Ok("f():\n    return 1\n\ndef g():\n    return 2\n"),
        ),
        ("@@\n-    return 1\n+    return 2\n*** End of File", Ok("f():\n    return 1\n\ndef g():\n    return 2\n")),
        (
            "@@\n-    return 1\n+    return 2\n \n@@\n-def g():\n+def h():",
            Ok("f():\n    return 2\n\ndef h():\n    return 1\n"),
        ),
        ("@@\n-def g():\n+def h():\n@@\n-def f():\n+def e():", Ok("e():\n    return 1\n\ndef h():\n    return 1\n")),
        ("@@\n-    return 1\n+    return 2", Err("matches in 2 places")),
        ("@@ def z():\n+    pass", Err("is not there")),
    ] {
        let fixture = fixture();
        fixture.call("write_file", json!({"path": "p", "content": text})).unwrap();
        let applied = fixture.call("apply_patch", json!({"patch": format!("--- p.orig\n+++ p\n{hunks}\n")}));
        match expected {
            Ok(rest) => assert_eq!(applied.map(|_| fixture.text("p").unwrap()), Ok(format!("\u{feff}def {rest}"))),
            Err(fault) => assert!(applied.unwrap_err().contains(fault)),
        }
    }
    let fixture = fixture();
    assert!(
        fixture.call("apply_patch", json!({"patch": "--- a/src/a.py\n+++ /dev/null\n@@ -1 +0,0 @@\n-one\n"})).is_err()
    );
    fixture
        .call("apply_patch", json!({"patch": "*** Begin Patch\n*** Add File: n\n+a\n\n+b\n\n*** End Patch"}))
        .unwrap();
    assert_eq!(fixture.text("n").unwrap(), "a\n\nb\n");
}
