//! The sparks that ship with troupe.

/// Each spark's name and text.
pub const BUNDLED: [(&str, &str); 7] = [
    ("analyst", include_str!("../bundled/analyst.spark.md")),
    ("coding", include_str!("../bundled/coding.spark.md")),
    ("operator", include_str!("../bundled/operator.spark.md")),
    ("orchestrator", include_str!("../bundled/orchestrator.spark.md")),
    ("planning", include_str!("../bundled/planning.spark.md")),
    ("research", include_str!("../bundled/research.spark.md")),
    ("reviewer", include_str!("../bundled/reviewer.spark.md")),
];

#[test]
fn each_parses_under_its_own_name() {
    for (name, text) in BUNDLED {
        assert_eq!(&*crate::Spark::parse(text).unwrap().id, name);
    }
}
