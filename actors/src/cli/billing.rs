//! What a CLI's reply cost: its own word, or else an estimate from its tokens.

use super::Exchange;
use crate::{
    budget::{Claim, Reservation},
    context::Context,
    environment::lookup,
    guard::HOST_VARIABLES,
    ledger::Interrupt,
};
use troupe_acp::Ending;
use troupe_scenarios::{Price, catalog};
use troupe_session::{Answer, Event, Reply, Text, Usage};

/// A turn has no bound, so one call to a large model is set aside for the first. The budget learns from each bill.
const FIRST_GUESS: (Price, u64, u64) =
    (Price { input: 3.0, output: 15.0, cache_read: None, cache_write: None }, 20_000, 2000);

impl<'a> Exchange<'a> {
    pub async fn reserve(&mut self) -> Result<Option<Reservation<'a>>, Interrupt> {
        let context: &'a Context = self.context;

        let (guess, input, output) = FIRST_GUESS;
        let claim = Claim {
            model: &self.member.model,
            price: self.agent.facts.price.unwrap_or(guess),
            input,
            output,
            may_shorten: false,
        };
        context.reserve(&self.minutes.next_reply, &claim).await
    }

    /// The tokens of this reply alone. `before` is what the process last reported.
    pub fn usage(&self, ending: &Ending, before: &mut Usage) -> Option<Usage> {
        let now = ending.usage?;
        let before = if self.cli.known.is_some_and(|known| known.counts_all_turns) {
            std::mem::replace(before, now)
        } else {
            Usage::default()
        };
        Some(Usage {
            input: now.input.saturating_sub(before.input),
            output: now.output.saturating_sub(before.output),
            cache_read: now.cache_read.saturating_sub(before.cache_read),
            cache_write: now.cache_write.saturating_sub(before.cache_write),
            reasoning: now.reasoning.saturating_sub(before.reasoning),
        })
    }

    /// The events that record a reply, and its cost if that is known.
    pub fn bill(&mut self, ending: &Ending, usage: Option<Usage>) -> (Vec<Event>, Option<f64>) {
        let by_variable = || lookup(&HOST_VARIABLES, self.cli.known?.model_variable?);
        let asked = Some(&*self.agent.model).filter(|model| !model.is_empty());
        let model = ending.model.as_deref().or(asked).or_else(by_variable);
        let price = self.agent.facts.price.or_else(|| catalog::of_any_maker(model?)?.1.price);
        let estimate = price
            .zip(usage)
            .map(|(price, used)| price.cost(used.input, used.cache_read, used.cache_write, used.output));
        let (cost, mark) = match self.total.take() {
            Some(total) => {
                // A total that has fallen has started again.
                let before = Some(std::mem::replace(&mut self.past.charged, total)).filter(|before| *before <= total);
                (
                    Some(total - before.unwrap_or(0.0)),
                    Some(Event::CliCharged { conversation: self.turn.conversation.clone(), total }),
                )
            }
            None => (estimate, estimate.map(|_| Event::Estimated(self.minutes.next_reply.clone()))),
        };
        let model: Text =
            model.map_or_else(|| self.cli.name.clone(), |model| format!("{}/{model}", self.cli.name)).into();
        let reply = Reply { parts: self.minutes.take_parts(), finish: ending.finish, usage };
        ([self.minutes.said(Answer::Model { model, reply, cost })].into_iter().chain(mark).collect(), cost)
    }
}
