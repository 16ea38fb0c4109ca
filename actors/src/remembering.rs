//! Turns what an agent wants to remember into a pending note.

use crate::context::Context;
use troupe_scenarios::{Note, Reach};
use troupe_session::Turn;

impl Context {
    /// With no `scope`, the note takes the narrowest that the agent at `position` has.
    pub fn propose(&self, position: usize, scope: Option<Reach>, text: &str) -> Result<(), String> {
        let agent = &self.brief.trial.variant.agents[position];
        let narrowest =
            [Reach::Agent, Reach::Project, Reach::User].into_iter().find(|scope| agent.guidance.memory.contains(scope));
        let scope = scope.or(narrowest).unwrap_or(Reach::Agent);
        let owner = scope.owner(&agent.guidance.project, &agent.name);
        let note = Note::new(scope, owner, &self.team.guard.redactor.redact(text));
        let proposed = match &self.ledger.lease {
            Some(lease) => note.map(|note| lease.propose(note)),
            None => note.and_then(Note::propose),
        };
        proposed.map_err(|problem| problem.message)
    }

    /// Proposes the reply of a learn turn, for an agent that has memory.
    pub fn learn(&self, position: usize, turn: &Turn) {
        let has_memory = !self.brief.trial.variant.agents[position].guidance.memory.is_empty();
        let reply = self.ledger.read(|state| state.under_way(&turn.key).map(|turn| turn.reply.clone()));
        if let Some(reply) = reply.filter(|_| has_memory && self.ledger.recording.is_none()) {
            // One that is too long for a note is still in the transcript.
            let _ = self.propose(position, None, &reply);
        }
    }
}
