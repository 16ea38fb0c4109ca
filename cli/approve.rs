//! `troupe approve`: lists what waits for a person, or answers it.

use crate::{
    exit::{Exit, Failure, json_line},
    inspect::{Filter, RunName},
    orders::{how_to_resume, name_of},
    results::count,
    terminal::describe,
};
use serde_json::json;
use std::{io::Write, sync::Arc};
use troupe_actors::{Error, Order, send};
use troupe_scenarios::Problem;
use troupe_session::{About, Approval, Question, Response, Row};
use troupe_views::{Run, plain};

#[derive(clap::Args)]
pub struct Approve {
    #[command(flatten)]
    pub run: RunName,
    #[command(flatten)]
    pub filter: Filter,
    /// Answer every trial that waits
    #[arg(long, conflicts_with = "Filter")]
    pub all: bool,
    /// Say no
    #[arg(long)]
    pub deny: bool,
    /// Also allow this exact command for the rest of the session
    #[arg(long, conflicts_with = "deny")]
    pub session: bool,
    /// A note for the team, or the answer to an agent's question
    #[arg(long, short, value_name = "TEXT")]
    pub message: Option<String>,
    /// List as JSON lines
    #[arg(long)]
    pub json: bool,
}

type Waiting = [(Row, Arc<Question>)];

impl Approve {
    pub fn perform(&self, out: &mut dyn Write) -> Result<Exit, Failure> {
        let (run, is_answer) = (self.run.open()?, self.all || !self.filter.is_empty());
        if !is_answer && (self.deny || self.session || self.message.is_some()) {
            return Err(Problem::new("no trial is chosen").help("add `--trial ID`, or `--all`").into());
        }
        let mut waiting = Vec::new();
        for row in run.reader.rows() {
            let row = row?;
            if self.filter.admits(&row) {
                waiting.extend(run.questions(&row)?.into_iter().map(|question| (row.clone(), question)));
            }
        }
        if is_answer {
            self.answer(&run, &waiting)?
        } else {
            self.list(&run, &waiting, out)?
        }
        Ok(Exit::Done)
    }

    fn list(&self, run: &Run, waiting: &Waiting, out: &mut dyn Write) -> Result<(), Failure> {
        for (Row { trial, cell, stage, .. }, question) in waiting {
            let (trial, variant, task, text) = (trial.to_string(), &cell.variant, &cell.task, describe(question));
            if self.json {
                let line = json!({"trial": trial, "variant": variant, "task": task, "stage": stage, "question": text});
                json_line(out, &line)?;
            } else {
                writeln!(out, "{}\n", plain(&format!("trial {trial} · {variant} · task {task} · {text}")))?;
            }
        }
        out.flush()?;
        let name = name_of(&run.folder);
        match waiting.first() {
            Some((row, _)) => {
                eprintln!("To answer: troupe approve {name} --trial {} [--deny] [--message TEXT]", row.trial)
            }
            None => eprintln!("Nothing waits."),
        }
        Ok(())
    }

    fn answer(&self, run: &Run, waiting: &Waiting) -> Result<(), Failure> {
        let name = name_of(&run.folder);
        if waiting.is_empty() {
            let problem = Problem::new("nothing waits in the chosen trials");
            return Err(problem.help(format_args!("`troupe approve {name}` lists what does")).into());
        }
        let needs_words = waiting.iter().any(|(_, question)| matches!(question.about, About::Words(_)));
        if needs_words && !self.deny && self.message.is_none() {
            let problem = Problem::new("an agent's question needs words");
            return Err(problem.help("give them with `--message`, or decline with `--deny`").into());
        }
        let approval = match (self.deny, self.session) {
            (true, _) => Approval::Denied,
            (_, true) => Approval::Session,
            _ => Approval::Once,
        };
        let response = Response { approval, text: self.message.as_deref().unwrap_or_default().into() };
        let (mut is_live, mut answered) = (false, 0);
        for (row, question) in waiting {
            let order = Order::Answer { trial: row.trial, place: question.place.clone(), response: response.clone() };
            match send(&run.folder, &order) {
                Ok(was_live) => (is_live, answered) = (was_live, answered + 1),
                // Somebody else was first.
                Err(Error::Input(problem)) if waiting.len() > 1 => {
                    eprintln!("Skipped {}: {}", row.trial, problem.message)
                }
                Err(error) => return Err(error.into()),
            }
        }
        let next = if is_live { String::new() } else { format!(" {}", how_to_resume(&name, run.is_on_workers)) };
        eprintln!("Answered {}.{next}", count(answered, "question"));
        Ok(())
    }
}
