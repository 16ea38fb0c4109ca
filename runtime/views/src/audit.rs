//! The gate's decisions as a hash chain of their own, for people who do not read journals.

use crate::Run;
use serde::Serialize;
use troupe_journal::Error;
use troupe_session::{Approval, Event, Level, Text};

#[derive(Serialize)]
pub struct AuditLine {
    pub sequence: u64,
    pub time_ms: u64,
    pub trial: String,
    pub step: Text,
    pub round: u32,
    pub tool: Text,
    pub subject: Text,
    pub level: Level,
    pub rule: Text,
    pub why: Text,
    pub approval: Option<Approval>,
    pub permitted: bool,
    pub enforced: bool,
    /// The journal's hash at this decision.
    pub record: String,
    /// The line before's `hash`, or zeros.
    pub previous: String,
    /// BLAKE3 of this line as it is written, without this field.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub hash: String,
}

/// Checks the whole journal, gives each decision to `visit`, and returns the number of records and the last hash.
pub fn audit(run: &Run, mut visit: impl FnMut(AuditLine)) -> Result<(u64, String), Error> {
    let (mut records, mut sequence, mut previous) = (0, 0, "0".repeat(64));
    let last = run.reader.audit(run.folder.is_live(), |record, hash| {
        records += 1;
        let Event::Decided(decision) = record.event else { return };
        sequence += 1;
        let mut line = AuditLine {
            sequence,
            time_ms: record.time_ms,
            trial: record.trial.to_string(),
            step: decision.place.turn.step.clone(),
            round: decision.place.turn.round,
            tool: decision.tool.clone(),
            subject: decision.subject.clone(),
            level: decision.level,
            rule: decision.rule.clone(),
            why: decision.why.clone(),
            approval: decision.approval,
            permitted: decision.permits(),
            enforced: decision.enforced,
            record: hash.to_string(),
            previous: std::mem::take(&mut previous),
            hash: String::new(),
        };
        line.hash = blake3::hash(&serde_json::to_vec(&line).unwrap_or_default()).to_string();
        previous.clone_from(&line.hash);
        visit(line);
    })?;
    Ok((records, last.to_string()))
}
