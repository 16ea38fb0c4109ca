//! One model call from start to answer: limits, admission, the spend cap, attempts and cost.

use crate::{
    Notice,
    admission::Ending,
    budget::{Claim, Reservation},
    cast::Member,
    context::Context,
    ledger::Interrupt,
    provider::Source,
    speech::Speech,
};
use std::time::Duration;
use troupe_models::{ErrorKind, Model, ModelError, Request, Scripted, Settings};
use troupe_scenarios::{Agent, Limits};
use troupe_session::{Event, Finish, Place, Reply, Size, Usage};

const FIRST_BACK_OFF: Duration = Duration::from_millis(500);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(60);

pub struct ModelCall<'a> {
    pub context: &'a Context,
    pub agent: &'a Agent,
    pub member: &'a Member,
    pub place: &'a Place,
    /// `None` for a judge, which the team's limits do not bind.
    pub limits: Option<&'a Limits>,
}

/// A reply, and its cost if that is known.
pub type Billed = (Reply, Option<f64>);

impl ModelCall<'_> {
    /// `None` if the request does not fit the model's context window.
    pub async fn make(&self, mut request: Request<'_>, size: Size) -> Result<Option<Billed>, Interrupt> {
        let Self { context, agent, member, place, limits } = self;
        limits.map_or(Ok(()), |limits| context.ledger.begin_model_call(place, limits))?;
        let mut failures = 0;
        loop {
            let mut permit = context.admit(&member.endpoint, size.likely()).await?;
            let failure = match self.attempt(request.again(), size).await? {
                Ok(billed) => {
                    permit.ending = Ending::Answered { tokens: billed.0.usage.map(|usage| usage.total()) };
                    return Ok(Some(billed));
                }
                Err(failure) => failure,
            };
            let (error, of_provider) =
                (format!("{}: {failure}", member.model), format!("{}: {failure}", agent.provider.name));
            match failure.kind {
                ErrorKind::ContextOverflow => return Ok(None),
                ErrorKind::Rejected => return Err(Interrupt::Failed(error)),
                // The next admission says so, in the same words for every trial.
                ErrorKind::Barred => permit.ending = Ending::Barred(of_provider),
                ErrorKind::RateLimited { retry_after } => {
                    permit.ending = Ending::Refused { retry_after, error: of_provider };
                    context.run.host.notify(Notice::Retrying { error: &error });
                }
                _ if failures == agent.provider.retries => {
                    permit.ending = Ending::GivenUp(of_provider);
                    let tries = if failures == 0 { String::new() } else { format!(" (tried {} times)", failures + 1) };
                    return Err(Interrupt::Failed(error + &tries));
                }
                ErrorKind::Transient | ErrorKind::Broken => {
                    drop(permit);
                    context.run.host.notify(Notice::Retrying { error: &error });
                    let longest = FIRST_BACK_OFF.saturating_mul(1 << failures.min(16)).min(LONGEST_BACK_OFF);
                    context.wait(tokio::time::sleep(longest.mul_f64(0.5 + fastrand::f64() / 2.0))).await?;
                    failures += 1;
                }
            }
        }
    }

    /// A failure is recorded before it is returned.
    async fn attempt(&self, request: Request<'_>, size: Size) -> Result<Result<Billed, ModelError>, Interrupt> {
        let Self { context, agent, member, place, .. } = self;
        let scripted = Scripted { script: agent.provider.scripts.get(request.model), scope: &context.brief.scope };
        let model: &dyn Model = match &member.endpoint.source {
            Source::Model(model) => &**model,
            Source::Script => &scripted,
            Source::Absent => return Err(Interrupt::Failed(format!("{} is not connected", member.model))),
        };
        let reservation = self.reserve(size).await?;
        let shortened_to = reservation.as_ref().and_then(|reservation| reservation.shortened_to);
        let imposed = shortened_to.or(reservation.as_ref().and(agent.imposed_output_limit()));
        let limited = imposed.map(|limit| Settings { max_output_tokens: Some(limit), ..request.settings.clone() });
        context.ledger.flush().await?;
        // That may have taken until a new coordinator, with other plans, was there.
        if context.ledger.lease.as_ref().is_some_and(|lease| lease.halt.is_cancelled()) {
            if let Some(reservation) = reservation {
                reservation.settle(0.0, None);
                context.ledger.record(Event::CallFailed {
                    place: (*place).clone(),
                    error: "it was stopped before it was sent".into(),
                    cost: Some(0.0),
                })?;
            }
            return Err(Interrupt::Halted);
        }
        let span = context.chat_span(agent, place, request.system, request.history.messages());
        let speech = Speech::default();
        let heard = &|so_far: &str| {
            context.run.audience.hear(context.trial, place, &speech, so_far);
            (request.heard)(so_far);
        };
        let call = model.complete(Request { settings: limited.as_ref().unwrap_or(request.settings), heard, ..request });
        let answered = match self.limits {
            Some(_) => context.work(agent.provider.call_timeout, call).await?,
            None => tokio::time::timeout(agent.provider.call_timeout, call)
                .await
                .map_err(|_| Interrupt::Stalled(agent.provider.call_timeout))?,
        };

        span.into_iter().for_each(|span| span.replied(agent, answered.as_ref().map_err(|failure| failure.kind.word())));
        let (cost, usage) = match &answered {
            Ok(reply) => (self.cost(reply.usage), reply.usage),
            Err(failure) => ((!failure.may_be_billed).then_some(0.0), None),
        };
        reservation.zip(cost).into_iter().for_each(|(reservation, cost)| reservation.settle(cost, usage));
        let failed = |error: &dyn std::fmt::Display| {
            context.ledger.record(Event::CallFailed {
                place: (*place).clone(),
                error: format!("{}: {error}", member.model).into(),
                cost,
            })
        };
        match answered {
            // The cap cut it off, so it is not the model's answer.
            Ok(reply) if shortened_to.is_some() && reply.finish == Finish::Truncated => {
                failed(&"the reply did not fit in what is left of `max_cost`")?;
                Err(context.stop_run("the last reply did not fit in what was left of `max_cost`"))
            }
            Ok(reply) => Ok(Ok((reply, cost))),
            Err(failure) => failed(&failure).map(|()| Err(failure)),
        }
    }

    async fn reserve(&self, size: Size) -> Result<Option<Reservation<'_>>, Interrupt> {
        let Self { context, agent, member, place, .. } = self;
        let Some(price) = agent.facts.price_at(size.at_most()).filter(|price| !price.is_free()) else {
            return Ok(None);
        };
        let may_shorten = agent.settings.output_limit().is_none();
        let claim =
            Claim { model: &member.model, price, input: size.at_most(), output: agent.longest_reply(), may_shorten };
        context.reserve(place, &claim).await
    }

    fn cost(&self, usage: Option<Usage>) -> Option<f64> {
        let price = self.agent.facts.price_at(usage.map_or(0, |usage| usage.input))?;
        let cost = |usage: Usage| price.cost(usage.input, usage.cache_read, usage.cache_write, usage.output);
        usage.map(cost).or(price.is_free().then_some(0.0))
    }
}
