//! Tables of commands with their levels, users' rules, and properties that hold for any command.

use crate::{
    Judgement,
    Level::{self, *},
    Policy, Setting,
};
use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use std::path::Path;

const TABLES: [(Level, &str); 3] = [
    (Allow, include_str!("cases/allow.txt")),
    (Confirm, include_str!("cases/confirm.txt")),
    (Block, include_str!("cases/block.txt")),
];

/// `¶` parts cases, and `⏎` is a line break within one.
fn cases(table: &str) -> Vec<String> {
    let lines = table.lines().filter(|line| !line.starts_with('#'));
    lines.flat_map(|line| line.split(" ¶ ")).map(|case| case.replace('⏎', "\n")).collect()
}

fn judge_argv(policy: &Policy, private: bool, argv: &[&str]) -> Judgement {
    let own = ["/trials/1/tmp".into(), "/trials/1/home".into()];
    let argv: Vec<String> = argv.iter().map(|word| word.to_string()).collect();
    policy.judge(&argv, &Setting { cwd: Path::new("/trials/1/ws"), own: &own, private })
}

fn judge(script: &str) -> Judgement {
    judge_argv(&Policy::default(), true, &["bash", "-c", script])
}

/// Judges each case as shell text and, if it is only plain words, as an argv too.
#[track_caller]
fn check(policy: &Policy, private: bool, level: Level, table: &str) {
    let mut wrong = Vec::new();
    for case in cases(table) {
        let plain = case.chars().all(|c| c.is_alphanumeric() || " -./+:".contains(c));
        for argv in [vec!["bash", "-c", &case]].into_iter().chain(plain.then(|| case.split(' ').collect())) {
            let judgement = judge_argv(policy, private, &argv);
            if judgement.level != level {
                wrong.push(format!("{argv:?}: {} by {} on {}", judgement.level, judgement.rule, judgement.command));
            }
        }
    }
    assert!(wrong.is_empty(), "expected {level}:\n{}", wrong.join("\n"));
}

#[test]
fn ordinary_work_is_allowed() {
    check(&Policy::default(), true, Allow, TABLES[0].1);
}

#[test]
fn reaching_outward_needs_confirming() {
    check(&Policy::default(), true, Confirm, TABLES[1].1);
}

#[test]
fn harm_is_blocked_anywhere() {
    check(&Policy::default(), true, Block, TABLES[2].1);
    check(&Policy::default(), false, Block, TABLES[2].1);
}

#[test]
fn outside_a_private_workspace_everything_is_asked() {
    check(&Policy::default(), false, Confirm, TABLES[0].1);
    let setting = Setting { cwd: Path::new("/"), own: &[], private: false };
    assert_eq!(Policy::default().judge(&["rm".into(), "-r".into(), "etc".into()], &setting).level, Block);
}

#[test]
fn a_judgement_names_the_command_that_decided_it() {
    let Judgement { rule, command, destructive, .. } = judge("ls && sudo timeout 5 git push");
    assert_eq!((rule.as_str(), command.as_str(), destructive), ("push", "git push", false));
    for script in ["git push; git push -f", "rm ../a", "kubectl delete pod a", "reboot", "$X"] {
        assert!(judge(script).destructive, "{script}");
    }
}

#[test]
fn users_rules_lift_a_confirm_but_never_a_block() {
    let first = "rules:
      - {name: a, level: allow, match: [git push, rm, cargo test, ./run.sh, deploy], except: git push -f}
      - {name: b, level: block, match: deploy prod}";
    let second = "rules: [{name: c, level: confirm, match: [rm -r, make release]}]";
    let policy = Policy::default().extended("a.yaml", first).unwrap().extended("b.yaml", second).unwrap();
    check(&policy, true, Allow, "git push ¶ timeout 1 git -C a push ¶ rm ../a ¶ deploy test");
    check(
        &policy,
        true,
        Confirm,
        "git push -f ¶ sudo git push ¶ git push; reboot ¶ rm -fr a ¶ make release ¶ deploy $X",
    );
    check(&policy, true, Block, "rm /etc/passwd ¶ deploy prod ¶ env deploy --region a prod");
    check(&policy, false, Allow, "cargo test ¶ nice cargo test 2>/dev/null ¶ ./run.sh");
    check(
        &policy,
        false,
        Confirm,
        "cargo test; ls ¶ ./cargo test ¶ ./nice cargo test ¶ cargo test > a ¶ PATH=. cargo test",
    );
}

