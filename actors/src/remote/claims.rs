//! What a worker's trial holds of the run's shared things: a place at a provider, dollars under the cap, a person's ear.

use super::{
    Coordinator,
    messages::{Need, Release, Reply, encoded},
};
use crate::{budget::Claim, ledger::Ledger};
use std::{collections::HashMap, sync::Arc, time::Duration};
use tokio::{
    sync::{oneshot, watch},
    task::JoinSet,
};
use troupe_nats::Responder;

/// By this time the worker has asked again.
const LONGEST_ANSWER: Duration = Duration::from_secs(5);

/// By the worker's number for each. Dropping it gives all of them up.
#[derive(Default)]
pub struct Claims(HashMap<u64, (watch::Receiver<Option<Reply>>, oneshot::Sender<Release>)>);

impl Claims {
    /// A claim that is asked for again keeps its place in line.
    pub fn ask(
        &mut self,
        (coordinator, ledger): (&Arc<Coordinator>, &Arc<Ledger>),
        number: u64,
        need: Need,
        responder: Responder,
        tasks: &mut JoinSet<()>,
    ) {
        let (granted, _) = self.0.entry(number).or_insert_with(|| {
            let ((grant, granted), (release, released)) = (watch::channel(None), oneshot::channel());
            // It outlives the understudy, to settle a bill that came with the trial's last events.
            tokio::spawn(hold(coordinator.clone(), ledger.clone(), need, grant, released));
            (granted, release)
        });
        let mut granted = granted.clone();
        tasks.spawn(async move {
            let met = tokio::time::timeout(LONGEST_ANSWER, granted.wait_for(Option::is_some)).await;
            if let Some(reply) = met.ok().and_then(|reply| reply.ok()?.clone()) {
                responder.answer(&encoded(&reply)).await;
            }
        });
    }

    pub fn release(&mut self, number: u64, release: Release) {
        if let Some((_, end)) = self.0.remove(&number) {
            let _ = end.send(release);
        }
    }
}

/// Meets `need`, and keeps what it took until `released`, or until the lease has ended.
async fn hold(
    coordinator: Arc<Coordinator>,
    ledger: Arc<Ledger>,
    need: Need,
    grant: watch::Sender<Option<Reply>>,
    mut released: oneshot::Receiver<Release>,
) {
    let run = &coordinator.post.run;
    let (mut permit, mut reservation) = (None, None);
    let meet = async {
        match (need, run.budget.get()) {
            (Need::Admission { endpoint, tokens }, _) => Reply::Admitted(match coordinator.endpoints.get(&endpoint) {
                Some(endpoint) => endpoint.admit(tokens).await.map(|given| permit = Some(given)),
                None => Ok(()),
            }),
            (Need::Dollars { model, price, input, output, may_shorten }, Some(budget)) => {
                let reserved = budget.reserve(&Claim { model: &model, price, input, output, may_shorten }).await;
                let reserved = reserved.inspect_err(|why| run.stop_at_cap(why));
                Reply::Reserved(
                    reserved.map(|given| reservation.insert(given)).map(|given| (given.dollars, given.shortened_to)),
                )
            }
            (Need::Dollars { .. }, None) => Reply::Reserved(Ok((0.0, None))),
            (Need::Answer(question), _) => {
                // A worker's events pass this ledger's state by.
                let _ = ledger.reload();
                let person = async { run.host.person.as_ref()?.ask(&ledger.log.row().cell, &question).await };
                Reply::Answered(ledger.first_answer(&question.place, person).await.and_then(Result::ok))
            }
        }
    };
    tokio::select! {
        reply = meet => drop(grant.send_replace(Some(reply))),
        _ = &mut released => return,
    }
    match released.await {
        // A key that one worker lacks is no reason to stop the others.
        Ok(Release::Ended(crate::admission::Ending::Barred(_) | crate::admission::Ending::GivenUp(_))) => {}
        Ok(Release::Ended(ending)) if let Some(permit) = &mut permit => permit.ending = ending,
        Ok(Release::Billed(Some((cost, usage)))) => {
            reservation.into_iter().for_each(|reservation| reservation.settle(cost, usage))
        }
        _ => {}
    }
}
