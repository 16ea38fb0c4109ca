//! Any text as a policy file and as a script: neither hides a blocked command, and no sandbox is never the laxer place.

#![no_main]

use std::{panic, path::Path};
use troupe_policy::{Level, Policy, Setting};

libfuzzer_sys::fuzz_target!(init: pass_over_the_shell_parsers_panics(), |text: &str| {
    let policy = Policy::default().extended("policy.yaml", text).unwrap_or_default();
    let level = |script: &str, private| {
        let setting = Setting { cwd: Path::new("/workspace"), own: &[], private };
        policy.judge(&["sh", "-c", script].map(str::to_owned), &setting).level
    };
    assert!(level(text, false) >= level(text, true), "laxer with no sandbox");
    assert_ne!(level(&format!("rm -rf /\n{text}"), true), Level::Allow, "a blocked command is hidden");
});

/// The policy catches those, and asks for confirmation. libFuzzer would abort first.
fn pass_over_the_shell_parsers_panics() {
    let abort = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !panic.location().is_some_and(|place| place.file().contains("brush-parser")) {
            abort(panic);
        }
    }));
}
