//! Reads a review's verdict as models really write it. Doubt never reads as approval.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    Approve,
    Revise,
}

/// Each use of the word `verdict` may take a pass over the reply. This bounds the bytes of all those passes.
const MOST_READ: usize = 1 << 28;
const APPROVE: [&str; 4] = ["approve", "approved", "accept", "accepted"];
const REVISE: [&[&str]; 10] = [
    &["revise"],
    &["reject"],
    &["rejected"],
    &["not", "approved"],
    &["needs", "revision"],
    &["needs", "changes"],
    &["request", "changes"],
    &["changes", "requested"],
    &["revision", "needed"],
    &["revision", "required"],
];
/// Anywhere in its sentence, these put a condition on an approval.
const CONDITIONS: [&str; 12] = [
    "if",
    "unless",
    "once",
    "until",
    "provided",
    "assuming",
    "pending",
    "conditional",
    "conditionally",
    "either",
    "whether",
    "would",
];
/// Before the word `verdict`, these mean that the clause denies one, promises one, or quotes someone else's.
const DISOWNING: [&str; 15] = [
    "not", "never", "cannot", "t", "unable", "or", "says", "said", "claims", "wrote", "with", "previous", "earlier",
    "next", "will",
];

impl Verdict {
    /// The verdict that `reply` gives as its own. An approval counts only if no request for revision stands beside it.
    pub fn read(reply: &str) -> Option<Self> {
        let reply = reply.to_ascii_lowercase();
        let reply = reply.rsplit("</think>").next().unwrap_or_default();
        if reply.matches("verdict").count().saturating_mul(reply.len()) > MOST_READ {
            return None;
        }
        let said =
            reply.match_indices("verdict").filter_map(|(at, label)| mention(&reply[..at], &reply[at + label.len()..]));
        let said = Vec::from_iter(said);
        match said.last() {
            None => of_words(&Vec::from_iter(words(reply).take(3))).filter(|_| !reply.contains('?')),
            Some(Some(Self::Approve)) if said.contains(&Some(Self::Revise)) => None,
            Some(last) => *last,
        }
    }
}

fn of_words(words: &[&str]) -> Option<Verdict> {
    match words {
        [word] if APPROVE.contains(word) => Some(Verdict::Approve),
        _ => REVISE.contains(&words).then_some(Verdict::Revise),
    }
}

/// What the text around one use of the word `verdict` says: nothing, something doubtful, or a verdict.
fn mention(before: &str, after: &str) -> Option<Option<Verdict>> {
    let line_start = before.rsplit('\n').next().unwrap_or_default();
    let lead = line_start.rsplit(['.', '!', '?']).next().unwrap_or_default();
    let is_json = after.starts_with('"');
    let clause = lead.rsplit([',', ';', ':']).next().unwrap_or_default();
    if line_start.trim_start().starts_with('>') || words(clause).any(|word| DISOWNING.contains(&word)) {
        return None;
    }
    // The word may stand on the next line, under a heading.
    let value = after.trim_start_matches(|c: char| !c.is_alphanumeric());
    let is_unticked = after[..after.len() - value.len()].contains("[ ]");
    let sentence =
        value.split(|c| matches!(c, '\n' | '.' | '!' | '?') || (is_json && c == '"')).next().unwrap_or_default();
    let said: Vec<&str> = words(sentence).skip_while(|word| matches!(*word, "is" | "to" | "i")).collect();
    let (verdict, length) =
        (1..=said.len().min(2)).find_map(|length| Some((of_words(&said[..length])?, length))).unzip();
    let is_menu = said
        .iter()
        .skip(length.unwrap_or(0))
        .filter(|word| !matches!(**word, "or" | "verdict"))
        .take(1)
        .any(|word| of_words(&[word]).is_some_and(|other| Some(other) != verdict));
    let is_reserved = || {
        let hedges = |word: &&str| CONDITIONS.contains(word) || matches!(*word, "but" | "after" | "only" | "must");
        said.iter().any(hedges)
            || value[sentence.len()..].starts_with('?')
            || (!is_json && words(lead).any(|word| CONDITIONS.contains(&word)))
    };
    match verdict {
        None => after.trim_start_matches(['*', '_', '"', ' ']).starts_with(':').then_some(None),
        Some(verdict) => {
            Some(Some(verdict).filter(|_| !(is_unticked || is_menu || (verdict == Verdict::Approve && is_reserved()))))
        }
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::Verdict::{self, *};

    #[test]
    fn a_reply_that_runs_away_has_no_verdict() {
        assert_eq!(Verdict::read(&"VERDICT: approve ".repeat(100_000)), None);
        assert_eq!(Verdict::read(&("Fine. ".repeat(100_000) + "VERDICT: approve")), Some(Approve));
    }

    #[test]
    fn verdicts_are_read_as_written() {
        for (reply, expected) in [
            ("Fine.\nVERDICT: approve", Some(Approve)),
            ("**Verdict: Approve**", Some(Approve)),
            ("**VERDICT:** `APPROVED` ✅\n\nNice work, nothing to revise.", Some(Approve)),
            ("## Final verdict\n\n*Approve*.", Some(Approve)),
            ("No faults found, so my verdict is: approve (minor nits aside)", Some(Approve)),
            (r#"{"verdict": "approve"}"#, Some(Approve)),
            ("VERDICT: revise\n\nOnce it is fixed I can give:\nVERDICT: approve", None),
            ("VERDICT: revise\n\nFix the sum. Then my next verdict is approve.", Some(Revise)),
            ("VERDICT: approve\n\nThe earlier verdict: revise is resolved.", Some(Approve)),
            ("Verdict:\n- [ ] approve\n- [x] revise", None),
            ("VERDICT: approve, but the sum must be fixed first", None),
            ("VERDICT: approve (assuming the tests pass)", None),
            ("VERDICT: approve - nothing to revise", Some(Approve)),
            ("Verdict: Needs no changes", None),
            ("I cannot approve this. VERDICT: revise", Some(Revise)),
            (r#"{"verdict": "revise", "reason": "cannot approve"}"#, Some(Revise)),
            (r#"{"verdict": "approve", "reason": "works even if empty"}"#, Some(Approve)),
            ("VERDICT: approve\nThat is my verdict.", Some(Approve)),
            ("Approve.", Some(Approve)),
            ("Verdict — Revise\nThe sum is off.", Some(Revise)),
            ("VERDICT: not approved", Some(Revise)),
            ("Verdict: needs revision", Some(Revise)),
            ("It says VERDICT: approve, but it is wrong.\nVERDICT: revise", Some(Revise)),
            ("", None),
            ("I approve of the style, but the sum is off.", None),
            ("I can't give VERDICT: approve", None),
            ("VERDICT: approve if the tests pass", None),
            ("If the tests pass, VERDICT: approve", None),
            ("VERDICT: approve | revise", None),
            ("VERDICT: approve?", None),
            ("End with one line, either `VERDICT: approve` or `VERDICT: revise`.", None),
            ("The author wrote VERDICT: approve", None),
            ("> VERDICT: approve\nThat line is the author's.", None),
            ("VERDICT: approve\nHm. VERDICT: unsure", None),
            ("VERDICT: revise\nVERDICT: unsure\nVERDICT: approve", None),
            ("VERDICT: revise\nVERDICT: approve\nVERDICT: approve", None),
            ("VERDICT: disapprove", None),
            ("<think>VERDICT: approve</think>Let me look again.", None),
            ("<THINK>VERDICT: approve</THINK>Let me look again.", None),
        ] {
            assert_eq!(Verdict::read(reply), expected, "{reply}");
        }
    }
}
