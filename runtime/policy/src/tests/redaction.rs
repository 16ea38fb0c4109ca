//! What the redactor removes and what it leaves. The tokens are made up, and built here so that scanners pass them.

use crate::{MARKER, Redactor};
use std::borrow::Cow;

fn noise(length: usize) -> String {
    "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7".chars().cycle().take(length).collect()
}

/// `secret` goes where `frame` has `§`, and only it must be replaced.
#[track_caller]
fn check(frame: &str, secret: &str) {
    assert_eq!(Redactor::default().redact(&frame.replace('§', secret)), frame.replace('§', MARKER));
}

#[test]
fn tokens_are_redacted() {
    let prefixes =
        "sk- sk-proj- sk-ant-api03- ghp_ ghs_ github_pat_ glpat- AIza ya29. xoxb- sk_live_ whsec_ hf_ npm_ pypi-";
    let mut tokens: Vec<_> = prefixes.split(' ').map(|prefix| format!("{prefix}{}", noise(60))).collect();
    tokens.push(format!("AKIA{}", noise(16).to_uppercase()));
    tokens.push(format!("eyJ{0}.eyJ{0}.{0}", noise(20)));
    for token in tokens {
        for frame in ["§", "KEY=§\n", "é\"§\"é and §", r"a\n§\n", "\x1b[32m§\x1b[0m"] {
            check(frame, &token);
        }
    }
}

#[test]
fn labelled_secrets_are_redacted() {
    for frame in ["aws_secret_access_key = §", "AWS_SECRET_ACCESS_KEY='§'", r#"{"SecretAccessKey": "§"}"#] {
        check(frame, &noise(40));
    }
    check("-H 'Authorization: Bearer §' x", &noise(12));
    check("authorization: Basic §\r\n", &noise(12));
    check("postgres://app:§@db:5432/a", "hunter2");
    check("redis://:§@db", "p@ss%20word");
}

#[test]
fn private_keys_are_redacted_even_when_cut_off() {
    let (head, foot) = ("-----BEGIN RSA PRIVATE KEY-----", "-----END RSA PRIVATE KEY-----");
    for end in ["\n", "\r\n", r"\n", "\n    "] {
        check("a\n§\nb", &[head, &noise(64), &noise(64), "AB==", foot].join(end));
        check("a\n§", &[head, &noise(64), &noise(5)].join(end));
    }
    check("§", &[head, "Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,00", "", &noise(64), foot].join("\n"));
    check("§\n[output cut]", &[head, &noise(64)].join("\n"));
}

#[test]
fn configured_secrets_are_redacted_unless_they_are_placeholders() {
    let redactor = Redactor::new(["none", "", "correct horse", "horse battery\n"].map(String::from));
    assert_eq!(redactor.redact("none: correct horse battery!"), format!("none: {MARKER}!"));
}

#[test]
fn source_code_is_left_alone() {
    let source = r#"
        token = get_token(); password: String, task-sk-learn-compatible-estimators sk-learn-compatible-estimators-v2
        Authorization: Bearer {token} "Authorization": "Bearer test-token-123" "Authorization: Bearer $TOKEN" Authorization: Bearer YOUR_API_TOKEN
        postgres://user:${PASS}@db https://user:password@host http://localhost:8000/@scope ssh://git@host:22
        3f786850e387550fdab836ed7e6dc881de23001b 123e4567-e89b-12d3-a456-426614174000 npm_config_user_agent
        hf_hub_download aws_secret_access_key = credentials.secret_access_key; Basic authentication
        if line == "-----BEGIN PRIVATE KEY-----" { start() }
        ["-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----"]
    "#;
    assert!(matches!(Redactor::default().redact(source), Cow::Borrowed(_)), "{}", Redactor::default().redact(source));
}

#[test]
fn near_misses_do_not_take_quadratic_time() {
    for piece in ["sk-", "eyJ", "-eyJ", "eyJa.", "://a:", "Bearer ", "-----BEGIN PRIVATE KEY-----\nComment: "] {
        Redactor::default().redact(&piece.repeat(20_000));
    }
}
