//! A run, opened for reading.

use indexmap::IndexMap;
use troupe_journal::{Error, Hash, Reader, RunFolder, Store};
use troupe_session::{Event, PlannedVariant, Question, Row, Text, TrialId};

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
    /// The group of variants that all others are compared with.
    pub baseline: Option<Text>,
    /// The field of the tasks by which results are split.
    pub group_by: Option<Text>,
    /// The numbers of its plans, oldest first.
    pub plans: Vec<u32>,
    pub is_cancelled: bool,
    /// Whether workers did its trials when it last ran.
    pub is_on_workers: bool,
    /// By model.
    pub not_applied: IndexMap<Text, Vec<Text>>,
    /// By number, all that was set up to each amendment.
    pub amendments: IndexMap<u32, Vec<Text>>,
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
            baseline: None,
            group_by: None,
            plans: Vec::new(),
            is_cancelled: false,
            is_on_workers: false,
            not_applied: IndexMap::new(),
            amendments: IndexMap::new(),
            store: Default::default(),
        };
        for record in records {
            match record.event {
                Event::RunStarted { id, .. } => (run.id, run.started_ms) = (id, record.time_ms),
                Event::Planned(planned) => {
                    (run.name, run.require) = (planned.name.clone(), planned.require.clone());
                    (run.baseline, run.group_by) = (planned.baseline.clone(), planned.group_by.clone());
                    run.plans.push(planned.number);
                    run.add(&planned.variants);
                }
                Event::Amended { number, sets, .. } => drop(run.amendments.insert(number, sets)),
                Event::Moved { is_on_workers } => run.is_on_workers = is_on_workers,
                Event::Cancelled => run.is_cancelled = true,
                Event::NotApplied { model, settings } => drop(run.not_applied.insert(model, settings)),
                _ => {}
            }
        }
        Ok(run)
    }

    /// A variant that the newest plan lacks is judged by the graders of that plan's first.
    fn add(&mut self, planned: &[PlannedVariant]) {
        for variant in planned {
            self.variants
                .entry(variant.name.clone())
                .and_modify(|known| known.trials += variant.trials)
                .or_insert_with(|| variant.clone());
        }
        for known in self.variants.values_mut() {
            let judges = planned.iter().find(|variant| variant.name == known.name).or(planned.first());
            let new: Vec<Text> = judges
                .iter()
                .flat_map(|judges| &judges.graders)
                .filter(|grader| !known.graders.contains(grader))
                .cloned()
                .collect();
            known.graders.extend(new);
        }
    }

    /// The tasks of all its plans. One that several plans have comes more than once, with the same key.
    pub fn tasks(&self) -> Result<impl Iterator<Item = troupe_scenarios::Task> + use<>, Error> {
        Ok(self.task_files()?.into_iter().flat_map(|tasks| tasks.iter()))
    }

    pub(crate) fn task_files(&self) -> Result<Vec<troupe_scenarios::Tasks>, Error> {
        self.plans.iter().map(|number| self.folder.thaw_tasks(*number)).collect()
    }

    /// The questions that `row` waits on.
    pub fn questions(&self, row: &Row) -> Result<Vec<std::sync::Arc<Question>>, Error> {
        let records =
            row.waiting.iter().map(|(_, offset)| self.reader.record(*offset)).collect::<Result<Vec<_>, _>>()?;
        Ok(records
            .into_iter()
            .filter_map(|record| if let Event::Asked(question) = record.event { Some(question) } else { None })
            .collect())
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
