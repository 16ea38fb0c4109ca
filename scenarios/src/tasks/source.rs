//! The scenario's `tasks` key: which rows to take, and how each gets its id.

use super::{Fields, Marks, Task, TaskValue, Tasks, field, formats, spool::Spool};
use crate::{Digest, Node, Problem, Recipe, Scope, Template, digest::Twins, document::Value, template::is_template};
use regex::Regex;
use serde::Deserialize;
use serde_json::Value as Json;
use std::{
    collections::{BTreeSet, HashMap},
    ops::ControlFlow,
    path::PathBuf,
    sync::{Arc, LazyLock},
};

const MAX_TASKS: u64 = 10_000_000;

pub(crate) struct Source<'a> {
    node: &'a Node,
    recipe: &'a Recipe,
    pub file: Option<PathBuf>,
    /// The template of each task's input.
    pub input: Option<Node>,
    pub group_by: Option<String>,
    id: Option<Template>,
    attachments: Option<Template>,
    limit: Option<u64>,
    sample: Option<u64>,
    seed: u64,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Spec {
    file: String,
    input: Option<String>,
    id: Option<String>,
    limit: Option<u64>,
    sample: Option<u64>,
    seed: Option<u64>,
    group_by: Option<String>,
    attachments: Option<String>,
}

impl<'a> Source<'a> {
    pub fn new(node: &'a Node, recipe: &'a Recipe) -> Result<Self, Problem> {
        let spec = match &node.value {
            Value::Map(_) => Some(node.typed::<Spec>()?),
            Value::Text(file) => Some(Spec { file: file.clone(), ..Spec::default() }),
            _ => None,
        };
        let file = spec.as_ref().map(|spec| recipe.locate(&spec.file));
        let Spec { input, id, limit, sample, seed, group_by, attachments, .. } = spec.unwrap_or_default();
        // A bare name stands for that field.
        let template = |key: &str, text: String| {
            let is_name = text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            let text = match text {
                text if is_template(&text) => text,
                name if is_name => format!("{{{{ task.{name} }}}}"),
                name => format!("{{{{ task[{}] }}}}", Json::from(name)),
            };
            Node { value: Value::Text(text), ..node.nearest(&[key]).clone() }
        };
        let id = id.map(|text| Template::of(&template("id", text))).transpose()?;
        Ok(Self {
            node,
            recipe,
            file,
            input: input.map(|text| template("input", text)),
            attachments: attachments.map(|text| Template::of(&template("attachments", text))).transpose()?,
            group_by,
            id,
            limit,
            sample,
            seed: seed.unwrap_or(0),
        })
    }

    pub fn load(&self) -> Result<Tasks, Problem> {
        let (mut spool, mut twins, mut rows_by_id) = (Spool::new(), Twins::default(), HashMap::new());
        let mut row = 0;
        let mut take = |fields: Fields, marks: Marks| {
            if self.limit.is_some_and(|limit| row >= limit) {
                return Ok(ControlFlow::Break(()));
            }
            row += 1;
            if row > MAX_TASKS {
                let problem = Problem::new(format_args!("the file is over the limit of {MAX_TASKS} tasks"));
                return Err(problem.help("take its first rows with `limit`"));
            }
            let key = twins.distinct(Digest::of_json(Json::Object(fields.clone())));
            if let Some(name) = self.group_by.as_ref().filter(|name| field(&fields, name).is_none()) {
                return Err(Problem::unknown("field", name, fields.keys())
                    .about(format_args!("task {row}"))
                    .at(self.node.nearest(&["group_by"]).place()));
            }
            let fields = Arc::new(fields);
            let id = self.id_of(&fields, row)?;
            if let Some(first) = rows_by_id.insert(Digest::of(id.as_bytes()), row) {
                let problem = Problem::new(format_args!("tasks {first} and {row} both have the id `{id}`"));
                return Err(problem.help("give each task its own id, or name another field in `tasks.id`"));
            }
            let attachments = self.attachments_of(&fields)?;
            spool.push(&Task { id, key, attachments, fields, decimal_marks: marks.into() })?;
            Ok(ControlFlow::Continue(()))
        };
        match &self.file {
            Some(file) => formats::read_file(file, &self.columns()?, &mut take),
            None => formats::read_nodes(self.node, &mut take),
        }
        .map_err(|problem| problem.at(self.node.nearest(&["file"]).place()))?;
        let tasks = self.draw(spool.finish()?)?;
        if tasks.count() == 0 {
            let help = "give a list, as in `tasks: [{input: What is 2 + 2?}]`, or a file with rows, as in `tasks: {file: tasks.jsonl}`";
            return Err(self.node.problem("the scenario has no tasks").help(help));
        }
        Ok(tasks)
    }

