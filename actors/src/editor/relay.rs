//! Makes the editor a trial's person, and shows it what the journal records.

use crate::Person;
use async_trait::async_trait;
use std::sync::Arc;
use troupe_acp::serve::Editor;
use troupe_journal::{Error, Log, TrialLog};
use troupe_session::{Cell, Event, Question, Response, Row};

#[async_trait]
impl Person for Editor {
    async fn ask(&self, _: &Cell, question: &Question) -> Option<Response> {
        self.request_permission(question).await
    }
}

/// The log of one prompt. Its working time starts at nought, so that each prompt gets the whole `timeout`.
#[derive(Clone)]
pub struct Relay {
    log: Arc<TrialLog>,
    editor: Editor,
    earlier_ms: u64,
}

impl Relay {
    pub fn new(log: Arc<TrialLog>, editor: Editor) -> Self {
        Self { earlier_ms: log.row().worked_ms, log, editor }
    }
}

#[async_trait]
impl Log for Relay {
    fn append(&self, worked_ms: u64, events: &[Event]) -> Result<(), Error> {
        self.log.append(self.earlier_ms + worked_ms, events).inspect(|()| self.editor.show(events))
    }

    async fn sync(&self) -> Result<(), Error> {
        self.log.sync().await
    }

    fn events(&self) -> Result<Vec<Event>, Error> {
        self.log.events()
    }

    fn row(&self) -> Row {
        let row = self.log.row();
        Row { worked_ms: row.worked_ms - self.earlier_ms, ..row }
    }

    fn is_short_of_room(&self, look: bool) -> bool {
        self.log.is_short_of_room(look)
    }
}
