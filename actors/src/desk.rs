//! A person's way to a session's files. Whatever runs there is in the session's sandbox, since the files are an agent's work.

use crate::{
    Error,
    chat::Setting,
    cli::install::{Install, Login},
    edition::{Edition, Slot, stored},
    environment::{Deployment, Kind, Role, lookup},
    guard::{self, Guard, HOST_VARIABLES, cast_as},
    inputs::Inputs,
    preflight::on_path,
    recording::locked,
    toolbox::lay_out_toolbox,
    workspace::LAYING_OUT,
};
use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};
use troupe_journal::{Hash, Reader, RunFolder, Store};
use troupe_sandbox::Launch;
use troupe_scenarios::{Agent, Grants, Input, Problem, Variant};
use troupe_session::{State, TrialId};
use troupe_workspace::{Area, Repository};

pub struct Desk {
    folder: RunFolder,
    edition: Edition,
    slot: Slot,
    setting: Setting,
    /// The stored changes of the trial's last snapshot.
    changes: Option<Hash>,
}

/// What a terminal runs.
pub enum Program<'a> {
    Shell,
    /// The interactive form of an agent's CLI, as it is installed or from its development build.
    Cli {
        agent: &'a str,
        is_development: bool,
    },
}

impl Desk {
    /// Without `trial`, it is of the run's first.
    pub fn open(folder: RunFolder, trial: Option<TrialId>) -> Result<Self, Error> {
        let (reader, mut state) = (Reader::open(&folder)?, State::default());
        let row = trial.map(|trial| reader.row(trial)).transpose()?.flatten().unwrap_or_default();
        trial.map(|trial| reader.events(trial)).transpose()?.iter().flatten().for_each(|event| state.apply(event));
        let events = reader.events(TrialId::RUN)?;
        let edition = Edition::thaw(&folder, &events, row.cell.plan.max(1), row.amendment)?;
        let slot = edition
            .slots()
            .nth(row.cell.ordinal as usize)
            .ok_or_else(|| Problem::new("the run has no such trial"))??;
        let changes = state.snapshot.map(|snapshot| Hash(snapshot.changes));
        Ok(Self { folder, edition, slot, setting: Setting::of(&events), changes })
    }

    /// The spend cap of a run as it stands now.
    pub fn max_cost(folder: &RunFolder) -> Result<Option<f64>, Error> {
        let editions = Edition::thaw_all(folder, &Reader::open(folder)?.events(TrialId::RUN)?)?;
        Ok(editions.last().and_then(|newest| newest.current.max_cost))
    }

    pub fn is_in_place(&self) -> bool {
        self.setting.in_place.is_some()
    }

    pub fn variant(&self) -> &Arc<Variant> {
        &self.slot.trial.variant
    }

    /// The files that the team works in or, once those are gone, a copy as of its last snapshot and without `setup`.
    pub fn area(&self) -> Result<Area, Error> {
        if let Some(area) = self.setting.area(&self.folder) {
            return Ok(area?);
        }
        let (own, _alone) = (self.folder.file(&format!("work/{}", self.slot.id)), locked(&LAYING_OUT));
        let copy = own.with_extension(self.changes.map(|changes| changes.digest()).unwrap_or_default().to_string());
        if let Some(area) = Area::reopen(&own).or_else(|| Area::reopen(&copy)) {
            return Ok(area);
        }
        // What a person does before a chat's first message is there for its team.
        let (store, root) = (
            Store::open(&self.folder)?,
            if self.setting.is_chat && self.changes.is_none() { own.clone() } else { copy },
        );
        let lay_out = || {
            let area = self.slot.base.lay_out(root, &store)?;
            self.changes.map_or(Ok(()), |changes| area.restore(changes, &store))?;
            area.mark_ready().map(|()| area)
        };
        Ok(lay_out().map_err(troupe_journal::Error::at(&own))?)
    }

    pub fn launch(&self, area: &Area, argv: Vec<String>) -> Result<Launch, Error> {
        self.launch_as(area, argv, &Grants::default(), None)
    }

