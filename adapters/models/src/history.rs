//! A conversation's messages, with their wire form kept so that each is encoded once.

use crate::calls::CallIds;
use bytes::{Bytes, BytesMut};
use troupe_session::{Message, Size};

/// A shorter wire form is made again for each call: that takes microseconds, and keeping it would hold its text twice.
const WORTH_KEEPING: usize = 16 << 10;

#[derive(Debug, Default)]
pub struct History {
    messages: Vec<Message>,
    wire: Bytes,
    encoded: usize,
    ids: CallIds,
}

impl History {
    pub fn push(&mut self, message: Message) {
        self.messages.push(message);
    }

    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// Lets go of the wire form until the next call.
    pub fn rest(&mut self) {
        *self = Self::from_iter(std::mem::take(&mut self.messages));
    }

    /// Every message as `encode` writes it. Only those pushed since the last call are encoded, so a history
    /// serves one API and one model.
    pub(crate) fn wire(&mut self, encode: impl Fn(&Message, &mut CallIds, &mut Vec<u8>)) -> Bytes {
        // Once the last request has let go of the buffer, this takes it back without a copy.
        let mut wire = Vec::from(BytesMut::from(std::mem::take(&mut self.wire)));
        let new = &self.messages[self.encoded..];
        // Doubling would leave a third of every live conversation's buffer unused.
        let likely = (new.iter().fold(Size::default(), Size::and).at_most() as usize * 9 / 8) + 256 * new.len();
        if wire.capacity() - wire.len() < likely {
            wire.reserve_exact(likely.max(wire.len() / 8));
        }
        new.iter().for_each(|message| encode(message, &mut self.ids, &mut wire));
        if wire.len() < WORTH_KEEPING {
            self.rest();
            return wire.into();
        }
        self.encoded = self.messages.len();
        self.wire = wire.into();
        self.wire.clone()
    }
}

impl FromIterator<Message> for History {
    fn from_iter<I: IntoIterator<Item = Message>>(messages: I) -> Self {
        Self { messages: messages.into_iter().collect(), ..Self::default() }
    }
}
