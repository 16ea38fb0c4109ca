//! Lists, accepts and removes the notes that agents propose.

use crate::{
    exit::{Exit, Failure, json_line},
    results::table,
};
use std::io::Write;
use troupe_scenarios::{Note, Problem};

#[derive(clap::Subcommand)]
pub enum MemoryCommand {
    /// List the notes
    List {
        /// Print a JSON list
        #[arg(long)]
        json: bool,
    },
    /// Let agents read these notes from their next run on
    Accept {
        /// As `troupe memory` lists them
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
    /// Remove these notes, pending or accepted
    Reject {
        /// As `troupe memory` lists them
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
}

pub fn perform(command: Option<MemoryCommand>, out: &mut dyn Write) -> Result<Exit, Failure> {
    let notes = Note::all()?;
    match command.unwrap_or(MemoryCommand::List { json: false }) {
        MemoryCommand::List { json: true } => json_line(out, &notes)?,
        MemoryCommand::List { json: false } => {
            let row = |note: Note| {
                let scope = format!("{:?}", note.scope).to_lowercase() + " " + &note.owner;
                vec![note.id, if note.accepted { "accepted" } else { "pending" }.into(), scope, note.text]
            };
            writeln!(out, "{}", table(&["id", "state", "scope", "note"], notes.into_iter().map(row)))?;
        }
        MemoryCommand::Accept { ids } => choose(notes, &ids)?.try_for_each(Note::accept)?,
        MemoryCommand::Reject { ids } => choose(notes, &ids)?.try_for_each(Note::remove)?,
    }
    Ok(Exit::Done)
}

fn choose(notes: Vec<Note>, ids: &[String]) -> Result<impl Iterator<Item = Note>, Problem> {
    match ids.iter().find(|id| notes.iter().filter(|note| note.id.starts_with(*id)).count() != 1) {
        Some(id) => {
            Err(Problem::new(format_args!("`{id}` is not the start of one note's id"))
                .help("`troupe memory` lists them"))
        }
        None => Ok(notes.into_iter().filter(|note| ids.iter().any(|id| note.id.starts_with(id)))),
    }
}
