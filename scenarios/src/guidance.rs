//! What shapes an agent beside its instructions: the sparks that it names, those that it selects, and its memory.

use crate::{
    Node, Problem,
    library::{Library, read_spark},
    memory::{Note, Reach},
};
use serde_json::{Value as Json, json};
use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, PoisonError, RwLock},
};
use troupe_sparks::{Phase, Selection, Spark, Stack};

#[derive(Debug)]
pub struct Guidance {
    /// Each with where it is from. Only a live session ever changes them.
    named: RwLock<Vec<(String, Arc<Spark>)>>,
    /// Empty unless the agent selects.
    library: Arc<Selection>,
    tags: Vec<String>,
    /// The scopes of memory that it has, the notes in them when the run started, and the project that it is in.
    pub memory: Vec<Reach>,
    notes: Option<Arc<Spark>>,
    pub project: PathBuf,
}

impl Guidance {
    pub(crate) fn resolve(
        name: &str,
        agent: &Node,
        sparks: &[String],
        [select, memory]: [Option<&Node>; 2],
        library: &mut Library,
    ) -> Result<Self, Problem> {
        let find = |(index, spark): (usize, &String)| {
            library.named(spark).map_err(|problem| problem.at(agent.nearest(&["sparks", &index.to_string()]).place()))
        };
        let named = sparks.iter().enumerate().map(find).collect::<Result<Vec<_>, _>>()?;
        let tags: Option<Vec<String>> = switch_or_list(select, Vec::new())?;
        let memory = switch_or_list(memory, vec![Reach::User, Reach::Project, Reach::Agent])?.unwrap_or_default();
        let project = library.recipe.folder.canonicalize().unwrap_or_else(|_| library.recipe.folder.clone());
        let recall = || {
            let is_its = |note: &Note| {
                note.accepted && memory.contains(&note.scope) && note.owner == note.scope.owner(&project, name)
            };
            let lines = Note::all()?
                .into_iter()
                .filter(is_its)
                .map(|note| format!("- {}\n", note.text.replace('\n', "\n    ")));
            Ok(lines.collect())
        };
        let notes = if memory.is_empty() {
            ""
        } else {
            library.recipe.frozen(&format!("the memory of {name} in {memory:?}"), recall)?
        };
        let notes = (!notes.is_empty())
            .then(|| Spark::general("memory", &format!("{}\n{notes}", include_str!("../prompts/memory.md"))).into());
        let all = if tags.is_some() { library.all()? } else { Arc::default() };
        Ok(Self { named: named.into(), library: all, tags: tags.unwrap_or_default(), memory, notes, project })
    }

    pub fn named(&self) -> Stack {
        let mut stack = Stack::default();
        self.named
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
            .for_each(|(_, spark)| stack.push(spark.clone(), None));
        stack
    }

    /// What is in force in `phase`, for a task with this input.
    pub fn stack(&self, input: &str, phase: Phase) -> Stack {
        let mut stack = self.named();
        self.notes.iter().for_each(|notes| stack.push(notes.clone(), None));
        self.library
            .select(phase, &self.tags, input)
            .into_iter()
            .for_each(|(spark, why)| stack.push(spark.clone(), Some(why)));
        stack
    }

    /// Reads the named sparks again. One that is broken is taken from `known`, by where it is from, and its fault is given.
    pub fn refresh(&self, known: &mut HashMap<String, Arc<Spark>>) -> Vec<Problem> {
        let mut named = self.named.write().unwrap_or_else(PoisonError::into_inner);
        let refresh = |(source, spark): &mut (String, Arc<Spark>)| {
            let fault = read_spark(source).map(|fresh| known.insert(source.clone(), fresh.into())).err();
            *spark = known.get(source).unwrap_or(spark).clone();
            fault
        };
        named.iter_mut().filter_map(refresh).collect()
    }

    pub(crate) fn content(&self) -> Json {
        let named = self.named();
        let selectable = self
            .library
            .sparks()
            .iter()
            .map(|spark| json!([spark.content(), spark.when_to_use, spark.tags, spark.phases]));
        json!({
            "sparks": Vec::from_iter(named.sparks().chain(&self.notes).map(|spark| spark.content())),
            "library": Vec::from_iter(selectable),
            "tags": self.tags,
            "memory": self.memory,
        })
    }
}

/// `true` stands for `all`, and `false` for none at all.
fn switch_or_list<T: serde::de::DeserializeOwned>(node: Option<&Node>, all: Vec<T>) -> Result<Option<Vec<T>>, Problem> {
    let Some(node) = node else { return Ok(None) };
    node.typed::<bool>().map(|is_on| is_on.then_some(all)).or_else(|_| node.typed())
}
