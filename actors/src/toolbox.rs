//! A trial's toolboxes: one folder for each agent that has one, which its commands can read and not change.

use crate::{context::Context, environment::Role, ledger::Interrupt, process, workspace::on_files};
use std::{
    fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};
use troupe_journal::{Hash, Store};
use troupe_sandbox::Launch;
use troupe_scenarios::{Digest, Grants};
use troupe_session::{Answer, Offer, Place};
use troupe_tools::{Tool, ToolboxTool};
use troupe_workspace::{Files, lay_out, remove_all};

const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(30);

pub fn lay_out_toolbox(tree: Hash, folder: &Path, store: &Store) -> io::Result<()> {
    remove_all(folder).and_then(|()| fs::create_dir(folder))?;
    lay_out(tree, &Files::open(folder)?, store)
}

impl Context {
    /// Of the agent at `position`.
    pub fn toolbox(&self, position: usize) -> Option<PathBuf> {
        let has_one = !self.brief.trial.variant.agents[position].toolbox.is_empty();
        Some(self.workspace.as_ref().filter(|_| has_one)?.area.root().join(format!("toolbox-{position}")))
    }

    pub async fn lay_out_toolboxes(&self) -> Result<(), Interrupt> {
        for (position, agent) in self.brief.trial.variant.agents.iter().enumerate() {
            let Some(folder) = self.toolbox(position) else { continue };
            let (tree, run) = (self.team.toolbox_of(agent)?, self.run.clone());
            on_files(move || lay_out_toolbox(tree, &folder, &run.store)).await?;
        }
        Ok(())
    }

    /// A command of the agent at `position`.
    pub fn launch_for(&self, position: usize, argv: Vec<String>, more: &Grants) -> Result<Launch, Interrupt> {
        let (mode, toolbox) = (self.brief.trial.variant.agents[position].mode.as_deref(), self.toolbox(position));
        self.launch_as(Role { mode, toolbox: toolbox.as_deref(), cli: None }, argv, more)
    }

    pub fn launch_tool(&self, position: usize, program: &str, action: &str) -> Result<Launch, Interrupt> {
        let program = self.toolbox(position).unwrap_or_default().join(program).to_string_lossy().into_owned();
        let mut launch = self.launch_for(position, vec![program], &Grants::default())?;
        launch.env.push(("TOOLBOX_ACTION".into(), action.into()));
        Ok(launch)
    }

    /// The list is recorded like any call. A program that does not describe itself is only on `PATH`.
    pub async fn toolbox_tools(&self, position: usize) -> Result<Vec<Arc<dyn Tool>>, Interrupt> {
        let describe = async {
            let mut offers = Vec::<Offer>::new();
            for program in self.programs(position) {
                let launch = self.launch_tool(position, &program, "describe")?;
                let ran = process::run(&launch, "", DESCRIBE_TIMEOUT, &self.team.guard.redactor).await?;
                let offer = ToolboxTool::offer(&program, &ran.stdout).filter(|_| ran.succeeded());
                offers.extend(offer.filter(|offer| offers.iter().all(|other| other.spec.name != offer.spec.name)));
            }
            Ok(Answer::Tools(offers))
        };
        let agent = &self.brief.trial.variant.agents[position].name;
        let place = Place::outside_turns(format!("{agent}.toolbox").into(), 0, 0);
        let Answer::Tools(offers) = &self.ledger.call(&place, Digest::default(), describe).await?.answer else {
            return Ok(Vec::new());
        };
        Ok(offers.iter().map(|offer| Arc::new(ToolboxTool(offer.clone())) as _).collect())
    }

    fn programs(&self, position: usize) -> std::collections::BTreeSet<String> {
        let toolbox = self.toolbox(position).unwrap_or_default();
        let files = [toolbox.clone(), toolbox.join("bin")].into_iter().flat_map(fs::read_dir).flatten().flatten();
        let can_run = |file: &PathBuf| {
            file.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o100 != 0)
        };
        let programs = files.map(|file| file.path()).filter(can_run);
        programs.filter_map(|file| Some(file.strip_prefix(&toolbox).ok()?.to_str()?.to_owned())).collect()
    }
}
