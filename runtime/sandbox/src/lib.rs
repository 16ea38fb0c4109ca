//! Child processes: one launcher that confines each and outlives none.
