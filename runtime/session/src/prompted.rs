//! The events around a person's prompt to a flow of one step.

use crate::{Brief, Event, Part, Purpose, Stop, Text, Turn, TurnKey};
use troupe_sparks::Phase;

impl Brief {
    /// Opens the turn that answers `prompt`, as the next round of the step.
    pub fn prompted(&self, past: &[Event], prompt: Text) -> Vec<Event> {
        let (step, agent) = (&self.flow().steps[0], &self.trial.variant.agents[0].name);
        let round = 1 + past.iter().filter(|event| **event == Event::Prompted).count() as u32;
        let turn = Turn {
            key: TurnKey { session: 0, step: step.name.clone(), round, copy: 0, turn: 0 },
            agent: agent.clone(),
            conversation: agent.clone(),
            speaker: agent.clone(),
            pass: 0,
            purpose: Purpose::Work,
            wants_json: false,
            phase: Phase::Execute,
            prompt: vec![Part::Text(prompt)],
            tools: self.tools[0].clone(),
            delegation: None,
        };
        let started = Event::StepStarted { step: step.name.clone(), round, stage: step.stage };
        [self.abandon(past), vec![Event::Prompted, started], self.open_turn(turn)].concat()
    }

    /// Ends each turn that a cancel, an error or a crash left open, so that its conversation can go on.
    pub fn abandon(&self, past: &[Event]) -> Vec<Event> {
        let mut open = Vec::new();
        for event in past {
            match event {
                Event::TurnStarted(turn) => open.push(turn),
                Event::TurnEnded { turn, .. } => open.retain(|open| open.key != *turn),
                _ => {}
            }
        }
        open.iter().rev().flat_map(|turn| self.close_turn(turn, Stop::Abandoned)).collect()
    }
}
