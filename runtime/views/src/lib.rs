//! What people read of a run, folded from its journal: summary, transcript and exports.
