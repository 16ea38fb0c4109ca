//! Puts a question to whoever runs troupe.

use crate::{context::Context, ledger::Interrupt};
use async_trait::async_trait;
use troupe_scenarios::Approvals;
use troupe_session::{About, Approval, Cell, Event, Place, Question, Response, Text};

#[async_trait]
pub trait Person: Send + Sync {
    /// `None` if no answer came.
    async fn ask(&self, trial: &Cell, question: &Question) -> Option<Response>;
}

impl Context {
    pub async fn ask(&self, place: &Place, asker: &Text, about: About) -> Result<Response, Interrupt> {
        // The last entry for a place is its answer, if it has one.
        let latest = || self.ledger.read(|state| state.questions.iter().rfind(|(asked, _)| asked == place).cloned());
        let parked = latest();
        if let Some((_, Some(response))) = parked {
            return Ok(response);
        }
        let (question, approvals) =
            (Question { place: place.clone(), asker: asker.clone(), about }, self.brief.trial.variant.safety.approvals);
        if approvals == Approvals::Ask && self.run.host.is_attended {
            parked.map_or_else(|| self.ledger.record(Event::Asked(question.into())), |_| Ok(()))?;
            loop {
                let progressed = self.ledger.progressed.notified();
                match latest() {
                    Some((_, Some(response))) => return Ok(response),
                    _ => self.wait(progressed).await?,
                }
            }
        }
        let response = match (approvals, &self.run.host.person) {
            (Approvals::Ask, _) if let Some(lease) = &self.ledger.lease => {
                self.wait(Box::pin(lease.ask(&question))).await?
            }
            (Approvals::Ask, Some(person)) => self.wait(person.ask(&self.ledger.log.row().cell, &question)).await?,
            _ => None,
        };
        if response.is_none() && (approvals == Approvals::Pause || matches!(question.about, About::Step(_))) {
            parked.map_or_else(|| self.ledger.record(Event::Asked(question.into())), |_| Ok(()))?;
            return Err(Interrupt::Parked);
        }
        let response = response.unwrap_or(Response { approval: Approval::Unattended, text: Text::default() });
        if parked.is_some() {
            self.ledger.record(Event::Answered { place: place.clone(), response: response.clone() })?;
        }
        Ok(response)
    }
}
