//! Any text as a spark or a skill: line endings make no difference, and a fault names a line that exists.

#![no_main]

use troupe_sparks::Spark;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let text = text.replace('\r', "");
    for parse in [Spark::parse, Spark::parse_skill, |text: &str| Ok(Spark::general("a", text))] {
        let spark = parse(&text);
        assert_eq!(parse(&text.replace('\n', "\r\n")), spark);
        assert_eq!(parse(&text.replace('\n', "\r")), spark);
        match spark {
            Ok(spark) => assert!(!spark.id.trim().is_empty()),
            Err(error) => assert!((1..=text.lines().count().max(1)).contains(&error.line)),
        }
    }
});
