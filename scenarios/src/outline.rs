//! The size and shape of a run: its variants, its tasks and its repeats.

use crate::{
    Change, Node, Problem, Recipe, Tasks,
    matrix::{self, Axis, Point},
    recipe::assign,
    schema::stray_key,
    tasks, variant,
};
use std::path::{Path, PathBuf};

const MAX_TRIALS: u64 = 10_000_000;

/// Top-level keys that no variant can change.
pub(crate) const RUN_KEYS: [&str; 7] = ["name", "description", "tasks", "variants", "repeats", "require", "baseline"];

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
    pub(crate) baseline: Node,
    /// The field by which results are split.
    pub(crate) group_by: Option<String>,
}

impl Outline {
    /// `frozen` stands in for the scenario's tasks when a run folder holds them.
    pub fn new(recipe: Recipe, frozen: Option<Tasks>) -> Result<Self, Problem> {
        let mut scenario = recipe.document()?;
        let keys = || RUN_KEYS.into_iter().chain(variant::KEYS);
        if let Some((key, node)) = scenario.entries().find(|(key, _)| !keys().any(|known| known == *key)) {
            return Err(stray_key(key, &scenario, keys()).at(&node.key_origin));
        }
        let [name, _, tasks, variants, repeats, require, baseline] =
            RUN_KEYS.map(|key| scenario.remove(key).unwrap_or_default());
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
        let points = matrix::cross(&scenario, &axes, &Default::default())?;
        let (task_file, group_by) = (source.file.clone(), source.group_by.clone());
        let tasks = frozen.map_or_else(|| source.load(), Ok)?;
        let changes = recipe.changes.clone();
        let mut outline =
            Self { recipe, name, points, tasks, task_file, repeats: count, axes, require, baseline, group_by };
        changes.iter().try_for_each(|change| outline.apply(change))?;
        if outline.trials() > MAX_TRIALS {
            let problem =
                repeats.problem(format_args!("{} trials is over the limit of {MAX_TRIALS}", outline.trials()));
            return Err(problem.help("lower `repeats`, or take fewer tasks with `limit` or `sample`"));
        }
        Ok(outline)
    }

    fn apply(&mut self, change: &Change) -> Result<(), Problem> {
        match change {
            Change::Amend { variant, sets } => {
                let chosen = self
                    .points
                    .iter_mut()
                    .enumerate()
                    .filter(|(position, _)| variant.is_none_or(|only| only == *position));
                for (_, point) in chosen {
                    assign_within(&mut point.scenario, sets, &[], "use `troupe extend` to change it")?;
                }
                // An amendment may well make two variants alike.
                self.axes.clear();
            }
            Change::Fork { variant, sets, repeats } => {
                let Point { mut scenario, values, .. } = self.points.swap_remove(*variant);
                assign_within(
                    &mut scenario,
                    sets,
                    &["variants", "graders", "result"],
                    "a fork keeps its trial's task and files",
                )?;
                self.axes = matrix::axes(&scenario.remove("variants").unwrap_or_default())?;
                self.baseline = Node::default();
                (self.points, self.repeats) = (matrix::cross(&scenario, &self.axes, &values)?, *repeats);
            }
        }
        Ok(())
    }

    /// A pilot: only the first `count` tasks.
    pub fn first(self, count: usize) -> Result<Self, Problem> {
        Ok(Self { tasks: self.tasks.first(count)?, ..self })
    }

    pub fn trials(&self) -> u64 {
        (self.points.len() as u64 * self.tasks.count()).saturating_mul(self.repeats.into())
    }
}

/// Sets only keys that leave a trial's task and files as they are, and `more`.
fn assign_within(scenario: &mut Node, sets: &[String], more: &[&str], help: &str) -> Result<(), Problem> {
    const TEAM: [&str; 11] = [
        "agents",
        "providers",
        "flow",
        "limits",
        "approvals",
        "sandbox",
        "policy",
        "ssh",
        "keep_artifacts",
        "context",
        "labels",
    ];
    for set in sets {
        let (path, node) = Node::parse_assignment(set)?;
        let is_key = RUN_KEYS.contains(&path[0]) || variant::KEYS.contains(&path[0]);
        match TEAM.iter().chain(more).any(|key| *key == path[0]) {
            true => assign(scenario, set)?,
            false if is_key => {
                return Err(node.key_origin.problem(format_args!("`{}` cannot be set here", path[0])).help(help));
            }
            false => return Err(stray_key(path[0], scenario, TEAM.iter().chain(more)).at(&node.key_origin)),
        }
    }
    Ok(())
}
