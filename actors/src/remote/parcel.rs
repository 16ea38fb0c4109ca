//! Stored files on their way to another machine: one pack, as one object.

use std::{io, sync::Arc};
use tokio::io::AsyncWriteExt;
use troupe_journal::{Hash, RunFolder, Store};
use troupe_nats::{Error, Nats};
use troupe_session::{Answer, Event, Snapshot};
use troupe_workspace::copy_changes;

pub struct Parcel {
    folder: RunFolder,
    _scratch: tempfile::TempDir,
}

impl Parcel {
    /// It lies under `run`, which has room for it where `/tmp` may not.
    pub fn new(run: &RunFolder) -> Result<Self, Error> {
        std::fs::create_dir_all(run.file("work"))?;
        let scratch = tempfile::tempdir_in(run.file("work"))?;
        Ok(Self { folder: RunFolder::at(scratch.path())?, _scratch: scratch })
    }

    pub fn store(&self) -> Result<Store, Error> {
        Ok(Store::open(&self.folder)?)
    }

    pub async fn content(&self) -> io::Result<tokio::fs::File> {
        tokio::fs::File::open(self.folder.file("objects/1.pack")).await
    }

    /// Makes the object `name` the one pack of `folder`.
    pub async fn download(nats: &Nats, name: &str, folder: &RunFolder) -> Result<(), Error> {
        std::fs::create_dir_all(folder.file("objects"))?;
        let mut pack = tokio::fs::File::create(folder.file("objects/1.pack")).await?;
        nats.get(name, &mut pack).await?;
        Ok(pack.flush().await?)
    }
}

pub fn snapshots(events: &[Event]) -> impl DoubleEndedIterator<Item = &Snapshot> {
    events.iter().filter_map(|event| match event {
        Event::Called(call) if let Answer::Snapshot(snapshot) = &call.answer => Some(snapshot),
        Event::Saved(snapshot) | Event::Packed(snapshot) | Event::Checkpoint(snapshot) => Some(snapshot),
        _ => None,
    })
}

/// Those that a worker needs to go on with a trial.
pub fn latest(events: &[Event]) -> Vec<Snapshot> {
    let mut state = troupe_session::State::default();
    events.iter().for_each(|event| state.apply(event));
    state.layers()
}

pub fn copy_snapshot(snapshot: &Snapshot, from: &Store, to: &Store) -> io::Result<()> {
    copy_changes(Hash(snapshot.changes), from, to).and_then(|()| from.copy(Hash(snapshot.patch), to))
}

/// One end of the way: a run's name at the server, and its folder here.
#[derive(Clone)]
pub struct Post {
    pub nats: Nats,
    pub name: String,
    pub run: Arc<crate::context::RunContext>,
}

impl Post {
    /// The name and the size of a new parcel that holds `snapshots`, if there are any.
    pub async fn send(&self, snapshots: Vec<Snapshot>) -> Result<Option<(String, u64)>, Error> {
        if snapshots.is_empty() {
            return Ok(None);
        }
        let (parcel, run) = (Parcel::new(&self.run.folder)?, self.run.clone());
        let to = parcel.store()?;
        tokio::task::spawn_blocking(move || {
            snapshots.iter().try_for_each(|snapshot| copy_snapshot(snapshot, &run.store, &to))
        })
        .await??;
        let content = parcel.content().await?;
        let size = content.metadata().await?.len();
        Ok(Some((self.nats.put_new(&self.name, content).await?, size)))
    }

    /// Puts `snapshots` on disk, from the parcel `name`.
    pub async fn receive(&self, name: &str, snapshots: Vec<Snapshot>) -> Result<(), Error> {
        let (parcel, run) = (Parcel::new(&self.run.folder)?, self.run.clone());
        Parcel::download(&self.nats, name, &parcel.folder).await?;
        let unpack = move || {
            let from = parcel.store()?;
            snapshots.iter().try_for_each(|snapshot| copy_snapshot(snapshot, &from, &run.store))?;
            Ok::<_, Error>(run.store.sync()?)
        };
        tokio::task::spawn_blocking(unpack).await??;
        Ok(())
    }
}
