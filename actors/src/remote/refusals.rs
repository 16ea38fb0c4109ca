//! Which of a run's variants a worker can take, and its word on the others.

use super::{
    messages::{Bundle, Request, encoded},
    parcel::Post,
};
use crate::{
    Notice,
    cast::{Cast, Teams},
    edition::Edition,
};
use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
    time::Duration,
};

use troupe_scenarios::Problem;
use troupe_session::Text;

/// By the name of a queue: a variant of it, and why this worker cannot run that.
type Refusals = BTreeMap<String, (Text, String)>;

/// Each edition's teams. Those that are refused get no keys and no models.
pub fn cast_all(
    editions: &[Arc<Edition>],
    bundle: &Bundle,
    cast: &mut Cast,
) -> Result<(Vec<Teams>, Refusals), crate::Error> {
    let (mut refusals, mut teams) = (Refusals::new(), Vec::new());
    for (edition, kinds) in editions.iter().zip(&bundle.kinds) {
        let (newest, named) = (&editions[editions.len() - 1], || {
            edition.current.variants.iter().zip(&edition.planned.variants).zip(kinds)
        });
        for ((variant, planned), kind) in named() {
            let mut prepare = || {
                if let Some(file) = bundle.files.get(kind).into_iter().flatten().find(|file| !file.exists()) {
                    let problem =
                        Problem::new(format_args!("it needs {}, which is not sent to workers", file.display()));
                    return Err(problem.help("put it at that path on the worker, or in the workspace"));
                }
                cast.prepare_variant(variant, &edition.current)?;
                if Arc::ptr_eq(edition, newest) {
                    Ok(())
                } else {
                    cast.prepare_variant(&newest.current.variants[newest.judge_of(&planned.name)], &newest.current)
                }
            };
            if let Err(problem) = prepare() {
                refusals.entry(kind.clone()).or_insert((planned.name.clone(), crate::Error::from(problem).in_words()));
            }
        }
        let taken = named().filter(|(_, kind)| !refusals.contains_key(*kind)).map(|((_, planned), _)| &planned.name);
        let taken = HashSet::<_>::from_iter(taken);
        teams.push(cast.teams(edition, |name| taken.contains(name))?);
    }
    Ok((teams, refusals))
}

/// Says so here, and to the coordinator.
pub async fn refuse(Post { nats, name, run }: &Post, variant: &Text, kind: &str, why: &str) {
    run.host.notify(Notice::Workers(&format!("Cannot run {variant}: {why}")));
    let refusal = Request::Refusal {
        worker: super::worker::name(),
        variant: variant.clone(),
        kind: kind.into(),
        why: why.into(),
    };
    let _ = nats.ask(name, &encoded(&refusal), Duration::from_secs(1)).await;
}
