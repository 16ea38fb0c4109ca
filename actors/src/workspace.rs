//! Gives each trial its files: prepares each base once, copies it, takes snapshots and clears up.

use crate::{
    context::{Context, RunContext, blocking},
    guard::Guard,
    ledger::Interrupt,
    process,
};
use std::{io, path::PathBuf, sync::Arc, time::Duration};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;
use troupe_journal::Hash;
use troupe_scenarios::{Digest, Grants, command_line};
use troupe_session::{Event, Snapshot, State, TrialId};
use troupe_workspace::{Area, Base, lay_out, make_repository, remove_all};

const SETUP_TIMEOUT: Duration = Duration::from_secs(3600);

/// A chat's files are laid out by its session or for a person, whichever is first, and never by two at once.
pub static LAYING_OUT: std::sync::Mutex<()> = std::sync::Mutex::new(());

/// All that makes one base differ from another.
#[derive(Clone, Default, serde::Serialize)]
pub struct BaseRecipe {
    pub source: Option<Hash>,
    pub is_repository: bool,
    pub setup: Vec<Vec<String>>,
}

/// A base that is prepared when a trial first needs it, and removed when none can.
pub struct LazyBase {
    recipe: BaseRecipe,
    root: PathBuf,
    /// Whether any trial gets a copy.
    is_copied: bool,
    prepared: OnceCell<Result<Arc<Base>, String>>,
    run_halt: CancellationToken,
}

pub struct Workspace {
    pub area: Arc<Area>,
    pub base: Arc<Base>,
}

impl BaseRecipe {
    /// Its files as they are before `setup`.
    pub fn lay_out(&self, root: PathBuf, store: &troupe_journal::Store) -> io::Result<Area> {
        let area = Area::create(root)?;
        self.source.map_or(Ok(()), |source| lay_out(source, &area.files, store))?;
        if self.is_repository { make_repository(area.files.path()).map(|()| area) } else { Ok(area) }
    }

    /// `setup` writes its own path into files, so a base in a run folder that has moved is another base.
    pub fn name(&self, run: &RunContext) -> Digest {
        crate::agent::digest(&(self, run.folder.path().to_string_lossy()))
    }
}

impl LazyBase {
    pub fn new(recipe: BaseRecipe, is_copied: bool, run: &RunContext) -> Self {
        let root = run.folder.file(&format!("work/{}", recipe.name(run)));
        Self { recipe, root, is_copied, prepared: OnceCell::new(), run_halt: run.halt.clone() }
    }

    async fn get(&self, run: &Arc<RunContext>, guard: &Guard) -> Result<Arc<Base>, Interrupt> {
        let prepared = self.prepared.get_or_try_init(|| async {
            match run.halt.run_until_cancelled(Box::pin(self.prepare(run, guard))).await {
                Some(Ok(base)) => Ok(Ok(Arc::new(base))),
                Some(Err(Interrupt::Failed(error))) => Ok(Err(error)),
                _ => Err(Interrupt::Halted),
            }
        });
        prepared.await?.clone().map_err(Interrupt::Failed)
    }

    async fn prepare(&self, run: &Arc<RunContext>, guard: &Guard) -> Result<Base, Interrupt> {
        let BaseRecipe { source, is_repository, ref setup } = self.recipe;
        let area = match Area::reopen(&self.root) {
            Some(area) => area,
            None => {
                let (root, run_too) = (self.root.clone(), run.clone());
                let recipe = self.recipe.clone();
                let area = on_files(move || recipe.lay_out(root, &run_too.store));
                let area = area.await?;
                let network = run.host.charter.as_ref().is_none_or(|charter| charter.network);
                for argv in setup {
                    run.host.notify(crate::Notice::SettingUp { command: &command_line(argv) });
                    let launch =
                        guard.launch(argv.clone(), &area, run.folder.path(), &Grants { network, ..Grants::default() });
                    let ran = process::run(&launch, "", SETUP_TIMEOUT, &guard.redactor).await?;
                    if !ran.succeeded() {
                        let help =
                            if network { "" } else { "\nThis worker gives `setup` no network without `--network`." };
                        return Err(Interrupt::Failed(format!("setup failed: {}: {ran}{help}", command_line(argv))));
                    }
                }
                area
            }
        };
        let (run, is_copied, was_set_up) = (run.clone(), self.is_copied, !setup.is_empty());
        on_files(move || {
            area.mark_ready()?;
            source.filter(|_| is_repository).map_or(Ok(()), |source| Base::track(&area, source, &run.store))?;
            if is_copied { Base::copied(area, source, was_set_up, &run.store) } else { Ok(Base::shared(area)) }
        })
        .await
    }
}

