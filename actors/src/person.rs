//! Puts a question to whoever runs troupe.

use crate::{context::Context, ledger::Interrupt};
use async_trait::async_trait;
use troupe_scenarios::Approvals;
use troupe_session::{About, Approval, Cell, Place, Question, Response, Text};

#[async_trait]
pub trait Person: Send + Sync {
    /// `None` if no answer came.
    async fn ask(&self, trial: &Cell, question: &Question) -> Option<Response>;
}

impl Context {
    pub async fn ask(&self, place: &Place, asker: &Text, about: About) -> Result<Response, Interrupt> {
        let question = Question { place: place.clone(), asker: asker.clone(), about };
        let response = match (self.brief.trial.variant.safety.approvals, &self.run.host.person) {
            (Approvals::Ask, Some(person)) => self.wait(person.ask(&self.ledger.log.row().cell, &question)).await?,
            _ => None,
        };
        Ok(response.unwrap_or(Response { approval: Approval::Unattended, text: Text::default() }))
    }
}
