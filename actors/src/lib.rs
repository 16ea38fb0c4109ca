//! The supervised actors that carry out a run.
