//! Puts a question to whoever runs troupe, and to whoever watches the run.

use crate::{
    context::Context,
    ledger::{Interrupt, Ledger},
};
use async_trait::async_trait;
use troupe_scenarios::Approvals;
use troupe_session::{About, Approval, Cell, Event, Place, Question, Response, State, Text};

#[async_trait]
pub trait Person: Send + Sync {
    /// `None` if no answer came. The future is dropped if one comes from elsewhere.
    async fn ask(&self, trial: &Cell, question: &Question) -> Option<Response>;
}

impl Context {
    pub async fn ask(&self, place: &Place, asker: &Text, about: About) -> Result<Response, Interrupt> {
        if let Some(response) = self.ledger.answer_at(place) {
            return Ok(response);
        }
        let (question, approvals) =
            (Question { place: place.clone(), asker: asker.clone(), about }, self.brief.trial.variant.safety.approvals);
        if approvals == Approvals::Ask {
            if self.is_listened_to() {
                self.ledger.post(&question)?;
                self.ledger.flush().await?;
            }
            if let Some(response) = self.wait(Box::pin(self.ledger.first_answer(place, self.put(&question)))).await? {
                return response;
            }
        }
        if approvals == Approvals::Pause || matches!(question.about, About::Step(_)) {
            return self.ledger.post(&question).and(Err(Interrupt::Parked));
        }
        self.ledger.settle(place, Response { approval: Approval::Unattended, text: Text::default() })
    }

    /// Whether a question will wait long enough for a client to answer it. An editor's are for the editor alone.
    fn is_listened_to(&self) -> bool {
        let host = &self.run.host;
        let has_person = self.ledger.lease.as_ref().map_or(host.person.is_some(), |lease| lease.has_person);
        host.is_attended || (has_person && !self.run.is_chat)
    }

    async fn put(&self, question: &Question) -> Option<Response> {
        match (&self.ledger.lease, &self.run.host.person) {
            _ if self.run.host.is_attended => std::future::pending().await,
            (Some(lease), _) => lease.ask(question).await,
            (_, person) => person.as_ref()?.ask(&self.ledger.log.row().cell, question).await,
        }
    }
}

impl Ledger {
    /// The answer that `person` gives, or one that an order brings before that.
    pub async fn first_answer(
        &self,
        place: &Place,
        person: impl Future<Output = Option<Response>>,
    ) -> Option<Result<Response, Interrupt>> {
        let ordered = async {
            loop {
                let progressed = self.progressed.notified();
                match self.answer_at(place) {
                    Some(response) => return response,
                    None => progressed.await,
                }
            }
        };
        tokio::select! {
            biased;
            response = ordered => Some(Ok(response)),
            response = person => response.map(|response| self.settle(place, response)),
        }
    }

    fn post(&self, question: &Question) -> Result<(), Interrupt> {
        match self.read(|state| standing(state, &question.place).is_some()) {
            true => Ok(()),
            false => self.record(Event::Asked(question.clone().into())),
        }
    }

    /// Closes the question at `place` if it was posted. An answer that has come meanwhile stands.
    fn settle(&self, place: &Place, response: Response) -> Result<Response, Interrupt> {
        let is_open = |state: &State| standing(state, place).is_some_and(Option::is_none);
        if self.read(is_open) {
            let answered = || Event::Answered { place: place.clone(), response: response.clone() };
            self.record_with(Vec::new(), |state| is_open(state).then(answered).into_iter().collect())?;
        }
        Ok(self.answer_at(place).unwrap_or(response))
    }

    fn answer_at(&self, place: &Place) -> Option<Response> {
        self.read(|state| standing(state, place)?.clone())
    }
}

/// `None` if the question was never posted. Its last entry is its answer, if it has one.
fn standing<'a>(state: &'a State, place: &Place) -> Option<&'a Option<Response>> {
    state.questions.iter().rfind(|(asked, _)| asked == place).map(|(_, response)| response)
}
