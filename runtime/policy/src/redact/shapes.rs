//! The shapes of secrets: a literal anchor to scan for, and a test of the text around it.
//!
//! A test that fails looks at a bounded stretch, or at one that holds no other such anchor, so a scan is linear.

use std::ops::Range;

pub enum Shape {
    /// At least so many letters and digits.
    Plain(usize),
    /// At least so many of those, `-` and `_`, which do not read as words.
    Dashed(usize),
    AwsId,
    AwsSecret,
    Webhook,
    Jwt,
    Authorization,
    Url,
    Pem,
}

use Shape::*;

pub const SHAPES: &[(&str, Shape)] = &[
    ("sk-", Dashed(20)),
    ("ghp_", Plain(30)),
    ("gho_", Plain(30)),
    ("ghu_", Plain(30)),
    ("ghs_", Plain(30)),
    ("ghr_", Plain(30)),
    ("github_pat_", Dashed(30)),
    ("glpat-", Dashed(20)),
    ("glrt-", Dashed(20)),
    ("AKIA", AwsId),
    ("ASIA", AwsId),
    ("_access_key", AwsSecret),
    ("_ACCESS_KEY", AwsSecret),
    ("AccessKey", AwsSecret),
    ("AIza", Dashed(35)),
    ("ya29.", Dashed(30)),
    ("GOCSPX-", Dashed(24)),
    ("xox", Dashed(20)),
    ("xapp-", Dashed(20)),
    ("hooks.slack.com/services/", Webhook),
    ("sk_live_", Plain(16)),
    ("sk_test_", Plain(16)),
    ("rk_live_", Plain(16)),
    ("rk_test_", Plain(16)),
    ("whsec_", Plain(24)),
    ("gsk_", Plain(40)),
    ("hf_", Plain(30)),
    ("npm_", Plain(30)),
    ("pypi-", Dashed(50)),
    ("eyJ", Jwt),
    ("Bearer ", Authorization),
    ("bearer ", Authorization),
    ("Basic ", Authorization),
    ("://", Url),
    ("PRIVATE KEY", Pem),
];

/// How far a test looks before it decides.
const WINDOW: usize = 256;

impl Shape {
    /// The secret at `anchor`, if there is one.
    pub fn span(&self, text: &[u8], anchor: Range<usize>) -> Option<Range<usize>> {
        let (before, after) = (&text[..anchor.start], &text[anchor.end..]);
        let near = &after[..after.len().min(WINDOW)];
        let whole = |length| anchor.start..anchor.end + length;
        let within = |span: Range<usize>| anchor.end + span.start..anchor.end + span.end;
        match *self {
            Authorization => credentials(before, after, text[anchor.clone()] == *b"Basic ").map(within),
            AwsSecret => aws_secret(before, near).map(within),
            Url => password(near).map(within),
            Pem => pem(text, anchor),
            _ if !starts_word(before) => None,
            Plain(least) => (run(near, alphanumeric).len() >= least).then(|| whole(run(after, alphanumeric).len())),
            Dashed(least) => {
                let body = run(near, dashed);
                let slack = text[anchor.clone()] != *b"xox" || body.get(1) == Some(&b'-');
                (body.len() >= least && slack && is_random(body)).then(|| whole(run(after, dashed).len()))
            }
            AwsId => {
                let body = run(near, alphanumeric);
                (body.len() == 16 && !body.iter().any(u8::is_ascii_lowercase)).then(|| whole(16))
            }
            Webhook => {
                Some(run(near, |c| alphanumeric(c) || c == b'/').len()).filter(|n| *n >= 40).map(|n| within(0..n))
            }
            Jwt if before.last().is_some_and(|c| b"-_".contains(c)) => None,
            Jwt => jwt(after).map(whole),
        }
    }
}

fn alphanumeric(c: u8) -> bool {
    c.is_ascii_alphanumeric()
}

fn dashed(c: u8) -> bool {
    alphanumeric(c) || c == b'-' || c == b'_'
}

fn base64(c: u8) -> bool {
    alphanumeric(c) || b"+/=".contains(&c)
}

fn run(text: &[u8], member: impl Fn(u8) -> bool) -> &[u8] {
    &text[..text.iter().take_while(|c| member(**c)).count()]
}

/// The last `most` bytes of `text`, in lower case.
fn tail(text: &[u8], most: usize) -> String {
    String::from_utf8_lossy(&text[text.len().saturating_sub(most)..]).to_lowercase()
}

/// A word also starts after an escape that ends in a letter or a digit: `\n`, `%20` or a terminal's colour.
fn starts_word(before: &[u8]) -> bool {
    match before {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', b'2' | b'3', _] => true,
        [.., b'[' | b';', b'0'..=b'9', b'm'] | [.., b'[' | b';', _, b'0'..=b'9', b'm'] | [.., b'[', b'm'] => true,
        [.., last] => !alphanumeric(*last),
        [] => true,
    }
}

/// Tells `Xy3…` from `learn-compatible-estimators`.
fn is_random(body: &[u8]) -> bool {
    let has = |class: fn(&u8) -> bool| body.iter().any(class);
    (has(u8::is_ascii_digit) && has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase))
        || body
            .split(|c| !alphanumeric(*c))
            .any(|part| part.len() >= 16 || (part.len() >= 10 && part.iter().any(u8::is_ascii_digit)))
}