    /// The fields that a table is expected to have, by which its header is recognised.
    fn columns(&self) -> Result<Vec<String>, Problem> {
        let input = self.input.as_ref().map(Template::of).transpose()?;
        let names = input.iter().chain(&self.id).flat_map(Template::names);
        let fields = names.filter_map(|name| name.strip_prefix("task.")?.split('.').next());
        static READ: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"task(?:\.([A-Za-z0-9_]+)|\[\\?['"]([^'"\\]+))"#).expect("the pattern is fixed")
        });
        let written = self.recipe.sets.iter().chain([&self.recipe.text]).map(String::as_str);
        let written = written.chain(input.as_ref().map(Template::source));
        let read = written.flat_map(|text| READ.captures_iter(text)).map(|found| found.extract::<1>().1[0]);
        // Every task has an `id`, whether or not its table has.
        let all = fields.chain(read.filter(|name| *name != "id")).chain(["input"]).map(super::normal_name);
        Ok(BTreeSet::from_iter(all).into_iter().collect())
    }

    fn id_of(&self, fields: &Arc<Fields>, row: u64) -> Result<Arc<str>, Problem> {
        let id = match (&self.id, field(fields, "id")) {
            (Some(template), _) => {
                let task = minijinja::Value::from_object(TaskValue { fields: fields.clone(), ..TaskValue::default() });
                template
                    .render(&Scope::default().with("task", task))
                    .map_err(|problem| problem.about(format_args!("task {row}")))?
            }
            (None, Some(Json::String(id))) => id.as_str().into(),
            (None, Some(id)) if !id.is_null() => id.to_string().into(),
            (None, _) => Arc::default(),
        };
        Ok(if id.trim().is_empty() { row.to_string().into() } else { id.trim().into() })
    }

    /// A list of paths or, as in a table's cell, paths between semicolons.
    fn attachments_of(&self, fields: &Arc<Fields>) -> Result<Vec<String>, Problem> {
        let task = || {
            Scope::default().with(
                "task",
                minijinja::Value::from_object(TaskValue { fields: fields.clone(), ..TaskValue::default() }),
            )
        };
        let written = match (&self.attachments, fields.get("attachments")) {
            (Some(template), _) => template.render(&task())?.to_string(),
            (None, Some(Json::String(paths))) => paths.clone(),
            (None, Some(list @ Json::Array(_))) => list.to_string(),
            (None, _) => return Ok(Vec::new()),
        };
        let split =
            |_| written.split([';', '\n']).map(|path| path.trim().to_owned()).filter(|path| !path.is_empty()).collect();
        Ok(serde_json::from_str(&written).unwrap_or_else(split))
    }

    /// Ranks tasks by a seeded hash, so that a larger sample holds the smaller one.
    fn draw(&self, tasks: Tasks) -> Result<Tasks, Problem> {
        let Some(size) = self.sample.filter(|size| *size < tasks.count()) else { return Ok(tasks) };
        let mut ranks = Vec::from_iter(tasks.offsets().map(|(key, _)| key.and(self.seed)));
        let cut = *ranks.select_nth_unstable(size as usize).1;
        tasks.only(|key| key.and(self.seed) < cut)
    }
}