    /// The login is to be kept for as long as the terminal runs.
    pub fn terminal(&self, program: Program) -> Result<(Launch, Option<Login>), Error> {
        let area = self.area()?;
        let Program::Cli { agent, is_development } = program else {
            let mut launch = self.launch(&area, shell())?;
            // The whole path of a private copy would fill bash's prompt.
            launch.env.push(("PROMPT_DIRTRIM".into(), "1".into()));
            return Ok((launch, None));
        };
        let found = self
            .variant()
            .agents
            .iter()
            .find(|known| *known.name == *agent)
            .and_then(|agent| Some((agent, agent.cli.as_ref()?)));
        let (agent, cli) = found.ok_or_else(|| Problem::new(format_args!("`{agent}` is not a CLI of this session")))?;
        let program = if is_development {
            Self::development_build(agent)
        } else {
            cli.known.and_then(|known| on_path(known.name))
        };
        let program =
            program.ok_or_else(|| Problem::new(format_args!("this machine has no such build of {}", cli.name)))?;
        let (mut install, home) = (Install::find(cli)?, area.root().join("terminal-home"));
        install.program = program;
        let login = install.move_in(&home).map_err(troupe_journal::Error::at(&home))?;
        let mut argv = install.argv();
        argv.truncate(argv.len() + 1 - cli.argv.len());
        Ok((self.launch_as(&area, argv, &install.grants(&home), Some((agent, &home)))?, Some(login)))
    }

    /// Only the `local` environment has any.
    pub fn development_build(agent: &Agent) -> Option<PathBuf> {
        Deployment::of(&HOST_VARIABLES).ok().filter(|deployment| deployment.kind == Kind::Local)?;
        on_path(lookup(&HOST_VARIABLES, agent.cli.as_ref()?.known?.build_variable?)?)
    }

    /// A shell that belongs to no session, confined to `folder`. Its home is made in `scratch`.
    pub fn shell_in(folder: &Path, scratch: &Path) -> io::Result<Launch> {
        let area = Area::in_place(scratch.to_owned(), folder)?;
        Ok(Guard::usual().launch(shell(), &area, scratch, &Grants::default()))
    }

    fn launch_as(
        &self,
        area: &Area,
        argv: Vec<String>,
        more: &Grants,
        cli: Option<(&Agent, &Path)>,
    ) -> Result<Launch, Error> {
        let (plan, agents) = (&*self.edition.current, &self.variant().agents);
        let mut guard =
            Guard::new(self.variant(), &plan.recipe.folder, &Inputs::of(plan)?.hidden(), guard::redactor(plan, None))?;
        self.setting.in_place.iter().for_each(|folder| guard.reveal(folder));
        let cast = || cli.map(|(agent, _)| agent).into_iter().chain(agents);
        let equipped = cast().find(|agent| !agent.toolbox.is_empty());
        let tree =
            equipped.map(|agent| stored(&self.edition.inputs, &Input::Toolbox(agent.toolbox.clone()))).transpose()?;
        let toolbox = tree.map(|tree| (tree, area.root().join(format!("toolbox-{}", tree.digest()))));
        if let Some((tree, folder)) = toolbox.as_ref().filter(|(_, folder)| !folder.exists()) {
            lay_out_toolbox(*tree, folder, &Store::open(&self.folder)?).map_err(troupe_journal::Error::at(folder))?;
        }
        let role = Role {
            mode: cast().find_map(|agent| agent.mode.as_deref()),
            toolbox: toolbox.as_ref().map(|(_, folder)| &**folder),
            cli,
        };
        Ok(cast_as(role, guard.launch(argv, area, self.folder.path(), more))?)
    }

    /// The user's folder that the workspace was made from, and the commit to build on.
    pub fn source(&self) -> Result<Option<(PathBuf, String)>, Problem> {
        let input = self.variant().workspace.input(&self.slot.trial.scope()?.0, &self.edition.plan.recipe)?;
        Ok(match input {
            Some(Input::Commit { repository, reference }) => Some((repository, reference)),
            Some(Input::Copy(folder)) => Some((folder, "HEAD".into())),
            _ => None,
        })
    }

    /// Makes the trial's change a new branch of the user's own repository, and gives that repository's folder.
    pub fn apply(&self, branch: &str, message: &str) -> Result<PathBuf, Error> {
        let (Some((folder, reference)), Some(base), Some(changes)) =
            (self.source()?, self.slot.base.source, self.changes)
        else {
            return Err(Problem::new("this session has no change to a copy of your files").into());
        };
        let store = Store::open(&self.folder)?;
        let applied = Repository::graft(&folder, &reference, (base, changes), &store, branch, message);
        Ok(applied.map_err(|error| Problem::new(format_args!("cannot make the branch `{branch}`: {error}")))?)
    }
}

fn shell() -> Vec<String> {
    vec![if on_path("bash").is_some() { "bash" } else { "sh" }.into()]
}
