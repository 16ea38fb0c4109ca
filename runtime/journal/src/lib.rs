//! The run folder: the journal, its index and the frozen scenario.
