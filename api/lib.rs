//! Runs troupe's scenarios from Rust, with tools, providers, graders and event hooks of your own.
//!
//! A run that starts here is an ordinary run folder, which `troupe show`, `report` and `export` read.
//!
//! ```no_run
#![doc = include_str!("../examples/custom.rs")]
//! ```

#![warn(missing_docs)]

pub use async_trait::async_trait;
pub use serde_json::json;
pub use troupe_actors::{Error, Graded};
pub use troupe_models::{ErrorKind, Model, ModelError, Request};
pub use troupe_scenarios::Grade;
pub use troupe_session::{Event, Finish, Message, Part, Reply, ToolCall, ToolResult, TrialId, Usage, text_of};
pub use troupe_tools::CustomTool as Tool;
pub use troupe_views::{Summary, TrialLine as Trial};

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};
use troupe_actors::{Custom, EventHook, Host, Resumption};
use troupe_journal::RunFolder;
use troupe_scenarios::Plan;
use troupe_views::{Export, Run};

/// Runs scenarios. Its methods block, so call them from a plain thread or through `spawn_blocking`.
#[derive(Clone)]
pub struct Troupe {
    custom: Custom,
    hooks: Vec<EventHook>,
    sets: Vec<String>,
    out: Option<PathBuf>,
}

impl Troupe {
    /// Call this first in `main`, before any thread is started. troupe sandboxes a command by starting your program
    /// again, and in that process this call never returns.
    pub fn init() -> Self {
        troupe_sandbox::launch_if_asked();
        Self { custom: Custom::default(), hooks: Vec::new(), sets: Vec::new(), out: None }
    }

    /// Adds a tool, which an agent has if its `tools` name it. It replaces a built-in tool of the same name.
    pub fn tool(mut self, tool: Tool) -> Self {
        self.custom.tools.push(Arc::new(tool));
        self
    }

    /// Gives the model behind `providers: {NAME: {api: custom}}`, or one to stand in for any other provider `name`.
    /// Retries, rate limits and the spend cap apply to it as to any other.
    pub fn provider(mut self, name: &str, model: impl Model + 'static) -> Self {
        self.custom.models.insert(name.to_owned(), Arc::new(model));
        self
    }

    /// Gives the grader behind `{custom: NAME}`. It may block.
    pub fn grader(mut self, name: &str, grade: impl Fn(&Graded) -> Grade + Send + Sync + 'static) -> Self {
        self.custom.graders.insert(name.to_owned(), Arc::new(grade));
        self
    }

    /// Has `hook` called with each event of a trial, in order, once it is recorded. The trial waits for it.
    pub fn on_event(mut self, hook: impl Fn(TrialId, &Event) + Send + Sync + 'static) -> Self {
        self.hooks.push(Arc::new(move |trial, events| events.iter().for_each(|event| hook(trial, event))));
        self
    }

    /// Changes one key of the scenario, as `--set PATH=VALUE` does. `value` is YAML.
    pub fn set(mut self, path: &str, value: &str) -> Self {
        self.sets.push(format!("{path}={value}"));
        self
    }

    /// Keeps a new run in this new or empty folder, not under `$TROUPE_HOME/runs`.
    pub fn out(self, folder: impl Into<PathBuf>) -> Self {
        Self { out: Some(folder.into()), ..self }
    }

    /// Runs the scenario in `file`. Trials that fail are no `Err`: [`Summary::is_incomplete`] tells of them.
    pub fn run(&self, file: impl AsRef<Path>) -> Result<Results, Error> {
        let plan = Plan::read(file.as_ref(), &self.sets)?;
        self.host(|host| troupe_actors::start(plan, self.out.as_deref(), host))
    }

    /// Goes on with a stopped run: an id, a unique prefix of one, a folder or `latest`. No finished call is made again.
    pub fn resume(&self, run: &str) -> Result<Results, Error> {
        let (folder, how) = (RunFolder::find(run)?, Resumption { sets: self.sets.clone(), ..Resumption::default() });
        self.host(|host| troupe_actors::resume(folder, how, host))
    }

    fn host(&self, launch: impl FnOnce(&Host) -> Result<RunFolder, Error>) -> Result<Results, Error> {
        let runtime = tokio::runtime::Runtime::new().map_err(|error| Error::Actors(error.to_string()))?;
        let hooks = self.hooks.clone();
        let on_events: EventHook = Arc::new(move |trial, events| hooks.iter().for_each(|hook| hook(trial, events)));
        let host =
            Host { custom: self.custom.clone(), on_events: Some(on_events), ..Host::new(runtime.handle().clone()) };
        let ran = launch(&host);
        troupe_actors::wind_down(runtime);
        let run = Run::open(ran?)?;
        Ok(Results { summary: Summary::new(&run)?, run })
    }
}

/// What a run came to.
pub struct Results {
    /// What `troupe run --json` prints: each variant's scores, the comparisons and the winners.
    pub summary: Summary,
    run: Run,
}

impl Results {
    /// Each trial that has started, as `troupe export` gives it, read one at a time.
    pub fn trials(&self) -> Result<impl Iterator<Item = Result<Trial, Error>>, Error> {
        Ok(Export::all(&self.run)?.into_lines().map(|line| Ok(line?)))
    }
}