impl Drop for LazyBase {
    fn drop(&mut self) {
        // A run that was stopped keeps its bases, so that it need not be set up again.
        if !self.run_halt.is_cancelled() {
            let _ = remove_all(&self.root);
        }
    }
}

impl Workspace {
    /// The base itself, for a team that cannot write.
    pub async fn shared(base: &LazyBase, run: &Arc<RunContext>, guard: &Guard) -> Result<Self, Interrupt> {
        let base = base.get(run, guard).await?;
        Ok(Self { area: base.area.clone(), base })
    }

    /// The trial's own files: as it left them if they are still there, or else with each of `changes`. Says which.
    pub async fn private(
        base: &LazyBase,
        run: &Arc<RunContext>,
        guard: &Guard,
        trial: TrialId,
        changes: Vec<Snapshot>,
    ) -> Result<(Self, bool), Interrupt> {
        let (base, run) = (base.get(run, guard).await?, run.clone());
        on_files(move || {
            let _alone = run.is_chat.then(|| crate::recording::locked(&LAYING_OUT));
            let root = run.folder.file(&format!("work/{trial}"));
            if let Some(area) = Area::reopen(&root) {
                return Ok((Self { area: base.adopt(area).into(), base }, true));
            }
            let area = base.copy_to(root)?;
            changes.iter().try_for_each(|snapshot| area.restore(Hash(snapshot.changes), &run.store))?;
            Ok((Self { area: base.adopt(area).into(), base }, false))
        })
        .await
    }

    pub async fn snapshot(&self, run: &Arc<RunContext>, guard: &Guard) -> Result<Snapshot, Interrupt> {
        let (area, base, run) = (self.area.clone(), self.base.clone(), run.clone());
        let saved = on_files(move || {
            let saved = base.snapshot(&area, &run.store)?;
            run.store.sync().map(|()| saved).map_err(io::Error::other)
        });
        let saved = saved.await?;
        let diff = troupe_tools::bound(&guard.redactor.redact(&saved.diff)).into();
        Ok(Snapshot { changes: saved.changes.0, patch: saved.patch.0, diff })
    }

    pub async fn pack(&self, run: &Arc<RunContext>) -> Result<Option<Snapshot>, Interrupt> {
        let (area, base, run) = (self.area.clone(), self.base.clone(), run.clone());
        let packed = on_files(move || base.pack(&area, &run.store)).await?;
        Ok(packed.map(without_patch))
    }

    /// Removes a private workspace.
    pub async fn remove(&self) {
        if !Arc::ptr_eq(&self.area, &self.base.area) {
            let root = self.area.root().to_owned();
            let _ = on_files(move || remove_all(&root)).await;
        }
    }
}

impl Context {
    /// A worker's files die with it, so it records what each effect has changed. If that fails, the next catches up.
    pub async fn checkpoint(&self, agent: usize) -> Result<(), Interrupt> {
        // While the luggage stands there has been no effect.
        let is_due = self.ledger.lease.is_some()
            && self.brief.trial.variant.agents[agent].can_write()
            && self.ledger.read(|state| state.luggage.is_none());
        let Some(Workspace { area, base }) = self.workspace.as_ref().filter(|_| is_due) else { return Ok(()) };
        let _unveiled = self.fence.read().await;
        let (area, base, run) = (area.clone(), base.clone(), self.run.clone());
        let layers = Vec::from_iter(self.ledger.read(State::layers).iter().map(|layer| Hash(layer.changes)));
        match on_files(move || base.checkpoint(&area, &layers, &run.store)).await {
            Ok(Some(changes)) => self.ledger.record(Event::Checkpoint(without_patch(changes))),
            _ => Ok(()),
        }
    }
}

fn without_patch(Hash(changes): Hash) -> Snapshot {
    Snapshot { changes, patch: changes, diff: Default::default() }
}

pub async fn on_files<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T, Interrupt> {
    blocking(work).await?.map_err(|error| Interrupt::Failed(format!("cannot keep the workspace: {error}")))
}
