//! What the journal says of a CLI's conversation, for a turn that starts or starts again.

use std::collections::HashSet;
use troupe_session::{Event, Place, Text, Turn};

#[derive(Default)]
pub struct Past {
    pub session: Option<Text>,
    /// What the CLI has charged for that session.
    pub charged: f64,
    /// Where the gate has ruled in this turn.
    pub decided: HashSet<Place>,
}

impl Past {
    pub fn of(events: &[Event], turn: &Turn) -> Self {
        let mut past = Self::default();
        for event in events {
            match event {
                Event::CliSession { conversation, session, .. } if *conversation == turn.conversation => {
                    past.enter(session)
                }
                Event::CliCharged { conversation, total } if *conversation == turn.conversation => {
                    past.charged = *total
                }
                Event::Decided(decision) if decision.place.turn == turn.key => {
                    past.decided.insert(decision.place.clone());
                }
                _ => {}
            }
        }
        past
    }

    pub fn enter(&mut self, session: &Text) {
        if self.session.replace(session.clone()).as_ref() != Some(session) {
            self.charged = 0.0;
        }
    }
}
