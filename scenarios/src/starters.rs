//! The commented scenarios that `troupe init` writes.

/// Each starter's name and text. The first is the default.
pub const STARTERS: [(&str, &str); 4] = [
    ("plan-execute-review", include_str!("../starters/plan-execute-review.yaml")),
    ("debate", include_str!("../starters/debate.yaml")),
    ("coding", include_str!("../starters/coding.yaml")),
    ("ci-gate", include_str!("../starters/ci-gate.yaml")),
];
