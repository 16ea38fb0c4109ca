//! One model call from start to answer: limits, admission, attempts and cost.

use crate::{Notice, context::Context, ledger::Interrupt, provider::Source};
use std::time::Duration;
use troupe_models::{ErrorKind, Model, Request, Scripted};
use troupe_session::{Answer, Event, Place};

const RESTORED: &str = include_str!("../prompts/restored.md");
const FIRST_BACK_OFF: Duration = Duration::from_millis(500);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(60);

/// `position` is the agent's, in its variant.
pub async fn ask(
    context: &Context,
    position: usize,
    place: &Place,
    mut request: Request<'_>,
) -> Result<Answer, Interrupt> {
    let variant = &context.brief.trial.variant;
    let (provider, member) = (&variant.agents[position].provider, &context.team.members[position]);
    let scripted = Scripted { script: provider.scripts.get(request.model), scope: &context.brief.scope };
    let model: &dyn Model = match &member.endpoint.source {
        Source::Model(model) => &**model,
        Source::Script => &scripted,
        Source::Absent => return Err(Interrupt::Failed(format!("{} is not connected", member.model))),
    };
    if context.owes_notice(position) {
        return Ok(Answer::Notice(RESTORED.trim_end().into()));
    }
    context.ledger.begin_model_call(place, &variant.limits)?;
    let mut failures = 0;
    loop {
        let mut permit = context.wait(member.endpoint.admit()).await?;
        let failure = match context.work(provider.call_timeout, model.complete(request.again())).await? {
            Ok(reply) => {
                let cost = provider.price.and_then(|price| match reply.usage {
                    Some(usage) => Some((usage.input as f64 * price.input + usage.output as f64 * price.output) / 1e6),
                    None => (price.input + price.output == 0.0).then_some(0.0),
                });
                return Ok(Answer::Model { model: member.model.clone(), reply, cost });
            }
            Err(failure) => failure,
        };
        let error = format!("{}: {failure}", member.model);
        context.ledger.record(Event::CallFailed { place: place.clone(), error: error.as_str().into() })?;
        match failure.kind {
            ErrorKind::Rejected | ErrorKind::Barred | ErrorKind::ContextOverflow => {
                return Err(Interrupt::Failed(error));
            }
            _ if failures == provider.retries => {
                return Err(Interrupt::Failed(format!("{error} (tried {} times)", failures + 1)));
            }
            ErrorKind::RateLimited { retry_after } => {
                permit.pause = retry_after.map(|pause| pause.min(LONGEST_BACK_OFF))
            }
            ErrorKind::Transient | ErrorKind::Broken => {}
        }
        drop(permit);
        context.run.host.notify(Notice::Retrying { error: &error });
        let longest = FIRST_BACK_OFF.saturating_mul(1 << failures.min(16)).min(LONGEST_BACK_OFF);
        context.wait(tokio::time::sleep(longest.mul_f64(0.5 + fastrand::f64() / 2.0))).await?;
        failures += 1;
    }
}

impl Context {
    /// Whether the agent at `position` has yet to be told that its workspace was restored.
    pub fn owes_notice(&self, position: usize) -> bool {
        self.ledger.read(|state| state.owes_notice) && self.brief.trial.variant.agents[position].can_write()
    }
}