fn jwt(after: &[u8]) -> Option<usize> {
    let header = run(after, dashed).len();
    let rest = after[header..].strip_prefix(b".").filter(|rest| header >= 10 && rest.starts_with(b"e"))?;
    let claims = run(rest, dashed).len();
    let signature = run(rest[claims..].strip_prefix(b".")?, dashed).len();
    Some(header + claims + signature + 2)
}

fn credentials(before: &[u8], after: &[u8], basic: bool) -> Option<Range<usize>> {
    let value = run(after, |c| dashed(c) || base64(c) || c == b'.' || c == b'~');
    let header = tail(before, 24).contains("authorization");
    let digits = value.iter().any(u8::is_ascii_digit);
    // Without digits, only frequent changes of case tell a token from `YOUR_TOKEN` or `accessToken`.
    let humps = value.windows(2).filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()).count();
    let long = value.len() >= 24 && value.iter().all(|c| alphanumeric(*c));
    let secret = match header {
        true => value.len() >= 8 && (digits || long || humps >= 3 || value.ends_with(b"=")),
        false => !basic && value.len() >= 20 && digits && is_random(value),
    };
    // Tests spell their tokens with words.
    let is_made_up = value.split(|c| !c.is_ascii_alphabetic()).any(|word| {
        ["test", "fake", "dummy", "mock", "example", "token"]
            .iter()
            .any(|made_up| word.eq_ignore_ascii_case(made_up.as_bytes()))
    });
    (secret && !(is_made_up && value.len() < 32)).then_some(0..value.len())
}

/// A key of 40 characters has no shape of its own, so only its label gives it away.
fn aws_secret(before: &[u8], near: &[u8]) -> Option<Range<usize>> {
    let gap = run(near, |c| b" \t\"'\\:=>".contains(&c)).len();
    let length = run(&near[gap..], base64).len();
    (gap > 0 && length >= 40 && tail(before, 6) == "secret").then_some(gap..gap + length)
}

fn password(near: &[u8]) -> Option<Range<usize>> {
    let authority = run(near, |c| c.is_ascii_graphic() && !b"/?#\"'`<>\\".contains(&c));
    let end = authority.iter().rposition(|c| *c == b'@')?;
    let colon = authority[..end].iter().position(|c| *c == b':')?;
    let (user, password) = (&authority[..colon], &authority[colon + 1..end]);
    let placeholders = ["pass", "passwd", "password", "token"];
    let placeholder = password.len() < 4
        || password == user
        || placeholders.iter().any(|word| password.eq_ignore_ascii_case(word.as_bytes()))
        || password.iter().all(|c| b"*xX".contains(c))
        || password.iter().all(|c| c.is_ascii_uppercase() || *c == b'_')
        || matches!(password, [b'$', b'A'..=b'Z' | b'a'..=b'z' | b'_' | b'(', ..] | [b'%', b'(', ..])
        || authority[..end].iter().any(|c| b"{[".contains(c));
    (!placeholder).then_some(colon + 1..end)
}

/// From `-----BEGIN` to the footer, or to the last line of the key where that was cut off.
fn pem(text: &[u8], anchor: Range<usize>) -> Option<Range<usize>> {
    let from = anchor.start.saturating_sub(32);
    let start = from + memchr::memmem::rfind(&text[from..anchor.start], b"-----BEGIN ")?;
    let after = &text[anchor.end..];
    let mut rest = after.strip_prefix(b" BLOCK").unwrap_or(after).strip_prefix(b"-----")?;
    let (mut end, mut fields) = (None, 0);
    loop {
        // Lines may be parted as in a string literal, a comment or a diff.
        while let [b'\\', b'n' | b'r', later @ ..]
        | [b' ' | b'\t' | b'\r' | b'\n' | b'\\' | b'"' | b'\'' | b',' | b'#' | b'>', later @ ..] = rest
        {
            rest = later;
        }
        if let Some(footer) = rest.strip_prefix(b"-----END ") {
            let label = run(footer, |c| c.is_ascii_uppercase() || c == b' ').len();
            let dashes = run(&footer[label..], |c| c == b'-').len().min(5);
            return end.map(|_| start..text.len() - footer.len() + label + dashes);
        }
        let field =
            ["Proc-Type:", "DEK-Info:", "Version:", "Comment:"].iter().any(|name| rest.starts_with(name.as_bytes()));
        let near = &rest[..rest.len().min(WINDOW)];
        let line = if field { run(near, |c| !b"\n\\".contains(&c)) } else { run(rest, base64) };
        rest = &rest[line.len()..];
        // Short words are the key's last line only if the footer follows them, or nothing does.
        let footer_next = || memchr::memmem::find(&rest[..rest.len().min(32)], b"-----END ").is_some();
        let key = line.len() >= 16 || (rest.is_empty() && (end.is_some() || line.starts_with(b"MI")));
        fields += usize::from(field);
        if line.is_empty() || fields > 8 || !(field || key || footer_next()) {
            return end.map(|end| start..end);
        }
        if key && !field {
            end = Some(text.len() - rest.len());
        }
    }
}
