//! Says why YAML could not be read, and how to mend it.

use super::{
    DEEPEST,
    parse::{MOST_ALIASED, MOST_NODES, MOST_TEXT},
};
use crate::Problem;
use serde_saphyr::{Error, UserMessageFormatter, budget::BudgetBreach};

pub fn explain(name: &str, text: &str, error: &Error) -> Problem {
    let message = error.without_snippet().render_with_formatter(&UserMessageFormatter);
    let too_deep = || {
        Problem::new(format_args!("{name} is nested over the limit of {DEEPEST} levels"))
            .help("look for a bracket that is never closed")
    };
    let too_large = |limit: String| {
        Problem::new(format_args!("{name}, with its aliases written out, is over the limit of {limit}"))
            .help("keep many or large tasks in a .jsonl file, and do not nest aliases")
    };
    let invalid = |help| Problem::new(format_args!("{name} is not valid YAML: {message}")).help(help);
    match error.original_error() {
        Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => too_deep(),
        _ if message.starts_with("recursion limit") => too_deep(),
        Error::Budget {
            breach: BudgetBreach::ScalarBytes { .. } | BudgetBreach::RecordedAnchorBytes { .. }, ..
        } => too_large(format!("{} MiB of text", MOST_TEXT >> 20)),
        Error::AliasReplayLimitExceeded { .. } => too_large(format!("{MOST_ALIASED} repeated nodes")),
        Error::Budget { .. } => too_large(format!("{MOST_NODES} nodes")),
        Error::DuplicateMappingKey { .. } => invalid("give each key once"),
        Error::MultipleDocuments { .. } => invalid("remove the line `---`, and start each item of a list with `- `"),
        _ if text.trim_start().starts_with("```") => invalid("remove the lines with ``` around it"),
        _ if text.contains(":\u{a0}") || text.contains("\n\u{a0}") => {
            invalid("it has no-break spaces, as text from a web page does: replace them with plain ones")
        }
        _ => invalid("indent with spaces, and quote text that holds `: ` or `{{`"),
    }
}
