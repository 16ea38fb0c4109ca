//! Coding CLIs as agents: over ACP, and Amp's stream of JSON.
