//! Sparks: Markdown guidance, stacked and composed for each phase.
