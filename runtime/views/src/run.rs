//! A run, opened for reading.

use indexmap::IndexMap;
use troupe_journal::{Error, Hash, Reader, RunFolder, Store};
use troupe_session::{Event, PlannedVariant, Row, Text, TrialId};

pub struct Run {
    pub folder: RunFolder,
    pub reader: Reader,
    pub id: Text,
    /// The scenario's.
    pub name: Text,
    /// Since the Unix epoch.
    pub started_ms: u64,
    pub variants: IndexMap<Text, PlannedVariant>,
    pub require: Vec<(Text, f64)>,
    /// Opened when a diff is first wanted.
    store: std::sync::OnceLock<Result<Store, Error>>,
}

impl Run {
    pub fn open(folder: RunFolder) -> Result<Self, Error> {
        let reader = Reader::open(&folder)?;
        let records = reader.records(TrialId::RUN)?;
        let (id, name) = (folder.name().into(), Text::default());
        let mut run = Self {
            folder,
            reader,
            id,
            name,
            started_ms: 0,
            variants: IndexMap::new(),
            require: Vec::new(),
            store: Default::default(),
        };
        for record in records {
            match record.event {
                Event::RunStarted { id, .. } => (run.id, run.started_ms) = (id, record.time_ms),
                Event::Planned(planned) => {
                    (run.name, run.require) = (planned.name.clone(), planned.require.clone());
                    run.variants.extend(planned.variants.iter().map(|variant| (variant.name.clone(), variant.clone())));
                }
                _ => {}
            }
        }
        Ok(run)
    }

    /// All that the team changed in its workspace, as a patch.
    pub fn diff(&self, row: &Row) -> Result<String, Error> {
        let Some(patch) = row.patch else { return Ok(String::new()) };
        let (store, mut bytes) =
            (self.store.get_or_init(|| Store::open(&self.folder)).as_ref().map_err(Error::clone)?, Vec::new());
        store.get(Hash(patch), &mut bytes).map_err(Error::at(self.folder.path()))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}
