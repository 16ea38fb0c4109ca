//! Reads a review's verdict as models really write it. Doubt never reads as approval.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    Approve,
    Revise,
}

const APPROVE: [&str; 4] = ["approve", "approved", "accept", "accepted"];
const REVISE: [&str; 9] =
    ["revise", "revised", "revision", "revisions", "reject", "rejected", "needs", "request", "changes"];
const CONDITIONS: [&str; 12] = [
    "if",
    "unless",
    "once",
    "until",
    "provided",
    "pending",
    "either",
    "whether",
    "would",
    "after",
    "only",
    "conditionally",
];
/// Before the word `verdict`, these mean that the clause denies one or quotes someone else's.
const DISOWNING: [&str; 13] =
    ["not", "never", "cannot", "t", "unable", "or", "says", "said", "claims", "wrote", "with", "previous", "earlier"];

impl Verdict {
    /// The last verdict that `reply` gives as its own.
    pub fn read(reply: &str) -> Option<Self> {
        let reply = reply.rsplit("</think>").next().unwrap_or_default().to_ascii_lowercase();
        for (at, label) in reply.rmatch_indices("verdict") {
            let before = reply[..at].rsplit('\n').next().unwrap_or_default();
            let after = &reply[at + label.len()..];
            // The word may stand on the next line, under a heading.
            let line = after.trim_start_matches(|c: char| !c.is_alphanumeric()).lines().next().unwrap_or_default();
            let mut said = words(line).skip_while(|word| matches!(*word, "is" | "to" | "i"));
            match said.next() {
                Some(word) if APPROVE.contains(&word) => return is_unreserved(before, line).then_some(Self::Approve),
                Some("not") if said.next().is_some_and(|word| APPROVE.contains(&word)) => return Some(Self::Revise),
                Some(word) if REVISE.contains(&word) => {
                    let is_menu =
                        words(before).chain(words(first_sentence(line)).take(4)).any(|word| word == "approve");
                    return (!is_menu || words(line).any(|word| word == "not")).then_some(Self::Revise);
                }
                _ if after.trim_start_matches(['*', '_', '"', ' ']).starts_with(':') => return None,
                _ => {}
            }
        }
        match words(&reply).take(2).collect::<Vec<_>>()[..] {
            [word] if APPROVE.contains(&word) && !reply.contains('?') => Some(Self::Approve),
            [word] if REVISE.contains(&word) => Some(Self::Revise),
            _ => None,
        }
    }
}

/// Whether an approval is free of quotation, denial, conditions and alternatives.
fn is_unreserved(before: &str, line: &str) -> bool {
    let sentence = before.rsplit(['.', '!', '?']).next().unwrap_or_default();
    let clause = sentence.rsplit([',', ';', ':']).next().unwrap_or_default();
    let rest = first_sentence(line);
    let reserves = |word: &str| CONDITIONS[..8].contains(&word) || matches!(word, "revise" | "reject");
    !before.trim_start().starts_with('>')
        && !words(clause).any(|word| DISOWNING.contains(&word))
        && !words(sentence).any(|word| CONDITIONS[..9].contains(&word))
        && !words(rest).any(reserves)
        && !words(rest).nth(1).is_some_and(|word| CONDITIONS.contains(&word) || matches!(word, "or" | "is" | "was"))
        && !line[rest.len()..].starts_with('?')
}

fn first_sentence(line: &str) -> &str {
    line.split(['.', '!', '?']).next().unwrap_or_default()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::Verdict::{self, *};

    #[test]
    fn verdicts_are_read_as_written() {
        for (reply, expected) in [
            ("Fine.\nVERDICT: approve", Some(Approve)),
            ("**Verdict: Approve**", Some(Approve)),
            ("**VERDICT:** `APPROVED` ✅\n\nNice work, nothing to revise.", Some(Approve)),
            ("## Final verdict\n\n*Approve*.", Some(Approve)),
            ("No faults found, so my verdict is: approve (minor nits aside)", Some(Approve)),
            (r#"{"verdict": "approve"}"#, Some(Approve)),
            ("VERDICT: revise at first sight.\nOn reflection:\nVERDICT: approve", Some(Approve)),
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
            ("VERDICT: disapprove", None),
            ("<think>VERDICT: approve</think>Let me look again.", None),
        ] {
            assert_eq!(Verdict::read(reply), expected, "{reply}");
        }
    }
}
