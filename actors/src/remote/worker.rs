//! A worker: it joins each run that is offered, and takes jobs while it has slots.

use super::{
    messages::{Offer, VERSION},
    troop::Troop,
};
use crate::{Error, Host, Notice, recording::locked};
use futures_util::StreamExt;
use std::{
    collections::{BTreeMap, HashMap},
    fs::File,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};
use tokio::sync::{RwLock, Semaphore};
use troupe_journal::RunFolder;
use troupe_nats::Nats;
use troupe_workspace::remove_all;

/// A watch can go quiet when the server restarts, so none is kept for longer.
const WATCH: Duration = Duration::from_secs(5);
/// A run whose offer is this old is left, once the trials that this worker has of it are done with.
const STALE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// By a run's name at the server, with when its offer was last seen.
type Troops = Mutex<BTreeMap<String, (Arc<Troop>, Instant)>>;

pub fn name() -> String {
    format!("{}:{}", rustix::system::uname().nodename().to_string_lossy(), std::process::id())
}

/// Blocks until `host.stop`, and then until its calls under way have finished. Its trials go on elsewhere.
pub fn work(nats: &Nats, slots: usize, host: &Host) -> Result<(), Error> {
    let (scratch, _lock) = claim_folder()?;
    let (troops, slots) = (Arc::new(Troops::default()), slots.min(u16::MAX.into()));
    let free = Arc::new(Semaphore::new(slots));
    host.runtime.block_on(async {
        let following = tokio::spawn(follow_offers(nats.clone(), troops.clone(), scratch.clone(), host.clone()));
        let _ = take_jobs(&troops, &free, host).await;
        let _ = free.acquire_many(slots as u32).await;
        following.abort();
    });
    drop(troops);
    Ok(remove_all(&scratch).map_err(troupe_journal::Error::at(&scratch))?)
}

/// A folder that no other worker has, cleared of what a dead one left.
fn claim_folder() -> Result<(PathBuf, File), troupe_journal::Error> {
    let (all, mut number) = (RunFolder::home()?.join("workers"), 0);
    std::fs::create_dir_all(&all).map_err(troupe_journal::Error::at(&all))?;
    loop {
        number += 1;
        let (folder, lock) = (
            all.join(number.to_string()),
            File::create(all.join(format!("{number}.lock"))).map_err(troupe_journal::Error::at(&all))?,
        );
        if lock.try_lock().is_ok() {
            return remove_all(&folder).map_err(troupe_journal::Error::at(&all)).map(|()| (folder, lock));
        }
    }
}

async fn follow_offers(nats: Nats, troops: Arc<Troops>, scratch: PathBuf, host: Host) {
    // By run, the task that joins it, so that one run's download holds no other up.
    let mut joining = HashMap::<String, tokio::task::JoinHandle<()>>::new();
    loop {
        let Ok(offers) = nats.offers().await else {
            tokio::time::sleep(WATCH / 10).await;
            continue;
        };
        let mut offers = std::pin::pin!(offers.take_until(tokio::time::sleep(WATCH)));
        while let Some((name, offer)) = offers.next().await {
            let offer = offer.and_then(|offer| serde_json::from_slice::<Offer>(&offer).ok());
            joining.retain(|_, task| !task.is_finished());
            let mut all = locked(&troops);
            match (offer, all.get_mut(&name)) {
                (None, _) => all.remove(&name).into_iter().for_each(|(troop, _)| troop.ended.cancel()),
                (Some(offer), Some((troop, seen))) if troop.bundle == offer.bundle => *seen = Instant::now(),
                (Some(offer), _) if !joining.contains_key(&name) => {
                    let (nats, troops, scratch, host) = (nats.clone(), troops.clone(), scratch.clone(), host.clone());
                    joining.insert(
                        name.clone(),
                        tokio::spawn(async move { join(&nats, name, offer, &troops, &scratch, &host).await }),
                    );
                }
                _ => {}
            }
        }
        locked(&troops).retain(|_, (troop, seen)| seen.elapsed() < STALE || Arc::strong_count(troop) > 1);
    }
}

async fn join(nats: &Nats, name: String, offer: Offer, troops: &Troops, scratch: &Path, host: &Host) {
    let joined = match offer.version == VERSION {
        true => Troop::join(nats, &name, &offer, scratch, host).await,
        false => Err(format!("it is troupe {}'s, and this is {VERSION}", offer.version).into()),
    };
    match joined {
        Ok(troop) => {
            host.notify(Notice::Workers(&format!("Joined the run {}", offer.id)));
            locked(troops).insert(name, (troop.into(), Instant::now()));
        }
        Err(error) => host.notify(Notice::Workers(&format!("Cannot join the run {}: {error}", offer.id))),
    }
}

/// Goes round the queues, so that none starves another.
async fn take_jobs(troops: &Troops, free: &Arc<Semaphore>, host: &Host) -> Option<()> {
    let (floor, mut pause) = (Arc::new(RwLock::new(())), Duration::ZERO);
    loop {
        let all = Vec::from_iter(locked(troops).values().map(|(troop, _)| troop.clone()));
        pause = (pause * 2).clamp(Duration::from_millis(1), LONGEST_PAUSE);
        let mut queues = Vec::new();
        for troop in &all {
            queues.extend(troop.queues().await.into_iter().map(|queue| (troop, queue)));
        }
        for (troop, queue) in queues {
            drop(host.stop.run_until_cancelled(free.acquire()).await?);
            for job in queue.take(free.available_permits()).await {
                let (troop, floor, slot) = (troop.clone(), floor.clone(), free.clone().acquire_owned().await.ok()?);
                tokio::spawn(async move { Box::pin(troop.work_on(job, slot, &floor)).await });
                pause = Duration::ZERO;
            }
        }
        drop(all);
        host.stop.run_until_cancelled(tokio::time::sleep(pause)).await?;
    }
}