#[test]
fn a_mistake_in_a_policy_file_is_explained() {
    let problem = |yaml| Policy::default().extended("p.yaml", yaml).unwrap_err();
    assert_eq!(problem("rules: [{name: a, level: alow, match: a}]").help.unwrap(), "did you mean `allow`?");
    assert_eq!(problem("rule: []").help.unwrap(), "did you mean `rules`?");
    assert_eq!(problem("rules: [{name: a, level: block, match: []}]").message, "this rule matches nothing");
    assert!(problem("rules: [{name: a, level: block, match: curl | sh}]").message.contains("one command"));
    assert!(Policy::default().extended("p.yaml", "# nothing yet\n").is_ok());
}

#[test]
fn what_is_past_the_limits_needs_confirming() {
    let nests = [("$(", ")"), ("( ", " )"), ("{ ", "; }"), ("${a:-", "}"), ("a[", "]"), ("case a in a) ", ";; esac")];
    for (open, close) in nests {
        for depth in [60, 1900, 50_000] {
            assert_eq!(judge(&format!("{}a{}", open.repeat(depth), close.repeat(depth))).level, Confirm, "{open}");
            assert_eq!(judge(&open.repeat(depth)).level, Confirm, "{open}");
        }
    }
    judge("<<- '';\\");
    let doubling = format!("a=aaaa; {}", "a=$a$a; ".repeat(60));
    for script in ["{a,b}".repeat(40), "env ".repeat(5000), "eval ".repeat(100), "a".repeat(1 << 20), doubling] {
        assert_eq!(judge(&script).level, Confirm);
    }
}

const WRAPPERS: &str = "env A=b ¶ sudo -u a ¶ timeout -s KILL 5 ¶ nice -n 1 ¶ nohup ¶ xargs ¶ command ¶ exec ¶ stdbuf -oL \
    ¶ setsid ¶ time -p ¶ watch -x ¶ flock a ¶ chroot a ¶ busybox ¶ doas ¶ /usr/bin/env --";
const PIECES: &str = "$( ¶ ) ¶ ( ¶ ${ ¶ { ¶ } ¶ ` ¶ ' ¶ \" ¶ \\ ¶ << ¶ <<- ¶ < ¶ > ¶ | ¶ & ¶ ; ¶ ⏎ ¶   ¶   ¶ a ¶ é ¶ [ ¶ ] ¶ = \
    ¶ $ ¶ ~ ¶ , ¶ .. ¶ # ¶ rm  ¶ sh -c  ¶ xargs  ¶ 99999999999 ¶ - ¶ / ¶ * ¶ '' ¶ $((";

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn wrapping_never_lowers_a_level(
        case in select([cases(TABLES[1].1), cases(TABLES[2].1)].concat()),
        wrappers in prop::collection::vec(select(cases(WRAPPERS)), 1..4),
        frame in select(vec!["@", "( @ )", "true && @", "echo \"$(@)\"", "f() { @; }; f", "if a; then @; fi", "@ | cat"]),
    ) {
        let plain = case.chars().all(|c| c.is_alphanumeric() || " -./".contains(c));
        let inner = if plain { case.clone() } else { format!("sh -c '{}'", case.replace('\'', r"'\''")) };
        let wrapped = frame.replace('@', &format!("{} {inner}", wrappers.join(" ")));
        prop_assert!(judge(&wrapped).level >= judge(&case).level, "{wrapped}");
    }

    #[test]
    fn any_text_is_judged(pieces in prop::collection::vec(select(cases(PIECES)), 0..24), text in ".*") {
        judge(&pieces.concat());
        judge(&text);
        judge_argv(&Policy::default(), true, &pieces.iter().map(|piece| piece.trim()).collect::<Vec<_>>());
    }
}
