//! Chooses from a library the sparks that suit a task in a phase.

use crate::{Phase, Spark};
use std::{collections::BTreeSet, sync::Arc};

const COMMON_WORDS: &str = "about after all also and any are back been before both but can could did does each end for from get \
    has have her him his how including into its just kind made make many may more most much new not now off one only other our \
    out over past per please same see she should some such task than that the their them then there these they thing this \
    those three too two under use very want was way were what when where whether which while who why will with work would you your";

/// Each with why it is chosen, in order of id. With any `tags`, a spark must have one of them.
pub fn select<'a>(
    library: &'a [Arc<Spark>],
    phase: Phase,
    tags: &[String],
    task: &str,
) -> Vec<(&'a Arc<Spark>, String)> {
    let wanted = keywords(task);
    let is_tagged = |spark: &Spark| {
        tags.is_empty() || spark.tags.iter().any(|own| tags.iter().any(|tag| tag.eq_ignore_ascii_case(own)))
    };
    let eligible = library.iter().filter(|spark| {
        spark.is_general || (spark.phases.is_empty() || spark.phases.contains(&phase)) && is_tagged(spark)
    });
    let choose = |spark: &'a Arc<Spark>| {
        let own = keywords(&format!("{} {}", spark.when_to_use, spark.tags.join(" ")));
        let shared = Vec::from_iter(own.intersection(&wanted).map(String::as_str)).join(", ");
        match spark.is_general {
            true => Some((spark, "it is for every task".to_owned())),
            false => (!shared.is_empty()).then(|| (spark, format!("the task has its keywords: {shared}"))),
        }
    };
    let mut chosen = Vec::from_iter(eligible.filter_map(choose));
    chosen.sort_by_key(|(spark, _)| &spark.id);
    chosen
}

fn keywords(text: &str) -> BTreeSet<String> {
    let is_common = |word: &str| COMMON_WORDS.split(' ').any(|common| common == word);
    let singular =
        |word: String| word.strip_suffix('s').filter(|stem| !stem.ends_with('s')).map(str::to_owned).unwrap_or(word);
    let words = BTreeSet::from_iter(
        text.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 2).map(str::to_lowercase),
    );
    words.into_iter().filter(|word| !is_common(word)).map(singular).filter(|word| !is_common(word)).collect()
}
