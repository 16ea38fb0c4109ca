//! The catalog's entries as clients see them.

use crate::{
    catalog::{Entry, RunEntry},
    channels::{CHAT, SESSION},
    timestamp,
};
use ahp_types::state::SessionStatus;
use serde_json::{Value, json};
use std::path::Path;
use troupe_session::Status;

pub fn status(entry: &Entry) -> &'static str {
    match entry.status {
        _ if entry.waiting > 0 => "waiting",
        Status::Running if entry.trial.is_none() => "new",
        Status::Running if entry.is_live => "running",
        status => troupe_views::status_word(status),
    }
}

pub fn session(entry: &Entry) -> Value {
    let bits = match status(entry) {
        "waiting" => SessionStatus::InputNeeded,
        "running" => SessionStatus::InProgress,
        "errored" | "unfinished" => SessionStatus::Error,
        _ => SessionStatus::Idle,
    };
    let (project, name) = (file_uri(&entry.project), entry.project.file_name().unwrap_or_default().to_string_lossy());
    json!({
        "resource": format!("{SESSION}{}", entry.id),
        "defaultChat": format!("{CHAT}{}", entry.chat),
        "provider": entry.scenario,
        "title": entry.title,
        "status": bits,
        "project": {"uri": project, "displayName": name},
        "workingDirectories": [project],
        "createdAt": timestamp(entry.created_ms),
        "modifiedAt": timestamp(entry.modified_ms),
        "_meta": {"troupe": {"run": entry.run, "isChat": entry.is_chat, "isFork": !entry.is_root, "trial": trial(entry)}},
    })
}

/// One cell of its run's grid.
pub fn trial(entry: &Entry) -> Value {
    json!({
        "id": entry.id,
        "ordinal": entry.cell.ordinal,
        "variant": entry.cell.variant,
        "task": entry.cell.task,
        "repeat": entry.cell.repeat,
        "status": status(entry),
        "stage": entry.stage,
        "scores": Value::from_iter(entry.scores.iter().map(|(grader, score)| (&**grader, *score))),
        "dollars": entry.is_priced.then_some(entry.dollars),
    })
}

pub fn run(entry: &RunEntry) -> Value {
    let mut run = json!(entry);
    run["status"] = json!(match () {
        () if entry.is_cancelled && entry.completed < entry.total => "cancelled",
        () if entry.waiting > 0 => "waiting",
        () if entry.is_live => "running",
        () if entry.completed + entry.errored < entry.total => "paused",
        () if entry.errored > 0 => "errored",
        () => "completed",
    });
    run
}

pub fn file_uri(path: &Path) -> String {
    url::Url::from_file_path(path).map(String::from).unwrap_or_default()
}
