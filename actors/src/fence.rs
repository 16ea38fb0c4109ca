//! Holds a program to its sparks' file scopes. Landlock has no globs, so what it may not read is moved out of its way,
//! and what it may not write is put back after it.

use crate::{context::Context, ledger::Interrupt, workspace::on_files};
use std::{collections::BTreeSet, fs, io, path::Path};
use troupe_journal::Hash;
use troupe_session::Turn;
use troupe_sparks::{Stack, Use};

const REVERTED: &str = include_str!("../prompts/reverted.md");
/// Holds the snapshot from before the program. If it is there already, the last program was cut off by a crash.
const MARKER: &str = "fenced";
/// Putting a `.gitignore` back can bring further files to light.
const MAX_PASSES: usize = 8;
const MAX_NAMED: usize = 50;

impl Context {
    /// All that narrows `turn`: its own sparks, and those of the turns that delegated it.
    pub fn permissions(&self, turn: &Turn) -> Stack {
        let parent = turn.delegation.as_ref().and_then(|delegation| {
            self.ledger.read(|state| state.under_way(&delegation.parent.turn).map(|parent| parent.turn.clone()))
        });
        let own = self.brief.stack(turn);
        if let Some(parent) = parent { own.under(&self.permissions(&parent)) } else { own }
    }

    /// Does `work`, and says in words what had to be undone, if anything.
    pub async fn fenced<T>(
        &self,
        stack: &Stack,
        work: impl Future<Output = T>,
    ) -> Result<(T, Option<String>), Interrupt> {
        let Some(workspace) =
            self.workspace.as_ref().filter(|workspace| stack.limits_files() && !workspace.area.is_in_place)
        else {
            let _shared = self.fence.read().await;
            return Ok((work.await, None));
        };
        // Alone, or another agent's work would be taken for this one's.
        let _alone = self.fence.write().await;
        let shared = || (workspace.area.clone(), workspace.base.clone(), self.run.clone(), stack.clone());
        let (area, base, run, rules) = shared();
        let before = on_files(move || {
            let marker = area.root().join(MARKER);
            area.unveil()?;
            let before = match fs::read(&marker).ok().and_then(|bytes| bytes.try_into().ok()) {
                Some(bytes) => Hash(bytes),
                None => base
                    .snapshot(&area, &run.store)
                    .and_then(|saved| fs::write(&marker, saved.changes.0).map(|()| saved.changes))?,
            };
            let hides =
                |path: &Path, is_folder| rules.bars(if is_folder { Use::Enter } else { Use::Read }, path).is_some();
            if rules.hides_files() { area.veil(hides).map(|()| before) } else { Ok(before) }
        });
        let (before, done) = (before.await?, work.await);
        let (area, base, run, rules) = shared();
        let undone = on_files(move || {
            let mut undone = BTreeSet::from_iter(area.unveil()?);
            for _ in 0..MAX_PASSES {
                let undo = |path: &Path, is_new_folder: bool| !is_new_folder && rules.bars(Use::Write, path).is_some();
                let paths = base.revert(&area, Some(before), &run.store, undo)?;
                let is_last = !paths.iter().any(|path| path.ends_with(".gitignore"));
                undone.extend(paths);
                if is_last {
                    return fs::remove_file(area.root().join(MARKER)).map(|()| undone);
                }
            }
            Err(io::Error::other("its changes could not all be undone"))
        });
        let names =
            Vec::from_iter(undone.await?.iter().take(MAX_NAMED).map(|path| path.display().to_string())).join(", ");
        Ok((done, (!names.is_empty()).then(|| format!("{} {names}", REVERTED.trim_end()))))
    }
}
