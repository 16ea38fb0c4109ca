//! What people read of a run, folded from its journal: summary, transcript and exports.

mod audit;
mod compare;
mod export;
mod report;
mod run;
mod summary;
mod text;
mod transcript;

pub use audit::{AuditLine, audit};
pub use compare::{Change, RunComparison, Unmatched};
pub use export::{Export, ExportError, TrialLine};
pub use run::Run;
pub use summary::{Comparison, Counts, Mean, Summary, VariantSummary};
pub use text::{plain, status_word};
pub use transcript::Transcript;
