//! The size and shape of a run: its variants, its tasks and its repeats.

use crate::{
    Node, Problem, Recipe, Tasks,
    matrix::{self, Axis, Point},
    tasks, unavailable, variant,
};
use std::path::{Path, PathBuf};

const MAX_TRIALS: u64 = 10_000_000;

/// Top-level keys that no variant can change.
pub(crate) const RUN_KEYS: [&str; 6] = ["name", "description", "tasks", "variants", "repeats", "require"];

#[derive(Debug)]
pub struct Outline {
    pub recipe: Recipe,
    pub name: String,
    pub points: Vec<Point>,
    pub tasks: Tasks,
    pub task_file: Option<PathBuf>,
    pub repeats: u32,
    pub(crate) axes: Vec<Axis>,
    pub(crate) require: Node,
}

impl Outline {
    /// `frozen` stands in for the scenario's tasks when a run folder holds them.
    pub fn new(recipe: Recipe, frozen: Option<Tasks>) -> Result<Self, Problem> {
        let mut scenario = recipe.document()?;
        let keys = || RUN_KEYS.into_iter().chain(variant::KEYS);
        if let Some((key, node)) = scenario.entries().find(|(key, _)| !keys().any(|known| known == *key)) {
            return Err(Problem::unknown("key", key, keys()).at(&node.key_origin));
        }
        let [name, _, tasks, variants, repeats, require] = RUN_KEYS.map(|key| scenario.remove(key).unwrap_or_default());
        let file_stem = || Path::new(&recipe.file).file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let name = name.typed::<Option<String>>()?.unwrap_or_else(file_stem);
        let count = repeats.typed::<Option<u32>>()?.unwrap_or(1);
        if count == 0 {
            return Err(repeats.problem("`repeats` is 0, so nothing would run").help("give 1 or more"));
        }
        let source = tasks::Source::new(&tasks, &recipe)?;
        if let Some(input) = source.input.clone() {
            scenario.set(&["input"], input)?;
        }
        let axes = matrix::axes(&variants)?;
        let points = matrix::cross(&scenario, &axes)?;
        let task_file = source.file.clone();
        let tasks = frozen.map_or_else(|| source.load(), Ok)?;
        let outline = Self { recipe, name, points, tasks, task_file, repeats: count, axes, require };
        if outline.trials() > MAX_TRIALS {
            let problem =
                repeats.problem(format_args!("{} trials is over the limit of {MAX_TRIALS}", outline.trials()));
            return Err(problem.help("lower `repeats`, or take fewer tasks with `limit` or `sample`"));
        }
        Ok(outline)
    }

    pub fn trials(&self) -> u64 {
        (self.points.len() as u64 * self.tasks.count()).saturating_mul(self.repeats.into())
    }

    /// The first key that this version cannot carry out.
    pub fn unavailable(&self) -> Option<Problem> {
        self.points.iter().find_map(|point| unavailable::find(&point.scenario))
    }
}
