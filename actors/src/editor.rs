//! An agent in an editor. Each of the editor's sessions is a [`Chat`] in the folder that it has open.

use crate::{Chat, Error, Host, Notice, Person};
use async_trait::async_trait;
use std::{
    path::Path,
    sync::{Arc, OnceLock},
};
use tokio_util::sync::CancellationToken;
use troupe_acp::serve::{self, Chats, Editor};
use troupe_journal::RunFolder;
use troupe_scenarios::{Outline, Plan, Problem, Recipe};
use troupe_session::{Cell, Event, Outcome, Question, Response, Row, Text, abandon};

/// Serves a [`Plan::solo`] on stdin and stdout, and blocks until stdin closes.
pub fn serve_editor(plan: Plan, host: Host) -> Result<(), Error> {
    if let Some(agent) = plan.variants.iter().flat_map(|variant| &variant.agents).find(|agent| agent.cli.is_some()) {
        let problem = agent.model_origin.problem("a CLI would change your own files without asking");
        return Err(problem.help("serve an agent that has a `model`, or connect the editor to the CLI itself").into());
    }
    crate::check(&plan, &host)?;
    let runtime = host.runtime.clone();
    let served = runtime.block_on(serve::on_stdio(Arc::new(Runs { recipe: plan.recipe, host })));
    Ok(served.map_err(|error| Problem::new(format_args!("the connection to the editor broke: {error}")))?)
}

struct Runs {
    recipe: Recipe,
    host: Host,
}

struct Session {
    id: String,
    run: RunFolder,
    host: Host,
}

impl Runs {
    fn chat(&self, id: Option<&str>, folder: &Path) -> Result<Chat, Error> {
        let Some(id) = id else {
            return Chat::create(Plan::new(Outline::new(self.recipe.clone(), None)?)?, Some(folder), None, &self.host);
        };
        let unknown = || Problem::new(format_args!("there is no session `{id}`")).help("start a new one");
        let chat =
            Chat::open(RunFolder::list()?.into_iter().find(|run| run.name() == id).ok_or_else(unknown)?, &self.host)?;
        match chat.setting()?.in_place.ok_or_else(unknown)? {
            own if own == folder => Ok(chat),
            // What was approved for one folder must not hold for another.
            own => {
                let problem = Problem::new(format_args!("the session `{id}` works in {}", own.display()));
                Err(problem.help("open that folder, or start a new session").into())
            }
        }
    }
}

impl Chats for Runs {
    fn open(&self, id: Option<&str>, folder: &Path) -> Result<Arc<dyn serve::Chat>, String> {
        let run = self.chat(id, folder).map_err(|error| error.in_words())?.folder().clone();
        Ok(Arc::new(Session { id: run.name(), run, host: self.host.clone() }))
    }
}

impl Session {
    fn answer(&self, prompt: &str, host: &Host) -> Result<Row, Error> {
        let chat = Chat::open(self.run.clone(), host)?;
        // In an editor, `!` starts no command.
        chat.request("", &if prompt.starts_with('!') { format!(" {prompt}") } else { prompt.into() }, &[])?;
        let row = chat.go_on()?;
        if row.outcome.is_none() {
            Chat::open(self.run.clone(), host)?.give_up()?;
        }
        Ok(row)
    }
}

impl serve::Chat for Session {
    fn id(&self) -> &str {
        &self.id
    }

    fn history(&self) -> Result<Vec<Event>, String> {
        let past = Chat::open(self.run.clone(), &self.host)
            .and_then(|chat| chat.events())
            .map_err(|error| error.in_words())?;
        let left_open = abandon(&past);
        Ok([past, left_open].concat())
    }

    fn prompt(&self, prompt: Text, editor: &Editor, cancel: &CancellationToken) -> Result<Outcome, String> {
        let cap = Arc::new(OnceLock::new());
        let (reached, shown, told) = (cap.clone(), editor.clone(), editor.clone());
        let host = Host {
            person: Some(Arc::new(editor.clone())),
            stop: cancel.clone(),
            on_events: Some(Arc::new(move |_, events| shown.show(events))),
            on_speech: Some(Arc::new(move |place, so_far| told.hear(place, so_far))),
            watcher: Some(Arc::new(move |notice| match notice {
                Notice::CapReached { why } => _ = reached.get_or_init(|| why.to_owned()),
                Notice::BrokenSpark(problem) => eprintln!("A spark stays as it was: {problem}"),
                _ => {}
            })),
            ..self.host.clone()
        };
        let Row { outcome, error, .. } = self.answer(&prompt, &host).map_err(|error| error.in_words())?;
        let why = error.as_deref().or(cap.get().map(String::as_str));
        outcome.ok_or_else(|| why.unwrap_or("the turn was halted; see that the run's disk has room").to_owned())
    }
}

#[async_trait]
impl Person for Editor {
    async fn ask(&self, _: &Cell, question: &Question) -> Option<Response> {
        self.request_permission(question).await
    }
}
