//! The gate's rules: which commands may run, and which text may not leave.
