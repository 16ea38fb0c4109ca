//! An agent in an editor. Each session is a run of one trial, which the usual actors take up once for each prompt.

mod chat;
mod relay;

use crate::{Error, Host, cast::Cast, context::Context, launch::Stage, ledger::Interrupt};
use chat::EditorChat;
use std::{path::Path, sync::Arc};
use troupe_acp::serve::{Chat, Chats};
use troupe_journal::RunFolder;
use troupe_scenarios::{Outline, Plan, Problem, Recipe};
use troupe_session::Event;

/// Serves a [`Plan::solo`] on stdin and stdout, and blocks until stdin closes.
pub fn serve_editor(plan: Plan, host: Host) -> Result<(), Error> {
    if let Some(agent) = plan.variants.iter().flat_map(|variant| &variant.agents).find(|agent| agent.cli.is_some()) {
        let problem = agent.model_origin.problem("a CLI would change your own files without asking");
        return Err(problem.help("serve an agent that has a `model`, or connect the editor to the CLI itself").into());
    }
    crate::check(&plan, &host)?;
    let runtime = host.runtime.clone();
    let served = runtime.block_on(troupe_acp::serve::on_stdio(Arc::new(Runs { recipe: plan.recipe, host })));
    Ok(served.map_err(|error| Problem::new(format_args!("the connection to the editor broke: {error}")))?)
}

struct Runs {
    recipe: Recipe,
    host: Host,
}

impl Runs {
    fn create(&self, folder: &Path) -> Result<EditorChat, Error> {
        let (plan, mut cast) = (Plan::new(Outline::new(self.recipe.clone(), None)?)?, Cast::new(self.host.clone()));
        cast.prepare(&plan)?;
        let inputs = crate::inputs::Inputs::of(&plan)?;
        let store = |stage: &Stage| Ok((inputs.store(stage.folder(), stage.store(), &self.host, |_| None)?, None));
        let stage = Stage::create(None, &self.host, plan, store)?;
        stage.record(Event::InPlace { folder: folder.to_string_lossy().into() })?;
        EditorChat::new(stage, cast, folder, &self.host)
    }

    fn reopen(&self, id: &str, folder: &Path) -> Result<EditorChat, Error> {
        let unknown = || Problem::new(format_args!("there is no session `{id}`")).help("start a new one");
        let run = RunFolder::list()?.into_iter().find(|run| run.name() == id).ok_or_else(unknown)?;
        let (stage, own) = Stage::open_any(run, &self.host)?;
        let own = own.ok_or_else(unknown)?;
        // What was approved for one folder must not hold for another.
        if *own != *folder.to_string_lossy() {
            let problem = Problem::new(format_args!("the session `{id}` works in {own}"));
            return Err(problem.help("open that folder, or start a new session").into());
        }
        EditorChat::new(stage, Cast::new(self.host.clone()), folder, &self.host)
    }
}

impl Chats for Runs {
    fn open(&self, id: Option<&str>, folder: &Path) -> Result<Arc<dyn Chat>, String> {
        let chat = id.map_or_else(|| self.create(folder), |id| self.reopen(id, folder));
        Ok(Arc::new(chat.map_err(in_words)?))
    }
}

/// An editor shows one line, so the fix goes with the cause.
fn in_words(error: Error) -> String {
    let help = match &error {
        Error::Input(problem) => problem.help.as_deref(),
        Error::Storage(error) => error.help(),
        Error::Actors(_) => None,
    };
    help.map_or_else(|| error.to_string(), |help| format!("{error}; {help}"))
}

impl Context {
    /// A halted run lets its calls finish, but a person who cancels in an editor wants them stopped at once.
    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Result<T, Interrupt> {
        tokio::select! {
            biased;
            () = self.ledger.halt.cancelled(), if self.run.in_place.is_some() => Err(Interrupt::Halted),
            done = work => Ok(done),
        }
    }
}
