//! Chooses from a library the sparks that suit a task in a phase.

use crate::{Phase, Spark};
use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::{Arc, LazyLock},
};

const COMMON_WORDS: &str = "about after all also and any are back been before both but can could did does each end for from get \
    has have her him his how including into its just kind made make many may more most much new not now off one only other our \
    out over past per please same see she should some such task than that the their them then there these they thing this \
    those three too two under use very want was way were what when where whether which while who why will with work would you your";

static COMMON: LazyLock<HashSet<&str>> = LazyLock::new(|| COMMON_WORDS.split(' ').collect());

/// A library, indexed so that choosing from it takes time by the task's words and not by its own size.
#[derive(Debug, Default)]
pub struct Selection {
    sparks: Vec<Arc<Spark>>,
    /// Positions in `sparks`.
    general: Vec<usize>,
    by_keyword: HashMap<String, Vec<usize>>,
}

impl Selection {
    pub fn new(sparks: Vec<Arc<Spark>>) -> Self {
        let mut selection = Self::default();
        for (position, spark) in sparks.iter().enumerate() {
            selection.general.extend(spark.is_general.then_some(position));
            for keyword in keywords(&format!("{} {}", spark.when_to_use, spark.tags.join(" "))) {
                selection.by_keyword.entry(keyword).or_default().push(position);
            }
        }
        Self { sparks, ..selection }
    }

    pub fn sparks(&self) -> &[Arc<Spark>] {
        &self.sparks
    }

    /// Each with why it is chosen, in order of id. With any `tags`, a spark must have one of them.
    pub fn select(&self, phase: Phase, tags: &[String], task: &str) -> Vec<(&Arc<Spark>, String)> {
        let wanted = if self.sparks.is_empty() { BTreeSet::new() } else { keywords(task) };
        let mut shared = BTreeMap::from_iter(self.general.iter().map(|position| (*position, Vec::new())));
        for word in &wanted {
            self.by_keyword.get(word).into_iter().flatten().for_each(|at| shared.entry(*at).or_default().push(&**word));
        }
        let is_tagged = |spark: &Spark| {
            tags.is_empty() || spark.tags.iter().any(|own| tags.iter().any(|tag| tag.eq_ignore_ascii_case(own)))
        };
        let choose = |(position, words): (usize, Vec<&str>)| match &self.sparks[position] {
            spark if spark.is_general => Some((spark, "it is for every task".to_owned())),
            spark => ((spark.phases.is_empty() || spark.phases.contains(&phase)) && is_tagged(spark))
                .then(|| (spark, format!("the task has its keywords: {}", words.join(", ")))),
        };
        let mut chosen = Vec::from_iter(shared.into_iter().filter_map(choose));
        chosen.sort_by_key(|(spark, _)| &spark.id);
        chosen
    }
}

fn keywords(text: &str) -> BTreeSet<String> {
    let is_common = |word: &str| COMMON.contains(word);
    let singular =
        |word: String| word.strip_suffix('s').filter(|stem| !stem.ends_with('s')).map(str::to_owned).unwrap_or(word);
    let words = BTreeSet::from_iter(
        text.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 2).map(str::to_lowercase),
    );
    words.into_iter().filter(|word| !is_common(word)).map(singular).filter(|word| !is_common(word)).collect()
}
