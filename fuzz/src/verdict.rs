//! Any reply: its case makes no difference, and nothing in it turns a request for revision into an approval.

#![no_main]

use troupe_session::Verdict;

libfuzzer_sys::fuzz_target!(|reply: &str| {
    let verdict = Verdict::read(reply);
    assert_eq!(Verdict::read(&reply.to_ascii_uppercase()), verdict, "in capitals");
    assert_eq!(Verdict::read(&reply.replace('\n', "\r\n")), verdict, "with CRLF");
    assert_ne!(Verdict::read(&format!("{reply}\n\nVERDICT: revise")), Some(Verdict::Approve), "before a revise");
    if !reply.to_ascii_lowercase().contains("</think>") {
        assert_ne!(Verdict::read(&format!("VERDICT: revise\n\n{reply}")), Some(Verdict::Approve), "after a revise");
    }
});
