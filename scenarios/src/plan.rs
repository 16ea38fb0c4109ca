//! A scenario resolved and checked, and the trials that it makes.

use crate::{
    Change, Digest, Input, Origin, Outline, Problem, Recipe, Tasks, Trial, Variant, digest::Twins, library::Library,
    matrix::Axis,
};
use indexmap::IndexMap;
use std::{collections::HashSet, path::PathBuf, sync::Arc};

#[derive(Debug)]
pub struct Plan {
    pub recipe: Recipe,
    pub name: String,
    pub variants: Vec<Arc<Variant>>,
    pub tasks: Tasks,
    pub task_file: Option<PathBuf>,
    pub repeats: u32,
    pub max_parallel: usize,
    /// In dollars.
    pub max_cost: Option<f64>,
    /// Each grader's lowest mean.
    pub require: IndexMap<String, f64>,
    /// The group of variants that all others are compared with.
    pub baseline: Option<Arc<str>>,
    /// The field of the tasks by which results are split.
    pub group_by: Option<String>,
}

impl Plan {
    /// Of the scenario in `file`, with each `path=value` of `sets`.
    pub fn read(file: &std::path::Path, sets: &[String]) -> Result<Self, Problem> {
        Self::new(Outline::new(Recipe::read(file, sets)?, None)?)
    }

    pub fn new(outline: Outline) -> Result<Self, Problem> {
        let Outline { mut recipe, name, points, tasks, task_file, repeats, axes, require, baseline, group_by } =
            outline;
        let mut library = Library::new(&mut recipe);
        let mut variants =
            points.into_iter().map(|point| Variant::resolve(point, &mut library)).collect::<Result<Vec<_>, _>>()?;
        let (max_parallel, max_cost) = (variants[0].max_parallel, variants[0].max_cost);
        if variants.iter().any(|variant| (variant.max_parallel, variant.max_cost) != (max_parallel, max_cost)) {
            let problem =
                Problem::new("`max_parallel` and `max_cost` belong to the whole run, so a variant cannot change them");
            return Err(problem.help("set them under the top-level `limits`"));
        }
        refuse_idle_axes(&axes, &variants, &recipe)?;
        let mut twins = Twins::default();
        variants.iter_mut().for_each(|variant| variant.digest = twins.distinct(variant.digest));

        let lowest: IndexMap<String, f64> = require.typed()?;
        for variant in &variants {
            let graders = || variant.graders.iter().map(|grader| &*grader.name);
            if let Some((name, node)) = require.entries().find(|(name, _)| !graders().any(|known| known == *name)) {
                return Err(Problem::unknown("grader", name, graders()).at(&node.key_origin));
            }
        }
        let group = |name: String| {
            // With one axis, its value is name enough.
            let is_it = |variant: &&Variant| {
                *variant.name == name
                    || *variant.group == name
                    || variant.group.split_once('=').is_some_and(|(_, value)| value == name)
            };
            let unknown = || {
                Problem::unknown("variant", &name, variants.iter().map(|variant| &variant.group)).at(baseline.place())
            };
            variants.iter().find(is_it).map(|variant| variant.group.clone()).ok_or_else(unknown)
        };
        let baseline = baseline.typed::<Option<String>>()?.map(group).transpose()?;
        let variants = variants.into_iter().map(Arc::new).collect();
        Ok(Self {
            recipe,
            name,
            variants,
            tasks,
            task_file,
            repeats,
            max_parallel,
            max_cost,
            require: lowest,
            baseline,
            group_by,
        })
    }

    /// The plan after `change`, with all of its tasks or only one.
    pub fn changed(&self, change: Change, only: Option<Digest>) -> Result<Self, Problem> {
        let mut recipe = self.recipe.clone();
        recipe.changes.push(change);
        Self::new(Outline::new(
            recipe,
            Some(only.map_or_else(|| Ok(self.tasks.clone()), |only| self.tasks.only(|key| key == only))?),
        )?)
    }

    /// Made one at a time, and task by task across the variants, so that a run stopped early compares like with like.
    pub fn trials(&self) -> impl Iterator<Item = Trial> + Send + use<> {
        let (variants, repeats) = (Arc::<[_]>::from(self.variants.clone()), self.repeats);
        let cells = self.tasks.iter().map(Arc::new).flat_map(move |task| {
            let variants = variants.clone();
            let count = variants.len();
            (0..count * repeats as usize)
                .map(move |cell| (variants[cell % count].clone(), task.clone(), (cell / count) as u32 + 1))
        });
        (0..).zip(cells).map(|(ordinal, (variant, task, repeat))| Trial { variant, task, repeat, ordinal })
    }

    /// The position of a trial's variant in [`Self::variants`].
    pub fn position(&self, trial: &Trial) -> usize {
        (trial.ordinal % self.variants.len() as u64) as usize
    }

    pub fn trial_count(&self) -> u64 {
        self.variants.len() as u64 * self.tasks.count() * u64::from(self.repeats)
    }

    /// The user's files that its trials need, each with where the scenario names it.
    pub fn inputs(&self) -> Result<IndexMap<Input, Origin>, Problem> {
        let mut inputs = IndexMap::new();
        for variant in &self.variants {
            let equipped = variant.agents.iter().filter(|agent| !agent.toolbox.is_empty());
            inputs.extend(equipped.map(|agent| (Input::Toolbox(agent.toolbox.clone()), Origin::default())));
            let varies =
                variant.workspace.templates().chain(variant.grader_folders()).any(|template| !template.is_plain());
            for task in self.tasks.iter().take(if varies { usize::MAX } else { 1 }) {
                let (scope, _) =
                    Trial { variant: variant.clone(), task: task.into(), repeat: 1, ordinal: 0 }.scope()?;
                inputs.extend(
                    variant
                        .workspace
                        .input(&scope, &self.recipe)?
                        .map(|input| (input, variant.workspace.origin.clone())),
                );
                for folder in variant.grader_folders() {
                    inputs.insert(
                        Input::GraderFiles(self.recipe.locate(&folder.render_filled(&scope)?)),
                        folder.origin().clone(),
                    );
                }
            }
        }
        for task in self.tasks.iter().take(if self.tasks.have_attachments { usize::MAX } else { 0 }) {
            inputs.extend(
                task.attachments.iter().map(|path| (Input::Attachment(self.recipe.locate(path)), Origin::default())),
            );
        }
        Ok(inputs)
    }

    /// The scenario, the task file, and any folder such as `hidden` in `hidden/{{ task.id }}`, which holds the answers
    /// to the tasks that this plan leaves out as well.
    pub fn answer_paths(&self) -> Vec<PathBuf> {
        let folders = self.variants.iter().flat_map(|variant| variant.grader_folders());
        let split = folders.filter_map(|folder| folder.source().trim_end_matches('/').rsplit_once('/'));
        let parents = split
            .filter(|(parent, last)| last.contains("{{") && !parent.contains("{{"))
            .map(|(parent, _)| self.recipe.locate(parent));
        parents.chain(self.task_file.clone()).chain([self.recipe.path()]).collect()
    }

    /// Renders every template for every task, so that a fault in row 9,000 is found before anything is paid for.
    pub fn rehearse(&self) -> Result<(), Problem> {
        self.variants.iter().try_for_each(|variant| variant.check_room())?;
        let mut seen = HashSet::new();
        let distinct: Vec<_> = self.variants.iter().filter(|variant| seen.insert(variant.template_digest())).collect();
        for (ordinal, task) in (0..).zip(self.tasks.iter().map(Arc::new)) {
            for variant in &distinct {
                let trial = Trial { variant: Arc::clone(variant), task: task.clone(), repeat: 1, ordinal };
                trial.rehearse().map_err(|problem| problem.about(format_args!("task {}", task.id)))?;
            }
        }
        Ok(())
    }
}

fn refuse_idle_axes(axes: &[Axis], variants: &[Variant], recipe: &Recipe) -> Result<(), Problem> {
    let prints: Vec<Digest> = variants.iter().map(Variant::fingerprint).collect();
    let mut stride = variants.len();
    for axis in axes {
        let width = axis.values.len();
        stride /= width;
        // Each variant against the one that has this axis's first value, and is otherwise the same.
        let differs = (0..prints.len()).any(|index| prints[index] != prints[index - index / stride % width * stride]);
        // An axis with one value has nothing to differ from, so it only has to be used.
        let is_read = |text: &String| text.contains(&format!("variant.{}", axis.name)) || text.contains("variant[");
        let is_used = || {
            axis.overlays
                || axis.is_setting()
                || recipe.sets.iter().chain([&recipe.text]).any(is_read)
                || !recipe.changes.is_empty()
        };
        if !(differs || axis.is_seed() || (width == 1 && is_used())) {
            let problem = axis.origin.problem(format_args!("the axis `{}` changes nothing", axis.name));
            return Err(problem.help(format_args!(
                "read it as {{{{ variant.{} }}}}, or name it after the setting of an agent in the flow, as in \
                 `coder.model`; among several agents, a bare setting reaches only those that leave it out",
                axis.name
            )));
        }
    }
    Ok(())
}
